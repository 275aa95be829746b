"""The one way to run a source: claim it, store its pages one by one, and record how that ended."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from inspect import GEN_RUNNING, getgeneratorstate

from collector.collect.claim import claim
from collector.collect.health.notices import tell_of_health
from collector.collect.health.replies import save_reply
from collector.collect.health.status import Status
from collector.collect.ids.aliases import Aliases
from collector.collect.ids.check import has_moved_to_the_link, with_ids_checked
from collector.collect.ids.drift import Churn
from collector.collect.job import Job, NotAdmitted
from collector.collect.listings.backfill import Backfill
from collector.collect.listings.early_stop import DISORDER_WARNING, EarlyStop
from collector.collect.listings.prepare import Preparer, id_if_any
from collector.collect.listings.write import Writer
from collector.collect.mending import Mended, Mender
from collector.collect.pages import page_limit, pages_of
from collector.collect.recorder import Recorder
from collector.collect.removals.seen import SeenIds
from collector.collect.removals.sweep import Sweep
from collector.config.definition import Definition
from collector.connectors.contract import Context
from collector.http.messages import Response, SourceClient
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, OutOfTime, SourceError, StoreError, Throttled
from collector.model.followup import ALERTS, FollowUp
from collector.model.listing import item_key
from collector.model.memory import Allowance
from collector.model.page import Id, Page
from collector.model.quota import QuotaSpent
from collector.model.report import Failure
from collector.model.state import Progress
from collector.model.verdict import INCREMENTAL, WHOLE, Verdict
from collector.outbox.dispatcher import Outbox
from collector.outbox.items import STORED_LISTINGS, Item
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.runtime.failures import failure_of
from collector.state import transitions
from collector.state.lease import LeaseLost
from collector.state.quotas import QuotaCounter
from collector.state.transitions import Checkpoint
from collector.stores.throttling import wait_out

STORE_IS_SILENT = "the store did not answer in time"
_IGNORED_DEADLINE = Failure(
    "timeout",
    "still busy after the deadline: a page is too large to parse in time, "
    "or the connector waits without context.deadline",
)
# The store has already refused a call several times over.
_THROTTLED_AGAIN = 3


class Run:
    """One run of one source. Whatever the source does ends up in its report; only a failing store raises."""

    def __init__(
        self, runtime: Runtime, budget: Budget, job: Job, others_wait: Callable[[], bool], outbox: Outbox
    ) -> None:
        self._runtime, self._budget, self._others_wait = runtime, budget, others_wait
        self._job, self.report, self._outbox = job, job.report, outbox
        # It is brought forward when the source has had its share of the time, and others wait.
        self._deadline = Deadline(parent=budget.deadline)
        self._share = Deadline(budget.slice_seconds)
        self._secrets = runtime.secrets(self._deadline)
        self._allowance, self._resources = Allowance(runtime.memory, self._deadline), ExitStack()
        self._http: SourceClient | None = None
        self._pages: Generator[Page] | None = None
        self.recorder: Recorder | None = None
        self.gave_way = False

    def execute(self) -> None:
        """Raises HostIsBusy or IsSuspect, before it has written anything, if the source has to wait."""
        with self._resources:
            try:
                self.recorder, plan = claim(
                    self._runtime, self._budget, self._job, self._secrets, self._resources
                )
            except NotAdmitted as refusal:
                if refusal.reason:
                    self.report.skip(refusal.reason)
                return
            if isinstance(plan, Failure):
                self.recorder.fail(plan)
            else:
                self._collect_or_record_why_not(plan, self.recorder)
        self.recorder.write_journal()
        self._tell_the_alerts(self.recorder)
        if self._http and isinstance(plan, Definition):
            self._keep_the_failing_reply(plan, self._http.last_reply)

    def _collect_or_record_why_not(self, definition: Definition, recorder: Recorder) -> None:
        runtime = self._runtime
        quota = QuotaCounter(runtime.store.states, definition, runtime.clock, runtime.hosts, self._deadline)
        try:
            try:
                self._collect(definition, recorder, quota, may_mend=True)
            except Mended as mended:
                self._collect(mended.definition, recorder, quota, may_mend=False)
        except QuotaSpent as spent:
            recorder.wait_for_quota(spent, quota.requests)
        except OutOfTime:
            recorder.cut_short()
            self.gave_way = self._deadline.cancelled
        except LeaseLost:
            recorder.lose()
        except Throttled:
            recorder.cut_short(is_throttled=True)
            raise
        except BaseException as error:  # noqa: BLE001 - one source's failure touches no other
            retry_after = error.retry_after if isinstance(error, HttpError) else None
            recorder.fail(failure_of(error, self._secrets), retry_after)

    def _collect(
        self, definition: Definition, recorder: Recorder, quota: QuotaCounter, *, may_mend: bool
    ) -> None:
        store = self._runtime.store
        last_reply = self._last_reply if may_mend else lambda: None
        mender = Mender(self._outbox, definition, recorder, self._deadline, last_reply)
        self._queue_the_stored_listings_pages(definition, recorder)
        preparer = Preparer(definition, self._secrets, recorder.state.fields.had)
        writer = Writer(self._outbox, definition, recorder, mender, self._secrets, self._budget.deadline)
        seen, stop = (
            SeenIds(store.archive, recorder.state, recorder.warn),
            EarlyStop(definition, recorder.state),
        )
        recorder.dropper, recorder.field_counts = preparer.dropper, preparer.field_counts
        end, verdict = Checkpoint(recorder.state.cursor), WHOLE
        if not recorder.state.sweep:  # or else an earlier run has read all the pages
            with self._fetching(definition, recorder, quota, stop) as pages, mender.watching():
                end, verdict = self._store_pages(pages, definition, preparer, writer, seen, stop, recorder)
        sweep = Sweep(
            store, definition, recorder, seen, verdict, writer.backfill.rows, preparer.field_counts.has_links
        )
        try:
            for absent in sweep.absent(self._stop_if_it_is_time):
                recorder.count(writer.remove(absent.removed))
                writer.put_out_of_view(absent.out_of_view)
                end = end._replace(page_digest=None)  # it speaks only for a store that has not changed
        except OutOfTime:
            recorder.save_cursor(
                Checkpoint(end.cursor, seen=seen.save(), sweep=sweep.save(), progress=end.progress)
            )
            raise
        recorder.complete(end, sweep.absences, sweep.verdict, writer.inventory.save())
        if not recorder.state.open_pass:
            seen.clear_up(keep=sweep.absences.suspects)

    def _store_pages(
        self,
        pages: Iterable[Page],
        definition: Definition,
        preparer: Preparer,
        writer: Writer,
        seen: SeenIds,
        stop: EarlyStop,
        recorder: Recorder,
    ) -> tuple[Checkpoint, Verdict]:
        """The page loop. A page is stored before its cursor is saved, so a crash only costs a refetch."""
        at, churn, backfill = Checkpoint(recorder.state.cursor), Churn(definition, recorder), writer.backfill
        asks_for_all = recorder.state.open_pass == "full" or definition.coverage.whole != "without_cursor"
        verdict = WHOLE if asks_for_all else INCREMENTAL
        for page in pages:
            if page.candidates or not page.last:  # the end of a pass is worth recording however late
                self._deadline.check()
            prepared, changed = preparer.prepare(page), recorder.counts.changed
            recorder.count(writer.write(prepared, preparer.field_counts.missing))
            stop.note(prepared, writer.arrivals, recorder.counts.changed - changed)
            closing_cursor = prepared.closing_cursor if stop.has_read_enough(backfill.order) else None
            verdict &= prepared.verdict & (INCREMENTAL if closing_cursor else WHOLE)
            seen.note(prepared, verdict)
            churn.note(prepared)
            at = Checkpoint(
                closing_cursor or prepared.cursor, prepared.digest, is_damaged=verdict.extent == "damaged"
            )
            if page.last or closing_cursor:  # its cursor is saved with the run's result, in one write
                break
            with seen.saved() as name:
                counted = recorder.state.pages + 1 if page_limit(definition) else 0
                progress = _progress(backfill, stop)
                has_moved = recorder.save_cursor(at._replace(seen=name, pages=counted, progress=progress))
            del page, prepared  # before their memory is offered to other sources
            self._allowance.release()
            if has_moved or self._budget.is_stopping:
                self._give_way_in_time()
        churn.warn_of_a_moved_window()
        if stop.disorder > 0 >= recorder.before.progress.disorder:
            recorder.warn(DISORDER_WARNING)
        backfill.close(verdict)
        return at._replace(progress=_progress(backfill, stop)), verdict

    def _queue_the_stored_listings_pages(self, definition: Definition, recorder: Recorder) -> None:
        """Once `detail` is added. One item stands for them all, since there may be very many."""
        state, has_detail = recorder.state, definition.detail is not None
        if has_detail != state.has_detail:
            if has_detail and self._runtime.store.listings.has_any(name := state.id):
                item = Item(id=STORED_LISTINGS, source_id=name, at=self._runtime.clock(), is_backfill=True)
                self._outbox.enqueue(FollowUp("detail", name), [item])
            recorder.note_detail(has_detail)

    def _tell_the_alerts(self, recorder: Recorder) -> None:
        """Of the source's health, and that events which waited for this run or a dead fact can be judged."""
        state, counts, runtime = recorder.state, recorder.counts, self._runtime
        if state.alerts.on_listings and (
            recorder.before.fields.dead or (counts.new and recorder.before.progress.reach is not None)
        ):
            self._outbox.start(ALERTS, gathers=True)
        if state.alerts.on_health and recorder.keeps_journal:
            with suppress(StoreError):  # the next run tells them
                tell_of_health(
                    self._outbox, Status(recorder.source, state, recorder.read_journal(), runtime.clock())
                )

    def abandon(self) -> None:
        """Records the end of a run that has not stopped in time. If it wakes, it finds its lease gone."""
        self._resources.close()
        if self.recorder is None:
            raise StoreError(STORE_IS_SILENT)
        self.recorder.keeps_journal = False
        if self._budget.is_stopping:
            self.recorder.cut_short()
        elif self._pages and getgeneratorstate(self._pages) == GEN_RUNNING:
            self.recorder.fail(_IGNORED_DEADLINE)
        else:
            self.recorder.fail(Failure("store", STORE_IS_SILENT))

    def slow_down(self, throttled: Throttled) -> None:
        """Ends a run that the store has throttled, and waits. The source then has another in this tick."""
        self.report.warn(f"{throttled}. The source goes on when the store has room")
        self.report.outcome, self.gave_way = "unfinished", True
        with suppress(OutOfTime):
            wait_out(_THROTTLED_AGAIN, self._budget.deadline)

    def _last_reply(self) -> Response | None:
        return self._http.last_reply if self._http else None

    def _keep_the_failing_reply(self, definition: Definition, reply: Response | None) -> None:
        if reply and self.report.error and self.report.error.kind not in ("store", "stalled"):
            with suppress(StoreError):  # the failure itself is recorded
                save_reply(
                    self._runtime.store.archive, definition, reply, self._secrets, self._runtime.clock()
                )

    @contextmanager
    def _fetching(
        self, definition: Definition, recorder: Recorder, quota: QuotaCounter, stop: EarlyStop
    ) -> Iterator[Iterator[Page]]:
        """The connector's pages, with the ids that their listings are stored under."""
        runtime, listings = self._runtime, self._runtime.store.listings
        if recorder.state.ids.check and has_moved_to_the_link(definition, listings):
            recorder.note_ids_moved()
        aliases = Aliases(runtime.store, definition, recorder.state, self._deadline)
        aliases.find(recorder)
        self._resources.callback(self._allowance.release)
        with (
            runtime.open_http(
                definition, self._secrets, self._deadline, runtime.hosts, self._allowance, quota.count_request
            ) as http,
            closing(self._call_the_connector(definition, recorder, http, stop)) as pages,
        ):
            self._http, self._pages = http, pages
            known = aliases.applied_to(pages)
            if recorder.state.ids.check:
                known = with_ids_checked(
                    known, definition, listings, self._deadline, recorder.note_ids_proved
                )
            yield known

    def _call_the_connector(
        self, definition: Definition, recorder: Recorder, http: SourceClient, stop: EarlyStop
    ) -> Generator[Page]:
        state = recorder.state
        context = Context(
            source_id=state.id,
            http=http,
            deadline=self._deadline,
            archive=self._runtime.store.archive,
            full_pass=state.open_pass == "full",
            failures=state.streak.runs,
            secret=self._secrets.resolve,
            now=self._runtime.clock,
            trusts_validators=transitions.trusts_validators(state),
            allowance=self._allowance,
            cookies=http.cookies,
            tracks_changes=definition.rules.track_changes,
            had_news=stop.had_news,
            stored_record=self._stored_record,
        )
        self._secrets.resolve_all(definition.source.options)
        try:
            cursor = state.cursor and self._secrets.reveal(state.cursor)
        except SourceError as error:
            cursor = None
            recorder.warn(f"the cursor needs a secret that is gone, so the source starts again: {error}")
        return pages_of(definition, cursor, context, state.pages)

    def _stored_record(self, item_id: Id) -> bytes | None:
        keys = [item_key(text)] if (text := id_if_any(item_id)) else []
        heads = self._runtime.store.listings.heads(self.report.id, keys, self._deadline) if keys else []
        return heads[0].raw if heads else None

    def _give_way_in_time(self) -> None:
        """The connector is resumed even so, since it may only have to say that the pass is complete."""
        if self._budget.is_stopping or (self._share.expired and self._is_in_the_way()):
            self._deadline.cancel()

    def _is_in_the_way(self) -> bool:
        return self._others_wait() or self._runtime.isolation.has_waiting

    def _stop_if_it_is_time(self) -> None:
        self._deadline.check()
        self._give_way_in_time()


def _progress(backfill: Backfill, stop: EarlyStop) -> Progress:
    return Progress(backfill.reach, backfill.frontier, backfill.first_read_at, stop.disorder)
