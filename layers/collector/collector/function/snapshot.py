"""A Toastmasters snapshot build as a Lambda invocation."""

import os
from datetime import date
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.connectors.registry import Registry
from collector.engine.runtime import Budget
from collector.function.event import MalformedEvent
from collector.model.errors import CollectorError
from collector.model.times import utc_now
from collector.stores.aws.store import open_aws_store
from collector.toastmasters.builder import Build
from collector.toastmasters.cache import cached_dates
from collector.toastmasters.configuration import IN_A_STACK, configuration_in
from collector.toastmasters.periods import parse_day

_FORMS = 'Send an EventBridge event, {}, or {"date": "2026-01-31", "backfill": true}'


def handle_snapshot(event: object, context: LambdaContext) -> dict[str, Any]:
    """Raises for a malformed event, no configuration or a failing store, and never for what is cached."""
    budget = Budget(context.get_remaining_time_in_millis() / 1000)
    logger = Logger()
    logger.append_keys(run_id=context.aws_request_id)
    try:
        day, backfill = _parse_event(event)
        store = open_aws_store(os.environ)
        build = Build(
            archive=store.archive,
            deadline=budget.deadline,
            clock=utc_now,
            # Not simply today, whose scrape may be due later than this schedule.
            day=day or max(cached_dates(store.archive), default=utc_now().date()),
            districts=configuration_in(store.sources.all(), Registry(), IN_A_STACK).districts,
            backfill=backfill,
        )
        build.run()
    except CollectorError as error:
        logger.error("Snapshot failed", error=str(error))
        raise error.with_traceback(None) from None
    result = build.as_json()
    log = {"success": logger.info, "partial": logger.warning}.get(result["status"], logger.error)
    log("Snapshot finished", **result)
    return result


def _parse_event(event: object) -> tuple[date | None, bool]:
    if not isinstance(event, dict):
        raise MalformedEvent(f"the event is not an object. {_FORMS}")
    if "detail-type" in event:
        return None, False
    if unknown := event.keys() - {"date", "backfill"}:
        raise MalformedEvent(f'the event has the unknown key "{min(unknown)}". {_FORMS}')
    if not isinstance(backfill := event.get("backfill", False), bool):
        raise MalformedEvent(f"backfill must be true or false. {_FORMS}")
    try:
        return parse_day(event["date"]) if "date" in event else None, backfill
    except ValueError as error:
        raise MalformedEvent(f"date: {error}") from None
