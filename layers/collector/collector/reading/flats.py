"""Finds which of a store's listings are one flat, and names each flat."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from collector.facts.reader import Facts
from collector.matching.flats import flats_of
from collector.matching.pairs import Advert, Traits
from collector.model.listing import Listing
from collector.model.text import digest
from collector.reading.history import Reading

_NO_FACTS = Facts()


class Member(NamedTuple):
    """One of a flat's listings, without its record. They sort from the first seen."""

    first_seen_at: datetime
    source_id: str
    source_item_id: str
    url: str | None


def member_of(head: Listing) -> Member:
    return Member(head.first_seen_at, head.source_id, head.source_item_id, head.url)


def flats_among(reading: Reading, listings: Iterable[tuple[Listing, Facts | None]]) -> list[list[Member]]:
    """Each flat's listings, from the first seen. The order in which they are given makes no difference."""
    found = sorted(
        ((member_of(head), _traits_of(reading, head, facts)) for head, facts in listings),
        key=lambda each: each[0][:3],
    )
    return [[found[at][0] for at in flat] for flat in flats_of([traits for _, traits in found])]


class FlatIds:
    """Gives a listing its flat's id. That follows from the flat's first listing, so a later one keeps it."""

    def __init__(self, reading: Reading) -> None:
        flats = flats_among(
            reading, ((head, reading.facts(head)) for head in reading.prefetched(reading.heads()))
        )
        self._firsts = {
            (later.source_id, later.source_item_id): (first.source_id, first.source_item_id)
            for first, *others in flats
            for later in others
        }

    def __call__(self, head: Listing) -> str:
        own = head.source_id, head.source_item_id
        return digest(*self._firsts.get(own, own))


def _traits_of(reading: Reading, head: Listing, facts: Facts | None) -> Traits:
    group = reading.groups[head.source_id]
    times = head.first_seen_at, reading.out_of_view_since(head)
    return Traits(Advert(head.source_id, head.source_item_id, head.url, facts or _NO_FACTS, group, *times))
