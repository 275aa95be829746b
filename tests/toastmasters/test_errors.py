"""What each kind of error comes to, for the scrape and then for the build."""

import pytest

from collector.model.errors import StoreError
from collector.stores.local.archive import FolderArchive
from tests.support.dashboard import ERROR_PAGE, club_rows, summary_row, to_csv
from tests.support.site import Reply
from tests.toastmasters.conftest import DAY, files_of

FOOTER = "Month of Nov, As of 11/20/2023"


def errors_of(result):
    return {error["districtId"]: error["error"] for error in result.json["errors"]}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["scrape", "--date", "2026-02-30"], "YYYY-MM-DD"),
        (["refresh", "--date", "20260131"], "YYYY-MM-DD"),
        (["scrape", "--districts", "61,../x"], '"../x" is not a district'),
        (["scrape", "--districts", ","], "at least one"),
        (["scrape", "--timeout", "0"], "positive number"),
        (["refresh", "--force"], "unrecognized"),
        ([], "required"),
    ],
)
def test_invalid_arguments_show_the_error_and_the_usage(user, arguments, said):
    result = user.shell("toastmasters", *arguments)
    assert (result.code, result.out, user.dashboard.asks) == (2, "", [])
    assert "usage:" in result.err
    assert said in result.err


@pytest.mark.parametrize("command", ["scrape", "status", "refresh"])
def test_a_configuration_that_is_not_found_is_named(user, command):
    result = user.shell(*user.arguments(command, "--config", "elsewhere/tm.toml"))
    assert (result.code, "elsewhere/tm.toml: no such file" in result.err) == (2, True)


def test_a_network_timeout_is_retried_and_then_fails_its_district(user, site):
    user.configure(timeout="0.3s")
    user.dashboard.faults = {"61": site.drip(b"HTTP/1.1 200 OK\r\n\r\n")}
    result = user.scrape()
    assert (result.code, len(user.dashboard.asks_for("61"))) == (1, 3)
    assert "took longer than timeout" in errors_of(result)["61"]


@pytest.mark.parametrize(("cached", "code"), [(False, 2), (True, 1)])
def test_an_open_breaker_skips_the_rest_and_says_so(user, cached, code):
    districts = user.dashboard.districts = [str(number) for number in range(10, 40)]
    user.configure("all")
    if cached:
        user.scrape("--districts", "39")
    user.dashboard.faults = dict.fromkeys(districts, Reply(status=500))
    result = user.scrape()
    assert (result.code, len(errors_of(result))) == (code, 30 - cached)
    assert sum("circuit breaker is open" in error for error in errors_of(result).values()) >= 20
    assert "circuit breaker is open" in result.err
    assert not any(map(user.dashboard.asks_for, districts[10:-1]))


def test_a_cache_write_failure_fails_its_district_alone(user):
    obstacle = user.shell.folder / f".collector/raw-csv/{DAY}/division-performance_07.csv"
    obstacle.mkdir(parents=True)
    result = user.scrape()
    assert (result.code, list(errors_of(result))) == (1, ["07"])
    assert str(obstacle.name) in result.err
    obstacle.rmdir()
    assert set(user.cached()) == {"all-districts.csv", *files_of("61")}


