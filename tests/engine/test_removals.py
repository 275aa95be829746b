"""track_removals."""

import pytest

from collector import Candidate, Page, Reject
from collector.collect.removals import seen, sweep
from collector.config.definition import define
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError
from collector.runtime.budget import Budget
from tests.support.api import INCREMENTAL, Api, ids, rows
from tests.support.files import ServedFile
from tests.support.site import Reply
from tests.support.world import source_of


def tracked(world, site, count, **options):
    api = Api(site, rows(count))
    world.define(**api.source(track_removals=True, **options))
    world.run()
    return api


def table(numbers):
    return "\n".join(["id,rent", *(f"{number},900" for number in numbers)]).encode()


def test_an_absent_listing_is_removed_once_and_relisted_when_it_returns(world, site):
    api = tracked(world, site, 4)
    gone = api.rows.pop()
    assert [world.run().removed for _ in range(2)] == [1, 0]
    assert (world.active(), world.records()[-1]) == (ids(api.rows), gone)
    api.rows.append({**gone, "rent": 1})
    api.rows[0]["rent"] = 1  # not tracked
    assert world.run().changed == 1
    assert (world.story(4), world.story(1)) == (["new", "removed", "relisted"], ["new"])
    assert [event["diff"] for event in world.events()[-2:]] == [{}, {"rent": {"old": None, "new": 1}}]


def test_with_several_pages_it_takes_two_passes_in_a_row(either, site):
    api = tracked(either, site, 15)
    slipped, _gone = api.rows.pop(), api.rows.pop()
    assert either.run().removed == 0
    api.rows.append(slipped)
    assert either.run().removed == 1
    api.rows.pop()
    assert (either.run().removed, either.story(15), either.story(14)) == (0, ["new"], ["new", "removed"])


def test_a_pass_that_spans_many_runs_removes_just_what_is_gone(either, site, monkeypatch):
    monkeypatch.setattr(seen, "_SMALL_CHUNK_BYTES", 0)
    api = tracked(either, site, 55)
    del api.rows[3::20]
    for _ in range(2):
        assert either.run_page_by_page()[1] >= 6
    assert (either.active(), len(either.ids())) == (ids(api.rows), 55)
    assert either.store.archive.names("passes/acme") == []


def test_the_ids_of_a_long_pass_stay_in_a_few_chunks(local, site, monkeypatch):
    monkeypatch.setattr(seen, "_SMALL_CHUNK_BYTES", 0)
    local.define(**Api(site, rows(70), size=1).source(track_removals=True))
    local.run_pages(63)
    assert len(local.store.archive.names("passes/acme")) == 6


def test_a_sweep_that_runs_out_of_time_goes_on_without_fetching_again(either, site, monkeypatch):
    monkeypatch.setattr(sweep, "_KEYS_BETWEEN_PAUSES", 3)
    api = tracked(either, site, 10)
    del api.rows[1::3]
    statuses, outcomes = either.store.listings.statuses, []
    while "ok" not in outcomes:
        budget = Budget()

        def three_keys_a_run(*arguments, budget=budget):
            for number, status in enumerate(statuses(*arguments)):
                if number == 3:
                    budget.deadline.cancel()
                yield status

        monkeypatch.setattr(either.store.listings, "statuses", three_keys_a_run)
        outcomes.append(either.run(budget=budget).outcome)
        assert len(outcomes) < 20
    assert (either.active(), len(api.requests)) == (ids(api.rows), 2)
    assert len(outcomes) > 2


def test_a_pass_that_fails_or_is_cut_short_removes_nothing(world, site):
    api = tracked(world, site, 25)
    api.before = lambda request: Reply(status=500) if "offset" in request.query else None
    assert {world.run().outcome for _ in range(4)} == {"error"}
    api.before = lambda request: None
    assert world.run_pages(1).outcome == "unfinished"
    assert world.active() == ids(api.rows)


def test_a_304_removes_nothing(world, site):
    file = ServedFile(site, table(range(4)))
    world.define(connector="csv", url=file.url, id="id", track_removals=True)
    assert [world.run().removed for _ in range(5)] == [0] * 5
    assert (len(file.starts), len(world.active())) == (1, 4)


