"""Ids that change while their listings stay: the warning, `strip`, and making the link the id."""

from itertools import count

import pytest

from collector import Candidate, Page
from collector.app.erase import purge_listings
from collector.collect.ids import aliases
from collector.model.links import Stripper
from collector.runtime.budget import Budget

BY_LINK = {"id": "url", "link": "url"}


def visited(link="/flat/{n}?searchId={visit}", flats=range(3), **fields):
    """A route whose records are written anew at each visit. Later visits sort first."""
    visits = count(99, -1)

    def answer(request):
        visit = next(visits)
        return [
            {name: text.format(n=n, visit=visit) for name, text in {"url": link, **fields}.items()}
            for n in flats
        ]

    return answer


@pytest.mark.parametrize(
    ("given", "stripped"),
    [
        ("/a?searchId=1", "/a"),
        ("/a?x=%20+&SEARCHID=1&utm_source=b&y#top", "/a?x=%20+&y#top"),
        ("/a;jsessionid=1/b;v=2;JSESSIONID=3?utm%5Fx=1", "/a/b;v=2"),
        ("7;jsessionid=1", "7"),
        ("/a?f[]=1&f=2", "/a?f=2"),
        ("/a?mysearchId=1&&x=utm_a", "/a?mysearchId=1&&x=utm_a"),
        ("/a?", "/a?"),
        ("?searchId=1", "?searchId=1"),
        ("7;searchId=1", "7;searchId=1"),
        (["/a?searchId=1", 7], ["/a", 7]),
    ],
)
def test_what_is_cut_from_an_id(given, stripped):
    assert Stripper(["searchId", "utm_*", "jsessionid", "f[]"]).id(given) == stripped


def test_ids_and_links_are_stripped_records_are_not_and_a_token_is_no_change(local, site):
    local.collect(site, visited(), **BY_LINK, strip=["searchId"], track_changes=True)
    assert (local.run().duplicate, local.ids()) == (3, {"/flat/0", "/flat/1", "/flat/2"})
    assert (local.listings()[0].url, local.records()[0]) == (
        f"{site.url}/flat/0",
        {"url": "/flat/0?searchId=99"},
    )


@pytest.mark.parametrize("path", ["url", ["url", "unit"]])
@pytest.mark.parametrize("start", ["/flat", "/" + "long" * 300], ids=["short", "hashed"])
def test_adding_it_continues_the_newest_copy(world, site, path, start):
    source = {"url": site.serve("/", visited(start + "/{n}?searchId={visit}", unit="a")), "id": path}
    world.define(**source)
    for _ in range(3):
        world.wait(minutes=1)
        world.run()
    stored = world.ids()
    world.define(**source, strip=["searchId"], track_changes=True)
    assert [(report.new, report.changed, report.warnings) for report in (world.run(), world.run())] == [
        (0, 0, [])
    ] * 2
    site.serve("/", visited(start + "/{n}?searchId=0", flats=range(4), unit="a", rent="900"))
    assert (world.run().new, len(world.ids() - stored)) == (1, 1)
    assert ["=97" in x.source_item_id for x in world.listings() if x.type == "changed"] == [True] * 3


def test_a_listing_stored_under_the_bare_id_may_be_the_newest(local, site):
    for link in ("/1?s=a", "/1"):
        local.wait(minutes=1)
        local.collect(site, [{"url": link}], id="url")
    local.collect(site, [{"url": "/1?s=b", "rent": 1}], id="url", strip=["s"], track_changes=True)
    assert (local.story("/1"), local.story("/1?s=a")) == (["new", "changed"], ["new"])


def test_a_continued_listing_is_not_removed_and_outlasts_a_reset_and_a_second_edit(either, site):
    source = {"url": site.serve("/", visited("/{n}?a={visit}&b=1")), "id": "url", "track_removals": True}
    either.define(**source)
    either.run()
    for strip in (["a"], ["a"], ["a", "b"]):
        either.define(**source, strip=strip)
        assert [either.run().duplicate for _ in range(3)] == [3] * 3
        either.reset()
    assert len(either.events()) == 3


def test_those_stored_while_it_was_taken_out_are_found_when_it_is_back(local, site):
    local.collect(site, [{"url": "/1?s=a"}], id="url", strip=["s"])
    local.collect(site, [{"url": "/2?s=a"}], id="url")
    assert local.collect(site, [{"url": "/2?s=b"}], id="url", strip=["s"]).new == 0


def test_a_purged_id_is_kept_nowhere(local, site):
    local.collect(site, [{"url": "/1?s=a"}], id="url")
    local.collect(site, [{"url": "/1?s=b"}], id="url", strip=["s"])
    purge_listings(local.store, "acme", ["/1?s=a"])
    assert (local.run().new, local.ids()) == (1, {"/1"})


