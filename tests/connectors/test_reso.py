from datetime import timedelta

import pytest

from collector.config.definition import define
from collector.config.mistakes import Mistake
from collector.connectors.registry import Registry
from tests.support.api import stamp
from tests.support.reso import Reso, TokenServer, property_
from tests.support.world import source_of

SYSTEM = {"$filter": "OriginatingSystemName eq 'actris'"}
SETUPS = {
    "mlsgrid": ("mlsgrid", "/Property", SYSTEM),
    "mlsgrid expanded": ("mlsgrid", "/Property", SYSTEM | {"$expand": "Media"}),
    "bridge": ("bridge", "/Property", {}),
    "bridge replication": ("bridge", "/Property/replication", {}),
    "trestle": ("trestle", "/Property", {}),
    "trestle replication": ("trestle", "/Property", {"replication": True}),
}


def keys(records):
    return {record["ListingKey"] for record in records}


def set_up(local, site, name, count=35, options=(), **server):
    provider, path, params = SETUPS[name]
    api = Reso(site, provider, [property_(n) for n in range(1, count + 1)], path=path, **server)
    local.define(
        connector="reso", provider=provider, url=api.url, params=params, rate="1000/s", **dict(options)
    )
    return api


@pytest.mark.parametrize("name", SETUPS)
def test_each_provider_is_read_whole_and_then_from_the_watermark(local, site, name):
    api = set_up(local, site, name)
    first = local.run()
    assert (first.outcome, first.fetched, first.warnings, len(site.requests)) == ("ok", 35, [], 4)
    api.records.append(property_(36))
    second = local.run()
    assert (second.outcome, second.fetched, second.new) == ("ok", 2, 1)


@pytest.mark.parametrize("name", SETUPS)
def test_an_expired_link_falls_back(local, site, name):
    api = set_up(local, site, name)
    local.run_pages(2)
    api.links.clear()
    report = local.run()
    assert (report.outcome, local.ids()) == ("ok", keys(api.records))
    assert report.fetched == (35 if name == "trestle replication" else 17)


def test_links_that_count_rows_are_not_trusted_while_rows_move(local, site):
    api = set_up(local, site, "bridge", skips=True)
    local.run_pages(1)
    api.records.append(api.records.pop(0) | {"BridgeModificationTimestamp": stamp(10**6)})
    local.run()
    assert local.ids() == keys(api.records)


def test_the_users_filter_stays_whole_beside_the_time(local, site):
    api = Reso(site, None, [property_(1)])
    local.define(
        connector="reso", url=api.url + "?$filter=City eq 'A' or City eq 'B'", rate="1000/s", lookback="0s"
    )
    local.run(), local.run()
    assert [request.query for request in site.requests] == [
        {"$filter": "City eq 'A' or City eq 'B'"},
        {"$filter": f"(City eq 'A' or City eq 'B') and ModificationTimestamp ge {stamp(3600)}"},
    ]


def test_a_record_that_may_not_be_shown_is_not_stored_and_ends_no_pass(local, site):
    api = set_up(local, site, "mlsgrid", count=15)
    for record in api.records[:10]:
        record["MlgCanView"] = False
    api.records[10] |= {"MlgCanView": True, "Media": [{"MlgCanView": False}]}
    assert local.run().warnings == []
    assert local.ids() == keys(api.records[10:])


def test_a_stored_record_that_may_no_longer_be_shown_is_erased_with_its_history(world, site):
    api = set_up(world, site, "mlsgrid", count=3, options={"track_changes": True})
    world.run()
    api.records[2]["ListPrice"] = 1
    assert world.run().changed == 1
    api.records[2]["MlgCanView"] = False
    assert world.run().warnings == ["1 listing erased, as the source demands"]
    assert world.ids() == {event["source_item_id"] for event in world.events()} == keys(api.records[:2])
    api.records[2]["MlgCanView"] = True
    assert world.run().new == 1


def test_trestles_token_is_renewed_in_mid_pass(local, site, other_site, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    tokens = TokenServer(other_site)
    set_up(local, site, "trestle", options={"auth": tokens.auth}, admits=tokens.admits)
    local.run_pages(2)
    tokens.valid.clear()
    assert (local.run().fetched, len(other_site.requests)) == (15, 2)


def defined(**options):
    return define(source_of("acme", {"connector": "reso", **options}), Registry())


@pytest.mark.parametrize(
    ("url", "per_day"),
    [
        ("https://api.mlsgrid.com/v2/Property", 40_000),
        ("https://api.bridgedataoutput.com/api/v2/OData/test/Property", 5000 * 24),
        ("https://api.cotality.com/trestle/odata/Property", 7200 * 24),
    ],
)
def test_the_host_tells_the_provider_and_its_tightest_limit_sets_the_rate(url, per_day):
    assert defined(url=url, params=SYSTEM).policy.rate == timedelta(days=1) / per_day


@pytest.mark.parametrize(
    ("provider", "options", "says"),
    [
        ("mlsgrid", {}, "exactly one OriginatingSystemName"),
        ("mlsgrid", {"params": SYSTEM | {"$expand": "Media", "$top": 5000}}, "from 1 to 1000"),
        ("bridge", {"params": {"$top": 201}}, "from 1 to 200"),
        (
            "bridge",
            {"url": "https://x.example/Property/replication?$orderby=City"},
            "takes no $skip or $orderby",
        ),
        ("trestle", {"params": {"$select": "ListingKey,City"}}, "leaves out ModificationTimestamp"),
        ("trestle", {"paging": {"kind": "page"}}, "paging: the reso connector takes no paging"),
        ("spark", {}, 'provider: must be "mlsgrid", "bridge" or "trestle"'),
    ],
)
def test_a_request_that_the_provider_would_refuse_is_a_mistake(provider, options, says):
    with pytest.raises(Mistake) as caught:
        defined(**{"url": "https://x.example/Property", "provider": provider, **options})
    assert says in str(caught.value)
