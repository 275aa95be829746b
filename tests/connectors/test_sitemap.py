import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.connectors.sitemap import PageMemory
from tests.connectors.test_web_pages import CHALLENGE, FLAT, page, script
from tests.support.site import Reply


def sitemap(entries, kind="url"):
    root = {"url": "urlset", "sitemap": "sitemapindex"}[kind]
    body = "".join(
        f"<{kind}><loc> {url} </loc>{f'<lastmod>{lastmod}</lastmod>' if lastmod else ''}</{kind}>"
        for url, lastmod in entries.items()
    )
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{body}</{root}>'.encode()


def flats(site, count, lastmod=None):
    body = page(script(FLAT), '<link rel="canonical" href="#">')
    return {site.serve(f"/flat/{n}", body): lastmod for n in range(count)}


def fetched(site):
    paths = [request.path for request in site.requests if request.path.startswith("/flat/")]
    site.requests.clear()
    return paths


def watch(world, site, entries, **options):
    world.define(
        connector="sitemap",
        url=site.serve("/sitemap.xml", lambda request: sitemap(entries)),
        rate="10000/s",
        **options,
    )


def test_a_page_is_kept_as_its_title_canonical_link_and_json_ld(local, site):
    url = site.serve(
        "/flat/1", page(script('{"@type": "Apartment", "rent": 9.50};'), '<link rel=canonical href="/1">')
    )
    watch(local, site, {url: None, site.url + "/about": None}, match="/flat/")
    assert local.run().warnings == []
    (listing,) = local.listings()
    assert (listing.source_item_id, listing.url) == (url, f"{site.url}/1")
    assert listing.raw.decode() == (
        f'{{"url":"{url}","title":"To rent","canonical":"{site.url}/1","jsonld":[{{"@type": "Apartment", "rent": 9.50}}]}}'
    )


def test_only_new_pages_and_later_lastmods_are_fetched_until_a_reset(world, site):
    entries = flats(site, 3, "2026-01-02")
    watch(world, site, entries)
    world.run(), fetched(site)
    entries |= flats(site, 4, "2026-01-02") | {
        f"{site.url}/flat/0": "2026-01-01",
        f"{site.url}/flat/1": "2026-01-02T08:00Z",
    }
    assert (world.run().new, fetched(site)) == (1, ["/flat/1", "/flat/3"])
    assert (world.run().outcome, fetched(site)) == ("ok", [])
    world.reset()
    assert (world.run().duplicate, len(fetched(site))) == (4, 4)


def test_what_the_first_pass_could_not_read_is_backfill_and_nothing_else_is(local, site):
    urls = list(flats(site, 6))
    parts = [site.serve("/a.xml", Reply(status=500)), site.serve("/b.xml", sitemap(dict.fromkeys(urls[2:5])))]
    index = site.serve("/index.xml", sitemap(dict.fromkeys(parts), "sitemap"))
    site.serve("/flat/2", Reply(status=500))
    local.define(connector="sitemap", url=index, rate="10000/s"), local.run()
    flats(site, 6)
    (
        site.serve("/a.xml", sitemap(dict.fromkeys(urls[:2]))),
        site.serve("/b.xml", sitemap(dict.fromkeys(urls[2:]))),
    )
    local.run()
    assert ([x.source_item_id for x in local.listings() if not x.backfill], len(local.ids())) == (urls[5:], 6)


def test_a_page_that_is_gone_is_removed_though_the_sitemap_still_names_it(local, site):
    watch(local, site, entries := flats(site, 3), facts={})
    local.run()
    site.serve("/flat/1", Reply(status=404))
    local.wait(days=1), local.run()
    assert entries.keys() - local.active() == {f"{site.url}/flat/1"}


def test_a_page_whose_lastmod_is_a_recent_day_is_read_again_in_a_full_pass(local, site):
    watch(local, site, flats(site, 2, "2020-01-02") | flats(site, 1, local.now().date()), facts={})
    local.run(), fetched(site)
    local.wait(days=1), local.run()
    assert fetched(site) == ["/flat/0"]


@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.integration)])
def test_urls_with_no_lastmod_are_fetched_once(local, site, count):
    watch(local, site, flats(site, count))
    assert (local.run().new, len(fetched(site))) == (count, count)
    local.wait(days=2)
    assert (local.run().outcome, fetched(site)) == ("ok", [])


