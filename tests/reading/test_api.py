"""collector.open."""

import dataclasses
import os
import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

import collector
from collector.model.times import format_time
from collector.stores.local.store import open_local_store
from tests.stores.test_feed import as_released
from tests.support.versions import write
from tools.support import ROOT

UNKNOWN = collector.Facts().as_dict()


def as_line(item):
    """Less what a line leaves out."""

    def plain(value):
        if isinstance(value, collector.Facts):
            return value.as_dict()
        return (
            format_time(value)
            if isinstance(value, datetime)
            else list(value)
            if type(value) is tuple
            else value
        )

    line = {name: plain(value) for name, value in vars(item).items()}
    optional = ("fields", "facts", "previous_facts", "detail")
    return {
        name: value for name, value in line.items() if name not in optional or value not in (None, UNKNOWN)
    }


def test_a_status_has_its_group_cron_and_quota(shell, site):
    keys = {"each": {"city": ["a"]}, "cron": "0 8 * * *", "timezone": "Asia/Tokyo", "quota": "50/month"}
    shell.configure(portal={"url": site.serve("/", [{"id": 1}]) + "?city={city}", "id": "id", **keys})
    shell("run")
    with collector.open(".collector") as store:
        (status,) = store.status("portal")
    assert (status.quota_left, [as_line(status)]) == (49, shell("status", "--json").json)


def test_its_objects_are_the_commands_lines(anywhere, collect):
    shell = collect(anywhere)
    with collector.open(os.environ.get("COLLECTOR_STORE", ".collector")) as store:
        assert list(map(as_line, store.listings())) == shell("export").lines
        assert list(map(as_line, store.changes())) == shell("changes").lines
        assert list(map(as_line, store.status())) == shell("status", "--json").json
        assert [status.id for status in store.status("xml", "acme")] == ["xml", "acme"]
        new, cut = store.history("acme", 1)
        for since in (cut.at, cut.at.astimezone(timezone(timedelta(hours=9))), format_time(cut.at)):
            assert [event.type for event in store.changes(since=since)] == ["changed", "removed", "new"]
        assert [listing.source_item_id for listing in store.listings("acme", since=cut.at)] == list("134")
    assert (new.raw["rent"], new.fetched_at.tzinfo, new.previous_facts) == ("1.000 € / Monat", UTC, None)
    assert (cut.type, cut.facts.price, cut.previous_facts.price) == ("changed", 900, 1000)


def test_objects_are_frozen_and_always_have_facts(filled):
    with collector.open(filled.folder / ".collector") as store:
        listing, *_ = listings = list(store.listings("plain", since=date(2020, 1, 1)))
        assert (listing.facts.price, len(set(listings)), store.history("plain", "absent")) == (None, 3, [])
        for item in (listing, next(store.changes()), store.status()[0]):
            with pytest.raises(dataclasses.FrozenInstanceError):
                item.url = None


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda store: store.listings("acne"), 'Did you mean "acme"'),
        (lambda store: store.changes(since=datetime(2026, 1, 1)), "no time zone"),  # noqa: DTZ001
        (lambda store: store.changes(since="yesterday"), "is not a datetime"),
        (lambda store: store.changes(datetime.now(UTC)), "is not a source's name"),
        (lambda store: store.history("acme", " "), "blank"),
        (lambda store: collector.open("elsewhere"), "no store at elsewhere"),
    ],
)
def test_a_mistake_is_raised_at_the_call(filled, call, says):
    with collector.open(".collector") as store, pytest.raises(collector.CollectorError, match=says):
        call(store)
    assert not (filled.folder / "elsewhere").exists()


def test_it_writes_nothing_even_to_an_older_format(filled):
    def files():
        return {path: path.read_bytes() for path in filled.folder.rglob("*") if path.is_file()}

    as_released(filled.folder / ".collector")
    before = files()
    with collector.open(".collector") as store:
        assert (len(list(store.changes(since="2020-01-01"))), len(store.status())) == (10, 3)
    assert files() == before


def test_a_reader_in_the_middle_of_a_stream_holds_up_no_purge(filled):
    with collector.open(".collector") as store:
        streams = store.listings(), store.changes(since="2020-01-01")
        assert [next(stream).source_item_id for stream in streams] == ["1", "1"]
        assert filled("purge", "plain", "--yes").code == 0


def programs_of(page, mark="python"):
    return re.findall(
        rf"^```{mark}\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL
    )


def test_the_manuals_examples(filled, capsys):
    for program in programs_of("python.md"):
        exec(program, {})
    assert {"2 300 https://flats.example/2", "None [1000, 900]"} <= set(capsys.readouterr().out.splitlines())


def test_the_manuals_job_has_each_event_once_even_one_that_was_committed_late(filled):
    (job,) = programs_of("changes.md", 'python title="job.py"')
    exec(job, {})
    with closing(open_local_store(filled.folder / ".collector")) as store:
        write(store, "late", datetime.now(UTC) - timedelta(minutes=15))
    exec(job, names := {})
    kept = [event_id for (event_id,) in names["database"].execute("SELECT event_id FROM events")]
    assert sorted(kept) == sorted(line["event_id"] for line in filled("changes").lines)


def test_importing_the_package_loads_nothing_else_and_a_star_leaves_open_alone():
    code = """if True:
        import builtins, sys, collector
        assert [name for name in sys.modules if name.startswith(("collector.", "sqlite3", "msgspec"))] == []
        from collector import *
        assert open is builtins.open"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_listings_and_history_agree_on_a_field_whose_selector_was_mended(shell, site):
    page = b"<!doctype html><div class=card><a href=/1>Flat</a><b class=cost>900</b></div>"
    keys = {"connector": "html", "url": site.serve("/", page), "records": ".card", "id": "a@href"}
    shell.configure(acme=keys | {"rate": "1000/s", "fields": {"price": ".price"}})
    shell("run")
    shell.configure(acme=keys | {"fields": {"price": ".cost"}})
    shell("apply")
    with collector.open(".collector") as store:
        (listing,) = store.listings()
        (version,) = store.history("acme", listing.source_item_id)
    assert listing.fields == version.fields == {"price": "900"}
