"""The scheduler reads sources.toml again when it, or a file that it names, has changed, and only then."""

import os
from unittest.mock import Mock

import pytest

from collector.app import followed_file
from collector.model.errors import StoreError


class Followed:
    def __init__(self, folder, world, monkeypatch):
        self.config, self.list, self._world = folder / "sources.toml", folder / "urls.txt", world
        self.config.write_text('[[url_lists]]\nfile = "urls.txt"\n')
        self.list.write_text("https://example.com/a")
        self.load, self.logger = Mock(wraps=followed_file.read_configuration), Mock()
        monkeypatch.setattr(followed_file, "read_configuration", self.load)
        self._file = followed_file.FollowedFile(self.config, self.logger)
        self._file.apply(world.runtime)

    def tick(self):
        """Returns the last part of each enabled source's URL."""
        self._file.follow(self._world.runtime)
        sources = self._world.store.sources.all()
        return {source.options["url"].rpartition("/")[2] for source in sources if source.enabled}


@pytest.fixture
def followed(tmp_path, local, monkeypatch):
    return Followed(tmp_path, local, monkeypatch)


def test_files_that_have_not_changed_are_not_loaded_again(followed):
    assert (followed.tick(), followed.tick(), followed.load.call_count) == ({"a"}, {"a"}, 1)


def test_an_edit_that_keeps_the_size_and_the_time_is_picked_up(followed):
    before = followed.list.stat()
    followed.list.write_text("https://example.com/b")
    os.utime(followed.list, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert followed.tick() == {"b"}


def test_a_source_that_an_edit_disables_is_logged_without_its_key(followed):
    for url in ("https://example.com/b?api_key=s3cret", "https://example.com/c"):
        followed.list.write_text(url)
        followed.tick()
    message, fields = followed.logger.warning.call_args
    assert (message, "https://example.com/b?api_key=***." in fields["warning"]) == (
        ("Sources disabled",),
        True,
    )


def test_a_missing_list_is_reported_once_and_picked_up_when_it_comes(followed, tmp_path):
    followed.config.write_text('[[url_lists]]\nfile = "later.txt"\n')
    assert (followed.tick(), followed.tick()) == ({"a"}, {"a"})
    assert (followed.load.call_count, followed.logger.error.call_count) == (2, 1)
    (tmp_path / "later.txt").write_text("https://example.com/b")
    assert followed.tick() == {"b"}


@pytest.mark.parametrize(
    "mistake",
    [
        "[[url_lists",
        "url_lists = 1",
        "[[url_lists]]\nfile = 1",
        "[sources]\na = 1",
        '[[url_lists]]\nfile = "\\u0000"',
    ],
)
def test_a_mistake_in_the_file_is_outlived(followed, mistake):
    followed.config.write_text(mistake)
    assert (followed.tick(), followed.logger.error.call_count) == ({"a"}, 1)


def test_a_list_that_was_read_while_it_was_rewritten_is_read_again(followed):
    whole, load = "https://example.com/a\nhttps://example.com/b", followed.load._mock_wraps

    def load_when_half_written(*arguments):
        followed.load.side_effect = None
        followed.list.write_text("https://example.com/a")
        sources = load(*arguments)
        followed.list.write_text(whole)
        return sources

    followed.list.write_text(whole)
    os.utime(followed.list, (0, 0))
    followed.load.side_effect = load_when_half_written
    assert (followed.tick(), followed.tick()) == ({"a"}, {"a", "b"})


def test_an_edit_that_met_an_outage_is_applied_afterwards(followed, local, monkeypatch):
    followed.list.write_text("https://example.com/b")
    with monkeypatch.context() as patch:
        patch.setattr(local.store.sources, "put", Mock(side_effect=StoreError("down")))
        with pytest.raises(StoreError):
            followed.tick()
    assert followed.tick() == {"b"}


def test_a_sources_file_is_followed_when_its_link_is_pointed_elsewhere(followed, tmp_path):
    followed.config.write_text('[sources.acme]\nconnector = "csv"\nurl = "latest.csv"\nid = "id"')
    for name in ("may.csv", "june.csv"):
        (tmp_path / "latest.csv").unlink(missing_ok=True)
        (tmp_path / "latest.csv").symlink_to(name)
        assert followed.tick() == {name}
