"""Takes an address apart, so that two ways of writing it can be compared."""

import re
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

from collector.facts.vocabulary import COUNTED
from collector.model.words import fold, folded_words, word_set

_SHORT_FORMS = {
    short: full
    for full, shorts in {
        "street": "st",
        "road": "rd",
        "avenue": "ave av avda avenida",
        "boulevard": "blvd bd bld",
        "lane": "ln",
        "drive": "dr",
        "close": "cl",
        "court": "ct crt",
        "crescent": "cres",
        "gardens": "gdns",
        "grove": "gr grv",
        "highway": "hwy",
        "house": "hse",
        "park": "pk",
        "parkway": "pkwy",
        "place": "pl",
        "square": "sq",
        "terrace": "ter terr tce",
        "apartments": "apts",
        "north": "n",
        "south": "s",
        "east": "e",
        "west": "w",
        "great": "gt",
        "saint": "sankt",
        "calle": "c",
        "ulica": "ul",
        "улица": "ул",
    }.items()
    for short in shorts.split()
}
_ENDS_A_STREET = word_set(
    "street road avenue boulevard lane drive close crescent gardens grove highway parkway place square"
    " terrace way walk row mews parade circus circle circuit approach embankment esplanade promenade"
    " broadway utca ut sokak caddesi"
)
# These end the names of districts too, so they count only where an address has no plainer street.
_MAY_END_A_STREET = word_set("rise view vale gate quay yard croft chase drove mount bank brae")
_ENDS_A_BUILDING = word_set(
    "house court apartments building buildings mansions tower towers lodge point heights wharf"
)
_STARTS_A_STREET = word_set(
    "rue avenue boulevard place allée impasse quai chemin cours route calle carrer paseo plaza rua"
    " travessa praça via viale corso piazza ulica aleja strada улица проспект"
)
_NUMBERED_AREAS = word_set(
    "sector phase zone zona district distrito kreis bezirk arrondissement kerület block"
)
_MOST_DISTRICTS = 24
_GLUED_ENDING = re.compile(
    r"(?:strasse|weg|platz|allee|gasse|damm|ufer|straat|laan|gracht|plein|kade|gatan|vagen|gade|vej|veien|katu)$"
)
_GERMAN_SHORT_FORM = re.compile(r"str\b")
_DIRECTIONS = ("north", "south", "east", "west")
_FILLERS = word_set("the de du des la le les l d del della di da do dos das el")
_POSTCODE = re.compile(
    r"""\b(?:
        (?P<district>[a-z]{1,2}\d[a-z\d]?)(?:[ ]?(?P<rest>\d[a-z]{2})\b|(?=\W*$))  # British
      | [a-z]\d[a-z][ ]?\d[a-z]\d                                                  # Canadian
      | \d{4}[ ]?[a-z]{2}(?=[ ]\w{3}|\s*(?:,|$))(?<!st|rd|th|nd)                   # Dutch
      | \d\d-\d{3}(?=[ ][^\W\d]+\s*$) | \d{5,6} | \d{4}(?=(?:[ ][^\W\d]+)?\W*$)
    )\b""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r"(?:\b(?:flat|apartment|apt|unit|suite|room|plot|studio|whg|wohnung|top|appt|lgh)\b\.?|#)"
    r"\s*(?:no\b\.?\s*)?([a-z]?\d+[a-z]?(?:\.\d+)?|[a-z])\b(?![ -]bed)"
)
_PART = re.compile(r"[,;()|·•\n]| [-–] ")
_HOUSE_NUMBER = re.compile(r"\d{1,5}[a-z]?")
_LETTER_OF_A_NUMBER = re.compile(r"(?<=\d) (?=[a-z]\s*(?:,|$))")


class Address(NamedTuple):
    """The parts of an address, each in one spelling. A part that it does not give is empty."""

    streets: frozenset[str]
    buildings: frozenset[str]
    numbers: frozenset[str]
    unit: str
    # The widest area first: ("nw7", "1np").
    postcode: tuple[str, ...]
    # The words of its district and town.
    locality: frozenset[str]

    def contradicts(self, other: "Address") -> bool:
        return bool(
            (self.streets and other.streets and self.streets.isdisjoint(other.streets))
            or (self.buildings and other.buildings and self.buildings.isdisjoint(other.buildings))
            or (self.numbers and other.numbers and self.numbers.isdisjoint(other.numbers))
            or (self.unit and other.unit and self.unit != other.unit)
            or self.postcode[: len(other.postcode)] != other.postcode[: len(self.postcode)]
        )

    def shares_a_name(self, other: "Address") -> bool:
        """Whether both name one street or building, in whatever town."""
        return bool(self.streets & other.streets or self.buildings & other.buildings)

    def is_elsewhere(self, other: "Address") -> bool:
        """Whether nothing says that the two places which they name are one."""
        if self.postcode and other.postcode:
            return self.postcode[0] != other.postcode[0]
        return bool(self.locality and other.locality) and self.locality.isdisjoint(other.locality)


@lru_cache(maxsize=4096)
def address_of(address: str | None, postcode: str | None, city: str | None) -> Address:
    text = _GERMAN_SHORT_FORM.sub("strasse", fold((address or "")[:300]))
    units = _UNIT.findall(text)
    text = _UNIT.sub(",", text)
    # A long number at the start is a house's, as in "12000 Main Street".
    codes = [
        x for x in _POSTCODE.finditer(text) if x.start() or not _ends_as_a_street(text.partition(",")[0])
    ]
    for code in reversed(codes):
        text = f"{text[: code.start()]},{text[code.end() :]}"
    stated = _POSTCODE.fullmatch(fold(postcode or "").strip())
    town = _words(city or "")
    parts = [words for part in _PART.split(_LETTER_OF_A_NUMBER.sub("", text)) if (words := _words(part))]
    streets, buildings, numbers, locality = _classified(parts, town)
    return Address(
        _interned(frozenset(streets)),
        _interned(frozenset(buildings)),
        _interned(frozenset(numbers if streets or buildings else ())),
        units[0] if units else "",
        max(map(_postcode, [stated] if stated else codes[::-1]), key=len, default=()),
        _interned(frozenset(locality).union(town) - _FILLERS),
    )


@lru_cache(maxsize=4096)
def _interned(words: frozenset[str]) -> frozenset[str]:
    """One object for equal sets, which are most of a listing's memory."""
    return words


def _postcode(code: re.Match[str]) -> tuple[str, ...]:
    if code["district"]:
        return tuple(filter(None, code.group("district", "rest")))
    return tuple(re.findall(r"^\d{4}(?= ?[a-z])|\w.*", code[0].replace(" ", "").replace("-", "")))


def _words(part: str) -> list[str]:
    """A part's words, with short forms written out. "St" is a saint, unless it follows a name."""
    words: list[str] = []
    for word in folded_words(part):
        is_saint = word == "st" and (not words or _HOUSE_NUMBER.fullmatch(words[-1]))
        words.append("saint" if is_saint else _SHORT_FORMS.get(word, word))
    return words


def names_a_street(part: str) -> bool:
    """Whether one part of an address is a street by its words, and not only by having a number."""
    words = _words(_GERMAN_SHORT_FORM.sub("strasse", fold(part)))
    return bool(_street_length([word for word in words if not word[0].isdecimal()], words, []))


def _ends_as_a_street(part: str) -> bool:
    return not _ENDS_A_STREET.isdisjoint(_words(part))


def _classified(parts: list[list[str]], town: list[str]) -> tuple[list[str], list[str], list[str], list[str]]:
    """The streets, the buildings, the house numbers, and the words that are left."""
    streets: list[str] = []
    buildings: list[str] = []
    numbers: list[str] = []
    unnamed: list[tuple[list[str], list[str]]] = []
    locality: list[str] = []
    for part in parts:
        figures = [word for word in part if _HOUSE_NUMBER.fullmatch(word)]
        words = [word for word in part if word not in figures and word not in _FILLERS]
        if not words:
            numbers += figures
        elif length := _street_length(words, part, town):
            streets.append("".join(words[:length]))
            numbers += figures
            locality += words[length:]
        elif len(words) > 1 and words[-1] in _ENDS_A_BUILDING:
            buildings.append("".join(words))
        else:
            unnamed.append((words, figures))
    if unnamed and not streets:
        words, figures = unnamed[0]
        if _has_a_house(words, figures, town) or (len(words) > 1 and words[-1] in _MAY_END_A_STREET):
            streets.append("".join(unnamed.pop(0)[0]))
            numbers += figures
    return streets, buildings, numbers, locality + [word for words, _ in unnamed for word in words]


def _has_a_house(words: list[str], figures: list[str], town: list[str]) -> bool:
    """Whether the words come with a house number.

    A name with a number is a street in any language, but for "Praha 5", "Sector 62" and "2 bed flat".
    """
    if not figures or words == town or not _NUMBERED_AREAS.isdisjoint(words) or words[0] in COUNTED:
        return False
    return len(words) > 1 or int(figures[0].rstrip(ascii_lowercase)) > _MOST_DISTRICTS


def _street_length(words: list[str], part: list[str], town: list[str]) -> int:
    """How many of the words, from the first, are a street's name."""
    for at, word in enumerate(words):
        if _GLUED_ENDING.search(word) or (word in _ENDS_A_STREET and (at or part[0] == "the")):
            end = at + 1
            while end < len(words) and words[end] in _ENDS_A_STREET:
                end += 1
            return end + (len(words) == end + 1 and words[end] in _DIRECTIONS)
    if len(words) > 1 and words[0] in _STARTS_A_STREET:
        ends_in_town = town and len(words) > len(town) + 1 and words[-len(town) :] == town
        return len(words) - (len(town) if ends_in_town else 0)
    return 0
