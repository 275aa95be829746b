import itertools
import threading
from contextlib import suppress

import pytest

from collector.model.errors import StoreError
from collector.runtime.budget import Budget
from collector.schedule import tick
from tests.engine.test_runs import page
from tests.support.api import Api, ids, rows
from tests.support.shell import wait_for

DRIP = b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("collector-")]


def waits_forever(cursor, context):
    context.deadline.sleep(600)
    return []


def endless(cursor, context):
    for number in itertools.count(int(cursor or 0) + 1):
        context.deadline.sleep(0.02)
        yield page(number, cursor=str(number))


@pytest.fixture
def one_worker(monkeypatch):
    monkeypatch.setattr(tick, "WORKERS", 1)


@pytest.fixture
def release():
    """Lets go of whatever a test left hanging."""
    event = threading.Event()
    yield event
    event.set()
    wait_for(lambda: not our_threads())


@pytest.mark.parametrize(("seconds", "reserve"), [(1, 0.5), (3, 1), (10, 1), (50, 5), (300, 10), (900, 10)])
def test_the_reserve_is_a_tenth_from_one_to_ten_seconds(seconds, reserve):
    assert Budget(seconds).reserve == reserve


def test_sources_run_side_by_side(local):
    together = threading.Barrier(8, timeout=30)
    for number in range(8):
        local.script(lambda cursor, context: [page(together.wait())], f"s{number}")
    assert local.tick().totals["new"] == 8


def test_a_job_longer_than_any_run_finishes_and_starves_no_small_source(local, site, one_worker):
    big = Api(site, rows(400), path="/big", delay=0.05)
    local.define("a-big", **big.source())
    local.define("b-small", url=site.serve("/small", rows(3)), id="id")
    summaries = [local.tick(1.6)]
    assert len(local.ids("b-small")) == 3
    while local.state("a-big").status != "completed":
        summaries.append(local.tick(1.6))
    assert local.ids("a-big") == ids(big.rows)
    assert {summary.status for summary in summaries} == {"success"}
    assert len(summaries) > 2
    assert len(big.requests) <= 40 + len(summaries)


def test_a_source_that_gave_way_finishes_in_the_same_tick(local, site, one_worker, monkeypatch):
    monkeypatch.setattr(Budget, "slice_seconds", 0)
    for name in "ab":
        local.define(name, **Api(site, rows(30), path=f"/{name}").source())
    assert [(report.outcome, report.new) for report in local.tick().sources] == [("ok", 30)] * 2
    assert "".join(request.path[1] for request in site.requests) == "ababab"


def test_giving_way_neither_restarts_a_finished_pass_nor_one_with_no_cursor(local, one_worker, monkeypatch):
    monkeypatch.setattr(Budget, "slice_seconds", 0)
    calls = itertools.count()
    local.script(lambda cursor, context: [page(1, cursor=str(next(calls)))], "a")
    local.script(lambda cursor, context: [page(1), page(2), page(3, cursor=str(next(calls)))], "b")
    local.script(lambda cursor, context: [page(1, cursor=str(next(calls)))], "c")
    assert {report.outcome for report in local.tick().sources} == {"ok"}
    assert next(calls) == 3


def test_sources_that_did_not_fit_are_skipped_and_go_first_next_time(local, one_worker):
    local.script(waits_forever, "a")
    local.script(lambda cursor, context: [page(1)], "b")
    first, second = local.tick(0.8).sources, local.tick(0.8).sources
    assert [(report.id, report.outcome, report.reason) for report in first] == [
        ("a", "unfinished", None),
        ("b", "skipped", "out of time"),
    ]
    assert (second[0].id, second[0].outcome) == ("b", "ok")


def test_a_source_that_started_late_keeps_its_place(local, one_worker):
    def slow(cursor, context):
        context.deadline.sleep(context.deadline.remaining() * 0.6)
        return []

    local.script(slow, "a")
    local.script(waits_forever, "b")
    due = local.state("b").next_run_at
    assert local.tick(2).sources[1].outcome == "unfinished"
    assert (local.state("b").next_run_at, local.state("b").stalls) == (due, 0)


def test_a_drip_ends_at_the_deadline_and_leaves_no_thread(world, site):
    world.define("drip", url=site.serve("/", site.drip(DRIP, pause=1)), id="id", timeout="10m")
    world.script(endless, "endless")
    assert [report.outcome for report in world.tick(3).sources] == ["unfinished"] * 2
    assert not our_threads()
    assert {state.lease_token for state in world.store.states.all()} == {None}
    assert len(world.ids("endless")) >= int(world.state("endless").cursor) > 0


def test_three_runs_without_progress_are_an_error(local):
    local.script(waits_forever)
    assert [local.run(seconds=0.8).outcome for _ in range(3)] == ["unfinished", "unfinished", "error"]
    assert local.state().error_kind == "stalled"


def test_an_interruption_is_no_stall(local):
    def interrupted(cursor, context):
        budget.deadline.cancel()
        return waits_forever(cursor, context)

    local.script(interrupted)
    for _ in range(4):
        budget = Budget()
        assert local.run(budget=budget).outcome == "unfinished"


def test_a_page_cut_short_keeps_its_cursor_and_counts_what_was_stored(local, monkeypatch):
    add = local.store.listings.add
    monkeypatch.setattr(local.store.listings, "add", lambda listings, deadline: add(listings[:2], deadline))
    local.script(lambda cursor, context: [page(1, 2, 3, cursor="1")])
    report = local.run()
    assert (report.outcome, report.fetched, report.new, local.state().cursor) == ("unfinished", 2, 2, None)


def test_a_connector_cannot_swallow_the_deadline_by_accident(local):
    def careless(cursor, context):
        with suppress(Exception):
            context.deadline.sleep(600)
        return []

    local.script(careless)
    assert local.run(seconds=0.8).outcome == "unfinished"


def test_a_connector_that_ignores_the_deadline_is_given_up_on_and_writes_nothing_later(local, release):
    def deaf(cursor, context):
        release.wait(60)
        yield page(1, cursor="late")

    local.script(deaf)
    assert local.run(seconds=2).error.kind == "timeout"
    state = local.state()
    release.set()
    wait_for(lambda: not our_threads())
    assert (local.state(), state.lease_token, local.ids()) == (state, None, set())


def test_a_store_that_hangs_from_the_start_fails_the_tick_in_time(local, release, monkeypatch):
    monkeypatch.setattr(local.store.states, "schedule", lambda until: release.wait(60) and [])
    with pytest.raises(StoreError, match="did not answer in time"):
        local.tick(0.4)


@pytest.mark.parametrize("table", ["states", "listings"])
def test_a_store_that_hangs_later_is_blamed_and_not_the_source(local, release, monkeypatch, table):
    def hang(*arguments):
        release.wait(60)
        raise StoreError("too late")

    local.script(lambda cursor, context: [page(1)])
    monkeypatch.setattr(getattr(local.store, table), {"states": "swap", "listings": "add"}[table], hang)
    assert local.tick(1.6).outage.message == "the store did not answer in time"
