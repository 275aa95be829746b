"""The circuit breaker: a host that keeps failing is left alone, by all of a process's clients."""

import math
import threading
import time
from collections.abc import Callable, Hashable

import msgspec

from collector.http import urls
from collector.http.retry import Refusal, is_passing
from collector.model.errors import SourceError, SourceErrorKind

FAILURES = 5
OPEN_SECONDS = 120


class CircuitOpen(Refusal):
    """A request that was not sent. It has the kind of the failure that opened the breaker."""


class _Trouble(msgspec.Struct, frozen=True):
    """A host's failures in a row, or how long it is left alone for them."""

    failures: frozenset[Hashable] = frozenset()
    open_until: float = -math.inf
    kind: SourceErrorKind = "server"

    @property
    def seconds_open(self) -> float:
        return max(0.0, self.open_until - time.monotonic())


class Breaker:
    """Counts each host's failed requests, and refuses requests to one that has had too many in a row."""

    def __init__(self) -> None:
        # Only hosts whose last request failed, so that this does not grow with the number of sources.
        self._hosts: dict[str, _Trouble] = {}
        self._lock = threading.Lock()

    def refuse_if_open(self, url: str) -> None:
        host = urls.host_and_port(url)
        if (trouble := self._hosts.get(host)) and (seconds := trouble.seconds_open):
            raise CircuitOpen(
                f"skipped: the circuit breaker is open for another {math.ceil(seconds)} s, "
                f"after {FAILURES} requests in a row to {host} failed",
                kind=trouble.kind,
            )

    def record(self, url: str, error: SourceError | None, name: Callable[[], Hashable]) -> None:
        """Notes how a request ended. Failures to which `name` gives the same value count once."""
        host = urls.host_and_port(url)
        with self._lock:
            trouble = self._hosts.get(host) or _Trouble()
            if trouble.seconds_open or isinstance(error, CircuitOpen):  # it was already under way
                return
            if error is None or not is_passing(error):  # after a 404 the page is dead, and the host is well
                self._hosts.pop(host, None)
            elif len(failures := trouble.failures | {name()}) < FAILURES:
                self._hosts[host] = _Trouble(failures)
            else:
                # The count starts afresh. If one failure reopened it, one broken page could keep it open.
                self._hosts[host] = _Trouble(open_until=time.monotonic() + OPEN_SECONDS, kind=error.kind)
