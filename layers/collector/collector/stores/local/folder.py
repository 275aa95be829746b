"""A local store's folder: which of its files are the store's, and keeping them from other users and git."""

import os
import stat
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

DATABASE_NAME = "collector.sqlite"

_FILES = (f"{DATABASE_NAME}*", ".runners", ".swap.lock")
_ARCHIVE_FOLDERS = (
    *("details", "files", "followups", "passes", "payloads", "postcodes"),
    *("raw-csv", "rejects", "replies", "snapshots", "work"),
)
_NOBODYS = (".gitignore", ".DS_Store", "lost+found")
_IGNORE_ALL = "# Collector's store.\n*\n"


def make_private(folder: Path) -> bool:
    """Creates the folder if need be, and says whether it is the store's alone. Raises OSError.

    If it holds other things too, only the database is hidden. One that is read-only is left as it is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    is_own = _is_the_stores_alone(folder)
    if folder.stat().st_mode & stat.S_IWUSR:
        for path in [folder] if is_own else folder.glob(_FILES[0]):
            with suppress(OSError):  # it may be another user's
                mode = path.stat().st_mode
                # With the set-group-ID bit, someone has shared it with the group on purpose.
                path.chmod(mode & ~(0o007 if folder.stat().st_mode & stat.S_ISGID else 0o077))
        with suppress(OSError), (folder / ".gitignore").open("x") as file:
            file.write(_IGNORE_ALL if is_own else "".join(f"/{name}\n" for name in _FILES))
    return is_own


def belongs_to_store(path: Path, folder: Path) -> bool:
    """Whether a file, which need not exist yet, is or would be taken for a part of the store."""
    folder, path = Path(os.path.realpath(folder)), Path(os.path.realpath(path))
    # One of the archive's folders may be a link to another disk.
    homes = {Path(os.path.realpath(folder / name)) for name in _ARCHIVE_FOLDERS}
    if not homes.isdisjoint(path.parents):
        return True
    top, *inner = path.relative_to(folder).parts if folder in path.parents else ("",)
    return _is_a_stores_name(top) or top == ".gitignore" or (bool(inner) and _is_the_stores_alone(folder))


def _is_the_stores_alone(folder: Path) -> bool:
    """Never the working or the home folder, which may be empty today and full tomorrow."""
    if os.path.realpath(folder) in map(os.path.realpath, (".", os.path.expanduser("~"))):  # noqa: PTH111
        return False
    with suppress(OSError, UnicodeError):
        if folder.name == ".collector" or (folder / ".gitignore").read_text() == _IGNORE_ALL:
            return True
    with suppress(OSError):
        return all(_is_a_stores_name(path.name) or path.name in _NOBODYS for path in folder.iterdir())
    return False


def _is_a_stores_name(name: str) -> bool:
    return any(fnmatch(name.lower(), pattern) for pattern in (*_FILES, *_ARCHIVE_FOLDERS))
