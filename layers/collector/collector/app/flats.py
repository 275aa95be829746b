"""Lists a store's flats for a person."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from collector.model.source import Source
from collector.reading.history import Reading
from collector.reading.shortlist import ListedFlat, shortlist
from collector.stores.protocols import Store

if TYPE_CHECKING:
    from collector.alerts.rule import Rule


def list_flats(
    store: Store,
    sources: Sequence[Source],
    warn: Callable[[str], None],
    *,
    rule: "Rule | None" = None,
    sort: str | None = None,
    reverse: bool = False,
    limit: int = 20,
) -> tuple[list[ListedFlat], int]:
    """The first `limit` of the active flats that pass an alert's `rule`, and how many there are in all."""
    reading = Reading(store, sources)
    heads = (head for head in reading.heads() if head.type != "removed")
    if rule:
        from collector.alerts.events import subject_of
        from collector.facts.positions import Postcodes

        postcodes, active = Postcodes(store.archive, warn), reading.prefetched(heads, for_facts_alone=False)
        heads = (x for x in active if rule.passes(subject_of(reading, postcodes, x, reading.facts(x))))
    return shortlist(reading, heads, sort=sort, reverse=reverse, limit=limit)
