"""One run through a paged source: ask, read, advance, and yield the page with its cursor."""

from collections.abc import Iterator
from datetime import timedelta
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.advance import advance
from collector.connectors.paged.paging import START, PageNumber, Seen
from collector.connectors.paged.reading import NoRecords, Reading, Row
from collector.connectors.paged.request import Request, request_for
from collector.connectors.paged.rows import page_of, read_times
from collector.connectors.paged.watermark import Cursor
from collector.fetch.conditional import Validator, conditional_headers, refuse_unasked_304, validator_of
from collector.fetch.messages import Response
from collector.model.errors import HttpError, SourceError
from collector.model.page import Page
from collector.model.text import digest

if TYPE_CHECKING:
    from collector.connectors.paged.connector import PagedConnector

# After this many failed runs, any failure at the saved position is blamed on the position.
_FAILURES_BEFORE_RESTART = 2
_MOST_FALLBACKS = 3
_NEVER_FINISHES = (
    "the saved page keeps expiring between runs, so the pass starts again and never finishes. "
    'Give a run more time, or set since with order = "oldest_first"'
)
_CLOCK_SKEW = timedelta(minutes=5)


class Walk:
    def __init__(self, source: "PagedConnector", cursor: str | None, context: Context) -> None:
        self._source = source
        self._context = context
        self._saved = Cursor.load(cursor)
        self._at = self._saved.open_or_begin(context.now(), source.lookback, full=context.full_pass)
        self._is_resuming = self._at.position != START
        self._is_first_page = self._saved.open is None
        self._previous_rows: set[bytes] = set()
        self._looks: set[str] = set()
        self._warnings: list[str] = []

    def pages(self) -> Iterator[Page]:
        while True:
            request, seen = self._fetch_or_fall_back()
            if self._at.fallbacks >= _MOST_FALLBACKS:
                yield self._page(seen, self._saved.during(replace(self._at, fallbacks=0)))
                raise SourceError(_NEVER_FINISHES, kind="stalled")
            if seen.response.status == HTTPStatus.NOT_MODIFIED:
                yield Page(cursor=self._saved.dump(), unchanged=True, last=True)
                return
            try:
                step = advance(self._source, self._at, seen)
            except SourceError:
                # The page is good though the way on is not, so the next run must not resume here.
                yield self._page(seen, self._saved.during(self._at.restarted()))
                raise
            self._warnings += step.warnings
            seen.reading.is_partial |= step.may_have_missed_pages
            if step.finished:
                yield self._page(seen, self._saved.after(step.at, self._validator(request, seen.response)))
                return
            self._at, self._is_first_page, self._is_resuming = step.at, False, False
            yield self._page(seen, self._saved.during(step.at))

    def _fetch_or_fall_back(self) -> tuple[Request, Seen]:
        try:
            return self._fetch()
        except SourceError as error:
            if not (self._is_resuming and self._blames_position(error)):
                raise
            # Nothing is saved until a page arrives, so if the whole source is down the cursor stays.
            self._warnings.append(f"the saved page failed, so the pass went back to its watermark: {error}")
            self._at, self._is_resuming = self._at.fallen_back(), False
            return self._fetch()

    def _blames_position(self, error: SourceError) -> bool:
        if error.kind in ("rate_limit", "config") or (isinstance(error, HttpError) and error.retry_after):
            return False
        is_refusal = isinstance(error, HttpError) and error.kind not in ("server", "timeout")
        return is_refusal or self._context.failures >= _FAILURES_BEFORE_RESTART

    def _fetch(self) -> tuple[Request, Seen]:
        request = request_for(self._source, self._at, self._context)
        validator = self._saved.validator if self._context._trusts_validators else None
        headers = conditional_headers(validator, digest(request.url)) if self._is_first_page else {}
        try:
            response = self._context.http.request(
                request.method, request.url, headers=headers, body=request.body
            )
        except HttpError as error:
            if not (error.status == HTTPStatus.NOT_FOUND and self._may_be_past_the_end()):
                raise
            response = Response(HTTPStatus.NO_CONTENT, request.url, {}, b"")
        refuse_unasked_304(response.status, headers)
        has_more = self._source.has_more
        if response.status == HTTPStatus.NO_CONTENT and has_more and self._at.position != START:
            raise SourceError("the reply is 204 No Content, though has_more promised a page", kind="shape")
        reading = (
            Reading()
            if response.status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
            else self._read(response)
        )
        reading.warnings += read_times(self._source, [*reading.rows, *(reading.unfiltered or ())])
        flag = _as_flag(reading.find(has_more)) if has_more else None
        return request, Seen(response, reading, flag, recent=self._at.started - _CLOCK_SKEW)

    def _read(self, response: Response) -> Reading:
        try:
            reading = self._source.read(response)
        except NoRecords as error:
            is_of_the_site = error.looks == self._looks or error.looks & self._looks
            if not (is_of_the_site and self._may_be_past_the_end()):
                raise
            return Reading(
                warnings=[f"a page without records was taken for the end. {error.mend}"], is_partial=True
            )
        self._looks = reading.looks
        return reading

    def _may_be_past_the_end(self) -> bool:
        """Many sites answer 404, or a page with no results, for the page after the last."""
        paging = self._source.paging
        counts_blindly = isinstance(paging, PageNumber) and not paging.has_more
        return counts_blindly and self._at.position.index > 0 and not self._is_resuming

    def _validator(self, request: Request, response: Response) -> Validator | None:
        """A 304 speaks for one body. It says nothing of later pages, nor of a header that leads to one."""
        paging = self._source.paging
        if not self._is_first_page or (paging and paging.reads_headers) or request.method != "GET":
            return None
        return validator_of(digest(request.url), response.headers, self._context.now())

    def _page(self, seen: Seen, cursor: Cursor) -> Page:
        warnings, self._warnings = self._warnings + seen.reading.warnings, []
        page = page_of(self._source, self._without_overlap(seen), seen.response.url, cursor, warnings)
        page.erase, page._is_partial = seen.reading.erase, seen.reading.is_partial
        return page

    def _without_overlap(self, seen: Seen) -> list[Row]:
        """Rows that we asked for twice on purpose are not the source's duplicates."""
        rows, previous = seen.reading.rows, self._previous_rows
        follows_a_pointer = self._at.position.link or self._at.position.token is not None
        self._previous_rows = set() if follows_a_pointer else {row.raw for row in rows}
        return [row for row in rows if row.raw not in previous] if previous else rows


def _as_flag(value: Any) -> bool | None:
    if value is None:
        return None
    return value.strip().lower() not in ("", "0", "false", "no") if isinstance(value, str) else bool(value)
