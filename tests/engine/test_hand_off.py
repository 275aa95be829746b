"""Tasks for the user's own consumers, where a task that is sent counts as the run."""

from datetime import timedelta
from itertools import pairwise

import pytest

from collector.collect.health.status import status_of
from collector.model.errors import StoreError
from collector.model.times import parse_duration
from tests.engine.test_ticks import START, go_to
from tests.support.queue import MemoryQueue

PAGE = {"connector": "page", "url": "https://example.com/flats"}


@pytest.fixture(params=[0, 900], ids=["kafka", "sqs"])
def queue(local, request):
    local.stop_the_clock(START)
    return MemoryQueue(local.now, request.param)


def hand_off(world, queue, times=1, seconds=30):
    for _ in range(times):
        summary = world.dispatch(queue, timedelta(seconds=30), hands_off=True)
        world.wait(seconds=seconds)
    return summary


def while_sending(queue, action):
    send = queue.send

    def send_once(tasks):
        queue.send = send
        action()
        return send(tasks)

    queue.send = send_once


def test_a_weekly_url_is_sent_once_a_week_and_is_completed_between(world):
    world.stop_the_clock(START)
    queue = MemoryQueue(world.now)
    world.define(**PAGE, every="1w")
    hand_off(world, queue, times=3, seconds=20 * 60)
    state = world.state()
    assert (state.status, state.last_status, state.last_run_at) == ("completed", "ok", START)
    assert status_of(world.store, world.store.sources.get("acme"), world.now()).health == "healthy"
    go_to(world, state.next_run_at)
    hand_off(world, queue, times=3, seconds=20 * 60)
    assert [(task.due_at, task.attempt) for task in queue.take_all()] == [(START, 1), (state.next_run_at, 1)]
    assert world.state().next_run_at == state.next_run_at + timedelta(weeks=1)


@pytest.mark.parametrize("every", ["30s", "1m", "5m", "7m"])
def test_each_slot_gets_one_task(local, queue, every):
    local.define(**PAGE, every=every)
    hand_off(local, queue, times=60)
    slots = [task.due_at for task in queue.take_all()][1:]
    assert {later - earlier for earlier, later in pairwise(slots)} == {parse_duration(every)}
    assert (
        local.state().next_run_at == slots[-1] + parse_duration(every) > local.now() - timedelta(seconds=30)
    )


def test_a_cron_months_ahead_is_not_taken_for_a_wrong_clock(local, queue):
    local.define(**PAGE, cron="0 9 1 1 *")
    hand_off(local, queue, times=5, seconds=3600)
    assert (len(queue.take_all()), local.state().next_run_at.year) == (1, START.year + 1)


def test_only_a_task_that_is_confirmed_counts(local, queue):
    local.define_all({name: {**PAGE, "every": "1w"} for name in ("taken", "refused")})
    queue.refuses = lambda task: task.url_id == "refused"
    assert hand_off(local, queue).outage.kind == "queue"
    assert (local.state("taken").status, local.state("refused").status) == ("completed", "pending")
    queue.refuses = lambda task: False
    hand_off(local, queue, times=5)
    assert [task.url_id for task in queue.take_all()] == ["taken", "refused"]


def test_a_task_that_could_not_be_recorded_is_sent_again(local, queue, monkeypatch):
    def fail(*_):
        raise StoreError("down")

    local.define(**PAGE, every="1w")
    while_sending(queue, lambda: monkeypatch.setattr(local.store.states, "swap", fail))
    with pytest.raises(StoreError):
        hand_off(local, queue)
    monkeypatch.undo()
    hand_off(local, queue, times=10)
    assert ([task.attempt for task in queue.take_all()], local.state().status) == ([1, 2], "completed")


def test_a_second_scheduler_does_not_send_it_too(local, queue):
    local.define(**PAGE, every="1w")
    while_sending(queue, lambda: hand_off(local, queue))
    hand_off(local, queue, times=5)
    assert len(queue.take_all()) == 1


def test_an_edit_during_the_send_gets_its_own_task(local, queue):
    local.define(**PAGE, every="1w")
    while_sending(queue, lambda: local.define(connector="page", url="https://example.com/new", every="1w"))
    hand_off(local, queue, times=2, seconds=1)
    assert [task.url for task in queue.take_all()] == [PAGE["url"], "https://example.com/new"]


def test_a_source_that_is_disabled_during_the_send_stays_so(local, queue):
    local.define(**PAGE)
    while_sending(queue, lambda: local.define(**PAGE, enabled=False))
    hand_off(local, queue)
    assert local.state().next_run_at is None


def test_a_source_with_a_mistake_fails_here_since_no_worker_will_say_so(local, queue):
    local.define(**PAGE, every="sometimes")
    assert [report.error.kind for report in hand_off(local, queue, seconds=1).sources] == ["config"]
    assert (hand_off(local, queue).sources, queue.waiting, local.state().status) == ([], [], "failed")