def test_a_move_that_keeps_failing_holds_up_no_other_district(user, monkeypatch):
    swap = FolderArchive.swap

    def refuse(archive, key, *arguments):
        if key.endswith("division-performance_07.csv"):
            raise StoreError("no space left")
        return swap(archive, key, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(FolderArchive, "swap", refuse)
        assert errors_of(user.scrape()) == {"07": "no space left"}
        assert user.status().json["cachedDistricts"] == ["61"]
    assert user.status().json["cachedDistricts"] == ["07", "61"]


def test_when_all_districts_fail_every_error_is_reported(user):
    user.dashboard.faults = {"07": Reply(status=404), "61": ERROR_PAGE}
    result = user.scrape()
    assert (result.code, result.json["status"]) == (2, "failed")
    for said in (str(errors_of(result)), result.err):
        assert ("404" in said, "HTML page" in said) == (True, True)


def test_no_cache_lists_the_dates_there_are(user):
    assert "No other date is cached" in user.refresh().json["errors"][0]
    for day in ("2023-11-21", "2023-11-19"):
        user.scrape("--districts", "07", day=day)
    result = user.refresh()
    assert result.json.pop("duration_ms") >= 0
    assert (result.code, user.archive.names("snapshots")) == (2, [])
    assert result.json | {"duration_ms": 0} == {
        "success": False,
        "date": DAY,
        "districtsIncluded": [],
        "districtsMissing": ["07", "61"],
        "status": "failed",
        "errors": [f"no cache for {DAY}. The cached dates are: 2023-11-19, 2023-11-21"],
        "duration_ms": 0,
    }


def test_a_partial_cache_makes_a_partial_snapshot_which_is_not_the_latest_successful(user):
    user.configure("all")
    user.scrape("--districts", "07")
    result = user.refresh()
    assert (result.code, result.json["districtsMissing"], user.latest) == (1, ["61", "F"], None)


@pytest.mark.parametrize(
    ("name", "included", "has_rankings"),
    [("club-performance_07.csv", ["61"], True), ("all-districts.csv", ["07", "61"], False)],
)
@pytest.mark.parametrize("harm", ["put", "delete"])
def test_a_corrupt_file_is_left_out_until_a_scrape_mends_it(user, harm, name, included, has_rankings):
    user.scrape()
    key = f"raw-csv/{DAY}/{name}"
    user.archive.put(key, b"noise") if harm == "put" else user.archive.delete(key)
    result = user.refresh()
    assert (result.code, result.json["districtsIncluded"], key in result.err) == (1, included, True)
    assert set(user.archive.names(f"snapshots/{DAY}")) == {"metadata.json", *user.snapshot()["checksums"]}
    assert bool(user.snapshot("all-districts-rankings")) == has_rankings
    assert (user.scrape().code, user.refresh().code) == (0, 0)


@pytest.mark.parametrize("metadata", [b"", b"[]", b"\xff", b'{"format": 1}'])
def test_damaged_metadata_is_no_cache_until_a_scrape_mends_it(user, metadata):
    user.scrape()
    user.archive.put(f"raw-csv/{DAY}/metadata.json", metadata)
    assert "metadata.json is missing or damaged" in user.refresh().json["errors"][0]
    assert (user.scrape().json["districts"]["succeeded"], user.refresh().code) == (2, 0)


def test_a_later_releases_cache_is_left_alone(user):
    user.archive.put(f"raw-csv/{DAY}/metadata.json", b'{"format": 2}')
    for result in (user.scrape(), user.status(), user.refresh()):
        assert (result.code, "Upgrade Collector" in result.err) == (2, True)
    assert user.metadata() == {"format": 2}


@pytest.mark.parametrize(("invalid", "status"), [(["07"], "partial"), (["07", "61"], "failed")])
def test_a_validation_failure_is_among_the_errors(user, invalid, status):
    for district in invalid:
        rows = club_rows("clubperformance", district)
        rows[1]["Active Members"] = "a dozen"
        user.dashboard.faults[district, "clubperformance"] = to_csv(rows, FOOTER)
    user.scrape()
    result = user.refresh().json
    assert result["status"] == status
    assert "club-performance_07.csv: row 2: Active Members is 'a dozen', not a number" in result["errors"][0]
    assert (user.snapshot() or {}).get("errors") == (result["errors"] if status == "partial" else None)


def test_a_summary_that_cannot_be_ranked_leaves_the_districts(user):
    user.dashboard.faults[None] = to_csv([summary_row("07", "3,5"), summary_row("61")], FOOTER)
    user.scrape()
    result = user.refresh().json
    assert (result["status"], result["districtsIncluded"]) == ("partial", ["07", "61"])
    assert "all-districts.csv: row 1: % Club Growth" in result["errors"][0]


@pytest.mark.parametrize("obstacle", ["snapshots/2023-11-20/district_61.json/x", "work/_toastmasters/staged"])
def test_a_write_failure_makes_no_snapshot(user, obstacle):
    user.scrape()
    user.archive.clear("work/_toastmasters")
    user.archive.put(obstacle, b"")
    result = user.refresh()
    assert (result.code, result.json["status"], "could not" in result.err) == (2, "failed", True)
    assert (user.snapshot(), user.snapshot("district_07"), user.latest) == (None, None, None)


def test_an_unreadable_optional_cell_is_null_with_a_warning(user):
    rows = club_rows("districtperformance", "07", [20] * 5)
    for row in rows:
        row["Charter Date/Suspend Date"] = "Susp 03/2026"
    user.dashboard.faults["07", "districtperformance"] = to_csv(rows, FOOTER)
    user.scrape()
    result, district = user.refresh(), user.snapshot("district_07")
    assert (result.code, district["clubs"][0]["suspendDate"], district["clubs"][0]["totalPayments"]) == (
        0,
        None,
        40,
    )
    first, _, _, rest = result.json["warnings"]
    assert "district-performance_07.csv: row 1: Charter Date/Suspend Date is 'Susp 03/2026'" in first
    assert (first in result.err, "2 more" in rest, len(district["warnings"])) == (True, True, 5)


@pytest.mark.parametrize(
    ("districts", "code", "failed"),
    [(["07", "61"], 0, []), (["07", "61", "F"], 1, ["F"]), ("all", 1, ["all"])],
)
def test_cached_districts_are_skipped_though_the_summary_cannot_be_had(user, districts, code, failed):
    user.scrape()
    user.configure(districts)
    user.archive.put(f"raw-csv/{DAY}/all-districts.csv", b"noise")
    user.dashboard.faults[None] = Reply(status=404)
    result = user.scrape()
    assert (result.code, result.json["districts"]["skipped"], list(errors_of(result))) == (code, 2, failed)
    assert "gave no summary" in result.err
