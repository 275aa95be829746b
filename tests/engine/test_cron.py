from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from collector.model.cron import Cron
from tests.support.queue import MemoryQueue

MINUTE = timedelta(minutes=1)
OFFICE_HOURS = {"cron": "0 9-17 * * MON-FRI", "timezone": "Europe/Berlin"}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("expression", "start", "times"),
    [
        ("0 9 * * *", "2026-03-28 00:00", ["2026-03-28 08:00", "2026-03-29 07:00"]),
        ("30 2 * * *", "2026-03-28 12:00", ["2026-03-29 01:00", "2026-03-30 00:30"]),
        ("0,30 2,3 * * *", "2026-03-28 12:00", ["2026-03-29 01:00", "2026-03-29 01:30"]),
        ("30 2 * * *", "2026-10-24 12:00", ["2026-10-25 00:30", "2026-10-26 01:30"]),
        ("30 2 * * *", "2026-10-25 01:10", ["2026-10-26 01:30"]),
        ("30 * * * *", "2026-10-25 00:00", ["2026-10-25 00:30", "2026-10-25 01:30", "2026-10-25 02:30"]),
    ],
)
def test_a_fixed_time_comes_once_a_day_however_the_clocks_change(expression, start, times):
    cron = Cron(expression, ZoneInfo("Europe/Berlin"))
    assert [cron.after(at(time)) for time in [start, *times[:-1]]] == list(map(at, times))


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2026-03-07"),
        ("America/New_York", "2026-10-31"),
        ("America/Santiago", "2026-04-04"),
        ("America/Santiago", "2026-09-05"),
    ],
)
@pytest.mark.parametrize("hours", [range(24), range(3, 6), range(1), range(1, 3), range(23, 24)], ids=str)
def test_a_wildcard_follows_the_wall_clock(zone, day, hours):
    cron, start = Cron(f"*/20 {hours[0]}-{hours[-1]} * * *", ZoneInfo(zone)), at(day)
    steps = (start + n * 10 * MINUTE for n in range(1, 3 * 24 * 6))
    expected = [
        x for x in steps if (local := x.astimezone(cron.zone)).hour in hours and local.minute % 20 == 0
    ]
    assert [cron.after(time) for time in [start, *expected[:-1]]] == expected


def test_a_range_of_weekdays_may_end_on_sunday():
    cron, times = Cron("0 8 * * Sat-Sun"), [at(f"2026-03-{day} 08:00") for day in (20, 21, 22, 28)]
    assert list(map(cron.after, times[:-1])) == times[1:]


def test_it_runs_at_once_and_then_only_in_its_hours(world, site):
    world.stop_the_clock(at("2026-03-27 15:30"))
    world.define(url=site.serve("/", []), id="id", **OFFICE_HOURS)
    ran = []
    for time in ("27 15:30", "27 15:45", "27 16:00", "27 17:00", "29 07:00", "30 06:59", "30 07:00"):
        world.stop_the_clock(at(f"2026-03-{time}"))
        assert world.status().health == "healthy"
        ran += [time] * len(world.tick().sources)
    assert ran == ["27 15:30", "27 16:00", "30 07:00"]
    world.stop_the_clock(at("2026-03-30 09:01"))
    assert world.status().health == "overdue"
    assert world.status().as_json().items() >= {"every": None, **OFFICE_HOURS}.items()


def test_tasks_are_sent_for_its_times(world, site):
    world.stop_the_clock(at("2026-03-27 15:30"))
    world.collect(site, [], id="id", **OFFICE_HOURS)
    queue = MemoryQueue(world.now)
    world.stop_the_clock(at("2026-03-27 15:59"))
    world.dispatch(queue, tick_every=10 * MINUTE)
    (task,) = queue.take_all()
    world.stop_the_clock(task.not_before)
    assert (task.due_at, world.work(task)[0].outcome) == (at("2026-03-27 16:00"), "ok")
    assert world.state().next_run_at == at("2026-03-30 07:00")


@pytest.mark.parametrize("reply", [[], b"broken"])
def test_a_yearly_time_is_not_taken_for_a_wrong_clock(world, site, monkeypatch, reply):
    world.stop_the_clock(at("2026-02-01 00:00"))
    world.collect(site, reply, id="id", cron="0 0 1 1 *", max_retries=0)
    world.wait(days=30)
    world.define_all({})
    monkeypatch.setattr(world.store.states, "all", None)
    assert (world.tick().sources, world.state().next_run_at) == ([], at("2027-01-01 00:00"))


def test_a_yearly_time_that_a_wrong_clock_planned_is_mended(local, site):
    local.wait(days=3650)
    local.collect(site, [], id="id", cron="0 0 1 1 *")
    local.wait(days=-3650)
    assert [report.outcome for report in local.tick().sources] == ["ok"]


def test_the_hours_between_are_no_silence(local, site):
    flats = []
    local.stop_the_clock(at("2026-01-01 00:00"))
    local.define(url=site.serve("/", lambda request: flats), id="id", cron="0 0 1-10 * *")

    def health_after(runs, *, with_news):
        for _ in range(runs):
            flats.extend([{"id": len(flats)}] * with_news)
            local.stop_the_clock(local.state().next_run_at)
            local.tick()
        return local.status().health

    assert health_after(10, with_news=True) == "healthy"
    assert (health_after(2, with_news=False), local.now()) == ("healthy", at("2026-02-02 00:00"))
    assert health_after(4, with_news=False) == "silent"
