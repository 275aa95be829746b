"""Reads the events that items name, with their facts, from the listings as they are stored now."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from collector.alerts.memory import Told
from collector.alerts.phrases import Text
from collector.alerts.rule import Subject
from collector.facts.positions import Postcodes
from collector.facts.reader import Facts
from collector.matching.pairs import Advert
from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.outbox.items import Item
from collector.reading.history import Reading, VersionEvent
from collector.reading.text import listing_text, page_text
from collector.stores.feed import VersionStep
from collector.stores.protocols import Store

# Small, since each listing may be 10 MB.
_BATCH = 20
# These may be fixed values, or come from attributes, which the text of a record leaves out.
_TEXT_FACTS = ("title", "description", "address", "district", "postcode", "city", "agent")


# Whatever names one version of a listing.
N = TypeVar("N", bound=Item | Told)


class Stored(NamedTuple):
    """A listing's head, if it has one, and the named version, if that was written."""

    head: Listing | None
    version: Listing | None


class EventReader:
    """Looks up versions and their events. It keeps what it has read of each source's keys."""

    def __init__(self, store: Store, deadline: Deadline) -> None:
        self._store, self._deadline = store, deadline
        self._readings: dict[str, Reading] = {}

    def reading(self, source_id: str) -> Reading:
        if source_id not in self._readings:
            source = self._store.sources.get(source_id)
            self._readings[source_id] = Reading(self._store, [source] if source else [])
        return self._readings[source_id]

    def look_up(self, names: Iterable[N]) -> Iterator[tuple[N, Stored]]:
        """In order of source."""
        for source_id, group in groupby(sorted(names, key=lambda x: x.source_id), lambda x: x.source_id):
            for batch in batched(group, _BATCH):
                found = self._store.listings.heads(source_id, list({x.key for x in batch}), self._deadline)
                heads = {item_key(head.source_item_id): head for head in found}
                for name in batch:
                    version = (head := heads.get(name.key)) and self._version(head, name.version)
                    yield name, Stored(head, version if version and version.event_id == name.id else None)

    def read(self, names: Iterable[Item | Told]) -> dict[str, VersionEvent]:
        """By event id, and without the records. One that was erased, or never written, is left out."""
        return {
            name.id: self.event(head, version, name.facts_of, getattr(name, "previous_facts_of", 0))
            for name, (head, version) in self.look_up(names)
            if head and version
        }

    def event(
        self, head: Listing, version: Listing, facts_of: int = 0, previous_facts_of: int = 0
    ) -> VersionEvent:
        """A version's event without its record, and with the facts of other versions if they are named."""
        reading = self.reading(version.source_id)
        before = self._version(head, previous_facts_of or version.version - 1)
        event = next(reading.events_of([VersionStep(before, version)]))
        if later := self._version(head, facts_of):
            event = event._replace(facts=reading.facts(later))
        return event._replace(version=replace(event.version, raw=b"", fields=None))

    def advert(self, event: VersionEvent) -> Advert:
        version = event.version
        group = self.reading(version.source_id).groups[version.source_id]
        return Advert(version.source_id, version.source_item_id, version.url, event.facts or Facts(), group)

    def _version(self, head: Listing, number: int) -> Listing | None:
        if not 0 < number < head.version:
            return head if number == head.version else None
        return next(self._store.listings.history(head, number), None)


def subject_of(reading: Reading, postcodes: Postcodes, version: Listing, facts: Facts | None) -> Subject:
    """A version as the filters see it. Its text is read only if one asks."""
    page = reading.detail(version) if reading.has_detail(version.source_id) else None

    @cache
    def text() -> Text:
        passages = [*listing_text(reading.restated(version)), *(page_text(page) if page else ())]
        whole = " ".join(passages)
        passages += [x for name in _TEXT_FACTS if (x := getattr(facts, name, None)) and x not in whole]
        return Text(passages, reading.countries[version.source_id])

    lacks_its_page = reading.has_detail(version.source_id) and page is None and bool(version.url)
    return Subject(facts or Facts(), text, postcodes, reading.countries[version.source_id], lacks_its_page)
