"""Entries in DynamoDB. They lie in the listings table, since no other has a sort key."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, Throttled
from collector.model.listing import RESERVED_PREFIX
from collector.stores.aws.table import BETWEEN, KEYS_AT_ONCE, WRITES_AT_ONCE, Record, Table
from collector.stores.throttling import when_admitted

# A query is billed for all that it reads, and most scans want only their first entries.
_SCAN_BATCH = 250
# With throttling. It is less than the time that a tick keeps for its runs to stop.
_PATIENCE_SECONDS = 5
_LAST_CHARACTER = chr(0x10FFFF)


class DynamoEntries:
    """Each entry as an item, in a partition that is named for the first step of its key."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: list[Record] = []
        for batch in batched(map(_key, dict.fromkeys(keys)), KEYS_AT_ONCE):
            with _patience() as deadline:
                found += self._table.get_many(batch, deadline, ConsistentRead=True)
        return dict(map(self._entry, found))

    def scan(self, prefix: str, after: str = "") -> Iterator[tuple[str, bytes]]:
        partition, bounds = _key(prefix)["source_id"], (max(prefix, after), prefix + _LAST_CHARACTER)
        records = self._table.range(partition, BETWEEN, *bounds, ConsistentRead=True, Limit=_SCAN_BATCH)
        return (entry for entry in map(self._entry, records) if entry[0] != after)

    def put(self, values: Mapping[str, bytes]) -> None:
        _write_each(self._table.put, [_key(key) | {"value": value} for key, value in values.items()])

    def swap(self, key: str, seen: bytes | None, value: bytes) -> bool:
        is_as_seen = "attribute_not_exists(#value)" if seen is None else "#value = :seen"
        condition, values = f"{is_as_seen} OR #value = :value", {":seen": seen, ":value": value}
        record, names = _key(key) | {"value": value}, {"#value": "value"}
        with _patience() as deadline:
            return when_admitted(
                lambda: self._table.put(record, condition, values, ExpressionAttributeNames=names), deadline
            )

    def delete(self, keys: Sequence[str]) -> None:
        _write_each(self._table.delete, list(map(_key, keys)))

    def _entry(self, record: Record) -> tuple[str, bytes]:
        return self._table.checked(record)["source_item_id"], record["value"]


def _key(key: str) -> Record:
    return {"source_id": RESERVED_PREFIX + key.partition("/")[0], "source_item_id": key}


def _write_each(write: Callable[[Record], bool], records: list[Record]) -> None:
    def patiently(record: Record) -> None:
        with _patience() as deadline:
            when_admitted(lambda: write(record), deadline)

    with ThreadPoolExecutor(WRITES_AT_ONCE, "collector-put") as pool:
        list(pool.map(patiently, records))


@contextmanager
def _patience() -> Iterator[Deadline]:
    """Its end is a failure of the store, which no caller may take for the end of its own time."""
    try:
        yield Deadline(_PATIENCE_SECONDS)
    except OutOfTime:
        raise Throttled("the listings table is being throttled") from None
