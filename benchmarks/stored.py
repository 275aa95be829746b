"""A store that is full of the server's listings, written straight to it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from benchmarks import stack
from benchmarks.listings import listing
from benchmarks.server import PAGE
from collector.model.listing import Listing
from collector.stores.protocols import Store

SOURCE = "acme"

_START = datetime(2026, 1, 1, tzinfo=UTC)
FACTS = {
    **{name: name for name in ("title", "description", "price", "currency", "rooms")},
    "area": "area_m2",
    "address": "address.street",
    "city": "address.city",
    "latitude": "address.lat",
    "longitude": "address.lon",
}


def name_the_source(store: Store) -> None:
    source = stack.json_source(SOURCE, "http://127.0.0.1", facts=FACTS, country="DE")
    store.sources.put(source)


def first_version(number: int) -> Listing:
    """Each page is dated a second after the last."""
    at = _START + timedelta(seconds=number // PAGE)
    return Listing(
        source_id=SOURCE,
        source_item_id=str(number),
        url=f"https://flats.invalid/{number}",
        media_type="application/json",
        raw=listing(number),
        first_seen_at=at,
        at=at,
        event_id=f"{number:032x}",
        backfill=True,
        epoch=1,
    )


def pages(listings: int) -> Iterator[list[Listing]]:
    for start in range(0, listings, PAGE):
        yield [first_version(number) for number in range(start, start + PAGE)]
