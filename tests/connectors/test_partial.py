"""Replies that are cut off, capped, half there or out of date."""

import gzip
import os

import pytest

from collector.collect.listings.write import Writer
from collector.collect.recorder import Recorder
from collector.connectors.paged import file_reader
from collector.model.errors import StoreError
from tests.support.api import INCREMENTAL, OLDEST_FIRST, Api, ids, rows
from tests.support.editions import KEYS, Editions, flats, written
from tests.support.site import Reply, Wire, in_turn

TRACKED = {"track_changes": True, "track_removals": True}
ITEMS = {"records": "items", "id": "id"}


def news(world):
    return [(event["source_item_id"], event["type"]) for event in world.events() if not event["backfill"]]


def tracked(world, site, kind, body=None, **serving):
    source = Editions(site, body or written(kind, flats(30)), **serving)
    world.define(url=source.url, **KEYS[kind], **TRACKED)
    return source


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("kind", KEYS)
def test_a_cut_in_the_last_records_makes_no_event_and_pins_nothing(local, site, kind, has_length):
    source = tracked(local, site, kind, has_length=has_length)
    local.run()
    source.body = written(kind, [*flats(29), {"id": 29, "rent": 1100}])
    start = source.body.rindex(b"1250")
    for source.cut_at in range(start - 6, start + 4):
        report = local.run()
        assert (report.outcome, "partial" in " ".join(report.warnings)) == ("ok", True), source.cut_at
    assert news(local) == []
    source.cut_at = None
    assert (local.run().warnings, news(local)) == ([], [("29", "changed")])


@pytest.mark.parametrize("kind", KEYS)
def test_a_first_pass_that_is_cut_stores_its_whole_records_and_the_rest_is_backfill(local, site, kind):
    source = tracked(local, site, kind, has_length=False)
    source.cut_at = source.body.rindex(b"1250") - 3
    assert (local.run().new, local.state().open_pass) == (29, None)
    source.cut_at = None
    assert (local.run().new, news(local)) == (1, [])


@pytest.mark.parametrize("kind", KEYS)
def test_a_cut_before_any_record_fails_the_source(local, site, kind):
    source = tracked(local, site, kind, has_length=False)
    source.cut_at = source.body.index(b"1250") - 3
    assert (local.run().error.kind, local.ids()) == ("shape", set())


@pytest.mark.parametrize("cell", ['"Flat, with a\nbalcony"', '"Flat"'])
def test_a_cut_in_a_quoted_cell(local, site, cell):
    source = tracked(
        local, site, "csv", ("id,rent,title\n" + "".join(f"{n},900,{cell}\n" for n in range(30))).encode()
    )
    local.run()
    source.body, source.cut_at = source.body + b"\n", len(source.body) - 4
    assert ("partial" in local.run().warnings[0], news(local)) == (True, [])


@pytest.mark.parametrize(
    ("row", "cut"), [("93 High St,777,1250", 17), ("93 High St,93,1100", 16), ("93 High St,93,1250", 6)]
)
def test_a_table_that_was_cut_before_its_length_was_stated(local, site, row, cut):
    lines = ["address,id,rent", *(f"{n} High St,{n},1250" for n in range(100)), ""]
    source = tracked(local, site, "csv", "\n".join(lines).encode())
    local.run()
    lines[94] = row
    source.body = "\n".join(lines).encode() + b"\n"
    source.cut_at = source.body.index(row.encode()) + cut
    assert ("partial" in " ".join(local.run().warnings), news(local)) == (True, [])


def test_one_of_several_pages_that_was_cut_before_its_length_was_stated(local, site):
    pages = {"1": written("csv", flats(5)), "2": written("csv", flats(5, start=5))}
    url = site.serve("/", lambda request: pages.get(request.query["page"], Reply(status=404)))
    local.define(url=url, **KEYS["csv"], **TRACKED, paging={"kind": "page"})
    local.run()
    pages["1"] = pages["1"][:-3]
    assert ("partial" in " ".join(local.run().warnings), news(local)) == (True, [])


def test_a_new_row_that_is_cut_in_its_last_cell_waits_however_often_that_happens(local, site):
    source = tracked(local, site, "csv", has_length=False)
    local.run()
    source.body = written("csv", [*flats(15), *flats(1, start=77), *flats(15, start=15)])
    source.cut_at = source.body.index(b"77,Flat,12") + 10
    assert [local.run().new for _ in range(4)] == [0] * 4
    source.cut_at = None
    assert (local.run().new, news(local)) == (1, [("77", "new")])


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("kind", ["csv", "lines"])
def test_an_ordinary_file_with_no_last_line_end(local, site, kind, has_length):
    source = tracked(local, site, kind, written(kind, flats(30)).rstrip(), has_length=has_length)
    assert local.run().new == 30
    source.body = written(kind, [*flats(28), {"id": 28, "rent": 1100}]).rstrip()
    report = local.run()
    assert (report.warnings, news(local)) == ([], [("28", "changed"), ("29", "removed")])


