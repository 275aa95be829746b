"""What must hold for any scrape and any build. Integration runs give each property a hundred examples."""

import calendar
import json
import socket
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.http import retry
from collector.model.deadline import Deadline
from tests.support.dashboard import ERROR_PAGE, club_rows, to_csv
from tests.support.site import Reply, Wire, in_turn
from tests.toastmasters.conftest import DAY, files_of

DISTRICT = st.sampled_from([*(f"{number:02}" for number in (*range(1, 131), *range(201, 232))), "F", "U"])
DISTRICTS = st.lists(DISTRICT, min_size=1, max_size=3, unique=True)


def flagged(flags):
    """Districts, each with a value."""
    return st.dictionaries(DISTRICT, flags, min_size=1, max_size=3)


@given(day=st.dates())
def test_01_any_date_is_accepted_and_is_the_one_scraped(new_user, day):
    user = new_user()
    user.dashboard.faults = dict.fromkeys(
        [None, "07"], lambda ask: user.dashboard.export(ask, day.month, day)
    )
    result = user.scrape("--districts", "07", day=day)
    assert (result.code, result.json["date"], user.metadata(day)["date"]) == (0, str(day), str(day))
    assert day in (user.dashboard.today, user.dashboard.asks[0].as_of or user.dashboard.asks[0].month_end)


@pytest.mark.parametrize(("faults", "status"), [({}, "success"), ({"61": ERROR_PAGE}, "partial")])
def test_02_the_summary_has_every_field(user, faults, status):
    user.dashboard.faults = faults
    summary, files = user.scrape().json, user.cached()
    folder, now = user.shell.folder / ".collector/raw-csv" / DAY, "2026-03-20T12:00:00.000Z"
    assert summary.pop("duration_ms") >= 0
    assert summary == {
        "timestamp": now,
        "date": DAY,
        "status": status,
        "districts": {"total": 2, "succeeded": 2 - len(faults), "failed": len(faults), "skipped": 0},
        "districtsProcessed": ["07", "61"],
        "districtsSucceeded": ["07"] if faults else ["07", "61"],
        "districtsFailed": list(faults),
        "districtsSkipped": [],
        "cacheLocations": [str(folder / name) for name in sorted(files)],
        "cache": {
            "directory": str(folder),
            "filesCreated": len(files),
            "totalSize": sum(map(len, files.values())),
        },
        "errors": [
            {
                "districtId": district,
                "error": "the dashboard sent an HTML page in place of the CSV",
                "timestamp": now,
            }
            for district in faults
        ],
    }


def test_03_failed_districts_stop_no_other_and_are_all_reported(user):
    user.dashboard.districts = [f"{number:02}" for number in range(1, 11)]
    user.dashboard.faults = {"01": Reply(status=500), "02": ERROR_PAGE, "03": Wire([]), "08": b""}
    user.configure("all")
    errors = user.scrape().json["errors"]
    assert [error["districtId"] for error in errors] == ["01", "02", "03", "08"]
    assert set(user.cached()) == {"all-districts.csv", *files_of("04", "05", "06", "07", "09", "10")}


@given(
    faults=flagged(st.sampled_from([None, None, None, ERROR_PAGE, Reply(status=500)])),
    is_fatal=st.integers(0, 9).map(lambda n: n == 9),
)
def test_04_the_exit_code_says_how_many_failed(new_user, faults, is_fatal):
    user = new_user(faults)
    user.configure(list(faults))
    user.dashboard.faults = {district: fault for district, fault in faults.items() if fault}
    failed = len(faults) if is_fatal else len(user.dashboard.faults)
    if is_fatal:
        user.dashboard.faults[None] = ERROR_PAGE
    result = user.scrape()
    expected = (0, "success") if not failed else (2, "failed") if failed == len(faults) else (1, "partial")
    assert (result.code, result.json["status"], result.json["districts"]["failed"]) == (*expected, failed)


def test_05_files_are_kept_byte_for_byte_under_their_names(user):
    sent = b"\xef\xbb\xbf\r\n\r\n" + to_csv(
        club_rows("clubperformance", "61"), "month of November, as of 11/20/2023"
    )
    user.dashboard.faults = {("61", "clubperformance"): sent}
    assert user.scrape().code == 0
    files = user.cached()
    assert set(files) == {"all-districts.csv", *files_of("07", "61")}
    assert files["club-performance_61.csv"] == sent


