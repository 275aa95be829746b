"""Streaming, and resuming without paying for the beginning."""

import gzip
import itertools
import json
import random
import tracemalloc
from functools import cache

import pytest
from msgspec.structs import replace

from collector.app.erase import purge_listings
from collector.connectors.paged import file_reader
from collector.formats import csv_table
from collector.http.body import CHUNK_BYTES
from collector.model import limits
from collector.runtime.budget import Budget
from collector.state.rows import update
from tests.support.files import ServedFile

COUNT, PAGE = 70, 10
WIDE = "".join(f",a_long_column_name_{n}" for n in range(60))


@cache
def filler(number):
    return "".join(random.Random(number).choices("abc é€😀", k=3200))


FORMATS = {
    "csv": (
        {"connector": "csv", "id": "id"},
        lambda ns: (
            f"A title\r\nid,text{WIDE}\r\n" + "".join(f'{n},"{filler(n)}\n"{"," * 60}\r\n' for n in ns)
        ),
    ),
    "xml": (
        {"connector": "xml", "records": "/all/group/unit", "id": ["../@name", "@id"]},
        lambda ns: (
            "<all><group name='g'>"
            + "".join(f"<unit id='{n}'>{filler(n)}&amp;</unit>" for n in ns)
            + "</group></all>"
        ),
    ),
    "lines": (
        {"connector": "json", "id": "id"},
        lambda ns: "".join(json.dumps({"id": n, "text": filler(n)}, ensure_ascii=False) + "\n" for n in ns),
    ),
}
SERVERS = {
    "ranges": {},
    "no ranges": {"ranges": False},
    "no validator": {"etag": False},
    "gzip on the wire": {"gzip_on_the_wire": True},
    "gzip file": {},
}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", PAGE)
    monkeypatch.setattr(csv_table, "PREAMBLE_LINES", PAGE)  # or all of a file is searched for its header


def serve(world, site, kind="csv", server="ranges", encoding="utf-8", **keys):
    options, write = FORMATS[kind]

    def content(numbers):
        data = write(numbers).encode(encoding)
        return gzip.compress(data, 1, mtime=0) if server == "gzip file" else data

    file = ServedFile(site, content(range(COUNT)), **SERVERS[server])
    file.content = content
    world.define(url=file.url, **options, **keys)
    return file


def one_page(world):
    return world.run_pages(1, budget=Budget(600))


def to_the_end(world):
    reports = [one_page(world)]
    while reports[-1].outcome == "unfinished":
        reports.append(one_page(world))
        assert len(reports) < 40
    return reports


def work_files(tmp_path):
    return [path for path in tmp_path.glob("store/work/**/*") if path.is_file()]


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("kind", FORMATS)
def test_each_row_is_parsed_once_over_many_runs(local, site, tmp_path, kind, server):
    serve(local, site, kind, server)
    reports = to_the_end(local)
    assert [(report.fetched, report.new, report.warnings) for report in reports] == [(PAGE, PAGE, [])] * 7
    assert reports[-1].outcome == "ok"
    assert all(
        filler(int(item.source_item_id.strip('[",g]'))).encode() in item.raw for item in local.listings()
    )
    assert not work_files(tmp_path)


def test_a_utf16_file_resumes(local, site):
    serve(local, site, encoding="utf-16")
    assert sum(report.fetched for report in to_the_end(local)) == COUNT
    assert {record["text"] for record in local.records()} == {filler(n) + "\n" for n in range(COUNT)}


