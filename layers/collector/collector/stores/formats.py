"""The stored form of sources, state and listings, which both stores share. docs/storage.md describes it."""

import dataclasses
import json
import zlib
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

from collector.model.errors import StoreError
from collector.model.journal import Journal
from collector.model.listing import HASHED_PREFIX, Listing, id_bytes, id_from_bytes, item_key
from collector.model.source import Source, State
from collector.model.times import format_time

FORMAT = 2
# Sorts after any stored time.
END_OF_TIME = "~"

# A page's listings share one time.
_time_text = lru_cache(maxsize=64)(format_time)


def check_format(found: object, where: str) -> None:
    if found not in range(1, FORMAT + 1):
        raise StoreError(
            f"{where} is in format {found}, and this version of Collector reads up to format {FORMAT}. "
            "Upgrade Collector"
        )


def source_record(source: Source) -> dict[str, Any]:
    return {
        "source_id": source.id,
        "connector": source.connector,
        "enabled": source.enabled,
        "options": json.dumps(source.options, separators=(",", ":")),
    }


def source_from(record: dict[str, Any]) -> Source:
    return Source(
        id=record["source_id"],
        connector=record["connector"],
        enabled=bool(record["enabled"]),
        options=json.loads(record["options"]),
    )


def state_record(state: State) -> dict[str, Any]:
    """Flat, and without the fields that are at their defaults."""
    record = {}
    for field in dataclasses.fields(State):
        value = getattr(state, field.name)
        if value != field.default:
            record[field.name] = format_time(value) if isinstance(value, datetime) else value
    return record


def state_from(record: dict[str, Any]) -> State:
    return msgspec.convert(record, State)


def journal_bytes(journal: Journal) -> bytes:
    return zlib.compress(msgspec.json.encode(journal))


def journal_from(data: bytes) -> Journal:
    return msgspec.json.decode(zlib.decompress(data), type=Journal)


def listing_record(listing: Listing) -> dict[str, Any]:
    """All but `raw`, `fields` and `diff`, which each store keeps in its own way."""
    key = item_key(listing.source_item_id)
    return {
        "source_id": listing.source_id,
        "source_item_id": key,
        "full_id": id_bytes(listing.source_item_id) if key.startswith(HASHED_PREFIX) else None,
        "url": listing.url,
        "first_seen_at": _time_text(listing.first_seen_at),
        "at": _time_text(listing.at),
        "version": listing.version,
        "type": listing.type,
        "event_id": listing.event_id,
        "backfill": listing.backfill,
        "epoch": listing.epoch,
        "media_type": listing.media_type,
    }


def listing_from(record: dict[str, Any]) -> Listing:
    full_id = record.get("full_id")
    return Listing(
        source_id=record["source_id"],
        source_item_id=id_from_bytes(full_id) if full_id else record["source_item_id"],
        url=record.get("url"),
        first_seen_at=datetime.fromisoformat(record["first_seen_at"]),
        at=datetime.fromisoformat(record["at"]),
        version=record["version"],
        type=record["type"],
        event_id=record["event_id"],
        backfill=bool(record["backfill"]),
        epoch=record["epoch"],
        media_type=record["media_type"],
        raw=record["raw"],
        fields=record.get("fields"),
        diff=record.get("diff"),
    )
