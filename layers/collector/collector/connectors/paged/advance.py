"""Where one page leaves a pass. Pure: paging and the watermark meet here."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector.connectors.paged.paging import START, Linked, Offset, PageNumber, Seen, next_in_link_header
from collector.connectors.paged.rows import times_of
from collector.connectors.paged.watermark import Pass
from collector.fetch.messages import Headers

if TYPE_CHECKING:
    from collector.connectors.paged.connector import PagedConnector

_NEXT_HEADER = re.compile(r"(^|-)(next|cursor|continuation)(-|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Advance:
    at: Pass
    finished: bool
    warnings: list[str]
    may_have_missed_pages: bool = False


def advance(source: "PagedConnector", at: Pass, seen: Seen) -> Advance:
    """Raises SourceError if paging loops or has lost its way."""
    times, warnings = times_of(seen.reading.sent), []
    at = at.having_seen(times)
    order = source.order if times and not at.out_of_order else None
    if order and not at.follows(order, times):
        warnings.append(
            f'the records do not follow order = "{order}", or since is ignored. Reading every page'
        )
        has_skipped_ahead = at.asked is not None
        at, order = replace(at, out_of_order=True, reached=None), None
        if has_skipped_ahead:
            return Advance(at.restarted(), False, warnings)

    position = source.paging.advance(at.position, seen) if source.paging else None
    if position is None:
        unfollowed = _unfollowed(source, at, seen)
        return Advance(at, True, warnings + unfollowed, bool(unfollowed))
    at = replace(at, position=position)
    if position.stepping_back:
        return Advance(at, False, warnings)
    if order == "newest_first":
        return Advance(at, at.floor is not None and times[-1] < at.floor, warnings)
    if order == "oldest_first" and source.since:
        at = at.having_reached(times, source.since)
        if _should_requery(source, at, seen):
            at = at.restarted()
    return Advance(at, False, warnings)


def _should_requery(source: "PagedConnector", at: Pass, seen: Seen) -> bool:
    """Counting pages or rows slips when rows move. Asking again from a time does not."""
    if at.reached is None or (at.since is not None and at.reached <= at.since):
        return False
    # Asking from a time would hide again the rows that have none, or that are out of order.
    if at.is_audit and at.asked is None:
        return False
    return source.paging is not None and source.paging.slips(at.position, seen)


def _unfollowed(source: "PagedConnector", at: Pass, seen: Seen) -> list[str]:
    """A missing or misspelt `paging` would otherwise end a pass early without a word."""
    paging, headers = source.paging, seen.response.headers
    if seen.has_more is not None or isinstance(paging, Offset | PageNumber):
        return []
    if isinstance(paging, Linked) and paging.next_link(seen):
        return [
            "an empty page ended the pass, though it has a next link. Set paging.has_more if more can follow"
        ]
    return unfollowed_headers(headers) if seen.reading.sent and at.position == START else []


def unfollowed_headers(headers: Headers) -> list[str]:
    names = [name for name in headers if _NEXT_HEADER.search(name) and headers[name]]
    names += ["Link"] if next_in_link_header(headers) else []
    return [
        f"the reply has the header {name}, which paging does not follow: pages may be missed"
        for name in names[:1]
    ]
