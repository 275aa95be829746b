"""Decides what has become of the listings that a pass lacked: they are removed, or only out of view."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from collector.collect.recorder import Recorder
from collector.collect.removals.seen import FINGERPRINT, FingerprintSet, SeenIds, fingerprint_of
from collector.config.definition import Definition
from collector.model.archive import VersionedFile
from collector.model.batches import batched
from collector.model.state import Absences
from collector.model.text import count
from collector.model.verdict import WHOLE, Verdict, may_be_a_cap
from collector.stores.absences import entry_key, out_of_view
from collector.stores.protocols import Store

# Whole passes in a row that must lack a listing when most of its source is missing too.
_PASSES_FOR_A_MASS_REMOVAL = 3
# Fewer can well be let in one day, however small the source.
_SMALLEST_MASS = 5
_KEYS_BETWEEN_PAUSES = 1000


def _passes_needed(absent: int, active: int, *, has_several_pages: bool) -> int:
    """How many passes in a row must lack a listing. A row can slip between pages, but hardly twice."""
    if absent > active / 2 and (absent >= _SMALLEST_MASS or absent == active):
        return _PASSES_FOR_A_MASS_REMOVAL
    return 2 if has_several_pages or _is_many(absent, active) else 1


def _is_many(absent: int, active: int) -> bool:
    """Whether so many are missing that the reply may have been partial, though nothing showed it."""
    return absent > active / 10 and absent >= _SMALLEST_MASS


def held_warning(held: int) -> str:
    return (
        f"most of the source's listings are missing, so {count(held, 'removal')} will wait "
        f"until {_PASSES_FOR_A_MASS_REMOVAL} whole passes in a row agree"
    )


class _Suspects(VersionedFile):
    """The listings that were absent from the last pass, and those absent from the last two."""

    once: bytes = b""
    twice: bytes = b""


class _Place(VersionedFile, kw_only=True):
    """How far a sweep has come, so that a later run can go on with it."""

    is_counted: bool = False
    verdict: Verdict = WHOLE
    rows: int = 0
    ends: bytes = b""
    # The last key that was counted, or once all are, the last that was dealt with.
    after: str = ""
    active: int = 0
    # How many of the absent are out of view already, and how many the last pass still had.
    out_of_view: int = 0
    just_gone: int = 0
    # Those absent from at least one, two and three passes in a row, this one included.
    absent: tuple[bytearray, bytearray, bytearray]
    # The key before the first that is absent, and the last that is.
    start: str = ""
    end: str = ""


class Absent(NamedTuple):
    """The keys of some listings that a pass lacked, by what is to be done."""

    removed: Sequence[str] = ()
    out_of_view: Sequence[str] = ()


class Sweep:
    """The comparison of a source's active listings with the ids that a pass has seen."""

    def __init__(
        self,
        store: Store,
        definition: Definition,
        recorder: Recorder,
        seen: SeenIds,
        verdict: Verdict,
        rows: int,
        has_links: bool,
    ) -> None:
        self._store, self._definition, self._seen, self._files = store, definition, seen, seen.files
        self._state, self._warn, self._rows_before = (
            recorder.state,
            recorder.warn,
            recorder.before.progress.reach,
        )
        state, self._has_links = self._state, has_links and definition.has_links
        saved = self._files.load(state.sweep, _Place) if state.sweep else None
        self._at = saved or _Place(
            absent=(bytearray(), bytearray(), bytearray()), verdict=verdict, rows=rows, ends=seen.ends
        )
        self.verdict = self._at.verdict
        # No cached_property, whose lock before Python 3.12 would make all sources wait for one's read.
        self._out_of_view = cache(self._read_out_of_view)
        self.absences = Absences(
            state.absences.suspects,
            state.absences.swept,
            state.absences.held,
            state.absences.extent,
            state.absences.ends,
            self._undecided(),
        )

    def absent(self, pause: Callable[[], None]) -> Iterator[Absent]:
        """Yields batches, and then sets `absences`. If `pause` raises, `save` keeps the place."""
        # A connector that yields no page at all may only be saying that it has nothing to do.
        if not (self._seen.shows_absence and self._seen.pages):
            return
        at, fingerprints = self._at, self._seen.fingerprints()
        if fingerprints.digest != self._state.absences.swept and not at.is_counted:
            self._count(fingerprints, pause)
        is_whole, absent = self._is_whole(fingerprints), len(at.absent[0]) // FINGERPRINT.size
        needed = self._passes_needed(absent, is_whole)
        agreed = FingerprintSet(at.absent[needed - 1])
        is_news = is_whole or self._state.edit or absent > at.out_of_view
        for batch in self._batches(pause) if agreed and is_news else ():
            keys = [key for key, is_active in batch if is_active and fingerprint_of(key) in agreed]
            yield Absent(removed=keys) if is_whole else Absent(out_of_view=self._not_yet_marked(keys))
            at.after = batch[-1][0]
            if at.after >= at.end:
                break
        ends = at.ends.hex() if self._shows() == "either" else None
        self.absences = Absences(
            None, fingerprints.digest, 0, "whole" if is_whole else "window", ends, self._undecided()
        )
        if waiting := absent - len(agreed):
            suspects = self._files.save(_Suspects(once=bytes(at.absent[0]), twice=bytes(at.absent[1])))
            held = waiting if needed == _PASSES_FOR_A_MASS_REMOVAL else 0
            self.absences = replace(self.absences, suspects=suspects, swept=None, held=held)
        if self.verdict.reason and not self._has_links:
            self._warn(
                "this pass may not show all of the source, and no link can tell, so it removes nothing"
            )
        elif self.absences.held:
            self._warn(held_warning(self.absences.held))
        elif waiting and is_whole and _is_many(absent, at.active):
            self._warn(f"{absent:,} of {at.active:,} listings are missing, and go if the next pass agrees")

    def save(self) -> str:
        return self._files.save(self._at)

    def _is_whole(self, seen: FingerprintSet) -> bool:
        """The last word on the pass: whether it has shown the whole source, or a window on it."""
        at, shows = self._at, self._shows()
        if self.verdict.extent != "whole" or self._state.edit or shows == "search":
            return False
        if at.rows in self._definition.limits and "track_removals" in self._definition.defaulted:
            return False
        if shows == "stock":
            return True
        # An API that keeps its length while listings come and go is probably capped.
        if at.rows == self._rows_before:
            return not at.just_gone and self._state.absences.extent != "window"
        # Promoted listings move a cap by a few rows, which says nothing of the many that have slid off.
        if self._has_links and at.out_of_view >= _SMALLEST_MASS > abs(at.rows - (self._rows_before or 0)):
            return False
        # One that has filled up to a round number, and pushed out its first or last listing, has met its cap.
        ends = bytes.fromhex(self._state.absences.ends or "")
        has_lost_an_end = bool(ends) and not (
            ends[: FINGERPRINT.size] in seen and ends[FINGERPRINT.size :] in seen
        )
        return not (at.rows > (self._rows_before or 0) and may_be_a_cap(at.rows) and has_lost_an_end)

    def _shows(self) -> str:
        """What a complete pass shows. With `track_removals = true`, the user says that an API is a stock."""
        coverage, name = self._definition.coverage, self._definition.source.connector
        if coverage.shows == "stock" or name == "feed" or (coverage.shows == "search" and self._has_links):
            return coverage.shows
        if "track_removals" not in self._definition.defaulted:
            return "stock"
        return "search" if coverage.is_newest_first and self._has_links else "either"

    def _passes_needed(self, absent: int, is_whole: bool) -> int:
        at = self._at
        if is_whole:
            has_several_pages = self._seen.pages > 1 and not self._definition.coverage.is_one_reply
            return _passes_needed(absent, at.active, has_several_pages=has_several_pages)
        # Being out of view is no event, but asking most of a source's links for a glitch would be rude.
        is_mass = at.just_gone > max((at.active - at.out_of_view) / 2, _SMALLEST_MASS)
        return 2 if is_mass and not self._state.edit else 1

    def _undecided(self) -> int:
        """How many passes in a row, with this one, had a flaw that leaves nothing to decide a removal."""
        verdict = self.verdict
        if not self._definition.rules.track_removals or verdict.extent == "incremental":
            return self._state.absences.undecided
        is_blind = verdict.extent == "window" and verdict.reason and not self._has_links
        return self._state.absences.undecided + 1 if is_blind or verdict.extent == "damaged" else 0

    def _not_yet_marked(self, keys: list[str]) -> list[str]:
        return keys if self._state.edit else [key for key in keys if key not in self._out_of_view()]

    def _read_out_of_view(self) -> dict[str, bool]:
        """By key, whether it is because the search was edited."""
        entries = out_of_view(self._store.entries, self._state.id)
        return {x.key: x.is_filtered_out for _, x in entries.scan()} if self._state.has_out_of_view else {}

    def _count(self, seen: FingerprintSet, pause: Callable[[], None]) -> None:
        at, name = self._at, self._state.absences.suspects
        before = (name and self._files.load(name, _Suspects)) or _Suspects()
        once, twice = FingerprintSet(before.once), FingerprintSet(before.twice)
        hidden = self._out_of_view()
        back = [key for key in hidden if fingerprint_of(key) in seen]
        out_of_view(self._store.entries, self._state.id).delete(map(entry_key, back))
        for batch in self._batches(pause):
            for key, is_active in batch:
                if is_active and (fingerprint := fingerprint_of(key)) in seen:
                    at.active += 1
                elif is_active and not hidden.get(key):
                    at.start, at.end = at.start if at.absent[0] else at.after, key
                    at.active += 1
                    at.out_of_view += key in hidden
                    at.just_gone += key not in hidden and fingerprint not in once
                    for fingerprints in at.absent[: 1 + (fingerprint in once) + (fingerprint in twice)]:
                        fingerprints.extend(fingerprint)
                at.after = key
        at.is_counted, at.after = True, at.start

    def _batches(self, pause: Callable[[], None]) -> Iterator[list[tuple[str, bool]]]:
        pause()
        statuses = self._store.listings.statuses(self._state.id, self._at.after)
        for batch in batched(statuses, _KEYS_BETWEEN_PAUSES):
            yield batch
            pause()
