"""Runs a source alone in its process after a crash, so that the next crash shows whose fault it is."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from collector.model.deadline import POLL_SECONDS, Deadline


@dataclass(eq=False)
class _Arrival:
    """A run that is under way, or is waiting to begin."""

    source_id: str
    is_suspect: bool


class Isolation:
    """Lets runs in, in order of arrival: any number at once, but a suspect only by itself."""

    def __init__(self) -> None:
        self._arrivals: list[_Arrival] = []
        self._changed = threading.Condition()
        self._waiting = 0

    @property
    def has_waiting(self) -> bool:
        return self._waiting > 0

    @contextmanager
    def entered(self, source_id: str, deadline: Deadline, *, is_suspect: bool) -> Iterator[None]:
        arrival = _Arrival(source_id, is_suspect)
        try:
            with self._changed:
                self._arrivals.append(arrival)
                while self._must_wait(arrival):
                    deadline.check()
                    self._waiting += 1
                    self._changed.wait(POLL_SECONDS)
                    self._waiting -= 1
            yield
        finally:
            with self._changed:
                self._arrivals.remove(arrival)
                self._changed.notify_all()

    def _must_wait(self, arrival: _Arrival) -> bool:
        """Not for an earlier run of the same source, which the lease deals with."""
        return any(
            (other.is_suspect or arrival.is_suspect) and other.source_id != arrival.source_id
            for other in self._arrivals[: self._arrivals.index(arrival)]
        )
