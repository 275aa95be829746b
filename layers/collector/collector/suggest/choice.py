"""Chooses the paths of a source's `facts` among its columns, and settles their marks, units and periods."""

import re
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from collector.facts.amounts import find_price
from collector.facts.currencies import currency_named
from collector.facts.numbers import mark_in_doubt, settled
from collector.facts.sizes import find_area
from collector.facts.vocabulary import AREA_UNITS
from collector.facts.words import EDGE
from collector.formats.rows import id_of
from collector.model.countries import COUNTRIES, home_of
from collector.model.text import clip
from collector.suggest import vocabulary as known
from collector.suggest.cards.selectors import FRAGILE, GENERATED
from collector.suggest.columns import Column, Evidence, Reading, read_fact, text_of
from collector.suggest.country import NO_CURRENCY
from collector.suggest.draft import Draft
from collector.suggest.numbers import FINDERS, facts_stated_in, is_bare_number, weigh_numbers
from collector.suggest.texts import weigh_texts

# The mean merit of a column's values. No name or look reaches it alone, unless it is a very plain one.
_LEAST_MERIT = 1.0
_MERIT_OF_A_COST = -0.08
_MOST_PATHS = 3
_OF_HOMES = {"price", "area", "rooms", "bedrooms", "address"}
_PLACE = {"address", "district", "city", "postcode", "latitude"}
# In square metres, for the middle one of a source's homes.
_LIKELY_AREAS = 10, 450
# Where a rent that says nothing is for a week or a year, or is a deposit.
_NOT_BY_THE_MONTH = "AE AU BH GH IR KR NG NZ OM SA"
_WITH_DECIMALS = re.compile(r"\d[\d.,]*([.,])\d\d?")


def ranked(fact: str, columns: list[Column], evidence: Evidence) -> list[Reading]:
    """The columns that could hold a fact, with what a run would read in them. The likeliest is first."""
    readings = (weigh_numbers if fact in FINDERS else weigh_texts)(fact, columns, evidence)
    return sorted(readings, key=lambda each: -_score(each, range(len(each.values))))


def describe_facts(draft: Draft, columns: list[Column], evidence: Evidence) -> None:
    """Sets the draft's `facts`. Data that is not of homes gets none, but a feed may have a price tomorrow."""
    ranks = {fact: ranked(fact, columns, evidence) for fact in known.FACT_NAMES}
    chosen = {fact: found for fact, each in ranks.items() if (found := _chosen(fact, each))}
    if draft.connector == "feed":
        keyed = {fact: x for fact, x in chosen.items() if x[0].column.is_named(known.FACT_NAMES[fact])}
        chosen |= _stated_in_texts(chosen, evidence.country) | keyed
    elif draft.connector != "html" and not chosen.keys() & _OF_HOMES:
        return
    _drop_the_unconfirmed(chosen, ranks)
    draft.set("country", evidence.country)
    for fact, found in chosen.items():
        entries = [entry_for(fact, each.column, columns, evidence) for each in found]
        if None in entries:
            draft.set_fact(fact, None, f"{found[0].column.path} is no likely area, or needs a country.")
        else:
            draft.set_fact(fact, id_of(entries), _doubt_about(fact, found[0], ranks[fact]))
    if "price" in chosen:
        _describe_currency(draft, chosen["price"][0].column)
        _describe_period(draft, chosen["price"], chosen.get("title", []), evidence)
    else:
        draft.set_fact("price", None, _why_no_price(columns))
    if draft.connector == "html" and not chosen.keys() & _PLACE:
        draft.set_fact("address", None, "nothing in the cards is plainly a place.")


def _why_no_price(columns: list[Column]) -> str:
    for column in columns:
        if column.is_of_keys and known.FACT_NAMES["price"].are_in(column.name):
            example = clip(text_of(column.present[0]), 40)
            return f"{column.path} has values that do not read as prices, such as {example}."
    return "no price was found in the listings."


def _score(reading: Reading, records: Sequence[int]) -> float:
    cost = _MERIT_OF_A_COST * reading.column.cost
    return sum(reading.merits[at] + cost for at in records if reading.values[at] is not None)


def _chosen(fact: str, ranks: list[Reading]) -> list[Reading]:
    """A fact's best column, and fallbacks for the records where it finds nothing, such as featured cards."""
    first = next((each for each in ranks if _is_confirmed(fact, each)), None)
    if first is None:
        return []
    chosen, least = [first], max(_LEAST_MERIT, first.merit * (0.5 if fact == "price" else 0.8))
    while len(chosen) < _MOST_PATHS:
        rest = [at for at in range(len(first.values)) if all(x.column.values[at] is None for x in chosen)]
        fitting = [each for each in ranks if _is_a_fallback(each, chosen, rest, least)]
        if not fitting:
            break
        chosen.append(max(fitting, key=lambda each: _score(each, rest)))
    return chosen


