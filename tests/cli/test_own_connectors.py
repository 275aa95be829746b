"""A user's own connectors, in a folder or in a package."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from collector.connectors import registry
from collector.connectors.registry import Registry
from tests.support.site import Reply
from tools.support import ROOT

SMALL = """
from collector import Candidate, Connector, Page, register

@register("{name}")
class Small(Connector):
    count: int = 1

    def fetch_new(self, cursor, context):
        yield Page(candidates=[Candidate(id=n, raw={{"n": n}}) for n in range(self.count)], cursor=None)
"""


def documented_connector():
    return re.search(r"```python\n(.*?)```", (ROOT / "docs/writing-a-connector.md").read_text(), re.DOTALL)[1]


def lettings_api(request):
    after = int(request.query.get("after", 0))
    flats = ",".join(f'{{"ref": {n}, "rent": 900.50}}' for n in range(after + 1, min(after + 10, 25) + 1))
    return f'{{"flats": [{flats}]}}'.encode()


@pytest.fixture
def folder(shell, monkeypatch):
    """What its modules register is forgotten after the test."""
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(registry, "_refused", {})
    path = shell.folder / "collector_fn/connectors"
    path.mkdir(parents=True)
    return path


def test_the_connector_in_the_docs_works(shell, folder, site):
    (folder / "lettings.py").write_text(documented_connector())
    shell.configure(acme={"connector": "lettings", "url": site.serve("/", lettings_api), "city": "Lyon"})
    assert shell("run", "--json").json["totals"]["new"] == 25
    assert shell("run", "--json", "--force").json["totals"]["fetched"] == 0
    assert '"raw":{"ref":1,"rent":900.50}' in shell("export").out


def test_its_options_are_checked_like_any(shell, folder):
    (folder / "small.py").write_text(SMALL.format(name="small"))
    shell.configure(acme={"connector": "small", "cont": 2})
    assert 'cont: unknown key. Did you mean "count"?' in shell("run").err


def test_a_broken_module_costs_only_the_sources_that_need_it(shell, folder):
    (folder / "broken.py").write_text("import not_installed")
    (folder / "small.py").write_text(SMALL.format(name="small"))
    shell.configure(acme={"connector": "small"})
    assert shell("run").code == 0
    shell.configure(acme={"connector": "broken"})
    assert "connectors/broken failed to load: ModuleNotFoundError" in shell("run").err


def test_a_package_can_register_by_entry_point(shell, monkeypatch):
    (shell.folder / "plugin.py").write_text(SMALL.format(name="packaged"))
    (shell.folder / "plugin-1.dist-info").mkdir()
    (shell.folder / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1")
    (shell.folder / "plugin-1.dist-info/entry_points.txt").write_text(
        "[collector.connectors]\npackaged = plugin"
    )
    monkeypatch.setenv("PYTHONPATH", str(shell.folder))
    shell.configure(acme={"connector": "packaged", "count": 3})
    assert shell.spawn("run", "--json").json["totals"]["new"] == 3


def test_a_source_whose_module_breaks_after_it_was_applied_fails(local, folder):
    (folder / "broken.py").write_text("import not_installed")
    local.runtime = replace(local.runtime, registry=Registry([folder]))
    local.define(connector="broken")
    assert "failed to load" in local.run().error.message


def test_a_disabled_source_needs_no_connector(shell):
    shell.configure(acme={"connector": "absent", "enabled": False})
    assert shell("run").code == 0


def test_the_login_in_the_docs_works_and_its_cookie_is_kept_nowhere(shell, folder, site, monkeypatch):
    def log_in(request):
        if parse_qs(request.body.decode()) != {"username": ["me"], "password": ["p&ss wörd"]}:
            return b'<input type="password">'
        return Reply(status=303, headers={"Location": "/home", "Set-Cookie": "id=C00KIE-42; HttpOnly"})

    def flats(request):
        page = int(request.query["page"])
        if request.headers["Cookie"] != "id=C00KIE-42" or (page == 2 and len(site.requests) < 5):
            return Reply(b"session C00KIE-42 has ended", 401)
        return [{"id": page}] if page < 4 else []

    site.routes |= {"/login": log_in, "/home": b"Welcome", "/flats": flats}
    manual = (ROOT / "docs/writing-a-connector.md").read_text().partition("## Logging in with a form")[2]
    (folder / "members.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    shell.configure(club={"connector": "members", "url": site.url, "username": "me", "password": "env:PW"})
    monkeypatch.setenv("PW", "p&ss wörd")
    assert "session *** has ended" in shell("run").err
    assert not [x for x in shell.folder.rglob("*") if x.is_file() and b"C00KIE" in x.read_bytes()]
    assert shell("run", "--force", "--json").json["totals"]["fetched"] == 2
    monkeypatch.setenv("PW", "wrong")
    assert "login form again" in shell("run", "--force").err


@pytest.mark.parametrize(
    ("name", "field", "told"),
    [("old", "proxy", 'has a field "proxy"'), ("html", "own", 'registered as "html", which is built in')],
)
def test_a_connector_that_takes_a_name_of_collectors_is_refused_by_that_name(
    shell, folder, name, field, told
):
    code = SMALL.format(name=name).replace("count: int", f'{field}: str = ""\n    count: int')
    (folder / "old.py").write_text(code)
    shell.configure(old={"connector": name})
    result = shell("apply")
    assert (result.code, told in " ".join(result.err.split())) == (2, True)


@pytest.mark.parametrize("record", [{}, {"#engine": {"keys": ["quota"], "group": "portal"}}])
def test_a_key_that_an_older_format_gave_to_the_connector_fails_its_source_by_name(local, site, record):
    local.define(url=site.serve("/", [{"id": 1}]), id="id")
    options = local.store.sources.get("acme").options | {"proxy": "mine"} | record
    local.store.sources._database.write("UPDATE sources SET options = ?", [json.dumps(options)])
    assert local.run().error.message.startswith("proxy: this name is now Collector's")
    assert (site.requests, local.store.sources.get("acme").group) == ([], "portal" if record else None)
