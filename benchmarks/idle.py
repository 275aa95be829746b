"""What sources cost while none is due: the scheduler's CPU time, and the health check's time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import stack
from benchmarks.support import FOLDER, listing_server, print_table
from collector.collect.health.status import every_status

_SIZES, _TICKS, _CHECKED = (10, 10_000), 200, 1000
_SOURCE = """
[sources.s{number}]
connector = "json"
url = "{url}/s{number}"
records = "items"
id = "id"
every = "1w"
allow_private = ["127.0.0.1"]
"""


def main(rounds: int) -> None:
    with listing_server(1) as url:
        print_table(
            f"An idle scheduler: means of {_TICKS} ticks",
            ("Sources", "CPU for a tick, ms"),
            [(f"{size:,}", 1000 * _seconds_for_a_tick(url, size)) for size in _SIZES],
        )
        print_table(
            f"The health check on DynamoDB Local: median of {rounds}",
            ("Sources", "For each, ms"),
            [(f"{_CHECKED:,}", 1000 * _seconds_for_a_check(url, rounds) / _CHECKED)],
        )


def _seconds_for_a_tick(url: str, sources: int) -> float:
    """Of the whole daemon, once each source has had its first run."""
    command = [sys.executable, "-m", "collector"]
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        text = "".join(_SOURCE.format(number=number, url=url) for number in range(sources))
        Path(folder, "sources.toml").write_text(text)
        subprocess.run([*command, "run"], cwd=folder, capture_output=True, check=True)
        with subprocess.Popen(
            [*command, "scheduler", "--interval", "0.1"], cwd=folder, stderr=subprocess.PIPE, text=True
        ) as daemon:
            try:
                _wait_for_ticks(daemon.stderr or (), 10)
                before = _cpu_seconds(daemon.pid)
                _wait_for_ticks(daemon.stderr or (), _TICKS)
                return (_cpu_seconds(daemon.pid) - before) / _TICKS
            finally:
                daemon.terminate()


def _wait_for_ticks(log: Iterable[str], ticks: int) -> None:
    if len(list(islice((line for line in log if "Tick finished" in line), ticks))) < ticks:
        raise SystemExit("The scheduler stopped.")


def _cpu_seconds(process_id: int) -> float:
    user, system = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _seconds_for_a_check(url: str, rounds: int) -> float:
    with stack.database():
        runtime = stack.new_stack()[0]
        stack.add(runtime, *(stack.json_source(f"s{n}", f"{url}/s{n}", every="1w") for n in range(_CHECKED)))
        stack.tick(runtime)
        seconds = []
        for _ in range(rounds):
            began = time.perf_counter()
            checked = [status.health for status in every_status(runtime.store, runtime.clock())]
            seconds.append(time.perf_counter() - began)
            if len(checked) != _CHECKED:
                raise SystemExit("The health check missed sources.")
    return median(seconds)
