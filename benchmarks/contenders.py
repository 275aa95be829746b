"""Collector and its peers, each in an environment of its own."""

import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from benchmarks.support import FOLDER
from tools.install import new_environment
from tools.support import ROOT

Command = list[str | Path]

_JSON = """
[sources.s{number}]
connector = "json"
url = "{url}/s{number}/listings"
records = "items"
id = "id"
paging = {{ kind = "next_url", path = "next" }}
allow_private = ["127.0.0.1"]
"""
_INCREMENTAL = """updated = "updated_at"
since = { param = "updated_since" }
order = "oldest_first"
lookback = "0s"
"""
_TRACKED = "track_changes = true\ntrack_removals = true\n"
_CARDS = """
[sources.portal]
connector = "html"
url = "{url}/search"
records = "article.card"
id = "a.title@href"
link = "a.title@href"
fields = {{ title = "a.title", price = ".price", size = ".size" }}
empty = ".no-results"
paging = {{ kind = "page", param = "page" }}
rate = "10000/s"
allow_private = ["127.0.0.1"]
"""
_COUNT = "import {module}; print({module}.connect({file!r}).execute({sql!r}).fetchone()[0])"


class Contender(ABC):
    """A program that collects into a folder. Its methods give the command lines that are measured."""

    name: str
    python: Path
    # The driver, file and query that count the distinct listings stored.
    counting: tuple[str, str, str]

    @abstractmethod
    def collect(self, url: str, sources: int, folder: Path) -> Command: ...

    def stored(self, folder: Path) -> int:
        module, file, sql = self.counting
        script = _COUNT.format(module=module, file=str(folder / file), sql=sql)
        return int(subprocess.run([self.python, "-c", script], capture_output=True, check=True).stdout)


class Collector(Contender):
    name = "Collector"
    counting = "sqlite3", "collector.sqlite", "SELECT count(*) FROM listings_raw"

    def __init__(self) -> None:
        self.python = new_environment(FOLDER / "collector", "-r", ROOT / "requirements/runtime.txt", ROOT)

    def collect(self, url: str, sources: int, folder: Path) -> Command:
        return self._run(
            "".join(_JSON.format(number=n, url=url) + _INCREMENTAL for n in range(sources)), folder
        )

    def collect_cards(self, url: str, pages: int, folder: Path) -> Command:
        """It finds out for itself where the pages end."""
        return self._run(_CARDS.format(url=url), folder)

    def track(self, url: str, folder: Path) -> Command:
        return self._run(_JSON.format(number=0, url=url) + _TRACKED, folder)

    def export(self, folder: Path) -> Command:
        return [self.python.with_name("collector"), "export", "--store", folder]

    def _run(self, sources: str, folder: Path) -> Command:
        (config := folder / "sources.toml").write_text(sources)
        return [self.python.with_name("collector"), "run", "--force", "--config", config, "--store", folder]


class _Peer(Contender):
    def __init__(self) -> None:
        stem = self.name.lower()
        self.python = new_environment(FOLDER / stem, "-r", ROOT / f"requirements/{stem}.txt")

    def collect(self, url: str, sources: int, folder: Path) -> Command:
        return [
            self.python,
            ROOT / f"benchmarks/peers/with_{self.name.lower()}.py",
            url,
            str(sources),
            folder,
        ]


class Scrapy(_Peer):
    name = "Scrapy"
    counting = "sqlite3", "store.sqlite", "SELECT count(*) FROM listings"

    def collect_cards(self, url: str, pages: int, folder: Path) -> Command:
        return self.collect_searches([f"{url}/search"], pages, folder)

    def collect_searches(self, urls: list[str], pages: int, folder: Path) -> Command:
        return [self.python, ROOT / "benchmarks/peers/with_scrapy_cards.py", str(pages), folder, *urls]


class Dlt(_Peer):
    name = "dlt"
    counting = "duckdb", "store.duckdb", "SELECT count(DISTINCT (source, id)) FROM raw.listings"
