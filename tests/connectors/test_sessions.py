"""Paging that needs cookies or a form."""

import json
from itertools import count
from urllib.parse import parse_qs

import pytest

from collector.collect.health.replies import load_reply
from tests.support.site import Reply

FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=UTF-8"}
ALL = {"1", "2", "3", "4"}


def searching(*, chained=False):
    """Four pages, of which a later one is empty without the cookie of the first, or of the one before it."""
    sessions = count(1)

    def answer(request):
        page, cookie = int(request.query["page"]), request.headers["Cookie"] or ""
        is_known = page == 1 or (cookie.endswith(f"-{page - 1}") if chained else "SESSION" in cookie)
        sets = (
            {"Set-Cookie": f"s=SESSION{next(sessions)}-{page}"} if page == 1 or (chained and is_known) else {}
        )
        return Reply([{"id": page}] if is_known and page <= 4 else [], headers=sets)

    return answer


def everything_stored(world):
    return repr([world.state(), world.store.journals.get("acme"), load_reply(world.store.archive, "acme")])


def test_a_resumed_pass_gets_its_cookies_again(world, site):
    world.define(url=site.serve("/", searching()), id="id", paging={"kind": "page"}, track_removals=True)
    world.run_pages(2)
    assert "SESSION" not in everything_stored(world)
    assert (world.run().warnings, world.ids()) == ([], ALL)
    assert [request.query["page"] for request in site.requests] == list("121345")
    report, _ = world.run_page_by_page()
    assert (report.outcome, world.active()) == ("ok", ALL)


def test_a_pass_with_no_cookies_resumes_with_no_extra_request(local, site):
    url = site.serve("/", lambda request: [{"id": page}] if (page := request.query["page"]) < "3" else [])
    local.define(url=url, id="id", paging={"kind": "page"})
    local.run_page_by_page()
    assert [request.query["page"] for request in site.requests] == list("123")


def test_an_empty_page_in_a_new_session_is_not_the_end(local, site):
    local.define(
        url=site.serve("/", searching(chained=True)), id="id", paging={"kind": "page"}, track_removals=True
    )
    local.run()
    local.run_pages(3)
    report = local.run()
    assert (report.outcome, report.duplicate, local.active()) == ("ok", 4, ALL)


def test_cookies_that_change_at_each_page_do_not_keep_a_pass_from_ending(local, site):
    def answer(request):
        page = int(request.query["page"])
        return Reply([{"id": page}] if page <= 4 else [], headers={"Set-Cookie": f"lb={len(site.requests)}"})

    local.define(url=site.serve("/", answer), id="id", paging={"kind": "page"})
    assert (local.run_page_by_page()[0].outcome, local.ids()) == ("ok", ALL)


def test_a_next_link_that_repeats_the_cookie_is_saved_without_it(local, site):
    sessions = count(1)

    def answer(request):
        page = int(request.query.get("page", 1))
        session = request.query.get("sid") or f"SESSION{next(sessions)}"
        assert page == 1 or request.headers["Cookie"] == f"sid={session}"
        body = {"items": [{"id": page}], "next": f"/?page={page + 1}&sid={session}" if page < 4 else None}
        return Reply(body, headers={"Set-Cookie": f"sid={session}"})

    local.define(
        url=site.serve("/", answer), id="id", records="items", paging={"kind": "next_url", "path": "next"}
    )
    local.run_pages(2)
    assert "SESSION" not in everything_stored(local)
    assert (local.run().fetched, local.ids()) == (2, ALL)


def test_a_cookie_that_the_site_echoes_is_in_no_message_and_no_kept_reply(local, site):
    site.serve("/b", Reply(b"unknown: a%2Fsecret1, a/secret1 and pin=42", 400, {"X-Echo": "a%2Fsecret1"}))
    site.serve("/a", Reply(status=302, headers={"Location": "/b", "Set-Cookie": "s=a%2Fsecret1"}))
    local.define(
        url=site.serve("/", Reply(status=302, headers={"Location": "/a", "Set-Cookie": "pin=42"})), id="id"
    )
    assert local.run().error.message.endswith("unknown: ***, *** and ***")
    assert "secret1" not in everything_stored(local)


def test_a_cookie_changes_no_link(local, site):
    reply = Reply([{"id": 1, "url": "/1?town=hamburg"}], headers={"Set-Cookie": "town=hamburg"})
    local.collect(site, reply, id="id", link="url")
    assert local.listings()[0].url.endswith("/1?town=hamburg")


@pytest.mark.parametrize(
    "body",
    [{"town": "São Paulo & co", "kind": ["a", "b"]}, "town=S%C3%A3o+Paulo+%26+co&kind=a&kind=b&list.page=9"],
    ids=["table", "text"],
)
def test_paging_in_a_form(local, site, body):
    def answer(request):
        page = int(parse_qs(request.body.decode())["list.page"][0])
        return [{"id": page}] if page <= 4 else []

    paging = {"kind": "page", "param": "body.list.page"}
    local.define(url=site.serve("/", answer), id="id", method="POST", body=body, headers=FORM, paging=paging)
    local.run()
    assert local.ids() == ALL
    assert site.requests[1].body == b"town=S%C3%A3o+Paulo+%26+co&kind=a&kind=b&list.page=2"


def test_a_table_with_no_form_type_is_still_json(local, site):
    local.define(
        url=site.serve("/", []),
        id="id",
        method="POST",
        body={"a": 1},
        paging={"kind": "page", "param": "body.page"},
    )
    local.run()
    assert json.loads(site.requests[0].body) == {"a": 1, "page": 1}
