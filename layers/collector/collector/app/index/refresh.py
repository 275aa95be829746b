"""Brings an index up to date: finds the listings that have changed, reads them, and sorts them into flats.

What is left to do stands in the index's own tables, so any process can go on where another has stopped.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from collector.app.index.grouping import Grouping
from collector.app.index.listings import read_listings
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.followup import FollowUp
from collector.model.state import LeasedRow, rows_by_id
from collector.model.text import digest
from collector.model.times import CLOCK_SKEW, Clock, format_time, utc_now
from collector.reading.following import OVERLAP, THE_BEGINNING
from collector.reading.history import Reading
from collector.state.lease import is_held
from collector.stores.invalidations import KEPT_FOR, invalidations_since
from collector.stores.protocols import Store

_BATCH = 100
_BETWEEN_DEEP_LOOKS = OVERLAP / 24
_THE_LOG = ""
_UNREAD = "INSERT OR IGNORE INTO unread SELECT source, key FROM listings"
# If two versions share a date, only the first one's move to the history tells of the second.
_UNREAD_UNLESS_KNOWN = """INSERT OR IGNORE INTO unread SELECT ?1, ?2 WHERE NOT EXISTS (
    SELECT 1 FROM listings WHERE source = ?1 AND key = ?2 AND iif(?4 IS NULL, at = ?3, version > ?4))"""


class Progress(NamedTuple):
    """How far a refresh has come. It reads the listings, and then matches them."""

    step: Literal["reading", "matching", "done"]
    done: int = 0
    total: int = 0

    @property
    def is_done(self) -> bool:
        return self.step == "done"


def progress_in(database: sqlite3.Connection) -> Progress:
    read, unread, unmatched = database.execute(
        """SELECT (SELECT ifnull(max(id), 0) FROM listings),
            (SELECT count(*) FROM unread), (SELECT count(*) FROM unmatched)"""
    ).fetchone()
    if unread or not read:
        return Progress("reading", read, read + unread)
    return Progress("matching", max(read - unmatched, 0), read)


class _Checkpoint(NamedTuple):
    """How far a source's change feed has been followed."""

    # The digests of the source's keys, and the revisions of the states of those who write its listings.
    keys: str
    revision: str
    # The last look at which nobody was writing, and the last that went back a whole day.
    settled_at: datetime
    deep_at: datetime

    def is_deep_due(self, now: datetime) -> bool:
        return abs(now - self.deep_at) > _BETWEEN_DEEP_LOOKS

    def start(self, now: datetime, revision: str) -> datetime:
        """From when the next look must read, since a version is dated before it is committed."""
        if self.is_deep_due(now):
            return min(self.deep_at, self.settled_at, now) - OVERLAP
        start = min(self.settled_at, now)
        return start if revision == self.revision else start - CLOCK_SKEW


class Refresh:
    """One refresh of an index."""

    def __init__(self, database: sqlite3.Connection, store: Store, clock: Clock) -> None:
        self._database, self._store, self._clock = database, store, clock
        self._readings: dict[str, Reading] = {}

    def steps(self) -> Iterator[None]:
        """Yields wherever the transaction may end.

        It does some of the work that is left before it first does.
        """
        now, states = self._clock(), rows_by_id(self._store.states.all(), LeasedRow)
        self._look_at_the_log()
        for source in self._store.sources.all():
            with suppress(ConfigError):  # its facts cannot be read, which is no reason to show no others
                self._readings[source.id] = Reading(self._store, [source])
        for name in self._readings:
            writers = [states[x] for x in (name, FollowUp("links", name).id) if x in states]
            if self._look_at_the_feed(name, writers, now):
                yield
        grouping = Grouping(self._database)
        for name, reading in self._readings.items():
            sql = "SELECT key FROM unread WHERE source = ? LIMIT ?"
            while keys := [key for (key,) in self._database.execute(sql, [name, _BATCH])]:
                if (look := self._checkpoint(name)) and look.keys != self._keys_of(name):
                    break  # the source has been edited since, and another process reads it
                read_listings(self._database, grouping, self._store, reading, name, keys)
                self._database.execute("DELETE FROM unread WHERE source = ? AND key <= ?", [name, keys[-1]])
                yield
        yield from grouping.steps()

    def _look_at_the_feed(self, name: str, writers: list[LeasedRow], now: datetime) -> bool:
        """Notes which of a source's listings are to be read. Says whether it is the first look."""
        keys = self._keys_of(name)
        last, revision = self._checkpoint(name), " ".join(state.revision for state in writers)
        if last and (keys != last.keys or (revision != last.revision and self._was_put_back(name))):
            self._database.execute(f"{_UNREAD} WHERE source = ?", [name])
            last = None
        is_busy = any(is_held(self._store.states, state, now) for state in writers)
        entries = self._store.listings.feed(name, last.start(now, revision) if last else THE_BEGINNING)
        rows = ((name, entry.key, format_time(entry.at), entry.superseded) for entry in entries)
        self._database.executemany(_UNREAD_UNLESS_KNOWN, rows)
        settled_at = (last.settled_at if last else now - OVERLAP) if is_busy else now
        self._keep(name, _Checkpoint(keys, revision, settled_at, _deep_at(last, now)))
        return last is None

    def _keys_of(self, name: str) -> str:
        return digest(repr(replace(self._readings[name].sources[name], enabled=True)))

    def _was_put_back(self, name: str) -> bool:
        """Whether the store lacks the latest version that was read, as one from a backup does."""
        sql = "SELECT key, version, first_seen_at FROM listings WHERE source = ? ORDER BY at DESC LIMIT 1"
        return any(
            not any(
                head.version >= version and format_time(head.first_seen_at) == first_seen_at
                for head in self._store.listings.heads(name, [key], Deadline())
            )
            for key, version, first_seen_at in self._database.execute(sql, [name]).fetchall()
        )

    def _look_at_the_log(self) -> None:
        execute, now, last = self._database.execute, utc_now(), self._checkpoint(_THE_LOG)
        start = last.start(now, "unknown") if last else now - CLOCK_SKEW
        if now - start > KEPT_FOR:
            execute(_UNREAD)
        for name, stale in invalidations_since(self._store.entries, start):
            if execute("INSERT OR IGNORE INTO invalidations VALUES (?)", [name]).rowcount:
                rows = ((key, stale.source_id) for key in stale.listings)
                self._database.executemany(f"{_UNREAD} WHERE entry_key = ? AND +source = ?", rows)
        execute("DELETE FROM invalidations WHERE name < ?", [format_time(now - 2 * OVERLAP)])
        self._keep(_THE_LOG, _Checkpoint("", "", now, _deep_at(last, now)))

    def _checkpoint(self, name: str) -> _Checkpoint | None:
        row = self._database.execute("SELECT * FROM looks WHERE source = ?", [name]).fetchone()
        return (
            _Checkpoint(row["keys"], row["revision"], *map(datetime.fromisoformat, row[3:])) if row else None
        )

    def _keep(self, name: str, look: _Checkpoint) -> None:
        values = name, look.keys, look.revision, look.settled_at.isoformat(), look.deep_at.isoformat()
        self._database.execute("REPLACE INTO looks VALUES (?, ?, ?, ?, ?)", values)


def _deep_at(last: _Checkpoint | None, now: datetime) -> datetime:
    return last.deep_at if last and not last.is_deep_due(now) else now
