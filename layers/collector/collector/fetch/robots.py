"""robots.txt, as RFC 9309 has it, remembered for each origin."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from collector.fetch import urls
from collector.fetch.messages import Response
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, SourceError

if TYPE_CHECKING:
    from protego import Protego

_FRESH_SECONDS = 3600
_PARSED_BYTES = 512 * 1024

_known: dict[str, tuple[float, "Protego"]] = {}
_asking: dict[str, "threading.Lock"] = {}


class Disallowed(SourceError):
    pass


def crawl_delay_for(url: str, user_agent: str, get: Callable[[str], Response], deadline: Deadline) -> float:
    """Raises Disallowed unless `url` may be fetched."""
    location = urljoin(url, "/robots.txt")
    # One thread asks, and the others use its answer.
    with deadline.holding(_asking.setdefault(location, threading.Lock())):
        rules = _rules(location, get)
    if not rules.can_fetch(url, user_agent):
        raise Disallowed(f"robots.txt disallows {urls.shown(url)}", kind="blocked")
    return rules.crawl_delay(user_agent) or 0.0


def _rules(location: str, get: Callable[[str], Response]) -> "Protego":
    from protego import Protego

    if location not in _known or _known[location][0] < time.monotonic():
        try:
            text = get(location).content[:_PARSED_BYTES].decode("utf-8-sig", "replace")
        except HttpError as error:
            # No file means no rules. A server that is failing or overloaded has not said so.
            if error.kind in ("server", "rate_limit", "timeout"):
                raise
            text = ""
        _known[location] = (time.monotonic() + _FRESH_SECONDS, Protego.parse(text))
    return _known[location][1]