def _is_confirmed(fact: str, reading: Reading) -> bool:
    filled = sum(value is not None for value in reading.values) / len(reading.values)
    # A date that some cards give as an age will come and go.
    fewest = {"price": 0.1, "image": 0.1, "title": 0.6, "listed_at": 0.95}.get(fact, 0.25)
    return filled >= fewest and reading.merit >= _LEAST_MERIT


def _is_a_fallback(other: Reading, chosen: list[Reading], rest: list[int], least: float) -> bool:
    """Whether it is the same fact in other markup: it adds good values to the `rest` alone."""
    added = [other.merits[at] for at in rest if other.values[at] is not None]
    agrees = all(
        value is None or at in rest or any(value == each.values[at] for each in chosen)
        for at, value in enumerate(other.values)
    )
    return bool(added) and agrees and min(added) > 0 and fmean(added) >= least


def _stated_in_texts(chosen: dict[str, list[Reading]], country: str | None) -> dict[str, list[Reading]]:
    """A feed's title and description, as the columns of each number that any item states in either."""
    texts = [chosen[fact][0] for fact in ("title", "description") if fact in chosen]
    stated = {fact for text in texts for fact in facts_stated_in(text.column, country)}
    return {fact: texts for fact in FINDERS if fact in stated}


def _drop_the_unconfirmed(chosen: dict[str, list[Reading]], ranks: dict[str, list[Reading]]) -> None:
    """Drops the facts that make sense only with another, or that only repeat one."""

    def values(fact: str) -> list[Any]:
        return chosen[fact][0].values if fact in chosen else []

    # Heating in a column of its own would be left out of the sum.
    other_charges = [x for x in ranks["charges"] if x.merit >= _LEAST_MERIT]
    unconfirmed = {
        "latitude": "longitude" not in chosen,
        "longitude": "latitude" not in chosen,
        "charges": "price" not in chosen or any(_differs(x, other_charges[0]) for x in other_charges),
        "description": values("description") in (values("title"), values("address")),
        "district": values("district") in (values("address"), values("city")),
        "city": values("city") == values("address"),
        "agent": values("agent") in (values("title"), values("address")),
    }
    for fact in filter(unconfirmed.get, list(chosen)):
        del chosen[fact]


def entry_for(fact: str, column: Column, columns: list[Column], evidence: Evidence) -> Any:
    """The path, with what its column settles about how to read it. None for an area in no known unit."""
    entry = {"path": column.path}
    is_in_doubt = fact in FINDERS and any(mark_in_doubt(text_of(found)) for found in column.present)
    if is_in_doubt and (mark := _decimal_mark_of(column, columns)):
        entry["decimal"] = mark
    if unit := fact == "area" and _area_unit_of(column, columns, evidence.country, entry.get("decimal")):
        entry["unit"] = unit
    return None if unit is None else entry if len(entry) > 1 else column.path


def _doubt_about(fact: str, best: Reading, ranks: list[Reading]) -> str | None:
    if fact in FINDERS and (wrong := sum(merit < 0 for merit in best.merits)) > len(best.merits) / 10:
        return f"in {wrong} of {len(best.merits)} listings this finds a number that may be another."
    if not best.column.is_of_keys:
        return FRAGILE if best.column.cost >= GENERATED else None
    rivals = [x.column.path for x in ranks if x.merit > best.merit - 1 and _differs(x, best)]
    return f"there are also amounts at: {', '.join(rivals[:3])}." if fact == "price" and rivals else None


def _differs(one: Reading, other: Reading) -> bool:
    pairs = zip(one.values, other.values, strict=True)
    return sum(None not in pair and pair[0] != pair[1] for pair in pairs) * 2 > len(one.values)


def _decimal_mark_of(column: Column, columns: list[Column]) -> str | None:
    """The decimal mark for numbers such as 1.250, by the column's other numbers or else other columns'."""
    texts = [text_of(found).strip() for found in column.present]
    doubtful = {mark for text in texts if (mark := mark_in_doubt(text))}
    if marks := {found[1] for text in texts if (found := _WITH_DECIMALS.fullmatch(text))}:
        return marks.pop() if len(marks) == 1 else None
    # A column that always had three decimals would not also have a plain 790.
    has_plain = any(re.fullmatch(r"\d{3}|\d{1,3}([.,])\d{3}\1\d{3}", text) for text in texts)
    if len(doubtful) == 1 and (has_plain or all(re.fullmatch(r"\d\D\d{3}", text) for text in texts)):
        return "," if "." in doubtful else "."
    others = [text_of(found) for other in columns for found in other.present]
    return "," if any((x := _WITH_DECIMALS.fullmatch(text)) and x[1] == "," for text in others) else None


