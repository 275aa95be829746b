"""A site is redesigned, and its source mends itself by the listings that it knows."""

import re
import tomllib
from dataclasses import replace

import pytest

from collector.app.erase import purge
from collector.app.status import statuses_of
from collector.reading.history import Reading
from tests.support.search import Flat, Search, number_of, web_page


def swaps(*pairs):
    def redesign(markup):
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            markup = re.sub(old, new, markup)
        return markup

    return redesign


RENAMED = swaps('"hit"', '"c1"', '"rent"', '"c2"', '"size"', '"c3"', '"address"', '"c4"', "article", "div")
NEW_LINKS = swaps("/expose/", "/wohnung/")
REDESIGNS = {
    "renamed": RENAMED,
    "a total comes first": swaps('<p class="rent">', '<p class="rent">1.999 €</p><p class="net">'),
    "fields are wrapped and reordered": swaps(
        '<p class="rent">(.*?)</p>(.*?)</article>', r"<div>\2</div><footer><b>\1</b></footer></article>"
    ),
    "new links": NEW_LINKS,
    "links with a name": swaps(r"/expose/(\d+)", r"/mieten/schoene-wohnung-\1"),
    "a new pager": swaps('<a rel="next"', '<a class="forward"'),
    "all at once": lambda markup: NEW_LINKS(RENAMED(markup)).replace('rel="next"', 'class="next"'),
}


@pytest.fixture
def search(site):
    return Search(site, 25)


def facts_in(world):
    reading = Reading(world.store, world.store.sources.all())
    return {x.source_item_id: reading.facts(x) for x in reading.heads()}


def mend_of(hunter):
    return hunter.world.status().as_json()["mend"]


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize("name", REDESIGNS)
def test_known_listings_continue_and_what_happened_meanwhile_is_sent(local, search, hunt, name):
    hunter = hunt(local, search)
    before = facts_in(hunter.world)
    search.redesign, new, cheaper = REDESIGNS[name], search.add(), search.flats[3]
    cheaper.price -= 100
    assert [hunter.poll().outcome, hunter.poll(days=1).outcome] == ["ok", "ok"]
    assert hunter.events == [("changed", cheaper.number), ("new", new.number)]
    assert hunter.sent == [("new", new.number), ("price_cut", cheaper.number)]
    assert hunter.health == ["mended"]
    after = facts_in(hunter.world)
    assert (len(after), [x for x in before if after[x] != before[x]]) == (26, [f"/expose/{cheaper.number}"])
    assert {facts.price for facts in after.values()} == {flat.price for flat in search.flats}
    assert not any(search.asked(flat) for flat in search.flats)


def test_it_works_on_both_stores(either, search, hunt):
    hunter = hunt(either, search)
    search.redesign, new = REDESIGNS["all at once"], search.add()
    hunter.poll(times=2)
    assert (hunter.events, hunter.health) == ([("new", new.number)], ["mended"])


def test_a_second_redesign_is_mended_on_top_of_the_first(local, search, hunt):
    hunter = hunt(local, search)
    search.redesign, first = RENAMED, search.add()
    hunter.poll()
    search.redesign, second = lambda x: NEW_LINKS(RENAMED(x)).replace('"c', '"d'), search.add()
    hunter.poll(times=2)
    assert (hunter.events, hunter.health) == ([("new", first.number), ("new", second.number)], ["mended"] * 2)
    assert {facts.price for facts in facts_in(hunter.world).values()} == {flat.price for flat in search.flats}


def test_a_healthy_poll_looks_for_no_mend(local, search, hunt):
    hunter, asked = hunt(local, search), []
    hunter.world.runtime = replace(hunter.world.runtime, diagnose=lambda *arguments: asked.append(arguments))
    hunter.poll()
    search.add()
    search.flats[2].price -= 50
    assert [hunter.poll().outcome, hunter.poll(days=1).outcome, asked] == ["ok", "ok", []]


def test_prices_that_all_really_change_are_changes(local, search, hunt):
    hunter = hunt(local, search)
    for flat in search.flats:
        flat.price += 10
    assert (hunter.poll().changed, mend_of(hunter)) == (25, None)


