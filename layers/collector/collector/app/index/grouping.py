"""Sorts an index's listings into flats as they come, and keeps each district's figures.

Only the listings that bear on a changed one are matched again, by the rules that match a whole store.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec

from collector.app.index.schema import Summary
from collector.matching.flats import CROWD, bears_on, flats_of, match_keys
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
        self._traits_in = lru_cache(maxsize=20_000)(lambda summary: Traits(Summary.decoded(summary).advert))

    def join(self, listing: int, advert: Advert) -> None:
        """Files a listing that has just been written, so that it is matched."""
        traits = Traits(advert)
        rows = ((key, price, listing) for key, price in _filed_under(traits))
        self._database.executemany("INSERT OR IGNORE INTO match_keys VALUES (?, ?, ?)", rows)
        self._queue(listing, traits)

    def leave(self, listing: int) -> None:
        """Takes out a listing that is about to change, and has those that it bore on matched again."""
        traits = self._traits(listing)
        sql = "SELECT id FROM listings WHERE flat = (SELECT flat FROM listings WHERE id = ?)"
        for other in {*self._related(listing, set()), *(x for (x,) in self._execute(sql, [listing]))}:
            self._queue(other, self._traits(other))
        self._unqueue(listing)
        rows = ((key, price, listing) for key, price in _filed_under(traits))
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
        while row := self._execute("SELECT id FROM unmatched LIMIT 1").fetchone():
            self._match(row["id"])
            yield
        while place := self._execute(f"SELECT {_PLACE} FROM districts WHERE flats IS NULL").fetchone():
            self._count(tuple(place))
            yield

    def _match(self, listing: int) -> None:
        found, known = [listing], {listing}
        for each in found:
            found += (related := self._related(each, known))
            known.update(related)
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
        newest = min(rows, key=lambda row: row["is_let"])["first_seen_at"]
        names = "flat", "rank", "is_alone", "newest", "saved", "hidden", "stage"
        # One that is in view comes first, since the others' links may be dead.
        for rank, row in enumerate(sorted(rows, key=lambda row: (row["is_let"], bool(row["gone_at"])))):
            values = flat, rank, len(rows) == 1, newest, mark.saved, mark.hidden, mark.stage
            if values != tuple(row[name] for name in names):
                sql = f"UPDATE listings SET ({', '.join(names)}) = (?, ?, ?, ?, ?, ?, ?) WHERE id = ?"
                self._execute(sql, [*values, row["id"]])
            self._uncount(row["id"])

    def _related(self, listing: int, known: set[int]) -> list[int]:
        """The listings that bear on this one, less those that are `known` to."""
        traits, others = self._traits(listing), set[int]()
        sql = "SELECT id FROM match_keys WHERE key = ? AND price BETWEEN ? AND ? LIMIT ?"
        for key, price in _filed_under(traits):
            low, high = price * (1 - PRICE_TOLERANCE), price / (1 - PRICE_TOLERANCE)
            sharing = self._execute(sql, [key, low, high, CROWD + 1]).fetchall()
            others.update((x for (x,) in sharing) if len(sharing) <= CROWD else ())
        return [x for x in others - known - {listing} if bears_on(traits, self._traits(x))]

    def _traits(self, listing: int) -> Traits:
        return self._traits_in(
            self._execute("SELECT summary FROM summaries WHERE id = ?", [listing]).fetchone()[0]
        )

    def _queue(self, listing: int, traits: Traits) -> None:
        self._execute(
            "INSERT OR IGNORE INTO unmatched VALUES (?, ?)", [max(traits.prices, default=0), listing]
        )

    def _unqueue(self, listing: int) -> None:
        price = max(self._traits(listing).prices, default=0)
        self._execute("DELETE FROM unmatched WHERE price = ? AND id = ?", [price, listing])

    def _uncount(self, listing: int) -> None:
        self._execute(
            f"REPLACE INTO districts ({_PLACE}) SELECT {_PLACE} FROM listings WHERE id = ?", [listing]
        )

    def _count(self, place: tuple[str, ...]) -> None:
        flats, sized = self._execute(
            f"SELECT count(*), count(price_per_area) {_ON_THE_MARKET}", place
        ).fetchone()
        middle = f"SELECT price_per_area AS x {_ON_THE_MARKET} AND x NOT NULL ORDER BY x LIMIT ? OFFSET ?"
        (median,) = self._execute(
            f"SELECT avg(x) FROM ({middle})", [*place, 2 - sized % 2, (sized - 1) // 2]
        ).fetchone()
        figures = flats, median if sized >= FEWEST_FOR_A_MEDIAN else None
        self._execute("REPLACE INTO districts VALUES (?, ?, ?, ?, ?, ?)", [*place, *figures])


def mark_among(rows: Sequence[sqlite3.Row]) -> Mark:
    return merged(msgspec.json.decode(row["mark"], type=Mark) for row in rows if row["mark"])


def _filed_under(traits: Traits) -> Iterator[tuple[int, float]]:
    """Each key's hash, with the prices near which it counts. A key that counts at any price has 0."""
    by_price = set(traits.likeness_keys())
    for key in match_keys(traits):
        yield from ((int(digest(key, length=15), 16), x) for x in (traits.prices if key in by_price else [0]))
