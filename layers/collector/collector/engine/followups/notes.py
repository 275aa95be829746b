"""A run's note that it is writing versions, which lets a later tick find them if it cannot hand them over."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from collector.engine.followups.work import NotFree, claimed_lease
from collector.engine.followups.worklist import Item, item_of
from collector.engine.runtime import Budget, Runtime
from collector.engine.state import follow_up_transitions, transitions
from collector.engine.state.lease import Lease, LeaseLost, is_held, state_of, update
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, StoreError
from collector.model.followup import FollowUp
from collector.model.listing import Listing, item_key
from collector.model.source import State
from collector.stores.feed import steps_since
from collector.stores.protocols import Added, Listings, Succession

# The feed's index has caught up by then.
_SECOND_LOOK = timedelta(minutes=2)
# A version is committed within this time of its date, by a runner that keeps its lease.
_OVERLAP = transitions.LONGEST_LEASE + timedelta(minutes=5)


class Note:
    """The versions of one source that are yet to be handed over, and the state that says there may be some.

    The state is due from the start, and its lease tells other ticks that this runner is alive.
    """

    def __init__(self, runtime: Runtime, budget: Budget, source_id: str, *, has_detail: bool) -> None:
        self._runtime, self._budget, self._follow_up = runtime, budget, FollowUp("note", source_id)
        self.source_id, self.has_detail = source_id, has_detail
        # Filled by the run's thread, and emptied by the one that hands over.
        self.for_detail: deque[Item] = deque()
        self.for_alerts: deque[Item] = deque()
        self.is_complete = False
        self._lease: Lease | None = None
        self._written_at: datetime | None = None
        # The state's count of wakes if all that it owes is here, and otherwise None.
        self._wakes: int | None = None
        # For a look at the feed: what to record of it.
        self._look: follow_up_transitions.Look | None = None

    def wants(self, state: State) -> bool:
        """Whether anything follows from what is written under this state of the source."""
        return self.has_detail or (state.alerts_on_listings and state.silent_until is not None)

    @contextmanager
    def writing(self, versions: Sequence[Listing], state: State) -> Iterator[None]:
        """Stands around each write. One that fails may land all the same, so only the feed can tell."""
        self._write_down(min(version.at for version in versions))
        try:
            yield
        except BaseException:
            self._wakes = None
            raise
        finally:
            self._keep(versions, state)

    def recover(self) -> None:
        """Reads from the feed what a runner did not hand over. Raises NotFree."""
        runtime, states = self._runtime, self._runtime.store.states
        self._lease = claimed_lease(runtime, self._budget, self._follow_up)
        noted, began = self._lease.state, runtime.clock()
        source = state_of(states, self.source_id)
        self._wakes, is_running = noted.wakes, is_held(states, source, began)
        if (since := noted.owed_since) is None:
            return
        listings, key = runtime.store.listings, noted.cursor or ""
        entries = (entry for entry in listings.feed(self.source_id, since) if entry.key >= key)
        # Half of the time, so that what is found can also be handed over.
        time = Deadline(self._budget.deadline.remaining() / 2, parent=self._budget.deadline)
        try:
            for _, version in steps_since(listings, self.source_id, since, time, entries):
                self._keep([version], source)
                key = item_key(version.source_item_id)
        except OutOfTime:
            self._look = follow_up_transitions.Look(since, key, noted.has_looked, began)
            return
        if is_running or not noted.has_looked or began < (self._lease.before.next_run_at or began):
            since = since if noted.cursor else max(since, began - _OVERLAP)
            self._look = follow_up_transitions.Look(since, None, not is_running, began + _SECOND_LOOK)

    def close(self) -> None:
        """Comes once all is handed over. The state stays due if it may stand for more than that."""
        now = self._runtime.clock()

        def closed(state: State) -> State:
            if state.wakes != self._wakes:
                return follow_up_transitions.rested(state, now, now)
            return follow_up_transitions.looked(state, self._look, now)

        if self._lease:
            with suppress(LeaseLost):
                self._lease.release(closed)

    def abandon(self) -> None:
        """Leaves it all to a later tick."""
        self._wakes = None
        with suppress(StoreError):  # the lease then lapses
            self.close()

    def _write_down(self, at: datetime) -> None:
        """Once, and again when so long has passed that another tick may have cleared the note."""
        runtime, now = self._runtime, self._runtime.clock()
        if self._written_at and now - self._written_at < _SECOND_LOOK:
            return
        states = runtime.store.states
        lease = self._lease or Lease(runtime, self._budget, state_of(states, self._follow_up.id))
        is_all_mine = False

        def noted(state: State) -> State:
            nonlocal is_all_mine
            is_all_mine = state.owed_since is None or state.wakes == self._wakes
            return follow_up_transitions.noted(follow_up_transitions.undamaged(state), at, now)

        def if_free(state: State) -> State:
            if lease.is_held_by_another(state):
                raise NotFree
            return noted(state)

        try:
            lease.save(noted) if self._lease else lease.claim(if_free)
            self._lease, self._wakes = lease, lease.state.wakes if is_all_mine else None
        except (NotFree, LeaseLost):
            self._lease = self._wakes = None
            update(states, state_of(states, self._follow_up.id), noted)
        self._written_at = now

    def _keep(self, versions: Sequence[Listing], state: State) -> None:
        for version in versions:
            if self.has_detail and version.url and version.type != "removed":
                self.for_detail.append(item_of(version))
            if state.alerts_on_listings and state.silent_until is not None:
                self.for_alerts.extend([item_of(version)] if version.epoch > state.silent_until else [])


class NotedListings:
    """A store's listings as a run with follow-up work writes them: the note first, and then the versions."""

    def __init__(self, listings: Listings, note: Note, state: Callable[[], State]) -> None:
        self._listings, self._note, self._state = listings, note, state

    def __getattr__(self, name: str) -> Any:
        return getattr(self._listings, name)

    def add(self, listings: Sequence[Listing], deadline: Deadline) -> Added:
        """Looks first, so that a poll with no news writes no note."""
        if not (listings and self._note.wants(self._state())):
            return self._listings.add(listings, deadline)
        known = self._listings.known(self._note.source_id, [x.source_item_id for x in listings], deadline)
        if not (unknown := [x for x in listings if x.source_item_id not in known]):
            return Added(new=0, known=len(listings))
        with self._note.writing(unknown, self._state()):
            added = self._listings.add(unknown, deadline)
        return Added(new=added.new, known=added.known + len(listings) - len(unknown))

    def supersede(self, successions: Sequence[Succession], deadline: Deadline) -> int:
        if not (successions and self._note.wants(self._state())):
            return self._listings.supersede(successions, deadline)
        with self._note.writing([new for _, new in successions], self._state()):
            return self._listings.supersede(successions, deadline)
