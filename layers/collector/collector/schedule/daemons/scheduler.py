"""A tick at each interval. As on Lambda they may overlap, so that one long job delays no other source."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from aws_lambda_powertools import Logger

from collector.model.deadline import POLL_SECONDS
from collector.model.errors import CollectorError, OutOfTime
from collector.model.report import SourceReport, Summary
from collector.model.times import CLOCK_SKEW, Clock
from collector.runtime.budget import Stop
from collector.schedule.daemons.heartbeat import Heartbeat
from collector.schedule.logs import log_source, log_summary, met_an_outage, outage_fields


class Timing(NamedTuple):
    """How often ticks start, how long each may take, and how many may overlap."""

    interval: float
    timeout: float
    most_at_once: int


class _TickOutage(NamedTuple):
    """An outage that a tick met, and what the tick did with its sources."""

    error: str
    reports: list[SourceReport]


@dataclass
class Scheduler:
    """The scheduler daemon's loop."""

    tick: Callable[[str, Callable[[SourceReport], None]], Summary]
    timing: Timing
    stop: Stop
    logger: Logger
    heartbeat: Heartbeat

    def run(self) -> None:
        """Starts ticks until it is stopped. After an outage, the next comes after a backoff."""
        (interval, timeout, most_at_once), asked = self.timing, self.stop.asked
        outage, next_at = self.heartbeat.new_outage(), time.monotonic()
        began: dict[Future[_TickOutage | None], float] = {}
        with ThreadPoolExecutor(most_at_once, "collector-tick") as pool, suppress(OutOfTime):
            while True:
                finished = [future for future in began if future.done()]
                began = {future: at for future, at in began.items() if future not in finished}
                if met := next(filter(None, (future.result() for future in finished)), None):
                    outage.wait(met.error, **outage_fields(met.reports))
                    next_at = time.monotonic()
                elif finished:
                    outage.end()
                asked.check()
                now = time.monotonic()
                if all(now - at <= timeout for at in began.values()):
                    self.heartbeat.beat()
                if now >= next_at and len(began) < most_at_once:
                    began[pool.submit(self._logged_tick)] = now
                    next_at += interval * (1 + (now - next_at) // interval)
                asked.sleep(POLL_SECONDS)

    def _logged_tick(self) -> _TickOutage | None:
        """Performs a tick and logs it, but for an outage, which it returns."""
        run_id, logged = str(uuid.uuid4()), set[str]()

        def log_now(report: SourceReport) -> None:
            if not met_an_outage(report):
                log_source(self.logger, report, run_id=run_id)
                logged.add(report.id)

        try:
            summary = self.tick(run_id, log_now)
        except CollectorError as error:
            self.heartbeat.note_tick(run_id, None)
            return _TickOutage(str(error), [])
        self.heartbeat.note_tick(run_id, summary)
        log_summary(self.logger, summary, logged)
        return _TickOutage(summary.outage.message, summary.sources) if summary.outage else None


class ClockWatch:
    """Notices that the machine's clock has been set back, which leaves due times and counts in the future."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._latest = clock, clock()

    def has_gone_back(self) -> bool:
        before, self._latest = self._latest, self._clock()
        return self._latest < before - CLOCK_SKEW
