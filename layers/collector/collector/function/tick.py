"""A tick as a Lambda invocation."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.connectors.registry import Registry
from collector.engine.runtime import Budget
from collector.engine.tick import Tick
from collector.function.event import HealthEvent, parse_event
from collector.function.health import check_health
from collector.function.observability import emit_metrics, log_summary
from collector.model.errors import CollectorError, StoreError
from collector.model.report import Summary
from collector.stores.aws.store import open_aws_store
from collector.wiring import real_runtime

# A response may be 6 MB. The logs name every source.
_MOST_SOURCES_RETURNED = 1000


def handle_tick(event: object, context: LambdaContext, *, connectors: Path) -> dict[str, Any]:
    """Raises for a malformed event or a failing store, and never for a failing source."""
    budget = Budget(context.get_remaining_time_in_millis() / 1000)
    logger = Logger()
    logger.append_keys(run_id=context.aws_request_id)
    try:
        request = parse_event(event)
        store = open_aws_store(os.environ)
        if isinstance(request, HealthEvent):
            return check_health(store, logger)
        runtime = real_runtime(store, Registry([connectors]))
        summary = Tick(runtime, budget, only=request.sources, force=request.force).run(context.aws_request_id)
        log_summary(logger, summary)
        emit_metrics(NewListings=summary.totals["new"], FailedSources=len(summary.failed))
        if summary.store_failure:
            raise StoreError(summary.store_failure.message)
    except CollectorError as error:
        logger.error("Tick failed", error=str(error))
        raise error.with_traceback(None) from None
    return _response(summary)


def _response(summary: Summary) -> dict[str, Any]:
    if len(summary.sources) <= _MOST_SOURCES_RETURNED:
        return summary.as_json()
    failures_first = sorted(summary.sources, key=lambda report: report.error is None)
    listed = replace(summary, sources=failures_first[:_MOST_SOURCES_RETURNED]).as_json()["sources"]
    return summary.as_json() | {"sources": listed, "sources_omitted": len(summary.sources) - len(listed)}
