"""A scrape run to its end, as the JSON that the command prints."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from collector.model.times import format_time
from collector.toastmasters.cache import folder_of
from collector.toastmasters.scrape import FAILURES, Failure, Outcome, Scrape


def run_to_end(scrape: Scrape, wanted: Sequence[str] | None, safe: Callable[[str], str]) -> dict[str, Any]:
    """`wanted` is None for all districts. `safe` makes a message fit to show."""
    began = time.monotonic()
    districts = wanted or ()
    try:
        districts = wanted or scrape.all_districts()
        outcomes = sorted(scrape.outcomes(districts), key=lambda outcome: districts.index(outcome.district))
    except FAILURES as failure:
        # With no summary, no district's reply could be checked.
        outcomes = [Outcome(district, failure=failure) for district in districts or ["all"]]

    def message(failure: Failure) -> str:
        if isinstance(failure, Exception):
            return safe(str(failure))
        return "interrupted" if scrape.deadline.cancelled else "out of time: the scrape reached its --timeout"

    errors = [
        {"districtId": each.district, "error": message(each.failure)} for each in outcomes if each.failure
    ]
    failed = len(errors) if districts else 0
    skipped = sum(outcome.was_cached for outcome in outcomes)
    return {
        "timestamp": format_time(scrape.clock()),
        "date": scrape.day.isoformat(),
        "status": "failed" if len(errors) == len(outcomes) else "partial" if errors else "success",
        "districts": {
            "total": len(districts),
            "succeeded": len(districts) - failed - skipped,
            "failed": failed,
            "skipped": skipped,
        },
        "cache": {
            "directory": scrape.archive.location(folder_of(scrape.day)),
            "filesCreated": scrape.files_stored,
            "totalSize": scrape.bytes_stored,
        },
        "errors": errors,
        "duration_ms": round((time.monotonic() - began) * 1000),
    }
