"""The one retry policy: three attempts, jittered backoff, and the source's Retry-After."""

import random
import re
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from collector.http.messages import Headers
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, SourceError
from collector.model.quota import QuotaSpent
from collector.model.times import parse_time

T = TypeVar("T")

ATTEMPTS = 3
FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.5, 60
# A longer wait is left to the schedule, which holds no worker and no lease.
LONGEST_WAIT_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 7 * 86_400
_RESET_HEADERS = ("RateLimit-Reset", "X-RateLimit-Reset", "X-Rate-Limit-Reset")
# A larger number is a moment, counted from 1970, and not a wait.
_LONGEST_WAIT_AS_A_NUMBER = 10**9
_PASSING_KINDS = {"network", "rate_limit", "server", "timeout"}


class Refusal(SourceError):
    """Our own decision not to send a request, which another attempt would only repeat."""


def is_passing(error: SourceError) -> bool:
    """Whether the trouble is the host's or the network's, and not with what was asked."""
    return error.kind in _PASSING_KINDS and not isinstance(error, Refusal)


def can_wait(seconds: float, deadline: Deadline) -> bool:
    return seconds <= min(deadline.remaining(), LONGEST_WAIT_SECONDS)


def backoff_seconds(failures: int, first: float | None = None) -> float:
    longest: float = min(
        (first or FIRST_BACKOFF_SECONDS) * 2 ** min(failures - 1, 16), _LONGEST_BACKOFF_SECONDS
    )
    return random.uniform(longest / 2, longest)


def with_retries(attempt: Callable[[], T], deadline: Deadline) -> T:
    failures: list[SourceError] = []
    while True:
        try:
            return attempt()
        except QuotaSpent as spent:  # waiting for the quota must not hide why it was spent
            raise (failures[-1] if failures else spent) from None
        except SourceError as error:
            failures.append(error)
            asked = error.retry_after if isinstance(error, HttpError) else None
            wait = max(asked or 0, backoff_seconds(len(failures)))
            if len(failures) == ATTEMPTS or not is_passing(error) or not can_wait(wait, deadline):
                raise
            deadline.sleep(wait)


def retry_after_seconds(headers: Headers, now: datetime) -> float | None:
    return _seconds_to_wait("Retry-After", headers, now)


def reset_seconds(headers: Headers, now: datetime) -> float | None:
    """The wait until the source's own count of requests starts again."""
    waits = (_seconds_to_wait(name, headers, now) for name in _RESET_HEADERS)
    return next((wait for wait in waits if wait is not None), None)


def has_requests_left(headers: Headers) -> bool:
    """Whether the headers say that requests remain.

    Some sources state their limit in every reply, and so also in a refusal that has another cause.
    """
    left = (headers.get(name.replace("Reset", "Remaining"), "").strip() for name in _RESET_HEADERS)
    return any(re.fullmatch(r"0*[1-9][0-9.]*", number) for number in left)


def _seconds_to_wait(header: str, headers: Headers, now: datetime) -> float | None:
    """The wait that a header asks for.

    A moment is measured against the server's own clock, which may differ from ours.
    """
    value = headers.get(header, "").strip()
    is_a_number = re.fullmatch(r"[0-9]+(\.[0-9]+)?", value)
    if is_a_number and (header == "Retry-After" or float(value) < _LONGEST_WAIT_AS_A_NUMBER):
        seconds = float(value)
    elif moment := parse_time(value):
        seconds = (moment - (parse_time(headers.get("Date")) or now)).total_seconds()
    else:
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)
