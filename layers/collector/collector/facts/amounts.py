"""Finds the price in a text, among deposits, charges and prices per square metre."""

from typing import NamedTuple

import msgspec

from collector.facts.currencies import SIGNS, currency_of
from collector.facts.figures import Figure, TextKind, figures_in, lone_figure, text_kind_of
from collector.facts.numbers import mark_in_doubt, tidy
from collector.facts.vocabulary import (
    CHARGES,
    PER,
    PERIOD_ADVERBS,
    PERIOD_NOUNS,
    SCALED_SIGNS,
    SCALES,
    TOTALS,
    Period,
)
from collector.facts.words import GLUED, words_in
from collector.model.countries import COUNTRIES, Country, home_of

LARGEST_PRICE = 10**13

_MONTHS_IN: dict[Period, float] = {"night": 12 / 365, "week": 12 / 52, "month": 1, "year": 12}
# Below this, a number with no currency is more likely a time or a count: "5 pm", "2 per week".
_SMALLEST_WITHOUT_A_SIGN = 25
_THREE_DECIMALS = ("BHD", "JOD", "KWD", "LYD", "OMR", "TND")
# Where "mil" is a thousand. Elsewhere it is short for a million.
_IBERIAN = "AD AR BO BR CL CO CR CU DO EC ES GT HN MX NI PA PE PR PT PY SV UY VE"
_STANDARD_PERIODS: dict[str, Period] = {
    **dict.fromkeys(("DAY", "P1D"), "night"),
    **dict.fromkeys(("WEE", "P1W", "P7D"), "week"),
    **dict.fromkeys(("MON", "P1M"), "month"),
    **dict.fromkeys(("ANN", "P1Y", "P12M"), "year"),
}


class Price(NamedTuple):
    """An amount of money."""

    amount: float
    currency: str | None
    period: Period | None


class _Candidate(msgspec.Struct, gc=False):
    """An amount that could be the price."""

    price: Price
    text_kind: TextKind
    is_labelled: bool
    # A loose "Garage" or "Fees" stands beside it, which may be only the card's next line.
    is_doubted: bool
    # Its label is in the same run of text.
    is_tight: bool


def find_price(text: str, country: str | None = None) -> Price | None:
    """The first amount that is not for something else. It needs a currency, a period or a label."""
    figures, place = figures_in(text, country), COUNTRIES.get(country or "")
    candidates = [
        at
        for at, figure in enumerate(figures)
        if figure.measure == "money" and not _is_another_amount(figure)
    ]
    chosen = None
    for at in candidates or [at for at, figure in enumerate(figures) if _is_unsigned_price(figure)]:
        if (candidate := _candidate(figures, at, text, place)) and (
            chosen is None or _outranks(candidate, chosen)
        ):
            chosen = candidate
    return chosen.price if chosen else None


def find_total(text: str, country: str | None = None) -> float | None:
    """The amount that is labelled as the rent with its charges."""
    return next(iter(_amounts_labelled(TOTALS, text, country)), None)


def find_charges(text: str, country: str | None = None) -> float | None:
    """The sum of the amounts that are labelled as a rent's running costs."""
    return sum(set(_amounts_labelled(CHARGES, text, country))) or None


def _amounts_labelled(labels: frozenset[str], text: str, country: str | None) -> list[float]:
    place = COUNTRIES.get(country or "")
    amounts = (
        _amount(figure, figure, _currency(figure, place), place)
        for figure in figures_in(text, country)
        if figure.measure == "money" and figure.label and figure.label.word in labels
        if not (figure.after.is_rate or figure.before.is_rate)
    )
    return list(filter(None, amounts))


def bare_price(text: str, country: str | None, currency: str | None) -> float | None:
    """The amount of a text that is only a number. `currency` is one that is known from elsewhere."""
    figure, place = lone_figure(text, country), COUNTRIES.get(country or "")
    if figure is None or _is_another_amount(figure):
        return None
    # No price has three decimals, but a database may well write them.
    if (mark := mark_in_doubt(figure.written)) and not figure.after.scale:
        habits = place or (home_of(currency) if mark == "." else None)
        if not (place or currency) or (habits and habits.decimal_mark == mark):
            return None
    return _amount(figure, figure, currency or (place and place.currency), place)


def period_named(text: str) -> Period | None:
    """The period that a text names, as "Monthly", "per week" or schema.org's "MON"."""
    if text in _STANDARD_PERIODS:
        return _STANDARD_PERIODS[text]
    words = [word.spelling for word in words_in(text[:200])[:-1]]
    found = {
        PERIOD_ADVERBS.get(word) or (PERIOD_NOUNS.get(word) if len(words) == 1 or before in PER else None)
        for before, word in zip(["", *words], words, strict=False)
    } - {None}
    return found.pop() if len(found) == 1 and not {"bi", "semi", "half"} & set(words) else None


def monthly(amount: float, period: Period) -> float:
    return tidy(amount / _MONTHS_IN[period], 2)


def _outranks(later: _Candidate, earlier: _Candidate) -> bool:
    if later.is_doubted or later.price.currency != earlier.price.currency:
        return False
    amount, other = later.price.amount, earlier.price.amount
    if earlier.is_doubted:
        return later.is_labelled or amount > other
    if (
        later.text_kind == TextKind.FIELD < earlier.text_kind
        and not earlier.is_labelled
        and amount * 2 > other
    ):
        return True
    if earlier.is_labelled or earlier.price.period:
        return False
    # An amount that is nothing like the one called the rent is something else, such as a limit on income.
    if other > 2 * amount:
        return later.is_labelled and later.is_tight
    return bool(later.is_labelled or later.price.period) and amount > 2 * other


