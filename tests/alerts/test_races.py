"""What comes between two of a turn's calls to the store: a write, a page, an edit, a purge or a copy."""

import itertools
from contextlib import closing

import pytest
from msgspec.structs import replace

from collector.alerts.judging import _Judge
from collector.alerts.memory import SentMemory
from collector.app.copy.transfer import Transfer
from collector.collect.removals import links, sweep
from collector.model.errors import StoreError
from collector.model.followup import ALERTS
from collector.outbox import dispatcher
from collector.outbox.dispatcher import Turn
from collector.outbox.items import waiting_items
from collector.stores.local.store import open_local_store
from tests.details.portal import kept
from tests.faults.stores import Strike, struck
from tests.support.alerts import Portal, Receiver, poll, set_alerts, watch
from tests.support.search import Search, web_page
from tests.support.shell import wait_for
from tests.support.site import Reply, in_turn
from tests.support.world import World

DOWN = Reply(b"", 503)


@pytest.fixture
def portal(site):
    portal = Portal(site, "acme")
    portal.put(1)
    return portal


@pytest.fixture
def hook(other_site):
    return Receiver(other_site)


@pytest.fixture
def before(monkeypatch):
    """Has something happen just before the next call of a method."""

    def before(owner, name, happen):
        method = getattr(owner, name)

        def interrupted(*arguments, **options):
            monkeypatch.setattr(owner, name, method)
            happen()
            return method(*arguments, **options)

        monkeypatch.setattr(owner, name, interrupted)

    return before


def test_a_cut_that_is_looked_at_before_it_is_written_is_sent_in_its_tick(
    local, portal, hook, before, monkeypatch
):
    watch(local, portal, to=[hook])
    monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0)

    def is_put_off():
        return any(item.due_at for _, item in waiting_items(local.store, ALERTS).scan())

    before(local.store.listings, "supersede", lambda: wait_for(is_put_off))
    portal.put(1, price=900), poll(local)
    assert hook.told == [("price_cut", "1")]


def test_a_page_that_arrives_while_its_event_is_judged_is_read(local, portal, site, hook, before):
    portal.link = f"{site.url}/flat/"
    site.serve("/flat/2", Reply(status=404))
    watch(local, portal, to=[hook], source_keys={"detail": True}, exclude=["tausch"], on=["new"])
    portal.put(2), poll(local)
    portal.put(2, rooms=3), poll(local)

    def the_page_arrives():
        site.serve("/flat/2", web_page("Nur Tausch"))
        local.wait(minutes=6), local.tick(only=["acme"])

    before(_Judge, "_wait", the_page_arrives)
    set_alerts(local, cheap={"to": [hook.entry], "exclude": ["tausch"], "on": ["new"]})
    items = waiting_items(local.store, ALERTS)
    items.put({key: replace(item, waits={}) for key, item in items.scan()})
    local.wait(seconds=20), local.tick(), local.wait(hours=1), local.tick()
    assert (len(kept(local.store)["2"]), hook.told, list(items.scan())) == (1, [], [])


def test_an_alert_that_is_enabled_as_its_channel_is_parked_still_retries(local, portal, hook, before):
    watch(local, portal, to=[hook], source_keys={"every": "1w"})
    hook.trouble = DOWN
    portal.put(2), poll(local)
    set_alerts(local, cheap={"to": [hook.entry], "enabled": False})
    before(Turn, "park", lambda: set_alerts(local, cheap={"to": [hook.entry]}))
    local.wait(minutes=1), local.tick()
    hook.trouble = None
    local.wait(hours=1), local.tick()
    assert hook.told == [("new", "2")]


def test_a_mended_channel_is_tried_at_once_whenever_a_tick_comes(local, portal, hook, other_site, tmp_path):
    mended = Receiver(other_site, "/mended")
    for at in itertools.count():
        with closing(open_local_store(tmp_path / str(at))) as store:
            world, hook.trouble = World(store), Reply(b"", 429, {"Retry-After": "3600"})
            portal.rows, mended.taken = {}, []
            watch(world, portal, to=[hook], source_keys={"every": "1w"})
            portal.put(2), poll(world)
            editor = World(
                struck(store, None, strike := Strike("wakes late", at, cut_short=None, overtake=world.tick))
            )
            editor.now = world.now
            set_alerts(editor, cheap={"to": [mended.entry]})
            world.tick()
        assert mended.told == [("new", "2")]
        if not strike.has_struck:
            break


