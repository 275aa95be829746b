"""A tick, or the health check, as a Lambda invocation."""

import os
import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.collect.health.notices import tell_of_health
from collector.collect.health.status import Status, every_status
from collector.function.event import TickEvent, parse_event
from collector.function.stack import emit_metrics, stack_runtime
from collector.model.errors import CollectorError, QueueError, StoreError
from collector.model.report import SourceReport, Summary
from collector.model.times import parse_duration, utc_now
from collector.outbox.dispatcher import Outbox
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.logs import log_follow_ups, log_summary, outage_fields
from collector.schedule.tick import Tick
from collector.state.rows import mend_clock_damage

# A response may be 6 MB. The logs name every source.
_MOST_SOURCES_RETURNED = 1000
# After an outage every source is unhealthy, and each line is billed.
_MOST_LOGGED = 100


def handle_tick(event: object, context: LambdaContext, *, connectors: Path) -> dict[str, Any]:
    """Raises for a malformed event or a failing store or queue, and never for a failing source."""
    budget = Budget(context.get_remaining_time_in_millis() / 1000)
    logger = Logger()
    logger.append_keys(run_id=context.aws_request_id)
    reports: list[SourceReport] = []
    try:
        request = parse_event(event)
        runtime = stack_runtime(connectors, budget)
        if request.checks_health:
            return _check_health(runtime, budget, logger, context.aws_request_id)
        summary = _tick(request, runtime, budget, context.aws_request_id)
        log_summary(logger, summary)
        emit_metrics(NewListings=summary.totals["new"], FailedSources=len(summary.failed))
        if outage := summary.outage:
            reports = summary.sources
            raise (StoreError if outage.kind == "store" else QueueError)(outage.message)
    except CollectorError as error:
        logger.error("Tick failed", error=str(error), **outage_fields(reports))
        raise error.with_traceback(None) from None
    return _response(summary)


def _tick(request: TickEvent, runtime: Runtime, budget: Budget, run_id: str) -> Summary:
    """Whoever names sources or forces them is waiting for the result, so those run in place."""
    queue_url = os.environ.get("TASK_QUEUE")
    if request.sources or request.force or not queue_url:
        return Tick(runtime, budget, only=request.sources, force=request.force).run(run_id)
    from collector.schedule.dispatch import Dispatch
    from collector.schedule.queues.sqs import SqsQueue

    rate = re.fullmatch(r"rate\((\d+) +([mhd])\w+\)", os.environ.get("SCHEDULE", ""))
    tick_every = parse_duration(rate[1] + rate[2]) if rate else timedelta(minutes=1)
    return Dispatch(runtime, budget, SqsQueue(queue_url), tick_every=tick_every).run(run_id)


def _response(summary: Summary) -> dict[str, Any]:
    if len(summary.sources) <= _MOST_SOURCES_RETURNED:
        return summary.as_json()
    failures_first = sorted(summary.sources, key=lambda report: report.error is None)
    listed = replace(summary, sources=failures_first[:_MOST_SOURCES_RETURNED]).as_json()["sources"]
    return summary.as_json() | {"sources": listed, "sources_omitted": len(summary.sources) - len(listed)}


def _check_health(runtime: Runtime, budget: Budget, logger: Logger, run_id: str) -> dict[str, Any]:
    """Counts the sources by health. It reads every one, and so has a slower schedule than the tick."""
    store = runtime.store
    statuses = [status for status in every_status(store, utc_now()) if status.health]
    mend_clock_damage(store.states, (status.state for status in statuses), utc_now())
    unhealthy = [status for status in statuses if status.health != "healthy"]
    for status in unhealthy[:_MOST_LOGGED]:
        logger.warning(
            "Source unhealthy",
            source_id=status.source.id,
            health=status.health,
            error_kind=status.state.error_kind,
            error=status.last_error,
        )
    has_alerts = any(x.state.alerts.on_listings or x.state.alerts.on_health for x in statuses)
    alarming = _check_alerts(runtime, budget, statuses, logger, run_id) if has_alerts else 0
    emit_metrics(UnhealthySources=len(unhealthy) + alarming)
    health = {"health": dict(Counter(status.health for status in statuses))}
    return health | ({"channels_that_gave_up": alarming} if alarming else {})


def _check_alerts(
    runtime: Runtime, budget: Budget, statuses: list[Status], logger: Logger, run_id: str
) -> int:
    """Tells of sources that are overdue, which no run can. Counts the channels that have lately given up."""
    from collector.alerts.standing import alarming_channels

    outbox = Outbox(runtime, budget)
    try:
        for status in statuses:
            tell_of_health(outbox, status)
    finally:
        log_follow_ups(logger, outbox.finish(), run_id)
    alarming = alarming_channels(runtime.store, utc_now())
    for each in alarming[:_MOST_LOGGED]:
        logger.warning(
            "Alerts given up", alert=each.alert.name, channel=each.channel.label, error=each.last_error
        )
    return len(alarming)
