"""When a source is due: its slots, its retries, and the slots that need a task. Pure."""

import math
from datetime import UTC, datetime, timedelta

from collector.model.backoff import backoff
from collector.model.cron import Cadence, Cron
from collector.model.state import SourceState
from collector.model.text import digest

_ORIGIN = datetime(2000, 1, 3, tzinfo=UTC)
_FIRST_RETRY = timedelta(minutes=1)
_SHORTEST_GAP = timedelta(minutes=1)
# Ticks come a little early or late. One that just missed a slot would cost its source a whole tick.
EARLINESS = timedelta(seconds=10)
# Doubled for each task in a row that is lost. If it was only slow, the first to arrive runs.
_FIRST_PATIENCE, _LONGEST_PATIENCE = timedelta(minutes=1), timedelta(minutes=16)


def next_slot(source_id: str, every: Cadence, *, started: datetime, was_due: datetime | None) -> datetime:
    """The source's next time: by its cron, or on a grid of its own, so that runs neither drift nor bunch."""
    if isinstance(every, Cron):
        return every.after(started)
    kept_its_slot = (
        was_due is not None
        and was_due <= started
        and slot_after(source_id, every, was_due) == was_due + every
    )
    # A first or forced run can fall just before a slot, which would then be a run for nothing.
    return slot_after(source_id, every, started if kept_its_slot else started + min(every / 2, _SHORTEST_GAP))


def slot_after(source_id: str, every: Cadence, moment: datetime) -> datetime:
    if isinstance(every, Cron):
        return every.after(moment)
    origin = _ORIGIN + timedelta(seconds=int(digest(source_id), 16) % int(every.total_seconds()))
    return moment + every - (moment - origin) % every


def time_after_renewal(state: SourceState, every: Cadence, renewal: datetime, *, is_shared: bool) -> datetime:
    """When a source whose quota is spent is due again.

    Those that share one line up within a second, longest unserved first, or the same few would have it all.
    """
    due = every.after(renewal - timedelta(seconds=1)) if isinstance(every, Cron) else renewal
    if not (is_shared and state.last_run_at):
        return due
    unserved = max((renewal - state.last_run_at).total_seconds(), 1)
    return due + timedelta(milliseconds=max(1, 999 - round(35 * math.log2(unserved))))


def usual_gap(every: Cadence, near: datetime) -> timedelta:
    """The time between two runs, at the hours when there are any."""
    return every.shortest_gap(near) if isinstance(every, Cron) else every


def retry_time(now: datetime, failures: int, max_retries: int, slot: datetime) -> datetime:
    """Early, with backoff, for the first failures in a row. After them the normal rhythm holds."""
    if failures > max_retries:
        return slot
    return now + backoff(failures, _FIRST_RETRY, slot - now)


def is_due(state: SourceState, now: datetime) -> bool:
    """A little early will do, unless the source has only just run or is being waited for."""
    if state.next_run_at is None:
        return False
    has_rested = state.last_run_at is not None and now - state.last_run_at >= EARLINESS
    return state.next_run_at <= (now + EARLINESS if has_rested and not state.hold_until else now)


def slots_to_queue(
    state: SourceState, every: Cadence, now: datetime, lookahead: timedelta, *, is_held: bool
) -> list[datetime]:
    """The slots that need a task. Queuing leaves the due time alone, so a lost task leaves its source due."""
    due = state.next_run_at
    if due is None:
        return []
    if state.task.due_at and state.awaits_a_task and not _is_lost(state, now, is_held):
        if now - due >= _FIRST_PATIENCE:  # workers are behind, and more tasks would only pile up
            return []
        slots, last = [], max(state.task.due_at, state.task.starts_at or now)
    elif is_held or not (due <= now + lookahead or is_due(state, now)):
        return []
    else:
        slots, last = [due], due
    while (last := slot_after(state.id, every, max(last, now))) <= now + lookahead:
        slots.append(last)
    return slots


def _is_lost(state: SourceState, now: datetime, is_held: bool) -> bool:
    patience = backoff(state.task.reissues + 1, _FIRST_PATIENCE, _LONGEST_PATIENCE)
    return not is_held and now >= (state.task.starts_at or now) + patience