@pytest.mark.parametrize("server", ["ranges", "no validator"])
@pytest.mark.parametrize(
    ("encoding", "first", "later"),
    [("cp1250", "Kraków", "Łódź, Śródmieście"), ("cp1252", "£900", "São João"), ("utf-8", "Kraków", "Łódź")],
)
def test_a_late_first_accent_is_read_by_those_that_follow_it(local, site, server, encoding, first, later):
    towns = {30: first, 60: later, 69: later}
    text = "id,town,text\n" + "".join(f'{n},"{towns.get(n, "Leeds")}",{"x" * 9000}\n' for n in range(COUNT))
    local.define(url=ServedFile(site, text.encode(encoding), **SERVERS[server]).url, connector="csv", id="id")
    warnings = [warning for report in to_the_end(local) for warning in report.warnings]
    assert {int(x["id"]): x["town"] for x in local.records() if x["town"] != "Leeds"} == towns
    assert len(local.ids()) == COUNT
    assert ["Set encoding" in warning for warning in warnings] == [True] * (encoding != "utf-8")


@pytest.mark.parametrize(("encoding", "town"), [("ISO-8859-2", "Świdnica"), ("Shift_JIS", "新宿 25㎡")])
def test_a_declared_charset_holds_for_an_accent_that_a_later_run_meets(local, site, encoding, town):
    units = "".join(f"<unit id='{n}'>{town if n == 60 else 'x' * 9000}</unit>" for n in range(COUNT))
    text = f'<?xml version="1.0" encoding="{encoding}"?><all>{units}</all>'
    file = ServedFile(site, text.encode("cp932" if encoding == "Shift_JIS" else encoding))
    local.define(url=file.url, connector="xml", records="/all/unit", id="@id")
    assert not any(report.warnings for report in to_the_end(local))
    assert any(town.encode() in listing.raw for listing in local.listings())


def test_a_range_starts_at_the_chunk_that_it_stopped_in_and_the_cursor_is_small(local, site):
    file = serve(local, site)
    for _ in range(6):
        one_page(local)
        assert len(local.state().cursor) < 400
    assert 0 <= len(file.data) * 5 / 7 - file.starts[-1] < CHUNK_BYTES + 20_000


def test_lost_working_files_cost_only_reading(local, site):
    serve(local, site, server="gzip file")
    one_page(local), one_page(local)
    local.store.archive.clear("work/acme")
    assert to_the_end(local)[-1].outcome == "ok"
    assert len(local.ids()) == COUNT


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("runs_before", [1, 3])
@pytest.mark.parametrize("server", SERVERS)
def test_a_file_that_changed_in_between_starts_again(local, site, server, runs_before):
    file = serve(local, site, server=server)
    for _ in range(runs_before):
        one_page(local)
    file.data = file.content(["new", *range(COUNT)])
    assert "read from its start again" in to_the_end(local)[0].warnings[0]
    assert local.ids() == {"new", *map(str, range(COUNT))}


@pytest.mark.parametrize("numbers", [["new", *range(COUNT)], ["new"]], ids=["longer", "shorter"])
def test_a_server_that_ignores_if_range_is_not_believed(local, site, numbers):
    file = serve(local, site)
    file.if_range = False
    local.run_pages(4)
    file.data = file.content(numbers)
    assert local.run().outcome == "ok"
    assert "new" in local.ids()


def test_a_file_that_differs_at_every_request_is_finished_all_the_same(local, site):
    file, clock = serve(local, site, track_removals=True), itertools.count()
    file.data = file.content(["gone", *range(COUNT)])
    local.run()
    rest = file.content(range(COUNT))
    file.data = lambda: b"Made at %d\n" % next(clock) + rest
    for _ in range(3):
        local.wait(days=1)
        assert to_the_end(local)[-1].outcome == "ok"
    assert local.active() == set(map(str, range(COUNT)))


def test_rows_that_move_at_every_request_remove_nothing(local, site):
    file, shuffler = serve(local, site, track_removals=True), random.Random(1)
    local.run()
    file.data = lambda: file.content([*shuffler.sample(range(15), 15), *range(15, COUNT)])
    for _ in range(3):
        local.wait(days=1)
        assert any("may have been missed" in text for x in to_the_end(local) for text in x.warnings)
    assert len(local.active()) == COUNT


