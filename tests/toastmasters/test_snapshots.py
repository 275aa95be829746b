"""Which snapshot stands, and where the latest pointer goes."""

from datetime import date, timedelta

import pytest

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
