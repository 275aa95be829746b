"""A clock that was once far ahead."""

from datetime import timedelta

import pytest

from collector.app.apply import apply_edits
from collector.state.bookings import HostBookings
from tests.support.api import INCREMENTAL, Api, rows
from tests.support.queue import MemoryQueue


@pytest.fixture
def api(world, site):
    """It has had a change under the wrong clock, which is now right again."""
    api = Api(site, rows(2))
    world.define(**api.source(track_changes=True, **INCREMENTAL))
    world.run()
    world.wait(days=365)
    api.rows[1] |= {"rent": 1, "updated_at": f"{world.now() - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"}
    world.run()
    world.wait(days=-365)
    api.rows[1] |= {"rent": 2, "updated_at": f"{world.now():%Y-%m-%dT%H:%M:%SZ}"}
    return api


def test_the_next_tick_runs_the_source_and_dates_its_events_truly(world, api):
    assert [report.changed for report in world.tick().sources] == [1]
    assert world.listings()[1].at <= world.now()
    assert world.state().next_run_at < world.now() + timedelta(hours=1)
    assert world.status().as_json()["new_by_day"][-1] == 0
    assert world.store.journals.get("acme").day == world.now().date()


def test_force_runs_it(world, api):
    assert world.run().changed == 1


def test_a_task_is_sent_for_it(world, api):
    assert [report.outcome for report in world.dispatch(MemoryQueue(world.now)).sources] == ["queued"]


def test_apply_finds_it_behind_other_sources_and_when_it_was_only_days_ahead(local, site):
    local.define_all({name: {"url": site.serve("/", []), "id": "id"} for name in "ab"})
    local.run("a")
    local.wait(days=3)
    local.run("b")
    local.wait(days=-3)
    apply_edits(local.store, [], local.now)
    assert [report.id for report in local.tick().sources] == ["b"]


def test_force_outlasts_a_clock_that_was_only_a_minute_ahead(local, site):
    local.collect(site, [], id="id")
    local.wait(minutes=-1)
    assert local.run().outcome == "ok"


def test_a_hosts_booking_is_forgotten(local):
    ahead, now = local.now() + timedelta(days=365), local.now()
    timetable = HostBookings(local.store.states)
    assert timetable.book_starts("host", [("a", ahead, timedelta(seconds=1))], ahead, ahead) == [ahead]
    assert timetable.book_starts("host", [("a", now, timedelta(seconds=1))], now, now) == [now]
