"""The threads that do a tick's follow-up work beside its runs, and one runner's turn at a follow-up."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, StoreError
from collector.model.followup import ALERTS, FollowUp, Kind
from collector.model.report import FollowUpReport
from collector.model.secrets import Secrets
from collector.model.state import FollowUpState
from collector.outbox.items import Item, ended_items, enqueue, in_order, waiting_items, wake
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.runtime.failures import failure_of
from collector.state import follow_up_transitions
from collector.state.lease import Lease, LeaseLost
from collector.state.rows import follow_up_state

# Of each kind, so that detail pages never keep a message waiting.
_MOST_AT_ONCE = 32
# Shares of the tick's reserve: for work that is left at its deadline, and then for recording that.
_OVERTIME, _WIND_DOWN = 0.5, 0.25
# Items come from the runs and from the earlier stages. While those are busy, a stage gathers what they bring
# for this long, so that many events make one digest.
_STAGES: dict[Kind, int] = {"detail": 0, "links": 0, "alerts": 1, "channel": 2}
_GATHERING_SECONDS = 10.0
# A turn reads all that waits. With more than this it gathers for longer, so that reading keeps its share.
_LONG_LIST = 5000
# An item is not begun on less of a lease, which must outlast it.
_LEAST_LEASE = timedelta(minutes=5)
# A runner that was suspended between storing an item and writing its version may wake this late.
_LATEST_WRITE = timedelta(weeks=1)
# Longer than that, since an ended item is what keeps a repeat of it from being sent.
_ENDED_ARE_KEPT = timedelta(weeks=2)


class Outbox:
    """A tick's follow-up work. Whatever fails in a turn is reported, stays due, and touches no source."""

    def __init__(self, runtime: Runtime, budget: Budget) -> None:
        self.runtime, self.budget = runtime, budget
        # A little after the tick's own, so that what a run stored at the last moment is still sent.
        self.deadline = Deadline(budget.deadline.remaining() + budget.reserve * _OVERTIME)
        self._end = Deadline(self.deadline.remaining() + budget.reserve * _WIND_DOWN)
        self._changed = threading.Condition()
        # Each with the time until which it gathers items.
        self._waiting: dict[FollowUp, Deadline] = {}
        self._running: set[FollowUp] = set()
        # Those that this tick has given work, and how many turns of each have got some done.
        self._fed: set[FollowUp] = set()
        self._turns: Counter[FollowUp] = Counter()
        self._reports: dict[FollowUp, FollowUpReport] = {}
        self._have_runs_ended = False
        self._thread = threading.Thread(target=self._supervise, name="collector-outbox", daemon=True)

    def enqueue(self, follow_up: FollowUp, items: Sequence[Item]) -> None:
        """Stores the items, and gives the follow-up a turn in this tick."""
        if items:
            enqueue(self.runtime.store, follow_up, items, self.runtime.clock())
            self.start(follow_up, gathers=True)

    def wake(self, follow_up: FollowUp) -> None:
        """Has it look at its items again, in this tick or in the one that holds it."""
        wake(self.runtime.store, follow_up, self.runtime.clock())
        self.start(follow_up, gathers=True)

    def start(self, follow_up: FollowUp, *, gathers: bool = False) -> None:
        """Gives it a turn soon. One that is having a turn gets another."""
        with self._changed:
            self._fed |= {follow_up} if gathers else set()
            self._waiting.setdefault(follow_up, self.gathering(follow_up) if gathers else Deadline(0))
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify()

    def gathering(self, follow_up: FollowUp) -> Deadline:
        """How long items that are added now may wait for others, before the list is read again."""
        seconds, report = min(_GATHERING_SECONDS, self.budget.slice_seconds), self._reports.get(follow_up)
        if follow_up.kind == "channel":  # the first messages go at once, and later ones ever more rarely
            return Deadline(seconds * min(2 ** self._turns[follow_up] - 1, 30))
        return Deadline(seconds * max(1, report.waiting / _LONG_LIST if report else 0))

    def is_busy_with(self, follow_up: FollowUp) -> bool:
        return follow_up in self._waiting or follow_up in self._running

    def keeps_others_waiting(self, follow_up: FollowUp) -> bool:
        with self._changed:
            return any(x.kind == follow_up.kind and x not in self._running for x in self._waiting)

    def close(self) -> None:
        """Waits for the work as long as the tick's time allows. Call it when no source runs any more."""
        with self._changed:
            self._have_runs_ended = True
            for follow_up in self._fed:  # a turn may have come between an item and its version's write
                self.start(follow_up)
            self._changed.notify()
        self._end.join(self._thread)
        self.deadline.cancel()

    def reports(self) -> list[FollowUpReport]:
        with self._changed:
            return [deepcopy(report) for report in self._reports.values() if report.is_worth_telling]

    @contextmanager
    def reporting(self, follow_up: FollowUp) -> Iterator[FollowUpReport]:
        """Makes a failure in the block the follow-up's error."""
        with self._changed:
            report = self._reports.setdefault(follow_up, FollowUpReport(*follow_up))
        try:
            yield report
        except Exception as error:  # noqa: BLE001 - the work stays due, and no source is touched
            report.error = failure_of(error, Secrets(str)).message

    def _supervise(self) -> None:
        stopping = None
        with self._changed:
            while not self._end.expired:
                if not (self.budget.is_stopping or self.deadline.expired):
                    self._begin_turns()
                if self._have_runs_ended and not self._running:
                    return
                if self._have_runs_ended and self.budget.is_stopping:
                    # A message that is on its way may still be recorded.
                    stopping = stopping or Deadline(min(2.0, self.budget.reserve))
                    if stopping.expired:
                        return
                self._changed.wait(POLL_SECONDS)

    def _begin_turns(self) -> None:
        busy = Counter(follow_up.kind for follow_up in self._running)
        kinds = {*busy, *(follow_up.kind for follow_up in self._waiting)}
        earliest = min(map(_STAGES.__getitem__, kinds), default=0) if self._have_runs_ended else -1
        is_late = self.budget.deadline.remaining() < self.budget.reserve
        for follow_up, gathering in list(self._waiting.items()):
            is_being_fed = follow_up.kind == "channel" and ALERTS in self._running
            has_gathered = (
                is_late or _STAGES[follow_up.kind] == earliest or (gathering.expired and not is_being_fed)
            )
            if has_gathered and follow_up not in self._running and busy[follow_up.kind] < _MOST_AT_ONCE:
                del self._waiting[follow_up]
                self._running.add(follow_up)
                busy[follow_up.kind] += 1
                threading.Thread(
                    target=self._turn, args=[follow_up], name="collector-turn", daemon=True
                ).start()

    def _turn(self, follow_up: FollowUp) -> None:
        with self.reporting(follow_up) as report, suppress(LeaseLost, OutOfTime):
            handler = self.runtime.handler_for(follow_up.kind)
            try:
                Turn(self, follow_up, report).take(handler)
            except NotFree:  # its holder may have looked at an item before the version was written
                if follow_up in self._fed:
                    wake(self.runtime.store, follow_up, self.runtime.clock())
                    with suppress(NotFree):  # a holder that let go just before has not seen the wake
                        Turn(self, follow_up, report).take(handler)
        with self._changed:
            self._running.remove(follow_up)
            self._turns[follow_up] += bool(report.done)
            self._changed.notify()


