"""The change feed, on each store: it is exact, and costs what its answer does."""

import random
import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import boto3
import pytest

from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.model.listing import item_key
from collector.stores.aws.clients import client
from collector.stores.aws.store import open_aws_store
from collector.stores.aws.written import WRITTEN_INDEX
from collector.stores.feed import heads_since, steps_since
from collector.stores.local.store import open_local_store
from tests.stores.test_versions import IDS
from tests.support.aws import aws_error
from tests.support.cloudformation import add_the_index
from tests.support.versions import first_version, minute, write
from tools.template import load_template

A_YEAR = 525_600


def since(store, at, entries=None):
    return [step.version for step in steps_since(store.listings, "acme", at, Deadline(), entries)]


def in_order(versions):
    return sorted(versions, key=lambda version: (item_key(version.source_item_id), version.version))


def a_history(store):
    """Some of its dates are shared, and some are from a clock that was a year ahead."""
    dice = random.Random(1)
    write(store, "7", minute(5), source_id="other")
    return in_order(
        write(store, dice.choice(IDS), minute(number // 3 + A_YEAR * (dice.random() < 0.15)))
        for number in range(24)
    )


def is_exact(store, versions):
    for at in (minute(0), minute(5), minute(5) + timedelta(microseconds=1), minute(99), minute(2 * A_YEAR)):
        steps = list(steps_since(store.listings, "acme", at, Deadline()))
        assert [step.version for step in steps] == [version for version in versions if version.at >= at]
        for before, version in steps:
            assert before == (versions[versions.index(version) - 1] if version.version > 1 else None)
        heads = [head for head in store.listings.scan("acme") if head.at >= at]
        assert list(heads_since(store.listings, "acme", at, Deadline())) == heads
    return True


def test_it_names_just_the_versions_since_a_time(either):
    assert is_exact(either.store, a_history(either.store))


def test_a_version_from_a_clock_that_was_ahead_is_found_behind_an_older_head(store):
    _, ahead, _ = (write(store, "#odd", minute(number)) for number in (0, A_YEAR, 1))
    assert since(store, minute(2)) == [ahead]


def test_entries_that_lag_or_outlive_their_listing_are_only_hints(store):
    versions = [write(store, "1", minute(number)) for number in range(3)]
    write(store, "2", minute(2))
    stale = [entry for entry in store.listings.feed("acme", minute(1)) if entry.superseded is None]
    versions += [write(store, "1", minute(number)) for number in range(3, 9)]
    store.listings.erase("acme", "2")
    assert since(store, minute(1), stale) == versions[1:]


@pytest.mark.parametrize("code", ["ValidationException", "ResourceNotFoundException"])
def test_the_table_answers_while_the_index_cannot(moto_store, moto, code):
    versions = [
        write(moto_store, item, minute(at)) for item, at in (("1", 0), ("1", A_YEAR), ("1", 1), ("2", 3))
    ]
    moto.intercept = lambda call, proceed: aws_error(code) if "IndexName" in call.request else proceed()
    assert since(moto_store, minute(2)) == [versions[1], versions[3]]


def test_any_other_failure_of_the_index_is_no_reason_to_read_the_table(moto_store, moto):
    moto.intercept = lambda call, proceed: aws_error("Boom") if "IndexName" in call.request else proceed()
    with pytest.raises(StoreError, match="Boom"):
        since(moto_store, minute(2))


@pytest.mark.integration
@pytest.mark.parametrize("kind", ["moto", "dynamodb_local"])
def test_a_released_table_gains_the_index_in_place(request, kind):
    variables, dynamodb = request.getfixturevalue(f"{kind}_variables"), boto3.client("dynamodb")
    table = load_template()["Resources"]["ListingsRaw"]["Properties"]
    dynamodb.create_table(
        TableName=(name := variables["LISTINGS_TABLE"] + "-released"),
        BillingMode="PAY_PER_REQUEST",
        KeySchema=table["KeySchema"],
        AttributeDefinitions=table["AttributeDefinitions"][:2],
    )
    store = open_aws_store(variables | {"LISTINGS_TABLE": name})
    assert is_exact(store, versions := a_history(store))
    add_the_index(name)
    assert dynamodb.scan(TableName=name, IndexName=WRITTEN_INDEX)["Count"] == len(versions) + 1
    assert is_exact(store, versions)


def grown(store, sizes):
    """Yields a time at each size. Since then one listing is new, and one with a long history has changed."""
    for number in range(30):
        write(store, "old", minute(number))
    for round_, size in enumerate(sizes, start=1):
        store.listings.add([first_version(f"{round_}-{n}", minute(0)) for n in range(size)], Deadline())
        write(store, "old", at := minute(100 * round_))
        write(store, f"new-{round_}", at)
        yield at


def test_sqlite_takes_as_many_steps_among_many_listings(sqlite_store):
    connection, counts = sqlite_store.listings._database._connection, []
    for at in grown(sqlite_store, (100, 2000)):
        connection.set_progress_handler(partial((steps := []).append, None), 1)
        assert len(since(sqlite_store, at)) == 2
        connection.set_progress_handler(None, 1)
        counts.append(len(steps))
    assert counts[1] <= counts[0] * 1.1 < 500


@pytest.mark.integration
def test_dynamodb_reads_as_many_items_among_many_listings(dynamodb_local_store):
    read, counts = [], []

    def count(parsed, **_):
        read.append(parsed.get("ScannedCount", 0) + sum(map(len, parsed.get("Responses", {}).values())))

    client("dynamodb").meta.events.register("after-call.dynamodb", count)
    for at in grown(dynamodb_local_store, (100, 1000)):
        read.clear()
        assert len(since(dynamodb_local_store, at)) == 2
        counts.append(sum(read))
    assert counts == [5, 5]  # two entries, two heads, and the version before the change


def as_released(folder):
    with closing(sqlite3.connect(folder / "collector.sqlite")) as connection:
        connection.executescript(
            "DROP INDEX written; DROP INDEX history_written; DROP TABLE source_inventory; DROP TABLE entries; PRAGMA user_version = 2"
        )


@pytest.mark.parametrize("read_only", [False, True])
def test_a_released_folder_gains_the_index_unless_it_is_only_read(tmp_path, read_only):
    with closing(open_local_store(tmp_path)) as store:
        versions = a_history(store)
    as_released(tmp_path)
    with closing(open_local_store(tmp_path, read_only=read_only)) as store:
        assert is_exact(store, versions)
        indexes = store.listings._database.query("SELECT 1 FROM sqlite_master WHERE name LIKE '%written'")
    assert len(indexes) == (0 if read_only else 2)


def test_a_folder_that_the_reader_cannot_write_to_still_shows_later_writes(tmp_path, monkeypatch):
    """Root may write anywhere, so SQLite is made to fail as it does in such a folder."""

    def written(item_id):
        with closing(open_local_store(tmp_path)) as store:
            return write(store, item_id, minute(0))

    def cannot_write_there(name, **options):
        return connect(f"{name}/absent" if name.endswith("collector.sqlite") else name, **options)

    connect, first = sqlite3.connect, written("1")
    monkeypatch.setattr(sqlite3, "connect", cannot_write_there)
    with closing(open_local_store(tmp_path)) as reader:
        assert since(reader, minute(0)) == [first]
        with monkeypatch.context() as as_its_owner:
            as_its_owner.setattr(sqlite3, "connect", connect)
            second = written("2")
        assert since(reader, minute(0)) == [first, second]
