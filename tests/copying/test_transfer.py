"""A copy: whole, safe to kill at any call, safe beside runners, and never a mix of two histories."""

import itertools
import random
import threading
from contextlib import suppress
from datetime import timedelta

import pytest
from msgspec.structs import replace

from collector.app.copy import histories, parallel, transfer
from collector.app.copy.transfer import Transfer
from collector.app.erase import purge_listings, purge_source
from collector.model.errors import ConfigError, StoreError
from collector.model.state import HostBooking, QueuedTask, QuotaCount
from collector.model.times import utc_now
from collector.state.rows import state_of, update
from collector.stores.aws.store import open_aws_store
from tests.conftest import new_stack
from tests.faults.stores import Strike, struck
from tests.stores.test_versions import IDS
from tests.support.versions import everything_in, minute, write
from tests.support.world import World


class Portal:
    def __init__(self, site):
        self.flats = dict.fromkeys(range(4), 900)
        url = site.serve("/", lambda request: [{"id": id, "rent": rent} for id, rent in self.flats.items()])
        self.keys = {"url": url, "id": "id", "track_changes": True, "track_removals": True}

    def collected_by(self, world):
        """Flat 0 has changed, and 3 is gone."""
        self.flats = dict.fromkeys(range(4), 900)
        world.define(**self.keys)
        world.run()
        self.flats = {0: 850, 1: 900, 2: 900}
        world.run()
        return world

    def is_matched_by(self, world):
        active = [record for record in world.records() if str(record["id"]) in world.active()]
        return {record["id"]: record["rent"] for record in active} == self.flats


@pytest.fixture
def portal(site):
    return Portal(site)


@pytest.fixture
def origin(new_world, portal):
    return portal.collected_by(new_world())


def copy(origin, target):
    return Transfer(
        getattr(origin, "store", origin), getattr(target, "store", target), "there", utc_now
    ).run()


def contents(store):
    files = {key: store.archive.get(key) for key, _ in store.archive.checksums() if "payloads/" not in key}
    states = {state.id: replace(state, revision="") for state in store.states.all()}
    return store.sources.all(), states, store.journals.all(), everything_in(store), files


def finds_nothing(world):
    report = world.run()
    return (report.outcome, report.new, report.changed, report.removed) == ("ok", 0, 0, 0)


def test_everything_goes_there_and_back(origin, world, new_world, monkeypatch):
    monkeypatch.setattr(histories, "_BATCH_VERSIONS", 3)
    origin.define("odd", url="http://127.0.0.1", id="id", enabled=False)
    for number, item_id in enumerate([*IDS, *["long"] * 7]):
        write(origin.store, item_id, minute(number), source_id="odd", fields=b"{}", diff=b"{}")
    write(origin.store, "7", minute(99), source_id="odd", raw=random.Random(1).randbytes(300_000))
    origin.store.states.swap("", HostBooking(id="#rate#host", revision="1", until=minute(1)))
    for key in ("rejects/acme/1.jsonl", "a-kind-to-come/x/y/z", "work/acme/memory"):
        origin.store.archive.put(key, key.encode())
    copy(origin, world), copy(world, back := new_world())
    assert contents(origin.store) == contents(world.store) == contents(back.store)
    assert [each.versions for each in copy(origin, world)] == [0, 0]
    assert finds_nothing(world)


def test_a_repeat_brings_only_what_is_new_and_clears_spent_working_files(origin, portal, either):
    world = either
    origin.store.archive.put("work/acme/old", b""), origin.store.archive.put("files/acme/note", b"1")
    copy(origin, world)
    portal.flats |= {0: 800, 3: 900, 9: 700}
    origin.define(**portal.keys, every="1h"), origin.run()
    origin.store.archive.delete("work/acme/old"), origin.store.archive.put("files/acme/note", b"2")
    assert [each.versions for each in copy(origin, world)] == [3]
    assert contents(world.store) == contents(origin.store)


def strikes(fault, during=lambda: None):
    """One for each call, for as long as they strike."""
    for number in itertools.count():
        yield (strike := Strike(fault, number, cut_short=None, overtake=during))
        if not strike.has_struck:
            assert number > 5
            return


