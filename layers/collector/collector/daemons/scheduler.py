"""A tick at each interval. As on Lambda they may overlap, so that one long job delays no other source."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from aws_lambda_powertools import Logger

from collector.daemons.outages import Outage
from collector.engine.runtime import Stop
from collector.logs import log_source, log_summary
from collector.model.deadline import POLL_SECONDS
from collector.model.errors import CollectorError, OutOfTime
from collector.model.report import SourceReport, Summary


def schedule(
    tick: Callable[[str, Callable[[SourceReport], None]], Summary],
    interval: float,
    most_at_once: int,
    stop: Stop,
    logger: Logger,
) -> None:
    """A tick that meets an outage is followed by another after a backoff, whatever the interval."""

    def logged_tick() -> str | None:
        run_id, logged = str(uuid.uuid4()), set[str]()

        def log_now(report: SourceReport) -> None:
            log_source(logger, report, run_id=run_id)
            logged.add(report.id)

        try:
            summary = tick(run_id, log_now)
        except CollectorError as error:
            return str(error)
        log_summary(logger, summary, logged)
        return summary.outage.message if summary.outage else None

    outage, running, next_at = Outage(logger, stop), set[Future[str | None]](), time.monotonic()
    with ThreadPoolExecutor(most_at_once, "collector-tick") as pool, suppress(OutOfTime):
        while True:
            finished = {future for future in running if future.done()}
            running -= finished
            if failure := next(filter(None, (future.result() for future in finished)), None):
                outage.wait(failure)
                next_at = time.monotonic()
            elif finished:
                outage.end()
            stop.asked.check()
            if (late := time.monotonic() - next_at) >= 0 and len(running) < most_at_once:
                running.add(pool.submit(logged_tick))
                next_at += interval * (1 + late // interval)
            stop.asked.sleep(POLL_SECONDS)
