"""Finds a home's area, and its numbers of rooms and bedrooms, in a text."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from collector.facts.figures import Figure, Label, TextKind, figures_in, lone_figure, text_kind_of
from collector.facts.numbers import mark_in_doubt, tidy
from collector.facts.vocabulary import (
    ADJECTIVES,
    AREA_UNITS,
    COUNTED,
    FLATS,
    NUMBER_WORDS,
    STUDIOS,
    Measure,
)
from collector.facts.words import has_any, words_in
from collector.model.countries import COUNTRIES

MOST_ROOMS = 100

_SMALLEST_HOME, _LARGEST_AREA = 4, 10**7
# A number of rooms that is given in a word stands in the title, and so near the start.
_LONGEST_TITLE = 300
# Rooms in Romanian, and bedrooms in Italian.
_CAMERE = ("camera", "camere", "cam")
_FROM_STUDIO = re.compile(r"studios?\s*(?:[-–]|to)\s*$", re.IGNORECASE)
_ITALIAN = re.compile(r"\b(?:locali|bagn[oi]|mq|affitto|appartamento)\b", re.IGNORECASE)
_PORTUGUESE = re.compile(r"\b(?:apartamento|moradia|arrendar|quartos?|mês|T0)\b", re.IGNORECASE)
_JAPANESE = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uff21-\uff3a]")
_LAYOUT_CODE = re.compile(
    r"""(\d)(?<![\d.,$£€₹]\d)(?:
        (?P<type>(?:(?<=\b[TF]\d)|(?<=\b[Tt]ype[ ]\d)(?=[ ](?:de|à|avec)\b))(?:bis)?)
      | (?<![A-Za-z]\d)(?:
            (?P<living>S?LDK|室(?=\d[厅廳卫衛]))(?:\+?S)?
          | (?P<kitchen>S?D?K)
          | (?P<single>[ ]?RK|R)
          | (?P<rooms>[ ]?\+[ ]?(?i:kk)|[ ]?(?i:h)[ ]?[+,][ ]?(?i:k[kt]?|avok|tupak)|-?к|:a)
          | (?P<sum>[ ]?\+[ ]?[01])
        )
    )(?:(?<=室)|(?![A-Za-zА-я]|[.,]?\d))""",
    re.VERBOSE,
)


class _Layout(NamedTuple):
    """How a home is divided."""

    rooms: float | None = None
    bedrooms: float | None = None


_STUDIO = _Layout(1, 0)
_TELLING_WORDS = STUDIOS.union(FLATS, NUMBER_WORDS)


def find_area(text: str, country: str | None = None) -> float | None:
    """The home's area in m², and not a plot's or a balcony's. It needs a unit, or a label and a country."""
    figures, place = figures_in(text, country), COUNTRIES.get(country or "")
    ranked = []
    for at, figure in enumerate(figures):
        if figure.measure == "area" and figure.unit and not _is_priced(figure):
            unit = figure.unit.word
        elif figure.label and place and _is_labelled_area(figure):
            unit = place.area_unit
        else:
            continue
        first = _first_of_series(figures, at) if figure.left.joins else figure
        area, text_kind = _area_of(first, AREA_UNITS[unit], country), text_kind_of(figure, text)
        if area and (rank := _rank(first.label or figure.label, area, text_kind)) is not None:
            ranked.append((rank, text_kind, at, area))
    return min(ranked)[-1] if ranked else None


def bare_area(text: str, country: str | None, unit: float) -> float | None:
    """The area of a text that is only a number, in a unit of so many square metres."""
    figure = lone_figure(text, country)
    return _area_of(figure, unit, country) if figure and not figure.after.scale else None


def square_metres(number: float, unit: float) -> float | None:
    """An area in m². None if it is too small for a home, as the 0 and 1 that stand for "unknown" are."""
    area = number * unit
    return tidy(area, 2 if unit == 1 else 1) if _SMALLEST_HOME <= area < _LARGEST_AREA else None


def find_rooms(text: str, country: str | None = None) -> float | None:
    counted = _counted_layout(text, country)
    if counted.rooms is not None:
        return counted.rooms
    if coded := _coded_layout(text, country):
        return coded.rooms
    worded = _worded_layout(text)
    # A studio beside a count of bedrooms is a room of the home, and not the home.
    return None if worded == _STUDIO and counted.bedrooms is not None else worded.rooms


def find_bedrooms(text: str, country: str | None = None) -> float | None:
    counted = _counted_layout(text, country)
    if counted.bedrooms is not None:
        return counted.bedrooms
    if (coded := _coded_layout(text, country)) and coded.bedrooms is not None:
        return coded.bedrooms
    worded, rooms = _worded_layout(text), counted.rooms or (coded and coded.rooms) or 1
    return None if worded == _STUDIO and rooms >= 2 else worded.bedrooms


def _is_priced(figure: Figure) -> bool:
    """Whether it is a price for each unit of area, as in "$25 sq ft"."""
    leading = figure.before.unit
    is_signed = leading is not None and leading.measure == "money" and not figure.left.shares_unit
    return is_signed and not figure.unit_leads


def _is_labelled_area(figure: Figure) -> bool:
    label, after = figure.label, figure.after
    is_bare = not (figure.unit or after.touches_prose or after.scale or figure.right.joins)
    return is_bare and label is not None and label.topic == "home" and label.has_colon


def _first_of_series(figures: list[Figure], at: int) -> Figure:
    """The lower end of "50 - 75 m²", or the total of "54 / 30 / 9 м²"."""
    figure = figures[at]
    while at and not (earlier := figures[at - 1]).unit and earlier.value and figure.value:
        if figure.left.joins == "range":
            widest = 2 if earlier.before.touches_prose else 6
            return earlier if earlier.value < figure.value <= earlier.value * widest else figure
        if figure.left.joins not in ("slash", "sum") or earlier.value < 10:
            break
        figure, at = earlier, at - 1
    return figure


