import dataclasses
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from collector import Candidate, Page
from collector.app.apply import apply_edits, plan_edits
from collector.model.quota import parse_quota
from collector.model.state import QuotaCount
from tests.support.api import Api, ids, rows
from tests.support.queue import MemoryQueue
from tests.support.site import Reply
from tests.support.world import source_of


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def left(world, source_id="acme"):
    return world.status(source_id).as_json()["quota_left"]


@pytest.mark.parametrize(
    ("quota", "zone", "moment", "start", "end"),
    [
        ("1/hour", "Asia/Kolkata", "2026-01-01 00:10", "2025-12-31 23:30", "2026-01-01 00:30"),
        ("1/hour", "Europe/Berlin", "2026-10-25 01:10", "2026-10-25 01:00", "2026-10-25 02:00"),
        ("1/day", "Europe/Berlin", "2026-10-25 12:00", "2026-10-24 22:00", "2026-10-25 23:00"),
        ("1/day", "America/Santiago", "2026-09-06 12:00", "2026-09-06 04:00", "2026-09-07 03:00"),
        ("1/month", "America/New_York", "2026-03-01 02:00", "2026-02-01 05:00", "2026-03-01 05:00"),
        ("1/month", "UTC", "2026-12-31 23:59", "2026-12-01 00:00", "2027-01-01 00:00"),
    ],
)
def test_periods_follow_the_calendar(quota, zone, moment, start, end):
    assert parse_quota(quota, ZoneInfo(zone)).period_around(at(moment)) == (at(start), at(end))


def test_a_pass_waits_for_the_next_month_and_goes_on_there(world, site):
    api = Api(site, rows(50))
    world.stop_the_clock(at("2026-01-02 10:00"))
    world.define(**api.source(quota="3/month", track_removals=True))
    report = world.run()
    assert (report.outcome, report.new, left(world)) == ("unfinished", 30, 0)
    world.wait(days=20)
    world.define_all({})
    assert (world.tick().sources, world.status().health) == ([], "healthy")
    assert world.run().reason == "its quota of 3/month is spent until 2026-02-01T00:00:00.000Z"
    world.wait(days=10)
    assert [report.outcome for report in world.tick().sources] == ["ok"]
    assert (world.active(), len(api.requests), left(world)) == (ids(api.rows), 5, 1)


def test_it_is_not_overdue_before_any_tick_has_seen_it_spent(local, site):
    local.stop_the_clock(at("2026-01-02 10:00"))
    local.collect(site, [], id="id", quota="1/month")
    local.wait(days=20)
    assert (local.status().health, local.status().due_at) == ("healthy", at("2026-02-01 00:00"))
    local.wait(days=11)
    assert local.status().health == "overdue"


def test_retries_redirects_robots_and_tokens_all_count(local, site, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cr3t")
    site.serve("/next", Reply(status=500))
    token_url = site.serve("/token", {"access_token": "t0ken"})
    auth = {"kind": "oauth2", "token_url": token_url, "client_id": "me", "client_secret": "env:SECRET"}
    moved = Reply(status=302, headers={"Location": "/next"})
    report = local.collect(site, moved, connector="page", auth=auth, quota="5/day")
    assert (report.error.kind, len(site.requests), left(local)) == ("server", 5, 0)


def test_neither_a_reset_nor_an_edit_refills_it_and_a_higher_one_holds_at_once(local, site):
    local.collect(site, [], id="id", quota="1/month")
    local.reset()
    assert local.run().outcome == "skipped"
    local.define(url=f"{site.url}/data?a=1", id="id", quota="1/month")
    assert local.run().outcome == "skipped"
    local.define(url=f"{site.url}/data", id="id", quota="2/month")
    assert ([report.outcome for report in local.tick().sources], left(local)) == (["ok"], 0)


def test_a_connector_cannot_pass_it_off_as_the_end(local, site):
    def fetch_new(cursor, context):
        for number in range(int(cursor or 0), 5):
            with suppress(Exception):
                context.http.get(url)
                yield Page(candidates=[Candidate(id=number, raw={})], cursor=str(number + 1))

    url = site.serve("/", [])
    local.script(fetch_new, quota="2/month")
    assert (local.run().outcome, len(site.requests), local.state().cursor) == ("unfinished", 2, "2")


def test_one_that_is_too_small_for_a_page_fails(local, site):
    error = local.collect(site, b"<p>a</p>", connector="page", quota="1/day").error
    assert (error.kind, "robots.txt" in error.message) == ("limit", True)


def test_a_group_shares_it_and_takes_turns(either, site, monkeypatch):
    # With more, they only start in that order, and race for the last request.
    monkeypatch.setattr("collector.schedule.tick.WORKERS", 1)
    options = {"url": site.serve("/", []), "id": "id", "quota": "2/day", "rate": "9/s"}
    members = [dataclasses.replace(source_of(f"portal.{n}", options), group="portal") for n in range(4)]
    either.stop_the_clock(at("2026-01-02 10:00"))
    apply_edits(either.store, plan_edits(either.store, members), either.now)
    served = []
    for hours in (1, 14, 1, 23):
        served += [report.id for report in either.tick().sources if report.outcome == "ok"]
        either.wait(hours=hours)
    assert (sorted(served), len(site.requests)) == ([member.id for member in members], 4)


def test_a_task_finds_it_spent_and_no_more_are_sent(world, site):
    world.stop_the_clock(at("2026-01-02 10:00"))
    world.collect(site, [], id="id", quota="1/month", cron="0 9 * * *")
    queue = MemoryQueue(world.now)
    world.wait(days=1)
    world.dispatch(queue)
    assert [report.outcome for report in world.work(*queue.take_all())] == ["skipped"]
    assert (world.state().status, world.state().next_run_at) == ("completed", at("2026-02-01 09:00"))
    world.wait(days=1)
    assert (world.dispatch(queue).sources, len(site.requests)) == ([], 1)


def test_the_wait_is_no_silence(local, site):
    flats = []
    local.stop_the_clock(at("2026-01-01 00:00"))
    local.define(url=site.serve("/", lambda request: flats), id="id", every="1d", quota="8/month")
    for number in range(8):
        flats.append({"id": number})
        local.run()
        local.wait(days=1)
    local.wait(days=24)
    assert (local.run().outcome, local.status().health) == ("ok", "healthy")


def test_a_clock_that_is_behind_or_was_far_ahead_opens_no_period_twice(local, site):
    local.stop_the_clock(at("2026-01-02 00:00"))
    local.collect(site, [], id="id", quota="1/day")
    local.wait(seconds=-30)
    assert local.run().outcome == "skipped"
    local.wait(days=-300)
    assert [report.outcome for report in local.tick().sources] == ["skipped"]
    local.wait(days=1, minutes=1)
    assert [report.outcome for report in local.tick().sources] == ["ok"]


def test_a_damaged_count_costs_one_period(local, site):
    local.store.states.swap("", replace(QuotaCount(id="#quota#acme", revision="a"), requests="many"))
    assert local.collect(site, [], id="id", quota="5/hour").outcome == "skipped"
    local.wait(hours=1)
    assert (local.run().outcome, left(local)) == ("ok", 4)
    assert local.status().balance.renews_at - local.now() <= timedelta(hours=1)
