"""What a page of flats and `list` cost in a city of 20,000 listings and in one of 200,000."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks import stack
from benchmarks.server import PAGE
from benchmarks.stored import first_version
from benchmarks.support import FOLDER, measured, medians, print_table, print_verdicts, verdict
from collector.app.flats import filter_choices, find_flats
from collector.app.index.file import Index
from collector.app.index.filters import Filter, Range
from collector.app.marks import change_mark
from collector.model.deadline import Deadline
from collector.stores.local.store import open_local_store

_SIZES = 20_000, 200_000
_PAGES_A_ROUND = 5
_FACTS = {name: name for name in ("title", "address", "district", "price", "area", "rooms")}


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
        _page, wanted=Filter(price=Range(700, 1500), area=Range(min=50)), sort="price"
    ),
    "A page of a search for a common word": partial(_page, wanted=Filter(search="balcony")),
    "A page of a search for one street": partial(_page, wanted=Filter(search="Lindenqbaweg")),
    "Saving a flat": _mark,
}


def main(rounds: int) -> None:
    with ExitStack() as opened:
        root = Path(opened.enter_context(tempfile.TemporaryDirectory(dir=FOLDER)))
        folders = [root / str(size) for size in _SIZES]
        for folder, size in zip(folders, _SIZES, strict=True):
            _store(size, folder)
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


def _store(size: int, folder: Path) -> None:
    """Short listings in 50 districts, with 40 to a street. One flat in nine is on a second portal too."""
    dice, template = random.Random(size), first_version(0)
    with closing(open_local_store(folder)) as store:
        for portal in ("acme", "rival"):
            store.sources.put(stack.json_source(portal, "http://127.0.0.1", facts=_FACTS, country="DE"))
        for start in range(0, size, PAGE):
            at, ours = first_version(start).at, []
            for number in range(start, start + PAGE * 9 // 10):
                raw, url = json.dumps(_record(dice, number // 40)).encode(), f"https://acme.invalid/{number}"
                ours.append(
                    replace(template, source_item_id=str(number), url=url, raw=raw, at=at, first_seen_at=at)
                )
            theirs = [replace(x, source_id="rival", url=None) for x in ours[: PAGE // 10]]
            for listings in (ours, theirs):
                store.listings.add(listings, Deadline())


def _record(dice: random.Random, street: int) -> dict[str, object]:
    area, name = dice.randint(25, 130), "".join(chr(97 + street // 26**at % 26) for at in range(3))
    return {
        "title": f"Flat with a {dice.choice(('balcony', 'garden', 'lift'))}",
        "address": f"Linden{name}weg {dice.randint(1, 200)}",
        "district": f"District {street % 50}",
        "price": f"{round(area * dice.uniform(10, 20))} EUR per month",
        "area": area,
        "rooms": 1 + area // 30,
    }


def _list(folder: Path) -> list[str]:
    return [sys.executable, "-m", "collector", "list", "--store", str(folder)]


def _milliseconds(use: Callable[[Index], None], index: Index) -> float:
    began = time.process_time()
    use(index)
    return (time.process_time() - began) * 1000
