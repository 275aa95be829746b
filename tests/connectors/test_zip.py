"""Zip archives: which file is read, what is refused, and long ones over several runs."""

import gzip
import itertools
import random
import shutil
import tempfile
import zipfile
from functools import cache
from types import SimpleNamespace

import pytest

from collector.connectors.paged import file_reader
from collector.http.body import CHUNK_BYTES
from collector.model import limits
from tests.connectors.test_long_files import one_page, to_the_end, work_files
from tests.support.files import ServedFile
from tests.support.packed import blm, book_of, inline, saved, with_sheet, zipped
from tests.support.site import Wire

CSV = {"connector": "csv", "id": "id"}
TABLE = "rent,id\n900,1\n800,2"
EVERY_KIND = {
    "a/Flats.CSV": TABLE,
    "flats.xml": "<all><flat id='1'/><flat id='2'/></all>",
    "flats.json": '{"items": [{"id": 1}, {"id": 2}]}',
    "__MACOSX/a/._Flats.CSV": "\0",
    "README.txt": "id\n3",
    "photos/": "",
    "photos/1.jpg": b"\xff\xd8",
}


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("files", "keys"),
    [
        (EVERY_KIND, CSV),
        (EVERY_KIND, {"connector": "xml", "records": "/all/flat", "id": "@id"}),
        (EVERY_KIND, {"records": "items", "id": "id"}),
        ({"a.json": '[{"id": 1}, {"id": 2}]'}, {"id": "id"}),
        ({"a.jsonl": '{"id": 1}\n{"id": 2}\n'}, {"id": "id"}),
        (
            {"a.rss": "<rss><item><guid>1</guid></item><item><guid>2</guid></item></rss>"},
            {"connector": "feed"},
        ),
        ({"export": TABLE.encode("utf-16")}, CSV),
        ({"readme.txt": "", "flats.txt": TABLE}, CSV),
        ({"a.csv": "id\n3", "b [1].csv": TABLE}, CSV | {"member": "b [1].csv"}),
        ({"a.csv": "id\n3", "out\\Flats_0131.csv": TABLE}, CSV | {"member": "flats_*.csv"}),
        ({"a.xlsx": saved(book_of(A=[["id"], [1], [2]])), "~$a.xlsx": ""}, CSV),
        ({"a.blm": blm([[1], [2]], ["id"]), "1.jpg": ""}, CSV),
    ],
    ids=lambda value: ",".join(value),
)
def test_a_file_is_chosen_by_its_kind_or_its_name(local, site, files, keys, method):
    report = local.collect(site, zipped(files, method), **keys)
    assert (local.ids(), report.warnings) == ({"1", "2"}, [])


def test_each_page_can_be_an_archive(local, site):
    def answer(request):
        numbers = range(25)[int(request.query["offset"]) :][:10]
        return zipped({"a.csv": "id\n" + "".join(f"{n}\n" for n in numbers)})

    assert local.collect(site, answer, **CSV, paging={"kind": "offset"}).new == 25