def test_06_the_metadata_is_complete(user):
    user.scrape("--districts", "07")
    user.scrape("--districts", "61")
    metadata, files = user.metadata(), user.cached()
    assert (metadata["format"], metadata["date"], metadata["source"]) == (1, DAY, "toastmasters-dashboard")
    assert (metadata["fetchedAt"], metadata["dataMonth"]) == ("2026-03-20T12:00:00.000Z", "2023-11")
    integrity = metadata["integrity"]
    assert (integrity["fileCount"], integrity["totalSize"]) == (7, sum(map(len, files.values())))
    assert metadata["downloadStats"]["downloads"] == metadata["downloadStats"]["cacheMisses"] == 7
    assert metadata["downloadStats"]["cacheHits"] == 1
    assert metadata["files"] == {
        name: {"size": len(data), "fetchedAt": metadata["fetchedAt"], "dataMonth": "2023-11"}
        for name, data in files.items()
    }


@given(
    day=st.dates(date(2008, 1, 1), date(2026, 3, 1)),
    is_closing=st.booleans(),
    names=st.sampled_from([calendar.month_abbr, calendar.month_name]),
    style=st.sampled_from([str, str.upper, str.lower, '"{}"'.format]),
)
def test_07_a_footer_of_another_month_is_a_closing_period(new_user, day, is_closing, names, style):
    year, month = divmod(day.year * 12 + day.month - 1 - is_closing, 12)
    last_line = style(f"Month of {names[month + 1]}, As of {day:%m/%d/%Y}").encode()
    user = new_user()
    user.dashboard.faults = dict.fromkeys([None, "07"], lambda ask: user.dashboard.export(ask) + last_line)
    assert user.scrape("--districts", "07", day=day).code == 0
    metadata = user.metadata(day)
    assert (metadata["isClosingPeriod"], metadata["dataMonth"]) == (is_closing, f"{year}-{month + 1:02}")


@pytest.mark.parametrize("report", ["clubperformance", "divisionperformance", "districtperformance"])
def test_08_a_district_is_written_whole_or_not_at_all(user, report):
    """test_crashes.py does the same with the archive failing and the process dying."""
    user.scrape("--districts", "07")
    before = user.cached()
    user.dashboard.members = (1, 2)
    user.dashboard.faults = {(district, report): ERROR_PAGE for district in ("07", "61")}
    assert user.scrape("--force").code == 2
    assert user.cached() == before
    assert user.archive.names("work/_toastmasters/staged") == []


@given(is_cached=flagged(st.booleans()), force=st.booleans())
def test_09_a_cached_district_is_skipped_unless_forced(new_user, is_cached, force):
    user = new_user(is_cached)
    cached = {district for district in is_cached if is_cached[district]}
    if cached:
        user.scrape("--districts", ",".join(cached))
    user.dashboard.asks.clear()
    counts = user.scrape("--districts", ",".join(is_cached), *["--force"] * force).json["districts"]
    skipped = set() if force else cached
    assert {ask.district for ask in user.dashboard.asks} - {None} == set(is_cached) - skipped
    assert (counts["skipped"], counts["succeeded"]) == (len(skipped), len(is_cached) - len(skipped))


@given(states=flagged(st.sampled_from(["cached", "cached", "missing", "corrupt"])))
def test_10_a_build_uses_no_network_whatever_the_cache_lacks(new_user, states):
    user = new_user(states)
    user.configure(list(states))
    user.dashboard.faults = {district: ERROR_PAGE for district in states if states[district] == "missing"}
    user.scrape()
    for district in (district for district in states if states[district] == "corrupt"):
        user.archive.put(f"raw-csv/{DAY}/club-performance_{district}.csv", b"")
    calls = user.dashboard.asks = []
    with pytest.MonkeyPatch.context() as patch:
        for name in ("socket", "getaddrinfo"):
            patch.setattr(socket, name, lambda *arguments, **options: calls.append(arguments))
        included = user.refresh().json["districtsIncluded"]
    assert (calls, included) == ([], [district for district in states if states[district] == "cached"])


def test_10_a_build_does_not_even_import_the_http_client(user):
    user.scrape()
    script = "import sys; from collector.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script, *user.arguments("refresh")], capture_output=True, text=True
    )
    assert json.loads(done.stdout)["status"] == "success"
    assert not {"collector.http.client", "requests", "urllib3", "http.client"} & set(done.stderr.split())


