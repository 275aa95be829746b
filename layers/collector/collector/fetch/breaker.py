"""The circuit breaker: a host that keeps failing is left alone, by all of a process's clients."""

import itertools
import math
import threading
import time
from dataclasses import dataclass
from typing import Self

from collector.fetch import urls
from collector.fetch.retry import Refusal, is_passing
from collector.model.errors import SourceError, SourceErrorKind

FAILURES = 5
OPEN_SECONDS = 120


class CircuitOpen(Refusal):
    """Has the kind of the failure that opened it."""


# A source's URL, and how many requests had failed before in the same run.
_Evidence = tuple[str | None, int]


class Witness:
    """One run of one source. When its next run fails in the same way, that is no news about the host.

    So a source's own early retries cannot open the breaker on it, or on its neighbours.
    """

    def __init__(self, home: str | None) -> None:
        self._home = home
        self._failures = itertools.count()

    def evidence(self, url: str) -> _Evidence:
        return self._home or url, next(self._failures)


@dataclass(frozen=True)
class _Trouble:
    failures: frozenset[_Evidence] = frozenset()
    open_until: float = -math.inf
    kind: SourceErrorKind = "server"

    @property
    def seconds_open(self) -> float:
        return max(0.0, self.open_until - time.monotonic())


_NONE = _Trouble()
# Only hosts whose last request failed, so that this does not grow with the number of sources.
_hosts: dict[str, _Trouble] = {}
_lock = threading.Lock()


def refuse_if_open(url: str) -> None:
    host = urls.host_and_port(url)
    trouble = _hosts.get(host, _NONE)
    if seconds := trouble.seconds_open:
        raise CircuitOpen(
            f"skipped: the circuit breaker is open for another {math.ceil(seconds)} s, "
            f"after {FAILURES} requests in a row to {host} failed",
            kind=trouble.kind,
        )


class Tally:
    """Counts a request once, however many attempts it took, for the host that had the last word."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        # Stays None if nothing was sent: a token server's failure is not that of the API behind it.
        self.sent_to: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.sent_to is None or isinstance(error, CircuitOpen):
            return
        if error is None or isinstance(error, SourceError):
            # A 404 is an answer: the page is dead, and the host is well.
            _record(self.sent_to, error if error and is_passing(error) else None, self._witness)


def _record(url: str, failure: SourceError | None, witness: Witness) -> None:
    host = urls.host_and_port(url)
    with _lock:
        trouble = _hosts.get(host, _NONE)
        if trouble.seconds_open:  # a request that was already under way
            return
        if failure is None:
            _hosts.pop(host, None)
        elif len(failures := trouble.failures | {witness.evidence(url)}) < FAILURES:
            _hosts[host] = _Trouble(failures)
        else:
            # The count then starts afresh. If one failure reopened it, one broken page could keep it open.
            _hosts[host] = _Trouble(open_until=time.monotonic() + OPEN_SECONDS, kind=failure.kind)
