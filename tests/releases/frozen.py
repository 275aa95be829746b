"""Records what a release stores of real files, since a respelt id or cell would be a false event.

With that release installed elsewhere: python -m tests.releases.frozen PATH_OF_ITS_COMMAND
"""

import csv
import hashlib
import io
import json
import sqlite3
import subprocess
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from tests.support.packed import book_of, saved, zipped
from tests.support.shell import toml
from tools.support import ROOT

DATA, RECORD = ROOT.parent / "shared/data", Path(__file__).with_name("frozen.json")
# Only the keys that say what is stored, and no link is followed.
KEYS = ("connector", "records", "embedded", "id", "link", "fields", "member", "sheet")
# These pages have cards that are no results, which the release stored.
LEFT_OUT = ("truth.json", "wg-gesucht-old.html", "wg-gesucht-2026.html")


def real_files():
    """By name, with one table also in the other forms in which people bring it."""
    paths = (
        path for folder in ("listings", "pages", "matching") for path in sorted((DATA / folder).iterdir())
    )
    files = {path.name: path.read_bytes() for path in paths if path.name not in LEFT_OUT}
    text = files["levallois_rentals.csv"].decode()
    rows = [[_typed(cell) for cell in row] for row in csv.reader(io.StringIO(text))]
    return files | {
        "levallois.xlsx": saved(book_of(Rentals=rows)),
        "levallois.zip": zipped({"rentals.csv": text.encode()}),
        "levallois-windows.csv": text.encode("cp1252", "replace"),
        "levallois-utf16.csv": text.encode("utf-16"),
    }


def _typed(cell):
    if cell.replace(".", "", 1).isdecimal():
        return float(cell) if "." in cell else int(cell)
    return "".join(filter(str.isprintable, cell))


def fingerprint(rows):
    """Of each listing's key, record, fields, event type and backfill flag."""
    texts = sorted(
        repr((key, bytes(raw), fields and bytes(fields), kind, bool(old)))
        for key, raw, fields, kind, old in rows
    )
    return {"listings": len(texts), "digest": hashlib.sha256("".join(texts).encode()).hexdigest()[:16]}


def stored_by(command, name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        suggested = subprocess.run([command, "suggest", name], cwd=folder, capture_output=True, text=True)
        if suggested.returncode:
            return None
        (source,) = tomllib.loads(suggested.stdout)["sources"].values()
        keys = {key: source[key] for key in KEYS if key in source}
        lines = (f"{key} = {toml(value)}" for key, value in (keys | {"url": name}).items())
        Path(folder, "sources.toml").write_text("\n".join(["[sources.acme]", *lines]))
        if subprocess.run([command, "run"], cwd=folder, capture_output=True).returncode:
            return None
        with closing(sqlite3.connect(Path(folder, ".collector/collector.sqlite"))) as database:
            rows = database.execute("SELECT source_item_id, raw, fields, type, backfill FROM listings_raw")
            return {"keys": keys, **fingerprint(rows)}


if __name__ == "__main__":
    record = {name: stored_by(sys.argv[1], name, content) for name, content in real_files().items()}
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in record.items() if each)
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
