"""The key `timezone`, where times are read and written."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from collector.connectors.paged.watermark import Since
from collector.formats.dates import UnknownZone, read_time

BERLIN = ZoneInfo("Europe/Berlin")
NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        *("2026-07-01T14:00:00", "2026-07-01 14:00", "20260701140000", 20260701140000, "46204.5833333"),
        *("01.07.2026 14:00 Uhr", "1 July 2026 2:00 pm", "Wed, 01 Jul 2026 14:00:00"),
        *(
            "2026-07-01T12:00:00Z",
            "2026-07-01 12:00:00 UTC",
            "2026-07-01T08:00:00-04:00",
            "1 July 2026 08:00 EDT",
        ),
        *(
            "Wed, 01 Jul 2026 12:00:00 -0000",
            "Wed, 01 Jul 2026 12:00:00 GMT",
            1782907200,
            "/Date(1782907200000)/",
        ),
    ],
)
def test_only_a_time_with_no_zone_is_local(written):
    assert read_time(written, None, BERLIN) == NOON


@pytest.mark.parametrize(
    ("zone", "written"),
    [
        ("America/Chicago", "06:00 CST"),
        ("Asia/Shanghai", "20:00 CST"),
        ("Asia/Kolkata", "17:30 IST"),
        ("Europe/Dublin", "13:00 IST"),
        ("Asia/Manila", "20:00 PST"),
    ],
)
@pytest.mark.parametrize("day", ["2026-07-01", "Wed, 01 Jul 2026"])
def test_an_abbreviation_is_settled_by_the_zone_whose_own_it_is(zone, written, day):
    assert read_time(f"{day} {written}", None, ZoneInfo(zone)) == NOON


def test_another_zones_abbreviation_is_still_not_guessed():
    with pytest.raises(UnknownZone):
        read_time("2026-07-01 06:00 CST", None, BERLIN)


@pytest.mark.parametrize(
    ("pattern", "moment", "sent"),
    [
        ("%Y-%m-%d %H:%M", NOON, "2026-07-01 14:00"),
        ("%Y-%m-%dT%H:%M%z", NOON, "2026-07-01T14:00+0200"),
        ("%Y-%m-%d", NOON.replace(hour=23), "2026-07-02"),
        ("%Y-%m-%dT%H:%M:%SZ", NOON, "2026-07-01T12:00:00Z"),
        ("iso", NOON, "2026-07-01T12:00:00Z"),
        ("epoch", NOON, 1782907200),
        ("%Y-%m-%d %H:%M", datetime(2026, 10, 25, 0, 30, tzinfo=UTC), "2026-10-25 01:30"),
        ("%Y-%m-%d %H:%M", datetime(2026, 10, 25, 1, 30, tzinfo=UTC), "2026-10-25 01:30"),
    ],
)
def test_a_since_pattern_is_local_and_never_late(pattern, moment, sent):
    since = Since(param="from", format=pattern)
    assert since.params(moment, BERLIN) == {"from": sent}
    assert since.round_down(moment, BERLIN) <= moment


def test_a_watermark_is_read_and_sent_in_the_zone_and_dropped_with_it(local, site):
    source = {"url": site.serve("/", [{"id": 1, "at": "2026-01-31 09:30"}]), "id": "id", "updated": "at"}
    for zone in ("UTC", "Asia/Tokyo"):
        local.define(**source, since={"param": "from"}, timezone=zone)
        local.run()
        local.run()
    sent = [request.query.get("from") for request in site.requests]
    assert sent == [None, "2026-01-31T09:25:00Z", None, "2026-01-31T00:25:00Z"]
