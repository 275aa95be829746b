"""Finds for each fact the paths that give known listings the values that they had."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

from collector.config.fact_keys import fact_reader_of
from collector.facts.reader import FactReader
from collector.model.errors import ConfigError
from collector.model.source import Source
from collector.suggest.candidates import columns_in

# The share of the known listings that must have their old value. The others may really have changed.
NEARLY_ALL = 0.8
_FOR_A_FIRST_LOOK, _MOST_TRIES, _MOST_PATHS = 5, 8, 3
_BETWEEN_DIGITS = re.compile(rb"(?<=\d)(?:[ .,']|&nbsp;|\xc2\xa0|\xe2\x80\xaf)(?=\d)")
# These are read with the price, and charges show only in the total.
_BESIDE_THE_PRICE = {"currency": "currency", "period": "period", "charges": "total_price"}


class Unmendable(Exception):
    """Known listings are back, but no keys would read both them and their stored versions rightly."""


def agrees(wanted: Sequence[Any], found: Sequence[Any]) -> bool:
    """Whether nearly all have their old value. Among a few listings, two may well have changed."""
    hits, known = _hits(wanted, found), sum(value is not None for value in wanted)
    return hits >= known * NEARLY_ALL or hits >= max(known - 2, 5)


def _hits(wanted: Sequence[Any], found: Sequence[Any]) -> int:
    return sum(old is not None and old == new for old, new in zip(wanted, found, strict=False))


class FactPaths:
    """One source's `facts`, tried on its `stored` records and on those that were `fetched`.

    The fetched records begin with those of the known listings, in the order of the stored ones.
    """

    def __init__(
        self,
        source: Source,
        stored: list[bytes],
        fetched: list[bytes],
        media_type: str,
        guessed: Callable[[], dict[str, Any]],
    ) -> None:
        self._source, self._media_type, self._guessed = source, media_type, guessed
        self._stored, self._fetched = stored, fetched
        self._table = {fact: _listed(entries) for fact, entries in source.options["facts"].items()}
        self.columns = cache(lambda: columns_in(fetched, media_type))
        # The facts that nearly all known listings have come back with.
        self.confirmed: set[str] = set()

    def mended(self, *, has_moved: bool, is_rebuilt: bool) -> dict[str, Any]:
        """The keys that need to change, where records or ids have moved, or the markup in them is rebuilt."""
        before, lost = dict(self._table), []
        for fact in sorted(before, key=lambda fact: fact != "price"):
            wanted = self._values(fact, before[fact], self._stored)
            if not (any(map(_path_of, before[fact])) and any(value is not None for value in wanted)):
                continue
            if self._confirm(fact, wanted):
                self.confirmed.add(fact)
            else:
                lost.append(fact)
        # Otherwise the markup is as it was, and what differs has really changed.
        is_rebuilt = is_rebuilt and ("price" not in lost or self._are_old_prices_shown())
        if self.confirmed and (has_moved or is_rebuilt or self._table != before):
            for fact in lost:
                self._guess(fact)
        return {f"facts.{fact}": entries for fact, entries in self._table.items() if entries != before[fact]}

    def unconfirmed(self, links: list[tuple[str | None, str | None]]) -> tuple[str, ...]:
        """The facts that differ in any listing whose price does not. The markup may be all that changed."""
        reader, names = self._reader(self._table), set[str]()
        for stored, fetched, (old_link, new_link) in zip(self._stored, self._fetched, links, strict=False):
            old = reader.read(stored, self._media_type, None, old_link).as_dict()
            new = reader.read(fetched, self._media_type, None, new_link).as_dict()
            names |= {name for name in old if old[name] != new[name] and old["price"] == new["price"]}
        return tuple(sorted(names))

    def _confirm(self, fact: str, wanted: list[Any]) -> bool:
        """Looks for paths that give the wanted values, and says whether there are any."""
        present = self._values(fact, self._table[fact], self._fetched)
        if agrees(wanted, present) and not _lost(wanted, present):
            return True
        candidates = [*self._candidates(fact, wanted), *self._table[fact]]
        tried = [(entry, self._values(fact, [entry], self._fetched)) for entry in candidates]
        # One that is right for only a few, as a former price would be, may not come first.
        firsts = [each for each in tried if _hits(wanted, each[1]) * 2 > sum(x is not None for x in wanted)]
        choices = [self._with_fallbacks(entry, values, wanted, tried) for entry, values in firsts]
        for entries, values in sorted(
            choices, key=lambda x: (-_hits(wanted, x[1]), len(x[0]), x[1].count(None))
        ):
            is_better = agrees(wanted, values) and _hits(wanted, values) > _hits(wanted, present)
            if is_better and self._add(fact, entries, values):
                return True
        return agrees(wanted, present)

    def _are_old_prices_shown(self) -> bool:
        """Whether most listings seem to have another price, and yet still have the digits of the old one."""
        old, new = (self._values("price", self._table["price"], x) for x in (self._stored, self._fetched))
        shown = [
            b"%d" % was in _BETWEEN_DIGITS.sub(b"", raw)
            for was, now, raw in zip(old, new, self._fetched, strict=False)
            if was and was != now
        ]
        return sum(shown) * 2 > len(old)

    def _candidates(self, fact: str, wanted: list[Any]) -> Iterator[Any]:
        """What a guess would write, and the paths that are right for any of a few known listings."""
        yield from _listed(self._guessed().get(f"facts.{fact}", []))
        last = self._table[fact][0]
        how = {key: last[key] for key in ("unit", "decimal") if key in last} if isinstance(last, dict) else {}
        found = []
        for column in self.columns():
            entry = {"path": column.path, **how} if how else column.path
            filled = (
                at for at, value in enumerate(wanted) if value is not None and column.values[at] is not None
            )
            places = list(islice(filled, _FOR_A_FIRST_LOOK))
            values = self._values(fact, [entry], [self._fetched[at] for at in places]) if places else []
            if hits := _hits([wanted[at] for at in places], values):
                found.append((-hits, column.cost, entry))
        yield from (entry for *_, entry in sorted(found, key=lambda each: each[:2])[:_MOST_TRIES])

    @staticmethod
    def _with_fallbacks(
        entry: Any, values: list[Any], wanted: list[Any], tried: list[tuple[Any, list[Any]]]
    ) -> tuple[list[Any], list[Any]]:
        """With further paths for the listings in which it finds nothing, such as featured cards."""
        entries = [entry]
        for other, others in tried:
            filled = [theirs if ours is None else ours for ours, theirs in zip(values, others, strict=True)]
            added = sum(
                x is None and y is not None for x, y in zip(values[: len(wanted)], others, strict=False)
            )
            if len(entries) < _MOST_PATHS and 0 < added == _hits(wanted, filled) - _hits(wanted, values):
                entries, values = [*entries, other], filled
        return entries, values

    def _guess(self, fact: str) -> None:
        """For a fact that the new markup writes differently, or not at all."""
        if fact == "price":
            raise Unmendable("nothing holds the prices that the listings had")
        entries = _listed(self._guessed().get(f"facts.{fact}", []))
        values = self._values(fact, entries, self._fetched) if entries else [None] * len(self._fetched)
        present = self._values(fact, self._table[fact], self._fetched)
        if present != values and not self._add(fact, entries, values) and any(present):
            raise Unmendable(f"facts.{fact} now finds something else")

    def _add(self, fact: str, entries: list[Any], values: list[Any]) -> bool:
        """Adds paths beside the present ones, if one order of them reads both kinds of markup rightly."""
        present = self._table[fact]
        others, stored = [x for x in present if x not in entries], self._values(fact, present, self._stored)
        for joined in ([*entries, *others], [*present, *(x for x in entries if x not in present)]):
            if (
                self._values(fact, joined, self._stored) == stored
                and self._values(fact, joined, self._fetched) == values
            ):
                self._table[fact] = joined
                return True
        return False

    def _values(self, fact: str, entries: list[Any], records: Sequence[bytes]) -> list[Any]:
        beside = (
            {"price": self._table["price"]} if fact in _BESIDE_THE_PRICE and "price" in self._table else {}
        )
        reader, name = self._reader(beside | {fact: entries}), _BESIDE_THE_PRICE.get(fact, fact)
        return [getattr(reader.read(raw, self._media_type), name) for raw in records]

    def _reader(self, table: dict[str, list[Any]]) -> FactReader:
        """A column may have a path that no source could. Its reader then finds nothing."""
        with suppress(ConfigError):
            if reader := fact_reader_of(
                replace(self._source, options=self._source.options | {"facts": table})
            ):
                return reader
        return FactReader({})


def _lost(wanted: Sequence[Any], found: Sequence[Any]) -> bool:
    return any(old is not None and new is None for old, new in zip(wanted, found, strict=False))


def _listed(entries: Any) -> list[Any]:
    return entries if isinstance(entries, list) else [entries]


def _path_of(entry: Any) -> Any:
    return entry.get("path") if isinstance(entry, dict) else entry
