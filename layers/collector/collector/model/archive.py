"""Files kept beside the listings: an S3 bucket, or the local store's folder."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from collector.model.errors import StoreError

_KEY = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)+", re.ASCII)


FILE_FORMAT = 1
# Holds the web page's signing key, so it never leaves its store.
SIGN_IN_KEY = "web/sign-in"

_File = TypeVar("_File", bound="VersionedFile")


class VersionedFile(msgspec.Struct, kw_only=True):
    """The base of the files that Collector writes for itself. `read_file` reads one."""

    format: int = FILE_FORMAT


class Tagged(NamedTuple):
    """A file as it was read."""

    data: bytes
    # The store's own name for this version.
    tag: str


class Archive(Protocol):
    """A store of files by key. Only `put` and `get` are offered to users' connectors."""

    def put(self, key: str, data: bytes) -> None:
        """Writes a file whole or not at all, replacing any of that name."""

    def get(self, key: str) -> bytes | None:
        """The file, or None if there is none."""

    def get_tagged(self, key: str) -> Tagged | None:
        """The file as `swap` needs to have seen it, or None if there is none."""

    def swap(self, key: str, seen: Tagged | None, data: bytes) -> bool:
        """Like `put`, if the file is still as it was `seen`. Atomic against other swaps, not against puts.

        After False, read again: a store whose reply was lost may have refused its own repeated write.
        """

    def location(self, key: str) -> str:
        """The path or URL at which a person finds a file or folder."""

    def names(self, folder: str) -> list[str]:
        """What is directly in a folder, files and folders alike, in order."""

    def checksums(self) -> Iterator[tuple[str, str]]:
        """Every file's key, with a checksum that two archives share only if the content is the same."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such file."""

    def clear(self, folder: str) -> None:
        """Deletes every file under a folder, as "work/acme"."""


def is_key(key: str) -> bool:
    """Whether it means the same on S3 and on disk, and stays inside the archive."""
    return _KEY.fullmatch(key) is not None


def checked_key(key: str) -> str:
    if not is_key(key):
        raise ValueError(f'"{key}" is not an archive key. Use a folder and a name, as "acme/2026-01-31.json"')
    return key


def checked_folder(folder: str) -> str:
    return checked_key(f"{folder}/any").removesuffix("/any")


def work_folder(source_id: str) -> str:
    """For what a connector needs only in order to resume. Losing it costs refetching, and nothing else."""
    return f"work/{source_id}"


def update_file(archive: Archive, key: str, change: Callable[[bytes | None], bytes | None]) -> bool:
    """Replaces a file by compare-and-swap, and says whether it did. `change` gives None to leave it."""
    while True:
        seen = archive.get_tagged(key)
        if (data := change(seen.data if seen else None)) is None:
            return False
        if archive.swap(key, seen, data):
            return True


def read_file(
    data: bytes | None, kind: type[_File], decode: Callable[..., Any] = msgspec.msgpack.decode
) -> _File | None:
    """None if there is no file, or it is damaged. Raises StoreError if a later release wrote it."""
    try:
        if data and (found := decode(data, type=VersionedFile).format) > FILE_FORMAT:
            raise StoreError(f"a file of the store is in format {found}, which is newer. Upgrade Collector")
        return decode(data, type=kind) if data else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
