"""track_changes, and the events that versions are."""

import json
import random

import pytest

from collector import Candidate, Page
from collector.model.errors import StoreError
from tests.support.api import OLDEST_FIRST, Api, row, rows, stamp
from tests.support.files import ServedFile

TRACKED = {"id": "id", "track_changes": True}


@pytest.fixture
def flats(site):
    class Flats(list):
        url = site.serve("/flats", lambda request: list(served))

    served = Flats([{"id": 1, "price": 900, "seen": "monday"}, {"id": 2, "price": 700, "seen": "monday"}])
    return served


def diffs(world):
    return [event["diff"] for event in world.events() if event["type"] != "new"]


def test_a_price_falls_and_returns(world, flats):
    world.define(url=flats.url, **TRACKED)
    world.run()
    for price in (850, 900):
        flats[0]["price"] = price
        report = world.run()
        assert (report.fetched, report.changed, report.duplicate) == (2, 1, 1)
    assert diffs(world) == [{"price": {"old": 900, "new": 850}}, {"price": {"old": 850, "new": 900}}]
    head = world.listings()[0]
    versions = [*world.store.listings.history(head), head]
    assert [(v.version, json.loads(v.raw)["price"]) for v in versions] == [(1, 900), (2, 850), (3, 900)]
    assert len({v.event_id for v in versions}) == 3
    assert {v.first_seen_at for v in versions} == {versions[0].at}


def test_key_order_and_ignored_fields_make_no_event_and_no_write(world, flats, monkeypatch):
    world.define(url=flats.url, ignore=["seen"], **TRACKED)
    world.run()
    stored = world.listings()
    flats[:] = [{"seen": "tuesday", "price": 900.0, "id": 1}, {"price": 700, "id": 2}]
    monkeypatch.setattr(world.store.listings, "supersede", None)
    report = world.run()
    assert (report.outcome, report.duplicate, world.listings()) == ("ok", 2, stored)


def test_with_tracking_off_a_known_id_is_skipped_and_turning_it_on_finds_only_real_changes(world, flats):
    world.define(url=flats.url, id="id")
    world.run()
    flats[0]["price"] = 850
    assert (world.run().duplicate, diffs(world)) == (2, [])
    world.define(url=flats.url, **TRACKED)
    assert (world.run().changed, diffs(world)) == (1, [{"price": {"old": 900, "new": 850}}])
    world.define(url=flats.url, ignore=["seen"], drop=["price"], **TRACKED)
    assert world.run().changed == 0


def test_only_new_listings_of_a_first_pass_are_backfill(world, flats):
    world.define(url=flats.url, **TRACKED)
    world.run()
    flats.append({"id": 3})
    world.run()
    world.reset()
    flats.append({"id": 4})
    flats[0]["price"] = 1
    world.run()
    assert [(e["source_item_id"], e["type"], e["backfill"]) for e in world.events()] == [
        ("1", "new", True),
        ("1", "changed", False),
        ("2", "new", True),
        ("3", "new", False),
        ("4", "new", False),
    ]


def test_a_change_stored_before_a_crash_is_one_event_and_its_undoing_is_seen(world, site, monkeypatch):
    """The ETag and the page's digest that were saved both say "as before" once the price is back."""
    file = ServedFile(site, b"id,price\n1,900\n")
    world.define(connector="csv", url=file.url, **TRACKED)
    world.run()
    file.data, supersede = b"id,price\n1,850\n", world.store.listings.supersede

    def writes_and_fails(*arguments):
        supersede(*arguments)
        raise StoreError("the reply was lost")

    with monkeypatch.context() as patch:
        patch.setattr(world.store.listings, "supersede", writes_and_fails)
        assert world.run().outcome == "error"
    before = world.events()
    file.data = b"id,price\n1,900\n"
    assert world.run().changed == 1
    assert (world.events()[:2], world.story(1)) == (before, ["new", "changed", "changed"])


