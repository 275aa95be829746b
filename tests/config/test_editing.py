"""An edit changes what it is meant to, and leaves the rest of sources.toml byte for byte."""

import codecs
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.app.editing import appending, deleting, edit_file, enabling
from collector.model.errors import ConfigError

FILE = """\
# Flats near the café
[sources.a]  # the big one
connector = "feed"
url = 'https://a.example/feed'

# Cheap ones
[alerts.cheap]
on = "health"
[[alerts.cheap.to]]
kind = "ntfy"
url = "https://ntfy.example/t"

# Slow to answer
[sources."b.c"]
connector = "feed"
enabled   = true  # for now
url = "https://b.example/feed"
"""
SPELLINGS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.replace("'\n", "'\r\n").encode(),
    lambda text: codecs.BOM_UTF8 + text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.encode("windows-1252"),
]


@pytest.fixture
def config(tmp_path):
    return tmp_path / "sources.toml"


def edit(config, change):
    edit_file(config, change, lambda configuration: None)


def feed(name):
    return f'[sources.{name}]\nconnector = "feed"\nurl = "https://{name}.example/feed"\n'


@pytest.mark.parametrize("saved", SPELLINGS)
@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (enabling("sources", "a", False), "big one\n", "big one\nenabled = false\n"),
        (enabling("sources", "b.c", False), "= true", "= false"),
        (enabling("alerts", "cheap", False), "[alerts.cheap]\n", "[alerts.cheap]\nenabled = false\n"),
        (deleting("alerts", "cheap"), FILE[FILE.index("[alerts") : FILE.index("# Slow")], ""),
    ],
)
def test_only_the_edit_differs(config, saved, change, old, new):
    config.write_bytes(saved(FILE))
    edit(config, change)
    assert config.read_bytes() == saved(FILE.replace(old, new))


@pytest.mark.parametrize(
    "alerts",
    [
        "alerts = {{ x = {{ {on}, {to} }}, y = {{ {on}, {to} }} }}",
        "[alerts]\nx = {{ {on}, {to} }}\ny = {{ {on}, {to} }}",
        "[alerts]\nx.{on}\nx.{to}\ny.{on}\ny.{to}",
        "[alerts.x]\n{on}\n[alerts.y]\n{on}\n{to}\n[alerts.x.to]\nkind = 'ntfy'\nurl = 'https://n.example/t'",
    ],
)
def test_a_table_is_found_however_it_is_written(config, alerts):
    config.write_text(
        alerts.format(on="on = 'health'", to="to = { kind = 'ntfy', url = 'https://n.example/t' }")
    )
    before = tomllib.loads(config.read_text())["alerts"]
    edit(config, enabling("alerts", "x", False))
    assert tomllib.loads(config.read_text())["alerts"] == before | {"x": before["x"] | {"enabled": False}}
    edit(config, deleting("alerts", "x"))
    assert tomllib.loads(config.read_text())["alerts"] == {"y": before["y"]}


@pytest.mark.parametrize(
    ("change", "says"),
    [(appending("[sources.x]\n"), "connector: missing"), (enabling("sources", "x", True), "no longer has")],
)
def test_a_refused_edit_writes_nothing(config, change, says):
    config.write_text(FILE, "utf-8")
    with pytest.raises(ConfigError, match=says):
        edit(config, change)
    assert config.read_text("utf-8") == FILE


def test_an_edit_by_hand_during_the_check_is_kept(config):
    by_hand = [feed("hand")]
    edit_file(config, appending(feed("page")), lambda _: by_hand and config.write_text(by_hand.pop()))
    assert config.read_text() == f"{feed('hand')}\n{feed('page')}"


def test_edits_at_once_are_all_kept(config):
    names = [f"s{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: edit(config, appending(feed(name))), names))
    assert sorted(tomllib.loads(config.read_text())["sources"]) == names
