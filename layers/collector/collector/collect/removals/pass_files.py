"""Removal tracking's files. Each is named by epoch and content, so a late runner replaces none."""

from typing import TypeVar

import msgspec

from collector.model.archive import Archive, VersionedFile, read_file
from collector.model.text import digest

F = TypeVar("F", bound=VersionedFile)


def passes_folder(source_id: str) -> str:
    return f"passes/{source_id}"


def content_of(name: str | None) -> str | None:
    """The part of a file's name that does not depend on who wrote it."""
    return name and name.partition("-")[2]


class PassFiles:
    """One source's files, as one run reads and writes them."""

    def __init__(self, archive: Archive, source_id: str, epoch: int) -> None:
        self._archive = archive
        self._folder = passes_folder(source_id)
        self._epoch = epoch
        self._are_in_use = False

    def save(self, content: VersionedFile) -> str:
        data = msgspec.msgpack.encode(content)
        name = f"{self._epoch}-{digest(data, length=8)}"
        self._archive.put(f"{self._folder}/{name}", data)
        self._are_in_use = True
        return name

    def load(self, name: str, kind: type[F]) -> F | None:
        """None if it is lost or unreadable, which only ever delays a removal."""
        self._are_in_use = True
        return read_file(self._archive.get(f"{self._folder}/{name}"), kind)

    def delete(self, name: str) -> None:
        self._archive.delete(f"{self._folder}/{name}")

    def delete_all_but(self, kept: str | None) -> None:
        """Clears up after a pass that used files, but leaves those of any runner that has come since."""
        for name in self._archive.names(self._folder) if self._are_in_use else ():
            epoch = name.partition("-")[0]
            if name != kept and epoch.isdecimal() and int(epoch) <= self._epoch:
                self.delete(name)
