"""What is peculiar to DynamoDB: the bill, lost replies and unprocessed keys."""

import itertools
import json

import pytest

from collector.model.deadline import Deadline
from collector.model.errors import StoreError, Throttled
from collector.stores.aws.clients import client
from tests.stores.test_contract import add, listing
from tests.support.api import OLDEST_FIRST, Api, ids, rows
from tests.support.aws import aws_error
from tests.support.site import Reply
from tests.support.world import World


@pytest.fixture
def aws(moto_store):
    return World(moto_store)


def test_known_ids_cost_one_lookup_and_no_put(aws, moto, site):
    items = rows(30)
    aws.define(url=site.serve("/", lambda request: items), id="id")
    aws.run()
    items += rows(1, start=31)
    moto.forget()
    assert aws.run().new == 1
    assert moto.calls_to("ListingsRaw") == ["BatchGetItem", "PutItem"]
    assert "ConditionExpression" in [call for call in moto.calls if call.table.endswith("Raw")][-1].request


def test_a_page_like_the_last_is_not_even_looked_up_until_a_reset(aws, moto, site):
    aws.define(url=site.serve("/", rows(30)), id="id")
    aws.run()
    moto.forget()
    assert aws.run().duplicate == 30
    assert moto.calls_to("ListingsRaw") == []
    claim, release, journal = ["GetItem", "PutItem"], ["PutItem"], ["GetItem", "PutItem"]
    look_for_follow_ups = ["Query"] * 4
    assert moto.calls_to("SourceState") == look_for_follow_ups + claim + release + journal
    aws.reset()
    moto.forget()
    aws.run()
    assert moto.calls_to("ListingsRaw") == ["BatchGetItem"]


def test_a_stale_lookup_stores_nothing_twice(moto_store, moto):
    add(moto_store, listing("1", b"1"))

    def finds_nothing(call, proceed):
        reply = proceed()
        if call.operation == "BatchGetItem":
            reply.set_data(json.dumps({"Responses": {}}))
            del reply.headers["x-amz-crc32"]
        return reply

    moto.intercept = finds_nothing
    assert add(moto_store, listing("1", b"2")) == (0, 1)
    assert [item.raw for item in moto_store.listings.scan("acme")] == [b"1"]


