"""What a page of flats and `list` cost in a city of 20,000 listings and in one of 200,000."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks.city import city
from benchmarks.matching import store_city
from benchmarks.support import FOLDER, measured, medians, print_table, print_verdicts, verdict
from collector.app.flats import filter_choices, find_flats
from collector.app.index.file import Index
from collector.app.index.filters import Filter, Range
from collector.app.marks import change_mark
from collector.stores.local.store import open_local_store

_SIZES = 20_000, 200_000
_PAGES_A_ROUND = 5


def _page(index: Index, wanted: Filter, sort: str | None = None) -> None:
    index.refresh()
    filter_choices(index)
    if not find_flats(index, wanted, sort=sort).flats:
        raise SystemExit(f"No flat passes {wanted}.")


def _mark(index: Index) -> None:
    (flat,) = find_flats(index, limit=1).flats
    change_mark(index, *flat[:2], flat.mark, replace(flat.mark, saved=not flat.mark.saved))
    index.refresh()


_USES: dict[str, Callable[[Index], None]] = {
    "A page of the newest": partial(_page, wanted=Filter()),
    "A page by price, within a price and an area": partial(
        _page, wanted=Filter(price=Range(1000, 2500), area=Range(min=50)), sort="price"
    ),
    "A page of a search for a common word": partial(_page, wanted=Filter(search="balcony")),
    "A page of a search for one street": partial(_page, wanted=Filter(search='"Cotbryal Road"')),
    "Saving a flat": _mark,
}


def main(rounds: int) -> None:
    with ExitStack() as opened:
        root = Path(opened.enter_context(tempfile.TemporaryDirectory(dir=FOLDER)))
        folders = [root / str(size) for size in _SIZES]
        for folder, size in zip(folders, _SIZES, strict=True):
            store_city(city(size), folder)
        builds = [measured(_list(folder)) for folder in folders]
        files = [sum(x.stat().st_size for x in (folder / "work").rglob("*.sqlite")) for folder in folders]
        indexes = [Index(opened.enter_context(closing(open_local_store(folder)))) for folder in folders]
        costs = {
            name: medians(partial(_milliseconds, use), indexes, rounds * _PAGES_A_ROUND)
            for name, use in _USES.items()
        }
        costs["`list`"] = medians(lambda folder: 1000 * measured(_list(folder)).cpu_seconds, folders, rounds)
    print_table(
        "The first build",
        ("Listings", "CPU, s", "Peak, MB", "File, MB"),
        [
            (f"{size:,}", round(build.cpu_seconds), round(build.megabytes), round(file / 2**20))
            for size, build, file in zip(_SIZES, builds, files, strict=True)
        ],
    )
    print_table("CPU, ms", ("", *(f"{size:,}" for size in _SIZES)), [(name, *x) for name, x in costs.items()])
    print_verdicts([verdict(f"{name}, large to small", b / a, most=2) for name, (a, b) in costs.items()])


def _list(folder: Path) -> list[str]:
    return [sys.executable, "-m", "collector", "list", "--store", str(folder)]


def _milliseconds(use: Callable[[Index], None], index: Index) -> float:
    began = time.process_time()
    use(index)
    return (time.process_time() - began) * 1000