def is_safe_to_kill(origin, target, variables, strike):
    with suppress(StoreError):
        copy(origin, struck(target.store, variables, strike))
    source = target.store.sources.get("acme")
    if source and source.enabled and target.state().next_run_at:
        assert everything_in(target.store) in (everything_in(origin.store), target.before)
    else:
        assert all(report.outcome == "skipped" for report in target.tick(force=True).sources)
    copy(origin, target)
    return contents(target.store) == contents(origin.store)


@pytest.mark.parametrize("is_a_repeat", [False, True])
def test_killed_at_any_call_it_is_never_run_half_done_and_a_repeat_ends_it(
    origin, portal, new_world, is_a_repeat
):
    copy(origin, earlier := new_world())
    portal.flats |= {0: 800, 9: 700}
    origin.run(), origin.store.archive.put("files/acme/note", b"1")
    for strike in strikes("crash after"):
        target = new_world()
        if is_a_repeat:
            copy(earlier, target)
        target.before = everything_in(target.store)
        assert is_safe_to_kill(origin, target, None, strike)


@pytest.mark.integration
@pytest.mark.parametrize("fault", ["crash after", "retried after a lost reply"])
def test_the_same_at_any_request_to_dynamodb(origin, dynamodb_local_variables, moto, monkeypatch, fault):
    for strike in strikes(fault):
        target = World(open_aws_store(variables := new_stack(moto, monkeypatch)))
        target.before = None
        assert is_safe_to_kill(origin, target, variables, strike)


@pytest.mark.parametrize(
    "meanwhile",
    [
        "a change that is undone",
        *(pytest.param(x, marks=pytest.mark.integration) for x in ("news", "a purge")),
    ],
)
def test_the_origin_may_be_written_at_any_call(portal, new_world, meanwhile):
    def write_the_origin():
        if meanwhile == "a purge":
            purge_source(origin.store, "acme", utc_now)
            return
        before, portal.flats = portal.flats, {0: 1, 1: 900, 7: 700}
        origin.run()
        portal.flats = portal.flats if meanwhile == "news" else before

    for strike in strikes("wakes late", write_the_origin):
        origin, target = portal.collected_by(new_world()), new_world()
        copy(struck(origin.store, None, strike), target)
        target.run()
        assert portal.is_matched_by(target)


def test_a_lease_and_a_task_stay_behind_and_a_damaged_state_starts_afresh(origin, new_world):
    later = utc_now() + timedelta(minutes=10)
    held = {"lease_token": "x", "lease_until": later, "task": QueuedTask(later), "status": "in_progress"}
    update(origin.store.states, origin.state(), lambda state: replace(state, **held))
    copy(origin, target := new_world())
    assert [getattr(target.state(), name) for name in held] == [None, None, QueuedTask(), "pending"]
    origin.store.states._database.write("UPDATE source_state SET state = '['", [])
    copy(origin, other := new_world())
    assert finds_nothing(target)
    assert finds_nothing(other)


def collects_for_itself(portal, origin, target):
    portal.collected_by(target)


def has_other_ids(portal, origin, target):
    portal.flats = {8: 1}
    target.define(**portal.keys), target.run()


def both_go_on(here, there):
    def fork(portal, origin, target):
        copy(origin, target)
        before = portal.flats
        for world, news in ((origin, here), (target, there)):
            portal.flats = before | news
            world.run()

    return fork


@pytest.mark.parametrize(
    "fork",
    [
        collects_for_itself,
        has_other_ids,
        *map(both_go_on, ({0: 1}, {7: 1}, {0: 1}), ({0: 1}, {8: 1}, {1: 1})),
    ],
)
def test_two_histories_are_refused_and_nothing_is_written(origin, portal, new_world, fork):
    fork(portal, origin, target := new_world())
    origin.define("aaa", **portal.keys), origin.run("aaa")
    before = contents(target.store)
    with pytest.raises(ConfigError, match=r"acme has a different history.*purge acme --store there"):
        copy(origin, target)
    assert contents(target.store) == before
    purge_source(target.store, "acme", utc_now)
    copy(origin, target)
    assert everything_in(target.store) == everything_in(origin.store)


