"""The daemons' loops and their health check, in this process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from collector import Page
from collector.model.errors import StoreError
from collector.model.task import Task
from collector.runtime.budget import Stop
from collector.schedule.daemons import health, heartbeat
from collector.schedule.daemons.health import HealthCheck
from collector.schedule.daemons.heartbeat import Heartbeat
from collector.schedule.daemons.scheduler import Scheduler, Timing
from collector.schedule.daemons.worker import Worker
from collector.schedule.queues.protocols import Delivery
from collector.schedule.tick import WORKERS
from tests.support.shell import wait_for
from tests.support.world import SCRIPTS


class Log(list):
    def info(self, message, **fields):
        self.append(message)

    warning = error = info


class ListQueue:
    advice_on_sharing = ""

    def __init__(self, world, source_ids):
        tasks = (Task(id=name, url_id=name, created_at=world.now()) for name in source_ids)
        self._waiting = [Delivery(task.dump(), task.id) for task in tasks]
        self.asked_for, self.acknowledged = [], []

    def receive(self, most, wait_seconds):
        self.asked_for.append(most)
        taken, self._waiting = self._waiting[:most], self._waiting[most:]
        threading.Event().wait(0.01)
        return taken

    def acknowledge(self, deliveries):
        self.acknowledged += deliveries


class Rig:
    def __init__(self):
        self.stop, self.log = Stop(), Log()
        self.heartbeat = Heartbeat(self.log, self.stop)

    @contextmanager
    def running(self, loop, *arguments):
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(loop(*arguments, self.stop, self.log, self.heartbeat).run)
            try:
                yield
            finally:
                self.stop.asked.cancel()
            ended.result()


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture
def long_backoff(monkeypatch):
    monkeypatch.setattr(heartbeat, "FIRST_WAIT_SECONDS", 60)


def define(world, count, each_run=lambda: None):
    def fetch_new(cursor, context):
        each_run()
        yield Page(cursor=None, last=True)

    names = [f"s{number}" for number in range(count)]
    SCRIPTS.update(dict.fromkeys(names, fetch_new))
    world.define_all({name: {"connector": "scripted"} for name in names})
    return names


def break_writes(world, monkeypatch):
    refused = []

    def swap(revision, state):
        refused.append(state.id)
        raise StoreError("down")

    monkeypatch.setattr(world.store.states, "swap", swap)
    return refused


def test_a_worker_with_no_room_keeps_polling(local, rig):
    go_on = threading.Event()
    queue = ListQueue(local, define(local, WORKERS + 1, lambda: go_on.wait(60)))
    with rig.running(Worker, local.runtime, queue, 300):
        wait_for(lambda: len(queue.asked_for) > 1)
        assert queue.asked_for[:2] == [WORKERS, 0]
        go_on.set()
        wait_for(lambda: len(queue.acknowledged) == WORKERS + 1)


def test_a_workers_tasks_share_one_line_for_an_outage(local, rig, monkeypatch, long_backoff):
    queue = ListQueue(local, define(local, 8))
    refused = break_writes(local, monkeypatch)
    with rig.running(Worker, local.runtime, queue, 300):
        wait_for(lambda: len(set(refused)) == 8 and rig.log)
        assert rig.heartbeat.trouble == "waiting out a failure: down"
    assert (rig.log, queue.acknowledged) == (["Waiting out a failure"], [])


def test_a_ticks_sources_share_one_line_for_an_outage(local, rig, monkeypatch, long_backoff):
    define(local, WORKERS + 8)
    break_writes(local, monkeypatch)
    with rig.running(Scheduler, lambda _, after_each: local.tick(after_each=after_each), Timing(60, 60, 1)):
        wait_for(lambda: rig.log)
    assert (rig.log, rig.heartbeat.last_tick["status"]) == (["Waiting out a failure"], "failed")


def test_a_loop_is_unhealthy_while_it_starts_is_stuck_or_stops(local, rig, monkeypatch):
    check, go_on = HealthCheck(rig.heartbeat, lambda: "fine", None), threading.Event()
    assert check.report()["loop"] == {"ok": False, "detail": "starting"}
    with rig.running(Scheduler, lambda *_: go_on.wait(60) and local.tick(), Timing(60, 0.01, 1)):
        wait_for(lambda: check.report()["ok"])
        monkeypatch.setattr(heartbeat, "_LONGEST_SILENCE_SECONDS", 0.2)
        wait_for(lambda: "stuck" in check.report()["loop"]["detail"])
        go_on.set()
        wait_for(lambda: check.report()["ok"])
    assert (check.report()["ok"], check.report()["loop"]["detail"]) == (False, "stopping")


def test_a_check_that_hangs_fails_and_is_not_started_again(rig, monkeypatch):
    monkeypatch.setattr(health, "_PATIENCE_SECONDS", 0.05)
    calls, go_on = [], threading.Event()
    check = HealthCheck(rig.heartbeat, lambda: "fine", lambda: calls.append(1) or go_on.wait(60))
    assert [check.report()["queue"]["ok"] for _ in range(3)] == [False] * 3
    wait_for(lambda: calls == [1])
    go_on.set()
    wait_for(lambda: check.report()["queue"]["ok"])
