"""Tells new listings from old ones that a pass has only now come to. Pure.

What appears within the reach of earlier passes is new. What follows the last known listing, at the edge of
that reach, is backfill if those passes were cut short, or if it has only slid in from beyond a cap.
"""

import re
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from itertools import takewhile

from collector.config.definition import Definition
from collector.engine.listings.prepare import PreparedPage
from collector.model.source import State
from collector.model.verdict import Verdict

_NUMBER = re.compile(r"\d{1,18}")
# Some sources stamp each record with the time of the request.
_LEAST_AGE = timedelta(minutes=1)


class Backfill:
    """One run's judge of which listings are backfill. It is given the run's pages in order."""

    def __init__(self, definition: Definition, state: State, now: datetime) -> None:
        self._before, self._now, self._shows = state, now, definition.coverage.shows
        self._is_a_search = self._shows == "search" or (
            self._shows == "either" and definition.coverage.is_newest_first
        )
        self.reach, self.frontier = state.reach, state.frontier
        # How many rows this pass has come to, how many were known, and whether it has left the old reach.
        self.rows = self._known_rows = 0
        self._is_beyond = self._goes_by_cursor = state.frontier == "cursor"

    def among(self, page: PreparedPage, look_up: Callable[[], Collection[str]]) -> Collection[str]:
        """Those of a page's ids that are backfill, should they be unknown. `look_up` gives the known ones."""
        self._place(page)
        ids, reach = list(page.accepted), self._before.reach
        if reach is None:
            return ids if self._before.edit is None else self._after_an_edit(page, look_up())
        if self._is_beyond:
            return {item_id for item_id in ids if not self._is_updated_since_the_start(page, item_id)}
        if not self._is_at_the_edge(reach, ids):
            return ()
        known = look_up()
        if (self._known_rows + len(known)) * 2 < reach:  # so many are new that the edge lies further on
            return ()
        tail = list(takewhile(lambda item_id: item_id not in known, reversed(ids)))
        numbers = [number for item_id in ids if item_id in known and (number := _number_in(item_id))]
        if not self._before.frontier:
            return {item_id for item_id in tail if self._has_slid_in(item_id, numbers)}
        if self._has_grown(page, len(tail), reach):
            return ()
        old = {item_id for item_id in tail if not _is_the_latest(item_id, numbers)}
        self._is_beyond = bool(old)
        return old

    def note(self, page: PreparedPage, unknown: int) -> None:
        """Comes once the page is stored, of whose listings so many were not known."""
        self._known_rows += len(page.accepted) - unknown
        if self._before.reach is None and page.accepted:
            self.frontier = "cursor" if self._goes_by_cursor else "rows"
        if self.frontier:
            self.reach = max(self.reach or 0, self.rows)

    def close(self, verdict: Verdict) -> None:
        """Comes at the end of a pass."""
        if verdict.shows_absence or self._before.reach is None:
            self.reach = self.rows
        if self._goes_by_cursor:
            # Known listings show that the cursor does not move on, and so that it has no more to bring.
            goes_on = verdict.is_short and verdict.extent != "damaged" and self._known_rows * 2 < self.rows
            is_damaged = verdict.extent == "damaged" and self.frontier
            self.frontier = "cursor" if goes_on and self.frontier else "rows" if is_damaged else None
        elif verdict.shows_absence or self._before.reach is None:
            self.frontier = "rows" if verdict.is_short else None

    @property
    def first_read_at(self) -> datetime | None:
        """It is kept only while it can tell new listings from old."""
        return (self._before.first_read_at or self._now) if self.frontier == "cursor" else None

    def _place(self, page: PreparedPage) -> None:
        """Finds where the page lies. A pass can begin in the middle, jump there, or start again."""
        self._goes_by_cursor = page.offset is None and (self._goes_by_cursor or not self.rows)
        offset = self.rows if page.offset is None else page.offset
        if page.offset is not None and (offset == 0 or offset > self.rows) and page.accepted:
            self._known_rows = offset
            self._is_beyond = bool(self._before.frontier) and 0 < (self._before.reach or 0) <= offset
        self.rows = offset + len(page.ids) + page.repeats

    def _is_at_the_edge(self, reach: int, ids: list[str]) -> bool:
        if self._before.frontier:  # listings that have gone since bring the edge nearer
            return self.rows > reach - max(len(ids), reach / 5)
        # A cap keeps the length, but for promoted listings. Where the latest come last, none can slide in.
        is_descending = bool(ids) and (_number_in(ids[0]) or 0) > (_number_in(ids[-1]) or 0)
        may_be_capped = self._is_a_search or (self._shows == "either" and is_descending)
        return may_be_capped and abs(self.rows - reach) <= len(ids) / 2

    def _has_slid_in(self, item_id: str, numbers: list[int]) -> bool:
        """Whether it has only moved up into the room that another left. Portals count their ids upwards."""
        number = _number_in(item_id)
        if self._before.disorder > 0:
            return False
        if self._is_a_search and self.rows == self._before.reach:
            return not (number and numbers and number > max(numbers))
        return bool(number and len(numbers) > 2 and numbers[0] > numbers[-1] and number < min(numbers))

    def _has_grown(self, page: PreparedPage, tail: int, reach: int) -> bool:
        """Whether a few were added to a source whose every reply is flawed, or says that there is more."""
        is_flawed = page.verdict.reason or page.verdict.extent == "damaged"
        return bool(is_flawed) and self.rows > reach and _are_few(tail, reach)

    def _after_an_edit(self, page: PreparedPage, known: Collection[str]) -> Collection[str]:
        """A wider search uncovers old listings all over. Only those ahead of all known ones are new."""
        ids = list(page.accepted)
        if known and not self._is_a_search and _are_few(len(ids) - len(known), len(ids)):
            return ()
        ahead = takewhile(lambda item_id: item_id not in known, ids) if known and not page.offset else ()
        return set(ids).difference(ahead)

    def _is_updated_since_the_start(self, page: PreparedPage, item_id: str) -> bool:
        """For a source that is read from its oldest record on, and so comes to the new ones last."""
        start, updated = self._before.first_read_at, page.accepted[item_id].updated
        if not (self._goes_by_cursor and start and isinstance(updated, datetime) and updated.tzinfo):
            return False
        return start < updated < self._now - _LEAST_AGE


def _is_the_latest(item_id: str, numbers: list[int]) -> bool:
    """Whether its id is above all the known ones, in a list that starts with the highest."""
    return len(numbers) > 1 and numbers[0] > numbers[-1] and (_number_in(item_id) or 0) > max(numbers)


def _are_few(listings: int, among: int) -> bool:
    return listings <= max(3, among / 10)


def _number_in(item_id: str) -> int | None:
    return int(max(reversed(found), key=len)) if (found := _NUMBER.findall(item_id)) else None
