"""The commands `export` and `changes`."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from collector.app.opening import open_store
from collector.cli.csv_output import csv_lines
from collector.cli.output import warn, write_lines
from collector.cli.output_file import refuse_own_files, replacing
from collector.cli.signals import interrupt, on_signals
from collector.config.names import named_sources
from collector.formats.json_paths import JsonPath, json_path
from collector.model import rawjson
from collector.model.errors import ConfigError
from collector.model.listing import Listing
from collector.model.times import utc_now
from collector.reading.history import Reading, VersionEvent
from collector.reading.rows import detail_json, event_of, line_of, with_flat
from collector.reading.tables import TypedTable, event_table, listing_table
from collector.stores.protocols import Store

_FORMAT_OF_SUFFIX = {".csv": "csv", ".parquet": "parquet"} | dict.fromkeys(
    ("", ".jsonl", ".ndjson", ".json", ".txt"), "jsonl"
)
# Whatever --format says, no program could open such a file.
_OTHER_FORMATS = re.compile(
    r"\.(xls[xmb]?|ods|numbers|pdf|docx?|html?|xml|toml|gz|zip|zst|bz2|xz|db|sqlite3?)"
)


def export(args: Namespace) -> int:
    kind = _format(args)
    paths = _paths(args, kind)
    with open_store(args.store) as store:
        reading, with_raw = Reading(store, named_sources(store, args.sources)), not args.no_raw
        flat_of = _flat_ids(store) if args.match else None
        if kind == "jsonl":
            heads = reading.prefetched(reading.heads(args.since), for_facts_alone=False)
            _write_lines((_line(reading, x, flat_of, with_raw=with_raw) for x in heads), args.output)
        else:
            table = listing_table(reading, args.since, paths, with_raw=with_raw, flat_of=flat_of)
            _write_table(table, kind, args.output)
    return 0


def _paths(args: Namespace, kind: str) -> list[JsonPath]:
    if args.field and kind == "jsonl":
        raise ConfigError("--field adds a column to a table. Add --format csv, or --format parquet")
    try:
        return [json_path(expression) for expression in args.field]
    except ValueError as error:
        raise ConfigError(f"--field: {error}") from None


def _line(
    reading: Reading, head: Listing, flat_of: Callable[[Listing], str] | None, *, with_raw: bool
) -> bytes:
    detail = (
        detail_json(reading.detail(head), with_raw=with_raw) if reading.has_detail(head.source_id) else None
    )
    since = reading.out_of_view_since(head)
    line = line_of(head, reading.facts(head), out_of_view_since=since, with_raw=with_raw, detail=detail)
    return with_flat(line, flat_of(head)) if flat_of else line


def _flat_ids(store: Store) -> Callable[[Listing], str]:
    """Returns what gives a listing its flat's id.

    It reads the whole store, so that a flat has the same id whichever part is exported.
    """
    from collector.reading.flats import FlatIds

    reading = Reading(store, store.sources.all())
    if not reading.has_facts:
        warn("no source has facts, so --match can go only by links. collector suggest can find them")
    return FlatIds(reading)


def changes(args: Namespace) -> int:
    kind = _format(args)
    paths = _paths(args, kind)
    if args.follow and args.match:
        raise ConfigError("--match compares the listings that are stored now, so it cannot go with --follow")
    if args.follow and (args.output is not None or kind == "parquet"):
        raise ConfigError(
            "--follow never ends, so it can complete no --output file and no Parquet. "
            "Send JSON Lines or CSV to a file with >"
        )
    with open_store(args.store) as store, on_signals(interrupt) if args.follow else nullcontext():
        reading = Reading(store, named_sources(store, args.sources))
        events = _followed(store, args) if args.follow else reading.events(args.since)
        flat_of = _flat_ids(store) if args.match else None
        if kind == "jsonl":
            lines = (event_of(*x) | ({"flat": flat_of(x.version)} if flat_of else {}) for x in events)
            _write_lines((rawjson.encode(line) + b"\n" for line in lines), args.output)
        else:
            table = event_table(events, paths, has_facts=reading.has_facts, flat_of=flat_of)
            _write_table(table, kind, args.output)
    return 0


def _followed(store: Store, args: Namespace) -> Iterator[VersionEvent]:
    """The events as they come. What has been printed is flushed before the next is waited for."""
    from collector.reading.following import follow

    sys.stdout.flush()
    for event in follow(store, args.sources, args.since, utc_now, warn):
        yield event
        sys.stdout.flush()


def _format(args: Namespace) -> str:
    """Raises ConfigError for an --output that is not to be written."""
    if args.output is not None:
        refuse_own_files(args.output, args.store, args.config)
    suffix = Path(args.output or "").suffix.lower()
    kind: str | None = args.format or _FORMAT_OF_SUFFIX.get(suffix)
    if kind is None or _OTHER_FORMATS.fullmatch(suffix):
        mend = "" if _OTHER_FORMATS.fullmatch(suffix) else ", or say which it is with --format"
        raise ConfigError(
            f"--output: Collector cannot write a {suffix} file. End its name in .csv, which spreadsheets "
            f"open, or in .jsonl or .parquet{mend}"
        )
    return kind


def _write_table(table: TypedTable, kind: str, output: str | None) -> None:
    if kind == "csv":
        _write_lines(csv_lines(table), output)
        return
    if output is None and sys.stdout.isatty():
        raise ConfigError("Parquet is not text. Name a file for it, as --output flats.parquet")
    try:
        from collector.cli.parquet_output import write_parquet
    except ImportError:
        raise ConfigError("Parquet needs an extra. Install it with: pip install '.[parquet]'") from None
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        write_parquet(table, file)


def _write_lines(lines: Iterable[bytes], output: str | None) -> None:
    if output is None:
        write_lines(lines)
    else:
        with replacing(output) as file:
            file.writelines(lines)