def test_an_index_can_span_hosts_be_gzipped_and_name_itself(local, site, other_site):
    here, there = flats(site, 3), flats(other_site, 2)
    children = [
        site.serve("/a.xml", sitemap(here)),
        site.url + "/dead.xml",
        other_site.serve("/b.xml.gz", gzip.compress(sitemap(there | here))),
        site.url + "/index.xml",
    ]
    local.define(
        connector="sitemap",
        url=site.serve("/index.xml", sitemap(dict.fromkeys(children), "sitemap")),
        rate="10000/s",
    )
    report, _ = local.run_page_by_page()
    assert (report.outcome, local.ids()) == ("ok", {*here, *there})
    assert [len(site.requests_to(path)) for path in ("/index.xml", "/a.xml", "/flat/0", "/robots.txt")] == [
        1,
        1,
        1,
        1,
    ]
    assert len(other_site.requests_to("/robots.txt")) == 1


@pytest.mark.parametrize("dead", [Reply(status=404), Reply(status=500), CHALLENGE])
def test_a_dead_page_stops_nothing_and_is_tried_in_the_next_pass(local, site, dead):
    watch(local, site, flats(site, 3))
    site.serve("/flat/0", dead)
    first, second = local.run(), local.run()
    assert (first.outcome, first.new, second.outcome) == ("ok", 2, "ok")
    assert "/flat/0" in first.warnings[0]
    flats(site, 1), fetched(site)
    assert (local.run().new, fetched(site)) == (1, ["/flat/0"])


def test_many_pages_that_are_gone_keep_the_cursor_small(local, site):
    watch(local, site, {f"{site.url}/gone/{n}": None for n in range(100)} | flats(site, 1))
    local.run_pages(90)
    assert len(local.state().cursor) < 300
    assert (local.run().outcome, len(local.ids())) == ("ok", 1)


@pytest.mark.parametrize("count", [3, 25])
def test_a_site_that_challenges_every_page_is_an_error_and_loses_none(local, site, count):
    entries = flats(site, count)
    for n in range(count):
        site.serve(f"/flat/{n}", CHALLENGE)
    watch(local, site, entries)
    assert (local.run().error.kind, len(fetched(site))) == ("blocked", min(count, 10))
    flats(site, count)
    local.run(), local.run()
    assert local.ids() == set(entries)


def test_an_index_whose_sitemaps_are_all_dead_is_an_error(local, site):
    assert (
        local.collect(site, sitemap({site.url + "/dead.xml": None}, "sitemap"), connector="sitemap").outcome
        == "error"
    )


def test_a_page_whose_store_failed_is_not_remembered(local, site, monkeypatch):
    watch(local, site, flats(site, 1))
    with monkeypatch.context() as patch:
        patch.setattr(local.store.listings, "add", lambda *arguments: 1 / 0)
        assert local.run().outcome == "error"
    assert local.run().new == 1


@given(st.lists(st.dictionaries(st.text(max_size=2), st.integers(0, 2**32 - 1))))
def test_the_memory_is_a_dictionary(batches):
    memory, expected = PageMemory(), {}
    for batch in batches:
        memory.remember(batch)
        expected |= batch
    assert {url: memory.lastmod(url) for url in [*expected, "absent"]} == {**expected, "absent": None}
    assert len(memory.data) == 12 * len(expected)


def test_ordinary_pages_are_not_taken_for_a_refusal(local, site):
    plain = {site.serve(f"/about/{n}", b"<title>About %d</title>" % n): None for n in range(25)}
    watch(local, site, plain | flats(site, 2))
    assert [local.run().outcome for _ in range(2)] == ["ok", "ok"]
    assert len(local.ids()) == 2


@pytest.mark.parametrize(
    "reply", [Reply(status=404), b'<title>Denied</title><link rel="canonical" href="/">']
)
def test_a_source_that_has_never_got_a_page_is_an_error(local, site, reply):
    watch(local, site, {site.serve("/flat/1", reply): None})
    assert (local.run().outcome, local.ids()) == ("error", set())


def test_a_site_that_starts_to_refuse_its_new_pages_is_an_error(local, site):
    entries = flats(site, 1)
    watch(local, site, entries)
    local.run()
    entries |= {site.serve(f"/new/{n}", Reply(status=403)): None for n in range(3)}
    assert local.run().error.kind == "blocked"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_text_sitemap_in_an_index(local, site, pack):
    lines = "\r\n".join(["\ufeff", *flats(site, 2), "", site.url + "/about"])
    index = sitemap({site.serve("/flats.txt", pack(lines.encode())): None}, "sitemap")
    report = local.collect(site, index, connector="sitemap", match="/flat/")
    assert (report.new, report.warnings) == (2, [])


def test_a_damaged_entry_spares_the_rest(local, site):
    body = sitemap(flats(site, 3)).replace(b"/0 </loc>", b"/0 </loc><br>").replace(b"/1 </loc>", b"/1 ")
    report = local.collect(site, body, connector="sitemap")
    assert (fetched(site), "only a part" in report.warnings[0]) == (["/flat/0", "/flat/2"], True)
