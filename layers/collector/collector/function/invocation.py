"""What the handlers share: an invocation's time and log, the keys of its event, and its metrics."""

import json
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.model.errors import ConfigError
from collector.model.text import choices, clip
from collector.runtime.budget import Budget


class MalformedEvent(ConfigError):
    """An event that the function does not understand."""

    def __init__(self, problem: str, example: dict[str, Any]) -> None:
        super().__init__(f"{problem} Send an EventBridge event, {{}}, or {json.dumps(example)}")


def begin(context: LambdaContext) -> tuple[Budget, Logger]:
    """The time that is left, and a log whose lines name the invocation."""
    budget, logger = Budget(context.get_remaining_time_in_millis() / 1000), Logger()
    logger.append_keys(run_id=context.aws_request_id)
    return budget, logger


def event_keys(event: object, example: dict[str, Any]) -> dict[str, Any]:
    """An event's keys, which must be among the example's. One from EventBridge has none."""
    if not isinstance(event, dict):
        raise MalformedEvent(f"the event is {clip(json.dumps(event), 60)}, not an object.", example)
    if "detail-type" in event:
        return {}
    for key, value in event.items():
        if key not in example:
            problem = f'the event has the unknown key "{clip(key, 60)}". {choices(key, example)}'
            raise MalformedEvent(problem, example)
        if isinstance(example[key], bool) and not isinstance(value, bool):
            raise MalformedEvent(f"{key} must be true or false.", example)
    return event


def emit_metrics(**counts: int) -> None:
    """Emits counts, from the main thread only. None is by source, as each costs more than polling ten."""
    metrics = EphemeralMetrics(namespace="Collector")
    for name, number in counts.items():
        metrics.add_metric(name, MetricUnit.Count, number)
    metrics.flush_metrics()
