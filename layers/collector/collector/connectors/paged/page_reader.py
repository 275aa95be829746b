"""Reads a source page by page: asks for one, parses it, and yields it with the cursor that leads on."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.paging import (
    START,
    FetchedPage,
    Linked,
    Offset,
    PageNumber,
    Position,
    unfollowed_headers,
)
from collector.connectors.paged.progress import PassProgress
from collector.connectors.paged.watermark import Pass
from collector.connectors.replies import fetch_if_changed, rows_before_a_break, withhold_if_cut
from collector.formats.metadata import ReplyMetadata, meaning_of, total_in
from collector.formats.packing import is_zip, read_whole, refuse_other_packing, unpack
from collector.formats.rows import NoRecords, ParsedReply, Parser, Row, StreamParser, times_of
from collector.formats.zip_archive import spooled
from collector.http.conditional import Validator
from collector.http.messages import BrokenOff, Response, shows_its_end
from collector.model.errors import HttpError, SourceError
from collector.model.links import Stripper
from collector.model.page import PAGES_OF_A_POLL, Page
from collector.model.times import CLOCK_SKEW
from collector.model.verdict import INCREMENTAL, Verdict

# After this many failed runs, any failure at the saved position is blamed on the position.
_FAILURES_BEFORE_RESTART = 2
_MOST_FALLBACKS = 3
_NEVER_FINISHES = (
    "the saved page keeps expiring between runs, so the pass starts again and never finishes. "
    'Give a run more time, or set since with order = "oldest_first"'
)
_SITE_FINGERPRINTS_KEPT = 4


class _PositionLost(SourceError):
    """A saved position that no longer leads to records."""

    def __init__(self, why: str = "it is of no use in a new session") -> None:
        super().__init__(why, kind="shape")


class PageReader:
    """Reads a source's pages for one run, and parses each whole."""

    def __init__(self, source: PagedConnector, parser: Parser, cursor: str | None, context: Context) -> None:
        self._source, self._parser, self._context = source, parser, context
        self._pass = PassProgress(source, cursor, context)
        self._is_resuming = self._pass.at.position != START
        self._is_first_page = self._pass.saved.open is None
        self._previous_rows: set[int] = set()
        # The fingerprints of the first page that this run has read.
        self._site_fingerprints: list[str] = []
        self._warnings: list[str] = []
        self._has_cookies = False

    def pages(self) -> Iterator[Page]:
        has_reread = self._pass.at.has_reread_first_pages and not self._context.failures
        if self._is_resuming and self._source.is_a_search and not has_reread:
            yield from self._first_pages()
        while (yield from self._next_page()):
            pass

    def _first_pages(self) -> Iterator[Page]:
        """Reads a search's first pages again while they bring news, which must not wait for the end."""
        place = self._pass.at = replace(self._pass.at, has_reread_first_pages=True)
        cursor, at = self._pass.saved.during(place).dump(), place.restarted()
        fewest = PAGES_OF_A_POLL if self._context.failures else 1
        while at.position.index < max(place.position.index, 1):
            self._pass.at, self._is_resuming = at, False
            fetched = self._fetch()
            if at.position == START:
                self._pass.session.note_the_first_page()
            self._pass.at = at = self._counted(at, fetched)
            page = self._page(fetched)
            page.cursor, page.closing_cursor = cursor, None
            yield page
            position = self._source.paging.advance(at.position, fetched) if self._source.paging else None
            if position is None or (position.index >= fewest and not self._context.had_news()):
                break
            at = replace(at, position=position)
        self._pass.at, self._is_resuming, self._previous_rows = place, True, set()
        self._has_cookies = True

    def _next_page(self) -> Generator[Page, None, bool]:
        """Yields one page, and returns whether the pass goes on.

        It is a call of its own, so that no page outlives its storing.
        """
        fetched, progress, source = self._fetch_or_fall_back(), self._pass, self._source
        if progress.at.fallbacks >= _MOST_FALLBACKS:
            progress.at = replace(progress.at, fallbacks=0)
            yield self._page(fetched)
            raise SourceError(_NEVER_FINISHES, kind="stalled")
        if skipped := progress.skip_if_not_newer(fetched.response, compares_times=not source.paging):
            yield skipped
            return False
        try:
            at, is_last = self._step_after(self._counted(progress.at, fetched), fetched)
        except SourceError:
            # The page is good though the way on is not, so the next run must not resume here.
            progress.at = replace(progress.at.restarted(), pages=0)
            yield self._page(fetched)
            raise
        validator, is_capped = self._validator(fetched.response) if is_last else None, False
        if source.max_pages and not is_last:
            at = replace(at, pages=at.pages + 1)
            is_capped = at.pages >= source.max_pages
        progress.at = replace(at, has_reread_first_pages=False)
        self._is_first_page = self._is_resuming = False
        yield self._page(fetched, is_last=is_last, is_capped=is_capped, validator=validator)
        return not (is_last or is_capped)

    def _counted(self, at: Pass, fetched: FetchedPage) -> Pass:
        """The pass with this page counted. Offsets overlap, and an empty page may state a total of 0."""
        sent, total = len(fetched.parsed.sent), fetched.parsed.total or total_in(fetched.response.headers)
        if not sent:
            return replace(at, total=at.total or total)
        before = at.position.index if isinstance(self._source.paging, Offset) else at.rows
        return replace(at, rows=max(at.rows, before + sent), total=total or at.total)

    def _step_after(self, at: Pass, fetched: FetchedPage) -> tuple[Pass, bool]:
        """The pass after this page, and whether it has ended. Raises SourceError if paging is lost."""
        source, paging, parsed = self._source, self._source.paging, fetched.parsed
        at = at.having_seen(times := times_of(parsed.sent))
        order = source.order if times and not at.out_of_order else None
        if order and not at.follows(order, times):
            problem = f'the records do not follow order = "{order}", or since is ignored'
            self._warnings.append(f"{problem}. Reading every page")
            at, order = replace(at, out_of_order=True, reached=None), None
            if at.asked is not None:  # it has skipped ahead
                return at.restarted(), False

        if paging is None or (position := paging.advance(at.position, fetched)) is None:
            parsed.note_unfollowed(self._unfollowed(at, fetched))
            return at, True
        at = replace(at, position=position)
        if position.stepping_back:
            return at, False
        if order == "newest_first" and at.floor is not None and times[-1] < at.floor:
            # It has met the watermark: there is more, but it is not wanted.
            parsed.more, parsed.verdict = None, parsed.verdict & INCREMENTAL
            return replace(at, total=None), True
        if order == "oldest_first" and source.since:
            at = at.having_reached(times, source.since, source.zone)
            # Asking again from a time does not slip when rows move, as counting them does.
            if at.can_ask_from_later and paging.slips(position, fetched):
                at = at.restarted()
        return at, False

    def _unfollowed(self, at: Pass, fetched: FetchedPage) -> list[str]:
        """Warnings of pages that are not followed, or a misspelt `paging` would end a pass silently."""
        paging, headers = self._source.paging, fetched.response.headers
        if fetched.has_more is not None or isinstance(paging, Offset | PageNumber):
            return []
        if isinstance(paging, Linked) and paging.next_link(fetched):
            problem = "an empty page ended the pass, though it has a next link"
            return [f"{problem}. Set paging.has_more if more can follow"]
        return unfollowed_headers(headers) if fetched.parsed.sent and at.position == START else []

    def _validator(self, response: Response) -> Validator | None:
        """The validator to save. A 304 says nothing of later pages, nor of a header leading to one."""
        if not self._is_first_page or (self._source.paging and self._source.paging.reads_headers):
            return None
        request = self._source.request_for(self._pass.at, self._context)
        return request.validator(response.headers, self._context.now())

    def _fetch_or_fall_back(self) -> FetchedPage:
        needs_cookies = self._is_resuming and self._pass.at.cookies
        if needs_cookies and not self._has_cookies:
            self._ask_for(START)
            self._pass.session.note_the_first_page()
        try:
            return self._fetch_in_a_new_session() if needs_cookies else self._fetch()
        except SourceError as error:
            if not (self._is_resuming and self._blames_position(error)):
                raise
            # Nothing is saved until a page arrives, so if the whole source is down the cursor stays.
            self._warnings.append(f"the saved page failed, so the pass went back to its watermark: {error}")
            self._pass.at, self._is_resuming = self._pass.at.fallen_back(), False
            return self._fetch()

    def _fetch_in_a_new_session(self) -> FetchedPage:
        """Fetches the saved position with this run's cookies.

        A site that does not know the position may say that there are no results, which is not the end.
        """
        if (at := self._pass.session.revealed(self._pass.at)) is None:
            raise _PositionLost
        self._pass.at, is_numbered = at, isinstance(self._source.paging, PageNumber)
        try:
            fetched = self._fetch()
            if fetched.parsed.sent or (is_numbered and at.cookies == "steady"):
                return fetched
            if is_numbered and self._source.read(self._ask_for(Position(index=at.position.index - 1))).sent:
                return self._fetch()  # now with the cookies of the page before it
        except NoRecords:
            pass
        raise _PositionLost

    def _ask_for(self, position: Position) -> Response:
        """Asks for a page again, for the cookies that come with it. Its records are already stored."""
        request = self._source.request_for(replace(self._pass.at, position=position), self._context)
        return self._context.http.request(request.method, request.url, body=request.body)

    def _blames_position(self, error: SourceError) -> bool:
        if error.kind in ("rate_limit", "config") or (isinstance(error, HttpError) and error.retry_after):
            return False
        is_refusal = isinstance(error, HttpError) and error.kind not in ("server", "timeout")
        failures = self._context.failures
        is_overdue = failures >= _FAILURES_BEFORE_RESTART
        if self._source.is_a_search:
            # Its first pages are read in any case. One page that stays blocked must not cost all the others.
            is_refusal &= not failures
            is_overdue &= failures.bit_count() == 1 or failures % 16 == 0
        return is_refusal or is_overdue or isinstance(error, _PositionLost)

    def _fetch(self) -> FetchedPage:
        request = self._source.request_for(self._pass.at, self._context)
        validator = self._pass.validator if self._is_first_page else None
        try:
            response = fetch_if_changed(self._context.http, validator, *request)
        except HttpError as error:
            if not (error.status == HTTPStatus.NOT_FOUND and self._may_be_past_the_end()):
                raise
            response = Response(HTTPStatus.NO_CONTENT, request.url, {}, b"")
        except BrokenOff as broken:
            return self._fetched(broken.start, self._read_the_start(broken))
        self._pass.at = self._pass.session.noted_in(self._pass.at)
        has_more = self._source.has_more
        if response.status == HTTPStatus.NO_CONTENT and has_more and self._pass.at.position != START:
            raise SourceError("the reply is 204 No Content, though has_more promised a page", kind="shape")
        is_empty = response.status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)
        return self._fetched(response, ParsedReply() if is_empty else self._read(response))

    def _fetched(self, response: Response, parsed: ParsedReply) -> FetchedPage:
        has_more = self._source.has_more
        parsed.warnings += self._source.read_times([*parsed.rows, *(parsed.unfiltered or ())])
        flag = _as_flag(parsed.find(has_more)) if has_more else None
        return FetchedPage(response, parsed, flag, volatile_from=self._pass.at.started - CLOCK_SKEW)

    def _read_the_start(self, broken: BrokenOff) -> ParsedReply:
        """Parses as much as came of a reply that broke off."""
        try:
            parsed = self._unpack_and_parse(broken.start)
        except SourceError:
            raise broken from None
        parsed.rows = rows_before_a_break(parsed.rows, broken)
        parsed.damage, self._pass.at = str(broken), self._pass.session.noted_in(self._pass.at)
        return self._with_ids_stripped(parsed)

    def _unpack_and_parse(self, response: Response) -> ParsedReply:
        parser, context = self._parser, self._context
        if not isinstance(parser, StreamParser):
            return self._source.read(response)
        refuse_other_packing(response.content)
        if not is_zip(response.content):
            return self._source.read(response)
        with ExitStack() as cleanup:
            stored, metadata = spooled([response.content], cleanup), ReplyMetadata()
            unpacked = unpack(stored, parser.wanted_file, metadata, context.deadline, cleanup)
            content = read_whole(unpacked.chunks, context.allowance)
        inner = Response(response.status, response.url, {}, content)
        parsed = parser.parse_reply(content, inner) if unpacked.is_a_sheet else self._source.read(inner)
        parsed.warnings = metadata.warnings + parsed.warnings
        parsed.verdict = metadata.verdict & parsed.verdict
        return parsed

    def _with_ids_stripped(self, parsed: ParsedReply) -> ParsedReply:
        if self._source.strip:  # or paging could not tell that it has met a row before
            stripper = Stripper(self._source.strip)
            for row in parsed.sent:
                row.id = stripper.id(row.id)
        return parsed

    def _read(self, response: Response) -> ParsedReply:
        try:
            parsed = self._unpack_and_parse(response)
        except NoRecords as error:
            found, first = error.site_fingerprints, self._site_fingerprints
            is_like_the_first = found == first or set(found) & set(first)
            if error.may_be_the_end and is_like_the_first and self._may_be_past_the_end():
                warning = f"a page without records was taken for the end. {error.hint}"
                return ParsedReply(warnings=[warning], verdict=Verdict("window", warning))
            is_the_sites_own = set(found) & set(self._pass.saved.site_fingerprints)
            if error.may_be_the_end and is_the_sites_own and self._is_resuming and not self._context.failures:
                raise _PositionLost("it has no results any more") from None
            if is_the_sites_own or error.kind == "shape":
                problem = f"{error.problem}, which looks like the site's own. Its layout may have changed"
                raise SourceError(f"{problem}. {error.hint}", kind="shape") from None
            raise
        if parsed.damage and not parsed.sent:
            self._end_or_fail(parsed)
        if parsed.ends_between_records:
            self._judge_open_tags(parsed)
        self._site_fingerprints = self._site_fingerprints or parsed.site_fingerprints()
        if self._site_fingerprints and self._is_first_page:
            kept = tuple(self._site_fingerprints[:_SITE_FINGERPRINTS_KEPT])
            self._pass.saved = replace(self._pass.saved, site_fingerprints=kept)
        if not (self._context.full_pass and shows_its_end(response.headers)):
            withhold_if_cut(parsed.rows, parsed, self._context)
        return self._with_ids_stripped(parsed)

    def _end_or_fail(self, parsed: ParsedReply) -> None:
        """Ends the pass, or fails it, at a reply with damage and no records.

        Many APIs answer an error for the page after the last.
        """
        at, meaning = self._pass.at, meaning_of(parsed.error) if parsed.error else "trouble"
        may_be_empty = at.position != START or (self._source.since is not None and at.since is not None)
        if meaning == "nothing left" and may_be_empty and not self._source.has_more:
            parsed.damage = None
        elif meaning == "unknown" and self._may_be_past_the_end():
            parsed.damage = f"a page without records was taken for the end, but {parsed.damage}"
        else:
            raise SourceError(str(parsed.damage), kind="shape")

    def _judge_open_tags(self, parsed: ParsedReply) -> None:
        """Decides whether a page that ends with open tags was cut short.

        Some sites never close their pages. One that did is believed to have stopped after a full pass.
        """
        saved = self._pass.saved
        if not parsed.damage:
            self._pass.saved = replace(saved, closes_its_pages=True)
        elif saved.closes_its_pages is False:
            parsed.damage = None
        elif saved.closes_its_pages is None or self._context.full_pass:
            self._pass.saved = replace(saved, closes_its_pages=False)

    def _may_be_past_the_end(self) -> bool:
        """Whether this may be the page after the last, for which many sites answer 404 or no results."""
        paging = self._source.paging
        counts_blindly = isinstance(paging, PageNumber) and not paging.has_more
        return counts_blindly and self._pass.at.position.index > 0 and not self._is_resuming

    def _page(
        self,
        fetched: FetchedPage,
        *,
        is_last: bool = False,
        is_capped: bool = False,
        validator: Validator | None = None,
    ) -> Page:
        parsed, rows, base = fetched.parsed, self._without_overlap(fetched), fetched.response.url
        parsed.warnings, self._warnings = self._warnings + parsed.warnings, []
        if is_last:
            page = self._pass.last_page(rows, base, parsed, validator)
        else:
            page = (self._pass.capped_page if is_capped else self._pass.page)(rows, base, parsed)
        page.erase, page.drops_met = parsed.erase, parsed.drops_met
        return page

    def _without_overlap(self, fetched: FetchedPage) -> list[Row]:
        """The rows less those that were asked for twice on purpose, which are not the source's duplicates."""
        rows, previous = fetched.parsed.rows, self._previous_rows
        follows_a_pointer = self._pass.at.position.link or self._pass.at.position.token is not None
        self._previous_rows = set() if follows_a_pointer else {hash(row.raw) for row in rows}
        return [row for row in rows if hash(row.raw) not in previous] if previous else rows


def _as_flag(value: Any) -> bool | None:
    if value is None:
        return None
    return value.strip().lower() not in ("", "0", "false", "no") if isinstance(value, str) else bool(value)
