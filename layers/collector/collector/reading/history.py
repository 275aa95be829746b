"""Streams the listings and versions that a store holds, with their facts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from collector.collect.details.source_facts import SourceFacts
from collector.config.fact_keys import country_of, fact_reader_of
from collector.config.mistakes import Mistake
from collector.model import rawjson
from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.listing import Listing, item_key
from collector.model.source import Source
from collector.reading.dropping import dropper_of, with_diff_redone, without_dropped
from collector.reading.rows import WITH_PREVIOUS_FACTS
from collector.stores.absences import out_of_view
from collector.stores.details import DetailPage, page_at
from collector.stores.feed import VersionStep, heads_since, steps_since, steps_to
from collector.stores.mends import with_mends
from collector.stores.protocols import Store

if TYPE_CHECKING:
    from collector.facts.reader import FactReader, Facts

T = TypeVar("T")

_PAGES_AT_ONCE = 16


class VersionEvent(NamedTuple):
    """A version with its facts, from which an event's line, row or message is made."""

    version: Listing
    facts: "Facts | None"
    # Of the version before, for the types of event that tell them.
    previous: "Facts | None"


def stored_reader(source: Source) -> "FactReader | None":
    """The reader of a stored source's `facts`, if it has any. Raises ConfigError for a bad table."""
    with _explained(source):
        return fact_reader_of(source)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise ConfigError(
            f"the stored source {source.id}: {mistake}. Mend it, and run collector apply"
        ) from None


def facts_of(listing: Listing, reader: "FactReader | None") -> "Facts | None":
    return reader.read(listing.raw, listing.media_type, listing.fields, listing.url) if reader else None


