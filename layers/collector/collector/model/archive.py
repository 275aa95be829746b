"""Files kept beside the listings: an S3 bucket, or the local store's folder."""

import re
from typing import Protocol

_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)+", re.ASCII)


class Archive(Protocol):
    def put(self, key: str, data: bytes) -> None:
        """Writes a file whole or not at all, replacing any of that name."""

    def get(self, key: str) -> bytes | None:
        """The file, or None if there is none."""

    def names(self, folder: str) -> list[str]:
        """What is directly in a folder, files and folders alike, in order."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such file."""

    def clear(self, folder: str) -> None:
        """Deletes every file under a folder, as "work/acme"."""


def checked_key(key: str) -> str:
    """Admits only keys that mean the same on S3 and on disk, and that stay inside the archive."""
    if not _KEY.fullmatch(key):
        raise ValueError(f'"{key}" is not an archive key. Use a folder and a name, as "acme/2026-01-31.json"')
    return key


def checked_folder(folder: str) -> str:
    return checked_key(f"{folder}/any").removesuffix("/any")


def work_folder(source_id: str) -> str:
    """For what a connector needs only in order to resume. Losing it costs refetching, and nothing else."""
    return f"work/{source_id}"
