"""Whole or not at all: with a death at every archive call, a real kill -9, and writers that race."""

import hashlib
import json
import threading
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import count

import pytest

from collector.model.errors import StoreError
from collector.model.times import utc_now
from collector.stores.scratch import ScratchArchive
from collector.toastmasters.cache import Cache
from collector.toastmasters.commits import CommitRecord, Move
from collector.toastmasters.snapshots import finish_publishing
from tests.support.shell import wait_for
from tests.toastmasters.conftest import DAY, files_of

STAGES = "work/_toastmasters/staged"
MANY = [str(number) for number in range(10, 30)]


class Died(BaseException):
    pass


class Interfered:
    """An archive that calls `interfere` at one moment: just before one of its calls, or just after."""

    def __init__(self, archive, moment, interfere):
        self._archive, self._moment, self._interfere = archive, moment, interfere
        self._moments = count()
        self.was_reached = False

    def __getattr__(self, name):
        def call(*arguments):
            self._tick()
            result = getattr(self._archive, name)(*arguments)
            self._tick()
            return result

        return self._archive.location if name == "location" else call

    def _tick(self):
        if next(self._moments) == self._moment:
            self.was_reached = True
            self._interfere()


def at_every_moment(user, command, interfere):
    """Runs the command from the same start each time, and yields for the caller to look at the archive."""
    start = dict(user.archive)
    for moment in count():
        archive = ScratchArchive(start)
        interfered = user.archive = Interfered(archive, moment, interfere)
        with suppress(Died):
            command()
        user.archive = archive
        if not interfered.was_reached:
            assert moment > 20
            return
        yield


def die():
    raise Died


def fail():
    raise StoreError("the disk is full")


def versions_of(district, files):
    """How many clubs each of its files has."""
    return {files[name].count(b"Orators") for name in files_of(district) & set(files)}


def whole_snapshot(user):
    """None, or how many clubs its districts have, which its metadata must vouch for."""
    metadata = user.snapshot()
    if not metadata or metadata["status"] == "building":
        return None
    files = {name: user.archive.get(f"snapshots/{DAY}/{name}") for name in metadata["checksums"]}
    assert {name: hashlib.sha256(data).hexdigest() for name, data in files.items()} == metadata["checksums"]
    (clubs,) = {len(json.loads(data)["clubs"]) for name, data in files.items() if name.startswith("district")}
    return clubs


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(("is_cached", "interfere"), [(False, die), (True, die), (True, fail)])
def test_a_scrape_that_stops_at_any_call_leaves_a_district_whole_or_absent(new_user, is_cached, interfere):
    user = new_user()
    user.configure(["07"])
    if is_cached:
        user.scrape()
    user.dashboard.members = (1, 2)
    found = set()
    for _ in at_every_moment(user, lambda: user.scrape("--force"), interfere):
        is_there = Cache(user.archive, date.fromisoformat(DAY)).has("07")
        files = user.cached()
        assert files_of("07") & set(files) == (files_of("07") if is_there else set())
        found.add(tuple(versions_of("07", files)))
        CommitRecord.sweep(user.archive, utc_now() + timedelta(days=9999))
        assert (user.archive.names(STAGES), user.cached()) == ([], files)
    assert found == {(3,) if is_cached else (), (2,)}


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(("is_built", "interfere"), [(False, die), (True, die), (True, fail)])
def test_a_build_that_stops_at_any_call_leaves_a_snapshot_whole_or_absent(new_user, is_built, interfere):
    user = new_user()
    user.configure(["07"])
    if is_built:
        user.scrape()
        user.refresh("--backfill")
    user.dashboard.members = (1, 2)
    user.scrape("--force")
    found = set()
    for _ in at_every_moment(user, user.refresh, interfere):
        assert whole_snapshot(user) == 2 or user.latest is None
        finish_publishing(user.archive)
        found.add((whole_snapshot(user), user.latest))
        assert (user.refresh().code, whole_snapshot(user), user.latest) == (0, 2, DAY)
    assert found == {(3 if is_built else None, None), (2, None), (2, DAY)}


@pytest.mark.parametrize("is_built", [False, True])
def test_a_build_that_reports_failure_is_never_published(new_user, is_built):
    user, results = new_user(), []
    user.configure(["07"])
    if is_built:
        user.scrape()
        user.refresh("--backfill")
    user.dashboard.members = (1, 2)
    user.scrape("--force")
    for _ in at_every_moment(user, lambda: results.append(user.refresh()), fail):
        finish_publishing(user.archive)
        before = 3 if is_built else None
        assert whole_snapshot(user) == (before if results[-1].code == 2 else 2)
        assert results[-1].code != 0 or user.latest == DAY


