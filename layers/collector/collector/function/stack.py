"""The stack as its functions meet it: the engine's world, and the metrics."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from collector.collect.run import STORE_IS_SILENT
from collector.connectors.registry import Registry
from collector.model.errors import OutOfTime, StoreError
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from collector.upgrade import upgrade
from collector.wiring import real_runtime

NAMESPACE = "Collector"

# The variables of the stores that need no more upgrading.
_upgraded: set[object] = set()


def stack_runtime(connectors: Path, budget: Budget) -> Runtime:
    """The same store and hosts for each warm invocation, so that rates and tokens outlast one."""
    variables = tuple((name, os.environ.get(name, "")) for name in OUTPUT_OF_VARIABLE)
    runtime = _warm_runtime(variables)
    try:
        if variables not in _upgraded and budget.deadline.call(lambda: upgrade(runtime.store)):
            _upgraded.add(variables)
    except OutOfTime:  # the next invocation goes on from there
        raise StoreError(STORE_IS_SILENT) from None
    return replace(runtime, registry=Registry([connectors]))


@cache
def _warm_runtime(variables: tuple[tuple[str, str], ...]) -> Runtime:
    return real_runtime(open_aws_store(dict(variables)), Registry())


def emit_metrics(**counts: int) -> None:
    """From the main thread only. None has a source dimension: each costs more than polling ten sources."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for name, number in counts.items():
        metrics.add_metric(name, MetricUnit.Count, number)
    metrics.flush_metrics()
