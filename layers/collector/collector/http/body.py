"""Reads a body in pieces, so that a limit is met before the memory is spent."""

import gzip
import io
from collections.abc import Iterator

from collector.http.messages import BrokenOff
from collector.model.errors import SourceError
from collector.model.limits import describe_size

# Every chunk but the last has exactly this size. Bookmarks in cursors count on it.
CHUNK_BYTES = 128 * 1024

_GZIP_MAGIC = b"\x1f\x8b"
_LONGEST_FIELD = 8


class Body:
    """A reply's content, unpacked if it is a gzip file."""

    def __init__(
        self, source: io.BufferedReader, *, limit: int, stated_size: str = "", unpack: bool = True
    ) -> None:
        self._stated_size = float(stated_size) if stated_size.isdecimal() else 0
        self._size = 0
        self.restrict(limit)
        start = source.peek(2) if unpack else b""
        # A reply's first chunk may be a single byte, and no text starts with this one.
        self.is_gzip_file = start.startswith(_GZIP_MAGIC) or start == _GZIP_MAGIC[:1]
        self._file = gzip.GzipFile(fileobj=_ShortReads(source)) if self.is_gzip_file else source
        # Set once the content has ended too soon. All that came before is still given.
        self.broken_off: BrokenOff | None = None

    def restrict(self, limit: int) -> None:
        self._limit = limit
        self._check(self._stated_size)

    def read_chunk(self) -> bytes:
        pieces, wanted = [], CHUNK_BYTES
        try:
            while wanted and not self.broken_off and (piece := self._file.read1(wanted)):
                pieces.append(piece)
                wanted -= len(piece)
        except BrokenOff as broken:
            self.broken_off = broken
        except EOFError:
            if not self.is_gzip_file:
                raise
            self.broken_off = BrokenOff("the gzip file is cut short", kind="shape")
        chunk = b"".join(pieces)
        self._size += len(chunk)
        self._check(self._size)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read_chunk, b"")

    def _check(self, size: float) -> None:
        if size > self._limit:
            raise SourceError(f"the reply is over the limit of {describe_size(self._limit)}", kind="limit")


class _ShortReads(io.BufferedIOBase):
    """A file that gives what it has, where waiting for more could end in an error and lose that."""

    def __init__(self, source: io.BufferedReader) -> None:
        self._source = source

    def read(self, size: int | None = -1) -> bytes:
        # gzip needs the few bytes of a header's field in one piece.
        return self._source.read1(size) if size and size > _LONGEST_FIELD else self._source.read(size)
