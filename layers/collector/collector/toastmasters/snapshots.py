"""Publishes snapshots. A snapshot is there when its metadata.json says so, and that is written last."""

import re
import secrets
from collections.abc import Mapping
from datetime import date, datetime
from typing import Literal

import msgspec

from collector.model.archive import Archive, update_file
from collector.toastmasters.cache import checksum
from collector.toastmasters.commits import WORK, CommitRecord, Move
from collector.toastmasters.documents import FORMAT, Document, from_json, to_json

_ROOT = "snapshots"
_POINTER = f"{_ROOT}/latest-successful.json"
# Each date is a part of it.
_LEDGER = f"{WORK}/snapshots.json"
RANKINGS = "all-districts-rankings.json"
_DISTRICT_FILE = re.compile(r"district_[0-9A-Z]+\.json")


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
    warnings: list[str]
    checksums: dict[str, str]
    # Of the raw files' checksums and the districts wanted. Earlier releases did not write it.
    input_checksum: str | None = None


def district_file(district: str) -> str:
    return f"district_{district}.json"


def read_file(archive: Archive, snapshot_id: date, name: str) -> Document:
    key = f"{_ROOT}/{snapshot_id}/{name}"
    return from_json(archive.get(key), key)


def read_manifest(archive: Archive, snapshot_id: date) -> Manifest | None:
    try:
        return msgspec.convert(read_file(archive, snapshot_id, "metadata.json"), Manifest)
    except msgspec.ValidationError:
        return None


def publish(archive: Archive, manifest: Manifest, files: Mapping[str, bytes], now: datetime) -> Manifest:
    """Publishes a snapshot, and returns the one that then stands: this, or one that it may not replace."""
    standing = manifest

    def plan(record: Document) -> tuple[Document, Move]:
        nonlocal standing
        old = read_manifest(archive, manifest.snapshot_id)
        standing = old if old and _outranks(old, manifest) else manifest
        move = _replacement(archive, manifest, files) if standing is manifest else Move({})
        # The revision makes a plan lose its swap if anything was published since it looked.
        return {"format": FORMAT, "revision": secrets.token_hex(8)}, move

    CommitRecord.sweep(archive, now)
    CommitRecord(archive, _LEDGER).commit([str(manifest.snapshot_id)], plan, now, undoes=True)
    return standing


def is_intact(archive: Archive, snapshot: Manifest) -> bool:
    folder = f"{_ROOT}/{snapshot.snapshot_id}"
    return all(
        checksum(archive.get(f"{folder}/{name}") or b"") == expected
        for name, expected in snapshot.checksums.items()
    )


def check_pointer(archive: Archive) -> None:
    """Raises StoreError if the pointer is not one that this release may move."""
    from_json(archive.get(_POINTER), _POINTER)


def advance_pointer(archive: Archive, snapshot: Manifest, today: date) -> None:
    """Points to a complete snapshot that is later. It never moves back, so a future date is ignored."""
    if snapshot.status != "success" or snapshot.snapshot_id > today:
        return
    pointer = to_json({"format": FORMAT, "snapshotId": snapshot.snapshot_id})

    def advanced(old: bytes | None) -> bytes | None:
        latest = str(from_json(old, _POINTER).get("snapshotId", ""))
        return pointer if latest < snapshot.snapshot_id.isoformat() else None

    update_file(archive, _POINTER, advanced)


def finish_publishing(archive: Archive) -> None:
    """Completes the snapshot of a build that was killed after its commit, if there is one."""
    CommitRecord(archive, _LEDGER).read()


def _replacement(archive: Archive, manifest: Manifest, files: Mapping[str, bytes]) -> Move:
    folder = f"{_ROOT}/{manifest.snapshot_id}"
    ours = (name for name in archive.names(folder) if name == RANKINGS or _DISTRICT_FILE.fullmatch(name))
    wanted = {f"{folder}/{name}": data for name, data in {**dict.fromkeys(ours), **files}.items()}
    changes = {}
    for key, data in wanted.items():
        if (old := archive.get(key)) != data:
            from_json(old, key)  # refuses a file that is not this release's to replace
            changes[key] = data
    key = f"{folder}/metadata.json"
    replacing = to_json({"format": FORMAT, "snapshotId": manifest.snapshot_id, "status": "building"})
    return Move({**changes, key: to_json(manifest)}, interim={key: replacing} if changes else {})


def _outranks(old: Manifest, new: Manifest) -> bool:
    """Whether the old one stays. A complete snapshot never becomes partial, so the pointer can vouch."""
    return old.collection_date > new.collection_date or (old.status, new.status) == ("success", "partial")
