"""Ids, bad records, and records kept as they were sent."""

import json

import pytest

from collector.model import limits
from tests.support.api import Api, rows
from tests.support.site import Reply, in_turn


def test_each_id_is_one_listing_and_exact(world, site):
    long = "x" * 3000
    pages = [[7], ["7"], ["a7", 0, 2**53 + 1, 10**50, long], ["0", str(2**53 + 1), long, 2**53]]
    world.define(
        url=site.serve("/", in_turn(*([{"id": value} for value in page] for page in pages))), id="id"
    )
    assert [world.run().new for _ in pages] == [1, 0, 5, 1]
    assert world.ids() == {"7", "a7", "0", "9007199254740993", "9007199254740992", str(10**50), long}


def test_a_decimal_id_keeps_its_digits(local, site):
    local.define(url=site.serve("/", b'[{"id": 1.10}, {"id": 1.1}, {"id": "1.10"}]'), id="id")
    local.run()
    assert local.ids() == {"1.10", "1.1"}


def test_a_compound_id_is_a_list_of_strings(local, site):
    items = [
        {"a": 1, "b": {"c": "é"}},
        {"a": "1", "b": {"c": "é"}},
        {"a": '1","x', "b": {"c": "y"}},
        {"a": 2},
    ]
    local.define(url=site.serve("/", items), id=["a", "b.c"])
    assert local.run().rejected == 2
    assert local.ids() == {'["1","é"]', '["1\\",\\"x","y"]'}


def test_the_same_id_twice_in_a_page_is_stored_once(world, site):
    world.define(url=site.serve("/", [{"id": 1, "v": 1}, {"id": "1", "v": 2}]), id="id")
    report = world.run()
    assert (report.fetched, report.new, report.rejected) == (2, 1, 1)
    assert "share an id" in report.warnings[0]
    assert json.loads(world.rejects(report)[0]["raw"])["v"] == 2
    assert json.loads(world.listings()[0].raw)["v"] == 1


def test_a_record_with_no_usable_id_is_kept_aside_with_the_reason(world, site):
    bad = [{"name": "x"}, {"id": None}, 5, {"id": " "}, {"id": True}, {"id": {}}, {"id": "x" * 16_001}]
    world.define(url=site.serve("/", [{"id": 1}, *bad]), id="id")
    report = world.run()
    assert (report.outcome, report.fetched, report.new, report.rejected) == ("ok", 8, 1, 7)
    rejects = world.rejects(report)
    assert [json.loads(reject["raw"]) for reject in rejects] == bad
    assert [reject["reason"] for reject in rejects[2:]] == [
        'no id at id = "id"',
        "the id is blank",
        *["the id is neither text nor a number"] * 2,
        "the id is over the limit of 16,000 characters",
    ]


def test_a_page_of_only_bad_records_is_an_error_at_first_or_from_ten(world, site):
    bad = [{"ID": n} for n in range(10)]
    world.define(url=site.serve("/", in_turn(bad[:1], bad[:1], rows(1), bad[:9], bad)), id="id")
    reports = [world.run() for _ in range(6)]
    assert [report.outcome for report in reports] == ["error", "error", "ok", "ok", "error", "error"]
    assert 'Try id = "ID"' in reports[0].error.message


ODD_RECORDS = [
    b'{"id": 1, "price": 30.40, "e": 1E5, "z": -0}',
    b'{"id": 1, "n": %b}' % (b"1234567890" * 5),
    b'{"id": 1, "n": %b, "huge": 1e999, "nan": NaN}' % (b"9" * 5000),
    b'{"id": 1, "": "", "a": 1, "a": 2, "s": "\\u00e9\\/\xc3\xa9"}',
    b'{"id": 1, "cut": "\\ud83d", "\xc3\xa9": ["]", "}"]}',
    b'{ "id" : 1,\n "text": "%b" }' % (b"x" * 2_000_000),
]


@pytest.mark.parametrize("record", ODD_RECORDS, ids=range(len(ODD_RECORDS)))
@pytest.mark.parametrize("records", ["data.items", "data.items[?id]", "*.items[]"])
def test_a_record_is_stored_byte_for_byte(local, site, record, records):
    url = site.serve("/", b'{"data": {"\xc3\xa9": 1, "items": [ %b , {"id": 2}]}}' % record)
    local.define(url=url, records=records, id="id")
    local.run()
    assert [listing.raw for listing in local.listings()] == [record, b'{"id": 2}']


