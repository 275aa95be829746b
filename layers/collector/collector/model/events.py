"""A version as the event that consumers get, from `collector changes` and from EventBridge alike."""

from typing import Any

from collector.model import rawjson
from collector.model.listing import Listing
from collector.model.times import format_time


def event_of(version: Listing) -> dict[str, Any]:
    return {
        "event_id": version.event_id,
        "source_id": version.source_id,
        "source_item_id": version.source_item_id,
        "type": version.type,
        "version": version.version,
        "at": format_time(version.at),
        "backfill": version.backfill,
        "url": version.url,
        "diff": rawjson.parse(version.diff or b"{}"),
    }
