"""How a writer tells every index, on any machine, of a change that the change feed does not show.

It notes the listings in a log of entries. An erasure instead starts a new generation, and an index of an
earlier one is deleted before anything is read from it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice, takewhile
from secrets import token_hex
from typing import TypeVar

import msgspec

from collector.model.archive import work_folder
from collector.model.batches import batched
from collector.model.text import digest
from collector.model.times import format_time, utc_now
from collector.stores.keyspace import BATCH, Keyspace
from collector.stores.protocols import Entries, Store

T = TypeVar("T")

# No source can have this name.
INDEX_FOLDER = work_folder("_index")
# An index that has not looked for so long reads everything again.
KEPT_FOR = timedelta(days=30)
_GENERATION = "index/generation"


class Invalidation(msgspec.Struct, frozen=True):
    """Some of a source's listings, by `entry_key`, which an index is to read again."""

    source_id: str
    listings: list[str]


class WatchedKeyspace(Keyspace[T]):
    """A source's entries by `entry_key`, of which every write invalidates its listing."""

    def __init__(self, entries: Entries, path: str, source_id: str, kind: type[T]) -> None:
        super().__init__(entries, f"{path}/{source_id}", kind)
        self._source_id = source_id

    def put(self, values: Mapping[str, T]) -> None:
        super().put(values)
        invalidate(self._entries, self._source_id, values)

    def update(self, key: str, change: Callable[[T | None], T]) -> None:
        super().update(key, change)
        invalidate(self._entries, self._source_id, [key])

    def delete(self, keys: Iterable[str]) -> None:
        super().delete(keys := list(keys))
        invalidate(self._entries, self._source_id, keys)


def invalidate(entries: Entries, source_id: str, entry_keys: Iterable[str]) -> None:
    """Notes that these listings have changed. It follows the change, or an index could read too soon."""
    log = _log(entries)
    for batch in batched(entry_keys, BATCH):
        log.put({f"{format_time(utc_now())}/{token_hex(4)}": Invalidation(source_id, batch)})
        if digest(*batch).startswith("0"):  # one write in 16 clears up for the others
            oldest, names = format_time(utc_now() - KEPT_FOR), (name for name, _ in islice(log.scan(), 64))
            log.delete(takewhile(oldest.__gt__, names))


def invalidations_since(entries: Entries, since: datetime) -> Iterator[tuple[str, Invalidation]]:
    """Each with its name, which starts with its time."""
    return _log(entries).scan(after=format_time(since))


def generation_of(entries: Entries) -> bytes:
    return entries.get([_GENERATION]).get(_GENERATION, b"")


def discard_indexes(store: Store) -> None:
    """Deletes the index and its copy from the archive, and makes any other unusable."""
    _log(store.entries).clear()
    store.entries.put({_GENERATION: msgspec.json.encode(token_hex(8))})
    store.archive.clear(INDEX_FOLDER)


def _log(entries: Entries) -> Keyspace[Invalidation]:
    return Keyspace(entries, "index/stale", Invalidation)
