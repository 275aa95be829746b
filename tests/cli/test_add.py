"""`add` appends a source, and leaves all else in the file as it was."""

import codecs
import tomllib
from pathlib import Path

import pytest

from collector.cli import preview
from tests.support.site import Reply

FLATS = "id,rent\n" + "".join(f"{n},{900 + n} €\n" for n in range(6))
OLD = '# Café\n[sources.old]\nconnector = "csv"\nurl = "flats.csv"\nid = "id"'


@pytest.fixture
def config(shell):
    (shell.folder / "flats.csv").write_text(FLATS, "utf-8")
    return shell.folder / "sources.toml"


def names_in(shell):
    return sorted(source["id"] for source in shell("run", "--json").json["sources"])


def assert_refused(shell, says, *arguments):
    before = {path: path.read_bytes() for path in shell.folder.iterdir() if path.is_file()}
    result = shell("add", *arguments)
    assert (result.code, says in result.err) == (2, True), result.err
    assert {path: path.read_bytes() for path in shell.folder.iterdir() if path.is_file()} == before


def test_it_starts_the_file_and_shows_the_preview(shell, config):
    result = shell("add", "flats.csv")
    assert config.read_text("utf-8") == shell("suggest", "flats.csv").out
    assert config.read_text("utf-8") in result.out
    assert shell("preview", "flats").out in result.out
    assert sorted(path.name for path in shell.folder.iterdir()) == ["flats.csv", "sources.toml"]


@pytest.mark.parametrize(
    "before",
    [
        OLD.encode(),
        f"{OLD}\n".encode(),
        f"{OLD}\n\n".encode(),
        f"{OLD}  # no line end".encode(),
        f"{OLD}\n".replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + OLD.encode(),
        OLD.replace("\n", "\r\n").encode("utf-16"),
        OLD.encode("windows-1252"),
        f'{OLD}\n[sources.old.facts]\nprice = "rent"\n[defaults]\nevery = "2h"\nconnector = "json"'.encode(),
    ],
)
def test_what_was_there_stays_byte_for_byte(shell, config, before):
    config.write_bytes(before)
    assert shell("add", "flats.csv").code == 0
    after = config.read_bytes()
    assert after.startswith(before)
    assert after.count(b"\r") == (after.count(b"\n") if b"\r" in before else 0)
    assert names_in(shell) == ["flats", "old"]


def test_a_name_that_is_taken_gets_a_number(shell, config):
    assert [shell("add", "flats.csv").err for _ in range(2)] == ["", "warning: flats has the same url\n"]
    shell("add", "flats.csv")
    shell("add", "flats.csv", "--name", "lyon.centre")
    assert names_in(shell) == ["flats", "flats-2", "flats-3", "lyon.centre"]


def test_another_file_keeps_its_link_and_its_mode(shell, config):
    real = shell.folder / "real.toml"
    real.write_text(OLD, "utf-8")
    real.chmod(0o640)
    (shell.folder / "link.toml").symlink_to(real)
    assert shell("add", "flats.csv", "--config", "link.toml").code == 0
    assert list(tomllib.loads(real.read_text("utf-8"))["sources"]) == ["old", "flats"]
    assert (real.stat().st_mode & 0o777, config.exists()) == (0o640, False)


@pytest.mark.parametrize(
    ("before", "arguments", "says"),
    [
        (None, ["absent.csv"], "No such file"),
        (None, ["flats.csv", "--config", "absent/sources.toml"], "cannot write beside"),
        (OLD, ["absent.csv"], "No such file"),
        (OLD, ["flats.csv", "--name", "old"], 'already has a source named "old"'),
        (OLD, ["flats.csv", "--name", "my flats"], "a source's name is"),
        (OLD, ["flats.csv", "--name", ""], "a source's name is"),
        ("[sources.old", ["flats.csv"], "not valid TOML"),
        (
            'sources = { old = { connector = "feed", url = "x.rss" } }',
            ["flats.csv"],
            "cannot be added to sources.toml",
        ),
    ],
)
def test_a_failure_changes_nothing(shell, config, before, arguments, says):
    if before:
        config.write_text(before, "utf-8")
    assert_refused(shell, says, *arguments)


def test_a_source_whose_preview_fails_is_not_added(shell, config, site):
    config.write_text(OLD, "utf-8")
    replies = iter([FLATS.encode()])
    url = site.serve("/flats.csv", lambda request: next(replies, Reply(status=403)))
    assert_refused(shell, "its preview failed", url)


def test_credentials_in_defaults_go_to_no_new_host(shell, config, site, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    config.write_text('[defaults]\nheaders = { Authorization = "env:TOKEN" }\n')
    assert_refused(shell, "[defaults] has credentials", site.serve("/flats.csv", FLATS.encode()))
    assert [request.headers.get("Authorization") for request in site.requests] == [None]


def test_an_edit_made_meanwhile_is_kept(shell, config, monkeypatch):
    monkeypatch.setattr(preview, "show_preview", lambda *_, **__: config.write_text(OLD, "utf-8"))
    assert shell("add", "flats.csv").code == 0
    assert config.read_text("utf-8").startswith(OLD)
    assert names_in(shell) == ["flats", "old"]


@pytest.mark.parametrize("before", [None, OLD])
def test_a_write_that_fails_halfway_is_taken_back(shell, config, monkeypatch, before):
    def open_on_a_full_disk(path, mode="r", *rest, real_open=Path.open, **options):
        file = real_open(path, mode, *rest, **options)
        if mode in ("r+b", "wb"):
            write = file.write

            def write_half(data):
                file.write = write
                write(data[:-20])
                raise OSError(28, "No space left on device")

            file.write = write_half
        return file

    if before:
        config.write_text(before, "utf-8")
    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    assert_refused(shell, "No space left", "flats.csv")
