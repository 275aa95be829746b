"""Reads a row of the state table, and changes it by compare-and-swap."""

import secrets
from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec.structs import replace

from collector.model.errors import StoreError
from collector.model.followup import FollowUp
from collector.model.state import AnyRow, FollowUpState, SourceState, StateRow, rows_by_id
from collector.stores.protocols import States


def read_row(states: States, kind: type[AnyRow], row_id: str) -> AnyRow:
    """The stored row, or else a blank one, which `update` can then create."""
    row = states.get(row_id)
    return row if isinstance(row, kind) else kind(id=row_id)


def state_of(states: States, source_id: str) -> SourceState:
    return read_row(states, SourceState, source_id)


def source_states(states: States) -> dict[str, SourceState]:
    return rows_by_id(states.all(), SourceState)


def follow_up_state(states: States, follow_up: FollowUp) -> FollowUpState:
    return read_row(states, FollowUpState, follow_up.id)


def update(states: States, known: AnyRow, change: Callable[[AnyRow], AnyRow]) -> AnyRow:
    """Writes `change(known)`. If another write came first, decides again on what that left."""
    while True:
        changed = replace(change(known), revision=secrets.token_hex(8))
        if changed.damage:
            raise StoreError(changed.damage)
        if states.swap(known.revision, changed):
            return changed
        known = read_row(states, type(known), known.id)


def mend_clock_damage(states: States, rows: Iterable[StateRow], now: datetime) -> None:
    """Brings back those of the rows that a clock which ran ahead has put off."""
    for row in rows:
        if not row.damage and row.in_the_present(now) != row:
            update(states, row, lambda row: row.in_the_present(now))
