"""The Python API for reading a store, which `collector.open` returns."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any, Self

from collector.collect.health.status import Status, every_status, status_of
from collector.config.names import named_sources, require_source
from collector.facts.reader import Facts
from collector.model import rawjson
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.listing import Listing, id_text, item_key
from collector.model.times import parse_time, utc_now
from collector.reading.history import Happening, Reading
from collector.reading.objects import ListingEvent, ListingVersion, SourceStatus, StoredListing
from collector.reading.rows import (
    COLUMNS,
    WITH_PREVIOUS_FACTS,
    columns_of,
    detail_json,
    event_of,
    fields_json,
    record_json,
)
from collector.stores.locations import exists, open_location

Since = datetime | date | str | None

_NO_FACTS = Facts()


class StoreReader:
    """A store that is open for reading. With no source named, a method reads them all.

    A failure is a CollectorError, whose message is fit to show.
    """

    def __init__(self, store: str | os.PathLike[str]) -> None:
        if not exists(location := os.fspath(store)):
            raise ConfigError(f"no store at {location}. Start one with collector run")
        self._store = open_location(location, read_only=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def listings(self, *sources: str, since: Since = None) -> Iterator[StoredListing]:
        """Streams each listing's current version, or only those that were stored at or after `since`."""
        reading = self._reading(sources)
        heads = reading.prefetched(reading.heads(_instant(since)), for_facts_alone=False)
        return (StoredListing(**_listing_values(reading, head, reading.facts(head))) for head in heads)

    def changes(self, *sources: str, since: Since = None) -> Iterator[ListingEvent]:
        """Streams every event, or only those at or after `since`. Those of one listing are in order."""
        return (
            ListingEvent(**_event_values(each)) for each in self._reading(sources).events(_instant(since))
        )

    def history(self, source: str, source_item_id: str | int) -> list[ListingVersion]:
        """Every version of one listing, oldest first. Empty if the source has no listing with that id."""
        try:
            key = item_key(id_text(source_item_id))
        except ValueError as error:
            raise ConfigError(f"{source_item_id!r} is no listing's id: {error}") from None
        found = require_source(self._store, source)
        reading = Reading(self._store, [found])
        heads = self._store.listings.heads(found.id, [key], Deadline())
        return [
            ListingVersion(**_listing_values(reading, each.version, each.facts) | _event_values(each))
            for head in reading.prefetched(heads, for_facts_alone=False)
            for each in reading.history(head)
        ]

    def status(self, *sources: str) -> list[SourceStatus]:
        """Each source's state and health."""
        now = utc_now()
        if not sources:
            return list(map(_source_status, every_status(self._store, now)))
        named = named_sources(self._store, _names(sources))
        return [_source_status(status_of(self._store, source, now)) for source in named]

    def _reading(self, sources: tuple[str, ...]) -> Reading:
        return Reading(self._store, named_sources(self._store, _names(sources)))


def _names(sources: tuple[str, ...]) -> tuple[str, ...]:
    for source in sources:
        if not isinstance(source, str):
            raise ConfigError(
                f'{source!r} is not a source\'s name. Name each by itself, as listings("a", "b", since=…)'
            )
    return sources


def _instant(since: Since) -> datetime | None:
    """`since` as an instant.

    A datetime with no zone may be local time or UTC, and the wrong guess would skip events in silence.
    """
    if since is None:
        return None
    if isinstance(since, datetime):
        if since.utcoffset() is None:
            raise ConfigError(f"since={since} has no time zone. Give it one, as datetime.now(UTC) has")
        return since
    if moment := datetime.combine(since, time(), UTC) if isinstance(since, date) else parse_time(since):
        return moment
    raise ConfigError(f'since={since!r} is not a datetime, a date or a time such as "2026-01-31T09:30:00Z"')


def _listing_values(reading: Reading, listing: Listing, facts: Facts | None) -> dict[str, Any]:
    page = reading.detail(listing)
    return dict(zip(COLUMNS, columns_of(listing), strict=True)) | {
        "first_seen_at": listing.first_seen_at,
        "fetched_at": listing.at,
        "out_of_view_since": reading.out_of_view_since(listing),
        "raw": _plain(record_json(listing)),
        "fields": _plain(fields_json(listing) or b"null"),
        "facts": facts or _NO_FACTS,
        "detail": page and _plain(detail_json(page)) | {"fetched_at": page.fetched_at},
    }


def _event_values(happening: Happening) -> dict[str, Any]:
    version, facts, previous = happening
    return event_of(version) | {
        "at": version.at,
        "diff": _plain(version.diff or b"{}"),
        "facts": facts or _NO_FACTS,
        "previous_facts": (previous or _NO_FACTS) if version.type in WITH_PREVIOUS_FACTS else None,
    }


def _source_status(status: Status) -> SourceStatus:
    line: dict[str, Any] = {
        name: parse_time(value) if name.endswith("_at") else value for name, value in status.as_json().items()
    }
    line["new_by_day"] = tuple(line["new_by_day"])
    return SourceStatus(**{name: line[name] for name in SourceStatus.__dataclass_fields__ if name in line})


def _plain(data: bytes) -> Any:
    """As a user would parse the command's line."""
    return json.loads(data, parse_int=rawjson.parse_integer)
