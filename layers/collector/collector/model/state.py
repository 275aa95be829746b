"""The rows of the state table, with one type for each kind. Each write is billed on the whole row."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from collector.model.errors import ErrorKind
from collector.model.followup import PREFIX as FOLLOW_UPS
from collector.model.links import IdPart
from collector.model.text import digest
from collector.model.times import CLOCK_SKEW
from collector.model.verdict import Extent

LONGEST_LEASE = timedelta(minutes=15)
# The longest `every`, or Retry-After, with room to spare. A longer pause is damage unless it was planned.
LONGEST_PAUSE = timedelta(days=8)
# How the ids of rows begin. No source's id begins with "#".
TASK_BOOKINGS, REQUEST_BOOKINGS, QUOTA_COUNTS = "#host#", "#rate#", "#quota#"
RECOVERY_NOTES = f"{FOLLOW_UPS}note#"

# Where old listings may lie that no pass has met: in further rows, in the gaps of a damaged pass too, or
# after the cursor at which the next pass goes on.
Frontier = Literal["rows", "gaps", "cursor"]


class StateRow(Struct, frozen=True, kw_only=True):
    """What every row has. Rows change only by compare-and-swap."""

    id: str = field(name="source_id")
    # Random and new with each write: what a compare-and-swap compares. Empty until first stored.
    revision: str = ""
    # Never stored: why the stored row could not be read, for which this one stands in.
    damage: str | None = None

    @property
    def is_stored(self) -> bool:
        return bool(self.revision or self.damage)

    def in_the_present(self, now: datetime) -> Self:
        """The row without what a clock that ran ahead has left in it."""
        return self


class LeasedRow(StateRow, frozen=True, kw_only=True):
    """The row of work that falls due, and that one runner at a time may do."""

    # The digest of the keys that were last applied.
    applied: str = ""
    # None while there is nothing to do, which keeps the row out of the due index.
    next_run_at: datetime | None = None
    last_run_at: datetime | None = None
    # When a Retry-After lets us back.
    hold_until: datetime | None = None
    # When `cron` or a quota set the due time, which may then be months ahead without being damage.
    planned_at: datetime | None = None

    lease_token: str | None = None
    lease_until: datetime | None = None
    # The fencing token, which rises with each claim.
    epoch: int = 0

    def has_lapsed(self, now: datetime) -> bool:
        return self.lease_until is not None and self.lease_until <= now

    def released(self) -> Self:
        return replace(self, lease_token=None, lease_until=None)

    def in_the_present(self, now: datetime) -> Self:
        row, latest = self, now + CLOCK_SKEW
        if row.lease_until and row.lease_until > latest + LONGEST_LEASE:
            row = row.released()
        # Only a run, or a wait that it was asked for, puts the next one off.
        furthest = latest + (LONGEST_PAUSE if row.last_run_at else timedelta(0))
        is_too_far = (row.next_run_at or now) > furthest and not row.planned_at
        if is_too_far or max(row.last_run_at or now, row.planned_at or now) > latest:
            row = replace(row, last_run_at=None, planned_at=None, hold_until=None)
            row = replace(row, next_run_at=row.next_run_at and now)
        return row


class QueuedTask(Struct, frozen=True):
    """The latest task that was sent for a source."""

    due_at: datetime | None = field(default=None, name="queued_for")
    starts_at: datetime | None = field(default=None, name="queued_start")
    # How many before it were lost.
    reissues: int = 0


class Progress(Struct, frozen=True):
    """What passes have taught of where new listings appear. Backfill and the early stop go by it."""

    # How many rows passes have come to, or None before the first.
    reach: int | None = None
    frontier: Frontier | None = None
    first_read_at: datetime | None = None
    # Rises when new listings turn up deep in the results. While it is above 0, no poll stops early.
    disorder: int = 0


class Absences(Struct, frozen=True):
    """What a pass leaves for the next to know about missing listings."""

    # The name of the file of those that were missing, and await a second pass.
    suspects: str | None = None
    # The digest of the ids of the last whole pass, while the active listings are known to be just those.
    swept: str | None = None
    # How many removals are held because they are most of the source.
    held: int = 0
    # How much of the source the pass showed.
    extent: Extent | None = None
    # The fingerprints of an API's first and last listing, one of which a cap would push out.
    ends: str | None = None
    # How many passes in a row could decide no removal.
    undecided: int = 0


class IdState(Struct, frozen=True):
    """How the ids that a source gives today relate to those that its listings are stored under."""

    # `id` was edited, and no run has shown yet that the ids are the same. "edited" until a run has begun.
    check: Literal["edited", "unproven"] | None = field(default=None, name="id_check")
    # `id` was changed to the link, so a stored listing is known by its record and not by its stored id.
    have_moved: bool = field(default=False, name="ids_moved")
    # The digest of the keys for which aliases have been looked for, and whether a file of them is needed.
    aliases_for: str | None = None
    has_aliases: bool = False
    # The part of an id that listings go by, since a redesign changed the rest.
    part: IdPart | None = field(default=None, name="id_part")


class FieldState(Struct, frozen=True):
    """What is known of a source's fields. Each value is the fingerprints of some names, between spaces."""

    # The fields that most records had, and the fields and facts that have died since.
    had: str | None = field(default=None, name="fields_had")
    dead: str | None = field(default=None, name="dead_fields")
    # The names in `drop` that have matched, and that have not.
    drops_met: str | None = None
    drops_unmet: str | None = None


class FailureStreak(Struct, frozen=True):
    """The failures since a source last ran well."""

    runs: int = field(default=0, name="failures")
    # The runs that were not early retries.
    polls: int = field(default=0, name="failed_polls")
    # For how long it was really tried.
    seconds: int = field(default=0, name="failing_seconds")


