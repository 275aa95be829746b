"""Where a pass stands, and the pages and cursors that say so. Both readers share it."""

import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from collector.connectors import replies
from collector.connectors.contract import Context
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.paging import START, Position
from collector.connectors.paged.watermark import Cursor, Pass
from collector.connectors.replies import RowCount, judge_flag, judge_total, seems_capped
from collector.formats.metadata import ReplyMetadata
from collector.formats.rows import Row, times_of
from collector.http import urls
from collector.http.conditional import Validator
from collector.http.messages import Response, Stream
from collector.model.page import Candidate, Page, Reject
from collector.model.verdict import INCREMENTAL, TRUNCATED, WHOLE, Verdict
from collector.model.written_keys import SHORTEST_TELLING_VALUE

_OUTRUN = "more was new than max_pages covers, so some listings were not read. Raise it, or poll more often"
# Such as the town that was searched for, which is no reason to give up a position.
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z]{1,15}(-[A-Z]?[a-z]{1,15})*")
_PLACEHOLDER = re.compile(r"\{cookie:([^{}]+)\}")


class PassProgress:
    """One run's part of a pass. `saved` is what outlasts the pass, and `at` how far it has come."""

    def __init__(self, source: PagedConnector, cursor: str | None, context: Context) -> None:
        self._source = source
        self.saved = Cursor.load(cursor, context.now())
        self._is_asked_for_all = context.full_pass
        goes_by_news = source.order == "newest_first" and not source.updated
        self.at = self.saved.open_or_begin(
            context.now(), source.lookback, full=self._starts_afresh(), may_end_early=goes_by_news
        )
        self.session = Session(context.cookies, begins_in_the_middle=self.at.position != START)
        self.validator = self.saved.validator if context.trusts_validators else None

    def _starts_afresh(self) -> bool:
        source, capped_at = self._source, self.saved.capped_at
        if capped_at is None:
            return self._is_asked_for_all
        if source.order == "oldest_first" and source.since:
            # Under the same cap, a full pass would only read the oldest pages again.
            return self._is_asked_for_all and capped_at != source.max_pages
        return self._is_asked_for_all or capped_at != source.max_pages  # for what the old cap hid

    def skip_if_not_newer(self, reply: Response | Stream, *, compares_times: bool) -> Page | None:
        page, self.saved = replies.skip_if_not_newer(reply, self.saved, compares_times=compares_times)
        return page

    def page(self, rows: Sequence[Row], base: str, metadata: ReplyMetadata) -> Page:
        """A page after which the pass goes on."""
        self._note(metadata)
        page = self._page(rows, base, metadata, self.saved.during(self.session.concealed(self.at)))
        if self.at.may_end_early and self._source.order == "newest_first":
            page.closing_cursor = self.saved.after(self.at, None).dump()
        return page

    def last_page(
        self, rows: Sequence[Row], base: str, metadata: ReplyMetadata, validator: Validator | None
    ) -> Page:
        self._note(metadata)
        if cap := self._cap(metadata):
            metadata.note_a_window(f"{cap}, so the pass is partial")
            # What lies beyond a cap is newer than all that was read, or older than any pass would reach.
            order = self._source.order
            is_safe = order == "oldest_first" or (order == "newest_first" and self.at.floor is None)
            self.at = replace(self.at, is_capped=not is_safe)
        if self.at.asks_for_all:
            self.saved = replace(self.saved, capped_at=None)
        is_whole = metadata.verdict == WHOLE and not self.at.has_gaps
        return self._page(rows, base, metadata, self.saved.after(self.at, validator if is_whole else None))

    def capped_page(self, rows: Sequence[Row], base: str, metadata: ReplyMetadata) -> Page:
        """The page at which `max_pages` ends the pass. The watermark skips nothing that could be read."""
        self._note(metadata)
        source, at = self._source, self.at
        order = None if at.out_of_order or at.has_gaps else source.order
        saved = self.saved.after(at if order == "newest_first" else replace(at, newest=at.reached), None)
        if order == "oldest_first" and source.since and not at.is_audit:
            saved = replace(saved, continuation=self.session.concealed(at.continued()))
        oldest, watermark = min(times_of(rows), default=None), self.saved.watermark
        if order == "newest_first" and source.since and oldest and watermark and oldest > watermark:
            metadata.warnings.append(_OUTRUN)
        metadata.verdict &= TRUNCATED
        return self._page(rows, base, metadata, replace(saved, capped_at=source.max_pages))

    def _note(self, metadata: ReplyMetadata) -> None:
        if metadata.damage:
            metadata.warnings.append(f"{metadata.damage}, so the pass is partial")
            metadata.damage, self.at = None, replace(self.at, has_gaps=True)

    def _cap(self, metadata: ReplyMetadata) -> str | None:
        """What says that the source has more than its last page gave, if that is to be believed."""
        source, (total, rows), flag = self._source, (self.at.total, self.at.rows), metadata.more
        if self.at.since and source.since:  # the total may be of all records, and not of the new ones
            is_short = bool(total and source.paging and rows >= 20 and seems_capped(total, rows))
        else:
            before = self.saved.row_count
            is_short, counts_rows = False, before.total_counts_rows
            if total and source.parser.has_a_total:
                is_short, counts_rows = judge_total(total, rows, before, is_paged=bool(source.paging))
            is_a_cap = judge_flag(flag, rows, before)
            self.saved = replace(
                self.saved, row_count=RowCount(rows if total or flag else 0, counts_rows, is_a_cap)
            )
        if flag and not (flag.is_vague and self.saved.row_count.flag_is_a_cap is False):
            return flag.words
        return (
            f"the reply says {total.name} = {total.number}, but only {rows} came"
            if total and is_short
            else None
        )

    def _page(self, rows: Sequence[Row], base: str, metadata: ReplyMetadata, cursor: Cursor) -> Page:
        source, at, warnings = self._source, self.at, metadata.warnings.copy()
        metadata.warnings.clear()
        candidates = [
            Candidate(
                id=row.id,
                raw=row.raw,
                url=None if row.link is None else urls.absolute(base, row.link),
                media_type=row.media_type or source.parser.media_type,
                fields=row.fields,
                updated=row.time,
            )
            for row in rows
            if not row.problem
        ]
        verdict = metadata.verdict & (Verdict("damaged") if at.has_gaps else WHOLE)
        goes_by_time = source.since is not None and source.order == "oldest_first"
        return Page(
            candidates=candidates,
            rejects=[Reject(raw=row.raw, reason=row.problem, id=row.id) for row in rows if row.problem],
            cursor=cursor.dump(),
            warnings=warnings,
            last=cursor.open is None,
            verdict=verdict & INCREMENTAL if source.since and not at.asks_for_all else verdict,
            offset=None if goes_by_time else max(0, at.rows - len(rows)),
        )