def test_losing_most_listings_is_held_and_reported_until_later_passes_confirm_it(world, site):
    file = ServedFile(site, table(range(12)))
    world.define(connector="csv", url=file.url, id="id", track_removals=True)
    world.run()
    file.data = table(range(3))
    for _ in range(2):
        report = world.run()
        assert (report.removed, world.status().as_json()["held_removals"]) == (0, 9)
        assert "9 removals will wait" in report.warnings[0]
    report = world.run()
    assert (report.removed, report.warnings, world.state().absences.held, len(world.active())) == (
        9,
        [],
        0,
        3,
    )


def test_a_source_that_empties_for_a_while_loses_nothing(either, site):
    api = tracked(either, site, 3)
    for _ in range(2):
        api.rows = []
        either.run(), either.run()
        api.rows = rows(3)
        either.run()
    assert {event["type"] for event in either.events()} == {"new"}
    api.rows = []
    assert [either.run().removed for _ in range(3)] == [0, 0, 3]
    api.rows = rows(3)
    assert either.run().changed == 3


def test_an_incremental_source_removes_only_after_its_full_pass(local, site):
    api = tracked(local, site, 5, **INCREMENTAL)
    del api.rows[0]
    assert [local.run().removed for _ in range(3)] == [0, 0, 0]
    local.wait(days=1)
    assert local.run().removed == 1


def test_a_long_file_is_one_page(local, site):
    options = {"connector": "csv", "id": "id", "track_removals": True}
    local.collect(site, table(range(2500)), **options)
    assert local.collect(site, table(range(1, 2500)), **options).removed == 1


def test_a_pass_that_was_not_watched_from_its_start_removes_nothing(local, site):
    api = Api(site, rows(25))
    local.define(**api.source())
    local.run(), local.run_pages(2)
    local.define(**api.source(track_removals=True))
    assert (local.run().removed, local.run().removed) == (0, 0)


def test_lost_chunks_remove_nothing_and_say_so(local, site):
    tracked(local, site, 15)
    for _ in range(3):
        local.run_pages(1)
        local.store.archive.clear("passes/acme")
        report = local.run()
        assert (report.outcome, report.removed) == ("ok", 0)
        assert "missing from the archive" in report.warnings[0]


def test_a_record_that_is_kept_aside_is_not_gone(local):
    raws = [b"{}", b"[" * 300 + b"]" * 300]
    local.script(
        lambda *_: [
            Page(candidates=[Candidate(id=1, raw=raws.pop(0)), Candidate(id=2, raw={})], cursor=None)
        ],
        track_removals=True,
        full_every="0s",
    )
    local.run()
    report = local.run()
    assert (report.rejected, report.removed) == (1, 0)


def test_a_connector_of_ones_own_starts_its_full_pass_with_no_cursor(local):
    listed = [1, 2, 3]

    def only_what_is_new(cursor, context):
        fresh = [number for number in listed if number > int(cursor or 0)]
        yield Page(candidates=[Candidate(id=number, raw={}) for number in fresh], cursor="3")

    local.script(only_what_is_new, track_removals=True)
    local.run()
    listed.remove(2)
    assert local.run().removed == 0
    local.wait(days=1)
    assert (local.run().removed, local.active()) == (1, {"1", "3"})


def test_absence_from_a_partial_openimmo_feed_means_nothing(local, site):
    def poll(extent, *numbers):
        flats = "".join(f"<immobilie><id>{number}</id></immobilie>" for number in numbers)
        feed = (
            f'<openimmo><uebertragung art="ONLINE" umfang="{extent}"/><anbieter>{flats}</anbieter></openimmo>'
        )
        options = {"connector": "xml", "records": "/openimmo/anbieter/immobilie", "id": "id"}
        return local.collect(site, feed.encode(), track_removals=True, **options).removed

    assert [poll("VOLL", 1, 2, 3), poll("TEIL", 1, 2), poll("VOLL", 1, 2)] == [0, 0, 1]


def test_an_unchanged_poll_does_not_read_the_listings(local, site, monkeypatch):
    tracked(local, site, 5)
    monkeypatch.setattr(local.store.listings, "statuses", lambda *_: 1 / 0)
    monkeypatch.setattr(local.store.listings, "heads", None)
    assert local.run().outcome == "ok"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"connector": "page"}, "answers 404"),
        ({"id": "id", "full_every": "never", **INCREMENTAL}, "Set full_every"),
    ],
)
def test_a_source_whose_passes_are_never_whole_refuses_with_the_reason(options, reason):
    with pytest.raises(ConfigError, match=f"track_removals: .*{reason}"):
        define(
            source_of("acme", {"url": "https://example.com", "track_removals": True, **options}), Registry()
        )


