"""Spaces the requests to each host, across all of a process's threads."""

import math
import re
import threading
import time
from datetime import timedelta

from collector.model.deadline import Deadline
from collector.model.times import parse_duration

_RATE = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?/ ?([0-9]*) ?(s|sec|second|m|min|minute|h|hour|d|day)")


def parse_rate(value: object) -> timedelta:
    """The gap between requests that "2/s", "100/m" or "1/5s" asks for."""
    match = _RATE.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise ValueError(f'"{value}" is not a rate. Write requests for each unit of time, as "2/s" or "1/5s"')
    return parse_duration(f"{match[2] or 1}{match[3][0]}") / float(match[1])


class _Host:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.last_request = -math.inf
        self.last_gap = 0.0
        self.waiting: list[None] = []  # appending and popping need no lock


_hosts: dict[str, _Host] = {}


def wait_for_turn(host_name: str, gap: float, deadline: Deadline) -> None:
    """Where sources ask for different gaps at one host, the longer of two neighbours' holds."""
    host = _hosts.setdefault(host_name, _Host()) if gap else _hosts.get(host_name)
    if host is None:
        return
    host.waiting.append(None)
    try:
        with deadline.holding(host.turn):
            deadline.sleep(host.last_request + max(gap, host.last_gap) - time.monotonic())
            host.last_request, host.last_gap = time.monotonic(), gap
    finally:
        host.waiting.pop()


def is_crowded(host_name: str) -> bool:
    """Whether one more request would wait behind others for a second or more."""
    host = _hosts.get(host_name)
    return host is not None and len(host.waiting) > 1 and len(host.waiting) * host.last_gap >= 1
