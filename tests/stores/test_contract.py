"""What every store must do."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.model.source import Source
from collector.model.state import FailureStreak, Progress, SourceState

NOW = datetime(2026, 3, 1, 12, 0, 0, 123000, tzinfo=UTC)


def listing(item_id, raw=b"{}", **fields):
    values = {"source_id": "acme", "url": None, "event_id": f"event-{random.random()}", **fields}
    return Listing(
        source_item_id=item_id,
        media_type="application/json",
        raw=raw,
        first_seen_at=NOW,
        at=NOW,
        backfill=True,
        epoch=3,
        **values,
    )


def add(store, *listings):
    return store.listings.add(listings, Deadline())


def test_sources_come_back_as_they_were_put(store):
    second = Source(id="b", connector="json", options={"params": {"ratio": 1.5, "": "é"}})
    first = Source(id="a", connector="json", enabled=False, options={})
    store.sources.put(replace(second, options={}))
    store.sources.put(second)
    store.sources.put(first)
    assert store.sources.all() == [first, second]
    assert store.sources.get("b") == second
    assert store.sources.get("c") is None


def test_state_comes_back_whole(store):
    state = SourceState(
        id="acme",
        revision="1",
        applied="digest",
        next_run_at=NOW,
        hold_until=NOW,
        lease_token="token",
        lease_until=NOW,
        epoch=2,
        cursor="",
        scope="scope",
        page_digest="page",
        open_pass="full",
        last_full_at=NOW,
        status="failed",
        last_status="error",
        last_error="naïve",
        error_kind="shape",
        last_run_at=NOW,
        streak=FailureStreak(runs=1),
        stalls=2,
        progress=Progress(reach=30, disorder=-2),
    )
    assert store.states.get("acme") is None
    assert store.states.swap("", state)
    assert store.states.get("acme") == state
    assert store.states.all() == [state]


def test_a_swap_needs_the_stored_revision(store):
    first, second = (SourceState(id="acme", revision=revision) for revision in "12")
    assert not store.states.swap("0", first)
    assert store.states.swap("", first)
    assert not store.states.swap("", second)
    assert not store.states.swap("0", second)
    assert store.states.get("acme") == first
    assert store.states.swap("1", second)


def test_a_swap_that_succeeded_can_be_repeated(store):
    for old, new in (("", "1"), ("1", "2")):
        assert store.states.swap(old, SourceState(id="acme", revision=new))
        assert store.states.swap(old, SourceState(id="acme", revision=new))


def test_the_schedule_is_soonest_first_and_leaves_out_the_disabled(store, monkeypatch):
    monkeypatch.setattr("collector.stores.local.sources._SLOT_BATCH", 3)
    monkeypatch.setattr("collector.stores.aws.sources._SLOT_BATCH", 3)
    slots = [(NOW + timedelta(milliseconds=877 * n), f"s{n * 7 % 20}") for n in range(20)]
    for due, source_id in reversed(slots):
        store.states.swap("", SourceState(id=source_id, revision="1", next_run_at=due))
    store.states.swap("1", SourceState(id=slots[0][1], revision="2"))
    assert list(store.states.schedule()) == slots[1:]


def test_a_living_runners_lease_is_not_orphaned(store):
    token = store.states.new_lease_token()
    assert token != store.states.new_lease_token()
    assert not store.states.is_orphaned(token)


def test_a_known_id_keeps_its_first_record(store):
    first = listing("1", b'{"v":1}', url="https://example.com/1")
    assert add(store, first) == (1, 0)
    assert add(store, listing("1", b'{"v":2}'), listing("2")) == (1, 1)
    assert next(store.listings.scan("acme")) == first


def test_known_ids_can_be_looked_up(store):
    add(store, listing("1"), listing("#2"), listing("3", source_id="other"))
    assert store.listings.known("acme", ["#2", *map(str, range(150))], Deadline()) == {"1", "#2"}


def test_sources_do_not_share_ids(store):
    add(store, listing("1"))
    assert not store.listings.has_any("acm")
    assert add(store, listing("1", source_id="other")) == (1, 0)
    assert store.listings.has_any("acme")
    assert len(list(store.listings.scan("acme"))) == 1


def test_any_id_is_stored_exactly_and_collides_with_no_other(store):
    long = "x" * 3000
    odd = [
        long,
        long + "y",
        item_key(long),
        "#v#1",
        "é" * 512,
        "é" * 513,
        "\ud800",
        "a\0b",
        "a",
        " a",
        "😀" * 16_000,
    ]
    assert add(store, *map(listing, odd)) == (len(odd), 0)
    assert add(store, *map(listing, odd)) == (0, len(odd))
    assert sorted(item.source_item_id for item in store.listings.scan("acme")) == sorted(odd)


@pytest.mark.parametrize("size", [0, 1, 279_000, 2_000_000])
def test_a_payload_of_any_size_comes_back_exactly(store, size):
    stored = listing(
        "😀" * 16_000,
        random.Random(size).randbytes(size),
        url="😀" * 8000,
        fields=random.Random(0).randbytes(size // 15),
    )
    add(store, stored)
    assert list(store.listings.scan("acme")) == [stored]


def test_a_page_larger_than_any_batch_is_stored_whole(store, request):
    # moto is slow, and has the same batches as DynamoDB Local, which takes the full size.
    half = 105 if request.node.callspec.id == "moto" else 525
    names = [f"{n:04}" for n in range(half * 2)]
    assert add(store, *map(listing, names[::2])) == (half, 0)
    assert add(store, *map(listing, names)) == (half, half)
    assert [item.source_item_id for item in store.listings.scan("acme")] == names


def test_nothing_is_written_after_the_deadline(store):
    assert store.listings.add([listing("1")], Deadline(0)) == (0, 0)
    assert not store.listings.has_any("acme")


def test_the_archive_keeps_the_latest_file(store):
    assert store.archive.get("notes/a.txt") is None
    store.archive.put("notes/a.txt", b"one")
    store.archive.put("notes/a.txt", b"\x00two")
    assert store.archive.get("notes/a.txt") == b"\x00two"


def test_a_folder_of_the_archive_can_be_cleared(store):
    for key in ("a/b/1", "a/b/c/2", "a/bc/3"):
        store.archive.put(key, b"x")
    store.archive.clear("a/b")
    store.archive.clear("a/absent")
    assert [store.archive.get(key) for key in ("a/b/1", "a/b/c/2", "a/bc/3")] == [None, None, b"x"]


@pytest.mark.parametrize(
    "key", ["../x/y", "a/../../b", "/a/b", "collector.sqlite", "a//b", ".runners/x", "a\\b/c"]
)
def test_the_archive_refuses_a_key_that_leaves_it(store, key):
    with pytest.raises(ValueError, match="not an archive key"):
        store.archive.put(key, b"")


def test_entries_are_read_by_key_and_by_prefix(store):
    many = {f"waiting/a/{number:04}": b"%d" % number for number in range(120)}
    store.entries.put(many | {"waiting/ab/1": b"other", "ended/a/0001": b"elsewhere"})
    store.entries.put({"waiting/a/0001": b"again"})
    store.entries.delete(["waiting/a/0000", "waiting/a/absent"])
    wanted = {key: b"again" if key.endswith("0001") else value for key, value in list(many.items())[1:]}
    assert list(store.entries.scan("waiting/a/")) == list(wanted.items())
    assert [key for key, _ in store.entries.scan("waiting/a/", "waiting/a/0118")] == ["waiting/a/0119"]
    assert store.entries.get(list(many)) == wanted


def test_an_entry_is_swapped_only_from_what_was_seen_and_a_repeat_succeeds(store):
    swaps = [(b"1", b"2"), (None, b"1"), (None, b"1"), (None, b"2"), (b"1", b"2"), (b"1", b"2"), (b"1", b"3")]
    outcomes = [store.entries.swap("marks/a/1", seen, value) for seen, value in swaps]
    assert outcomes == [False, True, True, False, True, True, False]
    assert store.entries.get(["marks/a/1"]) == {"marks/a/1": b"2"}
