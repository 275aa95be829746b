"""Settles what a column's numbers leave open: their decimal mark, unit, currency and period."""

import re
from statistics import median

from collector.facts.amounts import find_price
from collector.facts.currencies import currency_named
from collector.facts.numbers import mark_in_doubt, settled
from collector.facts.sizes import find_area
from collector.facts.vocabulary import AREA_UNITS
from collector.facts.words import EDGE
from collector.model.countries import COUNTRIES, home_of
from collector.suggest import vocabulary as known
from collector.suggest.columns import Column, Weighed
from collector.suggest.country import NO_CURRENCY
from collector.suggest.draft import Draft
from collector.suggest.evidence import Evidence, read_fact, text_of
from collector.suggest.numbers import is_bare_number

# In square metres, for the middle one of a source's homes.
_LIKELY_AREAS = 10, 450
# Where a rent that says nothing is for a week or a year, or is a deposit.
_NOT_BY_THE_MONTH = "AE AU BH GH IR KR NG NZ OM SA"
_WITH_DECIMALS = re.compile(r"\d[\d.,]*([.,])\d\d?")


def decimal_mark_of(column: Column, columns: list[Column]) -> str | None:
    """For a column with numbers such as 1.250. Its other numbers can tell, or else those of the others."""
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


def area_unit_of(column: Column, columns: list[Column], country: str | None, mark: str | None) -> str | None:
    """The unit that makes homes of its bare numbers. Empty if it needs none, and None if none will do."""
    if not any(is_bare_number(text_of(x).partition(EDGE)[0]) for x in column.present) or any(
        find_area(text_of(found), country) for found in column.present
    ):
        return ""
    found = [settled(value, mark) if mark else value for value in column.present]
    middle = median([area for x in found if (area := read_fact("area", x, country or "DE", 1.0))] or [0])
    named = {unit for x in column.contexts for unit, names in known.UNIT_NAMES.items() if x.is_named(names)}
    beside = [text_of(value) for other in columns if "unit" in other.path.lower() for value in other.present]
    named = named or {unit for unit, names in known.UNIT_NAMES.items() if any(map(names.are_in, beside))}
    if len(named) == 1:
        return named.pop()
    likely = [x for x in known.UNIT_NAMES if _LIKELY_AREAS[0] <= middle * AREA_UNITS[x] <= _LIKELY_AREAS[1]]
    if country and COUNTRIES[country].area_unit in likely:
        return ""
    # Homes of 200 square feet are far rarer than those of 200 square metres.
    return likely[0] if likely and not (country and likely == ["sqft"]) else None


def describe_currency(draft: Draft, price: Column) -> None:
    """A sign beside the amount comes first, and then a column of currencies, and the column's own name."""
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


def describe_period(draft: Draft, prices: list[Weighed], titles: list[Weighed], evidence: Evidence) -> None:
    """For the prices that state none: the period in their name, or the month if they are plainly rents."""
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


def _is_about_rents(price: Weighed, titles: list[Weighed], evidence: Evidence) -> bool:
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
