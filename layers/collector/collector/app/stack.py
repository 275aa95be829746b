"""What a deployed function does with its stack, which the environment's variables name."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from collector.collect.health.notices import tell_of_health
from collector.collect.health.status import Status, every_status
from collector.collect.run import STORE_IS_SILENT
from collector.connectors.registry import Registry
from collector.model.errors import OutOfTime, StoreError
from collector.model.report import FollowUpReport, Summary
from collector.model.times import parse_duration, utc_now
from collector.outbox.dispatcher import Outbox
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.tick import Tick
from collector.state.rows import mend_clock_damage
from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from collector.stores.protocols import Store
from collector.upgrade import upgrade
from collector.wiring import real_runtime

if TYPE_CHECKING:
    from collector.alerts.standing import ChannelStanding

# The variables of the stores that need no more upgrading.
_upgraded: set[object] = set()


def stack_runtime(connectors: Path, budget: Budget) -> Runtime:
    """The stack's runtime. Warm invocations share its store and hosts, so rates and tokens outlast one."""
    variables = tuple((name, os.environ.get(name, "")) for name in OUTPUT_OF_VARIABLE)
    runtime = _warm_runtime(variables)
    try:
        if variables not in _upgraded and budget.deadline.call(lambda: upgrade(runtime.store)):
            _upgraded.add(variables)
    except OutOfTime:  # the next invocation goes on from there
        raise StoreError(STORE_IS_SILENT) from None
    return replace(runtime, registry=Registry([connectors]))


def run_tick(
    runtime: Runtime, budget: Budget, run_id: str, *, only: Sequence[str] = (), force: bool = False
) -> Summary:
    """Runs the due sources, or sends a task for each if the stack has a queue.

    Whoever names sources or forces them is waiting for the result, so those run in place.
    """
    queue_url = os.environ.get("TASK_QUEUE")
    if only or force or not queue_url:
        return Tick(runtime, budget, only=only, force=force).run(run_id)
    from collector.schedule.dispatch import Dispatch
    from collector.schedule.queues.sqs import SqsQueue

    rate = re.fullmatch(r"rate\((\d+) +([mhd])\w+\)", os.environ.get("SCHEDULE", ""))
    tick_every = parse_duration(rate[1] + rate[2]) if rate else timedelta(minutes=1)
    return Dispatch(runtime, budget, SqsQueue(queue_url), tick_every=tick_every).run(run_id)


def check_sources(store: Store) -> list[Status]:
    """The status of every enabled source. It also mends what a wrong clock did to their states."""
    statuses = [status for status in every_status(store, utc_now()) if status.health]
    mend_clock_damage(store.states, (status.state for status in statuses), utc_now())
    return statuses


def check_alerts(
    runtime: Runtime, budget: Budget, statuses: list[Status]
) -> "tuple[list[FollowUpReport], list[ChannelStanding]]":
    """Tells the alerts of overdue sources, which no run can.

    Returns what was sent, and the channels that have lately given messages up.
    """
    if not any(x.state.alerts.on_listings or x.state.alerts.on_health for x in statuses):
        return [], []
    from collector.alerts.standing import alarming_channels

    with closing(Outbox(runtime, budget)) as outbox:
        for status in statuses:
            tell_of_health(outbox, status)
    return outbox.reports(), alarming_channels(runtime.store, utc_now())


@cache
def _warm_runtime(variables: tuple[tuple[str, str], ...]) -> Runtime:
    return real_runtime(open_aws_store(dict(variables)), Registry())
