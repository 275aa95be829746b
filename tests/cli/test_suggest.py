"""Each suggestion is saved unchanged and run."""

import csv
import json
import tomllib

import pytest

from collector.http.hosts import Pacer
from tests.connectors.test_csv import SAVED_AS
from tests.connectors.test_sitemap import flats, sitemap
from tests.connectors.test_web_pages import CHALLENGE, FLAT, page, script
from tests.connectors.test_xml import FEEDS, MITS
from tests.support.api import row, rows
from tests.support.reso import Reso, property_
from tests.support.site import Reply
from tools.support import ROOT

DATA = ROOT.parent / "shared/data"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(Pacer, "wait", lambda *arguments: None)


def follow(shell, target):
    """The suggested keys, and how many listings they collect."""
    suggestion = shell("suggest", str(target))
    assert suggestion.code == 0, suggestion.err
    (shell.folder / "sources.toml").write_text(suggestion.out, "utf-8")
    result = shell("run", "--json")
    assert result.code == 0, result.err
    (options,) = tomllib.loads(suggestion.out)["sources"].values()
    return options, len(shell("export").lines)


def shared_files():
    if not DATA.exists():
        return [pytest.param("", 0, marks=pytest.mark.skip(reason="needs the shared sample files"))]
    entries = csv.DictReader((DATA / "SOURCES.tsv").read_text().splitlines(), delimiter="\t")
    return [(e["file"], int(e["records"].split()[0])) for e in entries if e["file"].startswith("listings/")]


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize(("name", "count"), shared_files())
@pytest.mark.parametrize("served", [False, True])
def test_real_files(shell, site, name, count, served):
    assert (
        follow(shell, site.serve("/data", (DATA / name).read_bytes()) if served else DATA / name)[1] == count
    )


@pytest.mark.parametrize("way", SAVED_AS)
def test_csv_however_it_was_saved(shell, way):
    (shell.folder / "Flats (2).txt").write_bytes(SAVED_AS[way])
    options, count = follow(shell, "Flats (2).txt")
    assert (options["connector"], options["id"], count) == ("csv", "id", 2)


def flat(n):
    return {
        "position": n,
        "agentId": 100 + n,
        "listing-id": f"L{n}",
        "rent": 900 + n,
        "photos": [{"id": f"{n}-{i}"} for i in range(9)],
    }


