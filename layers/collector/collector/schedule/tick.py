"""One tick: run the sources that are due side by side, and be done in time."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from collector.collect.job import HostIsBusy, IsSuspect, Job, Wanted
from collector.collect.run import STORE_IS_SILENT, Run
from collector.config.names import named_sources
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, StoreError, Throttled
from collector.model.followup import follow_up_of
from collector.model.report import Failure, SourceReport, Summary
from collector.model.task import Task
from collector.outbox.dispatcher import Outbox
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.due import Backlog, Due
from collector.state.slots import EARLINESS

WORKERS = 32
# Why a source that was read was never started.
UNREACHED = (OUT_OF_TIME, INTERRUPTED, STORE_FAILED) = ("out of time", "interrupted", "the store failed")
# Shares of the reserve: for runs to stop by themselves, then to close those that have not.
_WIND_DOWN, _CLEAN_UP = 0.6, 0.25
_LONGEST_WIND_DOWN_WHEN_CANCELLED = 2.0
# A worker waits for a task that comes a little early. Any more is a clock that is wrong.
_LONGEST_WAIT_FOR_A_START = 2.0
_LONGEST_WAIT_OF_A_SUSPECT = 60.0


class Tick:
    """Runs sources in worker threads. The calling thread only supervises, so no hang can delay it."""

    def __init__(
        self,
        runtime: Runtime,
        budget: Budget,
        *,
        only: Sequence[str] = (),
        force: bool = False,
        tasks: Sequence[Task] = (),
        after_each: Callable[[SourceReport], None] = lambda report: None,
    ) -> None:
        self._runtime, self._budget, self._after_each = runtime, budget, after_each
        now = runtime.clock()
        self._outbox = Outbox(runtime, budget)
        self._due = Due(runtime.store.states, now, None if force else now + EARLINESS, self._outbox.start)
        self._reads_the_index = not (only or tasks)
        wanted = Wanted(forced_at=now if force else None)
        patience = Deadline(min(budget.working_seconds / 2, _LONGEST_WAIT_OF_A_SUSPECT))
        self._backlog = Backlog(self._wanted(only, tasks, wanted), runtime.hosts, patience)
        self._running: dict[threading.Thread, Run] = {}
        self._fault: BaseException | None = None

    @property
    def reports(self) -> list[SourceReport]:
        """Filled in as the sources run, for whoever shows progress."""
        return list(self._backlog.reports)

    @property
    def pages_fetched(self) -> int:
        """The detail pages so far, also for whoever shows progress."""
        return sum(report.done for report in self._outbox.reports() if report.kind == "detail")

    def run(self, run_id: str) -> Summary:
        """Raises StoreError if nothing could start. A later failure is in `Summary.outage`."""
        with closing(self._outbox):
            self._read_first_batch()
            workers = [
                threading.Thread(target=self._work, name="collector-worker", daemon=True)
                for _ in self.reports[:WORKERS]
            ]
            for worker in workers:
                worker.start()
            self._supervise(workers)
        if self._fault and not isinstance(self._fault, StoreError):
            raise self._fault
        for job in self._backlog.waiting:
            job.report.skip(
                STORE_FAILED if self._fault else INTERRUPTED if self._budget.is_stopping else OUT_OF_TIME
            )
        was_read = self._reads_the_index and not self._budget.is_stopping
        summary = self._due.summary(run_id, self.reports, was_read=was_read)
        if self._fault and not summary.outage:  # in reading the index, so no source's report tells of it
            raise self._fault
        return replace(summary, follow_ups=self._outbox.reports())

    def _wanted(
        self, only: Sequence[str], tasks: Sequence[Task], wanted: Wanted
    ) -> Iterator[tuple[str, Wanted]]:
        if tasks:
            # Of several for one source, the one that is due last asks for all that the others do.
            in_order = sorted(tasks, key=lambda task: task.due_at or task.created_at)
            for name, task in {task.url_id: task for task in in_order}.items():
                if follow_up := follow_up_of(name):
                    self._outbox.start(follow_up)
                else:
                    yield name, Wanted(task=task)
        elif only:
            yield from {source.id: wanted for source in named_sources(self._runtime.store, only)}.items()
            self._due.find_follow_ups()
        else:
            yield from ((slot.source_id, wanted) for slot in self._due)

    def _read_first_batch(self) -> None:
        try:
            self._budget.deadline.call(self._backlog.read_ahead)
        except OutOfTime:
            if not self._budget.is_stopping:
                raise StoreError(STORE_IS_SILENT) from None

    def _work(self) -> None:
        while not (self._budget.deadline.expired or self._budget.is_stopping or self._fault):
            try:
                job = self._backlog.take()
            except BaseException as fault:  # noqa: BLE001 - handed to the supervisor
                self._fault = self._fault or fault
                return
            if job:
                self._do(job)
                self._backlog.done(job)
            elif self._backlog.has_waiting():
                time.sleep(POLL_SECONDS)
            else:
                return

    def _do(self, job: Job) -> None:
        run = self._running[threading.current_thread()] = Run(
            self._runtime, self._budget, job, self._backlog.needs_workers, self._outbox
        )
        try:
            if (task := job.wanted.task) and task.not_before:
                early = (task.not_before - self._runtime.clock()).total_seconds()
                self._budget.deadline.sleep(min(early, _LONGEST_WAIT_FOR_A_START))
            run.execute()
        except HostIsBusy as busy:
            self._backlog.set_aside(job, busy.host)
        except IsSuspect as suspect:
            self._backlog.set_apart(job, suspect.stalls)
        except OutOfTime:
            self._backlog.put_back(job)
        except Throttled as throttled:
            run.slow_down(throttled)
        except BaseException as fault:  # noqa: BLE001 - handed to the supervisor
            self._stop_on(fault, run)
        del self._running[threading.current_thread()]
        if run.gave_way:
            # Its task is spent, and it is now simply due.
            wanted = Wanted() if job.wanted.task and run.recorder else job.wanted
            self._backlog.put_back(Job(job.report, wanted))
        elif run.recorder:
            self._after_each(job.report)

    def _supervise(self, workers: list[threading.Thread]) -> None:
        deadline, reserve = self._budget.deadline, self._budget.reserve
        for worker in workers:
            deadline.join(worker)
        seconds = reserve * _WIND_DOWN
        wind_down = Deadline(
            min(seconds, _LONGEST_WIND_DOWN_WHEN_CANCELLED) if self._budget.is_stopping else seconds
        )
        stuck = [
            run for worker in workers if not wind_down.join(worker) and (run := self._running.get(worker))
        ]
        clean_up = Deadline(reserve * _CLEAN_UP)
        for run in stuck:
            try:
                clean_up.call(run.abandon)
            except (StoreError, OutOfTime) as error:
                self._stop_on(error if isinstance(error, StoreError) else StoreError(STORE_IS_SILENT), run)

    def _stop_on(self, fault: BaseException, run: Run) -> None:
        """With a store that cannot even record a failure, starting more sources is no use."""
        self._fault = self._fault or fault
        run.report.outcome, run.report.error = "error", Failure("store", str(fault))


def is_undone(task: Task, summary: Summary) -> bool:
    """Whether to deliver it again. A source's own failure is retried by its schedule instead."""
    return any(
        (report.error and report.error.kind == "store")
        or (report.outcome == "skipped" and report.reason in UNREACHED)
        for report in summary.sources
        if report.id == task.url_id
    )
