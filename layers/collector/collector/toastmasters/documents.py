"""The JSON files that this package stores. Their format has a version of its own, apart from the tables'."""

import json
from typing import Any

import msgspec

from collector.model.errors import StoreError

FORMAT = 1

Document = dict[str, Any]


def to_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def from_json(data: bytes | None, key: str) -> Document:
    """Empty if absent or damaged, so that it can be written anew. A later release's is refused."""
    try:
        document = json.loads(data or b"")
    except ValueError:
        return {}
    if not (isinstance(document, dict) and isinstance(document.get("format"), int)):
        return {}
    check_format(document["format"], key)
    return document


def check_format(found: int, key: str) -> None:
    if found > FORMAT:
        raise StoreError(f"{key} is in format {found}, which a later release wrote. Upgrade Collector")
