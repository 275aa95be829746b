"""What the Python API gives its users. The names are those of the commands' JSON lines."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from collector.facts.reader import Facts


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
    # None where the item has no such field.
    group: str | None = None
    cron: str | None = None
    timezone: str | None = None
    quota: str | None = None
    quota_left: int | None = None
    quota_renews_at: datetime | None = None
