"""Tells whether a search may have its newest listings first, so that a poll can stop early."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from collector.model.words import Terms
from collector.suggest.trial import Harvest
from collector.suggest.vocabulary import FACT_NAMES, SORTING

_OTHER_ORDERS = Terms(
    "asc, ascend*, aufsteigend, oldest, älteste*, cheap*, lowest, highest, distance, entfernung, distancia",
    "nearest, relevan*, popular*, alpha*, name, title, random",
    *(term for fact in ("price", "area", "rooms", "bedrooms") for term in FACT_NAMES[fact].terms),
)
_FEWEST_STEPS = 4


def may_be_newest_first(found: Harvest, url: str) -> bool:
    """True unless the address or the listings show another order. A run notices if it is wrong."""
    parts = urlsplit(url)
    settings = map(unquote_plus, (*parts.path.split("/"), *parts.query.split("&")))
    if "$order" in found.draft.options.get("params", {}) or any(
        SORTING.are_in(setting) and _OTHER_ORDERS.are_in(setting) for setting in settings
    ):
        return False
    columns: list[Sequence[Any]] = [
        [facts.monthly_price or facts.price for facts in found.facts],
        [facts.area for facts in found.facts],
        [row.time for row in found.rows],
        [int(str(row.id)[:18]) for row in found.rows if str(row.id).isdecimal()],
    ]
    return not any(map(_ascends, columns))


def _ascends(values: Sequence[Any]) -> bool:
    """Nearly throughout, since a few promoted listings may stand out of turn."""
    rises = [a < b for a, b in pairwise(filter(None, values)) if a != b]
    return len(rises) >= _FEWEST_STEPS and sum(rises) >= len(rises) * 0.85
