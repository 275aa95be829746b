"""How a source's state changes. Pure: each function takes a state and returns the next."""

from dataclasses import replace
from datetime import datetime

from collector.config.definition import Definition, Settings
from collector.engine.schedule import next_slot, retry_time
from collector.model.report import Failure
from collector.model.source import Source, State
from collector.model.text import clip
from collector.model.times import format_time

STALL_LIMIT = 3
# Of 1 KB, less what a task, a lease and the store add later. The summary has an error's whole message.
_STATE_BYTES = 800
_LEAST_ERROR_BYTES = 60


def applied(state: State, source: Source, now: datetime) -> State:
    """A source that is new or edited is due at once."""
    if state.applied == source.digest:  # by another apply, a moment ago
        return state
    due = max(now, state.hold_until or now) if source.enabled else None
    if state.status == "in_progress" and not (source.enabled or state.lease_token):
        state = replace(state, status="pending")
    return without_served_task(replace(state, applied=source.digest, next_run_at=due))


def reset(state: State, now: datetime) -> State:
    """Takes the lease away too, or its runner would save the old cursor again."""
    return replace(
        _without_cursor(released(state)),
        status="pending",
        next_run_at=state.next_run_at and now,
        hold_until=None,
        stalls=0,
    )


def claimed(state: State, token: str, until: datetime) -> State:
    return replace(state, lease_token=token, lease_until=until, epoch=state.epoch + 1, status="in_progress")


def opened(state: State, definition: Definition, now: datetime) -> State:
    """Drops a cursor that belongs to another request, and begins a pass if none is under way."""
    if state.scope != definition.scope:
        state = replace(_without_cursor(state), scope=definition.scope)
    whole = definition.connector._coverage().whole
    if not state.open_pass:
        full_every = definition.settings.full_every
        is_full = (
            state.needs_mending
            or state.last_full_at is None
            or (full_every is not None and now - state.last_full_at >= full_every)
        )
        state = replace(state, open_pass="full" if is_full else "partial", seen="", needs_mending=False)
        if is_full and definition.keeping.is_tracking:  # it takes nothing on trust, and so mends anything
            state = replace(state, page_digest=None, swept=None)
        if is_full and definition.keeping.track_removals and whole == "without_cursor":
            state = replace(state, cursor=None)
    if not definition.keeping.track_removals:
        return _without_removals(state)
    is_whole = state.open_pass == "full" or whole == "always"
    return state if is_whole else replace(state, seen=None, sweep=None)


def trusts_validators(state: State) -> bool:
    """A 304 confirms no removal, and says nothing of what was written after its ETag was saved."""
    awaits_a_whole_pass = state.seen is not None and (state.seen != "" or state.swept is None)
    return not (state.open_pass == "full" or state.unsettled or awaits_a_whole_pass)


def unsettled(state: State) -> State:
    """Forgets all that would let a run skip a listing unread."""
    return replace(state, unsettled=True, page_digest=None, swept=None)


def released(state: State) -> State:
    return replace(state, lease_token=None, lease_until=None)


def completed(state: State, settings: Settings, started: datetime, now: datetime) -> State:
    return replace(
        _succeeded(state, now),
        status="completed",
        open_pass=None,
        seen=None,
        sweep=None,
        last_full_at=now if state.open_pass == "full" else state.last_full_at,
        next_run_at=_slot(state, settings, started),
    )


def cut_short(state: State, now: datetime, *, progressed: bool, had_its_turn: bool) -> State:
    """Due from this moment, so behind those that have waited; unless it never had a real turn."""
    if progressed:
        return replace(_succeeded(state, now), next_run_at=now)
    if had_its_turn:
        return replace(state, last_run_at=now, next_run_at=now, stalls=state.stalls + 1)
    return replace(state, last_run_at=now, next_run_at=min(now, state.next_run_at or now))


def failed(state: State, failure: Failure, settings: Settings, started: datetime, now: datetime) -> State:
    state = replace(
        state,
        status="failed",
        last_status="error",
        last_error=None,
        error_kind=failure.kind,
        last_run_at=now,
        stalls=state.stalls if failure.kind == "stalled" else 0,
    )
    state = replace(state, last_error=clip(failure.message, max(_room_in(state), _LEAST_ERROR_BYTES)))
    if failure.kind == "store":  # not the source's fault, so it keeps its place and its task
        return replace(state, next_run_at=min(now, state.next_run_at or now))
    failures = state.failures + 1
    due = retry_time(now, failures, settings.max_retries, _slot(state, settings, started))
    return replace(state, failures=failures, next_run_at=due)


def held(state: State, until: datetime, max_retries: int) -> State:
    """Comes back when the source said to. Once the retries are spent, not before its slot either."""
    due = until if state.failures <= max_retries else max(until, state.next_run_at or until)
    return replace(state, hold_until=until, next_run_at=due)


def without_served_task(state: State) -> State:
    is_served = state.queued_for and (state.next_run_at is None or state.queued_for < state.next_run_at)
    return replace(state, queued_for=None, queued_start=None, reissues=0) if is_served else state


def _room_in(state: State) -> int:
    lasting = vars(replace(released(state), queued_for=None, queued_start=None))
    texts = {
        name: format_time(value) if isinstance(value, datetime) else str(value)
        for name, value in lasting.items()
        if value
    }
    return _STATE_BYTES - sum(len(name) + len(text.encode()) for name, text in texts.items())


def _succeeded(state: State, now: datetime) -> State:
    return replace(
        state,
        last_status="ok",
        last_error=None,
        error_kind=None,
        last_run_at=now,
        hold_until=None,
        failures=0,
        stalls=0,
    )


def _without_cursor(state: State) -> State:
    return replace(_without_removals(state), cursor=None, page_digest=None, open_pass=None, last_full_at=None)


def _without_removals(state: State) -> State:
    return replace(state, seen=None, sweep=None, suspects=None, swept=None, held=0)


def _slot(state: State, settings: Settings, started: datetime) -> datetime:
    return next_slot(state.source_id, settings.every, started=started, was_due=state.next_run_at)
