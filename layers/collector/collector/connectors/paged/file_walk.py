"""Streaming a source that is one file, and yielding its rows a page at a time."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from http import HTTPStatus
from itertools import chain
from typing import ClassVar

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.bookmark import Bookmark, Changed
from collector.connectors.paged.doubts import Ending, judge_ending
from collector.connectors.paged.download import Download, RemoteFile
from collector.connectors.paged.paging import unfollowed_headers
from collector.connectors.paged.progress import PassProgress, withhold_if_cut
from collector.connectors.paged.walk import PagedConnector
from collector.connectors.paged.watermark import Cursor
from collector.formats.packing import WantedFile, is_zip, refuse_other_packing
from collector.formats.rows import ParsedReply, Row, ShortLastRow, StreamedRow, times_of
from collector.formats.signs import Signs, total_in
from collector.http.messages import Response
from collector.model.archive import work_folder
from collector.model.errors import CutShort, SourceError
from collector.model.limits import MB
from collector.model.page import Page
from collector.model.text import digest
from collector.model.verdict import INCREMENTAL, WHOLE

PAGE_ROWS = 1000
_PAGE_BYTES = 2 * MB
# A longer parser state, such as a wide header, goes to the archive to keep the cursor small.
_LONGEST_INLINE_STATE = 120
_IN_ARCHIVE = "@"


class StreamedConnector(PagedConnector):
    """A connector whose format can be parsed as it arrives. With no `paging`, its file may be of any size."""

    # How its files are named, by which one is chosen from a zip archive.
    suffixes: ClassVar[tuple[str, ...]]

    member: str | None = None

    @abstractmethod
    def parse(self, text: Iterator[bytes], state: str, signs: Signs) -> Iterator[StreamedRow]:
        """`state` is empty at the start of a file, and otherwise that of the row before `text`."""

    @property
    def streams(self) -> bool:
        return self.paging is None

    @property
    def wanted_file(self) -> WantedFile:
        return WantedFile(self.member, self.suffixes)

    def is_read_whole(self, start: bytes) -> bool:
        """Whether a file that starts so cannot be parsed in pieces after all."""
        return False

    def is_incremental(self, start: bytes) -> bool:
        """Whether a file that starts so says that it holds only some of the source's listings."""
        return False

    def read_text(self, utf8: bytes, response: Response) -> ParsedReply:
        parsed = ParsedReply(verdict=INCREMENTAL if self.is_incremental(utf8) else WHOLE)
        try:
            for each in self.parse(iter([utf8]), "", parsed):
                parsed.rows.append(each.row)
        except CutShort as cut:
            parsed.damage = str(cut)
        parsed.count(len(parsed.rows))
        return parsed

    def unpack_and_read(self, response: Response, context: Context) -> ParsedReply:
        refuse_other_packing(response.content)
        if not is_zip(response.content):
            return self.read(response)
        from collector.formats.unpacking import read_whole, unpack
        from collector.formats.zip_archive import spooled

        with ExitStack() as cleanup:
            stored, signs = spooled([response.content], cleanup), Signs()
            unpacked = unpack(stored, self.wanted_file, signs, context.deadline, cleanup)
            content = read_whole(unpacked.chunks, context.allowance)
        inner = Response(response.status, response.url, {}, content)
        parsed = self.read_text(content, inner) if unpacked.is_a_sheet else self.read(inner)
        parsed.warnings, parsed.verdict = signs.warnings + parsed.warnings, signs.verdict & parsed.verdict
        return parsed

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return FileWalk(self, cursor, context).pages() if self.streams else super().fetch_new(cursor, context)


