"""A day of polls of ten searches as `add` sets them up, beside a Scrapy spider that reads every page."""

import subprocess
import tempfile
import threading
from collections import Counter
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median
from urllib.parse import parse_qsl, urlsplit

from benchmarks.contenders import Collector, Scrapy
from benchmarks.listings import CARDS, result_page
from benchmarks.server import QuietHandler
from benchmarks.support import FOLDER, measured, print_table, print_verdicts, verdict

_SEARCHES, _PAGES, _POLLS, _POLLS_TO_A_NEW_FLAT = 10, 20, 48, 10
# Half of the last page is free, so that no flat slides off it in a day.
_FLATS = _PAGES * CARDS - CARDS // 2
_DEFAULTS = '[defaults]\nallow_private = ["127.0.0.1"]\nrate = "10000/s"\nfull_every = "{}"\n'
# As the scheduler and the web page poll: all in one process.
_IN_ONE_PROCESS = """
import sys
from collector.cli.main import main
sys.exit(max(main(["run", "--force"]) for _ in range(int(sys.argv[1]))))
"""


class _Portal(ThreadingHTTPServer):
    """/search/N is a search, newest first. One request in ten for its first page finds a new flat."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", 0
        self.polls: Counter[int] = Counter()

    def page(self, search: int, page: int) -> bytes:
        self.polls[search] += page == 1
        oldest = 1000 * (search + 1)
        newest = oldest + _FLATS + (self.polls[search] + search) // _POLLS_TO_A_NEW_FLAT
        flats = range(newest, oldest, -1)
        more = b'<a rel="next" href="?page=%d">Next</a>' % (page + 1) if len(flats) > page * CARDS else b""
        return result_page(flats[(page - 1) * CARDS : page * CARDS]).replace(b"</main>", more + b"</main>")


class _Handler(QuietHandler):
    server: _Portal

    def respond(self) -> None:
        url, self.server.requests = urlsplit(self.path), self.server.requests + 1
        search, page = url.path.removeprefix("/search/"), int(dict(parse_qsl(url.query)).get("page", 1))
        body = self.server.page(int(search), page) if search.isdecimal() else b""
        self.answer(body, "text/html; charset=utf-8")


def main(rounds: int) -> None:
    collector, scrapy = Collector(), Scrapy()
    with _Portal() as portal, tempfile.TemporaryDirectory(dir=FOLDER) as name:
        threading.Thread(target=portal.serve_forever, daemon=True).start()
        days = _days_of(collector, portal, Path(name), rounds) | _day_of(scrapy, portal, Path(name), rounds)
        portal.shutdown()
    print_table(
        f"A day of {_POLLS} polls", ("", "Requests", "CPU, s"), [(x, *day) for x, day in days.items()]
    )
    theirs = days.pop("Scrapy")
    print_verdicts(
        [
            verdict(f"{figure} of {name}, to Scrapy's", ours[at] / theirs[at], most=most)
            for name, ours in days.items()
            for at, (figure, most) in enumerate([("Requests", 0.25), ("CPU", 0.1)])
        ]
    )


def _days_of(
    collector: Collector, portal: _Portal, folder: Path, rounds: int
) -> dict[str, tuple[int, float]]:
    """The requests and CPU seconds of a day that follows the first pass, and has one full pass."""
    command, config = collector.python.with_name("collector"), folder / "sources.toml"
    config.write_text(_DEFAULTS.format("1d"))
    for search in range(_SEARCHES):
        subprocess.run(
            [command, "add", f"{portal.url}/search/{search}"], cwd=folder, check=True, capture_output=True
        )

    def cost(*words: str | Path) -> tuple[int, float]:
        before, usage = portal.requests, measured(words, cwd=folder)
        return portal.requests - before, usage.cpu_seconds

    cost(command, "run")
    together = cost(collector.python, "-c", _IN_ONE_PROCESS, str(_POLLS - 1))
    apart = [cost(command, "run", "--force") for _ in range(max(rounds, _POLLS_TO_A_NEW_FLAT))]
    config.write_text(config.read_text().replace(_DEFAULTS.format("1d"), _DEFAULTS.format("1s")))
    requests, seconds = cost(command, "run", "--force")
    scale = (_POLLS - 1) / len(apart)
    return {
        "Collector's scheduler": (requests + together[0], seconds + together[1]),
        "collector run": (
            requests + round(sum(x for x, _ in apart) * scale),
            seconds + sum(x for _, x in apart) * scale,
        ),
    }


def _day_of(scrapy: Scrapy, portal: _Portal, folder: Path, rounds: int) -> dict[str, tuple[int, float]]:
    """Its polls are all alike, so a few stand for the day."""
    searches, seconds = [f"{portal.url}/search/{search}" for search in range(_SEARCHES)], []
    for _ in range(rounds):
        before = portal.requests
        seconds.append(measured(scrapy.collect_searches(searches, _PAGES, folder), cwd=folder).cpu_seconds)
    return {"Scrapy": ((portal.requests - before) * _POLLS, median(seconds) * _POLLS)}
