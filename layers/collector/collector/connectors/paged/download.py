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

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.bookmark import Bookmark, Changed, ChunkStart
from collector.connectors.paged.keys import PageRequest
from collector.formats.metadata import ReplyMetadata
from collector.formats.packing import WantedFile, is_zip, refuse_other_packing
from collector.formats.rows import StreamedRow
from collector.http.body import CHUNK_BYTES
from collector.http.conditional import Validator, conditional_headers, refuse_unasked_304, validator_of
from collector.http.decoding import SAMPLE_BYTES, Charset, Transcoder, declared_charset, detect
from collector.http.messages import BrokenOff, Headers, Stream, shows_its_end
from collector.model.errors import HttpError
from collector.model.text import digest

# As text, as rows, and on their way to the store. The client counts only what it has received.
_COPIES_OF_UNPACKED_TEXT = 3

_Placed = tuple[ChunkStart, bytes]


class RemoteFile:
    """A file on a server or on disk. It has one reply open at a time."""

    def __init__(self, request: PageRequest, context: Context) -> None:
        self._request = request
        self._context = context
        self._reply = ExitStack()
        # Where it was found, after redirects.
        self.url = request.url

    def close(self) -> None:
        self._reply.close()

    def open(
        self, unless: Validator | None = None, whole_if: Callable[[bytes], bool] | None = None
    ) -> Stream:
        headers = conditional_headers(unless, digest(self._request.url))
        try:
            stream = self._open(headers, whole_if=whole_if)
        except BrokenOff as broken:
            if not (start := broken.start).content:
                raise
            self.url = start.url
            stream = Stream(start.status, start.url, start.headers, _up_to(broken), broken.is_gzip_file)
        refuse_unasked_304(stream.status, headers)
        return stream

    def validator(self, stream: Stream) -> Validator | None:
        if self._request.method != "GET":
            return None
        return validator_of(digest(self._request.url), stream.headers, self._context.now())

    def open_from(self, start: int, validator: Validator) -> Stream | None:
        """The bytes as they are on the server, or None if it has no ranges or another edition."""
        headers = {"Range": f"bytes={start}-", "If-Range": validator.value, "Accept-Encoding": "identity"}
        try:
            stream = self._open(headers, unpack=False)
        except HttpError as error:
            if error.kind != "request":
                raise
            return None
        # Some servers honour Range and ignore If-Range.
        is_same = stream.status == HTTPStatus.PARTIAL_CONTENT and self.validator(stream) in (validator, None)
        begins_right = stream.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        return stream if is_same and begins_right and "Content-Encoding" not in stream.headers else None

    def _open(
        self, headers: Headers, *, whole_if: Callable[[bytes], bool] | None = None, unpack: bool = True
    ) -> Stream:
        self.close()
        request = self._request
        opened = self._context.http.stream(
            request.url,
            method=request.method,
            body=request.body,
            headers=headers,
            whole_if=whole_if,
            unpack=unpack,
        )
        stream = self._reply.enter_context(opened)
        self.url = stream.url
        return stream


def _up_to(broken: BrokenOff) -> Iterator[bytes]:
    """The chunks of a reply that broke off at each attempt, as they would have been had it done so later."""
    yield broken.start.content
    raise broken


class Download:
    """One run's reading of a file, which can give a bookmark for any row."""

    def __init__(
        self,
        file: RemoteFile,
        bookmark: Bookmark,
        context: Context,
        wanted: WantedFile,
        metadata: ReplyMetadata,
    ) -> None:
        self.file = file
        # Set if the text ends where the reply broke off.
        self.broken_off: BrokenOff | None = None
        self._wanted, self._metadata = wanted, metadata
        self._is_a_sheet = False
        self._cleanup = ExitStack()
        self._context = context
        self._bookmark = bookmark
        self._chunks: Iterator[bytes] | None = None
        self._place = bookmark.place
        # The chunks that a row may yet end in, each with the offset of its text.
        self._recent: deque[tuple[int, ChunkStart]] = deque()

    def close(self) -> None:
        self._cleanup.close()

    def begin(
        self, validator: Validator | None, encoding: str | None, whole_if: Callable[[bytes], bool]
    ) -> Stream:
        """Asks for the file from its start. Not called when resuming."""
        stream = self.file.open(validator, lambda start: not is_zip(start) and whole_if(start))
        first, chunks = next(stream.chunks, b""), stream.chunks
        refuse_other_packing(first)
        content_type, bookmark = stream.headers.get("Content-Type", ""), self._described(stream, first)
        if bookmark.is_zip:
            content_type, (first, chunks) = "", self._start_of(self._unzipped(stream, first), whole_if)
        encoding = "utf-8" if self._is_a_sheet else encoding
        charset = detect(first, content_type=content_type, encoding=encoding)
        self._bookmark = replace(bookmark, charset=(charset.name, charset.is_lenient))
        is_open = charset.is_guess or (first.isascii() and charset.name == "utf-8")
        if is_open and not encoding:
            self._bookmark = replace(self._bookmark, open_charset=declared_charset(first, content_type))
        self._chunks = chain([first], chunks if bookmark.is_zip else self._until_a_break(chunks))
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

    def _unzipped(self, stream: Stream, first: bytes) -> Iterator[bytes]:
        """The chunks of an archive's file. Its directory is at its end, so all of it is downloaded first."""
        from collector.formats.unpacking import unpack
        from collector.formats.zip_archive import spooled

        stated = stream.headers.get("Content-Length", "")
        file = spooled(chain([first], stream.chunks), self._cleanup, int(stated) if stated.isdecimal() else 0)
        chunks, self._is_a_sheet = unpack(
            file, self._wanted, self._metadata, self._context.deadline, self._cleanup
        )
        return chunks

    def _start_of(
        self, chunks: Iterator[bytes], whole_if: Callable[[bytes], bool]
    ) -> tuple[bytes, Iterator[bytes]]:
        """An unpacked file's first chunk and the rest, as the client would have given them."""
        from collector.formats.unpacking import read_whole

        first = next(chunks, b"")
        if whole_if(first):
            first = read_whole(chain([first], chunks), self._context.allowance)
        return first, chunks

    def _resumed(self) -> Iterator[bytes]:
        bookmark, start = self._bookmark, self._place.chunk * CHUNK_BYTES
        validator = bookmark.validator if bookmark.ranges == "text" and not bookmark.is_zip else None
        if validator and (rest := self.file.open_from(start, validator)):
            return rest.chunks
        # It may be a later edition. Keeping the old validator makes the next poll read it all.
        stream = self.file.open()
        first = next(stream.chunks, b"")
        if is_zip(first) != bookmark.is_zip:
            raise Changed
        if bookmark.is_zip:
            return self._past_the_beginning(self._unzipped(stream, first))
        return self._until_a_break(self._past_the_beginning(chain([first], stream.chunks)))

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
        validator = self.file.validator(stream)
        facts = (stream.headers.get(name, "") for name in ("ETag", "Last-Modified", "Content-Length"))
        described = replace(self._bookmark, edition=digest(*facts, first), validator=validator, ranges=None)
        has_an_end = is_zip(first) or stream.is_gzip_file or shows_its_end(stream.headers)
        described = replace(described, shows_its_end=has_an_end, is_zip=is_zip(first))
        if validator is None or validator.value.startswith("W/") or "Content-Encoding" in stream.headers:
            return described
        return replace(described, ranges="gzip" if stream.is_gzip_file else "text")


def _checksum_of_ids(rows: Iterable[StreamedRow], checksum: int) -> int:
    for each in rows:
        checksum = zlib.crc32(ascii(each.row.id).encode(), checksum)
    return checksum
