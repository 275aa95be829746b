"""python -m tools.market FOLDER: fills a store with half a year of a made-up town's flats.

The real engine collects them from a file that changes each day, under a clock that runs fast.
"""

import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from collector.app.apply import Edit, apply_edits
from collector.connectors.registry import Registry
from collector.model.source import Source
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.stores.local.store import is_local_store, open_local_store
from collector.wiring import real_runtime

_START, _DAYS = datetime(2026, 1, 1, 9, tzinfo=UTC), 181
# For each postcode: the rent for a square metre on the first day, and how much it has risen by the last.
_POSTCODES = {"04107": (13.0, 0.12), "04229": (11.0, 0.06), "04315": (8.5, 0.2)}
_KEYS = {
    "id": "id",
    "track_changes": True,
    "track_removals": True,
    "country": "DE",
    "facts": {"price": "rent", "area": "area", "postcode": "postcode", "period": {"value": "month"}},
}


def days() -> Iterator[list[dict[str, Any]]]:
    """The flats on offer on each day."""
    dice, flats, ids = random.Random(1), list[dict[str, Any]](), itertools.count(1)
    for day in range(_DAYS):
        flats = [dict(flat) for flat in flats if dice.random() > 0.05]
        for flat in flats:
            flat["rent"] -= 25 * (dice.random() < 0.015)
        for _ in range(3 if day else 60):
            postcode, area = dice.choice(list(_POSTCODES)), dice.randint(35, 95)
            first, rise = _POSTCODES[postcode]
            rent = area * first * (1 + rise * day / _DAYS) * dice.uniform(0.9, 1.1)
            flats.append({"id": next(ids), "postcode": postcode, "area": area, "rent": 5 * round(rent / 5)})
        yield flats


def fill(folder: Path) -> None:
    now, registry = _START, Registry()
    with closing(open_local_store(folder)) as store, tempfile.TemporaryDirectory() as scratch:
        file, runtime = Path(scratch, "flats.json"), replace(real_runtime(store, registry), clock=lambda: now)
        source = Source(id="town", connector="json", options={"url": file.as_uri(), **_KEYS})
        apply_edits(store, [Edit("added", source)], runtime.clock)
        for flats in days():
            file.write_text(json.dumps(flats))
            if failed := Tick(runtime, Budget()).run("market").failed:
                raise SystemExit(f"The made-up source failed: {failed[0].error}")
            now += timedelta(days=1)


if __name__ == "__main__":
    if len(sys.argv) != 2 or is_local_store(Path(sys.argv[1])):
        raise SystemExit("Name a folder that holds no store yet, as: python -m tools.market /tmp/town")
    fill(Path(sys.argv[1]))
