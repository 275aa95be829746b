"""A zip archive's bytes at any offset, without filling the small disk of a Lambda function.

A small archive is downloaded to a temporary file. Of a large or slow one, only the blocks that are needed are
asked for, by range. With no range to be had, it goes to a working copy in the source's archive, and to a
temporary file only if no copy may be kept.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

from collector.connectors.contract import Context
from collector.connectors.paged.bookmark import Bookmark, Changed
from collector.connectors.paged.remote_file import RemoteFile
from collector.formats.spool import Spool
from collector.formats.unpacking import spooled
from collector.formats.zip_archive import StoredBytes
from collector.http.body import CHUNK_BYTES
from collector.http.messages import Stream
from collector.model.archive import PACKED_FOLDER, work_folder
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.limits import MB

# So that every source of a tick has room for one at once.
_SMALL_BYTES = 8 * MB
_CHUNKS_IN_A_BLOCK = 8
# Of the time left, after which a download counts as slow.
_SHARE_FOR_DOWNLOADING = 0.2
# A workbook's small parts lie at its start and at its end.
_BLOCKS_IN_MEMORY = 3


class RemoteZip:
    """One edition of an archive, for one run."""

    def __init__(self, file: RemoteFile, bookmark: Bookmark, context: Context, cleanup: ExitStack) -> None:
        self._file, self._context, self._cleanup = file, context, cleanup
        # A file that differs at every request cannot be put together from ranges.
        has_ranges = bookmark.ranges == "text" and not bookmark.must_hold_on
        self._validator = bookmark.validator if has_ranges else None
        self._folder = f"{work_folder(context.source_id)}/{PACKED_FOLDER}"
        self._edition = f"{self._folder}/{bookmark.edition}"
        # The reply that is open, and the number of the block that it would give next.
        self._open: tuple[int, Iterator[bytes]] | None = None
        self.has_work_files = False

    def kept(self) -> StoredBytes | None:
        """What an earlier run has left of this edition."""
        size = self._context.archive.get(f"{self._edition}/size") if self._file.needs_working_files else None
        self.has_work_files |= bool(size)
        return _Blocks(int(size), self._block) if size else None

    def fetch(self, stream: Stream, first: bytes, *, for_later_runs: bool) -> StoredBytes:
        """Makes the archive readable at any offset. `first` has been taken from the stream's chunks."""
        if kept := self.kept():
            self._file.close()
            return kept
        stated = stream.headers.get("Content-Length", "")
        size = int(stated) if stated.isdecimal() and self._validator else 0
        spool, chunks = spooled([first], self._cleanup), stream.chunks
        if size and (size > _SMALL_BYTES or not self._comes_in_time(chunks, spool)):
            if blocks := self._by_ranges(size):
                return blocks
            spool, chunks = spooled([], self._cleanup), self._file.open().chunks
        while spool.size <= _SMALL_BYTES or not self._file.needs_working_files:
            if not (chunk := next(chunks, b"")):
                break
            spool.append(chunk)
        if self._file.needs_working_files and (for_later_runs or spool.size > _SMALL_BYTES):
            start = (spool.read(offset, CHUNK_BYTES) for offset in range(0, spool.size, CHUNK_BYTES))
            return self._copied(chain(start, chunks))
        return spool

    def _comes_in_time(self, chunks: Iterator[bytes], spool: Spool) -> bool:
        patience = Deadline(self._context.deadline.remaining() * _SHARE_FOR_DOWNLOADING)
        try:
            for chunk in chunks:
                spool.append(chunk)
                if patience.expired:
                    return False
        except SourceError as error:
            if error.kind != "network":
                raise
            return False
        return True

    def _by_ranges(self, size: int) -> StoredBytes | None:
        """The archive through range requests, or None if the server has none.

        The last block is asked for, since that is needed first.
        """
        if not self._open_at((size - 1) // _block_bytes()):
            return None
        if self._file.needs_working_files:
            self._begin_a_copy()
            self._context.archive.put(f"{self._edition}/size", b"%d" % size)
        return _Blocks(size, self._block)

    def _copied(self, chunks: Iterator[bytes]) -> StoredBytes:
        self._begin_a_copy()
        size = 0
        while block := b"".join(islice(chunks, _CHUNKS_IN_A_BLOCK)):
            self._context.deadline.check()
            self._context.archive.put(f"{self._edition}/{size // _block_bytes()}", block)
            size += len(block)
        # Last, since it says that the copy can be used.
        self._context.archive.put(f"{self._edition}/size", b"%d" % size)
        return _Blocks(size, self._block)

    def _begin_a_copy(self) -> None:
        self._context.archive.clear(self._folder)
        self.has_work_files = True

    def _block(self, number: int) -> bytes:
        archive, key = self._context.archive, f"{self._edition}/{number}"
        if self.has_work_files and (block := archive.get(key)):
            return block
        chunks = self._open[1] if self._open and self._open[0] == number else self._open_at(number)
        if chunks is None:
            archive.clear(self._folder)
            raise Changed
        block, self._open = b"".join(islice(chunks, _CHUNKS_IN_A_BLOCK)), (number + 1, chunks)
        if self.has_work_files and len(block) == _block_bytes():  # a short one may have been cut off
            archive.put(key, block)
        return block

    def _open_at(self, number: int) -> Iterator[bytes] | None:
        stream = self._validator and self._file.open_from(number * _block_bytes(), self._validator)
        self._open = (number, stream.chunks) if stream else None
        return stream.chunks if stream else None


class _Blocks:
    """A file that is had a block at a time."""

    def __init__(self, size: int, fetch: Callable[[int], bytes]) -> None:
        self.size, self._fetch = size, fetch
        self._recent: dict[int, bytes] = {}

    def read(self, offset: int, size: int) -> bytes:
        parts, step = [], _block_bytes()
        for number in range(offset // step, (offset + size - 1) // step + 1):
            self._recent[number] = block = self._recent.pop(number, None) or self._fetch(number)
            if len(self._recent) > _BLOCKS_IN_MEMORY:
                del self._recent[next(iter(self._recent))]
            parts.append(block[max(0, offset - number * step) : offset + size - number * step])
        return b"".join(parts)


def _block_bytes() -> int:
    return _CHUNKS_IN_A_BLOCK * CHUNK_BYTES
