"""The scheduler that runs beside the web page, and what the page should say about it."""

from contextlib import suppress
from pathlib import Path

from aws_lambda_powertools import Logger

from collector.app.configuration import read_configuration
from collector.app.daemons import DaemonOptions, run_scheduler
from collector.model.errors import CollectorError, ConfigError, OutOfTime
from collector.runtime.budget import Stop

# Short, because someone who has just added a portal is watching.
_TICK_SECONDS, _LOOK_SECONDS = 3, 0.25
_SECONDS_BEFORE_A_RESTART = 30
# At that pace they would flood the log. Each source that is polled has a line of its own.
_SAID_AT_EVERY_TICK = ("Tick finished", "No enabled sources")


class Poller:
    """Runs the scheduler from the moment that there is a sources.toml without a mistake."""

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
