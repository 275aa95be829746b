"""What a follow-up has yet to do, and has done: one file of the archive, changed by compare-and-swap."""

import json
import random
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from secrets import token_hex

import msgspec
from msgspec.structs import replace

from collector.engine.health.status import Status
from collector.engine.state import follow_up_transitions
from collector.engine.state.lease import state_of, update
from collector.model.archive import Archive
from collector.model.errors import StoreError
from collector.model.followup import ALERTS, ALERTS_FOLDER, FOLDER, FollowUp
from collector.model.listing import Listing, item_key
from collector.model.source import State
from collector.stores.protocols import Store

_MOST_REMEMBERED = 20
_MOST_SWAPS, _LONGEST_PAUSE_SECONDS = 30, 0.3
_MARK_LENGTH = 12


class Item(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One piece of work. It only names a version, so that erasing the listing leaves nothing of it here."""

    # The version's event id.
    id: str
    source_id: str
    # The listing's key. It is empty in an item about the source itself.
    key: str = ""
    version: int = 0
    at: datetime
    # Why an alert is sent, and for `health` the status line as it was then.
    reason: str = ""
    status: str = ""

    attempts: int = 0
    failing_since: datetime | None = None
    due_at: datetime | None = None
    error: str | None = None
    ended_at: datetime | None = None

    @property
    def mark(self) -> str:
        """Its id as a state keeps it."""
        return self.id[:_MARK_LENGTH]


def item_of(version: Listing) -> Item:
    key = item_key(version.source_item_id)
    return Item(
        id=version.event_id, source_id=version.source_id, key=key, version=version.version, at=version.at
    )


def health_item(status: Status) -> Item:
    return Item(
        id=token_hex(16), source_id=status.source.id, at=status.now, status=json.dumps(status.as_json())
    )


class WorkList(msgspec.Struct, frozen=True, kw_only=True):
    """A follow-up's items, oldest first. Of those that have ended, only the last few are kept."""

    format: int = 1
    waiting: tuple[Item, ...] = ()
    done: tuple[Item, ...] = ()
    given_up: tuple[Item, ...] = ()
    done_count: int = 0
    given_up_count: int = 0
    # The marks of the items that were added last, for a list whose feeder would repeat only those.
    last_added: tuple[str, ...] = ()

    def with_done(self, marks: Collection[str], now: datetime) -> "WorkList":
        ended = [replace(x, ended_at=now, error=None, status="") for x in self.waiting if x.mark in marks]
        return replace(
            self,
            waiting=tuple(x for x in self.waiting if x.mark not in marks),
            done=(*self.done, *ended)[-_MOST_REMEMBERED:],
            done_count=self.done_count + len(ended),
        )

    def with_given_up(self, ids: Collection[str], error: str, now: datetime) -> "WorkList":
        ended = [
            replace(x, ended_at=now, error=error, attempts=x.attempts + 1, status="")
            for x in self.waiting
            if x.id in ids
        ]
        return replace(
            self,
            waiting=tuple(x for x in self.waiting if x.id not in ids),
            given_up=(*self.given_up, *ended)[-_MOST_REMEMBERED:],
            given_up_count=self.given_up_count + len(ended),
        )

    def with_added(self, items: Iterable[Item], *, remembers: bool = False) -> "WorkList":
        known, by_mark = {x.mark for x in self.waiting}.union(self.last_added), {x.mark: x for x in items}
        if not (new := [item for mark, item in by_mark.items() if mark not in known]):
            return self
        return replace(self, waiting=(*self.waiting, *new), last_added=tuple(by_mark) if remembers else ())

    def with_changed(self, items: Iterable[Item]) -> "WorkList":
        by_id = {item.id: item for item in items}
        return replace(self, waiting=tuple(by_id.get(x.id, x) for x in self.waiting))

    def without(self, is_unwanted: Callable[[Item], bool]) -> "WorkList":
        kept = {
            name: tuple(item for item in getattr(self, name) if not is_unwanted(item))
            for name in ("waiting", "done", "given_up")
        }
        return replace(self, **kept)


def list_key(follow_up: FollowUp) -> str:
    kind, name = follow_up
    if kind == "channel":
        return f"{ALERTS_FOLDER}/channels/{name}.json"
    return f"{ALERTS_FOLDER}/events.json" if kind == "alerts" else f"{FOLDER}/{name}/{kind}.json"


def marks_in(state: State) -> set[str]:
    """A runner records each item that it has done in its state, which is cheaper to write than the list."""
    return set((state.cursor or "").split())


def read_list(store: Store, follow_up: FollowUp, now: datetime) -> WorkList:
    state, key = state_of(store.states, follow_up.id), list_key(follow_up)
    return _decoded(store.archive, key, store.archive.get(key)).with_done(marks_in(state), now)


def edit_list(archive: Archive, follow_up: FollowUp, edit: Callable[[WorkList], WorkList]) -> WorkList:
    """Writes `edit` of the list. If another write came first, decides again on what that left."""
    key = list_key(follow_up)
    for attempt in range(_MOST_SWAPS):
        seen = archive.get_tagged(key)
        before = _decoded(archive, key, seen.data if seen else None)
        if (after := edit(before)) == before or archive.swap(key, seen, msgspec.json.encode(after)):
            return after
        time.sleep(random.uniform(0, min(0.01 * attempt, _LONGEST_PAUSE_SECONDS)))
    raise StoreError(f"{archive.location(key)} is being changed by too many runners at once")


def add_items(store: Store, follow_up: FollowUp, items: Sequence[Item], now: datetime) -> None:
    edit_list(store.archive, follow_up, lambda listed: listed.with_added(items))
    wake(store, follow_up, now)


def wake(store: Store, follow_up: FollowUp, now: datetime) -> None:
    """Makes it due. A runner that holds it sees this, and reads the list again."""
    update(
        store.states,
        state_of(store.states, follow_up.id),
        lambda state: follow_up_transitions.woken(state, now),
    )


def erase_items(store: Store, source_id: str, keys: Collection[str] | None = None) -> None:
    """Takes these listings, or with no keys all of a source's, off every list."""

    def is_erased(item: Item) -> bool:
        return item.source_id == source_id and (keys is None or item.key in keys)

    folder = f"{ALERTS_FOLDER}/channels"
    channels = [
        FollowUp("channel", f"{alert}/{file.removesuffix('.json')}")
        for alert in store.archive.names(folder)
        for file in store.archive.names(f"{folder}/{alert}")
    ]
    for follow_up in (FollowUp("detail", source_id), ALERTS, *channels):
        edit_list(store.archive, follow_up, lambda listed: listed.without(is_erased))


def _decoded(archive: Archive, key: str, data: bytes | None) -> WorkList:
    try:
        return WorkList() if data is None else msgspec.json.decode(data, type=WorkList)
    except msgspec.DecodeError as error:
        raise StoreError(
            f"{archive.location(key)} is damaged ({error}). Restore it, or delete it to give up what it lists"
        ) from None
