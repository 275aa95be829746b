"""Every way of erasing goes by the one list of what a source owns."""

import pytest

from collector.app.erase import purge_listings, purge_source, reset_source
from collector.collect import erasure
from collector.model.times import utc_now
from collector.stores.absences import entry_key

FILES = ("work/acme/copy/1", "work/acme/packed/1", "rejects/acme/1.jsonl", "replies/acme/last.json")


@pytest.mark.parametrize(
    ("erase", "marks_left", "files_left"),
    [
        (lambda store: purge_listings(store, "acme", ["1"]), "2", ()),
        (lambda store: purge_source(store, "acme", utc_now), "", ()),
        (lambda store: reset_source(store, "acme", utc_now), "12", FILES[2:]),
    ],
    ids=["ids", "source", "reset"],
)
def test_one_more_line_is_enough_to_be_erased(local, site, monkeypatch, erase, marks_left, files_left):
    monkeypatch.setattr(erasure, "OWNED", (*erasure.OWNED, erasure._Entries("marks/{source}")))
    local.define(url=site.serve("/", [{"id": 1}, {"id": 2}]), id="id")
    local.run()
    store, marks = local.store, {name: f"marks/acme/{entry_key(name)}" for name in "12"}
    store.entries.put(dict.fromkeys(marks.values(), b"{}"))
    for key in FILES:
        store.archive.put(key, b"1")
    erase(store)
    assert "".join(name for name, key in marks.items() if store.entries.get([key])) == marks_left
    assert tuple(filter(store.archive.get, FILES)) == files_left
    assert "marks/acme/" in erasure.own_entries("acme")
