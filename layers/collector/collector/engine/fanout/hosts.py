"""Turns at a host, booked in the store, so that its rate holds across ticks, schedulers and workers."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from collector.engine.lease import update
from collector.model.source import State
from collector.stores.protocols import States

# No source's id starts so. Such a state has only `hold_until`: when the host's next turn is.
_PREFIX = "#host#"


def book_turns(
    states: States, host: str, wishes: Sequence[tuple[datetime, timedelta]], latest: datetime
) -> list[datetime]:
    """A start for each wish, which is an earliest time and a gap. Fewer, if the rest would pass `latest`."""
    starts: list[datetime] = []

    def book(state: State) -> State:
        free_at = state.hold_until
        starts.clear()
        for earliest, gap in wishes:
            if (start := max(earliest, free_at or earliest)) > latest:
                break
            starts.append(start)
            free_at = start + gap
        return replace(state, hold_until=free_at)

    update(states, states.get(_PREFIX + host) or State(source_id=_PREFIX + host), book)
    return starts
