from datetime import timedelta

import pytest

from collector.model.times import format_time, parse_time
from tests.support.api import INCREMENTAL, OLDEST_FIRST, PAGING, Api, ids, row, rows, stamp
from tests.support.site import Reply

HOUR = 3600


def next_since(local, api):
    """What the next pass asks for first."""
    seen = len(api.requests)
    local.run()
    return api.requests[seen].query.get("since")


def test_a_pass_starts_from_the_watermark_less_the_lookback(local, site):
    api = Api(site, rows(25))
    local.define(**api.source(**INCREMENTAL))
    assert next_since(local, api) is None
    assert next_since(local, api) == next_since(local, api) == stamp(25 * HOUR - 300)


@pytest.mark.parametrize(
    ("since", "sent"),
    [
        ({"format": "epoch"}, "1767229200"),
        ({"format": "epoch_ms"}, "1767229200000"),
        ({"format": "%Y-%m-%d"}, "2026-01-01"),
        ({"template": "at ge '{}'"}, "at ge '2026-01-01T01:00:00Z'"),
        ({"template": '{"from":{since}}', "format": "epoch"}, '{"from":1767229200}'),
    ],
)
def test_the_watermark_is_sent_as_asked(local, site, since, sent):
    options = {"updated": "updated_at", "since": {"param": "q", **since}, "lookback": "0s"}
    local.define(url=site.serve("/", rows(1)), id="id", params={"q": "all"}, **options)
    local.run(), local.run()
    assert [request.query for request in site.requests] == [{"q": "all"}, {"q": sent}]


def test_times_are_compared_as_instants(local, site):
    times = [
        "2026-01-01T09:00:00+05:00",
        "2026-01-01 06:00:00",
        1767243600,
        1767240000_000,
        "2026-01-01T05:30:00+0000",
    ]
    url = site.serve("/", [{"id": n, "updated_at": time} for n, time in enumerate(times)])
    local.define(url=url, id="id", lookback="0s", **INCREMENTAL)
    local.run(), local.run()
    assert site.requests[1].query["since"] == "2026-01-01T06:00:00Z"


@pytest.mark.parametrize("kind", ["next_url", "offset"])
@pytest.mark.parametrize("options", [INCREMENTAL, OLDEST_FIRST])
def test_a_future_time_does_not_carry_the_watermark(local, site, kind, options):
    future = [{"id": f"f{n}", "updated_at": f"2099-01-{n + 1:02}T00:00:00Z"} for n in range(15)]
    api = Api(site, rows(3) + future)
    local.define(**api.source(kind, **options))
    local.run()
    api.rows.insert(3, row(4))
    assert local.run().new == 1


def test_the_watermark_is_never_later_than_the_start_of_the_pass(local, site):
    api = Api(site, rows(15))
    local.define(**api.source(**INCREMENTAL, lookback="0s"))
    started = local.now()
    local.run_pages(1)
    local.wait(hours=1)
    api.rows.append({"id": "during", "updated_at": format_time(started + timedelta(minutes=30))})
    local.run()
    assert "during" in local.ids()
    assert parse_time(next_since(local, api)) <= started


def test_a_late_row_is_caught_by_the_lookback_or_else_the_next_full_pass(local, site):
    api = Api(site, rows(5))
    local.define(**api.source(**INCREMENTAL, full_every="6h"))
    local.run()
    api.rows += [row("a little late", 5 * HOUR - 200), row("very late", HOUR)]
    local.run()
    assert local.ids() - ids(rows(5)) == {"a little late"}
    local.wait(hours=6)
    assert next_since(local, api) is None
    assert "very late" in local.ids()
    assert next_since(local, api) is not None


@pytest.mark.parametrize(("options", "is_whole"), [({}, True), ({"full_every": "never"}, False)])
def test_a_full_pass_is_daily_unless_turned_off(local, site, options, is_whole):
    api = Api(site, rows(5))
    local.define(**api.source(**INCREMENTAL, **options))
    local.run()
    local.wait(days=1)
    assert (next_since(local, api) is None) == is_whole