@pytest.mark.parametrize("known", [0, 2])
def test_too_few_known_listings_mend_nothing_and_the_error_has_the_proposal(local, search, hunt, known):
    hunter = hunt(local, search)
    cards = [*search.flats[:known], *map(Flat, range(5200, 5210))]
    search.broken[1] = web_page(RENAMED("".join(flat.card() for flat in cards)))
    error = hunter.poll().error
    assert (error.kind, "These keys may work: records = " in error.message) == ("shape", True)
    assert statuses_of(local.store)[0].last_error == error.message
    assert (hunter.events, mend_of(hunter)) == ([], None)


def test_the_same_ids_with_other_prices_mend_nothing(local, search, hunt):
    hunter = hunt(local, search)
    search.redesign = lambda markup: re.sub(r"(\d+) €", r"1\1 €", RENAMED(markup))
    assert (hunter.poll().outcome, hunter.events) == ("error", [])


@pytest.mark.parametrize(
    ("keys", "redesign"),
    [({"mend": False}, RENAMED), ({"mend": False}, NEW_LINKS), ({"drop": [".phone"]}, RENAMED)],
)
def test_a_source_that_may_not_be_mended_only_reports(local, search, hunt, keys, redesign):
    hunter = hunt(local, search, keys=keys)
    search.redesign = redesign
    assert (hunter.poll().outcome, hunter.events, len(hunter.world.ids())) == ("error", [], 25)


def test_the_lines_can_be_copied_and_another_edit_undoes_the_mend(local, search, hunt):
    hunter = hunt(local, search)
    search.redesign, written = RENAMED, dict(hunter.keys)
    hunter.poll()
    hunter.edit(every="1h")
    lines = tomllib.loads("\n".join(mend_of(hunter)["lines"]))
    hunter.edit(**lines | {"facts": written["facts"] | lines["facts"]})
    new = search.add()
    assert (hunter.poll().outcome, hunter.events, mend_of(hunter)) == ("ok", [("new", new.number)], None)
    hunter.edit(**written | {"mend": False})
    assert (hunter.poll().outcome, hunter.health) == ("error", ["mended"])


def test_a_link_that_has_moved_is_asked_where_it_now_is(local, site, hunt):
    hunter = hunt(local, search := Search(site, 10, cap=10))
    search.redesign, oldest = NEW_LINKS, search.flats[-1]
    site.serve(f"/expose/{oldest.number}", search.gone)
    site.serve(f"/wohnung/{oldest.number}", web_page(oldest.card()))
    new = search.add()
    hunter.poll(times=4, hours=7)
    assert (hunter.events, bool(site.requests_to(f"/wohnung/{oldest.number}"))) == (
        [("new", new.number)],
        True,
    )


def test_a_flat_whose_link_says_where_it_stands_is_not_new_on_the_next_page(local, search, hunt):
    def with_its_page(markup):
        return markup if "seite=2" in markup else swaps(r'(/expose/\d+)"', r'\1?back=2#top"')(markup)

    search.redesign = with_its_page
    hunter = hunt(local, search)
    new = search.add()
    hunter.poll(days=1)
    assert (hunter.events, len(hunter.world.ids()), mend_of(hunter)) == ([("new", new.number)], 26, None)
    assert sum(event["url"].endswith("?back=2#top") for event in hunter.world.events()) == 15


@pytest.mark.parametrize("link", ["{site}/expose/5020", "/expose/5020/", "/expose/5020?reason=promoted"])
def test_a_flat_whose_link_is_written_another_way_is_not_new(local, site, search, hunt, link):
    hunter = hunt(local, search)
    search.redesign = swaps("/expose/5020", link.format(site=site.url))
    assert (hunter.poll().new, hunter.events) == (0, [])


def test_links_that_only_their_queries_tell_apart_stay_apart(local, search, hunt):
    hunter = hunt(local, search)
    search.add(), search.add()
    search.redesign = swaps(r"/expose/(502[67])", r"/expose/partner?flat=\1")
    assert hunter.poll().new == 2


