"""One runner for each source. Every state write is a compare-and-swap of the whole state."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from collector.engine import transitions
from collector.engine.runtime import Budget, Runtime
from collector.model.source import State
from collector.stores.protocols import States

Change = Callable[[State], State]

_LONGEST_LEASE_SECONDS = 15 * 60
# Allows for clocks that differ between runners.
_GRACE_SECONDS = 2


class LeaseLost(Exception):
    """The lease lapsed and was taken, or the source was reset."""


def state_of(states: States, source_id: str) -> State:
    """A blank one if none is stored, which `update` can then create."""
    return states.get(source_id) or State(source_id=source_id)


def update(states: States, known: State, change: Change) -> State:
    """Writes `change(known)`. If another write came first, decides again on what that left."""
    while True:
        changed = replace(change(known), revision=secrets.token_hex(8))
        if states.swap(known.revision, changed):
            return changed
        known = state_of(states, known.source_id)


def has_lapsed(state: State, now: datetime) -> bool:
    return state.lease_until is not None and state.lease_until <= now


def is_held(states: States, state: State, now: datetime) -> bool:
    if state.lease_token is None or has_lapsed(state, now):
        return False
    return not states.is_orphaned(state.lease_token)


class Lease:
    """Writes a source's state for as long as the stored token is this one."""

    def __init__(self, runtime: Runtime, budget: Budget, state: State) -> None:
        self._states = runtime.store.states
        self._clock = runtime.clock
        self._budget = budget
        self._token = self._states.new_lease_token()
        # The state as this runner last read or wrote it.
        self.state = state

    def is_held_by_another(self, state: State) -> bool:
        return state.lease_token != self._token and is_held(self._states, state, self._clock())

    def claim(self, admit: Change) -> None:
        """`admit` sees the very state that is replaced. It raises if the source should not run."""

        def change(state: State) -> State:
            if state.lease_token == self._token:  # an earlier try whose reply was lost
                return state
            return transitions.claimed(admit(state), self._token, self._until())

        self.state = update(self._states, self.state, change)

    def save(self, change: Change) -> None:
        """Also renews the lease."""
        self._fenced(lambda state: replace(change(state), lease_until=self._until()))

    def release(self, change: Change) -> None:
        self._fenced(lambda state: transitions.released(change(state)))

    def leave_word(self, change: Change) -> None:
        """The one write that needs no lease."""
        update(self._states, self.state, change)

    def _fenced(self, change: Change) -> None:
        def if_still_mine(state: State) -> State:
            if state.lease_token != self._token:
                raise LeaseLost
            return change(state)

        self.state = update(self._states, self.state, if_still_mine)

    def _until(self) -> datetime:
        seconds = self._budget.deadline.remaining() + self._budget.reserve + _GRACE_SECONDS
        return self._clock() + timedelta(seconds=int(min(seconds, _LONGEST_LEASE_SECONDS)))
