"""Reads listings from the store into the index."""

import json
import sqlite3
from typing import Any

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
from collector.model.links import part_of_id
from collector.model.listing import Listing, item_key
from collector.model.source import Source
from collector.model.text import printable
from collector.model.times import format_time
from collector.reading.history import Reading
from collector.stores.absences import entry_key, out_of_view
from collector.stores.marks import marks_of
from collector.stores.protocols import Store

_END_OF_TIME = 1e10


def read_listings(
    database: sqlite3.Connection,
    grouping: Grouping,
    store: Store,
    reading: Reading,
    name: str,
    keys: list[str],
) -> None:
    """Makes the index hold these listings of one source as they are now."""
    heads = list(map(reading.restated, store.listings.heads(name, keys, Deadline())))
    entry_keys = {key: entry_key(key) for key in keys}
    absences = {x.key: x.since for x in out_of_view(store.entries, name).get(entry_keys.values()).values()}
    marks = {x.key: x.mark for x in marks_of(store.entries, name).get(entry_keys.values()).values()}
    postcodes = Postcodes(store.archive)
    for head in reading.prefetched(heads, for_facts_alone=False):
        key = item_key(head.source_item_id)
        subject = subject_of(reading, postcodes, head, reading.facts(head))
        facts, gone_at = subject.facts, head.at if head.type == "removed" else absences.get(key)
        advert = Advert(
            name, head.source_item_id, head.url, facts, reading.groups[name], head.first_seen_at, gone_at
        )
        summary = Summary(advert, subject.country, _first_price(reading, head, facts), subject.lacks_its_page)
        columns = _columns_of(store, reading.sources[name], head, summary)
        mark = msgspec.json.encode(marks[key]) if key in marks else None
        columns.update(key=key, entry_key=entry_keys.pop(key), mark=mark)
        _write(database, grouping, columns, summary, list(subject.text().passages))
    for key in entry_keys:
        for (gone,) in database.execute("SELECT id FROM listings WHERE source = ? AND key = ?", [name, key]):
            grouping.leave(gone)
            database.execute("DELETE FROM summaries WHERE id = ?", [gone])
            database.execute("DELETE FROM listings WHERE id = ?", [gone])


def _write(
    database: sqlite3.Connection,
    grouping: Grouping,
    columns: dict[str, Any],
    summary: Summary,
    text: list[str],
) -> None:
    execute, encoded, passages = database.execute, summary.encoded(), json.dumps(text)
    sql = "SELECT * FROM listings JOIN summaries USING (id) WHERE source = :source AND key = :key"
    old = execute(sql, columns).fetchone()
    is_the_same = old and (old["summary"], old["is_let"]) == (encoded, columns["is_let"])
    if old and not is_the_same:
        grouping.leave(old["id"])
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
        grouping.join(number, summary.advert)
    if columns["mark"] or (old and old["mark"]):
        grouping.share_marks(number)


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
