"""Writes a sample of what this version stores, for later ones to open.

When the format changes: python -m tests.releases.sample
"""

import base64
import json
import os
import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import boto3
from msgspec.structs import asdict

from collector import Candidate, Page
from collector.app.erase import purge
from collector.stores.absences import entry_key
from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from collector.stores.formats import FORMAT
from collector.stores.local.store import open_local_store
from collector.stores.marks import Mark, MarkedListing, marks_of
from tests.details.portal import flat_page
from tests.support.alerts import Portal, Receiver, set_alerts
from tests.support.api import OLDEST_FIRST, Api, rows
from tests.support.aws import Moto
from tests.support.files import ServedFile
from tests.support.site import Reply, Site
from tests.support.world import World
from tools.support import seal_environment
from tools.template import create_tables

NOTED = Mark(saved=True, note="Viewing on Monday", stage="viewing")
TABLES = [name for name in OUTPUT_OF_VARIABLE if name.endswith("_TABLE")]


def serve(site):
    return Api(site, rows(25)), ServedFile(site, b"id,rent\n1,900\n2,700\n,5\n")


def fill(store, site):
    world, (api, file) = World(store), serve(site)
    tracking = {"track_changes": True, "track_removals": True}
    world.define("half-read", **api.source(**OLDEST_FIRST, **tracking))
    world.run_pages(1, "half-read")
    world.define("file", connector="csv", url=file.url, id="id")
    world.run("file")
    odd = [
        Candidate(id="#" + "é" * 600, raw=b'{"rent":30.40}', url="https://example.com/1"),
        Candidate(
            id=[1, "a"],
            raw="<li>",
            media_type="text/html",
            fields={"x": random.Random(1).randbytes(21_000).hex()},
        ),
        Candidate(id=7, raw={"text": "again and " * 50}),
    ]
    for candidates in (odd, [odd[1], Candidate(id=7, raw={"text": "changed"})]):
        page = Page(candidates=candidates, cursor="1")
        world.script(lambda *_, page=page: [page], "odd", full_every="0s", **tracking)
        world.run("odd")
    fill_with_follow_up_work(world, site)
    fill_with_entries(world, site)
    return {"site": site.url, "made_at": world.now().isoformat(), "versions": versions_in(store)}


def serve_flats(site):
    portal = Portal(site, "flats")
    portal.link = f"{site.url}/flat/"
    portal.put(*range(1, 13))
    for number in range(1, 14):
        site.serve(f"/flat/{number}", flat_page())
    return portal, Receiver(site)


def fill_with_follow_up_work(world, site):
    """Leaves detail pages, an inventory, a quota's count, and a message that waits for its channel."""
    portal, hook = serve_flats(site)
    hook.trouble = Reply(b"", 503)
    world.define("flats", **portal.keys, detail={"facts": {"description": ".text"}}, quota="100/month")
    set_alerts(world, cheap={"to": [hook.entry]})
    world.run("flats")
    portal.put(13)
    world.wait(seconds=1)
    world.run("flats")


def serve_redesigned(site, key):
    return site.serve("/redesigned", {key: [{"id": n, "rent": 700 + n} for n in range(8)]})


def fill_with_entries(world, site):
    """Leaves a mend, a mark and a listing that was purged."""
    for key in ("items", "hits"):
        world.define(
            "mended", url=serve_redesigned(site, key), records="items", id="id", facts={"price": "rent"}
        )
        world.run("mended")
    purge(world.store, "mended", ["7"])
    marks_of(world.store.entries, "mended").put(
        {entry_key("1"): MarkedListing("mended", "1", NOTED, world.now())}
    )


def versions_in(store):
    """Each payload is known by its length and its end, to keep the sample small."""
    history = getattr(store.listings, "history", lambda head: ())
    return [
        {
            name: f"{len(str(value))}:{str(value)[-60:]}"
            for name, value in asdict(version).items()
            if value is not None
        }
        for source in store.sources.all()
        for head in store.listings.scan(source.id)
        for version in (*history(head), head)
    ]


def folder_sample(site):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(open_local_store(folder)) as store:
            sample = fill(store, site)
        with closing(sqlite3.connect(folder / "collector.sqlite")) as connection:
            sql = [*connection.iterdump(), f"PRAGMA user_version = {FORMAT};"]
        files = {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in folder.glob("*/*/**/*")
            if path.is_file()
        }
    return sample | {"sql": sql, "archive": files}


def stack_sample(site):
    with closing(Moto()) as moto:
        os.environ["AWS_ENDPOINT_URL"] = moto.url
        variables, s3 = create_tables("sample"), boto3.client("s3")
        s3.create_bucket(Bucket=(bucket := variables["ARCHIVE_BUCKET"]))
        sample = fill(open_aws_store(variables), site)
        tables = {name: boto3.client("dynamodb").scan(TableName=variables[name])["Items"] for name in TABLES}
        keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket=bucket)["Contents"]]
        files = {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}
    return sample | {"tables": tables, "archive": files}


if __name__ == "__main__":
    seal_environment()
    with closing(Site()) as site:
        for kind, sample in (("folder", folder_sample(site)), ("stack", stack_sample(site))):
            text = json.dumps(sample, indent=1, default=lambda data: base64.b64encode(data).decode())
            Path(__file__).with_name(f"format-{FORMAT}-{kind}.json").write_text(text + "\n")
