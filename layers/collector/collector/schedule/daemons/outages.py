"""Waiting out a store or queue that fails."""

import threading
import time
from contextlib import suppress

from aws_lambda_powertools import Logger

from collector.http.retry import backoff_seconds
from collector.model.errors import OutOfTime
from collector.runtime.budget import Stop

FIRST_WAIT_SECONDS = 1.0


class Outage:
    """A series of failures in a row, each with a longer wait. Threads share its waits and its log lines."""

    def __init__(self, logger: Logger, stop: Stop) -> None:
        self._logger = logger
        self._stop = stop
        self._lock = threading.Lock()
        self._failures = 0
        self._next_attempt_at = 0.0
        # The latest failure, until the outage ends.
        self.error: str | None = None

    def wait(self, error: object, **fields: object) -> None:
        """Logs a failure, and waits until the next attempt.

        A failure that comes during another's wait is part of the same attempt, and joins that wait.
        """
        with self._lock:
            self.error, now = str(error), time.monotonic()
            if now >= self._next_attempt_at:
                self._failures += 1
                seconds = backoff_seconds(self._failures, FIRST_WAIT_SECONDS)
                self._next_attempt_at = now + seconds
                self._logger.error(
                    "Waiting out a failure",
                    extra={"error": self.error, "seconds": round(seconds, 1), **fields},
                )
        with suppress(OutOfTime):
            self._stop.asked.sleep(self._next_attempt_at - now)

    def end(self) -> None:
        with self._lock:
            self._failures, self.error = 0, None
