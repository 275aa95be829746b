"""Sources, with their state, journals and inventories, in DynamoDB."""

import heapq
import secrets
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

from collector.model.journal import Journal
from collector.model.source import Source
from collector.model.state import StateRow
from collector.model.times import format_time
from collector.stores import formats
from collector.stores.aws.table import Record, Table
from collector.stores.protocols import Slot

DUE_INDEX = "due"
# Each shard takes 1,000 index writes a second, and costs each tick a query. Part of the stored format.
_SHARDS = 4
_SLOT_BATCH = 100
# These lie in the state table under a source's id and a suffix, which no id can hold.
_INVENTORY = "#inventory"
_JOURNAL = "#journal"


class DynamoSources:
    """Each source as an item of the sources table."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, source_id: str) -> Source | None:
        record = self._table.get({"source_id": source_id})
        return formats.source_from(record) if record else None

    def all(self) -> list[Source]:
        return sorted(map(formats.source_from, self._table.scan()), key=lambda source: source.id)

    def put(self, source: Source) -> None:
        self._table.put(formats.source_record(source))


class DynamoStates:
    """Each state as an item of the state table, indexed by its due time."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, source_id: str) -> StateRow | None:
        record = self._table.get({"source_id": source_id})
        return formats.state_from(record) if record else None

    def all(self) -> list[StateRow]:
        return [
            formats.state_from(record)
            for record in self._table.scan()
            if not record["source_id"].endswith((_JOURNAL, _INVENTORY))
        ]

    def schedule(self, until: datetime | None = None) -> Iterator[Slot]:
        bound = format_time(until) if until else formats.END_OF_TIME
        return heapq.merge(*(self._shard(str(shard), bound) for shard in range(_SHARDS)))

    def _shard(self, shard: str, bound: str) -> Iterator[Slot]:
        """An idle tick reads one key of each shard, which also tells when the next source is due."""
        records: Iterable[Record] = list(islice(self._due(shard, formats.END_OF_TIME, Limit=1), 1))
        if any(record["next_run_at"] <= bound for record in records):
            records = self._due(shard, bound, Limit=_SLOT_BATCH)
        for record in records:
            yield Slot(formats.due_time(record["next_run_at"]), record["source_id"])

    def _due(self, shard: str, bound: str, **options: int) -> Iterator[Record]:
        condition, values = "due_shard = :shard AND next_run_at <= :bound", {":shard": shard, ":bound": bound}
        return self._table.query(condition, values, IndexName=DUE_INDEX, **options)

    def swap(self, revision: str, state: StateRow) -> bool:
        record = formats.state_record(state)
        if "next_run_at" in record:
            record["due_shard"] = str(zlib.crc32(state.id.encode()) % _SHARDS)
        is_as_seen = "revision = :old" if revision else "attribute_not_exists(revision)"
        is_my_own_retry, values = "revision = :new", {":old": revision or None, ":new": state.revision}
        return self._table.put(record, f"{is_as_seen} OR {is_my_own_retry}", values)

    def new_lease_token(self) -> str:
        return secrets.token_hex(8)

    def is_orphaned(self, lease_token: str) -> bool:
        """Nothing tells of another machine's death, so its lease must lapse."""
        return False


class DynamoJournals:
    """Each journal as an item beside its source's state."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, source_id: str) -> Journal:
        record = self._table.get({"source_id": source_id + _JOURNAL})
        return formats.journal_from(record["journal"]) if record else Journal()

    def all(self) -> dict[str, Journal]:
        return {
            record["source_id"].removesuffix(_JOURNAL): formats.journal_from(record["journal"])
            for record in self._table.scan()
            if "journal" in record
        }

    def put(self, source_id: str, journal: Journal) -> None:
        self._table.put({"source_id": source_id + _JOURNAL, "journal": formats.journal_bytes(journal)})


class DynamoInventories:
    """Each inventory as an item beside its source's state."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, source_id: str) -> bytes:
        return bytes((self._table.get({"source_id": source_id + _INVENTORY}) or {}).get("listings", b""))

    def put(self, source_id: str, data: bytes) -> None:
        self._table.put({"source_id": source_id + _INVENTORY, "listings": data})
