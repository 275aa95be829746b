"""Joins the engine to the real network, secrets and clock."""

import os
from collections.abc import Callable

from collector.config.definition import Definition
from collector.config.secrets import look_up_secret
from collector.connectors.registry import Registry
from collector.http.hosts import Hosts, Pacer
from collector.http.messages import Response
from collector.model.followup import Kind
from collector.model.memory import Memory, megabytes_available
from collector.model.mend import Diagnosis, Witnesses
from collector.model.times import utc_now
from collector.outbox.dispatcher import Turn
from collector.runtime.clients import open_http
from collector.runtime.environment import Runtime
from collector.runtime.isolation import Isolation
from collector.state.bookings import HostBookings
from collector.stores.protocols import Store


def real_runtime(store: Store, registry: Registry) -> Runtime:
    hosts = Hosts(Pacer(HostBookings(store.states).book_stretch))
    memory = Memory(megabytes_available(os.environ))
    return Runtime(
        store, registry, hosts, memory, Isolation(), open_http, look_up_secret, utc_now, handler_for, diagnose
    )


def handler_for(kind: Kind) -> Callable[[Turn], None]:
    """Imports it only now, since most ticks have no follow-up work."""
    if kind == "detail":
        from collector.collect.details.handler import fetch_pages

        return fetch_pages
    if kind == "links":
        from collector.collect.removals.links import ask_links

        return ask_links
    if kind == "alerts":
        from collector.alerts.judging import judge_events

        return judge_events
    from collector.alerts.delivery import deliver

    return deliver


def diagnose(definition: Definition, reply: Response, witnesses: Witnesses) -> Diagnosis:
    """Imports the guessing only now, since a healthy poll needs none of it."""
    from collector.suggest.mending import search

    return search.diagnose(definition, reply, witnesses)
