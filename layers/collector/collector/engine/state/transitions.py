"""Every change to a source's state. Pure: each function takes a state and returns the next."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec.structs import asdict, replace

from collector.config.definition import Definition
from collector.config.settings import Settings
from collector.engine.scheduling.slots import next_slot, retry_time, usual_gap
from collector.model.cron import Cadence
from collector.model.report import Failure
from collector.model.source import Frontier, Source, State
from collector.model.text import clip
from collector.model.times import CLOCK_SKEW, format_time
from collector.model.verdict import Extent, Verdict

STALL_LIMIT = 3
STALLED = Failure(
    "stalled",
    f"no progress in {STALL_LIMIT} runs in a row: a slow host, a long Crawl-delay, "
    "a large page or a file without ranges needs more time or memory than a run has. Give it more",
)
CRASHES = Failure(
    "stalled",
    f"no progress in {STALL_LIMIT} runs in a row, and the process died during the last, when no other source "
    "was running. It may need more memory or time than a run has",
)
LONGEST_LEASE = timedelta(minutes=15)
# The longest `every`, or Retry-After, with room to spare. A longer pause is damage unless it was planned.
_LONGEST_PAUSE = timedelta(days=8)
# In place of a source's digest, while another store's listings are being copied to it.
_COPYING = "copying"
_STATUS_AFTER: dict[str | None, Literal["pending", "completed", "failed"]] = {
    None: "pending",
    "ok": "completed",
    "error": "failed",
}
_MOST_MARKS = 50
# Of 1 KB, less what a task, a lease and the store add later. The summary has an error's whole message.
_STATE_BYTES = 800
_LEAST_ERROR_BYTES = 60


class Checkpoint(NamedTuple):
    """How far a pass has come. All of it is true together, and is saved in one write."""

    cursor: str | None
    # Of the page just stored. With none, that of the page before it still holds.
    page_digest: str | None = None
    seen: str | None = None
    sweep: str | None = None
    # A 304 for it would pin the damage.
    is_damaged: bool = False
    pages: int = 0
    progress: "Progress | None" = None


class Progress(NamedTuple):
    """What the pages so far have taught of where new listings appear. `State` explains each field."""

    reach: int | None
    frontier: Frontier | None
    first_read_at: datetime | None
    disorder: int


class Absences(NamedTuple):
    """What a pass leaves for the next to know about missing listings. `State` explains each field."""

    suspects: str | None
    swept: str | None
    held: int
    extent: Extent | None
    ends: str | None
    undecided: int


def applied(state: State, source: Source, now: datetime) -> State:
    """A source that is new or edited is due at once."""
    if state.applied == source.digest:  # by another apply, a moment ago
        return state
    due = max(now, state.hold_until or now) if source.enabled else None
    if state.status == "in_progress" and not (source.enabled or state.lease_token):
        state = replace(state, status="pending")
    return without_served_task(replace(state, applied=source.digest, next_run_at=due, planned_at=None))


def with_id_edited(state: State) -> State:
    return replace(state, id_check=state.id_check or "edited")


def reset(state: State, source: Source, now: datetime, *, has_listings: bool) -> State:
    """Takes the lease away too, or its runner would save the old cursor again."""
    if state.damage:
        blank = State(source_id=state.source_id, revision=state.revision, reach=0 if has_listings else None)
        return applied(blank, source, now)
    return replace(
        _without_cursor(released(state)),
        status="pending",
        next_run_at=state.next_run_at and now,
        hold_until=None,
        planned_at=None,
        stalls=0,
        fields_had=None,
        dead_fields=None,
        has_purged=False,
    )


def awaiting_a_copy(state: State) -> State:
    """Makes it not due until the copy ends. A run that is under way ends as usual, and leaves it so."""
    return replace(state, applied=_COPYING, next_run_at=None, damage=None)


def is_half_copied(state: State) -> bool:
    return state.applied == _COPYING


def copied(state: State, original: State) -> State:
    """Another store's state, less its lease and its task, which are for that store's runners."""
    status = "pending" if original.status == "in_progress" else original.status
    return replace(
        released(original),
        revision=state.revision,
        epoch=max(state.epoch, original.epoch),
        status=status,
        queued_for=None,
        queued_start=None,
        reissues=0,
    )


def behind_its_listings(state: State, epoch: int) -> State:
    """Asks for a full pass, since listings up to this epoch may be stored that it knows nothing of."""
    state = in_need_of_mending(unsettled(_without_removals(state)))
    return replace(state, epoch=max(state.epoch, epoch))


def claimed(state: State, token: str, until: datetime, *, follows_a_crash: bool = False) -> State:
    """A run that crashed could not count itself as one without progress, so the next does that."""
    state = replace(state, lease_token=token, epoch=state.epoch + 1, stalls=state.stalls + follows_a_crash)
    has_crashed = state.has_crashed or follows_a_crash
    return replace(state, lease_until=until, status="in_progress", has_crashed=has_crashed)


def renewed(state: State, until: datetime) -> State:
    return replace(state, lease_until=until)


def checkpointed(state: State, at: Checkpoint, *, has_moved: bool = False) -> State:
    state = replace(state, cursor=at.cursor, seen=at.seen, sweep=at.sweep, unsettled=at.is_damaged)
    state = replace(state, **at.progress._asdict()) if at.progress else state
    stalls = 0 if has_moved else state.stalls
    return replace(state, page_digest=at.page_digest or state.page_digest, stalls=stalls, pages=at.pages)


def with_inventory(state: State, name: str | None) -> State:
    """Names the source's inventory. With no name, the last one still holds."""
    return replace(state, inventory=name or state.inventory)


