"""The shapes in which users get a listing, and a version's event."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec

from collector.formats.views import is_xml, xml_view
from collector.model import rawjson
from collector.model.listing import Listing
from collector.model.times import format_time, format_utc_time
from collector.stores.details import DetailPage

if TYPE_CHECKING:
    from collector.facts.reader import Facts

COLUMNS = (
    *("source_id", "source_item_id", "url", "first_seen_at"),
    *("fetched_at", "version", "status", "media_type"),
)
_Columns = msgspec.defstruct("_Columns", COLUMNS)
# The types of event that also tell the facts of the version before.
WITH_PREVIOUS_FACTS = ("changed", "relisted")


def columns_of(listing: Listing) -> tuple[object, ...]:
    times = format_utc_time(listing.first_seen_at), format_utc_time(listing.at)
    status = "removed" if listing.type == "removed" else "active"
    ids = listing.source_id, listing.source_item_id
    return *ids, listing.url, *times, listing.version, status, listing.media_type


def line_of(
    listing: Listing,
    facts: "Facts | None" = None,
    *,
    out_of_view_since: datetime | None = None,
    with_raw: bool = True,
    detail: bytes | None = None,
) -> bytes:
    """A listing as a line of JSON. `detail` is from `detail_json`."""
    head = _columns_json(columns_of(listing))[:-1]
    fields = fields_json(listing)
    return b'%b,"out_of_view_since":%b%b%b%b%b}\n' % (
        head,
        b'"%b"' % format_time(out_of_view_since).encode() if out_of_view_since else b"null",
        b',"raw":' + record_json(listing) if with_raw else b"",
        b',"fields":' + fields if fields else b"",
        b',"facts":' + _facts_json(facts) if facts else b"",
        b',"detail":' + detail if detail else b"",
    )


def detail_json(page: DetailPage | None, *, with_raw: bool = True) -> bytes:
    if page is None:
        return b"null"
    detail = {"url": page.url, "fetched_at": format_time(page.fetched_at)}
    return rawjson.encode(
        detail | {"raw": page.raw.decode("utf-8", "surrogateescape")} if with_raw else detail
    )


def with_flat(line: bytes, flat: str) -> bytes:
    return b'%b,"flat":"%b"}\n' % (line.removesuffix(b"}\n"), flat.encode())


def record_json(listing: Listing) -> bytes:
    """The record as a JSON value: itself, or else its text."""
    return _raw_json(listing) or rawjson.encode(_text_of(listing))


def record_text(listing: Listing) -> str:
    """The record as a table's cell."""
    raw = _raw_json(listing)
    return raw.decode() if raw else _text_of(listing)


def fields_json(listing: Listing) -> bytes | None:
    """A listing's `fields` as JSON. Those of an XML record are not stored, but follow from its text."""
    fields = listing.fields
    if fields is None and is_xml(listing.media_type) and (view := xml_view(listing.raw)) is not None:
        fields = rawjson.encode(view)
    return rawjson.compact(fields) if fields else None


def event_of(
    version: Listing, facts: "Facts | None" = None, previous: "Facts | None" = None
) -> dict[str, Any]:
    """`previous` are the facts of the version before."""
    event: dict[str, Any] = {
        "event_id": version.event_id,
        "source_id": version.source_id,
        "source_item_id": version.source_item_id,
        "type": version.type,
        "version": version.version,
        "at": format_utc_time(version.at),
        "backfill": version.backfill,
        "url": version.url,
        "diff": rawjson.parse(version.diff or b"{}"),
    }
    if facts:
        event["facts"] = facts.as_dict()
        if version.type in WITH_PREVIOUS_FACTS:
            event["previous_facts"] = previous and previous.as_dict()
    return event


def _columns_json(values: tuple[object, ...]) -> bytes:
    try:
        return msgspec.json.encode(_Columns(*values))
    except UnicodeEncodeError:  # a lone surrogate
        return rawjson.encode(dict(zip(COLUMNS, values, strict=True)))


def _facts_json(facts: "Facts") -> bytes:
    try:
        return msgspec.json.encode(facts)
    except UnicodeEncodeError:  # a lone surrogate
        return rawjson.encode(facts.as_dict())


def _raw_json(listing: Listing) -> bytes | None:
    """The record less the space between its tokens, or None if it is not JSON."""
    try:
        return rawjson.compact(listing.raw) if listing.media_type == rawjson.MEDIA_TYPE else None
    except ValueError:
        return None


def _text_of(listing: Listing) -> str:
    return listing.raw.decode("utf-8", "surrogateescape")
