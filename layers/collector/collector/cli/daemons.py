"""The commands `scheduler` and `worker`."""

import math
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aws_lambda_powertools import Logger

from collector.app.daemons import DaemonOptions, run_scheduler, run_worker
from collector.cli.check import queue_of
from collector.cli.log_lines import TerminalLog
from collector.cli.signals import on_signals
from collector.model.errors import ConfigError, OutOfTime
from collector.runtime.budget import Stop

# Together under 25 s, and so well under the 30 s that Kubernetes and ECS allow before they kill.
_SECONDS_TO_FINISH_A_PAGE, _SECONDS_TO_CLOSE = 19, 5
_LOG_LEVELS = ("DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL")


def scheduler(args: Namespace) -> int:
    options = DaemonOptions(queue_of(args), args.timeout, args.health_port)
    with daemon_process("Scheduler") as (stop, logger):
        run_scheduler(
            args.config, args.store, stop, logger, options, interval=args.interval, hand_off=args.hand_off
        )
    return 0


def worker(args: Namespace) -> int:
    options = DaemonOptions(queue_of(args), args.timeout, args.health_port)
    with daemon_process("Worker") as (stop, logger):
        run_worker(args.config, args.store, stop, logger, options)
    return 0


@contextmanager
def daemon_process(name: str) -> Iterator[tuple[Stop, Logger]]:
    """Yields what a daemon needs of its process: a Stop that signals set, and a log on standard error."""
    if (os.environ.get("LOG_LEVEL") or "INFO").upper() not in _LOG_LEVELS:
        raise ConfigError("LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR")
    handler = TerminalLog() if sys.stderr.isatty() else None
    logger = Logger(service=f"collector-{name.lower()}", stream=sys.stderr, logger_handler=handler)
    with _stopped_by_signals(name, logger) as stop:
        yield stop, logger
    logger.info(f"{name} stopped")


@contextmanager
def _stopped_by_signals(name: str, logger: Logger) -> Iterator[Stop]:
    """Yields a Stop that signals set.

    The first signal lets each source finish its page. A second, or the time, cuts that off.
    """
    stop, has_ended = Stop(), threading.Event()

    def cut_off_in_time() -> None:
        with suppress(OutOfTime):
            stop.asked.sleep(math.inf)
        if not stop.deadline.cancelled:
            logger.info(f"{name} stopping")
        with suppress(OutOfTime):
            stop.deadline.sleep(_SECONDS_TO_FINISH_A_PAGE)
        stop.deadline.cancel()
        if not has_ended.wait(_SECONDS_TO_CLOSE):
            # A call that hangs cannot be interrupted, and the store is safe against a crash at any point.
            logger.warning(f"{name} stopped", reason="the store or the queue did not answer in time")
            os._exit(0)

    threading.Thread(target=cut_off_in_time, name="collector-stop", daemon=True).start()
    try:
        with on_signals(lambda: (stop.deadline if stop.asked.cancelled else stop.asked).cancel()):
            yield stop
    finally:
        has_ended.set()
        stop.deadline.cancel()
        stop.asked.cancel()
