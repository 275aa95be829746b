"""Reads a source that is one file as it arrives, and yields its rows a page at a time."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing
from http import HTTPStatus
from itertools import chain

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.download import Changed, Download
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.page_reader import PageReader
from collector.connectors.paged.paging import unfollowed_headers
from collector.connectors.paged.progress import PassProgress
from collector.connectors.paged.watermark import Bookmark, Cursor
from collector.connectors.replies import Ending, judge_ending, rows_before_a_break, withhold_if_cut
from collector.formats.metadata import ReplyMetadata, total_in
from collector.formats.rows import Row, ShortLastRow, StreamedRow, StreamParser, times_of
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


class FileConnector(PagedConnector):
    """A connector whose source is one long file, which may be zipped, unless it has `paging`."""

    member: str | None = None

    @property
    @abstractmethod
    def parser(self) -> StreamParser: ...

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        reader = PageReader if self.paging else FileReader
        return reader(self, self.parser, cursor, context).pages()


class FileReader:
    """Reads one file for one run, from its start or from the cursor's bookmark."""

    def __init__(
        self, source: PagedConnector, parser: StreamParser, cursor: str | None, context: Context
    ) -> None:
        self._source, self._parser, self._context = source, parser, context
        self._pass, self._metadata = PassProgress(source, cursor, context), ReplyMetadata()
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
                download = Download(request, bookmark, self._context, self._parser, self._metadata)
                with closing(download):
                    yield from self._read(download, bookmark)
                return
            except Changed:
                self._metadata.warnings.append(
                    "the file changed since the last run, so it is read from its start again"
                )
                bookmark = bookmark.restarted()
                self._pass.at = replace(self._pass.at, rows=bookmark.rows)

    def _read(self, download: Download, bookmark: Bookmark) -> Iterator[Page]:
        metadata = self._metadata
        if not bookmark.edition and (pages := self._begin(download, is_restart=bookmark.restarts > 0)):
            yield from pages
            return
        state = self._restored(bookmark.parser)
        batch: list[StreamedRow] = []
        size, text = 0, download.text()
        try:
            start = next(text)
            metadata.verdict &= INCREMENTAL if self._parser.is_incremental(start) else WHOLE
            for parsed in download.new_rows(self._parser.parse_stream(chain([start], text), state, metadata)):
                if (len(batch) >= PAGE_ROWS or size >= _PAGE_BYTES) and batch[-1].end is not None:
                    yield self._page(batch, download)
                    batch, size = [], 0
                batch.append(parsed)
                size += len(parsed.row.raw)
        except CutShort as cut:
            if not (batch or self._pass.at.bookmark):
                raise (download.broken_off or cut) from None
            if isinstance(cut, ShortLastRow) and self._has_ended_so_before(cut, download):
                batch.append(StreamedRow(cut.row, cut.end, state))
            else:
                metadata.damage = str(cut)
        except SourceError as error:
            if batch and batch[-1].end is not None:  # the rows before the damage are good
                yield self._page(batch, download)
            raise (download.broken_off or error) from None
        rows, at = [parsed.row for parsed in batch], self._pass.at
        if download.broken_off or at.has_gaps:
            rows = rows_before_a_break(rows, download.broken_off, has_earlier_rows=bool(at.bookmark))
        yield from self._last_pages(rows, download)

    def _begin(self, download: Download, *, is_restart: bool) -> Iterable[Page] | None:
        """Asks for the file from its start. Returns the pass's pages, if the reply has nothing to read."""
        validator, self._metadata.verdict = None if is_restart else self._pass.validator, WHOLE
        stream = download.begin(validator, self._source.encoding)
        if stream.status == HTTPStatus.NO_CONTENT:
            return self._last_pages([], download)
        if skipped := self._pass.skip_if_not_newer(stream, compares_times=not is_restart):
            return [skipped]
        self._pass.at = replace(self._pass.at, total=total_in(stream.headers))
        self._metadata.note_unfollowed(unfollowed_headers(stream.headers))
        return None

    def _page(self, batch: list[StreamedRow], download: Download) -> Page:
        rows = self._noted([parsed.row for parsed in batch])
        bookmark = download.bookmark(batch, self._kept(batch[-1].state))
        self._pass.at = replace(self._pass.at, bookmark=bookmark)
        return self._pass.page(rows, download.url, self._metadata)

    def _last_pages(self, rows: list[Row], download: Download) -> Iterator[Page]:
        if rows and not (self._metadata.damage or self._pass.at.has_gaps):
            self._judge_the_ending(rows, download)
        rows = self._noted(rows)
        self._metadata.count(self._pass.at.rows)
        self._pass.at = replace(self._pass.at, total=self._metadata.total or self._pass.at.total)
        page = self._pass.last_page(rows, download.url, self._metadata, download.validator)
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
        if download.broken_off:
            return False
        saved = self._pass.saved
        self._pass.saved = replace(saved, short_row=cut.fingerprint)
        had_line_end = saved.ending and saved.ending.has_line_end and not self._context.full_pass
        return download.shows_its_end and saved.short_row == cut.fingerprint and not had_line_end

    def _judge_the_ending(self, rows: list[Row], download: Download) -> None:
        last, saved = rows[-1], self._pass.saved
        fingerprint = digest(last.raw, length=8) if last.may_be_cut else ""
        now = Ending(self._pass.at.rows + len(rows), not last.may_be_cut, fingerprint)
        verdict, ending = judge_ending(
            now, saved.ending, shows_its_end=download.shows_its_end, is_full_pass=self._context.full_pass
        )
        self._pass.saved = replace(saved, ending=ending)
        if verdict == "doubtful":
            withhold_if_cut(rows, self._metadata, self._context)
        if verdict == "cut":
            rows.pop()
            self._metadata.damage = (
                "the file lacks the last line end that it used to have, and seems cut short"
            )

    def _noted(self, rows: list[Row]) -> list[Row]:
        self._context.allowance.parse(max((row.raw for row in rows), key=len, default=b""))
        self._metadata.warnings += self._source.read_times(rows)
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
