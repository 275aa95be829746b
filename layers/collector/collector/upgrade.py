"""Moves what format 3 kept in the archive into entries: the outbox's lists, and what alerts have sent.

Each file is deleted once its content is stored, so an upgrade that is cut off is finished by repeating it.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.model.followup import ALERTS, ALERTS_FOLDER, FOLDER, OF_ALERTS, FollowUp
from collector.model.state import (
    LONGEST_LEASE,
    RECOVERY_NOTES,
    LeasedRow,
    RecoveryNote,
    rows_by_id,
)
from collector.model.times import Clock, utc_now
from collector.outbox.items import Item, ended_items, enqueue, item_of
from collector.state import follow_up_transitions
from collector.state.lease import is_held
from collector.state.rows import follow_up_state, update
from collector.stores.feed import steps_since
from collector.stores.formats import FORMAT
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Store

_PREFIX_LENGTH = 12


class _Upgraded(msgspec.Struct):
    """That an upgrade was made, and when to repeat it because the old release was still running."""

    again_at: datetime | None = None


def upgrade(store: Store, clock: Clock = utc_now, *, even_if_done: bool = False) -> bool:
    """Says whether it is done for good. It then costs one read.

    A copy from an older store brings old files, and asks `even_if_done`.
    """
    progress, now = Keyspace(store.entries, "upgraded", _Upgraded), clock()
    made = progress.get([str(FORMAT)]).get(str(FORMAT))
    if made and not even_if_done and (made.again_at is None or now < made.again_at <= now + LONGEST_LEASE):
        return made.again_at is None
    states = list(rows_by_id(store.states.all(), LeasedRow).values())
    if states and store.archive.names(FOLDER):
        for alert in store.archive.names(f"{ALERTS_FOLDER}/sent"):
            _move_the_memory(store, alert, clock)
        for follow_up, key in _lists(store.archive):
            _move_the_list(store, follow_up, key, now)
    for state in states:
        if isinstance(state, RecoveryNote) and state.next_run_at:
            _queue_what_is_owed(store, state, now)
    is_in_use = not made and any(is_held(store.states, state, now) for state in states)
    progress.put({str(FORMAT): _Upgraded(now + LONGEST_LEASE if is_in_use else None)})
    return not is_in_use


def _lists(archive: Archive) -> Iterator[tuple[FollowUp, str]]:
    for name in set(archive.names(FOLDER)) - {OF_ALERTS}:
        yield FollowUp("detail", name), f"{FOLDER}/{name}/detail.json"
    yield ALERTS, f"{ALERTS_FOLDER}/events.json"
    for alert in archive.names(folder := f"{ALERTS_FOLDER}/channels"):
        for file in archive.names(f"{folder}/{alert}"):
            yield FollowUp("channel", f"{alert}/{file.removesuffix('.json')}"), f"{folder}/{alert}/{file}"


def _move_the_list(store: Store, follow_up: FollowUp, key: str, now: datetime) -> None:
    if not (listed := _document(store.archive, key)):
        return
    state = follow_up_state(store.states, follow_up)
    # The state had the start of each id that was done, and not yet off the list.
    prefixes, items = set((state.done_in_format_3 or "").split()), list(map(_item, listed["waiting"]))
    just_done = [
        replace(item, ended_at=now, error=None) for item in items if item.id[:_PREFIX_LENGTH] in prefixes
    ]
    done = [*map(_item, listed["done"]), *just_done] if follow_up.kind == "channel" else []
    ended_items(store, follow_up).put({item.id: item for item in (*done, *map(_item, listed["given_up"]))})
    if waiting := [item for item in items if item.id[:_PREFIX_LENGTH] not in prefixes]:
        enqueue(store, follow_up, waiting, now)
    counts = {
        "done": max(state.done, listed["done_count"] + len(just_done)),
        "given_up": max(state.given_up, listed["given_up_count"]),
    }
    update(store.states, state, lambda state: replace(follow_up_transitions.undamaged(state), **counts))
    store.archive.delete(key)


def _item(old: dict[str, Any]) -> Item:
    is_unhealthy = "status" in old and json.loads(old["status"])["health"] != "healthy"
    return replace(msgspec.convert(old, Item), is_unhealthy=is_unhealthy)


def _move_the_memory(store: Store, alert: str, clock: Clock) -> None:
    """Each event is filed again under today's keys, which are computed from its listing."""
    from collector.alerts.events import EventReader
    from collector.alerts.memory import HealthChange, SentMemory, Told
    from collector.alerts.repeats import keys_to_file_under
    from collector.matching.pairs import Traits

    folder, reader, moved = f"{ALERTS_FOLDER}/sent/{alert}", EventReader(store, Deadline()), set[str]()
    for name in store.archive.names(folder):
        memory = SentMemory(store.entries, alert, clock)
        try:
            file = json.loads(store.archive.get(f"{folder}/{name}") or b"{}")
        except ValueError:  # format 3 also took a damaged one for empty
            file = {}
        rows = {
            row[0]: row for rows in file.get("events", {}).values() for row in rows if row[0] not in moved
        }
        told = {
            x[0]: Told(x[0], x[1], x[2], x[3], x[4], datetime.fromisoformat(x[5]), x[6], is_passed_on=True)
            for x in rows.values()
        }
        for event_id, event in reader.read(told.values()).items():
            memory.add(told[event_id], keys_to_file_under(told[event_id], Traits(reader.advert(event))))
        memory.save()
        turns = {
            x: HealthChange("", was, datetime.fromisoformat(at))
            for x, (was, at) in file.get("turns", {}).items()
        }
        health = Keyspace(store.entries, f"health/{alert}", HealthChange)
        health.put(turns | health.get(turns))  # a repeated copy brings older ones
        store.archive.delete(f"{folder}/{name}")
        moved.update(told)


def _queue_what_is_owed(store: Store, note: RecoveryNote, now: datetime) -> None:
    """A note said that a run may have died before its versions were on the lists."""
    name = note.id.removeprefix(RECOVERY_NOTES)
    steps = steps_since(store.listings, name, note.owed_since, Deadline()) if note.owed_since else ()
    if items := [item_of(step.version) for step in steps]:
        enqueue(store, FollowUp("detail", name), items, now)  # which drops them if the source has no `detail`
        enqueue(store, ALERTS, [item for item in items if not item.is_backfill], now)
    if not is_held(store.states, note, now):  # or its run may write more
        update(store.states, note, lambda state: RecoveryNote(id=state.id))


def _document(archive: Archive, key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(archive.get(key) or b"{}"))
    except ValueError as error:
        raise StoreError(f"{archive.location(key)} is damaged ({error}). Restore it, or delete it") from None
