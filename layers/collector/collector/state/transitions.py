"""Every change to a source's state. Pure: each function takes a state and returns the next."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace

from collector.config.definition import Definition
from collector.config.settings import Settings
from collector.model.cron import Cadence
from collector.model.links import IdPart
from collector.model.report import Failure
from collector.model.source import Source
from collector.model.state import (
    LONGEST_PAUSE,
    Absences,
    FailureStreak,
    Progress,
    QueuedTask,
    SourceState,
    Subscription,
)
from collector.model.text import clip
from collector.model.verdict import Verdict
from collector.state.slots import next_slot, retry_time, usual_gap
from collector.stores.formats import state_record

Change = Callable[[SourceState], SourceState]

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
# In place of a source's digest, while another store's listings are being copied to it.
_COPYING = "copying"
_STATUS_AFTER: dict[str | None, Literal["pending", "completed", "failed"]] = {
    None: "pending",
    "ok": "completed",
    "error": "failed",
}
_MOST_FINGERPRINTS = 50
# Of 1 KB, less what a task, a lease and the store add later. The summary has an error's whole message.
_STATE_BYTES = 790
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
    progress: Progress | None = None


def applied(state: SourceState, source: Source, now: datetime) -> SourceState:
    """A source that is new or edited is due at once."""
    if state.applied == source.digest:  # by another apply, a moment ago
        return state
    due = max(now, state.hold_until or now) if source.enabled else None
    if state.status == "in_progress" and not (source.enabled or state.lease_token):
        state = replace(state, status="pending")
    return without_served_task(replace(state, applied=source.digest, next_run_at=due, planned_at=None))


def requested(state: SourceState, now: datetime) -> SourceState:
    """An enabled source that someone wants polled is due at once, unless it asked to be left alone."""
    if state.next_run_at is None or state.next_run_at <= now:
        return state
    due = max(now, state.hold_until or now)
    return without_served_task(replace(state, next_run_at=due, planned_at=None))


def with_id_edited(state: SourceState) -> SourceState:
    return replace(state, ids=replace(state.ids, check=state.ids.check or "edited"))


def reset(state: SourceState, source: Source, now: datetime, *, has_listings: bool) -> SourceState:
    """Takes the lease away too, or its runner would save the old cursor again."""
    if state.damage:
        blank = SourceState(
            id=state.id, revision=state.revision, progress=Progress(0 if has_listings else None)
        )
        return applied(blank, source, now)
    return replace(
        _without_cursor(state.released()),
        status="pending",
        next_run_at=state.next_run_at and now,
        hold_until=None,
        planned_at=None,
        stalls=0,
        fields=replace(state.fields, had=None, dead=None),
        has_purged=False,
    )


def awaiting_a_copy(state: SourceState) -> SourceState:
    """Makes it not due until the copy ends. A run that is under way ends as usual, and leaves it so."""
    return replace(state, applied=_COPYING, next_run_at=None, damage=None)


def is_half_copied(state: SourceState) -> bool:
    return state.applied == _COPYING


def copied(state: SourceState, original: SourceState) -> SourceState:
    """Another store's state, less its lease and its task, which are for that store's runners."""
    status = "pending" if original.status == "in_progress" else original.status
    return replace(
        original.released(),
        revision=state.revision,
        epoch=max(state.epoch, original.epoch),
        status=status,
        task=QueuedTask(),
    )


def with_unknown_listings(state: SourceState, epoch: int) -> SourceState:
    """Asks for a full pass, since listings up to this epoch may be stored that it knows nothing of."""
    state = needing_a_full_pass(unsettled(_without_removals(state)))
    return replace(state, epoch=max(state.epoch, epoch))


def started(state: SourceState, *, follows_a_crash: bool) -> SourceState:
    """A run that crashed could not count itself as one without progress, so the next does that."""
    stalls, has_crashed = state.stalls + follows_a_crash, state.has_crashed or follows_a_crash
    return replace(state, status="in_progress", stalls=stalls, has_crashed=has_crashed)


def checkpointed(state: SourceState, at: Checkpoint, *, has_moved: bool = False) -> SourceState:
    state = replace(state, cursor=at.cursor, seen=at.seen, sweep=at.sweep, unsettled=at.is_damaged)
    state = replace(state, progress=at.progress or state.progress)
    stalls = 0 if has_moved else state.stalls
    return replace(state, page_digest=at.page_digest or state.page_digest, stalls=stalls, pages=at.pages)


def with_inventory(state: SourceState, name: str | None) -> SourceState:
    """Names the source's inventory. With no name, the last one still holds."""
    return replace(state, inventory=name or state.inventory)


