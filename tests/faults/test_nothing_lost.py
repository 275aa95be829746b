"""`make soak` runs 10,000 schedules. A failure names its seed."""

import itertools

import pytest

from collector.collect.listings import inventory
from collector.collect.listings.write import Writer
from collector.collect.recorder import Recorder
from collector.collect.removals import sweep
from collector.connectors import replies
from collector.connectors.paged import file_reader
from collector.state.lease import Lease
from collector.state.rows import update
from collector.state.transitions import Checkpoint
from collector.stores.aws import listings
from tests.faults.stores import FAULTS
from tests.faults.story import KINDS, SOAK, Story, go_through

# A schedule takes some twenty times as long on DynamoDB, so a soak gives it one in twenty.
SEEDS = {"sqlite": SOAK - SOAK // 20 or 84, "dynamodb_local": SOAK // 20 or 16}
PARTS = 4


@pytest.fixture
def story(request, new_store, site, monkeypatch):
    monkeypatch.setattr(listings, "WRITES_AT_ONCE", 1)  # so that a seed settles the order of calls
    monkeypatch.setattr(file_reader, "PAGE_ROWS", 5)
    monkeypatch.setattr(file_reader, "_LONGEST_INLINE_STATE", 0)  # so that a pass has working files
    monkeypatch.setattr(inventory, "_LOOKUPS_TO_A_KILOBYTE", 0)  # so that a few listings get an inventory

    def begin(store, seed, kind=None):
        if store == "sqlite":  # a new one, since adding a source reads the state of all the others
            return Story(*new_store(store), site, seed, kind)
        variables = request.getfixturevalue(f"{store}_variables")
        return Story(request.getfixturevalue(f"{store}_store"), variables, site, seed, kind)

    return begin


@pytest.mark.sweep(every=PARTS)
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("store", ["sqlite", pytest.param("dynamodb_local", marks=pytest.mark.integration)])
def test_seeded_schedules(story, store, part):
    go_through(story, store, range(part, SEEDS[store], PARTS))


@pytest.mark.parametrize(
    ("store", "fault", "kind"),
    [
        *itertools.product(["sqlite"], FAULTS, [*KINDS, "a streamed table"]),
        # A crash after one request is a crash before the next.
        *itertools.product(["dynamodb_local"], ["crash after"], KINDS),
    ],
)
@pytest.mark.integration
def test_a_fault_at_every_call(story, store, fault, kind):
    for at in itertools.count():
        schedule = story(store, 0, kind)
        schedule.run()
        schedule.remove()
        schedule.run()
        schedule.add(), schedule.edit(), schedule.relist() if at % 2 else schedule.remove()
        if not schedule.run(fault, at):
            break
        schedule.settle()
    assert at >= 8


def saves_the_cursor_first(patch):
    write = Writer.write

    def after_saving(self, page, dead_fields):
        self._recorder.save_cursor(Checkpoint(page.cursor, seen=self._recorder.state.seen))
        return write(self, page, dead_fields)

    patch.setattr(Writer, "write", after_saving)


def has_no_fence(patch):
    def unfenced(self, change):
        self.state = update(self._states, self.state, change)

    patch.setattr(Lease, "_fenced", unfenced)


def has_no_fence_for_versions(patch):
    patch.setattr(Recorder, "unsettle", lambda self: None)


def believes_a_cut_table(patch):
    patch.setattr(file_reader.FileReader, "_judge_the_ending", lambda *_: None)
    patch.setattr(file_reader, "withhold_if_cut", lambda *_: None)


def believes_a_stale_reply(patch):
    patch.setattr(replies, "stale_warning", lambda *_: None)


def believes_half_a_reply(patch):
    patch.setattr(sweep, "_passes_needed", lambda *_, has_several_pages: 1)


@pytest.mark.parametrize("flaw", [believes_a_cut_table, believes_a_stale_reply, believes_half_a_reply])
@pytest.mark.integration
def test_the_schedules_catch_a_false_event_from_an_engine_that(story, monkeypatch, flaw):
    flaw(monkeypatch)
    with pytest.raises(AssertionError, match=r"seed \d+: a false event"):
        go_through(story, "sqlite", range(1000))


@pytest.mark.parametrize("flaw", [saves_the_cursor_first, has_no_fence, has_no_fence_for_versions])
@pytest.mark.integration
def test_the_schedules_catch_an_engine_that(story, monkeypatch, flaw):
    flaw(monkeypatch)
    with pytest.raises(AssertionError, match=r"seed \d+: (the store has|a late runner|a false event)"):
        go_through(story, "sqlite", range(1000))