class Reading:
    """What some of a store's sources hold. The commands and the Python API all read through it.

    Raises ConfigError at once if a source's `facts` cannot be read, and not after half of the output.
    """

    def __init__(self, store: Store, sources: Sequence[Source]) -> None:
        sources = with_mends(store.entries, sources)
        self._listings, self._sources = store.listings, {source.id: source for source in sources}
        self._droppers = {source.id: dropper_of(source) for source in sources}
        self._entries, self._out_of_view = store.entries, dict[str, dict[str, datetime]]()
        self._readers: dict[str, SourceFacts] = {}
        for source in sources:
            with _explained(source):
                self._readers[source.id] = SourceFacts(source, store.archive)
        self.has_facts = any(reader.has_facts for reader in self._readers.values())
        # The detail pages that have been read ahead, by `_listing_key`.
        self._ahead: dict[object, list[DetailPage]] = {}
        self.countries = {source.id: country_of(source) for source in sources}
        self.sources = self._sources
        self.groups = {source.id: source.group for source in sources}

    def heads(self, since: datetime | None = None) -> Iterator[Listing]:
        """The listings' current versions, by source and then in order of key."""
        for source in self._sources.values():
            if since is None:
                heads = self._listings.scan(source.id)
            else:
                heads = heads_since(self._listings, source.id, since, Deadline())
            yield from map(self.restated, heads)

    def head(self, source_id: str, source_item_id: str) -> Listing | None:
        """A listing's current version, or None if it has been purged."""
        heads = self._listings.heads(source_id, [item_key(source_item_id)], Deadline())
        return next(map(self.restated, heads), None)

    def out_of_view_since(self, head: Listing) -> datetime | None:
        """When its source stopped showing the listing. None while it is in the results."""
        if head.type == "removed":
            return head.at
        if (name := head.source_id) not in self._out_of_view:
            self._out_of_view[name] = {x.key: x.since for _, x in out_of_view(self._entries, name).scan()}
        return self._out_of_view[name].get(item_key(head.source_item_id)) if self._out_of_view[name] else None

    def facts(self, version: Listing) -> "Facts | None":
        """A version's facts, or None if its source has no `facts`."""
        reader = self._readers[version.source_id]
        return reader.of(version, self._ahead.get(_listing_key(version))) if reader.has_facts else None

    def has_detail(self, source_id: str) -> bool:
        return source_id in self._readers and self._readers[source_id].has_detail

    def facts_on_pages(self, source_id: str) -> tuple[str, ...]:
        """The facts that a listing's detail page can add."""
        return self._readers[source_id].on_pages

    def detail(self, version: Listing) -> DetailPage | None:
        page = page_at(self._pages(version), version)
        return page and without_dropped(page, self._sources[version.source_id])

    def prefetched(self, heads: Iterable[Listing], *, for_facts_alone: bool = True) -> Iterator[Listing]:
        """The same heads, with their detail pages read ahead for their facts, or also for `detail`."""
        return self._reading_ahead(heads, lambda head: head, for_facts_alone)

    def fact_history(self, head: Listing) -> "Iterator[tuple[Facts | None, Facts | None]]":
        """The facts of each version, oldest first, with the head's as they can be compared to them."""
        reader = self._readers[head.source_id]
        pages = self._pages(head) if reader.needs_pages else []
        return (reader.of_step(version, head, pages) for _, version in steps_to(self._listings, head))

    def events(self, since: datetime | None = None) -> Iterator[VersionEvent]:
        """Every event, in the order of `heads`, and oldest first for each listing."""
        for source in self._sources.values():
            if since is None:
                for head in self.prefetched(self._listings.scan(source.id)):
                    yield from self.history(head)
            else:
                steps = steps_since(self._listings, source.id, since, Deadline())
                yield from self.events_of(self._reading_ahead(steps, lambda step: step.version, True))

    def history(self, head: Listing) -> Iterator[VersionEvent]:
        return self.events_of(steps_to(self._listings, head))

    def events_of(self, steps: Iterable[VersionStep]) -> Iterator[VersionEvent]:
        """The events of these steps. A version's facts are computed once, unless detail pages fill them."""
        last = None
        for step in steps:
            reader, before = (
                self._readers[step.version.source_id],
                step.before and self.restated(step.before),
            )
            version = self.restated(step.version)
            if not (before and version.type in WITH_PREVIOUS_FACTS):
                previous, facts = None, self.facts(version)
            elif last and last.version is before and not reader.needs_pages:
                previous, facts = last.facts, self.facts(version)
            else:
                previous, facts = reader.of_step(before, version, self._ahead.get(_listing_key(version)))
            if version.diff and self._droppers[version.source_id] and (before, version) != step:
                version = with_diff_redone(version, before, previous, facts)
            yield (last := VersionEvent(version, facts, previous))

    def restated(self, version: Listing) -> Listing:
        """A version as today's keys make it: with the fields that were mended, and without those dropped."""
        source, dropper = self._sources[version.source_id], self._droppers[version.source_id]
        if source.connector == "html" and isinstance(paths := source.options.get("fields"), dict):
            version = _with_nulls_filled(version, paths)
        if source.mend and source.mend.moves:
            version = replace(version, url=source.mend.link_of(version) or version.url)
        return dropper.restated(version) if dropper else version

    def _pages(self, listing: Listing) -> list[DetailPage]:
        held = self._ahead.get(_listing_key(listing))
        return self._readers[listing.source_id].pages(listing) if held is None else held

    def _reading_ahead(
        self, items: Iterable[T], listing_in: Callable[[T], Listing], for_facts_alone: bool
    ) -> Iterator[T]:
        """Reads detail pages side by side, since on AWS each listing's are a request of their own."""
        wanted = {
            name for name, x in self._readers.items() if (x.needs_pages if for_facts_alone else x.has_detail)
        }
        if not wanted:
            yield from items
            return
        with ThreadPoolExecutor(_PAGES_AT_ONCE, "collector-read") as pool:
            for batch in batched(items, _PAGES_AT_ONCE):
                listings = {_listing_key(x): x for x in map(listing_in, batch) if x.source_id in wanted}
                self._ahead = dict(zip(listings, pool.map(self._pages, listings.values()), strict=True))
                yield from batch
        self._ahead = {}


def _listing_key(version: Listing) -> object:
    return version.source_id, version.source_item_id, version.first_seen_at


def _with_nulls_filled(card: Listing, paths: dict[str, str]) -> Listing:
    """The card with its null fields picked again, so that mending a selector brings them back."""
    if not card.fields or b":null" not in card.fields:
        return card
    from collector.formats.html_document import parse_parts
    from collector.formats.html_paths import html_path

    fields = rawjson.parse(card.fields)
    with suppress(ValueError, IndexError):  # a user's connector may go by the same name
        element = parse_parts(card.raw)[0]
        fields |= {
            name: html_path(paths[name]).find(element) for name in paths if fields.get(name, "") is None
        }
    return replace(card, fields=rawjson.encode(fields))
