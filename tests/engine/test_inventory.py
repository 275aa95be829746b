"""A poll looks up only the listings that the last poll did not find stored."""

import zlib

import pytest

from collector import Candidate, Page
from collector.app.erase import purge_listings
from collector.model.errors import StoreError
from tests.support.api import Api, rows


@pytest.fixture
def looked_up(world, monkeypatch):
    """The ids that the store was asked about or handed."""
    ids, listings = set(), world.store.listings
    add, heads = listings.add, listings.heads

    def noting_add(batch, deadline):
        ids.update(listing.source_item_id for listing in batch)
        return add(batch, deadline)

    def noting_heads(source_id, keys, deadline):
        ids.update(keys)
        return heads(source_id, keys, deadline)

    monkeypatch.setattr(listings, "add", noting_add)
    monkeypatch.setattr(listings, "heads", noting_heads)
    return ids


def polled(world, site, **options):
    api = Api(site, rows(31))
    api.spare = api.rows.pop()
    world.define(**api.source(**options))
    world.run()
    return api


@pytest.mark.parametrize("options", [{}, {"track_changes": True}, {"track_removals": True}])
def test_only_the_new_listing_is_looked_up(world, site, looked_up, options):
    api = polled(world, site, **options)
    looked_up.clear()
    api.rows.append(api.spare)
    report = world.run()
    assert (report.new, report.duplicate, looked_up) == (1, 30, {"31"})


def test_a_change_and_its_undoing_are_both_seen(world, site, looked_up):
    api = polled(world, site, track_changes=True)
    original = dict(api.rows[0])
    for row in ({**original, "rent": 1}, original):
        looked_up.clear()
        api.rows[0] = row
        assert (world.run().changed, looked_up) == (1, {"1"})


def test_a_change_that_is_undone_after_an_unfinished_run_is_seen(world, site, monkeypatch):
    api = polled(world, site, track_changes=True)
    original, api.rows[0] = api.rows[0], {**api.rows[0], "rent": 1}

    def fails(*_):
        raise StoreError("the table is gone")

    with monkeypatch.context() as patch:
        patch.setattr(world.store.inventories, "put", fails)
        world.run()
    api.rows[0] = original
    world.run()
    assert world.story(1) == ["new", "changed", "changed"]


def test_a_removed_listing_is_relisted(world, site):
    api = polled(world, site, track_removals=True)
    gone = api.rows.pop()
    world.run(), world.run()
    api.rows.append(gone)
    world.run()
    assert world.story(30) == ["new", "removed", "relisted"]


def test_a_purged_listing_leaves_no_id_and_is_collected_again(world, site):
    polled(world, site)
    purge_listings(world.store, "acme", ["7"])
    assert world.store.inventories.get("acme") == b""
    assert world.run().new == 1


def test_a_listing_that_the_source_erases_leaves_no_id(world):
    pages = [[*range(100, 130)], [*range(101, 130)], [*range(100, 130)]]

    def fetch_new(cursor, context):
        candidates = [Candidate(id=number, raw={}) for number in pages.pop(0)]
        yield Page(candidates=candidates, erase=[100] if len(pages) == 1 else [], cursor=None, last=True)

    world.script(fetch_new)
    world.run(), world.run()
    assert b'"100"' not in zlib.decompress(world.store.inventories.get("acme"))
    assert world.run().new == 1


@pytest.mark.parametrize("content", [b"", b"damaged", zlib.compress(b'["",{"31":""}]')])
def test_one_that_the_state_does_not_name_is_not_believed(world, site, content):
    api = polled(world, site)
    world.store.inventories.put("acme", content)
    api.rows.append(api.spare)
    assert world.run().new == 1


def test_a_full_pass_looks_everything_up(world, site, looked_up):
    polled(world, site, track_changes=True)
    looked_up.clear()
    world.wait(days=1, minutes=1)
    world.run()
    assert len(looked_up) == 30


def test_an_unchanged_source_writes_none(world, site, monkeypatch):
    polled(world, site)
    written = []
    monkeypatch.setattr(world.store.inventories, "put", lambda *arguments: written.append(arguments))
    assert (world.run().duplicate, written) == (30, [])
