"""What a tick reads when 100 sources are due, among 10,000 and among 100,000."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from benchmarks import stack
from benchmarks.meter import Meter
from benchmarks.support import FOLDER, listing_server, print_table, print_verdicts, verdict
from collector.connectors.registry import Registry
from collector.model.state import SourceState
from collector.runtime.environment import Runtime
from collector.state.rows import state_of, update
from collector.stores.aws.clients import client
from collector.stores.local.store import open_local_store
from collector.wiring import real_runtime

_DUE, _SIZES = 100, (10_000, 100_000)


def main(rounds: int) -> None:
    """Counts, so one round is enough."""
    with listing_server(1) as url, stack.database(), tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        on_aws = list(_read_units(url))
        locally = list(_sqlite_steps(url, Path(folder)))
    rows = [
        (f"{size:,}", f"{units:g}", f"{steps:,}")
        for size, units, steps in zip(_SIZES, on_aws, locally, strict=True)
    ]
    print_table(f"A tick with {_DUE} sources due", ("Sources", "DynamoDB read units", "SQLite steps"), rows)
    print_verdicts(
        [
            verdict(f"{name}, among 100,000 to among 10,000", large / small, most=1.2)
            for name, (small, large) in (("Read units", on_aws), ("Steps", locally))
        ]
    )


def _grown(runtime: Runtime, url: str) -> Iterator[None]:
    """Yields at each size, with a new hundred due."""
    states, now, total = runtime.store.states, runtime.clock(), 0
    later = now + timedelta(days=1)

    def add_idle(number: int) -> None:
        runtime.store.sources.put(stack.json_source(f"idle-{number}", url))
        states.swap("", SourceState(id=f"idle-{number}", revision="1", last_run_at=now, next_run_at=later))

    for size in _SIZES:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add_idle, range(total, size - _DUE)))
        names = [f"due-{size}-{number}" for number in range(_DUE)]
        stack.add(runtime, *(stack.json_source(name, url) for name in names))
        total = size
        yield
        for name in names:  # or its next slot might come while the store grows
            update(states, state_of(states, name), lambda state: replace(state, next_run_at=later))


def _tick(runtime: Runtime) -> None:
    if (ran := len(stack.tick(runtime).sources)) != _DUE:
        raise SystemExit(f"The tick ran {ran} sources, and not the {_DUE} that were due.")


def _read_units(url: str) -> Iterator[float]:
    runtime = stack.new_stack()[0]
    for _ in _grown(runtime, url):
        meter = Meter(client("dynamodb"))
        _tick(runtime)
        meter.stop_counting()
        yield meter.take().reads


def _sqlite_steps(url: str, folder: Path) -> Iterator[int]:
    """Of SQLite's virtual machine, which takes some for each row that it visits."""
    with closing(open_local_store(folder)) as store:
        runtime = real_runtime(store, Registry())
        connection = cast(Any, store.states)._database._connection
        for _ in _grown(runtime, url):
            steps: list[None] = []
            connection.set_progress_handler(partial(steps.append, None), 1)
            _tick(runtime)
            connection.set_progress_handler(None, 1)
            yield len(steps)
