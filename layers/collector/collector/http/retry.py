"""What follows a failed request: its error, the wait before another attempt, and the circuit breaker."""

import math
import random
import re
import threading
import time
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import TypeVar

import msgspec

from collector.http import urls
from collector.http.messages import Headers
from collector.model.backoff import backoff
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, SourceError, SourceErrorKind
from collector.model.quota import QuotaSpent
from collector.model.times import parse_time

T = TypeVar("T")

ATTEMPTS = 3
FIRST_BACKOFF_SECONDS = 0.5
_LONGEST_BACKOFF = timedelta(minutes=1)
# A longer wait is left to the schedule, which holds no worker and no lease.
LONGEST_WAIT_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 7 * 86_400
_RESET_HEADERS = ("RateLimit-Reset", "X-RateLimit-Reset", "X-Rate-Limit-Reset")
# A larger number is a moment, counted from 1970, and not a wait.
_LONGEST_WAIT_AS_A_NUMBER = 10**9
_TRANSIENT_KINDS = {"network", "rate_limit", "server", "timeout"}

_KINDS: dict[int, SourceErrorKind] = {
    401: "auth",
    403: "blocked",
    407: "auth",
    408: "timeout",
    429: "rate_limit",
    451: "blocked",
}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}

# So many failed requests in a row open the breaker, for so long.
BREAKER_FAILURES, BREAKER_SECONDS = 5, 120


class Refusal(SourceError):
    """Our own decision not to send a request, which another attempt would only repeat."""


def is_transient(error: SourceError) -> bool:
    """Whether the trouble is the host's or the network's, and not with what was asked."""
    return error.kind in _TRANSIENT_KINDS and not isinstance(error, Refusal)


def can_wait(seconds: float, deadline: Deadline) -> bool:
    return seconds <= min(deadline.remaining(), LONGEST_WAIT_SECONDS)


def backoff_seconds(failures: int, first: float | None = None) -> float:
    """The backoff with jitter, so that those who failed together do not try again together."""
    wait = backoff(failures, timedelta(seconds=first or FIRST_BACKOFF_SECONDS), _LONGEST_BACKOFF)
    return wait.total_seconds() * random.uniform(0.5, 1)


def with_retries(attempt: Callable[[], T], deadline: Deadline) -> T:
    """Makes up to three attempts, with the backoff or the source's Retry-After between them."""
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
            if len(failures) == ATTEMPTS or not is_transient(error) or not can_wait(wait, deadline):
                raise
            deadline.sleep(wait)


def retry_after_seconds(headers: Headers, now: datetime) -> float | None:
    return _seconds_to_wait("Retry-After", headers, now)


def reset_seconds(headers: Headers, now: datetime) -> float | None:
    """The wait until the source's own count of requests starts again."""
    waits = (_seconds_to_wait(name, headers, now) for name in _RESET_HEADERS)
    return next((wait for wait in waits if wait is not None), None)


def _has_requests_left(headers: Headers) -> bool:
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


def status_error(
    where: str, status: int, headers: Headers, excerpt: str, *, authenticated: bool, now: datetime
) -> HttpError:
    """The error for a reply with a failing status. `excerpt` is the start of its body."""
    is_web_page = excerpt.startswith("<")
    kind = kind_of_status(status)
    retry_after = _asked_wait(status, headers, now)
    if status == 403 and (retry_after is not None or "Retry-After" in headers):
        kind = "rate_limit"
    elif status == 403 and authenticated and not is_web_page:
        kind = "auth"
    message = f"{where} answered {status_line(status)}"
    if retry_after:
        message += f" and asked for a wait of {retry_after:.0f} s"
    if excerpt and not is_web_page:
        message += f": {excerpt}"
    return HttpError(message, kind=kind, status=status, retry_after=retry_after)


def kind_of_status(status: int) -> SourceErrorKind:
    return _KINDS.get(status, "server" if status >= 500 else "request")


def status_line(status: int) -> str:
    return f"{status} {_PHRASES.get(status, '')}".rstrip()


def _asked_wait(status: int, headers: Headers, now: datetime) -> float | None:
    wait = retry_after_seconds(headers, now) if status in (403, 429, 503) else None
    is_used_up = status == 429 or (status == 403 and not _has_requests_left(headers))
    return reset_seconds(headers, now) if wait is None and is_used_up else wait


class CircuitOpen(Refusal):
    """A request that was not sent. It has the kind of the failure that opened the breaker."""


class _Circuit(msgspec.Struct, frozen=True):
    """A host's failures in a row, or how long it is left alone for them."""

    failures: frozenset[Hashable] = frozenset()
    open_until: float = -math.inf
    kind: SourceErrorKind = "server"

    @property
    def seconds_open(self) -> float:
        return max(0.0, self.open_until - time.monotonic())


class Breaker:
    """The circuit breaker, which refuses requests to a host that has failed too many in a row."""

    def __init__(self) -> None:
        # Only hosts whose last request failed, so that this does not grow with the number of sources.
        self._hosts: dict[str, _Circuit] = {}
        self._lock = threading.Lock()

    def refuse_if_open(self, url: str) -> None:
        host = urls.host_and_port(url)
        if (circuit := self._hosts.get(host)) and (seconds := circuit.seconds_open):
            raise CircuitOpen(
                f"skipped: the circuit breaker is open for another {math.ceil(seconds)} s, "
                f"after {BREAKER_FAILURES} requests in a row to {host} failed",
                kind=circuit.kind,
            )

    def record(self, url: str, error: SourceError | None, name: Callable[[], Hashable]) -> None:
        """Notes how a request ended. Failures to which `name` gives the same value count once."""
        host = urls.host_and_port(url)
        with self._lock:
            circuit = self._hosts.get(host) or _Circuit()
            if circuit.seconds_open or isinstance(error, CircuitOpen):  # it was already under way
                return
            if error is None or not is_transient(error):  # after a 404 the page is dead, and the host is well
                self._hosts.pop(host, None)
            elif len(failures := circuit.failures | {name()}) < BREAKER_FAILURES:
                self._hosts[host] = _Circuit(failures)
            else:
                # The count starts afresh. If one failure reopened it, one broken page could keep it open.
                self._hosts[host] = _Circuit(open_until=time.monotonic() + BREAKER_SECONDS, kind=error.kind)
