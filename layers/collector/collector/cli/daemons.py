"""The commands `scheduler` and `worker`."""

import math
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from aws_lambda_powertools import Logger

from collector.app.apply import apply_edits
from collector.cli.alert_setup import AlertSetup
from collector.cli.apply import disabled_warning, edits_for
from collector.cli.opening import (
    exists,
    is_stack,
    open_queue,
    open_store,
    refuse_unused_kafka_names,
    registry_for,
)
from collector.cli.signals import on_signals
from collector.config.file import ConfigFile, load_configuration
from collector.config.inputs import ConfigInputs
from collector.model.errors import ConfigError, OutOfTime, StoreError
from collector.model.report import SourceReport, Summary
from collector.model.text import printable
from collector.model.written_keys import masked
from collector.runtime.budget import Budget, Stop
from collector.runtime.environment import Runtime
from collector.schedule.daemons.heartbeat import Heartbeat
from collector.schedule.daemons.scheduler import ClockWatch, Scheduler, Timing
from collector.schedule.daemons.worker import Worker
from collector.schedule.dispatch import Dispatch
from collector.schedule.queues.protocols import Queue
from collector.schedule.tick import Tick
from collector.state.rows import mend_clock_damage
from collector.stores.protocols import Store
from collector.upgrade import upgrade
from collector.wiring import real_runtime

# Together under 25 s, and so well under the 30 s that Kubernetes and ECS allow before they kill.
_SECONDS_TO_FINISH_A_PAGE, _SECONDS_TO_CLOSE = 19, 5
_MOST_TICKS_AT_ONCE = 10
# For a folder that another process has locked. Longer is an outage, which a stop can interrupt.
_PATIENCE_SECONDS = 3
_LOG_LEVELS = ("DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL")


def scheduler(args: Namespace) -> int:
    if args.hand_off and args.queue in (None, "", "sqs"):
        raise ConfigError(
            "--hand-off needs a queue that your own consumers read: --queue kafka or --queue sqs:NAME. "
            "Collector's own workers, such as a stack's, would discard its tasks"
        )
    with _daemon("Scheduler", args) as daemon:
        stop, logger, queue = daemon.stop, daemon.logger, daemon.queue
        registry = registry_for(args.config)
        file = None if is_stack(args.store) else _FollowedFile(args.config, logger)
        if file:  # a mistake at the start makes no store
            AlertSetup(args.config, load_configuration(args.config, registry))
        runtime = real_runtime(daemon.open_store(create=True), registry)
        if file:
            file.apply(runtime)
        clock = ClockWatch(runtime.clock)

        def tick(run_id: str, after_each: Callable[[SourceReport], None]) -> Summary:
            daemon.is_upgraded = daemon.is_upgraded or upgrade(runtime.store)
            if file:
                file.follow(runtime)
            if clock.has_gone_back():
                mend_clock_damage(runtime.store.states, runtime.store.states.all(), runtime.clock())
            budget = Budget(args.timeout, stop)
            if queue is None:
                return Tick(runtime, budget, after_each=after_each).run(run_id)
            every = timedelta(seconds=args.interval)
            return Dispatch(runtime, budget, queue, tick_every=every, hands_off=args.hand_off).run(run_id)

        logger.info(
            "Scheduler started",
            store=args.store,
            queue=args.queue,
            interval=args.interval,
            hand_off=args.hand_off,
        )
        # Any other tick runs sources or does follow-up work, which can be long.
        only_sends = queue and not args.hand_off
        timing = Timing(args.interval, args.timeout, 1 if only_sends else _MOST_TICKS_AT_ONCE)
        Scheduler(tick, timing, stop, logger, daemon.heartbeat).run()
    return 0


def worker(args: Namespace) -> int:
    with _daemon("Worker", args) as daemon:
        stop, logger, queue = daemon.stop, daemon.logger, daemon.queue
        if queue is None:
            raise ConfigError("a worker needs --queue: sqs, sqs:NAME or kafka")
        # It makes no store of its own: on an empty one, it would take every task and do none.
        absence = daemon.heartbeat.new_outage()
        while not (exists(args.store) or stop.asked.cancelled):
            absence.wait(f"no store at {args.store} yet. The scheduler makes it, or --store is wrong")
        absence.end()
        if not stop.asked.cancelled:
            runtime = real_runtime(daemon.open_store(), registry_for(args.config))
            logger.info("Worker started", store=args.store, queue=args.queue)
            Worker(runtime, queue, args.timeout, stop, logger, daemon.heartbeat).run()
    return 0


