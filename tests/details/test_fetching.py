"""One page at a time, with no follow-up work around it."""

import pytest

from collector.app.erase import purge_listings
from collector.collect.details.fetcher import DetailFailed, open_fetcher
from collector.config.definition import define
from collector.model.deadline import Deadline
from collector.model.page import Candidate, Page
from collector.model.quota import QuotaSpent
from collector.runtime.budget import Budget
from collector.stores.details import MOST_PAGES, details_key
from tests.details.portal import flat_page, kept, web_page
from tests.support.proxy import Proxy
from tests.support.site import Reply, Wire
from tests.support.world import source_of


def collect(world, options):
    """Stores the listings alone, and returns a function that fetches one's page."""
    world.define(**options | {"detail": False})
    assert world.run().error is None

    def fetch(number=1):
        definition = define(source_of("acme", options), world.runtime.registry)
        with open_fetcher(world.runtime, definition, Budget()) as fetcher:
            head = fetcher.head(str(number), Deadline())
            return head is not None and fetcher.fetch(head)

    return fetch


def raw_of(world):
    return kept(world.store)["1"][-1].raw.decode()


def test_a_page_is_fetched_once_for_a_version_and_makes_no_event(world, portal):
    portal.offer(1)
    fetch = collect(world, portal.source(detail=True))
    events = world.events()
    assert (fetch(), fetch(), fetch(2), portal.fetches(1)) == (True, False, False, 1)
    assert (raw_of(world), world.events()) == (flat_page().body.decode(), events)


def test_only_what_select_and_drop_leave_is_kept(local, portal):
    portal.offer(1)
    collect(local, portal.source(detail={"select": 'main:contains("Bright")', "drop": [".contact"]}))()
    assert [word in raw_of(local) for word in ("Bright", "Menu", "555")] == [True, False, False]


def test_a_listing_keeps_its_latest_pages(local, portal):
    for rent in range(MOST_PAGES + 2):
        portal.offer(1, rent=rent)
        collect(local, portal.source())()
    assert [page.version for page in kept(local.store)["1"]] == list(range(3, MOST_PAGES + 3))


def test_a_damaged_file_is_replaced(local, portal):
    portal.offer(1)
    fetch = collect(local, portal.source())
    local.store.archive.put(details_key("acme", "1"), b"\x83damaged")
    assert kept(local.store) == {"1": []}
    assert (fetch(), "Bright" in raw_of(local)) == (True, True)


def test_a_page_is_not_kept_if_its_listing_was_purged_on_the_way(world, portal):
    portal.offer(1, lambda request: purge_listings(world.store, "acme", ["1"]) and flat_page())
    collect(world, portal.source())()
    assert world.store.archive.get(details_key("acme", "1")) is None


def test_credentials_go_only_to_the_origin_and_are_not_stored(local, portal, other_site, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret-key")
    portal.offer(1, lambda request: web_page(f"Asked with {request.headers['Authorization']}"))
    portal.offer(2, link=other_site.serve("/linked", flat_page()))
    portal.offer(3, Reply(status=302, headers={"Location": other_site.serve("/moved", flat_page())}))
    options = portal.source(auth={"kind": "bearer", "token": "env:KEY"}, headers={"X-Partner": "us"})
    assert list(map(collect(local, options), (1, 2, 3))) == [True] * 3
    assert "Asked with Bearer ***" in raw_of(local)
    assert {(x.headers["Authorization"], x.headers["X-Partner"]) for x in other_site.requests} == {
        (None, None)
    }


def test_a_source_with_no_url_sends_its_headers_to_no_link(local, site):
    link = site.serve("/flat", flat_page())
    local.script(
        lambda cursor, context: [Page(candidates=[Candidate(id=1, url=link, raw=b"{}")], cursor=None)]
    )
    options = {"connector": "scripted", "headers": {"X-Partner": "us"}, "rate": "1000/s", "detail": True}
    assert collect(local, options)()
    assert [request.headers["X-Partner"] for request in site.requests] == [None, None]


def test_pages_go_through_the_proxy(local, portal):
    proxy = Proxy()
    try:
        proxy.sites["127.0.0.1"] = portal.site
        portal.offer(1)
        collect(local, portal.source(proxy=proxy.url))()
        assert [url.removeprefix(portal.site.url) for _, url, _ in proxy.requests][1:] == [
            "/robots.txt",
            "/flat/1",
        ]
    finally:
        proxy.close()


def test_pages_count_against_the_quota(local, portal):
    portal.offer(1)
    portal.offer(2)
    fetch = collect(local, portal.source(quota="3/month"))
    assert fetch(1)
    with pytest.raises(QuotaSpent):
        fetch(2)
    assert len(portal.site.requests) == 3


def test_robots_txt_holds_even_for_the_pages_of_an_api(local, portal):
    portal.offer(1)
    portal.site.serve("/robots.txt", b"User-agent: *\nDisallow: /flat/")
    with pytest.raises(DetailFailed, match=r"robots\.txt disallows") as failure:
        collect(local, portal.source())()
    assert (failure.value.is_final, portal.fetches(1)) == (True, 0)


def test_the_address_guard_holds(local, portal, tmp_path):
    (file := tmp_path / "flats.json").write_text(
        f'[{{"id": 1, "link": "{portal.site.url}/flat/1"}}, {{"id": 2, "link": "{file.as_uri()}"}}]'
    )
    fetch = collect(local, portal.source(url=file.as_uri(), allow_private=[]))
    for number in (1, 2):
        with pytest.raises(DetailFailed) as failure:
            fetch(number)
        assert (failure.value.kind, failure.value.is_final) == ("address", True)
    assert portal.site.requests == []


@pytest.mark.parametrize(
    ("reply", "detail", "kind", "is_final"),
    [
        (Reply(status=404), True, "request", False),
        (Reply(status=410), True, "request", True),
        (Reply(status=500), True, "server", False),
        (Reply(status=304), True, None, False),
        (Reply(b" "), True, "shape", False),
        (web_page("No", status=403), True, "blocked", False),
        (web_page("<h1>Just a moment...</h1>"), True, "blocked", False),
        (web_page("Ich bin kein Roboter"), True, "blocked", False),
        (Reply(b"<html></html>", 202, {"X-Amzn-Waf-Action": "challenge"}), True, "blocked", False),
        (web_page("Something else"), {"select": "main"}, "shape", False),
        (Reply({"phone": "555"}), {"drop": [".contact"]}, "config", False),
        (Reply(status=302, headers={"Location": "/"}), True, "request", False),
        (Reply(status=302, headers={"Location": "/api?gone=1"}), True, "request", False),
        (Wire([b"HTTP/1.1 200 OK\r\n\r\n<html><body><main><p>Bri"]), True, "shape", False),
    ],
)
def test_what_is_not_the_listings_page_is_not_kept(local, portal, reply, detail, kind, is_final):
    portal.site.serve("/", web_page("Welcome"))
    portal.offer(1, reply)
    with pytest.raises(DetailFailed) as failure:
        collect(local, portal.source(detail=detail))()
    assert (failure.value.kind, failure.value.is_final) == (kind or failure.value.kind, is_final)
    assert kept(local.store) == {"1": []}


def test_a_real_page_may_have_a_captcha_in_its_form(local, portal):
    portal.offer(1, web_page(f"<p>{'A bright flat. ' * 60}</p><form>I'm not a robot</form>"))
    assert collect(local, portal.source())()