@pytest.mark.parametrize("footer", [b"\x1a", b"Total,30", b"#EOF"])
def test_a_footer_with_no_line_end_is_no_cut(local, site, footer):
    source = tracked(local, site, "csv", written("csv", flats(30)) + footer)
    local.run()
    source.body = written("csv", flats(29)) + footer
    assert local.run().removed == 1


@pytest.mark.parametrize("has_length", [True, False])
def test_a_short_last_row_is_believed_if_a_reply_of_stated_length_repeats_it(local, site, has_length):
    source = tracked(local, site, "csv", written("csv", flats(30)) + b"77,Studio", has_length=has_length)
    assert [local.run().new for _ in range(2)] == [30, has_length]
    source.body = written("csv", flats(29)) + b"77,Studio"
    assert local.run().removed == has_length


def test_in_such_a_file_a_last_cell_that_shrinks_needs_a_second_pass(local, site):
    source = tracked(local, site, "csv", written("csv", flats(30)).rstrip())
    local.run()
    source.body = source.body[:-1]
    assert [local.run().changed for _ in range(3)] == [0, 1, 0]


@pytest.mark.parametrize("kind", ["html", "jsonld"])
@pytest.mark.parametrize(("ending", "has_length"), [(b"", True), (b"</main>", False)])
def test_a_site_that_never_closes_its_pages_is_doubted_only_once(local, site, kind, ending, has_length):
    def page(count):
        return written(kind, flats(count)).replace(b"</main></body></html>", ending)

    source = tracked(local, site, kind, page(30), has_length=has_length)
    assert local.run().new == 30
    source.body = page(29)
    assert (local.run().warnings, news(local)) == ([], [("29", "removed")])
    source.body = page(28)
    source.cut_at = source.body.rindex(b"1250")
    assert ("partial" in " ".join(local.run().warnings), len(news(local))) == (True, 1)


def test_a_site_that_closes_its_pages_is_doubted_whenever_it_does_not(local, site):
    source = tracked(local, site, "html")
    local.run()
    source.body = written("html", flats(29)).removesuffix(b"</main></body></html>")
    assert [local.run().removed for _ in range(3)] == [0, 0, 0]


def test_a_file_that_is_rewritten_while_it_is_read(local, tmp_path, monkeypatch):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", 30)
    whole = written("csv", flats(300)).replace(b"Flat", b"x" * 500)  # more than is read at once
    (path := tmp_path / "flats.csv").write_bytes(whole)
    local.define(url=path.as_uri(), **KEYS["csv"], track_removals=True)
    local.run()
    os.utime(path)
    write = Writer.write
    with monkeypatch.context() as patch:
        shorter = whole[: whole.index(b"\n297,") + 1]
        patch.setattr(Writer, "write", lambda *given: path.write_bytes(shorter) and write(*given))
        assert "changed while it was read" in local.run().warnings[0]
    assert news(local) == []


def test_a_watched_page_that_never_closes_its_tags_is_doubted_only_once(local, site):
    source = Editions(site, b"<html><body><p>No vacancies", has_length=False)
    local.define(connector="page", url=source.url, rate="1000/s")
    assert [local.run().outcome for _ in range(2)] == ["error", "ok"]
    source.body = b"<html><body><p>One vacancy"
    assert local.run().changed == 1


def test_a_sitemaps_page_need_not_close_its_tags(local, site):
    flat = site.serve("/1", written("jsonld", flats(1)).removesuffix(b"</main></body></html>"))
    sitemap = f"<urlset><url><loc>{flat}</loc></url></urlset>"
    assert local.collect(site, sitemap.encode(), connector="sitemap").new == 1


def test_a_crash_after_a_files_last_page_hides_no_removal(local, site, monkeypatch):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", 10)
    monkeypatch.setattr(file_reader, "_LONGEST_INLINE_STATE", 0)
    source = tracked(local, site, "csv")

    def crashes(*_):
        raise StoreError("crashed")

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "complete", crashes)
        patch.setattr(local.store.archive, "clear", crashes)
        local.run()
    source.body = written("csv", flats(29, start=1))
    assert ([local.run().removed for _ in range(3)], news(local)) == ([0, 1, 0], [("0", "removed")])


