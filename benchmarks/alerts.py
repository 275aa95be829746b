"""What follow-up work costs as the memory, the tick and the waiting list grow.

python -m benchmarks.alerts FOLDER makes one measured tick, in a process of its own.
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from msgspec.structs import replace

from benchmarks import stack
from benchmarks.listings import prose
from benchmarks.server import PAGE, QuietHandler
from benchmarks.stored import first_version
from benchmarks.support import FOLDER, measured, print_table, print_verdicts, verdict
from collector.alerts.applying import apply_alerts
from collector.alerts.checking import checked_alerts
from collector.alerts.events import EventReader
from collector.alerts.memory import SentMemory, Told
from collector.alerts.repeats import keys_to_file_under
from collector.connectors.registry import Registry
from collector.matching.pairs import Traits
from collector.model.deadline import Deadline
from collector.model.followup import ALERTS, FollowUp
from collector.model.times import utc_now
from collector.outbox.items import Item, waiting_items
from collector.stores.local.store import open_local_store
from collector.wiring import real_runtime
from tools.support import ROOT

Flat = Callable[[int], dict[str, object]]
Verdict = tuple[str, ...]

_PORTALS, _ALERT = ("north", "south"), "all"
_REMEMBERED, _JUDGED, _FILLED_AT_ONCE = (20_000, 200_000), 20, 5000
_EVENTS = (2000, 20_000)
_WAITING, _FAILED = (200, 20_000), 500
_KEYS: dict[str, Any] = {
    "link": "link",
    "paging": {"kind": "next_url", "path": "next"},
    "facts": {name: name for name in ("title", "description", "address", "price", "area", "rooms")},
    "country": "DE",
    "rate": "10000/s",
    "every": "1w",
    "track_removals": False,
}


def _varied(number: int) -> dict[str, object]:
    dice = random.Random(number)
    return {
        "title": prose(dice, 40),
        "description": prose(dice, 300),
        "address": f"{prose(random.Random(number // 40), 30).replace(' ', '')}weg {1 + number % 40}, Berlin",
        "price": dice.randrange(500, 2500),
        "area": dice.randrange(25, 120),
        "rooms": dice.randint(1, 4),
    }


def _alike(number: int) -> dict[str, object]:
    """One street, one price and one description. Only the house and the size differ."""
    return _varied(0) | {
        "address": f"Kastanienallee {1 + number % 9999}, Berlin",
        "area": 30 + number // 9999 * 2,
    }


def _identical(number: int) -> dict[str, object]:
    return _varied(0)


class _Portals(ThreadingHTTPServer):
    """Two portals that list the same flats, the flats' pages, and an ntfy topic."""

    def __init__(self, flat: Flat) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.flat, self.url = flat, f"http://127.0.0.1:{self.server_port}"
        self.listed, self.page_status, self.requests = range(0), 200, Counter[str]()

    def row(self, portal: str, number: int) -> dict[str, Any]:
        return {"id": number, "link": f"{self.url}/flat/{portal}/{number}"} | self.flat(number)

    def results(self, portal: str, offset: int) -> bytes:
        rows = [self.row(portal, number) for number in self.listed[offset : offset + PAGE]]
        following = f"{self.url}/{portal}?offset={offset + PAGE}" if self.listed[offset + PAGE :] else None
        return json.dumps({"items": rows, "next": following}).encode()


class _Handler(QuietHandler):
    server: _Portals

    def respond(self) -> None:
        if self.command == "POST":
            self.server.requests["message"] += 1
            self.answer(b"{}", "application/json")
            return
        url = urlsplit(self.path)
        self.server.requests[first := url.path.split("/")[1]] += 1
        if first in _PORTALS:
            offset = int(dict(parse_qsl(url.query)).get("offset", 0))
            self.answer(self.server.results(first, offset), "application/json")
        elif first == "flat":
            self.answer(b"<html><body><p>Mit Balkon</p></body></html>", "text/html", self.server.page_status)
        else:
            self.answer(b"", "text/plain")


class _Cost(NamedTuple):
    """Of one tick. The memory is that of its whole process."""

    cpu_seconds: float
    megabytes: float
    messages: int


class _Hunt:
    """A local store that watches both portals with one alert."""

    def __init__(self, folder: Path, portals: _Portals, *, has_pages: bool) -> None:
        self.folder, self.portals, self.store = folder, portals, open_local_store(folder)
        keys = _KEYS | ({"detail": True} if has_pages else {})
        sources = [stack.json_source(name, f"{portals.url}/{name}", **keys) for name in _PORTALS]
        stack.add(real_runtime(self.store, Registry()), *(x for x in sources))
        alert = {
            "to": {"kind": "ntfy", "url": f"{portals.url}/topic"},
            "allow_private": ["127.0.0.1"],
            "include": ["balkon"] if has_pages else [],
        }
        wanted = checked_alerts(Path("sources.toml"), {_ALERT: alert}, self.store.sources.all())
        apply_alerts(self.store, wanted, utc_now())

    def tick(self, flats: int) -> _Cost:
        """Polls the portals, which both list the next so many flats, and does all that follows."""
        # Some known flats stay, or the poll would also look for a redesign of the site.
        known = self.portals.listed.stop
        self.portals.listed = range(max(known - _JUDGED, 0), known + flats)
        self.portals.requests.clear()
        usage = measured([sys.executable, "-m", "benchmarks.alerts", self.folder], cwd=ROOT)
        if any(waiting_items(self.store, ALERTS).scan()):
            raise SystemExit("Events were left unjudged.")
        return _Cost(
            float((self.folder / "seconds").read_text()), usage.megabytes, self.portals.requests["message"]
        )

    def remember(self, flats: int) -> None:
        """Stores the first portal's first flats as if they had been sent, which is quicker than sending."""
        reader, now = EventReader(self.store, Deadline()), utc_now()
        for start in range(0, flats, _FILLED_AT_ONCE):
            memory, listings = SentMemory(self.store.entries, _ALERT, utc_now), []
            for number in range(start, start + _FILLED_AT_ONCE):
                row, at = self.portals.row(_PORTALS[0], number), now - timedelta(seconds=flats - number)
                listing = replace(
                    first_version(number),
                    source_id=_PORTALS[0],
                    url=row["link"],
                    raw=json.dumps(row).encode(),
                )
                told = Told(listing.event_id, listing.source_id, str(number), 1, "new", at)
                traits = Traits(reader.advert(reader.event(listing, listing)))
                memory.add(told, keys_to_file_under(told, traits))
                listings.append(listing)
            self.store.listings.add(listings, Deadline())
            memory.save()


