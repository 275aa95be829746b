"""scheduler, worker and check, the daemons in processes of their own."""

import json
import secrets
import threading

import boto3
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from collector.queues.kafka import TOPIC, settings_from
from tests.support.api import Api, rows
from tests.support.aws import aws_error
from tests.support.shell import wait_for

PAGES = 6


def stop(shell, *processes):
    """Returns their log lines."""
    for process in processes:
        process.terminate()
    results = [shell.finish(process) for process in processes]
    assert [(result.code, result.out) for result in results] == [(0, "")] * len(processes)
    return [json.loads(line) for result in results for line in result.err.splitlines()]


def list_pages(shell, site):
    urls = [site.serve(f"/{number}", b"<html>%d" % number) for number in range(PAGES)]
    (shell.folder / "urls.txt").write_text("\n".join(urls))
    (shell.folder / "sources.toml").write_text(
        '[[url_lists]]\nfile = "urls.txt"\nevery = "1w"\nrate = "100/s"\nallow_private = ["127.0.0.1"]'
    )
    assert shell("apply").code == 0
    return urls


def are_all_completed(shell):
    return {entry["status"] for entry in shell("status", "--json").json} == {"completed"}


@pytest.fixture
def sqs_queue(moto):
    name = secrets.token_hex(8)
    boto3.client("sqs").create_queue(QueueName=name)
    return f"sqs:{name}"