@pytest.mark.parametrize(
    ("beside", "says"),
    [
        ({"errors": [{"message": "shard 3 timed out"}]}, "shard 3 timed out"),
        ({"Error": "try later"}, "try later"),
        ({"error": {"code": 503, "detail": "busy"}}, "busy"),
        ({"timed_out": True}, "timed_out = true"),
        ({"exceededTransferLimit": True}, "exceededTransferLimit = true"),
        ({"properties": {"exceededTransferLimit": True}}, "exceededTransferLimit"),
        ({"pageInfo": {"hasNextPage": True}}, "hasNextPage = true"),
        ({"done": False}, "done = false"),
        ({"meta": {"total_count": "400"}}, "total_count = 400, but only 20 came"),
        ({"errorMessage": "shard 3 is down"}, "shard 3 is down"),
        ({"status": {"errors": [{"id": 0, "text": "shard 3 is down"}]}}, "error: shard 3 is down"),
    ],
)
def test_a_reply_that_says_it_is_partial(local, site, beside, says):
    partial = Reply({"items": flats(20, start=1), **beside}, headers={"ETag": '"2"'})
    local.define(url=site.serve("/", in_turn({"items": flats(20)}, partial)), **ITEMS, **TRACKED)
    reports = [local.run() for _ in range(4)]
    assert (reports[1].outcome, says in reports[1].warnings[0], news(local)) == ("ok", True, [("20", "new")])
    assert not any(request.headers["If-None-Match"] for request in site.requests)


@pytest.mark.parametrize(
    "beside",
    [
        *(
            {"error": nothing}
            for nothing in (None, False, 0, "", "OK", [], {}, {"code": 0, "message": "fine"})
        ),
        {"exceededTransferLimit": False, "facets": {"hasMore": True, "total": 900}},
        {"error": {"id": 0, "text": "No error"}},
        {"errorCode": 0, "errorMessage": "Done"},
        {"errorMessage": "", "status": {"errors": []}},
        {"total": 25_000},
        {"total": 2},
        {"count": 400},
    ],
)
def test_what_only_looks_like_a_sign(local, site, beside):
    local.define(
        url=site.serve("/", in_turn(*({"items": flats(n), **beside} for n in (20, 19)))), **ITEMS, **TRACKED
    )
    assert ([local.run().warnings for _ in range(2)], news(local)) == ([[], []], [("19", "removed")])


@pytest.mark.parametrize(
    ("options", "body"),
    [
        (ITEMS, {"items": [], "errors": ["key lacks scope"]}),
        ({"records": "data.items", "id": "id"}, {"data": None, "errors": [{"message": "key lacks scope"}]}),
        ({"id": "id"}, {"error": "key lacks scope"}),
        (KEYS["xml"], b"<r><error><text>key lacks scope</text></error></r>"),
    ],
)
def test_an_error_with_no_records_fails_in_the_servers_words(local, site, options, body):
    assert "key lacks scope" in local.collect(site, body, **options).error.message


@pytest.mark.parametrize(
    ("kind", "ending"),
    [("xml", b"<error>out of memory</error></r>"), ("lines", b'{"error": "out of memory"}\n')],
)
def test_an_error_at_the_end_of_a_stream(local, site, kind, ending):
    source = tracked(local, site, kind)
    local.run()
    source.body = written(kind, flats(29)).removesuffix(b"</r>") + ending
    assert ("out of memory" in " ".join(local.run().warnings), news(local)) == (True, [])


def test_a_cut_page_of_xml_with_a_next_link_ends_a_partial_pass(local, site):
    first = written("xml", flats(5)).replace(b"</r>", b"<next>/2</next></r>")
    site.serve("/2", written("xml", flats(5, start=5))[:-20])
    local.define(url=site.serve("/", first), **KEYS["xml"], paging={"kind": "next_url", "path": "next"})
    report = local.run()
    assert (report.outcome, report.new, "partial" in " ".join(report.warnings)) == ("ok", 9, True)


def with_total(api, total):
    answer = api.answer

    def stating(request):
        reply = answer(request)
        return {**(reply.body if isinstance(reply, Reply) else reply), "total": total()}

    return stating


