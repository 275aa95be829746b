"""Listings and events as tables with typed columns, which CSV and Parquet share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from collector.formats.json_paths import JsonPath
from collector.formats.views import view_of
from collector.model import rawjson
from collector.model.listing import Listing
from collector.model.times import format_time
from collector.reading.history import Happening, Reading
from collector.reading.rows import COLUMNS, columns_of, event_of, record_text

# A time's cell holds its ISO text, and a text's cell may hold any JSON value.
ColumnKind = Literal["text", "integer", "number", "boolean", "time"]

_KINDS: dict[str, ColumnKind] = {
    **dict.fromkeys(("first_seen_at", "fetched_at", "at", "out_of_view_since"), "time"),
    "version": "integer",
    "backfill": "boolean",
}
_EVENT_COLUMNS = (
    *("event_id", "source_id", "source_item_id", "type", "version"),
    *("at", "backfill", "url", "diff"),
)


class TypedColumn(NamedTuple):
    """A column's name, and the kind of its values. Any cell may be None."""

    name: str
    kind: ColumnKind


class TypedTable(NamedTuple):
    """Columns, and a stream of rows."""

    columns: list[TypedColumn]
    rows: Iterator[Sequence[object]]


def listing_table(
    reading: Reading,
    since: datetime | None,
    paths: Sequence[JsonPath],
    *,
    with_raw: bool,
    flat_of: Callable[[Listing], str] | None = None,
) -> TypedTable:
    """The table that `export` writes.

    The facts' columns and `flat` come last, so that no other moves when a source gains `facts`.
    """
    fact_columns = _fact_columns() if reading.has_facts else []
    last = [*fact_columns, *_typed(["flat"] if flat_of else []), *_typed(["out_of_view_since"])]
    own = _typed([*COLUMNS, "raw"] if with_raw else COLUMNS)
    picked = _distinct((path.expression for path in paths), [column.name for column in (*own, *last)])

    def rows() -> Iterator[Sequence[object]]:
        for head in reading.prefetched(reading.heads(since)):
            view, facts = (
                view_of(head.raw, head.media_type, head.fields) if paths else None,
                reading.facts(head),
            )
            yield [
                *columns_of(head),
                *([record_text(head)] if with_raw else ()),
                *(path.find_or_none(view) for path in paths),
                *(facts.as_dict().values() if facts else [None] * len(fact_columns)),
                *([flat_of(head)] if flat_of else ()),
                (hidden := reading.out_of_view_since(head)) and format_time(hidden),
            ]

    return TypedTable([*own, *(TypedColumn(name, "text") for name in picked), *last], rows())


def event_table(happenings: Iterable[Happening], *, has_facts: bool) -> TypedTable:
    fact_columns = _fact_columns() if has_facts else []

    def rows() -> Iterator[Sequence[object]]:
        for version, *both in happenings:
            event = event_of(version)
            yield [
                *(event[name] for name in _EVENT_COLUMNS),
                *(facts and getattr(facts, name) for facts in both for name, _ in fact_columns),
            ]

    previous = [TypedColumn(f"previous_{name}", kind) for name, kind in fact_columns]
    return TypedTable([*_typed(_EVENT_COLUMNS), *fact_columns, *previous], rows())


def cell_text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else rawjson.encode(value).decode()


def _distinct(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The names, with `raw.` before each that is taken. Readers such as DuckDB ignore the case."""
    distinct, seen = [], set(map(str.casefold, taken))
    for name in names:
        while name.casefold() in seen:
            name = f"raw.{name}"
        distinct.append(name)
        seen.add(name.casefold())
    return distinct


def _typed(names: Iterable[str]) -> list[TypedColumn]:
    return [TypedColumn(name, _KINDS.get(name, "text")) for name in names]


def _fact_columns() -> list[TypedColumn]:
    from collector.facts.reader import Facts

    types = Facts.__annotations__
    return [TypedColumn(name, "number" if float in get_args(types[name]) else "text") for name in types]
