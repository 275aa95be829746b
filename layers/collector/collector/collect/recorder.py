"""Records a run: its progress and its end go to the source's state, its report and its journal."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from operator import add

from msgspec.structs import replace

from collector.collect.health.dead_fields import FEWEST_TO_TELL, FieldCounts
from collector.collect.health.journal import with_run
from collector.collect.job import Wanted
from collector.collect.listings.dropping import Dropper
from collector.collect.listings.rejects import delete_older_rejects
from collector.collect.removals.pass_files import content_of
from collector.config.definition import Definition
from collector.config.settings import Settings
from collector.model.errors import StoreError
from collector.model.journal import IdSample, Journal, PastRun
from collector.model.mend import Mend
from collector.model.quota import QuotaSpent
from collector.model.report import COUNTS, Counts, Failure, Outcome, SourceReport
from collector.model.secrets import Secrets
from collector.model.source import Source
from collector.model.state import Absences, SourceState, fingerprints_of
from collector.model.text import count, unmet_drop_warning
from collector.model.verdict import Verdict
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.runtime.failures import safe_message
from collector.state import transitions
from collector.state.lease import Lease, LeaseLost
from collector.state.rows import update
from collector.state.slots import time_after_renewal
from collector.state.transitions import STALL_LIMIT, STALLED, Change, Checkpoint


class Recorder:
    """Writes a running source's state, under its lease, and says the same in its report."""

    def __init__(
        self,
        runtime: Runtime,
        budget: Budget,
        lease: Lease[SourceState],
        report: SourceReport,
        source: Source,
        definition: Definition | None,
        secrets: Secrets,
        wanted: Wanted,
    ) -> None:
        self._store, self._clock, self._budget = runtime.store, runtime.clock, budget
        self._lease, self._report, self._definition, self._secrets = lease, report, definition, secrets
        self._settings = definition.settings if definition else Settings()
        self._began_at, self._is_forced = runtime.clock(), wanted.forced_at is not None
        self._counts_from = wanted.counts_from(lease.state, self._began_at)
        self._started_late = budget.is_mostly_spent
        self._has_moved = self._has_unsettled = self._has_ended = False
        self.source, self.before = source, lease.before
        # Of this run alone. A source that gives way has several runs in one report.
        self.counts = Counts()
        self.reject_files: list[str] = []
        self.keeps_journal = True
        # Said after the failure that ends the run, if one does.
        self.advice = ""
        self.dropper: Dropper | None = None
        self.field_counts: FieldCounts | None = None
        # For the journal, in place of those that it has.
        self.samples: tuple[IdSample, ...] | None = None
        self._journal: Journal | None = None

    def read_journal(self) -> Journal:
        """The source's journal, which has this run in it once that is written. It is read only once."""
        self._journal = self._journal or self._store.journals.get(self._report.id)
        return self._journal

    @property
    def state(self) -> SourceState:
        return self._lease.state

    @property
    def _progressed(self) -> bool:
        counts = self.counts
        return self._has_moved or any((counts.new, counts.changed, counts.removed, counts.erased))

    def count(self, steps: Iterable[Counts]) -> None:
        """Adds each step of a write as it lands, so that a page which is cut short is counted too."""
        for counts in steps:
            self.counts = Counts(*map(add, self.counts, counts))
            self._report.add(counts)

    def warn(self, message: str) -> None:
        self._report.warn(safe_message(message, self._secrets))

    def unsettle(self) -> None:
        """Notes that stored listings are about to change. It raises LeaseLost, and so fences that write."""
        self._lease.save(transitions.unsettled)
        self._has_unsettled = True

    def save_cursor(self, at: Checkpoint) -> bool:
        """Saves a stored page's cursor, and says whether the pass has moved on."""
        has_moved = at.cursor != self.state.cursor or content_of(at.sweep) != content_of(self.state.sweep)
        self._lease.save(lambda state: transitions.checkpointed(state, at, has_moved=has_moved))
        self._has_moved |= has_moved
        return has_moved

    def note_ids_proved(self) -> None:
        self._lease.save(transitions.with_ids_proved)

    def note_ids_moved(self) -> None:
        self._lease.save(transitions.with_ids_moved)

    def note_mend(self, definition: Definition, mend: Mend) -> None:
        self._lease.save(lambda state: transitions.with_mend(state, mend.id_part))
        self._definition, self.source = definition, definition.source

    def note_aliases(self, keys: str, *, has_any: bool, has_moved: bool) -> None:
        self._lease.save(lambda state: transitions.with_aliases(state, keys, has_any=has_any))
        self._has_moved |= has_moved

    def note_listings_out_of_view(self) -> None:
        self._lease.save(transitions.with_listings_out_of_view)

    def note_detail(self, has_detail: bool) -> None:
        self._lease.save(lambda state: transitions.with_detail(state, has_detail))

    def complete(self, at: Checkpoint, absences: Absences, verdict: Verdict, inventory: str | None) -> None:
        """Ends the pass. A field that has died fails the source, though all that it sent is stored."""
        definition, field_counts = self._definition, self.field_counts
        assert definition
        assert field_counts
        now, (had, dead, failure) = self._clock(), field_counts.verdict(self.before, self.state)
        failure = failure and self._with_advice(failure)
        for warning in field_counts.warnings(self.state):
            self.warn(warning)

        def change(state: SourceState) -> SourceState:
            done = transitions.with_inventory(transitions.checkpointed(state, at), inventory)
            done = transitions.with_absences(transitions.with_fields(done, had, dead), absences, verdict)
            done = transitions.caught_up(done, definition, has_shown_absence=verdict.shows_absence)
            done = transitions.completed(done, self._settings, self._counts_from, now)
            return self._failed(transitions.with_failures_of(done, state), failure, now) if failure else done

        self._end("error" if failure else "ok", change, failure)

    def _failed(self, state: SourceState, failure: Failure, now: datetime) -> SourceState:
        after = transitions.failed(state, failure, self._settings, self._counts_from, now)
        if failure.kind == "store":
            return after
        return transitions.with_failure_timed(after, state, self._settings, is_forced=self._is_forced)

    def _with_advice(self, failure: Failure) -> Failure:
        if not self.advice:
            return failure
        return Failure(failure.kind, f"{failure.message}. {safe_message(self.advice, self._secrets)}")

    def _midway(self, state: SourceState) -> SourceState:
        """With what the pages so far have shown, for a pass that may never end."""
        if not (self.field_counts and self.counts.fetched):
            return state
        dead = fingerprints_of(self.field_counts.missing) if self.counts.fetched >= FEWEST_TO_TELL else set()
        return transitions.with_dead_fields(state, dead)

    def cut_short(self, *, is_throttled: bool = False) -> None:
        """Ends a run that must stop for now. Too many in a row that had time and got nowhere fail."""
        had_time, now = not (self._started_late or self._budget.is_stopping or is_throttled), self._clock()
        stalls = had_time and not self._progressed and self.state.stalls + 1 >= STALL_LIMIT

        def change(state: SourceState) -> SourceState:
            state = transitions.cut_short(
                self._midway(state), now, progressed=self._progressed, had_time=had_time
            )
            return self._failed(state, STALLED, now) if stalls else state

        self._end("error" if stalls else "unfinished", change, STALLED if stalls else None)

    def fail(self, failure: Failure, retry_after: float | None = None) -> None:
        """Ends a run that failed. Being asked to wait in a pass that is going well is only a pause."""
        now, is_pause = self._clock(), bool(retry_after) and self._progressed
        failure = self._with_advice(failure)

        def change(state: SourceState) -> SourceState:
            state = self._midway(state)
            if is_pause:
                state = transitions.cut_short(state, now, progressed=True, had_time=True)
            else:
                if (
                    self._definition and self.counts.fetched
                ):  # or a page that stays blocked would silence cuts
                    state = transitions.caught_up(state, self._definition, has_shown_absence=False)
                state = self._failed(state, failure, now)
            until = now + timedelta(seconds=retry_after or 0)
            return (
                transitions.told_to_wait(state, until, self._settings.max_retries) if retry_after else state
            )

        if is_pause:
            self.warn(failure.message)
        self._end("unfinished" if is_pause else "error", change, None if is_pause else failure)

    def wait_for_quota(self, spent: QuotaSpent, requests: int) -> None:
        """Ends a run that sent so many requests. If a whole quota got it nowhere, the next would not."""
        now, quota = self._clock(), spent.balance.quota
        if requests >= quota.limit and not self._progressed:
            problem = f"one page takes more requests than the quota of {quota} allows"
            self.fail(Failure("limit", f"{problem}. Redirects, robots.txt and tokens count too"))
            return
        is_shared = self._definition is not None and self._definition.source.group is not None
        due = time_after_renewal(
            self.state, self._settings.cadence, spent.balance.renews_at, is_shared=is_shared
        )
        self.warn(f"{spent}, and the pass goes on then")
        self._end(
            "unfinished", lambda state: transitions.out_of_quota(state, due, now, progressed=self._progressed)
        )

    def lose(self) -> None:
        """Ends a run whose lease is gone. Asking for a full pass is the one change that needs no lease."""
        if not self._has_ended:
            self._has_ended, self.keeps_journal, self._report.outcome = True, False, "unfinished"
            self.warn("another runner took the source over, or it was reset")
            if self._has_unsettled:
                update(self._store.states, self.state, transitions.needing_a_full_pass)

    def write_journal(self) -> None:
        """Enters the ended run in the journal. Its work and result are saved, so a failure is ignored."""
        if not self.keeps_journal:
            return
        now, report, journals = self._clock(), self._report, self._store.journals
        milliseconds = round((now - self._began_at) / timedelta(milliseconds=1))
        counts = tuple(getattr(self.counts, name) for name in COUNTS)
        kind = report.error.kind if report.error else None
        run = PastRun(now, report.outcome or "unfinished", milliseconds, counts, kind)
        is_full = self.before.open_pass is None and self.state.last_full_at != self.before.last_full_at
        with suppress(StoreError):
            if self.reject_files:
                delete_older_rejects(self._store.archive, report.id, self.reject_files, self._budget.deadline)
        with suppress(StoreError):
            journal = with_run(self.read_journal(), run, report, self.reject_files, self._definition, is_full)
            self._journal = journal if self.samples is None else replace(journal, samples=self.samples)
            journals.put(report.id, self._journal)

    def _with_drops(self, state: SourceState) -> SourceState:
        if not (self.dropper and self.dropper.has_read_any):
            return state
        met = fingerprints_of(self.dropper.met)
        return transitions.with_drops(state, met, fingerprints_of(self.dropper.names) - met)

    def _end(self, outcome: Outcome, change: Change, failure: Failure | None = None) -> None:
        if self._has_ended:  # given up on, and woken since
            return
        if self.counts.erased:
            self.warn(f"{count(self.counts.erased, 'listing')} erased, as the source demands")
        try:
            self._lease.release(
                lambda state: transitions.ended(state, change(self._with_drops(state)), self.before.applied)
            )
        except LeaseLost:
            self.lose()
            return
        for name in self.dropper.names if self.dropper else ():
            if fingerprints_of([name]) <= set((self.state.fields.drops_unmet or "").split()):
                self._report.warn(unmet_drop_warning(name), always=True)
        self._has_ended, self._report.outcome, self._report.error = True, outcome, failure
