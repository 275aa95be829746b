"""Reading exports and ranking districts, on files of our own and on real ones."""

import json
from datetime import date

import pytest

from collector.toastmasters import cells
from collector.toastmasters.reports import CLUBS, DIVISIONS, PAYMENTS, SUMMARY, BadReport, read_table
from collector.toastmasters.statistics import normalise, rank
from tests.support.dashboard import club_rows, summary_row, to_csv

FOOTER = "Month of Oct, As of 11/08/2023"


def reports(change=lambda rows: rows, district="07"):
    return {
        each: to_csv(change(club_rows(each.export, district)), FOOTER)
        for each in (CLUBS, DIVISIONS, PAYMENTS)
    }


def ranks(*rows):
    names = ("districtId", "clubsRank", "paymentsRank", "distinguishedRank", "aggregateScore", "overallRank")
    return [tuple(each[name] for name in names) for each in rank(read_table(SUMMARY, to_csv(rows)))]


@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\r\n\r\n" + data + b"\r\n\r\n",
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\r\n", b"\n").rstrip(),
        lambda data: data.decode().encode("windows-1252"),
        lambda data: data.replace(b'"\r\n', b'",\r\n'),
        lambda data: data.replace(FOOTER.encode(), b'"MONTH OF OCTOBER"," as of 11/8/2023",,'),
        lambda data: data.replace(FOOTER.encode(), b",, As of 11/08/2023,Month of Oct"),
        lambda data: data.replace(b"Mem. Base", b"mem base").replace(b'"Club"', b'"Club Number"'),
        lambda data: data.replace(b'"0000000', b'"').replace(b'"07"', b'"7"'),
    ],
)
def test_how_a_file_is_written_changes_nothing(change):
    changed = {report: change(data) for report, data in reports().items()}
    assert normalise("07", changed) == normalise("07", reports())
    assert read_table(CLUBS, changed[CLUBS]).footer == (10, date(2023, 11, 8))


def test_columns_are_found_by_name():
    shuffled = reports(lambda rows: [{"New column": "x", **dict(reversed(row.items()))} for row in rows])
    assert normalise("07", shuffled) == normalise("07", reports())


@pytest.mark.parametrize("name", ['The "Best", by far', 'Six foot 2"', "Month of Sundays", "two\nlines"])
@pytest.mark.parametrize("is_escaped", [True, False])
def test_awkward_club_names(name, is_escaped):
    written = name.replace('"', '""') if is_escaped else name
    files = reports()
    files[CLUBS] = files[CLUBS].replace("Café “Orators”, no. 2".encode(), written.encode())
    assert [club["clubName"] for club in normalise("07", files)["clubs"]][1:] == [
        name,
        "Café “Orators”, no. 3",
    ]


def test_the_club_report_says_which_clubs_there_are():
    files = reports(lambda rows: rows[1:]) | {CLUBS: reports(lambda rows: rows[:2])[CLUBS]}
    district = normalise("07", files)
    assert [club["totalPayments"] for club in district["clubs"]] == [None, 24]
    assert [area["clubBase"] for area in district["areas"]] == [None, 4]


def test_clubs_that_await_alignment_have_a_division_and_area_too():
    district = normalise("07", reports(lambda rows: [rows[0] | {"Division": "0D", "Area": "0A"}]))
    assert [(area["divisionId"], area["areaId"], area["clubCount"]) for area in district["areas"]] == [
        ("0D", "0A", 1)
    ]


def test_of_rows_that_repeat_a_club_the_first_counts():
    assert normalise("07", reports(lambda rows: rows * 2)) == normalise("07", reports())
    district = normalise("07", reports(lambda rows: [*rows, rows[0] | {"Area": "99"}]))
    assert district["clubs"] == normalise("07", reports())["clubs"]
    assert "club-performance_07.csv: row 4 repeats 00000001" in district["warnings"][0]


def test_a_division_report_needs_only_one_column_that_tells_it_from_the_others():
    files = reports()
    files[DIVISIONS] = files[DIVISIONS].replace(b"Area Club Base", b"Renamed")
    area = normalise("07", files)["areas"][0]
    assert (area["clubBase"], area["paidClubs"]) == (None, 3)
    for other in (CLUBS, PAYMENTS):
        with pytest.raises(BadReport, match="not the divisionperformance report"):
            read_table(DIVISIONS, files[other])


