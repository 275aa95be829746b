"""Detail pages as the work that follows a run."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.collect.details.handler import RETRIES
from collector.collect.health.status import detail_progress
from collector.model.errors import StoreError
from collector.model.page import Candidate, Page
from collector.runtime.budget import Budget
from tests.details.portal import flat_page, kept
from tests.support.site import Reply, in_turn


def versions(world):
    return {key: [page.version for page in pages] for key, pages in kept(world.store).items()}


def progress(world):
    told = detail_progress(world.store, world.store.sources.get("acme"))
    return {name: told[name] for name in ("fetched", "waiting", "given_up")}


def later(world, **duration):
    world.wait(**duration)
    return world.tick()


def test_each_new_changed_or_relisted_listings_page_is_fetched_once_in_the_same_run(world, portal):
    for number in (1, 2, 3):
        portal.offer(number, rent=1000)
    portal.offer(4, link=None)
    world.define(**portal.source(track_removals=True))
    world.run()
    assert versions(world) == {"1": [1], "2": [1], "3": [1], "4": []}
    portal.offer(1, rent=900)
    del portal.flats[2]
    world.run()
    world.run()
    portal.offer(2, rent=1000)
    world.run()
    later(world, minutes=10)
    assert world.story(2) == ["new", "removed", "relisted"]
    assert versions(world) == {"1": [1, 2], "2": [1, 3], "3": [1], "4": []}
    assert list(map(portal.fetches, (1, 2, 3))) == [2, 2, 1]


def test_a_listing_is_stored_before_its_page_is_asked_for(local, portal):
    stored = []
    portal.offer(1, lambda request: stored.extend(local.ids()) or flat_page())
    local.define(**portal.source())
    local.run()
    assert stored == ["1"]


def test_ticks_that_run_at_once_fetch_each_page_once(either, portal):
    for number in range(6):
        portal.offer(number, in_turn(Reply(status=404), flat_page()))
    either.define(**portal.source(every="1w"))
    either.run()
    either.wait(minutes=1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: either.tick(), range(3)))
    assert (list(map(portal.fetches, range(6))), progress(either)["fetched"]) == ([2] * 6, 6)


def test_a_failure_is_retried_a_few_times_and_then_reported(world, portal):
    portal.offer(1, Reply(status=404))
    portal.offer(2, in_turn(Reply(status=404), flat_page()))
    portal.offer(3)
    world.define(**portal.source(every="1w"))
    assert (world.run().outcome, progress(world)) == ("ok", {"fetched": 1, "waiting": 2, "given_up": 0})
    assert (world.tick().follow_ups, portal.fetches(1)) == ([], 1)
    for wait in RETRIES:
        (report,) = later(world, seconds=wait.total_seconds() + 1).follow_ups
    assert (report.given_up, "/flat/1 answered 404" in report.error) == (1, True)
    later(world, days=1)
    assert (list(map(portal.fetches, (1, 2, 3))), world.status().health) == ([4, 2, 1], "healthy")
    assert progress(world) == {"fetched": 2, "waiting": 0, "given_up": 1}


def test_versions_that_wait_together_share_one_request_and_the_newest_listing_is_first(local, portal):
    portal.offer(1, Reply(status=429, headers={"Retry-After": "600"}))
    local.define(**portal.source(every="1w"))
    local.run()
    for number, rent in [(1, 900), (1, 800), (2, 700)]:
        local.wait(minutes=1)
        portal.offer(number, rent=rent)
        local.run()
    assert portal.fetches(1) == 1
    portal.site.requests.clear()
    later(local, minutes=10)
    assert [request.path for request in portal.site.requests] == ["/flat/2", "/flat/1"]
    assert (versions(local), progress(local)["waiting"]) == ({"1": [3], "2": [1]}, 0)


def test_broken_pages_are_left_alone_for_a_while_and_stop_no_poll(local, portal):
    for number in range(8):
        portal.offer(number, Reply(status=500))
    local.define(**portal.source(every="1w"))
    local.run()
    assert (local.run().outcome, sum(portal.fetches(number) > 0 for number in range(8))) == ("ok", 5)
    for number in range(8):
        portal.offer(number)
    later(local, minutes=3)
    assert progress(local) == {"fetched": 8, "waiting": 0, "given_up": 0}


def test_pages_wait_for_the_quota_and_leave_its_first_request_to_the_poll(local, portal):
    for number in range(9):
        portal.offer(number)
    local.define(**portal.source(quota="4/day"))
    local.run()
    assert (len(portal.site.requests), progress(local)) == (4, {"fetched": 2, "waiting": 7, "given_up": 0})
    portal.offer(9)
    later(local, days=1)
    local.tick()
    assert (len(portal.site.requests), "9" in local.ids()) == (8, True)
    local.define(**portal.source(quota="40/day"))
    local.tick()
    assert progress(local) == {"fetched": 10, "waiting": 0, "given_up": 0}


def test_what_the_deadline_leaves_is_fetched_by_a_later_tick(world, portal):
    budget, asked = Budget(), []

    def answer(request):
        asked.append(request.path)
        if len(asked) == 2:
            budget.deadline.cancel()
        return flat_page()

    for number in range(4):
        portal.offer(number, answer)
    world.define(**portal.source(every="1w"))
    world.run(budget=budget)
    assert progress(world)["waiting"] >= 2
    later(world, minutes=20)
    assert (versions(world), len(asked) <= 5) == ({str(number): [1] for number in range(4)}, True)


def test_a_page_that_outlasts_the_tick_does_not_keep_the_others_waiting(local, portal):
    portal.offer(1, portal.site.drip(b"HTTP/1.1 200 OK\r\n\r\n"))
    portal.offer(2)
    local.define(**portal.source(every="1w"))
    local.run(seconds=3)
    local.tick(3)
    assert (versions(local), portal.fetches(1)) == ({"1": [], "2": [1]}, 1)


def test_pages_wait_while_the_source_is_disabled_and_are_dropped_with_the_key(local, portal):
    portal.offer(1, in_turn(Reply(status=404), flat_page()))
    portal.offer(2, Reply(status=404))
    local.define(**portal.source())
    local.run()
    local.define(**portal.source(enabled=False))
    later(local, hours=1)
    assert portal.fetches(1) == 1
    local.define(**portal.source())
    local.tick()
    assert versions(local)["1"] == [1]
    local.define(**portal.source(detail=False))
    later(local, hours=1)
    assert (portal.fetches(2), [slot.source_id for slot in local.store.states.schedule()]) == (2, ["acme"])


def test_a_listing_that_its_source_erases_takes_its_page_with_it(world, site):
    link = site.serve("/flat", flat_page())
    pages = [
        Page(erase=[1], cursor=None),
        Page(candidates=[Candidate(id=1, url=link, raw=b"{}")], cursor=None),
    ]
    world.script(lambda cursor, context: [pages.pop()], detail=True, rate="1000/s")
    world.run()
    assert len(world.store.archive.names("details/acme")) == 1
    world.run()
    assert world.store.archive.names("details/acme") == []


class Outage:
    """Makes every write to a store fail from the nth on, which leaves it as a crash there would."""

    def __init__(self, store, monkeypatch, writes):
        self.left = writes
        for part, names in [
            (store.states, ["swap"]),
            (store.listings, ["add", "supersede"]),
            (store.archive, ["put", "swap", "delete"]),
        ]:
            for name in names:
                monkeypatch.setattr(part, name, self._failing(getattr(part, name)))

    def _failing(self, write):
        def failing(*arguments):
            self.left -= 1
            if self.left < 0:
                raise StoreError("the process is dead")
            return write(*arguments)

        return failing


def test_a_crash_at_any_write_loses_no_page(either, portal):
    world = either
    world.define(**portal.source())
    for writes in range(100):
        portal.offer(1, rent=writes)
        portal.offer(100 + writes)
        portal.site.requests.clear()
        with pytest.MonkeyPatch.context() as monkeypatch:
            outage = Outage(world.store, monkeypatch, writes)
            world.tick(only=["acme"], force=True)
        for _ in range(2):
            later(world, minutes=31)
        pages = kept(world.store)
        assert {x.source_item_id: x.version for x in world.listings()} == {
            key: pages[key][-1].version for key in map(str, portal.flats)
        }
        assert sum(request.path.startswith("/flat") for request in portal.site.requests) <= 3
        if outage.left >= 0:
            break
    assert 8 < writes < 99
