"""The worker, publisher, web and snapshot functions as sam build makes them, under the real runtime client."""

import json
import re
import secrets
from contextlib import contextmanager

import boto3
import pytest

from collector.model.times import utc_now
from collector.stores.aws.store import open_aws_store
from tests.function.test_publisher import Stream
from tests.function.test_web import Browser, flats_in, link_for
from tests.support.api import rows
from tests.support.cloudformation import EVERYTHING_ON, Resolved
from tests.support.dashboard import Dashboard
from tests.support.world import World
from tools.runtime_client import running_function
from tools.template import load_template

pytestmark = pytest.mark.integration


@pytest.fixture
def start(built, dynamodb_local_variables, tmp_path):
    """Starts a function with only the variables that the template gives it."""
    functions = Resolved(load_template(), **EVERYTHING_ON).of_type("AWS::Serverless::Function")

    @contextmanager
    def call(function, **more):
        declared = functions[function]["Environment"]["Variables"]
        variables = declared | {
            name: value
            for name, value in (dynamodb_local_variables | more).items()
            if name in declared or name.startswith("AWS_ENDPOINT_URL")
        }
        with running_function(
            built, variables, timeout=60, log=tmp_path / function, function=function
        ) as invoke:
            yield invoke

    return call


def test_the_tick_queues_and_the_worker_collects(start, dynamodb_local_store, site):
    world, sqs = World(dynamodb_local_store), boto3.client("sqs")
    queue = sqs.create_queue(QueueName=secrets.token_hex(8))["QueueUrl"]
    world.define(url=site.serve("/", rows(2)), id="id")
    with start("CollectorFunction", TASK_QUEUE=queue) as tick:
        assert ([each["outcome"] for each in tick({})["sources"]], site.requests) == (["queued"], [])
    (message,) = sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=5)["Messages"]
    records = [{"messageId": "task", "body": message["Body"]}, {"messageId": "junk", "body": "{}"}]
    with start("WorkerFunction") as work:
        for _ in range(2):
            assert work({"Records": records}) == {"batchItemFailures": [{"itemIdentifier": "junk"}]}
    assert (world.ids(), len(site.requests)) == ({"1", "2"}, 1)


def test_the_publisher_sends_a_price_cut_with_its_facts(start, dynamodb_local_variables, moto):
    stream = Stream(dynamodb_local_variables, moto)
    stream.poll({1: {"rent": "1.300 €"}})
    stream.poll({1: {"rent": "1.100 €"}})
    stream.name_facts(price="rent")
    with start("PublisherFunction") as publish:
        assert publish({"Records": stream.records()}) == {"batchItemFailures": []}
    new, cut = stream.published()
    assert (new["facts"]["price"], cut["previous_facts"]["price"], cut["facts"]["price"]) == (
        1300,
        1300,
        1100,
    )


def test_the_web_function_serves_the_page_and_keeps_its_index_over_a_cold_start(
    start, dynamodb_local_store, site, moto, tmp_path
):
    flats_in(World(dynamodb_local_store), site, 1, 2)
    with start("WebFunction", XDG_CACHE_HOME=str(tmp_path / "first")) as invoke:
        browser = Browser(invoke)
        assert browser.open("/").status == 401
        browser.sign_in(link_for(dynamodb_local_store))
        screens = [browser.screen(path) for path in ("/", "/map", "/market", "/flat?source=acme&id=1")]
        assert "Flat 2" in screens[0]
        files = set(re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', "".join(screens)))
        assert any("Leaflet 1." in text for text in [browser.screen(path) for path in files])
    moto.forget()
    with start("WebFunction", XDG_CACHE_HOME=str(tmp_path / "second")) as browser.invoke:
        assert browser.open("/flat/toggle?source=acme&id=2", {"hidden": "1"}).status == 303
        assert [f"Flat {number}" in browser.screen("/") for number in (1, 2)] == [True, False]
    assert next(call.operation for call in moto.calls if "copy.gz" in str(call.request)) == "GetObject"


def test_the_tick_scrapes_and_the_snapshot_function_builds(start, dynamodb_local_variables, site):
    world, dashboard = World(open_aws_store(dynamodb_local_variables)), Dashboard(utc_now().date())
    dashboard.closing_days = 0
    world.define(connector="toastmasters", url=dashboard.serve_on(site), districts=["07"], rate="9999/s")
    with start("CollectorFunction", TASK_QUEUE="") as tick:
        assert tick({})["status"] == "success"
    with start("SnapshotFunction") as build:
        reply = build({"detail-type": "Scheduled Event"})
    assert (reply.get("status"), reply.get("districtsIncluded")) == ("success", ["07"]), reply
    latest = json.loads(world.store.archive.get("snapshots/latest-successful.json"))
    assert latest["snapshotId"] == reply["snapshotId"]
