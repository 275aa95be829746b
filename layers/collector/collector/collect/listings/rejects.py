"""Keeps aside the records that cannot be listings, for the last few runs that had any."""

import json
from collections.abc import Sequence

from collector.collect.listings.prepare import Rejected
from collector.model import rawjson
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.secrets import Secrets
from collector.model.text import digest
from collector.runtime.failures import safe_message

_FORMAT = 1
_RUNS_KEPT = 10
# Which files each of those runs met, the latest first. A file is named by its content, so runs share them.
_INDEX = "runs.json"


def rejects_folder(source_id: str) -> str:
    return f"rejects/{source_id}"


def rejects_file(source_id: str, rejects: Sequence[Rejected], secrets: Secrets) -> tuple[str, bytes]:
    """The key and content of the file for one page's rejects."""
    lines = []
    for raw, reason, *_ in rejects:
        text = secrets.redact(raw.decode("utf-8", "surrogateescape"))
        lines.append(
            rawjson.encode({"format": _FORMAT, "reason": safe_message(reason, secrets), "raw": text})
        )
    content = b"\n".join([*lines, b""])
    return f"{rejects_folder(source_id)}/{digest(content)}.jsonl", content


def delete_older_rejects(archive: Archive, source_id: str, keys: Sequence[str], deadline: Deadline) -> None:
    """Enters a run's files in the index, and deletes those that none of the last runs has met."""
    folder = rejects_folder(source_id)
    try:
        before = [list(run) for run in json.loads(archive.get(f"{folder}/{_INDEX}") or b"")["runs"]]
    except (ValueError, KeyError, TypeError):
        before = []
    runs = [sorted({key.removeprefix(f"{folder}/") for key in keys}), *before][:_RUNS_KEPT]
    if runs == before:
        return
    archive.put(f"{folder}/{_INDEX}", rawjson.encode({"format": _FORMAT, "runs": runs}))
    kept = {_INDEX, *(name for run in runs for name in run)}
    for name in archive.names(folder) if len(runs) == _RUNS_KEPT else ():
        if name not in kept and not deadline.expired:
            archive.delete(f"{folder}/{name}")
