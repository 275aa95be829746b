"""Keeps the sources of one slow host from taking every worker, only to wait there for their turn."""

import math
import threading
import time
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.config.definition import Definition
from collector.fetch.rate import is_crowded
from collector.fetch.urls import is_web_url

_REMEMBERED_SOURCES = 200_000
# A worker waits out less than this at the host, which is cheaper than coming back.
_SHORTEST_PACED = timedelta(milliseconds=100)

# Both last as long as the process, as the rates themselves do.
_next_starts: dict[str, float] = {}
_hosts_of_sources: dict[str, str] = {}
_starting = threading.Lock()


class Pace(NamedTuple):
    host: str
    gap: timedelta


class HostIsBusy(Exception):
    def __init__(self, host: str) -> None:
        self.host = host


def pace_of(definition: Definition) -> Pace | None:
    """Also remembers the source's host."""
    url, source_id = definition.url, definition.source.id
    host = urlsplit(url).hostname if url and is_web_url(url) else None
    if not (host and definition.rate):
        _hosts_of_sources.pop(source_id, None)
        return None
    if len(_hosts_of_sources) < _REMEMBERED_SOURCES:
        _hosts_of_sources[source_id] = host
    return Pace(host, definition.rate)


def likely_host(source_id: str) -> str | None:
    """Spares reading a source, at every tick, only to learn that it must wait."""
    return _hosts_of_sources.get(source_id)


def is_busy(host: str) -> bool:
    return time.monotonic() < _next_starts.get(host, -math.inf) or is_crowded(host)


def start_at(pace: Pace) -> None:
    """Raises HostIsBusy unless a run may begin there now."""
    if pace.gap < _SHORTEST_PACED:
        return
    with _starting:
        if is_busy(pace.host):
            raise HostIsBusy(pace.host)
        # A little early, so that the next is ready at its turn.
        _next_starts[pace.host] = time.monotonic() + (pace.gap - _SHORTEST_PACED).total_seconds()
