import json
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from selectolax.lexbor import LexborHTMLParser

from collector.model.times import utc_now
from collector.web import flats
from tests.support.page import Portal, signed_in, texts

FLAT = "?source=acme&id=1"


def attributes(response, selector, name):
    return [node.attributes[name] for node in LexborHTMLParser(response.text).css(selector)]


def numbers(client, query=""):
    return [int(title.split()[-1]) for title in texts(client.get(f"/?{query}"), ".card h2")]


@pytest.mark.parametrize("path", ["/", "/map", "/market"])
def test_an_empty_store_leads_to_the_first_portal(client, path):
    assert attributes(client.get(path), ".empty a", "href") == ["/add"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("sort=-price&price_min=1000", [8, 7, 6]),
        ("sort=price&price_max=800&rooms_min=2&area_max=", [1, 3]),
        ("sort=price&district=Hill", [7, 8]),
        ("sort=price&q=balcony&district=Hill&source=acme", [7]),
        ("q=%22%3B+drop+table+*", []),
        ("sort=nonsense&price_max=500&page=x", [1]),
    ],
)
def test_the_url_holds_the_filters(client, portal, query, expected):
    assert numbers(client, query) == expected


@pytest.mark.parametrize("bound", ["cheap", "nan", "1,200"])
def test_a_bound_that_is_no_number_is_named(client, bound):
    response = client.get("/", query_string={"price_max": bound})
    assert response.status_code == 400
    assert "price_max must be a number" in response.text


@pytest.mark.parametrize("number", [3, 10**20])
def test_a_page_past_the_end_leads_to_the_last(client, portal, monkeypatch, number):
    monkeypatch.setattr(flats, "_PAGE_SIZE", 3)
    assert client.get(f"/?q=park&page={number}").location == "/?q=park&page=2"
    assert client.get(f"/?q=castle&page={number}").location == "/?q=castle"


def test_links_keep_the_other_filters(client, portal, monkeypatch):
    monkeypatch.setattr(flats, "_PAGE_SIZE", 2)
    response = client.get("/?q=park&price_min=600&sort=price")
    assert attributes(response, ".chip.info", "href") == ["/?price_min=600&sort=price", "/?q=park&sort=price"]
    assert attributes(response, ".heading a", "href") == ["/alerts/new?q=park&price_min=600&sort=price"]
    assert "/map?q=park&price_min=600&sort=price" in attributes(response, ".top nav a", "href")
    (following,) = attributes(response, "[rel=next]", "href")
    assert numbers(client, following[2:]) == [6, 8]


def test_a_card_shows_a_cut_and_the_districts_median(client, portal):
    portal.rows[1]["price"] = 450
    portal.poll()
    response = client.get("/?price_max=450")
    assert texts(response, ".price") == ["€450 a month was €500"]
    assert texts(response, ".card .badge") == ["Cut by 10%"]
    assert texts(response, ".comparison") == ["€9/m² · 40% below median"]
    flat = client.get(f"/flat{FLAT}")
    assert [title.split(": ")[1] for title in texts(flat, ".chart circle title")] == ["€500", "€450"]
    assert "Price changed from €500" in texts(flat, ".history tr")[0]


def test_a_let_flat_is_left_out_unless_it_was_saved_or_asked_for(client, portal):
    client.post(f"/flat/toggle{FLAT}", data={"saved": "1"})
    del portal.rows[1]
    portal.poll().poll()
    assert 1 not in numbers(client)
    assert 1 in numbers(client, "let=1")
    assert texts(client.get("/?show=saved"), ".card .badge") == ["Let"]


def test_what_is_new_stays_new_for_one_visit(client, portal):
    assert numbers(client, "show=new") == []
    with time_machine.travel(utc_now() + timedelta(hours=2)) as clock:
        portal.rows[9] = portal.rows[8] | {"id": 9, "title": "Flat 9", "link": None, "area": 90}
        portal.poll()
        clock.shift(5)
        assert texts(client.get("/"), ".card .badge") == ["New"]
        assert numbers(client, "show=new") == [9]
        clock.shift(timedelta(hours=2))
        assert numbers(client, "show=new") == []


