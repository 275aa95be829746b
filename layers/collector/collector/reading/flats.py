"""Finds which of a store's listings are one flat, and names each flat."""

from operator import itemgetter

from collector.facts.reader import Facts
from collector.matching.flats import flats_of
from collector.matching.pairs import Advert, Traits
from collector.model.listing import Listing
from collector.model.text import digest
from collector.reading.history import Reading

_NO_FACTS = Facts()


class FlatIds:
    """Gives a listing its flat's id. That follows from the flat's first listing, so a later one keeps it."""

    def __init__(self, reading: Reading) -> None:
        heads = reading.prefetched(reading.heads())
        # From the first seen, so that the order in which they are read makes no difference.
        found = sorted(
            ((x.first_seen_at, (x.source_id, x.source_item_id), _traits_of(reading, x)) for x in heads),
            key=itemgetter(0, 1),
        )
        flats = ([found[at][1] for at in flat] for flat in flats_of([traits for *_, traits in found]))
        self._firsts = {later: first for first, *others in flats for later in others}

    def __call__(self, head: Listing) -> str:
        own = head.source_id, head.source_item_id
        return digest(*self._firsts.get(own, own))


def _traits_of(reading: Reading, head: Listing) -> Traits:
    facts, group = reading.facts(head) or _NO_FACTS, reading.groups[head.source_id]
    times = head.first_seen_at, reading.out_of_view_since(head)
    return Traits(Advert(head.source_id, head.source_item_id, head.url, facts, group, *times))
