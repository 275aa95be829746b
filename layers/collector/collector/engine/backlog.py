"""The sources that a tick has yet to run, read from the store a batch at a time."""

import threading
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from collector.engine.admission import Wanted
from collector.model.report import SourceReport
from collector.stores.protocols import Slot, States

BATCH = 100


class Job(NamedTuple):
    report: SourceReport
    wanted: Wanted


class Due:
    """The index, oldest first, with each source once. With no `until`, all that are enabled."""

    def __init__(self, states: States, until: datetime | None) -> None:
        self._states = states
        self._until = until
        self.has_enabled_sources = False
        self.next_due_at: datetime | None = None

    def __iter__(self) -> Iterator[Slot]:
        met: set[str] = set()
        for slot in self._states.schedule(self._until):
            self.has_enabled_sources = True
            if not met:
                self.next_due_at = slot.due_at
            if self._until and slot.due_at > self._until:
                return
            # A source that has run has moved ahead of where we are reading.
            if slot.source_id not in met:
                met.add(slot.source_id)
                yield slot


class Backlog:
    """Safe across threads. A source that has given way comes again after all the others."""

    def __init__(self, unread: Iterator[tuple[str, Wanted]]) -> None:
        self._unread = unread
        self._reading = threading.Lock()
        self._ready: deque[Job] = deque()
        self._again: deque[Job] = deque()
        self.reports: list[SourceReport] = []

    def read_ahead(self) -> None:
        """One is always kept ready, so that whether any wait is known without a read."""
        with self._reading:
            self._fill()

    def take(self) -> Job | None:
        with self._reading:
            self._fill()
            waiting = self._ready or self._again
            return waiting.popleft() if waiting else None

    def put_back(self, job: Job) -> None:
        self._again.append(job)

    @property
    def waiting(self) -> list[Job]:
        return [*self._ready.copy(), *self._again.copy()]

    def has_waiting(self) -> bool:
        return bool(self._ready or self._again)

    def _fill(self) -> None:
        if len(self._ready) <= 1:
            for source_id, wanted in islice(self._unread, BATCH):
                self.reports.append(report := SourceReport(source_id))
                self._ready.append(Job(report, wanted))
