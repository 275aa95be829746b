"""What the engine is handed: the world outside it, and the time it may take."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from collector.config.definition import Definition
from collector.connectors.registry import Registry
from collector.engine.scheduling.isolation import Isolation
from collector.fetch.hosts import Hosts
from collector.fetch.messages import SourceClient
from collector.model.deadline import Deadline
from collector.model.followup import Kind
from collector.model.memory import Allowance, Memory
from collector.model.secrets import Secrets
from collector.model.times import Clock
from collector.stores.protocols import Store

_LONGEST_SLICE_SECONDS = 30.0


class OpenHttp(Protocol):
    """Opens a client on a source's terms: its rate, robots.txt, proxy, guard and, with a Meter, quota."""

    def __call__(
        self,
        definition: Definition,
        secrets: Secrets,
        deadline: Deadline,
        hosts: Hosts,
        allowance: Allowance | None = None,
        count_request: Callable[[], None] = ...,
    ) -> AbstractContextManager[SourceClient]: ...


@dataclass(frozen=True)
class Runtime:
    """The world outside the engine."""

    store: Store
    registry: Registry
    hosts: Hosts
    memory: Memory
    isolation: Isolation
    open_http: OpenHttp
    look_up_secret: Callable[[str], str]
    clock: Clock
    # What does each kind of follow-up work. It is called with the outbox's Turn.
    handler_for: Callable[[Kind], Callable[[Any], None]]


class Stop:
    """A daemon's end: first no new page is begun, and later what is left is cut off."""

    def __init__(self) -> None:
        # Each is cancelled when that stage comes, and can be slept on until then.
        self.asked = Deadline()
        self.deadline = Deadline()


class Budget:
    """The time a tick has: work until the deadline, then a reserve in which to record it."""

    def __init__(self, seconds: float = math.inf, stop: Stop | None = None) -> None:
        self.reserve = min(max(seconds / 10, 1.0), 10.0, seconds / 2)
        self.working_seconds = seconds - self.reserve
        self.deadline = Deadline(self.working_seconds, parent=stop.deadline if stop else None)
        self._stop = stop

    @property
    def slice_seconds(self) -> float:
        """How long a source may keep a worker while others wait for one."""
        return min(self.working_seconds / 4, _LONGEST_SLICE_SECONDS)

    @property
    def is_stopping(self) -> bool:
        return self.deadline.cancelled or (self._stop is not None and self._stop.asked.cancelled)

    @property
    def is_nearly_spent(self) -> bool:
        return self.deadline.remaining() <= self.reserve / 2

    @property
    def is_mostly_spent(self) -> bool:
        return self.deadline.remaining() < self.working_seconds / 2