def test_11_a_snapshot_has_normalised_districts_and_rankings(user):
    user.scrape()
    assert user.refresh().code == 0
    district = user.snapshot("district_61")
    totals = {
        "clubCount": 3,
        "distinguishedClubs": 2,
        "membershipBase": 60,
        "activeMembers": 63,
        "totalPayments": 126,
    }
    assert (district["format"], district["districtId"], district["totals"]) == (1, "61", totals)
    assert district["clubs"][0] == {
        "clubId": "00000001",
        "clubName": "Café “Orators”, no. 1",
        "divisionId": "A",
        "areaId": "01",
        "status": "Active",
        "membershipBase": 20,
        "activeMembers": 21,
        "goalsMet": 5,
        "successPlanSubmitted": None,
        "distinguishedStatus": "D",
        "newPayments": 21,
        "latePayments": None,
        "octoberPayments": 21,
        "aprilPayments": None,
        "charterPayments": None,
        "totalPayments": 42,
        "charterDate": "2023-09-29",
        "suspendDate": None,
        "novemberVisit": True,
        "mayVisit": False,
    }
    divisions = [
        (each["divisionId"], each["activeMembers"], each["paidClubs"]) for each in district["divisions"]
    ]
    assert divisions == [("A", 51, 15), ("B", 12, 15)]
    areas = [(each["areaId"], each["clubBase"], each["distinguishedStatus"]) for each in district["areas"]]
    assert areas == [("01", 4, "S"), ("03", 4, "S"), ("02", 4, "S")]
    rankings = user.snapshot("all-districts-rankings")["rankings"]
    assert [(each["districtId"], each["aggregateScore"]) for each in rankings] == [
        ("F", 7),
        ("61", 6),
        ("07", 5),
    ]


def test_12_missing_districts_make_a_partial_snapshot(user):
    user.scrape("--districts", "61")
    result = user.refresh()
    for said in (result.json, user.snapshot()):
        assert (said["status"], said["districtsIncluded"], said["districtsMissing"]) == (
            "partial",
            ["61"],
            ["07"],
        )
    assert (result.code, result.json["success"], user.snapshot("district_07")) == (1, True, None)


def test_13_the_closing_fields_are_preserved(user):
    user.scrape(day="2026-01-08")
    result = user.refresh(day="2026-01-08").json
    assert (result["date"], result["snapshotId"], user.latest) == ("2026-01-08", "2025-12-31", "2025-12-31")
    for said in (user.metadata("2026-01-08"), user.snapshot(day="2025-12-31")):
        fields = said["isClosingPeriod"], said["collectionDate"], said["dataMonth"]
        assert fields == (True, "2026-01-08", "2025-12")


def test_14_a_refresh_finds_whatever_was_cached_since(user):
    assert user.refresh().json["status"] == "failed"
    user.scrape("--districts", "07")
    assert user.refresh().json["status"] == "partial"
    user.scrape()
    assert user.refresh().json["status"] == "success"
    user.dashboard.members = (5,)
    user.scrape("--force")
    user.refresh()
    assert user.snapshot("district_07")["totals"]["activeMembers"] == 5


@pytest.mark.parametrize("fault", [Wire([]), Reply(status=503), ERROR_PAGE])
def test_15_a_failure_gets_three_attempts_with_growing_waits(user, monkeypatch, fault):
    waits = []
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 2)
    monkeypatch.setattr(Deadline, "sleep", lambda deadline, seconds: waits.append(seconds))
    user.dashboard.faults = {"61": fault}
    assert user.scrape("--districts", "61").code == 2
    first, second = (wait for wait in waits if wait > 0.5)
    assert (len(user.dashboard.asks_for("61")), 1 <= first <= 2 <= second <= 4) == (3, True)
    user.dashboard.faults = {"61": in_turn(fault, fault, user.dashboard.properly)}
    assert user.scrape("--districts", "61").code == 0


@pytest.mark.parametrize("name", sorted(files_of("61")))
def test_16_a_file_that_fails_its_checksum_is_skipped_with_an_error(user, name):
    user.scrape()
    key = f"raw-csv/{DAY}/{name}"
    user.archive.put(key, user.archive.get(key).replace(b"no. 1", b"no. 7"))
    result = user.refresh()
    assert (result.json["districtsIncluded"], user.snapshot("district_61")) == (["07"], None)
    for said in (result.err, *result.json["errors"], *user.snapshot()["errors"]):
        assert f"{key} is corrupt" in said


@given(districts=DISTRICTS, store=st.text("abc-_ é", min_size=1, max_size=8), unpadded=st.booleans())
def test_17_scrape_and_refresh_read_one_configuration(new_user, monkeypatch, districts, store, unpadded):
    user = new_user(districts)
    user.configure([int(each) if unpadded and each.isdecimal() else each.lower() for each in districts])
    user.store, places = f"stores/{store}", []
    monkeypatch.setattr(
        "collector.cli.toastmasters.FolderArchive", lambda path: places.append(path) or user.archive
    )
    user.scrape()
    assert user.refresh().json["districtsIncluded"] == districts
    assert set(user.cached()) == {"all-districts.csv", *files_of(*districts)}
    assert [str(place) for place in places] == [user.store] * 2


def test_18_an_edit_counts_from_the_next_command(any_user):
    any_user.scrape()
    any_user.configure(["61", "F"])
    assert any_user.status().json["missingDistricts"] == ["F"]
    assert any_user.scrape().json["districts"] == {"total": 2, "succeeded": 1, "failed": 0, "skipped": 1}
    assert any_user.refresh().json["districtsIncluded"] == ["61", "F"]
