"""The keys `facts` and `country`. Only a source that has `facts` pays for importing their reader."""

from typing import TYPE_CHECKING

from collector.config.mistakes import Mistake
from collector.connectors.registry import is_built_in
from collector.model.countries import COUNTRIES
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
    from collector.facts.reader import FactReader
    from collector.facts.table import BadFact

    # For cards it may name one of `fields`. A user's connector may have given the key a meaning of its own.
    written = options.get("drop")
    drop = [name for name in written if isinstance(name, str)] if isinstance(written, list | tuple) else []
    fields = source.options.get("fields", {}) if connector == "html" else {}
    url = source.options.get("url")
    try:
        return FactReader(
            options["facts"],
            country=country,
            connector=connector,
            url=url if isinstance(url, str) else None,
            drop=[fields.get(name, name) for name in drop],
        )
    except BadFact as error:
        raise Mistake(error.key, str(error)) from None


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
    mend = (
        f'Did you mean "{_MISTAKEN_CODES[code]}"?'
        if code in _MISTAKEN_CODES
        else 'For example: country = "DE"'
    )
    raise ValueError(f"must be a country's two-letter ISO 3166 code. {mend}")