def test_the_lookback_is_taken_once_however_many_runs_a_pass_takes(local, site):
    api = Api(site, [row(n, seconds=n) for n in range(60)])
    local.define(**api.source("offset", **OLDEST_FIRST))
    local.run()
    assert local.run_page_by_page(most_runs=15)[0].outcome == "ok"


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("kind", PAGING)
@pytest.mark.parametrize("exclusive", [False, True])
def test_more_rows_at_one_time_than_fit_a_page_or_a_run(local, site, kind, exclusive):
    tied = [row(f"tied-{n}", 5 * HOUR) for n in range(150)]
    api = Api(site, rows(4) + tied + rows(14, start=6), exclusive=exclusive)
    local.define(**api.source(kind, **OLDEST_FIRST))
    while local.run_pages(1).outcome == "unfinished":
        assert len(local.state().cursor) < 450
    assert local.ids() == ids(api.rows)


def test_an_oldest_first_source_asks_again_from_its_watermark(local, site):
    api = Api(site, rows(30))
    local.define(**api.source("offset", **OLDEST_FIRST))
    local.run()
    assert api.requests[1].query == {"since": stamp(9 * HOUR), "offset": "0"}


@pytest.mark.parametrize("status", [400, 403, 404, 410])
@pytest.mark.parametrize(
    ("options", "restart"), [(OLDEST_FIRST, {"since": stamp(19 * HOUR)}), (INCREMENTAL, {})]
)
def test_an_expired_link_falls_back_to_the_watermark(local, site, status, options, restart):
    api = Api(site, rows(35))
    local.define(**api.source(**options))
    local.run_pages(2)
    api.before = lambda request: Reply(status=status) if len(api.requests) == 3 else None
    report = local.run()
    assert api.requests[3].query == restart
    assert (report.outcome, local.ids()) == ("ok", ids(api.rows))
    assert "went back to its watermark" in report.warnings[0]


def test_a_link_that_fails_in_another_way_is_given_up_after_two_runs(local, site):
    api = Api(site, rows(35))
    local.define(**api.source(**OLDEST_FIRST))
    local.run_pages(2)
    api.before = lambda request: {"error": "stale"} if request.query == {"offset": "20"} else None
    assert [local.run().outcome for _ in range(3)] == ["error", "error", "ok"]
    assert local.ids() == ids(api.rows)


@pytest.mark.parametrize("status", [403, 500])
def test_an_outage_in_mid_pass_costs_no_progress(local, site, status):
    api = Api(site, rows(35))
    local.define(**api.source())
    local.run_pages(2)
    api.before = lambda request: Reply(status=status)
    assert {local.run().outcome for _ in range(4)} == {"error"}
    api.before = lambda request: None
    assert local.run().fetched == 15


def test_newest_first_stops_at_the_watermark_and_moves_it_only_at_the_end(local, site):
    api = Api(site, rows(40)[::-1])
    local.define(**api.source(updated="updated_at", order="newest_first"))
    local.run()
    api.rows[:0] = rows(25, start=41)[::-1]
    local.run_pages(1)
    api.before = lambda request: Reply(status=410) if len(api.requests) == 7 else None
    local.run()
    assert local.ids() == ids(api.rows)
    assert [request.query.get("offset") for request in api.requests[7:]] == [None, "10", "20"]


@pytest.mark.parametrize("order", ["oldest_first", "newest_first"])
def test_a_wrongly_declared_order_is_reported_and_loses_nothing(local, site, order):
    api = Api(site, rows(15, start=30) + rows(20)[::-1] + rows(9, start=99))
    local.define(**api.source("offset", **INCREMENTAL, order=order))
    local.run()
    local.wait(days=1)
    assert "do not follow order" in local.run().warnings[0]
    assert local.ids() == ids(api.rows)


def test_an_ignored_since_is_reported_and_loses_nothing(local, site):
    api = Api(site, rows(45))
    local.define(**api.source("offset", **{**OLDEST_FIRST, "since": {"param": "misspelt"}}))
    assert "since is ignored" in local.run().warnings[0]
    assert local.ids() == ids(api.rows)


def test_a_record_with_no_time_is_stored_with_a_warning(local, site):
    local.define(
        url=site.serve("/", [{"id": 1}, {"id": 2, "updated_at": "0001-01-01"}]), id="id", **INCREMENTAL
    )
    report = local.run()
    assert report.new == 2
    assert "no readable time" in report.warnings[0]
    assert local.run().outcome == "ok"
