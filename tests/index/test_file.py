"""The index follows the store, can be lost at any time, and never outlives a purge."""

import gzip
import os
import random
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from benchmarks.city import city
from collector.app.copy.transfer import Transfer
from collector.app.erase import purge
from collector.app.flats import find_flats
from collector.app.index import file
from collector.app.index.file import Index, create, folder_for
from collector.app.index.filters import Filter
from collector.model.deadline import Deadline
from collector.model.times import utc_now
from collector.reading.flats import FlatIds
from collector.reading.history import Reading
from collector.stores import invalidations
from collector.stores.absences import OutOfView, entry_key, out_of_view
from collector.stores.invalidations import INDEX_FOLDER, invalidate, invalidations_since
from collector.stores.local.store import open_local_store
from tests.details.portal import Portal, flat_page
from tests.index.conftest import FACTS, Town
from tests.support.site import Reply
from tests.support.versions import minute, write


def bytes_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_it_follows_new_changed_let_and_out_of_view_listings(any_town):
    town = any_town
    town.put(1), town.put(2), town.put(3)
    assert town.ids() == {1, 2, 3}
    town.put(1, price=900), town.put(2, version={"type": "removed"}), town.put(4)
    absences = out_of_view(town.store.entries, "acme")
    absences.put({entry_key("3"): OutOfView("acme", "3", minute(1))})
    flats = {x.source_item_id: (x.facts.price, x.first_price, x.out_of_view_since) for x in town.page().flats}
    assert flats == {"1": (900, 1000, None), "3": (1000, 1000, minute(1)), "4": (1000, 1000, None)}
    absences.delete([entry_key("3")])
    assert [x.source_item_id for x in town.page(include_let=True).flats if x.out_of_view_since] == ["2"]


def test_it_reads_only_what_has_changed(town, monkeypatch):
    for number in range(30):
        town.put(number)
    town.page(), town.put(7, price=900), town.define("rival", country="AT")
    read, heads = [], town.store.listings.heads
    monkeypatch.setattr(town.store.listings, "heads", lambda *x: read.extend(x[1]) or heads(*x))
    town.page(), town.page()
    assert read == ["7"]


def test_a_version_that_is_committed_long_after_its_date_is_found(town):
    town.page(), town.put(1, at=utc_now() - timedelta(hours=8))
    town.index.clock = lambda: utc_now() + timedelta(hours=2)
    assert town.ids() == {1}


def test_a_detail_page_that_comes_later_is_read(local, site):
    portal, index = Portal(site), Index(local.store)
    portal.offer(1, Reply(b"", 503))
    local.define(**portal.source()), local.run(), index.refresh()
    assert [flat.facts.price for flat in find_flats(index).flats] == [None]
    portal.offer(1, flat_page(text="With a sauna"))
    local.wait(hours=2), local.tick(), index.refresh()
    assert [flat.facts.price for flat in find_flats(index, Filter(search="sauna")).flats] == [1200]


def test_edited_facts_and_a_new_release_rebuild_it(town, monkeypatch):
    town.put(1, size=70), town.page()
    town.define("acme", facts=FACTS | {"area": "size"})
    assert town.page().flats[0].facts.area == 70
    (before,) = folder_for(town.store).glob("*.sqlite")
    monkeypatch.setattr(file, "VERSION", "99")
    assert (town.ids(), before.exists()) == ({1}, False)


def test_a_source_whose_facts_cannot_be_read_hides_no_other(town):
    town.put(1), town.define("rival", facts={"prize": "x"})
    assert town.ids() == {1}


@pytest.mark.parametrize(
    "harm", [os.unlink, lambda x: x.write_bytes(b"x" * 9999), lambda x: shutil.rmtree(x.parent)]
)
def test_it_can_be_deleted_or_damaged(town, harm):
    town.put(1), town.page()
    harm(next(folder_for(town.store).glob("*.sqlite")))
    assert town.ids() == {1}
    shutil.rmtree(folder_for(town.store))
    assert find_flats(town.index).total == 1


def test_a_store_that_is_put_back_from_a_backup_shows_no_later_listing(local):
    town = Town(local.store)
    town.put(1, at=minute(1)), town.put(2), town.page()
    local.store.listings.erase("acme", "2")
    local.define(url="http://127.0.0.1/", id="id", country="DE", facts=FACTS)
    assert town.ids() == {1}


def test_a_build_is_cut_off_saved_and_resumed_elsewhere(any_town, tmp_path):
    for number in range(4):
        any_town.put(number), any_town.put(number, "rival")
    reports = []
    while True:
        index = Index(any_town.store, tmp_path / str(len(reports)))
        assert index.load() == bool(reports)
        if index.refresh(Deadline(0), reports.append).is_done:
            break
        index.save()
    assert {("reading", 4, 8), ("matching", 2, 8)} <= set(reports)
    assert [len(flat.links) for flat in find_flats(index).flats] == [2] * 4


