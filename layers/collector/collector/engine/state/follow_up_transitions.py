"""Every change to the state of a follow-up, or of a run's note. Pure, as a source's transitions are."""

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from collector.model.source import State


class Look(NamedTuple):
    """What a note still owes after a look at the change feed, and when to look again."""

    owed_since: datetime
    # The key at which a look that ran out of time goes on.
    resumes_at: str | None
    has_looked: bool
    due: datetime


def undamaged(follow_up: State) -> State:
    """Lets a damaged follow-up's state start afresh, which is safe since its work is in its list."""
    return replace(follow_up, damage=None)


def kept_due(follow_up: State, now: datetime) -> State:
    """Keeps a follow-up due while it is held, so that a later tick finds it if its runner dies."""
    return replace(follow_up, next_run_at=min(now, follow_up.next_run_at or now))


def woken(follow_up: State, now: datetime) -> State:
    state = kept_due(undamaged(follow_up), now)
    return replace(state, wakes=state.wakes + 1)


def resumed(follow_up: State, now: datetime, ends_pause: bool) -> State:
    return woken(replace(follow_up, hold_until=None, planned_at=None) if ends_pause else follow_up, now)


def with_marks(follow_up: State, marks: set[str]) -> State:
    return replace(follow_up, cursor=" ".join(sorted(marks)) or None)


def paused(follow_up: State, until: datetime, now: datetime) -> State:
    return replace(follow_up, hold_until=until, planned_at=now)


def rested(follow_up: State, due: datetime | None, now: datetime) -> State:
    """The end of a turn. With nothing left to do, the state leaves the due index."""
    is_paused = follow_up.hold_until is not None and follow_up.hold_until > now
    return replace(
        follow_up if is_paused else replace(follow_up, hold_until=None, planned_at=None),
        next_run_at=due and max(due, follow_up.hold_until or due),
        last_run_at=now,
        status="pending",
        queued_start=None,
        stalls=0,
        has_crashed=False,
    )


def edited(follow_up: State, applied: str) -> State:
    """Notes that a follow-up's keys have changed, which ends a wait that the old ones were asked for."""
    return replace(undamaged(follow_up), applied=applied, hold_until=None, planned_at=None)


def with_work_of(follow_up: State, original: State) -> State:
    """Adds what another store's follow-up has to do, and has done, to what this one has."""
    dues, owed = (
        [time for time in times if time]
        for times in (
            (follow_up.next_run_at, original.next_run_at),
            (follow_up.owed_since, original.owed_since),
        )
    )
    marks = set() if owed else {*(follow_up.cursor or "").split(), *(original.cursor or "").split()}
    return replace(
        with_marks(undamaged(follow_up), marks),
        applied=follow_up.applied or original.applied,
        next_run_at=min(dues, default=None),
        owed_since=min(owed, default=None),
        hold_until=follow_up.hold_until or original.hold_until,
        last_run_at=follow_up.last_run_at or original.last_run_at,
    )


def sent_as_a_task(follow_up: State, now: datetime) -> State:
    return replace(follow_up, queued_start=now)


def noted(note: State, at: datetime, now: datetime) -> State:
    """Says that versions dated `at` or later are about to be written."""
    return replace(woken(note, now), owed_since=min(at, note.owed_since or at), has_looked=False)


def looked(note: State, look: Look | None, now: datetime) -> State:
    """Records a look at the change feed. With no look to follow, the note owes nothing more."""
    if look is None:
        return rested(replace(note, owed_since=None, cursor=None, has_looked=False), None, now)
    note = replace(note, owed_since=look.owed_since, cursor=look.resumes_at, has_looked=look.has_looked)
    return rested(note, look.due, now)
