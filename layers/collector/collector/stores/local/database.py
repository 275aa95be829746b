"""The SQLite file and its schema, behind one connection that threads use one at a time."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import StoreError
from collector.stores.formats import FORMAT, OLDEST_FORMAT, check_format

BUSY_SECONDS = 30.0
_READER_MILLISECONDS = 3000

# The statements that bring a file from each format to the next. A new file takes them all, and a reader
# needs none of those after the oldest format.
_FORMAT_2 = (
    """CREATE TABLE sources (
        source_id TEXT PRIMARY KEY, connector TEXT NOT NULL, enabled INTEGER NOT NULL, options TEXT NOT NULL
    )""",
    """CREATE TABLE source_state (
        source_id TEXT PRIMARY KEY, revision TEXT NOT NULL, next_run_at TEXT, state TEXT NOT NULL
    )""",
    "CREATE INDEX due ON source_state (next_run_at, source_id) WHERE next_run_at IS NOT NULL",
    """CREATE TABLE listings_raw (
        source_id TEXT NOT NULL, source_item_id TEXT NOT NULL, full_id BLOB, url TEXT,
        first_seen_at TEXT NOT NULL, at TEXT NOT NULL, version INTEGER NOT NULL, type TEXT NOT NULL,
        event_id TEXT NOT NULL, backfill INTEGER NOT NULL, epoch INTEGER NOT NULL,
        media_type TEXT NOT NULL, fields BLOB, raw BLOB NOT NULL, diff BLOB,
        PRIMARY KEY (source_id, source_item_id)
    )""",
    "CREATE TABLE listing_history AS SELECT * FROM listings_raw LIMIT 0",
    "CREATE UNIQUE INDEX versions ON listing_history (source_id, source_item_id, version)",
    "CREATE TABLE source_journal (source_id TEXT PRIMARY KEY, journal BLOB NOT NULL)",
)
_FORMAT_3 = (
    "CREATE INDEX written ON listings_raw (source_id, at, source_item_id)",
    "CREATE INDEX history_written ON listing_history (source_id, at, source_item_id, version)",
    "CREATE TABLE source_inventory (source_id TEXT PRIMARY KEY, listings BLOB NOT NULL)",
)
_ENTRIES = "TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID"
_FORMAT_4 = (f"CREATE {_ENTRIES}",)
_MIGRATIONS = {2: _FORMAT_2, 3: _FORMAT_3, 4: _FORMAT_4}


class _StoreErrors:
    """Raises SQLite's errors as StoreError. It is a class since a generator would cost as much as a query."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, sqlite3.Error):
            raise StoreError(f"{self._path}: {error}") from error


