"""A long file's text from a bookmark on, without fetching its beginning at every run.

In order of preference: a range request; a working copy in the archive, made when there is no range
to be had; and reading past the beginning, whose checksum then proves it to be the same. A zip archive
is always unpacked from the beginning, and `remote_zip` sees to it that this costs no second download.
"""

import secrets
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from itertools import chain, islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector.connectors.contract import Context
from collector.connectors.paged.bookmark import Bookmark, Changed, ChunkStart, Copy
from collector.connectors.paged.remote_file import RemoteFile
from collector.formats.packing import WantedFile, is_zip, refuse_other_packing
from collector.formats.signs import Signs
from collector.http.body import CHUNK_BYTES
from collector.http.conditional import Validator
from collector.http.decoding import SAMPLE_BYTES, Charset, Transcoder, declared_charset, detect
from collector.http.messages import BrokenOff, Stream, shows_its_end
from collector.model.archive import COPY_FOLDER, work_folder
from collector.model.deadline import Deadline
from collector.model.text import digest

if TYPE_CHECKING:
    from collector.connectors.paged.remote_zip import RemoteZip
    from collector.formats.workbook.table import SheetTable
    from collector.formats.zip_archive import StoredBytes

_CHUNKS_IN_A_PART = 16
# Of the time left, so that a run that copies also gets somewhere.
_SHARE_FOR_COPYING = 0.5
# As text, as rows, and on their way to the store. The client counts only what it has received.
_COPIES_OF_UNPACKED_TEXT = 3

_Placed = tuple[ChunkStart, bytes]