def test_a_purge_takes_the_text_from_the_file_its_copy_and_another_machines(any_town, tmp_path):
    town, elsewhere = any_town, Index(any_town.store, tmp_path / "elsewhere")
    town.put(1, title="Zanzibar"), town.put(2)
    town.page(), elsewhere.refresh(), elsewhere.save()
    assert b"Zanzibar" in gzip.decompress(town.store.archive.get(f"{INDEX_FOLDER}/copy.gz"))
    assert b"Zanzibar" in bytes_in(folder_for(town.store))
    purge(town.store, "acme", ["1"])
    assert (bytes_in(folder_for(town.store)), town.store.archive.names(INDEX_FOLDER)) == (b"", [])
    assert [flat.source_item_id for flat in find_flats(elsewhere).flats] == ["2"]
    assert b"zanzibar" not in bytes_in(tmp_path / "elsewhere").lower()


def test_a_copy_that_is_saved_during_a_purge_is_deleted(town, tmp_path, monkeypatch):
    index, put = Index(town.store, tmp_path / "function"), town.store.archive.put
    town.put(1), index.refresh()

    def after_a_purge(key, data):
        monkeypatch.undo(), purge(town.store, "acme", ["1"]), put(key, data)

    monkeypatch.setattr(town.store.archive, "put", after_a_purge)
    index.save()
    assert town.store.archive.names(INDEX_FOLDER) == []


def test_it_is_private(any_town):
    any_town.page()
    assert [path.stat().st_mode & 0o077 for path in folder_for(any_town.store).glob("*.sqlite*")] == [0]


def test_a_store_that_cannot_be_written_still_lists(town, monkeypatch):
    def refuse(store, path):
        if folder_for(store) in path.parents:
            raise PermissionError
        create(store, path)

    town.put(1), monkeypatch.setattr(file, "create", refuse)
    with town.index:
        assert town.ids() == {1}
    assert not folder_for(town.store).exists()


def test_copy_leaves_it_behind_and_the_targets_own_sees_the_old_listings(town, tmp_path):
    town.put(1, at=minute(1)), town.page(), town.index.save()
    with closing(open_local_store(tmp_path / "target")) as store:
        target = Town(store)
        assert target.ids() == set()
        Transfer(town.store, store, "target", utc_now).run()
        assert (store.archive.names(INDEX_FOLDER), target.ids()) == ([], {1})


def test_threads_share_it_while_it_is_being_deleted(town):
    for number in range(20):
        town.put(number)

    def use(number):
        if number % 8 == 0:
            shutil.rmtree(folder_for(town.store), ignore_errors=True)
        return town.ids() == set(range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(1, 24)))


def test_old_invalidations_are_cleared_and_an_index_that_missed_them_reads_everything(town, monkeypatch):
    town.put(1), town.page()
    out_of_view(town.store.entries, "acme").put({entry_key("1"): OutOfView("acme", "1", minute(1))})
    later = utc_now() + timedelta(days=40)
    monkeypatch.setattr(invalidations, "utc_now", lambda: later)
    monkeypatch.setattr("collector.app.index.refresh.utc_now", lambda: later)
    for number in range(60):
        invalidate(town.store.entries, "rival", [str(number)])
    assert {x.source_id for _, x in invalidations_since(town.store.entries, minute(0))} == {"rival"}
    assert town.page().flats[0].out_of_view_since == minute(1)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", range(3))
def test_its_flats_are_those_of_export_however_the_listings_arrive(town, seed):
    dice, adverts = random.Random(seed), list(enumerate(city(200 + seed)))
    for portal in {advert.portal for _, advert in adverts}:
        town.define(portal, country="GB", facts=FACTS | {"agent": "agent", "bedrooms": "bedrooms"})
    dice.shuffle(adverts)
    for at, (number, advert) in enumerate(adverts):
        write(town.store, str(number), utc_now(), advert.record, advert.portal)
        number, advert = dice.choice(adverts[: at + 1])
        if (luck := dice.random()) < 0.15:
            write(town.store, str(number), utc_now(), advert.record | {"price": "£999 pcm"}, advert.portal)
        elif luck < 0.3:
            write(town.store, str(number), utc_now(), advert.record, advert.portal, type="removed")
            write(town.store, f"again-{at}", utc_now(), advert.record, advert.portal)
        if at % 40 == 0:
            town.index.refresh()
    reading, flats = Reading(town.store, town.store.sources.all()), defaultdict(set)
    flat_of = FlatIds(reading)
    for head in reading.heads():
        flats[flat_of(head)].add(head.source_item_id)
    town.index.refresh()
    found = find_flats(town.index, Filter(include_let=True), limit=999).flats
    assert sorted(sorted(x.source_item_id for x in flat.links) for flat in found) == sorted(
        map(sorted, flats.values())
    )
    assert len(found) < 200
    assert find_flats(town.index).total == sum(not flat.is_let for flat in found)
