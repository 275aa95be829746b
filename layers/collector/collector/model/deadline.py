"""The time that is left, and ways to wait that respect it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from collector.model.errors import OutOfTime

T = TypeVar("T")

# How soon a wait notices a cancellation.
POLL_SECONDS = 0.05


class Deadline:
    """A moment by which work must stop. It comes early if it, or its parent, is cancelled."""

    def __init__(self, seconds: float = math.inf, *, parent: "Deadline | None" = None) -> None:
        self._at = time.monotonic() + seconds
        self._parent = parent
        self.cancelled = False

    def remaining(self) -> float:
        """Seconds left: never negative, and infinite when there is no limit."""
        own = max(0.0, self._at - time.monotonic())
        return min(own, self._parent.remaining()) if self._parent else own

    @property
    def expired(self) -> bool:
        return self.remaining() == 0

    def check(self) -> None:
        """Ends the run if the time is up."""
        if self.expired:
            raise OutOfTime

    def sleep(self, seconds: float) -> None:
        """Waits, or ends the run if the time is up first."""
        pause = Deadline(seconds, parent=self)
        while left := pause.remaining():
            time.sleep(min(left, POLL_SECONDS))
        self.check()

    @contextmanager
    def holding(self, lock: "threading.Lock") -> Iterator[None]:
        """Ends the run if the time is up before the lock is free."""
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def cancel(self) -> None:
        """Brings the deadline forward to now. Takes no lock, so a signal handler may call it."""
        self.cancelled = True
        self._at = min(self._at, time.monotonic())

    def join(self, thread: threading.Thread) -> bool:
        """Waits for a thread, and says whether it ended in time."""
        while thread.is_alive() and (left := self.remaining()):
            thread.join(min(left, POLL_SECONDS))
        return not thread.is_alive()

    def call(self, blocking: Callable[[], T]) -> T:
        """Makes a call that cannot be interrupted, and stops waiting for it when the time is up."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(blocking())
            except BaseException as error:  # noqa: BLE001 - raised again in the caller
                outcome.set_exception(error)

        thread = threading.Thread(target=run, name="collector-call", daemon=True)
        thread.start()
        if not self.join(thread):
            raise OutOfTime
        return outcome.result()
