"""Each file of examples/, with only its host replaced by a loopback server of that shape."""

import gzip
import re

import pytest

from collector.http.hosts import Pacer
from tests.connectors.test_web_pages import page
from tests.support.api import stamp
from tests.support.files import ServedFile
from tests.support.reso import Reso, property_
from tests.support.site import Reply
from tools.support import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def use(shell, site, monkeypatch):
    monkeypatch.setattr(Pacer, "wait", lambda *arguments: None)
    monkeypatch.setenv("RENTCAST_API_KEY", "rentcast-key")
    monkeypatch.setenv("MLS_GRID_TOKEN", "grid-token")

    def run(name):
        text = re.sub(r'(?<=url = ")https://[^/]+', site.url, (EXAMPLES / name).read_text())
        (shell.folder / "sources.toml").write_text(text + 'allow_private = ["127.0.0.1"]\n')
        (source,) = shell("run", "--force", "--json").json["sources"]
        assert (source["error"], source["warnings"]) == (None, [])
        return source["fetched"], source["new"]

    return run


@pytest.mark.parametrize(
    "path",
    sorted([*EXAMPLES.glob("*.toml"), EXAMPLES / "custom_connector/buildings.py"]),
    ids=lambda path: path.name,
)
def test_each_says_that_no_live_endpoint_was_tried(path):
    assert re.search(r"live endpoint was (not )?tried", path.read_text())


def test_san_francisco(use, site):
    listings = [{"Id": f"a0W{n}", "LastModifiedDate": "2024-03-08T16:51:35.000+0000"} for n in range(3)]
    site.serve("/api/v1/listings.json", {"listings": listings})
    assert use("san-francisco.toml") == (3, 3)
    assert site.requests[0].query == {"type": "rental", "subset": "browse"}


def test_socrata(use, site):
    table = [{":id": f"row-{n:04}", ":updated_at": stamp(n * 600), "units": "8"} for n in range(2100)]

    def answer(request):
        query = request.query
        if "$offset" in query and query.get("$order") != ":id":
            return Reply(status=400)
        since = re.fullmatch(r":updated_at >= '([\d:T-]+)'|", query.get("$where", ""))[1] or ""
        found = [item for item in table if item[":updated_at"] >= since][int(query["$offset"]) :][
            : int(query["$limit"])
        ]
        return Reply(
            found if query["$select"] == ":*,*" else [{"units": "8"}] * len(found), headers={"ETag": '"1"'}
        )

    site.serve("/resource/s6ha-ppgi.json", answer)
    assert [use("socrata.toml"), use("socrata.toml")] == [(2100, 2100), (1, 0)]
    for item in table:
        item[":updated_at"] = stamp(10**7)
    assert use("socrata.toml") == (2100, 0)


def test_rentcast(use, site):
    def answer(request):
        if request.headers["X-Api-Key"] != "rentcast-key" or int(request.query["limit"]) > 500:
            return Reply(status=401)
        moving = {"lastSeenDate": stamp(len(site.requests)), "daysOnMarket": len(site.requests)}
        return [{"id": f"{n}-Quay-St", **moving} for n in range(700)][int(request.query["offset"]) :][:500]

    site.serve("/v1/listings/rental/long-term", answer)
    assert [use("rentcast.toml")[1], use("rentcast.toml")[1], len(site.requests)] == [700, 0, 4]


def test_mls_grid(use, site):
    records = [property_(n, MlgCanView=True) for n in range(1, 26)]
    Reso(
        site,
        "mlsgrid",
        records,
        path="/v2/Property",
        admits=lambda r: r.headers["Authorization"] == "Bearer grid-token",
    )
    assert [use("mls-grid.toml"), use("mls-grid.toml")] == [(25, 25), (1, 0)]


def test_kyero(use, site, shell):
    record = "<property><id>1</id><date>2026-01-31 09:30:00</date><url><en>https://x.example/1</en></url></property>"
    site.serve(
        "/feeds/kyero.xml", f"<root><kyero><feed_version>3</feed_version></kyero>{record}</root>".encode()
    )
    assert use("kyero.toml") == (1, 1)
    (line,) = shell("export").lines
    assert (line["url"], line["raw"], line["fields"]["url"]) == (
        "https://x.example/1",
        record,
        {"en": "https://x.example/1"},
    )
    assert (
        shell("export", "--format", "csv", "--field", "date").out.rstrip().endswith(",2026-01-31 09:30:00,")
    )


def test_inside_airbnb(use, site, shell):
    text = "id,listing_url,description\n" + "".join(
        f'{2**60 + n},https://x.example/{n},"one\ntwo"\n' for n in range(3)
    )
    ServedFile(
        site,
        gzip.compress(text.encode()),
        path="/france/auvergne-rhone-alpes/lyon/2025-06-15/data/listings.csv.gz",
    )
    assert [use("inside-airbnb.toml"), use("inside-airbnb.toml")] == [(3, 3), (0, 0)]
    assert [(line["source_item_id"], line["raw"]["description"]) for line in shell("export").lines] == [
        (str(2**60 + n), "one\ntwo") for n in range(3)
    ]


def test_a_result_page(use, site, shell):
    def answer(request):
        number = int(request.query.get("page", 1))
        card = f'<article class="card" data-id="{number}"><h2><a href="/{number}">Loft</a></h2><b class="price">900</b><i>31 m²</i></article>'
        return page(card + ('<a rel="next" href="?page=2">' if number == 1 else ""))

    site.serve("/to-rent/lyon", answer)
    assert use("result-page.toml") == (2, 2)
    facts = shell("export").lines[0]["facts"]
    assert [facts[name] for name in ("title", "monthly_price", "currency", "area")] == [
        "Loft",
        900,
        "EUR",
        31,
    ]
