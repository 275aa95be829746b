"""The outbox's items, and where they are stored."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from collector.model.followup import FollowUp
from collector.model.listing import Listing, item_key
from collector.model.times import CLOCK_SKEW
from collector.state import follow_up_transitions
from collector.state.rows import follow_up_state, update
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Store

# The id of the item that stands for the detail pages of all the listings that are stored after its `key`.
STORED_LISTINGS = "stored"
_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=15), timedelta(hours=1)


class Item(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One piece of work. It only names a version, so that erasing the listing leaves nothing of it here."""

    # The version's event id.
    id: str
    source_id: str
    # The listing's key. It is empty in an item about the source itself.
    key: str = ""
    version: int = 0
    at: datetime
    # No alert waits for it.
    is_backfill: bool = False
    # Its place in the order of arrival.
    sequence: int = 0

    # Why an alert is sent, and for `health` the status line as it was then.
    reason: str = ""
    status: str = ""
    is_unhealthy: bool = False
    is_a_mend: bool = False
    # The versions whose facts a message gives as the present and the previous ones, if not the usual.
    facts_of: int = 0
    previous_facts_of: int = 0
    # For an event that is not judged yet: what each alert waits for.
    waits: dict[str, str] = {}

    attempts: int = 0
    # How long it has been tried for. Time that it spent overdue, as on a sleeping laptop, does not count.
    tried_seconds: int = 0
    tried_at: datetime | None = None
    due_at: datetime | None = None
    error: str | None = None
    ended_at: datetime | None = None

    def due(self, now: datetime) -> datetime:
        """When to try it. A wait that was set by a clock which ran ahead is over."""
        is_from_the_future = self.tried_at is not None and self.tried_at > now + CLOCK_SKEW
        return now if self.due_at is None or is_from_the_future else self.due_at

    def time_tried(self, now: datetime) -> timedelta:
        waited = min(now, self.due(now)) - self.tried_at if self.tried_at else timedelta(0)
        return timedelta(seconds=self.tried_seconds) + max(waited, timedelta(0))

    def next_wait(
        self,
        now: datetime,
        first: timedelta = _FIRST_WAIT,
        longest: timedelta = _LONGEST_WAIT,
        times: int = 1,
    ) -> timedelta:
        """A multiple of the time tried. Going by attempts, a busy list's many turns would lengthen it."""
        return min(max(times * self.time_tried(now), first), longest)

    def put_off(self, now: datetime, wait: timedelta) -> "Item":
        seconds = round(self.time_tried(now).total_seconds())
        return replace(self, tried_seconds=seconds, tried_at=now, due_at=now + wait)


def item_of(version: Listing) -> Item:
    return Item(
        id=version.event_id,
        source_id=version.source_id,
        key=item_key(version.source_item_id),
        version=version.version,
        at=version.at,
        is_backfill=version.backfill,
    )


def waiting_items(store: Store, follow_up: FollowUp) -> Keyspace[Item]:
    return Keyspace(store.entries, f"waiting/{follow_up.kind}/{follow_up.name}", Item)


def ended_items(store: Store, follow_up: FollowUp) -> Keyspace[Item]:
    """Those that were lately given up, which have an error, and a channel's that were sent."""
    return Keyspace(store.entries, f"ended/{follow_up.kind}/{follow_up.name}", Item)


def in_order(items: Keyspace[Item]) -> list[Item]:
    return sorted((item for _, item in items.scan()), key=lambda item: item.sequence)


def enqueue(store: Store, follow_up: FollowUp, items: Sequence[Item], now: datetime) -> None:
    first = time.time_ns()
    waiting_items(store, follow_up).put({x.id: replace(x, sequence=first + n) for n, x in enumerate(items)})
    wake(store, follow_up, now)


def wake(store: Store, follow_up: FollowUp, now: datetime) -> None:
    """Makes it due. A runner that holds it sees this, and reads its items again."""
    known = follow_up_state(store.states, follow_up)
    update(store.states, known, lambda state: follow_up_transitions.woken(state, now))
