"""A tick that sends tasks in place of running sources. It marks a source first, and unmarks it on failure."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.config.definition import Settings, define
from collector.connectors.registry import UnknownConnector
from collector.engine.admission import EARLINESS
from collector.engine.backlog import BATCH, Due
from collector.engine.fanout import queuing
from collector.engine.fanout.hosts import book_turns
from collector.engine.lease import is_held, update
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
    rate: timedelta | None = None

    @property
    def rated_host(self) -> str | None:
        with suppress(ValueError):
            return urlsplit(self.url).hostname if self.url and self.rate else None
        return None


class _Wish(NamedTuple):
    slot: datetime
    entry: _Entry


class _Marked(NamedTuple):
    entry: _Entry
    before: State
    tasks: list[Task]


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
        self._last_turn = self._now + min(2 * self._lookahead, longest_delay)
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
            for wishes in self._batches(pool):
                marked = list(filter(None, pool.map(self._mark, self._booked(wishes, pool))))
                if not self._send(marked, pool):
                    return

    def _batches(self, pool: ThreadPoolExecutor) -> Iterator[list[_Wish]]:
        """In order of time, which is the order in which turns are booked."""
        unread, later = iter(self._due), list[_Wish]()
        while not (self._budget.is_stopping or self._budget.is_nearly_spent):
            slots = list(islice(unread, BATCH))
            for entry in filter(None, pool.map(self._entry, [slot.source_id for slot in slots])):
                later += (_Wish(slot, entry) for slot in self._slots(entry, entry.state))
            later.sort(key=lambda wish: wish.slot)
            ready = [wish for wish in later[:BATCH] if len(slots) < BATCH or wish.slot <= slots[-1].due_at]
            if not (slots or ready):
                return
            del later[: len(ready)]
            yield ready

    def _entry(self, source_id: str) -> _Entry | None:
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
        return _Entry(report, state, definition.url, definition.settings.every, definition.rate)

    def _slots(self, entry: _Entry, state: State) -> list[datetime]:
        held = is_held(self._states, state, self._now)
        return queuing.slots_to_queue(state, entry.every, self._now, self._lookahead, is_held=held)

    def _booked(
        self, wishes: list[_Wish], pool: ThreadPoolExecutor
    ) -> list[tuple[_Entry, dict[datetime, datetime]]]:
        """For each source, when each of its slots may start."""
        by_host: dict[str | None, list[_Wish]] = defaultdict(list)
        for wish in wishes:
            by_host[wish.entry.rated_host if self._lookahead else None].append(wish)
        booked: dict[_Entry, dict[datetime, datetime]] = defaultdict(dict)
        for at_host, starts in zip(by_host.values(), pool.map(self._book, by_host.items()), strict=True):
            for wish, start in zip(at_host, starts, strict=False):
                booked[wish.entry][wish.slot] = start
            for wish in at_host[len(starts) :]:
                wish.entry.report.skip(_HOST_IS_BOOKED)
        return list(booked.items())

    def _book(self, at_host: tuple[str | None, list[_Wish]]) -> list[datetime]:
        (host, wishes), now = at_host, self._runtime.clock()
        turns = [(max(wish.slot, now), wish.entry.rate or timedelta(0)) for wish in wishes]
        if host is None:
            return [earliest if self._lookahead else now for earliest, _ in turns]
        starts = [] if host in self._booked_hosts else book_turns(self._states, host, turns, self._last_turn)
        if len(starts) < len(turns):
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
        return _Marked(entry, before, [self._task(entry, slot, starts[slot]) for slot in slots])

    def _task(self, entry: _Entry, slot: datetime, start: datetime) -> Task:
        return Task(
            id=str(uuid.uuid4()),
            url_id=entry.report.id,
            url=entry.url,
            attempt=1 + entry.state.failures + entry.state.reissues,
            created_at=self._runtime.clock(),
            correlation_id=self._run_id,
            due_at=slot,
            not_before=start,
        )

    def _send(self, marked: list[_Marked], pool: ThreadPoolExecutor) -> bool:
        """Says whether the queue is worth trying again in this tick."""
        now = self._runtime.clock()
        tasks = [task for each in marked for task in each.tasks]
        outgoing = [
            Outgoing(task, max(0, int(((task.not_before or now) - now).total_seconds()))) for task in tasks
        ]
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
        return not unsent or len(unsent) < len(tasks)
