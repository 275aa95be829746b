"""Weighs each value that could be a listing's price, area or number of rooms.

A name only proposes. A number needs its unit or a name, and gains by whatever else in its record agrees.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from collector.facts.amounts import find_charges, find_price, find_total
from collector.facts.sizes import find_area, find_bedrooms, find_rooms
from collector.facts.words import EDGE
from collector.suggest import vocabulary as known
from collector.suggest.columns import ANYWHERE, Column, Context, Evidence, Reading, read_fact, text_of

# What finds each number by its unit or label, in a text that holds more.
FINDERS = {
    "price": find_price,
    "area": find_area,
    "rooms": find_rooms,
    "bedrooms": find_bedrooms,
    "total_price": find_total,
    "charges": find_charges,
}
WHOLE_TEXT = "."

_RULED_OUT = -4.0
_LONGEST_FIELD, _LONGEST_TITLE, _LONGEST_TEXT = 50, 200, 2000
_MOST_ROOMS = 30
_COUNTS = ("rooms", "bedrooms")
_MAY_BE_BARE = re.compile(rf"\D{{0,12}}\d[^{EDGE}]{{0,25}}({EDGE}|$)")
_BARE_NUMBER = re.compile(r"\d[\d\s.,'’]*[-–+]?")
# Where the one area on a card is that of the land.
_LAND_FIRST = ("AU", "NZ")
_price_in = lru_cache(maxsize=1 << 12)(find_price)


class _Mention(NamedTuple):
    """A number that one column reads in one record."""

    value: float
    context: Context
    text: str
    has_unit: bool


def is_bare_number(text: str) -> bool:
    return _BARE_NUMBER.fullmatch(text) is not None


def facts_stated_in(column: Column, country: str | None) -> set[str]:
    """The numbers that any of its texts gives with a unit or a label."""
    return {fact for found in column.present for fact in _stated_in(text_of(found)[:_LONGEST_TEXT], country)}


def weigh_numbers(fact: str, columns: list[Column], evidence: Evidence) -> Iterator[Reading]:
    mentions = {x.path: [_mention(fact, *cell, evidence.country) for cell in x.cells] for x in columns}
    records = [list(filter(None, record)) for record in zip(*mentions.values(), strict=True)]
    times = Counter(value for record in records for value in {mention.value for mention in record})
    kinds = Counter(kind for record in records for kind in {mention.context.kind for mention in record})
    rarity = {kind: 1 - number / len(records) for kind, number in kinds.items()}
    merits = [_merits_in(record, fact, rarity, evidence.country) for record in records]
    # What the reader makes of a card's whole text, by its labels and its order.
    readings = mentions.get(WHOLE_TEXT, [None] * len(records))
    for by_value, reading in zip(merits, readings, strict=True):
        for value in by_value:
            is_boilerplate = fact == "price" and reading and times[value] > max(3, len(records) * 0.6)
            by_value[value] += 0.4 * bool(reading and reading.value == value) - 2 * bool(is_boilerplate)
            by_value[value] += value in evidence.known.get(fact, ())
        # A path that lasts is no reason to take the second best value.
        best = max(by_value.values(), default=0)
        by_value |= {value: merit - 1 for value, merit in by_value.items() if merit < best}
    for column in columns:
        if any(found := mentions[column.path]):
            pairs = zip(found, merits, strict=True)
            weights = [by_value[x.value] + _path_merit(x, fact) if x else 0 for x, by_value in pairs]
            yield Reading(column, [mention and mention.value for mention in found], weights)


def _mention(fact: str, found: Any, context: Context, country: str | None) -> _Mention | None:
    if found is None:
        return None
    text, stated, bare = _numbers_in(tuple(found) if isinstance(found, list) else found, country)
    if fact in stated:
        return _Mention(stated[fact], context, text, has_unit=True)
    return _Mention(bare[fact], context, text, has_unit=False) if fact in bare else None


@lru_cache(maxsize=1 << 14, typed=True)
def _numbers_in(key: Any, country: str | None) -> tuple[str, dict[str, float], dict[str, float]]:
    """Reads a value as every fact at once. Gives its text, the numbers with a unit, and those without."""
    found = list(key) if isinstance(key, tuple) else key
    text = text_of(found)[:_LONGEST_TEXT]
    if re.match(r"https?:|/|[\[{]", text):
        return text, {}, {}
    stated = _stated_in(text, country) if isinstance(found, str | list) else {}
    bare: dict[str, float] = {}
    # A run would take a bare number, too. How its marks and its unit are read is settled once it is chosen.
    for code in dict.fromkeys((country, "US", "DE")) if _MAY_BE_BARE.match(text) else ():
        for fact in FINDERS.keys() - stated.keys() - bare.keys():
            if (value := read_fact(fact, found, code, 1.0)) is not None:
                bare[fact] = value
    return text, stated, bare


@lru_cache(maxsize=1 << 14)
def _stated_in(text: str, country: str | None) -> dict[str, float]:
    """By fact, the numbers that a text gives with a unit or a label."""
    plain = read_fact("description", text, None) or "" if "<" in text or "&" in text else text
    found: dict[str, Any] = {fact: find(plain, country) for fact, find in FINDERS.items()}
    return {fact: getattr(value, "amount", value) for fact, value in found.items() if value is not None}


def _merits_in(
    record: list[_Mention], fact: str, rarity: dict[str, float], country: str | None
) -> dict[float, float]:
    """The merit of each value in a record, judged where it stands and not by the larger parts around it."""
    distinct = list({(x.value, x.context): x for x in record}.values())
    innermost = [x for x in distinct if not any(y.value == x.value and _holds(x, y) for y in distinct)]
    judged = [(mention, _merit(mention, fact, country)) for mention in innermost]
    likely = [mention for mention, merit in judged if merit > 1]
    stated = {mention.value for mention in likely if mention.has_unit}
    merits: dict[float, float] = {}
    for mention, merit in judged:
        value = mention.value
        # The price has its place in every card, and an old one only in some.
        merit -= 2 * rarity[mention.context.kind] * (fact == "price" and len(stated) > 1)
        merit += 0.5 * (sum(other.value == value for other in likely) > 1)
        merit -= 1.5 * bool(stated and value not in stated and not mention.has_unit)
        # Charges and a loan's instalment are far below the price. A deposit is above it, but not so far.
        merit -= 2.2 * (fact == "price" and any(_dwarfs(other, mention) for other in likely))
        merits[value] = max(merit, merits.get(value, merit))
    return merits


def _holds(outer: _Mention, inner: _Mention) -> bool:
    (start, end), span = outer.context.span, inner.context.span
    return inner.has_unit >= outer.has_unit and span != (start, end) and start <= span[0] and span[1] <= end


def _dwarfs(large: _Mention, small: _Mention) -> bool:
    if large.value <= small.value * 6.5 or large.has_unit < small.has_unit:
        return False
    prices = [_price_in(mention.text, None) for mention in (large, small)]
    return len({(price.currency, price.period == "year") for price in prices if price}) <= 1


def _merit(mention: _Mention, fact: str, country: str | None) -> float:
    context, names = mention.context, known.FACT_NAMES[fact]
    said = f"{context.name} {context.hints} {context.label} {mention.text[:_LONGEST_FIELD]}"
    is_living = fact == "area" and known.LIVING_AREAS.are_in(said)
    if not _is_proposed(mention, fact) or (_is_something_else(mention, fact, country) and not is_living):
        return _RULED_OUT
    merit = 2 + (2 if context.is_named(names) else names.are_in(context.owner)) + 1.5 * is_living
    merit -= 0.7 * (fact == "price" and context.is_named(known.FACT_NAMES["total_price"]))
    merit -= known.UPPER_END.are_in(context.name) + 0.7 * (not context.is_shown)
    # A title states the fact less surely than a field does, and a description speaks of others too.
    longest = max(map(len, mention.text.split(EDGE)))
    if longest > _LONGEST_TITLE or known.FACT_NAMES["description"].are_in(context.name):
        return merit - 3.5
    return merit - 0.5 * (longest > _LONGEST_FIELD)


def _is_proposed(mention: _Mention, fact: str) -> bool:
    context = mention.context
    # A number and a unit that no one element holds may have nothing to do with each other.
    if context.span == ANYWHERE or (fact in _COUNTS and mention.value > _MOST_ROOMS):
        return False
    if known.OTHER_OWNERS.are_in(context.owner) and not context.is_shown:
        return False
    is_a_price = fact in (*_COUNTS, "area") and known.FACT_NAMES["price"].are_in(context.name)
    is_named = context.is_named(known.FACT_NAMES[fact]) and not known.NOT_MEASURES.are_in(context.name)
    return mention.has_unit or (is_named and not is_a_price)


def _is_something_else(mention: _Mention, fact: str, country: str | None) -> bool:
    """Whether the number is for something else, such as a deposit or the area of a plot."""
    context = mention.context
    if mention.has_unit and context.phrase and fact not in _stated_in(context.phrase, country):
        return True
    if mention.has_unit and fact in _COUNTS:  # it says what it counts
        return False
    if fact == "area" and country in _LAND_FIRST and context.is_shown:
        return True
    # The reader knows when a label such as "plus charges" is not about the amount beside it.
    label = "" if mention.has_unit and fact in ("price", "total_price") else context.label
    return known.LOOKALIKES[fact].are_in(f"{context.name} {context.hints} {label}")


def _path_merit(mention: _Mention, fact: str) -> float:
    """How good a path to its value this is. The best finds little else, but does find the period."""
    context, price = mention.context, _price_in(mention.text, None) if fact == "price" else None
    merit = 0.5 * bool(price and price.period) + 0.15 * context.is_named(known.FACT_NAMES[fact])
    # Only the price that a card shows has its currency.
    merit += mention.has_unit * (1 if price and context.is_shown else 0.2) - 0.3 * (not context.is_shown)
    merit -= min(0.6, len(mention.text) / 300) + min(0.5, 0.05 * mention.text.count(EDGE))
    # Of several bare numbers a run takes the first, which in another card may be another.
    return merit - (context.span == ANYWHERE and not mention.has_unit)
