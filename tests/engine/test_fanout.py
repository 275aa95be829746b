"""Tasks: sent, repeated, lost and refused."""

from datetime import timedelta
from itertools import pairwise

import pytest

from collector import SourceError
from collector.http.hosts import Pacer
from collector.model.errors import QueueError
from tests.engine.test_ticks import START, counted, go_to
from tests.support.queue import MemoryQueue


@pytest.fixture
def queue(either):
    either.stop_the_clock(START)
    return MemoryQueue(either.now)


@pytest.fixture
def unpaced(monkeypatch):
    """A worker's own pacing goes by the real clock."""
    monkeypatch.setattr(Pacer, "admits_run", lambda *_, within: True)


def test_a_task_runs_its_source_once_however_often_it_comes(either, queue):
    runs = counted(either, {"acme": {"url": "https://example.com/"}})
    assert either.state().status == "pending"
    assert [report.outcome for report in either.dispatch(queue).sources] == ["queued"]
    assert (either.state().status, either.dispatch(queue).sources, runs) == ("in_progress", [], [])
    (task,) = queue.take_all()
    assert (task.url_id, task.url, task.status, task.attempt) == (
        "acme",
        "https://example.com/",
        "pending",
        1,
    )
    assert (task.created_at, task.correlation_id) == (START, "tick-1")
    assert [report.outcome for report in either.work(task, task)] == ["ok"]
    assert (either.work(task), either.state().status) == ([], "completed")
    either.wait(days=1)
    assert (either.work(task), len(runs)) == ([], 1)


def test_a_repeat_does_nothing_while_the_first_is_running(either, queue):
    repeats = []
    counted(
        either, {"acme": {}}, lambda _: repeats.extend([*either.work(task), *either.dispatch(queue).sources])
    )
    either.dispatch(queue)
    (task,) = queue.take_all()
    either.work(task)
    assert ([report.reason for report in repeats], queue.waiting) == (["held by another runner"], [])


