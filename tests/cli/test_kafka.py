"""The daemons and their queue on librdkafka's mock cluster."""

import json
import threading
from contextlib import closing

import pytest

from collector.model.errors import QueueError
from collector.model.task import Task
from collector.model.times import utc_now
from collector.schedule.queues import kafka as kafka_module
from collector.schedule.queues.kafka import KafkaQueue, settings_from
from tests.support.daemons import PAGES, Daemon, are_all_completed, list_pages
from tests.support.kafka import MockCluster
from tests.support.shell import wait_for


@pytest.fixture
def kafka(monkeypatch):
    with closing(MockCluster()) as cluster:
        monkeypatch.setenv("KAFKA_BROKERS", cluster.address)
        monkeypatch.setenv("COLLECTOR_QUEUE", "kafka")
        yield cluster


def errors(lines):
    return [line for line in lines if line["level"] == "ERROR"]


@pytest.mark.integration
def test_tasks_pass_between_processes_and_offsets_follow_the_work(shell, site, kafka):
    urls, go_on = list_pages(shell, site), threading.Event()
    site.serve("/0", lambda request: go_on.wait(60) and b"<html>slow")
    kafka.produce(b"not a task")
    scheduler, worker = Daemon(shell, "scheduler"), Daemon(shell, "worker")
    wait_for(lambda: len(worker.logged("Source ran")) == PAGES - 1 and kafka.committed())
    assert kafka.committed() <= PAGES
    go_on.set()
    wait_for(lambda: kafka.committed() == PAGES + 1)
    assert [line["message"] for line in errors(scheduler.stop() + worker.stop())] == ["Message refused"]
    (queued,) = scheduler.logged("Sources queued")
    assert [line["correlation_id"] for line in worker.logged("Source ran")] == [queued["run_id"]] * PAGES
    tasks = {each.key().decode(): json.loads(each.value()) for each in kafka.messages() if each.key()}
    assert {task["url"] for key, task in tasks.items() if task["url_id"] == key} == set(urls)


def test_a_missing_topic_is_one_line_an_attempt_and_fails_check(shell, site, kafka):
    list_pages(shell, site)
    scheduler = Daemon(shell, "scheduler", "--hand-off", "--topic", "flats")
    first = scheduler.wait_for("Waiting out a failure")
    assert ("has no topic flats" in first["error"], first["source_count"]) == (True, PAGES)
    status, health = scheduler.get()
    assert (status, health["queue"]["ok"], health["last_tick"]["status"]) == (503, False, "failed")
    assert {entry["status"] for entry in shell("status", "--json").json} <= {"pending", "in_progress"}
    result = shell("check", "--topic", "flats")
    assert (result.code, "has no topic flats" in result.out) == (1, True)
    kafka.create("flats")
    assert (shell("check", "--topic", "flats").code, shell("check").code) == (0, 1)
    scheduler.wait_for_health(200)
    assert {line["message"] for line in errors(scheduler.stop())} == {"Waiting out a failure"}
    assert len(scheduler.logged("Tick finished")) == 1
    assert (len(kafka.messages("flats")), are_all_completed(shell)) == (PAGES, True)


@pytest.mark.integration
def test_a_worker_keeps_to_its_topic_and_group_and_names_them_for_a_foreign_task(shell, site, kafka):
    list_pages(shell, site)
    names = "--topic", "flats", "--group", "flat-workers"
    foreign = Task(id="1", url_id="theirs", created_at=utc_now()).dump()
    kafka.produce(foreign)
    kafka.produce(foreign, "flats")
    scheduler, worker = Daemon(shell, "scheduler", *names), Daemon(shell, "worker", *names)
    wait_for(lambda: kafka.committed("flats", "flat-workers") == PAGES + 1)
    (line,) = errors(scheduler.stop() + worker.stop())
    assert (line["source_id"], are_all_completed(shell), kafka.committed()) == ("theirs", True, 0)
    assert all(word in line["error"] for word in names)


