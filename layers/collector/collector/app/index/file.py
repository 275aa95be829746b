"""An index's file: where it lies, opening it, bringing it up to date, and keeping it in the archive."""

import gzip
import io
import os
import shutil
import sqlite3
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Self

from collector.app.index.refresh import Progress, Refresh, progress_in
from collector.app.index.schema import SCHEMA
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import StoreError
from collector.model.text import digest
from collector.model.times import Clock, utc_now
from collector.model.version import VERSION
from collector.stores.invalidations import INDEX_FOLDER, generation_of
from collector.stores.local.database import BUSY_SECONDS, is_busy
from collector.stores.protocols import Store

_COPY = f"{INDEX_FOLDER}/copy.gz"
_SECONDS_IN_A_TRANSACTION = 1.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_TRIES = 3
# What a file's `user_version` is once it has tables, and once a refresh has come to its end.
_CREATED, _BUILT = 1, 2


class Index:
    """A store's index. Threads and processes may share it, and each use opens the file anew.

    Call `refresh` before a query, which otherwise answers as of the last one.
    """

    def __init__(self, store: Store, folder: Path | None = None, clock: Clock = utc_now) -> None:
        self.store, self.clock, self._folder = store, clock, folder or folder_for(store)
        self._scratch: TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def refresh(
        self, deadline: Deadline | None = None, report: Callable[[Progress], None] = lambda progress: None
    ) -> Progress:
        """Reads what has changed in the store.

        If the deadline cuts it off, the next call goes on from there.
        """
        for _ in range(_TRIES - 1):
            with suppress(_Unusable):  # the file may have been deleted in the meantime, or was damaged
                return self._refresh(deadline or Deadline(), report)
        return self._refresh(deadline or Deadline(), report)

    def _refresh(self, deadline: Deadline, report: Callable[[Progress], None]) -> Progress:
        with self._connection() as database:
            steps = Refresh(database, self.store, self.clock).steps()
            while True:
                if _begin_writing(database):
                    turn = Deadline(_SECONDS_IN_A_TRANSACTION, parent=deadline)
                    is_done = not any(turn.expired for _ in steps)
                    if is_done and _state_of(database) != _BUILT:
                        database.execute(f"PRAGMA user_version = {_BUILT}")
                    database.commit()
                    if is_done:
                        return Progress("done")
                report(progress := progress_in(database))
                if deadline.expired:
                    return progress

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """The tables as they are at one moment. An index that has never been whole is first built."""
        while True:
            with self._connection() as database:
                database.execute("BEGIN")
                if _state_of(database) == _BUILT:
                    yield database
                    return
            self.refresh()

    def save(self) -> None:
        """Keeps a copy in the archive, even of a build that is under way."""
        packed = io.BytesIO()
        with self._connection() as database:
            name = Path(database.execute("PRAGMA database_list").fetchone()["file"]).name
            with self._staged(name) as staged:
                with closing(sqlite3.connect(staged)) as copy:
                    database.backup(copy)
                with staged.open("rb") as file, gzip.open(packed, "wb", compresslevel=1) as out:
                    out.write(name.encode())
                    shutil.copyfileobj(file, out)
        self.store.archive.put(_COPY, packed.getvalue())
        if name != self._name():  # something was erased in the meantime
            self.store.archive.delete(_COPY)

    def load(self) -> bool:
        """Takes the archive's copy if there is no file yet. Says whether it did."""
        name = self._name()
        if (self._folder / name).exists() or not (packed := self.store.archive.get(_COPY)):
            return False
        with suppress(OSError, EOFError, zlib.error), gzip.open(io.BytesIO(packed)) as file:
            if file.read(len(name)) == name.encode():
                with self._staged(name) as staged:
                    with staged.open("wb") as out:
                        shutil.copyfileobj(file, out)
                    (self._folder / name).hardlink_to(staged)  # which replaces no other thread's
                return True
        return False

    def _name(self) -> str:
        """The file's name, which changes with each release and each erasure."""
        return f"{digest(VERSION, *SCHEMA, generation_of(self.store.entries))}.sqlite"

    @contextmanager
    def _staged(self, name: str) -> Iterator[Path]:
        create(self.store, path := self._folder / f"{name}.{token_hex(4)}")
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def _path(self) -> Path:
        """Deletes any outdated file. Where none can be written, a temporary folder takes over."""
        name = self._name()
        try:
            for other in self._folder.glob("*.sqlite*"):
                if not other.name.startswith(name):
                    other.unlink(missing_ok=True)
            create(self.store, self._folder / name)
            if not os.access(self._folder, os.W_OK) or not os.access(self._folder / name, os.W_OK):
                raise PermissionError
        except FileNotFoundError:
            pass  # it is being deleted, and opening it will fail in a way that is tried again
        except OSError:
            self._scratch = TemporaryDirectory(prefix="collector-")
            self._folder = Path(self._scratch.name)
        return self._folder / name

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """It has no write-ahead log, which would keep a part of the index in another file."""
        path = self._path()
        try:
            with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                database.execute("PRAGMA secure_delete = ON")
                database.execute("PRAGMA cache_size = -65536")
                _create_tables(database)
                yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                path.unlink(missing_ok=True)
            raise _Unusable(f"the index {path}: {error}. Try again") from error


class _Unusable(StoreError):
    """The index's file could not be used."""


def _state_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _create_tables(database: sqlite3.Connection) -> None:
    while not _state_of(database):
        if _begin_writing(database):
            if not _state_of(database):
                for statement in (*SCHEMA, f"PRAGMA user_version = {_CREATED}"):
                    database.execute(statement)
            database.commit()


def _begin_writing(database: sqlite3.Connection) -> bool:
    """Takes the lock, or gives up after a moment so that the caller can look at its deadline."""
    database.execute(f"PRAGMA busy_timeout = {4000 * POLL_SECONDS:.0f}")
    try:
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
    database.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS:.0f}")
    return database.in_transaction


def folder_for(store: Store) -> Path:
    """The index's folder: in the store's own, or for a stack in the user's cache."""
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
