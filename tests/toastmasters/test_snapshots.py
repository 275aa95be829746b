"""Which snapshot stands, and where the latest pointer goes."""

from datetime import date, timedelta

import pytest

from collector.model.errors import StoreError
from collector.toastmasters.builder import has_complete_snapshot
from tests.toastmasters.conftest import DAY


@pytest.fixture
def user(new_user):
    return new_user()


def build(user, day, *flags, members=(20,)):
    user.dashboard.members = members
    assert user.scrape("--force", day=day).code == 0
    return user.refresh(*flags, day=day)


def members_in(user, day):
    return user.snapshot("district_07", day)["totals"]["activeMembers"]


def test_a_closing_snapshot_is_replaced_only_by_one_collected_later(user):
    for day, members, standing in [
        ("2025-12-31", 1, 1),
        ("2026-01-05", 2, 2),
        ("2026-01-08", 3, 3),
        ("2026-01-06", 4, 3),
        ("2025-12-31", 5, 3),
    ]:
        result = build(user, day, members=[members])
        assert (result.code, members_in(user, "2025-12-31")) == (0, standing)
        assert ("stays: it was collected on 2026-01-08" in result.err) == (members != standing)
    assert user.snapshot(day="2025-12-31")["collectionDate"] == "2026-01-08"


def test_content_can_change_under_an_unchanged_footer(user):
    build(user, "2026-01-08", members=[1])
    build(user, "2026-01-08", members=[2])
    assert members_in(user, "2025-12-31") == 2


def test_final_figures_outrank_every_closing_day(user):
    build(user, "2023-06-30", members=[1])
    build(user, "2023-07-09", members=[2])
    snapshot = user.snapshot(day="2023-06-30")
    assert (members_in(user, "2023-06-30"), snapshot["dataMonth"]) == (1, "2023-06")


def test_final_figures_can_be_completed_on_a_later_day(user):
    user.scrape("--districts", "07", day="2023-06-30")
    user.dashboard.today = date(2026, 4, 1)
    assert (user.scrape(day="2023-06-30").code, user.refresh(day="2023-06-30").code) == (0, 0)


def test_the_pointer_never_moves_back_and_a_backfill_leaves_it(user):
    for day, flags, latest in [
        (DAY, ["--backfill"], None),
        (DAY, [], DAY),
        ("2023-11-15", [], DAY),
        ("2023-11-25", ["--backfill"], DAY),
        ("2023-11-25", [], "2023-11-25"),
    ]:
        assert (build(user, day, *flags).code, user.latest) == (0, latest)
        assert user.snapshot(day=day)["status"] == "success"


def test_building_again_rewrites_only_what_is_damaged(user):
    build(user, DAY)
    user.dashboard.today += timedelta(days=1)
    user.archive.put(f"snapshots/{DAY}/district_07.json", b"noise")
    written, swap = [], user.archive.swap
    user.archive.swap = lambda key, *arguments: written.append(key) or swap(key, *arguments)
    user.refresh()
    names = {key.rpartition("/")[2] for key in written if key.startswith("snapshots/")}
    assert (names, members_in(user, DAY)) == ({"district_07.json", "metadata.json"}, 20)


def published(user):
    return {key: data for key, data in user.archive.items() if key.startswith("snapshots/")}


@pytest.mark.parametrize("day", ["2026-01-06", "2026-01-07", "2026-01-08"])
def test_a_partial_build_never_replaces_a_complete_snapshot(user, day):
    build(user, "2026-01-07")
    before = published(user)
    user.scrape(day=day)
    user.archive.put(f"raw-csv/{day}/club-performance_61.csv", b"noise")
    result = user.refresh(day=day)
    said = result.json
    assert (result.code, said["status"], said["districtsIncluded"]) == (1, "partial", ["07"])
    assert (said["districtsMissing"], "is corrupt" in said["errors"][0]) == (["61"], True)
    assert said["supersededBy"] == {
        "status": "success",
        "cacheDate": "2026-01-07",
        "collectionDate": "2026-01-07",
    }
    assert "2025-12-31 stays" in result.err
    assert (published(user), user.latest) == (before, "2025-12-31")


@pytest.mark.parametrize("is_built", [False, True])
def test_a_move_that_fails_is_undone_and_holds_up_no_other_date(user, is_built):
    def refuse(key, *arguments):
        if key == f"snapshots/{DAY}/district_61.json":
            raise StoreError("no space left")
        return swap(key, *arguments)

    if is_built:
        build(user, DAY)
    before, swap = published(user), user.archive.swap
    user.archive.swap = refuse
    assert (build(user, DAY, members=[1]).json["status"], published(user)) == ("failed", before)
    assert (build(user, "2023-11-21").code, user.latest) == (0, "2023-11-21")
    user.archive.swap = swap
    user.refresh(day="2023-11-21")
    assert (user.snapshot() and members_in(user, DAY)) == (20 if is_built else None)


def test_the_pointer_never_moves_to_a_day_after_today(user):
    user.dashboard.faults = dict.fromkeys([None, "07", "61"], user.dashboard.export)
    assert (build(user, "2062-03-05").code, user.latest) == (0, None)
    assert (build(user, None).code, user.latest) == (0, str(user.dashboard.today))


def test_an_earlier_closing_days_snapshot_does_not_pass_for_a_later_days(user):
    days = [date(2026, 1, number) for number in (6, 7, 8)]
    for day in days:
        user.scrape(day=day)
    user.refresh(day=days[1])
    assert [has_complete_snapshot(user.archive, day) for day in days] == [True, True, False]