@pytest.mark.parametrize("sleeps_before", ["heads", "supersede"])
def test_a_runner_that_wakes_late_replaces_no_newer_version(world, flats, monkeypatch, sleeps_before):
    world.define(url=flats.url, **TRACKED)
    world.run()
    flats[0]["price"], call = 850, getattr(world.store.listings, sleeps_before)

    def is_overtaken(*arguments):
        monkeypatch.setattr(world.store.listings, sleeps_before, call)
        world.wait(minutes=20)
        flats[0]["price"] = 800
        assert world.run().changed == 1
        return call(*arguments)

    monkeypatch.setattr(world.store.listings, sleeps_before, is_overtaken)
    assert world.run().outcome == "unfinished"
    assert diffs(world) == [{"price": {"old": 900, "new": 800}}]


def test_two_rows_with_one_id_do_not_take_turns(local, site):
    api = Api(site, [*rows(10), {**row(1), "other": True}])
    local.define(**api.source(track_changes=True))
    assert [local.run().changed for _ in range(3)] == [0, 0, 0]


def test_an_edit_in_mid_pass_of_an_incremental_source_is_kept(local, site):
    api = Api(site, [*rows(3), {"id": 1, "updated_at": stamp(99_000)}], size=10)
    local.define(**api.source(track_changes=True, **OLDEST_FIRST))
    assert local.run().warnings == []
    assert local.records()[0]["updated_at"] == stamp(99_000)


def test_large_versions_and_diffs_come_back_whole(world):
    texts = [random.Random(n).randbytes(300_000).hex() for n in range(2)]
    waiting = list(texts)
    world.script(
        lambda *_: [Page(candidates=[Candidate(id="#odd", raw={"text": waiting.pop(0)})], cursor=None)],
        track_changes=True,
    )
    world.run(), world.run()
    assert diffs(world) == [{"text": {"old": texts[0], "new": texts[1]}}]
    assert world.story("#odd") == ["new", "changed"]


XML = {"connector": "xml", "records": "/r/p", "id": "@id", "ignore": ["k:seen", "price/@at"]}
HTML = {"connector": "html", "records": "li", "id": "@id"}


@pytest.mark.parametrize(
    ("options", "page", "expected"),
    [
        (XML, '<r><p id="1"><price at="{noise}">{price}</price><k:seen>{noise}</k:seen></p></r>', "price"),
        ({**HTML, "fields": {"rent": "b"}}, '<li id="1"><b>{price}</b><i>{noise}</i></li>', "rent"),
        (HTML, '<li id="1" data-nonce="{noise}">{price}<script>{noise}</script></li>', "text"),
        ({"connector": "csv", "ignore": ["last  SEEN"]}, "id,Rent,Last seen\n1,{price},{noise}", "Rent"),
    ],
)
def test_markup_and_tables_are_compared_by_their_fields(local, site, options, page, expected):
    for noise, price in (("a", 900), ("b", 900), ("c", 850)):
        local.collect(site, page.format(noise=noise, price=price).encode(), **(TRACKED | options))
    assert diffs(local) == [{expected: {"old": "900", "new": "850"}}]


def test_a_feed_whose_window_no_longer_overlaps_warns(world, site):
    def poll(*guids):
        items = "".join(f"<item><guid>{guid}</guid></item>" for guid in guids)
        return world.collect(
            site,
            f"<rss><channel>{items}</channel></rss>".encode(),
            connector="feed",
            track_changes=True,
            full_every="0s",
        ).warnings

    assert poll(1, 2) == poll(2, 3) == poll(2, 3) == []
    assert "may have come and gone unseen" in poll(7, 8)[0]


def test_an_older_row_on_a_later_page_does_not_replace_a_newer(local, site):
    api = Api(site, [{**row(1, 99_000), "rent": 850}, *rows(9, start=2), {**row(1), "rent": 900}])
    local.define(**api.source(track_changes=True, updated="updated_at", since={"param": "since"}))
    assert (local.run().changed, local.records()[0]["rent"]) == (0, 850)


def test_adding_a_field_to_pick_is_no_change(local, site):
    for token, fields in (("a", {"rent": "b"}), ("b", {"rent": "b", "rooms": "i"})):
        card = f'<li id="1" data-token="{token}"><b>900</b><i>2</i>'.encode()
        local.collect(site, card, fields=fields, **(TRACKED | HTML))
    assert diffs(local) == []
