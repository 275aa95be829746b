"""Whether a source may run now. Pure."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from collector.model.source import State
from collector.model.task import Task
from collector.model.times import format_time

# Ticks come a little early or late. One that just missed a slot would cost its source a whole tick.
EARLINESS = timedelta(seconds=10)


class NotAdmitted(Exception):
    """With no reason, the source is simply not due, and goes unlisted."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


def is_due(state: State, now: datetime) -> bool:
    """A little early will do, unless the source has only just run or is being waited for."""
    if state.next_run_at is None:
        return False
    has_rested = state.last_run_at is not None and now - state.last_run_at >= EARLINESS
    return state.next_run_at <= (now + EARLINESS if has_rested and not state.hold_until else now)


@dataclass(frozen=True)
class Wanted:
    """What a tick asks for: whatever is due, with `forced_at` whatever has not run since, or one task."""

    forced_at: datetime | None = None
    task: Task | None = None

    def check(self, state: State, now: datetime, *, is_held: bool) -> None:
        if state.next_run_at is None:
            raise NotAdmitted("disabled")
        if self.task:
            is_wanted = state.next_run_at <= (self.task.due_at or self.task.created_at)
        elif self.forced_at:
            # Of two forced ticks that overlap, the slower finds its work done.
            is_wanted = state.next_run_at <= now or (state.last_run_at or self.forced_at) <= self.forced_at
        else:
            is_wanted = is_due(state, now)
        if not is_wanted:
            raise NotAdmitted
        if is_held:
            raise NotAdmitted("held by another runner")
        if state.hold_until and state.hold_until > now:
            raise NotAdmitted(f"the source asked to be left alone until {format_time(state.hold_until)}")

    def counts_from(self, state: State, now: datetime) -> datetime:
        """A run that comes early for its slot takes it. A forced one leaves it."""
        return now if self.forced_at else max(now, state.next_run_at or now)
