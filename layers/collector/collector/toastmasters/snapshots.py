"""Publishes snapshots. A snapshot is there when its metadata.json says so, and that is written last."""

import secrets
from collections.abc import Mapping
from datetime import date, datetime
from typing import Literal

import msgspec

from collector.model.archive import Archive
from collector.toastmasters.documents import FORMAT, Document, from_json, to_json
from collector.toastmasters.ledger import WORK, Ledger, Move

_ROOT = "snapshots"
_POINTER = f"{_ROOT}/latest-successful.json"
# One for all dates, since they share the pointer.
_LEDGER = f"{WORK}/snapshots.json"
RANKINGS = "all-districts-rankings.json"


class Manifest(msgspec.Struct, rename="camel", kw_only=True):
    """A snapshot's metadata.json."""

    format: int
    snapshot_id: date
    status: Literal["success", "partial"]
    created_at: str
    # Of the raw files that it was built from.
    cache_date: date
    collection_date: date
    data_month: str | None
    is_closing_period: bool | None
    districts_included: list[str]
    districts_missing: list[str]
    errors: list[str]
    checksums: dict[str, str]


def district_file(district: str) -> str:
    return f"district_{district}.json"


def read_file(archive: Archive, snapshot_id: date, name: str) -> Document:
    key = f"{_ROOT}/{snapshot_id}/{name}"
    return from_json(archive.get(key), key)


def publish(
    archive: Archive, manifest: Manifest, files: Mapping[str, bytes], now: datetime, *, moves_pointer: bool
) -> Manifest:
    """Returns the snapshot that then stands, which is an older build if that was collected later."""
    standing = manifest

    def plan(record: Document) -> tuple[Document, Move]:
        nonlocal standing
        old = _manifest(archive, manifest.snapshot_id)
        standing = old if old and old.collection_date > manifest.collection_date else manifest
        move = _replacement(archive, manifest, files) if standing is manifest else Move({})
        if moves_pointer and standing.status == "success" and _is_past_pointer(archive, standing.snapshot_id):
            move.files[_POINTER] = to_json({"format": FORMAT, "snapshotId": standing.snapshot_id})
        # The revision makes a plan lose its swap if anything was published since it looked.
        return {"format": FORMAT, "revision": secrets.token_hex(8)}, move

    Ledger.sweep(archive, now)
    Ledger(archive, _LEDGER).commit(_ROOT, plan, now)
    return standing


def finish_publishing(archive: Archive) -> None:
    """Completes the snapshot of a build that was killed after its commit, if there is one."""
    Ledger(archive, _LEDGER).read()


def _replacement(archive: Archive, manifest: Manifest, files: Mapping[str, bytes]) -> Move:
    folder = f"{_ROOT}/{manifest.snapshot_id}"
    ours = (name for name in archive.names(folder) if name == RANKINGS or name.startswith("district_"))
    wanted = {f"{folder}/{name}": data for name, data in {**dict.fromkeys(ours), **files}.items()}
    changes = {key: data for key, data in wanted.items() if archive.get(key) != data}
    key = f"{folder}/metadata.json"
    replacing = to_json({"format": FORMAT, "snapshotId": manifest.snapshot_id, "status": "building"})
    return Move({**changes, key: to_json(manifest)}, interim={key: replacing} if changes else {})


def _manifest(archive: Archive, snapshot_id: date) -> Manifest | None:
    try:
        return msgspec.convert(read_file(archive, snapshot_id, "metadata.json"), Manifest)
    except msgspec.ValidationError:
        return None


def _is_past_pointer(archive: Archive, snapshot_id: date) -> bool:
    return snapshot_id.isoformat() > str(from_json(archive.get(_POINTER), _POINTER).get("snapshotId", ""))
