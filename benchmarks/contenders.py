"""Collector and its peers, each in an environment of its own."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.support import FOLDER
from tools.install import new_environment
from tools.support import ROOT

_SOURCE = """
[sources.s{number}]
connector = "json"
url = "{url}/s{number}/listings"
records = "items"
id = "id"
updated = "updated_at"
since = {{ param = "updated_since" }}
order = "oldest_first"
lookback = "0s"
paging = {{ kind = "next_url", path = "next" }}
allow_private = ["127.0.0.1"]
"""
_COUNT = "import {module}; print({module}.connect({file!r}).execute({sql!r}).fetchone()[0])"


@dataclass(frozen=True)
class Contender:
    name: str
    python: Path
    # Given the server's URL, the number of sources and a folder.
    command: Callable[[str, int, Path], list[str | Path]]
    # The driver, file and query that count the distinct listings stored.
    module: str
    file: str
    sql: str

    def stored(self, folder: Path) -> int:
        script = _COUNT.format(module=self.module, file=str(folder / self.file), sql=self.sql)
        return int(subprocess.run([self.python, "-c", script], capture_output=True, check=True).stdout)


def collector() -> Contender:
    python = new_environment(FOLDER / "collector", "-r", ROOT / "requirements/runtime.txt", ROOT)

    def command(url: str, sources: int, folder: Path) -> list[str | Path]:
        config = folder / "sources.toml"
        config.write_text("".join(_SOURCE.format(number=number, url=url) for number in range(sources)))
        return [python.with_name("collector"), "run", "--force", "--config", config, "--store", folder]

    return Contender(
        "Collector", python, command, "sqlite3", "collector.sqlite", "SELECT count(*) FROM listings_raw"
    )


def scrapy() -> Contender:
    return _peer("Scrapy", "sqlite3", "store.sqlite", "SELECT count(*) FROM listings")


def dlt() -> Contender:
    return _peer("dlt", "duckdb", "store.duckdb", "SELECT count(DISTINCT (source, id)) FROM raw.listings")


def _peer(name: str, module: str, file: str, sql: str) -> Contender:
    python = new_environment(FOLDER / name.lower(), "-r", ROOT / f"requirements/{name.lower()}.txt")
    script = ROOT / f"benchmarks/peers/with_{name.lower()}.py"
    return Contender(
        name,
        python,
        lambda url, sources, folder: [python, script, url, str(sources), folder],
        module,
        file,
        sql,
    )
