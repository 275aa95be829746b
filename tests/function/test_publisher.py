"""The publisher, on records read from a table's own stream."""

import base64
import json
import random
import re

import boto3
import pytest
from werkzeug.wrappers import Response

from collector import Candidate, Page
from collector.stores.aws.store import open_aws_store
from collector_fn.publisher import handler
from tests.support.aws import aws_error
from tests.support.world import World
from tools.support import ROOT
from tools.template import load_template

DOCS = (ROOT / "docs/changes.md").read_text()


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
        page = Page(candidates=[Candidate(id=key, raw=raw) for key, raw in records.items()], cursor=None)
        self.world.script(lambda *_: [page], track_changes=True, track_removals=True, full_every="0s")
        assert self.world.run().outcome == "ok"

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


@pytest.mark.parametrize("whole_call_fails", [False, True])
def test_a_failure_names_the_first_record_to_deliver_again(stream, moto, whole_call_fails):
    stream.poll({number: {} for number in range(25)})
    records = stream.records()

    def fails_in_the_second_call(call, proceed):
        if len(stream.published()) != 20:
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
