"""Notes the ids that a pass has seen, so that its end can tell which listings are missing."""

import hashlib
import struct
import sys
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import field

from collector.collect.listings.prepare import PreparedPage
from collector.collect.removals.pass_files import PassFiles
from collector.model.archive import Archive, VersionedFile
from collector.model.listing import item_key
from collector.model.state import SourceState
from collector.model.verdict import Verdict

FINGERPRINT = struct.Struct(">Q")
_SMALL_CHUNK_BYTES = 32 * 1024
_MOST_IN_ONE_BUCKET = 50_000


def fingerprint_of(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()[: FINGERPRINT.size]


def _in_the_other_order(numbers: "array[int]") -> "array[int]":
    """Swaps them, in place, between this machine's byte order and the stored one."""
    if sys.byteorder == "little":
        numbers.byteswap()
    return numbers


class FingerprintSet:
    """Listings at eight bytes each, so that a million fit. Sorted by buckets, as ints take more room."""

    def __init__(self, *runs: bytes | bytearray) -> None:
        numbers = _in_the_other_order(array("Q", b"".join(runs)))
        buckets = [numbers]
        if len(numbers) > _MOST_IN_ONE_BUCKET:
            buckets = [array("Q") for _ in range(256)]
            for number in numbers:
                buckets[number >> 56].append(number)
        self._numbers = array("Q")
        for bucket in buckets:
            # A dict keeps the order, and most of them are sorted already.
            self._numbers.extend(sorted(dict.fromkeys(bucket)))

    def __contains__(self, fingerprint: bytes) -> bool:
        (number,) = FINGERPRINT.unpack(fingerprint)
        index = bisect_left(self._numbers, number)
        return index < len(self._numbers) and self._numbers[index] == number

    def __len__(self) -> int:
        return len(self._numbers)

    def __bytes__(self) -> bytes:
        return _in_the_other_order(array("Q", self._numbers)).tobytes()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._numbers).hexdigest()[:16]


class Chunk(VersionedFile):
    """The ids of some pages, as a file that names the one before it."""

    before: str
    # In the whole pass so far.
    pages: int
    fingerprints: bytes = field(name="marks")


class SeenIds:
    """The ids that a pass has shown. It does nothing unless absence from the pass is to mean something.

    A chunk absorbs those before it that are no larger, so a long pass is read back in a few requests.
    """

    def __init__(self, archive: Archive, state: SourceState, warn: Callable[[str], None]) -> None:
        self.files, self._warn = PassFiles(archive, state.id, state.epoch), warn
        self._chain: list[tuple[str, Chunk]] = []
        self._absorbed: list[str] = []
        self._unsaved, name = b"", state.seen
        while name and (chunk := self.files.load(name, Chunk)):
            self._chain.insert(0, (name, chunk))
            name = chunk.before
        if name:
            warn("the ids seen earlier in this pass are missing from the archive, so it removes nothing")
        self.shows_absence = name == ""
        self.pages = self._chain[-1][1].pages if self._chain else 0
        # The fingerprints of the first and the last listing that this run has seen.
        self.ends = b""

    def note(self, page: PreparedPage, verdict: Verdict) -> None:
        """Takes each page, with the verdict on the pass so far."""
        if self.shows_absence and verdict.extent == "damaged":
            self._warn("this pass may not show all of the source, so it removes nothing")
        self.shows_absence &= verdict.shows_absence
        if self.shows_absence:
            added, size = (
                b"".join(fingerprint_of(item_key(item_id)) for item_id in page.ids),
                FINGERPRINT.size,
            )
            self._unsaved += added
            self.ends = (self.ends or added)[:size] + (added or self.ends)[-size:]
            self.pages += 1

    def save(self) -> str | None:
        """Writes the ids to the archive, and returns the name to save with the cursor."""
        if not self.shows_absence:
            return None
        if self._chain and self._chain[-1][1].pages == self.pages:
            return self._chain[-1][0]
        fingerprints, oldest = self._unsaved, b""
        while self._chain and len(self._chain[-1][1].fingerprints) <= max(
            len(fingerprints), _SMALL_CHUNK_BYTES
        ):
            name, absorbed = self._chain.pop()
            oldest, fingerprints = absorbed.fingerprints, absorbed.fingerprints + fingerprints
            self._absorbed.append(name)
        # A pass that keeps starting again sees the same ids. They are weeded out each time the size doubles.
        if not self._chain and len(fingerprints).bit_length() > len(oldest).bit_length():
            fingerprints = bytes(FingerprintSet(fingerprints))
        chunk = Chunk(
            before=self._chain[-1][0] if self._chain else "", pages=self.pages, fingerprints=fingerprints
        )
        self._chain.append((self.files.save(chunk), chunk))
        self._unsaved = b""
        return self._chain[-1][0]

    @contextmanager
    def saved(self) -> Iterator[str | None]:
        """Like `save`. The files that the new one replaces go after the block, which must save its name."""
        yield self.save()
        while self._absorbed:
            self.files.delete(self._absorbed.pop())

    def clear_up(self, *, keep: str | None) -> None:
        """Deletes the files of a pass that has ended, but for the one that the next pass needs."""
        self.files.delete_all_but(keep)

    def fingerprints(self) -> FingerprintSet:
        return FingerprintSet(*(chunk.fingerprints for _, chunk in self._chain), self._unsaved)
