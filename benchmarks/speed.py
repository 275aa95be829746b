"""Collector, Scrapy and dlt on the same workloads, by turns, as whole processes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import chart
from benchmarks.contenders import Collector, Command, Contender, Dlt, Scrapy
from benchmarks.listings import CARDS
from benchmarks.support import FOLDER, Usage, listing_server, measured, print_table, print_verdicts, verdict

# The most of Scrapy's CPU time, and the workload of Scrapy's that it is compared with.
_TARGETS = {
    "W1": (0.46, "W1"),
    "W2": (0.50, "W2"),
    "W3": (0.48, "W3"),
    "W4": (0.40, "W4"),
    "W5": (0.45, "W3"),
    "W6": (0.20, "W3"),
}
_OF_ALL_THREE = ("W1", "W2", "W3")
_LARGE = "W3 × 10"
_LISTINGS, _RESULT_PAGES = 100_000, 200


def main(rounds: int) -> None:
    runs: dict[tuple[str, str], list[Usage]] = defaultdict(list)
    for workload, contender, usage in _measurements(rounds):
        runs[workload, contender.name].append(usage)
    medians = {key: Usage(*map(median, zip(*usages, strict=True))) for key, usages in sorted(runs.items())}
    print_table(
        f"Speed: medians of {rounds}",
        ("Workload", "", "CPU, s", "Wall, s", "Peak, MB"),
        [(*key, cpu, wall, round(peak)) for key, (cpu, wall, peak) in medians.items()],
    )

    def ratio(figure: str, workload: str, of_workload: str, of: str) -> float:
        return float(
            getattr(medians[workload, "Collector"], figure) / getattr(medians[of_workload, of], figure)
        )

    print_verdicts(
        [
            *(
                verdict(f"CPU on {w}, to Scrapy's", ratio("cpu_seconds", w, of, "Scrapy"), most=most)
                for w, (most, of) in _TARGETS.items()
            ),
            *(
                verdict(f"CPU on {w}, to dlt's", ratio("cpu_seconds", w, w, "dlt"), most=0.25)
                for w in _OF_ALL_THREE
            ),
            *(
                verdict(f"Wall time on {w}, to Scrapy's", ratio("wall_seconds", w, w, "Scrapy"), most=0.6)
                for w in ("W1", "W3")
            ),
            *(
                verdict(f"Peak memory on {w}, to Scrapy's", ratio("megabytes", w, w, "Scrapy"), most=1)
                for w in (*_OF_ALL_THREE, "W4")
            ),
            verdict(
                f"Peak memory on {_LARGE}, to W3", ratio("megabytes", _LARGE, "W3", "Collector"), most=1.2
            ),
            verdict(
                f"Wall time on {_LARGE}, to W3", ratio("wall_seconds", _LARGE, "W3", "Collector"), most=12
            ),
        ]
    )
    chart.draw({key: usage.cpu_seconds for key, usage in medians.items()})


def _measurements(rounds: int) -> Iterator[tuple[str, Contender, Usage]]:
    collector, scrapy, _ = everyone = Collector(), Scrapy(), Dlt()
    with (
        listing_server(1000, 50) as slow,
        listing_server(_LISTINGS) as long,
        listing_server(_RESULT_PAGES * CARDS) as portal,
        listing_server(10 * _LISTINGS) as longest,
    ):
        for _ in range(rounds):
            for each in everyone:
                with _store_of(each, holds=20_000) as folder:
                    yield "W1", each, _measured(each.collect(slow, 20, folder), folder)
                    yield "W2", each, _measured(each.collect(slow, 20, folder), folder)
            for each in everyone:
                with _store_of(each, holds=_LISTINGS) as folder:
                    yield "W3", each, _measured(each.collect(long, 1, folder), folder)
                    if each is collector:
                        yield "W6", each, _export(collector, folder)
            for reader in collector, scrapy:
                with _store_of(reader, holds=_RESULT_PAGES * CARDS) as folder:
                    yield "W4", reader, _measured(reader.collect_cards(portal, _RESULT_PAGES, folder), folder)
            with _store_of(collector, holds=_LISTINGS) as folder:
                _measured(collector.track(long, folder), folder)
                yield "W5", collector, _measured(collector.track(long, folder), folder)
        with _store_of(collector, holds=10 * _LISTINGS) as folder:
            yield _LARGE, collector, _measured(collector.collect(longest, 1, folder), folder)


@contextmanager
def _store_of(contender: Contender, *, holds: int) -> Iterator[Path]:
    """An empty folder, which must hold so many listings afterwards."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        yield Path(name)
        if (stored := contender.stored(Path(name))) != holds:
            raise SystemExit(f"{contender.name} stored {stored:,} listings of {holds:,}.")


def _measured(command: Command, folder: Path) -> Usage:
    return measured(command, cwd=folder)


def _export(collector: Collector, folder: Path) -> Usage:
    usage = measured([*collector.export(folder), "--output", (file := folder / "listings.jsonl")])
    with file.open("rb") as lines:
        if sum(1 for _ in lines) != _LISTINGS:
            raise SystemExit("The export lacks listings.")
    return usage
