"""The world outside the engine, as it is handed in."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from collector.config.definition import Definition
from collector.connectors.registry import Registry
from collector.http.hosts import Hosts
from collector.http.messages import Response, SourceClient
from collector.model.deadline import Deadline
from collector.model.followup import Kind
from collector.model.memory import Allowance, Memory
from collector.model.mend import Diagnosis, Witnesses
from collector.model.secrets import Secrets
from collector.model.times import Clock
from collector.runtime.isolation import Isolation
from collector.stores.protocols import Store

# Opens a client on a source's terms: its rate, robots.txt, proxy, guard and quota.
OpenHttp = Callable[
    [Definition, Secrets, Deadline, Hosts, Allowance | None, Callable[[], None]],
    AbstractContextManager[SourceClient],
]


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
    # What looks for a mend in a reply.
    diagnose: Callable[[Definition, Response, Witnesses], Diagnosis]

    def secrets(self, deadline: Deadline) -> Secrets:
        """The secrets of one piece of work, which waits for none of them past its deadline."""
        return Secrets(lambda name: deadline.call(lambda: self.look_up_secret(name)))
