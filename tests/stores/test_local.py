import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from collector.model.errors import StoreError
from collector.stores.local.store import open_local_store


def test_a_closed_stores_leases_are_orphaned(tmp_path):
    with closing(open_local_store(tmp_path)) as watcher:
        with closing(open_local_store(tmp_path)) as runner:
            token = runner.states.new_lease_token()
            assert not watcher.states.is_orphaned(token)
        assert watcher.states.is_orphaned(token)


def test_many_can_create_one_store_at_once(tmp_path):
    def open_and_read(_):
        with closing(open_local_store(tmp_path / "new")) as store:
            return store.sources.all()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(open_and_read, range(8))) == [[]] * 8


def test_a_newer_format_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "collector.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        open_local_store(tmp_path)


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "collector.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match=r"collector\.sqlite: file is not a database"):
        open_local_store(tmp_path)
    assert (tmp_path / "collector.sqlite").read_bytes() == b"not a database" * 100