def with_drops(state: SourceState, met: set[str], unmet: set[str]) -> SourceState:
    """Takes the fingerprints of the names in `drop`. One that has ever matched is not misspelt."""
    before = set((state.fields.drops_met or "").split())
    fields = replace(
        state.fields, drops_met=_joined(met | unmet & before), drops_unmet=_joined(unmet - before)
    )
    return replace(state, fields=fields)


def with_fields(state: SourceState, had: set[str], dead: set[str]) -> SourceState:
    """While a field is dead, the source must be read at each run, for its mend to show."""
    fields = replace(state.fields, had=_joined(had), dead=_joined(dead))
    return replace(unsettled(state) if dead else state, fields=fields)


def with_ids_proved(state: SourceState) -> SourceState:
    return replace(state, ids=replace(state.ids, check=None))


def with_ids_moved(state: SourceState) -> SourceState:
    return replace(state, ids=replace(state.ids, check=None, have_moved=True))


def with_mend(state: SourceState, id_part: IdPart | None) -> SourceState:
    """Fields that the site has dropped are no longer expected."""
    fields = replace(state.fields, had=None)
    return replace(state, has_mend=True, ids=replace(state.ids, part=id_part), fields=fields)


def with_aliases(state: SourceState, keys: str | None, *, has_any: bool) -> SourceState:
    return replace(state, ids=replace(state.ids, aliases_for=keys, has_aliases=has_any))


def opened(state: SourceState, definition: Definition, now: datetime) -> SourceState:
    """Drops a cursor that belongs to another request, and begins a pass if none is under way."""
    if state.ids.check == "edited":  # writing out a default changes no scope, and no id
        is_same = state.scope == definition.scope and "id" not in definition.connector.keeps_cursor
        state = replace(state, ids=replace(state.ids, check=None if is_same else "unproven"))
    state = _with_tracking(_with_request(state, definition), definition)
    needs_aliases = definition.rules.strip or state.ids.have_moved or state.ids.part
    if state.ids.aliases_for and not needs_aliases:  # they would go stale
        state = with_aliases(state, None, has_any=False)
    whole = definition.coverage.whole
    if not state.open_pass:
        full_every = definition.settings.full_every
        is_full = (
            state.needs_full_pass
            or state.last_full_at is None
            or (full_every is not None and now - state.last_full_at >= full_every)
        )
        state = replace(state, open_pass="full" if is_full else "incremental", seen="", needs_full_pass=False)
        if is_full:  # it takes nothing on trust, and so mends anything
            state = replace(state, inventory=None)
        if is_full and definition.rules.is_tracking:
            state = replace(state, page_digest=None, absences=replace(state.absences, swept=None))
        if is_full and definition.rules.track_removals and whole == "without_cursor":
            state = replace(state, cursor=None)
    if not definition.rules.track_removals:
        return _without_removals(state)
    is_whole = state.open_pass == "full" or whole == "always"
    return state if is_whole else replace(state, seen=None, sweep=None)


def _with_request(state: SourceState, definition: Definition) -> SourceState:
    """Notes an edit to the request, after which listings may come and go though the source is unchanged."""
    search, is_paged = definition.search, not definition.coverage.is_one_reply
    if state.scope != definition.scope:
        is_edited = state.progress.reach is not None and state.scope is not None
        if is_edited and state.search != search:
            state = replace(state, edit="search", progress=replace(state.progress, reach=None, disorder=0))
        elif is_edited and (is_paged or definition.coverage.shows != "stock"):
            progress = replace(state.progress, frontier=state.progress.frontier or "rows")
            state = replace(state, edit=state.edit or "paging", progress=progress)
        state = replace(_without_cursor(state), scope=definition.scope)
    return replace(state, search=search)


def _with_tracking(state: SourceState, definition: Definition) -> SourceState:
    """Tracking that begins by default, on listings that were stored without it, first has to catch up."""
    if not definition.rules.is_tracking:
        return replace(state, followed=None)
    if not definition.defaulted or (state.progress.reach is None and not state.edit):
        return replace(state, followed="all")
    return state if state.followed or state.open_pass == "full" else needing_a_full_pass(state)


def trusts_validators(state: SourceState) -> bool:
    """Whether a 304 would do. It confirms no removal, and says nothing of writes since its ETag was saved."""
    awaits_a_whole_pass = state.seen is not None and (state.seen != "" or state.absences.swept is None)
    return not (state.open_pass == "full" or state.unsettled or awaits_a_whole_pass)