@pytest.mark.parametrize("paging", ["offset", "page", "next_url"])
def test_a_cap_below_the_stated_total_removes_nothing(local, site, paging):
    api = Api(site, rows(50))
    site.serve("/api", with_total(api, lambda: 90))
    local.define(**api.source(paging, track_removals=True))
    local.run()
    api.rows = rows(50, start=3)
    assert "total = 90, but only 50 came" in local.run_page_by_page()[0].warnings[0]
    assert [local.run().removed for _ in range(2)] == [0, 0]


def test_a_feed_is_not_expected_to_reach_its_total(local, site):
    items = "".join(f"<item><guid>{n}</guid></item>" for n in range(25))
    feed = f"<rss><channel><totalResults>412</totalResults>{items}</channel></rss>"
    assert local.collect(site, feed.encode(), connector="feed").warnings == []


def test_a_total_is_learnt_to_count_something_else_or_to_count_the_rows(local, site):
    api, stated = Api(site, rows(35)), [90]
    site.serve("/api", with_total(api, lambda: stated[0]))
    local.define(**api.source(track_removals=True))
    local.run()
    api.rows.pop()
    assert [(len((report := local.run()).warnings), report.removed) for _ in range(2)] == [(0, 0), (0, 1)]
    stated[0] = 34
    local.run()
    del api.rows[27:]
    assert [local.run().removed for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("options", [INCREMENTAL, OLDEST_FIRST])
def test_the_watermark_does_not_pass_what_a_damaged_reply_left_out(local, site, options):
    api = Api(site, rows(3))
    local.define(**api.source(**options, full_every="never"))
    local.run()
    api.rows = rows(8)
    api.before = lambda request: {"items": api.rows[6:], "errors": ["timed out"]}
    local.run()
    api.before = lambda request: None
    assert (local.run().new, local.ids()) == (3, ids(api.rows))


@pytest.mark.parametrize(
    ("active", "left", "removed"), [(100, 89, [0, 11]), (100, 90, [10, 0]), (12, 8, [4, 0])]
)
def test_more_than_a_tenth_and_at_least_five_need_the_next_pass(either, site, active, left, removed):
    source = tracked(either, site, "json", written("json", flats(active)))
    either.run()
    source.body = written("json", flats(left))
    assert [either.run().removed for _ in range(2)] == removed


@pytest.mark.parametrize("keys", [KEYS["csv"], KEYS["json"], {"connector": "page", "rate": "1000/s"}])
def test_a_reply_that_is_older_than_the_last_counts_only_if_it_comes_again(local, site, keys):
    kind = "csv" if keys == KEYS["csv"] else "json"
    source = Editions(site, b"")
    local.define(url=source.url, **keys, track_changes=True)
    changed = []
    for day, rent in [(1, 900), (2, 850), (1, 900), (2, 850), (1, 900), (1, 900)]:
        source.body = written(kind, [{"id": 1, "rent": rent}])
        source.headers = {"Last-Modified": f"0{day} Jan 2026 00:00:00 GMT"}
        changed.append(local.run().changed)
    assert changed == [0, 1, 0, 0, 0, 1]


def test_a_record_that_is_older_than_the_stored_one_counts_only_in_a_full_pass(local, site):
    new, old = ({"id": 1, "rent": rent, "at": f"2026-01-0{day}"} for day, rent in [(2, 850), (1, 900)])
    local.define(url=site.serve("/", in_turn([new], [old])), id="id", updated="at", track_changes=True)
    assert [local.run().changed for _ in range(3)] == [0, 0, 0]
    local.wait(days=1)
    assert local.run().changed == 1


@pytest.mark.parametrize(
    ("beside", "is_partial"),
    [
        (b"<meta><totalCount>90</totalCount></meta>", True),
        (b'<paging hasMore="true"/>', True),
        (b"<error><code>503</code><message>Busy</message></error>", True),
        (b"<error><code>0</code><message>Request processed</message></error>", False),
        (b"<agency><totalCount>90</totalCount></agency>", False),
    ],
)
def test_signs_in_xml_are_read_as_in_json(local, site, beside, is_partial):
    body = written("xml", flats(20)).replace(b"<r>", b"<r>" + beside)
    assert bool(local.collect(site, body, **KEYS["xml"]).warnings) == is_partial


@pytest.mark.parametrize(("kind", "media_type"), [("html", "text/html"), ("json", "application/json")])
def test_a_watched_page_that_is_cut_makes_no_version(local, site, kind, media_type):
    source = Editions(site, written(kind, flats(5)))
    source.headers = {"Content-Type": media_type}
    local.define(connector="page", url=source.url, rate="1000/s")
    local.run()
    source.body, source.cut_at = written(kind, flats(6)), 100
    assert (local.run().error.message, news(local)) == ("the page is cut short", [])


@pytest.mark.parametrize(("name", "media_type"), [("/a", "text/csv"), ("/a.csv", "application/octet-stream")])
def test_a_watched_table_that_is_cut_makes_no_version(local, site, name, media_type):
    table = written("csv", flats(5))
    replies = (Reply(body, headers={"Content-Type": media_type}) for body in (table, table[:-3]))
    local.define(connector="page", url=site.serve(name, in_turn(*replies)), rate="1000/s")
    local.run()
    assert (local.run().error.message, news(local)) == ("the page is cut short", [])


@pytest.mark.parametrize(
    ("beside", "is_partial"),
    [({"totalResults": 90}, True), ({"total": 90, "page": 1}, True), ({"total": 90}, False)],
)
def test_a_total_that_surely_counts_results_is_believed_at_once(local, site, beside, is_partial):
    report = local.collect(site, {"items": flats(37), **beside}, **ITEMS)
    assert (report.new, "but only 37 came" in " ".join(report.warnings)) == (37, is_partial)


@pytest.mark.parametrize(
    ("error", "outcome", "removed"),
    [
        ("No results found", "ok", 1),
        ({"code": 404, "message": "Page 3 is out of range"}, "ok", 1),
        ("Keine Treffer", "ok", 0),
        ("rate limit exceeded", "error", 0),
        ("No results: the backend timed out", "error", 0),
    ],
)
def test_an_error_past_the_last_numbered_page(local, site, error, outcome, removed):
    listed, end = flats(20), {"items": []}

    def answer(request):
        page = listed[(int(request.query["page"]) - 1) * 10 :][:10]
        return {"items": page} if page else end

    local.define(url=site.serve("/", answer), **ITEMS, **TRACKED, paging={"kind": "page"})
    local.run()
    listed.pop()
    end["error"] = error
    report = [local.run() for _ in range(2)][-1]
    assert (report.outcome, report.removed) == (outcome, removed)
    assert ("Keine Treffer" in " ".join(report.warnings)) == (error == "Keine Treffer")


def test_no_results_on_the_first_page_of_a_whole_pass_is_still_a_failure(local, site):
    body = {"items": [], "error": "No results found"}
    assert local.collect(site, body, **ITEMS, paging={"kind": "page"}).error.kind == "shape"


def broken_off(way, body, at):
    if way == "gzip":
        packed = gzip.compress(body, compresslevel=0)  # so that a byte's place in it is known
        return Reply(packed[: at - len(body) - 8])
    pieces = [body[start : min(start + 5000, at)] for start in range(0, at, 5000)]
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
    return Wire([head, *(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)])


@pytest.mark.parametrize("way", ["chunks", "gzip"])
@pytest.mark.parametrize("kind", KEYS)
def test_a_reply_that_breaks_off_keeps_its_whole_records(local, site, short_backoff, kind, way):
    body = written(kind, flats(30))
    broken = broken_off(way, body, body.rindex(b"1250") + 2)
    url = site.serve("/", broken)
    local.define(url=url, **KEYS[kind], **TRACKED)
    report = local.run()
    assert (report.outcome, report.new, "partial" in report.warnings[0]) == ("ok", 29, True)
    site.serve("/", body)
    local.run()
    site.serve("/", broken)
    assert ([local.run().outcome for _ in range(2)], news(local)) == (["ok", "ok"], [])


@pytest.mark.parametrize("way", ["chunks", "gzip"])
@pytest.mark.parametrize("cut", [0, 2])
def test_a_long_stream_that_breaks_off_removes_nothing(local, site, monkeypatch, way, cut):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", 100)
    body = b"id,text,rent\n" + b"".join(b"%d,%b,1250\n" % (n, b"x" * 3000) for n in range(110))
    url = site.serve("/", body)
    local.define(url=url, **KEYS["csv"], **TRACKED)
    local.run()
    site.serve("/", broken_off(way, body, body.index(b"\n108,") + 1 - cut))
    assert ("partial" in local.run().warnings[0], news(local)) == (True, [])
    local.run_page_by_page()
    assert (local.state().streak.runs, local.state().open_pass, news(local)) == (0, None, [])


@pytest.mark.parametrize("kind", KEYS)
def test_a_reply_that_breaks_off_before_any_record_says_so(local, site, short_backoff, kind):
    local.define(url=site.serve("/", broken_off("chunks", written(kind, flats(3)), 12)), **KEYS[kind])
    error = local.run().error
    assert (error.kind, error.message) == ("network", "the reply broke off before its last chunk")
