"""Makes a fact's value of what a path found, which may be a number, a text or a list of them."""

import html
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

import msgspec

from collector.facts.amounts import (
    LARGEST_PRICE,
    bare_price,
    find_charges,
    find_price,
    find_total,
    period_named,
)
from collector.facts.currencies import currency_named
from collector.facts.figures import figures_in, lone_figure
from collector.facts.numbers import tidy
from collector.facts.postcodes import with_leading_zeros
from collector.facts.sizes import MOST_ROOMS, bare_area, find_area, find_bedrooms, find_rooms, square_metres
from collector.facts.texts import agent_in, place_in, stable_text
from collector.facts.vocabulary import AREA_UNITS, Period
from collector.facts.words import EDGE
from collector.formats.dates import AmbiguousDate, DateOrder, UnknownZone, order_shown_by, read_time
from collector.http import urls
from collector.model.countries import COUNTRIES, home_of
from collector.model.words import Terms

T = TypeVar("T")

_LONGEST_REMEMBERED = 64
_UNSEEN = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)", re.IGNORECASE | re.DOTALL)
_RAISED_TWO = re.compile(r"<sup>2</sup>", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][A-Za-z0-9]*+(?:\s[^<>]*+)?/?>")
_ENTITY = re.compile(r"&#?\w{2,8};")
_EDGE_BEFORE_PUNCTUATION = re.compile(rf"{EDGE}++(?=[,.;:!?)](?:\s|$))")
# A terminal's colour codes, the NULs that pad a field, and the other controls that are no kind of space.
_CONTROL = re.compile(r"\x1b\[[\d;]*+m|[\x00-\x08\x0e-\x1b\x7f]")
_EMBEDDED_IMAGE = re.compile(r"""url\(\s*["']?([^"')]+)|<img\b[^<>]*?\ssrc=["']([^"']+)""")
_IMAGE_IN_JSON = re.compile(r'"((?:https?:)?/[^"]+)"')
_PLACEHOLDER = re.compile(
    r"\.svg\b|placeholder|no[_-]?(ima?g|photo|foto|pic|thumb)|^(blank|spacer|pixel|loading|lazy|1x1)\w*\.",
    re.IGNORECASE,
)
_SIZE_IN_SRCSET = re.compile(r"\s[\d.]++[wx]\s*+(?:,.*)?$", re.DOTALL)
_DATE = re.compile(
    r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{2,4}|\d\d?\.? \w+\.? \d{4}|\w+ \d\d?, \d{4}"
)
_OTHER_DAYS = Terms(
    "reduced, updated, refreshed, available, aktualisiert, frei, verfügbar, modifié*, actualizado",
    "atualizado, aggiornato, odświeżono, disponi*",
)
_PLAIN_NUMBER = re.compile(r"[1-9][0-9]{0,11}(?:\.[0-9]{1,2})?")
# As a spreadsheet writes it in its scientific format.
_WITH_EXPONENT = re.compile(r"[1-9](?:[.,][0-9]{1,16})?[Ee]\+[0-9]{1,3}")
_DEGREES = re.compile(r"([-+−]?\d{1,3}(?:[.,]\d++)?) ?°? ?([NSEW]?)")
_POINT = re.compile(r"[(\[]?(-?\d{1,2}\.\d++) ?[,; ] ?(-?\d{1,3}\.\d++)[)\]]?")


class RecordContext(msgspec.Struct, gc=False):
    """What is known of a record besides the value at hand."""

    country: str | None = None
    # The web address that a relative one starts from.
    base: str | None = None
    # Of a bare area, in square metres. 0 stands for one that is stated and unknown here.
    unit: float | None = None
    # As the record gives them. Reading its price fills in what it does not.
    currency: str | None = None
    period: Period | None = None
    price: float | None = None
    # The source's own key, which comes before its country's habit.
    date_order: DateOrder | None = None


def _remembering(find: Callable[[str, str | None], T]) -> Callable[[str, str | None], T]:
    """Caches `find` for short texts, since those such as "2 bed flat" come again and again."""
    remembered = lru_cache(maxsize=4096)(find)
    return lambda text, country: (remembered if len(text) <= _LONGEST_REMEMBERED else find)(text, country)


_price_in, _area_in = _remembering(find_price), _remembering(find_area)
_rooms_in, _bedrooms_in = _remembering(find_rooms), _remembering(find_bedrooms)