class Download:
    """One run's reading of a file, which can give a bookmark for any row."""

    def __init__(
        self, file: RemoteFile, bookmark: Bookmark, context: Context, wanted: WantedFile, signs: Signs
    ) -> None:
        self.file = file
        # Set if the text ends where the reply broke off.
        self.broken_off: BrokenOff | None = None
        self._wanted, self._signs = wanted, signs
        self._zip: RemoteZip | None = None
        self._table: SheetTable | None = None
        self._cleanup = ExitStack()
        self._context = context
        self._bookmark = bookmark
        self._chunks: Iterator[bytes] | None = None
        self._place = bookmark.place
        # The chunks that a row may yet end in, each with the offset of its text.
        self._recent: deque[tuple[int, ChunkStart]] = deque()
        self._copy_folder = f"{work_folder(context.source_id)}/{COPY_FOLDER}"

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
            stored = self._zip_at(bookmark).fetch(stream, first, for_later_runs=bookmark.must_hold_on)
            content_type, (first, chunks) = "", self._start_of(self._unzipped(stored), whole_if)
        charset = detect(first, content_type=content_type, encoding=None if self._table else encoding)
        self._bookmark = replace(bookmark, charset=(charset.name, charset.is_lenient))
        is_open = charset.is_guess or (first.isascii() and charset.name == "utf-8")
        if is_open and not (encoding or self._table):
            self._bookmark = replace(self._bookmark, open_charset=declared_charset(first, content_type))
        self._chunks = chain([first], chunks if bookmark.is_zip else self._until_a_break(chunks))
        if bookmark.must_hold_on and not bookmark.is_zip and stream.status != HTTPStatus.NOT_MODIFIED:
            self._chunks = self._through_a_copy(self._chunks)
        return stream

    @property
    def has_work_files(self) -> bool:
        return self._bookmark.copy is not None or (self._zip is not None and self._zip.has_work_files)

    @property
    def validator(self) -> Validator | None:
        """None once the pass has started again: it has seen rows that are gone, so the next must be read."""
        return None if self._bookmark.restarts else self._bookmark.validator

    @property
    def shows_its_end(self) -> bool:
        return self._bookmark.shows_its_end

    def text(self) -> Iterator[bytes]:
        """UTF-8 from the bookmark on. Raises Changed."""
        chunks = self._chunks or (self._zip_resumed() if self._bookmark.is_zip else self._resumed())
        transcoder = self._table or Transcoder(Charset(*self._bookmark.charset), self._place.decoder)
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

    def bookmark(self, end: int, parser: str) -> Bookmark:
        """For an offset into what `text` has yielded."""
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
        self._signs.warnings += filter(None, [charset.warning])
        self._bookmark = replace(self._bookmark, charset=(charset.name, True), open_charset=None)
        return charset, ahead

    def _zip_at(self, bookmark: Bookmark) -> "RemoteZip":
        from collector.connectors.paged.remote_zip import RemoteZip

        self._zip = RemoteZip(self.file, bookmark, self._context, self._cleanup)
        return self._zip

    def _unzipped(self, stored: "StoredBytes") -> Iterator[bytes]:
        from collector.formats.unpacking import unpack

        chunks, self._table = unpack(stored, self._wanted, self._signs, self._context.deadline, self._cleanup)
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

    def _zip_resumed(self) -> Iterator[bytes]:
        stored = self._zip_at(self._bookmark).kept() if self._bookmark.must_hold_on else None
        if stored is None:
            stream = self.file.open()
            now = self._described(stream, first := next(stream.chunks, b""))
            if not now.is_zip:
                raise Changed
            self._bookmark = replace(self._bookmark, edition=now.edition)
            stored = self._zip_at(now).fetch(stream, first, for_later_runs=True)
        return self._past_the_beginning(self._unzipped(stored))

    def _resumed(self) -> Iterator[bytes]:
        copy = self._bookmark.copy
        is_in_the_copy = copy is not None and copy.start <= self._place.chunk < copy.end
        if copy and is_in_the_copy and self._copy_is_current() and (yield from self._from_copy(copy)):
            return
        yield from self._from_source()

    def _copy_is_current(self) -> bool:
        if self._bookmark.must_hold_on:
            return True
        stream = self.file.open()
        edition = self._described(stream, next(stream.chunks, b"")).edition
        self.file.close()
        return edition == self._bookmark.edition

    def _from_source(self) -> Iterator[bytes]:
        validator, ranges = self._bookmark.validator, self._bookmark.ranges
        if (
            validator
            and ranges == "text"
            and (stream := self.file.open_from(self._place.chunk * CHUNK_BYTES, validator))
        ):
            yield from stream.chunks
            return
        can_keep_packed = ranges == "gzip" and self.file.needs_working_files
        chunks = self.file.unpacked_from_start(validator) if validator and can_keep_packed else None
        rest = self._past_the_beginning(chunks or self._from_the_start())
        yield from self._through_a_copy(self._until_a_break(rest))

    def _until_a_break(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The chunks up to a break. It ends quietly, so that a parser gives up the records it holds."""
        try:
            yield from chunks
        except BrokenOff as broken:
            self.broken_off, self._signs.damage = broken, str(broken)

    def _past_the_beginning(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        checksum = 0
        for chunk in islice(chunks, self._place.chunk):
            checksum = zlib.crc32(chunk, checksum)
            if self._table:
                self._table.skip(chunk)
        if checksum != self._place.before:
            raise Changed
        return chunks

    def _from_the_start(self) -> Iterator[bytes]:
        stream = self.file.open()
        first = next(stream.chunks, b"")
        # It may be a later edition. Keeping the old validator makes the next poll read it all.
        self._bookmark = replace(self._bookmark, edition=self._described(stream, first).edition)
        return chain([first], stream.chunks)

    def _through_a_copy(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The same chunks, from where later runs can have them too."""
        if not self.file.needs_working_files:
            yield from chunks
            return
        context, start = self._context, self._place.chunk
        context.archive.clear(self._copy_folder)
        copy = Copy(secrets.token_hex(4), start, start, False)
        copying = Deadline(context.deadline.remaining() * _SHARE_FOR_COPYING)
        while not copy.reaches_the_end and (copy.end == start or not copying.expired):
            part = list(islice(chunks, _CHUNKS_IN_A_PART))
            context.archive.put(self._part_key(copy, copy.end), b"".join(part))
            copy = replace(copy, end=copy.end + len(part), reaches_the_end=len(part) < _CHUNKS_IN_A_PART)
        self.file.close()
        self._bookmark = replace(self._bookmark, copy=copy)
        if not (yield from self._from_copy(copy)):
            yield from self._from_source()

    def _from_copy(self, copy: Copy) -> Generator[bytes, None, bool]:
        """Says whether it came to the end of the file."""
        while (index := self._place.chunk) < copy.end:
            part = self._context.archive.get(self._part_key(copy, index))
            if not part:
                return False
            for start in range(
                (index - copy.start) % _CHUNKS_IN_A_PART * CHUNK_BYTES, len(part), CHUNK_BYTES
            ):
                yield part[start : start + CHUNK_BYTES]
        return copy.reaches_the_end

    def _part_key(self, copy: Copy, chunk: int) -> str:
        return f"{self._copy_folder}/{copy.name}-{(chunk - copy.start) // _CHUNKS_IN_A_PART}"

    def _described(self, stream: Stream, first: bytes) -> Bookmark:
        validator = self.file.validator(stream)
        facts = (stream.headers.get(name, "") for name in ("ETag", "Last-Modified", "Content-Length"))
        described = replace(self._bookmark, edition=digest(*facts, first), validator=validator, ranges=None)
        has_an_end = is_zip(first) or stream.is_gzip_file or shows_its_end(stream.headers)
        described = replace(described, shows_its_end=has_an_end, is_zip=is_zip(first))
        if validator is None or validator.value.startswith("W/") or "Content-Encoding" in stream.headers:
            return described
        return replace(described, ranges="gzip" if stream.is_gzip_file else "text")
