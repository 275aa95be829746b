"""Alerts from the command line: apply, run, alerts, list, purge and copy."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from collector.stores.local.store import open_local_store
from tests.support.alerts import Portal, Receiver
from tests.support.shell import toml, wait_for
from tests.support.site import Reply
from tests.support.world import World

SECRET_PATH = "/hooks/aVerySecretPathPiece"


@pytest.fixture
def portal(site):
    portal = Portal(site, "acme")
    portal.put(1, 2)
    return portal


@pytest.fixture
def hook(other_site, monkeypatch):
    hook = Receiver(other_site, SECRET_PATH)
    monkeypatch.setenv("HOOK", hook.entry["url"])
    return hook


def configure(shell, portal, source=(), **keys):
    shell.configure(acme=portal.keys | dict(source))
    keys = {"to": [{"kind": "webhook", "url": "env:HOOK"}]} | keys
    lines = "".join(f"\n{key} = {toml(value)}" for key, value in keys.items() if value is not None)
    with (shell.folder / "sources.toml").open("a") as file:
        file.write(f"\n[alerts.cheap]{lines}\n")


def start(shell, portal, **keys):
    configure(shell, portal, **keys)
    assert shell("apply").out.endswith("The alert cheap was added.\n")
    assert shell("run").code == 0


def all_that_is_stored(shell):
    return b"".join(path.read_bytes() for path in (shell.folder / ".collector").rglob("*") if path.is_file())


def test_run_sends_and_alerts_tells_what_became_of_each(anywhere, portal, hook):
    start(anywhere, portal)
    portal.put(3)
    assert anywhere("run", "--force").out.endswith("cheap to webhook env:HOOK: 1 alert sent.\n")
    hook.trouble = lambda request: Reply(
        f"no {request.path}".encode(), 410 if b"Flat 4" in request.body else 500
    )
    portal.put(4, 5)
    run = anywhere("run", "--force")
    assert (run.code, run.err.count("\n")) == (0, 1)
    assert "1 alert given up: 1 alert to be tried again: 500 Internal Server Error: no ***" in run.err
    (alert,) = anywhere("alerts", "cheap", "--json").json
    assert (alert["sent"], alert["waiting"], alert["given_up"]) == (1, 1, 1)
    fates = [(x["source_item_id"], x["status"], (x["error"] or "")[:3]) for x in alert["messages"]]
    assert sorted(fates) == [("3", "sent", ""), ("4", "given_up", "410"), ("5", "waiting", "500")]
    shown = anywhere("alerts", "cheap").out
    assert all(word in shown for word in ("Flat 4", "410 Gone", "Next try: in 1"))
    assert SECRET_PATH.encode() not in all_that_is_stored(anywhere) + shown.encode()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sources": ["acmi"]}, 'sources: no source is named "acmi". Did you mean "acme"?'),
        ({"bedrooms": {"min": 1}}, "bedrooms: none of this alert's sources has the fact bedrooms. Add it to"),
        ({"near": {"postcode": "04229", "km": 3}}, "near: needs latitude and longitude, or else postcode"),
        ({"near": {"latitude": 1, "longitude": 2}}, "near.km: missing. For example: near = {"),
        ({"prize": {"max": 1}}, 'prize: unknown key. Did you mean "price"?'),
        ({"price": 1200}, "price: must be a table. For example: price = { max = 1200 }"),
        ({"price": {"maximum": 1}}, 'price.maximum: unknown key. Did you mean "max"?'),
        ({"to": {"kind": "email", "form": "a@b.c"}}, 'to: entry 1: form: unknown key. Did you mean "from"?'),
        ({"price": {"max": "1200"}}, "price.max: must be a number"),
        ({"price": {"min": 2, "max": 1}}, "price: min is more than max"),
        ({"on": ["price-cut"]}, 'on: "price-cut" is no reason to send. Did you mean "price_cut"?'),
        ({"on": []}, "on: the list is empty"),
        ({"exclude": [" "]}, "exclude: a blank text"),
        ({"unknown": "drop"}, 'unknown: must be "send" or "skip"'),
        ({"to": None}, "to: missing. For example: to = [{"),
        ({"to": []}, "to: the list is empty"),
        ({"to": ["telegram"]}, "to: entry 1: must be a table"),
        (
            {"to": [{"kind": "telegarm"}]},
            'to: entry 1: kind: unknown kind "telegarm". Did you mean "telegram"?',
        ),
        ({"to": [{"kind": "telegram", "chat": "1"}]}, "to: entry 1: token: missing"),
        ({"to": [{"kind": "slack", "url": "https://a.example/hunter2"}]}, "to: entry 1: url: "),
        ({"to": [{"kind": "ntfy", "url": "env:A"}] * 2}, "to: entries 1 and 2 lead to one place"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(shell, portal, keys, message):
    configure(shell, portal, **keys)
    for command in ("apply", "run"):
        result = shell(command)
        assert (result.code, result.err.count("\n"), "hunter2" in result.err) == (2, 1, False)
        assert f"sources.toml: [alerts.cheap] {message}" in result.err
    assert not (shell.folder / ".collector").exists()


@pytest.mark.parametrize(
    ("source", "on", "warning"),
    [
        ({"track_changes": False}, None, " on price_cut: none of its sources has track_changes = true"),
        (
            {"track_removals": False},
            ["removed"],
            " on removed: none of its sources has track_removals = true",
        ),
        (
            {"facts": {"title": "title"}},
            None,
            " on price_cut: no source that has track_changes has the fact price",
        ),
        ({"enabled": False}, None, ": none of its sources is enabled"),
    ],
)
def test_apply_warns_of_an_alert_that_cannot_fire(shell, portal, hook, source, on, warning):
    configure(shell, portal, source, on=on)
    result = shell("apply", "--dry-run", "--json")
    assert result.json["alerts"] == [{"name": "cheap", "action": "added"}]
    assert result.err == f"warning: the alert cheap cannot fire{warning}\n"


def test_a_missing_secret_is_told_once_and_loses_nothing(shell, portal, hook, monkeypatch):
    monkeypatch.delenv("HOOK")
    start(shell, portal)
    portal.put(3)
    for arguments in (["apply"], ["run", "--force"], ["run"]):
        assert shell(*arguments).err.count("the secret env:HOOK is not set") == 1
    monkeypatch.setenv("HOOK", hook.entry["url"])
    configure(shell, portal, unknown="send")  # an edit makes what waits due at once
    shell("run")
    assert hook.told == [("new", "3")]


def test_an_alert_that_leaves_the_file_is_disabled_and_keeps_what_waits(shell, portal, hook):
    start(shell, portal)
    hook.trouble = Reply(status=500)
    portal.put(3), shell("run", "--force")
    shell.configure(acme=portal.keys)
    assert shell("apply").out.endswith("The alert cheap was disabled.\n")
    hook.trouble = None
    portal.put(4), shell("run", "--force")
    assert "cheap (disabled)" in shell("alerts").out
    configure(shell, portal)
    shell("run")
    assert hook.told == [("new", "3")]


def test_a_test_shows_each_channels_answer_and_needs_no_store(shell, portal, hook, other_site):
    down = Receiver(other_site, "/down", "ntfy")
    down.trouble = Reply(b"forbidden", 403)
    configure(shell, portal, to=[hook.entry, down.entry])
    result = shell("alerts", "cheap", "--test")
    assert (result.code, [body["reason"] for body in hook.bodies]) == (1, ["test"])
    assert ("200 OK" in result.out, "403 Forbidden" in result.out) == (True, True)
    assert 'Did you mean "cheap"?' in shell("alerts", "chep", "--test").err
    assert not (shell.folder / ".collector").exists()


def test_a_private_address_is_refused_unless_it_is_allowed(shell, portal, hook):
    configure(shell, portal, allow_private=[])
    assert ("allow_private" in shell("alerts", "--test").out, hook.tries) == (True, 0)


def test_list_applies_an_alerts_filters(anywhere, portal, hook):
    portal.put(3, price=700), portal.put(4, price=800, title="Tausch")
    start(anywhere, portal, price={"max": 900}, exclude=["tausch"])
    assert [x["source_item_id"] for x in anywhere("list", "--alert", "cheap", "--json").json] == ["3"]
    assert anywhere("list", "--alert", "dear").code == 2


@pytest.mark.parametrize("what", [["the-one-to-forget"], ["--yes"]])
def test_purge_leaves_no_trace_of_a_listing_in_alerts(shell, portal, hook, what):
    start(shell, portal)
    portal.put(3, item_id="the-one-to-forget"), shell("run", "--force")
    hook.trouble = Reply(status=500)
    portal.put(3, item_id="the-one-to-forget", price=900), shell("run", "--force")
    assert shell("purge", "acme", *what).code == 0
    assert b"the-one-to-forget" not in all_that_is_stored(shell)
    assert shell("alerts", "--json").json[0]["waiting"] == 0


def test_copy_carries_alerts_and_what_they_have_sent_and_sends_nothing(shell, stack, site, portal, hook):
    rival = Portal(site, "rival")
    shell.configure(acme=portal.keys, rival=rival.keys)
    with (shell.folder / "sources.toml").open("a") as file:
        file.write('\n[alerts.cheap]\nto = [{ kind = "webhook", url = "env:HOOK" }]\n')
    shell("run"), portal.put(3), shell("run", "--force")
    hook.trouble = Reply(status=500)
    portal.put(4), shell("run", "--force")
    hook.trouble, there = None, ("--store", stack)
    assert (shell("copy", ".collector", stack).code, hook.tries) == (0, 2)
    assert shell("alerts", "cheap", "--json", *there).json == shell("alerts", "cheap", "--json").json
    rival.put(3, 4, 5)
    shell("run", "--force", *there)
    assert shell("copy", ".collector", stack).code == 0  # the target has gone on, and keeps its record
    rival.put(6)
    shell("run", "--force", *there)
    assert hook.told == [("new", number) for number in "3456"]


def test_a_source_whose_damaged_state_is_reset_keeps_its_alerts(shell, portal, hook):
    start(shell, portal)
    with closing(sqlite3.connect(".collector/collector.sqlite")) as database, database:
        database.execute("UPDATE source_state SET state = '{' WHERE source_id = 'acme'")
    shell("reset", "acme")
    portal.put(3)
    with closing(open_local_store(Path(".collector"))) as store:
        World(store).tick()  # as on AWS, where no apply comes before a tick
    assert hook.told == [("new", "3")]


def test_the_scheduler_sends_and_follows_the_file(shell, portal, hook):
    shell.configure(acme=portal.keys)
    shell("run")
    configure(shell, portal, {"every": "1h"})
    portal.put(3)
    daemon = shell.start("scheduler", "--interval", "0.2")
    wait_for(lambda: hook.taken)
    daemon.terminate()
    log = shell.finish(daemon).err
    assert (hook.told, "Follow-up work done" in log, SECRET_PATH in log) == ([("new", "3")], True, False)


def test_a_process_that_is_killed_while_it_sends_is_made_good_by_the_next(shell, portal, hook):
    start(shell, portal)
    portal.put(3, 4)
    process = shell.start("run", "--force")
    hook.trouble = lambda request: (process.kill(), process.wait(), Reply(status=500))[-1]
    shell.finish(process)
    hook.trouble = None
    shell("run")
    assert hook.told == [("new", "3"), ("new", "4")]


def test_a_store_with_no_alerts_imports_none_of_it(shell, portal):
    shell.configure(acme=portal.keys)
    program = (
        "import sys; from collector.cli.main import main\n"
        "assert [main([command]) for command in ('apply', 'run', 'status')] == [0] * 3\n"
        "parts = 'collector.alerts', 'collector.web', 'collector.app.index', 'collector.suggest'\n"
        "assert [name for name in sys.modules if name.startswith(parts)] == []"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def postcodes(tmp_path, monkeypatch):
    places = {"10435": (52.54, 13.41), "10437": (52.58, 13.41), "20095": (53.55, 10.0)}
    rows = (f"DE\t{code}\tTown\t\t\t\t\t\t\t{lat}\t{lon}\t4\n" for code, (lat, lon) in places.items())
    (file := tmp_path / "DE.txt").write_text("".join(rows))
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(tmp_path))
    return file


def test_near_goes_by_postcodes_that_the_store_keeps(shell, portal, hook, postcodes):
    configure(shell, portal, near={"postcode": "10435", "country": "DE", "km": 3})
    shell("run")
    postcodes.unlink()
    for number, code in ((3, "10435"), (4, "10437"), (5, "20095")):
        portal.put(number, address=f"Weg {number}, {code} Stadt")
    assert (shell("run", "--force").err, hook.told) == ("", [("new", "3"), ("new", "4")])


def test_near_names_a_postcode_that_does_not_exist_and_goes_on_without_the_file(
    shell, portal, hook, postcodes
):
    configure(shell, portal, near={"postcode": "99999", "country": "DE", "km": 3})
    assert 'no postcode "99999" in DE' in shell("apply").err
    configure(shell, portal, near={"postcode": "1010", "country": "AT", "km": 3})
    assert "postcodes of AT could not be had" in shell("run").err
    portal.put(3), shell("run", "--force")
    assert hook.told == [("new", "3")]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"connector": "csv", "url": "feed.zip", "id": "agent_ref"}, 0),
        ({"connector": "csv", "url": "feed.BLM", "id": "OUR_REF"}, 0),
        ({"connector": "csv", "url": "flats.csv", "id": "id"}, 2),
        ({"connector": "json", "url": "flats.json", "id": "AGENT_REF"}, 2),
    ],
)
def test_a_filter_may_use_any_fact_that_blm_states(shell, keys, code):
    shell.configure(acme=keys | {"facts": {"title": "SUMMARY"}})
    with (shell.folder / "sources.toml").open("a") as file:
        file.write('\n[alerts.big]\nbedrooms = { min = 2 }\nto = { kind = "webhook", url = "env:HOOK" }')
    result = shell("apply", "--dry-run")
    assert (result.code, "has the fact bedrooms" in result.err) == (code, bool(code))
