"""Which flats a person asks for, and finding them in the index."""

import json
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from collector.alerts.phrases import Text, is_blank, words_in
from collector.alerts.rule import Rule, Subject
from collector.app.index.schema import FIGURES, Summary
from collector.facts.positions import Postcodes
from collector.model.text import printable
from collector.model.times import format_time
from collector.stores.marks import Stage

# If more listings than this may have a search's words, going through all in order soon finds enough.
_MOST_PROPOSED = 5000
_PHRASE = re.compile(r'["„“”]([^"„“”]*)["“”]|([^\s"„“”]+)')


class Range(NamedTuple):
    """The least and the most that a fact may be."""

    min: float | None = None
    max: float | None = None


_ANY = Range()


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A flat passes if one of its listings passes all of this. One that lacks a fact fails its range."""

    # By the month, where the listing names a period.
    price: Range = _ANY
    total_price: Range = _ANY
    price_per_area: Range = _ANY
    area: Range = _ANY
    rooms: Range = _ANY
    districts: tuple[str, ...] = ()
    city: str = ""
    # Their ids. None stands for all.
    sources: tuple[str, ...] | None = None
    # Words, and phrases in quotes. Each is looked for as one of an alert's `require` is.
    search: str = ""
    saved: bool = False
    stage: Stage | None = None
    # Only the hidden flats, which are otherwise left out.
    hidden: bool = False
    include_let: bool = False
    # First seen after this.
    new_since: datetime | None = None
    # An alert's filters. Its `sources` are not read, since they may name groups.
    rule: Rule | None = None

    @property
    def phrases(self) -> list[str]:
        found = ((quoted or word).strip() for quoted, word in _PHRASE.findall(printable(self.search)))
        return [phrase for phrase in dict.fromkeys(found) if not is_blank(phrase)]

    def alert_keys(self) -> dict[str, Any]:
        """The keys of an alert that passes these flats. An alert knows a place as a word of the text."""
        keys: dict[str, Any] = {"sources": list(self.sources or ())}
        for name in FIGURES:
            keys[name] = {end: x for end, x in getattr(self, name)._asdict().items() if x is not None}
        keys |= {"include": list(self.districts), "require": [*self.phrases, *filter(None, [self.city])]}
        return {name: value for name, value in keys.items() if value}


NO_FILTER = Filter()


class Selection:
    """The listings that stand for the flats which pass a filter, as SQL for one connection."""

    def __init__(self, database: sqlite3.Connection, wanted: Filter, postcodes: Postcodes) -> None:
        self._database, self._values = database, dict[str, object]()
        # Where sources are named, it does not count that another had the flat sooner.
        self._age = "recency" if wanted.sources is None else "own_recency"
        conditions = ["hidden > 0" if wanted.hidden else "NOT hidden"]
        conditions += ([] if wanted.include_let else ["NOT is_let"]) + (["saved > 0"] if wanted.saved else [])
        for name in FIGURES:
            conditions += self._within(name, *getattr(wanted, name))
            if bounds := getattr(wanted.rule, name, None):  # it only spares asking the rule of every listing
                conditions += (f"({name} IS NULL OR {x})" for x in self._within(name, bounds.min, bounds.max))
        if wanted.districts:
            conditions.append(f"district IN ({', '.join(map(self._bound, wanted.districts))})")
        if wanted.city:
            conditions.append(f"city = {self._bound(wanted.city)}")
        if wanted.sources is not None:
            conditions.append(
                f"source IN (SELECT value FROM json_each({self._bound(json.dumps(wanted.sources))}))"
            )
        if wanted.stage:
            conditions.append(f"stage > 0 AND stage = {self._bound(wanted.stage)}")
        if wanted.new_since:
            conditions.append(f"newest > {self._bound(format_time(wanted.new_since))}")
        if wanted.phrases or wanted.rule:
            conditions += self._proposed(wanted.phrases)
            database.create_function("passes", 1, cache(_test_of(database, wanted, postcodes)))
            conditions.append("passes(id)")
        self._passes = " AND ".join(conditions)

    def count(self, most: int = -1) -> int:
        return int(self._select(f"SELECT count(*) FROM (SELECT 1 {self._from()} LIMIT {most})").fetchone()[0])

    def all(self) -> sqlite3.Cursor:
        return self._select(f"SELECT * {self._from()}")

    def page(
        self, sort: str | None, reverse: bool, offset: int, limit: int, *, are_many: bool
    ) -> list[sqlite3.Row]:
        """If many pass, going through all in order finds a page sooner than sorting those that pass."""
        if sort is None:
            value, order = self._age, self._age if reverse else f"{self._age} DESC"
        else:
            value = sort if sort in FIGURES else self._fact(sort)
            order = f"{value} {'DESC' if reverse else ''} NULLS LAST, {self._age} DESC"
        index = f"INDEXED BY by_{value}" if are_many and value.isidentifier() else ""
        order = order if index else f"+{order}"
        sql = (
            f"SELECT * {self._from(index, value)} ORDER BY {order}, source, key LIMIT {limit} OFFSET {offset}"
        )
        return self._select(sql).fetchall()

    def _from(self, index: str = "", value: str = "0") -> str:
        """Of a flat's listings that pass, the first by rank.

        One that has the `value` to sort by goes ahead.
        """
        precedence = f"is_let, gone_at NOT NULL, {value} IS NULL, rank"
        # With a plus, SQLite tests each row against the proposed ids, and does not look each of those up.
        tested = self._passes.replace("id IN (", "+id IN (")
        first = f"SELECT id FROM listings INDEXED BY by_flat WHERE flat = shown.flat AND {tested}"
        is_first = f"(is_alone OR id = ({first} ORDER BY {precedence} LIMIT 1))"
        return f"FROM listings AS shown {index} WHERE {tested if index else self._passes} AND {is_first}"

    def _select(self, sql: str) -> sqlite3.Cursor:
        return self._database.execute(sql, self._values)

    def _bound(self, value: object) -> str:
        self._values[name := f"v{len(self._values)}"] = printable(value) if isinstance(value, str) else value
        return f":{name}"

    def _within(self, name: str, least: float | None, most: float | None) -> list[str]:
        return [
            f"{name} {sign} {self._bound(x)}" for sign, x in ((">=", least), ("<=", most)) if x is not None
        ]

    def _fact(self, name: str) -> str:
        @cache
        def value_of(listing: int) -> Any:
            value = getattr(Summary.read(self._database, listing).advert.facts, name)
            return printable(value).casefold() if isinstance(value, str) else value

        self._database.create_function("fact", 1, value_of)
        return "fact(id)"

    def _proposed(self, phrases: list[str]) -> list[str]:
        """The condition that a listing has every three letters of the phrases, unless very many have them."""
        if not (query := " AND ".join(filter(None, map(_trigram_query, phrases)))):
            return []
        sql = "SELECT rowid FROM words WHERE words MATCH ? LIMIT ?"
        found = [str(x) for (x,) in self._database.execute(sql, [query, _MOST_PROPOSED + 1])]
        return [f"id IN ({','.join(found)})"] if len(found) <= _MOST_PROPOSED else []


def _trigram_query(phrase: str) -> str:
    spellings = [
        " AND ".join(f'"{word[at : at + 3]}"' for word in words for at in range(len(word) - 2))
        for words in words_in(phrase)
    ]
    return f"({' OR '.join(spellings)})" if all(spellings) else ""


def _test_of(database: sqlite3.Connection, wanted: Filter, postcodes: Postcodes) -> Callable[[int], bool]:
    phrases = wanted.phrases

    def passes(listing: int) -> bool:
        advert, country, _, lacks_its_page = Summary.read(database, listing)

        @cache
        def text() -> Text:
            row = database.execute("SELECT passages FROM summaries WHERE id = ?", [listing]).fetchone()
            return Text(json.loads(row["passages"]), country)

        subject = Subject(advert.facts, text, postcodes, country, lacks_its_page)
        return all(text().has(x) for x in phrases) and (not wanted.rule or wanted.rule.passes(subject))

    return passes