@pytest.mark.parametrize(
    "last_line", ["Month of Oct, As of 13/08/2023", "Month of Okt, As of 11/08/2023", "Month of O"]
)
def test_a_footer_that_cannot_be_read_is_not_taken_for_none(last_line):
    with pytest.raises(BadReport, match="its footer is"):
        read_table(SUMMARY, to_csv([summary_row("07")], last_line))


def test_a_district_in_a_summary_cannot_name_a_path():
    with pytest.raises(BadReport, match="is not a district"):
        read_table(SUMMARY, to_csv([summary_row("../07")]))


@pytest.mark.parametrize(
    ("read", "cell", "value"),
    [
        (cells.count, "1,234", 1234),
        (cells.count, "", None),
        (cells.number, "-10.13%", -10.13),
        (cells.number, "N/A", None),
        (cells.flag, "N", False),
        (cells.recognition, "M", "M"),
        (cells.recognition, "President's Distinguished", "P"),
        (cells.charter_date, "Charter 09/10/25 Susp 03/31/26", date(2025, 9, 10)),
        (cells.suspend_date, "Charter 09/10/25 Susp 03/31/26", date(2026, 3, 31)),
        (cells.suspend_date, "Charter 9/10/2025", None),
    ],
)
def test_cells(read, cell, value):
    assert read(cell) == value


def test_ties_share_a_rank_and_leave_a_gap():
    rows = summary_row("01", 5, 1, 1), summary_row("F", 5, 2, 1), summary_row("U", -1, 3, 9, base=0)
    assert ranks(*rows) == [("F", 1, 2, 1, 8, 1), ("01", 1, 3, 1, 7, 2), ("U", 3, 1, 3, 5, 3)]


def test_a_value_in_which_all_tie_gives_no_points():
    assert ranks(summary_row("01", 1), summary_row("02", 2)) == [("02", 1, 1, 1, 2, 1), ("01", 2, 1, 1, 1, 2)]


def test_the_distinguished_share_is_not_rounded():
    rows = summary_row("01", distinguished=100, base=301), summary_row("02", distinguished=101, base=304)
    assert [each[0] for each in ranks(*rows)] == ["02", "01"]


def test_the_published_rankings_of_128_districts_are_reproduced(user, real_files):
    user.dashboard.today = date(2026, 6, 15)
    user.dashboard.faults[None] = (
        real_files / "RECONSTRUCTED_districtsummary_source-2026-05-31.csv"
    ).read_bytes()
    assert (user.scrape(day="2026-05-31").code, user.refresh(day="2026-05-31").code) == (0, 0)
    ours = user.snapshot("all-districts-rankings", "2026-05-31")["rankings"]
    published = json.loads((real_files / "rankings_source-2026-05-31.json").read_text())["rankings"]
    assert len(ours) == 128
    assert ours == [{name: each[name] for name in ours[0]} for each in published]


def test_every_real_export_is_read(real_files):
    for path in real_files.glob("*.csv"):
        (report,) = (each for each in (SUMMARY, CLUBS, DIVISIONS, PAYMENTS) if each.export in path.name)
        table = read_table(report, path.read_bytes())
        assert len(table.rows) == path.read_bytes().count(b'\n"')
        if report is SUMMARY:
            assert len(rank(table)) == len(table.rows)
        else:
            (district,) = table.districts
            assert normalise(district, reports(district=district) | {report: table.content})["clubs"]


@pytest.mark.parametrize(("year", "clubs"), [(2023, 175), (2025, 186)])
def test_a_real_years_final_figures(user, real_files, year, clubs):
    user.dashboard.districts = ["91"]
    user.configure(["91"])
    for report in ("clubperformance", "districtperformance"):
        user.dashboard.faults["91", report] = (
            real_files / f"{report}_91_{year - 1}-{year}_yearend.csv"
        ).read_bytes()
    assert (user.scrape(day=f"{year}-06-29").code, user.scrape(day=f"{year}-06-30").code) == (2, 0)
    assert user.refresh(day=f"{year}-06-30").code == 0
    district = user.snapshot("district_91", f"{year}-06-30")
    assert len(district["clubs"]) == clubs == sum(area["clubCount"] for area in district["areas"])
    parts = ("newPayments", "latePayments", "octoberPayments", "aprilPayments", "charterPayments")
    assert (
        sum(club[part] for club in district["clubs"] for part in parts) == district["totals"]["totalPayments"]
    )