def test_a_summary_of_a_new_month_and_its_first_district_are_one_commit(new_user):
    user = new_user()
    user.configure(["07"])
    user.dashboard.closing_days = 25
    user.scrape(day=None)
    user.dashboard.closing_days = 10
    found = set()
    for _ in at_every_moment(user, lambda: user.scrape("--force", day=None), die):
        cache = Cache(user.archive, user.dashboard.today)
        found.add((cache.summary().footer.month, cache.has("07")))
    assert found == {(2, True), (3, True)}


@pytest.mark.parametrize("other_part", ["a", "b"])
def test_a_writer_that_is_overtaken_at_any_call_mixes_nothing(other_part):
    def write(archive, part, content):
        def plan(record):
            move = Move({f"x/{part}1": content, f"x/{part}2": content})
            return record | {
                "format": 1,
                part: content.decode(),
                "commits": record.get("commits", 0) + 1,
            }, move

        CommitRecord(archive, "x/record").commit([part], plan, utc_now())

    for moment in count():
        archive = ScratchArchive()
        write(archive, "a", b"old")
        interfered = Interfered(archive, moment, partial(write, archive, other_part, b"other"))
        write(interfered, "a", b"mine")
        if not interfered.was_reached:
            break
        record = json.loads(archive["x/record"])
        assert (record["commits"], "staged" in record, archive.names(STAGES)) == (3, False, [])
        for part in {"a", other_part}:
            assert archive[f"x/{part}1"] == archive[f"x/{part}2"] == record[part].encode()
    assert moment > 20


def test_a_reader_that_is_overtaken_at_any_call_sees_no_corruption(new_user):
    user = new_user()
    user.scrape("--districts", "07")
    start, day = dict(user.archive), date.fromisoformat(DAY)
    user.dashboard.members = (1, 2)
    for moment in range(8):
        user.archive = ScratchArchive(start)
        interfered = Interfered(user.archive, moment, lambda: user.scrape("--force", "--districts", "07"))
        files = Cache(interfered, day).read("07")
        assert (interfered.was_reached, len({data.count(b"Orators") for data in files.values()})) == (True, 1)


def test_a_commit_whose_reply_is_lost_still_counts(new_user):
    """S3 then refuses the SDK's repeat of the write."""
    user = new_user()
    swap = user.archive.swap
    user.archive.swap = lambda *arguments: swap(*arguments) and False
    assert (user.scrape().code, user.refresh().code) == (0, 0)
    assert (len(user.cached()), user.metadata()["downloadStats"]["downloads"]) == (7, 7)


def test_a_sweep_finishes_a_move_of_another_date_and_spares_a_fresh_stage(new_user):
    user = new_user()
    swap = user.archive.swap
    user.archive.swap = lambda key, *rest: die() if "division" in key else swap(key, *rest)
    with pytest.raises(Died):
        user.scrape("--districts", "07")
    user.archive.swap = swap
    user.scrape(day="2023-11-21")
    assert len(user.archive.names(STAGES)) == 1
    user.dashboard.today += timedelta(days=1)
    user.scrape(day="2023-11-21")
    assert (user.archive.names(STAGES), len(user.cached())) == ([], 4)


@pytest.mark.integration
def test_kill_9(user):
    def has_reached_district_12(clubs):
        return (user.archive.get(f"raw-csv/{DAY}/club-performance_12.csv") or b"").count(b"Orators") == clubs

    user.dashboard.districts = MANY
    user.configure("all")
    for clubs in (1, 2):
        user.dashboard.members = (20,) * clubs
        process = user.shell.start(*user.arguments("scrape", "--force"))
        wait_for(partial(has_reached_district_12, clubs))
        process.kill()
        process.wait()
        cached, files = user.status().json["cachedDistricts"], user.cached()
        assert set(files) == {"all-districts.csv", *files_of(*cached)}
        assert all(len(versions_of(district, files)) == 1 for district in cached)
        assert versions_of("12", files) == {clubs}
    assert (user.scrape().code, user.refresh().code) == (0, 0)


@pytest.mark.parametrize("who", ["user", "aws_user"])
@pytest.mark.integration
def test_two_scrapes_at_once(request, who):
    user, versions = request.getfixturevalue(who), count()
    districts = user.dashboard.districts = MANY[:8]
    started = threading.Barrier(2, timeout=60)

    def summary(ask):
        started.wait()
        return user.dashboard.properly(ask)

    # Every reply differs, so files of the two scrapes could not pass for each other.
    user.dashboard.faults = dict.fromkeys(
        districts, lambda ask: user.dashboard.properly(ask) + b"\r\n" * next(versions)
    )
    user.dashboard.faults[None] = summary
    user.configure("all")
    processes = [user.shell.start(*user.arguments("scrape", "--force")) for _ in range(2)]
    assert [user.shell.finish(process).code for process in processes] == [0, 0]
    assert set(user.cached()) == {"all-districts.csv", *files_of(*districts)}
    assert user.metadata()["downloadStats"]["downloads"] == 2 * (1 + 3 * len(districts))
    assert user.archive.names(STAGES) == []
