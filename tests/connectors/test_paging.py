import json
import random
from datetime import timedelta

import pytest

from tests.support.api import INCREMENTAL, OLDEST_FIRST, PAGING, Api, ids, row, rows
from tests.support.site import Reply


@pytest.mark.parametrize("kind", PAGING)
@pytest.mark.parametrize("count", [0, 1, 10, 11, 35])
def test_every_kind_reads_every_row_once(local, site, kind, count):
    api = Api(site, rows(count))
    local.define(**api.source(kind))
    report = local.run()
    assert (report.outcome, report.fetched, report.new, report.warnings) == ("ok", count, count, [])


@pytest.mark.parametrize("kind", PAGING)
@pytest.mark.parametrize(
    "options", [{}, INCREMENTAL, OLDEST_FIRST], ids=["whole", "incremental", "oldest first"]
)
def test_every_kind_resumes_with_no_page_fetched_again(local, site, kind, options):
    api = Api(site, rows(35))
    local.define(**api.source(kind, **options))
    report, runs = local.run_page_by_page()
    assert (report.outcome, local.ids()) == ("ok", ids(api.rows))
    assert len({request.target for request in api.requests}) == len(api.requests) == runs


def test_a_token_can_come_in_a_header(local, site):
    def answer(request):
        return (
            rows(1, start=2) if request.query.get("t") == "a+b" else Reply(rows(1), headers={"X-Next": "a+b"})
        )

    local.define(
        url=site.serve("/", answer), id="id", paging={"kind": "token", "header": "x-next", "param": "t"}
    )
    assert local.run().new == 2


def test_a_token_can_go_in_the_body(local, site):
    def answer(request):
        after = json.loads(request.body)["variables"].get("after", 0)
        return {"edges": [{"node": row(after + 1)}], "end": after + 1, "more": after < 2}

    paging = {"kind": "token", "path": "end", "param": "body.variables.after", "has_more": "more"}
    body = {"query": "listings", "variables": {"city": "Lyon"}}
    local.define(
        url=site.serve("/", answer), method="post", body=body, records="edges[].node", id="id", paging=paging
    )
    assert local.run().new == 3
    assert json.loads(site.requests[-1].body) == {
        "query": "listings",
        "variables": {"city": "Lyon", "after": 2},
    }


def test_a_relative_next_link_is_followed_untouched(local, site):
    site.serve("/v1/more", {"items": rows(1, start=2)})
    url = site.serve("/v1/list", {"items": rows(1), "@odata.nextLink": "more?$skip=1&f=a%20eq%20'b'"})
    paging = {"kind": "next_url", "path": '"@odata.nextLink"'}
    local.define(url=url, records="items", id="id", params={"city": "Lyon"}, paging=paging)
    assert local.run().new == 2
    assert site.requests[1].target == "/v1/more?$skip=1&f=a%20eq%20'b'"


@pytest.mark.parametrize(
    "ending", [{"items": []}, {"items": [row(2)], "more": False}, {"items": [row(2)], "more": "false"}]
)
def test_a_last_page_that_still_has_a_token_ends_the_pass(local, site, ending):
    def answer(request):
        return {"token": "again", **(ending if request.query else {"items": [row(1)], "more": True})}

    local.define(
        url=site.serve("/", answer), records="items", id="id", paging={**PAGING["token"], "has_more": "more"}
    )
    assert (local.run().outcome, len(site.requests)) == ("ok", 2)


def test_an_empty_page_is_passed_when_the_source_says_there_is_more(local, site):
    def answer(request):
        return (
            {"items": [row(1)], "more": False} if request.query else {"items": [], "more": True, "token": "t"}
        )

    local.define(
        url=site.serve("/", answer), records="items", id="id", paging={**PAGING["token"], "has_more": "more"}
    )
    assert local.run().new == 1


def test_more_with_no_way_to_it_is_an_error(local, site):
    url = site.serve("/", {"items": rows(2), "more": True})
    local.define(url=url, records="items", id="id", paging={**PAGING["next_url"], "has_more": "more"})
    report = local.run()
    assert (report.error.kind, report.new) == ("shape", 2)


