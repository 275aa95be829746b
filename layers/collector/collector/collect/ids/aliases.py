"""Finds the stored listing that an id continues, once an edit or a mend has changed how ids are written.

A stored id never changes. An alias leads from the id that a record has today to the one it is stored under.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec

from collector.collect.listings.prepare import id_if_any
from collector.collect.pages import with_other_ids
from collector.collect.recorder import Recorder
from collector.collect.removals.pass_files import passes_folder
from collector.config.definition import Definition
from collector.model.archive import VersionedFile, read_file
from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from collector.model.links import Stripper, part_of_id
from collector.model.listing import HASHED_PREFIX, Listing, id_bytes, id_from_bytes, item_key
from collector.model.page import Page
from collector.model.source import Source
from collector.model.state import SourceState
from collector.model.text import digest
from collector.state.rows import state_of
from collector.stores.protocols import Store

_BATCH = 100


class _Claimant(NamedTuple):
    """A stored listing that an id could continue. The greatest does."""

    is_active: bool
    first_seen_at: datetime
    stored_id: bytes


class _AliasFile(VersionedFile, kw_only=True):
    """The aliases that have been found, and how far the search for them has come."""

    keys: str
    after: str = ""
    is_done: bool = False
    found: dict[bytes, _Claimant] = {}  # noqa: RUF012 - msgspec copies it


def aliases_key(source_id: str) -> str:
    """The key of the aliases' file. If that is lost, the listings are only searched again."""
    return f"{passes_folder(source_id)}/aliases"


def ids_today(store: Store, source: Source, item_ids: Collection[str]) -> dict[str, str]:
    """For each id, the one by which the source now gives its listing."""
    steady, id_today = _steady_ids(source, state_of(store.states, source.id)), _id_reader(store, source)
    named = store.listings.heads(source.id, list(map(item_key, item_ids)), Deadline()) if item_ids else []
    return {x: steady(x) for x in item_ids} | {x.source_item_id: id_today(x) for x in named}


def stored_copies(store: Store, source: Source, item_ids: Collection[str]) -> dict[str, list[str]]:
    """For each id, those under which its listing was stored before `strip` or `id` made it hold still."""
    ids = state_of(store.states, source.id).ids
    if not (source.options.get("strip") or ids.have_moved or ids.part):
        return {}
    today, id_today = ids_today(store, source, set(item_ids)), _id_reader(store, source)
    copies: dict[str, list[str]] = {item_id: [] for item_id in today.values()}
    for head in store.listings.scan(source.id):
        copies.get(id_today(head), []).append(head.source_item_id)
    return {item_id: [x for x in copies[today[item_id]] if x != item_id] for item_id in item_ids}


def _id_reader(store: Store, source: Source) -> Callable[[Listing], str]:
    """It needs no connector's code, so a link that has become the id is taken from the listing's `url`."""
    steady = _steady_ids(source, state := state_of(store.states, source.id))
    return lambda head: steady((state.ids.have_moved and head.url) or head.source_item_id)


def _steady_ids(source: Source, state: SourceState) -> Callable[[str], str]:
    """What takes from an id all that `strip` or a mend has found to change."""
    stripper = Stripper(source.options.get("strip", ()))
    return lambda item_id: part_of_id(stripper.stored_id(item_id), state.ids.part)


class Aliases:
    """One source's aliases. They are looked for once, since later listings are stored under today's ids."""

    def __init__(self, store: Store, definition: Definition, state: SourceState, deadline: Deadline) -> None:
        self._store, self._source_id, self._deadline = store, definition.source.id, deadline
        self._steady, self._part = _steady_ids(definition.source, state), state.ids.part
        self._reread = definition.coverage.reread if state.ids.have_moved else None
        path = definition.source.options.get("id") if state.ids.have_moved else None
        keys = digest(
            json.dumps([sorted(definition.rules.strip), path, *filter(None, [self._part])]), length=8
        )
        self._is_needed = bool(definition.rules.strip or state.ids.have_moved or self._part)
        self._search = _AliasFile(
            keys=keys, is_done=state.ids.aliases_for == keys and not state.ids.has_aliases
        )
        if state.ids.aliases_for == keys and state.ids.has_aliases:
            self._load()

    def find(self, recorder: Recorder | None = None) -> None:
        """Finishes the search, and with a `recorder` saves it, so that a later run can go on with it."""
        search, began_after = self._search, self._search.after
        if search.is_done or not self._is_needed:
            return
        with suppress(OutOfTime):
            self._look_through_the_listings()
        if recorder:
            if has_any := bool(search.found) or not search.is_done:
                self._store.archive.put(aliases_key(self._source_id), msgspec.msgpack.encode(search))
            recorder.note_aliases(search.keys, has_any=has_any, has_moved=search.after != began_after)
        if not search.is_done:
            raise OutOfTime

    def stored_id(self, item_id: str) -> str:
        item_id = part_of_id(item_id, self._part)
        claimant = self._search.found.get(id_bytes(item_id))
        return id_from_bytes(claimant.stored_id) if claimant else item_id

    def applied_to(self, pages: Iterator[Page]) -> Iterator[Page]:
        if not (self._search.found or self._part):
            return pages
        return map(self._applied, pages)  # a generator would hold a page while the next is fetched

    def _applied(self, page: Page) -> Page:
        return with_other_ids(
            page, lambda given: self.stored_id(text) if (text := id_if_any(given)) else given
        )

    def _load(self) -> None:
        saved = read_file(self._store.archive.get(aliases_key(self._source_id)), _AliasFile)
        if saved and saved.keys == self._search.keys:
            self._search = saved

    def _look_through_the_listings(self) -> None:
        search, statuses = self._search, self._store.listings.statuses(self._source_id, self._search.after)
        for keys in batched((key for key, _ in statuses), _BATCH):
            self._deadline.check()
            heads = self._heads([key for key in keys if self._may_have_another_id(key)])
            others = [
                (today, head) for head in heads if (today := self._id_today(head)) != head.source_item_id
            ]
            # One that is stored under today's id may be the newest.
            rivals = self._heads(list({item_key(today) for today, _ in others}))
            for today, head in [*others, *((rival.source_item_id, rival) for rival in rivals)]:
                claimant = _Claimant(
                    head.type != "removed", head.first_seen_at, id_bytes(head.source_item_id)
                )
                search.found[id_bytes(today)] = max(claimant, search.found.get(id_bytes(today), claimant))
            search.after = keys[-1]
        search.is_done = True

    def _may_have_another_id(self, key: str) -> bool:
        return bool(self._reread) or key.startswith(HASHED_PREFIX) or self._steady(key) != key

    def _id_today(self, head: Listing) -> str:
        row = self._reread(head.raw) if self._reread else None
        return self._steady((row and id_if_any(row.id)) or head.source_item_id)

    def _heads(self, keys: list[str]) -> list[Listing]:
        return self._store.listings.heads(self._source_id, keys, self._deadline) if keys else []
