"""A host's rate among processes, each of which is a World with its own memory of hosts."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from collector.runtime.budget import Budget
from collector.state.bookings import HostBookings
from tests.support.api import Api, rows
from tests.support.shell import wait_for
from tests.support.world import World


def test_ticks_that_overlap_share_a_hosts_rate(either, site):
    times = []
    url = site.serve("/", lambda request: times.append(time.monotonic()) or [{"id": 1}])
    either.define_all({f"s{n}": {"url": url, "id": "id", "rate": "8/s"} for n in range(17)})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: World(either.store).tick(), range(4)))
    assert (len(times), times[-1] - times[0] > 1.8) == (17, True)


def test_a_process_with_a_host_to_itself_seldom_writes(local, site, monkeypatch):
    local.define(**Api(site, rows(100), size=1).source(rate="200/s"))
    written, swap = [], local.store.states.swap
    monkeypatch.setattr(local.store.states, "swap", lambda old, new: written.append(new.id) or swap(old, new))
    assert local.run().new == 100
    assert 1 <= written.count("#rate#127.0.0.1") <= 10


def test_sources_that_wait_for_a_host_are_not_read_again_and_again(local, site, monkeypatch):
    url, reads, get = site.serve("/", [{"id": 1}]), [], local.store.sources.get
    local.define_all({f"s{n}": {"url": url, "id": "id", "rate": "5/s"} for n in range(10)})
    monkeypatch.setattr(local.store.sources, "get", lambda name: reads.append(time.sleep(0.08)) or get(name))
    assert local.tick().totals["new"] == 10
    assert len(reads) <= 25


def test_a_source_waits_without_a_lease_for_a_host_that_another_process_has_used(local, site):
    local.define_all({name: {"url": site.serve("/", []), "id": "id", "rate": "1/h"} for name in "ab"})
    local.run("a")
    report = World(local.store).run("b", seconds=0.6)
    assert (report.reason, local.state("b").epoch, len(site.requests)) == ("out of time", 0, 1)


def test_time_that_cannot_be_used_is_not_booked_and_a_new_rate_holds_at_once(store):
    assert HostBookings(store.states).book_stretch("host", 3600, 0, 10)[0] == 0
    for _ in range(2):
        assert 3500 < HostBookings(store.states).book_stretch("host", 3600, 0, 10)[0] <= 3600
    assert HostBookings(store.states).book_stretch("host", 1, 0, 10)[0] <= 1


def test_a_long_wait_that_is_interrupted_has_booked_nothing(local, site):
    api, budget = Api(site, rows(20)), Budget()
    local.define(**api.source(rate="1/h"))

    def interrupt_the_wait():
        try:
            wait_for(lambda: local.state().cursor)
            time.sleep(0.1)
        finally:
            budget.deadline.cancel()

    threading.Thread(target=interrupt_the_wait).start()
    assert local.run(budget=budget).new == 10
    local.define(**api.source(rate="100/s"))
    assert World(local.store).run(seconds=20).outcome == "ok"
