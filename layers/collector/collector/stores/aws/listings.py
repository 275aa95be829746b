"""Listings and their history in DynamoDB."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from collector.model.archive import Archive
from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from collector.model.listing import Listing, item_key
from collector.stores.aws import items
from collector.stores.aws.clients import CONNECTIONS
from collector.stores.aws.items import AFTER_HISTORY, COPIED, HISTORY_PREFIX
from collector.stores.aws.table import BETWEEN, KEYS_AT_ONCE, WRITES_AT_ONCE, Record, Table
from collector.stores.protocols import Added, Arrival, Succession, Written
from collector.stores.throttling import when_admitted

T = TypeVar("T")

# The second clause of each is for the SDK's retry after a lost reply, which meets its own write.
_IS_NEW_OR_MINE = "attribute_not_exists(source_id) OR event_id = :mine"
_IS_OLD_OR_MINE = "event_id = :old OR event_id = :mine"
_KEYS_ONLY: Record = {"ProjectionExpression": "source_id, source_item_id"}
_IDS_ONLY: Record = {"ProjectionExpression": "source_item_id"}
_STATUSES: Record = {
    "ProjectionExpression": "source_item_id, #type",
    "ExpressionAttributeNames": {"#type": "type"},
}


class DynamoListings:
    """Each version as an item of the listings table."""

    def __init__(self, table: Table, archive: Archive) -> None:
        self._table = table
        self._archive = archive
        # Bounds what is still in flight when the deadline comes, across all sources.
        self._write_slots = threading.Semaphore(CONNECTIONS // 2)

    def add(self, listings: Sequence[Listing], deadline: Deadline) -> Added:
        new = known = 0
        for batch in batched(listings, KEYS_AT_ONCE):
            try:
                # A refused put is billed as a write, at many times the price of looking first.
                stored = self.known(batch[0].source_id, [item.source_item_id for item in batch], deadline)
            except OutOfTime:
                break
            unknown = [listing for listing in batch if listing.source_item_id not in stored]
            outcomes = self._write_each(self._put_head, unknown, deadline)
            new += outcomes.count(True)
            known += outcomes.count(False) + len(batch) - len(unknown)
        return Added(new=new, known=known)

    def known(self, source_id: str, item_ids: Sequence[str], deadline: Deadline) -> set[str]:
        by_key = {item_key(item_id): item_id for item_id in item_ids}
        return {
            by_key[found["source_item_id"]]
            for batch in batched((_key(source_id, key) for key in by_key), KEYS_AT_ONCE)
            for found in self._table.get_many(batch, deadline, **_IDS_ONLY)
        }

    def heads(self, source_id: str, keys: Sequence[str], deadline: Deadline) -> list[Listing]:
        found = self._table.get_many([_key(source_id, key) for key in keys], deadline, ConsistentRead=True)
        return list(map(self._listing, found))

    def supersede(self, successions: Sequence[Succession], deadline: Deadline) -> int:
        return self._write_each(self._supersede, successions, deadline).count(True)

    def adopt(self, arrivals: Sequence[Arrival], deadline: Deadline) -> int:
        return self._write_each(self._adopt, arrivals, deadline).count(True)

    def scan(self, source_id: str) -> Iterator[Listing]:
        return map(self._listing, self._heads_after("", source_id, ConsistentRead=True))

    def statuses(self, source_id: str, after: str) -> Iterator[tuple[str, bool]]:
        for record in self._heads_after(after, source_id, **_STATUSES):
            yield record["source_item_id"], record["type"] != "removed"

    def history(self, head: Listing, first: int = 1) -> Iterator[Listing]:
        """Not the copy of the head itself, which a crash can leave."""
        if head.version <= first:
            return iter(())
        bounds = (items.history_key(head, version) for version in (first, head.version - 1))
        return map(self._listing, self._table.range(head.source_id, BETWEEN, *bounds, ConsistentRead=True))

    def feed(self, source_id: str, since: datetime) -> Iterator[Written]:
        from collector.stores.aws.written import written_since  # it needs sqlite3, and a tick does not

        return written_since(self._table, source_id, since)

    def has_any(self, source_id: str) -> bool:
        return any(self._heads_after("", source_id, ConsistentRead=True, Limit=1))

    def erase(self, source_id: str, item_id: str) -> bool:
        """The head goes last, so that whoever looks for it sees that there is more to do."""
        self._delete(self._history_keys(source_id, items.history_prefix(item_id)))
        self._archive.clear(items.payload_folder(source_id, item_id))
        return self._table.delete(_key(source_id, item_key(item_id)))

    def erase_all(self, source_id: str) -> int:
        self._delete(self._history_keys(source_id, HISTORY_PREFIX))
        erased = self._delete(self._heads_after("", source_id, ConsistentRead=True, **_KEYS_ONLY))
        self._archive.clear(items.payload_folder(source_id))
        return erased

    def scrub(self) -> bool:
        """DynamoDB keeps no copy that could be cleared from here."""
        return True

    def _put_head(self, listing: Listing, old: Listing | None = None, *, is_a_copy: bool = False) -> bool:
        """Stores a head in place of `old`, or of none, and says whether that was what it found."""
        item = items.head_item(listing, self._archive) | {COPIED: is_a_copy or None}
        ids = {":mine": listing.event_id, ":old": old.event_id if old else None}
        return self._table.put(item, _IS_OLD_OR_MINE if old else _IS_NEW_OR_MINE, ids)

    def _supersede(self, succession: Succession) -> bool:
        old, new = succession
        # Every writer of this key writes the same, so it needs no condition.
        copy = items.history_item(old, self._archive)
        self._table.put(copy)
        if self._put_head(new, old):
            return True
        # If the listing was purged in the meantime, the copy must not bring it back.
        if not self.heads(old.source_id, [item_key(old.source_item_id)], Deadline()):
            self._table.delete(_key(old.source_id, copy["source_item_id"]))
            self._archive.clear(items.payload_folder(old.source_id, old.source_item_id))
        return False

    def _adopt(self, arrival: Arrival) -> bool:
        """Stores one arrival. The head goes last, since a history is read only as far as its head."""
        head, (*older, latest) = arrival
        for version in [head, *older] if head else older:
            self._table.put(items.history_item(version, self._archive))
        return self._put_head(latest, head, is_a_copy=True)

    def _delete(self, keys: Iterator[Record]) -> int:
        batches = batched(keys, KEYS_AT_ONCE)
        return sum(len(self._write_each(self._table.delete, batch, Deadline())) for batch in batches)

    def _write_each(
        self, write: Callable[[T], bool], each: Iterable[T], deadline: Deadline
    ) -> list[bool | None]:
        """Side by side. None stands for one that the time ran out before."""

        def in_a_slot(one: T) -> bool | None:
            with self._write_slots:
                return None if deadline.expired else write(one)

        def in_time(one: T) -> bool | None:
            with suppress(OutOfTime):
                return when_admitted(lambda: in_a_slot(one), deadline)
            return None

        with ThreadPoolExecutor(WRITES_AT_ONCE, "collector-put") as pool:
            return list(pool.map(in_time, each))

    def _heads_after(self, key: str, source_id: str, **options: Any) -> Iterator[Record]:
        """In two ranges, so that the history between them is not read and billed."""
        if key < HISTORY_PREFIX:
            condition = (BETWEEN, key, HISTORY_PREFIX) if key else ("< :a", HISTORY_PREFIX)
            records = self._table.range(source_id, *condition, **options)
            yield from (record for record in records if record["source_item_id"] != key)
        yield from self._table.range(source_id, "> :a", max(key, AFTER_HISTORY), **options)

    def _history_keys(self, source_id: str, prefix: str) -> Iterator[Record]:
        return self._table.range(source_id, BETWEEN, prefix, f"{prefix}~", ConsistentRead=True, **_KEYS_ONLY)

    def _listing(self, record: Record) -> Listing:
        return items.listing_of(self._table.checked(record), self._archive)


def _key(source_id: str, key: str) -> Record:
    return {"source_id": source_id, "source_item_id": key}