class FileWalk:
    """One run's way through one file."""

    def __init__(self, source: StreamedConnector, cursor: str | None, context: Context) -> None:
        self._source, self._context = source, context
        self._pass, self._signs = PassProgress(source, cursor, context), Signs()
        self._folder = work_folder(context.source_id)
        self._has_work_files = self._pass.at.bookmark is not None
        self._archived_state = ""

    def pages(self) -> Iterator[Page]:
        if self._pass.saved.is_closing:
            yield self._closing_page(self._pass.saved)
            return
        bookmark = self._pass.at.bookmark or Bookmark()
        while True:
            try:
                request = self._source.request_for(self._pass.at, self._context)
                file = RemoteFile(request, self._context)
                download = Download(file, bookmark, self._context, self._source.wanted_file, self._signs)
                with closing(file), closing(download):
                    yield from self._read(download, bookmark)
                return
            except Changed:
                self._signs.warnings.append(
                    "the file changed since the last run, so it is read from its start again"
                )
                bookmark = bookmark.restarted()
                self._pass.at = replace(self._pass.at, rows=bookmark.rows)

    def _read(self, download: Download, bookmark: Bookmark) -> Iterator[Page]:
        signs = self._signs
        if not bookmark.edition and (pages := self._begin(download, is_restart=bookmark.restarts > 0)):
            yield from pages
            return
        state = self._restored(bookmark.parser)
        batch: list[StreamedRow] = []
        size, text = 0, download.text()
        try:
            start = next(text)
            signs.verdict &= INCREMENTAL if self._source.is_incremental(start) else WHOLE
            for parsed in download.new_rows(self._source.parse(chain([start], text), state, signs)):
                if (len(batch) >= PAGE_ROWS or size >= _PAGE_BYTES) and batch[-1].end is not None:
                    yield self._page(batch, download)
                    batch, size = [], 0
                batch.append(parsed)
                size += len(parsed.row.raw)
        except CutShort as cut:
            if not (batch or self._pass.at.bookmark):
                raise (download.broken_off or cut) from None
            if (
                isinstance(cut, ShortLastRow)
                and not download.broken_off
                and self._has_ended_so_before(cut, download)
            ):
                batch.append(StreamedRow(cut.row, cut.end, state))
            else:
                signs.damage = str(cut)
        except SourceError as error:
            if batch and batch[-1].end is not None:  # the rows before the damage are good
                yield self._page(batch, download)
            raise (download.broken_off or error) from None
        yield from self._last_pages(self._whole_rows(batch, download), download)

    def _whole_rows(self, batch: list[StreamedRow], download: Download) -> list[Row]:
        """The batch's rows, less one that a break may have cut."""
        rows = [parsed.row for parsed in batch]
        if rows and rows[-1].may_be_cut and (download.broken_off or self._pass.at.has_gaps):
            rows.pop()
        if download.broken_off and not (rows or self._pass.at.bookmark):
            raise download.broken_off
        return rows

    def _begin(self, download: Download, *, is_restart: bool) -> Iterable[Page] | None:
        """Asks for the file from its start. Returns the pass's pages, if the reply has nothing to read."""
        validator, self._signs.verdict = None if is_restart else self._pass.validator, WHOLE
        stream = download.begin(validator, self._source.encoding, self._source.is_read_whole)
        if stream.status == HTTPStatus.NOT_MODIFIED:
            return [self._pass.unchanged()]
        if stream.status == HTTPStatus.NO_CONTENT:
            return self._last_pages([], download)
        if not is_restart and (stale := self._pass.if_stale(stream.headers)):
            return [stale]
        self._pass.at = replace(self._pass.at, total=total_in(stream.headers))
        self._signs.note_unfollowed(unfollowed_headers(stream.headers))
        return None

    def _page(self, batch: list[StreamedRow], download: Download) -> Page:
        rows = self._noted([parsed.row for parsed in batch])
        bookmark = download.bookmark(batch, self._kept(batch[-1].state))
        self._pass.at = replace(self._pass.at, bookmark=bookmark)
        return self._pass.page(rows, download.file.url, self._signs)

    def _last_pages(self, rows: list[Row], download: Download) -> Iterator[Page]:
        if rows and not (self._signs.damage or self._pass.at.has_gaps):
            self._judge_the_ending(rows, download)
        rows = self._noted(rows)
        self._signs.count(self._pass.at.rows)
        self._pass.at = replace(self._pass.at, total=self._signs.total or self._pass.at.total)
        page = self._pass.last_page(rows, download.file.url, self._signs, download.validator)
        if not self._has_work_files:
            yield page
            return
        # Working files may go only once this page's cursor is saved. That cursor says that the file is
        # read, or a run after a crash would read a later edition as part of the same pass.
        saved = Cursor.load(page.cursor, self._context.now())
        page.cursor, page.last = replace(saved, is_closing=True).dump(), False
        yield page
        yield self._closing_page(saved)

    def _closing_page(self, saved: Cursor) -> Page:
        self._context.archive.clear(self._folder)
        return Page(cursor=replace(saved, is_closing=False).dump(), last=True)

    def _has_ended_so_before(self, cut: ShortLastRow, download: Download) -> bool:
        """Whether a short last row is the file's own: it is again the last of a reply of stated length."""
        saved = self._pass.saved
        self._pass.saved = replace(saved, short_row=cut.mark)
        had_line_end = saved.ending and saved.ending.has_line_end and not self._context.full_pass
        return download.shows_its_end and saved.short_row == cut.mark and not had_line_end

    def _judge_the_ending(self, rows: list[Row], download: Download) -> None:
        last, saved = rows[-1], self._pass.saved
        mark = digest(last.raw, length=8) if last.may_be_cut else ""
        now = Ending(self._pass.at.rows + len(rows), not last.may_be_cut, mark)
        verdict, ending = judge_ending(
            now, saved.ending, shows_its_end=download.shows_its_end, is_full_pass=self._context.full_pass
        )
        self._pass.saved = replace(saved, ending=ending)
        if verdict == "doubtful":
            withhold_if_cut(rows, self._signs, self._context)
        if verdict == "cut":
            rows.pop()
            self._signs.damage = "the file lacks the last line end that it used to have, and seems cut short"

    def _noted(self, rows: list[Row]) -> list[Row]:
        self._context.allowance.parse(max((row.raw for row in rows), key=len, default=b""))
        self._signs.warnings += self._source.read_times(rows)
        at = self._pass.at.having_seen(times_of(rows))
        self._pass.at = replace(at, rows=at.rows + len(rows))
        return rows

    def _kept(self, state: str) -> str:
        if len(state) <= _LONGEST_INLINE_STATE:
            return state
        if state != self._archived_state:
            self._context.archive.put(f"{self._folder}/{digest(state)}", state.encode())
            self._archived_state, self._has_work_files = state, True
        return _IN_ARCHIVE + digest(state)

    def _restored(self, state: str) -> str:
        if not state.startswith(_IN_ARCHIVE):
            return state
        data = self._context.archive.get(f"{self._folder}/{state.removeprefix(_IN_ARCHIVE)}")
        if data is None:
            raise Changed
        self._archived_state = data.decode()
        return self._archived_state