def test_a_lost_task_is_issued_again_with_backoff_and_a_slow_one_still_counts(either, queue):
    runs = counted(either, {"acme": {"every": "1d"}})
    for _ in range(33):
        either.dispatch(queue)
        either.wait(minutes=1)
    tasks = queue.take_all()
    assert [((task.created_at - START).seconds // 60, task.attempt) for task in tasks] == [
        (0, 1), (1, 2), (3, 3), (7, 4), (15, 5), (31, 6)
    ]  # fmt: skip
    assert ([len(either.work(task)) for task in tasks], len(runs)) == ([1, 0, 0, 0, 0, 0], 1)
    assert (either.state().task.due_at, either.state().task.reissues) == (None, 0)


def test_a_source_whose_tasks_nobody_takes_becomes_overdue(either, queue):
    counted(either, {"acme": {"every": "30s"}})
    for _ in range(20):
        either.dispatch(queue)
        either.wait(minutes=1)
    assert (either.status().health, len(queue.waiting) < 20) == ("overdue", True)


def test_a_failed_run_gets_a_new_task_with_the_next_attempt(either, queue):
    def fails(context):
        raise SourceError("down")

    counted(either, {"acme": {"every": "1d"}}, fails)
    either.dispatch(queue)
    either.work(*queue.take_all())
    assert either.state().status == "failed"
    either.wait(minutes=1)
    either.dispatch(queue)
    assert [task.attempt for task in queue.take_all()] == [2]


@pytest.mark.parametrize("all_fail", [False, True])
def test_a_failed_send_leaves_the_source_due(either, queue, monkeypatch, all_fail):
    def is_down(tasks):
        raise QueueError("refused")

    counted(either, {"a": {}, "b": {}})
    queue.refuses = lambda task: task.url_id == "a"
    with monkeypatch.context() as patch:
        if all_fail:
            patch.setattr(queue, "send", is_down)
        summary = either.dispatch(queue)
    assert (summary.outage.kind, summary.outage.message, either.state("a").status) == (
        "queue",
        "refused",
        "pending",
    )
    queue.refuses = lambda task: False
    either.dispatch(queue)
    assert sorted((task.url_id, task.attempt) for task in queue.take_all()) == [("a", 1), ("b", 1)]


def test_a_task_for_a_source_that_has_been_disabled_does_nothing(either, queue):
    runs = counted(either, {"acme": {}})
    either.dispatch(queue)
    either.define(connector="scripted", enabled=False)
    assert ([report.reason for report in either.work(*queue.take_all())], runs) == (["disabled"], [])
    assert (either.state().status, either.state().task.due_at) == ("pending", None)


def test_a_30s_source_runs_twice_a_minute_on_a_tick_of_one(either, queue):
    runs = counted(either, {"acme": {"every": "30s"}})
    for minute in range(5):
        go_to(either, START + timedelta(minutes=minute))
        either.dispatch(queue)
        for at, task in list(queue.waiting):
            if at < START + timedelta(minutes=minute + 1):
                queue.waiting.remove((at, task))
                go_to(either, task.not_before)
                either.work(task)
    assert {(later - earlier).seconds for (_, earlier), (_, later) in pairwise(runs[1:])} == {30}
    assert len(runs) >= 10


def test_tasks_for_one_host_are_spread_across_batches_and_ticks(local, unpaced):
    local.stop_the_clock(START)
    queue = MemoryQueue(local.now)
    sources = {
        f"s{n}": {"url": f"https://busy.example/{n}", "rate": "1/s", "every": "1w"} for n in range(260)
    }
    counted(local, sources | {"other": {"url": "https://other.example/", "rate": "1/s", "every": "1w"}})
    assert "rate is used up" in local.dispatch(queue).sources[-1].reason
    for _ in range(3):
        local.wait(seconds=55)
        local.work(*(task for at, task in queue.waiting if at <= local.now() - timedelta(seconds=1)))
        local.dispatch(queue)
    tasks = queue.take_all()
    starts = [task.not_before for task in tasks if task.url_id != "other"]
    assert min(later - earlier for earlier, later in pairwise(starts)) == timedelta(seconds=1)
    assert {task.url_id for task in tasks} == {*sources, "other"}
    assert next(task.not_before for task in tasks if task.url_id == "other") == START


def test_a_queue_with_no_delays_gets_only_what_is_due(local, unpaced):
    local.stop_the_clock(START)
    queue = MemoryQueue(local.now, longest_delay_seconds=0)
    runs = counted(local, {"acme": {"every": "30s", "url": "https://example.com", "rate": "1/s"}})
    for _ in range(10):
        local.dispatch(queue, timedelta(seconds=30))
        local.work(*queue.take_all()) if queue.waiting else None
        local.wait(seconds=30)
    assert len(runs) >= 9


def at_one_host(world, count, every, rate="1/s"):
    """The runs make no request, so nothing but the booking spaces them."""
    world.stop_the_clock(START)
    counted(
        world, {f"s{n}": {"url": "https://busy.example", "rate": rate, "every": every} for n in range(count)}
    )
    return MemoryQueue(world.now)


def test_no_turn_goes_to_a_slot_that_a_late_start_covers(local):
    queue = at_one_host(local, 60, "30s")
    local.dispatch(queue)
    starts = {}
    for task in queue.take_all():
        assert task.due_at > starts.get(task.url_id, START - timedelta(days=1))
        starts[task.url_id] = task.not_before


def test_turns_are_given_back_when_the_queue_is_down(local):
    queue = at_one_host(local, 300, "1w")
    queue.refuses = lambda task: True
    assert all(local.dispatch(queue).outage for _ in range(4))
    queue.refuses = lambda task: False
    local.dispatch(queue)
    assert queue.take_all()[0].not_before == START


@pytest.mark.parametrize(("longest_delay", "sent"), [(900, 151), (0, 61)])
def test_a_booked_hosts_backlog_is_neither_sent_nor_read_again(local, monkeypatch, longest_delay, sent):
    queue, reads, get = at_one_host(local, 500, "1w"), [], local.store.sources.get
    queue.longest_delay_seconds = longest_delay
    local.dispatch(queue)
    monkeypatch.setattr(local.store.sources, "get", lambda name: reads.append(name) or get(name))
    local.dispatch(queue)
    assert (len(queue.waiting), len(reads) <= 200) == (sent, True)
