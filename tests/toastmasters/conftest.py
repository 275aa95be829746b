import hashlib
import json
from contextlib import nullcontext
from datetime import UTC, date, datetime, time
from functools import cache
from types import SimpleNamespace

import boto3
import pytest

from collector import HttpError
from collector.cli import toastmasters
from collector.http import retry
from collector.http.messages import Response
from collector.runtime import clients
from collector.stores.aws.store import OUTPUT_OF_VARIABLE
from collector.stores.local.archive import FolderArchive
from collector.stores.scratch import ScratchArchive
from tests.support.dashboard import Dashboard
from tests.support.site import Reply
from tools.support import ROOT

TODAY = date(2026, 3, 20)
# In a finished program year by the tests' clock and by the real one, and in no closing period.
DAY = "2023-11-20"
REPORTS = ("club", "district", "division")


def files_of(*districts):
    return {f"{report}-performance_{district}.csv" for district in districts for report in REPORTS}


class User:
    """The three commands, against a dashboard that the test controls, on its calendar."""

    def __init__(self, shell, url, dashboard, archive):
        self.shell, self.url, self.dashboard, self.archive = shell, url, dashboard, archive
        self.store = ".collector"
        self.configure()

    def configure(self, districts=("07", "61"), **options):
        source = {"connector": "toastmasters", "url": self.url, "districts": districts, "rate": "9999/s"}
        self.shell.configure(tm=source | options)
        if self.store.startswith("aws:"):
            assert self.shell("apply", "--store", self.store).code == 0

    def arguments(self, command, *flags, day=DAY):
        return (
            "toastmasters",
            command,
            "--store",
            self.store,
            *(["--date", str(day)] if day else []),
            *flags,
        )

    def scrape(self, *flags, day=DAY):
        return self.shell(*self.arguments("scrape", *flags, day=day))

    def status(self, *flags, day=DAY):
        return self.shell(*self.arguments("status", *flags, day=day))

    def refresh(self, *flags, day=DAY):
        return self.shell(*self.arguments("refresh", *flags, day=day))

    def read(self, key):
        return json.loads(self.archive.get(key) or "null")

    def metadata(self, day=DAY):
        return self.read(f"raw-csv/{day}/metadata.json")

    def snapshot(self, name="metadata", day=DAY):
        return self.read(f"snapshots/{day}/{name}.json")

    @property
    def latest(self):
        return (self.read("snapshots/latest-successful.json") or {}).get("snapshotId")

    def cached(self, day=DAY):
        """The raw files by name, which must be just those that the metadata has sums for."""
        names = set(self.archive.names(f"raw-csv/{day}")) - {"metadata.json"}
        files = {name: self.archive.get(f"raw-csv/{day}/{name}") for name in names}
        sums = self.metadata(day)["integrity"]["checksums"] if self.metadata(day) else {}
        assert {name: hashlib.sha256(data).hexdigest() for name, data in files.items()} == sums
        return files


@pytest.fixture(scope="package", autouse=True)
def one_registry():
    """Finding connectors would be much of the time of these thousands of commands."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toastmasters, "registry_for", cache(toastmasters.registry_for))
        yield


@pytest.fixture
def dashboard(monkeypatch, short_backoff):
    dashboard = Dashboard(TODAY)
    monkeypatch.setattr(toastmasters, "utc_now", lambda: datetime.combine(dashboard.today, time(12), UTC))
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr("collector.toastmasters.scrape._HEAD_START_SECONDS", 0.01)
    return dashboard


@pytest.fixture
def user(shell, site, dashboard):
    """On a folder."""
    return User(shell, dashboard.serve_on(site), dashboard, FolderArchive(shell.folder / ".collector"))


@pytest.fixture
def aws_user(user, moto_variables, moto_store):
    """On a stack. There is no sources.toml, since only the table may count."""
    name = moto_variables["POWERTOOLS_SERVICE_NAME"]
    outputs = {output: {"Value": moto_variables[variable]} for variable, output in OUTPUT_OF_VARIABLE.items()}
    template = {"Resources": {"Any": {"Type": "AWS::SNS::Topic"}}, "Outputs": outputs}
    boto3.client("cloudformation").create_stack(StackName=name, TemplateBody=json.dumps(template))
    user.store, user.archive = f"aws:{name}", moto_store.archive
    user.configure()
    (user.shell.folder / "sources.toml").unlink()
    return user


@pytest.fixture(params=["user", "aws_user"])
def any_user(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def new_user(shell, dashboard, monkeypatch):
    """Makes users with no socket and no disk, for tests of a hundred examples. Each starts afresh."""

    def request(method, url, *, check):
        body = dashboard.answer(url)
        if isinstance(body, Reply):
            raise HttpError(f"answered {body.status}", kind="server", status=body.status)
        check(reply := Response(200, url, {}, body))
        return reply

    def make(districts=("07", "61", "F")):
        dashboard.__init__(TODAY, districts)
        user = User(shell, "http://127.0.0.1", dashboard, ScratchArchive())
        monkeypatch.setattr(toastmasters, "FolderArchive", lambda path: user.archive)
        return user

    monkeypatch.setattr(
        clients, "open_http", lambda *arguments: nullcontext(SimpleNamespace(request=request, cookies=dict))
    )
    return make


@pytest.fixture
def real_files():
    folder = ROOT.parent / "shared/data/toastmasters"
    if not folder.is_dir():
        pytest.skip("the real exports are not beside the project")
    return folder