def _text(found: Any, context: RecordContext, pick: Callable[[str], str] = stable_text) -> str | None:
    """A fact that is a text, on one line. `pick` takes it out of a text that may say more."""
    if type(found) is not str:
        if type(found) is list:
            return _first_of(found, partial(_text, pick=pick), context)
        return str(tidy(found, 6)) if _is_number(found) else None
    text = pick(_readable(found))
    if text.isprintable() and "  " not in text:
        return text.strip() or None
    return " ".join(_CONTROL.sub("", _EDGE_BEFORE_PUNCTUATION.sub("", text)).split()) or None


def _postcode(found: Any, context: RecordContext) -> str | None:
    postcode = _text(found, context)
    return postcode and with_leading_zeros(postcode.removesuffix(".0"), context.country)


def _listed_at(found: Any, context: RecordContext) -> str | None:
    """A day as the source wrote it. An age is none, since the record does not say when it was true."""
    text = _text(found, context, str.strip) or ""
    place, day = COUNTRIES.get(context.country or ""), _DATE.search(text)
    if _OTHER_DAYS.are_in(text):
        return None
    with suppress(AmbiguousDate, UnknownZone):
        written = day[0] if day else text
        order = context.date_order or order_shown_by(written) or (place and place.date_order)
        time = read_time(written, order)
        return time.date().isoformat() if time and time.year >= 2000 else None
    return None


def _first_of(
    found: list[Any], convert: Callable[[Any, RecordContext], T], context: RecordContext
) -> T | None:
    for item in found:
        if value := convert(item, context):
            return value
    return None


def _image(found: Any, context: RecordContext) -> str | None:
    """A picture's address, from a URL, a `srcset`, a style's `url()`, or a piece of markup or JSON."""
    if type(found) is list:
        return _first_of(found, _image, context)
    if type(found) is not str or not (address := found.strip()):
        return None
    if address[0] in "[{":
        return _first_of(_IMAGE_IN_JSON.findall(address.replace("\\/", "/")), _image, context)
    if " " in address or "(" in address:
        embedded = _EMBEDDED_IMAGE.search(address)
        address = html.unescape(embedded[1] or embedded[2]) if embedded else _SIZE_IN_SRCSET.sub("", address)
    if _PLACEHOLDER.search(address.rpartition("/")[2]):
        return None
    if address.startswith(("https://", "http://")):
        return address
    if " " in address or not ("/" in address or "." in address):
        return None
    base = context.base or ""
    if address[0] == "/" and address[:2] != "//" and urls.is_web_url(base):  # it needs no checking
        return urls.joined(base, address)
    address = urls.absolute(base if urls.is_web_url(base) else "https:", address) or ""
    return address if urls.is_web_url(address) else None


def _currency(found: Any, context: RecordContext) -> str | None:
    if text := _text(found, context):
        context.currency = currency_named(text, context.country)
        if not context.currency and (price := find_price(text, context.country)):
            context.currency = price.currency
    return context.currency


def _period(found: Any, context: RecordContext) -> Period | None:
    if text := _text_and_first(found)[0]:
        context.period = _period_in(text[:500], context.country)
    return context.period


@lru_cache(maxsize=256)
def _period_in(text: str, country: str | None) -> Period | None:
    price = find_price(text, country)
    return price.period if price else period_named(text.strip())


def _price(found: Any, context: RecordContext) -> float | None:
    text, first = _text_and_first(found)
    if text and (price := _price_in(text, context.country)):
        context.currency, context.period = context.currency or price.currency, context.period or price.period
        return price.amount
    if type(first) is str:
        amount = bare_price(first, context.country, context.currency)
    else:
        amount = tidy(first, 3) if _is_number(first) and 0 < first < LARGEST_PRICE else None
    if amount and context.country and not context.currency:
        context.currency = COUNTRIES[context.country].currency
    return amount or None


def _total_price(found: Any, context: RecordContext) -> float | None:
    """The rent with its charges. An amount that is not labelled so must not be the price over again."""
    text, _ = _text_and_first(found)
    total = text and find_total(text, context.country)
    if not total and (total := _price(found, context)) == context.price and text:
        return None
    return total if total and (not context.price or context.price <= total < 3 * context.price) else None


def _charges(found: Any, context: RecordContext) -> float | None:
    """The charges that are labelled so, or else the one amount that there is."""
    text, _ = _text_and_first(found)
    charges = text and find_charges(text, context.country)
    if not charges and len(figures := figures_in(text, context.country)) <= 1:
        charges = _price(figures[0].written if figures else found, context)
    return charges if charges and (not context.price or charges < context.price) else None


