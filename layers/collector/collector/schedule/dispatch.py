"""A tick that sends tasks to a queue in place of running sources."""

import math
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from collector.config.definition import define
from collector.config.settings import Settings
from collector.connectors.registry import UnknownConnector
from collector.model.cron import Cadence
from collector.model.errors import ConfigError, OutOfTime, QueueError, StoreError
from collector.model.followup import FollowUp
from collector.model.report import Failure, FollowUpReport, SourceReport, Summary
from collector.model.state import SourceState
from collector.model.task import Task
from collector.model.written_keys import masked
from collector.outbox.dispatcher import Outbox
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.due import BATCH, Due
from collector.schedule.queues.protocols import Outgoing, Queue
from collector.schedule.tick import WORKERS
from collector.state import follow_up_transitions, transitions
from collector.state.bookings import HostBookings, StartRequest
from collector.state.lease import is_held
from collector.state.rows import follow_up_state, state_of, update
from collector.state.slots import EARLINESS, is_due, slots_to_queue
from collector.stores.throttling import when_admitted

# Beyond the time to the next tick, which may come late.
_SLACK = timedelta(seconds=15)
_PATIENCE_WITH_A_FOLLOW_UP = timedelta(minutes=2)
# A worker may as well wait this many seconds as start nearly a second late.
_MOMENT = 0.1
_HOST_IS_BOOKED = "its host's rate is used up for now"


@dataclass(eq=False)
class _DueSource:
    """A due source, as this tick knows it."""

    report: SourceReport
    state: SourceState
    url: str | None
    every: Cadence = field(default_factory=lambda: Settings().every)
    host: str | None = None
    gap: timedelta = timedelta(0)


class _DueSlot(NamedTuple):
    """One of the times at which a source is due."""

    slot: datetime
    due: _DueSource


class _Marked(NamedTuple):
    """A source that is marked as queued, with its tasks and its state before that."""

    due: _DueSource
    before: SourceState
    tasks: list[Task]
    first_start: datetime


class _AlreadyQueued(Exception):
    """Another scheduler came first."""