class Database:
    """A connection to the file, which is created or migrated as it is opened, unless it is `read_only`."""

    def __init__(self, path: Path, busy_seconds: float, *, read_only: bool = False) -> None:
        self._busy_seconds, self._path = busy_seconds, path
        self._log = path.with_name(f"{path.name}-wal")
        self._lock, self._errors = threading.RLock(), _StoreErrors(path)
        self._scratch: TemporaryDirectory[str] | None = None
        # How the file looked when SQLite was told that it cannot change.
        self._frozen_as: object = None
        if read_only or not self._opens(path.resolve().as_uri(), read_only=False):
            self._open_read_only()

    def _opens(self, uri: str, *, read_only: bool) -> bool:
        """Opens the file, or returns False if that would take a write which is not allowed."""
        try:
            self._open(uri, read_only=read_only)
        except StoreError as error:
            code = getattr(error.__cause__, "sqlite_errorname", "")
            if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")) and self._path.is_file():
                return False
            raise
        return True

    def _open(self, uri: str, *, read_only: bool) -> None:
        with self._errors:
            self._connection = sqlite3.connect(
                uri, timeout=self._busy_seconds, isolation_level=None, check_same_thread=False, uri=True
            )
            self._connection.row_factory = sqlite3.Row
        try:
            if read_only and self._format() < FORMAT:  # an empty one stands in for what the file lacks
                self.query(f"CREATE TEMP {_ENTRIES}")
            self.query(f"PRAGMA query_only = {read_only}")
            if (found := self._format()) == 0 and not read_only:
                self._create()
            if found == 0 or (OLDEST_FORMAT <= found < FORMAT and not read_only):
                self._migrate()
            check_format(self._format(), str(self._path))
            # A power cut can lose the latest commits, but only in order: never a page before its cursor.
            self.query("PRAGMA synchronous = NORMAL")
            # Or what is purged would linger in the file's free space.
            self.query("PRAGMA secure_delete = ON")
        except StoreError:
            self._connection.close()
            raise

    def _open_read_only(self) -> None:
        """Even to read, SQLite must write beside a file, unless it is told that the file cannot change.

        It then passes over the log. So a file with a log is read from a copy.
        """
        uri, self._frozen_as = self._path.resolve().as_uri(), None
        if self._opens(uri, read_only=True):
            return
        stamp, has_a_log = self._stamp(), self._log.exists() and self._log.stat().st_size > 0
        if not has_a_log and self._opens(f"{uri}?immutable=1", read_only=True):
            self._frozen_as = stamp
            return
        self._scratch = TemporaryDirectory(prefix="collector-")
        try:
            for file in [self._path, self._log] if has_a_log else [self._path]:
                shutil.copyfile(file, Path(self._scratch.name, file.name))
        except OSError as error:
            raise StoreError(f"could not read {self._path}: {error.strerror}") from error
        self._open(Path(self._scratch.name, self._path.name).as_uri(), read_only=False)
        self.query("PRAGMA query_only = ON")

    def _reopen_if_changed(self) -> None:
        """Opens a frozen file again if someone has written it, or SQLite would show it as it was."""
        if self._frozen_as and self._frozen_as != self._stamp():
            self._connection.close()
            self._open_read_only()

    def _stamp(self) -> object:
        with suppress(OSError):
            facts = self._path.stat()
            return facts.st_mtime_ns, facts.st_size, self._log.exists()
        return None

    def close(self) -> None:
        # A run that was given up on may still be waiting for another process's lock.
        if self._lock.acquire(timeout=POLL_SECONDS):
            self._connection.close()
            self._lock.release()
        if self._scratch:
            self._scratch.cleanup()

    def empty_the_log(self) -> bool:
        """The log holds pages as they were. Says whether it is empty, which an open read prevents."""
        with self._lock, self._errors:
            self._connection.execute(f"PRAGMA busy_timeout = {_READER_MILLISECONDS}")
            try:
                return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._connection.execute(f"PRAGMA busy_timeout = {round(self._busy_seconds * 1000)}")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with self._lock, self._errors:
            self._reopen_if_changed()
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def reading(self, sql: str, parameters: Sequence[Any]) -> Iterator[Iterator[sqlite3.Row]]:
        """Streams more rows than memory should hold. It blocks other threads, so take them at once."""
        with self._lock, self._errors:
            self._reopen_if_changed()
            with closing(self._connection.execute(sql, parameters)) as rows:
                yield rows

    def write(self, sql: str, parameters: Sequence[Any] | dict[str, Any]) -> int:
        """One statement, which is its own transaction. Says how many rows it changed."""
        with self._lock, self._errors:
            return self._connection.execute(sql, parameters).rowcount

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def _format(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _create(self) -> None:
        # Only one listing of 2 KB fits the default page, which would leave the file half empty.
        self.query("PRAGMA page_size = 16384")
        # Changing the journal mode does not wait for other processes as other statements do.
        patience = Deadline(self._busy_seconds)
        while not self._try_write_ahead_log(patience):
            time.sleep(POLL_SECONDS)

    def _migrate(self) -> None:
        with self.transaction() as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            for number in range(max(found + 1, OLDEST_FORMAT), FORMAT + 1):
                for statement in (*_MIGRATIONS[number], f"PRAGMA user_version = {number}"):
                    connection.execute(statement)

    def _try_write_ahead_log(self, patience: Deadline) -> bool:
        with self._errors:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if not is_busy(error) or patience.expired:
                    raise
                return False
        return True


def is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorname.startswith("SQLITE_BUSY")