class _Daemon:
    """What both daemons have: a log, a stop, a heartbeat, a queue, a store and a health check of them."""

    def __init__(self, args: Namespace, stop: Stop, logger: Logger, opened: ExitStack) -> None:
        self.stop, self.logger, self.heartbeat = stop, logger, Heartbeat(logger, stop)
        self._location, self._opened = args.store, opened
        self._store: Store | None = None
        self.is_upgraded = False
        self.queue: Queue | None = None
        if args.queue:
            queue = open_queue(args.queue, args.store, topic=args.topic, group=args.group)
            self.queue = opened.enter_context(queue)
        if args.health_port:
            from collector.schedule.daemons.health import HealthCheck, serving

            health = HealthCheck(self.heartbeat, self._check_store, self.queue.check if self.queue else None)
            port = opened.enter_context(serving(health, args.health_port))
            logger.info("Health check listening", host=args.health_port[0], port=port)

    def open_store(self, *, create: bool = False) -> Store:
        """A stack's upgrade waits out an outage, as all of a daemon's work does."""
        create = create and not is_stack(self._location)
        store = open_store(self._location, create=create, patience=_PATIENCE_SECONDS)
        self._store, outage = self._opened.enter_context(store), self.heartbeat.new_outage()
        while not self.stop.asked.cancelled:
            try:
                self.is_upgraded = upgrade(self._store)
                break
            except StoreError as error:
                outage.wait(error)
        outage.end()
        return self._store

    def _check_store(self) -> str:
        if self._store is None or not exists(self._location):  # SQLite goes on using a file that is deleted
            raise StoreError(f"no store is open at {self._location}")
        self._store.states.get("_health")
        return f"{self._location} can be read"


@contextmanager
def _daemon(name: str, args: Namespace) -> Iterator[_Daemon]:
    if (os.environ.get("LOG_LEVEL") or "INFO").upper() not in _LOG_LEVELS:
        raise ConfigError("LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR")
    refuse_unused_kafka_names(args)
    logger = Logger(service=f"collector-{name.lower()}", stream=sys.stderr)
    with _stopped_by_signals(name, logger) as stop, ExitStack() as opened:
        yield _Daemon(args, stop, logger, opened)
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


class _FollowedFile:
    """The sources.toml that a local store follows. It is read again when it or one of its lists changes."""

    def __init__(self, config: Path, logger: Logger) -> None:
        self._config = config
        self._logger = logger
        self._following = threading.Lock()
        self._applied: tuple[ConfigFile, list[str]] | None = None
        self._inputs: ConfigInputs | None = None
        self._mistake = ""

    def apply(self, runtime: Runtime) -> None:
        inputs = ConfigInputs(self._config)
        try:
            self._apply(runtime)
        except ConfigError:  # unlike a failure of the store, it lasts until the next edit
            self._inputs = inputs
            raise
        self._inputs = inputs

    def _apply(self, runtime: Runtime) -> None:
        warnings: list[str] = []
        file = load_configuration(self._config, runtime.registry, warnings.append)
        if (file, warnings) != self._applied:
            sources, alerts = file.sources, AlertSetup(self._config, file)
            for warning in warnings:
                self._warn("Row not as written", warning)
            edits = edits_for(runtime.store, sources, partial(self._warn, "Facts blanked"))
            apply_edits(runtime.store, edits, runtime.clock)
            if disabled := disabled_warning(edits, self._config):
                self._warn("Sources disabled", disabled)
            alerts.apply(runtime.store)
            for warning in (*alerts.warnings(runtime.registry), *alerts.missing_secrets()):
                self._warn("Alert cannot be sent", warning)
            self._applied = file, warnings

    def _warn(self, message: str, warning: str) -> None:
        self._logger.warning(message, warning=printable(masked(warning)))

    def follow(self, runtime: Runtime) -> None:
        """A mistake that is saved while it runs is reported once, and the sources go on as they were."""
        with self._following:
            if self._inputs and not self._inputs.have_changed():
                return
            try:
                self.apply(runtime)
                self._mistake = ""
            except ConfigError as error:
                if str(error) != self._mistake:
                    self._logger.error("Configuration not applied", error=printable(masked(str(error))))
                self._mistake = str(error)