def test_8_bit_text_is_stored_as_the_right_characters(local, site):
    reply = Reply('[{"id": "café"}]'.encode("cp1252"), headers={"Content-Type": "text/json; charset=utf-8"})
    local.define(url=site.serve("/", reply), id="id")
    assert "windows-1252" in local.run().warnings[0]
    assert local.listings()[0].raw.decode() == '{"id": "café"}'


def test_records_cannot_build_new_values(local, site):
    local.define(url=site.serve("/", rows(1)), records="[].{key: id}", id="key")
    assert "stored as they were sent" in local.run().error.message


def test_links_are_made_whole(local, site):
    items = [{"id": 1, "url": "../flat/1"}, {"id": 2, "url": "https://x.example/2"}, {"id": 3, "url": 3}]
    local.define(url=site.serve("/api/list", items), id="id", link="url")
    local.run()
    assert [listing.url for listing in local.listings()] == [
        f"{site.url}/flat/1",
        "https://x.example/2",
        None,
    ]


def nested(levels):
    return b'{"id": %d, "a": %b}' % (levels, b"[" * (levels - 1) + b"]" * (levels - 1))


@pytest.mark.parametrize("records", ["@", "[?id]"])
def test_a_record_past_a_limit_is_kept_aside_and_the_limit_named(local, site, records):
    large = b'{"id": 1, "a": "%b"}' % (b"x" * 10 * limits.MB)
    local.define(
        url=site.serve("/", b"[%b]" % b",".join([large, nested(201), nested(200)])), records=records, id="id"
    )
    report = local.run()
    assert local.ids() == {"200"}
    assert [reject["reason"] for reject in local.rejects(report)] == [
        "the record is over the limit of 10 MB",
        "the record is nested beyond the limit of 200 levels",
    ]


def test_a_reply_too_deep_to_parse_names_the_limit(local, site):
    local.define(url=site.serve("/", b"[%b]" % nested(500_000)), id="id")
    assert "limit of 200 levels" in local.run().error.message


@pytest.mark.parametrize(
    ("body", "kind", "says"),
    [
        (b"\n<!doctype html><p>Are you a robot?", "blocked", "a web page"),
        (b"", "shape", "it is empty"),
        (b'{"items": [{"id": 1', "shape", "not JSON"),
        ({"error": "quota"}, "shape", "top-level keys are: error"),
        ({"items": None}, "shape", 'no list at records = "items"'),
        ({"paging": {}, "data": {"rows": [1]}}, "shape", 'Try records = "data.rows"'),
        ([{"id": 1}], "shape", "leave records out"),
        ("busy", "shape", 'only "busy"'),
    ],
)
def test_a_reply_without_the_expected_structure_is_an_error_and_the_cursor_stays(
    local, site, body, kind, says
):
    api = Api(site, rows(25))
    local.define(**api.source())
    local.run_pages(1)
    cursor = local.state().cursor
    api.before = lambda request: body
    error = local.run().error
    assert (error.kind, local.state().cursor) == (kind, cursor)
    assert says in error.message


def test_a_projection_that_finds_nothing_in_the_items_is_no_empty_page(local, site):
    options = {"records": "edges[].node", "id": "id"}
    assert (
        "finds nothing in 1 item"
        in local.collect(site, {"edges": [{"node": {"id": 1}}, {}]}, **options).warnings[0]
    )
    assert local.collect(site, {"edges": [{"listing": {"id": 2}}]}, **options).error.kind == "shape"


@pytest.mark.parametrize(
    ("reply", "outcome"), [({"items": None}, "ok"), ({"items": rows(1)}, "ok"), ({"error": 1}, "error")]
)
def test_the_documented_way_to_take_null_for_none(local, site, reply, outcome):
    assert (
        local.collect(site, reply, records="contains(keys(@), 'items') && (items || `[]`)", id="id").outcome
        == outcome
    )


def test_a_whole_number_is_one_id_with_or_without_its_point(local, site):
    assert local.collect(site, b'[{"id": 7.0}, {"id": 7}, {"id": 70}]', id="id").new == 2
