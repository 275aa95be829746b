"""Compact times and named zones."""

from datetime import UTC, datetime, timedelta

import pytest

from collector.formats.dates import UnknownZone, read_time
from collector.model.times import parse_time
from tests.support.api import OLDEST_FIRST, Api, ids

MOMENT = datetime(2026, 1, 31, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        *("20260131093000", 20260131093000, "202601310930", "20260131093000000", "20260131 093000"),
        *("20260131T093000Z", "20260131093000Z", "20260131183000+0900", "20260131183000 JST"),
        *("Sat, 31 Jan 2026 18:30:00 JST", "Sat Jan 31 18:30:00 JST 2026", "2026/01/31 18:30 (JST)"),
        *(
            "31.01.2026 10:30 Uhr MEZ",
            "1/31/2026 4:30 AM EST",
            "2026-01-31 20:30:00 AEDT",
            "31 Jan 2026 9:30 AM",
        ),
        *("2026-01-31 18:30 GMT+9", "Sat Jan 31 2026 06:30:00 GMT-0300 (Brasilia Standard Time)"),
        *("2026-01-31T10:30:00+01:00[Europe/Paris]", "2026-01-31 15:00 Asia/Kolkata", "09:30 31 JAN 2026"),
        *("2026-01-31 15:00:00 +0530 IST", 1769851800, "1769851800000"),
    ],
)
def test_one_moment_in_many_spellings(value):
    assert read_time(value, None) == MOMENT


def test_a_compact_date():
    assert read_time(20260131, None) == read_time("20260131", None) == datetime(2026, 1, 31, tzinfo=UTC)


@pytest.mark.parametrize("zone", ["IST", "CST", "XYZT", "Mars/Olympus"])
def test_a_zone_that_is_unknown_or_ambiguous_is_never_taken_for_utc(zone):
    with pytest.raises(UnknownZone):
        read_time(f"2026-01-31 09:30:00 {zone}", None)
    assert parse_time("Sat, 31 Jan 2026 09:30:00 IST") is None


def test_such_a_zone_warns_and_leaves_the_watermark(local, site):
    items = [{"id": 1, "at": "Sat, 31 Jan 2026 09:30:00 IST"}]
    report = local.collect(site, items, id="id", updated="at", since={"param": "since"})
    local.run()
    assert (report.new, "unknown or ambiguous" in report.warnings[0], site.requests[-1].query) == (
        1,
        True,
        {},
    )


def test_no_request_asks_from_a_time_after_the_pass_began(local, site):
    times = [local.now() + timedelta(hours=hours) for hours in range(-15, 15)]
    api = Api(site, [{"id": n, "updated_at": f"{at:%Y-%m-%dT%H:%M:%SZ}"} for n, at in enumerate(times)])
    local.define(**api.source("page", **OLDEST_FIRST))
    local.run(), local.run()
    asked = [parse_time(request.query["since"]) for request in api.requests if "since" in request.query]
    assert (local.ids(), max(asked) <= local.now()) == (ids(api.rows), True)
