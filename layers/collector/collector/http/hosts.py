"""What a process remembers of the hosts that it talks to."""

import threading
from dataclasses import dataclass, field

from collector.http.breaker import Breaker
from collector.http.oauth import Tokens
from collector.http.pacing import Pacer
from collector.http.robots import Robots

_REMEMBERED_SOURCES = 200_000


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
