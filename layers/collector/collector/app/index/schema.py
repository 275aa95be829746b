"""The index's tables, and what it keeps of a listing."""

import json
import sqlite3
from datetime import datetime
from typing import NamedTuple

from collector.facts.reader import Facts
from collector.matching.pairs import Advert
from collector.model.times import format_time

# The facts that can be filtered and sorted by without reading every listing. Prices are by the month.
FIGURES = ("price", "total_price", "price_per_area", "area", "rooms")

SCHEMA = (
    # How far a source's change feed has been followed. The source "" stands for the log of invalidations.
    "CREATE TABLE looks (source TEXT PRIMARY KEY, keys TEXT, revision TEXT, settled_at TEXT, deep_at TEXT)",
    "CREATE TABLE invalidations (name TEXT PRIMARY KEY) WITHOUT ROWID",
    # The work that is left: listings to read from the store, and then to sort into flats.
    "CREATE TABLE unread (source TEXT, key TEXT, PRIMARY KEY (source, key)) WITHOUT ROWID",
    "CREATE TABLE unmatched (price REAL, id INTEGER, PRIMARY KEY (price, id)) WITHOUT ROWID",
    # The columns from `flat` on are those of the listing's flat. Its first listing has the `rank` 0.
    """CREATE TABLE listings (
        id INTEGER PRIMARY KEY, source TEXT, key TEXT, entry_key TEXT, version INTEGER, at TEXT,
        first_seen_at TEXT, own_recency TEXT, listed_at TEXT, gone_at TEXT, is_let INTEGER, mark TEXT,
        price REAL, first_price REAL, total_price REAL, price_per_area REAL, area REAL, rooms REAL,
        currency TEXT, period TEXT, city TEXT COLLATE NOCASE, district TEXT COLLATE NOCASE,
        flat INTEGER, rank INTEGER DEFAULT 0, is_alone INTEGER DEFAULT 1, newest TEXT, recency TEXT,
        saved INTEGER DEFAULT 0, hidden INTEGER DEFAULT 0, stage TEXT,
        UNIQUE (source, key)
    )""",
    "CREATE INDEX by_entry_key ON listings (entry_key)",
    "CREATE INDEX by_date ON listings (source, at)",
    "CREATE INDEX by_flat ON listings (flat)",
    *(
        f"CREATE INDEX by_{name} ON listings ({name} DESC, source, key)"
        for name in ("newest", "recency", "own_recency")
    ),
    *(f"CREATE INDEX by_{name} ON listings ({name}, recency DESC)" for name in FIGURES),
    *(
        f"CREATE INDEX by_{name} ON listings ({name}) WHERE {name} > 0"
        for name in ("saved", "hidden", "stage")
    ),
    "CREATE INDEX by_place ON listings (district, city, currency, period, is_let, rank, price_per_area)",
    "CREATE TABLE summaries (id INTEGER PRIMARY KEY, summary TEXT, passages TEXT)",
    "CREATE VIRTUAL TABLE words USING fts5 (text, content='', tokenize=trigram, detail=none, columnsize=0)",
    """CREATE TABLE match_keys (key INTEGER, price REAL, id INTEGER, PRIMARY KEY (key, price, id))
        WITHOUT ROWID""",
    # Of the flats that are not let. `flats` is null while it is to be counted again.
    """CREATE TABLE districts (
        district TEXT COLLATE NOCASE, city TEXT COLLATE NOCASE, currency TEXT, period TEXT,
        flats INTEGER, median REAL, PRIMARY KEY (district, city, currency, period)
    ) WITHOUT ROWID""",
    "CREATE INDEX uncounted ON districts (flats) WHERE flats IS NULL",
)


class Summary(NamedTuple):
    """What the index keeps of a listing, beside its text and the columns that it is found by."""

    advert: Advert
    country: str | None
    # The earliest that is in the same currency and for the same period as its price now.
    first_price: float | None
    lacks_its_page: bool

    def encoded(self) -> str:
        """As JSON in ASCII, since a source's text may hold what is no UTF-8."""
        x = self.advert
        facts = {name: value for name, value in x.facts.as_dict().items() if value is not None}
        times = (at and format_time(at) for at in (x.seen_at, x.gone_at))
        return json.dumps([x.source_id, x.source_item_id, x.url, facts, x.group, *times, self[1:]])

    @classmethod
    def decoded(cls, text: str) -> "Summary":
        source_id, item_id, url, facts, group, *times, rest = json.loads(text)
        seen_at, gone_at = (at and datetime.fromisoformat(at) for at in times)
        return cls(Advert(source_id, item_id, url, Facts(**facts), group, seen_at, gone_at), *rest)

    @classmethod
    def read(cls, database: sqlite3.Connection, listing: int) -> "Summary":
        row = database.execute("SELECT summary FROM summaries WHERE id = ?", [listing]).fetchone()
        return cls.decoded(row["summary"])
