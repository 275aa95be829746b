"""What a run makes of a page's suggested cards, its buildings and its links."""

import json

import pytest

from tests.support.packed import book_of, saved


def cards(*numbers):
    return "".join(f'<article><a href="/flat/{n}">Flat {n}</a> 900 €</article>' for n in numbers)


def collect(shell, content, keys):
    (shell.folder / "saved").write_bytes(content.encode() if isinstance(content, str) else content)
    (shell.folder / "sources.toml").write_text(f'[sources.a]\nurl = "saved"\n{keys}\n', "utf-8")
    result = shell("run")
    assert result.code == 0, result.err
    return shell("export").lines


CARDS = 'connector = "html"\nrecords = "article"\nid = "a@href"\nlink = "a@href"'
RESULTS, OTHERS = cards(1, 2, 3), cards(7, 8)
PAGES = {
    "a section": f"<div>{RESULTS}</div><section><h2>Weitere Ergebnisse in der Nähe</h2>{cards(7)}</section>",
    "a divider": f"<div>{RESULTS}<p>These homes are outside your search area</p>{OTHERS}</div>",
    "an advertiser": f"<div>{RESULTS}<div><h4>Mehr von diesem Anbieter</h4>{OTHERS}</div></div>",
    "a name": f'<div>{RESULTS}</div><div class="similar-homes">{OTHERS}</div>',
    "until the next heading": f"<h2>Recently viewed</h2>{OTHERS}<h2>All flats</h2>{RESULTS}",
    "a title over all": f"<h2>Flats nearby</h2>{RESULTS}",
    "a badge": f"<li><b>Nearby</b>{cards(1)}</li><li>{cards(2)}</li><li>{cards(3)}</li>",
    "a promoted one": f"{cards(1)}<h3>Recommended</h3>{cards(2, 3)}",
    "an order": f"<div>{cards(1)}</div><div><p>Sorted by: recommended</p>{cards(2, 3)}</div>",
    "a link": f'{cards(1)}<p><a href="/more">Similar homes</a></p>{cards(2, 3)}',
    "a box of its own": f'{cards(1)}<div><h3>Similar searches</h3><a href="/a">A</a><a href="/b">B</a></div>{cards(2, 3)}',
    "words out of sight": f"{cards(1)}<p hidden>Outside your search area</p>{cards(2, 3)}",
}


@pytest.mark.parametrize("page", PAGES)
def test_only_the_results_are_stored(shell, page):
    lines = collect(shell, f"<html><body>{PAGES[page]}</body></html>", CARDS)
    assert sorted(line["source_item_id"] for line in lines) == ["/flat/1", "/flat/2", "/flat/3"]


def test_a_search_without_results_stores_no_suggestion(shell):
    assert collect(shell, f"<h1>No results</h1><div><h2>Similar homes</h2>{OTHERS}</div>", CARDS) == []


def test_a_unit_is_stored_with_its_building_and_without_its_neighbours(shell):
    page = f"<section><h2>Elm House</h2><i>0171</i>{cards(1, 2)}</section><section><h2>Oak House</h2>{cards(3)}</section>"
    lines = collect(shell, page, f'{CARDS}\nbuilding = "section"\ndrop = ["i"]\nfacts.title = "h2"')
    assert [line["facts"]["title"] for line in lines] == ["Elm House", "Elm House", "Oak House"]
    assert lines[0]["raw"] == f"{cards(1)}\n<section><h2>Elm House</h2></section>"


def test_a_saved_pages_links_start_from_its_own_address(shell):
    page = f'<link rel="canonical" href="https://portal.example/rent?q=1">{cards(1)}'
    assert collect(shell, page, CARDS)[0]["url"] == "https://portal.example/flat/1"


RECORDS = {
    "json": (json.dumps([{"id": 7, "town": "a/b?ü"}, {"id": 8}]), 'connector = "json"\nid = "id"', "id", "town"),
    "csv": ("id,town\n7,a/b?ü\n8,\n", 'connector = "csv"\nid = "id"', "ID", "town"),
    "workbook": (saved(book_of(A=[["id", "town"], [7, "a/b?ü"], [8, None]])), 'connector = "csv"\nid = "id"', "id", "town"),
    "xml": ('<r><a id="7"><town>a/b?ü</town></a><a id="8"/></r>', 'connector = "xml"\nrecords = "/r/a"\nid = "@id"', "@id", "town"),
    "html": ('<p id="7"><b>a/b?ü</b></p><p id="8"></p>', 'connector = "html"\nrecords = "p"\nid = "@id"', "@id", "b"),
}  # fmt: skip


@pytest.mark.parametrize("kind", RECORDS)
def test_a_links_template_is_filled_with_escaped_values(shell, kind):
    content, keys, number, town = RECORDS[kind]
    lines = collect(
        shell, content, f'{keys}\nlink.template = "https://portal.example/{{{town}}}/{{{number}}}"'
    )
    assert [line["url"] for line in lines] == ["https://portal.example/a%2Fb%3F%C3%BC/7", None]


@pytest.mark.parametrize(
    "template", ["https://portal.example/7", "https://{id}/x", "{id}", "/a/{id", "/a/{..}"]
)
def test_a_bad_template_is_refused(shell, template):
    keys = f'connector = "json"\nurl = "a.json"\nid = "id"\nlink.template = "{template}"'
    (shell.folder / "sources.toml").write_text(f"[sources.a]\n{keys}")
    result = shell("apply")
    assert (result.code, "link: " in result.err) == (2, True)
