"""A tick, or the health check, as a Lambda invocation."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.app.stack import check_alerts, check_sources, run_tick, stack_runtime
from collector.function.invocation import MalformedEvent, begin, emit_metrics, event_keys
from collector.model.errors import CollectorError, QueueError, StoreError
from collector.model.report import SourceReport, Summary
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.logs import log_follow_ups, log_summary, outage_fields

_EXAMPLE = {"sources": ["acme"], "force": True}
# A response may be 6 MB. The logs name every source.
_MOST_SOURCES_RETURNED = 1000
# After an outage every source is unhealthy, and each line is billed.
_MOST_LOGGED = 100


def handle_tick(event: object, context: LambdaContext, *, connectors: Path) -> dict[str, Any]:
    """Handles one event. It raises if that is malformed or the store or queue fails, but not for a source."""
    budget, logger = begin(context)
    reports: list[SourceReport] = []
    try:
        if event == {"check": "health"}:
            return _check_health(stack_runtime(connectors, budget), budget, logger, context.aws_request_id)
        only, force = _parse_event(event)
        runtime = stack_runtime(connectors, budget)
        summary = run_tick(runtime, budget, context.aws_request_id, only=only, force=force)
        log_summary(logger, summary)
        emit_metrics(NewListings=summary.totals["new"], FailedSources=len(summary.failed))
        if outage := summary.outage:
            reports = summary.sources
            raise (StoreError if outage.kind == "store" else QueueError)(outage.message)
    except CollectorError as error:
        logger.error("Tick failed", error=str(error), **outage_fields(reports))
        raise error.with_traceback(None) from None
    return _response(summary)


def _parse_event(event: object) -> tuple[list[str], bool]:
    keys = event_keys(event, _EXAMPLE)
    sources = keys.get("sources", [])
    is_names = isinstance(sources, list) and all(isinstance(name, str) for name in sources)
    # An empty list is refused: taking it for "all" would surprise whoever built it by filtering.
    if "sources" in keys and not (is_names and sources):
        raise MalformedEvent("sources must be a list of one or more names.", _EXAMPLE)
    return sources, keys.get("force", False)


def _response(summary: Summary) -> dict[str, Any]:
    if len(summary.sources) <= _MOST_SOURCES_RETURNED:
        return summary.as_json()
    failures_first = sorted(summary.sources, key=lambda report: report.error is None)
    listed = replace(summary, sources=failures_first[:_MOST_SOURCES_RETURNED]).as_json()["sources"]
    return summary.as_json() | {"sources": listed, "sources_omitted": len(summary.sources) - len(listed)}


def _check_health(runtime: Runtime, budget: Budget, logger: Logger, run_id: str) -> dict[str, Any]:
    """Counts the sources by health. It reads every one, and so has a slower schedule than the tick."""
    statuses = check_sources(runtime.store)
    unhealthy = [status for status in statuses if status.health != "healthy"]
    for status in unhealthy[:_MOST_LOGGED]:
        logger.warning(
            "Source unhealthy",
            source_id=status.source.id,
            health=status.health,
            error_kind=status.state.error_kind,
            error=status.last_error,
        )
    follow_ups, alarming = check_alerts(runtime, budget, statuses)
    log_follow_ups(logger, follow_ups, run_id)
    for each in alarming[:_MOST_LOGGED]:
        logger.warning(
            "Alerts given up", alert=each.alert.name, channel=each.channel.label, error=each.last_error
        )
    emit_metrics(UnhealthySources=len(unhealthy) + len(alarming))
    health = {"health": dict(Counter(status.health for status in statuses))}
    return health | ({"channels_that_gave_up": len(alarming)} if alarming else {})
