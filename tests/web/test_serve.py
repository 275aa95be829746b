import signal
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
import requests
from aws_lambda_powertools import Logger

from collector.app import daemons
from collector.runtime.budget import Stop
from tests.support.page import Portal, signed_in, texts
from tests.support.shell import wait_for


@contextmanager
def polled(site):
    poller, stop = daemons.Poller(site.config, site.location), Stop()
    thread = threading.Thread(target=poller.run, args=(stop, Logger(service="test-serve")))
    thread.start()
    try:
        yield poller, signed_in(replace(site, poller=poller))
    finally:
        stop.asked.cancel()
        thread.join()


def test_a_mistake_is_shown_and_polling_begins_when_it_is_mended(web_site, shell, site):
    web_site.config.write_text("[sources.acme")
    with polled(web_site) as (poller, client):
        assert "has a mistake, so nothing is polling" in texts(client.get("/"), ".notice")[0]
        shell.configure(acme=Portal(shell, site).keys)
        wait_for(lambda: texts(client.get("/"), "h1") == ["8 flats"])
        assert texts(client.get("/"), ".notice") == []
        web_site.config.write_text("[sources.acme")
        assert "its last edit is not in use" in texts(client.get("/"), ".notice")[0]
    assert not poller.is_running


def test_a_dead_scheduler_is_shown(web_site, monkeypatch):
    monkeypatch.setattr(daemons, "run_scheduler", lambda *_, **__: 1 / 0)
    web_site.config.write_text("")
    with polled(web_site) as (poller, client):
        wait_for(lambda: poller.failure)
        assert texts(client.get("/"), ".notice")[0].startswith("Nothing is polling. The scheduler stopped")


def test_a_store_without_its_file_says_that_nothing_polls(web_site, portal):
    web_site.config.unlink()
    with polled(web_site) as (_, client):
        assert texts(client.get("/"), ".notice")[0].startswith("Nothing is polling. There is no")


def test_a_port_in_use_is_one_message_and_makes_no_store(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = shell("serve", "--port", str(taken.getsockname()[1]))
    assert (result.code, "Choose another --port" in result.err) == (2, True)
    assert list(shell.folder.iterdir()) == []


@pytest.mark.parametrize(
    "ending", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.integration)]
)
def test_it_goes_from_an_empty_folder_to_flats_and_ends_cleanly(shell, site, ending):
    process = shell.start("serve", "--port", "0")
    link = process.stdout.readline().strip()
    with requests.Session() as browser:
        first = browser.post(link)
        assert "Add your first portal" in first.text
        shell.configure(acme=Portal(shell, site).keys)
        wait_for(lambda: "8 flats" in browser.get(first.url).text)
    process.send_signal(ending)
    result = shell.finish(process)
    assert (result.code, "Traceback" in result.err) == (0, False)
    assert "acme" in result.err
    assert "Tick finished" not in result.err