class Dispatch:
    """For each batch of due slots: book their starts, mark their sources as queued, and send the tasks.

    Marking comes first, so that two schedulers do not both send. It is undone if the send fails.

    With `hands_off`, the consumers are the user's own and never write to the store, so a task that the queue
    has confirmed is recorded as the source's run.
    """

    def __init__(
        self,
        runtime: Runtime,
        budget: Budget,
        queue: Queue,
        *,
        tick_every: timedelta,
        hands_off: bool = False,
    ) -> None:
        self._hands_off = hands_off
        self._runtime, self._budget, self._queue = runtime, budget, queue
        self._states, self._bookings = runtime.store.states, HostBookings(runtime.store.states)
        self._now = runtime.clock()
        longest_delay = timedelta(seconds=queue.longest_delay_seconds)
        self._lookahead = min(tick_every + _SLACK, longest_delay)
        # A queue that cannot delay gets what a host can take until the next tick, all at once.
        self._last_start = self._now + (min(2 * self._lookahead, longest_delay) or tick_every)
        self._follow_ups: list[FollowUp] = []
        until = self._now + max(self._lookahead, EARLINESS)
        self._due = Due(self._states, self._now, until, self._follow_ups.append)
        self._booked_hosts: set[str | None] = set()
        self._reports: list[SourceReport] = []
        self._run_id = ""

    def run(self, run_id: str) -> Summary:
        """Raises StoreError. A failure of the queue is in `Summary.outage`."""
        self._run_id = run_id
        with suppress(OutOfTime):  # what is left is still due
            self._budget.deadline.call(self._dispatch)
        follow_ups = self._do_follow_ups() if self._hands_off else []
        return replace(self._due.summary(run_id, self._reports), follow_ups=follow_ups)

    def _do_follow_ups(self) -> list[FollowUpReport]:
        """Does the due follow-ups here, since the user's consumers would take them for sources."""
        with closing(Outbox(self._runtime, self._budget)) as outbox:
            for follow_up in dict.fromkeys(self._follow_ups):
                outbox.start(follow_up)
        return outbox.reports()

    def _dispatch(self) -> None:
        with ThreadPoolExecutor(WORKERS, "collector-dispatch") as pool:
            for wanted in self._batches(pool):
                marked = list(filter(None, pool.map(self._mark, self._booked(wanted, pool))))
                if not self._send(marked, pool):
                    return
            if not self._hands_off:
                self._send_follow_ups(pool)

    def _send_follow_ups(self, pool: ThreadPoolExecutor) -> None:
        """Sends a task for each due follow-up.

        Workers do them, since they have the secrets. A repeat does no harm, so marking comes last.
        """
        now, states = self._runtime.clock(), self._states
        due = [
            state
            for state in pool.map(partial(follow_up_state, states), set(self._follow_ups))
            if state.next_run_at and not is_held(states, state, now)
            if not (state.task_sent_at and abs(now - state.task_sent_at) < _PATIENCE_WITH_A_FOLLOW_UP)
        ]
        tasks = [
            Task(id=str(uuid.uuid4()), url_id=state.id, created_at=now, correlation_id=self._run_id)
            for state in due
        ]
        unsent = self._send_tasks(tasks, now)  # they are still due
        for state, task in zip(due, tasks, strict=True):
            if task.id not in unsent and not state.damage:
                update(states, state, lambda state: follow_up_transitions.sent_as_a_task(state, now))

    def _batches(self, pool: ThreadPoolExecutor) -> Iterator[list[_DueSlot]]:
        """The slots that need tasks, in order of time, since their starts are booked in that order."""
        unread, later = iter(self._due), list[_DueSlot]()
        while not (self._budget.is_stopping or self._budget.is_nearly_spent):
            slots = list(islice(unread, BATCH))
            for due in filter(None, pool.map(self._read, [slot.source_id for slot in slots])):
                later += (_DueSlot(slot, due) for slot in self._slots(due, due.state))
            later.sort(key=lambda each: each.slot)
            ready = [each for each in later[:BATCH] if len(slots) < BATCH or each.slot <= slots[-1].due_at]
            if not (slots or ready):
                return
            del later[: len(ready)]
            yield ready

    def _read(self, source_id: str) -> _DueSource | None:
        if self._runtime.hosts.of_sources.get(source_id) in self._booked_hosts:
            return None
        state, source = state_of(self._states, source_id), self._runtime.store.sources.get(source_id)
        if not state.is_stored or source is None or not source.enabled:
            return None
        self._reports.append(report := SourceReport(source_id))
        if state.damage:
            report.outcome, report.error = "error", Failure("config", state.damage)
            return None
        try:
            definition = define(source, self._runtime.registry)
        except UnknownConnector as error:
            report.skip(str(error))
            return None
        except ConfigError as error:
            if not self._hands_off:  # its worker records that as its failure
                return _DueSource(report, state, None)
            self._fail(report, state, Failure("config", str(error)))
            return None
        self._runtime.hosts.note_source(source_id, host := definition.paced_host)
        gap = definition.rate or timedelta(0)
        return _DueSource(report, state, definition.url, definition.settings.cadence, host, gap)

    def _fail(self, report: SourceReport, known: SourceState, failure: Failure) -> None:
        def failed(state: SourceState) -> SourceState:
            after = transitions.failed(state, failure, Settings(), self._now, self._now)
            return transitions.ended(state, after, known.applied)

        if is_due(known, self._now) and not is_held(self._states, known, self._now):
            update(self._states, known, failed)
            report.outcome, report.error = "error", failure

    def _slots(self, due: _DueSource, state: SourceState) -> list[datetime]:
        held = is_held(self._states, state, self._now)
        return slots_to_queue(state, due.every, self._now, self._lookahead, is_held=held)

    def _booked(
        self, wanted: list[_DueSlot], pool: ThreadPoolExecutor
    ) -> list[tuple[_DueSource, dict[datetime, datetime]]]:
        """For each source, when each of its slots may start."""
        by_host: dict[str | None, list[_DueSlot]] = defaultdict(list)
        for each in wanted:
            if each.slot in self._slots(each.due, each.due.state):  # an earlier batch may have covered it
                by_host[each.due.host].append(each)
        booked: dict[_DueSource, dict[datetime, datetime]] = defaultdict(dict)
        for at_host, starts in zip(by_host.values(), pool.map(self._book, by_host.items()), strict=True):
            for each, start in zip(at_host, starts, strict=False):
                if start:
                    booked[each.due][each.slot] = start
            for each in at_host[len(starts) :]:
                each.due.report.skip(_HOST_IS_BOOKED)
        return list(booked.items())

    def _book(self, at_host: tuple[str | None, list[_DueSlot]]) -> Sequence[datetime | None]:
        (host, wanted), now = at_host, self._runtime.clock()
        requests = [
            StartRequest(due.report.id, max(slot, now) if self._lookahead else now, due.gap)
            for slot, due in wanted
        ]
        if host is None:
            return [request.earliest for request in requests]
        if host in self._booked_hosts:
            return []
        starts = self._bookings.book_starts(host, requests, now, self._last_start)
        if len(starts) < len(requests):
            self._booked_hosts.add(host)
        return starts

    def _mark(self, booked: tuple[_DueSource, dict[datetime, datetime]]) -> _Marked | None:
        due, starts = booked
        before, slots = due.state, list[datetime]()

        def mark(state: SourceState) -> SourceState:
            nonlocal before, slots
            before, slots = state, [slot for slot in self._slots(due, state) if slot in starts]
            if not slots:  # by another scheduler
                raise _AlreadyQueued
            return transitions.queued(state, slots, starts[slots[-1]])

        try:
            due.state = update(self._states, due.state, mark)
        except _AlreadyQueued:
            return None
        return _Marked(due, before, [self._task(due, slot, starts[slot]) for slot in slots], starts[slots[0]])

    def _task(self, due: _DueSource, slot: datetime, start: datetime) -> Task:
        return Task(
            id=str(uuid.uuid4()),
            url_id=due.report.id,
            url=due.url and masked(due.url),
            attempt=1 + due.state.streak.runs + due.state.task.reissues,
            created_at=self._runtime.clock(),
            correlation_id=self._run_id,
            due_at=slot,
            not_before=start if self._lookahead else None,
        )

    def _send_tasks(self, tasks: list[Task], now: datetime) -> dict[str, str]:
        """Returns the reason for each task id that the queue did not confirm."""
        waits = (((task.not_before or now) - now).total_seconds() for task in tasks)
        # Rounded up, since a worker would be paid to wait out the rest of a second.
        delays = (min(max(0, math.ceil(wait - _MOMENT)), self._queue.longest_delay_seconds) for wait in waits)
        try:
            return self._queue.send(list(map(Outgoing, tasks, delays))) if tasks else {}
        except QueueError as error:
            return {task.id: str(error) for task in tasks}

    def _send(self, marked: list[_Marked], pool: ThreadPoolExecutor) -> bool:
        """Says whether the queue is worth trying again in this tick."""
        now, tasks = self._runtime.clock(), [task for each in marked for task in each.tasks]
        unsent = self._send_tasks(tasks, now)

        def settle(each: _Marked) -> None:
            due, reasons = each.due, [unsent[task.id] for task in each.tasks if task.id in unsent]
            due.report.outcome = "error" if reasons or due.report.error else "queued"
            due.report.reason = None
            after, confirmed = due.state, [task for task in each.tasks if task.id not in unsent]
            if reasons:
                due.report.error = Failure("queue", reasons[0])
                with suppress(StoreError):  # the task then counts as lost
                    due.state = update(
                        self._states, after, lambda state: transitions.unqueued(state, each.before, after)
                    )
            if confirmed and self._hands_off:
                self._hand_off(due, after, confirmed[-1])

        list(pool.map(settle, marked))
        if not unsent or len(unsent) < len(tasks):
            return True
        latest_first = sorted(marked, key=lambda each: each.first_start, reverse=True)
        for host, each in {each.due.host: each for each in latest_first}.items():
            if host:
                self._bookings.give_back_starts(host, after=each.first_start - each.due.gap, now=now)
        return False

    def _hand_off(self, due: _DueSource, sent: SourceState, task: Task) -> None:
        """Records a confirmed task as the source's run.

        If the store fails here, the task counts as lost and is sent again: twice rather than never.
        """
        now = self._runtime.clock()
        slot, start = task.due_at or now, max(now, task.not_before or now)

        def record(state: SourceState) -> SourceState:
            return transitions.handed_off(state, sent, slot, start, due.every, now)

        due.state = when_admitted(lambda: update(self._states, due.state, record), self._budget.deadline)
