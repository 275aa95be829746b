"""One runner's turn at a follow-up: it holds the lease, and records what becomes of each item."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Protocol

from msgspec.structs import replace

from collector.engine.followups.worklist import Item, WorkList, edit_list, marks_in, wake
from collector.engine.runtime import Budget, Runtime
from collector.engine.state import follow_up_transitions, transitions
from collector.engine.state.lease import Lease, LeaseLost, state_of
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, StoreError
from collector.model.followup import FollowUp
from collector.model.report import FollowUpReport
from collector.model.source import State

# So many keep a state within one write unit.
_MOST_MARKS = 40
# An item is not begun on less of a lease, which must outlast it.
_LEAST_LEASE = timedelta(minutes=5)


class NotFree(Exception):
    """Another runner holds the follow-up, and will do whatever is added to it."""


class Colleagues(Protocol):
    """The other follow-up work of a tick."""

    runtime: Runtime
    budget: Budget
    # A little after the tick's own, so that what a run stored at the last moment is still sent.
    deadline: Deadline

    def start(self, follow_up: FollowUp) -> None: ...

    def is_in_the_way(self, follow_up: FollowUp) -> bool: ...


def claimed_lease(runtime: Runtime, budget: Budget, follow_up: FollowUp) -> Lease:
    """Raises NotFree."""
    lease = Lease(runtime, budget, state_of(runtime.store.states, follow_up.id))

    def admit(state: State) -> State:
        state = transitions.in_the_present(follow_up_transitions.undamaged(state), runtime.clock())
        if lease.is_held_by_another(state):
            raise NotFree
        return follow_up_transitions.kept_due(state, runtime.clock())

    lease.claim(admit)
    return lease


class Work:
    """What a handler is given. Its methods raise LeaseLost and StoreError, which it should let pass.

    A handler is called again if items are added meanwhile. What it leaves waiting keeps the follow-up due.
    `deadline` reaches into the tick's reserve, for messages. Other work ends at `budget.deadline`.
    """

    def __init__(self, crew: Colleagues, follow_up: FollowUp, report: FollowUpReport) -> None:
        """Raises NotFree."""
        self._crew, self._follow_up, self.name, self.report = crew, follow_up, follow_up.name, report
        self.runtime, self.budget, self.deadline = crew.runtime, crew.budget, crew.deadline
        self._lease = claimed_lease(crew.runtime, crew.budget, follow_up)
        self._share, self._saved_at = Deadline(crew.budget.slice_seconds), crew.runtime.clock()
        self._list, self._wakes, self._is_parked = WorkList(), -1, False
        self._passed_to: set[FollowUp] = set()

    def do(self, handler: Callable[["Work"], None]) -> None:
        """Calls the handler until nothing more is added, and then lets go of the lease."""
        try:
            while self.has_news:
                self._wakes = self._lease.state.wakes
                self._edit(lambda listed: listed)
                if self.waiting and not self._is_paused:
                    handler(self)
                self._edit(lambda listed: listed)
                self._lease.release_unless(lambda state: state.wakes != self._wakes, self._rested)
        except OutOfTime:
            self._lease.release(self._rested)
        except Exception:
            with suppress(StoreError, LeaseLost):  # or else the lease lapses
                now = self.runtime.clock()
                self._lease.release(lambda state: follow_up_transitions.rested(state, now, now))
            raise
        finally:
            self.report.waiting = len(self.waiting)
            for follow_up in self._passed_to:  # only now, so that each gets all of it at once
                self._crew.start(follow_up)

    @property
    def waiting(self) -> list[Item]:
        """Oldest first, and whether due or not."""
        done = marks_in(self._lease.state)
        return [item for item in self._list.waiting if item.mark not in done]

    @property
    def due(self) -> list[Item]:
        now = self.runtime.clock()
        return [item for item in self.waiting if _due_time(item, now) <= now]

    @property
    def has_news(self) -> bool:
        """Whether items were added. A handler that puts the newest first returns, and is called again."""
        return self._lease.state.wakes != self._wakes

    def check(self) -> None:
        """Comes before each item. Raises OutOfTime if this turn is over, and LeaseLost."""
        self.deadline.check()
        if self.budget.is_stopping:
            raise OutOfTime
        if self._share.expired and self._crew.is_in_the_way(self._follow_up):
            self._crew.start(self._follow_up)  # behind those that wait
            raise OutOfTime
        now, state = self.runtime.clock(), self._lease.state
        if transitions.has_lapsed(state, now) or now - self._saved_at > _LEAST_LEASE:
            self._save(lambda state: state)

    def finish(self, items: Sequence[Item]) -> None:
        self.report.done += len(items)
        marks = {item.mark for item in items}
        if len(marks_in(self._lease.state) | marks) <= _MOST_MARKS:
            self._save(lambda state: follow_up_transitions.with_marks(state, marks_in(state) | marks))
        else:
            self._edit(lambda listed: listed.with_done(marks, self.runtime.clock()))

    def drop(self, items: Sequence[Item]) -> None:
        """For items that need nothing, as when their listing is gone. They leave no trace."""
        ids = {item.id for item in items}
        self._edit(lambda listed: listed.without(lambda item: item.id in ids))

    def retry(self, items: Sequence[Item], error: str, at: datetime, *, were_tried: bool = True) -> None:
        now = self.runtime.clock()
        later = [
            replace(x, attempts=x.attempts + were_tried, failing_since=x.failing_since or now) for x in items
        ]
        self._edit(lambda listed: listed.with_changed(replace(x, due_at=at, error=error) for x in later))

    def give_up(self, items: Sequence[Item], error: str) -> None:
        ids = {item.id for item in items}
        self._edit(lambda listed: listed.with_given_up(ids, error, self.runtime.clock()))
        self.report.given_up += len(items)

    def pause(self, until: datetime) -> None:
        """Nothing is done before then, whatever is added: for a Retry-After, or a quota that is spent."""
        self._save(lambda state: follow_up_transitions.paused(state, until, self.runtime.clock()))

    def park(self) -> None:
        """What waits is kept, but nothing is due until it is woken: for work that the user has disabled."""
        self._is_parked = True

    def pass_on(self, follow_up: FollowUp, items: Sequence[Item]) -> None:
        """Gives items to a later step. If the last such call is repeated after a crash, it adds nothing."""

        def add(listed: WorkList) -> WorkList:
            # Between reading the list and swapping it, so that a runner that wakes late adds nothing.
            if transitions.has_lapsed(self._lease.state, self.runtime.clock()):
                raise LeaseLost
            return listed.with_added(items, remembers=True)

        edit_list(self.runtime.store.archive, follow_up, add)
        wake(self.runtime.store, follow_up, self.runtime.clock())
        self._passed_to.add(follow_up)

    @property
    def _is_paused(self) -> bool:
        until = self._lease.state.hold_until
        return until is not None and until > self.runtime.clock()

    def _save(self, change: Callable[[State], State]) -> None:
        self._lease.save(change)
        self._saved_at = self.runtime.clock()

    def _edit(self, edit: Callable[[WorkList], WorkList]) -> None:
        """Also moves the marks of what is done from the state to the list."""
        marks, now = marks_in(self._lease.state), self.runtime.clock()
        self._list = edit_list(
            self.runtime.store.archive, self._follow_up, lambda listed: edit(listed.with_done(marks, now))
        )
        if marks:
            self._save(lambda state: follow_up_transitions.with_marks(state, set()))

    def _rested(self, state: State) -> State:
        now = self.runtime.clock()
        times = [] if self._is_parked else [_due_time(item, now) for item in self.waiting]
        due = now if state.wakes != self._wakes else min(times, default=None)
        return follow_up_transitions.rested(state, due, now)


def _due_time(item: Item, now: datetime) -> datetime:
    """No retry is put off for over a day, so a later time comes from a clock that was ahead."""
    return item.due_at if item.due_at and item.due_at - now <= timedelta(days=1) else now
