"""A source that is to run, and the reasons why it may not run now."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from collector.model.report import SourceReport
from collector.model.state import SourceState
from collector.model.task import Task
from collector.model.times import format_time
from collector.state.slots import is_due

HELD = "held by another runner"


class NotAdmitted(Exception):
    """The source is not to run now. With no reason it is simply not due, and goes unlisted."""

    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


class HostIsBusy(Exception):
    """The source has to wait for its host's rate."""

    def __init__(self, host: str) -> None:
        self.host = host


class IsSuspect(Exception):
    """The source was running when a process died, and must wait until it can run alone."""

    def __init__(self, stalls: int) -> None:
        self.stalls = stalls


class Wanted(msgspec.Struct, frozen=True):
    """What a tick asks for: whatever is due, with `forced_at` whatever has not run since, or one task."""

    forced_at: datetime | None = None
    task: Task | None = None

    def check(self, state: SourceState, now: datetime, *, is_held: bool) -> None:
        if state.next_run_at is None:
            raise NotAdmitted("disabled")
        if self.task:
            is_wanted = state.next_run_at <= (self.task.due_at or self.task.created_at)
        elif self.forced_at:
            # Of two forced ticks that overlap, the slower finds its work done.
            has_run_since = state.last_run_at is not None and self.forced_at < state.last_run_at <= now
            is_wanted = state.next_run_at <= now or not has_run_since
        else:
            is_wanted = is_due(state, now)
        if not is_wanted:
            raise NotAdmitted
        if is_held:
            raise NotAdmitted(HELD)
        if state.hold_until and state.hold_until > now:
            raise NotAdmitted(f"the source asked to be left alone until {format_time(state.hold_until)}")

    def counts_from(self, state: SourceState, now: datetime) -> datetime:
        """A run that comes early for its slot takes it. A forced one leaves it."""
        return now if self.forced_at else max(now, state.next_run_at or now)


class Job(NamedTuple):
    """A source to run, by its report."""

    report: SourceReport
    wanted: Wanted
    # It was set apart as a suspect, and its time has come.
    is_apart: bool = False
