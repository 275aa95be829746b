"""Cursors, isolation and state, on every store."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from collector import Candidate, Page, Reject, SourceError
from collector.model.errors import StoreError
from collector.state.rows import update
from tests.support.api import INCREMENTAL, Api, ids, rows
from tests.support.site import Reply, in_turn


def page(*numbers, cursor=None):
    return Page(candidates=[Candidate(id=number, raw={"n": number}) for number in numbers], cursor=cursor)


def test_the_connector_gets_none_and_then_its_own_cursor(world):
    given = []

    def fetch_new(cursor, context):
        given.append(cursor)
        yield page(1, 2, cursor=f"«after» {len(given)}")

    world.script(fetch_new)
    first, second = world.run(), world.run()
    assert given == [None, "«after» 1"]
    assert (first.new, second.new, second.duplicate, world.ids()) == (2, 0, 2, {"1", "2"})


def test_a_source_with_nothing_to_give_is_ok(world):
    world.script(lambda cursor, context: [])
    assert world.run().outcome == "ok"
    state = world.state()
    assert (state.status, state.last_status, state.last_error) == ("completed", "ok", None)
    assert state.last_run_at is not None


def test_a_connector_that_raises_touches_no_other(world):
    def broken(cursor, context):
        yield page(1, cursor="1")
        raise KeyError("price")

    world.script(broken, "broken")
    world.script(lambda cursor, context: [page(1)], "sound")
    assert world.tick().status == "partial"
    state = world.state("broken")
    assert (state.status, state.last_status, state.cursor) == ("failed", "error", "1")
    assert state.last_error.startswith("KeyError at test_runs.py, line ")
    assert state.last_run_at is not None
    assert (world.state("sound").last_status, world.ids("sound"), world.ids("broken")) == ("ok", {"1"}, {"1"})


def test_success_clears_the_error(world, site):
    world.define(url=site.serve("/", in_turn(Reply(status=404), rows(1))), id="id")
    world.run(), world.run()
    assert (world.state().last_status, world.state().last_error, world.state().streak.runs) == ("ok", None, 0)


def test_a_source_that_always_answers_500_gets_three_attempts(world, site):
    world.define("down", url=site.serve("/down", Reply(status=500)), id="id")
    world.define("up", url=site.serve("/up", rows(3)), id="id")
    summary = world.tick()
    assert [(report.id, report.error.kind) for report in summary.failed] == [("down", "server")]
    assert (len(site.requests_to("/down")), summary.totals["new"]) == (3, 3)


def test_only_enabled_sources_that_are_due_run(world):
    for name, options in {
        "often": {"every": "1m"},
        "rare": {"every": "1w"},
        "off": {"enabled": False},
    }.items():
        world.script(lambda cursor, context: [], name, **options)
    assert {report.id for report in world.tick().sources} == {"often", "rare"}
    assert world.tick().sources == world.tick(only=["rare"]).sources == []
    world.wait(seconds=(world.state("often").next_run_at - world.now()).total_seconds() + 1)
    assert "often" in {report.id for report in world.tick().sources}
    assert {report.id for report in world.tick(force=True).sources} == {"often", "rare"}
    assert (world.run("off").outcome, world.run("off").reason) == ("skipped", "disabled")


def test_an_unregistered_connector_is_skipped(world):
    world.define(connector="jsno")
    summary = world.tick()
    assert (summary.status, summary.sources[0].outcome) == ("success", "skipped")
    assert summary.sources[0].reason == 'no connector named "jsno" is registered. Did you mean "json"?'


def test_stored_options_that_no_longer_fit_fail_their_source(world):
    world.define(url="https://example.com")
    assert (world.run().error.kind, world.state().last_status) == ("config", "error")


def test_a_failed_source_is_retried_early_and_then_keeps_its_rhythm(local, site):
    local.define(url=site.serve("/", Reply(status=404)), id="id", every="1w", max_retries=3)
    waits = []
    for _ in range(5):
        assert local.tick().status == "failed"
        waits.append(local.state().next_run_at - local.state().last_run_at)
        local.wait(seconds=waits[-1].total_seconds())
    assert waits[:3] == [timedelta(minutes=minutes) for minutes in (1, 2, 4)]
    assert timedelta(days=6) < waits[4] <= timedelta(weeks=1)


@pytest.mark.parametrize("status", [429, 503])
def test_a_long_retry_after_is_saved_and_kept_to_even_when_forced(world, site, status):
    busy = Reply(status=status, headers={"Retry-After": "7200"})
    world.define(url=site.serve("/", in_turn(busy, rows(1))), id="id")
    assert world.run(seconds=60).outcome == "error"
    world.wait(minutes=119)
    assert world.tick().sources == []
    assert "asked to be left alone until" in world.run().reason
    assert len(site.requests) == 1
    world.wait(minutes=1)
    assert world.tick().totals["new"] == 1


def test_a_pause_asked_for_in_mid_pass_is_not_a_failure(local, site):
    api = Api(site, rows(25))
    api.before = lambda request: (
        Reply(status=429, headers={"Retry-After": "600"}) if len(api.requests) == 2 else None
    )
    local.define(**api.source(every="1w"))
    assert local.run().outcome == "unfinished"
    local.wait(minutes=10)
    assert local.tick().totals["fetched"] == 15


def test_when_the_store_fails_in_mid_page_the_next_run_completes_it(world, site, monkeypatch):
    def answer(request):
        return (
            Reply(status=304) if request.headers["If-None-Match"] else Reply(rows(8), headers={"ETag": '"1"'})
        )

    def half_then_fail(listings, deadline, add=world.store.listings.add):
        add(listings[:4], deadline)
        raise StoreError("disk full")

    world.define(url=site.serve("/", answer), id="id")
    with monkeypatch.context() as patch:
        patch.setattr(world.store.listings, "add", half_then_fail)
        assert world.tick().outage.message == "disk full"
    assert (world.state().cursor, world.state().page_digest) == (None, None)
    assert world.tick().totals["new"] == 4
    assert world.ids() == ids(rows(8))


@pytest.mark.parametrize(
    ("edit", "resets"),
    [
        ({"params": {"city": "Lyon"}}, True),
        ({"records": "items[?id]"}, True),
        ({"headers": {"X-Region": "north"}}, True),
        ({"every": "1h", "timeout": "5s", "max_retries": 1, "lookback": "1h", "link": "url"}, False),
        ({"method": "GET", "params": {}, "headers": {"User-Agent": "me"}, "order": "oldest_first"}, False),
    ],
)
def test_only_an_edit_to_the_request_or_the_records_resets_the_cursor(local, site, edit, resets):
    api = Api(site, rows(5))
    local.define(**api.source(**INCREMENTAL))
    local.run()
    local.define(**api.source(**INCREMENTAL, **edit))
    assert local.tick().status == "success"
    assert ("since" not in api.requests[1].query) == resets


def test_an_edited_url_drops_the_old_position(world, site):
    old, new = Api(site, rows(25), path="/old"), Api(site, rows(5, start=50), path="/new")
    world.define(**old.source())
    world.run_pages(1)
    world.define(**new.source())
    assert world.run().new == 5
    assert len(old.requests) == 1


def test_an_apply_cut_off_between_its_writes_is_finished_by_the_next(world, monkeypatch):
    def fail(revision, state):
        raise StoreError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(world.store.states, "swap", fail)
        with pytest.raises(StoreError):
            world.script(lambda cursor, context: [page(1)])
    world.script(lambda cursor, context: [page(1)])
    assert world.tick().totals["new"] == 1


def test_listings_of_a_first_pass_are_backfill_and_those_after_a_reset_are_not(world, site):
    api = Api(site, rows(15))
    world.define(**api.source())
    world.run_page_by_page()
    api.rows += rows(1, start=16)
    world.run()
    api.rows += rows(1, start=17)
    world.reset()
    world.run()
    listings = world.listings()
    assert [listing.source_item_id for listing in listings if not listing.backfill] == ["16", "17"]
    assert len({listing.event_id for listing in listings}) == 17
    assert {(listing.version, listing.type) for listing in listings} == {(1, "new")}


def test_a_connector_can_reject_warn_and_use_the_archive(local):
    def fetch_new(cursor, context):
        context.archive.put(f"files/{context.source_id}/dump.txt", b"dump")
        candidates = [Candidate(id=1, raw="<p>é</p>", media_type="text/html")]
        yield Page(
            candidates=candidates,
            rejects=[Reject(raw=b"\xff", reason="torn")],
            warnings=["\x1b[2Jhm"],
            cursor=None,
        )

    local.script(fetch_new)
    report = local.run()
    assert report.warnings[0] == " [2Jhm"
    assert local.rejects(report) == [{"format": 1, "reason": "torn", "raw": "\udcff"}]
    assert local.listings()[0].raw.decode() == "<p>é</p>"
    assert local.store.archive.get("files/acme/dump.txt") == b"dump"


def raising(error):
    def fetch_new(cursor, context):
        raise error

    return fetch_new


@pytest.mark.parametrize(
    ("fetch_new", "kind", "says"),
    [
        (lambda cursor, context: [{"id": 1}], "connector", "must yield Page objects"),
        (lambda cursor, context: [page(1, cursor=2)], "connector", "must be text or None, not int"),
        (lambda cursor, context: [page(1, cursor="x" * 16_001)], "limit", "16,000 bytes"),
        (lambda cursor, context: [Page(candidates=[{"id": 1}], cursor=None)], "connector", "Candidate"),
        (lambda cursor, context: None, "connector", "must yield Page objects"),
        (raising(KeyboardInterrupt()), "connector", "KeyboardInterrupt"),
        (raising(SystemExit(3)), "connector", "SystemExit"),
        (raising(SourceError("no table", kind="shape")), "shape", "no table"),
        (raising(SourceError("odd", kind="invented")), "connector", "odd"),
        (raising(SourceError("odd", kind="store")), "connector", "odd"),
    ],
)
def test_a_connectors_mistake_is_its_sources_error(local, fetch_new, kind, says):
    local.script(fetch_new)
    assert local.run().error.kind == local.state().error_kind == kind
    assert says in local.state().last_error


def test_a_parsers_own_kind_of_text_is_stored_as_text(world):
    class Smart(str):
        pass

    world.script(
        lambda cursor, context: [
            Page(candidates=[Candidate(id=Smart("7"), raw={}, url=Smart("u"))], cursor=Smart("c"))
        ]
    )
    assert (world.run().outcome, world.ids()) == ("ok", {"7"})


@pytest.mark.parametrize("options", [{"id": "id"}, {"connector": "sitemap"}])
def test_a_cursor_of_a_later_format_is_refused_and_kept(local, site, options):
    local.collect(site, Reply(status=404), **options)
    later = '{"format": 2, "memory": ""}'
    update(local.store.states, local.state(), lambda state: replace(state, cursor=later))
    assert ("Upgrade" in local.run().error.message, local.state().cursor) == (True, later)
