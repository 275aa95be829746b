"""The entries that say which of a source's listings are out of view, and which were purged."""

from datetime import datetime

import msgspec

from collector.model.text import digest
from collector.stores.invalidations import WatchedKeyspace
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Entries


class OutOfView(msgspec.Struct, frozen=True, omit_defaults=True):
    """A listing that its source no longer shows, and that may still be to let."""

    source_id: str
    key: str
    since: datetime
    # The search was edited, so that not even a whole pass says anything of it.
    is_filtered_out: bool = False


def entry_key(key: str) -> str:
    """What stands for a listing's key in an entry's. It is short, and tells nothing of the id."""
    return digest(key, length=32)


def out_of_view(entries: Entries, source_id: str) -> Keyspace[OutOfView]:
    """By `entry_key`."""
    return WatchedKeyspace(entries, "out_of_view", source_id, OutOfView)


def purged(entries: Entries, source_id: str) -> Keyspace[datetime]:
    """When each listing was purged by its id, by `entry_key`."""
    return Keyspace(entries, f"purged/{source_id}", datetime)
