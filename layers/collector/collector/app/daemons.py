"""The scheduler, the worker, and the scheduler that runs beside the web page.

Each runs until its Stop is asked, in any thread, and handles no signal.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from aws_lambda_powertools import Logger

from collector.app.configuration import read_configuration, registry_for
from collector.app.followed_file import FollowedFile
from collector.app.opening import QueueName, open_queue, open_store
from collector.model.errors import CollectorError, ConfigError, OutOfTime, StoreError
from collector.model.report import SourceReport, Summary
from collector.runtime.budget import Budget, Stop
from collector.schedule.daemons.heartbeat import Heartbeat
from collector.schedule.daemons.scheduler import ClockWatch, Scheduler, Timing
from collector.schedule.daemons.worker import Worker
from collector.schedule.dispatch import Dispatch
from collector.schedule.queues.protocols import Queue
from collector.schedule.tick import Tick
from collector.state.rows import mend_clock_damage
from collector.stores.locations import exists, is_stack
from collector.stores.protocols import Store
from collector.upgrade import upgrade
from collector.wiring import real_runtime

_MOST_TICKS_AT_ONCE = 10
# For a folder that another process has locked. Longer is an outage, which a stop can interrupt.
_PATIENCE_SECONDS = 3
# The web page's scheduler is quick, because someone who has just added a portal is watching.
_TICK_SECONDS, _LOOK_SECONDS = 3, 0.25
_SECONDS_BEFORE_A_RESTART = 30
# At that pace they would flood the log. Each source that is polled has a line of its own.
_SAID_AT_EVERY_TICK = ("Tick finished", "No enabled sources")


class DaemonOptions(NamedTuple):
    """What the scheduler and the worker can both be given."""

    queue: QueueName | None = None
    # The longest tick or task, in seconds.
    timeout: float = 300
    # The host and port at which GET /health is answered.
    health_address: tuple[str, int] | None = None


def run_scheduler(
    config: Path,
    location: str,
    stop: Stop,
    logger: Logger,
    options: DaemonOptions,
    *,
    interval: float = 30,
    hand_off: bool = False,
) -> None:
    """Ticks every `interval` seconds, and keeps a local store matching the file."""
    queue_name = options.queue and options.queue.name
    if hand_off and queue_name in (None, "sqs"):
        raise ConfigError(
            "--hand-off needs a queue that your own consumers read: --queue kafka or --queue sqs:NAME. "
            "Collector's own workers, such as a stack's, would discard its tasks"
        )
    with ExitStack() as opened:
        daemon, registry = _Daemon(location, stop, logger, options, opened), registry_for(config)
        file = None if is_stack(location) else FollowedFile(config, logger)
        if file:  # a mistake at the start makes no store
            read_configuration(config, registry=registry)
        runtime, queue = real_runtime(daemon.open_store(create=True), registry), daemon.queue
        if file:
            file.apply(runtime)
        clock = ClockWatch(runtime.clock)

        def tick(run_id: str, after_each: Callable[[SourceReport], None]) -> Summary:
            daemon.is_upgraded = daemon.is_upgraded or upgrade(runtime.store)
            if file:
                file.follow(runtime)
            if clock.has_gone_back():
                mend_clock_damage(runtime.store.states, runtime.store.states.all(), runtime.clock())
            budget = Budget(options.timeout, stop)
            if queue is None:
                return Tick(runtime, budget, after_each=after_each).run(run_id)
            every = timedelta(seconds=interval)
            return Dispatch(runtime, budget, queue, tick_every=every, hands_off=hand_off).run(run_id)

        logger.info(
            "Scheduler started", store=location, queue=queue_name, interval=interval, hand_off=hand_off
        )
        # Any other tick runs sources or does follow-up work, which can be long.
        only_sends = queue and not hand_off
        timing = Timing(interval, options.timeout, 1 if only_sends else _MOST_TICKS_AT_ONCE)
        Scheduler(tick, timing, stop, logger, daemon.heartbeat).run()


def run_worker(config: Path, location: str, stop: Stop, logger: Logger, options: DaemonOptions) -> None:
    """Runs the tasks that a queue gives it."""
    with ExitStack() as opened:
        daemon = _Daemon(location, stop, logger, options, opened)
        if not (options.queue and daemon.queue):
            raise ConfigError("a worker needs --queue: sqs, sqs:NAME or kafka")
        # It makes no store of its own: on an empty one, it would take every task and do none.
        absence = daemon.heartbeat.new_outage()
        while not (exists(location) or stop.asked.cancelled):
            absence.wait(f"no store at {location} yet. The scheduler makes it, or --store is wrong")
        absence.end()
        if not stop.asked.cancelled:
            runtime = real_runtime(daemon.open_store(), registry_for(config))
            logger.info("Worker started", store=location, queue=options.queue.name)
            Worker(runtime, daemon.queue, options.timeout, stop, logger, daemon.heartbeat).run()


class _Daemon:
    """What both daemons have: a heartbeat, a queue, a store and a health check of them."""

    def __init__(
        self, location: str, stop: Stop, logger: Logger, options: DaemonOptions, opened: ExitStack
    ) -> None:
        self._stop, self.heartbeat = stop, Heartbeat(logger, stop)
        self._location, self._opened = location, opened
        self._store: Store | None = None
        self.is_upgraded = False
        self.queue: Queue | None = None
        if options.queue:
            self.queue = opened.enter_context(open_queue(options.queue, location))
        if options.health_address:
            from collector.schedule.daemons.health import HealthCheck, serving

            health = HealthCheck(self.heartbeat, self._check_store, self.queue.check if self.queue else None)
            port = opened.enter_context(serving(health, options.health_address))
            logger.info("Health check listening", host=options.health_address[0], port=port)

    def open_store(self, *, create: bool = False) -> Store:
        """Opens the store. Its upgrade waits out an outage, as all of a daemon's work does."""
        create = create and not is_stack(self._location)
        store = open_store(self._location, create=create, patience=_PATIENCE_SECONDS)
        self._store, outage = self._opened.enter_context(store), self.heartbeat.new_outage()
        while not self._stop.asked.cancelled:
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


