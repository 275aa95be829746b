"""Rates, robots.txt and OAuth2."""

import time
from datetime import timedelta

import pytest

from collector.http.settings import WEB_POLICY, ClientPolicy
from collector.model.deadline import Deadline
from collector.model.times import parse_rate
from tests.http.test_client import RecordedWaits, failure
from tests.support.api import Api, rows
from tests.support.reso import TokenServer
from tests.support.site import Reply

ROBOTS = (
    b"\xef\xbb\xbfUser-agent: *\nDisallow: /private\nAllow: /private/open$\n\nUser-agent: nosy\nDisallow: /\n"
)
QUICK = ClientPolicy(obeys_robots=True)


@pytest.mark.parametrize(
    ("text", "seconds"), [("2/s", 0.5), ("120/min", 0.5), ("1/5s", 5), ("0.5/s", 2), ("24/d", 3600)]
)
def test_rates(text, seconds):
    assert parse_rate(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", [2, "0/s", "2/week", "fast"])
def test_what_is_not_a_rate(text):
    with pytest.raises(ValueError, match="not a rate"):
        parse_rate(text)


def test_a_rate_holds_across_the_sources_of_one_host_and_is_not_the_requests_time(local, site):
    for number in range(6):
        local.define(f"s{number}", **Api(site, rows(20), path=f"/{number}").source(rate="10/s", timeout="1s"))
    began = time.monotonic()
    assert local.tick().totals["new"] == 120
    assert time.monotonic() - began >= 1.1
    assert len(site.requests) == 12


def test_waiting_for_a_turn_ends_at_the_deadline(local, site):
    local.define(**Api(site, rows(20)).source(rate="1/h"))
    report = local.run(seconds=2)
    assert (report.outcome, report.new) == ("unfinished", 10)


@pytest.mark.parametrize(
    ("robots", "rate", "gap"),
    [(b"", {}, 1), (b"", {"rate": "1/3s"}, 3), (b"User-agent: *\nCrawl-delay: 7", {"rate": "9/s"}, 7)],
)
def test_web_pages_get_a_request_a_second_or_the_crawl_delay(client, site, robots, rate, gap):
    site.serve("/robots.txt", robots)
    deadline = RecordedWaits()
    client(policy=WEB_POLICY, deadline=deadline, **rate).get(site.serve("/", []))
    assert gap - 0.9 < deadline.waits[-1] <= gap


def test_robots_txt_is_read_once_and_obeyed_through_redirects(client, site):
    site.serve("/robots.txt", ROBOTS)
    site.serve("/private", [])
    assert client(policy=QUICK).get(site.serve("/private/open", [])).status == 200
    moved = site.serve("/moved", Reply(status=301, headers={"Location": "/private"}))
    error = failure(client(policy=QUICK).get, moved)
    assert (error.kind, str(error)) == ("blocked", f"robots.txt disallows {site.url}/private")
    assert [request.path for request in site.requests] == ["/robots.txt", "/private/open", "/moved"]


@pytest.mark.parametrize(
    "path",
    ["/a/../private", "/./private", "/a/%2e%2E/private", "/a/.%2e/private", "/%70rivate", "/../private?x#y"],
)
def test_robots_txt_judges_the_path_that_would_be_sent(client, site, path):
    site.serve("/robots.txt", ROBOTS)
    moved = site.serve("/moved", Reply(status=301, headers={"Location": site.url + path}))
    for url in (site.url + path, moved):
        assert "robots.txt disallows" in str(failure(client(policy=QUICK).get, url))
    assert [request.path for request in site.requests] == ["/robots.txt", "/moved"]


def test_a_path_that_only_passes_through_a_forbidden_one_is_fetched(client, site):
    site.serve("/robots.txt", ROBOTS)
    site.serve("/flats", [1])
    assert client(policy=QUICK).get(f"{site.url}/private/../flats").json() == [1]


def test_the_user_agent_can_be_set_and_is_the_one_that_robots_txt_judges(client, site):
    site.serve("/robots.txt", ROBOTS)
    assert failure(client(policy=QUICK, headers={"user-agent": "Nosy/1.0"}).get, site.url).kind == "blocked"
    assert site.requests[0].headers.get_all("User-Agent") == ["Nosy/1.0"]


@pytest.mark.parametrize(("status", "requests"), [(404, 1), (403, 1), (503, 0)])
def test_no_robots_txt_allows_all_but_a_failing_one_allows_nothing(client, site, status, requests):
    site.serve("/robots.txt", Reply(status=status))
    http, url = client(policy=QUICK, deadline=Deadline(60)), site.serve("/", [])
    http.get(url) if requests else failure(http.get, url)
    assert len(site.requests_to("/")) == requests


def test_an_api_is_not_asked_for_robots_txt(local, site):
    local.collect(site, [], id="id")
    assert len(site.requests) == 1


@pytest.fixture
def guarded(local, site, other_site, monkeypatch):
    def set_up(secret="hunter2", **options):
        monkeypatch.setenv("KEY", secret)
        tokens, api = TokenServer(other_site, **options), Api(site, rows(25))
        api.before = lambda request: None if tokens.admits(request) else Reply(dict(request.headers), 401)
        local.define(**api.source(auth=tokens.auth))
        return tokens

    return set_up


@pytest.mark.parametrize("wants_basic", [False, True])
def test_one_token_serves_many_pages_and_runs(local, guarded, wants_basic):
    tokens = guarded(wants_basic=wants_basic)
    assert (local.run().new, local.run().outcome, len(tokens.valid)) == (25, "ok", 1)


def test_a_token_is_renewed_before_it_expires(local, site, guarded):
    tokens = guarded(lifetime=0)
    assert (local.run().new, len(tokens.valid), len(site.requests)) == (25, 3, 3)


def test_a_refused_client_is_an_auth_error_that_shows_no_secret(local, guarded):
    guarded(secret="hunter3")
    error = local.run().error
    assert (error.kind, "hunter3" in error.message) == ("auth", False)


def test_a_token_that_is_always_refused_is_renewed_once_and_not_shown(local, site, guarded):
    tokens = guarded()
    site.serve("/api", lambda request: Reply({"bad": request.headers["Authorization"]}, 401))
    error = local.run().error
    assert (error.kind, len(tokens.valid), "token-" in error.message) == ("auth", 2, False)