class NotFree(Exception):
    """Another runner holds the follow-up."""


class Turn:
    """What a handler is given. Its methods raise LeaseLost and StoreError, which it should let pass.

    Items that are added meanwhile get another turn. What the handler leaves waiting keeps the follow-up due.
    `deadline` reaches into the tick's reserve, for messages. Other work ends at `budget.deadline`.
    """

    def __init__(self, outbox: Outbox, follow_up: FollowUp, report: FollowUpReport) -> None:
        self.outbox, self.follow_up, self.report = outbox, follow_up, report
        self.runtime, self.budget, self.deadline = outbox.runtime, outbox.budget, outbox.deadline
        store, self._clock = self.runtime.store, self.runtime.clock
        self._stored, self._ended = waiting_items(store, follow_up), ended_items(store, follow_up)
        self._lease = Lease(self.runtime, self.budget, follow_up_state(store.states, follow_up))
        self._share, self._saved_at = Deadline(self.budget.slice_seconds), self._clock()
        self._items: dict[str, Item] = {}
        self._wakes, self._remembered, self._is_parked = -1, 0, False
        self._gathering = Deadline(0)

    def take(self, handler: Callable[["Turn"], None]) -> None:
        """Hands the waiting items to the handler, under the follow-up's lease. Raises NotFree."""
        self._lease.claim(self._admitted)
        try:
            self._read()
            with suppress(OutOfTime):
                if self._items and not self._is_paused:
                    handler(self)
            self._lease.release(self._rested)
        except Exception:
            with suppress(StoreError, LeaseLost):  # or else the lease lapses
                now = self._clock()
                self._lease.release(lambda state: follow_up_transitions.rested(state, now, now))
            raise
        finally:
            self.report.waiting = len(self._items)
        if self._lease.state.wakes != self._wakes:
            self.outbox.start(self.follow_up, gathers=not self.has_news)
        if self._remembered:
            oldest = self._clock() - _ENDED_ARE_KEPT
            self._ended.thin_out(lambda item: (item.ended_at or item.at) < oldest, self._remembered)

    @property
    def waiting(self) -> list[Item]:
        """Oldest first, and whether due or not."""
        return list(self._items.values())

    @property
    def due(self) -> list[Item]:
        now = self._clock()
        return [item for item in self._items.values() if item.due(now) <= now]

    @property
    def has_news(self) -> bool:
        """Whether added items have gathered. A handler that puts the newest first then ends its turn."""
        return self._lease.state.wakes != self._wakes and self._gathering.expired

    def check(self) -> None:
        """Comes before each item. Raises OutOfTime if this turn is over, and LeaseLost."""
        self.deadline.check()
        if self.budget.is_stopping:
            raise OutOfTime
        if self._share.expired and self.outbox.keeps_others_waiting(self.follow_up):
            self.outbox.start(self.follow_up)  # behind those that wait
            raise OutOfTime
        self.prove_the_lease()

    def prove_the_lease(self) -> None:
        if self._lease.state.has_lapsed(now := self._clock()) or now - self._saved_at > _LEAST_LEASE:
            self._save(lambda state: state)

    def finish(self, items: Sequence[Item]) -> None:
        """For items that are done. A message is remembered, since sending it again would show."""
        if self.follow_up.kind == "channel":
            self.remember(items)
        self.report.done += len(items)
        self._save(lambda state: follow_up_transitions.with_done(state, len(items)))
        self.drop(items)

    def give_up(self, items: Sequence[Item], error: str) -> None:
        self.remember([replace(item, attempts=item.attempts + 1) for item in items], error)
        self.report.given_up += len(items)
        self._save(lambda state: follow_up_transitions.with_given_up(state, len(items), self._clock()))
        self.drop(items)

    def drop(self, items: Sequence[Item]) -> None:
        """For items that need nothing, as when their listing is gone. They leave no trace."""
        self._stored.delete(item.id for item in items)
        for item in items:
            self._items.pop(item.id, None)

    def retry(self, items: Sequence[Item], error: str, wait: timedelta) -> None:
        """For items that were tried, and failed."""
        self.put_off([replace(item, attempts=item.attempts + 1, error=error) for item in items], wait)

    def put_off(self, items: Sequence[Item], wait: timedelta | None = None) -> None:
        """Stores items as they are given, and due later: by default after a wait that grows."""
        now = self._clock()
        later = {x.id: x.put_off(now, x.next_wait(now) if wait is None else wait) for x in items}
        self._stored.put(later)
        self._items |= later

    def await_the_write(self, items: Sequence[Item]) -> None:
        """For items whose versions are not stored yet. Their runner may be at work, asleep or dead."""
        now = self._clock()
        self.drop([item for item in items if item.time_tried(now) > _LATEST_WRITE])
        self.put_off([item for item in items if item.id in self._items and item.due(now) <= now])

    def pause(self, until: datetime) -> None:
        """Nothing is done before then, whatever is added: for a Retry-After, or a quota that is spent."""
        self._save(lambda state: follow_up_transitions.paused(state, until, self._clock()))

    def park(self) -> None:
        """What waits is kept, but nothing is due until it is woken: for work that the user has disabled."""
        self._is_parked = True

    def _admitted(self, state: FollowUpState) -> FollowUpState:
        state = follow_up_transitions.undamaged(state).in_the_present(self._clock())
        if self._lease.is_held_by_another(state):
            raise NotFree
        return follow_up_transitions.kept_due(state, self._clock())

    def _read(self) -> None:
        self._wakes = self._lease.state.wakes
        self._items = {item.id: item for item in in_order(self._stored)}
        if self.follow_up.kind == "channel":
            self.drop(list(self._ended.get(self._items).values()))
        self.report.waiting = len(self._items)
        self._gathering = self.outbox.gathering(self.follow_up)

    @property
    def _is_paused(self) -> bool:
        until = self._lease.state.hold_until
        return until is not None and until > self._clock()

    def remember(self, items: Sequence[Item], error: str | None = None) -> None:
        """Keeps a record that these have ended."""
        now = self._clock()
        self._ended.put({x.id: replace(x, ended_at=now, error=error, status="") for x in items})
        self._remembered += len(items)

    def _save(self, change: Callable[[FollowUpState], FollowUpState]) -> None:
        self._lease.save(change)
        self._saved_at = self._clock()

    def _rested(self, state: FollowUpState) -> FollowUpState:
        now = self._clock()
        times = [] if self._is_parked else [item.due(now) for item in self._items.values()]
        due = now if state.wakes != self._wakes else min(times, default=None)
        return follow_up_transitions.rested(state, due, now)
