"""Where an index lies: in a store's own folder, or for a stack in the user's cache."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from collector.model.errors import StoreError
from collector.model.text import digest
from collector.stores.invalidations import INDEX_FOLDER
from collector.stores.protocols import Store


def folder_for(store: Store) -> Path:
    location = store.archive.location(INDEX_FOLDER)
    if not location.startswith("s3://"):
        return Path(location)
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path raises
    return Path(cache, "collector", digest(location))


def create(store: Store, path: Path) -> None:
    """Makes an empty file that is as private as the store, unless there is one. Raises OSError."""
    if not path.parent.exists() and str(path.parent) == store.archive.location(INDEX_FOLDER):
        with suppress(StoreError):  # the archive knows how to keep its folders from other users and from git
            store.archive.put(f"{INDEX_FOLDER}/README", b"This folder can be deleted at any time.\n")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_shared = path.parent.stat().st_mode & stat.S_ISGID
    path.touch(mode=0o660 if is_shared else 0o600)


def delete_cached_index(store: Store) -> None:
    """Deletes this machine's index of a stack at once.

    Other machines delete theirs when they next open it.
    """
    shutil.rmtree(folder_for(store), ignore_errors=True)
