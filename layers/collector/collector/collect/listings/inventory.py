"""A source's inventory: the listings that its last poll found stored, which the next need not look up."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from math import ceil

import msgspec

from collector.config.definition import Definition
from collector.model.errors import StoreError
from collector.model.listing import item_key
from collector.model.page import Accepted
from collector.model.state import SourceState
from collector.model.text import digest
from collector.stores.protocols import Inventories

_MOST_LISTINGS = 2000
# On DynamoDB, writing a kilobyte costs as much as this many lookups.
_LOOKUPS_TO_A_KILOBYTE = 10


class Inventory:
    """One run's use of the last inventory, and its making of the next.

    It holds whole keys, so no two listings can be confused. Only the one that the state names is believed,
    and the state forgets that name before any stored listing is changed or erased.
    """

    def __init__(self, inventories: Inventories, definition: Definition, state: SourceState) -> None:
        self._inventories, self._source = inventories, definition.source
        self._tracks_changes, self._last_name = definition.rules.track_changes, state.inventory
        # By key, each with the digest of its record where changes are tracked.
        self._last: dict[str, str] | None = None
        self._next: dict[str, str] = {}

    def without_the_known(self, records: Mapping[str, Accepted]) -> Mapping[str, Accepted]:
        """The records that the last inventory does not vouch for.

        Each entry is used up, since this run may go on to change its listing.
        """
        if self._last is None:
            self._last = self._load()
        if not (last := self._last):
            return records
        return {
            item_id: record
            for item_id, record in records.items()
            if last.pop(item_key(item_id), None) != self._entry(record)
        }

    def note(self, records: Mapping[str, Accepted], *, is_trusted: bool) -> None:
        """Enters written records in the next inventory, if writing them again would do nothing."""
        has_room = len(self._next) + len(records) <= _MOST_LISTINGS
        if is_trusted and has_room:
            self._next |= {item_key(item_id): self._entry(record) for item_id, record in records.items()}
        elif self._tracks_changes:  # an earlier page may have had other records for them
            for item_id in records:
                self._next.pop(item_key(item_id), None)

    def forget(self, item_ids: list[str]) -> None:
        """Takes out listings that are about to be erased, whose ids must not linger here either."""
        for item_id in item_ids:
            self._next.pop(item_key(item_id), None)
        self._last, self._last_name = {}, None

    def save(self) -> str | None:
        """Writes the next inventory.

        Returns the name for the state to keep, or None if the lookups would cost less.
        """
        if len(self._next) <= _LOOKUPS_TO_A_KILOBYTE:
            return None
        text = msgspec.json.encode([self._source.digest, self._next], order="sorted")
        if (name := digest(text, length=24)) == self._last_name:
            return name
        data = zlib.compress(text)
        if ceil(len(data) / 1024) * _LOOKUPS_TO_A_KILOBYTE < len(self._next):
            with suppress(StoreError):  # it only saves money
                self._inventories.put(self._source.id, data)
                return name
        return None

    def _load(self) -> dict[str, str]:
        """The last inventory's entries, or none if it cannot be believed.

        A late runner may have replaced it, and an edit to the source may make a record mean more.
        """
        with suppress(zlib.error):
            text = zlib.decompress(self._inventories.get(self._source.id)) if self._last_name else b""
            if digest(text, length=24) == self._last_name:
                made_for, entries = msgspec.json.decode(text, type=tuple[str, dict[str, str]])
                return entries if made_for == self._source.digest else {}
        return {}

    def _entry(self, record: Accepted) -> str:
        return digest(record.raw, length=24) if self._tracks_changes else ""