@pytest.fixture
def kafka(monkeypatch):
    """librdkafka's mock cluster lives in this producer, and makes a topic when it is first used."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = owner.list_topics(timeout=10).brokers.values()
    monkeypatch.setenv("KAFKA_BROKERS", f"{broker.host}:{broker.port}")
    yield owner
    owner.close()


def test_a_row_of_a_list_goes_by_its_url(shell, site):
    url = list_pages(shell, site)[0]
    assert shell("preview", url).code == 0
    assert shell("run", url, "--json").json["totals"]["new"] == 1
    assert (url in shell("status").out, shell("export", url).lines[0]["raw"]) == (True, "<html>0")
    assert shell("purge", url, "--yes", "--json").json["erased"] == 1


def test_apply_warns_that_30s_sources_run_once_a_tick(anywhere):
    anywhere.configure(acme={"url": "https://example.com", "id": "id", "every": "30s"})
    assert "will run once a tick" in anywhere("apply").err


def test_the_scheduler_follows_the_file_and_outlives_a_mistake_in_it(shell, site):
    list_pages(shell, site)
    scheduler = shell.start("scheduler", "--interval", "0.1")
    wait_for(lambda: are_all_completed(shell))
    (shell.folder / "urls.txt").unlink()
    wait_for(lambda: "Configuration not applied" in scheduler.stderr.readline())
    (shell.folder / "urls.txt").write_text(site.serve("/late", b"<html>late"))
    wait_for(lambda: site.requests_to("/late"))
    stop(shell, scheduler)
    assert len(shell("export").lines) == PAGES + 1


@pytest.mark.parametrize("fans_out", [False, True])
@pytest.mark.integration
def test_sigterm_lets_the_page_in_flight_finish_and_begins_no_other(shell, site, request, fans_out):
    api, go_on = Api(site, rows(30)), threading.Event()
    api.before = lambda request: go_on.wait(60) and None
    shell.configure(acme=api.source())
    shell("apply")
    queue = ["--queue", request.getfixturevalue("sqs_queue")] if fans_out else []
    daemons = [shell.start(name, *queue) for name in ("scheduler", "worker")[: 1 + fans_out]]
    wait_for(lambda: api.requests)
    daemons[-1].terminate()
    wait_for(lambda: "stopping" in daemons[-1].stderr.readline())
    go_on.set()
    assert shell.finish(daemons.pop()).code == 0
    stop(shell, *daemons)
    assert (len(shell("export").lines), len(api.requests)) == (10, 1)
    assert shell("run", "--json").json["totals"]["fetched"] == 20


@pytest.mark.parametrize("service", ["dynamodb", "sqs"])
@pytest.mark.integration
def test_both_daemons_outlast_an_outage(shell, site, stack, sqs_queue, moto, monkeypatch, service):
    monkeypatch.setenv("COLLECTOR_STORE", stack)
    monkeypatch.setenv("COLLECTOR_QUEUE", sqs_queue)
    list_pages(shell, site)
    if service == "dynamodb":  # so that the worker has tasks in hand when the store fails
        scheduler = shell.start("scheduler")
        wait_for(lambda: "Tick finished" in scheduler.stderr.readline())
        stop(shell, scheduler)
    moto.intercept = lambda call, proceed: aws_error("Down") if call.service == service else proceed()
    daemons = [shell.start("scheduler"), shell.start("worker")]
    for daemon in daemons:
        wait_for(lambda daemon=daemon: "Waiting out a failure" in daemon.stderr.readline())
    moto.forget()
    wait_for(lambda: len(site.requests) > PAGES and are_all_completed(shell))
    for daemon in daemons:
        daemon.terminate()
    assert [shell.finish(daemon).code for daemon in daemons] == [0, 0]
    assert len(shell("changes").lines) == PAGES


@pytest.mark.integration
def test_kafka_carries_tasks_between_processes_and_offsets_follow_the_work(shell, site, kafka, monkeypatch):
    monkeypatch.setenv("COLLECTOR_QUEUE", "kafka")
    urls, go_on = list_pages(shell, site), threading.Event()
    site.serve("/0", lambda request: go_on.wait(60) and b"<html>slow")
    kafka.produce(TOPIC, b"not a task")
    kafka.flush(10)
    partitions = [
        TopicPartition(TOPIC, number) for number in kafka.list_topics(timeout=10).topics[TOPIC].partitions
    ]
    settings = settings_from(
        {"KAFKA_BROKERS": "{0.host}:{0.port}".format(*kafka.list_topics().brokers.values())}, str
    )
    watcher = Consumer(settings | {"group.id": "collector-workers", "enable.auto.commit": False})

    def committed():
        return sum(max(each.offset, 0) for each in watcher.committed(partitions, timeout=10))

    daemons = [shell.start("scheduler"), shell.start("worker")]
    wait_for(lambda: len(shell("export").lines) == PAGES - 1 and site.requests_to("/0") and committed())
    assert committed() <= PAGES
    go_on.set()
    wait_for(lambda: committed() == PAGES + 1)
    lines = stop(shell, *daemons)
    (queued,) = [line for line in lines if line["message"] == "Sources queued"]
    assert [line["correlation_id"] for line in lines if line["message"] == "Source ran"] == [
        queued["run_id"]
    ] * PAGES
    assert sum(line["message"] == "Message refused" for line in lines) == 1
    watcher.assign([TopicPartition(TOPIC, each.partition, 0) for each in partitions])
    tasks = {
        each.key().decode(): json.loads(each.value()) for each in watcher.consume(PAGES + 1, 10) if each.key()
    }
    watcher.close()
    assert {task["url"] for key, task in tasks.items() if task["url_id"] == key} == set(urls)


def test_a_missing_topic_stops_dispatch_and_fails_check(shell, site, kafka):
    list_pages(shell, site)
    scheduler = shell.start("scheduler", "--queue", "kafka")
    wait_for(lambda: "has no topic scraping-tasks" in scheduler.stderr.readline())
    scheduler.terminate()
    shell.finish(scheduler)
    assert {entry["status"] for entry in shell("status", "--json").json} == {"pending"}
    result = shell("check", "--queue", "kafka")
    assert (result.code, "has no topic scraping-tasks" in result.out) == (1, True)
    kafka.produce(TOPIC, b"")
    kafka.flush(10)
    assert shell("check", "--queue", "kafka").code == 0


def test_kafkas_tls_and_sasl_settings_and_their_secrets():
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


def test_check_tries_store_and_queue_and_leaves_nothing(anywhere, sqs_queue):
    anywhere.configure()
    anywhere("apply")
    assert [each["ok"] for each in anywhere("check", "--queue", sqs_queue, "--json").json] == [True, True]
    assert anywhere("check", "--queue", "sqs:absent").code == 1
    assert (anywhere("check", "--store", "absent").code, anywhere("status", "--json").json) == (2, [])


@pytest.mark.parametrize(
    ("queue", "problem"),
    [
        ("", "needs --queue"),
        ("kafka", "KAFKA_BROKERS"),
        ("sqs", "no queue of its own"),
        ("sqs:a.fifo", "standard"),
        ("x", "sqs:NAME"),
    ],
)
def test_a_wrong_queue_is_refused_at_the_start(shell, monkeypatch, queue, problem):
    monkeypatch.delenv("KAFKA_BROKERS", raising=False)
    result = shell("worker", "--queue", queue)
    assert (result.code, problem in result.err, list(shell.folder.iterdir())) == (2, True, [])
