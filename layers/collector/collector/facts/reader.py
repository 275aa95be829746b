"""Checks a source's `facts` table, and by it computes a listing's facts from its stored record."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from collector.facts import standards
from collector.facts.amounts import monthly
from collector.facts.numbers import settled, tidy
from collector.facts.postcodes import locality_of
from collector.facts.records import (
    CsvRecord,
    JsonRecord,
    Language,
    ReadableRecord,
    TextRecord,
    XmlRecord,
    check_path,
    language_of,
    parsed_json,
)
from collector.facts.standards import Standard, StandardValues
from collector.facts.values import CONVERSIONS, Conversion, RecordContext
from collector.facts.vocabulary import AREA_UNITS, Period, spelling_of
from collector.formats.dates import DateOrder
from collector.http.urls import is_web_url
from collector.model.fields import Paths, field_paths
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
_UNITS = ("sqm", "sqft", "sqyd", "tsubo")
_UNITS_IN_NAMES = {
    "sqft": re.compile(r"sq(?:uare)?[\W_]*f(?:ee|oo)?t|ft[2²]", re.IGNORECASE),
    "sqm": re.compile(r"(?i:sq(?:uare)?[\W_]*met|sqm|m²)|(?:(?<![A-Za-z])[mM]|(?<=[a-z])M)2|(?<![a-z])qm\b"),
}
# The built-in connectors whose records are always of one kind.
_LANGUAGES: dict[str | None, Language] = {
    **dict.fromkeys(("json", "jsonld", "reso", "sitemap"), "json"),
    "xml": "xml",
    "csv": "csv",
    "html": "css",
}
_STANDARDS: dict[str | None, Standard] = {
    "csv": standards.blm,
    "reso": standards.reso,
    "jsonld": standards.schema_org,
    "sitemap": standards.schema_org_page,
}
# The entries of a table from which a fact follows, where the table does not name the fact itself.
_FOLLOWS_FROM = {
    "postcode": {"address"},
    "city": {"address"},
    "total_price": {"price", "charges"},
    "price_per_area": {"price", "area"},
}
# Between them they settle each thing that a country can.
_TRIAL_COUNTRIES = ("US", "DE", "CZ")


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
    in_its_name = [AREA_UNITS[name] for name, pattern in _UNITS_IN_NAMES.items() if pattern.search(path)]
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


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of a listing. None stands for whatever is unknown or unclear."""

    title: str | None = None
    description: str | None = None
    address: str | None = None
    postcode: str | None = None
    city: str | None = None
    agent: str | None = None
    image: str | None = None
    price: float | None = None
    currency: str | None = None
    period: Period | None = None
    monthly_price: float | None = None
    # In square metres.
    area: float | None = None
    rooms: float | None = None
    bedrooms: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    district: str | None = None
    # The rent with its charges, for the period of `price`.
    total_price: float | None = None
    # The monthly price, or else the price, for each square metre.
    price_per_area: float | None = None
    # A day, as "2026-01-31".
    listed_at: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


def completed(facts: dict[str, Any]) -> Facts:
    """The facts, with those that follow from them by arithmetic."""
    price, period, area = facts.get("price"), facts.get("period"), facts.get("area")
    facts["monthly_price"] = monthly(price, period) if price and period else None
    facts["price_per_area"] = tidy((facts["monthly_price"] or price) / area, 2) if price and area else None
    return Facts(**facts)


