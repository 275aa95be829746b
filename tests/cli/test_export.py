import csv
import io
import json

import duckdb
import pytest

from tests.support.api import rows
from tests.support.site import Reply, in_turn
from tools.support import ROOT

DAHLIA = ROOT.parent / "shared/data/listings/dahlia_listings.json"
FIELDS = "source_id source_item_id url first_seen_at fetched_at version status media_type raw".split()  # noqa: SIM905


def collect(shell, site, body, **options):
    shell.configure(acme={"url": site.serve("/", body), "id": "id", **options})
    assert shell("run").code == 0


def test_a_line_has_the_documented_fields(shell, site):
    collect(shell, site, [{"id": 7, "url": "https://example.com/7"}], link="url")
    (line,) = shell("export").lines
    assert list(line) == [*FIELDS[:-1], "out_of_view_since", "raw"]
    assert line["first_seen_at"] == line["fetched_at"]
    assert line["fetched_at"].endswith("Z")
    assert [line[name] for name in ("source_item_id", "url", "version", "status", "media_type")] == [
        "7",
        "https://example.com/7",
        1,
        "active",
        "application/json",
    ]


@pytest.mark.parametrize(
    "odd", ['"\\ud800"', '"é \\u00e9"', "1234567890" * 5, f'"{"x" * 2_000_000}"'], ids=range(4)
)
def test_raw_is_as_sent_less_the_space_between_tokens(shell, site, odd):
    collect(shell, site, f'[{{ "id" : "\\ud800",\n "price": 30.40, "": [ {odd} ] }}]'.encode())
    assert shell("export").out.endswith(f',"raw":{{"id":"\\ud800","price":30.40,"":[{odd}]}}}}\n')
    assert shell("export").lines[0]["source_item_id"] == "\ud800"


@pytest.mark.skipif(not DAHLIA.exists(), reason="needs the shared sample files")
def test_san_franciscos_listings_come_back_equal(shell, site):
    collect(shell, site, DAHLIA.read_bytes(), records="listings", id="Id", updated="LastModifiedDate")
    sent = json.loads(DAHLIA.read_bytes(), parse_float=str)["listings"]
    lines = [json.loads(line, parse_float=str) for line in shell("export").out.split("\n")[:-1]]
    assert len(lines) == 97
    assert {line["source_item_id"]: line["raw"] for line in lines} == {item["Id"]: item for item in sent}


def test_since_is_inclusive(shell, site):
    collect(shell, site, in_turn(rows(1), rows(2)))
    shell.spawn("run", "--force")
    first, second = shell("export").lines
    assert shell("export", "--since", second["fetched_at"]).lines == [second]
    assert shell("export", "--since", first["fetched_at"]).lines == [first, second]


def test_csv_has_picked_fields_and_no_formulas(shell, site):
    collect(
        shell, site, b'[{"id": "=1+1", "rent": -30.40, "at": {"city": "S\\u00e3o,\\nPaulo"}, "tags": [1]}]'
    )
    result = shell(
        "export", "--format", "csv", *(f"--field={path}" for path in ("rent", "at.city", "tags", "none"))
    )
    header, line = csv.reader(io.StringIO(result.out))
    assert header == [*FIELDS, "rent", "at.city", "tags", "none", "out_of_view_since"]
    assert (line[1], line[-5:-1]) == ("'=1+1", ["-30.40", "São,\nPaulo", "[1]", ""])
    assert json.loads(line[8])["id"] == "=1+1"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--field", "rent"], "Add --format csv"),
        (["--format", "csv", "--field", "a-b"], "not a JMESPath"),
        (["--since", "yesterday"], "not a time such as"),
        (["other"], 'no source is named "other"'),
    ],
)
def test_bad_arguments(shell, site, arguments, says):
    collect(shell, site, rows(1))
    result = shell("export", *arguments)
    assert (result.code, result.out) == (2, "")
    assert says in result.err


def test_a_reader_that_stops_early_gets_no_traceback(shell, site):
    collect(shell, site, rows(3000))
    process = shell.start("export")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_field_is_picked_from_any_kind_of_json(shell, site):
    url = site.serve(
        "/", Reply({"properties": {"rent": 900}}, headers={"Content-Type": "application/geo+json"})
    )
    shell.configure(acme={"connector": "page", "url": url, "rate": "100/s"})
    shell("run")
    assert shell("export", "--format", "csv", "--field", "properties.rent").out.rstrip().endswith(",900,")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_is_a_formula_however_a_spreadsheet_splits(shell, site, delimiter):
    texts = ["a;=1+1", 'a; "@SUM(1)"', "a\t+1", "a\n-1+1", "a\r\n=1;;=2", 'a";=1', "=1", "a;-5"]
    collect(shell, site, [{"id": text, "text": text} for text in texts])
    table = shell("export", "--format", "csv", "--field", "text").out
    cells = [cell for row in csv.reader(io.StringIO(table, newline=""), delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize("name", ["flats.csv", "flats.parquet"])
def test_a_picked_field_shadows_no_other_column(shell, site, name):
    collect(shell, site, [{"id": 1, "Price": "£900 pcm", "URL": "x"}], facts={"price": "Price"})
    assert shell("export", "--field", "Price", "--field", "URL", "--output", name).code == 0
    found = duckdb.sql(f'SELECT price, "raw.Price", "raw.URL", url FROM "{name}"').fetchall()
    assert found == [(900, "£900 pcm", "x", None)]


@pytest.mark.parametrize("command", ["export", "changes"])
@pytest.mark.parametrize(
    "name",
    [
        ".collector/collector.sqlite",
        ".collector/collector.sqlite-wal",
        ".collector/followups/_alerts/alerts.json",
        "link/../.collector/rejects/acme.jsonl",
        "link/.gitignore",
        "alias.csv",
        "sources.toml",
        "flats.csv",
    ],
)
def test_output_replaces_nothing_that_collector_reads(shell, command, name):
    (shell.folder / "flats.csv").write_text("id\n1\n")
    shell.configure(acme={"connector": "csv", "url": "flats.csv", "id": "id"})
    shell("run")
    (shell.folder / "link").symlink_to(".collector")
    (shell.folder / "alias.csv").symlink_to(".collector/collector.sqlite")
    result = shell(command, "--format", "csv", "--output", name)
    assert (result.code, "Name another file" in result.err) == (2, True)
    assert (shell("run", "--force").code, len(shell("export").lines)) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("flats.xlsx", 2),
        ("flats.XLSX --format csv", 2),
        ("flats.csv.gz", 2),
        ("flats.dat", 2),
        ("flats.dat --format csv", 0),
        ("flats.ndjson", 0),
        (".collector/flats.csv", 0),
    ],
)
def test_output_must_end_in_a_format_that_can_be_written(shell, site, arguments, code):
    collect(shell, site, rows(1))
    assert shell("export", "--output", *arguments.split()).code == code
    assert (shell.folder / arguments.split()[0]).exists() == (code == 0)