FLATS = [flat(n) for n in range(6)]
UNITS = "".join(f"<unit ref='{n}'><rent>9</rent>{'<image><url>u</url></image>' * 5}</unit>" for n in range(6))
SHAPES = {
    "commas in tsv": (
        b"ref\taddress\n" + b"".join(b"A%d\t%d Main St, Apt 2, Austin, TX\n" % (n, n) for n in range(6)),
        {"id": "ref"},
    ),
    "years": (
        b"Region,2020,2021,2022,2023,2024\n" + b"".join(b"R%d,1,2,3,4,5,\n" % n for n in range(6)),
        {"id": "Region"},
    ),
    "unnamed columns": (
        b"id,title,,\n" + b"".join(b"A%d,Flat,note,more\n" % n for n in range(6)),
        {"id": "id"},
    ),
    "one column": (b"id\n1\n2\n3\n4\n5\n6\n", {"id": "id"}),
    "bracket": (b"[Export]\nid,n\n" + b"".join(b"%d,1\n" % n for n in range(6)), {"connector": "csv"}),
    "mits": (MITS, {"id": ["../PropertyID/Identification/@IDValue", "@IDValue"]}),
    "not atom": (
        b"<feed>%b</feed>" % b"".join(b"<listing><id>%d</id></listing>" % n for n in range(6)),
        {"records": "/feed/listing"},
    ),
    "json:api": ({"data": rows(6), "included": rows(100)}, {"records": "data"}),
    "apollo": (
        {"ROOT": {"__typename": "Query"}} | {f"L:{n}": {"__typename": "Listing", **row(n)} for n in range(6)},
        {"id": "id"},
    ),
    "nested": (
        {"facets": rows(30), "data": {"results": FLATS}},
        {"records": "data.results", "id": '"listing-id"'},
    ),
    "edges": (
        {"edges": [{"cursor": n, "node": row(n)} for n in range(6)]},
        {"records": "edges", "id": "node.id"},
    ),
    "keyed": (
        {"byId": {str(n): row(n) for n in range(6)}},
        {"records": "byId.*", "id": "id", "updated": "updated_at"},
    ),
    "grouped": (
        {"groups": [{"listings": FLATS[:2]}, {"listings": FLATS[2:]}]},
        {"records": "groups[].listings[]"},
    ),
    "two ids": (
        [{"building_id": n // 2, "unit_no": n % 2} for n in range(6)],
        {"id": ["building_id", "unit_no"]},
    ),
    "only a link": (
        [{"rent": n, "url": f"https://x.example/{n}"} for n in range(6)],
        {"id": "url", "link": "url"},
    ),
    "lines": (
        b"".join(json.dumps(item).encode() + b"\n" for item in FLATS),
        {"connector": "json", "id": '"listing-id"'},
    ),
    "xml": (
        f"<export><info><by>x</by></info><units>{UNITS}</units></export>".encode(),
        {"records": "/export/units/unit", "id": "@ref"},
    ),
    "embedded": (
        page(
            f'<script>var a = 1</script><script id="__NEXT_DATA__">{json.dumps({"props": {"ads": FLATS}})}</script>'
        ),
        {"embedded": "script#__NEXT_DATA__", "records": "props.ads"},
    ),
    "assigned": (
        page(f"<script>go()</script><script>window.state = {json.dumps({'ads': FLATS})};</script>"),
        {"records": "ads"},
    ),
    "json-ld": (
        page(
            script(
                {
                    "@type": "ItemList",
                    "itemListElement": [{"item": FLAT | {"url": f"/{n}"}} for n in range(6)],
                }
            )
        ),
        {"connector": "jsonld", "types": ["Apartment"]},
    ),
    "day first": (
        b"Ref;Updated\n" + b"".join(b"%d;%d/02/2026\n" % (n, n + 10) for n in range(6)),
        {"id": "Ref", "updated": "Updated", "date_order": "day_first"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shell, site, shape):
    body, expected = SHAPES[shape]
    options, count = follow(shell, site.serve("/data", body))
    assert ({key: options.get(key) for key in expected}, count) == (expected, 6)
    assert options["allow_private"] == ["127.0.0.1"]


@pytest.mark.parametrize("kind", FEEDS)
def test_feeds(shell, site, kind):
    assert follow(shell, site.serve("/", FEEDS[kind].encode()))[1] == 1


def test_a_sitemap_and_a_reso_api(shell, site):
    assert follow(shell, site.serve("/sitemap.xml", sitemap(flats(site, 3))))[1] == 3
    options, count = follow(shell, Reso(site, "bridge", [property_(n) for n in range(1, 26)]).url)
    assert (options["connector"], options["provider"], count) == ("reso", "bridge", 3 + 25)


def cut(start):
    return rows(25)[int(start) :][:10]


def after(start):
    return int(start) + 10 if int(start) + 10 < 25 else None


PAGED = {
    "link": lambda q: {
        "items": cut(q.get("at", 0)),
        "_links": {"next": {"href": after(q.get("at", 0)) and f"?at={after(q.get('at', 0))}"}},
    },
    "header": lambda q: Reply(
        cut(q.get("at", 0)), headers={"Link": f'<?at={after(q.get("at", 0)) or 99}>; rel="next"'}
    ),
    "token": lambda q: {
        "items": cut(q.get("pageToken", 0)),
        "nextPageToken": str(after(q.get("pageToken", 0)) or ""),
    },
    "relay": lambda q: {
        "items": cut(q.get("after", 0)),
        "pageInfo": {
            "endCursor": str(int(q.get("after", 0)) + 10),
            "hasNextPage": bool(after(q.get("after", 0))),
        },
    },
    "offset": lambda q: {"total": 25, "items": cut(q.get("offset", 0))},
    "bare offset": lambda q: cut(q.get("offset", 0)),
    "page": lambda q: {"total_pages": 3, "items": cut((int(q.get("page", 1)) - 1) * 10)},
}


@pytest.mark.parametrize("kind", PAGED)
def test_paging_is_found(shell, site, kind):
    assert follow(shell, site.serve("/api", lambda request: PAGED[kind](request.query)))[1] == 25


def test_doubts_are_comments(shell, site):
    body = {
        "total": 6,
        "items": [{"address": f"{n} Quay St", "updated": f"0{n + 1}/02/2026"} for n in range(6)],
    }
    text = " ".join(shell("suggest", site.serve("/", body) + "?api_key=1").out.replace("\n#", "").split())
    for doubt in (
        "api_key looks like a secret",
        "may not stay the same",
        "can be read two ways",
        "no second page",
    ):
        assert doubt in text
    assert follow(shell, site.url)[1] == 6


@pytest.mark.parametrize(
    "body",
    [
        CHALLENGE,
        b"",
        b"Access denied",
        b"[]",
        b'{"errors": [{"code": 1}]}',
        b"{oops",
        b"<a><b/></a>",
        b"<a",
        b"<rss><channel/></rss>",
        b"\x89PNG\0\0\0",
    ],
)
def test_where_there_are_no_records_it_says_so(shell, site, body):
    result = shell("suggest", site.serve("/", body))
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith(f"collector: found no records in {site.url}/: ")


@pytest.mark.parametrize(
    ("target", "says"),
    [("absent.csv", "No such file"), ("www.example.com/x", "needs its scheme"), (".", "directory")],
)
def test_a_target_that_cannot_be_read(shell, target, says):
    result = shell("suggest", target)
    assert (result.code, says in result.err) == (2, True)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        (
            "/resource/abcd-1234.csv",
            lambda q: ("id,n\n" + "".join(f"{item['id']},1\n" for item in cut(q.get("$offset", 0)))).encode(),
        ),
        (
            "/query",
            lambda q: {
                "features": cut(q.get("resultOffset", 0)),
                "exceededTransferLimit": bool(after(q.get("resultOffset", 0))),
            },
        ),
        ("/search", lambda q: page(f'<script id="data">{json.dumps({"props": PAGED["page"](q)})}</script>')),
    ],
)
def test_paging_is_found_for_socrata_arcgis_and_embedded_json(shell, site, path, answer):
    assert follow(shell, site.serve(path, lambda request: answer(request.query)))[1] == 25


def test_a_page_that_robots_txt_disallows_is_marked(shell, site):
    site.serve("/robots.txt", b"User-agent: *\nDisallow: /")
    assert "robots.txt disallows" in shell("suggest", site.serve("/", page(script(FLAT)))).out


@pytest.mark.parametrize(
    ("around", "record"),
    [
        ("<rss><channel>{}</channel></rss>", "<item><title>Flat {n}</title><link>{link}</link></item>"),
        ("url,title\n{}", "{link},Flat\n"),
        (
            '[{}{{"url": "https://a.example/flat/7", "title": "Flat"}}]',
            '{{"url": "{link}", "title": "Flat"}},',
        ),
    ],
)
def test_a_visit_in_the_links_that_are_the_ids_stores_nothing_twice(shell, site, around, record):
    def serve(day):
        links = {n: f"https://a.example/flat/{7100 + n}?utm_campaign={day}" for n in range(6)}
        return site.serve(
            "/", around.format("".join(record.format(n=n, link=x) for n, x in links.items())).encode()
        )

    options, listings = follow(shell, serve("monday"))
    serve("tuesday")
    shell("run", "--force")
    assert (options["strip"], len(shell("export").lines)) == (["utm_*"], listings)