class FactReader:
    """Reads the facts of one source's records. It is pure, and no record makes it raise."""

    # The name of every fact, in the order of `Facts`.
    columns = Facts.__struct_fields__

    def __init__(
        self,
        table: Any,
        *,
        country: str | None = None,
        connector: str | None = None,
        url: str | None = None,
        drop: Sequence[str] = (),
        date_order: DateOrder | None = None,
    ) -> None:
        """`connector` is a built-in one's name, and `url` the source's. Raises BadFact for a bad table."""
        self._origins = origins_in(table, _LANGUAGES.get(connector), country)
        self.country, self._connector, self._standard = country, connector, _STANDARDS.get(connector)
        # A sitemap's records and a feed's are from the pages that they link to.
        self._base = url if url and is_web_url(url) and connector not in ("sitemap", "feed") else None
        self._drop, self._dropped_fields, self._date_order = drop, _field_paths(drop), date_order
        self._in_address = [fact for fact in ("postcode", "city") if fact not in self._origins]
        self._steps = [
            (fact, convert, self._origins.get(fact))
            for fact, convert in CONVERSIONS.items()
            if self._standard or fact in self._origins
        ]

    @property
    def named(self) -> tuple[str, ...]:
        """The facts that the table names, by a path or by a value."""
        return tuple(fact for fact in self.columns if fact in self._origins)

    @property
    def obtainable(self) -> tuple[str, ...]:
        """The facts that a listing can have: those named, those that follow, or all of a standard."""
        if self._standard and (self._connector != "csv" or not self.named):
            return self.columns
        return tuple(
            x for x in self.columns if x in self.named or _FOLLOWS_FROM.get(x, {x}) <= set(self._origins)
        )

    @property
    def named_by_path(self) -> tuple[str, ...]:
        """The facts for which the table has a path, and which a redesign can therefore blank."""
        return tuple(fact for fact in self.named if any(origin.path for origin in self._origins[fact]))

    def read(self, raw: bytes, media_type: str, fields: bytes | None = None, url: str | None = None) -> Facts:
        """The facts of a stored listing, from its attributes of those names."""
        return self._read(raw, media_type, fields, url, self.country)

    def settled_by_country(self, raw: bytes, media_type: str, fields: bytes | None = None) -> set[str]:
        """The facts of a record that are unknown only because the source has no `country`."""
        if self.country:
            return set()
        plain, *trials = (
            self._read(raw, media_type, fields, None, code) for code in (None, *_TRIAL_COUNTRIES)
        )
        unknown = [x for x in ("currency", "price", "area", "rooms", "bedrooms") if getattr(plain, x) is None]
        return {fact for fact in unknown if any(getattr(trial, fact) is not None for trial in trials)}

    def _read(
        self, raw: bytes, media_type: str, fields: bytes | None, url: str | None, country: str | None
    ) -> Facts:
        record, stated = self._opened(raw, media_type, fields)
        context = RecordContext(country or (stated.country if stated else None), self._base or url)
        context.date_order = self._date_order
        facts: dict[str, Any] = {}
        for fact, convert, origins in self._steps:
            if origins:
                facts[fact] = _first_value(record, fact, convert, origins, context)
            elif stated and (found := stated.values.get(fact)) is not None:
                context.unit = stated.area_unit
                facts[fact] = convert(found, context)
            if fact == "price":
                context.price = facts.get("price")
        facts["currency"], facts["period"] = context.currency, context.period
        if (charges := facts.pop("charges", None)) and context.price and not facts.get("total_price"):
            facts["total_price"] = tidy(context.price + charges, 3)
        for fact in self._in_address if facts.get("address") else ():
            facts[fact] = facts.get(fact) or getattr(locality_of(facts["address"], context.country), fact)
        if not (facts.get("latitude") or facts.get("longitude")):  # 0, 0 is what sources write for "unknown"
            facts["latitude"] = facts["longitude"] = None
        return completed(facts)

    def _opened(
        self, raw: bytes, media_type: str, fields: bytes | None
    ) -> tuple[ReadableRecord, StandardValues | None]:
        """Parses a record without what `drop` names, which one from before that key was set still holds."""
        language = language_of(media_type)
        if language == "json":
            value = parsed_json(raw, self._dropped_fields)
            stated = self._standard(value) if self._standard and isinstance(value, dict) else None
            return CsvRecord(value) if self._connector == "csv" else JsonRecord(value), stated
        if language == "css":
            from collector.facts.cards import CardRecord  # the parser is slow to import

            return CardRecord(raw, self._drop), None
        if language == "xml":
            return XmlRecord(raw, self._dropped_fields), None
        return TextRecord(raw, media_type, fields and parsed_json(fields, self._dropped_fields)), None


def _first_value(
    record: ReadableRecord, fact: str, convert: Conversion, origins: list[Origin], context: RecordContext
) -> Any:
    for path, given, unit, decimal_mark in origins:
        context.unit = unit
        try:
            found = given if path is None else record.find(path, fact)
        except (ValueError, RecursionError):  # the path is for records of another media type
            continue
        found = settled(found, decimal_mark) if decimal_mark else found
        if found is not None and (value := convert(found, context)) is not None:
            return value
    return None


def _field_paths(drop: Sequence[str]) -> Paths:
    """The paths in `drop`. There are none where it holds selectors, as a web page's does."""
    try:
        return field_paths(drop)
    except ValueError:
        return ()
