"""Every change to the state of a follow-up. Pure, as a source's transitions are."""

from datetime import datetime

from msgspec.structs import replace

from collector.model.state import FollowUpState


def undamaged(follow_up: FollowUpState) -> FollowUpState:
    """Lets a damaged follow-up's state start afresh, which is safe since its items are stored apart."""
    return replace(follow_up, damage=None)


def kept_due(follow_up: FollowUpState, now: datetime) -> FollowUpState:
    """Keeps a follow-up due while it is held, so that a later tick finds it if its runner dies."""
    return replace(follow_up, next_run_at=min(now, follow_up.next_run_at or now))


def woken(follow_up: FollowUpState, now: datetime) -> FollowUpState:
    state = kept_due(undamaged(follow_up), now)
    return replace(state, wakes=state.wakes + 1)


def resumed(follow_up: FollowUpState, now: datetime, ends_pause: bool) -> FollowUpState:
    return woken(replace(follow_up, hold_until=None, planned_at=None) if ends_pause else follow_up, now)


def with_done(follow_up: FollowUpState, items: int) -> FollowUpState:
    return replace(follow_up, done=follow_up.done + items)


def with_given_up(follow_up: FollowUpState, items: int, now: datetime) -> FollowUpState:
    return replace(follow_up, given_up=follow_up.given_up + items, given_up_at=now)


def paused(follow_up: FollowUpState, until: datetime, now: datetime) -> FollowUpState:
    return replace(follow_up, hold_until=until, planned_at=now)


def rested(follow_up: FollowUpState, due: datetime | None, now: datetime) -> FollowUpState:
    """The end of a turn. With nothing left to do, the state leaves the due index."""
    is_paused = follow_up.hold_until is not None and follow_up.hold_until > now
    return replace(
        follow_up if is_paused else replace(follow_up, hold_until=None, planned_at=None),
        next_run_at=due and max(due, follow_up.hold_until or due),
        last_run_at=now,
        task_sent_at=None,
    )


def edited(follow_up: FollowUpState, applied: str) -> FollowUpState:
    """Notes that a follow-up's keys have changed, which ends a wait that the old ones were asked for."""
    return replace(undamaged(follow_up), applied=applied, hold_until=None, planned_at=None)


def with_work_of(follow_up: FollowUpState, original: FollowUpState) -> FollowUpState:
    """Adds what another store's follow-up has to do, and has done, to what this one has."""
    return replace(
        undamaged(follow_up),
        applied=follow_up.applied or original.applied,
        next_run_at=min(filter(None, (follow_up.next_run_at, original.next_run_at)), default=None),
        hold_until=follow_up.hold_until or original.hold_until,
        last_run_at=follow_up.last_run_at or original.last_run_at,
        done_in_format_3=original.done_in_format_3,
        done=max(follow_up.done, original.done),
        given_up=max(follow_up.given_up, original.given_up),
    )


def sent_as_a_task(follow_up: FollowUpState, now: datetime) -> FollowUpState:
    return replace(follow_up, task_sent_at=now)
