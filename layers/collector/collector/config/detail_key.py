"""The key `detail`: what is kept of each listing's own page, and where its facts are."""

from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import ValidationError, field_validator

from collector.config.fact_keys import country_of
from collector.config.mistakes import Mistake, explain
from collector.model.options import Options
from collector.model.source import Source

if TYPE_CHECKING:
    from collector.facts.reader import FactReader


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
    try:
        keys = _DetailKey.model_validate({"detail": table}).detail
    except ValidationError as error:
        raise explain(error, _DetailKey, source.options, known_keys=set()) from None
    facts = None if keys.facts is None else _reader(keys.facts, source, keys.drop)
    return DetailRules(keys.select, keys.drop, facts)


def _reader(table: Any, source: Source, drop: tuple[str, ...]) -> "FactReader":
    from collector.facts.reader import FactReader
    from collector.facts.table import BadFact

    try:
        return FactReader(table, country=country_of(source), connector="html", drop=drop)
    except BadFact as error:
        raise Mistake(f"detail.{error.key}", str(error)) from None
