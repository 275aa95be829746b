"""Chooses the few flats that a person is shown, and works out how their prices have moved."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from collector.facts.reader import FactReader, Facts
from collector.model.errors import ConfigError
from collector.model.listing import Listing
from collector.model.text import choices
from collector.reading.flats import Member, flats_among, member_of
from collector.reading.history import Reading


class ListedFlat(NamedTuple):
    """A flat as it is shown."""

    # The listing that stands for it.
    head: Listing
    facts: Facts | None
    # The earliest that is in the same currency and for the same period as its price now.
    first_price: float | None
    # All its listings, from the first seen.
    members: list[Member]
    # When its sources stopped showing it. None while any of them does.
    out_of_view_since: datetime | None


def shortlist(
    reading: Reading, heads: Iterable[Listing], *, sort: str | None, reverse: bool, limit: int
) -> tuple[list[ListedFlat], int]:
    """The newest flats among `heads`, or those with the lowest `sort`, and how many flats there are in all.

    It keeps no record in memory, and reads the chosen ones again.
    """
    if sort is not None:
        _check_sort(reading, sort)
    values: dict[Member, Any] = {}
    hidden: set[Member] = set()

    def described() -> Iterator[tuple[Listing, Facts | None]]:
        for head in reading.prefetched(heads):
            facts = reading.facts(head)
            if sort is not None and (value := _sort_value(facts, sort)) is not None:
                values[member_of(head)] = value
            hidden.update([member_of(head)] if reading.out_of_view_since(head) else ())
            yield head, facts

    def shown(flat: list[Member]) -> Member:
        """The listing that stands for a flat: one in view if any is, since the others' links may be dead."""
        return min(flat, key=lambda member: (member in hidden, member not in values))

    def rank(flat: list[Member]) -> tuple[Any, ...]:
        recency = flat[0].first_seen_at.timestamp()
        if sort is None:
            return (-recency,)
        value = values.get(shown(flat))
        # The unknown come last in either direction, and among equals the newest come first.
        return (value is not None, value, recency) if reverse else (value is None, value, -recency)

    flats = flats_among(reading, described())
    chosen = []
    for flat in (heapq.nlargest if reverse else heapq.nsmallest)(limit, flats, key=rank):
        if head := reading.head(shown(flat).source_id, shown(flat).source_item_id):
            facts = reading.facts(head)
            first_price = _first_price(reading, head, facts)
            chosen.append(ListedFlat(head, facts, first_price, flat, reading.out_of_view_since(head)))
    return chosen, len(flats)


def _check_sort(reading: Reading, sort: str) -> None:
    if sort not in FactReader.columns:
        raise ConfigError(f'--sort: no fact is named "{sort}". {choices(sort, FactReader.columns)}')
    if not reading.has_facts:
        raise ConfigError(f"--sort {sort} needs a source with facts. collector suggest can find them")


def _sort_value(facts: Facts | None, sort: str) -> Any:
    """The value to sort by. For `price` it is the monthly one, since a week's rent only looks lower."""
    value = facts and ((sort == "price" and facts.monthly_price) or getattr(facts, sort))
    return value.casefold() if isinstance(value, str) else value


def _first_price(reading: Reading, head: Listing, now: Facts | None) -> float | None:
    if not (now and now.price):
        return None
    earlier = (
        then.price
        for then, later in reading.fact_history(head)
        if then and later and then.price and later.price
        if (then.currency, then.period) == (later.currency, later.period)
    )
    return next(earlier, now.price)
