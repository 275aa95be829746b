"""What a daemon's loop tells the health check, and how it waits out a store or queue that fails."""

import threading
import time
from contextlib import suppress
from typing import Any

from aws_lambda_powertools import Logger

from collector.http.retry import backoff_seconds
from collector.model.errors import OutOfTime
from collector.model.report import Summary
from collector.model.times import format_time, utc_now
from collector.runtime.budget import Stop

FIRST_WAIT_SECONDS = 1.0
# More than the longest wait in an outage, and the attempt that follows it.
_LONGEST_SILENCE_SECONDS = 120


class Outage:
    """A series of failures in a row, each with a longer wait. Threads share its waits and its log lines."""

    def __init__(self, logger: Logger, stop: Stop) -> None:
        self._logger, self._stop = logger, stop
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


class Heartbeat:
    """A loop's signs of life: its latest turn, its latest tick, and the outages that it is waiting out."""

    def __init__(self, logger: Logger, stop: Stop) -> None:
        self._logger, self._stop = logger, stop
        self._started_at = time.monotonic()
        self._beat_at: float | None = None
        self._outages: list[Outage] = []
        self.last_tick: dict[str, Any] | None = None

    def new_outage(self) -> Outage:
        """An Outage for the loop to wait out. While it lasts, the loop counts as failing."""
        self._outages.append(outage := Outage(self._logger, self._stop))
        return outage

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    def note_tick(self, run_id: str, summary: Summary | None) -> None:
        """Remembers how a tick ended. A tick that could not start has no summary."""
        self.last_tick = {
            "at": format_time(utc_now()),
            "run_id": run_id,
            "status": summary.status if summary and not summary.outage else "failed",
        }

    @property
    def uptime_seconds(self) -> int:
        return int(time.monotonic() - self._started_at)

    @property
    def trouble(self) -> str | None:
        """Why the loop is not doing its work, if it is not."""
        if self._stop.asked.cancelled:
            return "stopping"
        if error := next(filter(None, (outage.error for outage in self._outages)), None):
            return f"waiting out a failure: {error}"
        if self._beat_at is None:
            return "starting"
        silence = time.monotonic() - self._beat_at
        return f"stuck for {silence:.0f} s" if silence > _LONGEST_SILENCE_SECONDS else None
