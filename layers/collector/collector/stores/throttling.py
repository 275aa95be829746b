"""Slowing down for a store that is throttling."""

from collections.abc import Callable
from typing import TypeVar

from collector.http.retry import backoff_seconds
from collector.model.deadline import Deadline
from collector.model.errors import Throttled

T = TypeVar("T")

# A partition's capacity comes back each second, so a longer wait would gain nothing.
_MOST_DOUBLINGS = 3


def when_admitted(call: Callable[[], T], deadline: Deadline) -> T:
    """Repeats a call for as long as it is throttled. Raises OutOfTime."""
    refusals = 0
    while True:
        try:
            return call()
        except Throttled:
            refusals += 1
            wait_out(refusals, deadline)


def wait_out(refusals: int, deadline: Deadline) -> None:
    deadline.sleep(backoff_seconds(min(refusals, _MOST_DOUBLINGS + 1)))
