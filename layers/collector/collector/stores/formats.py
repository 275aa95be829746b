"""The stored form of sources, state and listings, which both stores share. docs/storage.md describes it."""

import json
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import asdict

from collector.model.errors import StoreError
from collector.model.journal import Journal
from collector.model.listing import Listing, id_bytes, id_from_bytes, item_key
from collector.model.source import RESERVED_KEYS, WITHHELD, Source
from collector.model.state import StateRow, kind_of_row
from collector.model.times import format_time, format_utc_time, parse_time

OLDEST_FORMAT, FORMAT = 2, 4
# Sorts after any stored time.
END_OF_TIME = "~"
# The archive's folder for records that are too large for their items. They are part of those listings.
PAYLOADS = "payloads"

LISTING_ATTRIBUTES = (
    *("source_id", "source_item_id", "full_id", "url", "first_seen_at", "at"),
    *("version", "type", "event_id", "backfill", "epoch", "media_type", "fields", "raw", "diff"),
)

# A page's listings share one time.
_time_from = lru_cache(maxsize=4096)(datetime.fromisoformat)
_GROUP = "#group"
_MAY_BE_ABSENT = dict.fromkeys(("full_id", "url", "fields", "diff"))


def check_format(found: object, where: str) -> None:
    if found not in range(OLDEST_FORMAT, FORMAT + 1):
        raise StoreError(
            f"{where} is in format {found}, and this version of Collector reads formats "
            f"{OLDEST_FORMAT} to {FORMAT}. Upgrade Collector"
        )


def source_record(source: Source) -> dict[str, Any]:
    return {
        "source_id": source.id,
        "connector": source.connector,
        "enabled": source.enabled,
        "options": json.dumps(source.options | {_GROUP: source.group}, separators=(",", ":")),
    }


def source_from(record: dict[str, Any]) -> Source:
    options = json.loads(record["options"])
    if _GROUP not in options:
        options = _options_in_this_format(options)
    group = options.pop(_GROUP)
    name, connector, enabled = record["source_id"], record["connector"], bool(record["enabled"])
    return Source(id=name, connector=connector, enabled=enabled, options=options, group=group)


def _options_in_this_format(options: dict[str, Any]) -> dict[str, Any]:
    """Before format 4, a reserved key was a connector's own unless "#engine" named it."""
    engine = options.pop("#engine", {})
    own = RESERVED_KEYS.difference(engine.get("keys", ()))
    withheld = {WITHHELD + key if key in own else key: value for key, value in options.items()}
    return withheld | {_GROUP: engine.get("group")}


def state_record(row: StateRow) -> dict[str, Any]:
    """Flat, and without the fields that are at their defaults."""
    defaults = _defaults(type(row))
    return {
        name: format_time(value) if isinstance(value, datetime) else value
        for name, value in _flat(row).items()
        if value != defaults[name]
    }


def _flat(row: StateRow) -> dict[str, Any]:
    values = msgspec.to_builtins(row, builtin_types=[datetime])
    for name in _groups(type(row)):
        values |= values.pop(name)
    return dict(values)


@cache
def _defaults(kind: type[StateRow]) -> dict[str, Any]:
    return _flat(kind(id=""))


@cache
def _groups(kind: type[StateRow]) -> list[str]:
    return [name for name, value in asdict(kind(id="")).items() if isinstance(value, msgspec.Struct)]


def state_from(record: dict[str, Any], text: str | bytes | None = None) -> StateRow:
    """`text` is JSON with more of its fields. A row that cannot be read gives one with `damage`."""
    name, revision = record["source_id"], record.get("revision")
    kind = kind_of_row(name)
    try:
        values = _in_this_format(record if text is None else json.loads(text) | record)
        row = msgspec.convert(values | dict.fromkeys(_groups(kind), values), kind)
        if any(isinstance(value, datetime) and value.tzinfo is None for value in _flat(row).values()):
            raise ValueError("a time has no zone")
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        damage = f"the stored state of {name} is damaged ({error}). Mend it with: collector reset {name}"
        return kind(id=name, revision=revision if isinstance(revision, str) else "", damage=damage)
    return row


def _in_this_format(values: dict[str, Any]) -> dict[str, Any]:
    """Before format 4, a source that had ended a pass was taken to have been read to its end."""
    if values.get("open_pass") == "partial":
        values = values | {"open_pass": "incremental"}
    return {"reach": 0} | values if values.get("last_full_at") else values


def due_time(text: object) -> datetime:
    """One that is damaged is long past, so that its source is reported."""
    return parse_time(text) or datetime.fromtimestamp(0, UTC)


def journal_bytes(journal: Journal) -> bytes:
    return zlib.compress(msgspec.json.encode(journal))


def journal_from(data: bytes) -> Journal:
    """One that is damaged starts afresh, since nothing depends on it."""
    try:
        return msgspec.json.decode(zlib.decompress(data), type=Journal)
    except (zlib.error, TypeError, msgspec.DecodeError):
        return Journal()


def listing_values(listing: Listing) -> tuple[Any, ...]:
    """In the order of LISTING_ATTRIBUTES."""
    key = item_key(listing.source_item_id)
    return (
        listing.source_id,
        key,
        None if key == listing.source_item_id else id_bytes(listing.source_item_id),
        listing.url,
        format_utc_time(listing.first_seen_at),
        format_utc_time(listing.at),
        listing.version,
        listing.type,
        listing.event_id,
        listing.backfill,
        listing.epoch,
        listing.media_type,
        listing.fields,
        listing.raw,
        listing.diff,
    )


def listing_of(values: Iterable[Any]) -> Listing:
    """Undoes `listing_values`."""
    source_id, key, full_id, url, first_seen_at, at, version, kind, event_id, backfill, *rest = values
    epoch, media_type, fields, raw, diff = rest
    return Listing(
        source_id=source_id,
        source_item_id=id_from_bytes(full_id) if full_id else key,
        url=url,
        first_seen_at=_time_from(first_seen_at),
        at=_time_from(at),
        version=version,
        type=kind,
        event_id=event_id,
        backfill=bool(backfill),
        epoch=epoch,
        media_type=media_type,
        fields=fields,
        raw=raw,
        diff=diff,
    )


def listing_from(record: dict[str, Any]) -> Listing:
    """A record may lack the attributes that can be None."""
    return listing_of(itemgetter(*LISTING_ATTRIBUTES)(_MAY_BE_ABSENT | record))
