import pytest

from collector.app.flats import find_flats
from collector.app.index.file import Index
from collector.app.index.filters import Filter
from collector.model.source import Source
from collector.model.times import utc_now
from tests.support.versions import write

NAMES = (
    "title description address city district postcode image price total_price area rooms latitude longitude"
)
FACTS = {name: name for name in NAMES.split()}


class Town:
    """A store whose listings a test writes, and its index."""

    def __init__(self, store):
        self.store, self.index = store, Index(store)
        for name in ("acme", "rival"):
            self.define(name)

    def define(self, name, **options):
        options = {"url": "http://127.0.0.1/", "id": "id", "country": "DE", "facts": FACTS} | options
        self.store.sources.put(Source(id=name, connector="json", options=options))

    def put(self, item_id, source="acme", at=None, version=(), **record):
        """A number is a flat of its own, and the same one on either source."""
        flat = {"title": f"Flat {item_id}", "address": f"Kastanienallee {item_id}, 10435 Berlin", "area": 50}
        record = flat | {"price": 1000, "rooms": 2, "city": "Berlin"} | record
        if isinstance(record["price"], int):
            record["price"] = f"{record['price']} € / Monat"
        link = {"url": f"https://{source}.example/{item_id!a}"}
        return write(self.store, str(item_id), at or utc_now(), record, source, **link | dict(version))

    def page(self, sort=None, reverse=False, **wanted):
        assert self.index.refresh().is_done
        return find_flats(self.index, Filter(**wanted), sort=sort, reverse=reverse)

    def ids(self, **wanted):
        return {int(flat.source_item_id) for flat in self.page(**wanted).flats}


@pytest.fixture
def town(sqlite_store):
    return Town(sqlite_store)


@pytest.fixture
def any_town(store):
    return Town(store)
