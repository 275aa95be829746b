"""A source's `facts` table, checked: for each fact, the places to look in turn."""

import re
from typing import Any, NamedTuple, get_args

from collector.facts.records import Language, check_path
from collector.facts.values import CONVERSIONS, RecordContext
from collector.facts.vocabulary import AREA_UNITS, Period, spelling_of
from collector.model.text import choices

_EXPECTED = {
    "image": "an http or https URL",
    **dict.fromkeys(("price", "total_price", "charges"), "a number above 0"),
    "listed_at": 'a day, such as "2026-01-31"',
    "currency": 'an ISO 4217 code, such as "EUR"',
    "period": '"night", "week", "month" or "year"',
    "area": "an area of at least 4 square metres",
    "rooms": "a number of rooms, such as 2 or 3.5",
    "bedrooms": "a number of bedrooms, such as 0 or 2",
    "latitude": "degrees, from -90 to 90",
    "longitude": "degrees, from -180 to 180",
}
_DERIVED = {"monthly_price": "period", "price_per_area": "area"}
_KEYS = ("path", "value", "unit", "decimal")
_FORMS = 'a path in quotes, a list of paths, { value = … } or { path = "…", unit = "sqft" }'
_UNITS = {"sqm": 1.0, "sqft": AREA_UNITS["sqft"], "sqyd": AREA_UNITS["sqyd"], "tsubo": AREA_UNITS["tsubo"]}
_UNITS_IN_NAMES = {
    "sqft": re.compile(r"sq(?:uare)?[\W_]*f(?:ee|oo)?t|ft[2²]", re.IGNORECASE),
    "sqm": re.compile(r"(?i:sq(?:uare)?[\W_]*met|sqm|m²)|(?:(?<![A-Za-z])[mM]|(?<=[a-z])M)2|(?<![a-z])qm\b"),
}


class BadFact(ValueError):
    """Something wrong in a `facts` table. `key` says where, as "facts.area.unit"."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Origin(NamedTuple):
    """One place to get a fact from: a path, or else a value that the table gives."""

    path: str | None
    value: Any = None
    # In square metres, for an area that is a bare number.
    unit: float | None = None
    # For a number such as 1.250.
    decimal_mark: str | None = None


def origins_in(table: Any, language: Language | None, country: str | None) -> dict[str, list[Origin]]:
    """Checks a table, and gives each fact's origins. With no language, a path of any language will do."""
    if not isinstance(table, dict):
        raise BadFact("facts", 'must be a table. For example: facts = { price = "rent" }')
    origins = {}
    for fact, written in table.items():
        key = f"facts.{fact}"
        if fact in _DERIVED:
            raise BadFact(key, f"it is derived from price and {_DERIVED[fact]}. Name those instead")
        if fact not in CONVERSIONS:
            raise BadFact(key, f"unknown fact. {choices(fact, CONVERSIONS)}")
        entries = written if isinstance(written, list) else [written]
        if not entries:
            raise BadFact(key, f"the list is empty. It must be {_FORMS}")
        origins[fact] = [_origin(fact, entry, language, country) for entry in entries]
    return origins


def _origin(fact: str, entry: Any, language: Language | None, country: str | None) -> Origin:
    key = f"facts.{fact}"
    entry = entry if isinstance(entry, dict) else {"path": entry}
    for name in sorted(entry.keys() - set(_KEYS)):
        raise BadFact(f"{key}.{name}", f"unknown key. {choices(name, _KEYS)}")
    if "unit" in entry and fact != "area":
        raise BadFact(f"{key}.unit", "only area takes a unit. Remove it")
    if entry.get("decimal", ".") not in (".", ","):
        raise BadFact(f"{key}.decimal", 'must be "." or ","')
    if "value" in entry and "path" in entry:
        raise BadFact(key, "give a path or a value, and not both. A list of the two tries each in turn")
    unit = _unit(entry["unit"]) if "unit" in entry else None
    if "value" in entry:
        return _given(fact, entry["value"], RecordContext(country, unit=unit or 1.0))
    path = entry.get("path")
    if not isinstance(path, str) or not path.strip():
        raise BadFact(key, f"must be {_FORMS}")
    try:
        _check(path, language)
    except ValueError as error:
        raise BadFact(key, str(error)) from None
    in_its_name = [_UNITS[name] for name, pattern in _UNITS_IN_NAMES.items() if pattern.search(path)]
    unit = unit or (in_its_name[0] if len(in_its_name) == 1 else None)
    return Origin(path, None, unit, entry.get("decimal"))


def _given(fact: str, value: Any, context: RecordContext) -> Origin:
    is_wrong = isinstance(value, list) or (fact == "period" and value not in get_args(Period))
    if is_wrong or CONVERSIONS[fact](value, context) is None:
        raise BadFact(f"facts.{fact}.value", f"must be {_EXPECTED.get(fact, 'text in quotes')}")
    return Origin(None, value, context.unit)


def _check(path: str, language: Language | None) -> None:
    if language:
        return check_path(path, language)
    for each in ("json", "css", "xml"):
        try:
            return check_path(path, each)
        except ValueError:
            continue
    raise ValueError(f'"{path}" is not a JMESPath expression, an XML path or a CSS selector')


def _unit(name: Any) -> float:
    if isinstance(name, str) and (unit := AREA_UNITS.get(spelling_of(name.replace("2", "²")))):
        return unit
    raise BadFact("facts.area.unit", f'unknown unit "{name}". {choices(str(name), _UNITS)}')
