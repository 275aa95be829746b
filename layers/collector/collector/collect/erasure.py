"""Erases what is kept about listings beside their versions."""

from collections.abc import Collection

import msgspec

from collector.model.listing import item_key
from collector.stores.absences import entry_key, out_of_view
from collector.stores.details import details_folder, details_key
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Store

# The entries of all sources whose values name a listing: the outbox's items, and what alerts have sent.
_MENTIONS = ("waiting", "ended", "sent")


class _Mention(msgspec.Struct):
    """What all of those values have."""

    source_id: str
    key: str = ""


def erase_mentions(store: Store, source_id: str, item_ids: Collection[str] | None) -> None:
    """Erases all that names these listings, or with no ids any of a source's."""
    keys, hidden = set(map(item_key, item_ids or ())), out_of_view(store.entries, source_id)
    if item_ids is None:
        store.archive.clear(details_folder(source_id))
        hidden.clear()
    for item_id in item_ids or ():
        store.archive.delete(details_key(source_id, item_id))
    hidden.delete(map(entry_key, keys))
    for path in _MENTIONS:
        Keyspace(store.entries, path, _Mention).delete_where(
            lambda each: each.source_id == source_id and (item_ids is None or each.key in keys)
        )