class Poller:
    """Runs the web page's scheduler from the moment that there is a sources.toml without a mistake."""

    def __init__(self, config: Path, location: str) -> None:
        self._config, self._location = config, location
        self._checked: tuple[object, str | None] = None, None
        self.is_running = False
        # Why the scheduler ended, until it is started again.
        self.failure: str | None = None

    def run(self, stop: Stop, logger: Logger) -> None:
        logger.addFilter(lambda record: record.msg not in _SAID_AT_EVERY_TICK)
        with suppress(OutOfTime):
            while True:
                if self._config.exists() and not self.mistake:
                    self._run_scheduler(stop, logger)
                stop.asked.sleep(_SECONDS_BEFORE_A_RESTART if self.failure else _LOOK_SECONDS)

    def _run_scheduler(self, stop: Stop, logger: Logger) -> None:
        self.is_running, self.failure = True, None
        try:
            run_scheduler(self._config, self._location, stop, logger, DaemonOptions(), interval=_TICK_SECONDS)
        except Exception as error:  # the page must outlive the scheduler, to say that it has died
            self.failure = str(error) if isinstance(error, CollectorError) else repr(error)
            logger.exception("Scheduler failed", error=self.failure)
        finally:
            self.is_running = False

    @property
    def mistake(self) -> str | None:
        """What is wrong with sources.toml as it is now. Having no file is no mistake until one was read."""
        try:
            written: object = self._config.stat().st_mtime_ns, self._config.read_bytes()
        except OSError:
            written = None
        if written != self._checked[0] or self._checked[1]:  # the mend may be in a file that it names
            try:
                read_configuration(self._config)
                self._checked = written, None
            except ConfigError as error:
                self._checked = written, str(error)
        return self._checked[1]
