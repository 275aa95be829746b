"""One runner for each source. A connector stands in for the moment at which the other runner comes."""

from datetime import timedelta

from msgspec.structs import replace

from collector import Candidate, Page
from collector.state.rows import update
from tests.engine.test_runs import page


def test_a_held_source_is_skipped_and_is_no_failure(world):
    seen = []

    def fetch_new(cursor, context):
        seen.append(world.tick(force=True))
        yield page(1)

    world.script(fetch_new)
    assert world.run().outcome == "ok"
    (rival,) = seen
    assert (rival.status, rival.sources[0].reason) == ("success", "held by another runner")


def test_the_lease_lapses_soon_after_the_deadline_and_within_15_minutes(world):
    left = []

    def fetch_new(cursor, context):
        left.append(world.state().lease_until - world.now())
        return []

    world.script(fetch_new)
    world.run(seconds=60), world.run()
    assert timedelta(seconds=55) < left[0] <= timedelta(seconds=62)
    assert timedelta(minutes=14) < left[1] <= timedelta(minutes=15)


def test_each_cursor_renews_the_lease(world):
    rivals = []

    def fetch_new(cursor, context):
        for number in range(3):
            world.wait(minutes=10)
            rivals.append(world.run().outcome)
            yield page(number, cursor=str(number))

    world.script(fetch_new)
    assert world.run().outcome == "ok"
    assert rivals == ["skipped"] * 3


def test_a_runner_that_wakes_after_its_lease_overwrites_nothing(world):
    def fetch_new(cursor, context):
        is_late = world.state().epoch == 1
        if is_late:
            world.wait(minutes=16)
            assert world.run().outcome == "ok"
        name = "late" if is_late else "successor"
        yield Page(candidates=[Candidate(id=1, raw=name)], cursor=name)

    world.script(fetch_new)
    report = world.run()
    assert (report.outcome, report.new) == ("unfinished", 0)
    assert (world.state().cursor, world.state().status, world.state().epoch) == ("successor", "completed", 2)
    assert [(listing.raw, listing.epoch) for listing in world.listings()] == [(b"successor", 2)]


def test_a_reset_during_a_run_is_not_undone(world):
    def fetch_new(cursor, context):
        yield page(1, cursor="1")
        world.reset()
        yield page(2, cursor="2")

    world.script(fetch_new)
    assert world.run().outcome == "unfinished"
    assert (world.state().cursor, world.state().lease_token) == (None, None)


def test_a_source_disabled_during_its_run_stays_disabled(world):
    def fetch_new(cursor, context):
        world.script(fetch_new, enabled=False)
        yield page(1, cursor="1")

    world.script(fetch_new)
    assert world.run().outcome == "ok"
    assert (world.state().cursor, world.state().next_run_at) == ("1", None)
    assert not world.tick().has_enabled_sources


def test_a_source_edited_during_its_run_is_due_again_with_no_cursor(world):
    given = []

    def fetch_new(cursor, context):
        given.append(cursor)
        world.script(fetch_new, url="https://new.example")
        yield page(1, cursor="1")

    world.script(fetch_new, url="https://old.example")
    world.tick(), world.tick(), world.tick()
    assert given == [None, None]


def test_runs_that_keep_dying_become_an_error_and_are_tried_again(world):
    def die(state):
        return replace(state, lease_token=world.store.states.new_lease_token(), lease_until=world.now())

    world.script(lambda cursor, context: [page(1)])
    update(world.store.states, world.state(), lambda state: die(replace(state, stalls=2)))
    assert world.run().error.kind == "stalled"
    assert world.run().outcome == "ok"
    update(world.store.states, world.state(), die)
    assert world.run().outcome == "ok"