@contextmanager
def _hunt(flat: Flat, *, has_pages: bool = False, is_first_pass: bool = False) -> Iterator[_Hunt]:
    with _Portals(flat) as portals, tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        threading.Thread(target=portals.serve_forever, daemon=True).start()
        hunt = _Hunt(Path(folder), portals, has_pages=has_pages)
        try:
            if not is_first_pass:
                hunt.tick(0)
            yield hunt
        finally:
            portals.shutdown()
            hunt.store.close()


def main(rounds: int) -> None:
    print_verdicts([*_memory(rounds), *_ticks(), *_failed_pages(rounds)])


def _memory(rounds: int) -> Iterator[Verdict]:
    rows = []
    for name, flat in (("Varied", _varied), ("Alike", _alike)):
        with _hunt(flat) as few, _hunt(flat) as many:
            few.remember(_REMEMBERED[0])
            many.remember(_REMEMBERED[1])
            small, large = _medians([(few.tick(_JUDGED), many.tick(_JUDGED)) for _ in range(rounds)])
        if small.messages or large.messages:
            raise SystemExit("A flat that was remembered was sent again.")
        rows.append(
            (name, small.cpu_seconds, large.cpu_seconds, round(small.megabytes), round(large.megabytes))
        )
        yield verdict(
            f"{name}: time with ten times as many remembered", large.cpu_seconds / small.cpu_seconds, most=1.2
        )
        yield verdict(
            f"{name}: memory with ten times as many remembered", large.megabytes / small.megabytes, most=1.2
        )
    header = ("Flats", *(f"{unit} with {size:,}" for unit in ("CPU s", "Peak MB") for size in _REMEMBERED))
    print_table(f"A tick of {_JUDGED} events, by the flats remembered: median of {rounds}", header, rows)


def _ticks() -> Iterator[Verdict]:
    rows = []
    for name, flat, options in (
        ("Varied", _varied, {}),
        ("Alike", _alike, {}),
        ("Identical", _identical, {}),
        ("Each waits for its page", _varied, {"has_pages": True}),
        ("A first pass with pages", _varied, {"has_pages": True, "is_first_pass": True}),
    ):
        costs = []
        for events in _EVENTS:
            with _hunt(flat, **options) as hunt:
                costs.append(hunt.tick(events // len(_PORTALS)))
        small, large = costs
        megabytes = (round(cost.megabytes) for cost in costs)
        rows.append((name, small.cpu_seconds, large.cpu_seconds, *megabytes, small.messages, large.messages))
        yield verdict(
            f"{name}: time for ten times the events", large.cpu_seconds / small.cpu_seconds, most=12
        )
    header = ("Flats", *(f"{unit} for {x:,}" for unit in ("CPU s", "Peak MB", "Messages") for x in _EVENTS))
    print_table("A tick, by its events: measured once", header, rows)


def _failed_pages(rounds: int) -> Iterator[Verdict]:
    short, long = _medians([(_fail_pages(_WAITING[0]), _fail_pages(_WAITING[1])) for _ in range(rounds)])
    print_table(
        f"A tick in which {_FAILED} detail pages fail: median of {rounds}",
        ("Other pages that wait", "CPU for each, ms"),
        [
            (f"{x:,}", 1000 * cost.cpu_seconds / _FAILED)
            for x, cost in zip(_WAITING, (short, long), strict=True)
        ],
    )
    yield verdict("A failed page with the long list", long.cpu_seconds / short.cpu_seconds, most=1.2)


def _fail_pages(others: int) -> _Cost:
    with _hunt(_varied, has_pages=True, is_first_pass=True) as hunt:
        hunt.portals.page_status, now = 404, utc_now()
        failed = Item(id="", source_id=_PORTALS[0], at=now, attempts=1, error="404").put_off(
            now, timedelta(hours=1)
        )
        items = {key: replace(failed, id=key, key=key) for key in map("{:032x}".format, range(others))}
        waiting_items(hunt.store, FollowUp("detail", _PORTALS[0])).put(items)
        cost = hunt.tick(_FAILED // len(_PORTALS))
        if hunt.portals.requests["flat"] != _FAILED:
            raise SystemExit("Not every page was asked for once.")
        return cost


def _medians(pairs: list[tuple[_Cost, _Cost]]) -> Iterator[_Cost]:
    """Of each side. A pair is measured together, since the machine's speed drifts."""
    for costs in zip(*pairs, strict=True):
        seconds, megabytes, messages = zip(*costs, strict=True)
        yield _Cost(median(seconds), median(megabytes), max(messages))


if __name__ == "__main__":
    with closing(open_local_store(Path(sys.argv[1]))) as store:
        began = time.process_time()
        stack.tick(real_runtime(store, Registry()), force=True)
        Path(sys.argv[1], "seconds").write_text(str(time.process_time() - began))