class Session:
    """The site's cookies during one run.

    They are never saved, so a later run asks for the first page again.
    """

    def __init__(self, cookies: Callable[[], Mapping[str, str]], *, begins_in_the_middle: bool) -> None:
        self._cookies = cookies
        self._of_the_first_page: Mapping[str, str] | None = {} if begins_in_the_middle else None

    def note_the_first_page(self) -> None:
        self._of_the_first_page = self._cookies()

    def noted_in(self, at: Pass) -> Pass:
        """The pass, after one more reply."""
        if self._of_the_first_page is None:
            self.note_the_first_page()
        if (cookies := self._cookies()) != self._of_the_first_page:
            return replace(at, cookies="changing")
        return replace(at, cookies=at.cookies or "steady") if cookies else at

    def concealed(self, at: Pass) -> Pass:
        """The pass as it may be saved. A link or token that repeats a cookie has its name instead."""
        pointer = _pointer_of(at.position)
        first = self._of_the_first_page or {}
        for name, value in [*first.items(), *self._cookies().items()] if pointer else ():
            if len(value) < SHORTEST_TELLING_VALUE or value not in pointer:
                continue
            if first.get(name) == value:
                pointer = pointer.replace(value, f"{{cookie:{name}}}")
            elif not _PLAIN_WORDS.fullmatch(value):  # no later run could get it again
                return at.restarted()
        return replace(at, position=_with_pointer(at.position, pointer))

    def revealed(self, at: Pass) -> Pass | None:
        """Undoes `concealed` with this run's cookies. None if one of them has not come again."""
        pointer, cookies = _pointer_of(at.position), self._cookies()
        if not cookies.keys() >= set(_PLACEHOLDER.findall(pointer)):
            return None
        pointer = _PLACEHOLDER.sub(lambda found: cookies[found[1]], pointer)
        return replace(at, position=_with_pointer(at.position, pointer))


def _pointer_of(position: Position) -> str:
    return position.link or (position.token if isinstance(position.token, str) else "")


def _with_pointer(position: Position, pointer: str) -> Position:
    if position.link:
        return replace(position, link=pointer)
    return replace(position, token=pointer) if pointer else position
