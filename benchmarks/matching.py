"""What `export --match` costs on a city of 20,000 listings and of 200,000, and how often it is right."""

import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from itertools import combinations
from pathlib import Path

from msgspec.structs import replace

from benchmarks import stack
from benchmarks.city import CityAdvert, city
from benchmarks.server import PAGE
from benchmarks.stored import first_version
from benchmarks.support import FOLDER, measured, print_table, print_verdicts, verdict
from collector.model.deadline import Deadline
from collector.stores.local.store import open_local_store

_SIZES = 20_000, 200_000
_FACTS = {name: name for name in ("address", "price", "bedrooms", "area", "agent", "description")}
_HEADER = "Listings", "CPU, s", "µs each", "Peak, MB", "True pairs", "Found", "False", "False and not equal"


def main(rounds: int) -> None:
    """It is slow, and its pairs do not drift, so there is one round."""
    rows, costs = [], []
    for size in _SIZES:
        adverts = city(size)
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            _store(adverts, Path(folder))
            output, export = Path(folder, "flats.jsonl"), ["export", "--match", "--no-raw", "--store", folder]
            usage = measured([sys.executable, "-m", "collector", *export, "--output", output])
            with output.open() as lines:
                found = _pairs((int(x["source_item_id"]), x["flat"]) for x in map(json.loads, lines))
        true = _pairs((number, advert.flat_number) for number, advert in enumerate(adverts))
        false = found - true
        unequal = sum(adverts[one].flat != adverts[other].flat for one, other in false)
        costs.append(usage.cpu_seconds / size * 1e6)
        use = round(usage.cpu_seconds), round(costs[-1]), round(usage.megabytes)
        rows.append(
            (f"{size:,}", *use, f"{len(true):,}", f"{len(found & true) / len(true):.1%}", len(false), unequal)
        )
    print_table("Matching one city", _HEADER, rows)
    print_verdicts(
        [verdict("CPU for each listing, in the large city to the small", costs[1] / costs[0], most=1.5)]
    )


def _store(adverts: list[CityAdvert], folder: Path) -> None:
    with closing(open_local_store(folder)) as store:
        for portal in {advert.portal for advert in adverts}:
            source = stack.json_source(portal, "http://127.0.0.1", facts=_FACTS, country="GB")
            store.sources.put(source)
            listings = [
                replace(
                    first_version(number),
                    source_id=portal,
                    url=f"https://{portal}.invalid/{number}",
                    raw=json.dumps(advert.record).encode(),
                )
                for number, advert in enumerate(adverts)
                if advert.portal == portal
            ]
            for start in range(0, len(listings), PAGE):
                store.listings.add(listings[start : start + PAGE], Deadline())


def _pairs(labelled: Iterable[tuple[int, object]]) -> set[tuple[int, int]]:
    flats = defaultdict(list)
    for number, flat in labelled:
        flats[flat].append(number)
    return {pair for numbers in flats.values() for pair in combinations(sorted(numbers), 2)}
