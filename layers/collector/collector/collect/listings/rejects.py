"""Keeps aside the records that cannot be listings, for the last few runs that had any."""

from collections.abc import Sequence

import msgspec

from collector.collect.listings.prepare import Rejected
from collector.model import rawjson
from collector.model.archive import FILE_FORMAT, Archive, VersionedFile, read_file
from collector.model.deadline import Deadline
from collector.model.secrets import Secrets
from collector.model.text import digest
from collector.runtime.failures import safe_message

_RUNS_KEPT = 10
_INDEX = "runs.json"


class _Index(VersionedFile):
    """Which files each of the last runs met, the latest first. A file is named by its content."""

    runs: list[list[str]]


def rejects_folder(source_id: str) -> str:
    return f"rejects/{source_id}"


def rejects_file(source_id: str, rejects: Sequence[Rejected], secrets: Secrets) -> tuple[str, bytes]:
    """The key and content of the file for one page's rejects."""
    lines = []
    for raw, reason, *_ in rejects:
        text = secrets.redact(raw.decode("utf-8", "surrogateescape"))
        lines.append(
            rawjson.encode({"format": FILE_FORMAT, "reason": safe_message(reason, secrets), "raw": text})
        )
    content = b"\n".join([*lines, b""])
    return f"{rejects_folder(source_id)}/{digest(content)}.jsonl", content


def delete_older_rejects(archive: Archive, source_id: str, keys: Sequence[str], deadline: Deadline) -> None:
    """Enters a run's files in the index, and deletes those that none of the last runs has met."""
    folder = rejects_folder(source_id)
    index = read_file(archive.get(f"{folder}/{_INDEX}"), _Index, msgspec.json.decode)
    before = index.runs if index else []
    runs = [sorted({key.removeprefix(f"{folder}/") for key in keys}), *before][:_RUNS_KEPT]
    if runs == before:
        return
    archive.put(f"{folder}/{_INDEX}", msgspec.json.encode(_Index(runs)))
    kept = {_INDEX, *(name for run in runs for name in run)}
    for name in archive.names(folder) if len(runs) == _RUNS_KEPT else ():
        if name not in kept and not deadline.expired:
            archive.delete(f"{folder}/{name}")
