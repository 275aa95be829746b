"""The time that a tick may take."""

import math

from collector.model.deadline import Deadline

_LONGEST_SLICE_SECONDS = 30.0


class Stop:
    """A daemon's end: first no new page is begun, and later what is left is cut off."""

    def __init__(self) -> None:
        # Each is cancelled when that stage comes, and can be slept on until then.
        self.asked = Deadline()
        self.deadline = Deadline()


class Budget:
    """The time a tick has: work until the deadline, then a reserve in which to record it."""

    def __init__(self, seconds: float = math.inf, stop: Stop | None = None) -> None:
        self.reserve = min(max(seconds / 10, 1.0), 10.0, seconds / 2)
        self.working_seconds = seconds - self.reserve
        self.deadline = Deadline(self.working_seconds, parent=stop.deadline if stop else None)
        self._stop = stop

    @property
    def slice_seconds(self) -> float:
        """How long a source may keep a worker while others wait for one."""
        return min(self.working_seconds / 4, _LONGEST_SLICE_SECONDS)

    @property
    def is_stopping(self) -> bool:
        return self.deadline.cancelled or (self._stop is not None and self._stop.asked.cancelled)

    @property
    def is_nearly_spent(self) -> bool:
        return self.deadline.remaining() <= self.reserve / 2

    @property
    def is_mostly_spent(self) -> bool:
        return self.deadline.remaining() < self.working_seconds / 2
