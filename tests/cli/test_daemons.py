"""scheduler, worker and check, the daemons in processes of their own."""

import io
import json
import os
import re
import secrets
import threading

import boto3
import pytest
from aws_lambda_powertools import Logger

from collector.cli.arguments import address
from collector.cli.log_lines import TerminalLog
from collector.collect.job import HELD
from collector.model.report import FollowUpReport, SourceReport, Summary
from collector.schedule.logs import log_follow_ups, log_source, log_summary
from tests.support.api import Api, rows
from tests.support.aws import aws_error
from tests.support.daemons import PAGES, Daemon, are_all_completed, list_pages
from tests.support.shell import wait_for


def stop(shell, *processes):
    """Returns their log lines."""
    for process in processes:
        process.terminate()
    results = [shell.finish(process) for process in processes]
    assert [(result.code, result.out) for result in results] == [(0, "")] * len(processes)
    return [json.loads(line) for result in results for line in result.err.splitlines()]


@pytest.fixture
def sqs_queue(moto):
    name = secrets.token_hex(8)
    boto3.client("sqs").create_queue(QueueName=name)
    return f"sqs:{name}"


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


def test_in_a_terminal_the_scheduler_prints_lines_for_people_and_none_for_an_idle_tick(shell, site):
    shell.configure(
        acme=Api(site, rows(3)).source(), broken={"url": site.serve("/broken", b"<p>"), "id": "id"}
    )
    screen, terminal = os.openpty()
    scheduler = shell.start("scheduler", "--interval", "0.05", stderr=terminal)
    os.close(terminal)
    with open(screen) as lines:  # noqa: PTH123
        printed = [lines.readline() for _ in range(3)]
        scheduler.terminate()
        assert scheduler.wait(25) == 0
    started, *polls = (re.sub(r"^\d\d:\d\d:\d\d |\n", "", line) for line in printed)
    assert re.fullmatch(r"Scheduler started on \S+\. Ctrl-C stops it\.", started)
    assert min(polls) == "acme: 3 new."
    assert re.match(r"broken: failed: \w", max(polls))


def test_a_poll_that_lasts_into_the_next_tick_is_no_warning():
    skipped = [
        SourceReport("slow", "skipped", reason=HELD),
        SourceReport("late", "skipped", reason="out of time"),
    ]
    logger = Logger(service="overlap", level="WARNING", stream=(log := io.StringIO()))
    tick = Summary(run_id="run", duration_ms=1, sources=skipped, has_enabled_sources=True, next_due_at=None)
    log_summary(logger, tick)
    assert [json.loads(line)["sources"] for line in log.getvalue().splitlines()] == [["late"]]


def test_a_terminal_gets_a_standing_warning_once_and_no_control_codes(capsys):
    logger, work = (
        Logger(service="terminal", logger_handler=TerminalLog()),
        FollowUpReport("channel", "cheap", 2),
    )
    for _ in range(2):
        logger.warning("Sources skipped", reason="its quota is spent", sources=["acme"])
        logger.info("Tick finished", totals={})
    log_follow_ups(logger, [work, work], "run")
    log_source(logger, SourceReport("acme", "unfinished", warnings=["odd \x1b[2J"]))
    *lines, warning = (line[9:] for line in capsys.readouterr().err.splitlines())
    assert lines == [
        "Sources skipped: acme: its quota is spent",
        *["cheap: 2 alerts sent."] * 2,
        "acme: nothing new, and more to come.",
    ]
    assert (warning.startswith("acme: warning: odd"), "\x1b" in warning) == (True, False)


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