def test_a_sources_text_stays_text(client, shell, site):
    portal, markup = Portal(shell, site), "\"'><script>alert(1)</script>&lt;img src=x onerror=alert(1)&gt;"
    item_id = "https://portal.example/a?b=1&c=../%2F#d"
    hostile = dict.fromkeys(("title", "description", "district"), f"Flat {markup}")
    portal.rows[1] |= hostile | {"id": item_id, "link": "javascript:alert(1)", "image": "javascript:alert(1)"}
    portal.poll()
    (link,) = attributes(client.get("/?price_max=500"), ".card h2 a", "href")
    for path in ("/", link, "/map", "/market"):
        response = client.get(path)
        assert response.status_code == 200
        assert (
            texts(response, "script:not([src]), [onerror], [style], [href^=javascript], [src^=javascript]")
            == []
        )


@pytest.mark.parametrize("has_file", [True, False])
def test_no_screen_shows_a_sources_key(web_site, shell, site, monkeypatch, has_file):
    monkeypatch.setenv("ACME_KEY", key := "k3y-0123456789abcdef")
    portal = Portal(shell, site, params={"api_key": "env:ACME_KEY"})
    for name in ("link", "image"):
        portal.rows[1][name] += f"?api_key={key}"
    portal.rows[1]["id"] = portal.rows[1]["link"]
    portal.rows[1]["description"] = f"More at {portal.rows[1]['link']} today"
    portal.poll()
    client = signed_in(web_site if has_file else replace(web_site, config=None))
    (link,) = attributes(client.get("/?price_max=500"), ".card h2 a", "href")
    assert client.post(link.replace("/flat", "/flat/toggle"), data={"saved": "1"}).status_code == 303
    assert attributes(client.get("/?show=saved"), ".photo img", "src") == [f"{site.url}/photo.jpg"]
    for path in ("/", link, link.replace("/flat", "/flat/card"), "/map"):
        response = client.get(path)
        assert response.status_code == 200
        assert key not in response.text


def test_a_draft_alert_shows_no_key_of_a_source_that_it_leaves_out(client, shell, site, monkeypatch):
    monkeypatch.setenv("RIVAL_KEY", key := "k3y-0123456789abcdef")
    portal = Portal(shell, site)
    copy = portal.rows[1] | {"image": f"{portal.rows[1].pop('image')}?api_key={key}"}
    rival = {"url": site.serve("/rival", [copy]), "params": {"api_key": "env:RIVAL_KEY"}}
    shell.configure(acme=portal.keys, rival=portal.keys | rival)
    shell("run")
    page = client.get("/alerts/new?source=acme&price_max=500")
    assert attributes(page, ".photo img", "src") == [f"{site.url}/photo.jpg"]


def test_a_source_with_no_facts_is_shown_too(client, shell, site):
    shell.configure(
        acme={"url": site.serve("/bare", [{"id": 1, "remark": "A room in the attic"}]), "id": "id"}
    )
    shell("run")
    assert texts(client.get("/"), ".price") == ["No price given"]
    assert client.get(f"/flat{FLAT}").status_code == 200
    assert texts(client.get("/map"), ".empty h2") == ["No position is known"]
    assert texts(client.get("/market"), ".empty h2") == ["No prices yet"]


def test_an_unknown_flat_is_not_found(client, portal):
    assert client.get("/flat?source=acme&id=99").status_code == 404


def test_the_map_counts_flats_with_no_position(client, portal):
    response = client.get("/map?district=Hill")
    (pins,) = map(json.loads, attributes(response, "#map", "data-pins"))
    assert [pin["label"] for pin in pins] == ["€1100"]
    assert "1 flat with no position" in texts(response, "#legend")[0]
    assert client.get("/library/leaflet/leaflet.js").status_code == 200
    assert client.get("/library/leaflet/../__init__.py").status_code == 404


def test_the_market_gives_the_flats_behind_each_median(client, portal):
    rows = texts(client.get("/market"), ".bars tr")
    assert {"Harbour €750 6", "Hill €1150 2", "2 rooms €800 4", "Hill €23 2"} <= set(rows)


def test_the_first_build_shows_progress_and_goes_on(client, portal, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr("collector.web.site._SECONDS_OF_INDEXING", 0)
        assert texts(client.get("/"), "#step") == ["Reading the listings: 0 of 8"]
    assert texts(client.get("/"), "h1") == ["8 flats"]