def unsettled(state: SourceState) -> SourceState:
    """Forgets all that would let a run skip a listing unread."""
    absences = replace(state.absences, swept=None)
    return replace(state, unsettled=True, page_digest=None, inventory=None, absences=absences)


def needing_a_full_pass(state: SourceState) -> SourceState:
    """Asks for a full pass, since a runner that had lost its lease may have written a stale version."""
    return replace(state, needs_full_pass=True)


def with_absences(state: SourceState, absences: Absences, verdict: Verdict) -> SourceState:
    """An edit has had its effect once a pass has shown what the source now has."""
    return replace(state, absences=absences, edit=None if verdict.shows_absence else state.edit)


def with_dead_fields(state: SourceState, dead: set[str]) -> SourceState:
    return replace(state, fields=replace(state.fields, dead=_joined(dead)))


def completed(state: SourceState, settings: Settings, started: datetime, now: datetime) -> SourceState:
    return replace(
        _succeeded(state, now),
        status="completed",
        open_pass=None,
        pages=0,
        last_full_at=now if state.open_pass == "full" else state.last_full_at,
        next_run_at=_slot(state, settings, started),
    )


def caught_up(state: SourceState, definition: Definition, *, has_shown_absence: bool) -> SourceState:
    """After a pass. Later changes are news, and so are later removals once none waits to be confirmed."""
    if not (definition.rules.is_tracking and (state.followed or state.open_pass == "full")):
        return state
    is_all = state.followed == "all" or (has_shown_absence and not state.absences.suspects)
    return replace(state, followed="all" if is_all or not definition.rules.track_removals else "changes")


def with_listings_out_of_view(state: SourceState) -> SourceState:
    return replace(unsettled(state), has_out_of_view=True)


def with_listings_purged(state: SourceState) -> SourceState:
    return replace(state, has_purged=True)


def with_detail(state: SourceState, has_detail: bool) -> SourceState:
    return replace(state, has_detail=has_detail)


def with_failures_of(state: SourceState, before: SourceState) -> SourceState:
    """For a pass that is complete and fails all the same, so that its retries still back off."""
    return replace(
        state, streak=before.streak, next_run_at=before.next_run_at, last_run_at=before.last_run_at
    )


def ended(before: SourceState, after: SourceState, applied_at_claim: str) -> SourceState:
    """Keeps the due time of an apply that came during the run, which made the source due or disabled."""
    is_edited = before.applied != applied_at_claim or before.next_run_at is None
    after = without_served_task(after)
    if is_edited:
        return replace(after, next_run_at=before.next_run_at, planned_at=None)
    if after.planned_at != before.planned_at:
        return after
    now, due = after.last_run_at, after.next_run_at
    return replace(after, planned_at=now if now and due and due - now > LONGEST_PAUSE else None)


def awaiting_quota(state: SourceState, due: datetime, now: datetime) -> SourceState:
    """Puts off a source that was not run until `due`. It keeps a due time that is later still."""
    if state.status == "in_progress" and not (state.open_pass or state.lease_token):  # it was only queued
        state = replace(state, status=_STATUS_AFTER[state.last_status])
    return without_served_task(replace(state, next_run_at=max(due, state.next_run_at or due), planned_at=now))


def out_of_quota(state: SourceState, due: datetime, now: datetime, *, progressed: bool) -> SourceState:
    """Ends a run that its quota stopped. Getting nowhere for lack of requests is no stall, and no turn."""
    return replace(_succeeded(state, now) if progressed else state, next_run_at=due, planned_at=now)


def cut_short(state: SourceState, now: datetime, *, progressed: bool, had_time: bool) -> SourceState:
    """Due from this moment, so behind those that have waited; unless it started too late to get anywhere."""
    if progressed:
        return replace(_succeeded(state, now), next_run_at=now)
    if had_time:
        return replace(state, last_run_at=now, next_run_at=now, stalls=state.stalls + 1)
    return replace(state, last_run_at=now, next_run_at=min(now, state.next_run_at or now))


def failed(
    state: SourceState, failure: Failure, settings: Settings, started: datetime, now: datetime
) -> SourceState:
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
    failures = state.streak.runs + 1
    due = retry_time(now, failures, settings.max_retries, _slot(state, settings, started))
    return replace(state, streak=replace(state.streak, runs=failures), next_run_at=due)


