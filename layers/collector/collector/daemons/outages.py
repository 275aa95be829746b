"""Waiting out a store or queue that fails."""

import random
from contextlib import suppress

from aws_lambda_powertools import Logger

from collector.engine.runtime import Stop
from collector.model.errors import OutOfTime

FIRST_WAIT_SECONDS = 1.0
_LONGEST_WAIT_SECONDS = 60.0


class Outage:
    def __init__(self, logger: Logger, stop: Stop) -> None:
        self._logger = logger
        self._stop = stop
        self._failures = 0

    def wait(self, error: object) -> None:
        """Longer with each failure in a row."""
        longest = min(FIRST_WAIT_SECONDS * 2 ** min(self._failures, 16), _LONGEST_WAIT_SECONDS)
        seconds = random.uniform(longest / 2, longest)
        self._failures += 1
        self._logger.error("Waiting out a failure", error=str(error), seconds=round(seconds, 1))
        with suppress(OutOfTime):
            self._stop.asked.sleep(seconds)

    def end(self) -> None:
        self._failures = 0
