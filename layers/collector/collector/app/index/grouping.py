"""Sorts an index's listings into flats as they come, and keeps each district's figures.

Only the listings that bear on a changed one are matched again, by the rules that match a whole store.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import msgspec

from collector.app.index.schema import Summary
from collector.matching.flats import CROWD, flats_of, match_keys
from collector.matching.pairs import PRICE_TOLERANCE, Advert, Traits
from collector.model.text import digest
from collector.stores.marks import Mark, merged

# Fewer flats make no median that is worth comparing with.
FEWEST_FOR_A_MEDIAN = 5
_PLACE = "district, city, currency, period"
_ON_THE_MARKET = f"FROM listings WHERE ({_PLACE}, is_let, rank) = (?, ?, ?, ?, 0, 0)"


class Grouping:
    """The flats of one index."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._execute = database, database.execute
        # Listings are matched in order of price, so those that are compared have mostly just been read.
        self._traits = lru_cache(maxsize=20_000)(lambda x: Traits(Summary.read(database, x).advert))

    def join(self, listing: int, advert: Advert) -> None:
        """Files a listing that has just been written, so that it is matched."""
        traits = Traits(advert)
        rows = ((key, price, listing) for key, price, _ in _filed_under(traits))
        self._database.executemany("INSERT OR IGNORE INTO match_keys VALUES (?, ?, ?)", rows)
        self._queue(listing, traits)

    def leave(self, listing: int) -> None:
        """Takes out a listing that is about to change, and has those that it bore on matched again."""
        self._traits.cache_clear()
        traits = self._traits(listing)
        for other in self._related(listing, {listing}):
            self._queue(other, self._traits(other))
        self._unqueue(listing)
        rows = ((key, price, listing) for key, price, _ in _filed_under(traits))
        self._database.executemany("DELETE FROM match_keys WHERE (key, price, id) = (?, ?, ?)", rows)
        self._uncount(listing)

    def share_marks(self, listing: int) -> None:
        """Gives all the listings of this one's flat the mark that they have between them."""
        (flat,) = self._execute("SELECT flat FROM listings WHERE id = ?", [listing]).fetchone()
        mark = mark_among(self._execute("SELECT mark FROM listings WHERE flat = ?", [flat]).fetchall())
        sql = "UPDATE listings SET saved = ?, hidden = ?, stage = ? WHERE flat = ?"
        self._execute(sql, [mark.saved, mark.hidden, mark.stage, flat])

    def steps(self) -> Iterator[None]:
        """Matches all that waits. Yields wherever the transaction may end."""
        matched, version = set[int](), None
        sql = "SELECT id, data_version FROM unmatched, pragma_data_version LIMIT 1"
        while row := self._execute(sql).fetchone():
            if row["data_version"] != version:  # another process may have changed any listing
                matched, version = set(), row["data_version"]
                self._traits.cache_clear()
            self._match(row["id"], matched)
            yield
        while place := self._execute(f"SELECT {_PLACE} FROM districts WHERE flats IS NULL").fetchone():
            self._count(tuple(place))
            yield

    def _match(self, listing: int, matched: set[int]) -> None:
        """Matches it with all that are connected to it, as none of those that have been `matched` is."""
        found = [listing]
        matched.add(listing)
        for each in found:
            found += (related := self._related(each, matched))
            matched.update(related)
        rows = [self._execute("SELECT * FROM listings WHERE id = ?", [each]).fetchone() for each in found]
        rows.sort(key=lambda row: (row["first_seen_at"], row["source"], row["key"]))
        for flat in flats_of([self._traits(row["id"]) for row in rows]) if rows[1:] else [[0]]:
            self._unite([rows[at] for at in flat])
        for each in found:
            self._unqueue(each)

    def _unite(self, rows: list[sqlite3.Row]) -> None:
        """Makes one flat of these listings, which are in order of arrival."""
        flat, mark = rows[0]["id"], mark_among(rows)
        # A flat that was let and is offered again is new again.
        first = min(rows, key=lambda row: row["is_let"])
        newest, recency = first["first_seen_at"], first["own_recency"]
        names = "flat", "rank", "is_alone", "newest", "recency", "saved", "hidden", "stage"
        # One that is in view comes first, since the others' links may be dead.
        for rank, row in enumerate(sorted(rows, key=lambda row: (row["is_let"], bool(row["gone_at"])))):
            values = flat, rank, len(rows) == 1, newest, recency, mark.saved, mark.hidden, mark.stage
            if values != tuple(row[name] for name in names):
                sql = f"UPDATE listings SET ({', '.join(names)}) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?"
                self._execute(sql, [*values, row["id"]])
            self._uncount(row["id"])

    def _related(self, listing: int, known: set[int]) -> list[int]:
        """The listings of its flat and those that bear on it, less those that are `known`."""
        sql = "SELECT id FROM listings WHERE flat = (SELECT flat FROM listings WHERE id = ?)"
        related = [other for (other,) in self._execute(sql, [listing]) if other not in known]
        traits, tried = self._traits(listing), set()
        sql = "SELECT id FROM match_keys WHERE key = ? AND price BETWEEN ? AND ? LIMIT ?"
        for key, price, bears_on in _filed_under(traits):
            low, high = price * (1 - PRICE_TOLERANCE), price / (1 - PRICE_TOLERANCE)
            sharing = self._execute(sql, [key, low, high, CROWD + 1]).fetchall()
            for (other,) in sharing if len(sharing) <= CROWD else ():
                if other not in known and (other, bears_on) not in tried:
                    tried.add((other, bears_on))
                    related += [other] if bears_on(traits, self._traits(other)) else []
        return list(dict.fromkeys(related))

    def _queue(self, listing: int, traits: Traits) -> None:
        price = max(traits.prices, default=0)
        self._execute("INSERT OR IGNORE INTO unmatched VALUES (?, ?)", [price, listing])

    def _unqueue(self, listing: int) -> None:
        price = max(self._traits(listing).prices, default=0)
        self._execute("DELETE FROM unmatched WHERE price = ? AND id = ?", [price, listing])

    def _uncount(self, listing: int) -> None:
        sql = f"REPLACE INTO districts ({_PLACE}) SELECT {_PLACE} FROM listings WHERE id = ?"
        self._execute(sql, [listing])

    def _count(self, place: tuple[str, ...]) -> None:
        sql = f"SELECT count(*), count(price_per_area) {_ON_THE_MARKET}"
        flats, sized = self._execute(sql, place).fetchone()
        middle = f"SELECT price_per_area AS x {_ON_THE_MARKET} AND x NOT NULL ORDER BY x LIMIT ? OFFSET ?"
        limit, offset = 2 - sized % 2, (sized - 1) // 2
        (median,) = self._execute(f"SELECT avg(x) FROM ({middle})", [*place, limit, offset]).fetchone()
        figures = flats, median if sized >= FEWEST_FOR_A_MEDIAN else None
        self._execute("REPLACE INTO districts VALUES (?, ?, ?, ?, ?, ?)", [*place, *figures])


def mark_among(rows: Sequence[sqlite3.Row]) -> Mark:
    return merged(msgspec.json.decode(row["mark"], type=Mark) for row in rows if row["mark"])


def _filed_under(traits: Traits) -> Iterator[tuple[int, float, Callable[[Traits, Traits], bool]]]:
    """The `match_keys` as the table holds them: hashed, and once for each price."""
    for key, prices, bears_on in match_keys(traits):
        hashed = int(digest(key, length=15), 16)
        yield from ((hashed, price, bears_on) for price in prices)
