"""CSV and Parquet, for listings and for events, and --output."""

import csv
import io
import os
import signal
import sys
from contextlib import closing
from datetime import datetime

import duckdb
import pytest
from pyarrow import parquet

from collector.cli import parquet_output
from collector.model.errors import StoreError
from collector.stores.local.listings import SqliteListings
from collector.stores.local.store import open_local_store
from tests.cli.test_changes import EVENT_FIELDS
from tests.cli.test_export import FIELDS
from tests.support.versions import minute, write


def table_of(shell, *arguments):
    assert shell(*arguments, "--output", "out.parquet").code == 0
    return parquet.read_table(shell.folder / "out.parquet")


def csv_of(shell, *arguments):
    return list(csv.DictReader(io.StringIO(shell(*arguments, "--format", "csv").out)))


def test_listings_have_typed_columns_across_sources(filled):
    table, lines = table_of(filled, "export"), filled("export").lines
    facts = list(lines[0]["facts"])
    assert (
        table.column_names
        == [*FIELDS, *facts[:-4], "out_of_view_since", *facts[-4:]]
        == list(csv_of(filled, "export")[0])
    )
    for row, line in zip(table.to_pylist(), lines, strict=True):
        assert row["fetched_at"] == datetime.fromisoformat(line["fetched_at"])
        assert {name: row[name] for name in line.get("facts", ())} == line.get("facts", {})
    types = dict(duckdb.sql("SELECT column_name, column_type FROM (DESCRIBE 'out.parquet')").fetchall())
    assert [types[name] for name in ("price", "bedrooms", "postcode", "version", "first_seen_at", "raw")] == [
        *("DOUBLE", "DOUBLE", "VARCHAR", "BIGINT", "TIMESTAMP WITH TIME ZONE", "VARCHAR")
    ]
    assert table.to_pylist()[0]["title"] == "=Loft"
    assert table.to_pylist()[-1]["raw"] == "<p><id>x</id></p>"


def test_events_have_their_facts_and_those_before(filled):
    table, rows = table_of(filled, "changes"), csv_of(filled, "changes")
    cut, cell = table.to_pylist()[1], rows[1]
    assert table.column_names == list(cell)
    assert [row["event_id"] for row in rows] == [line["event_id"] for line in filled("changes").lines]
    assert (cut["price"], cut["previous_price"], cut["backfill"]) == (900, 1000, False)
    assert cut["at"] == datetime.fromisoformat(cell["at"])
    assert cut["diff"] == cell["diff"] == '{"rent":{"old":"1.000 € / Monat","new":"900 € / Monat"}}'
    names = ("title", "previous_title", "longitude", "postcode", "backfill")
    assert [cell[name] for name in names] == ["'=Loft", "'=Loft", "-0.5", "01067", "false"]
    assert rows[0]["previous_price"] == rows[-1]["price"] == ""


def test_a_source_without_facts_has_no_column_for_them_and_no_rows_is_still_a_table(filled):
    for command, names in (("export", [*FIELDS, "out_of_view_since"]), ("changes", EVENT_FIELDS)):
        table = table_of(filled, command, "plain", "--since", "2999-01-01")
        assert (table.column_names, table.num_rows, list(csv_of(filled, command, "plain")[0])) == (
            names,
            0,
            names,
        )


def test_no_raw_leaves_out_the_record_and_nothing_else(filled):
    lines = filled("export").lines
    assert filled("export", "--no-raw").lines == [{k: v for k, v in x.items() if k != "raw"} for x in lines]
    picks = [f"--field={path}" for path in ("url", "id", "id")]
    row = table_of(filled, "export", "plain", "--no-raw", *picks).to_pylist()[1]
    assert list(row) == [*FIELDS[:-1], "raw.url", "id", "raw.id", "out_of_view_since"]
    assert (row["raw.url"], row["id"]) == ("https://flats.example/2", "2")


def test_odd_and_large_records_go_to_parquet_a_group_at_a_time(filled, monkeypatch):
    with closing(open_local_store(filled.folder / ".collector")) as store:
        write(store, "\ud800", minute(0), {"title": "\ud800"})
        write(store, "bytes", minute(0), raw=b"\xff\0", media_type="text/plain")
        for number in range(6):
            write(store, f"large-{number}", minute(0), {"text": "x" * 50_000})
    for name in ("_BATCH_SIZE", "_GROUP_SIZE"):
        monkeypatch.setattr(parquet_output, name, 100_000)
    rows = {row["source_item_id"]: row for row in table_of(filled, "export", "acme").to_pylist()}
    assert (len(rows), rows["\\ud800"]["title"], rows["bytes"]["raw"]) == (12, "\\ud800", "\\udcff\0")
    assert parquet.read_metadata("out.parquet").num_row_groups == 3


def test_parquet_can_be_piped(filled):
    process = filled.start("export", "--format", "parquet", text=False)
    assert parquet.read_table(io.BytesIO(filled.finish(process).out)).num_rows == 8


def failing_after_one(monkeypatch, failure):
    scan = SqliteListings.scan

    def failing(self, source_id):
        yield next(scan(self, source_id))
        failure()

    monkeypatch.setattr(SqliteListings, "scan", failing)


def store_fails():
    raise StoreError("down")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet"])
def test_output_is_replaced_only_when_it_is_complete(filled, monkeypatch, name):
    (path := filled.folder / name).write_text("before")
    path.chmod(0o600)
    files = set(filled.folder.iterdir())
    for failure, code in ((store_fails, 2), (lambda: os.kill(os.getpid(), signal.SIGTERM), 130)):
        with monkeypatch.context() as patch:
            failing_after_one(patch, failure)
            assert filled("changes", "--output", name).code == code
        assert (path.read_text(), set(filled.folder.iterdir())) == ("before", files)
    result = filled("changes", "--output", name)
    assert (result.out, path.stat().st_mode & 0o777, set(filled.folder.iterdir())) == ("", 0o600, files)
    assert path.read_bytes().startswith(
        {"out.jsonl": b'{"event_id', "out.csv": b"event_id,"}.get(name, b"PAR1")
    )


def test_half_a_parquet_file_on_standard_output_does_not_pass_for_a_whole_one(filled, monkeypatch):
    failing_after_one(monkeypatch, store_fails)
    result = filled("export", "--format", "parquet")
    assert (result.code, result.out) == (2, "PAR1")


def test_output_goes_through_a_link_and_leaves_a_device_alone(filled):
    (filled.folder / "link.csv").symlink_to("real")
    assert filled("export", "--output", "link.csv", "--format", "jsonl").code == 0
    assert (filled.folder / "real").read_text() == filled("export").out
    os.mkfifo("pipe")
    with closing(open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK))) as pipe:  # noqa: PTH123
        assert filled("export", "--output", "pipe").code == 0
        assert pipe.read() == filled("export").out


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("export --output absent/out.csv", "could not write absent/out.csv: No such file"),
        ("export --output .collector", "could not write .collector: Is a directory"),
        ("changes --follow --output out.csv", "--follow never ends"),
        ("changes --follow --format parquet", "--follow never ends"),
        ("export --output out.parquet", "pip install '.[parquet]'"),
    ],
)
def test_bad_arguments(filled, monkeypatch, arguments, says):
    monkeypatch.delitem(sys.modules, "collector.cli.parquet_output")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = filled(*arguments.split())
    assert (result.code, result.out, says in result.err, list(filled.folder.glob("out*"))) == (
        2,
        "",
        True,
        [],
    )
