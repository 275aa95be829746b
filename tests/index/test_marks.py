"""Marks: shared without loss, copied, purged, and heeded by alerts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from collector.app.copy.transfer import Transfer
from collector.app.erase import purge, reset
from collector.app.flats import flat_of
from collector.app.index.file import Index
from collector.app.marks import MarkConflict, change_mark
from collector.model.errors import ConfigError
from collector.model.times import utc_now
from collector.stores.local.store import open_local_store
from collector.stores.marks import Mark, all_marks
from tests.index.conftest import Town
from tests.support.alerts import Portal, Receiver, poll, watch
from tests.support.site import Reply


def mark(index, item_id, source="acme", seen=None, **wanted):
    index.refresh()
    return change_mark(index, source, str(item_id), seen or Mark(), Mark(**wanted))


def test_marks_filter_and_stay_with_a_flat_on_any_portal(any_town):
    town = any_town
    town.put(1), town.put(2), town.put(3)
    mark(town.index, 1, saved=True, stage="viewing"), mark(town.index, 2, hidden=True)
    town.put(2, "rival")
    assert town.ids(saved=True) == town.ids(stage="viewing") == {1}
    assert (town.ids(), town.page().total, town.ids(hidden=True), town.ids(sources=("rival",))) == (
        {1, 3},
        2,
        {2},
        set(),
    )
    mark(town.index, 2, "rival", Mark(hidden=True))
    assert town.ids() == {1, 2, 3}


def test_changes_to_other_fields_merge_and_a_conflict_tells_the_others_value(any_town):
    any_town.put(1), any_town.put(1, "rival")
    mark(any_town.index, 1, note="Call\r\nAnna ")
    both = Mark(note="Call\nAnna", saved=True)
    assert mark(any_town.index, 1, "rival", saved=True) == mark(any_town.index, 1, saved=True) == both
    with pytest.raises(MarkConflict) as conflict:
        mark(any_town.index, 1, "rival", note="Too dark", hidden=True)
    assert (conflict.value.fields, conflict.value.theirs, any_town.page().flats[0].mark) == (
        ["note"],
        both,
        both,
    )
    assert mark(any_town.index, 1, seen=Mark(note="Call\r\nAnna"), note="Called").note == "Called"


def test_of_notes_written_at_once_just_one_is_taken(town):
    town.put(1), town.put(1, "rival"), town.page()

    def write(note):
        with suppress(MarkConflict):
            return change_mark(town.index, "acme", "1", Mark(), Mark(note=note)).note

    with ThreadPoolExecutor(8) as pool:
        assert list(filter(None, pool.map(write, "abcdefgh"))) == [town.page().flats[0].mark.note]


def test_notes_of_listings_that_become_one_flat_are_both_kept(town):
    town.put(1), town.put(1, "rival", price=1200)
    mark(town.index, 1, note="Ours"), mark(town.index, 1, "rival", note="Theirs")
    town.put(1, "rival")
    assert [flat.mark.note for flat in town.page().flats] == ["Ours\n\nTheirs"]


def test_bad_marks_are_refused(town):
    town.put(1)
    for wanted in ({"note": "x" * 5001}, {"stage": "married"}):
        with pytest.raises(ConfigError):
            mark(town.index, 1, **wanted)
    with pytest.raises(ConfigError, match="no longer in the store"):
        mark(town.index, 2, saved=True)


def test_a_reset_keeps_marks_and_a_purge_erases_them(any_town):
    def marked():
        return sorted(x.key for _, x in all_marks(any_town.store.entries).scan())

    for number in (1, 2):
        any_town.put(number), mark(any_town.index, number, note="Ours")
    reset(any_town.store, "acme"), purge(any_town.store, "acme", ["1"])
    assert marked() == ["2"]
    purge(any_town.store, "acme", None)
    assert marked() == []


def test_copy_carries_marks_and_keeps_a_later_one(any_town, tmp_path):
    any_town.put(1), any_town.put(2), mark(any_town.index, 1, note="First")
    with closing(open_local_store(tmp_path / "target")) as store:
        Transfer(any_town.store, store, "target", utc_now).run()
        target = Town(store)
        target.index.clock = lambda: utc_now() + timedelta(seconds=1)
        mark(target.index, 1, seen=Mark(note="First"), note="Later"), mark(any_town.index, 2, saved=True)
        Transfer(any_town.store, store, "target", utc_now).run()
        assert target.ids(saved=True) == {2}
        assert flat_of(target.index, "acme", "1").mark.note == "Later"


def test_a_hidden_flat_sends_nothing_on_any_portal_even_one_that_shows_it_later(world, site):
    acme, rival, hook = Portal(site, "acme"), Portal(site, "rival"), Receiver(site)
    acme.put(1, 2), rival.put(9)
    watch(world, acme, rival, to=[hook])
    mark(index := Index(world.store, clock=world.now), 1, hidden=True)
    rival.put(1, 3), poll(world)
    rival.put(1, price=900), poll(world)
    acme.put(1, 2, price=800), poll(world)
    assert hook.told == [("new", "3"), ("price_cut", "2")]
    mark(index, 1, seen=Mark(hidden=True))
    acme.put(1, price=700), poll(world)
    assert hook.told[2:] == [("price_cut", "1")]


def test_a_message_that_waits_is_dropped_when_its_flat_is_hidden(local, site):
    acme, hook = Portal(site, "acme"), Receiver(site)
    acme.put(9), watch(local, acme, to=[hook])
    hook.trouble = Reply(b"", 503)
    acme.put(1, 2), poll(local)
    mark(Index(local.store, clock=local.now), 1, hidden=True)
    hook.trouble = None
    local.wait(hours=1), poll(local)
    assert hook.told == [("new", "2")]
