"""Weighs each value that could be a listing's title, place, picture or another fact that is no amount.

A name only proposes. The value must look the part, and gains by whatever else agrees with it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from collector.facts.addresses import names_a_street
from collector.facts.amounts import find_price
from collector.facts.postcodes import locality_of
from collector.facts.sizes import find_area
from collector.facts.texts import HOMES, is_volatile
from collector.facts.words import EDGE, KNOWN
from collector.model.words import folded_words
from collector.suggest import vocabulary as known
from collector.suggest.columns import Column, Context, Evidence, Reading, read_fact, text_of

_RULED_OUT = -3.0
_LONGEST = {"title": 200, "description": 100_000, "address": 150, "agent": 100, "postcode": 12}
_LONGEST_NAME = 60
_WORDY = ("title", "description", "address", "district", "city", "agent")
_PICTURE = re.compile(r"\.(jpe?g|png|webp|avif)\b", re.IGNORECASE)
_CREDIT = re.compile(r"(?:(?i:marketed|listed|offered|added|reduced|posted)\b.{0,25}? )?[Bb]y:? [A-Z\d]")
# A town, and then a ward or a road, in Chinese, Japanese or Korean.
_EAST_ASIAN_PLACE = re.compile(
    r"(?<!小)[市區区][^/]{0,8}?\w[市區区町村路街\d]|[都府県].{1,5}[市区]|\w[시구] \w+[구동로]"
)


class _Text(NamedTuple):
    """What one column reads in one record, and what goes with it."""

    value: Any
    # As it was found.
    written: str
    context: Context
    is_named: bool
    is_keyed: bool
    # The shares of its words that are in the record's link, and of the records that have this value.
    in_link: float
    share: float
    # Another part of the record repeats it.
    is_echoed: bool


def weigh_texts(fact: str, columns: list[Column], evidence: Evidence) -> Iterator[Reading]:
    names, lookalikes = known.FACT_NAMES[fact], known.LOOKALIKES.get(fact)
    if fact not in _JUDGES:
        columns = [x for x in columns if x.is_named(names)]
    # Only to save time.
    columns = [
        x
        for x in columns
        if fact == "description" or min(map(_length, x.present)) < 3 * _LONGEST.get(fact, 999)
    ]
    readings = [[read_fact(fact, found, evidence.country) for found in x.values] for x in columns]
    hidden = {
        (at, value)
        for column, values in zip(columns, readings, strict=True)
        for at, value in enumerate(values)
        if value and not column.contexts[at].is_shown
    }
    for column, values in zip(columns, readings, strict=True):
        times, merits = Counter(values), []
        for at, (value, (found, context)) in enumerate(zip(values, column.cells, strict=True)):
            if (
                value is None
                or not _can_be(fact, value, context)
                or (lookalikes and lookalikes.are_in(context.name))
            ):
                merits.append(0 if value is None else _RULED_OUT)
                continue
            link = evidence.links[at] if evidence.links else ""
            text = _Text(
                value,
                text_of(found[0] if isinstance(found, list) else found),
                context,
                context._replace(label=context.label * (len(context.label.split()) < 3)).is_named(names),
                column.is_of_keys,
                _share_of_words(str(value), link),
                (times[value] - 1) / len(values),
                context.is_shown and (at, value) in hidden,
            )
            merits.append(
                _JUDGES.get(fact, _by_name)(text, evidence) + (value in evidence.known.get(fact, ()))
            )
        if any(merit > 0 for merit in merits):
            yield Reading(column, values, merits)


def _length(found: object) -> int:
    return len(str(found[0] if isinstance(found, list) else found))


def _can_be(fact: str, value: Any, context: Context) -> bool:
    if fact != "agent" and known.OTHER_OWNERS.are_in(f"{context.owner} {context.name}"):
        return False
    if fact not in _WORDY:
        return fact != "postcode" or (len(value) <= _LONGEST[fact] and bool(re.search(r"\d", value)))
    if fact in ("city", "district") and context.is_shown and re.search(r"\d{4}|, ", value):  # an address
        return False
    is_wordy = re.search(r"[^\W\d]{2}", value) and not re.match(r"https?:|/|[\[{]|[a-z\d]\w*[_-]\S+$", value)
    is_a_control = known.CONTROLS.are_in(context.name) and fact in ("title", "description")
    return (
        bool(is_wordy)
        and len(value) <= _LONGEST.get(fact, _LONGEST_NAME)
        and not (is_volatile(value) or is_a_control)
    )


def _by_name(text: _Text, evidence: Evidence) -> float:
    return 2 * text.is_named - 0.5 * text.written.count(EDGE)


def _title(text: _Text, evidence: Evidence) -> float:
    context, value = text.context, text.value
    words = folded_words(value)
    is_proposed = context.is_heading or context.is_linked or text.is_named
    has_words = any(word not in KNOWN and not word[0].isdecimal() for word in words)
    is_a_description = context.is_named(known.FACT_NAMES["description"]) or len(value) > 100
    if not (has_words or context.is_heading or text.is_named) or (is_a_description and not is_proposed):
        return _RULED_OUT
    if text.written.count(EDGE) > (5 if context.is_heading else 2):
        return _RULED_OUT
    if text.is_keyed:
        return 2.5 * text.is_named + 0.5 * HOMES.are_in(value)
    names_a_home = len(words) > 1 and HOMES.are_in(value)
    merit = 2 * context.is_heading + 1.7 * text.is_named + context.is_linked + 1.5 * names_a_home
    merit += text.is_echoed + text.in_link + min(len(value), 40) / 80 - (0.5 if context.is_shown else 1)
    # What many cards say is a label or a button's text, unless it is a heading or a kind of home.
    merit -= text.share**2 * (0.3 if context.is_heading or names_a_home else 3.5)
    merit -= 0.8 * text.written.count(EDGE) + 0.7 * known.SUBTITLES.are_in(context.name) + value.endswith(",")
    # A price in a title would make two changes of each cut.
    return float(merit - bool(find_price(value, evidence.country)) * (3 if len(value) < 30 else 1.5))


def _description(text: _Text, evidence: Evidence) -> float:
    context = text.context
    if not context.is_shown:
        return 2 * text.is_named
    is_a_title = context.is_heading or context.is_named(known.FACT_NAMES["title"])
    if len(text.value) < _LONGEST_NAME or text.written.count(EDGE) > 2 or is_a_title:
        return _RULED_OUT * text.is_named / 6
    is_prose = sum(word.islower() for word in text.value.split()) >= 7 and not context.is_linked
    return 1.2 * text.is_named + 1.2 * is_prose - 0.3 * text.written.count(EDGE) - 2 * text.share


def _address(text: _Text, evidence: Evidence) -> float:
    context, value, country = text.context, text.value, evidence.country
    if find_price(value, country) or find_area(value, country) or _CREDIT.match(text.written):
        return _RULED_OUT
    words = [word for word in re.findall(r"[^\W\d]{4,}", value) if not names_a_street(f"{word} x")]
    is_prose = sum(map(str.islower, words)) > max(1, len(words) / 2) and not value.islower()
    is_of_names = not is_prose and not (HOMES.are_in(value) or known.FIRMS.are_in(value))
    signs = 1.8 * bool(locality_of(value, country).postcode or _EAST_ASIAN_PLACE.search(value))
    signs += 1.2 * any(map(names_a_street, value.split(",")[:3])) + _likeness_to_a_list_of_names(value)
    # It is what follows the "in" of "Flat to rent in Camden".
    signs += bool(
        HOMES.are_in(text.written) and text.written.rstrip().endswith(value) and not HOMES.are_in(value)
    )
    # Small ads put it in brackets.
    signs += 1.7 * bool(text.share < 0.7 and re.fullmatch(r"\([^()\d]+\)", text.written))
    searched = _share_of_words(value, " ".join(evidence.headings))
    signs += (0.8 + 0.4 * searched) * (searched > 0) + 0.6 * text.in_link
    if text.is_named:
        # Of a whole and its parts, the whole.
        whole = min(len(value), 60) / 100 - 0.1 * (text.written.count(EDGE) - 2 * value.count(","))
        return 1.8 + signs * (0.5 if is_of_names else 0.2) - is_prose + min(whole, 0.6)
    # A lone name that every card has may be anything that the page is about.
    merit = (
        signs * (1 if is_of_names else 0.3)
        - 0.3
        - 0.3 * text.written.count(EDGE)
        - 0.5 * text.share * (signs < 1.5)
    )
    is_a_part = any(context.is_named(known.FACT_NAMES[fact]) for fact in ("city", "district", "postcode"))
    if is_a_part and context.is_shown and re.search(r"\w\d{3} \w\w|\w\w \d{4}|, ", value):
        return 1.5 + signs / 2
    return (
        merit + 0.7 * known.FACT_NAMES["address"].are_in(context.owner) - is_a_part - (not context.is_shown)
    )


def _likeness_to_a_list_of_names(text: str) -> float:
    """How much a text looks like a list of places, as "Wola, Warszawa" does and "Balkon, Keller" does not."""
    if not re.search(r"[\w)] ?[,/|·–-] [^\W\d]", text):
        return 0
    return 0.6 if any(len(word) > 3 and word in KNOWN for word in folded_words(text)) else 1.5


def _agent(text: _Text, evidence: Evidence) -> float:
    context = text.context
    is_a_logo = "logo" in f"{context.name} {text.written}".lower() and not context.is_shown
    is_credited, is_a_firm = bool(_CREDIT.match(text.written)), known.FIRMS.are_in(text.value)
    if re.search(r"\d{4}|@", text.value) or known.CONTROLS.are_in(text.value) or HOMES.are_in(text.value):
        return _RULED_OUT / 3
    merit = 1.6 * text.is_named + 2 * is_credited + 1.3 * is_a_logo + 0.9 * is_a_firm
    # One that all the cards have may be the site's own, or say only "Agent's logo".
    return merit - 0.5 * text.written.count(EDGE) - (context.is_shown or is_a_logo) * text.share


def _image(text: _Text, evidence: Evidence) -> float:
    context = text.context
    if known.DECORATIONS.are_in(f"{context.name} {text.value.partition('://')[2].partition('/')[2][:200]}"):
        return _RULED_OUT
    if not (text.is_named or _PICTURE.search(text.value)) or text.value in evidence.links:
        return _RULED_OUT
    # Only the site's script knows what a bare file name starts from.
    if not (context.is_shown or re.search(r"^/|//", text.written)):
        return _RULED_OUT
    # A logo or a placeholder is in other cards too.
    is_shared = text.share > 0 and context.is_shown
    merit = 1.5 + 0.7 * text.is_named + 0.5 * bool(_PICTURE.search(text.value)) - 0.7 * text.share
    merit += 0.3 * ("//" in text.written)
    return merit + 1 / (1 + abs(context.span[0]) / 1000) - is_shared * min(4, 0.5 + 12 * text.share)


@lru_cache(maxsize=1 << 14)
def _share_of_words(text: str, other: str) -> float:
    """Of its words that are not the trade's, how many the other text has."""
    words = {
        word
        for word in folded_words(text[:200])
        if len(word) > 3 and word not in KNOWN and not (HOMES.are_in(word) or known.RENTS.are_in(word))
    }
    return len(words.intersection(folded_words(unquote(other)))) / len(words) if words else 0


_JUDGES: dict[str, Callable[[_Text, Evidence], float]] = {
    "title": _title,
    "description": _description,
    "address": _address,
    "agent": _agent,
    "image": _image,
}
