"""Races that moto cannot judge."""

import dataclasses
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.app.apply import apply_edits, plan_edits
from collector.model.state import SourceState
from collector.stores.aws.store import open_aws_store
from tests.stores.test_contract import add, listing
from tests.support.api import Api, ids, rows
from tests.support.world import World, source_of

pytestmark = pytest.mark.integration

RUNNERS = 16


def all_at_once(action):
    start = threading.Barrier(RUNNERS)

    def racer(number):
        start.wait()
        return action(number)

    with ThreadPoolExecutor(RUNNERS) as pool:
        return list(pool.map(racer, range(RUNNERS)))


@pytest.mark.parametrize("sources", [1, 24])
def test_sixteen_runners_fetch_each_page_once(dynamodb_local_variables, site, sources):
    worlds = [World(open_aws_store(dynamodb_local_variables)) for _ in range(RUNNERS)]
    apis = {f"s{n}": Api(site, rows(50), path=f"/{n}", delay=0.02) for n in range(sources)}
    for name, api in apis.items():
        worlds[0].define(name, **api.source(every="1w"))
    summaries = all_at_once(lambda number: worlds[number].tick())
    assert {summary.status for summary in summaries} == {"success"}
    assert len(site.requests) == len({request.target for request in site.requests}) == sources * 5
    assert sum(summary.totals["new"] for summary in summaries) == sources * 50
    assert all(worlds[0].ids(name) == ids(api.rows) for name, api in apis.items())


def test_one_swap_wins(dynamodb_local_store):
    states = dynamodb_local_store.states
    for _ in range(30):
        old = getattr(states.get("acme"), "revision", "")
        won = all_at_once(lambda n, old=old: states.swap(old, SourceState(id="acme", revision=f"{old}{n:x}")))
        assert won.count(True) == 1


def test_one_put_of_each_listing_wins(dynamodb_local_store):
    written = all_at_once(lambda n: add(dynamodb_local_store, *(listing(str(i)) for i in range(40))))
    assert (sum(each.new for each in written), sum(each.known for each in written)) == (
        40,
        40 * (RUNNERS - 1),
    )


def test_large_known_listings_are_found_across_unprocessed_keys(dynamodb_local_store):
    large = [listing(str(n), random.Random(n).randbytes(250_000)) for n in range(80)]
    assert add(dynamodb_local_store, *large) == (80, 0)
    assert add(dynamodb_local_store, *large) == (0, 80)
    assert len(list(dynamodb_local_store.listings.scan("acme"))) == 80


def test_sixteen_runners_never_exceed_one_quota(dynamodb_local_variables, site):
    worlds = [World(open_aws_store(dynamodb_local_variables)) for _ in range(RUNNERS)]
    options = Api(site, rows(50)).source(quota="37/month")
    members = [dataclasses.replace(source_of(f"portal.{n}", options), group="portal") for n in range(RUNNERS)]
    apply_edits(worlds[0].store, plan_edits(worlds[0].store, members), worlds[0].now)
    reports = all_at_once(lambda number: worlds[number].run(f"portal.{number}"))
    assert (len(site.requests), [report.error for report in reports if report.error]) == (37, [])
