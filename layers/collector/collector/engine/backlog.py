"""The sources that a tick has yet to run, read from the store a batch at a time."""

import threading
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from collector.engine import pacing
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
    """Safe across threads. A source whose host is busy stands aside, and one that gave way comes last."""

    def __init__(self, unread: Iterator[tuple[str, Wanted]]) -> None:
        self._unread = unread
        self._lock = threading.Lock()
        self._ready: deque[Job] = deque()
        self._again: deque[Job] = deque()
        self._at_hosts: dict[str, deque[Job]] = {}
        self.reports: list[SourceReport] = []

    def read_ahead(self) -> None:
        with self._lock:
            self._fill()

    def take(self) -> Job | None:
        """None also while all that are left wait for their hosts."""
        with self._lock:
            for host, jobs in self._at_hosts.items():
                if not pacing.is_busy(host):
                    if len(jobs) == 1:
                        del self._at_hosts[host]
                    return jobs.popleft()
            while self._fill():
                job = self._ready.popleft()
                likely = pacing.likely_host(job.report.id)
                if not (likely and pacing.is_busy(likely)):
                    return job
                self._at_hosts.setdefault(likely, deque()).append(job)
            return self._again.popleft() if self._again else None

    def put_back(self, job: Job) -> None:
        self._again.append(job)

    def set_aside(self, job: Job, host: str) -> None:
        with self._lock:
            self._at_hosts.setdefault(host, deque()).append(job)

    @property
    def waiting(self) -> list[Job]:
        """Takes no lock, which a read that hangs may hold."""
        queues = [self._ready, self._again, *self._at_hosts.copy().values()]
        return [job for jobs in queues for job in jobs.copy()]

    def has_waiting(self) -> bool:
        return self.needs_workers() or bool(self._at_hosts)

    def needs_workers(self) -> bool:
        """Those that wait for a host would gain nothing if a long source gave way."""
        return bool(self._ready or self._again)

    def _fill(self) -> bool:
        """One is always kept ready, so that whether any wait is known without a read."""
        if len(self._ready) <= 1:
            for source_id, wanted in islice(self._unread, BATCH):
                self.reports.append(report := SourceReport(source_id))
                self._ready.append(Job(report, wanted))
        return bool(self._ready)
