"""What both archives must do beyond keeping a file."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.wrappers import Response

from collector.stores.aws.archive import S3Archive
from collector.stores.local.archive import FolderArchive
from collector.stores.scratch import ScratchArchive


@pytest.fixture(params=["sqlite", "moto", "scratch"])
def archive(request):
    if request.param == "scratch":
        return ScratchArchive()
    return request.getfixturevalue(f"{request.param}_store").archive


def test_names_are_those_directly_in_a_folder(store):
    for key in ("a/b/one", "a/b/two", "a/file", "ab/other"):
        store.archive.put(key, b"")
    assert store.archive.names("a") == ["b", "file"]
    assert store.archive.names("a/b") == ["one", "two"]
    assert store.archive.names("a/absent") == store.archive.names("a/file") == []


def test_deleting_takes_one_file_and_can_be_repeated(store):
    store.archive.put("a/one", b"1")
    store.archive.put("a/one-more", b"2")
    store.archive.delete("a/one")
    store.archive.delete("a/one")
    assert store.archive.names("a") == ["one-more"]


def test_a_swap_needs_the_file_to_be_as_it_was_seen(archive):
    assert archive.get_tagged("a/file") is None
    assert archive.swap("a/file", None, b"first")
    assert not archive.swap("a/file", None, b"also first")
    seen = archive.get_tagged("a/file")
    assert archive.swap("a/file", seen, b"")
    assert not archive.swap("a/file", seen, b"late")
    assert (seen.data, archive.get("a/file"), archive.names("a")) == (b"first", b"", ["file"])
    seen = archive.get_tagged("a/file")
    archive.delete("a/file")
    assert not archive.swap("a/file", seen, b"gone")


def test_swaps_in_a_folder_lose_no_update(tmp_path):
    def add_one(_):
        archive = FolderArchive(tmp_path)
        while True:
            seen = archive.get_tagged("a/count")
            if archive.swap("a/count", seen, (seen.data if seen else b"") + b"|"):
                return

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert (tmp_path / "a/count").read_bytes() == b"|" * 40


def test_a_swap_that_meets_another_on_s3_has_lost(moto_store, moto):
    conflict = Response("<Error><Code>ConditionalRequestConflict</Code></Error>", 409)
    moto.intercept = lambda call, proceed: conflict
    assert not moto_store.archive.swap("a/file", None, b"")


def test_a_location_is_where_a_person_would_look(tmp_path):
    assert FolderArchive(tmp_path).location("a/b") == str(tmp_path / "a" / "b")
    assert S3Archive("bucket").location("a/b") == "s3://bucket/a/b"
