"""collector export"""

import csv
import io
import re
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from collector.cli.output import write_data
from collector.cli.places import open_store
from collector.connectors.formats.json_paths import JsonPath, json_path
from collector.connectors.formats.views import is_xml, xml_view
from collector.engine.sources import named_sources
from collector.model import rawjson
from collector.model.errors import ConfigError
from collector.model.listing import Listing
from collector.model.times import format_time

_COLUMNS = (
    "source_id",
    "source_item_id",
    "url",
    "first_seen_at",
    "fetched_at",
    "version",
    "status",
    "media_type",
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def command(args: Namespace) -> int:
    if args.field and args.format != "csv":
        raise ConfigError("--field adds a CSV column. Add --format csv")
    try:
        paths = [json_path(expression) for expression in args.field]
    except ValueError as error:
        raise ConfigError(f"--field: {error}") from None
    with open_store(args.store) as store:
        sources = named_sources(store, args.sources)
        listings = (
            listing
            for source in sources
            for listing in store.listings.scan(source.id)
            if args.since is None or listing.at >= args.since
        )
        if args.format == "csv":
            _write_csv(listings, paths)
        else:
            _write_lines(listings)
    return 0


def _columns(listing: Listing) -> tuple[object, ...]:
    return (
        listing.source_id,
        listing.source_item_id,
        listing.url,
        format_time(listing.first_seen_at),
        format_time(listing.at),
        listing.version,
        "removed" if listing.type == "removed" else "active",
        listing.media_type,
    )


def _as_json(listing: Listing) -> bytes | None:
    """The record less the space between its tokens, or None if it is not JSON."""
    try:
        return rawjson.compact(listing.raw) if listing.media_type == rawjson.MEDIA_TYPE else None
    except ValueError:
        return None


def _markup_fields(listing: Listing) -> bytes | None:
    """XML's view follows from its text, so it is not stored."""
    if listing.fields is not None or not is_xml(listing.media_type):
        return listing.fields
    view = xml_view(listing.raw)
    return None if view is None else rawjson.encode(view)


def _as_text(listing: Listing) -> str:
    return listing.raw.decode("utf-8", "surrogateescape")


def _write_lines(listings: Iterable[Listing]) -> None:
    for listing in listings:
        head = rawjson.encode(dict(zip(_COLUMNS, _columns(listing), strict=True))).removesuffix(b"}")
        raw, fields = _as_json(listing) or rawjson.encode(_as_text(listing)), _markup_fields(listing)
        write_data(b'%b,"raw":%b%b}\n' % (head, raw, b',"fields":' + fields if fields else b""))


def _write_csv(listings: Iterable[Listing], paths: list[JsonPath]) -> None:
    def write(cells: Iterable[object]) -> None:
        line = io.StringIO()
        csv.writer(line).writerow(map(_cell, cells))
        write_data(line.getvalue().encode("utf-8", "backslashreplace"))

    write([*_COLUMNS, "raw", *(path.expression for path in paths)])
    for listing in listings:
        raw = _as_json(listing)
        parsed = (_markup_fields(listing) or raw) if paths else None
        record = rawjson.parse(parsed) if parsed else None
        write(
            [
                *_columns(listing),
                raw.decode() if raw else _as_text(listing),
                *(p.find_or_none(record) for p in paths),
            ]
        )


def _cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running a source's text as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else rawjson.encode(value).decode()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
