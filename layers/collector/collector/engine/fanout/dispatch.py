"""A tick that sends tasks in place of running sources. It marks a source first, and unmarks it on failure."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from collector.config.definition import Settings, define
from collector.connectors.registry import UnknownConnector
from collector.engine.admission import EARLINESS
from collector.engine.backlog import BATCH, Due
from collector.engine.fanout import queuing
from collector.engine.fanout.hosts import Wish, book_turns, give_back_turns
from collector.engine.lease import is_held, update
from collector.engine.pacing import Pace, likely_host, pace_of
from collector.engine.runtime import Budget, Runtime
from collector.engine.tick import WORKERS
from collector.model.errors import ConfigError, OutOfTime, QueueError, StoreError
from collector.model.report import Failure, SourceReport, Summary
from collector.model.source import State
from collector.model.task import Task
from collector.queues.protocols import Outgoing, Queue

# Beyond the time to the next tick, which may come late.
_SLACK = timedelta(seconds=15)
_HOST_IS_BOOKED = "its host's rate is used up for now"


@dataclass(eq=False)
class _Entry:
    """A due source, as this tick knows it."""

    report: SourceReport
    state: State
    url: str | None
    every: timedelta = field(default_factory=lambda: Settings().every)
    pace: Pace | None = None


class _Slot(NamedTuple):
    slot: datetime
    entry: _Entry


class _Marked(NamedTuple):
    entry: _Entry
    before: State
    tasks: list[Task]
    first_start: datetime


class _AlreadyQueued(Exception):
    pass


class Dispatch:
    def __init__(self, runtime: Runtime, budget: Budget, queue: Queue, *, tick_every: timedelta) -> None:
        self._runtime = runtime
        self._states = runtime.store.states
        self._budget = budget
        self._queue = queue
        self._now = runtime.clock()
        longest_delay = timedelta(seconds=queue.longest_delay_seconds)
        self._lookahead = min(tick_every + _SLACK, longest_delay)
        # A queue that cannot delay gets what a host can take until the next tick, all at once.
        self._last_turn = self._now + (min(2 * self._lookahead, longest_delay) or tick_every)
        self._due = Due(self._states, self._now + max(self._lookahead, EARLINESS))
        self._booked_hosts: set[str | None] = set()
        self._reports: list[SourceReport] = []
        self._run_id = ""

    def run(self, run_id: str) -> Summary:
        """Raises StoreError. A failure of the queue is in `Summary.outage`."""
        began, self._run_id = time.monotonic(), run_id
        with suppress(OutOfTime):  # what is left is still due
            self._budget.deadline.call(self._dispatch)
        return Summary(
            run_id=run_id,
            duration_ms=round((time.monotonic() - began) * 1000),
            sources=[deepcopy(report) for report in list(self._reports) if report.outcome],
            has_enabled_sources=self._due.has_enabled_sources,
            next_due_at=self._due.next_due_at,
        )

    def _dispatch(self) -> None:
        with ThreadPoolExecutor(WORKERS, "collector-dispatch") as pool:
            for wanted in self._batches(pool):
                marked = list(filter(None, pool.map(self._mark, self._booked(wanted, pool))))
                if not self._send(marked, pool):
                    return

    def _batches(self, pool: ThreadPoolExecutor) -> Iterator[list[_Slot]]:
        """In order of time, which is the order in which turns are booked."""
        unread, later = iter(self._due), list[_Slot]()
        while not (self._budget.is_stopping or self._budget.is_nearly_spent):
            slots = list(islice(unread, BATCH))
            for entry in filter(None, pool.map(self._entry, [slot.source_id for slot in slots])):
                later += (_Slot(slot, entry) for slot in self._slots(entry, entry.state))
            later.sort(key=lambda each: each.slot)
            ready = [each for each in later[:BATCH] if len(slots) < BATCH or each.slot <= slots[-1].due_at]
            if not (slots or ready):
                return
            del later[: len(ready)]
            yield ready

    def _entry(self, source_id: str) -> _Entry | None:
        if likely_host(source_id) in self._booked_hosts:
            return None
        state, source = self._states.get(source_id), self._runtime.store.sources.get(source_id)
        if state is None or source is None or not source.enabled:
            return None
        self._reports.append(report := SourceReport(source_id))
        try:
            definition = define(source, self._runtime.registry)
        except UnknownConnector as error:
            report.skip(str(error))
            return None
        except ConfigError:  # its worker records that as its failure
            return _Entry(report, state, None)
        return _Entry(report, state, definition.url, definition.settings.every, pace_of(definition))

    def _slots(self, entry: _Entry, state: State) -> list[datetime]:
        held = is_held(self._states, state, self._now)
        return queuing.slots_to_queue(state, entry.every, self._now, self._lookahead, is_held=held)

    def _booked(
        self, wanted: list[_Slot], pool: ThreadPoolExecutor
    ) -> list[tuple[_Entry, dict[datetime, datetime]]]:
        """For each source, when each of its slots may start."""
        by_host: dict[str | None, list[_Slot]] = defaultdict(list)
        for each in wanted:
            if each.slot in self._slots(each.entry, each.entry.state):  # an earlier batch may have covered it
                by_host[each.entry.pace.host if each.entry.pace else None].append(each)
        booked: dict[_Entry, dict[datetime, datetime]] = defaultdict(dict)
        for at_host, starts in zip(by_host.values(), pool.map(self._book, by_host.items()), strict=True):
            for each, start in zip(at_host, starts, strict=False):
                if start:
                    booked[each.entry][each.slot] = start
            for each in at_host[len(starts) :]:
                each.entry.report.skip(_HOST_IS_BOOKED)
        return list(booked.items())

    def _book(self, at_host: tuple[str | None, list[_Slot]]) -> Sequence[datetime | None]:
        (host, wanted), now = at_host, self._runtime.clock()
        wishes = [
            Wish(
                entry.report.id,
                max(slot, now) if self._lookahead else now,
                entry.pace.gap if entry.pace else timedelta(0),
            )
            for slot, entry in wanted
        ]
        if host is None:
            return [wish.earliest for wish in wishes]
        starts = [] if host in self._booked_hosts else book_turns(self._states, host, wishes, self._last_turn)
        if len(starts) < len(wishes):
            self._booked_hosts.add(host)
        return starts

    def _mark(self, booked: tuple[_Entry, dict[datetime, datetime]]) -> _Marked | None:
        entry, starts = booked
        before, slots = entry.state, list[datetime]()

        def mark(state: State) -> State:
            nonlocal before, slots
            before, slots = state, [slot for slot in self._slots(entry, state) if slot in starts]
            if not slots:  # by another scheduler
                raise _AlreadyQueued
            return queuing.queued(state, slots, starts[slots[-1]])

        try:
            entry.state = update(self._states, entry.state, mark)
        except _AlreadyQueued:
            return None
        return _Marked(
            entry, before, [self._task(entry, slot, starts[slot]) for slot in slots], starts[slots[0]]
        )

    def _task(self, entry: _Entry, slot: datetime, start: datetime) -> Task:
        return Task(
            id=str(uuid.uuid4()),
            url_id=entry.report.id,
            url=entry.url,
            attempt=1 + entry.state.failures + entry.state.reissues,
            created_at=self._runtime.clock(),
            correlation_id=self._run_id,
            due_at=slot,
            not_before=start if self._lookahead else None,
        )

    def _send(self, marked: list[_Marked], pool: ThreadPoolExecutor) -> bool:
        """Says whether the queue is worth trying again in this tick."""
        now = self._runtime.clock()
        tasks = [task for each in marked for task in each.tasks]
        waits = (((task.not_before or now) - now).total_seconds() for task in tasks)
        outgoing = [Outgoing(task, max(0, int(wait))) for task, wait in zip(tasks, waits, strict=True)]
        try:
            unsent = self._queue.send(outgoing) if outgoing else {}
        except QueueError as error:
            unsent = {task.id: str(error) for task in tasks}

        def settle(each: _Marked) -> None:
            entry, reasons = each.entry, [unsent[task.id] for task in each.tasks if task.id in unsent]
            entry.report.outcome, entry.report.reason = (
                "error" if reasons or entry.report.error else "queued",
                None,
            )
            if reasons:
                entry.report.error, after = Failure("queue", reasons[0]), entry.state
                with suppress(StoreError):  # the task then counts as lost
                    entry.state = update(
                        self._states, after, lambda state: queuing.unqueued(state, each.before, after)
                    )

        list(pool.map(settle, marked))
        if not unsent or len(unsent) < len(tasks):
            return True
        latest_first = sorted(marked, key=lambda each: each.first_start, reverse=True)
        for host, first in {
            each.entry.pace.host: each.first_start for each in latest_first if each.entry.pace
        }.items():
            give_back_turns(self._states, host, first)
        return False
