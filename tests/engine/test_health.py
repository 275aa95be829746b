import random
from datetime import UTC, datetime, timedelta

import pytest

from collector import Candidate, Page
from collector.collect.health import journal as silence
from collector.collect.health.status import Status
from collector.model.errors import StoreError
from collector.model.journal import Journal
from collector.model.source import Source
from collector.model.state import SourceState
from collector.stores.formats import journal_bytes, state_record
from tests.support.queue import MemoryQueue
from tests.support.site import Reply

NOW = datetime(2026, 3, 2, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        ({"next_run_at": NOW - timedelta(minutes=59)}, "healthy"),
        ({"next_run_at": NOW - timedelta(minutes=61)}, "overdue"),
        ({"next_run_at": NOW - timedelta(days=1), "lease_until": NOW + timedelta(minutes=1)}, "healthy"),
        ({"next_run_at": NOW, "last_status": "error"}, "failing"),
    ],
)
def test_health(fields, expected):
    source = Source(id="acme", connector="json", options={"every": "1h"})
    assert Status(source, SourceState(id="acme", **fields), Journal(), NOW).health == expected


def daily(world, flats, news):
    healths = []
    for is_new in news:
        flats += [{"id": len(flats)}] * is_new
        world.wait(days=1)
        world.run()
        healths.append(world.status().health)
    return healths


def test_a_source_that_had_new_listings_daily_and_has_none_for_days_is_silent(world, site):
    flats = []
    world.define(url=site.serve("/", lambda request: flats), id="id")
    assert set(daily(world, flats, [True] * 6 + [False] * 3)) == {"healthy"}
    assert daily(world, flats, [False, False, True])[1:] == ["silent", "healthy"]
    assert world.status().as_json()["new_by_day"] == [0] * 2 + [1] * 6 + [0] * 5 + [1]


def test_a_source_with_no_history_of_new_listings_is_never_silent(local, site):
    flats = []
    local.define(url=site.serve("/", lambda request: flats), id="id")
    assert set(daily(local, flats, [True] + [False] * 30)) == {"healthy"}


def test_a_local_file_is_never_silent(local, tmp_path):
    file = tmp_path / "flats.csv"
    local.define(connector="csv", url=file.as_uri(), id="id")
    for day in range(20):
        file.write_text(f"id,rent\n{min(day, 8)},900")
        local.wait(days=1)
        local.run()
    assert local.status().health == "healthy"


def hours_silent(arrives, hours):
    rhythm, silent = silence.first_rhythm(NOW), []
    for hour in range(1, hours):
        now = NOW + hour * HOUR
        if arrives(now):
            rhythm = silence.after_arrival(rhythm, now, HOUR)
        if now - rhythm.last_new_at > (silence.patience(rhythm, HOUR) or timedelta.max):
            silent.append(hour)
    return silent


def test_nights_and_weekends_are_not_silence():
    assert hours_silent(lambda now: now.weekday() < 5 and 9 <= now.hour < 17, 24 * 90) == []


def test_a_busy_source_is_silent_within_hours_and_one_outage_does_not_hide_the_next():
    def arrives(now):
        return not (10 <= (now - NOW).days < 40 or (now - NOW).days >= 45)

    silent = hours_silent(arrives, 24 * 46)
    assert (silent[0], silent[-1]) == (24 * 10 + 6, 24 * 46 - 1)


def test_listings_that_come_at_random_seldom_look_like_silence():
    def has_a_false_alarm(seed):
        dice = random.Random(seed)
        return bool(hours_silent(lambda now: dice.random() < 1 / 24, 24 * 90))

    assert sum(map(has_a_false_alarm, range(100))) <= 20


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(b"<html>", 403), "blocked"),
        ({"other": []}, "shape"),
        (Reply(status=401), "auth"),
        (Reply(status=429), "rate_limit"),
        (Reply(status=408), "timeout"),
        (Reply(status=502), "server"),
    ],
)
def test_a_failing_source_has_its_kind(local, site, reply, kind):
    local.collect(site, reply, records="items", id="id")
    assert [local.status().as_json()[key] for key in ("health", "error_kind")] == ["failing", kind]


def test_a_journal_keeps_ten_runs_in_one_write_unit(local, site):
    for number in range(30):
        local.wait(hours=13)
        local.collect(site, [{"id": number}, {"no id": number}], id="id")
    journal = local.store.journals.get("acme")
    assert (len(journal.runs), len(journal_bytes(journal)) < 950) == (10, True)


def test_a_journal_that_cannot_be_written_fails_no_run(local, monkeypatch):
    def fails(*_):
        raise StoreError("full")

    monkeypatch.setattr(local.store.journals, "put", fails)
    local.script(lambda *_: [Page(candidates=[Candidate(id=1, raw={})], cursor=None)])
    assert local.run().outcome == "ok"


def test_a_source_that_had_listings_and_has_had_none_at_all_for_a_week_is_silent(local, site):
    flats = []
    local.define(url=site.serve("/", lambda request: flats), id="id")
    assert set(daily(local, flats, [False] * 9 + [True])) == {"healthy"}
    flats.clear()
    assert daily(local, flats, [False] * 8)[5::2] == ["healthy", "silent"]


def test_state_stays_under_a_kilobyte_with_every_feature_and_a_long_error(local, site):
    name, link = "s" * 64, f"/next?token={'x' * 120}"
    site.serve("/next", Reply(b"why " * 100, 400))
    url = site.serve("/", {"items": [{"id": 1}], "next": link})
    local.define(
        name,
        url=url,
        records="items",
        id="id",
        paging={"kind": "next_url", "path": "next"},
        track_removals=True,
    )
    sizes, swap, queue = [], local.store.states.swap, MemoryQueue(local.now)

    def measured(revision, state):
        sizes.append(sum(len(f"{key}{value}".encode()) for key, value in state_record(state).items()))
        return swap(revision, state)

    local.store.states.swap = measured
    for _ in range(3):
        local.dispatch(queue)
        local.work(*queue.take_all())
        local.wait(hours=1)
    assert 900 < max(sizes) <= 1024 - len("due_shard0format2")
    assert local.status(name).last_error.count("why") > 20
