"""A Toastmasters snapshot build as a Lambda invocation."""

import os
from collections.abc import Callable
from datetime import date
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.connectors.registry import Registry
from collector.function.invocation import MalformedEvent, begin, event_keys
from collector.model.archive import Archive
from collector.model.errors import CollectorError, StoreError
from collector.model.times import utc_now
from collector.stores.aws.store import open_aws_store
from collector.toastmasters.builder import Build, has_complete_snapshot
from collector.toastmasters.cache import cached_dates
from collector.toastmasters.connector import IN_A_STACK, dashboard_source_in
from collector.toastmasters.periods import parse_day

_EXAMPLE = {"date": "2026-01-31", "backfill": True}


def handle_snapshot(event: object, context: LambdaContext) -> dict[str, Any]:
    """Raises for a malformed event, no configuration or a failing store, and never for what is cached."""
    budget, logger = begin(context)
    try:
        day, backfill = _parse_event(event)
        store = open_aws_store(os.environ)
        districts = dashboard_source_in(store.sources.all(), Registry(), IN_A_STACK).districts

        def build(day: date) -> dict[str, Any]:
            work = Build(
                archive=store.archive,
                deadline=budget.deadline,
                clock=utc_now,
                day=day,
                districts=districts,
                backfill=backfill,
            )
            work.run()
            result = work.as_json()
            log = {"success": logger.info, "partial": logger.warning}.get(result["status"], logger.error)
            log("Snapshot finished", **result)
            return result

        return build(day) if day else _build_newest(store.archive, build, logger)
    except CollectorError as error:
        logger.error("Snapshot failed", error=str(error))
        raise error.with_traceback(None) from None


def _build_newest(
    archive: Archive, build: Callable[[date], dict[str, Any]], logger: Logger
) -> dict[str, Any]:
    """Not simply today, whose scrape may be due later than this schedule."""
    today = utc_now().date()
    *earlier, newest = [day for day in cached_dates(archive) if day <= today] or [today]
    try:
        # Its scrape may have ended after its last build. It goes first, as two closing days share a snapshot.
        if earlier and not has_complete_snapshot(archive, earlier[-1]):
            build(earlier[-1])
    except StoreError as error:
        logger.error("Snapshot failed", date=str(earlier[-1]), error=str(error))
    return build(newest)


def _parse_event(event: object) -> tuple[date | None, bool]:
    keys = event_keys(event, _EXAMPLE)
    try:
        return parse_day(keys["date"]) if "date" in keys else None, keys.get("backfill", False)
    except ValueError as error:
        raise MalformedEvent(f"date: {error}.", _EXAMPLE) from None
