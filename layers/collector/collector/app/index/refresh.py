"""Brings an index up to date: finds the listings that have changed, reads them, and sorts them into flats.

What is left to do stands in the index's own tables, so any process can go on where another has stopped.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from collector.alerts.events import subject_of
from collector.alerts.phrases import words_in
from collector.alerts.rule import price_of
from collector.app.index.grouping import Grouping
from collector.app.index.schema import Summary
from collector.facts.positions import Postcodes
from collector.facts.reader import Facts
from collector.matching.pairs import Advert
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.followup import FollowUp
from collector.model.links import part_of_id
from collector.model.listing import Listing, item_key
from collector.model.source import Source
from collector.model.state import LeasedRow, rows_by_id
from collector.model.text import digest, printable
from collector.model.times import CLOCK_SKEW, Clock, format_time, utc_now
from collector.reading.following import OVERLAP, THE_BEGINNING
from collector.reading.history import Reading
from collector.state.lease import is_held
from collector.stores.absences import entry_key, out_of_view
from collector.stores.invalidations import KEPT_FOR, invalidations_since
from collector.stores.marks import marks_of
from collector.stores.protocols import Store

_BATCH = 100
_BETWEEN_DEEP_LOOKS = OVERLAP / 24
_THE_LOG = ""
_UNREAD = "INSERT OR IGNORE INTO unread SELECT source, key FROM listings"
# If two versions share a date, only the first one's move to the history tells of the second.
_UNREAD_UNLESS_KNOWN = """INSERT OR IGNORE INTO unread SELECT ?1, ?2 WHERE NOT EXISTS (
    SELECT 1 FROM listings WHERE source = ?1 AND key = ?2 AND iif(?4 IS NULL, at = ?3, version > ?4))"""
_END_OF_TIME = 1e10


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
        self._grouping = Grouping(database)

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
        for name in self._readings:
            sql = "SELECT key FROM unread WHERE source = ? LIMIT ?"
            while keys := [key for (key,) in self._database.execute(sql, [name, _BATCH])]:
                if (look := self._checkpoint(name)) and look.keys != self._keys_of(name):
                    break  # the source has been edited since, and another process reads it
                self._read(name, keys)
                self._database.execute("DELETE FROM unread WHERE source = ? AND key <= ?", [name, keys[-1]])
                yield
        yield from self._grouping.steps()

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

    def _read(self, name: str, keys: list[str]) -> None:
        """Makes the index hold these listings of one source as they are now."""
        store, reading, execute = self._store, self._readings[name], self._database.execute
        heads = list(map(reading.restated, store.listings.heads(name, keys, Deadline())))
        entry_keys = {key: entry_key(key) for key in keys}
        absences = {
            x.key: x.since for x in out_of_view(store.entries, name).get(entry_keys.values()).values()
        }
        marks = {x.key: x.mark for x in marks_of(store.entries, name).get(entry_keys.values()).values()}
        postcodes = Postcodes(store.archive)
        for head in reading.prefetched(heads, for_facts_alone=False):
            key = item_key(head.source_item_id)
            subject = subject_of(reading, postcodes, head, reading.facts(head))
            facts, gone_at = subject.facts, head.at if head.type == "removed" else absences.get(key)
            advert = Advert(
                name, head.source_item_id, head.url, facts, reading.groups[name], head.first_seen_at, gone_at
            )
            summary = Summary(
                advert, subject.country, _first_price(reading, head, facts), subject.lacks_its_page
            )
            columns = _columns_of(store, reading.sources[name], head, summary)
            mark = msgspec.json.encode(marks[key]) if key in marks else None
            columns.update(key=key, entry_key=entry_keys.pop(key), mark=mark)
            self._write(columns, summary, list(subject.text().passages))
        for key in entry_keys:
            for (gone,) in execute("SELECT id FROM listings WHERE source = ? AND key = ?", [name, key]):
                self._grouping.leave(gone)
                execute("DELETE FROM summaries WHERE id = ?", [gone])
                execute("DELETE FROM listings WHERE id = ?", [gone])

    def _write(self, columns: dict[str, Any], summary: Summary, text: list[str]) -> None:
        """Writes a listing's rows, and has it matched again if it has changed."""
        execute, encoded, passages = self._database.execute, summary.encoded(), json.dumps(text)
        sql = "SELECT * FROM listings JOIN summaries USING (id) WHERE source = :source AND key = :key"
        old = execute(sql, columns).fetchone()
        is_the_same = old and (old["summary"], old["is_let"]) == (encoded, columns["is_let"])
        if old and not is_the_same:
            self._grouping.leave(old["id"])
        if old:
            values = ", ".join(f"{name} = :{name}" for name in columns)
            execute(f"UPDATE listings SET {values} WHERE id = {(number := old['id'])}", columns)
        else:
            values = ", ".join(f":{name}" for name in columns)
            sql = f"""INSERT INTO listings (id, flat, newest, recency, {", ".join(columns)})
                VALUES (:id, :id, :first_seen_at, :own_recency, {values})"""
            (number,) = execute("SELECT ifnull(max(id), 0) + 1 FROM listings").fetchone()
            execute(sql, columns | {"id": number})
        execute("REPLACE INTO summaries VALUES (?, ?, ?)", [number, encoded, passages])
        if not old or old["passages"] != passages:  # its former words stay, but only propose it to a search
            words = {word: None for spelling in words_in(" ".join(text)) for word in spelling}
            execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [number, " ".join(words)])
        if not is_the_same:
            self._grouping.join(number, summary.advert)
        if columns["mark"] or (old and old["mark"]):
            self._grouping.share_marks(number)