def with_drops(state: State, met: set[str], unmet: set[str]) -> State:
    """Takes the marks of the names in `drop`. One that has ever matched is not misspelt."""
    before = set((state.drops_met or "").split())
    return replace(state, drops_met=_joined(met | unmet & before), drops_unmet=_joined(unmet - before))


def with_fields(state: State, had: set[str], dead: set[str]) -> State:
    """While a field is dead, the source must be read at each run, for its mend to show."""
    return replace(unsettled(state) if dead else state, fields_had=_joined(had), dead_fields=_joined(dead))


def with_ids_proved(state: State) -> State:
    return replace(state, id_check=None)


def with_ids_moved(state: State) -> State:
    return replace(state, id_check=None, ids_moved=True)


def with_aliases(state: State, keys: str | None, *, has_any: bool) -> State:
    return replace(state, aliases_for=keys, has_aliases=has_any)


def in_the_present(state: State, now: datetime) -> State:
    """The state without what a clock that ran ahead has left in it."""
    latest = now + CLOCK_SKEW
    if state.lease_until and state.lease_until > latest + LONGEST_LEASE:
        state = released(state)
    if state.last_full_at and state.last_full_at > latest:
        state = replace(state, last_full_at=now, needs_mending=True)
    # Only a run, or a wait that it was asked for, puts the next one off.
    furthest = latest + (_LONGEST_PAUSE if state.last_run_at else timedelta(0))
    is_too_far = (state.next_run_at or now) > furthest and not state.planned_at
    if is_too_far or max(state.last_run_at or now, state.planned_at or now) > latest:
        state = replace(state, last_run_at=None, planned_at=None, hold_until=None)
        state = replace(state, next_run_at=state.next_run_at and now)
    if state.counted_at and state.counted_at > latest:  # its requests were sent, whatever the clock said
        state = replace(state, counted_at=now)
    if state.queued_start and state.queued_start > latest + LONGEST_LEASE:
        state = replace(state, queued_for=None, queued_start=None, reissues=0)
    return state


def opened(state: State, definition: Definition, now: datetime) -> State:
    """Drops a cursor that belongs to another request, and begins a pass if none is under way."""
    if state.id_check == "edited":  # writing out a default changes no scope, and no id
        is_same = state.scope == definition.scope and "id" not in definition.connector.keeps_cursor
        state = replace(state, id_check=None if is_same else "unproven")
    state = _with_tracking(_with_request(state, definition), definition)
    if state.aliases_for and not (definition.rules.strip or state.ids_moved):  # they would go stale
        state = with_aliases(state, None, has_any=False)
    whole = definition.coverage.whole
    if not state.open_pass:
        full_every = definition.settings.full_every
        is_full = (
            state.needs_mending
            or state.last_full_at is None
            or (full_every is not None and now - state.last_full_at >= full_every)
        )
        state = replace(state, open_pass="full" if is_full else "partial", seen="", needs_mending=False)
        if is_full:  # it takes nothing on trust, and so mends anything
            state = replace(state, inventory=None)
        if is_full and definition.rules.is_tracking:
            state = replace(state, page_digest=None, swept=None)
        if is_full and definition.rules.track_removals and whole == "without_cursor":
            state = replace(state, cursor=None)
    if not definition.rules.track_removals:
        return _without_removals(state)
    is_whole = state.open_pass == "full" or whole == "always"
    return state if is_whole else replace(state, seen=None, sweep=None)


