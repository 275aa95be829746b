"""Listings and events as tables with typed columns, which CSV and Parquet share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from collector.formats.json_paths import JsonPath
from collector.formats.views import view_of
from collector.model import rawjson
from collector.model.listing import Listing
from collector.model.times import format_time
from collector.reading.history import Reading, VersionEvent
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
    """The table that `export` writes."""
    own = _typed([*COLUMNS, "raw"] if with_raw else COLUMNS)
    facts, later_facts = _fact_columns() if reading.has_facts else ([], [])
    last = [*facts, *_typed(["flat"] if flat_of else []), *_typed(["out_of_view_since"]), *later_facts]

    def rows() -> Iterator[Sequence[object]]:
        for head in reading.prefetched(reading.heads(since)):
            found = reading.facts(head)
            yield [
                *columns_of(head),
                *([record_text(head)] if with_raw else ()),
                *_picked(head, paths),
                *_cells(facts, found),
                *([flat_of(head)] if flat_of else ()),
                (hidden := reading.out_of_view_since(head)) and format_time(hidden),
                *_cells(later_facts, found),
            ]

    return TypedTable([*own, *_picked_columns(paths, [*own, *last]), *last], rows())


def event_table(
    events: Iterable[VersionEvent],
    paths: Sequence[JsonPath],
    *,
    has_facts: bool,
    flat_of: Callable[[Listing], str] | None = None,
) -> TypedTable:
    """The table that `changes` writes."""
    groups = _fact_columns() if has_facts else ([], [])
    own, last = _typed(_EVENT_COLUMNS), []
    for group in groups:
        last += [*group, *(TypedColumn(f"previous_{name}", kind) for name, kind in group)]
    last += _typed(["flat"] if flat_of else [])

    def rows() -> Iterator[Sequence[object]]:
        for version, *both in events:
            event = event_of(version)
            yield [
                *(event[name] for name in _EVENT_COLUMNS),
                *_picked(version, paths),
                *(cell for group in groups for facts in both for cell in _cells(group, facts)),
                *([flat_of(version)] if flat_of else ()),
            ]

    return TypedTable([*own, *_picked_columns(paths, [*own, *last]), *last], rows())


def cell_text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else rawjson.encode(value).decode()


def _picked(version: Listing, paths: Sequence[JsonPath]) -> list[object]:
    view = view_of(version.raw, version.media_type, version.fields) if paths else None
    return [path.find_or_none(view) for path in paths]


def _picked_columns(paths: Sequence[JsonPath], others: list[TypedColumn]) -> list[TypedColumn]:
    """Named by their paths, with `raw.` before one that is taken. DuckDB and others ignore the case."""
    columns, seen = [], {column.name.casefold() for column in others}
    for path in paths:
        name = path.expression
        while name.casefold() in seen:
            name = f"raw.{name}"
        columns.append(TypedColumn(name, "text"))
        seen.add(name.casefold())
    return columns


def _cells(columns: list[TypedColumn], facts: object) -> list[object]:
    return [facts and getattr(facts, name) for name, _ in columns]


def _typed(names: Iterable[str]) -> list[TypedColumn]:
    return [TypedColumn(name, _KINDS.get(name, "text")) for name in names]


def _fact_columns() -> tuple[list[TypedColumn], list[TypedColumn]]:
    """In two groups. The later facts go after all other columns, which so keep their places."""
    from collector.facts.reader import Facts

    types = Facts.__annotations__
    columns = [TypedColumn(name, "number" if float in get_args(types[name]) else "text") for name in types]
    later = list(types).index("district")
    return columns[:later], columns[later:]
