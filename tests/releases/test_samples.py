"""What each release stored opens whole, and collecting goes on from it."""

import json
import sqlite3
from base64 import b64decode
from contextlib import closing
from datetime import datetime
from pathlib import Path

import boto3
import pytest

from collector.http.client import Client
from collector.model.times import utc_now
from collector.stores.aws.store import open_aws_store
from collector.stores.formats import FORMAT, OLDEST_FORMAT
from collector.stores.local.store import open_local_store
from collector.stores.marks import all_marks
from collector.upgrade import upgrade
from tests.details.portal import kept
from tests.releases.sample import NOTED, serve, serve_flats, serve_redesigned, versions_in
from tests.support.world import World

RELEASED = sorted(int(path.name.split("-")[1]) for path in Path(__file__).parent.glob("format-*-folder.json"))


def test_only_the_format_that_is_not_released_yet_may_lack_a_sample():
    assert [number for number in RELEASED if number != FORMAT] == list(range(OLDEST_FORMAT, FORMAT))


def restored_folder(sample, request):
    folder = request.getfixturevalue("tmp_path")
    with closing(sqlite3.connect(folder / "collector.sqlite")) as connection:
        connection.executescript("\n".join(sample["sql"]))
    store = open_local_store(folder)
    request.addfinalizer(store.close)
    return store


def load_tables(sample, variables):
    for name, items in sample["tables"].items():
        items = [
            {key: {"B": b64decode(value["B"])} if "B" in value else value for key, value in item.items()}
            for item in items
        ]
        for start in range(0, len(items), 25):
            puts = [{"PutRequest": {"Item": item}} for item in items[start : start + 25]]
            reply = boto3.client("dynamodb").batch_write_item(RequestItems={variables[name]: puts})
            assert not reply["UnprocessedItems"]


def restored_stack(sample, request):
    load_tables(sample, variables := request.getfixturevalue("moto_variables"))
    return open_aws_store(variables)


def goes_on_with_follow_up_work(world, site, made_at):
    world.stop_the_clock(made_at)  # or the message would be too old to send
    portal, hook = serve_flats(site)
    portal.put(13)
    assert [len(pages) for pages in kept(world.store, "flats").values()] == [1] * 13
    world.wait(hours=1)
    assert (world.run("flats").new, hook.told) == (0, [("new", "13")])


def at_the_new_port(sample, site, monkeypatch):
    """The sample's site has moved, and an edited url would drop the cursors."""
    for name in ("request", "stream", "post_once"):
        original = getattr(Client, name)

        def moved(self, *words, original=original, **options):
            return original(self, *(word.replace(sample["site"], site.url) for word in words), **options)

        monkeypatch.setattr(Client, name, moved)


@pytest.mark.parametrize("number", RELEASED)
@pytest.mark.parametrize(("kind", "restored"), [("folder", restored_folder), ("stack", restored_stack)])
def test_a_store_of_each_format(request, site, monkeypatch, number, kind, restored):
    sample = json.loads(Path(__file__).with_name(f"format-{number}-{kind}.json").read_text())
    store = restored(sample, request)
    for key, data in sample["archive"].items():
        store.archive.put(key, b64decode(data))
    upgrade(store, lambda: datetime.fromisoformat(sample["made_at"]) if number >= 3 else utc_now())
    found = versions_in(store)
    assert [
        {name: version[name] for name in then}
        for version, then in zip(found, sample["versions"], strict=True)
    ] == sample["versions"]

    at_the_new_port(sample, site, monkeypatch)
    world, _ = World(store), serve(site)
    if number >= 3:
        goes_on_with_follow_up_work(World(store), site, datetime.fromisoformat(sample["made_at"]))
    if number >= 4:
        serve_redesigned(site, "hits")
        report = world.run("mended")
        assert (report.outcome, report.new, report.warnings) == ("ok", 0, [])
        assert [each.mark for _, each in all_marks(store.entries).scan()] == [NOTED]
    report = world.run("half-read")
    assert (report.outcome, report.new, report.duplicate, report.warnings) == ("ok", 15, 0, [])
    assert (world.run("file").new, world.status("file").health) == (0, "healthy")
    world.collect(site, [{"id": 1}], id="id", track_changes=True)
    assert world.collect(site, [{"id": 1, "rent": 1}], id="id", track_changes=True).changed == 1
