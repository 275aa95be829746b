"""apply, status and reset, on a folder and on a stack."""

import pytest

from tests.support.api import INCREMENTAL, Api, rows
from tests.support.site import Reply

STATUS_FIELDS = """id connector url enabled every status last_status last_error last_run_at next_run_at
    retry_count cursor health error_kind held_removals new_by_day
    group cron timezone quota quota_left quota_renews_at mend"""


def actions(result):
    return {source["id"]: source["action"] for source in result.json["sources"]}


def test_apply_adds_updates_and_disables_but_keeps_data(anywhere, site):
    source = {"url": site.serve("/", rows(2)), "id": "id"}
    anywhere.configure(kept=source, edited=source, dropped=source)
    assert "3 sources changed" in anywhere("apply").out
    anywhere("run")
    anywhere.configure(kept=source, edited={**source, "every": "1h"}, fresh=source)
    expected = {"kept": "unchanged", "edited": "updated", "dropped": "disabled", "fresh": "added"}
    assert (
        actions(anywhere("apply", "--dry-run", "--json")) == actions(anywhere("apply", "--json")) == expected
    )
    assert set(actions(anywhere("apply", "--json")).values()) == {"unchanged"}
    assert {source["id"] for source in anywhere("run", "--json").json["sources"]} == {"edited", "fresh"}
    assert len(anywhere("export", "dropped").lines) == 2


def test_an_id_that_gives_other_ids_fails_only_its_source(anywhere, site):
    source = {"url": site.serve("/", rows(2)), "id": "id"}
    anywhere.configure(z=source)
    anywhere("apply"), anywhere("run")
    anywhere.configure(a=source, z={**source, "id": "updated_at"})
    assert anywhere("apply").code == 0
    result = anywhere("run")
    assert (result.code, len(anywhere("export").lines)) == (1, 4)
    assert result.err.startswith("z: id: it was edited")


def test_status_needs_no_file_and_shows_state(anywhere, site):
    down = site.serve("/down", Reply(b"[red]\x1b[2Jno", 400))
    anywhere.configure(up={"url": site.serve("/", rows(2)), "id": "id"}, down={"url": down, "id": "id"})
    anywhere("apply")
    assert {entry["status"] for entry in anywhere("status", "--json").json} == {"pending"}
    anywhere("run")
    (anywhere.folder / "sources.toml").unlink()
    failing, healthy = anywhere("status", "--json").json
    assert list(healthy) == STATUS_FIELDS.split()
    assert [healthy[key] for key in ("status", "last_status", "health", "every")] == [
        "completed",
        "ok",
        "healthy",
        "30m",
    ]
    assert [failing[key] for key in ("status", "last_status", "health", "retry_count")] == [
        "failed",
        "error",
        "failing",
        1,
    ]
    assert anywhere("status", "down", "--json").json[0].items() >= failing.items()
    for result in (anywhere("status"), anywhere("status", "down")):
        assert "400 Bad Request: [red] [2Jno" in result.out


def test_reset_forgets_the_cursor_and_keeps_the_listings(anywhere, site):
    anywhere.configure(acme=Api(site, rows(15)).source(**INCREMENTAL))
    anywhere("apply"), anywhere("run")
    assert anywhere("reset", "acme").code == 0
    assert anywhere("status", "--json").json[0]["cursor"] is None
    totals = anywhere("run", "--json").json["totals"]
    assert (totals["duplicate"], totals["new"]) == (15, 0)
    assert anywhere("reset", "other").code == 2


def test_a_stack_changes_only_through_apply(shell, stack, site):
    shell.configure(acme={"url": site.serve("/", rows(2)), "id": "id"})
    assert shell("run", "--store", stack, "--json").json["sources"] == []


def test_a_stack_cannot_read_local_files_or_variables(shell, stack, site):
    shell.configure(acme={"url": "flats.json", "id": "id"})
    assert "cannot read a file of yours" in shell("apply", "--store", stack).err
    shell.configure(acme={"url": site.url, "id": "id", "auth": {"kind": "bearer", "token": "env:KEY"}})
    assert "use an ssm: reference" in shell("apply", "--store", stack).err


def test_a_stack_that_is_not_there(shell, moto):
    result = shell("status", "--store", "aws:absent")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "the stack absent" in result.err


@pytest.mark.parametrize("command", [["status"], ["export"], ["reset", "acme"]])
def test_a_store_that_is_not_there_is_not_made(shell, command):
    result = shell(*command)
    assert (result.code, list(shell.folder.iterdir())) == (2, [])
    assert "no store at .collector" in result.err


def test_a_dry_run_makes_no_store(shell):
    shell.configure(acme={"url": "https://example.com", "id": "id"})
    assert "1 source would change" in shell("apply", "--dry-run").out
    assert not (shell.folder / ".collector").exists()