def _is_another_amount(figure: Figure) -> bool:
    label, before, after = figure.label, figure.left.before, figure.right.after
    if label and label.topic == "extra" and (label.leads or label.is_tight):
        return True
    # As in "$25 sq ft", unless the unit is the next number's.
    is_per_area = after.unit is not None and after.unit.measure == "area" and not figure.right.shares_unit
    return is_per_area or after.is_rate or before.is_rate or before.is_signed


def _is_unsigned_price(figure: Figure) -> bool:
    if figure.unit or figure.right.joins == "slash" or _is_another_amount(figure):
        return False
    label, after = figure.label, figure.after
    is_labelled = label is not None and label.topic == "price" and (label.has_colon or not label.leads)
    is_large_enough = bool(after.scale) or (figure.value or 0) >= _SMALLEST_WITHOUT_A_SIGN
    return is_large_enough and bool(after.period or (is_labelled and not after.touches_prose))


def _candidate(figures: list[Figure], at: int, text: str, place: Country | None) -> _Candidate | None:
    """A figure as a possible price. Of a range it is the lower end, with either end's currency and period."""
    figure = low = high = figures[at]
    if figure.left.joins == "range" or figure.right.joins == "range":
        low, high = _range_around(figures, at)
        if _is_another_amount(low) or high.after.is_rate:
            return None
    unit, label, currency = figure.unit, low.label or high.label, _currency(figure, place)
    amount = _amount(low, high, currency, place, unit.word if unit else "")
    period = low.right.after.period or high.right.after.period or low.left.before.period
    text_kind, topic = text_kind_of(low, text), label.topic if label else None
    is_doubted = topic in ("extra", "annex")
    # Deep in a description most amounts are for something else, under labels that no list can hold.
    is_vouched_for = topic == "price" or (period and not is_doubted and not low.left.before.follows_a_colon)
    if amount is None or (text_kind == TextKind.DESCRIPTION and not is_vouched_for):
        return None
    is_tight = bool(label and label.is_tight)
    return _Candidate(Price(amount, currency, period), text_kind, topic == "price", is_doubted, is_tight)


def _range_around(figures: list[Figure], at: int) -> tuple[Figure, Figure]:
    figure = figures[at]
    if at and figure.left.joins == "range":
        earlier = figures[at - 1]
        if _starts_range(earlier, figure) or (earlier.measure == "money" and _is_above(figure, earlier)):
            return earlier, figure
    if at + 1 < len(figures) and figure.right.joins == "range":
        later = figures[at + 1]
        if later.measure in ("money", None) and (later.after.scale or _is_above(later, figure)):
            return figure, later
    return figure, figure


def _is_above(high: Figure, low: Figure) -> bool:
    return low.value is not None and high.value is not None and low.value <= high.value


def _starts_range(low: Figure, high: Figure) -> bool:
    """Whether a bare number starts a range, as in "900 - 1.200 €", and not in "Flat 12 - 950 €"."""
    if low.unit or high.unit_leads or not (low.value and high.value):
        return False
    if low.after.scale or (high.after.scale and low.value > 100 * high.value):
        return True
    return low.value <= high.value <= low.value * (2.5 if low.before.touches_prose else 10)


def _currency(figure: Figure, place: Country | None) -> str | None:
    if figure.unit is None:
        return place.currency if place else None
    sign, trailing = figure.unit.word, figure.right.after.unit if figure.unit_leads else None
    # As in "$1,200 CAD".
    if trailing and trailing.measure == "money" and set(SIGNS[trailing.word]) <= set(SIGNS[sign]):
        sign = trailing.word
    return currency_of(sign, place)


def _amount(
    low: Figure, high: Figure, currency: str | None, place: Country | None, sign: str = ""
) -> float | None:
    value, scale = low.value, _scale(low, currency, place)
    if scale == 1 and high is not low and _is_above(high, low):
        scale = _scale(high, currency, place)
    if not value or scale is None:
        return None
    scale *= SCALED_SIGNS.get(sign, 1)
    if (scale > 1 or currency in _THREE_DECIMALS) and (mark := mark_in_doubt(low.written)):
        habits = place if currency in ("EUR", None) else home_of(currency)
        if habits is None:
            return None
        value /= 1000 if mark == habits.decimal_mark else 1
    return tidy(value * scale, 3) if value * scale < LARGEST_PRICE else None


def _scale(figure: Figure, currency: str | None, place: Country | None) -> int | None:
    """What a word such as "million" multiplies the figure by. None where only a country could say."""
    word = figure.right.after.scale
    if word is None:
        return 1
    if word.spelling == "mil":
        home = place or (None if currency in ("EUR", "USD") else home_of(currency))
        return home and (10**3 if home.code in _IBERIAN else 10**6)
    if word.spelling == "l" and currency not in ("INR", "PKR", "NPR"):
        return 1
    # A lone letter may start a name, as in "$950 K Street".
    is_a_letter = word.spelling.isascii() and len(word.spelling) <= 2 and word.spelling != "cr"
    if is_a_letter and word.spacing != GLUED and figure.after.touches_prose and figure.value:
        return SCALES[word.spelling] if figure.value % 1 else 1 if figure.value >= 100 else None
    return SCALES[word.spelling]
