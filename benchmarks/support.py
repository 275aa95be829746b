"""What the benchmarks share: the server, a timed process, and the printing of figures."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from tools.support import BUILD, ROOT

FOLDER = BUILD / "bench"

# A child's peak memory starts from its parent's, so the parent must be small.
_LAUNCHER = """
import json, os, sys, time
began = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, used = os.wait4(child, 0)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([used.ru_utime + used.ru_stime, time.perf_counter() - began, megabytes]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float


def measured(command: Sequence[str | Path], **options: Any) -> Usage:
    """Of the whole process, with any that it starts."""
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True, **options
    )
    if done.returncode:
        raise SystemExit(f"{done.stderr[-3000:]}\n{command[0]} failed.")
    return Usage(*json.loads(done.stdout))


def medians(measure: Callable[[Any], float], subjects: Sequence[Any], rounds: int) -> list[float]:
    """In turns, since the machine's speed drifts."""
    return [median(each) for each in zip(*(map(measure, subjects) for _ in range(rounds)), strict=True)]


@contextmanager
def listing_server(listings: int, latency_ms: int = 0) -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.server", str(listings), str(latency_ms)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT
    ) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, for docs/benchmarks.md."""
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
            "|",
            flush=True,
        )


def verdict(
    name: str, ratio: float, *, most: float | None = None, least: float | None = None
) -> tuple[str, ...]:
    is_met = (most is None or ratio <= most) and (least is None or ratio >= least)
    target = f"at most {most:g}" if most else f"at least {least:g}"
    return name, f"{ratio:.3g}", target, "met" if is_met else "**missed**"


def print_verdicts(verdicts: Sequence[Sequence[str]]) -> None:
    print_table("Ratios", ("", "Measured", "Target", ""), verdicts)