@pytest.mark.integration
def test_both_daemons_stop_in_time_when_the_broker_is_frozen(shell, site, kafka):
    list_pages(shell, site)
    go_on = threading.Event()
    site.serve("/0", lambda request: go_on.wait(60) and b"<html>slow")
    kafka.create()
    scheduler, worker = Daemon(shell, "scheduler", "--interval", "0.2"), Daemon(shell, "worker")
    worker.wait_for("Source ran", PAGES - 1)
    kafka.freeze()
    go_on.set()  # so that the worker has an offset to commit
    worker.wait_for("Source ran", PAGES)
    list_pages(shell, site, PAGES + 1)  # and the scheduler a task to send
    for daemon in (worker, scheduler):
        status, health = daemon.get()
        assert (status, health["queue"]["ok"], health["store"]["ok"]) == (503, False, True)
    for daemon in (worker, scheduler):
        assert daemon.stop()[-1]["level"] == "INFO"  # and so was not cut off


@pytest.mark.integration
def test_both_daemons_report_a_frozen_broker_and_go_on_when_it_thaws(shell, site, kafka):
    list_pages(shell, site)
    kafka.create()
    daemons = [Daemon(shell, "scheduler", "--interval", "0.2"), Daemon(shell, "worker")]
    wait_for(lambda: kafka.committed() == PAGES)
    kafka.freeze()
    list_pages(shell, site, 2 * PAGES)
    for daemon in daemons:
        assert kafka.address in daemon.wait_for("Waiting out a failure")["error"]
    kafka.thaw()
    daemons[1].wait_for("Source ran", 2 * PAGES)
    for daemon in daemons:
        daemon.wait_for_health(200)
        assert {line["message"] for line in errors(daemon.stop())} == {"Waiting out a failure"}
        assert "brokers are down" not in str(daemon.logged())


@pytest.mark.integration
def test_each_attempt_at_a_dead_broker_fails_and_names_the_cause(kafka, monkeypatch):
    kafka.produce(b"")
    with closing(KafkaQueue(kafka.settings)) as queue:
        wait_for(lambda: queue.receive(1, 1))
        monkeypatch.setattr(kafka_module, "_PATIENCE_SECONDS", 2)
        kafka.close()
        with pytest.raises(QueueError, match="Connection refused"):
            wait_for(lambda: queue.receive(1, 1))
        with pytest.raises(QueueError, match="Connection refused"):
            queue.receive(1, 1)


@pytest.mark.integration
def test_a_consumer_with_no_room_takes_part_in_rebalances_and_loses_nothing(kafka):
    """The mock does not wait for a member, as a broker does, so this looks at what the member itself does."""
    for partition in range(4):
        for number in range(3):
            kafka.produce(b"%d-%d" % (partition, number), partition=partition)
    with closing(KafkaQueue(kafka.settings)) as full, closing(KafkaQueue(kafka.settings)) as idle:
        wait_for(lambda: full.receive(1, 1))
        taken_over = []

        def have_shared():
            assert full.receive(0, 0) == []
            taken_over.extend(idle.receive(12, 1))
            return len(full._consumer.assignment()) == 2 and len(taken_over) == 6

        wait_for(have_shared)
        kept = []
        wait_for(lambda: kept.extend(full.receive(12, 1)) or len(kept) == 6)
        assert len({delivery.body for delivery in kept + taken_over}) == 12
        # Those that were taken from it while they were paused must work when they come back.
        idle.close()
        del idle._consumer
        regained = set()
        wait_for(lambda: regained.update(each.body for each in full.receive(12, 1)) or len(regained) == 12)


def test_the_tls_and_sasl_settings_and_their_secrets():
    variables = {
        "KAFKA_BROKERS": "a:9093",
        "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "KAFKA_SASL_MECHANISM": "PLAIN",
        "KAFKA_SASL_PASSWORD": "env:X",
        "KAFKA_SSL_CA_LOCATION": "ca.pem",
    }
    assert settings_from(variables, lambda value: value.replace("env:X", "secret")) == {
        "bootstrap.servers": "a:9093",
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.password": "secret",
        "ssl.ca.location": "ca.pem",
    }