def with_a_password():
    data = bytearray(zipped({"a.csv": TABLE}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize("paging", [{}, {"paging": {"kind": "offset"}}], ids=["streamed", "whole"])
@pytest.mark.parametrize(
    ("body", "keys", "says"),
    [
        (zipped({"a.csv": TABLE, "b.csv": TABLE}), {}, 'a.csv, b.csv. Name one, as member = "a.csv"'),
        (zipped({"flats.csv": TABLE}), {"member": "flat.csv"}, 'Did you mean "flats.csv"?'),
        (zipped({"a.pdf": "", "b.jpg": ""}), {}, "has no .csv file. Set member to one of: a.pdf, b.jpg"),
        (zipped({}), {}, "the zip archive is empty"),
        (with_a_password(), {}, "has a password"),
        (zipped({"a.csv": TABLE}, zipfile.ZIP_BZIP2), {}, "packed with bzip2"),
        (zipped({"a.zip": zipped({"a.csv": TABLE})}), {}, "is itself packed"),
        (zipped({"a.csv.gz": gzip.compress(b"id\n1")}), {}, "is itself packed"),
        (zipped({"a.csv": TABLE}, zipfile.ZIP_STORED).replace(b"800,2", b"800,3"), {}, "damaged"),
        (b"7z\xbc\xaf\x27\x1c\nid\n1\n", {}, "a 7z archive"),
        (saved(book_of(A=[["id"]])), {"connector": "json"}, 'Read it with connector = "csv"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(local, site, body, keys, says, paging):
    assert says in local.collect(site, body, **CSV | keys | paging).error.message
    assert local.ids() == set()


def test_an_archive_that_is_cut_anywhere_removes_nothing(local, site):
    books = {name: saved(book_of(A=[["id"], [name]])) for name in ("a.xlsx", "b.xlsx")}
    whole = zipped({"flats.csv": TABLE} | books, zipfile.ZIP_STORED)
    keys = CSV | {"member": "flats.csv", "track_removals": True}
    local.collect(site, whole, **keys)
    for end in (4, 60, len(whole) // 2, whole.rindex(books["b.xlsx"]) + len(books["b.xlsx"]), -1):
        assert "cut short" in local.collect(site, whole[:end], **keys).error.message
    assert local.active() == {"1", "2"}


@pytest.mark.parametrize(
    ("module", "limit", "keys", "says"),
    [
        (limits, "BODY_BYTES", {"id": "id"}, "unpacked file is over the limit of 1 MB"),
        (limits, "BODY_BYTES", {"id": "id", "records": "@"}, "unpacked file is over the limit of 1 MB"),
    ],
)
def test_limits_count_what_is_unpacked(local, site, monkeypatch, module, limit, keys, says):
    monkeypatch.setattr(module, limit, limits.MB)
    error = local.collect(site, zipped({"a": b"[" + b" " * 2 * limits.MB + b"]"}), **keys).error
    assert (error.kind, says in error.message) == ("limit", True)


def test_a_small_bomb_is_refused_before_its_millions_of_rows_are_read(local, site):
    bomb = zipped({"a.csv": b"id,a\n" + b"1,2\n" * 5 * limits.MB}, level=6)
    local.define(url=site.serve("/", bomb), **CSV)
    report = local.run(seconds=20)
    assert (report.error.kind, "zip bomb" in report.error.message, local.ids()) == ("limit", True, set())


COUNT, PAGE = 70, 10


@cache
def rows(first=0):
    return [(n, random.Random(n).randbytes(3000).hex()) for n in range(first, COUNT)]


LONG = {
    "csv": lambda rows: zipped({"a.csv": "id,text\n" + "".join(f"{n},{text}\n" for n, text in rows)}),
    "blm": lambda rows: zipped({"a.blm": blm(rows, ["id", "text"], count=len(rows))}),
    "inline": lambda rows: with_sheet("".join(inline(*row) for row in [("id", "text"), *rows])),
    "shared": lambda rows: saved(book_of(A=[("id", "text"), *rows])),
}
SERVERS = {"ranges": {}, "no ranges": {"ranges": False}, "no validator": {"etag": False}}


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", PAGE)
    for module in ("csv_table", "workbook.table"):  # or all of a file is searched for its header
        monkeypatch.setattr(f"collector.formats.{module}.PREAMBLE_LINES", PAGE)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("kind", LONG)
def test_each_row_is_parsed_once_over_many_runs(local, site, tmp_path, small_pages, kind, server):
    local.define(url=ServedFile(site, LONG[kind](rows()), **SERVERS[server]).url, **CSV)
    reports = to_the_end(local)
    assert [(report.fetched, report.new, report.warnings) for report in reports] == [(PAGE, PAGE, [])] * 7
    assert sorted((int(record["id"]), record["text"]) for record in local.records()) == rows()
    assert (reports[-1].outcome, work_files(tmp_path)) == ("ok", [])


@pytest.mark.parametrize("server", SERVERS)
def test_under_drop_no_copy_is_kept(local, site, tmp_path, small_pages, server):
    local.define(url=ServedFile(site, LONG["shared"](rows()), **SERVERS[server]).url, **CSV, drop=["text"])
    while one_page(local).outcome == "unfinished":
        assert work_files(tmp_path) == []
    assert sorted(local.records(), key=lambda record: int(record["id"])) == [
        {"id": str(n)} for n in range(COUNT)
    ]


def test_a_full_disk_is_named(local, site, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    error = local.collect(site, zipped({"a.csv": TABLE}), **CSV).error
    assert (error.kind, "No space left" in error.message) == ("limit", True)


def test_an_archive_that_the_disk_has_no_room_for_is_refused_before_it_is_downloaded(
    local, site, monkeypatch
):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=500 * limits.MB))
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\nPK\x03\x04" % (600 * limits.MB)
    error = local.collect(site, lambda request: Wire([head, bytes(2 * CHUNK_BYTES)]), **CSV).error
    assert (error.kind, "it has 600 MB, and 500 MB are free" in error.message) == ("limit", True)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("server", ["ranges", "no validator"])
@pytest.mark.parametrize("kind", ["csv", "shared"])
def test_an_archive_that_changed_in_between_starts_again(local, site, small_pages, kind, server):
    file = ServedFile(site, LONG[kind](rows(1)), **SERVERS[server])
    local.define(url=file.url, **CSV)
    one_page(local), one_page(local)
    file.data = LONG[kind](rows())
    assert "read from its start again" in to_the_end(local)[0].warnings[0]
    assert len(local.ids()) == COUNT


def test_a_workbook_that_differs_at_every_request_is_finished_all_the_same(local, site, small_pages):
    clock, table = itertools.count(), "".join(inline(*row) for row in [("id", "text"), *rows()])
    local.define(
        url=ServedFile(site, lambda: with_sheet(inline(f"Made at {next(clock)}") + table)).url, **CSV
    )
    assert (to_the_end(local)[-1].outcome, len(local.ids())) == ("ok", COUNT)


def test_merged_cells_reach_across_runs(local, tmp_path, small_pages):
    table = [inline("building", "id", "text"), *(inline("North" * (not n), n, text) for n, text in rows())]
    merge = f'<mergeCells><mergeCell ref="A2:A{COUNT}"/></mergeCells>'
    (path := tmp_path / "flats.xlsx").write_bytes(with_sheet("".join(table), after=merge))
    local.define(url=path.as_uri(), **CSV)
    assert sum(report.fetched for report in to_the_end(local)) == COUNT
    assert [record["id"] for record in local.records() if record["building"] != "North"] == [str(COUNT - 1)]
