"""The threads that do a tick's follow-up work, beside those that run its sources."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy

from collector.engine.failures import failure_of
from collector.engine.outbox.items import Item, enqueue, wake
from collector.engine.outbox.turn import NotFree, Turn
from collector.engine.runtime import Budget, Runtime
from collector.engine.state.lease import LeaseLost
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime
from collector.model.followup import FollowUp, Kind
from collector.model.report import FollowUpReport
from collector.model.secrets import Secrets

# Of each kind, so that detail pages never keep a message waiting.
_MOST_AT_ONCE = 32
# Shares of the tick's reserve: for work that is left at its deadline, and then for recording that.
_OVERTIME, _WIND_DOWN = 0.5, 0.25
# Items come from the runs and from the earlier stages. While those are busy, a stage gathers what they bring
# for this long, so that many events make one digest.
_STAGES: dict[Kind, int] = {"detail": 0, "links": 0, "alerts": 1, "channel": 2}
_GATHERING_SECONDS = 10.0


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
            seconds = min(_GATHERING_SECONDS, self.budget.slice_seconds) if gathers else 0
            if follow_up.kind == "channel":  # the first messages go at once, and later ones ever more rarely
                seconds *= min(2 ** self._turns[follow_up] - 1, 30)
            self._fed |= {follow_up} if gathers else set()
            self._waiting.setdefault(follow_up, Deadline(seconds))
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify()

    def is_busy_with(self, follow_up: FollowUp) -> bool:
        return follow_up in self._waiting or follow_up in self._running

    def is_in_the_way(self, follow_up: FollowUp) -> bool:
        with self._changed:
            return any(x.kind == follow_up.kind and x not in self._running for x in self._waiting)

    def finish(self) -> list[FollowUpReport]:
        """Comes when no source runs any more. Waits for the work as long as the tick's time allows."""
        with self._changed:
            self._have_runs_ended = True
            self._changed.notify()
        self._end.join(self._thread)
        self.deadline.cancel()
        return self.reports()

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
            has_gathered = is_late or gathering.expired or _STAGES[follow_up.kind] == earliest
            if has_gathered and follow_up not in self._running and busy[follow_up.kind] < _MOST_AT_ONCE:
                del self._waiting[follow_up]
                self._running.add(follow_up)
                busy[follow_up.kind] += 1
                threading.Thread(
                    target=self._turn, args=[follow_up], name="collector-turn", daemon=True
                ).start()

    def _turn(self, follow_up: FollowUp) -> None:
        with self.reporting(follow_up) as report, suppress(LeaseLost, OutOfTime):
            try:
                Turn(self, follow_up, report).take(self.runtime.handler_for(follow_up.kind))
            except NotFree:  # its holder may have looked at an item before the version was written
                if follow_up in self._fed:
                    wake(self.runtime.store, follow_up, self.runtime.clock())
        with self._changed:
            self._running.remove(follow_up)
            self._turns[follow_up] += bool(report.done)
            self._changed.notify()