def _area_of(figure: Figure, unit: float, country: str | None) -> float | None:
    if figure.value is None:
        return None
    mark = mark_in_doubt(figure.written)
    # 1.250 m² cannot be a home of one square metre and a quarter, but 45.250 m² could be either.
    if mark and figure.value / 1000 * unit >= 10:
        if country not in COUNTRIES:
            return None
        if COUNTRIES[country].decimal_mark == mark:
            return square_metres(figure.value / 1000, unit)
    return square_metres(figure.value, unit)


def _rank(label: Label | None, area: float, text_kind: TextKind) -> int | None:
    """Ranks an area as the home's, lowest best. "Balcony" beside it may be only the card's next feature."""
    if label and label.topic == "home":
        return 1 if text_kind == TextKind.DESCRIPTION else 0
    if label is None:
        return None if text_kind == TextKind.DESCRIPTION and area < 20 else 1
    if label.has_colon or (label.is_tight and (label.leads or label.topic == "land")):
        return None
    if label.topic == "land":
        return 1 if area < 200 else None
    return None if area < 15 else 2 if area < 40 else 1


# A text is often asked for its rooms and then for its bedrooms.
@lru_cache(maxsize=1)
def _counted_layout(text: str, country: str | None) -> _Layout:
    """The layout by numbers with their nouns. A card's own field comes before its title."""
    counts: dict[Measure, tuple[TextKind, float]] = {}
    figures = figures_in(text, country)
    for at, figure in enumerate(figures):
        measure = figure.measure
        if measure is None and country == "CA" and figure.written.endswith(("½", "1/2")):
            measure = "rooms"  # as Quebec names its flats
        if measure != "rooms" and measure != "bedrooms":
            continue
        if figure.unit and figure.unit.word in _CAMERE and (country == "IT" or _ITALIAN.search(text)):
            measure = "bedrooms"
        count, text_kind = _count(figures, at, text), text_kind_of(figure, text)
        if count is not None and (measure not in counts or text_kind < counts[measure][0]):
            counts[measure] = text_kind, tidy(count, 1)
    rooms, bedrooms = counts.get("rooms"), counts.get("bedrooms")
    return _Layout(rooms[1] if rooms else None, bedrooms[1] if bedrooms else None)


def _count(figures: list[Figure], at: int, text: str) -> float | None:
    """The lower end of "1-3 beds", "1, 2 & 3 bed" and "Studio - 2 beds". None for one part of a sum."""
    figure = first = figures[at]
    while (
        at and (earlier := figures[at - 1]).value and first.value and not earlier.unit and earlier.value < 10
    ):
        if first.left.joins in ("sum", "slash"):
            return None
        is_joined = first.left.joins == "range" or text[earlier.end : first.start].strip() in (",", "&", "or")
        is_tight = first.start - earlier.end == 1 or not earlier.before.touches_prose
        if not (is_joined and earlier.value < first.value and is_tight):
            break
        first, at = earlier, at - 1
    if first is not figure:
        return first.value
    if figure.measure != "bedrooms":
        return figure.value or None
    return 0 if _FROM_STUDIO.search(text, max(figure.start - 12, 0), figure.start) else figure.value


def _coded_layout(text: str, country: str | None) -> _Layout | None:
    """The layout by a code such as T3, 2+kk, 2h+k, 1RK or 2LDK."""
    is_japanese = country == "JP" or len(text.strip()) == 2 or (not text.isascii() and _JAPANESE.search(text))
    if is_japanese:
        text = unicodedata.normalize("NFKC", text)
    for code in _LAYOUT_CODE.finditer(text):
        number = int(code[1])
        match code.lastgroup:
            case "type" if country in ("PT", "AO", "MZ", "CV") or _PORTUGUESE.search(text):
                return _Layout(bedrooms=number)
            case "type" | "rooms" if number:
                return _Layout(number)
            case "living":
                return _Layout(bedrooms=number)
            case "kitchen" if is_japanese or len(code["kitchen"]) > 1:
                return _Layout(number, number)
            case "single" if number == 1 and (is_japanese or "K" in code["single"]):
                return _STUDIO
            case "sum" if country in ("CZ", "SK"):
                return _Layout(number)
            case "sum" if country == "TR":
                return _Layout(number + int(code[0][-1]), number if code[0][-1] == "1" else 0)
    return None


@lru_cache(maxsize=1)
def _worded_layout(text: str) -> _Layout:
    """The layout by words such as "two bedroom", "bilocale" and "studio"."""
    title = text[:_LONGEST_TITLE]
    if not (has_any(title, _TELLING_WORDS) or "ワンルーム" in title):
        return _Layout()
    words = [word.spelling for word in words_in(title)]
    words = [word for word in words if word != "-" and word not in ADJECTIVES]
    counts: dict[Measure | None, float] = {}
    for word, following in pairwise(words):
        # In most languages "one" is also "a", and "a room" says nothing of the flat.
        if word in NUMBER_WORDS and (NUMBER_WORDS[word] > 1 or word == "one"):
            counts.setdefault(COUNTED.get(following), NUMBER_WORDS[word])
        elif word in FLATS:
            counts.setdefault("rooms", FLATS[word])
    if "rooms" in counts or "bedrooms" in counts:
        return _Layout(counts.get("rooms"), counts.get("bedrooms"))
    return _STUDIO if not STUDIOS.isdisjoint(words) else _Layout()
