"""The centres of postcodes, from a loopback copy of GeoNames' files."""

from datetime import UTC, datetime, timedelta

import pytest

from collector.facts.positions import Position, Postcodes
from collector.facts.reader import Facts
from collector.stores.local.archive import FolderArchive
from tests.support.packed import zipped
from tools.support import ROOT

REAL = ROOT.parent / "shared/data/postcodes"


def places(country, *rows):
    return "".join(f"{country}\t{code}\tTown{chr(9) * 7}{north}\t{east}\t4\n" for code, north, east in rows)


GERMANY = places("DE", ("04229", 51.30, 12.3), ("04229", 51.34, 12.3), ("06108", 51.48, 11.97))


@pytest.fixture
def opened(tmp_path):
    """Gives a new process's view of one archive, at so many hours from the start."""

    def open_postcodes(hours=0):
        now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hours)
        return Postcodes(FolderArchive(tmp_path / "archive"), open_postcodes.warnings.append, lambda: now)

    open_postcodes.warnings = []
    return open_postcodes


def test_a_file_is_fetched_once_and_only_when_needed(opened, site, monkeypatch):
    monkeypatch.setenv("COLLECTOR_POSTCODES", site.url)
    site.serve("/DE.zip", zipped({"readme.txt": "", "DE.txt": GERMANY}))
    assert opened().position_of(Facts(latitude=1, longitude=2, postcode="04229"), "DE") == Position(1, 2, 0)
    assert (opened().position_of(Facts(postcode="04229"), None), site.requests) == (None, [])
    assert opened().position_of(Facts(postcode="04229"), "DE") == pytest.approx((51.32, 12.3, 4.2))
    assert (opened().centre_of("99999", "DE"), len(site.requests), opened.warnings) == (None, 1, [])


@pytest.mark.parametrize(
    ("country", "listed", "written"),
    [
        ("GB", "N1", "n1 1aa"),
        ("GB", "N1", "N1"),
        ("NL", "1053", "1053 VM"),
        ("LU", "L-1234", "1234"),
        ("CZ", "110 00", "11000"),
    ],
)
def test_a_postcode_is_found_however_much_of_it_is_listed(
    opened, tmp_path, monkeypatch, country, listed, written
):
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(tmp_path))
    (tmp_path / f"{country}.txt").write_text(places(country, (listed, 50, 5), ("N11", 60, 6)))
    assert opened().centre_of(written, country)[:2] == (50, 5)


@pytest.mark.parametrize(
    "saved",
    [
        GERMANY.encode("utf-16"),
        GERMANY.replace(".", ",").encode(),
        GERMANY.replace("DE", " de ").replace("06108", '"06108"').encode(),
    ],
    ids=["UTF-16", "decimal commas", "quotes and spaces"],
)
def test_a_file_that_a_spreadsheet_has_saved(opened, tmp_path, monkeypatch, saved):
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(tmp_path))
    (tmp_path / "DE.txt").write_bytes(saved)
    assert opened().centre_of("06108", "DE") == (51.48, 11.97, 2)


@pytest.mark.parametrize("latitude", ["NaN", "inf", "n/a", "9162"])
def test_a_place_that_is_not_on_earth_is_named(opened, tmp_path, monkeypatch, latitude):
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(tmp_path))
    (tmp_path / "DE.txt").write_text(GERMANY + places("DE", ("10115", latitude, 13.4)))
    assert opened().centre_of("10115", "DE") is None
    assert "line 4 has no latitude and longitude" in opened.warnings[0]


@pytest.mark.parametrize("reply", [None, b"<html>Maintenance</html>", b"PK damaged"])
def test_a_failure_is_told_and_not_repeated_for_an_hour(opened, site, monkeypatch, reply):
    monkeypatch.setenv("COLLECTOR_POSTCODES", site.url)
    if reply:
        site.serve("/DE.zip", reply)
    postcodes = opened()
    assert [postcodes.centre_of("06108", "DE") for _ in range(3)] == [None] * 3
    (warning,), asked = opened.warnings, len(site.requests)
    assert "the postcodes of DE could not be had" in warning
    site.serve("/DE.zip", zipped({"DE.txt": GERMANY}))
    assert (opened(hours=0.5).centre_of("06108", "DE"), len(site.requests)) == (None, asked)
    assert opened(hours=2).centre_of("06108", "DE") == (51.48, 11.97, 2)


@pytest.mark.skipif(not REAL.exists(), reason="needs the shared sample files")
def test_real_files(opened, monkeypatch):
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(REAL))
    assert opened().centre_of("04229", "DE").km_to(Position(51.34, 12.37)) < 6
    assert opened().centre_of("SW1P 4DF", "GB").km_to(Position(51.5, -0.13)) < 2
