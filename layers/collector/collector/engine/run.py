"""The one way to run a source: claim it, collect from it, and record how that ended."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from collector.config.definition import Definition, Settings, define
from collector.connectors.contract import Context
from collector.connectors.registry import UnknownConnector
from collector.engine import pacing, transitions
from collector.engine.admission import NotAdmitted, Wanted
from collector.engine.collection import Collection
from collector.engine.failures import failure_of
from collector.engine.journal import noted
from collector.engine.lease import Lease, LeaseLost, has_lapsed
from collector.engine.runtime import Budget, Runtime
from collector.engine.turn import STALLED, Turn
from collector.fetch.messages import Http
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, HttpError, OutOfTime, SourceError, StoreError
from collector.model.page import Page
from collector.model.report import Failure, SourceReport
from collector.model.secrets import Secrets, references_in
from collector.model.source import State, label_of

STORE_IS_SILENT = "the store did not answer in time"
NOT_IN_STORE = "not in this store"
_IGNORED_DEADLINE = Failure(
    "timeout",
    "still busy after the deadline: a page is too large to parse in time, "
    "or the connector waits without context.deadline",
)


class Run:
    """Whatever the source does ends up in its report. Only a store that cannot record that raises."""

    def __init__(self, runtime: Runtime, budget: Budget, report: SourceReport, wanted: Wanted) -> None:
        self._runtime = runtime
        self._budget = budget
        self.report = report
        self._wanted = wanted
        # Comes early when the source has to give way.
        self._deadline = Deadline(parent=budget.deadline)
        self._secrets = Secrets(
            lambda reference: self._deadline.call(lambda: runtime.look_up_secret(reference))
        )
        self._turn: Turn | None = None
        self._keeps_crashing = False
        self._collection: Collection | None = None
        self._is_abandoned = False
        self.gave_way = False

    @property
    def has_begun(self) -> bool:
        return self._turn is not None

    def execute(self, others_are_waiting: Callable[[], bool]) -> None:
        """Raises HostIsBusy, before it has written anything."""
        try:
            turn, definition = self._claim()
        except NotAdmitted as refusal:
            if refusal.reason:
                self.report.skip(refusal.reason)
            return
        self._turn = turn
        if isinstance(definition, Failure):
            turn.fail(definition)
        else:
            self._collect(turn, definition, others_are_waiting)
        if not (self._is_abandoned or turn.is_lost):
            self._write_journal(turn, definition)

    def _collect(self, turn: Turn, definition: Definition, others_are_waiting: Callable[[], bool]) -> None:
        try:
            self._collection = Collection(
                self._runtime,
                definition,
                turn,
                secrets=self._secrets,
                budget=self._budget,
                deadline=self._deadline,
                others_are_waiting=others_are_waiting,
            )
            with self._runtime.open_http(definition, self._secrets, self._deadline) as http:
                self._collection.run(lambda: self._pages(definition, turn.state, http))
        except OutOfTime:
            turn.cut_short()
            self.gave_way = self._deadline.cancelled
        except LeaseLost:
            turn.lose()
        except BaseException as error:  # noqa: BLE001 - one source's failure touches no other
            turn.fail(
                failure_of(error, self._secrets), error.retry_after if isinstance(error, HttpError) else None
            )

    def _write_journal(self, turn: Turn, definition: Definition | Failure) -> None:
        journals = self._runtime.store.journals
        is_expected = isinstance(definition, Failure) or definition.can_fall_silent
        entry = turn.entry()
        if isinstance(definition, Definition) and definition.connector._coverage().whole == "without_cursor":
            entry = entry._replace(is_a_full_pass=False)  # it may not heed the wish for one
        with suppress(StoreError):  # the run's work and result are saved
            journal = noted(journals.get(self.report.id), entry, expects_listings=is_expected)
            journals.put(self.report.id, journal)

    def abandon(self) -> None:
        """Ends the turn of a run that has not stopped. If it wakes, it finds its lease gone."""
        if self._turn is None:
            raise StoreError(STORE_IS_SILENT)
        self._is_abandoned = True
        if self._budget.is_stopping:
            self._turn.cut_short()
        elif self._collection and self._collection.is_in_connector:
            self._turn.fail(_IGNORED_DEADLINE)
        else:
            self._turn.fail(Failure("store", STORE_IS_SILENT))

    def _claim(self) -> tuple[Turn, Definition | Failure]:
        """Also returns what to run, or the failure to record instead."""
        store, clock = self._runtime.store, self._runtime.clock
        # State first: if an apply comes between the reads, the source is then found to be edited.
        state, source = store.states.get(self.report.id), store.sources.get(self.report.id)
        if state is None or source is None:
            raise NotAdmitted(NOT_IN_STORE)
        if not source.enabled:
            raise NotAdmitted("disabled")
        lease = Lease(self._runtime, self._budget, state)
        plan: Definition | Failure
        try:
            plan = define(source, self._runtime.registry)
        except UnknownConnector as error:
            self._wanted.check(state, clock(), is_held=False)
            raise NotAdmitted(str(error)) from None
        except ConfigError as error:
            plan = failure_of(SourceError(str(error), kind="config"), self._secrets)

        self.report.label = label_of(source)
        if isinstance(plan, Definition) and (pace := pacing.pace_of(plan)):
            self._wanted.check(state, clock(), is_held=lease.is_held_by_another(state))
            pacing.start_at(pace)

        def admit(state: State) -> State:
            self._wanted.check(state, clock(), is_held=lease.is_held_by_another(state))
            # A run that died could not count itself.
            died = has_lapsed(state, clock())
            state = replace(state, stalls=state.stalls + died)
            self._keeps_crashing = died and state.stalls >= transitions.STALL_LIMIT
            if isinstance(plan, Failure):
                return state
            return transitions.opened(state, plan, clock())

        lease.claim(admit)
        settings = plan.settings if isinstance(plan, Definition) else Settings()
        turn = Turn(
            lease,
            self.report,
            before=state,
            counts_from=self._wanted.counts_from(lease.state, clock()),
            settings=settings,
            budget=self._budget,
            clock=clock,
        )
        return turn, STALLED if self._keeps_crashing else plan

    def _pages(self, definition: Definition, state: State, http: Http) -> Iterator[Page]:
        # Known from the start, so that they are guarded even where a source echoes one unasked.
        for reference in references_in(definition.source.options):
            self._secrets.resolve(reference)
        context = Context(
            source_id=state.source_id,
            http=http,
            deadline=self._deadline,
            archive=self._runtime.store.archive,
            full_pass=state.open_pass == "full",
            failures=state.failures,
            secret=self._secrets.resolve,
            now=self._runtime.clock,
            _trusts_validators=transitions.trusts_validators(state),
            _may_keep_copies=not definition.keeping.drop,
        )
        pages = definition.connector.fetch_new(self._revealed(state.cursor), context)
        if not isinstance(pages, Iterable):
            raise SourceError(f"fetch_new must yield Page objects, not return {type(pages).__name__}")
        return iter(pages)

    def _revealed(self, cursor: str | None) -> str | None:
        try:
            return cursor and self._secrets.reveal(cursor)
        except SourceError as error:
            self.report.warn(f"the cursor needs a secret that is gone, so the source starts again: {error}")
            return None
