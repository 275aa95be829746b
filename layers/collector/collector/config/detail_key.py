"""The key `detail`: what is kept of each listing's own page, and where its facts are."""

from typing import TYPE_CHECKING, Any

import msgspec

from collector.config.fact_keys import country_of
from collector.config.mistakes import Mistake
from collector.model.source import Source
from collector.model.text import choices

if TYPE_CHECKING:
    from collector.facts.reader import FactReader

_KEYS = ("facts", "select", "drop")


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
    if not isinstance(table, dict):
        raise Mistake(
            "detail", 'must be true or a table. For example: detail = { facts = { description = ".text" } }'
        )
    for key in sorted(table.keys() - set(_KEYS)):
        raise Mistake(f"detail.{key}", f"unknown key. {choices(key, _KEYS)}")
    select, drop = _select(table.get("select")), _drop(table.get("drop", []))
    return DetailRules(select, drop, _reader(table["facts"], source, drop) if "facts" in table else None)


def _select(written: Any) -> str | None:
    if written is None:
        return None
    if not isinstance(written, str):
        raise Mistake("detail.select", 'must be a CSS selector in quotes. For example: select = "main"')
    from collector.formats.html_paths import checked_selector

    try:
        checked_selector(written)
    except ValueError as error:
        raise Mistake("detail.select", str(error)) from None
    return written


def _drop(written: Any) -> tuple[str, ...]:
    if not (isinstance(written, list) and all(isinstance(path, str) for path in written)):
        raise Mistake("detail.drop", 'must be a list of CSS selectors. For example: drop = [".contact"]')
    from collector.formats.html_paths import html_path

    try:
        for path in written:
            html_path(path)
    except ValueError as error:
        raise Mistake("detail.drop", str(error)) from None
    return tuple(written)


def _reader(table: Any, source: Source, drop: tuple[str, ...]) -> "FactReader":
    from collector.facts.reader import FactReader
    from collector.facts.table import BadFact

    try:
        return FactReader(table, country=country_of(source), connector="html", drop=drop)
    except BadFact as error:
        raise Mistake(f"detail.{error.key}", str(error)) from None
