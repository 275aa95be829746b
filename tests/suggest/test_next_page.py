"""The paging of result pages, followed to the end on a loopback portal."""

import tomllib

import pytest

from collector.http.hosts import Pacer
from tests.cli.test_suggest import follow
from tests.suggest.portals import each, flats, plain, portal, record, results, script
from tests.suggest.support import suggested

LAST = 3


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(Pacer, "wait", lambda *arguments: None)


def step(at, by, markup):
    return markup.format(f"?seite={at + by}") if 1 <= at + by <= LAST else ""


def numbers(at, current):
    return each(lambda n: f'<li{current * (n == at)}><a href="?seite={n}">{n}</a></li>', range(1, LAST + 1))


# What each shows on page `at`.
PAGERS = {
    "rel": lambda at: step(at, 1, '<a rel="next" href="{}">More</a>'),
    "class": lambda at: (
        step(at, -1, '<a class="arrow prev" href="{}"></a>')
        + step(at, 1, '<a class="arrow next" href="{}"></a>')
    ),
    "label": lambda at: (
        step(at, -1, '<a aria-label="Previous page" href="{}"></a>')
        + step(at, 1, '<a aria-label="Next page" href="{}"></a>')
    ),
    "word": lambda at: (
        '<div class="pagination">'
        + step(at, -1, '<a href="{}">Zurück</a>')
        + step(at, 1, '<a href="{}">Weiter</a>')
        + "</div>"
    ),
    "after the current number": lambda at: '<ul class="pages">' + numbers(at, ' class="active"') + "</ul>",
    "no link to this page": lambda at: (
        '<ol class="pager">' + numbers(at, "").replace(f'<a href="?seite={at}">{at}</a>', str(at)) + "</ol>"
    ),
    "only numbers": lambda at: f"<ul>{numbers(at, '')}</ul>",
}


def flats_on(at):
    return flats(at * 10, 6) if at <= LAST else []


@pytest.mark.parametrize("pager", PAGERS)
def test_every_page_is_collected(shell, site, pager):
    def answer(request):
        at = int(request.query.get("seite", 1))
        slider = '<div class="slider"><a class="slide-next" href="/photos/2">Next</a></div>'
        return portal(slider + results(each(plain, flats_on(at))) + PAGERS[pager](at)).encode()

    options, count = follow(shell, site.serve("/rent", answer))
    assert (options["paging"]["kind"], count) == ("page" if pager == "only numbers" else "next_url", 18)


@pytest.mark.parametrize("at", [2, LAST])
@pytest.mark.parametrize("pager", ["rel", "after the current number"])
def test_an_address_of_a_later_page_is_collected_from_the_first(shell, site, pager, at):
    def answer(request):
        at = int(request.query.get("seite", 1))
        return portal(results(each(plain, flats_on(at))) + PAGERS[pager](at)).encode()

    assert follow(shell, site.serve("/rent", answer) + f"?seite={at}")[1] == 18


def test_a_filter_that_looks_like_a_pager_is_kept(shell, site):
    def answer(request):
        rooms = '<a href="?rooms=1">1</a><a href="?rooms=4">4</a>'
        return portal(rooms + results(each(plain, flats_on(int(request.query["rooms"]))))).encode()

    url = site.serve("/rent", answer) + "?rooms=3"
    assert follow(shell, url)[0]["url"] == url


@pytest.mark.parametrize(
    ("start_of", "param"),
    [
        (lambda query: (int(query.get("page", 1)) - 1) * 10, "page"),
        (lambda query: int(query.get("offset", 0)), "offset"),
        (lambda query: 0, None),
        (lambda query: 10 * len(query), None),
    ],
)
def test_an_api_that_fits_one_page_today_is_paged_if_it_can_be(shell, site, start_of, param):
    items = list(map(record, flats_on(1)))
    url = site.serve("/rent", lambda request: {"items": items[start_of(request.query) :], "total": 6})
    options, count = follow(shell, url)
    assert (options.get("paging", {}).get("param"), count) == (param, 6)


def test_embedded_json_is_paged_by_the_pages_own_links(shell, site):
    def answer(request):
        at = int(request.query.get("seite", 1))
        return portal(script({"hits": list(map(record, flats_on(at)))}) + PAGERS["only numbers"](at)).encode()

    options, count = follow(shell, site.serve("/rent", answer))
    assert (options["paging"]["param"], count) == ("seite", 18)


def test_a_parameter_that_brings_the_same_page_is_not_proposed(shell, site):
    page = portal(results(each(plain)) + PAGERS["only numbers"](1))
    assert "no second page was found" in shell("suggest", site.serve("/rent", page.encode())).out


def test_a_saved_page_leads_to_no_request(shell, site):
    options, text = suggested(
        shell, portal(results(each(plain)) + f'<a rel="next" href="{site.url}/2">2</a>')
    )
    assert shell("run").code == 0
    assert ("paging" in options, site.requests) == (False, [])
    assert 'paging = { kind = "next_url", path = "a[rel~=next]@href" }' in text


@pytest.mark.parametrize(
    ("query", "key", "order"),
    [
        ("", lambda flat: -flat["id"], "newest_first"),
        ("?sort=newest&max_price=900", lambda flat: -flat["id"], "newest_first"),
        ("?sortBy=priceDesc", lambda flat: -flat["id"], None),
        ("", lambda flat: flat["rent"], None),
        ("", lambda flat: flat["id"], None),
    ],
)
def test_a_search_is_newest_first_unless_it_shows_another_order(shell, site, query, key, order):
    items = sorted(({"id": 700 + n, "rent": 500 + n * 7 % 12} for n in range(12)), key=key)
    url = site.serve("/api", {"items": items, "next": "/api?page=2"})
    assert tomllib.loads(shell("suggest", url + query).out)["sources"]["api"].get("order") == order
