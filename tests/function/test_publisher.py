"""The publisher, on records read from a table's own stream."""

import base64
import json
import random
import re
from dataclasses import replace

import boto3
import pytest
from moto.events.models import EventPattern
from werkzeug.wrappers import Response

from collector import Candidate, Page
from collector.app.copy.transfer import Transfer
from collector.model.times import utc_now
from collector.reading.history import Reading
from collector.reading.rows import event_of
from collector.stores.aws.store import open_aws_store
from collector_fn.publisher import handler
from tests.support.aws import aws_error
from tests.support.world import World
from tools.support import ROOT
from tools.template import load_template

DOCS = (ROOT / "docs/changes.md").read_text()


def poll(world, records):
    page = Page(candidates=[Candidate(id=key, raw=raw) for key, raw in records.items()], cursor=None)
    world.script(lambda *_: [page], track_changes=True, track_removals=True, full_every="0s")
    assert world.run().outcome == "ok"


class Stream:
    def __init__(self, variables, moto):
        self.variables, self.moto = variables, moto
        self.world = World(open_aws_store(variables))
        table = load_template()["Resources"]["ListingsRaw"]["Properties"]
        specification = {"StreamEnabled": True, **table["StreamSpecification"]["Fn::If"][1]}
        updated = boto3.client("dynamodb").update_table(
            TableName=variables["LISTINGS_TABLE"], StreamSpecification=specification
        )
        self.arn = updated["TableDescription"]["LatestStreamArn"]

    def poll(self, records):
        poll(self.world, records)

    def name_facts(self, **table):
        sources = self.world.store.sources
        source = sources.get("acme")
        sources.put(replace(source, options=source.options | {"facts": table}))
        return sources.get("acme")

    def records(self):
        """As Lambda delivers them: JSON, with bytes in Base64."""
        streams = boto3.client("dynamodbstreams", endpoint_url=boto3.client("dynamodb").meta.endpoint_url)
        (shard,) = streams.describe_stream(StreamArn=self.arn)["StreamDescription"]["Shards"]
        start = streams.get_shard_iterator(
            StreamArn=self.arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
        )
        records = streams.get_records(ShardIterator=start["ShardIterator"])["Records"]
        return json.loads(
            json.dumps(
                records,
                default=lambda v: base64.b64encode(v).decode() if isinstance(v, bytes) else v.timestamp(),
            )
        )

    def publish(self, records):
        return [
            failure["itemIdentifier"] for failure in handler({"Records": records}, None)["batchItemFailures"]
        ]

    def published(self):
        calls = [call for call in self.moto.calls if call.operation == "PutEvents"]
        return [json.loads(entry["Detail"]) for call in calls for entry in call.request["Entries"]]


@pytest.fixture(params=["moto", pytest.param("dynamodb_local", marks=pytest.mark.integration)])
def stream(request, moto, monkeypatch):
    monkeypatch.setenv("EVENT_SOURCE", "collector.collector")
    return Stream(request.getfixturevalue(f"{request.param}_variables"), moto)


def events_of(store, source, since):
    return [event_of(*each) for each in Reading(store, [source]).events(since)]


def by_id(events):
    return sorted(events, key=lambda event: event["event_id"])


def test_each_version_is_published_once_as_collector_changes_has_it(stream):
    flats = {name: {"price": 900} for name in ["#odd", *map(str, range(11))]}
    stream.poll(flats)
    stream.poll({**flats, "#odd": {"price": 850}})
    stream.poll({name: raw for name, raw in flats.items() if name != "3"})
    stream.poll(flats)
    expected = stream.world.events()
    stream.world.store.listings.erase("acme", "3")
    assert stream.publish(stream.records()) == []
    published = stream.published()
    assert [event.pop("key") for event in published][-1] == "3"
    assert by_id(published) == by_id(expected)
    assert [event["type"] for event in published if event["source_item_id"] == "3"] == [
        "new",
        "removed",
        "relisted",
    ]


