"""changes, purge, and what status shows of them."""

import csv
import io
import os
import pty
from contextlib import redirect_stdout

import pytest

from tests.support.site import Reply

EVENT_FIELDS = ["event_id", "source_id", "source_item_id", "type", "version", "at", "backfill", "url", "diff"]


@pytest.fixture
def flats(anywhere, site):
    """After a run in which one changed and one went."""
    flats = [{"id": number, "price": 900, "note": f"secret-{number}"} for number in range(3)]
    source = {"url": site.serve("/", lambda request: flats), "id": "id"}
    anywhere.configure(acme={**source, "track_changes": True, "track_removals": True}, other=source)
    anywhere("apply"), anywhere("run")
    flats[0]["price"] = 850
    del flats[2]
    assert "changed  removed" in anywhere("run", "--force").out
    return flats


def test_changes_are_in_order_and_since_is_inclusive(anywhere, flats):
    events = anywhere("changes", "acme").lines
    assert [event["type"] for event in events] == ["new", "changed", "new", "new", "removed"]
    assert (list(events[1]), events[1]["diff"]) == (EVENT_FIELDS, {"price": {"old": 900, "new": 850}})
    assert anywhere("changes", "--since", events[1]["at"]).lines == [events[1], events[4]]
    assert len(anywhere("changes").lines) == 8
    exported = anywhere("export", "acme").lines
    assert [(line["version"], line["status"]) for line in exported] == [
        (2, "active"),
        (1, "active"),
        (2, "removed"),
    ]


def test_purge_erases_listings_and_says_which_it_did_not_find(anywhere, flats):
    result = anywhere("purge", "acme", "0", "2", "9", "--json")
    assert (result.code, result.json) == (1, {"id": "acme", "erased": 2, "not_found": ["9"]})
    assert [event["source_item_id"] for event in anywhere("changes", "acme").lines] == ["1"]
    assert anywhere("run", "acme", "--force", "--json").json["totals"]["new"] == 0
    anywhere("reset", "acme")
    assert anywhere("run", "acme", "--force", "--json").json["totals"]["new"] == 1


@pytest.mark.parametrize(("answer", "code", "left"), [("", 2, 3), ("no\n", 2, 3), ("Y\n", 0, 0)])
def test_purge_asks_before_a_whole_source(anywhere, flats, monkeypatch, answer, code, left):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result = anywhere("purge", "acme")
    assert (result.code, "Erase every listing of acme" in result.err) == (code, True)
    assert (len(anywhere("export", "acme").lines), len(anywhere("export", "other").lines)) == (left, 3)


def test_a_blank_id_is_not_taken_for_the_whole_source(anywhere, flats):
    assert (anywhere("purge", "acme", "", "--yes").code, len(anywhere("export", "acme").lines)) == (2, 3)


def test_what_is_purged_is_in_no_file_and_the_id_can_then_change(shell, site):
    flats = [{"id": 1, "ref": "a", "note": "top-secret" * 5000}, {"note": "top-secret"}]
    source = {"url": site.serve("/", lambda request: flats), "id": "id", "track_changes": True}
    shell.configure(acme=source)
    shell("run")
    flats[0]["price"] = 1
    shell("run", "--force")
    shell.configure(acme={**source, "id": "ref"})
    assert "collector purge acme" in shell("run").err
    assert shell("purge", "acme", "--yes").code == 0
    assert not any(b"top-secret" in path.read_bytes() for path in shell.folder.rglob("*") if path.is_file())
    assert shell("run", "--json").json["totals"]["new"] == 1


def test_status_shows_a_sparkline_recent_runs_the_last_error_and_rejects(anywhere, site):
    anywhere.configure(acme={"url": site.serve("/", {"data": []}), "records": "items", "id": "id"})
    anywhere("apply"), anywhere("run")
    assert "failing: changed shape" in anywhere("status").out
    site.serve("/", {"items": [{"id": 1}, {"name": "Nameless"}]})
    anywhere("run", "--force")
    assert "·············█ 1" in anywhere("status").out
    shown = anywhere("status", "acme").out
    assert all(text in shown for text in ("error: changed shape", 'no list at records = "items"', "Nameless"))
    (entry,) = anywhere("status", "acme", "--json").json
    assert [(run["outcome"], run["new"]) for run in entry["runs"]] == [("ok", 1), ("error", 0)]
    assert entry["rejects"][0]["raw"] == '{"name": "Nameless"}'


def test_a_source_cannot_write_to_the_terminal(shell, site, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("COLUMNS", "300")
    trick = "[link=x][blink]\x1b]0;x\x07\x9b2J\u202e\u2067\u200f\u061c"
    table = f"id,text\n{trick},{trick}\n,{trick}\n".encode()
    down = site.serve("/down", Reply(trick.encode(), 400))
    shell.configure(
        acme={"connector": "csv", "url": site.serve("/", table), "id": "id"}, down={"url": down, "id": "id"}
    )
    shell("run")
    for command in ("status", "status acme", "status down", "changes", "export", "export --format csv"):
        terminal, line = pty.openpty()
        with (
            os.fdopen(terminal, encoding="utf-8") as screen,
            os.fdopen(line, "w", encoding="utf-8") as stdout,
        ):
            with redirect_stdout(stdout):
                assert shell(*command.split()).code == 0
            # A terminal hands its text over in pieces, so one read may not have it all.
            print("\nThe end", file=stdout, flush=True)
            shown = "".join(iter(screen.readline, "The end\n"))
        assert "[link=x][blink]" in shown
        assert not set("\x1b\x07\x9b\u202e\u2067\u200f\u061c") & set(shown)


def test_events_can_have_their_flat_and_a_column_of_the_record(shell):
    (shell.folder / "flats.csv").write_text("id,rent,floor\n7,900 €,3\n")
    assert (shell("add", "flats.csv").code, shell("run").code) == (0, 0)
    (listing,), (event,) = shell("export", "--match").lines, shell("changes", "--match").lines
    assert event["flat"] == listing["flat"]
    (row,) = csv.DictReader(
        shell("changes", "--format", "csv", "--match", "--field", "floor").out.splitlines()
    )
    assert (row["floor"], row["price_per_area"], row["flat"]) == ("3", "", listing["flat"])
    assert shell("changes", "--match", "--follow").code == 2
