"""What `changes --since` costs for ten events, among 20,000 listings and among 200,000."""

import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchmarks import stack
from benchmarks.stored import SOURCE, first_version, name_the_source, pages
from benchmarks.support import FOLDER, measured, medians, print_table, print_verdicts, verdict
from collector.model.deadline import Deadline
from collector.reading.history import Reading
from collector.stores.aws.clients import client
from collector.stores.aws.items import head_item
from collector.stores.aws.table import typed_item
from collector.stores.local.store import open_local_store
from collector.stores.protocols import Store, Succession

_SIZES, _EVENTS = (20_000, 200_000), 10
_SINCE = datetime(2026, 6, 1, tzinfo=UTC)
_READS_A_ROUND, _COMMANDS_A_ROUND, _PUTS_A_CALL = 20, 3, 25


def main(rounds: int) -> None:
    with ExitStack() as opened:
        root = Path(opened.enter_context(tempfile.TemporaryDirectory(dir=FOLDER)))
        folders = [root / str(size) for size in _SIZES]
        stores = [opened.enter_context(closing(open_local_store(folder))) for folder in folders]
        for store, size in zip(stores, _SIZES, strict=True):
            for page in pages(size):
                store.listings.add(page, Deadline())
            _add_the_events(store, size)
        reads = medians(_milliseconds_to_read, stores, rounds * _READS_A_ROUND)
        commands = medians(_seconds_of_the_command, folders, rounds * _COMMANDS_A_ROUND)
    with stack.database():
        items = [_items_read(size) for size in _SIZES]
    print_table(
        f"{_EVENTS} events",
        ("Listings", "SQLite, the read, ms", "SQLite, the command, CPU s", "DynamoDB, items read"),
        [(f"{size:,}", *figures) for size, *figures in zip(_SIZES, reads, commands, items, strict=True)],
    )
    ratios = {"The read": reads, "The command": commands, "Items read": items}
    print_verdicts(
        [
            verdict(f"{name}, among 200,000 to among 20,000", b / a, most=1.2)
            for name, (a, b) in ratios.items()
        ]
    )


def _add_the_events(store: Store, size: int) -> None:
    """Half are new listings, and half are changes to listings from all over the source."""
    name_the_source(store)
    for number in range(_EVENTS // 2):
        new, old = first_version(size + number), first_version(number * size // _EVENTS * 2 + 1)
        store.listings.add([replace(new, at=_SINCE, first_seen_at=_SINCE)], Deadline())
        changed = replace(old, at=_SINCE, version=2, type="changed", event_id=f"changed-{number}")
        store.listings.supersede([Succession(old, changed)], Deadline())


def _milliseconds_to_read(store: Store) -> float:
    began = time.perf_counter()
    if len(list(Reading(store, store.sources.all()).events(_SINCE))) != _EVENTS:
        raise SystemExit(f"The feed did not give the {_EVENTS} events.")
    return (time.perf_counter() - began) * 1000


def _seconds_of_the_command(folder: Path) -> float:
    arguments = ["changes", SOURCE, "--since", _SINCE.isoformat(), "--store", str(folder)]
    return measured([sys.executable, "-m", "collector", *arguments]).cpu_seconds


def _items_read(size: int) -> float:
    """The table is loaded in batches, with items in the format of the release before the index."""
    runtime, variables = stack.new_stack()
    dynamodb, store, read = client("dynamodb"), runtime.store, 0
    for page in pages(size):
        puts = [
            {"PutRequest": {"Item": typed_item(head_item(x, store.archive) | {"format": 2})}} for x in page
        ]
        for start in range(0, len(puts), _PUTS_A_CALL):
            request = {variables["LISTINGS_TABLE"]: puts[start : start + _PUTS_A_CALL]}
            if dynamodb.batch_write_item(RequestItems=request)["UnprocessedItems"]:
                raise SystemExit("DynamoDB Local did not take every item.")
    _add_the_events(store, size)

    def count(parsed: dict[str, Any], **_: Any) -> None:
        nonlocal read
        in_a_batch = sum(map(len, parsed.get("Responses", {}).values()))
        read += parsed.get("ScannedCount", 0) + ("Item" in parsed) + in_a_batch

    dynamodb.meta.events.register("after-call.dynamodb", count)
    _milliseconds_to_read(store)
    dynamodb.meta.events.unregister("after-call.dynamodb", count)
    return read