def doubtful_ends(site):
    cards = b"<title>Flats</title><li id=1><li id=2>"
    teil = b'<o><uebertragung umfang="TEIL"/><i id="1"/><i id="2"/></o>'
    return {
        "an unfollowed header": ({}, Reply(rows(2), headers={"Link": '</more>; rel="next"'})),
        "an unfollowed link": ({"records": "items"}, {"items": rows(2), "next": f"{site.url}/more"}),
        "only bad records": ({}, [{"ID": 1}, {"ID": 2}]),
        "an empty page with a link": (
            {"records": "items", "paging": {"kind": "next_url", "path": "next"}},
            lambda request: {"items": [] if request.query else rows(2), "next": "?more=1"},
        ),
        "a guessed end": (
            {"connector": "html", "records": "li", "id": "@id", "paging": {"kind": "page"}},
            lambda request: cards if request.query["page"] == "1" else b"<title>Flats</title>Oops",
        ),
        "a partial feed in pages": (
            {"connector": "xml", "records": "/o/i", "id": "@id", "paging": {"kind": "link_header"}},
            teil,
        ),
    }


@pytest.mark.parametrize("case", range(6))
def test_a_pass_that_may_have_missed_some_removes_nothing_and_says_so(local, site, case):
    options, reply = list(doubtful_ends(site).values())[case]
    options = {"id": "id", **options}
    local.script(lambda *_: [Page(candidates=[Candidate(id=n, raw={}) for n in (1, 2, 3)], cursor=None)])
    local.run()
    local.store.sources.put(source_of("acme", {"id": options["id"]}))  # so that its id is no edit
    for _ in range(4):
        report = local.collect(site, reply, track_removals=True, **options)
        assert (report.outcome, report.removed) == ("ok", 0)
    assert any("removes nothing" in warning for warning in report.warnings) == (
        b"TEIL" not in str(reply).encode()
    )


def test_a_damaged_row_whose_id_can_be_read_is_not_gone(local, site):
    options = {"connector": "csv", "id": "id", "track_removals": True}
    local.collect(site, table(range(3)), **options)
    assert local.collect(site, table(range(2)) + b"\n2,big, bright,900", **options).removed == 0


def test_no_etag_hides_a_removal_from_before_tracking_began(local, site):
    file = ServedFile(site, table(range(3)))
    options = {"connector": "csv", "url": file.url, "id": "id", "full_every": "never"}
    local.define(**options)
    local.run()
    file.data = table(range(2))
    local.run()
    local.define(**options, track_removals=True)
    assert local.run().removed == 1


def test_no_etag_hides_a_removal_from_a_file_that_changed_in_mid_pass(local, site):
    file = ServedFile(site, table(range(2500)))
    local.define(connector="csv", url=file.url, id="id", full_every="never", track_removals=True)
    local.run_pages(1)
    file.data = table(range(1, 2500))
    assert local.run().removed + local.run().removed == 1


def test_a_pass_that_keeps_starting_again_takes_no_more_room(local, site):
    looping = {"items": rows(100), "next": "/data"}
    paging = {"kind": "next_url", "path": "next"}
    for _ in range(5):
        local.collect(site, looping, records="items", id="id", paging=paging, track_removals=True)
    (name,) = local.store.archive.names("passes/acme")
    assert len(local.store.archive.get(f"passes/acme/{name}")) < 900


def test_a_users_connector_can_say_that_a_pass_is_partial_or_whose_a_bad_record_is(local):
    listed = [Candidate(id=number, raw={}) for number in range(4)]
    pages = [
        Page(candidates=listed, cursor=None),
        Page(candidates=listed[:3], cursor=None, partial=True),
        Page(candidates=listed[:3], rejects=[Reject(raw="?", reason="damaged", id=3)], cursor=None),
        Page(candidates=listed[:3], cursor=None),
    ]
    local.script(lambda cursor, context: [pages.pop(0)], track_removals=True, full_every="0s")
    assert [local.run().removed for _ in range(4)] == [0, 0, 0, 1]
