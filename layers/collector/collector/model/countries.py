"""What a country settles: its currency, its decimal mark, its order of dates and its unit of area."""

import re
from functools import cache
from typing import Literal, NamedTuple

from collector.model.cldr import CLDR

# The habit of the trade, which is not always the country's official one.
_SQUARE_FEET = "AE AG BB BD BM BS BZ CA GB GG GU HK IM IN JE JM KY LK MM MY NP PK PR SG TT US VG VI"
# Country domains that are sold to anyone for their spelling.
_GENERIC_DOMAINS = "ai cc co fm gg im io ly me nu sh so to tv ws"


class Country(NamedTuple):
    """How one country writes prices, dates and areas."""

    code: str
    currency: str
    decimal_mark: str
    date_order: Literal["day_first", "month_first"]
    area_unit: Literal["sqm", "sqft"]


def _country(row: str) -> Country:
    code, currency, mark, first = row.split(":")
    unit: Literal["sqm", "sqft"] = "sqft" if code in _SQUARE_FEET else "sqm"
    return Country(code, currency, mark, "day_first" if first == "d" else "month_first", unit)


# By ISO 3166 code.
COUNTRIES = {country.code: country for country in map(_country, CLDR["countries"].split())}


@cache
def home_of(currency: str | None) -> Country | None:
    """The country whose habits go with a currency."""
    return next((country for country in COUNTRIES.values() if country.currency == currency), None)


def countries_of_language(tag: str) -> list[str]:
    """The region of a tag such as "de-CH", or else the countries of its language, the likeliest first."""
    language, *subtags = re.split("[-_]", tag.strip())
    regions = [subtag.upper() for subtag in subtags if subtag.upper() in COUNTRIES]
    return regions[:1] or CLDR["languages"].get(language.lower(), "").split()


def country_of_domain(host: str) -> str | None:
    """The code that a host's top-level domain implies."""
    *above, top = host.lower().rstrip(".").split(".")
    if top in _GENERIC_DOMAINS.split() and above[-1:] != ["com"]:
        return None
    code = {"uk": "GB", "рф": "RU", "xn--p1ai": "RU"}.get(top, top.upper())
    return code if code in COUNTRIES else None
