"""After a whole pass: count the active listings that it lacked, then remove those that are surely gone."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from collector.engine.removals.files import PassFile, PassFiles
from collector.engine.removals.marks import MarkSet, count_marks, mark_of
from collector.engine.removals.verdict import is_mass_removal, passes_needed
from collector.engine.tracker import BATCH, Tracker

Statuses = Callable[[str], Iterator[tuple[str, bool]]]

_KEYS_BETWEEN_PAUSES = 1000


class Suspects(PassFile):
    """Those that were absent from the last pass, and those absent from the last two."""

    once: bytes = b""
    twice: bytes = b""


class Progress(PassFile, kw_only=True):
    is_counted: bool = False
    # The last key that was counted, or once all are, the last that was dealt with.
    after: str = ""
    active: int = 0
    # Those absent from at least one, two and three passes in a row, this one included.
    absent: tuple[bytearray, bytearray, bytearray]
    # The key before the first that is absent, and the last that is.
    start: str = ""
    end: str = ""


class Swept(NamedTuple):
    has_removed: bool
    suspects: Suspects | None
    held: int


class Sweep:
    def __init__(
        self, files: PassFiles, progress: str | None, statuses: Statuses, pause: Callable[[], None]
    ) -> None:
        """`pause` raises OutOfTime when the sweep must stop. `save` then keeps its place."""
        self._files = files
        saved = files.load(progress, Progress) if progress else None
        self._at = saved or Progress(absent=(bytearray(), bytearray(), bytearray()))
        self._statuses = statuses
        self._pause = pause

    def run(self, seen: MarkSet, suspects: Suspects, tracker: Tracker, *, has_several_pages: bool) -> Swept:
        at = self._at
        if not at.is_counted:
            self._count(seen, MarkSet(suspects.once), MarkSet(suspects.twice))
            at.is_counted, at.after = True, at.start
        absent = count_marks(at.absent[0])
        needed = passes_needed(absent, at.active, has_several_pages=has_several_pages)
        gone = MarkSet(at.absent[needed - 1])
        if gone:
            self._remove(gone, tracker)
        waiting = absent - len(gone)
        return Swept(
            has_removed=bool(gone),
            suspects=Suspects(once=bytes(at.absent[0]), twice=bytes(at.absent[1])) if waiting else None,
            held=waiting if is_mass_removal(absent, at.active) else 0,
        )

    def save(self) -> str:
        return self._files.save(self._at)

    def _count(self, seen: MarkSet, once: MarkSet, twice: MarkSet) -> None:
        at = self._at
        for batch in self._batches():
            for key, is_active in batch:
                at.active += is_active
                if is_active and (mark := mark_of(key)) not in seen:
                    at.start, at.end = at.start if at.absent[0] else at.after, key
                    for marks in at.absent[: 1 + (mark in once) + (mark in twice)]:
                        marks.extend(mark)
                at.after = key

    def _remove(self, gone: MarkSet, tracker: Tracker) -> None:
        for batch in self._batches():
            keys = [key for key, is_active in batch if is_active and mark_of(key) in gone]
            for start in range(0, len(keys), BATCH):
                tracker.remove(keys[start : start + BATCH])
            self._at.after = batch[-1][0]
            if self._at.after >= self._at.end:
                return

    def _batches(self) -> Iterator[list[tuple[str, bool]]]:
        self._pause()
        statuses = self._statuses(self._at.after)
        while batch := list(islice(statuses, _KEYS_BETWEEN_PAUSES)):
            yield batch
            self._pause()
