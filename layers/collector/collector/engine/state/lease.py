"""The lease, which allows one runner for each source, and the compare-and-swap that writes a state."""

import secrets
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.engine.runtime import Budget, Runtime
from collector.engine.state import transitions
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, StoreError, Throttled
from collector.model.source import State
from collector.stores.protocols import States
from collector.stores.throttling import when_admitted

Change = Callable[[State], State]

# Allows for clocks that differ between runners.
_GRACE_SECONDS = 2


class LeaseLost(Exception):
    """The lease lapsed and was taken, or the source was reset."""


def state_of(states: States, source_id: str) -> State:
    """The stored state, or else a blank one, which `update` can then create."""
    return states.get(source_id) or State(source_id=source_id)


def update(states: States, known: State, change: Change) -> State:
    """Writes `change(known)`. If another write came first, decides again on what that left."""
    while True:
        changed = replace(change(known), revision=secrets.token_hex(8))
        if changed.damage:
            raise StoreError(changed.damage)
        if states.swap(known.revision, changed):
            return changed
        known = state_of(states, known.source_id)


def mend_clock_damage(states: States, stored: Iterable[State], now: datetime) -> None:
    """Brings back those of the states that a clock which ran ahead has put off."""
    for state in stored:
        if not state.damage and transitions.in_the_present(state, now) != state:
            update(states, state, lambda state: transitions.in_the_present(state, now))


def is_held(states: States, state: State, now: datetime) -> bool:
    if state.lease_token is None or transitions.has_lapsed(state, now):
        return False
    return not states.is_orphaned(state.lease_token)


class Lease:
    """Writes a source's state for as long as the stored token is this one."""

    def __init__(self, runtime: Runtime, budget: Budget, state: State) -> None:
        self._states = runtime.store.states
        self._clock = runtime.clock
        self._budget = budget
        self._token = self._states.new_lease_token()
        # The state as this runner first read it, and as it last read or wrote it.
        self.before = self.state = state

    def is_held_by_another(self, state: State) -> bool:
        return state.lease_token != self._token and is_held(self._states, state, self._clock())

    def claim(self, admit: Change) -> bool:
        """Takes the lease unless `admit` raises. Says whether the last runner died with the lease."""
        has_died = False

        def change(state: State) -> State:
            nonlocal has_died
            if state.lease_token == self._token:  # an earlier try whose reply was lost
                return state
            has_died = state.lease_token is not None
            return transitions.claimed(admit(state), self._token, self._until(), follows_a_crash=has_died)

        self.state = update(self._states, self.state, change)
        return has_died

    def save(self, change: Change) -> None:
        """Changes the state and renews the lease. Raises LeaseLost."""
        self._fenced(lambda state: transitions.renewed(change(state), self._until()))

    def release(self, change: Change) -> None:
        self._fenced(lambda state: transitions.released(change(state)))

    def _fenced(self, change: Change) -> None:
        def if_still_mine(state: State) -> State:
            if state.lease_token != self._token:
                raise LeaseLost
            return change(state)

        # Into the reserve, since what the run has done is lost if this write is.
        patience = Deadline(self._budget.deadline.remaining() + self._budget.reserve / 4)
        try:
            self.state = when_admitted(lambda: update(self._states, self.state, if_still_mine), patience)
        except OutOfTime:
            raise Throttled("the state table is being throttled") from None

    def _until(self) -> datetime:
        seconds = self._budget.deadline.remaining() + self._budget.reserve + _GRACE_SECONDS
        return self._clock() + timedelta(seconds=int(min(seconds, transitions.LONGEST_LEASE.total_seconds())))
