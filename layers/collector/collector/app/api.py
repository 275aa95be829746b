"""The Python API for reading a store, which `collector.open` returns.

Its names are those of the JSON lines.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any, Literal, Self

from collector.app.opening import open_read_only
from collector.app.status import statuses_of
from collector.collect.health.status import Status
from collector.config.names import named_sources, require_source
from collector.facts.reader import Facts
from collector.model import rawjson
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.listing import Listing, id_text, item_key
from collector.model.times import parse_time
from collector.reading.history import Reading, VersionEvent
from collector.reading.rows import (
    COLUMNS,
    WITH_PREVIOUS_FACTS,
    columns_of,
    detail_json,
    event_of,
    fields_json,
    record_json,
)

Since = datetime | date | str | None

_NO_FACTS = Facts()


@dataclass(frozen=True, kw_only=True)
class StoredListing:
    """A listing as it is now: a line of `collector export`."""

    source_id: str
    source_item_id: str
    url: str | None
    first_seen_at: datetime
    fetched_at: datetime
    version: int
    status: Literal["active", "removed"]
    media_type: str
    # Parsed if it is JSON or a CSV row, and otherwise its text.
    raw: Any = field(hash=False)
    fields: Any = field(hash=False)
    # Every fact is None if the source has no `facts`.
    facts: Facts
    # When its source stopped showing it. None while it is in the results.
    out_of_view_since: datetime | None = None
    # Its detail page's `url`, `fetched_at` and `raw`, if one is stored.
    detail: dict[str, Any] | None = field(default=None, hash=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class ListingEvent:
    """What happened to a listing: a line of `collector changes`."""

    event_id: str
    source_id: str
    source_item_id: str
    type: Literal["new", "changed", "removed", "relisted"]
    version: int
    at: datetime
    backfill: bool
    url: str | None
    diff: dict[str, dict[str, Any]] = field(hash=False)
    facts: Facts
    # None unless the type is "changed" or "relisted".
    previous_facts: Facts | None


@dataclass(frozen=True, kw_only=True)
class ListingVersion(StoredListing, ListingEvent):
    """A listing as it was at one time, with the event that made it so."""


@dataclass(frozen=True, kw_only=True)
class SourceStatus:
    """A source's state and health: an item of `collector status --json`."""

    id: str
    connector: str
    url: str | None
    enabled: bool
    every: str | None
    status: Literal["pending", "in_progress", "completed", "failed"]
    last_status: Literal["ok", "error"] | None
    last_error: str | None
    last_run_at: datetime | None
    next_run_at: datetime | None
    retry_count: int
    cursor: str | None
    health: Literal["healthy", "failing", "partial", "silent", "overdue"] | None
    error_kind: str | None
    held_removals: int
    new_by_day: tuple[int, ...]
    group: str | None
    cron: str | None
    timezone: str | None
    quota: str | None
    quota_left: int | None
    quota_renews_at: datetime | None
    mend: dict[str, Any] | None


class StoreReader:
    """A store that is open for reading. With no source named, a method reads them all.

    A failure is a CollectorError, whose message is fit to show.
    """

    def __init__(self, store: str | os.PathLike[str]) -> None:
        self._store = open_read_only(os.fspath(store))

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
        return list(map(_source_status, statuses_of(self._store, _names(sources))))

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


def _event_values(event: VersionEvent) -> dict[str, Any]:
    version, facts, previous = event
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
    return SourceStatus(**line)


def _plain(data: bytes) -> Any:
    """As a user would parse the command's line."""
    return json.loads(data, parse_int=rawjson.parse_integer)
