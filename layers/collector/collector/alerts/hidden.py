"""Knows the flats that people have hidden, also where a portal has begun to show one since."""

from collections import defaultdict

from msgspec.structs import replace

from collector.alerts.events import EventReader
from collector.matching.flats import flats_of, match_keys
from collector.matching.pairs import Advert, Traits
from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.model.text import digest
from collector.reading.history import VersionEvent
from collector.stores.absences import entry_key, out_of_view
from collector.stores.marks import all_marks
from collector.stores.protocols import Store


def hashed_keys(advert: Advert) -> tuple[str, ...]:
    return tuple(digest(key, length=8) for key, *_ in match_keys(Traits(advert)))


class HiddenFlats:
    """The hidden listings, as they were when this was made."""

    def __init__(self, store: Store, reader: EventReader, deadline: Deadline) -> None:
        self._store, self._reader, self._deadline = store, reader, deadline
        self._listings: set[tuple[str, str]] = set()
        self._by_key: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for _, marked in all_marks(store.entries).scan():
            self._listings.update([(marked.source_id, marked.key)] if marked.mark.hidden else ())
            for key in marked.match_keys:
                self._by_key[key].add((marked.source_id, marked.key))

    def include(self, event: VersionEvent) -> bool:
        """Whether the event is of a hidden flat. After a cut, it may match only by the price that it had."""
        version = event.version
        if (version.source_id, item_key(version.source_item_id)) in self._listings:
            return True
        if not self._listings:
            return False
        advert = replace(self._reader.advert(event), seen_at=version.first_seen_at)
        names = {name for key in hashed_keys(advert) for name in self._by_key.get(key, ())}
        heads = [x for name, key in names for x in self._store.listings.heads(name, [key], self._deadline)]
        hidden = [self._traits(head) for head in sorted(heads, key=lambda head: head.first_seen_at)]
        ours = (Traits(replace(advert, facts=x)) for x in (advert.facts, event.previous) if x and hidden)
        return any(flat[1:] and len(hidden) in flat for each in ours for flat in flats_of([*hidden, each]))

    def _traits(self, head: Listing) -> Traits:
        absences = out_of_view(self._store.entries, head.source_id).get(
            [entry_key(item_key(head.source_item_id))]
        )
        gone_at = head.at if head.type == "removed" else next((x.since for x in absences.values()), None)
        advert = self._reader.advert(self._reader.event(head, head))
        return Traits(replace(advert, seen_at=head.first_seen_at, gone_at=gone_at))