def test_the_streams_filter_passes_every_version_and_no_entry(stream):
    mapping = load_template()["Resources"]["PublisherFunction"]["Properties"]["Events"]["Versions"]
    ((pattern,),) = (each.values() for each in mapping["Properties"]["FilterCriteria"]["Filters"])
    stream.poll({1: {"price": 900}, 2: {}})
    stream.poll({1: {"price": 850}})
    stream.world.store.entries.put({"outbox/a": b"{}"})
    stream.world.store.entries.delete(["outbox/a"])
    passed = [record for record in stream.records() if EventPattern.load(pattern).matches_event(record)]
    assert {record["dynamodb"]["Keys"]["source_id"]["S"] for record in passed} == {"acme"}
    assert (stream.publish(passed), len(stream.published())) == ([], len(stream.world.events()))


def test_a_copy_publishes_nothing_and_the_next_change_is_published(stream, sqlite_store):
    laptop = World(sqlite_store)
    for price in (900, 850, 800):
        poll(laptop, {1: {"price": price}, 2: {}})
        Transfer(sqlite_store, stream.world.store, "the stack", utc_now).run()
    records = stream.records()
    of_listings = [record for record in records if record["dynamodb"]["Keys"]["source_id"]["S"] == "acme"]
    assert (len(of_listings), stream.publish(records), stream.published()) == (6, [], [])
    stream.poll({1: {"price": 750}, 2: {}})
    stream.publish(stream.records())
    assert [(event["type"], event["version"]) for event in stream.published()] == [("changed", 4)]


@pytest.mark.parametrize("whole_call_fails", [False, True])
def test_a_failure_names_the_first_record_to_deliver_again(stream, moto, whole_call_fails):
    stream.poll({number: {} for number in range(25)})
    records = stream.records()

    def fails_in_the_second_call(call, proceed):
        if call.operation != "PutEvents" or len(stream.published()) != 20:
            return proceed()
        entries = [{"EventId": "x"}] * 3 + [{"ErrorCode": "ThrottlingException"}] * 7
        return aws_error("AccessDenied") if whole_call_fails else Response(json.dumps({"Entries": entries}))

    moto.intercept = fails_in_the_second_call
    first = 10 if whole_call_fails else 13
    assert stream.publish(records) == [records[first]["dynamodb"]["SequenceNumber"]]
    assert stream.publish(records[first:]) == []
    assert {event["event_id"] for event in stream.published()} == {
        e["event_id"] for e in stream.world.events()
    }


def test_an_unreadable_record_holds_back_none_before_it(stream):
    stream.poll({1: {}, 2: {}, 3: {}})
    records = stream.records()
    records[2]["dynamodb"]["NewImage"]["format"] = {"N": "99"}
    assert (stream.publish(records), len(stream.published())) == (
        [records[2]["dynamodb"]["SequenceNumber"]],
        2,
    )


def test_a_diff_too_large_for_an_event_is_left_out(stream):
    stream.poll({1: {"text": ""}, 2: {"text": ""}})
    stream.poll({1: {"text": "a" * 300_000}, 2: {"text": random.Random(1).randbytes(20_000).hex()}})
    stream.publish(stream.records())
    assert [event["diff"] for event in stream.published()] == [{}, {}, None, None]


def test_the_rule_in_the_docs_passes_on_only_new_listings_that_are_not_backfill(stream):
    events, queues = boto3.client("events"), boto3.client("sqs")
    name = stream.variables["LISTINGS_TABLE"]
    queue = queues.create_queue(QueueName=name)["QueueUrl"]
    arn = queues.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    events.put_rule(Name=name, EventPattern=re.search(r"EventPattern: (\{.*?\}\})\n", DOCS, re.DOTALL)[1])
    events.put_targets(Rule=name, Targets=[{"Id": "test", "Arn": arn}])
    stream.poll({1: {}})
    stream.poll({1: {"price": 1}, 2: {}})
    stream.publish(stream.records())
    messages = queues.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    assert [json.loads(message["Body"])["detail"]["source_item_id"] for message in messages] == ["2"]


def test_the_processor_in_the_docs_reads_every_kind_of_payload(stream):
    records = {1: {}, "#odd": {"text": "a" * 500}, 3: {"text": random.Random(1).randbytes(300_000).hex()}}
    stream.poll(records)
    stream.publish(stream.records())
    processor = {}
    exec(re.search(r"```python\n(.*?)```", DOCS, re.DOTALL)[1], processor)
    read = {event["source_item_id"]: json.loads(processor["payload"](event)) for event in stream.published()}
    assert read == {str(key): raw for key, raw in records.items()}


