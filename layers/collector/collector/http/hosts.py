"""What a process remembers of hosts, and the pacer that keeps to their rates."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from collector.http.auth import Tokens
from collector.http.retry import Breaker
from collector.http.robots import Robots
from collector.model.deadline import Deadline

# Given a host, the gap between requests, and the earliest and latest start, it books a stretch of time
# in which no other process sends there. It returns the stretch's start and end; one that would start
# too late is not booked. All are in seconds from now.
BookStretch = Callable[[str, float, float, float], tuple[float, float]]

# A wait shorter than this is cheaper to sit out than to come back from.
_MOMENT = 0.1
# Time that is booked and never used is lost to every process, as when a run is interrupted in its wait.
LONGEST_BOOKING_AHEAD = 30.0

_REMEMBERED_SOURCES = 200_000


class _Pace:
    """What is known of one host's pace. Times are monotonic."""

    def __init__(self) -> None:
        self.sending, self.booking = threading.Lock(), threading.Lock()
        self.last_request = self.next_run = self.booked_from = self.booked_until = -math.inf
        self.last_gap, self.runs_answered = 0.0, 0
        self.waiting: list[None] = []  # appending and popping need no lock


class Pacer:
    """The rate limiter. Threads take turns by a lock, and processes by `book`, if there is one."""

    def __init__(self, book: BookStretch | None = None) -> None:
        self._book = book
        self._hosts: dict[str, _Pace] = {}

    def wait(self, name: str, gap: float, deadline: Deadline) -> None:
        """Waits until a request may be sent. Of two neighbours' gaps, the longer holds between them."""
        if not (gap or name in self._hosts):
            return
        host = self._hosts.setdefault(name, _Pace())
        host.waiting.append(None)
        try:
            with deadline.holding(host.sending):
                while (wait := self._seconds_to_wait(name, gap, deadline)) > LONGEST_BOOKING_AHEAD:
                    deadline.sleep(wait - LONGEST_BOOKING_AHEAD + _MOMENT)
                deadline.sleep(wait)
                host.last_request, host.last_gap = time.monotonic(), gap
        finally:
            host.waiting.pop()

    def admits_run(self, name: str, gap: float, *, within: float) -> bool:
        """Says whether a run may begin now, so that one slow host cannot keep every worker waiting."""
        host = self._hosts.setdefault(name, _Pace())
        try:
            return gap < _MOMENT or self._books_a_run(name, gap, within)
        finally:
            host.runs_answered += 1

    def runs_answered(self, name: str) -> int:
        """How often `admits_run` has answered for the host."""
        return self._hosts[name].runs_answered if name in self._hosts else 0

    def is_busy(self, name: str) -> bool:
        """Whether the last run there has only just begun, or a second's worth of requests are waiting."""
        if (host := self._hosts.get(name)) is None:
            return False
        waiting = len(host.waiting)
        return time.monotonic() < host.next_run or (waiting > 1 and waiting * host.last_gap >= 1)

    def _books_a_run(self, name: str, gap: float, within: float) -> bool:
        with (host := self._hosts[name]).booking:
            if self.is_busy(name):
                return False
            latest, at = time.monotonic() + within, self._next_request(name, gap, within=within)
            # A moment early, so that the next run is ready in time.
            host.next_run = at + gap - _MOMENT if at <= latest else at - within
            return at <= latest

    def _seconds_to_wait(self, name: str, gap: float, deadline: Deadline) -> float:
        with self._hosts[name].booking:
            within = min(deadline.remaining(), LONGEST_BOOKING_AHEAD)
            return self._next_request(name, gap, within=within) - time.monotonic()

    def _next_request(self, name: str, gap: float, *, within: float) -> float:
        """When the next request may go. That time is booked, if it is `within` so many seconds."""
        host, now, longer_gap = self._hosts[name], time.monotonic(), max(gap, self._hosts[name].last_gap)
        at = max(now, host.last_request + longer_gap, host.booked_from)
        # A request is always a little late, since threads wake late and a run must first claim its source.
        if not (self._book and gap) or at <= host.booked_until + min(gap, 1) / 4 or at > now + within:
            return at
        start, end = self._book(name, longer_gap, at - now, within)
        if start <= within:
            host.booked_from, host.booked_until = now + start, now + end
        return now + start


@dataclass(frozen=True)
class Hosts:
    """The rates, failures, tokens and robots.txt rules that all of a process's clients share."""

    pacer: Pacer = field(default_factory=Pacer)
    breaker: Breaker = field(default_factory=Breaker)
    tokens: Tokens = field(default_factory=Tokens)
    robots: Robots = field(default_factory=Robots)
    # By quota. Threads that count against one take turns, or each would spoil the others' swaps.
    counting: dict[str, threading.Lock] = field(default_factory=dict)
    # The hosts of sources that have a rate. It spares reading one, at every tick, only to see it must wait.
    of_sources: dict[str, str] = field(default_factory=dict)

    def note_source(self, source_id: str, host: str | None) -> None:
        self.of_sources.pop(source_id, None)
        if host and len(self.of_sources) < _REMEMBERED_SOURCES:
            self.of_sources[source_id] = host