@pytest.mark.parametrize("token", ["?visit=a", "#visit-"])
def test_a_token_that_comes_into_the_links_is_no_news_and_hides_none(local, search, hunt, token):
    hunter = hunt(local, search, keys={"id": "a@href"})
    new = search.add()
    search.let(gone := search.flats[5])
    for visit in range(3):
        search.redesign = swaps(r'(/expose/\d+)"', rf'\1{token}{visit}"')
        hunter.poll(days=1)
    assert hunter.events == [("new", new.number), ("removed", gone.number)]
    assert (len(hunter.world.ids()), hunter.health, mend_of(hunter)) == (26, [], None)
    purge(hunter.world.store, "acme", [f"/expose/{search.flats[1].number}"])
    assert (hunter.poll().new, len(hunter.world.ids())) == (0, 25)


def test_a_fact_that_the_new_markup_writes_differently_is_no_change(local, search, hunt):
    hunter = hunt(local, search)
    search.redesign = swaps(r'"address">(.*?), (.*?)</p>', r'"address"><b>\2</b> \1</p>')
    search.flats[0].price -= 100
    hunter.poll(times=2, days=1)
    assert (hunter.events, hunter.health) == ([("changed", search.flats[0].number)], [])


def test_known_flats_whose_ids_cannot_be_matched_are_not_stored_again(local, search, hunt):
    hunter = hunt(local, search)
    search.redesign = swaps(r"/expose/5(\d+)", r"/expose/77\1", "<h2>", '<h2 class="new">')
    assert ("have other ids" in hunter.poll().error.message, len(local.ids())) == (True, 25)


@pytest.mark.parametrize("pager", [str, REDESIGNS["a new pager"]])
@pytest.mark.parametrize("arrivals", [(2, 1), (5,)])
def test_a_search_that_outgrows_its_page_is_read_on(local, site, hunt, pager, arrivals):
    search = Search(site, 8, redesign=pager)
    hunter, new = hunt(local, search), []
    for number in arrivals:
        new += [search.add() for _ in range(number)]
        hunter.poll()
    search.flats[-1].price -= 100
    hunter.poll(days=1)
    assert hunter.sent == [*(("new", x.number) for x in new), ("price_cut", search.flats[-1].number)]


def test_a_next_link_that_leads_elsewhere_is_not_taken(local, search, hunt, site):
    hunter = hunt(local, search)
    search.redesign = swaps(r'<a rel="next" href="\?', '<a class="next" href="/kaufen?')
    hunter.poll(days=1)
    assert (mend_of(hunter), site.requests_to("/kaufen")) == (None, [])


def test_an_api_whose_keys_are_renamed(local, site):
    flats = [{"id": n, "name": f"Flat number {n} by the park", "rent": 700 + n} for n in range(1, 9)]
    keys = {"records": "items", "id": "id", "facts": {"title": "name", "price": "rent"}}
    local.collect(site, {"items": flats}, **keys)
    flats = [{"id": 9, "name": "Flat number 9 by the park", "rent": 709}, *flats]
    renamed = [
        {"ref": x["id"], "text": x["name"], "price": x["rent"] + 200, "x": {"net": x["rent"]}} for x in flats
    ]
    report = local.collect(site, {"data": {"hits": renamed}}, **keys)
    assert (report.outcome, report.new, report.changed) == ("ok", 1, 0)
    assert [facts.price for facts in facts_in(local).values()] == list(range(701, 710))
    assert [number_of(x) for x in local.events() if not x["backfill"]] == [9]


def test_an_api_with_relative_links_that_carry_a_token(local, site):
    keys = {"records": "items", "id": "url", "link": "url", "facts": {"title": "name", "price": "rent"}}
    for visit, flats in enumerate([8, 9, 9]):
        items = [
            {"url": f"/flat/{7100 + n}?v={visit}", "name": f"Flat number {n} by the park", "rent": 700 + n}
            for n in range(flats)
        ]
        assert local.collect(site, {"items": items}, **keys).outcome == "ok"
    assert [(x["type"], number_of(x)) for x in local.events() if not x["backfill"]] == [("new", 7108)]


def test_two_cuts_among_a_few_listings_do_not_stop_a_mend(local, site, hunt):
    hunter = hunt(local, search := Search(site, 8))
    search.redesign = RENAMED
    for flat in search.flats[:2]:
        flat.price -= 100
    assert (hunter.poll().changed, hunter.health) == (2, ["mended"])
