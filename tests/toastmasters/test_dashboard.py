"""From scrape to snapshot, against each of the dashboard's habits."""

import re
import threading
from datetime import date

import pytest

from tests.support.dashboard import ERROR_PAGE, Ask
from tests.support.site import Reply, Wire, in_turn
from tests.toastmasters.conftest import DAY, TODAY, files_of
from tests.toastmasters.test_errors import errors_of

THE_DAY = date.fromisoformat(DAY)


def test_no_bad_reply_is_ever_cached(any_user):
    dashboard = any_user.dashboard
    export, properly = dashboard.export, dashboard.properly
    faults = {
        "no rows": lambda ask: export(ask, 11, THE_DAY, empty=True),
        "HTML page": ERROR_PAGE,
        "rows of district 07": lambda ask: export(ask, 11, THE_DAY, district="07"),
        "June as of 2026-03-20": lambda ask: export(ask, 6, TODAY),
        "March as of 2026-03-19": lambda ask: export(ask, 3, date(2026, 3, 19)),
        "November as of 2023-11-19": lambda ask: export(ask, 11, date(2023, 11, 19)),
        "October as of 2023-11-20": lambda ask: export(ask, 10, THE_DAY),
        "not the divisionperformance report": export(Ask(None, "clubperformance", "11", None, None)),
        "row 3 is cut short": lambda ask: properly(ask)[:-50],
        "it is empty": b"",
        "no header": b"Service unavailable",
    }
    expected = {str(number): said for number, said in enumerate(faults, start=10)}
    dashboard.faults = {
        (district, "divisionperformance"): faults[said] for district, said in expected.items()
    }
    dashboard.districts = ["07", *expected]
    any_user.configure([*dashboard.districts, "201"])
    errors = errors_of(any_user.scrape())
    for district, said in (expected | {"201": "has no district 201"}).items():
        assert said in errors[district]
    assert dashboard.asks_for("201") == []
    assert set(any_user.cached()) == {"all-districts.csv", *files_of("07")}
    assert any_user.refresh().json["districtsMissing"] == [*expected, "201"]


@pytest.mark.parametrize(
    ("today", "day", "query", "snapshot"),
    [
        ("2026-03-20", None, "/export.aspx?type=CSV&report=clubperformance~07~~~2025-2026", "2026-03-20"),
        ("2026-03-01", None, "~07~~~2025-2026", "2026-02-28"),
        ("2026-03-20", "2026-02-15", "/export.aspx?type=CSV&report=clubperformance~07~2/28/2026~2/15/2026~2025-2026", "2026-02-15"),
        ("2026-03-20", "2026-01-08", "~07~12/31/2025~1/8/2026~2025-2026", "2025-12-31"),
        ("2026-03-20", "2024-03-02", "/2023-2024/export.aspx?type=CSV&report=clubperformance~07~2/29/2024~3/2/2024~2023-2024", "2024-02-29"),
        ("2026-03-20", "2023-06-30", "/2022-2023/export.aspx?type=CSV&report=clubperformance~07~6/30/2023~~2022-2023", "2023-06-30"),
        ("2026-03-20", "2025-07-05", "/2024-2025/export.aspx?type=CSV&report=clubperformance~07~6/30/2025~7/5/2025~2024-2025", "2025-06-30"),
        # In July the live path still has the old year, and the old year's own path is not there yet.
        ("2026-07-08", None, "~07~~~2026-2027", "2026-06-30"),
        ("2026-07-08", "2026-06-30", "~07~6/30/2026~6/30/2026~2025-2026", "2026-06-30"),
        ("2026-07-25", "2026-06-20", "/2025-2026/export.aspx?type=CSV&report=clubperformance~07~6/30/2026~6/20/2026~2025-2026", "2026-06-20"),
    ],
)  # fmt: skip
def test_each_kind_of_date_is_found(user, site, today, day, query, snapshot):
    user.dashboard.today = date.fromisoformat(today)
    assert user.scrape("--districts", "07", day=day).code == 0
    (request,) = (request for request in site.requests if "clubperformance" in request.target)
    assert request.target.endswith(query)
    assert user.refresh(day=day).json["snapshotId"] == snapshot
    assert user.archive.names("raw-csv") == [day or today]


def test_the_turn_of_the_year_on_s3(aws_user):
    aws_user.configure(["07"])
    for today, day in [("2026-07-08", None), ("2026-07-25", "2026-06-30")]:
        aws_user.dashboard.today = date.fromisoformat(today)
        assert aws_user.scrape(day=day).json["cache"]["directory"].startswith("s3://")
        assert aws_user.refresh(day=day).json["snapshotId"] == aws_user.latest == "2026-06-30"
        assert aws_user.snapshot(day="2026-06-30")["collectionDate"] == today


