"""Follows the change feed, and gives each event once, though it reads each many times."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter

from collector.config.names import named_sources
from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.model.listing import Listing, item_key
from collector.model.times import Clock
from collector.reading.history import Reading, VersionEvent
from collector.stores.feed import steps_since
from collector.stores.protocols import Store, Written
from collector.stores.spill import temporary_database

# How long after its date a version may be committed, and still be found. A laptop can sleep in between.
OVERLAP = timedelta(days=1)
# A quick look goes back only so far before the last look. A deep one covers the whole overlap.
_QUICK_OVERLAP = timedelta(seconds=10)
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
# Each kind of look rests this many times as long as it took, which bounds what following costs.
_REST = 10
THE_BEGINNING = datetime.min.replace(tzinfo=UTC)


def follow(
    store: Store, names: Sequence[str], since: datetime | None, clock: Clock, warn: Callable[[str], None]
) -> Iterator[VersionEvent]:
    """The events that are there, and then each later one, for ever. It waits out a store's failure."""
    with temporary_database() as database:
        follower = Follower(store, names, since, clock, database)
        yield from follower.look(is_deep=True)
        pause, deep_rest, complaint = _SHORTEST_PAUSE, Deadline(0), ""
        while True:
            time.sleep(pause)
            is_deep = deep_rest.expired
            try:
                yield from follower.look(is_deep=is_deep)
            except StoreError as error:
                if str(error) != complaint:
                    warn(f"{error}. Trying again")
                pause, complaint = min(2 * pause, _LONGEST_PAUSE), str(error)
                continue
            rest, complaint = _REST * follower.seconds_in_the_feed, ""
            if is_deep:
                pause, deep_rest = _SHORTEST_PAUSE, Deadline(rest)
            else:
                pause = min(max(rest, _SHORTEST_PAUSE), _LONGEST_PAUSE)


class Follower:
    """Remembers the events that it has given, as far back as it still looks."""

    def __init__(
        self,
        store: Store,
        names: Sequence[str],
        since: datetime | None,
        clock: Clock,
        database: sqlite3.Connection,
    ) -> None:
        self._store, self._names, self._clock, self._given = store, names, clock, _Given(database)
        self._sources = named_sources(store, names)
        self._reading = Reading(store, self._sources)
        # No event before the floor is given, and none before the next floor is remembered.
        self._floor = since or THE_BEGINNING
        self._next_floor = max(self._floor, clock() - OVERLAP)
        self._looked_at, self._raised_at = clock(), time.monotonic()
        # What the last look would have taken if it had found nothing.
        self.seconds_in_the_feed = 0.0

    def look(self, *, is_deep: bool) -> Iterator[VersionEvent]:
        """The events that have not been given. If it fails, the next look misses nothing for that."""
        began, self.seconds_in_the_feed = self._clock(), 0.0
        start = self._floor if is_deep else max(self._floor, min(self._looked_at, began) - _QUICK_OVERLAP)
        if is_deep:  # sources may have been added, or their facts edited
            self._sources = named_sources(self._store, self._names)
            self._reading = Reading(self._store, self._sources)
        for source in self._sources:
            entries = self._timed(self._unserved(source.id, start))
            steps = steps_since(self._store.listings, source.id, self._floor, Deadline(), entries)
            for event in self._reading.events_of(x for x in steps if not self._given.has(x.version)):
                if event.version.at >= self._next_floor:
                    self._given.add(event.version)
                yield event
        self._looked_at = began
        if is_deep:
            self._raise_the_floor(began)

    def _unserved(self, source_id: str, start: datetime) -> Iterator[Written]:
        for key, group in groupby(self._store.listings.feed(source_id, start), attrgetter("key")):
            entries = list(group)
            if not self._given.covers(source_id, key, entries):
                yield from entries

    def _timed(self, entries: Iterable[Written]) -> Iterator[Written]:
        began = time.monotonic()
        for entry in entries:
            self.seconds_in_the_feed += time.monotonic() - began
            yield entry
            began = time.monotonic()
        self.seconds_in_the_feed += time.monotonic() - began

    def _raise_the_floor(self, now: datetime) -> None:
        """Moves up the time from which it looks.

        It rises at most twice as fast as time passes, so that a sleep or a clock's leap leaves nothing under
        it.
        """
        passed, self._raised_at = timedelta(seconds=time.monotonic() - self._raised_at), time.monotonic()
        self._floor = self._next_floor = self._next_floor + min(
            2 * passed, max(now - OVERLAP - self._next_floor, timedelta(0))
        )
        self._given.forget_before(self._floor)


class _Given:
    """The events that have been given. A first pass can bring millions, so they are kept on disk."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._execute = database.execute
        self._execute(
            """CREATE TABLE given (source_id, key, event_id, at, version,
                PRIMARY KEY (source_id, key, event_id)) WITHOUT ROWID"""
        )

    def add(self, version: Listing) -> None:
        values = *_identity(version), version.at.timestamp(), version.version
        self._execute("INSERT INTO given VALUES (?, ?, ?, ?, ?)", values)

    def has(self, version: Listing) -> bool:
        sql = "SELECT 1 FROM given WHERE source_id = ? AND key = ? AND event_id = ?"
        return bool(self._execute(sql, _identity(version)).fetchall())

    def covers(self, source_id: str, key: str, entries: list[Written]) -> bool:
        """Whether the events of all these entries have been given.

        If two versions share a date, only the first one's move to the history tells of the second.
        """
        sql = "SELECT at, version FROM given WHERE source_id = ? AND key = ?"
        rows = self._execute(sql, [source_id, key]).fetchall()
        dates, latest = {at for at, _ in rows}, max((version for _, version in rows), default=0)
        return all(entry.at.timestamp() in dates and (entry.superseded or 0) < latest for entry in entries)

    def forget_before(self, moment: datetime) -> None:
        self._execute("DELETE FROM given WHERE at < ?", [moment.timestamp()])


def _identity(version: Listing) -> tuple[str, str, str]:
    return version.source_id, item_key(version.source_item_id), version.event_id