class Subscription(Struct, frozen=True):
    """What alerts want of a source, and what they were last told of its health."""

    on_listings: bool = field(default=False, name="alerts_on_listings")
    on_health: bool = field(default=False, name="alerts_on_health")
    is_told_unhealthy: bool = False


class SourceState(LeasedRow, frozen=True, kw_only=True):
    """Everything about a source that changes as it runs. Its groups of fields are stored flat."""

    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"
    last_status: Literal["ok", "error"] | None = None
    last_error: str | None = None
    error_kind: ErrorKind | None = None
    streak: FailureStreak = FailureStreak()
    # Runs in a row that ran out of time with no progress.
    stalls: int = 0
    # Its process died during a run, and no run has ended well since. It is then run apart from others.
    has_crashed: bool = False
    task: QueuedTask = QueuedTask()

    # The digests of the request that the cursor belongs to, and of that request without its paging.
    scope: str | None = None
    search: str | None = None
    # What was edited since a pass last showed the source.
    edit: Literal["search", "paging"] | None = None

    # The pass that is under way, if any. It can span many runs.
    open_pass: Literal["full", "incremental"] | None = None
    cursor: str | None = None
    # How many pages it has had, where the engine counts them for `max_pages`.
    pages: int = 0
    # Names of removal tracking's files. `seen` is empty at the start of a whole pass, and None in any other.
    seen: str | None = None
    sweep: str | None = None
    last_full_at: datetime | None = None
    # A runner that had lost its lease may have written a stale version, so the next pass is full.
    needs_full_pass: bool = field(default=False, name="needs_mending")

    # The digests of the last page, and of the inventory while all that it lists is stored as it says.
    page_digest: str | None = None
    inventory: str | None = None
    # No ETag can be trusted: versions were written since the cursor was saved, or the reply was faulty.
    unsettled: bool = False

    progress: Progress = Progress()
    absences: Absences = Absences()
    ids: IdState = IdState()
    fields: FieldState = FieldState()
    alerts: Subscription = Subscription()
    # What is up to date, of changes and then removals too. Until it is, their versions are backfill.
    followed: Literal["changes", "all"] | None = None
    # Whether it has entries of these kinds, and whether its stored listings were queued for their pages.
    has_out_of_view: bool = False
    has_purged: bool = False
    has_mend: bool = False
    has_detail: bool = False

    @property
    def awaits_a_task(self) -> bool:
        """Whether a task was sent for a slot that has not been run yet."""
        return bool(self.task.due_at and self.next_run_at and self.task.due_at >= self.next_run_at)

    def in_the_present(self, now: datetime) -> Self:
        state, latest = super().in_the_present(now), now + CLOCK_SKEW
        if state.last_full_at and state.last_full_at > latest:
            state = replace(state, last_full_at=now, needs_full_pass=True)
        if state.task.starts_at and state.task.starts_at > latest + LONGEST_LEASE:
            state = replace(state, task=QueuedTask())
        return state


class FollowUpState(LeasedRow, frozen=True, kw_only=True):
    """The state of one list of the outbox."""

    # How often work was added, by which its runner notices more.
    wakes: int = 0
    done: int = 0
    given_up: int = 0
    given_up_at: datetime | None = None
    # When a task was sent for it, unless a turn has ended since.
    task_sent_at: datetime | None = field(default=None, name="queued_start")
    # How the ids begin that format 3 had done and not yet taken off its list. Only the upgrade reads it.
    done_in_format_3: str | None = field(default=None, name="cursor")


class RecoveryNote(LeasedRow, frozen=True, kw_only=True):
    """Format 3's note that a source's versions may not have reached the outbox. The upgrade ends it."""

    owed_since: datetime | None = None


class HostBooking(StateRow, frozen=True, kw_only=True):
    """How far a host's time is booked."""

    until: datetime | None = field(default=None, name="hold_until")
    booked_at: datetime | None = field(default=None, name="last_run_at")

    def in_the_present(self, now: datetime) -> Self:
        is_from_the_future = self.booked_at and self.booked_at > now + CLOCK_SKEW
        return replace(self, until=None, booked_at=None) if is_from_the_future else self


class QuotaCount(StateRow, frozen=True, kw_only=True):
    """A quota's requests in the period of the latest, and when that was."""

    requests: int = 0
    counted_at: datetime | None = None

    def in_the_present(self, now: datetime) -> Self:
        """Its requests were sent, whatever the clock said."""
        is_from_the_future = self.counted_at and self.counted_at > now + CLOCK_SKEW
        return replace(self, counted_at=now) if is_from_the_future else self


AnyRow = TypeVar("AnyRow", bound=StateRow)

_KINDS: dict[str, type[StateRow]] = {
    RECOVERY_NOTES: RecoveryNote,
    FOLLOW_UPS: FollowUpState,
    TASK_BOOKINGS: HostBooking,
    REQUEST_BOOKINGS: HostBooking,
    QUOTA_COUNTS: QuotaCount,
}


def kind_of_row(row_id: str) -> type[StateRow]:
    return next((kind for prefix, kind in _KINDS.items() if row_id.startswith(prefix)), SourceState)


def rows_by_id(rows: Iterable[StateRow], kind: type[AnyRow]) -> dict[str, AnyRow]:
    """Those of the rows that are of one kind."""
    return {row.id: row for row in rows if isinstance(row, kind)}


def fingerprints_of(names: Iterable[str]) -> set[str]:
    """Names as a state keeps them, since each write is billed on its size."""
    return {digest(name, length=5) for name in names}
