"""Real files are stored as the latest release stored them."""

import json
from functools import cache

import pytest

from collector.model.listing import item_key
from tests.releases.frozen import DATA, RECORD, fingerprint, real_files

FROZEN = json.loads(RECORD.read_text())
files = cache(real_files)


@pytest.mark.skipif(not DATA.is_dir(), reason="the real files are not in the repository")
@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("name", FROZEN)
def test_ids_bytes_and_events_are_spelt_as_they_were(local, tmp_path, name):
    (file := tmp_path / name).write_bytes(files()[name])
    local.define(url=file.as_uri(), **FROZEN[name]["keys"])
    local.run()
    rows = [(item_key(x.source_item_id), x.raw, x.fields, x.type, x.backfill) for x in local.listings()]
    assert {"keys": FROZEN[name]["keys"], **fingerprint(rows)} == FROZEN[name]
