"""Does a copy's steps several at a time, since each waits on a store, and counts what they do."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from collector.model.deadline import Deadline

T = TypeVar("T")

_AT_ONCE = 4


@dataclass
class CopyProgress:
    """How far a copy has come. Another thread may read it at any time."""

    step: str = "Reading the sources"
    # Looked at in this step.
    listings: int = 0
    # Written so far.
    versions: int = 0
    files: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def begin(self, step: str) -> None:
        self.step, self.listings = step, 0

    def add(self, *, listings: int = 0, versions: int = 0, files: int = 0) -> None:
        with self._lock:
            self.listings += listings
            self.versions += versions
            self.files += files


class Workers:
    """Threads that all stop when one fails, or when the caller is interrupted."""

    def __init__(self) -> None:
        # Long steps check it.
        self.deadline = Deadline()
        self.progress = CopyProgress()

    def each(self, step: Callable[[T], None], items: Iterable[T]) -> None:
        failures: list[Exception] = []

        def guarded(item: T) -> None:
            try:
                self.deadline.check()
                step(item)
            except Exception as error:
                failures.append(error)
                self.deadline.cancel()
                raise

        with ThreadPoolExecutor(_AT_ONCE, "collector-copy") as pool:
            try:
                list(pool.map(guarded, items))
            except BaseException:
                self.deadline.cancel()
                if failures:  # and not the OutOfTime of a step that it stopped
                    raise failures[0] from failures[0].__cause__
                raise
