"""The six guarantees of docs/guarantees.md, each on every store."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from collector import Candidate, Page
from collector.alerts import judging
from collector.alerts.channels.ntfy import NtfyChannel
from collector.app.erase import purge_listings, purge_source
from collector.model.errors import StoreError
from collector.outbox import dispatcher
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from tests.faults.stores import Struck
from tests.support.alerts import FACTS, Portal, Receiver, a_flat, poll, set_alerts, standing, watch
from tests.support.queue import MemoryQueue
from tests.support.shell import wait_for
from tests.support.site import Reply

DOWN = Reply(b"down", 503)


@pytest.fixture(autouse=True)
def no_gaps(monkeypatch):
    monkeypatch.setattr(NtfyChannel, "gap", 0.0)


@pytest.fixture
def portal(site):
    portal = Portal(site, "acme")
    portal.put(1, 2)
    return portal


@pytest.fixture
def rival(site):
    rival = Portal(site, "rival")
    rival.put(1)
    return rival


@pytest.fixture
def hook(other_site):
    return Receiver(other_site)


@pytest.fixture
def phone(other_site):
    return Receiver(other_site, "/topic", "ntfy")


# 1. In time


def test_the_tick_that_stores_an_event_sends_its_changes_line(world, portal, hook):
    watch(world, portal, to=[hook], price={"max": 1200})
    portal.put(3), portal.put(4, price=1300), portal.put(1, price=900), portal.put(2, price=1100)
    summary = poll(world)
    assert sorted(hook.told) == [("new", "3"), ("price_cut", "1")]
    cut = next(body for body in hook.bodies if body["reason"] == "price_cut")
    assert cut["alert"] == "cheap"
    assert (cut["event"]["previous_facts"]["price"], cut["event"]["facts"]["price"]) == (1000, 900)
    assert cut["event"].items() >= world.events()[1].items()
    assert [(x["kind"], x["done"]) for x in summary.as_json()["follow_ups"]] == [("channel", 2)]
    assert [slot.source_id for slot in world.store.states.schedule()] == ["acme"]


def test_a_source_that_tracks_nothing_has_alerts_too(world, portal, hook):
    watch(world, portal, to=[hook], source_keys={"track_changes": False})
    portal.put(3), portal.put(1, price=900)
    (report,) = poll(world).sources
    assert (hook.told, report.new, report.duplicate) == ([("new", "3")], 1, 2)


def with_pages(world, portal, site, hook, page, **keys):
    portal.link, portal.rows = f"{site.url}/flat/", {}
    for number in (3, 4):
        site.serve(f"/flat/{number}", lambda request: page(request.path))
    watch(world, portal, to=[hook], source_keys={"detail": {"facts": {"description": "p"}}}, **keys)
    portal.put(3, 4)


def test_an_alert_waits_for_the_detail_page_and_filters_on_it(world, portal, site, hook):
    def page(path):
        time.sleep(0.1)
        text = "Nur Tausch" if path.endswith("4") else "Sunny"
        return Reply(
            f"<html><body><p>{text}</p></body></html>".encode(), headers={"Content-Type": "text/html"}
        )

    with_pages(world, portal, site, hook, page, exclude=["tausch"])
    poll(world)
    assert [body["event"]["facts"]["description"] for body in hook.bodies] == ["Sunny"]


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_an_alert_goes_without_a_detail_page_that_does_not_come(
    world, portal, site, hook, trouble, monkeypatch
):
    def page(path):
        wait_for(lambda: trouble == "fails" or len(hook.taken) == 2)
        return Reply(b"", 404)

    if trouble == "hangs":
        monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0.05)
        monkeypatch.setattr(judging, "_PATIENCE_WITH_A_PAGE", timedelta(0))
    with_pages(world, portal, site, hook, page)
    poll(world)
    assert sorted(hook.told) == [("new", "3"), ("new", "4")]


def test_a_long_run_does_not_keep_what_it_has_stored(world, hook, monkeypatch):
    monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0.05)

    def pages(cursor, context):
        yield Page(candidates=[Candidate(id=int(bool(cursor)), raw=a_flat(int(bool(cursor))))], cursor="on")
        wait_for(lambda: not cursor or hook.taken, 20)

    world.script(pages, facts=FACTS, full_every="never")
    set_alerts(world, cheap={"to": [hook.entry]})
    poll(world)
    assert (poll(world).status, hook.told) == ("success", [("new", "1")])


# 2. None lost


def test_a_failed_send_is_retried_within_a_minute_then_less_often_for_three_days(world, portal, hook):
    watch(world, portal, to=[hook], source_keys={"every": "1w"})
    portal.put(3)
    hook.trouble = DOWN
    summary, began, waits = poll(world), world.now(), []
    assert (summary.status, summary.follow_ups[0].waiting) == ("success", 1)
    world.tick()
    assert hook.tries == 1
    for _ in range(4):
        waits.append((standing(world).next_try_at - world.now()).total_seconds())
        world.wait(seconds=waits[-1] + 1)
        world.tick()
    assert (hook.tries, waits[0] < 60, waits[3] > 2 * waits[0]) == (5, True, True)
    world.wait(weeks=1)  # asleep, which is no time of trying
    while (gone := standing(world)).waiting and gone.waiting[0].tried_seconds < 71 * 3600:
        world.tick()
        world.wait(hours=1)
    assert (standing(world).as_json()["waiting"], standing(world).raises_the_alarm(world.now())) == (1, False)
    for _ in range(2):
        world.wait(hours=1)
        world.tick()
    gone = standing(world)
    assert (gone.as_json()["given_up"], gone.raises_the_alarm(world.now()), (world.now() - began).days) == (
        1,
        True,
        10,
    )
    assert (gone.last_error, gone.next_try_at) == ("503 Service Unavailable: down", None)


@pytest.mark.parametrize("tick", [{}, {"only": ["acme"]}, {"force": True}])
def test_any_later_tick_sends_what_an_outage_held_back(world, portal, hook, tick):
    watch(world, portal, to=[hook])
    portal.put(3, 4, 5, 6)
    hook.trouble = DOWN
    poll(world)
    assert hook.tries == 2
    hook.trouble = None
    world.wait(seconds=20)
    world.tick(**tick)
    assert hook.told == [("new", number) for number in "3456"]


def dying_at(world, is_fatal):
    """A runtime whose store stops answering just after the first call that `is_fatal`."""
    dead = threading.Event()

    def strike(call):
        if dead.is_set():
            raise StoreError("crashed")
        result = call()
        if is_fatal():
            dead.set()
        return result

    parts = {
        name: Struck(getattr(world.store, name), strike)
        for name in ("states", "entries", "listings", "archive")
    }
    return replace(world.runtime, store=replace(world.store, **parts))


def test_a_crash_just_after_the_write_loses_nothing(world, portal, hook):
    watch(world, portal, to=[hook], source_keys={"every": "1w"})
    portal.put(3)
    Tick(dying_at(world, lambda: "3" in world.ids()), Budget(), force=True).run("test")
    assert hook.told == []
    world.wait(minutes=16)
    world.tick()
    assert hook.told == [("new", "3")]
    assert [slot.source_id for slot in world.store.states.schedule()] == ["acme"]


def test_a_runner_that_wakes_after_its_lease_writes_and_dies_loses_nothing(world, portal, hook):
    watch(world, portal, to=[hook], source_keys={"every": "1w"})
    portal.put(3)
    runtime = dying_at(world, lambda: "3" in world.ids())
    add = runtime.store.listings.add

    def after_a_long_sleep(*arguments):
        del portal.rows[3]  # so that no other runner stores it
        for _ in range(3):
            world.wait(hours=2)
            poll(world)
        return add(*arguments)

    runtime.store.listings.add = after_a_long_sleep
    Tick(runtime, Budget(), force=True).run("test")
    world.wait(hours=1)
    world.tick()
    assert hook.told == [("new", "3")]


def test_what_a_stop_cuts_off_is_sent_by_the_next_tick(world, portal, hook):
    watch(world, portal, to=[hook])
    portal.put(3, 4, 5)
    budget = Budget()
    hook.trouble = lambda request: budget.deadline.cancel()
    world.tick(budget=budget, force=True)
    assert hook.told == [("new", "3")]
    world.tick()
    assert hook.told == [("new", number) for number in "345"]


def test_mending_a_channel_sends_what_waited_for_it(world, portal, hook, other_site):
    watch(world, portal, to=[hook])
    portal.put(3)
    hook.trouble = Reply(b"", 429, {"Retry-After": "3600"})
    poll(world)
    mended = Receiver(other_site, "/mended")
    set_alerts(world, cheap={"to": [mended.entry]})
    world.tick()
    assert (hook.tries, mended.told) == (1, [("new", "3")])


def test_a_message_that_a_channel_chokes_on_keeps_no_other_back(local, portal, hook):
    watch(local, portal, to=[hook])
    portal.put(3, 4, 5)
    hook.trouble = lambda request: b"Flat 5" not in request.body and DOWN
    poll(local)
    for _ in range(3):
        local.wait(hours=1)
        local.tick()
    assert (hook.told, standing(local).as_json()["waiting"]) == ([("new", "5")], 2)


def test_with_a_queue_workers_send_and_retry(world, portal, hook):
    world.stop_the_clock(
        datetime(2026, 3, 1, tzinfo=UTC)
    )  # at some times, a tick would send the next slot too
    watch(world, portal, to=[hook])
    portal.put(3)
    queue, hook.trouble = MemoryQueue(world.now), DOWN
    for minutes in (31, 1):
        world.wait(minutes=minutes)
        world.dispatch(queue), world.dispatch(queue)
        (task,) = queue.take_all()
        world.work(task)
        hook.trouble = None
    assert (hook.tries, hook.told) == (2, [("new", "3")])


def test_a_scheduler_that_hands_sources_off_sends_the_alerts_itself(local, portal, hook):
    watch(local, portal, to=[hook])
    portal.put(3)
    queue, hook.trouble = MemoryQueue(local.now), DOWN
    poll(local)
    hook.trouble = None
    local.wait(hours=2)
    summary = local.dispatch(queue, hands_off=True)
    assert ({task.url_id for task in queue.take_all()}, hook.told) == ({"acme"}, [("new", "3")])
    assert [(report.kind, report.done) for report in summary.follow_ups] == [("channel", 1)]


# 3. None twice


def test_ticks_that_run_at_once_send_each_event_once(either, portal, rival, hook):
    watch(either, portal, rival, to=[hook])
    for first in (10, 20, 30):
        portal.put(*range(first, first + 4)), rival.put(*range(first + 2, first + 6))
        either.wait(seconds=1)
        ticks = [{"only": ["acme"]}, {"only": ["rival"]}, {}, {}]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda tick: either.tick(force=True, **tick), ticks))
    assert sorted(hook.told) == [("new", str(first + n)) for first in (10, 20, 30) for n in range(6)]


def test_a_tick_leaves_alone_a_message_that_another_is_sending(world, portal, hook):
    watch(world, portal, to=[hook])
    portal.put(3)

    def meanwhile(request):
        hook.trouble = None
        portal.put(4)
        poll(world)

    hook.trouble = meanwhile
    poll(world)
    assert hook.told == [("new", "3"), ("new", "4")]


def test_a_message_goes_in_its_tick_though_another_let_go_of_the_channel_only_just(
    world, portal, hook, monkeypatch
):
    watch(world, portal, to=[hook])
    portal.put(3)
    take, refused = dispatcher.Turn.take, []

    def held_until_woken(turn, handler):
        if turn.follow_up.kind == "channel" and not refused:
            refused.append(turn)
            raise dispatcher.NotFree
        take(turn, handler)

    monkeypatch.setattr(dispatcher.Turn, "take", held_until_woken)
    poll(world)
    assert (len(refused), hook.told) == (1, [("new", "3")])


def test_a_crash_between_a_send_and_its_record_repeats_only_that_with_the_same_id(world, portal, hook):
    watch(world, portal, to=[hook])
    portal.put(3, 4, 5)
    runtime = dying_at(world, lambda: False)
    put = runtime.store.entries.put

    def unless_two_were_sent(*arguments):
        if len(hook.taken) == 2:
            raise StoreError("crashed")
        return put(*arguments)

    runtime.store.entries.put = unless_two_were_sent
    Tick(runtime, Budget(), force=True).run("test")
    world.wait(minutes=16)
    world.tick()
    ids = [request.headers["webhook-id"] for request in hook.taken]
    assert ([number for _, number in hook.told], ids[1], len(set(ids))) == (list("3445"), ids[2], 3)


# 4. No flood


def test_a_first_pass_is_silent_however_many_runs_it_takes(world, hook):
    def pages(cursor, context):
        for number in range(int(cursor or 0), 3 + bool(cursor == "3")):
            yield Page(candidates=[Candidate(id=number, raw=a_flat(number))], cursor=str(number + 1))

    world.script(pages, facts=FACTS, full_every="never")
    set_alerts(world, cheap={"to": [hook.entry]})
    assert world.run_pages(1).outcome == "unfinished"
    poll(world)
    assert (len(world.ids()), hook.told) == (3, [])
    poll(world)
    assert hook.told == [("new", "3")]


def test_nothing_from_before_an_alert_was_made_or_enabled_is_sent(world, portal, hook):
    world.define("acme", **portal.keys)
    poll(world), portal.put(3), poll(world)
    for number, enabled in ((4, True), (5, False), (6, True)):
        set_alerts(world, cheap={"to": [hook.entry], "enabled": enabled})
        portal.put(number), poll(world)
    assert hook.told == [("new", "4"), ("new", "6")]


def test_after_an_edit_or_a_reset_new_flats_are_sent_and_after_a_purge_none(world, portal, hook):
    watch(world, portal, to=[hook])
    world.define("acme", **portal.keys, params={"wider": "1"})
    portal.put(3), poll(world)
    world.reset()
    portal.put(4), poll(world)
    assert [body["event"]["backfill"] for body in hook.bodies] == [False, False]
    purge_source(world.store, "acme", world.now)
    poll(world)
    portal.put(5), poll(world)
    assert hook.told == [("new", "3"), ("new", "4"), ("new", "5")]


def test_more_than_ten_at_once_are_a_digest_for_people(world, portal, rival, hook, phone):
    watch(world, portal, rival, to=[hook, phone])
    portal.put(*range(10, 20)), poll(world)
    assert len(phone.taken) == 10
    portal.put(*range(20, 26)), rival.put(*range(26, 31)), poll(world)
    (digest,) = phone.taken[10:]
    assert [number for number in range(20, 31) if b"Flat %d" % number not in digest.body] == []
    assert (len(hook.taken), standing(world, number=1).as_json()["sent"]) == (21, 21)


def test_a_long_pass_cannot_flood_a_few_at_a_time(local, phone, monkeypatch):
    monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0.05)

    def pages(cursor, context):
        for first, sent in ((10, 6), (20, 7), (30, 8)) if cursor else ():
            yield Page(
                candidates=[Candidate(id=n, raw=a_flat(n)) for n in range(first, first + 6)], cursor="on"
            )
            wait_for(lambda sent=sent: len(phone.taken) >= sent, 20)
        yield Page(cursor="on")

    local.script(pages, facts=FACTS, full_every="never")
    set_alerts(local, cheap={"to": [phone.entry]})
    poll(local), poll(local)
    assert (len(phone.taken), standing(local).as_json()["sent"]) == (8, 18)


def test_hundreds_at_once_are_still_one_digest(local, portal, phone):
    watch(local, portal, to=[phone])
    portal.put(*range(10, 460)), poll(local)
    assert (len(phone.taken), standing(local).as_json()["sent"]) == (5, 450)


# 5. One flat, one message


@pytest.mark.parametrize("together", [True, False])
def test_a_flat_on_two_portals_is_one_message_and_so_is_each_cut(world, portal, rival, hook, together):
    watch(world, portal, rival, to=[hook])
    for price, order in ((1000, 1), (950, -1), (1000, 1), (950, 1), (900, -1)):
        for each in [portal, rival][::order]:
            each.put(7, price=price)
            together or poll(world)
        together and poll(world)
    told = [(body["reason"], body["event"]["facts"]["price"]) for body in hook.bodies]
    assert told == [("new", 1000), ("price_cut", 950), ("price_cut", 900)]


def test_a_listing_in_two_searches_is_one_message_though_nothing_is_known_of_it(world, site, hook):
    searches = [Portal(site, name, host="portal") for name in ("north", "cheap")]
    watch(world, *searches, to=[hook], source_keys={"facts": {"title": "absent"}})
    for search in searches:
        search.put(3)
    poll(world)
    assert hook.told == [("new", "3")]


def test_a_cut_into_range_is_sent_once(world, portal, rival, hook):
    watch(world, portal, rival, to=[hook], price={"max": 950})
    portal.put(1, price=940), poll(world)
    rival.put(1, price=940), poll(world)
    assert hook.told == [("price_cut", "1")]


def test_a_message_stands_for_one_of_two_twin_flats_and_for_no_lower_price(local, portal, rival, hook):
    watch(local, portal, rival, to=[hook])
    portal.put(7, 8), poll(local)
    rival.put(7, item_id="left"), rival.put(7, item_id="right"), rival.put(8, price=985), poll(local)
    assert hook.told[2:] == [("new", "right"), ("new", "8")]


def test_a_message_stands_for_the_likest_flat_and_not_for_its_neighbour(local, portal, rival, hook):
    watch(local, portal, rival, to=[hook], source_keys={"facts": FACTS | {"description": "text"}})
    text = "Quiet and sunny, with a balcony over the yard and old floorboards."
    portal.put(7, text=text), poll(local)
    rival.put(7, item_id="a-neighbour", text="Newly painted, near the tram, and free from the summer.")
    rival.put(7, item_id="itself", text=text), poll(local)
    assert hook.told == [("new", "7"), ("new", "a-neighbour")]


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_cut_that_comes_with_a_second_advert_is_told_as_a_cut(local, portal, rival, hook, is_swapped):
    first, second = (rival, portal) if is_swapped else (portal, rival)
    watch(local, portal, rival, to=[hook])
    first.put(7), poll(local)
    first.put(7, price=900), second.put(7, price=900), poll(local)
    assert hook.told == [("new", "7"), ("price_cut", "7")]


# 6. Apart, and cheap


def test_a_channel_that_hangs_holds_up_no_other_and_no_source(world, portal, hook, phone):
    watch(world, portal, to=[hook, phone])

    def hang(request):
        wait_for(lambda: phone.taken, 20)
        if len(phone.taken) == 1:
            portal.put(4), poll(world)
        return DOWN

    hook.trouble = hang
    portal.put(3)
    assert (poll(world).status, len(phone.taken), hook.taken) == ("success", 2, [])


def test_a_rate_limit_is_kept_whatever_comes_and_is_that_channels_alone(world, portal, hook, phone):
    watch(world, portal, to=[hook, phone])
    hook.trouble = Reply(b"", 429, {"Retry-After": "600"})
    portal.put(3), poll(world)
    hook.trouble = None
    world.wait(minutes=9)
    portal.put(4), poll(world)
    assert (hook.tries, len(phone.taken)) == (1, 2)
    world.wait(minutes=1)
    world.tick()
    assert hook.told == [("new", "3"), ("new", "4")]


def test_a_short_wait_is_waited_out_in_the_tick(local, portal, hook):
    watch(local, portal, to=[hook])
    hook.trouble = lambda request: hook.tries == 1 and Reply(b"", 429, {"Retry-After": "1"})
    portal.put(3), poll(local)
    assert hook.told == [("new", "3")]


def calls_of(world, **options):
    calls = []

    class Counted:
        def __init__(self, part):
            self._part = part

        def __getattr__(self, name):
            calls.append(name)
            return getattr(self._part, name)

    names = ("sources", "states", "journals", "inventories", "entries", "listings", "archive")
    store = replace(world.store, **{name: Counted(getattr(world.store, name)) for name in names})
    world.wait(seconds=1)
    Tick(replace(world.runtime, store=store), Budget(), **options).run("test")
    return sorted(calls)


def test_an_idle_tick_and_a_poll_with_no_news_cost_what_they_did(world, portal, hook):
    world.define("acme", **portal.keys)
    poll(world)
    before = calls_of(world), calls_of(world, force=True)
    set_alerts(world, cheap={"to": [hook.entry]})
    portal.put(3), poll(world)
    assert (len(hook.taken), (calls_of(world), calls_of(world, force=True))) == (1, before)


# Health, and purging


def test_health_tells_once_of_each_turn(world, portal, hook):
    watch(world, portal, to=[hook], on=["health"])
    for status in (200, 403, 200, 403, 403, 403, 403, 200, 200, 403, 403, 403):
        portal.status = status
        portal.put(status), poll(world)
    assert [body["source"]["health"] for body in hook.bodies] == ["failing", "healthy", "failing"]
    assert hook.bodies[2] == {"alert": "cheap", "reason": "health", "source": world.status().as_json()}


def test_a_second_health_alert_learns_of_a_source_that_is_failing_already(local, portal, hook, other_site):
    portal.status, second = 403, Receiver(other_site, "/second")
    watch(local, portal, to=[hook], on=["health"]), poll(local), poll(local)
    set_alerts(
        local, cheap={"to": [hook.entry], "on": ["health"]}, too={"to": [second.entry], "on": "health"}
    )
    local.tick()
    assert (len(hook.taken), len(second.taken)) == (1, 1)


def test_removals_returns_and_edits_are_sent_if_asked_for(local, portal, hook):
    portal.put(*range(3, 12))
    watch(
        local, portal, to=[hook], on=["removed", "relisted", "changed"], source_keys={"track_removals": True}
    )
    del portal.rows[1]
    portal.put(2, price=900), portal.put(20), poll(local), poll(local)
    portal.put(1), poll(local)
    assert hook.told == [("changed", "2"), ("removed", "1"), ("relisted", "1")]


def test_purge_erases_what_waits(world, portal, hook):
    watch(world, portal, to=[hook])
    hook.trouble = DOWN
    portal.put(3, 4), poll(world)
    purge_listings(world.store, "acme", ["3"])
    assert [item.key for item in standing(world).waiting] == ["4"]
    hook.trouble = None
    world.wait(minutes=1)
    world.tick()
    assert hook.told == [("new", "4")]


def test_a_channel_that_is_gone_for_good_is_given_up_at_once(local, portal, hook):
    watch(local, portal, to=[hook])
    hook.trouble = Reply(b"", 410)
    portal.put(3)
    assert json.loads(json.dumps(poll(local).as_json()))["follow_ups"][0]["given_up"] == 1
    local.wait(hours=25)
    local.tick()
    assert (hook.tries, standing(local).raises_the_alarm(local.now())) == (1, False)
