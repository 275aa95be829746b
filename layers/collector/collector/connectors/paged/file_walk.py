"""One run through a source that is a single file: stream it, and yield its rows a page at a time."""

import zlib
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.advance import unfollowed_headers
from collector.connectors.paged.bookmark import Bookmark
from collector.connectors.paged.download import Download
from collector.connectors.paged.reading import Parsed, Row
from collector.connectors.paged.remote_file import Changed, RemoteFile
from collector.connectors.paged.request import request_for
from collector.connectors.paged.rows import page_of, read_times, times_of
from collector.connectors.paged.watermark import Cursor
from collector.model.archive import work_folder
from collector.model.errors import SourceError
from collector.model.limits import MB
from collector.model.page import Page
from collector.model.text import digest, shared_id_warning

if TYPE_CHECKING:
    from collector.connectors.paged.streamed import StreamedConnector

PAGE_ROWS = 1000
_PAGE_BYTES = 2 * MB
_REMEMBERED_ROWS = 200_000
# A longer parser state, such as a wide header, goes to the archive to keep the cursor small.
_LONGEST_INLINE_STATE = 120
_IN_ARCHIVE = "@"


class FileWalk:
    def __init__(self, source: "StreamedConnector", cursor: str | None, context: Context) -> None:
        self._source = source
        self._context = context
        self._saved = Cursor.load(cursor)
        self._at = self._saved.open_or_begin(context.now(), source.lookback, full=context.full_pass)
        self._folder = work_folder(context.source_id)
        self._has_work_files = self._at.bookmark is not None
        self._archived_state = ""
        self._is_partial = self._has_restarted = False
        self._checksums: dict[int, int] = {}
        self._warnings: list[str] = []

    def pages(self) -> Iterator[Page]:
        bookmark = self._at.bookmark or Bookmark()
        while True:
            self._has_restarted = bookmark.restarts > 0
            try:
                request = request_for(self._source, self._at, self._context)
                with closing(RemoteFile(request, self._context)) as file:
                    yield from self._read(Download(file, bookmark, self._context), bookmark)
                return
            except Changed:
                self._warnings.append(
                    "the file changed since the last run, so it is read from its start again"
                )
                self._checksums.clear()
                bookmark = Bookmark(restarts=bookmark.restarts + 1)

    def _read(self, download: Download, bookmark: Bookmark) -> Iterator[Page]:
        if not bookmark.edition:
            validator = (
                self._saved.validator if self._context._trusts_validators and not bookmark.restarts else None
            )
            stream, charset = download.begin(validator, self._source.encoding, self._source.is_read_whole)
            if stream.status == HTTPStatus.NOT_MODIFIED:
                yield Page(cursor=self._saved.dump(), unchanged=True, last=True)
                return
            if stream.status == HTTPStatus.NO_CONTENT:
                yield from self._last_page([], download)
                return
            self._is_partial = bool(unfollowed := unfollowed_headers(stream.headers))
            self._warnings += filter(None, [charset.warning, *unfollowed])
        state = self._restored(bookmark.parser)
        batch: list[Parsed] = []
        size, text = 0, download.text()
        start = next(text)
        self._is_partial |= self._source.is_partial(start)
        try:
            for parsed in self._source.parse(chain([start], text), state, self._warnings.append):
                if (len(batch) >= PAGE_ROWS or size >= _PAGE_BYTES) and batch[-1].end is not None:
                    yield self._page(batch, download)
                    batch, size = [], 0
                batch.append(parsed)
                size += len(parsed.row.raw)
        except SourceError:
            if batch and batch[-1].end is not None:  # the rows before the damage are good
                yield self._page(batch, download)
            raise
        yield from self._last_page([parsed.row for parsed in batch], download)

    def _page(self, batch: list[Parsed], download: Download) -> Page:
        rows = self._noted([parsed.row for parsed in batch])
        bookmark = download.bookmark(batch[-1].end or 0, self._kept(batch[-1].state))
        self._has_work_files |= bookmark.copy is not None
        return self._with_cursor(rows, download, self._saved.during(replace(self._at, bookmark=bookmark)))

    def _last_page(self, rows: list[Row], download: Download) -> Iterator[Page]:
        rows = self._noted(rows)
        # A pass that began in another edition has seen rows that are gone, so the next must be read.
        validator = None if self._has_restarted else download.validator
        page = self._with_cursor(rows, download, self._saved.after(self._at, validator))
        # Working files may go only once this page's cursor is saved, so the pass cannot end with it.
        page.last = not self._has_work_files
        yield page
        if self._has_work_files:
            self._context.archive.clear(self._folder)

    def _with_cursor(self, rows: list[Row], download: Download, cursor: Cursor) -> Page:
        warnings = self._warnings.copy()
        self._warnings.clear()  # in place, since the parser holds its `append`
        page = page_of(self._source, rows, download.file.url, cursor, warnings)
        page._is_partial = self._is_partial
        return page

    def _noted(self, rows: list[Row]) -> list[Row]:
        self._warnings += read_times(self._source, rows)
        self._at = self._at.having_seen(times_of(rows))
        self._report_shared_ids(rows)
        return rows

    def _report_shared_ids(self, rows: list[Row]) -> None:
        """With earlier pages: the engine sees only one at a time."""
        if len(self._checksums) > _REMEMBERED_ROWS:
            self._checksums.clear()
        sums = [(hash(str(row.id)), zlib.crc32(row.raw), row) for row in rows if not row.problem]
        if shared := next((row for key, crc, row in sums if self._checksums.get(key, crc) != crc), None):
            self._warnings.append(shared_id_warning(str(shared.id)))
        for key, crc, _ in sums:
            self._checksums.setdefault(key, crc)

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
