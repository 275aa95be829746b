"""Makes a title, a place or an agent of a text, less what changes by itself: ages, counters and badges."""

import re
from collections.abc import Callable
from functools import lru_cache

from collector.facts.vocabulary import AREA_UNITS, COUNTED, phrases, spelling_of
from collector.facts.words import EDGE, KNOWN
from collector.model.cldr import CLDR
from collector.model.words import Terms, folded_words, word_set

HOMES = Terms(
    "apartment*, apt, flat, flats, house, home, condo*, studio, villa, maisonette, penthouse, townhouse",
    "duplex, room, bhk, *wohnung, *haus, wg, zimmer, appartement*, maison, piso, casa, chalet, ático",
    "departamento, apartamento, moradia, kitnet, appartamento, *locale, attico, *woning, huis, mieszkanie",
    "dom, kawalerka, byt, bytu, lakás, apartament, garsoniera, lägenhet, leilighet, lejlighed, asunto",
    "kerrostalo, daire, διαμέρισμα, квартир*, апартамент, *стаен, stan, rivitalo, apartemen, rumah, căn hộ",
    "คอนโด, شقة",
)

_AGES, _DURATIONS, _MONTHS = (frozenset(CLDR[name].split(",")) for name in ("ages", "durations", "months"))
_DAYS = word_set(
    "today yesterday ago heute gestern hui hier hoy ayer hoje ontem oggi ieri vandaag gisteren dzisiaj"
    " wczoraj dnes včera tegnap azi idag igår tänään eilen bugün σήμερα χθες сегодня вчера сьогодні вчора"
)
_COUNTED = word_set("views visits aufrufe besucher vues visitas photos fotos bilder images km mi miles")
_BADGES = phrases(
    "new, new listing, just added, just listed, featured, premium, top, sponsored, promoted, reduced, hot,"
    "price reduced, price drop, updated, verified, exclusive, neu, reduziert, anzeige, nouveau, nouveauté,"
    "exclusivité, nuevo, destacado, novo, destaque, nuovo, novità, nieuw, nowość, wyróżnione, promowane,"
    "just now, novinka, kiemelt, nyhet, nyhed, uusi, yeni, νέο, новое, топ, 新着"
)
# House numbers are written as 2-10-15 and 12/3/15 too, so only dots go with a short year.
_CLOCK_OR_DATE = re.compile(r"\b(?:\d\d?:\d\d|\d\d?([./-])\d\d?\1(?:20|(?<=\.))\d\d|20\d\d-\d\d-\d\d)\b")
_COUNTER = re.compile(r"\W*\d+ ?/ ?\d+\W*")
_LONGEST_REMARK = 50
_BETWEEN_REMARKS = re.compile(rf"(\s*[{EDGE}|·•]+\s*|\s[-–—]\s)")
_BETWEEN_PARTS = re.compile("(, )")
_BETWEEN_ELEMENTS = re.compile(f"({EDGE})")
# As in "Flat to rent in Camden", and "Address: 1 Elm Road".
_BEFORE_THE_PLACE = re.compile(
    r"([^,]+?)\s(?:(?:in|en|em|no|na|à|w|i|at)\s(?=[^a-z\d]|\w+ (?:\w+ )?[A-Z])"
    r"|(?=(?:via|viale|corso|piazza) ))"
    r"|([^,\d]+[:：]|(?i:adresse|address|location|place)\x1f)\s*"
)
_DISTANCE = re.compile(r"\s*\([^()]{0,5}\d\s?(?:km|mi|miles)\)")
# As in "Added on 14/02/2020 by", and "Logo of".
_BEFORE_THE_AGENT = re.compile(r"^(?:(?:[^,]{0,40}\s)?by:?|logo (?:of|for|von|de))\s|\s+logo$", re.IGNORECASE)
_NAMES_A_UNIT = re.compile(r"\D+ \d+\w?")


@lru_cache(maxsize=4096)
def is_volatile(text: str) -> bool:
    """Whether a short text is one that changes by itself, such as "3 days ago", "1/14" or "New"."""
    if len(text) > _LONGEST_REMARK:
        return False
    words = folded_words(re.sub(r"\d+(?:[.,]\d+)?", " 0 ", text))
    if not words or words[-1] in _DAYS:
        return 0 < len(words) <= 4
    if "0" not in words:
        return spelling_of(text.strip(" !")) in _BADGES
    runs = {" ".join(words[at : at + size]) for size in (2, 3, 4) for at in range(len(words))}
    is_labelled = len(words) <= 2 or ":" in text
    # Streets are named after days too, but with no year.
    is_a_date = len(words) == 2 or ("," not in text.rstrip("0123456789, ") and re.search(r"\b20\d\d$", text))
    return bool(
        runs & _AGES
        or (is_labelled and (runs & _DURATIONS or _COUNTED.intersection(words)))
        or (is_a_date and _MONTHS.intersection(words))
        or _CLOCK_OR_DATE.search(text)
        or _COUNTER.fullmatch(text)
    )


def stable_text(text: str) -> str:
    """The text without its volatile elements. A text in one piece is its author's, whatever it says."""
    return _without(is_volatile, text, _BETWEEN_ELEMENTS) if EDGE in text else text


@lru_cache(maxsize=4096)
def place_in(text: str) -> str:
    """The place in a text, less what a card writes on the same line: its age, distance and kind of home."""
    text = _DISTANCE.sub("", text)
    text = _without(lambda part: is_volatile(part) or _describes_a_home(part), text, _BETWEEN_REMARKS)
    if (lead := _BEFORE_THE_PLACE.match(text)) and (lead[2] or HOMES.are_in(lead[1])):
        text = text[lead.end() :]
    return _without(_describes_a_home, re.sub(r"^\(([^()]*)\)$", r"\1", text), _BETWEEN_PARTS)


def agent_in(text: str) -> str:
    name = _BEFORE_THE_AGENT.sub("", " ".join(stable_text(text).split()))
    return "" if is_volatile(name) else name


def _without(is_unwanted: Callable[[str], bool], text: str, between: re.Pattern[str]) -> str:
    pieces = ["", *between.split(text)]
    kept = [
        piece
        for separator, part in zip(pieces[::2], pieces[1::2], strict=True)
        if part and not is_unwanted(part)
        for piece in (separator, part)
    ]
    return "".join(kept[1:])


@lru_cache(maxsize=4096)
def _describes_a_home(part: str) -> bool:
    """Whether it only describes a home, as "2-Zimmer-Wohnung" and "48 m²" do. "Flat 3" is an address."""
    words = [word for word in folded_words(part.replace("²", " ")) if not word[0].isdecimal()]
    telling = [
        word
        for word in words
        if HOMES.are_in(word) or f"{word}²" in AREA_UNITS or word in AREA_UNITS or word in COUNTED
    ]
    is_all_known = all(word in KNOWN or word in telling for word in words)
    return bool(telling) and is_all_known and not _NAMES_A_UNIT.fullmatch(part)