def test_a_target_that_has_gone_on_is_left_alone_and_can_be_copied_back(origin, portal, new_world):
    origin.store.archive.put("work/acme/memory", b"old"), origin.store.archive.put("ledger/latest", b"old")
    copy(origin, target := new_world())
    portal.flats |= {0: 1, 7: 1}
    (
        target.run(),
        target.store.archive.delete("work/acme/memory"),
        target.store.archive.put("ledger/latest", b"new"),
    )
    for world, at in ((origin, minute(1)), (target, minute(2))):
        world.store.states.swap("", HostBooking(id="#host#a", revision="1", until=at))
    before = contents(target.store)
    assert [each.is_taken for each in copy(origin, target)] == [False]
    assert contents(target.store) == before
    copy(target, origin)
    assert contents(origin.store) == before


def test_a_purge_is_not_copied_and_is_no_second_history(origin, portal, new_world):
    copy(origin, backup := new_world())
    purge_listings(origin.store, "acme", ["1"])
    portal.flats = {0: 850, 2: 900, 7: 1}
    origin.run()
    copy(origin, backup)
    assert backup.ids() == {*"01237"}
    portal.flats[8] = 1
    origin.run()
    assert [(each.is_taken, each.versions) for each in copy(backup, origin)] == [(False, 1)]
    assert (origin.run().removed, origin.story(1)) == (1, ["new", "removed"])


@pytest.mark.integration
def test_a_run_in_the_target_at_any_call_is_never_mixed_in(portal, new_world, monkeypatch):
    monkeypatch.setattr(parallel, "_AT_ONCE", 1)

    def run_the_target():
        is_handed_over = "7" in target.ids() and target.store.sources.get("acme").enabled
        portal.flats = portal.flats if is_handed_over else {0: 850, 1: 900, 2: 900, 8: 1}
        target.tick(force=True)

    refusals = 0
    for strike in strikes("wakes late", run_the_target):
        origin, target = portal.collected_by(new_world()), new_world()
        copy(origin, target)
        portal.flats[7] = 1
        origin.run()
        try:
            copy(origin, struck(target.store, None, strike))
        except ConfigError:
            refusals += 1
            assert target.ids() == {*"01238"}
        else:
            assert everything_in(target.store) == everything_in(origin.store)
        assert (target.status().health, target.store.sources.get("acme").enabled) == ("healthy", True)
    assert refusals > 1


def test_it_waits_for_a_run_that_is_under_way_in_the_target(origin, new_world, monkeypatch):
    copy(origin, target := new_world())
    states, until = target.store.states, utc_now() + timedelta(minutes=5)
    update(
        states, target.state(), lambda x: replace(x, lease_token=states.new_lease_token(), lease_until=until)
    )
    monkeypatch.setattr(transfer, "_RUNNER_POLL_SECONDS", 0.01)
    (thread := threading.Thread(target=copy, args=(origin, target))).start()
    thread.join(0.2)
    was_waiting = thread.is_alive()
    update(states, state_of(states, "acme"), lambda state: replace(state, lease_token=None))
    thread.join()
    assert (was_waiting, contents(target.store)) == (True, contents(origin.store))


@pytest.mark.parametrize(
    ("here", "there", "kept"),
    [((2, 0), (9, 1), 9), ((9, 1), (2, 0), 9), ((2, 0), (9, 40 * 24 * 3600), 2)],
    ids=["higher there", "higher here", "higher in an earlier month"],
)
def test_a_copy_gives_no_quota_back(new_world, here, there, kept):
    origin, target, now = new_world(), new_world(), utc_now()
    origin.define(url="http://127.0.0.1", id="id", quota="10/month")
    for world, (requests, seconds_ago) in ((origin, here), (target, there)):
        at = now - timedelta(seconds=seconds_ago)
        count = QuotaCount(id="#quota#acme", revision="1", requests=requests, counted_at=at)
        world.store.states.swap("", count)
    copy(origin, target)
    assert target.status().balance.left == 10 - kept
