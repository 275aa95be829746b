"""Downloads a long file, from its start or from a bookmark on.

There are two ways to resume. Plain text is asked for by range, if the server has ranges. Anything else is
fetched again, and its beginning is skipped, whose checksum proves it to be the same.
"""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.keys import PageRequest
from collector.connectors.paged.watermark import Bookmark, ChunkStart
from collector.formats.metadata import ReplyMetadata
from collector.formats.packing import Unpacked, is_zip, read_whole, refuse_other_packing, unpack
from collector.formats.rows import StreamedRow, StreamParser
from collector.formats.zip_archive import spooled
from collector.http.body import CHUNK_BYTES
from collector.http.conditional import Validator, conditional_headers, refuse_unasked_304
from collector.http.decoding import SAMPLE_BYTES, Charset, Transcoder, declared_charset, detect
from collector.http.messages import BrokenOff, Headers, Stream, shows_its_end
from collector.model.errors import HttpError
from collector.model.text import digest

# As text, as rows, and on their way to the store. The client counts only what it has received.
_COPIES_OF_UNPACKED_TEXT = 3

_Placed = tuple[ChunkStart, bytes]


class Changed(Exception):
    """The file is no longer the one that the bookmark is in."""


class Download:
    """One run's reading of a file on a server or on disk, which can give a bookmark for any row."""

    def __init__(
        self,
        request: PageRequest,
        bookmark: Bookmark,
        context: Context,
        parser: StreamParser,
        metadata: ReplyMetadata,
    ) -> None:
        self._request, self._bookmark, self._context = request, bookmark, context
        self._parser, self._metadata = parser, metadata
        # Where it was found, after redirects.
        self.url = request.url
        # Set if the text ends where the reply broke off.
        self.broken_off: BrokenOff | None = None
        # The one reply that is open, and any temporary files.
        self._cleanup = ExitStack()
        self._chunks: Iterator[bytes] | None = None
        self._place = bookmark.place
        # The chunks that a row may yet end in, each with the offset of its text.
        self._recent: deque[tuple[int, ChunkStart]] = deque()

    def close(self) -> None:
        self._cleanup.close()

    def begin(self, validator: Validator | None, encoding: str | None) -> Stream:
        """Asks for the file from its start. Not called when resuming."""
        whole_if = self._parser.is_read_whole
        stream = self._open(validator, lambda start: not is_zip(start) and whole_if(start))
        first = next(stream.chunks, b"")
        refuse_other_packing(first)
        content_type, bookmark = stream.headers.get("Content-Type", ""), self._described(stream, first)
        if bookmark.is_zip:
            chunks, is_a_sheet = self._unzipped(stream, first)
            first, content_type, encoding = next(chunks, b""), "", "utf-8" if is_a_sheet else encoding
            if whole_if(first):  # as the client would have given it
                first = read_whole(chain([first], chunks), self._context.allowance)
        else:
            chunks = self._until_a_break(stream.chunks)
        charset = detect(first, content_type=content_type, encoding=encoding)
        self._bookmark = replace(bookmark, charset=(charset.name, charset.is_lenient))
        is_open = charset.is_guess or (first.isascii() and charset.name == "utf-8")
        if is_open and not encoding:
            self._bookmark = replace(self._bookmark, open_charset=declared_charset(first, content_type))
        self._chunks = chain([first], chunks)
        return stream

    @property
    def validator(self) -> Validator | None:
        """The file's validator, or None once the pass has restarted: it has seen rows that are gone."""
        return None if self._bookmark.restarts else self._bookmark.validator

    @property
    def shows_its_end(self) -> bool:
        return self._bookmark.shows_its_end

    def text(self) -> Iterator[bytes]:
        """The file's text in UTF-8, from the bookmark on. Raises Changed."""
        chunks = self._chunks or self._resumed()
        transcoder = Transcoder(Charset(*self._bookmark.charset), self._place.decoder)
        offset, decoder, placed = -self._bookmark.skip, self._place.decoder, self._placed(chunks)
        while piece := next(placed, None):
            place, chunk = piece
            if self._bookmark.open_charset is not None and not chunk.isascii():
                charset, ahead = self._settle_the_charset(chunk, placed)
                transcoder, placed = Transcoder(charset), chain(ahead, placed)
            self._recent.append((offset, replace(place, decoder=decoder)))
            text, decoder = transcoder.feed(chunk), transcoder.state
            if self._bookmark.is_zip and place.chunk:  # the first may be all of it, and counted
                self._context.allowance.receive(len(text) * _COPIES_OF_UNPACKED_TEXT)
            yield text[max(0, -offset) :]
            offset += len(text)
        yield transcoder.feed(b"", final=True)

    def new_rows(self, rows: Iterator[StreamedRow]) -> Iterator[StreamedRow]:
        """The rows of `text`, less those that the pass had stored before it last restarted."""
        is_at_the_start = self._chunks is not None
        if is_at_the_start and _checksum_of_ids(islice(rows, self._bookmark.rows), 0) != self._bookmark.ids:
            self._metadata.damage = (
                "the file's rows change from one run to the next, so some may have been missed"
            )
        return rows

    def bookmark(self, page: list[StreamedRow], parser: str) -> Bookmark:
        """The bookmark after a page. It must be asked for after every page, in order."""
        if self._bookmark.counts_rows:
            ids = _checksum_of_ids(page, self._bookmark.ids)
            self._bookmark = replace(self._bookmark, rows=self._bookmark.rows + len(page), ids=ids)
        end = page[-1].end or 0
        while len(self._recent) > 1 and self._recent[1][0] <= end:
            self._recent.popleft()
        offset, place = self._recent[0]
        return replace(self._bookmark, place=place, skip=end - offset, parser=parser)

    def _placed(self, chunks: Iterator[bytes]) -> Iterator[_Placed]:
        for chunk in chunks:
            place, own = self._place, zlib.crc32(chunk)
            if place.own not in (None, own):
                raise Changed
            self._place = ChunkStart(place.chunk + 1, zlib.crc32(chunk, place.before))
            yield replace(place, own=own), chunk
        if self._place.own is not None:
            raise Changed

    def _settle_the_charset(self, chunk: bytes, rest: Iterator[_Placed]) -> tuple[Charset, list[_Placed]]:
        """Judges by the first chunk that is not ASCII. A guess reads ahead, and returns what it has read."""
        content_type, ahead = f"charset={self._bookmark.open_charset}", []
        if (charset := detect(chunk, content_type=content_type)).is_guess:
            ahead = list(islice(rest, SAMPLE_BYTES // CHUNK_BYTES))
            charset = detect(b"".join([chunk, *(each for _, each in ahead)]), content_type=content_type)
        self._metadata.warnings += filter(None, [charset.warning])
        self._bookmark = replace(self._bookmark, charset=(charset.name, True), open_charset=None)
        return charset, ahead

    def _unzipped(self, stream: Stream, first: bytes) -> Unpacked:
        """The archive's file. Its directory is at its end, so all of it is downloaded first."""
        stated = stream.headers.get("Content-Length", "")
        file = spooled(chain([first], stream.chunks), self._cleanup, int(stated) if stated.isdecimal() else 0)
        return unpack(file, self._parser.wanted_file, self._metadata, self._context.deadline, self._cleanup)

    def _resumed(self) -> Iterator[bytes]:
        bookmark, start = self._bookmark, self._place.chunk * CHUNK_BYTES
        validator = bookmark.validator if bookmark.ranges == "text" and not bookmark.is_zip else None
        if validator and (rest := self._open_from(start, validator)):
            return rest.chunks
        # It may be a later edition. Keeping the old validator makes the next poll read it all.
        stream = self._open()
        first = next(stream.chunks, b"")
        if is_zip(first) != bookmark.is_zip:
            raise Changed
        if bookmark.is_zip:
            return self._past_the_beginning(self._unzipped(stream, first).chunks)
        return self._until_a_break(self._past_the_beginning(chain([first], stream.chunks)))

    def _open(
        self, unless: Validator | None = None, whole_if: Callable[[bytes], bool] | None = None
    ) -> Stream:
        headers = conditional_headers(unless, digest(self._request.url))
        try:
            stream = self._send(headers, whole_if=whole_if)
        except BrokenOff as broken:
            if not (start := broken.start).content:
                raise
            self.url = start.url
            stream = Stream(start.status, start.url, start.headers, _up_to(broken), broken.is_gzip_file)
        refuse_unasked_304(stream.status, headers)
        return stream

    def _open_from(self, start: int, validator: Validator) -> Stream | None:
        """The bytes as they are on the server, or None if it has no ranges or another edition."""
        headers = {"Range": f"bytes={start}-", "If-Range": validator.value, "Accept-Encoding": "identity"}
        try:
            stream = self._send(headers, unpack=False)
        except HttpError as error:
            if error.kind != "request":
                raise
            return None
        # Some servers honour Range and ignore If-Range.
        is_same = self._request.validator(stream.headers, self._context.now()) in (validator, None)
        begins_right = stream.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        is_a_range = stream.status == HTTPStatus.PARTIAL_CONTENT and begins_right
        return stream if is_same and is_a_range and "Content-Encoding" not in stream.headers else None

    def _send(self, headers: Headers, **options: Any) -> Stream:
        self.close()
        method, url, body = self._request
        opened = self._context.http.stream(url, method=method, body=body, headers=headers, **options)
        stream = self._cleanup.enter_context(opened)
        self.url = stream.url
        return stream

    def _until_a_break(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The chunks up to a break. It ends quietly, so that a parser gives up the records it holds."""
        try:
            yield from chunks
        except BrokenOff as broken:
            self.broken_off, self._metadata.damage = broken, str(broken)

    def _past_the_beginning(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        checksum = 0
        for chunk in islice(chunks, self._place.chunk):
            checksum = zlib.crc32(chunk, checksum)
        if checksum != self._place.before:
            raise Changed
        return chunks

    def _described(self, stream: Stream, first: bytes) -> Bookmark:
        headers = stream.headers
        validator = self._request.validator(headers, self._context.now())
        is_strong = validator is not None and not validator.value.startswith("W/")
        return replace(
            self._bookmark,
            edition=digest(*(headers.get(x, "") for x in ("ETag", "Last-Modified", "Content-Length")), first),
            validator=validator,
            ranges="text"
            if is_strong and not (stream.is_gzip_file or "Content-Encoding" in headers)
            else None,
            shows_its_end=is_zip(first) or stream.is_gzip_file or shows_its_end(headers),
            is_zip=is_zip(first),
        )


def _checksum_of_ids(rows: Iterable[StreamedRow], checksum: int) -> int:
    for each in rows:
        checksum = zlib.crc32(ascii(each.row.id).encode(), checksum)
    return checksum


def _up_to(broken: BrokenOff) -> Iterator[bytes]:
    """The chunks of a reply that broke off at each attempt, as they would have been had it done so later."""
    yield broken.start.content
    raise broken
