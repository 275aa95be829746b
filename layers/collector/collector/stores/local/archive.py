"""The archive in a folder."""

import hashlib
import os
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from collector.model.archive import Tagged, checked_folder, checked_key, is_key
from collector.model.errors import StoreError
from collector.stores.local.folder import make_private

T = TypeVar("T")

_LOCK_SECONDS = 30


class FolderArchive:
    """The archive's files under a folder, each replaced in one step."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, data: bytes) -> None:
        try:
            self._write(key, data, through=f".{secrets.token_hex(8)}.tmp")
        except StoreError as error:
            if not isinstance(error.__cause__, FileNotFoundError):
                raise
            # Another process has cleared up, and could not tell this file from a dead process's.
            self._write(key, data, through=f".{secrets.token_hex(8)}.tmp")

    def get(self, key: str) -> bytes | None:
        return self._read(key, lambda file: file.read())

    def get_tagged(self, key: str) -> Tagged | None:
        return self._read(key, _tagged)

    def swap(self, key: str, seen: Tagged | None, data: bytes) -> bool:
        with self._one_swap_at_a_time():
            if self.get_tagged(key) != seen:
                return False
            # The lock allows a fixed name, so the next swap clears away what a killed one left.
            self._write(key, data, through=".swap.tmp")
            return True

    def location(self, key: str) -> str:
        return str((self._root / checked_key(key)).absolute())

    def names(self, folder: str) -> list[str]:
        path = self._root / checked_folder(folder)
        with _errors("read", path), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in path.iterdir() if not entry.name.startswith("."))
        return []

    def checksums(self) -> Iterator[tuple[str, str]]:
        for key in filter(is_key, self._paths_under(self._root)):
            if checksum := self._read(key, _md5):  # or it has just been deleted
                yield key, checksum

    def _paths_under(self, folder: Path) -> Iterator[str]:
        """Follows a link to a folder only at the top, where one can put a kind of file on another disk."""
        entries: list[Path] = []
        with _errors("read", folder), suppress(FileNotFoundError):
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        for entry in entries:
            if entry.is_file():
                yield entry.relative_to(self._root).as_posix()
            elif entry.is_dir() and (folder == self._root or not entry.is_symlink()):
                yield from self._paths_under(entry)

    def delete(self, key: str) -> None:
        with _errors("delete", path := self._root / checked_key(key)):
            path.unlink(missing_ok=True)

    def clear(self, folder: str) -> None:
        with _errors("delete", path := self._root / checked_key(folder)), suppress(FileNotFoundError):
            shutil.rmtree(path)

    def clear_temporary_files(self) -> None:
        """Deletes what a process that was killed in `put` has left."""
        with suppress(OSError):
            for path in self._root.rglob(f".{'[0-9a-f]' * 16}.tmp"):  # the folder may hold a user's files too
                path.unlink(missing_ok=True)

    def _read(self, key: str, read: Callable[[BinaryIO], T]) -> T | None:
        path = self._root / checked_key(key)
        with _errors("read", path), suppress(FileNotFoundError), path.open("rb") as file:
            return read(file)
        return None

    def _write(self, key: str, data: bytes, *, through: str) -> None:
        path = self._root / checked_key(key)
        staged = path.with_name(through)
        try:
            top = self._root / key.partition("/")[0]
            if not (top.exists() or make_private(self._root)):
                make_private(top)
            path.parent.mkdir(parents=True, exist_ok=True)
            with staged.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            staged.replace(path)
        except OSError as error:
            with suppress(OSError):
                staged.unlink()
            raise StoreError(f"could not write {path}: {error.strerror}") from error

    @contextmanager
    def _one_swap_at_a_time(self) -> Iterator[None]:
        """SQLite takes the lock because it can on every platform. The system frees a dead process's."""
        path = self._root / ".swap.lock"
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)) as lock:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
                yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"could not lock {path}: {error}") from error


@contextmanager
def _errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"could not {verb} {path}: {error.strerror}") from error


def _md5(file: BinaryIO) -> str:
    return hashlib.md5(file.read(), usedforsecurity=False).hexdigest()


def _tagged(file: BinaryIO) -> Tagged:
    """`swap` compares the content too. The tag tells a file from an earlier one with the same."""
    facts = os.fstat(file.fileno())
    return Tagged(file.read(), f"{facts.st_ino:x}-{facts.st_mtime_ns:x}")
