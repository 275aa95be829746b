import itertools
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from collector import SourceError
from collector.http import retry
from collector.http.retry import CircuitOpen
from collector.http.settings import ClientPolicy
from tests.http.test_client import failure
from tests.support.site import Reply, in_turn

SOURCES = itertools.count()


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch, short_backoff):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 0)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(retry, "time", clock)
    return clock


def fail(client, url, times):
    """Each as another source, with a client of its own."""
    return [failure(client(home=f"{url}?{next(SOURCES)}").get, url) for _ in range(times)]


def test_five_failed_requests_close_a_host_for_two_minutes(client, site, clock):
    errors = fail(client, site.serve("/bad", Reply(status=500)), 5)
    assert not any(isinstance(error, CircuitOpen) for error in errors)
    good = site.serve("/good", [])
    clock.now += 119.5
    error = failure(client().get, good)
    assert (error.kind, len(site.requests)) == ("server", 15)
    assert (
        f"circuit breaker is open for another 1 s, after 5 requests in a row to 127.0.0.1:{site.port}"
        in str(error)
    )
    with pytest.raises(CircuitOpen), client().stream(good):
        pass
    clock.now += 1
    assert client().get(good).status == 200


def test_one_broken_page_does_not_keep_it_open(client, site, clock):
    bad = site.serve("/bad", Reply(status=500))
    fail(client, bad, 5)
    clock.now += 121
    fail(client, bad, 1)
    assert client().get(site.serve("/good", [])).status == 200


def test_one_sources_repeated_runs_do_not_open_it(client, site):
    bad = site.serve("/bad", Reply(status=500))
    assert [failure(client().get, bad).status for _ in range(6)] == [500] * 6


def test_sources_that_fail_at_robots_txt_open_it(client, site):
    site.serve("/robots.txt", Reply(status=503))
    pages = [f"{site.url}/{number}" for number in range(3)]
    errors = [failure(client(home=page, policy=ClientPolicy(obeys_robots=True)).get, page) for page in pages]
    assert (type(errors[-1]), len(site.requests)) == (CircuitOpen, 15)


def test_another_port_is_another_host(client, site, other_site):
    fail(client, site.serve("/", Reply(status=500)), 5)
    assert client().get(other_site.serve("/", [])).status == 200


@pytest.mark.parametrize("status", [200, 404])
def test_any_answer_starts_the_count_again(client, site, status):
    bad = site.serve("/bad", Reply(status=500))
    fail(client, bad, 4)
    answered = site.serve("/answered", Reply(status=status))
    client().get(answered) if status == 200 else fail(client, answered, 1)
    assert not any(isinstance(error, CircuitOpen) for error in fail(client, bad, 5))


@pytest.mark.parametrize("status", [401, 403, 404, 410])
def test_dead_pages_never_open_it(client, site, status, hosts):
    breaker = hosts.breaker
    assert {error.status for error in fail(client, site.serve("/", Reply(status=status)), 8)} == {status}
    assert breaker._hosts == {}


def test_a_request_that_a_retry_saves_is_no_failure(client, site):
    for _ in range(6):
        url = site.serve("/", in_turn(Reply(status=500), Reply(status=503), []))
        assert client().get(url).status == 200


def test_a_redirect_blames_the_host_that_failed(client, site, other_site):
    target = other_site.serve("/", Reply(status=500))
    errors = fail(client, site.serve("/moved", Reply(status=302, headers={"Location": target})), 6)
    assert (type(errors[-1]), len(other_site.requests)) == (CircuitOpen, 15)
    assert client().get(site.serve("/own", [])).status == 200


@pytest.mark.parametrize(("kind", "requests", "opens"), [("server", 15, True), ("shape", 6, False)])
def test_a_check_makes_a_200_a_failure_of_its_kind(client, site, kind, requests, opens):
    def check(reply):
        raise SourceError(reply.text, kind=kind)

    url = site.serve("/", b"sorry")
    http = client()
    errors = [failure(http.request, "GET", url, check=check) for _ in range(6)]
    assert (str(errors[0]), len(site.requests), isinstance(errors[-1], CircuitOpen)) == (
        "sorry",
        requests,
        opens,
    )


def test_it_serves_every_connector_and_a_sources_early_retries_outlast_it(local, site, client, clock, hosts):
    local.runtime = replace(local.runtime, hosts=hosts)
    fail(client, site.serve("/bad", Reply(status=500)), 5)
    local.define(url=site.serve("/data", [{"id": 1}]), id="id", every="1w")
    reports = []
    for minutes in (0, 1, 2):
        local.wait(minutes=minutes)
        clock.now += minutes * 60
        reports += local.tick().sources
    assert [report.outcome for report in reports] == ["error", "error", "ok"]
    assert "circuit breaker" in reports[0].error.message
    assert len(site.requests_to("/data")) == 1
