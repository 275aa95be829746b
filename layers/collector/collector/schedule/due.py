"""The sources that a tick is to run, read from the store a batch at a time."""

import threading
import time
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from itertools import islice, takewhile

from collector.collect.job import Job, Wanted
from collector.http.hosts import Hosts
from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.model.followup import FollowUp, follow_up_of
from collector.model.report import SourceReport, Summary
from collector.model.times import CLOCK_SKEW
from collector.state.rows import mend_clock_damage
from collector.stores.protocols import Slot, States

BATCH = 100


class Due:
    """The due sources, oldest first and each once. With no `until`, all that are enabled.

    Follow-ups share the index. Each that is due by now goes to `on_follow_up` as it is met.
    """

    def __init__(
        self, states: States, now: datetime, until: datetime | None, on_follow_up: Callable[[FollowUp], None]
    ) -> None:
        self._states, self._now, self._until, self._on_follow_up = states, now, until, on_follow_up
        self._has_any = self._has_mended = False
        self._next_due_at: datetime | None = None
        self._began = time.monotonic()

    def summary(self, run_id: str, reports: list[SourceReport], *, was_read: bool = True) -> Summary:
        """The summary of the tick that asked. Reports are copied, since an abandoned run may yet wake."""
        return Summary(
            run_id=run_id,
            duration_ms=round((time.monotonic() - self._began) * 1000),
            sources=[deepcopy(report) for report in list(reports) if report.outcome],
            has_enabled_sources=self._has_any or not was_read,
            next_due_at=self._next_due_at,
        )

    def __iter__(self) -> Iterator[Slot]:
        met: set[str] = set()
        for slot in self._states.schedule(self._until):
            self._has_any = True
            is_a_follow_up = self._is_a_follow_up(slot)
            if not (met or is_a_follow_up):
                self._next_due_at = slot.due_at
            if self._until and slot.due_at > self._until:
                if slot.due_at > self._until + CLOCK_SKEW and self._needs_mending(slot):
                    self._has_mended = True
                    mend_clock_damage(self._states, self._states.all(), self._now)
                    yield from (slot for slot in self if slot.source_id not in met)
                return
            # A source that has run has moved ahead of where we are reading.
            if not is_a_follow_up and slot.source_id not in met:
                met.add(slot.source_id)
                yield slot

    def find_follow_ups(self) -> None:
        """Finds them for a tick that is told which sources to run. If it cannot look, they stay due."""
        with suppress(StoreError):
            for slot in takewhile(lambda slot: slot.due_at <= self._now, self._states.schedule(self._now)):
                self._is_a_follow_up(slot)

    def _is_a_follow_up(self, slot: Slot) -> bool:
        if (follow_up := follow_up_of(slot.source_id)) and slot.due_at <= self._now:
            self._on_follow_up(follow_up)
        return follow_up is not None

    def _needs_mending(self, slot: Slot) -> bool:
        """Whether a wrong clock has set this due time.

        It takes one read, since a month's wait for a quota must not have every tick read every state.
        """
        state = None if self._has_mended else self._states.get(slot.source_id)
        return state is not None and state.in_the_present(self._now) != state


class Backlog:
    """The jobs still to do, for all workers. One whose host is busy waits, and one that gave way is last."""

    def __init__(self, unread: Iterator[tuple[str, Wanted]], hosts: Hosts, patience: Deadline) -> None:
        """Suspects come last, or once `patience` has run out, since one may kill the process."""
        self._unread, self._hosts, self._patience = unread, hosts, patience
        self._apart: list[tuple[int, Job]] = []
        self._taken: list[Job] = []
        self._lock = threading.Lock()
        self._ready: deque[Job] = deque()
        self._again: deque[Job] = deque()
        self._at_hosts: dict[str, deque[Job]] = {}
        # By host: the last job that left its queue, and how many runs the pacer had answered by then.
        self._askers: dict[str, tuple[Job, int]] = {}
        self.reports: list[SourceReport] = []

    def read_ahead(self) -> None:
        with self._lock:
            self._fill()

    def take(self) -> Job | None:
        """The next job, which is `done` afterwards. None also while all that are left must wait."""
        with self._lock:
            if self._apart and any(job.is_apart for job in self._taken):
                return None
            job = None if self._apart and self._patience.expired else self._next_ordinary()
            if job is None and self._apart and (self._patience.expired or not self._taken):
                job = self._apart.pop(0)[1]
            self._taken += [job] if job else []
            return job

    def done(self, job: Job) -> None:
        with self._lock:
            self._taken.remove(job)

    def _next_ordinary(self) -> Job | None:
        for host, jobs in self._at_hosts.items():
            if not (self._is_being_asked(host) or self._hosts.pacer.is_busy(host)):
                if len(jobs) == 1:
                    del self._at_hosts[host]
                self._askers[host] = jobs[0], self._hosts.pacer.runs_answered(host)
                return jobs.popleft()
        while self._fill():
            job = self._ready.popleft()
            likely = self._hosts.of_sources.get(job.report.id)
            if not (likely and (likely in self._at_hosts or self._hosts.pacer.is_busy(likely))):
                return job
            self._at_hosts.setdefault(likely, deque()).append(job)
        return self._again.popleft() if self._again else None

    def _is_being_asked(self, host: str) -> bool:
        """Jobs ask one at a time, since each that is turned away has cost two reads of the store."""
        job, answered = self._askers.get(host, (None, 0))
        return answered == self._hosts.pacer.runs_answered(host) and job in self._taken

    def put_back(self, job: Job) -> None:
        self._again.append(job)

    def set_apart(self, job: Job, stalls: int) -> None:
        """Those that have died least often go first."""
        with self._lock:
            insort(self._apart, (stalls, job._replace(is_apart=True)), key=lambda each: each[0])

    def set_aside(self, job: Job, host: str) -> None:
        with self._lock:
            self._at_hosts.setdefault(host, deque()).append(job)

    @property
    def waiting(self) -> list[Job]:
        """Takes no lock, which a read that hangs may hold."""
        queues = [self._ready, self._again, *self._at_hosts.copy().values()]
        return [job for jobs in queues for job in jobs.copy()] + [job for _, job in self._apart.copy()]

    def has_waiting(self) -> bool:
        return self.needs_workers() or bool(self._at_hosts)

    def needs_workers(self) -> bool:
        """Those that wait for a host would gain nothing if a long source gave way."""
        return bool(self._ready or self._again or self._apart)

    def _fill(self) -> bool:
        """One is always kept ready, so that whether any wait is known without a read."""
        if len(self._ready) <= 1:
            for source_id, wanted in islice(self._unread, BATCH):
                self.reports.append(report := SourceReport(source_id))
                self._ready.append(Job(report, wanted))
        return bool(self._ready)
