"""The keys `facts`, `country` and `detail`. Only a source that has them pays for importing their readers."""

from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import field_validator

from collector.config.mistakes import Mistake, validated
from collector.connectors.registry import is_built_in
from collector.model.countries import COUNTRIES
from collector.model.options import Options
from collector.model.source import Source

if TYPE_CHECKING:
    from collector.facts.reader import FactReader

_MISTAKEN_CODES = {"UK": "GB", "USA": "US", "EL": "GR", "EN": "GB", "JA": "JP", "DA": "DK", "CS": "CZ"}


def fact_reader_of(source: Source) -> "FactReader | None":
    """From a stored source alone, with no need of its connector's code. Raises a Mistake."""
    options, connector = source.options, source.connector if is_built_in(source.connector) else None
    country = country_of(source)
    if "facts" not in options:
        return None
    # For cards it may name one of `fields`. A user's connector may have given the key a meaning of its own.
    written, url = options.get("drop"), options.get("url")
    names = [name for name in written if isinstance(name, str)] if isinstance(written, list | tuple) else []
    fields = options.get("fields", {}) if connector == "html" else {}
    drop, url = [fields.get(name, name) for name in names], url if isinstance(url, str) else None
    context = {"connector": connector, "date_order": options.get("date_order") if connector else None}
    return _reader("", options["facts"], country=country, url=url, drop=drop, **context)


def _reader(prefix: str, table: Any, **context: Any) -> "FactReader":
    """The reader of a `facts` table, before whose keys a Mistake puts `prefix`."""
    from collector.facts.reader import BadFact, FactReader

    try:
        return FactReader(table, **context)
    except BadFact as error:
        raise Mistake(prefix + error.key, str(error)) from None


def country_of(source: Source) -> str | None:
    written = source.options.get("country")
    try:
        return None if written is None else checked_country(written)
    except ValueError as error:
        raise Mistake("country", str(error)) from None


def checked_country(written: object) -> str:
    code = written.strip().upper() if isinstance(written, str) else ""
    if code in COUNTRIES:
        return code
    meant = _MISTAKEN_CODES.get(code)
    mend = f'Did you mean "{meant}"?' if meant else 'For example: country = "DE"'
    raise ValueError(f"must be a country's two-letter ISO 3166 code. {mend}")


class _DetailTable(Options):
    """The table `detail` as it is written."""

    select: str | None = None
    drop: tuple[str, ...] = ()
    facts: Any = None

    @field_validator("select")
    @classmethod
    def _is_a_selector(cls, select: str) -> str:
        from collector.formats.html_paths import checked_selector

        checked_selector(select)
        return select

    @field_validator("drop")
    @classmethod
    def _are_paths(cls, drop: tuple[str, ...]) -> tuple[str, ...]:
        from collector.formats.html_paths import checked_paths

        return checked_paths(drop)


class _DetailKey(Options):
    """The table under its key, so that a message names both."""

    detail: _DetailTable


class DetailRules(msgspec.Struct, frozen=True):
    """A source's `detail`, checked. Its selectors are as they were written."""

    select: str | None = None
    drop: tuple[str, ...] = ()
    facts: "FactReader | None" = None


def detail_rules_of(source: Source) -> DetailRules | None:
    """A stored source's `detail`, which needs none of its connector's code. Raises a Mistake."""
    table = source.options.get("detail", False)
    if isinstance(table, bool):
        return DetailRules() if table else None
    keys, facts = validated(_DetailKey, {"detail": table}).detail, None
    if keys.facts is not None:
        facts = _reader("detail.", keys.facts, country=country_of(source), connector="html", drop=keys.drop)
    return DetailRules(keys.select, keys.drop, facts)
