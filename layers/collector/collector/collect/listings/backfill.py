"""Tells new listings from old ones that a pass has only now come to. Pure.

What appears within the reach of earlier passes is new. Old listings turn up after the last known one, if
those passes were cut short or the source has a cap; and all over, if they had gaps or the search was widened.
"""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from itertools import takewhile

from collector.collect.listings.order import Order
from collector.collect.listings.prepare import PreparedPage
from collector.config.definition import Definition
from collector.model.state import SourceState
from collector.model.verdict import Verdict, may_be_a_cap

# Some sources stamp each record with the time of the request.
_LEAST_AGE = timedelta(minutes=1)


class Backfill:
    """One run's judge of which listings are backfill. It is given the run's pages in order."""

    def __init__(self, definition: Definition, state: SourceState, now: datetime) -> None:
        self._before, self._now, self._coverage = state, now, definition.coverage
        self.order = Order(
            is_said_to_be_newest_first=self._coverage.is_newest_first and state.progress.disorder <= 0
        )
        self.reach, self.frontier = state.progress.reach, state.progress.frontier
        # How many rows this pass has come to, how many were known, and whether it has left the old reach.
        self.rows = self._known_rows = 0
        self._is_beyond = self._goes_by_cursor = state.progress.frontier == "cursor"

    def among(self, page: PreparedPage, look_up: Callable[[], Collection[str]]) -> Collection[str]:
        """Those of a page's ids that are backfill, should they be unknown. `look_up` gives the known ones."""
        self._place(page)
        before, ids = self._before, list(page.accepted)
        if page.is_backfill or (before.progress.reach is None and not before.edit):
            return ids
        if self._is_beyond:
            return {item_id for item_id in ids if not self._is_updated_since_the_start(page, item_id)}
        if (
            before.progress.reach is not None
            and not before.progress.frontier
            and self._coverage.shows == "stock"
        ):
            return ()
        self.order.note(page)
        may_have_gaps = before.progress.reach is None or before.progress.frontier == "gaps"
        may_have_more = before.progress.frontier or self._may_have_slid_in(page, before.progress.reach or 0)
        if not (may_have_gaps or (may_have_more and self._is_at_the_edge(len(ids)))):
            return ()
        known = look_up()
        self.order.note_the_known(page, known)
        tail = list(takewhile(lambda item_id: item_id not in known, reversed(ids)))
        if before.progress.reach is None:
            return self._after_an_edit(page, known, tail)
        in_gaps = len(ids) - len(known) - len(tail)
        if may_have_gaps and not self._are_few(page, in_gaps, before.progress.reach):
            return set(ids).difference(self._arrivals_on_top(page, known))
        return self._past_the_edge(page, known, tail, before.progress.reach)

    def note(self, page: PreparedPage, unknown: int) -> None:
        """Comes once the page is stored, of whose listings so many were not known."""
        self._known_rows += len(page.accepted) - unknown
        if self._before.progress.reach is None and page.accepted:
            self.frontier = "cursor" if self._goes_by_cursor else "rows"
        if self.frontier:
            self.reach = max(self.reach or 0, self.rows)

    def close(self, verdict: Verdict) -> None:
        """Comes at the end of a pass."""
        is_first = self._before.progress.reach is None
        if verdict.shows_absence or is_first:
            self.reach = self.rows
        if verdict.extent == "damaged" and (is_first or self.frontier == "cursor"):
            self.frontier = "gaps"
        elif self._goes_by_cursor:
            # Known listings show that the cursor does not move on, and so that it has no more to bring.
            goes_on = verdict.is_truncated and self._known_rows * 2 < self.rows
            self.frontier = "cursor" if goes_on and self.frontier else None
        elif verdict.shows_absence or is_first:
            self.frontier = "rows" if verdict.is_truncated else None

    @property
    def first_read_at(self) -> datetime | None:
        """It is kept only while it can tell new listings from old."""
        return (self._before.progress.first_read_at or self._now) if self.frontier == "cursor" else None

    def _place(self, page: PreparedPage) -> None:
        """Finds where the page lies. A pass can begin in the middle, jump there, or start again."""
        self._goes_by_cursor = page.offset is None and (self._goes_by_cursor or not self.rows)
        offset = self.rows if page.offset is None else page.offset
        if page.offset is not None and (offset == 0 or offset > self.rows) and page.accepted:
            self._known_rows = offset
            self._is_beyond = (
                bool(self._before.progress.frontier) and 0 < (self._before.progress.reach or 0) <= offset
            )
        self.rows = offset + len(page.ids) + page.repeats

    def _is_at_the_edge(self, page_size: int) -> bool:
        """Listings that have gone since bring it nearer. Allowing for many is safe if none arrives there."""
        reach, allows_for_many = (
            self._before.progress.reach or 0,
            self._before.progress.frontier and self.order.is_newest_first,
        )
        return self.rows >= reach - (max(page_size, reach / 5) if allows_for_many else page_size / 2)

    def _past_the_edge(
        self, page: PreparedPage, known: Collection[str], tail: list[str], reach: int
    ) -> Collection[str]:
        """Those that are old, of the listings that follow the page's last known one."""
        if (self._known_rows + len(known)) * 2 < (reach or len(page.accepted)):
            return ()  # so many are new that the edge lies further on
        older = [item_id for item_id in tail if not self.order.is_later_than_the_known(page, item_id)]
        if not self._before.progress.frontier:
            return older
        if self._is_flawed(page) and not self.order.descends and self._are_few(page, len(tail), reach):
            return ()  # they were added to a source whose every reply is flawed, or says that there is more
        old = older if self.order.descends else tail
        self._is_beyond = bool(old)
        return old

    def _may_have_slid_in(self, page: PreparedPage, reach: int) -> bool:
        """Whether the last listings may have moved up from beyond a cap, into the room that others left."""
        if self.order.descends or self.order.ascends:
            return self.order.descends
        if self.rows != reach or self._before.progress.disorder > 0:
            return False
        is_one_reply = self._coverage.is_one_reply or (page.is_last and not page.offset)
        is_one_result_page = self._coverage.shows == "search" and is_one_reply
        is_full = may_be_a_cap(reach) or self._before.progress.disorder < 0
        return is_full and (self.order.is_newest_first or is_one_result_page)

    def _after_an_edit(self, page: PreparedPage, known: Collection[str], tail: list[str]) -> Collection[str]:
        """A wider search uncovers old listings all over. Where it shows hardly any more, it is no wider."""
        order, known_rows = self.order, self._known_rows + len(known)
        is_no_wider = (self.rows - known_rows) * 10 <= max(known_rows, 10)
        if known and is_no_wider and not order.is_newest_first:
            return ()
        new = self._arrivals_on_top(page, known)
        if (
            known
            and order.ascends
            and self._coverage.is_one_reply
            and self._are_few(page, len(tail), self.rows)
        ):
            new = tail
        return set(page.accepted).difference(new)

    def _arrivals_on_top(self, page: PreparedPage, known: Collection[str]) -> list[str]:
        """Those ahead of all known listings, if that is where new ones come."""
        ahead = list(takewhile(lambda item_id: item_id not in known, page.accepted))
        if page.offset or not known or self.order.ascends:
            return []
        is_likely = self.order.is_newest_first and len(ahead) <= (self._before.progress.reach or len(ahead))
        return ahead if is_likely or self._are_few(page, len(ahead), self.rows) else []

    def _are_few(self, page: PreparedPage, listings: int, among: int) -> bool:
        """A reply that is still flawed has hardly filled its gaps, so there it takes more to be many."""
        return listings <= max(3, among / (2 if self._is_flawed(page) else 10))

    @staticmethod
    def _is_flawed(page: PreparedPage) -> bool:
        return bool(page.verdict.reason) or page.verdict.extent == "damaged"

    def _is_updated_since_the_start(self, page: PreparedPage, item_id: str) -> bool:
        """For a source that is read from its oldest record on, and so comes to the new ones last."""
        start, updated = self._before.progress.first_read_at, page.accepted[item_id].updated
        if not (self._goes_by_cursor and start and isinstance(updated, datetime) and updated.tzinfo):
            return False
        return start < updated < self._now - _LEAST_AGE
