"""The change feed in DynamoDB: the listings table's index of keys by source and write time."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter

from collector.model.errors import StoreError
from collector.model.listing import id_from_bytes, item_key
from collector.model.times import format_time
from collector.stores.aws.clients import code_behind
from collector.stores.aws.items import owner_of
from collector.stores.aws.table import Record, Table
from collector.stores.protocols import Written
from collector.stores.spill import sorted_on_disk

WRITTEN_INDEX = "written"

# The index is absent or still being built.
_UNUSABLE = ("ValidationException", "ResourceNotFoundException")
_NAMES: Record = {"ExpressionAttributeNames": {"#at": "at"}, "ProjectionExpression": "source_item_id, #at"}


def written_since(table: Table, source_id: str, since: datetime) -> Iterator[Written]:
    entries = sorted_on_disk(_by_listing(table, source_id, _records(table, source_id, since)))
    return (Written(key, datetime.fromisoformat(at), version) for key, at, version in entries)


def _records(table: Table, source_id: str, since: datetime) -> Iterator[Record]:
    """From the index, or else the same from the table, which means reading all of the source."""
    values = {":source": source_id, ":since": format_time(since)}
    records = table.query("source_id = :source AND #at >= :since", values, IndexName=WRITTEN_INDEX, **_NAMES)
    try:
        yield from islice(records, 1)
    except StoreError as error:
        if code_behind(error) not in _UNUSABLE:
            raise
        records = table.query(
            "source_id = :source", values, FilterExpression="#at >= :since", ConsistentRead=True, **_NAMES
        )
    yield from records


def _by_listing(
    table: Table, source_id: str, records: Iterator[Record]
) -> Iterator[tuple[str, str, int | None]]:
    """An old version's key has only a hash of its listing's id, so the head's entry is sorted first."""
    rows = sorted_on_disk((*owner_of(x["source_item_id"]), x["source_item_id"], x["at"]) for x in records)
    for _, entries in groupby(rows, itemgetter(0)):
        key = None
        for _, version, own_key, at in entries:
            if key := key or (own_key if version is None else _key_of_head(table, source_id, own_key)):
                yield key, at, version


def _key_of_head(table: Table, source_id: str, history_key: str) -> str | None:
    """For an old version that is dated after its head, as by a clock that was ahead."""
    record = table.get({"source_id": source_id, "source_item_id": history_key})
    return item_key(id_from_bytes(record["full_id"])) if record else None
