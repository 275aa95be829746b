"""The health check. It reads every source, and so has a slower schedule than the tick."""

from collections import Counter
from typing import Any

from aws_lambda_powertools import Logger

from collector.engine.status import every_status
from collector.function.metrics import emit_metrics
from collector.model.times import utc_now
from collector.stores.protocols import Store

# After an outage every source is unhealthy, and each line is billed.
_MOST_LOGGED = 100


def check_health(store: Store, logger: Logger) -> dict[str, Any]:
    statuses = [status for status in every_status(store, utc_now()) if status.health]
    unhealthy = [status for status in statuses if status.health != "healthy"]
    for status in unhealthy[:_MOST_LOGGED]:
        logger.warning(
            "Source unhealthy",
            source_id=status.source.id,
            health=status.health,
            error_kind=status.state.error_kind,
            error=status.last_error,
        )
    emit_metrics(UnhealthySources=len(unhealthy))
    return {"health": dict(Counter(status.health for status in statuses))}
