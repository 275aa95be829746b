"""The lease, which allows one runner for each source or follow-up."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from msgspec.structs import replace

from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, Throttled
from collector.model.state import LONGEST_LEASE, LeasedRow
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.state.rows import update
from collector.stores.protocols import States
from collector.stores.throttling import when_admitted

# Allows for clocks that differ between runners.
_GRACE_SECONDS = 2

_Leased = TypeVar("_Leased", bound=LeasedRow)


class LeaseLost(Exception):
    """The lease lapsed and was taken, or the source was reset."""


def is_held(states: States, state: LeasedRow, now: datetime) -> bool:
    if state.lease_token is None or state.has_lapsed(now):
        return False
    return not states.is_orphaned(state.lease_token)


class Lease(Generic[_Leased]):
    """Writes a state for as long as the stored token is this one."""

    def __init__(self, runtime: Runtime, budget: Budget, state: _Leased) -> None:
        self._states = runtime.store.states
        self._clock = runtime.clock
        self._budget = budget
        self._token = self._states.new_lease_token()
        # The state as this runner first read it, and as it last read or wrote it.
        self.before = self.state = state

    def is_held_by_another(self, state: _Leased) -> bool:
        return state.lease_token != self._token and is_held(self._states, state, self._clock())

    def claim(self, admit: Callable[[_Leased], _Leased]) -> bool:
        """Takes the lease unless `admit` raises. Says whether the last runner died with the lease."""
        has_died = False

        def change(state: _Leased) -> _Leased:
            nonlocal has_died
            if state.lease_token == self._token:  # an earlier try whose reply was lost
                return state
            has_died = state.lease_token is not None
            return replace(
                admit(state), lease_token=self._token, lease_until=self._until(), epoch=state.epoch + 1
            )

        self.state = update(self._states, self.state, change)
        return has_died

    def save(self, change: Callable[[_Leased], _Leased]) -> None:
        """Changes the state and renews the lease. Raises LeaseLost."""
        self._fenced(lambda state: replace(change(state), lease_until=self._until()))

    def release(self, change: Callable[[_Leased], _Leased]) -> None:
        self._fenced(lambda state: change(state).released())

    def _fenced(self, change: Callable[[_Leased], _Leased]) -> None:
        def if_still_mine(state: _Leased) -> _Leased:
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
        return self._clock() + timedelta(seconds=int(min(seconds, LONGEST_LEASE.total_seconds())))
