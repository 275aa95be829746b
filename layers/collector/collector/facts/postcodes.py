"""Finds the postcode in an address, and the town that stands beside it."""

import re
from functools import lru_cache
from typing import NamedTuple

# How many digits it has, where it has nothing else.
_DIGITS = {
    code: digits
    for digits, codes in {
        4: "AT AU BE BG CH CY DK HU LI LU NO NZ PH SI ZA",
        5: "DE EE ES FI FR HR ID IT LT MA MC ME MX MY RS TH TR UA US",
        6: "BY CN IN KZ RO RU SG",
    }.items()
    for code in codes.split()
}
_OF_A_STATE = r"(?:(?<=\b[A-Z]{2} )|(?<=\b[A-Z]{2}, ))\d{5}(?=(?:-\d{4})?(?:,\D*)?$)"
# These are like no other number, so they need no country, and even tell it.
_DISTINCT = {
    "GB": r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}",
    "CA": r"[A-Z]\d[A-Z] ?\d[A-Z]\d",
    "US": _OF_A_STATE,
    "AU": r"(?:(?<=NSW |VIC |QLD |ACT |TAS )|(?<=\b[SW]A |\bNT ))\d{4}$",
    "NL": r"\d{4} ?[A-Z]{2}(?= [A-Z'][a-z])",
}
_FORMS = _DISTINCT | {
    "GB": _DISTINCT["GB"] + r"|[A-Z]{1,2}\d[A-Z\d]?$",
    "NL": r"\d{4} ?[A-Z]{2}",
    "IE": r"[A-Z]\d[\dW] ?(?=\w*\d)[A-Z\d]{4}",
    "BR": r"\d{5}-\d{3}",
    "JP": r"\d{3}-\d{4}",
    "PL": r"\d\d-\d{3}(?= \w)",
    "PT": r"\d{4}-\d{3}",
    **dict.fromkeys(("CZ", "GR", "SE", "SK"), r"\d{3} ?\d\d"),
}
# Where the name beside a postcode is as often a district's or a county's.
_NO_TOWN = ("BR", "GB", "IE", "IN", "JP", "SG")
_NAME = r"[^\W\d][^\d,()|/]*?"
_TOWN_AFTER = re.compile(rf" ({_NAME})(?: \d+\w*)?\s*(?:[,(|/]| [-–] |$)")
_TOWN_BEFORE = re.compile(rf"(?:^|, )({_NAME})(?:,? [A-Z]{{2,3}},?)? \(?$")
_STREET = re.compile(r"[^,]* (?:St|Street|Ave|Avenue|Rd|Road|Blvd|Boulevard|Dr|Drive|Ln|Lane|Way|Hwy|Ct)\b")


class Locality(NamedTuple):
    """What an address says of its postcode and its town."""

    postcode: str | None = None
    city: str | None = None


@lru_cache(maxsize=4096)
def locality_of(address: str, country: str | None) -> Locality:
    """The postcode, and the town if it stands beside that. An address's last part may be anything."""
    found = [x for x in _pattern(country).finditer(address) if not _STREET.match(address, x.end())]
    if not found:
        return Locality()
    code = found[-1]
    town = _TOWN_AFTER.match(address, code.end()) or _TOWN_BEFORE.search(address, 0, code.start())
    is_a_town = town and (country or country_of_address(address)) not in _NO_TOWN
    return Locality(code[0], town[1] if town and is_a_town and not town[1][0].islower() else None)


def country_of_address(address: str) -> str | None:
    return next((code for code, form in _DISTINCT.items() if re.search(rf"\b{form}\b", address)), None)


def with_leading_zeros(postcode: str, country: str | None) -> str:
    """The postcode with the zeros that a spreadsheet or a JSON number has lost."""
    digits = _DIGITS.get(country or "", 0)
    is_short = postcode.isdecimal() and digits - 1 - (country == "US") <= len(postcode) < digits
    return postcode.zfill(digits) if is_short else postcode


@lru_cache(maxsize=32)
def _pattern(country: str | None) -> re.Pattern[str]:
    if country in _FORMS:
        form = _FORMS[country]
    elif country:
        form = rf"\d{{{_DIGITS[country]}}}" if country in _DIGITS else "(?!)"
    else:
        form = "|".join([*_DISTINCT.values(), r"\d{5}(?= [A-ZÄÖÜÉ][^\W\d])", r"(?<=\()\d{5}(?=\))"])
    return re.compile(rf"(?<![\w/#-])(?:{form})(?![\w/])")
