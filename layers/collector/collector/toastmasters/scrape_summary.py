"""A scrape run to its end, as the JSON that the command prints."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from collector.model.errors import SourceError, StoreError
from collector.model.times import format_time
from collector.toastmasters.cache import folder_of
from collector.toastmasters.scrape import FAILURES, Failure, Outcome, Scrape

# Stands for the districts that only the summary could have named.
_ALL = "all"


def run_to_end(scrape: Scrape, wanted: Sequence[str] | None, safe: Callable[[str], str]) -> dict[str, Any]:
    """`wanted` is None for all districts. `safe` makes a message fit to show."""
    began = time.monotonic()
    warnings = scrape.warnings
    try:
        districts = wanted or scrape.all_districts()
        outcomes = sorted(scrape.outcomes(districts), key=lambda outcome: districts.index(outcome.district))
    except FAILURES as failure:
        outcomes = _without_summary(scrape, wanted, failure)
        if all(outcome.was_cached for outcome in outcomes):
            warnings = [*warnings, f"the summary is not cached, so there can be no rankings: {failure}"]

    def message(failure: Failure) -> str:
        if isinstance(failure, Exception):
            return safe(str(failure))
        return "interrupted" if scrape.deadline.cancelled else "out of time: the scrape reached its --timeout"

    errors = [
        {"districtId": each.district, "error": message(each.failure)} for each in outcomes if each.failure
    ]
    counted = [outcome for outcome in outcomes if outcome.district != _ALL]
    failed = sum(outcome.failure is not None for outcome in counted)
    skipped = sum(outcome.was_cached for outcome in counted)
    return {
        "timestamp": format_time(scrape.clock()),
        "date": scrape.day.isoformat(),
        "status": "failed" if len(errors) == len(outcomes) else "partial" if errors else "success",
        "districts": {
            "total": len(counted),
            "succeeded": len(counted) - failed - skipped,
            "failed": failed,
            "skipped": skipped,
        },
        "cache": {
            "directory": scrape.archive.location(folder_of(scrape.day)),
            "filesCreated": scrape.files_stored,
            "totalSize": scrape.bytes_stored,
        },
        "errors": errors,
        **({"warnings": list(map(safe, warnings))} if warnings else {}),
        "duration_ms": round((time.monotonic() - began) * 1000),
    }


def _without_summary(scrape: Scrape, wanted: Sequence[str] | None, failure: Failure) -> list[Outcome]:
    """No district's reply could be checked, so only those that need none are spared."""
    cached = []
    if isinstance(failure, SourceError):
        with suppress(StoreError):
            cached = scrape.already_cached(wanted)
    return [
        Outcome(district, was_cached=True) if district in cached else Outcome(district, failure=failure)
        for district in wanted or [*cached, _ALL]
    ]