def _area(found: Any, context: RecordContext) -> float | None:
    text, first = _text_and_first(found)
    if text and (area := _area_in(text, context.country)):
        return area
    if not (unit := _usual_unit(context) if context.unit is None else context.unit):
        return None
    if type(first) is str:
        return bare_area(first, context.country, unit)
    return square_metres(first, unit) if _is_number(first) else None


def _usual_unit(context: RecordContext) -> float | None:
    """The unit of area of the country, or else of the currency. Many metric countries price in USD."""
    if context.country:
        return AREA_UNITS[COUNTRIES[context.country].area_unit]
    home = None if context.currency == "USD" else home_of(context.currency)
    return AREA_UNITS[home.area_unit] if home else None


def _rooms(found: Any, context: RecordContext) -> float | None:
    return _count(found, context.country, _rooms_in) or None


def _bedrooms(found: Any, context: RecordContext) -> float | None:
    return _count(found, context.country, _bedrooms_in)


def _count(found: Any, country: str | None, find: Callable[[str, str | None], float | None]) -> float | None:
    text, count = _text_and_first(found)
    if text and (in_words := find(text, country)) is not None:
        return in_words
    if type(count) is str:
        figure = None if any(map(str.isalpha, count)) else lone_figure(count, country)
        count = figure.value if figure else None
    return tidy(count, 1) if _is_number(count) and 0 <= count <= MOST_ROOMS and not count % 0.5 else None


def _coordinate(found: Any, context: RecordContext, directions: str, largest: int) -> float | None:
    degrees = found if type(found) is float else _degrees(found, directions)
    return degrees if degrees is not None and abs(degrees) <= largest else None


def _degrees(found: Any, directions: str) -> float | None:
    """A latitude or a longitude, from a number, or from a point that is written as "52.52, 13.40"."""
    if type(found) is list:  # the order of a pair of numbers differs between standards
        found = found[0] if found and (len(found) == 1 or type(found[0]) is str) else None
    if type(found) is not str:
        return float(found) if _is_number(found) else None
    if point := _POINT.fullmatch(found.strip()):
        return float(point[1 if directions == "NS" else 2])
    if (written := _DEGREES.fullmatch(found.strip())) and written[2] in directions:
        degrees = float(written[1].replace(",", ".").replace("−", "-"))
        return -abs(degrees) if written[2] in ("S", "W") else degrees
    return None


def _is_number(found: Any) -> bool:
    """Whether it is a number, and neither a boolean, NaN nor an infinity."""
    return (type(found) is int or isinstance(found, float)) and -1e18 < found < 1e18


def _text_and_first(found: Any) -> tuple[str, Any]:
    """All that is text, to search for a unit, and the first value, which may be a bare number."""
    if type(found) is list:
        if len(found) > 1:
            items = [
                _readable(item) if type(item) is str else item for item in found if item not in ("", None)
            ]
            return EDGE.join(item for item in items if type(item) is str), items[0] if items else None
        found = found[0] if found else None
    if type(found) is not str:
        return "", found
    if found[-1:].isdecimal() and _PLAIN_NUMBER.fullmatch(found):
        return "", float(found)
    if "+" in found and _WITH_EXPONENT.fullmatch(found.strip()):
        return "", float(found.replace(",", "."))
    text = _readable(found)
    return text, text


def _readable(text: str) -> str:
    """The text without the tags and entities that feeds and APIs often leave in it."""
    if "<" in text and _TAG.search(text):
        text = _TAG.sub(EDGE, _RAISED_TWO.sub("²", _UNSEEN.sub("", text)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


Conversion = Callable[[Any, RecordContext], Any]

# For each entry that a table can have. The price needs the currency and the period first, and the other
# amounts and the area need the price.
CONVERSIONS: dict[str, Conversion] = {
    **dict.fromkeys(("title", "description"), _text),
    **dict.fromkeys(("address", "district", "city"), partial(_text, pick=place_in)),
    "postcode": _postcode,
    "agent": partial(_text, pick=agent_in),
    "image": _image,
    "listed_at": _listed_at,
    "currency": _currency,
    "period": _period,
    "price": _price,
    "total_price": _total_price,
    "charges": _charges,
    "area": _area,
    "rooms": _rooms,
    "bedrooms": _bedrooms,
    "latitude": partial(_coordinate, directions="NS", largest=90),
    "longitude": partial(_coordinate, directions="EW", largest=180),
}