def test_events_have_facts_as_collector_changes_has_them(stream, moto):
    large = random.Random(1).randbytes(300_000).hex()
    for flats in ({"#odd": 900, 2: 700}, {"#odd": 850, 2: 650}, {2: 650}, {"#odd": 800, 2: 650}):
        stream.poll({key: {"rent": rent, "text": large * (key == 2)} for key, rent in flats.items()})
    expected = list(events_of(stream.world.store, stream.name_facts(price="rent"), None))
    records = stream.records()
    moto.forget()
    assert stream.publish(records) == []
    published = [{name: x[name] for name in x if name != "key"} for x in stream.published()]
    assert by_id(published) == by_id(expected)
    assert sorted(x["previous_facts"]["price"] for x in published if "previous_facts" in x) == [700, 850, 900]
    variables = load_template()["Resources"]["PublisherFunction"]["Properties"]["Environment"]["Variables"]
    assert variables.keys() >= {"SOURCES_TABLE", "LISTINGS_TABLE", "ARCHIVE_BUCKET"}


def test_the_rule_in_the_docs_filters_on_price(stream):
    bus, queues, name = boto3.client("events"), boto3.client("sqs"), stream.variables["LISTINGS_TABLE"]
    queue = queues.create_queue(QueueName=name)["QueueUrl"]
    arn = queues.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    bus.put_rule(Name=name, EventPattern=re.search(r'\{"detail".*', (ROOT / "docs/facts.md").read_text())[0])
    bus.put_targets(Rule=name, Targets=[{"Id": "test", "Arn": arn}])
    stream.poll({1: {"rent": "1.300 €"}, 2: {"rent": "1.100 €"}})
    stream.name_facts(price="rent")
    stream.publish(stream.records())
    bus.remove_targets(Rule=name, Ids=["test"])
    bus.delete_rule(Name=name)
    messages = queues.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    assert [json.loads(message["Body"])["detail"]["source_item_id"] for message in messages] == ["2"]


def test_long_texts_are_cut_so_that_an_event_keeps_its_price(stream):
    for rent in (900, 850):
        stream.poll({1: {"rent": rent, "text": "é" * 200_000}})
    stream.name_facts(price="rent", description="text")
    assert stream.publish(stream.records()) == []
    changed = stream.published()[1]
    assert (changed["facts"]["price"], list(changed["diff"])) == (850, ["rent"])
    assert changed["previous_facts"]["description"] == "é" * 998 + "…"


def test_neither_a_bad_table_nor_a_purge_holds_up_the_stream(stream):
    for rent in (900, 850):
        stream.poll({1: {"rent": rent}, 2: {"rent": rent, "text": random.Random(1).randbytes(300_000).hex()}})
    records = stream.records()
    stream.name_facts(price="[")
    assert stream.publish(records) == []
    assert [event["facts"]["price"] for event in stream.published()] == [None] * 4
    stream.name_facts(price="rent")
    stream.world.store.listings.erase_all("acme")
    assert stream.publish(records) == []
    changed = {x["source_item_id"]: x for x in stream.published()[4:] if x["type"] == "changed"}
    assert [(changed[n]["facts"]["price"], changed[n]["previous_facts"]["price"]) for n in "12"] == [
        (850, None),
        (None, None),
    ]


def test_an_event_waits_for_its_facts_when_a_read_fails(stream, moto):
    stream.poll({1: {"rent": 900, "text": random.Random(1).randbytes(300_000).hex()}})
    stream.name_facts(price="rent")
    records = stream.records()
    moto.intercept = lambda call, proceed: Response(status=403) if call.service == "s3" else proceed()
    assert (stream.publish(records), stream.published()) == ([records[0]["dynamodb"]["SequenceNumber"]], [])


def test_a_secret_that_a_record_repeats_is_not_published(stream):
    boto3.client("ssm").put_parameter(Name="/collector/photos", Value="Sk3ysecret", Type="SecureString")
    for number in (1, 2):
        stream.poll({"1": {"photo": f"https://img.example/{number}.jpg?k=Sk3ysecret"}})
    source = stream.name_facts(image="photo")
    headers = {"X-Key": "ssm:/collector/photos"}
    stream.world.store.sources.put(replace(source, options=source.options | {"headers": headers}))
    assert stream.publish(stream.records()) == []
    assert stream.published()[1]["facts"]["image"] == "https://img.example/2.jpg"
    assert "Sk3y" not in str(stream.published())
