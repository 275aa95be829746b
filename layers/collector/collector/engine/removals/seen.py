"""The ids that a pass has seen, as a chain of chunks in the archive."""

from collections.abc import Iterable

from collector.engine.removals.files import PassFile, PassFiles
from collector.engine.removals.marks import MarkSet, mark_of
from collector.model.listing import item_key

_SMALL_CHUNK_BYTES = 32 * 1024


class Chunk(PassFile):
    before: str
    # In the whole pass so far.
    pages: int
    marks: bytes


class Seen:
    """A chunk absorbs those before it that are no larger, so a long pass is read back in a few requests."""

    def __init__(self, files: PassFiles, chain: list[tuple[str, Chunk]]) -> None:
        self._files = files
        self._chain = chain
        self._unsaved = b""
        self._absorbed: list[str] = []
        self.pages = chain[-1][1].pages if chain else 0

    @classmethod
    def load(cls, files: PassFiles, name: str) -> "Seen | None":
        chain: list[tuple[str, Chunk]] = []
        while name:
            if (chunk := files.load(name, Chunk)) is None:
                return None
            chain.insert(0, (name, chunk))
            name = chunk.before
        return cls(files, chain)

    def add_page(self, item_ids: Iterable[str]) -> None:
        self._unsaved += b"".join(mark_of(item_key(item_id)) for item_id in item_ids)
        self.pages += 1

    def save(self) -> str:
        """Returns the name to save with the cursor."""
        if self._chain and self._chain[-1][1].pages == self.pages:
            return self._chain[-1][0]
        marks = self._unsaved
        while self._chain and len(self._chain[-1][1].marks) <= max(len(marks), _SMALL_CHUNK_BYTES):
            name, absorbed = self._chain.pop()
            marks = absorbed.marks + marks
            self._absorbed.append(name)
        if self._absorbed:  # a pass that keeps starting again sees the same ids
            marks = bytes(MarkSet(marks))
        chunk = Chunk(before=self._chain[-1][0] if self._chain else "", pages=self.pages, marks=marks)
        self._chain.append((self._files.save(chunk), chunk))
        self._unsaved = b""
        return self._chain[-1][0]

    def delete_absorbed(self) -> None:
        """Only once the saved state no longer names them."""
        while self._absorbed:
            self._files.delete(self._absorbed.pop())

    def marks(self) -> MarkSet:
        return MarkSet(*(chunk.marks for _, chunk in self._chain), self._unsaved)
