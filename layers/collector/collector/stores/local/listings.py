"""Listings and their history in SQLite."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.model.times import format_time
from collector.stores.formats import LISTING_ATTRIBUTES, listing_of, listing_values
from collector.stores.local.database import Database
from collector.stores.protocols import Added, Arrival, Succession, Written
from collector.stores.spill import sorted_on_disk

_WRITE_BATCH = 100
_KEY_BATCH = 1000
# Small, since each listing may be 10 MB.
_SCAN_BATCH = 20

_COLUMNS = ",".join(LISTING_ATTRIBUTES)
_A_ROW = f"({_COLUMNS}) VALUES ({','.join('?' * len(LISTING_ATTRIBUTES))})"
_REPLACE = f"REPLACE INTO listings_raw {_A_ROW}"
_ONE = "source_id = ? AND source_item_id = ?"
_FEED = """SELECT source_item_id, at, NULL FROM listings_raw WHERE source_id = ? AND at >= ?
    UNION ALL SELECT source_item_id, at, version FROM listing_history WHERE source_id = ? AND at >= ?"""


class SqliteListings:
    """Each head as a row of `listings_raw`, and older versions in `listing_history`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, listings: Sequence[Listing], deadline: Deadline) -> Added:
        new = tried = 0
        while tried < len(listings) and not deadline.expired:
            batch = listings[tried : tried + _WRITE_BATCH]
            new += self._database.write(*_insert_of(batch))
            tried += len(batch)
        return Added(new=new, known=tried - new)

    def known(self, source_id: str, item_ids: Sequence[str], deadline: Deadline) -> set[str]:
        by_key, found = {item_key(item_id): item_id for item_id in item_ids}, set[str]()
        for batch in batched(by_key, _KEY_BATCH):
            found.update(by_key[key] for (key,) in self._rows("source_item_id", source_id, batch))
        return found

    def heads(self, source_id: str, keys: Sequence[str], deadline: Deadline) -> list[Listing]:
        deadline.check()
        return list(map(listing_of, self._rows(_COLUMNS, source_id, keys)))

    def _rows(self, columns: str, source_id: str, keys: Sequence[str]) -> list[sqlite3.Row]:
        places = ",".join("?" * len(keys))
        sql = f"SELECT {columns} FROM listings_raw WHERE source_id = ? AND source_item_id IN ({places})"
        return self._database.query(sql, [source_id, *keys])

    def supersede(self, successions: Sequence[Succession], deadline: Deadline) -> int:
        if deadline.expired:
            return 0
        done = 0
        with self._database.transaction() as connection:
            for old, new in successions:
                if _retire(connection, old):
                    connection.execute(_REPLACE, listing_values(new))
                    done += 1
        return done

    def adopt(self, arrivals: Sequence[Arrival], deadline: Deadline) -> int:
        if deadline.expired:
            return 0
        done = 0
        with self._database.transaction() as connection:
            for head, versions in arrivals:
                *older, latest = map(listing_values, versions)
                if _retire(connection, head) if head else not _is_stored(connection, versions[0]):
                    connection.executemany(f"INSERT INTO listing_history {_A_ROW}", older)
                    connection.execute(_REPLACE, latest)
                    done += 1
        return done

    def scan(self, source_id: str) -> Iterator[Listing]:
        return map(listing_of, self._heads_after("", source_id, _COLUMNS, _SCAN_BATCH))

    def statuses(self, source_id: str, after: str) -> Iterator[tuple[str, bool]]:
        for key, kind in self._heads_after(after, source_id, "source_item_id, type", _KEY_BATCH):
            yield key, kind != "removed"

    def _heads_after(self, key: str, source_id: str, columns: str, batch: int) -> Iterator[sqlite3.Row]:
        sql = f"""SELECT {columns} FROM listings_raw
            WHERE source_id = ? AND source_item_id > ? ORDER BY source_item_id LIMIT ?"""
        while rows := self._database.query(sql, [source_id, key, batch]):
            yield from rows
            key = rows[-1]["source_item_id"]

    def history(self, head: Listing, first: int = 1) -> Iterator[Listing]:
        sql = f"""SELECT {_COLUMNS} FROM listing_history
            WHERE {_ONE} AND version BETWEEN ? AND ? ORDER BY version"""
        for start in range(first, head.version, _SCAN_BATCH):
            last = min(start + _SCAN_BATCH, head.version) - 1
            yield from map(
                listing_of,
                self._database.query(sql, [head.source_id, item_key(head.source_item_id), start, last]),
            )

    def feed(self, source_id: str, since: datetime) -> Iterator[Written]:
        with self._database.reading(_FEED, [source_id, format_time(since)] * 2) as rows:
            entries = sorted_on_disk(rows)
        return (Written(key, datetime.fromisoformat(at), version) for key, at, version in entries)

    def has_any(self, source_id: str) -> bool:
        return bool(
            self._database.query("SELECT 1 FROM listings_raw WHERE source_id = ? LIMIT 1", [source_id])
        )

    def erase(self, source_id: str, item_id: str) -> bool:
        return bool(self._erase(_ONE, [source_id, item_key(item_id)]))

    def erase_all(self, source_id: str) -> int:
        return self._erase("source_id = ?", [source_id])

    def scrub(self) -> bool:
        return self._database.empty_the_log()

    def _erase(self, where: str, values: list[str]) -> int:
        with self._database.transaction() as connection:
            connection.execute(f"DELETE FROM listing_history WHERE {where}", values)
            return connection.execute(f"DELETE FROM listings_raw WHERE {where}", values).rowcount


def _retire(connection: sqlite3.Connection, head: Listing) -> bool:
    """Copies it to the history, if it is still the head."""
    sql = f"INSERT INTO listing_history SELECT * FROM listings_raw WHERE {_ONE} AND event_id = ?"
    return bool(
        connection.execute(sql, [head.source_id, item_key(head.source_item_id), head.event_id]).rowcount
    )


def _is_stored(connection: sqlite3.Connection, listing: Listing) -> bool:
    key = [listing.source_id, item_key(listing.source_item_id)]
    return bool(connection.execute(f"SELECT 1 FROM listings_raw WHERE {_ONE}", key).fetchall())


def _insert_of(batch: Sequence[Listing]) -> tuple[str, list[Any]]:
    """One statement, since each gives up the interpreter's lock. What the rows share is bound only once."""
    shared: dict[str, Any] = {}
    own: dict[str, tuple[Any, ...]] = {}
    for name, values in zip(LISTING_ATTRIBUTES, zip(*map(listing_values, batch), strict=True), strict=True):
        if name != "source_item_id" and values[0] == values[-1] and values.count(values[0]) == len(values):
            shared[name] = values[0]
        else:
            own[name] = values
    rows = ",".join([f"({','.join('?' * len(own))})"] * len(batch))
    sql = f"""INSERT INTO listings_raw ({",".join([*shared, *own])})
        SELECT {"?," * len(shared)} * FROM (VALUES {rows}) WHERE true ON CONFLICT DO NOTHING"""
    return sql, [*shared.values(), *chain.from_iterable(zip(*own.values(), strict=True))]
