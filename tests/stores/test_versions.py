"""History and erasure, on each store."""

import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.model.listing import item_key
from collector.stores.aws.clients import client
from collector.stores.protocols import Succession
from tests.stores.test_contract import add, listing
from tests.support.aws import aws_error

# Some sort before the keys of old versions, and some after.
IDS = [" a", "!", "#v#x", "$", "7", "é" * 2000]


def after(old, raw=b"2", kind="changed"):
    return replace(
        old, raw=raw, type=kind, version=old.version + 1, event_id=f"{old.event_id}+{raw[:4].hex()}"
    )


def supersede(store, old, new):
    return store.listings.supersede([Succession(old, new)], Deadline())


def test_history_lies_beside_the_heads_and_is_never_taken_for_one(store):
    firsts = [listing(item_id) for item_id in IDS]
    add(store, *firsts)
    for first in firsts:
        assert supersede(
            store, first, after(first, kind="removed" if first.source_item_id == "!" else "changed")
        )
    keys = sorted(map(item_key, IDS))
    heads = list(store.listings.scan("acme"))
    assert [item_key(head.source_item_id) for head in heads] == keys
    for head in heads:
        assert list(store.listings.history(head)) == [firsts[IDS.index(head.source_item_id)]]
    for skipped, key in enumerate(["", *keys]):
        assert list(store.listings.statuses("acme", key)) == [(key, key != "!") for key in keys[skipped:]]


def test_only_the_head_can_be_superseded(store):
    add(store, first := listing("1"))
    assert [supersede(store, first, after(first, raw)) for raw in (b"2", b"3")] == [1, 0]
    (head,) = store.listings.heads("acme", ["1", "absent"], Deadline())
    assert (head, list(store.listings.history(head))) == (after(first), [first])


def test_a_long_history_is_in_order(store):
    add(store, head := listing("1"))
    for _ in range(24):
        supersede(store, head, head := after(head))
    assert [version.version for version in store.listings.history(head)] == list(range(1, 25))


def test_erasing_takes_history_and_payloads_and_nothing_else(store):
    large = random.Random(1).randbytes(300_000)
    add(store, first := listing("1", large), other := listing("10", large))
    supersede(store, first, after(first))
    assert [store.listings.erase("acme", "1") for _ in range(2)] == [True, False]
    assert (list(store.listings.scan("acme")), list(store.listings.history(after(first)))) == ([other], [])
    assert len(store.archive.names("payloads/acme")) <= 1
    supersede(store, other, after(other))
    assert store.listings.erase_all("acme") == 1
    assert (list(store.listings.history(after(other))), store.archive.names("payloads/acme")) == ([], [])


def test_a_late_runner_does_not_bring_back_what_was_erased(store):
    add(store, first := listing("1"))
    store.listings.erase("acme", "1")
    assert supersede(store, first, after(first)) == 0
    assert list(store.listings.history(after(first))) == []
    add(store, again := replace(first, first_seen_at=first.at + timedelta(days=1), event_id="again"))
    supersede(store, again, after(again))
    supersede(store, first, after(first, b"late"))
    assert list(store.listings.history(after(again))) == [again]


def test_a_crash_between_the_copy_and_the_head_makes_no_event(moto_store, moto, moto_variables):
    add(moto_store, first := listing("1"))
    moto.intercept = lambda call, proceed: (
        aws_error("Boom") if "ConditionExpression" in call.request else proceed()
    )
    with pytest.raises(StoreError):
        supersede(moto_store, first, after(first))
    moto.forget()
    assert client("dynamodb").scan(TableName=moto_variables["LISTINGS_TABLE"])["Count"] == 2
    assert (list(moto_store.listings.scan("acme")), list(moto_store.listings.history(first))) == ([first], [])
    assert supersede(moto_store, first, after(first)) == 1
    assert list(moto_store.listings.history(after(first))) == [first]