@pytest.mark.parametrize(
    ("day", "month", "as_of"),
    [
        ("2023-06-29", 6, TODAY),  # final figures are right for no earlier day
        ("2023-06-30", 3, TODAY),
        ("2025-09-13", 6, date(2025, 9, 13)),
        (DAY, 3, date(2026, 3, 19)),
        (None, 3, date(2026, 3, 11)),
    ],
)
def test_a_summary_of_another_date_fails_the_scrape(user, day, month, as_of):
    user.dashboard.faults[None] = lambda ask: user.dashboard.export(ask, month, as_of)
    result = user.scrape(day=day)
    assert (result.code, user.archive.names("raw-csv"), user.dashboard.asks_for("07")) == (2, [], [])
    assert f"as of {as_of}, not for {day or TODAY}" in errors_of(result)["07"]


@pytest.mark.parametrize(("day", "said"), [("2026-03-25", "no rows"), ("0001-01-01", "404")])
def test_a_date_that_the_dashboard_lacks(user, day, said):
    user.configure("all")
    result = user.scrape(day=day)
    assert (result.code, result.json["districts"]["total"], said in errors_of(result)["all"]) == (2, 0, True)


def test_sporadic_failures_cost_only_a_retry(any_user):
    cut = Wire([b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nDistrict"])
    properly = any_user.dashboard.properly
    any_user.dashboard.faults = {
        None: in_turn(ERROR_PAGE, properly),
        "07": in_turn(Reply(status=500), cut, properly),
        "61": in_turn(Reply(status=429, headers={"Retry-After": "0.01"}), properly),
    }
    assert (any_user.scrape().code, any_user.refresh().code) == (0, 0)


def test_a_long_retry_after_stops_the_scrape(user):
    districts = user.dashboard.districts = [str(number) for number in range(10, 30)]
    user.configure("all")
    user.dashboard.faults = dict.fromkeys(districts, Reply(status=429, headers={"Retry-After": "3600"}))
    assert "asked for a wait of 3600 s" in errors_of(user.scrape())["29"]
    assert len(user.dashboard.asks) <= 6


def test_with_no_footer_the_month_is_not_guessed(any_user):
    any_user.dashboard.faults = dict.fromkeys([None, "07", "61"], any_user.dashboard.export)
    any_user.scrape(day="2024-01-08")
    assert not {"dataMonth", "isClosingPeriod"} & set(any_user.metadata("2024-01-08"))
    assert any_user.refresh(day="2024-01-08").json["snapshotId"] == "2024-01-08"
    snapshot = any_user.snapshot(day="2024-01-08")
    assert (snapshot["dataMonth"], snapshot["isClosingPeriod"]) == (None, None)
    assert "month of these figures is unknown" in snapshot["warnings"][0]


def with_only_as_of(dashboard):
    return lambda ask: re.sub(rb"Month of \w+, ", b"", dashboard.properly(ask))


@pytest.mark.parametrize("day", ["2024-01-08", "2023-06-30", str(TODAY)])
def test_a_footer_that_is_only_as_of_leaves_the_month_unknown(user, day):
    user.dashboard.faults = dict.fromkeys([None, "07", "61"], with_only_as_of(user.dashboard))
    assert (user.scrape("--districts", "07", day=day).code, user.scrape(day=day).code) == (0, 0)
    assert {"asOf", "dataMonth", "isClosingPeriod"} & set(user.metadata(day)) == {"asOf"}
    result = user.refresh(day=day)
    assert (result.code, result.json["snapshotId"], "is unknown" in result.err) == (0, day, True)


@pytest.mark.parametrize("bare", [None, "07"])
def test_one_full_footer_tells_the_month_of_those_that_are_only_as_of(user, bare):
    user.dashboard.faults = {bare: with_only_as_of(user.dashboard)}
    assert user.scrape(day="2024-01-08").code == 0
    result = user.refresh(day="2024-01-08")
    assert (result.json["snapshotId"], result.err) == ("2023-12-31", "")


def test_a_footer_that_is_only_as_of_must_still_be_of_the_day(user):
    user.dashboard.faults = {"07": lambda ask: user.dashboard.export(ask) + b"As of 11/19/2023"}
    assert "an unnamed month as of 2023-11-19" in errors_of(user.scrape())["07"]


def test_a_districts_footer_tells_the_month_if_the_summary_has_none(user):
    user.dashboard.faults = {
        None: user.dashboard.export,
        "07": lambda ask: user.dashboard.export(ask, 12, ask.as_of),
    }
    user.scrape("--districts", "07", day="2024-01-08")
    assert user.metadata("2024-01-08")["dataMonth"] == "2023-12"


def test_districts_keep_to_the_summarys_day_when_the_dashboard_moves_on(user):
    user.scrape("--districts", "07", day=None)
    export, properly = user.dashboard.export, user.dashboard.properly
    user.dashboard.faults["61"] = lambda ask: properly(ask) if ask.as_of else export(ask, 3, TODAY)
    assert user.scrape(day=None).code == 0
    user.dashboard.today = date(2026, 9, 1)
    assert user.scrape("--districts", "F", day=TODAY).code == 0
    assert all(data.endswith(b"As of 03/19/2026\r\n") for data in user.cached(TODAY).values())


def test_a_forced_summary_of_another_month_leaves_no_mixed_snapshot(user):
    user.dashboard.closing_days = 25
    user.scrape(day=None)
    user.dashboard.closing_days = 10
    user.scrape("--force", "--districts", "07", day=None)
    result = user.refresh(day=None).json
    assert (result["districtsIncluded"], "is for 2026-02" in result["errors"][0]) == (["07"], True)
    assert "scrape --force" in result["errors"][0]
    assert user.scrape(day=None).json["districts"]["succeeded"] == 1


def test_a_forced_summary_of_another_month_is_not_kept_without_a_district(user):
    user.dashboard.closing_days = 25
    user.scrape(day=None)
    before = user.cached(TODAY)
    user.dashboard.closing_days = 10
    user.dashboard.faults = dict.fromkeys(["07", "61"], Reply(status=404))
    assert (user.scrape("--force", day=None).code, user.cached(TODAY)) == (2, before)
    result = user.refresh(day=None).json
    assert (result["status"], result["snapshotId"]) == ("success", "2026-02-28")


def test_a_corrupt_summary_whose_month_has_passed_is_mended_with_its_districts(user):
    user.dashboard.closing_days = 25
    user.scrape(day=None)
    user.dashboard.closing_days = 10
    user.archive.put(f"raw-csv/{TODAY}/all-districts.csv", b"noise")
    assert (user.scrape(day=None).json["districts"]["succeeded"], user.refresh(day=None).code) == (2, 0)


def test_daily_figures_are_a_warning_where_finals_were_wanted_and_never_mix_with_them(user):
    day, dashboard = "2023-06-30", user.dashboard
    dashboard.faults[None] = lambda ask: dashboard.properly(ask) if ask.as_of else Reply(status=404)
    for result in (user.scrape(day=day), user.scrape(day=day)):
        (warning,) = result.json["warnings"]
        assert (result.code, "final figures were not obtained" in warning, warning in result.err) == (
            0,
            True,
            True,
        )
    dashboard.faults = {}
    assert "warnings" not in user.scrape("--force", "--districts", "61", day=day).json
    result = user.refresh(day=day).json
    assert (result["status"], result["districtsIncluded"]) == ("partial", ["61"])
    assert "has the daily figures, and the summary the final ones" in result["errors"][0]
    assert (user.scrape(day=day).json["districts"]["succeeded"], user.refresh(day=day).code) == (1, 0)


def test_a_summary_that_is_a_day_newer_leaves_the_districts_cached(user):
    user.scrape(day=None)
    user.dashboard.faults = dict.fromkeys([None, "07"], lambda ask: user.dashboard.export(ask, 3, TODAY))
    assert user.scrape("--force", "--districts", "07", day=None).code == 0
    assert (user.scrape(day=None).json["districts"]["skipped"], user.refresh(day=None).code) == (2, 0)


def test_the_month_before_is_tried_for_districts_if_the_summary_has_no_footer(user):
    user.dashboard.faults[None] = user.dashboard.export
    assert user.scrape(day="2026-03-05").code == 0
    assert user.refresh(day="2026-03-05").json["snapshotId"] == "2026-02-28"


def test_districts_and_reports_are_fetched_side_by_side(user):
    together = threading.Barrier(4, timeout=20)

    def meet(ask):
        together.wait()
        return user.dashboard.properly(ask)

    reports = ("divisionperformance", "districtperformance")
    user.dashboard.faults = {(district, report): meet for district in ("07", "61") for report in reports}
    assert (user.scrape().code, together.broken) == (0, False)


def test_a_run_with_time_for_few_requests_spends_them_on_one_district(user, monkeypatch):
    monkeypatch.setattr("collector.toastmasters.scrape._HEAD_START_SECONDS", 60)
    user.configure("all")
    user.scrape()
    assert len({ask.district for ask in user.dashboard.asks[1:4]}) == 1


def test_every_request_waits_for_its_turn_at_five_a_second(user, monkeypatch):
    gaps = []
    monkeypatch.setattr("collector.http.hosts.Pacer.wait", lambda _, host, gap, deadline: gaps.append(gap))
    user.shell.configure(tm={"connector": "toastmasters", "url": user.url, "districts": ["07"]})
    user.scrape()
    assert gaps == [0.2] * 4
