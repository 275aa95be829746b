"""One flat on two portals, in export --match and list."""

import csv
import io
import json
import tomllib

import pytest
from pyarrow.parquet import read_table

FACTS = {name: name for name in ("address", "price", "bedrooms", "agent")}
STREETS = ("Mill", "Canal", "Abbey", "Forge", "Orchard", "Quarry", "Bridge", "Chapel")


def record(portal, number, street, price="£1,200 pcm"):
    facts = {"address": f"{street}, Leeds LS1", "price": price, "bedrooms": 2, "agent": "Hart"}
    return {"id": number, "url": f"https://{portal}.example/{number}", **facts}


@pytest.fixture
def portals(shell, site):
    """Zed's 1 and ace's 7 are one flat, which zed had first."""
    records = {
        "zed": [record("zed", 1, "Mill Road"), record("zed", 2, "Canal Street", "£900 pcm")],
        "ace": [record("ace", 7, "Mill Rd", "£277 pw"), record("ace", 8, "Abbey Lane", "£1,500 pcm")],
    }
    keys = {"id": "id", "link": "url", "facts": FACTS, "track_removals": True}
    shell.configure(**{x: {"url": site.serve(f"/{x}", lambda _, x=x: records[x]), **keys} for x in records})
    assert shell("run", "zed").code == 0
    return records


def flats(shell, *arguments):
    return {line["source_item_id"]: line["flat"] for line in shell("export", "--match", *arguments).lines}


def test_a_flat_keeps_its_id_when_a_listing_joins_it_and_in_any_part_of_the_store(shell, portals):
    before = flats(shell)
    shell("run", "ace")
    after = flats(shell)
    assert before.items() < after.items()
    assert after["7"] == after["1"]
    assert len(set(after.values())) == 3
    since = shell("export", "ace").lines[0]["fetched_at"]
    assert flats(shell, "ace") == flats(shell, "--since", since) == {x: after[x] for x in "78"}
    assert "flat" not in shell("export").lines[0]


def test_tables_have_the_same_flat(shell, portals):
    shell("run", "ace")
    rows = list(csv.DictReader(io.StringIO(shell("export", "--match", "--format=csv", "--field=flat").out)))
    assert "raw.flat" in rows[0]
    assert shell("export", "--match", "--output", "flats.parquet").code == 0
    for table in (rows, read_table(shell.folder / "flats.parquet").to_pylist()):
        assert list(table[0])[-6:-4] == ["flat", "out_of_view_since"]
        assert {row["source_item_id"]: row["flat"] for row in table} == flats(shell)


def test_list_shows_a_flat_once_with_its_active_links(shell, portals):
    shell("run", "ace")
    links = ["https://zed.example/1", "https://ace.example/7"]
    result = shell("list", "--sort", "price", "--limit", "2")
    assert [line.strip() for line in result.out.splitlines()[-2:]] == links
    assert "2 of 3 flats" in result.err
    assert json.loads(shell("list", "--sort", "price", "--json").out)[1]["links"] == links
    del portals["zed"][0]
    shell("run", "--force", "zed")
    assert shell("list", "--sort", "price", "--json").json[1]["links"] == links[1:]


def test_without_facts_only_links_match(shell, site):
    source = {"url": site.serve("/", lambda _: [record("zed", 1, "Mill Road")]), "id": "id", "link": "url"}
    shell.configure(a=source, b=source)
    shell("run")
    result = shell("export", "--match")
    assert "no source has facts" in result.err
    assert result.lines[0]["flat"] == result.lines[1]["flat"]


@pytest.mark.parametrize(
    "credit",
    [
        '<img src="/logos/{n}.png" alt="{agent} - City">',
        '<img src="/{n}.png" alt="Marketed by {agent}">',
        "<span>Added on 14/02/2026 by {agent}, Leeds</span>",
    ],
)
def test_two_saved_result_pages_are_matched_with_nothing_written_by_hand(shell, credit):
    """The second names none of its parts."""
    layouts = {
        "one": '<h2>2 bedroom flat</h2><address>{street} Road, Leeds, LS1</address><b class="price">£{rent} pcm</b>'
        '<span class="branchName">{agent} Lettings, Leeds</span>',
        "two": "<h2>2 bed flat to rent</h2><h3>{street} Rd, Leeds LS1</h3><b>£{rent} pcm</b>"
        "<p>A bright home by the old {street}, with a new kitchen and a long view over the town.</p>"
        + credit,
    }
    sources = {}
    for portal, layout in layouts.items():
        cards = "".join(
            f'<li><a href="https://{portal}.example/flat/{n}00"><img src="/photo/{n}.jpg"></a>'
            + layout.format(n=n, street=street, rent=900 + 10 * n, agent=("Hart", "Stone", "Vale")[n % 3])
            + "</li>"
            for n, street in enumerate(STREETS)
        )
        (shell.folder / f"{portal}.html").write_text(f"<html><body><ul>{cards}</ul></body></html>", "utf-8")
        sources |= tomllib.loads(shell("suggest", f"{portal}.html").out)["sources"]
    assert {"address", "agent", "description"} <= sources["two"]["facts"].keys()
    shell.configure(**sources)
    assert shell("run").code == 0
    assert sorted(sorted(flat["links"]) for flat in shell("list", "--json").json) == [
        [f"https://{portal}.example/flat/{n}00" for portal in layouts] for n in range(len(STREETS))
    ]
