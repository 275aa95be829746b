"""Opens a local store."""

from pathlib import Path

from collector.model.errors import StoreError
from collector.stores.local.archive import FolderArchive
from collector.stores.local.database import BUSY_SECONDS, Database
from collector.stores.local.entries import SqliteEntries
from collector.stores.local.folder import DATABASE_NAME, make_private
from collector.stores.local.listings import SqliteListings
from collector.stores.local.liveness import Liveness
from collector.stores.local.sources import SqliteInventories, SqliteJournals, SqliteSources, SqliteStates
from collector.stores.protocols import Store


def is_local_store(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def open_local_store(folder: Path, *, patience: float = BUSY_SECONDS, read_only: bool = False) -> Store:
    """Creates it if it is not there. `patience` is how long to wait for another writer."""
    is_new = not is_local_store(folder)
    try:
        if not read_only:
            make_private(folder)
    except OSError as error:
        raise StoreError(f"could not use {folder} as the store's folder: {error.strerror}") from error
    database = Database(folder / DATABASE_NAME, min(patience, BUSY_SECONDS), read_only=read_only)
    if is_new and not read_only:  # in a folder that holds other things, it is the file that must be private
        make_private(folder)
    archive = FolderArchive(folder)
    liveness = Liveness(folder / ".runners", after_a_death=archive.clear_temporary_files)

    def close() -> None:
        database.close()
        liveness.close()

    return Store(
        sources=SqliteSources(database),
        states=SqliteStates(database, liveness),
        journals=SqliteJournals(database),
        inventories=SqliteInventories(database),
        entries=SqliteEntries(database),
        listings=SqliteListings(database),
        archive=archive,
        close=close,
    )