def _with_request(state: State, definition: Definition) -> State:
    """Notes an edit to the request, after which listings may come and go though the source is unchanged."""
    search, is_paged = definition.search, not definition.coverage.is_one_reply
    if state.scope != definition.scope:
        is_edited = state.reach is not None and state.scope is not None
        if is_edited and state.search != search:
            state = replace(state, edit="search", reach=None, disorder=0)
        elif is_edited and (is_paged or definition.coverage.shows != "stock"):
            state = replace(state, edit=state.edit or "paging", frontier=state.frontier or "rows")
        state = replace(_without_cursor(state), scope=definition.scope)
    return replace(state, search=search)


def _with_tracking(state: State, definition: Definition) -> State:
    """Tracking that begins by default, on listings that were stored without it, first has to catch up."""
    if not definition.rules.is_tracking:
        return replace(state, followed=None)
    if not definition.defaulted or (state.reach is None and not state.edit):
        return replace(state, followed="all")
    return state if state.followed or state.open_pass == "full" else in_need_of_mending(state)


def trusts_validators(state: State) -> bool:
    """Whether a 304 would do. It confirms no removal, and says nothing of writes since its ETag was saved."""
    awaits_a_whole_pass = state.seen is not None and (state.seen != "" or state.swept is None)
    return not (state.open_pass == "full" or state.unsettled or awaits_a_whole_pass)


def unsettled(state: State) -> State:
    """Forgets all that would let a run skip a listing unread."""
    return replace(state, unsettled=True, page_digest=None, inventory=None, swept=None)


def released(state: State) -> State:
    return replace(state, lease_token=None, lease_until=None)


def in_need_of_mending(state: State) -> State:
    """Asks for a full pass, since a runner that had lost its lease may have written a stale version."""
    return replace(state, needs_mending=True)


def with_absences(state: State, absences: Absences, verdict: Verdict) -> State:
    """An edit has had its effect once a pass has shown what the source now has."""
    return replace(state, **absences._asdict(), edit=None if verdict.shows_absence else state.edit)


def with_dead_fields(state: State, dead: set[str]) -> State:
    return replace(state, dead_fields=_joined(dead))


def completed(state: State, settings: Settings, started: datetime, now: datetime) -> State:
    return replace(
        _succeeded(state, now),
        status="completed",
        open_pass=None,
        pages=0,
        last_full_at=now if state.open_pass == "full" else state.last_full_at,
        next_run_at=_slot(state, settings, started),
    )


def caught_up(state: State, definition: Definition, *, has_shown_absence: bool) -> State:
    """After a pass. Later changes are news, and so are later removals once none waits to be confirmed."""
    if not (definition.rules.is_tracking and (state.followed or state.open_pass == "full")):
        return state
    is_all = state.followed == "all" or (has_shown_absence and not state.suspects)
    return replace(state, followed="all" if is_all or not definition.rules.track_removals else "changes")


def with_listings_out_of_view(state: State) -> State:
    return replace(unsettled(state), has_out_of_view=True)


def with_listings_purged(state: State) -> State:
    return replace(state, has_purged=True)


def with_detail(state: State, has_detail: bool) -> State:
    return replace(state, has_detail=has_detail)


def with_failures_of(state: State, before: State) -> State:
    """For a pass that is complete and fails all the same, so that its retries still back off."""
    kept = ("failures", "failed_polls", "failing_seconds", "next_run_at", "last_run_at")
    return replace(state, **{name: getattr(before, name) for name in kept})


def ended(before: State, after: State, applied_at_claim: str) -> State:
    """Keeps the due time of an apply that came during the run, which made the source due or disabled."""
    is_edited = before.applied != applied_at_claim or before.next_run_at is None
    after = without_served_task(after)
    if is_edited:
        return replace(after, next_run_at=before.next_run_at, planned_at=None)
    if after.planned_at != before.planned_at:
        return after
    now, due = after.last_run_at, after.next_run_at
    return replace(after, planned_at=now if now and due and due - now > _LONGEST_PAUSE else None)


def awaiting_quota(state: State, due: datetime, now: datetime) -> State:
    """Puts off a source that was not run until `due`. It keeps a due time that is later still."""
    if state.status == "in_progress" and not (state.open_pass or state.lease_token):  # it was only queued
        state = replace(state, status=_STATUS_AFTER[state.last_status])
    return without_served_task(replace(state, next_run_at=max(due, state.next_run_at or due), planned_at=now))


def out_of_quota(state: State, due: datetime, now: datetime, *, progressed: bool) -> State:
    """Ends a run that its quota stopped. Getting nowhere for lack of requests is no stall, and no turn."""
    return replace(_succeeded(state, now) if progressed else state, next_run_at=due, planned_at=now)


def with_requests(quota: State, requests: int, now: datetime) -> State:
    """Sets a quota's count. A clock that is a little behind does not reopen a period."""
    latest = max(now, quota.counted_at or now)
    return State(source_id=quota.source_id, revision=quota.revision, requests=requests, counted_at=latest)