def test_a_long_search_spans_runs_and_is_not_repeated(local, site, monkeypatch):
    source = {"url": site.serve("/", visited(flats=range(10))), "id": "url"}
    local.define(**source)
    local.run()
    local.define(**source, strip=["searchId"])
    monkeypatch.setattr(aliases, "_BATCH", 2)
    statuses, outcomes = local.store.listings.statuses, []

    def slow_statuses(source_id, after):
        for number, status in enumerate(statuses(source_id, after)):
            if number == 2:
                budget.deadline._at = 0
            yield status

    monkeypatch.setattr(local.store.listings, "statuses", slow_statuses)
    for _ in range(5):
        outcomes.append(local.run(budget=(budget := Budget())).outcome)
    monkeypatch.setattr(local.store.listings, "statuses", None)
    assert (outcomes, local.run().duplicate, len(local.ids())) == (["unfinished"] * 4 + ["ok"], 10, 10)


def test_a_users_connector_is_stripped_too(local):
    visits = count()

    def fetch_new(cursor, context):
        link = f"https://flats.example/1?utm_id={next(visits)}"
        yield Page(candidates=[Candidate(id=link, url=link, raw={})], cursor=None)

    local.script(fetch_new)
    local.run()
    assert 'strip = ["utm_id"]' in local.run().warnings[0]
    local.script(fetch_new, strip=["utm_*"])
    assert (local.run().new, len(local.ids())) == (0, 2)


def test_offsets_overlap_though_each_reply_has_its_own_token(local, site):
    def answer(request):
        start = int(request.query["offset"])
        return [{"url": f"/{n}?s={len(site.requests)}"} for n in range(start, min(start + 10, 25))]

    report = local.collect(site, answer, id="url", strip=["s"], paging={"kind": "offset"})
    assert (report.error, report.new) == (None, 25)


@pytest.mark.parametrize(
    ("link", "strip", "mend"),
    [
        ("/flat/{n}?lang=de&t={visit}", [], '["t"]'),
        ("/flat/{n};sid={visit}", [], '["sid"]'),
        ("/show?id={n}&a={visit}&b={visit}{n}", [], '["a", "b"]'),
        ("/flat/{n}?a={visit}&b={visit}", ["a"], '["a", "b"]'),
    ],
)
def test_the_warning_names_the_parameter_and_the_mend(local, site, link, strip, mend):
    assert local.collect(site, visited(link), id="url", strip=strip).warnings == []
    (warning,) = local.run().warnings
    assert warning.endswith(f"Set strip = {mend}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["/show?id=1", "/show?id=2"], ["/show?id=3", "/show?id=4"]),
        (["/show?id=1"], ["/show?id=2"]),
        (["/a?unit=1", "/b?unit=1"], ["/a?unit=2", "/b?unit=1"]),
        (["/a?unit=1", "/b?unit=1"], ["/a?unit=1", "/a?unit=2", "/b?unit=1", "/b?unit=2"]),
    ],
)
def test_a_parameter_that_names_the_listing_is_not_blamed(local, site, before, after):
    reports = [local.collect(site, [{"url": link} for link in links], id="url") for links in (before, after)]
    assert reports[1].warnings == []


def test_guids_that_change_are_named_in_place_of_a_moved_window(local, site):
    def answer(request):
        items = (f"<item><guid>{len(site.requests)}-{n}</guid><link>/{n}</link></item>" for n in range(3))
        return f"<rss><channel>{''.join(items)}</channel></rss>".encode()

    local.collect(site, answer, connector="feed")
    (warning,) = local.run().warnings
    assert (warning.startswith("guids change"), warning.endswith('Set id = "link"')) == (True, True)


def test_making_the_link_the_id_stores_nothing_again(world, site):
    source = {"url": site.serve("/", visited("/{n}", ref="{visit}-{n}")), "link": "url"}
    world.define(**source, id="ref")
    world.run()
    world.wait(minutes=1)
    assert world.run().warnings[0].endswith('Set id = "url"')
    world.define(**source, id="url", track_changes=True, ignore=["ref"])
    assert [world.run().duplicate for _ in range(2)] == [3, 3]
    world.reset()
    site.serve("/", visited("/{n}", flats=range(4), ref="x", rent="900"))
    assert (world.run().new, world.story("98-0"), world.story("/3")) == (1, ["new", "changed"], ["new"])


def test_units_that_share_their_buildings_link_are_not_blamed(local, site):
    local.collect(site, visited("/building", ref="{visit}-{n}"), id="ref", link="url")
    assert local.run().warnings == []
