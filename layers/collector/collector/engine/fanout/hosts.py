"""Turns at a host, booked in the store, so that its rate holds across ticks, schedulers and workers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from collector.engine.lease import Change, state_of, update
from collector.model.source import State
from collector.stores.protocols import States

# No source's id starts so. Such a state has only `hold_until`: when the host's next turn is.
_PREFIX = "#host#"


class Wish(NamedTuple):
    source_id: str
    earliest: datetime
    gap: timedelta


def book_turns(states: States, host: str, wishes: Sequence[Wish], latest: datetime) -> list[datetime | None]:
    """A start for each wish, as far as `latest`. None where the source's previous start covers it."""
    starts: list[datetime | None] = []

    def book(state: State) -> State:
        free_at, last_starts = state.hold_until, dict[str, datetime]()
        starts.clear()
        for source_id, earliest, gap in wishes:
            start = max(earliest, free_at or earliest)
            if source_id in last_starts and earliest <= last_starts[source_id]:
                starts.append(None)
            elif start > latest:
                break
            else:
                starts.append(start)
                free_at, last_starts[source_id] = start + gap, start
        return replace(state, hold_until=free_at)

    _change(states, host, book)
    return starts


def give_back_turns(states: States, host: str, first: datetime) -> None:
    _change(states, host, lambda state: replace(state, hold_until=min(first, state.hold_until or first)))


def _change(states: States, host: str, change: Change) -> None:
    update(states, state_of(states, _PREFIX + host), change)