@pytest.mark.parametrize("paging", [{}, {"paging": {"kind": "next_url", "path": "nxt"}}])
def test_a_next_link_that_is_not_followed_is_a_warning(local, site, paging):
    local.define(url=Api(site, rows(11)).url, records="items", id="id", **paging)
    assert local.run().warnings == [
        f"the reply has {pointer}, which paging does not follow: pages may be missed"
        for pointer in ("next", "the header Link")
    ]


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("kind", ["next_url", "token", "page"])
@pytest.mark.parametrize("length", [1, 3, 20])
def test_a_loop_is_named_and_its_pages_kept_even_across_runs(local, site, kind, length):
    def answer(request):
        step = int(request.query.get("after") or request.query.get("page") or 1)
        at = (step - 1) % length + 1
        return {"items": [row(at)], "token": str(at % length + 1), "next": f"?after={at % length + 1}"}

    local.define(url=site.serve("/", answer), records="items", id="id", paging=PAGING[kind])
    report, runs = local.run_page_by_page()
    assert report.error.kind == "loop"
    assert "paging loops" in report.error.message
    assert local.ids() == ids(rows(length))
    assert runs <= 3 * length + 1


def test_after_a_loop_the_next_run_starts_over(local, site):
    api = Api(site, rows(25))
    api.before = lambda request: {"items": [row(99)], "next": "?offset=10"} if request.query else None
    local.define(**api.source())
    assert local.run().error.kind == "loop"
    api.rows.insert(0, row(0))
    api.before = lambda request: None
    assert local.run().outcome == "ok"
    assert local.ids() == ids(api.rows) | {"99"}


@pytest.mark.parametrize("count", [1, 10])
def test_an_ignored_offset_is_a_loop(local, site, count):
    local.define(url=site.serve("/", rows(count)), id="id", paging=PAGING["offset"])
    report = local.run()
    assert (report.error.kind, report.new) == ("loop", count)


def test_a_capped_offset_is_an_error_and_not_the_end(local, site):
    api = Api(site, rows(100))
    api.before = lambda request: {"items": []} if int(request.query["offset"]) > 30 else None
    local.define(**api.source("offset"))
    assert local.run().error.kind == "loop"


def test_a_size_that_the_server_caps_loses_nothing(local, site):
    api = Api(site, rows(35))
    local.define(**{**api.source(), "paging": {"kind": "offset", "size": 500, "size_param": "$limit"}})
    assert local.run().new == 35
    assert api.requests[0].query == {"offset": "0", "$limit": "500"}


def test_404_after_the_last_numbered_page_is_the_end_but_not_on_the_first(local, site):
    api = Api(site, rows(20))
    api.before = lambda request: Reply(status=404) if request.query["page"] == "3" else None
    local.define(**api.source("page"))
    assert local.run().outcome == "ok"
    api.before = lambda request: Reply(status=404)
    assert local.run().outcome == "error"


@pytest.mark.parametrize("kind", PAGING)
def test_a_filter_that_empties_a_page_does_not_end_the_pass(local, site, kind):
    local.define(**Api(site, rows(35)).source(kind, records="items[?id > `25`]"))
    assert local.run().outcome == "ok"
    assert local.ids() == ids(rows(10, start=26))


@pytest.mark.parametrize("removed", [1, 5, 10, 25])
def test_rows_removed_behind_an_offset_hide_no_others(local, site, removed):
    api = Api(site, rows(60))

    def remove_once(request):
        if len(api.requests) == 4:
            del api.rows[:removed]

    api.before = remove_once
    local.define(**api.source("offset"))
    assert local.run_page_by_page()[0].outcome == "ok"
    assert local.ids() == ids(rows(60))


