import json
import os
import pty
import signal
import sqlite3
import threading
from contextlib import closing, suppress

import pytest

from tests.support.api import Api, ids, rows
from tests.support.shell import wait_for
from tests.support.site import Reply


def exported_ids(shell):
    return [line["source_item_id"] for line in shell("export").lines]


def stalls_at(api, site, request_number):
    """Holds one request open, and returns an event that says when it has come."""
    reached = threading.Event()

    def stall(request):
        if len(api.requests) == request_number:
            reached.set()
            site.closing.wait(120)

    api.before = stall
    return reached


def test_the_summary_has_the_documented_shape(shell, site):
    shell.configure(acme={"url": site.serve("/", rows(3)), "id": "id"})
    result = shell("run", "--json")
    counts = {"fetched": 3, "new": 3, "duplicate": 0, "changed": 0, "removed": 0, "rejected": 0}
    source = {"id": "acme", "outcome": "ok", **counts, "error": None, "reason": None, "warnings": []}
    summary = result.json
    assert summary.pop("run_id")
    assert summary.pop("duration_ms") >= 0
    assert (result.code, summary) == (
        0,
        {"status": "success", "totals": counts, "sources": [source], "follow_ups": []},
    )


def test_exit_codes_tell_some_failures_from_all(shell, site):
    down = {"url": site.serve("/down", Reply(status=500)), "id": "id"}
    shell.configure(up={"url": site.serve("/up", rows(3)), "id": "id"}, down=down)
    some, every = shell("run"), shell("run", "down", "--force", "--json")
    assert (some.code, every.code, every.json["status"]) == (1, 2, "failed")
    assert "3 new listings from 2 sources" in some.out
    assert some.err.startswith("down: http://127.0.0.1")


def test_a_second_run_waits_for_its_time_unless_forced(shell, site):
    shell.configure(acme={"url": site.serve("/", rows(3)), "id": "id"})
    shell("run")
    assert shell("run").out.startswith("No source is due. The next is due in ")
    assert shell("run", "--force", "--json").json["totals"]["duplicate"] == 3


def test_no_enabled_source_is_a_warning(shell):
    shell.configure()
    result = shell("run")
    assert (result.code, result.err) == (0, "warning: no source is enabled\n")


def test_an_unknown_source_is_refused(shell, site):
    shell.configure(acme={"url": site.url, "id": "id"})
    result = shell("run", "acmee")
    assert (result.code, result.err) == (2, 'collector: no source is named "acmee". Did you mean "acme"?\n')


def test_a_source_that_is_out_of_time_has_not_failed(shell, site):
    shell.configure(acme={"url": site.serve("/", site.drip(b"HTTP/1.1 200 OK\r\n\r\n")), "id": "id"})
    result = shell("run", "--timeout", "1", "--json")
    assert (result.code, result.json["sources"][0]["outcome"]) == (0, "unfinished")


def test_a_file_is_found_beside_the_configuration(shell, monkeypatch):
    shell.configure(acme={"url": "my flats #1?.json", "id": "id"}, gone={"url": "gone.json", "id": "id"})
    (shell.folder / "my flats #1?.json").write_text(json.dumps(rows(2)))
    (shell.folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("COLLECTOR_CONFIG", "../sources.toml")
    monkeypatch.setenv("COLLECTOR_STORE", "kept")
    result = shell("run")
    assert (result.code, exported_ids(shell)) == (1, ["1", "2"])
    assert "gone.json: No such file" in result.err
    assert (shell.folder / "elsewhere/kept/collector.sqlite").exists()


def test_after_kill_9_the_next_run_starts_at_once_and_refetches_one_page(shell, site):
    api = Api(site, rows(100))
    reached = stalls_at(api, site, 6)
    shell.configure(acme=api.source())
    process = shell.start("run")
    assert reached.wait(60)
    assert shell("run", "--json").json["sources"][0]["reason"] == "held by another runner"
    process.kill()
    process.wait()
    assert shell("run", "--json").json["totals"]["new"] == 50
    assert (len(api.requests), set(exported_ids(shell))) == (11, ids(api.rows))
    assert not list((shell.folder / ".collector/.runners").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_stops_cleanly(shell, site, number):
    api = Api(site, rows(100))
    reached = stalls_at(api, site, 3)
    shell.configure(acme=api.source(timeout="10m"))
    process = shell.start("run", "--json")
    assert reached.wait(60)
    process.send_signal(number)
    result = shell.finish(process)
    assert (result.code, result.json["sources"][0]["outcome"], result.json["totals"]["new"]) == (
        130,
        "unfinished",
        20,
    )
    assert result.err.startswith("Interrupted.")
    assert shell("run", "--json").json["totals"]["fetched"] == 80


@pytest.mark.integration
def test_runs_at_once_fetch_each_page_once(shell, site):
    apis = {f"s{n}": Api(site, rows(50), path=f"/{n}", delay=0.02) for n in range(20)}
    shell.configure(**{name: api.source() for name, api in apis.items()})
    results = [shell.finish(process) for process in [shell.start("run", "--json") for _ in range(3)]]
    assert [result.code for result in results] == [0, 0, 0]
    assert sum(result.json["totals"]["new"] for result in results) == 1000
    assert len(site.requests) == 100


def test_a_terminal_shows_progress(shell, site):
    api = Api(site, rows(100))
    stalls_at(api, site, 3)
    shell.configure(acme=api.source())
    terminal, far_end = pty.openpty()
    os.set_blocking(terminal, False)
    shell.start("run", stderr=far_end, env={**os.environ, "TERM": "xterm"})
    shown = bytearray()

    def shows_progress():
        with suppress(BlockingIOError):
            shown.extend(os.read(terminal, 4096))
        return b"acme: 20 fetched, 20 new" in shown

    wait_for(shows_progress)
    os.close(terminal), os.close(far_end)
    assert b"0 of 1 sources done" in shown


def test_a_store_that_cannot_be_made_is_one_message(shell):
    shell.configure()
    result = shell("run", "--store", "sources.toml")
    assert (result.code, result.err) == (
        2,
        "collector: could not use sources.toml as the store's folder: File exists\n",
    )


def test_a_store_that_another_process_has_locked_does_not_hold_up_a_timeout(shell, site):
    shell.configure(acme={"url": site.serve("/", rows(1)), "id": "id"})
    shell("apply")
    with closing(sqlite3.connect(".collector/collector.sqlite", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        process = shell.start("run", "--timeout", "2")
        assert process.wait(20) == 2


def test_a_file_says_which_sources_it_disables_once(shell, site):
    keys = {"url": site.serve("/", []), "id": "id"}
    shell.configure(acme=keys, other=keys)
    assert shell("run").err == ""
    shell.configure(other=keys)
    assert "1 source disabled, since sources.toml leaves out or turns off acme" in shell("run", "--json").err
    assert shell("run").err == ""
