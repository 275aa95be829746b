"""A feed's ids, JSON Feed, `xml:base`, and records that are damaged."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.connectors.paged import file_reader
from collector.formats.xml_stream import Splitter

FEED = {"connector": "feed"}
XML = {"connector": "xml", "records": "/all/flat", "id": "id"}


def rss(*items):
    return f"<rss><channel>{''.join(f'<item>{item}</item>' for item in items)}</channel></rss>".encode()


def json_feed(*items, **more):
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items, **more}).encode()


@pytest.mark.parametrize(
    ("body", "id", "expected"),
    [
        (rss("<guid>none</guid><link>/1</link>"), "link", "/1"),
        (b"<feed xml:base='/a/'><entry><id>none</id><link href='1'/></entry></feed>", "link", "1"),
        (json_feed({"id": "none", "url": "/1"}), "link", "/1"),
        (rss("<guid>7</guid><link>/1</link>"), "guid", "7"),
        (rss("<guid>7</guid><x:ref>A</x:ref><link>/1</link>"), ["ref", "link"], '["A","/1"]'),
        (json_feed({"id": "7", "_own": {"ref": "A"}}), "_own.ref", "A"),
        (rss("<title>Attic</title>"), None, "Attic"),
        (rss("<title>Attic</title>"), "link", "Attic"),
        (rss("<title>Attic</title><updated>Tue</updated><pubDate>Mon</pubDate>"), None, '["Attic","Mon"]'),
        (json_feed({"title": "Attic", "date_published": "2026-01-02"}), None, '["Attic","2026-01-02"]'),
        (rss("<guid>7</guid><title>Attic</title>"), "link", None),
        (rss("<title>Attic</title>"), "ref", None),
        (rss("<description>Attic</description>"), None, None),
    ],
)
def test_an_items_id(local, site, body, id, expected):
    report = local.collect(site, body, **FEED, **({"id": id} if id else {}))
    assert (local.ids(), report.rejected) == (({expected}, 0) if expected else (set(), 1))


def test_the_guid_can_be_dropped_from_the_record(local, site):
    local.collect(site, rss("<guid>1</guid>"), **FEED, drop=["guid"])
    assert [listing.raw for listing in local.listings()] == [b"<item></item>"]


def test_a_json_feed(local, site):
    item = {"id": 1, "url": "/1", "date_modified": "2026-01-01T11:00:00+01:00", "phone": "5"}
    assert local.collect(site, json_feed(item), **FEED, drop=["phone"]).warnings == []
    (listing,) = local.listings()
    assert (listing.url, listing.media_type, b"phone" in listing.raw) == (
        f"{site.url}/1",
        "application/json",
        False,
    )
    assert "2026-01-01T10:00:00Z" in local.state().cursor


def test_a_json_feed_can_be_paged_cut_or_missing(local, site):
    site.serve("/2", json_feed({"id": "2"}))
    paging = {"kind": "next_url", "path": "next_url"}
    assert local.collect(site, json_feed({"id": "1"}, next_url="/2"), **FEED, paging=paging).new == 2
    assert "cut short" in local.collect(site, json_feed({"id": "3"}, {"id": "4"})[:-5], **FEED).warnings[0]
    assert (
        "no feed: the reply has an error: quota"
        in local.collect(site, b'{"error": "quota"}', **FEED).error.message
    )
    assert local.ids() == {"1", "2", "3"}


@pytest.mark.parametrize(
    ("feed", "entry", "link", "url"),
    [
        ("xml:base='https://x.example/a/'", "", "href='1'", "https://x.example/a/1"),
        ("xml:base='/a/b/'", "xml:base='../c/'", "xml:base='d/e?f=/g' href='1'", "/a/c/d/1"),
        ("", "xml:base='../up/'", "href='1'", "/up/1"),
        ("xml:base='/a/'", "", "href='https://x.example/1'", "https://x.example/1"),
        ("base='/no/'", "base='/no/'", "href='1'", "/feeds/1"),
    ],
)
def test_links_follow_xml_base_also_in_a_later_run(local, site, monkeypatch, feed, entry, link, url):
    monkeypatch.setattr(file_reader, "PAGE_ROWS", 1)
    entries = "".join(f"<entry {entry}><id>{n}</id><link {link}/></entry>" for n in range(2))
    local.define(url=site.serve("/feeds/all", f"<feed {feed}>{entries}</feed>".encode()), **FEED)
    assert local.run_page_by_page()[1] == 2
    assert [listing.url.removeprefix(site.url) for listing in local.listings()] == [url] * 2


DAMAGED = [
    "<flat><id>2</id><text>a<br>b</text></flat>",
    "<flat><text>1 < 2 ]]></text><id>2</id></flat>",
    "<flat><text><![CDATA[</flat>]]></b></text><id>2</id></flat>",
    "<flat><id>2</id><text><![CDATA[never closed</text></flat>",
    '<flat><id>2</id><a href="x>y</a></flat>',
    "<flat new><id>2</id></flat>",
    "<flat><id>2</id>",
]


def flats(*records):
    return f"<all>{''.join(f'<flat><id>{r}</id></flat>' if isinstance(r, int) else r for r in records)}</all>".encode()


@given(
    st.lists(st.sampled_from([*DAMAGED[:3], *DAMAGED[4:], 1]), max_size=5),
    st.lists(st.integers(1, 200), max_size=8),
)
def test_damaged_records_are_cut_out_wherever_the_chunks_end(records, cuts):
    text = flats(*records)
    found = Splitter([("all", "flat")]).records(text[a:b] for a, b in pairwise([0, *sorted(cuts), None]))
    raws = [(record.raw, bool(record.damage)) for record in found]
    assert raws == [(flats(record)[5:-6], record != 1) for record in records]


@pytest.mark.parametrize("damaged", DAMAGED)
def test_a_damaged_record_is_kept_aside_and_is_not_gone(local, site, damaged):
    local.collect(site, flats(1, 2, 3), **XML, track_removals=True)
    for _ in range(3):
        report = local.collect(site, flats(1, damaged, 4), **XML, track_removals=True)
        assert [reject["raw"] for reject in local.rejects(report)] == [damaged]
        local.wait(days=1)
    assert local.active() == {"1", "2", "4"}


@pytest.mark.parametrize("element", ["text", "title"], ids=["the rest is well-formed", "it is not"])
def test_a_cdata_that_a_later_record_closes_does_not_swallow_it(local, site, element):
    cut = "<flat><id>2</id><text><![CDATA[cut to leng</text></flat>"
    later = f"<flat><id>4</id><{element}><![CDATA[whole]]></{element}></flat>"
    quoting = "<flat><id>5</id><text><![CDATA[<flat></flat><![CDATA[]]></text></flat>"
    report = local.collect(site, flats(1, cut, 3, later, quoting), **XML)
    assert (local.ids(), [reject["raw"] for reject in local.rejects(report)]) == ({"1", "3", "4", "5"}, [cut])


@pytest.mark.parametrize(
    ("damaged", "records"),
    [
        ("<flat><id>2<br></id></flat>", "/all/flat"),
        ("<flat><agent><id>9</id><id>2</id></flat>", "/all/flat"),
        ("<house><id>5</id><flat><id>2</id></flat>", "/all/*"),
    ],
)
def test_a_damaged_record_that_hides_an_id_removes_nothing(local, site, damaged, records):
    keys = XML | {"records": records, "track_removals": True}
    local.collect(site, flats(1, 2), **keys)
    for _ in range(3):
        assert "partial" in local.collect(site, flats(1, damaged), **keys).warnings[0]
        local.wait(days=1)
    assert local.active() == {"1", "2"}


def test_a_damaged_item_keeps_no_dropped_field_and_does_not_stop_paging(local, site):
    site.serve("/2", rss("<guid>3</guid>"))
    body = rss("<guid>1</guid><a><br></a><phone>555</phone><b></i></b>", "<guid>2</guid>")
    body = body.replace(b"</channel>", b"<next>/2</next></channel>")
    report = local.collect(
        site, body, **FEED, drop=["phone"], paging={"kind": "next_url", "path": "channel/next"}
    )
    assert (local.ids(), "555" in local.rejects(report)[0]["raw"]) == ({"2", "3"}, False)


@pytest.mark.parametrize("records", ["/all/*/*", "/*/group/*"])
def test_a_star_stands_for_any_name(local, site, records):
    group = "<made>today</made><house><id>1</id></house><flat><id>2</id></flat>"
    keys = XML | {"records": records, "id": ["../@n", "id"]}
    assert local.collect(site, f"<all><group n='a'>{group}</group></all>".encode(), **keys).warnings == []
    assert local.ids() == {'["a","1"]', '["a","2"]'}
    refusal = b"<all><group><error><text>Invalid key</text></error></group></all>"
    assert "has <error> instead" in local.collect(site, refusal, **keys).error.message
    assert local.collect(site, b"<html><body><p>Wait</p></body></html>", **keys).error.kind == "blocked"
