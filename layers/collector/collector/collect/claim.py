"""The start of a run: see that a source may run now, and take its lease."""

from contextlib import ExitStack

from collector.collect.job import HostIsBusy, IsSuspect, Job, NotAdmitted
from collector.collect.recorder import Recorder
from collector.config.definition import Definition, define
from collector.connectors.registry import UnknownConnector
from collector.http.hosts import LONGEST_BOOKING_AHEAD
from collector.model.errors import ConfigError, SourceError
from collector.model.quota import QuotaSpent
from collector.model.report import Failure
from collector.model.secrets import Secrets
from collector.model.source import label_of
from collector.model.state import SourceState
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.runtime.failures import failure_of
from collector.state import transitions
from collector.state.lease import Lease
from collector.state.quotas import QuotaCounter
from collector.state.rows import state_of, update
from collector.state.slots import time_after_renewal
from collector.state.transitions import Change
from collector.stores.mends import with_mends

NOT_IN_STORE = "not in this store"


def claim(
    runtime: Runtime, budget: Budget, job: Job, secrets: Secrets, resources: ExitStack
) -> tuple[Recorder, Definition | Failure]:
    """Also returns what to run, or the failure to record instead.

    Raises NotAdmitted, HostIsBusy or IsSuspect. `resources` gets what must be let go when the run ends.
    """
    report, wanted, clock = job.report, job.wanted, runtime.clock
    # The state first: if an apply comes between the reads, the source is then found to be edited.
    state, source = state_of(runtime.store.states, report.id), runtime.store.sources.get(report.id)
    if not state.is_stored or source is None:
        raise NotAdmitted(NOT_IN_STORE)
    if not source.enabled:
        raise NotAdmitted("disabled")
    if state.damage:
        report.outcome, report.error = "error", Failure("config", state.damage)
        raise NotAdmitted
    source = with_mends(runtime.store.entries, [source])[0] if state.has_mend else source
    plan: Definition | Failure
    try:
        plan = define(source, runtime.registry)
    except UnknownConnector as error:
        wanted.check(state, clock(), is_held=False)
        raise NotAdmitted(str(error)) from None
    except ConfigError as error:
        plan = failure_of(SourceError(str(error), kind="config"), secrets)
    report.label, definition = label_of(source), plan if isinstance(plan, Definition) else None
    lease = Lease(runtime, budget, state)

    def if_wanted(state: SourceState) -> SourceState:
        state = state.in_the_present(clock())
        wanted.check(state, clock(), is_held=lease.is_held_by_another(state))
        return state

    def admit(state: SourceState) -> SourceState:
        started = transitions.started(if_wanted(state), follows_a_crash=state.lease_token is not None)
        return transitions.opened(started, definition, clock()) if definition else started

    if_wanted(state)  # first, so that a source which is not to run waits for nothing
    _put_off_if_spent(runtime, budget, definition, state, if_wanted)
    is_suspect = state.has_crashed or state.lease_token is not None
    if is_suspect and not job.is_apart:
        raise IsSuspect(state.stalls)
    resources.enter_context(runtime.isolation.entered(source.id, budget.deadline, is_suspect=is_suspect))
    if definition:
        _ask_the_host(runtime, budget, definition)
    follows_a_crash = lease.claim(admit)
    recorder = Recorder(runtime, budget, lease, report, source, definition, secrets, wanted)
    keeps_crashing = follows_a_crash and lease.state.stalls >= transitions.STALL_LIMIT
    return recorder, transitions.CRASHES if keeps_crashing else plan


def _put_off_if_spent(
    runtime: Runtime, budget: Budget, definition: Definition | None, known: SourceState, if_wanted: Change
) -> None:
    """Raises NotAdmitted, once the source is out of the way of the ticks until its quota renews."""
    if definition is None:
        return
    try:
        QuotaCounter(runtime.store.states, definition, runtime.clock, runtime.hosts, budget.deadline).check()
    except QuotaSpent as spent:
        cadence, is_shared = definition.settings.cadence, definition.source.group is not None
        due = time_after_renewal(known, cadence, spent.balance.renews_at, is_shared=is_shared)

        def put_off(state: SourceState) -> SourceState:
            if state.applied != known.applied:  # the edit may have raised its quota
                raise NotAdmitted
            return transitions.awaiting_quota(if_wanted(state), due, runtime.clock())

        update(runtime.store.states, known, put_off)
        raise NotAdmitted(str(spent)) from None


def _ask_the_host(runtime: Runtime, budget: Budget, definition: Definition) -> None:
    runtime.hosts.note_source(definition.source.id, host := definition.paced_host)
    within = min(LONGEST_BOOKING_AHEAD, budget.deadline.remaining() / 2)
    gap = definition.rate.total_seconds() if definition.rate else 0
    if host and not runtime.hosts.pacer.admits_run(host, gap, within=within):
        raise HostIsBusy(host)
