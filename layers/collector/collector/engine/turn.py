"""The record of one turn of one source: its progress, and how it ended."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from collector.config.definition import Settings
from collector.engine import transitions
from collector.engine.journal import Entry
from collector.engine.lease import Change, Lease, LeaseLost
from collector.engine.removals.files import content_of
from collector.engine.runtime import Budget
from collector.model.journal import PastRun
from collector.model.report import COUNTS, Failure, Outcome, SourceReport
from collector.model.source import State
from collector.model.text import count
from collector.model.times import Clock

STALLED = Failure(
    "stalled",
    f"no progress in {transitions.STALL_LIMIT} runs in a row: a slow host, a long Crawl-delay, "
    "a large page or a file without ranges needs more time or memory than a run has. Give it more",
)


@dataclass(frozen=True)
class Place:
    """How far a pass has come. All of it is true together, and is saved in one write."""

    cursor: str | None
    page_digest: str | None = None
    seen: str | None = None
    sweep: str | None = None

    def saved_in(self, state: State) -> State:
        return replace(state, **vars(self), unsettled=False)


class Turn:
    """Writes to the source's state, under its lease, and says the same in its report."""

    def __init__(
        self,
        lease: Lease,
        report: SourceReport,
        *,
        before: State,
        counts_from: datetime,
        settings: Settings,
        budget: Budget,
        clock: Clock,
    ) -> None:
        self._lease = lease
        self.report = report
        # The state that the claim found.
        self.before = before
        self._settings = settings
        self._budget = budget
        self._clock = clock
        self._started = counts_from
        self._began_at = clock()
        self._started_late = budget.is_mostly_spent
        self._counts_before = {name: getattr(report, name) for name in COUNTS}
        self._has_moved = self._has_unsettled = False
        self._has_ended = False
        self.is_lost = False
        self.erased = 0
        self.reject_files: list[str] = []

    @property
    def state(self) -> State:
        return self._lease.state

    @property
    def place(self) -> Place:
        return Place(self.state.cursor, self.state.page_digest)

    @property
    def counts(self) -> dict[str, int]:
        """Of this turn alone. A source that gives way has several in one report."""
        return {name: getattr(self.report, name) - before for name, before in self._counts_before.items()}

    @property
    def progressed(self) -> bool:
        counts = self.counts
        return self._has_moved or any((counts["new"], counts["changed"], counts["removed"], self.erased))

    def entry(self) -> Entry:
        """For the journal, once the turn has ended."""
        now, report = self._clock(), self.report
        run = PastRun(
            at=now,
            outcome=report.outcome or "unfinished",
            duration_ms=round((now - self._began_at) / timedelta(milliseconds=1)),
            counts=tuple(self.counts.values()),
        )
        is_a_full_pass = self.before.open_pass is None and self.state.last_full_at != self.before.last_full_at
        return Entry(
            run, report.error, report.warnings, self.reject_files, self._settings.every, is_a_full_pass
        )

    def unsettle(self) -> None:
        """Comes before a write that changes what is stored. Raises LeaseLost, and so is its fence too."""
        self._lease.save(transitions.unsettled)
        self._has_unsettled = True

    def checkpoint(self, place: Place) -> bool:
        """Saves a stored page's cursor, and says whether the pass has moved on."""
        moved = place.cursor != self.state.cursor or content_of(place.sweep) != content_of(self.state.sweep)
        self._lease.save(lambda state: replace(place.saved_in(state), stalls=0 if moved else state.stalls))
        self._has_moved |= moved
        return moved

    def complete(self, place: Place, also: Change) -> None:
        def change(state: State) -> State:
            return transitions.completed(
                also(place.saved_in(state)), self._settings, self._started, self._clock()
            )

        self._end("ok", change)

    def cut_short(self) -> None:
        had_its_turn = not (self._started_late or self._budget.is_stopping)
        stalls = had_its_turn and not self.progressed and self.state.stalls + 1 >= transitions.STALL_LIMIT

        def change(state: State) -> State:
            now = self._clock()
            state = transitions.cut_short(state, now, progressed=self.progressed, had_its_turn=had_its_turn)
            return transitions.failed(state, STALLED, self._settings, self._started, now) if stalls else state

        self._end("error" if stalls else "unfinished", change, STALLED if stalls else None)

    def fail(self, failure: Failure, retry_after: float | None = None) -> None:
        """Being asked to wait in the middle of a pass that is going well is no failure."""
        now = self._clock()
        is_pause = bool(retry_after) and self.progressed

        def change(state: State) -> State:
            if is_pause:
                state = transitions.cut_short(state, now, progressed=True, had_its_turn=True)
            else:
                state = transitions.failed(state, failure, self._settings, self._started, now)
            if retry_after:
                state = transitions.held(
                    state, now + timedelta(seconds=retry_after), self._settings.max_retries
                )
            return state

        if is_pause:
            self.report.warn(failure.message)
        self._end("unfinished" if is_pause else "error", change, None if is_pause else failure)

    def lose(self) -> None:
        if not self._has_ended:
            self._has_ended = self.is_lost = True
            self.report.outcome = "unfinished"
            self.report.warn("another runner took the source over, or it was reset")
            if self._has_unsettled:
                self._lease.leave_word(lambda state: replace(state, needs_mending=True))

    def _end(self, outcome: Outcome, change: Change, failure: Failure | None = None) -> None:
        def unless_edited(state: State) -> State:
            changed = transitions.without_served_task(change(state))
            # An apply in the meantime has made the source due or disabled, and that stands.
            is_edited = state.applied != self.before.applied or state.next_run_at is None
            return replace(changed, next_run_at=state.next_run_at) if is_edited else changed

        if self._has_ended:  # given up on, and woken since
            return
        if self.erased:
            self.report.warn(f"{count(self.erased, 'listing')} erased, as the source demands")
        try:
            self._lease.release(unless_edited)
        except LeaseLost:
            self.lose()
            return
        self._has_ended = True
        self.report.outcome, self.report.error = outcome, failure
