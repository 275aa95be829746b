"""The one list of what a source owns beside its listings and its state, and the erasing of it.

A purge, a reset, an erasure that a source demands and a copy all go by `OWNED`. Whatever else comes to be
stored about a source or its listings needs a line there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass

import msgspec

from collector.collect.health.replies import reply_key
from collector.collect.ids.aliases import aliases_key
from collector.collect.listings.rejects import rejects_folder
from collector.collect.removals.pass_files import passes_folder
from collector.model.archive import work_folder
from collector.model.journal import Journal
from collector.model.listing import item_key
from collector.stores.absences import entry_key
from collector.stores.details import details_folder, details_key
from collector.stores.invalidations import discard_indexes
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Store


@dataclass
class Owned(ABC):
    """One kind of thing that a store keeps for a source."""

    _: KW_ONLY
    # It means something only beside the source's cursor, so a reset erases it.
    is_progress: bool = False
    # Erasing some listings leaves it as it is.
    outlives_listings: bool = False

    @abstractmethod
    def clear(self, store: Store, source_id: str) -> None:
        """Erases all of it."""

    def erase(self, store: Store, source_id: str, item_ids: Collection[str]) -> None:
        """Erases these listings from it. Where they cannot be told from the rest, all of it goes."""
        self.clear(store, source_id)


@dataclass
class _Folder(Owned):
    """A folder of the archive. With `file_of`, it has a file for each listing."""

    path_of: Callable[[str], str]
    file_of: Callable[[str, str], str] | None = None

    def clear(self, store: Store, source_id: str) -> None:
        store.archive.clear(self.path_of(source_id))

    def erase(self, store: Store, source_id: str, item_ids: Collection[str]) -> None:
        if self.file_of is None:
            self.clear(store, source_id)
            return
        for item_id in item_ids:
            store.archive.delete(self.file_of(source_id, item_id))


@dataclass
class _Whole(Owned):
    """A single file or row, and the call that empties it."""

    empty: Callable[[Store, str], None]

    def clear(self, store: Store, source_id: str) -> None:
        self.empty(store, source_id)


class _Mention(msgspec.Struct):
    """What the value of an entry has if it names a listing."""

    source_id: str
    key: str = ""


@dataclass
class _Entries(Owned):
    """The entries under a path, one for each listing, by `entry_key`."""

    path: str
    is_by_people: bool = False

    def clear(self, store: Store, source_id: str) -> None:
        self._keyspace(store, source_id).clear()

    def erase(self, store: Store, source_id: str, item_ids: Collection[str]) -> None:
        self._keyspace(store, source_id).delete(entry_key(item_key(item_id)) for item_id in item_ids)

    def _keyspace(self, store: Store, source_id: str) -> Keyspace[_Mention]:
        return Keyspace(store.entries, self.path.format(source=source_id), _Mention)


class _Mentions(_Entries):
    """The entries under a path whose values name a source and a listing. Sources may share the path."""

    def clear(self, store: Store, source_id: str) -> None:
        self._keyspace(store, source_id).delete_where(lambda each: each.source_id == source_id)

    def erase(self, store: Store, source_id: str, item_ids: Collection[str]) -> None:
        keys = set(map(item_key, item_ids))
        self._keyspace(store, source_id).delete_where(lambda x: x.source_id == source_id and x.key in keys)


def _empty_the_reply(store: Store, source_id: str) -> None:
    """Empties the last failed reply, since a deployed function may write that file but not delete it."""
    if store.archive.get(key := reply_key(source_id)):
        store.archive.put(key, b"")


OWNED: tuple[Owned, ...] = (
    # Earlier releases kept copies of long files there, so it may hold any listing.
    _Folder(work_folder, is_progress=True),
    _Folder(passes_folder, is_progress=True, outlives_listings=True),
    _Folder(details_folder, details_key),
    _Folder(rejects_folder),
    _Entries("out_of_view/{source}"),
    _Entries("marks/{source}", is_by_people=True),
    _Entries("purged/{source}", is_progress=True, outlives_listings=True),
    # In the order in which an item moves on, so that none slips past.
    _Mentions("waiting/detail/{source}"),
    _Mentions("waiting/links/{source}"),
    _Mentions("waiting/alerts"),
    _Mentions("waiting/channel"),
    _Mentions("ended"),
    _Mentions("sent"),
    _Entries("mend/{source}", outlives_listings=True),
    _Whole(lambda store, source_id: store.archive.delete(aliases_key(source_id))),
    _Whole(_empty_the_reply),
    _Whole(lambda store, source_id: store.inventories.put(source_id, b"")),
    _Whole(lambda store, source_id: store.journals.put(source_id, Journal()), outlives_listings=True),
    # Last, or an index could be built again from what is still to be erased.
    _Whole(lambda store, source_id: discard_indexes(store)),
)


def erase_traces(store: Store, source_id: str, item_ids: Collection[str]) -> None:
    """Erases all that is kept about these listings, but for their versions."""
    for owned in OWNED:
        if not owned.outlives_listings:
            owned.erase(store, source_id, item_ids)


def erase_progress(store: Store, source_id: str) -> None:
    """Erases all that goes with the source's cursor."""
    for owned in OWNED:
        if owned.is_progress:
            owned.clear(store, source_id)


def erase_owned(store: Store, source_id: str) -> None:
    """Erases all that the source owns."""
    for owned in OWNED:
        owned.clear(store, source_id)


def progress_folders(source_id: str) -> tuple[str, ...]:
    """The prefixes of the archive's files that go with the source's cursor."""
    return tuple(f"{x.path_of(source_id)}/" for x in OWNED if isinstance(x, _Folder) and x.is_progress)


def own_entries(source_id: str) -> list[str]:
    """The prefixes of the entries that this source's runs alone write."""
    paths = (owned.path for owned in OWNED if isinstance(owned, _Entries) and not owned.is_by_people)
    return [f"{path.format(source=source_id)}/" for path in paths if "{source}" in path]