def test_hand_off_sends_each_url_once_to_sqs_and_completes_it(shell, site, sqs_queue):
    urls = list_pages(shell, site)
    scheduler = Daemon(shell, "scheduler", "--queue", sqs_queue, "--hand-off", "--interval", "0.1")
    scheduler.wait_for("Tick finished", 3)
    status, health = scheduler.get()
    assert (status, sqs_queue.removeprefix("sqs:") in health["queue"]["detail"]) == (200, True)
    scheduler.stop()
    sqs = boto3.client("sqs")
    url = sqs.get_queue_url(QueueName=sqs_queue.removeprefix("sqs:"))["QueueUrl"]
    messages = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]
    assert sorted(json.loads(message["Body"])["url"] for message in messages) == urls
    assert (are_all_completed(shell), site.requests) == (True, [])


def test_the_health_check_tells_of_the_store_the_loop_and_the_last_tick(shell, site):
    list_pages(shell, site)
    scheduler = Daemon(shell, "scheduler")
    tick = scheduler.wait_for("Tick finished")
    status, health = scheduler.get("/health?from=probe")
    assert (status, health["ok"], health["store"]["ok"], health["queue"]) == (200, True, True, None)
    assert (health["last_tick"]["run_id"], health["last_tick"]["status"]) == (tick["run_id"], "success")
    assert (health["uptime_seconds"] >= 0, scheduler.get("/")[0]) == (True, 404)
    listening = scheduler.wait_for("Health check listening")
    taken = shell("scheduler", "--store", "other", "--health-port", str(listening["port"]))
    assert (listening["host"], taken.code, "cannot listen" in taken.err) == ("127.0.0.1", 2, True)
    assert not (shell.folder / "other").exists()
    (shell.folder / ".collector").rename(shell.folder / "gone")
    status, health = scheduler.get()
    assert (status, health["ok"], health["store"]["ok"]) == (503, False, False)
    scheduler.stop()


@pytest.mark.integration
def test_a_worker_is_unhealthy_until_it_has_a_store(shell, site, sqs_queue):
    worker = Daemon(shell, "worker", "--queue", sqs_queue)
    worker.wait_for("Waiting out a failure")
    status, health = worker.get()
    assert (status, health["store"]["ok"], health["queue"]["ok"]) == (503, False, True)
    list_pages(shell, site)
    assert worker.wait_for_health(200)["last_tick"] is None
    worker.stop()


@pytest.mark.integration
def test_a_call_that_hangs_does_not_keep_a_daemon_from_stopping(shell, site, sqs_queue, moto):
    list_pages(shell, site)
    worker, hung, go_on = Daemon(shell, "worker", "--queue", sqs_queue), threading.Event(), threading.Event()
    worker.wait_for_health(200)
    moto.intercept = lambda call, proceed: hung.set() or (go_on.wait(60) and proceed())
    hung.wait(60)
    worker.process.terminate()
    worker.wait_for("Worker stopping")
    assert "did not answer" in worker.stop()[-1]["reason"]
    go_on.set()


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


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("scheduler --hand-off", "your own consumers"),
        ("scheduler --hand-off --queue sqs", "your own consumers"),
        ("scheduler --topic flats", "--queue kafka"),
        ("check --queue sqs:a --group flats", "--queue kafka"),
        ("worker --queue kafka --topic ^flats.*", "--topic takes"),
        ("worker --queue kafka --topic=", "--topic takes"),
        ("worker --queue kafka --group=", "--group needs"),
        ("scheduler --health-port 65536", "is not a port"),
        ("scheduler --health-port localhost", "is not a port"),
        ("scheduler --health-port ::1:80", "is not a port"),
    ],
)
def test_a_wrong_option_is_refused_at_the_start(shell, monkeypatch, arguments, problem):
    monkeypatch.setenv("KAFKA_BROKERS", "never-used")
    result = shell(*arguments.split())
    assert (result.code, problem in result.err, list(shell.folder.iterdir())) == (2, True, [])


def test_the_health_ports_host():
    assert [address(text) for text in ("80", "0.0.0.0:80", "[::1]:80")] == [
        ("127.0.0.1", 80), ("0.0.0.0", 80), ("::1", 80)
    ]  # fmt: skip