def test_a_memory_that_a_crash_left_half_saved_still_covers_a_flat(local, portal, site, hook, monkeypatch):
    watch(local, portal, rival := Portal(site, "rival"), to=[hook])
    portal.put(7), poll(local)
    add, save = SentMemory.add, SentMemory.save

    def crash(memory):
        save(memory)
        raise StoreError("crashed")

    with monkeypatch.context() as patch:
        patch.setattr(SentMemory, "add", lambda memory, told, keys: add(memory, told, keys[1:]))
        patch.setattr(SentMemory, "save", crash)
        rival.put(7), poll(local)
    poll(local)
    assert (hook.told, list(waiting_items(local.store, ALERTS).scan())) == ([("new", "7")], [])


def test_a_flat_that_leaves_the_results_again_as_its_link_check_ends_is_still_removed(
    local, site, hunt, before
):
    hunter = hunt(local, search := Search(site, 8, cap=6), {"every": "1w"})
    last = search.flats[5]
    search.add(), hunter.poll()
    search.flats.remove(last), search.flats.insert(1, last), hunter.poll()
    before(links, "_end", lambda: (search.let(last), hunter.poll()))
    local.wait(hours=7), local.tick(), hunter.poll(hours=7)
    assert ("removed", last.number) in hunter.events


def test_a_purge_beside_a_turn_asks_to_be_repeated(shell, portal, hook, before, tmp_path):
    with closing(open_local_store(tmp_path / ".collector")) as store:
        world, purges = World(store), []
        watch(world, portal, to=[hook])
        before(SentMemory, "save", lambda: purges.append(shell("purge", "acme", "2")))
        portal.put(2), poll(world)
        assert ("Purge again" in purges[0].err, shell("purge", "acme", "2").code, hook.told) == (True, 0, [])
        assert not [key for prefix in ("sent/", "waiting/") for key, _ in store.entries.scan(prefix)]


@pytest.mark.parametrize("runs", ["origin", "target"])
@pytest.mark.integration
def test_a_copy_loses_no_page_or_message_to_a_tick_at_any_call(site, hook, tmp_path, runs):
    """The origin's tick fetches the page that an event waits for, and cannot send the message."""
    for at in itertools.count(step=2):
        with (
            closing(open_local_store(tmp_path / f"{at}-from")) as here,
            closing(open_local_store(tmp_path / f"{at}-to")) as there,
        ):
            origin, target, portal = World(here), World(there), Portal(site, "acme")
            portal.link, hook.taken, hook.trouble = f"{site.url}/flat/", [], DOWN
            site.serve("/flat/2", in_turn(Reply(status=404), web_page("Balkon")))
            keys = {"detail": True, "every": "1w"}
            watch(origin, portal, to=[hook], source_keys=keys, include=["balkon"], unknown="skip")
            portal.put(2), poll(origin)
            origin.wait(minutes=1), target.wait(minutes=2)
            meanwhile = origin.tick if runs == "origin" else lambda: (portal.put(3), poll(target))  # noqa: B023
            strike = Strike("wakes late", at, cut_short=None, overtake=meanwhile)
            Transfer(struck(here, None, strike), struck(there, None, strike), "there", origin.now).run()
            hook.trouble = None
            for _ in range(2):
                target.wait(hours=1), poll(target)
            assert (hook.told, len(kept(there)["2"])) == ([("new", "2")], 1), at
        if not strike.has_struck:
            break


def test_a_slow_read_of_what_is_out_of_view_holds_up_no_other_source(local, site, hunt, before):
    hunter = hunt(local, search := Search(site, 6, cap=6))
    local.define("other", **hunter.keys)
    search.add(), hunter.poll()
    search.add()
    reports = []
    before(sweep, "out_of_view", lambda: reports.append(local.run("other", seconds=4)))
    local.run()
    assert reports[0].outcome == "ok"