def _area_unit_of(column: Column, columns: list[Column], country: str | None, mark: str | None) -> str | None:
    """The unit that makes homes of its bare numbers. Empty if it needs none, and None if none will do."""
    if not any(is_bare_number(text_of(x).partition(EDGE)[0]) for x in column.present) or any(
        find_area(text_of(found), country) for found in column.present
    ):
        return ""
    found = [settled(value, mark) if mark else value for value in column.present]
    middle = median([area for x in found if (area := read_fact("area", x, country or "DE", 1.0))] or [0])
    named = {unit for unit, names in known.UNIT_NAMES.items() if column.is_named(names)}
    beside = [text_of(value) for other in columns if "unit" in other.path.lower() for value in other.present]
    named = named or {unit for unit, names in known.UNIT_NAMES.items() if any(map(names.are_in, beside))}
    if len(named) == 1:
        return named.pop()
    likely = [x for x in known.UNIT_NAMES if _LIKELY_AREAS[0] <= middle * AREA_UNITS[x] <= _LIKELY_AREAS[1]]
    if country and COUNTRIES[country].area_unit in likely:
        return ""
    # Homes of 200 square feet are far rarer than those of 200 square metres.
    return likely[0] if likely and not (country and likely == ["sqft"]) else None


def _describe_currency(draft: Draft, price: Column) -> None:
    """Sets the currency: by a sign beside the amount, a column of currencies, or the column's own name."""
    stated = [x for found in price.present if (x := find_price(text_of(found)))]
    if any(each.currency for each in stated):
        draft.drop_fact("currency")
        return
    country = draft.options.get("country")
    # Only signs and the widely used codes, since "all" and "top" are codes too.
    words = re.findall(
        r"(?i:eur|usd|gbp|chf)(?![a-z])|\b[A-Z]{3}\b|[A-Z]{0,2}[^\w\s]|zł|Kč|\bkr\b|\bFt\b", price.name
    )
    codes = {
        currency_named(word, country)
        for word in words
        if not word.isalpha() or word.lower() not in ("all", "top")
    }
    if "currency" not in draft.facts and len(codes := codes - {None}) == 1:
        draft.set_fact("currency", {"value": codes.pop()})
    if not (country or "currency" in draft.facts):
        draft.set("country", None, NO_CURRENCY)


def _describe_period(draft: Draft, prices: list[Reading], titles: list[Reading], evidence: Evidence) -> None:
    """Sets the period of prices that state none: that in their name, or the month for what are rents."""
    price = prices[0]
    stated = [find_price(text_of(found), evidence.country) for found in price.column.present]
    periods = {each.period for each in stated if each and each.period}
    if periods:
        draft.drop_fact("period")
    named = [period for period, names in known.PERIOD_NAMES.items() if names.are_in(price.column.name)]
    currency = next((each.currency for each in stated if each), None)
    place = COUNTRIES.get(evidence.country or "") or home_of(currency)
    is_by_the_month = place.code not in _NOT_BY_THE_MONTH if place else "currency" in draft.facts
    is_rent = bool(periods or named or "period" in draft.facts) or _is_about_rents(price, titles, evidence)
    if not is_rent:
        draft.drop_fact("charges")
        draft.drop_fact("total_price")
    period = named[0] if len(named) == 1 else "month" if is_rent and is_by_the_month else None
    if period and not periods and "period" not in draft.facts:
        # Tomorrow's card may state another.
        paths = [each.column.path for each in prices] if any(stated) else []
        draft.set_fact("period", [*paths, {"value": period}] if paths else {"value": period})


def _is_about_rents(price: Reading, titles: list[Reading], evidence: Evidence) -> bool:
    amounts = sorted(value for value in price.values if isinstance(value, int | float))
    # Sales among rents, or the other way round.
    if amounts and amounts[-1] > 100 * amounts[len(amounts) // 10]:
        return False
    listings = [*evidence.links, *(str(value) for title in titles for value in title.values)]
    for texts, fewest in (
        ([price.column.name], 1),
        (evidence.headings, 1),
        (listings, len(price.values) / 3),
    ):
        if sum(map(known.HOLIDAYS.are_in, texts)) >= fewest:
            return False
        said = [(known.RENTS.are_in(text), known.SALES.are_in(text)) for text in texts]
        rents, sales = said.count((True, False)), said.count((False, True))
        if max(rents, sales) >= fewest:
            return rents > 10 * sales
    return False