@pytest.mark.parametrize("server", ["no validator", "gzip file"])
def test_a_pass_that_an_earlier_release_left_in_a_working_copy_goes_on(local, site, tmp_path, server):
    serve(local, site, server=server)
    one_page(local), one_page(local)
    cursor = local.state().cursor.replace('"bookmark":{', '"bookmark":{"copy":["1a2b",0,9,true],')
    assert "1a2b" in cursor
    update(local.store.states, local.state(), lambda state: replace(state, cursor=cursor))
    local.store.archive.put("work/acme/copy/1a2b-0", b"1,a row")
    assert [(report.fetched, report.new) for report in to_the_end(local)] == [(PAGE, PAGE)] * 5
    assert work_files(tmp_path) == []


def test_purge_erases_the_working_copies_of_an_earlier_release(local, site, tmp_path):
    serve(local, site)
    one_page(local)
    for key in ("work/acme/copy/1a2b-0", "work/acme/packed/1a2b/0"):
        local.store.archive.put(key, b"1,a row")
    assert (purge_listings(local.store, "acme", ["1"]), work_files(tmp_path)) == (["1"], [])
    assert (to_the_end(local)[-1].outcome, len(local.ids() - {"1"})) == ("ok", COUNT - 1)


def test_a_local_file_resumes_and_is_not_read_again_until_it_changes(local, tmp_path):
    options, write = FORMATS["lines"]
    path = tmp_path / "flats.jsonl"
    path.write_text(write(range(COUNT)), "utf-8")
    local.define(url=path.as_uri(), **options)
    assert sum(report.fetched for report in to_the_end(local)) == COUNT
    assert local.run().fetched == 0
    path.write_text(write(range(COUNT + 1)), "utf-8")
    assert local.run().new == 1


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    ("kind", "head", "row", "tail"),
    [
        ("csv", b"id,text\n", b"%d,%b\n", b""),
        ("xml", b"<all><group name='g'>", b"<unit id='%d'>%b</unit>", b"</group></all>"),
        ("lines", b"", b'{"id": %d, "text": "%b"}\n', b""),
    ],
)
def test_memory_stays_flat_past_the_limit_of_a_whole_body(local, site, kind, head, row, tail):
    data = gzip.compress(head + b"".join(row % (n, b"x" * 50_000) for n in range(1100)) + tail, 1)
    local.define(url=site.serve("/", data), **FORMATS[kind][0])
    tracemalloc.start()
    report = local.run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (report.new, peak < 15 * limits.MB) == (1100, True)


@pytest.mark.parametrize(
    ("kind", "start"), [("csv", b'id,text\n1,"'), ("xml", b"<all><group><unit>"), ("lines", b'{"id": "')]
)
def test_a_record_without_end_is_refused(local, site, monkeypatch, kind, start):
    monkeypatch.setattr(limits, "BODY_BYTES", limits.MB)
    local.define(url=site.serve("/", gzip.compress(start + b"x" * 3 * limits.MB, 1)), **FORMATS[kind][0])
    assert "limit of 10 MB" in local.run().error.message


def test_a_bad_line_is_kept_aside(local, site):
    report = local.collect(site, b'\xef\xbb\xbf{"id": 1}\r\n\r\n{"id": 2,\n{"id": 3}', id="id")
    assert (local.ids(), local.rejects(report)[0]["raw"]) == ({"1", "3"}, '{"id": 2,')


@pytest.mark.parametrize(
    "body",
    [
        b'{"error": "quota"}\n',
        b'{"error": "blocked", "id": "request-1"}',
        b'{"id": "request-1", "items": [{"id": 1}]}',
        b'{\n "items": [{"id": 1}]\n}',
    ],
)
def test_one_object_is_not_taken_for_json_lines(local, site, body):
    assert local.collect(site, b'{"id": 1}\n', id="id").new == 1
    assert "the reply is not a list" in local.collect(site, body, id="id").error.message
