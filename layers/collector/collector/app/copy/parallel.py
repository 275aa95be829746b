"""Does a copy's steps several at a time, since each waits on a store."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from collector.model.deadline import Deadline

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 4


class Workers:
    """Threads that all stop when one fails, or when the caller is interrupted."""

    def __init__(self) -> None:
        # Long steps check it.
        self.deadline = Deadline()

    def each(self, step: Callable[[T], R], items: Iterable[T]) -> list[R]:
        failures: list[Exception] = []

        def guarded(item: T) -> R:
            try:
                self.deadline.check()
                return step(item)
            except Exception as error:
                failures.append(error)
                self.deadline.cancel()
                raise

        with ThreadPoolExecutor(_AT_ONCE, "collector-copy") as pool:
            try:
                return list(pool.map(guarded, items))
            except BaseException:
                self.deadline.cancel()
                if failures:  # and not the OutOfTime of a step that it stopped
                    raise failures[0] from failures[0].__cause__
                raise