def with_failure_timed(
    state: SourceState, before: SourceState, settings: Settings, *, is_forced: bool
) -> SourceState:
    """Counts a failed run as a poll unless it is an early retry. A wait past its due time does not count."""
    if not (before.streak.runs and before.last_run_at and state.last_run_at):
        return replace(state, streak=replace(state.streak, polls=1))
    waited = min(state.last_run_at, before.next_run_at or state.last_run_at) - before.last_run_at
    is_retry = (
        before.streak.runs <= settings.max_retries
        and waited < usual_gap(settings.cadence, state.last_run_at) / 2
    )
    polls = before.streak.polls + (is_forced or not is_retry)
    seconds = before.streak.seconds + max(0, round(waited.total_seconds()))
    return replace(state, streak=FailureStreak(state.streak.runs, polls, seconds))


def told_to_wait(state: SourceState, until: datetime, max_retries: int) -> SourceState:
    """Comes back when the source said to. Once the retries are spent, not before its slot either."""
    due = until if state.streak.runs <= max_retries else max(until, state.next_run_at or until)
    return replace(state, hold_until=until, next_run_at=due)


def without_served_task(state: SourceState) -> SourceState:
    is_served = state.task.due_at and not state.awaits_a_task
    return replace(state, task=QueuedTask()) if is_served else state


def queued(state: SourceState, slots: list[datetime], last_starts_at: datetime) -> SourceState:
    is_reissue = state.awaits_a_task and slots[0] == state.next_run_at
    reissues = state.task.reissues + 1 if is_reissue else 0
    return replace(state, status="in_progress", task=QueuedTask(slots[-1], last_starts_at, reissues))


def handed_off(
    state: SourceState, sent: SourceState, slot: datetime, start: datetime, every: Cadence, now: datetime
) -> SourceState:
    """Counts a task as the run of its slot. `sent` is the state that the task was made from."""
    if state.epoch != sent.epoch:  # a runner has come since, and records its own run
        return state
    due = next_slot(state.id, every, started=max(slot, start), was_due=slot)
    after = replace(
        _succeeded(state, now), status="completed", next_run_at=max(due, state.next_run_at or due)
    )
    if state.applied != sent.applied:  # the edit needs a task of its own
        after = replace(after, task=QueuedTask())
    return ended(state, after, sent.applied)


def unqueued(state: SourceState, before: SourceState, after: SourceState) -> SourceState:
    """Undoes `queued`, which made `after` of `before`, unless a runner has come since."""
    if (state.task.due_at, state.epoch) != (after.task.due_at, after.epoch):
        return state
    return replace(
        state,
        status=before.status if state.lease_token == before.lease_token else state.status,
        task=before.task,
    )


def subscribed(state: SourceState, *, listings: bool, health: bool) -> SourceState:
    """Says what alerts want of a source."""
    return replace(state, alerts=Subscription(listings, health, state.alerts.is_told_unhealthy and health))


def before_its_first_pass(state: SourceState) -> SourceState:
    progress = replace(state.progress, reach=None, frontier=None)
    return replace(
        state,
        progress=progress,
        edit=None,
        ids=replace(state.ids, part=None),
        has_mend=False,
        has_out_of_view=False,
        last_full_at=None,
    )


def told(state: SourceState, is_unhealthy: bool) -> SourceState:
    return replace(state, alerts=replace(state.alerts, is_told_unhealthy=is_unhealthy))


def _joined(fingerprints: set[str]) -> str | None:
    return " ".join(sorted(fingerprints)[:_MOST_FINGERPRINTS]) or None


def _room_in(state: SourceState) -> int:
    lasting = state_record(replace(state.released(), task=QueuedTask()))
    return _STATE_BYTES - sum(len(name) + len(str(value).encode()) for name, value in lasting.items())


def _succeeded(state: SourceState, now: datetime) -> SourceState:
    return replace(
        state,
        last_status="ok",
        last_error=None,
        error_kind=None,
        last_run_at=now,
        hold_until=None,
        streak=FailureStreak(),
        stalls=0,
        has_crashed=False,
    )


def _without_cursor(state: SourceState) -> SourceState:
    state = replace(_without_removals(state), open_pass=None, pages=0)
    return replace(state, cursor=None, page_digest=None, inventory=None, last_full_at=None)


def _without_removals(state: SourceState) -> SourceState:
    absences = Absences(extent=state.absences.extent, ends=state.absences.ends)
    return replace(state, seen=None, sweep=None, absences=absences)


def _slot(state: SourceState, settings: Settings, started: datetime) -> datetime:
    return next_slot(state.id, settings.cadence, started=started, was_due=state.next_run_at)
