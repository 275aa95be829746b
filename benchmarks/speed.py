"""Collector, Scrapy and dlt on the same workloads, by turns, as whole processes."""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import chart, contenders
from benchmarks.contenders import Contender
from benchmarks.support import FOLDER, Usage, listing_server, measured, print_table, print_verdicts, verdict

WORKLOADS = ("W1", "W2", "W3")
_LARGE = "W3 × 10"


def main(rounds: int) -> None:
    collector, scrapy, dlt = everyone = contenders.collector(), contenders.scrapy(), contenders.dlt()
    runs: dict[tuple[str, str], list[Usage]] = defaultdict(list)
    with (
        listing_server(1000, 50) as slow,
        listing_server(100_000) as long,
        listing_server(1_000_000) as longest,
    ):
        for _ in range(rounds):
            for each in everyone:
                first, again = _collect(each, slow, sources=20, expected=20_000, times=2)
                runs["W1", each.name].append(first)
                runs["W2", each.name].append(again)
            for each in everyone:
                runs["W3", each.name] += _collect(each, long, sources=1, expected=100_000)
            runs[_LARGE, collector.name] += _collect(collector, longest, sources=1, expected=1_000_000)
    medians = {key: Usage(*map(median, zip(*usages, strict=True))) for key, usages in sorted(runs.items())}
    header = ("Workload", "", "CPU, s", "Wall, s", "Peak, MB")
    print_table(
        f"Speed: medians of {rounds}",
        header,
        [(*key, cpu, wall, round(peak)) for key, (cpu, wall, peak) in medians.items()],
    )

    def ratio(figure: str, workload: str, of_workload: str, of: Contender) -> float:
        return float(
            getattr(medians[workload, collector.name], figure)
            / getattr(medians[of_workload, of.name], figure)
        )

    print_verdicts(
        [
            *(
                verdict(f"CPU on {w}, to Scrapy's", ratio("cpu_seconds", w, w, scrapy), most=0.5)
                for w in WORKLOADS
            ),
            *(
                verdict(f"CPU on {w}, to dlt's", ratio("cpu_seconds", w, w, dlt), most=0.25)
                for w in WORKLOADS
            ),
            *(
                verdict(f"Wall time on {w}, to Scrapy's", ratio("wall_seconds", w, w, scrapy), most=0.6)
                for w in ("W1", "W3")
            ),
            *(
                verdict(f"Peak memory on {w}, to Scrapy's", ratio("megabytes", w, w, scrapy), most=1)
                for w in WORKLOADS
            ),
            verdict(f"Peak memory on {_LARGE}, to W3", ratio("megabytes", _LARGE, "W3", collector), most=1.2),
            verdict(f"Wall time on {_LARGE}, to W3", ratio("wall_seconds", _LARGE, "W3", collector), most=12),
        ]
    )
    chart.draw({w: {each.name: medians[w, each.name].cpu_seconds for each in everyone} for w in WORKLOADS})


def _collect(contender: Contender, url: str, *, sources: int, expected: int, times: int = 1) -> list[Usage]:
    usages = []
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        for _ in range(times):
            usages.append(measured(contender.command(url, sources, Path(name)), cwd=name))
            if (stored := contender.stored(Path(name))) != expected:
                raise SystemExit(f"{contender.name} stored {stored:,} listings of {expected:,}.")
    return usages
