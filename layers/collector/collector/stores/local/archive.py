"""The archive in a folder."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from collector.model.archive import checked_folder, checked_key
from collector.model.errors import StoreError


class FolderArchive:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, data: bytes) -> None:
        path = self._root / checked_key(key)
        staged = path.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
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

    def get(self, key: str) -> bytes | None:
        path = self._root / checked_key(key)
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"could not read {path}: {error.strerror}") from error

    def names(self, folder: str) -> list[str]:
        path = self._root / checked_folder(folder)
        try:
            return sorted(entry.name for entry in path.iterdir() if not entry.name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise StoreError(f"could not read {path}: {error.strerror}") from error

    def delete(self, key: str) -> None:
        path = self._root / checked_key(key)
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"could not delete {path}: {error.strerror}") from error

    def clear(self, folder: str) -> None:
        path = self._root / checked_key(folder)
        try:
            shutil.rmtree(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise StoreError(f"could not delete {path}: {error.strerror}") from error
