"""From rows to a page: their times, links and rejects."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from collector.connectors.formats.dates import AmbiguousDate, read_time
from collector.connectors.paged.reading import Row, quoted
from collector.connectors.paged.watermark import Cursor
from collector.fetch import urls
from collector.model.page import Candidate, Page, Reject

if TYPE_CHECKING:
    from collector.connectors.paged.connector import PagedConnector


def read_times(source: "PagedConnector", rows: Sequence[Row]) -> list[str]:
    """Sets each row's `time`, and returns warnings. A row without one is stored all the same."""
    if not source.updated:
        return []
    warnings: dict[str, str] = {}
    date_order = source.date_order
    for row in rows:
        try:
            row.time = row.time or read_time(row.updated, date_order)
        except AmbiguousDate:
            mend = 'Set date_order = "day_first" or "month_first"'
            warnings.setdefault("ambiguous", f"dates such as {row.updated} can be read two ways. {mend}")
            continue
        if row.time or row.problem:
            continue
        # Where the user did not ask for a time, as in a feed, a record may have none.
        if row.updated is not None or "updated" not in source._built_in:
            warnings["none"] = f"some records have no readable time at updated = {quoted(source.updated)}"
    return list(warnings.values())


def times_of(rows: Sequence[Row]) -> list[datetime]:
    return [row.time for row in rows if row.time and not row.problem]


def page_of(
    source: "PagedConnector", rows: Sequence[Row], base: str, cursor: Cursor, warnings: list[str]
) -> Page:
    media_type = source.media_type
    return Page(
        candidates=[
            Candidate(
                id=row.id,
                raw=row.raw,
                url=None if row.link is None else urls.absolute(base, row.link),
                media_type=media_type,
                fields=row.fields,
                updated=row.time,
            )
            for row in rows
            if not row.problem
        ],
        rejects=[_reject(row) for row in rows if row.problem],
        cursor=cursor.dump(),
        warnings=warnings,
        last=cursor.open is None,
    )


def _reject(row: Row) -> Reject:
    reject = Reject(raw=row.raw, reason=row.problem or "")
    reject._id = row.id
    return reject