@pytest.mark.sweep(every=8)
@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    ("kind", "options"),
    [("offset", {"updated": "updated_at"}), ("offset", OLDEST_FIRST), ("page", OLDEST_FIRST)],
)
def test_no_row_that_stays_is_missed_while_others_come_go_and_move(local, site, seed, kind, options):
    dice, api = random.Random(seed), Api(site, rows(80))

    def churn(request):
        for _ in range(dice.choice([0, 0, 1, 4, 12]) if len(api.requests) < 12 else 0):
            taken = api.rows.pop(dice.randrange(len(api.rows)))
            if dice.random() < 0.6:
                api.rows.append(row(taken["id"], seconds=10**6 + len(api.requests)))

    api.before = churn
    local.define(**api.source(kind, **options))
    assert local.run().outcome == "ok"
    if kind == "page":  # numbered pages cannot overlap, so a slip among equal times waits for the next pass
        assert local.ids() >= ids(item for item in api.rows if item in rows(80))
        local.run()
    assert local.ids() >= ids(api.rows)


@pytest.mark.parametrize("seed", range(3))
def test_offsets_into_a_list_that_is_shuffled_at_each_request_come_to_an_end(local, site, seed):
    dice, api = random.Random(seed), Api(site, rows(200), size=20)
    api.before = lambda request: dice.shuffle(api.rows)
    local.define(**api.source("offset"))
    assert local.run(seconds=60).error.kind == "loop"


def test_offsets_get_past_a_changing_last_row_and_times_stamped_at_each_request(local, site):
    def answer(request):
        now = (local.now() + timedelta(seconds=len(site.requests))).isoformat()
        found = [{"id": n, "at": now} for n in range(200)][int(request.query["offset"]) :][:20]
        return (
            [*found[:19], {"id": f"promoted-{len(site.requests)}", "at": now}] if len(found) == 20 else found
        )

    assert local.collect(site, answer, id="id", updated="at", paging=PAGING["offset"]).outcome == "ok"
    assert (local.ids() >= ids(rows(200, start=0)), len(site.requests) < 20) == (True, True)


@pytest.mark.parametrize("kind", ["next_url", "token", "page"])
def test_rows_that_repeat_under_ever_new_pointers_are_a_loop(local, site, kind):
    def answer(request):
        fresh = len(site.requests)
        return {"items": random.Random(fresh).sample(rows(10), 10), "token": fresh, "next": f"?t={fresh}"}

    assert (
        "its rows came before"
        in local.collect(site, answer, records="items", id="id", paging=PAGING[kind]).error.message
    )


def test_a_pass_whose_link_always_expires_between_runs_is_an_error(local, site):
    api, starts = Api(site, rows(50)), []
    api.before = lambda request: (
        Reply(status=410) if request.query and len(api.requests) - 1 in starts else None
    )
    local.define(**api.source())
    outcomes = [starts.append(len(api.requests)) or local.run_pages(2) for _ in range(4)]
    assert outcomes[-1].error.kind == "stalled"


@pytest.mark.parametrize(
    ("reply", "paging", "says"),
    [
        ({"items": [], "next": "?page=2"}, PAGING["next_url"], "an empty page ended the pass"),
        (
            {"items": rows(1), "_links": {"next": {"href": "/2"}}},
            PAGING["next_url"],
            "the reply has _links.next.href",
        ),
        (
            Reply({"items": rows(1)}, headers={"X-Next-Cursor": "2"}),
            {"kind": "token", "header": "X-Nxt", "param": "c"},
            "X-Next-Cursor",
        ),
    ],
)
def test_a_pass_that_may_have_ended_early_says_so(local, site, reply, paging, says):
    assert says in local.collect(site, reply, records="items", id="id", paging=paging).warnings[0]


def test_no_content_where_more_was_promised_is_an_error(local, site):
    def answer(request):
        return Reply(status=204) if request.query else {"items": rows(1), "token": 2, "more": True}

    assert (
        local.collect(
            site, answer, records="items", id="id", paging={**PAGING["token"], "has_more": "more"}
        ).outcome
        == "error"
    )