def _deep_at(last: _Checkpoint | None, now: datetime) -> datetime:
    return last.deep_at if last and not last.is_deep_due(now) else now


def _columns_of(store: Store, source: Source, head: Listing, summary: Summary) -> dict[str, Any]:
    facts, gone_at = summary.advert.facts, summary.advert.gone_at
    first_seen_at, price = format_time(head.first_seen_at), price_of(facts)
    monthly = price / facts.price if price and facts.price else None
    first = next(store.listings.history(head), head) if head.version > 1 else head
    return {
        "source": head.source_id,
        "version": head.version,
        "at": format_time(head.at),
        "first_seen_at": first_seen_at,
        "own_recency": _recency(source, first, facts),
        # What a first pass found had been listed for nobody knows how long.
        "listed_at": facts.listed_at or (None if first.backfill else first_seen_at),
        "gone_at": gone_at and format_time(gone_at),
        "is_let": head.type == "removed",
        "price": price and round(price, 6),
        "first_price": monthly and summary.first_price and summary.first_price * monthly,
        "total_price": monthly and facts.total_price and round(facts.total_price * monthly, 6),
        "price_per_area": price and facts.price_per_area,
        "area": facts.area,
        "rooms": facts.rooms,
        "currency": facts.currency or "",
        "period": "month" if facts.period else "",
        "city": printable(facts.city or ""),
        "district": printable(facts.district or ""),
    }


def _recency(source: Source, first: Listing, facts: Facts) -> str:
    """Text that sorts a listing by how new it is, which is usually when it was first seen.

    Of a search's backfill, later pages are older, and so within a page are lower numbers.
    """
    if not (first.backfill and source.options.get("order") == "newest_first"):
        return format_time(first.first_seen_at)
    earliness = _END_OF_TIME - first.first_seen_at.timestamp()
    number = part_of_id(item_key(first.source_item_id), "number")
    return f"{facts.listed_at or ''} {earliness:015.3f} {number:>20}"


def _first_price(reading: Reading, head: Listing, now: Facts) -> float | None:
    if not now.price or head.version == 1:
        return now.price or None
    earlier = (
        then.price
        for then, later in reading.fact_history(head)
        if then and later and then.price and later.price
        if (then.currency, then.period) == (later.currency, later.period)
    )
    return next(earlier, now.price)
