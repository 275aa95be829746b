"""A source's configuration and its state, as stores keep them."""

import json
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import msgspec

from collector.model.errors import ErrorKind
from collector.model.text import digest
from collector.model.verdict import Extent
from collector.model.written_keys import masked

SOURCE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# Where old listings may lie that no pass has met: in further rows, in the gaps of a damaged pass too, or
# after the cursor at which the next pass goes on.
Frontier = Literal["rows", "gaps", "cursor"]


def id_of_url(url: str) -> str:
    """The name of the source that a row of a URL list becomes."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, url))


@dataclass(frozen=True, kw_only=True)
class Source:
    """One table of sources.toml with its defaults filled in. Secrets in it are references."""

    id: str
    connector: str
    enabled: bool = True
    options: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(json.dumps([self.connector, self.enabled, self.options], sort_keys=True))


def marks_of(names: Iterable[str]) -> set[str]:
    """Names as a state keeps them, since each write is billed on its size."""
    return {digest(name, length=5) for name in names}


def label_of(source: Source) -> str:
    """What people know it by, which for a row of a URL list is not its id."""
    url = source.options.get("url")
    return (
        masked(url)
        if source.connector == "page" and isinstance(url, str) and source.id == id_of_url(url)
        else source.id
    )


def names_of(source: Source) -> set[str]:
    """What a user may call it. A row of a URL list also goes by its URL as it was written."""
    return (
        {source.id} if label_of(source) == source.id else {source.id, label_of(source), source.options["url"]}
    )


class State(msgspec.Struct, frozen=True, kw_only=True):
    """Everything about a source that changes as it runs. Each write is billed on all of it."""

    source_id: str
    # Random and new with each write: what a compare-and-swap compares. Empty until first stored.
    revision: str = ""
    # The digest of the Source that was last applied.
    applied: str = ""
    # None while the source is disabled, which keeps it out of the due index.
    next_run_at: datetime | None = None
    # When the source's Retry-After lets us back.
    hold_until: datetime | None = None
    # When `cron` or a quota set the due time, which may then be months ahead without being damage.
    planned_at: datetime | None = None

    # The due time of the latest task sent, when it may start, and how many before it were lost.
    queued_for: datetime | None = None
    queued_start: datetime | None = None
    reissues: int = 0

    lease_token: str | None = None
    lease_until: datetime | None = None
    epoch: int = 0

    cursor: str | None = None
    # The digest of the request that the cursor belongs to.
    scope: str | None = None
    page_digest: str | None = None
    # The digest of the source's inventory, for as long as all that it lists is stored as it says.
    inventory: str | None = None
    # The pass that is under way, if any. It can span many runs. "partial" is how stores spell incremental.
    open_pass: Literal["full", "partial"] | None = None
    # How many pages it has had, where the engine counts them for `max_pages`.
    pages: int = 0
    last_full_at: datetime | None = None
    # No ETag can be trusted: versions were written since the cursor was saved, or the reply was faulty.
    unsettled: bool = False
    # A runner that had lost its lease may have written a stale version, so the next pass is full.
    needs_mending: bool = False

    # Names of removal tracking's files. `seen` is empty at the start of a whole pass, and None in any other.
    seen: str | None = None
    sweep: str | None = None
    suspects: str | None = None
    # The digest of the ids of the last whole pass, while the active listings are known to be just those.
    swept: str | None = None
    # How many removals are held because they are most of the source.
    held: int = 0

    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"
    last_status: Literal["ok", "error"] | None = None
    last_error: str | None = None
    error_kind: ErrorKind | None = None
    last_run_at: datetime | None = None
    # Runs in a row that failed, and that ran out of time with no progress.
    failures: int = 0
    stalls: int = 0
    # Its process died during a run, and no run has ended well since. It is then run apart from others.
    has_crashed: bool = False

    # Marks of names: the fields that most records had, and those of `drop` that have matched and have not.
    fields_had: str | None = None
    drops_met: str | None = None
    drops_unmet: str | None = None
    # `id` was edited, and no run has shown yet that the ids are the same. "edited" until a run has begun.
    id_check: Literal["edited", "unproven"] | None = None
    # `id` was changed to the link, so a stored listing is known by its record and not by its stored id.
    ids_moved: bool = False
    # The digest of the keys for which aliases have been looked for, and whether a file of them is needed.
    aliases_for: str | None = None
    has_aliases: bool = False

    # For the state that stands for a quota: its requests in the period of the latest, and when that was.
    requests: int = 0
    counted_at: datetime | None = None

    # How many rows passes have come to, or None before the first. `engine/listings/backfill.py` goes by it.
    reach: int | None = None
    frontier: Frontier | None = None
    first_read_at: datetime | None = None
    # The digest of the request without its paging, and what was edited since a pass last showed the source.
    search: str | None = None
    edit: Literal["search", "paging"] | None = None
    # Rises when new listings turn up deep in the results. While it is above 0, no poll stops early.
    disorder: int = 0
    # What is up to date, of changes and then removals too. Until it is, their versions are backfill.
    followed: Literal["changes", "all"] | None = None
    # How much the last pass showed, and how many in a row could decide no removal.
    extent: Extent | None = None
    undecided: int = 0
    # The marks of an API's first and last listing in that pass, one of which a cap would push out.
    ends: str | None = None
    # Whether it has entries of these kinds, and whether its stored listings were queued for their pages.
    has_out_of_view: bool = False
    has_purged: bool = False
    has_detail: bool = False
    # Marks of the fields and facts that have died.
    dead_fields: str | None = None
    # How many polls in a row have failed, without their retries, and for how long it was really tried.
    failed_polls: int = 0
    failing_seconds: int = 0

    # Whether any alert is told of this source's listings, and of its health; and what it was last told.
    alerts_on_listings: bool = False
    alerts_on_health: bool = False
    is_told_unhealthy: bool = False

    # For the state of a follow-up: how often work was added, by which its runner notices more.
    wakes: int = 0
    done: int = 0
    given_up: int = 0
    given_up_at: datetime | None = None
    # Format 3's note that versions from then on may not have reached their follow-ups.
    owed_since: datetime | None = None

    # Never stored: why the stored state could not be read, for which this one stands in.
    damage: str | None = None

    @property
    def awaits_a_task(self) -> bool:
        """Whether a task was sent for a slot that has not been run yet."""
        return bool(self.queued_for and self.next_run_at and self.queued_for >= self.next_run_at)
