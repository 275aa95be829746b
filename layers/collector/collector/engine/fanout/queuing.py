"""Which of a source's slots need a task. Pure.

Queuing leaves the due time alone, as a claim does. A task that is lost leaves a source that is still due.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from collector.engine.admission import is_due
from collector.engine.schedule import slot_after
from collector.model.source import State

# Doubled for each task in a row that is lost. If it was only slow, the first to arrive runs.
_FIRST_PATIENCE, _MOST_DOUBLINGS = timedelta(minutes=1), 4


def slots_to_queue(
    state: State, every: timedelta, now: datetime, lookahead: timedelta, *, is_held: bool
) -> list[datetime]:
    due = state.next_run_at
    if due is None:
        return []
    if state.queued_for and _is_outstanding(state) and not _is_lost(state, now, is_held):
        if now - due >= _FIRST_PATIENCE:  # workers are behind, and more tasks would only pile up
            return []
        slots, last = [], max(state.queued_for, state.queued_start or now)
    elif is_held or not (due <= now + lookahead or is_due(state, now)):
        return []
    else:
        slots, last = [due], due
    while (last := slot_after(state.source_id, every, max(last, now))) <= now + lookahead:
        slots.append(last)
    return slots


def queued(state: State, slots: list[datetime], last_starts_at: datetime) -> State:
    is_reissue = _is_outstanding(state) and slots[0] == state.next_run_at
    reissues = state.reissues + 1 if is_reissue else 0
    return replace(
        state,
        status="in_progress",
        queued_for=slots[-1],
        queued_start=last_starts_at,
        reissues=reissues,
    )


def unqueued(state: State, before: State, after: State) -> State:
    """Undoes `queued`, which made `after` of `before`, unless a runner has come since."""
    if (state.queued_for, state.epoch) != (after.queued_for, after.epoch):
        return state
    return replace(
        state,
        status=before.status if state.lease_token == before.lease_token else state.status,
        queued_for=before.queued_for,
        queued_start=before.queued_start,
        reissues=before.reissues,
    )


def _is_outstanding(state: State) -> bool:
    return bool(state.queued_for and state.next_run_at and state.queued_for >= state.next_run_at)


def _is_lost(state: State, now: datetime, is_held: bool) -> bool:
    patience = _FIRST_PATIENCE * (1 << min(state.reissues, _MOST_DOUBLINGS))
    return not is_held and now >= (state.queued_start or now) + patience
