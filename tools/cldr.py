"""Writes model/cldr.json: the little that Collector needs of Unicode's CLDR, since Babel weighs 36 MB."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from babel import Locale, localedata
from babel.core import get_cldr_version, get_global
from babel.numbers import get_territory_currencies

from collector.model.words import folded_words
from tools.support import ROOT

TABLE = ROOT / "layers/collector/collector/model/cldr.json"

_CREDIT = (
    "Made by tools/cldr.py from CLDR {}, through Babel. "
    "Copyright Unicode, Inc., under the Unicode License v3: https://www.unicode.org/license.txt"
)
# The day whose currencies count, so that the table depends on Babel's version alone.
_DAY = date(2026, 6, 1)
# Regions of CLDR that are no countries of ISO 3166. Kosovo's customary code is kept.
_NOT_COUNTRIES = {"AC", "CP", "CQ", "DG", "EA", "EU", "EZ", "IC", "QO", "TA", "UN", "XA", "XB", "ZZ"}
# Those in which ages and dates are known.
_LANGUAGES = """ar bg ca cs da de el en es et fi fr he hi hr hu id it ja ko lt lv nb nl pl pt pt_PT ro ru sk
sl sr sr_Latn sv th tr uk vi zh zh_Hant"""
_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")


def table() -> dict[str, Any]:
    codes = [
        code for code in map(str, Locale("en").territories) if code.isalpha() and code not in _NOT_COUNTRIES
    ]
    # A currency's first country is its home, whose habits go with it. The euro's is Germany.
    codes.sort(key=lambda code: (code != _currency(code)[:2], code != "DE", code))
    languages = [Locale.parse(name) for name in _LANGUAGES.split()]
    return {
        "credit": _CREDIT.format(get_cldr_version()),
        "countries": " ".join(f"{code}:{_currency(code)}:{_habits(code)}" for code in codes),
        "languages": _languages(codes),
        "signs": _signs(codes),
        "marks": _marks(),
        "ages": _phrases(pattern for locale in languages for pattern in _ages(locale)),
        "durations": _phrases(pattern for locale in languages for pattern in _durations(locale)),
        "months": _phrases(
            name
            for locale in languages
            for width in ("wide", "abbreviated")
            for name in locale.months["format"][width].values()
            if not re.search(r"[\d ]", name)
        ),
    }


def _currency(code: str) -> str:
    """A country's own before one that it also accepts. Uninhabited ones get the dollar."""
    currencies = get_territory_currencies(code, _DAY)
    return min(currencies, key=lambda currency: currency[:2] != code, default="USD")


def _spoken_in(code: str) -> list[str]:
    """Its official languages, the most spoken first."""
    spoken = get_global("territory_languages").get(code, {})
    official = [
        name for name in spoken if spoken[name]["official_status"] in ("official", "de_facto_official")
    ]
    return sorted(official, key=lambda name: -spoken[name]["population_percent"])


def _locales_of(code: str) -> list[Locale]:
    names = [f"{language}_{code}" for language in (*_spoken_in(code), "en")]
    names += [name for name in sorted(localedata.locale_identifiers()) if name.endswith(f"_{code}")][:1]
    return [Locale.parse(name) for name in names if localedata.exists(name)] or [Locale("en")]


def _habits(code: str) -> str:
    """Its decimal mark, and whether a date has its day or its month first."""
    locale = _locales_of(code)[0]
    pattern = locale.date_formats["short"].pattern
    return f"{locale.number_symbols['latn']['decimal']}:{'m' if pattern.startswith('M') else 'd'}"


def _languages(codes: list[str]) -> dict[str, str]:
    """For each, the country where it is likeliest, and then the others where it is a main language."""
    countries = defaultdict(list)
    for code in codes:
        for language in {name.partition("_")[0] for name in _spoken_in(code)[:2]}:
            countries[language].append(code)
    likely = get_global("likely_subtags")
    return {
        language: " ".join(sorted(found, key=lambda code: not likely.get(language, "").endswith(code)))
        for language, found in sorted(countries.items())
        if len(language) == 2
    }


def _signs(codes: list[str]) -> dict[str, str]:
    """For each currency, what its own countries write for it, and what English does."""
    signs: dict[str, set[str]] = defaultdict(set)
    for code in codes:
        currency = _currency(code)
        for locale in (*_locales_of(code), Locale("en")):
            sign = re.sub("[\u200b-\u200f]", "", locale.currency_symbols.get(currency, ""))
            signs[currency] |= {sign} - {"", currency}
    return {currency: ", ".join(sorted(found)) for currency, found in sorted(signs.items()) if found}


def _marks() -> dict[str, str]:
    """Those that some script has besides the point, the comma and spaces. The Arabic comma can be either."""
    every = [
        symbols
        for name in localedata.locale_identifiers()
        for symbols in Locale.parse(name).number_symbols.values()
    ]
    return {
        kind: "".join(sorted({x[kind] for x in every if x.get(kind, " ").strip()} - {".", ",", "،"}))
        for kind in ("group", "decimal")
    }


def _ages(locale: Locale) -> Iterator[str]:
    for unit in _UNITS:
        for width in (unit, f"{unit}-short", f"{unit}-narrow"):
            past = locale._data["date_fields"].get(width, {}).get("past", {})
            yield from (pattern for pattern in past.values() if not pattern.startswith(("-", "−")))


def _durations(locale: Locale) -> Iterator[str]:
    for unit in _UNITS[:5]:
        forms = locale._data["unit_patterns"][f"duration-{unit}"].get("long", {})
        yield from (pattern for pattern in forms.values() if "{0}" in pattern)


def _phrases(patterns: Iterator[str]) -> str:
    """Folded, with 0 for any number."""
    return ",".join(sorted({" ".join(folded_words(each.replace("{0}", " 0 "))) for each in patterns}))


if __name__ == "__main__":
    TABLE.write_text(json.dumps(table(), ensure_ascii=False, indent=1) + "\n", "utf-8")