def booked(host: State, until: datetime, now: datetime) -> State:
    """For the state that stands for a host's timetable."""
    return replace(host, hold_until=until, last_run_at=now)


def cut_short(state: State, now: datetime, *, progressed: bool, had_time: bool) -> State:
    """Due from this moment, so behind those that have waited; unless it started too late to get anywhere."""
    if progressed:
        return replace(_succeeded(state, now), next_run_at=now)
    if had_time:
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
        has_crashed=state.has_crashed and failure == CRASHES,
    )
    state = replace(state, last_error=clip(failure.message, max(_room_in(state), _LEAST_ERROR_BYTES)))
    if failure.kind == "store":  # not the source's fault, so it keeps its place and its task
        return replace(state, next_run_at=min(now, state.next_run_at or now))
    failures = state.failures + 1
    due = retry_time(now, failures, settings.max_retries, _slot(state, settings, started))
    return replace(state, failures=failures, next_run_at=due)


def with_failure_timed(state: State, before: State, settings: Settings, *, is_forced: bool) -> State:
    """Counts a failed run as a poll unless it is an early retry. A wait past its due time does not count."""
    if not (before.failures and before.last_run_at and state.last_run_at):
        return replace(state, failed_polls=1)
    waited = min(state.last_run_at, before.next_run_at or state.last_run_at) - before.last_run_at
    is_retry = (
        before.failures <= settings.max_retries
        and waited < usual_gap(settings.cadence, state.last_run_at) / 2
    )
    return replace(
        state,
        failed_polls=before.failed_polls + (is_forced or not is_retry),
        failing_seconds=before.failing_seconds + max(0, round(waited.total_seconds())),
    )


def held(state: State, until: datetime, max_retries: int) -> State:
    """Comes back when the source said to. Once the retries are spent, not before its slot either."""
    due = until if state.failures <= max_retries else max(until, state.next_run_at or until)
    return replace(state, hold_until=until, next_run_at=due)


def without_served_task(state: State) -> State:
    is_served = state.queued_for and not state.awaits_a_task
    return replace(state, queued_for=None, queued_start=None, reissues=0) if is_served else state


def _joined(marks: set[str]) -> str | None:
    return " ".join(sorted(marks)[:_MOST_MARKS]) or None


def _room_in(state: State) -> int:
    lasting = asdict(replace(released(state), queued_for=None, queued_start=None))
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
        failed_polls=0,
        failing_seconds=0,
        stalls=0,
        has_crashed=False,
    )


def _without_cursor(state: State) -> State:
    state = replace(_without_removals(state), open_pass=None, pages=0)
    return replace(state, cursor=None, page_digest=None, inventory=None, last_full_at=None)


def _without_removals(state: State) -> State:
    return replace(state, seen=None, sweep=None, suspects=None, swept=None, held=0, undecided=0)


def _slot(state: State, settings: Settings, started: datetime) -> datetime:
    return next_slot(state.source_id, settings.cadence, started=started, was_due=state.next_run_at)


def has_lapsed(state: State, now: datetime) -> bool:
    return state.lease_until is not None and state.lease_until <= now


def queued(state: State, slots: list[datetime], last_starts_at: datetime) -> State:
    is_reissue = state.awaits_a_task and slots[0] == state.next_run_at
    reissues = state.reissues + 1 if is_reissue else 0
    return replace(
        state, status="in_progress", queued_for=slots[-1], queued_start=last_starts_at, reissues=reissues
    )


def handed_off(
    state: State, sent: State, slot: datetime, start: datetime, every: Cadence, now: datetime
) -> State:
    """Counts a task as the run of its slot. `sent` is the state that the task was made from."""
    if state.epoch != sent.epoch:  # a runner has come since, and records its own run
        return state
    due = next_slot(state.source_id, every, started=max(slot, start), was_due=slot)
    after = replace(
        _succeeded(state, now), status="completed", next_run_at=max(due, state.next_run_at or due)
    )
    if state.applied != sent.applied:  # the edit needs a task of its own
        after = replace(after, queued_for=None, queued_start=None, reissues=0)
    return ended(state, after, sent.applied)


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


def watched(state: State, *, listings: bool, health: bool) -> State:
    """Says what alerts want of a source."""
    is_told = state.is_told_unhealthy and health
    return replace(state, alerts_on_listings=listings, alerts_on_health=health, is_told_unhealthy=is_told)


def before_its_first_pass(state: State) -> State:
    return replace(state, reach=None, frontier=None, edit=None, has_out_of_view=False, last_full_at=None)


def told(state: State, is_unhealthy: bool) -> State:
    return replace(state, is_told_unhealthy=is_unhealthy)
