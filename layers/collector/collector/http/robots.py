"""robots.txt, as RFC 9309 has it."""

import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin

from collector.http import urls
from collector.http.messages import Response
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, SourceError

_FRESH_SECONDS = 3600
_PARSED_BYTES = 512 * 1024


class Disallowed(SourceError):
    """A URL that robots.txt forbids."""


class Robots:
    """Each origin's rules, read again after an hour."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[float, Any]] = {}
        self._asking: dict[str, threading.Lock] = {}

    def crawl_delay(self, url: str, agent: str, get: Callable[[str], Response], deadline: Deadline) -> float:
        """The seconds to leave between requests. Raises Disallowed unless `url` may be fetched."""
        location = urljoin(url, "/robots.txt")
        # One thread asks, and the others use its answer.
        with deadline.holding(self._asking.setdefault(location, threading.Lock())):
            fresh_until, rules = self._known.get(location, (0, None))
            if rules is None or fresh_until < time.monotonic():
                rules = _fetch_rules(location, get)
                self._known[location] = (time.monotonic() + _FRESH_SECONDS, rules)
        if not rules.can_fetch(url, agent):
            raise Disallowed(f"robots.txt disallows {urls.shown(url)}", kind="blocked")
        return rules.crawl_delay(agent) or 0.0


def _fetch_rules(location: str, get: Callable[[str], Response]) -> Any:
    from protego import Protego

    try:
        return Protego.parse(get(location).content[:_PARSED_BYTES].decode("utf-8-sig", "replace"))
    except HttpError as error:
        # No file means no rules. A server that is failing or overloaded has not said so.
        if error.kind in ("server", "rate_limit", "timeout"):
            raise
        return Protego.parse("")