def test_a_lost_reply_leaves_the_lease_mine_and_doubles_nothing(aws, moto, site, monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    api = Api(site, rows(15))
    aws.define(**api.source())
    done_once = []

    def loses_the_first_reply_to_each_write(call, proceed):
        reply = proceed()
        if call.operation == "PutItem" and call.request not in done_once:
            done_once.append(call.request)
            return aws_error("InternalServerError", 500)
        return reply

    moto.intercept = loses_the_first_reply_to_each_write
    report = aws.run()
    assert (report.outcome, report.new, report.duplicate) == ("ok", 15, 0)
    assert (aws.state().epoch, aws.state().lease_token) == (1, None)
    assert aws.ids() == ids(api.rows)
    assert len(api.requests) == 2


def leaving_keys_unprocessed(processed):
    def intercept(call, proceed):
        reply = proceed()
        if call.operation == "BatchGetItem":
            keys = call.request["RequestItems"][call.table]["Keys"]
            asked = [key["source_item_id"] for key in keys[:processed]]
            stored = json.loads(reply.data)["Responses"][call.table]
            found = [item for item in stored if item["source_item_id"] in asked]
            left = {call.table: {"Keys": keys[processed:]}} if keys[processed:] else {}
            reply.set_data(json.dumps({"Responses": {call.table: found}, "UnprocessedKeys": left}))
            del reply.headers["x-amz-crc32"]
        return reply

    return intercept


def test_unprocessed_keys_are_asked_for_again(moto_store, moto):
    add(moto_store, *map(listing, "abcdefg"))
    moto.forget()
    moto.intercept = leaving_keys_unprocessed(processed=1)
    assert add(moto_store, *map(listing, "abcdefg")) == (0, 7)
    assert moto.calls_to("ListingsRaw") == ["BatchGetItem"] * 7


def test_reads_that_stay_throttled_end_at_the_deadline(moto_store, moto):
    moto.intercept = leaving_keys_unprocessed(processed=0)
    assert moto_store.listings.add([listing("1")], Deadline(0.5)) == (0, 0)


def throttling(moto, monkeypatch, refuses):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    refusal = "ProvisionedThroughputExceededException"
    moto.intercept = lambda call, proceed: aws_error(refusal) if refuses(call) else proceed()


@pytest.mark.parametrize("tracked", [False, True])
def test_a_throttled_page_is_counted_as_far_as_it_got_and_is_unfinished(
    aws, moto, site, monkeypatch, tracked
):
    aws.define(url=site.serve("/", rows(8)), id="id", track_changes=tracked)
    throttling(
        moto, monkeypatch, lambda call: call.request.get("Item", {}).get("source_item_id") == {"S": "5"}
    )
    summary = aws.tick(4)
    assert [(report.outcome, report.new, report.error) for report in summary.sources] == [
        ("unfinished", 7, None)
    ]
    assert (summary.status, summary.outage, aws.state().streak.runs) == ("success", None, 0)
    moto.forget()
    assert (aws.run().new, len(aws.ids())) == (1, 8)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("start", range(1, 14))
def test_a_burst_of_throttling_at_any_call_only_slows_a_run(aws, moto, site, monkeypatch, start):
    aws.define(url=site.serve("/", rows(3)), id="id", track_removals=True)
    numbers = itertools.count()
    throttling(
        moto, monkeypatch, lambda call: call.service == "dynamodb" and start <= next(numbers) < start + 9
    )
    report = aws.run()
    moto.forget()
    assert (report.outcome, report.new, len(aws.ids())) == ("ok", 3, 3)


def test_state_stays_under_a_kilobyte_with_an_error_in_mid_pass(aws, moto, site):
    api = Api(site, rows(100))
    aws.define("a-source-with-a-rather-long-name", **api.source(**OLDEST_FIRST, params={"city": "Lyon"}))
    aws.run("a-source-with-a-rather-long-name")
    api.rows += rows(100, start=101)
    failure = Reply({"error": "é" * 999}, status=500)
    api.before = lambda request: failure if request.query.get("offset") == "80" else None
    for _ in range(2):
        assert aws.run("a-source-with-a-rather-long-name").outcome == "error"
    written = [c.request["Item"] for c in moto.calls if c.operation == "PutItem" and "SourceState" in c.table]
    sizes = [
        sum(len(f"{name}{next(iter(typed.values()))}".encode()) for name, typed in item.items())
        for item in written
    ]
    assert max(sizes) < 1024


def test_an_item_of_a_newer_format_is_refused_by_name(moto_store, moto_variables):
    item = {"source_id": {"S": "acme"}, "format": {"N": "99"}}
    client("dynamodb").put_item(TableName=moto_variables["STATE_TABLE"], Item=item)
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        moto_store.states.get("acme")


def test_a_throttled_entry_is_written_once_there_is_room(moto_store, moto, monkeypatch):
    numbers = itertools.count()
    throttling(moto, monkeypatch, lambda call: next(numbers) < 6)
    moto_store.entries.put({"ended/a": b"1"})
    assert moto_store.entries.get(["ended/a"]) == {"ended/a": b"1"}


@pytest.mark.parametrize(
    ("method", "argument"), [("get", ["a/b"]), ("put", {"a/b": b""}), ("delete", ["a/b"])]
)
def test_entries_that_stay_throttled_fail_as_the_store(moto_store, moto, monkeypatch, method, argument):
    monkeypatch.setattr("collector.stores.aws.entries._PATIENCE_SECONDS", 0.05)
    throttling(moto, monkeypatch, lambda call: True)
    with pytest.raises(Throttled):
        getattr(moto_store.entries, method)(argument)
