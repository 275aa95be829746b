"""What people ask of a store's flats: a page of them, one in full, a map, and the choices for a filter.

Each answers from an `Index`, as of its last refresh.
"""

import sqlite3
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from collector.alerts.rule import Rule
from collector.app.index.file import Index
from collector.app.index.filters import NO_FILTER, Filter, Selection
from collector.app.index.grouping import mark_among
from collector.app.index.refresh import Progress
from collector.app.index.schema import Summary
from collector.config.url_lists import Warn
from collector.facts.positions import Position, Postcodes, coordinates_of
from collector.facts.reader import FactReader, Facts
from collector.model.errors import ConfigError
from collector.model.listing import Listing, item_key
from collector.model.source import Source, label_of
from collector.model.text import choices
from collector.reading.history import Reading, VersionEvent
from collector.reading.text import listing_text, page_text
from collector.stores.marks import Mark
from collector.stores.protocols import Store

MOST_COUNTED = 1000
MOST_POINTS = 2000
_MOST_PLACES = 200


class Link(NamedTuple):
    """One of a flat's listings. Its `url` is the source's own text, and may have any scheme."""

    source_id: str
    source_item_id: str
    url: str | None
    first_seen_at: datetime
    is_let: bool
    out_of_view_since: datetime | None


class Flat(NamedTuple):
    """A flat, by the listing that stands for it."""

    source_id: str
    source_item_id: str
    facts: Facts
    # From any of its listings.
    image: str | None
    # The earliest that is in the same currency and for the same period as `facts.price`.
    first_price: float | None
    # The median `price_per_area` of its district, or else of its city. None if that has few flats.
    district_median: float | None
    first_seen_at: datetime
    is_let: bool
    # When it was let, or went out of view. None while a source shows it.
    out_of_view_since: datetime | None
    mark: Mark
    # All its listings, from the first seen.
    links: list[Link]

    @property
    def source_ids(self) -> set[str]:
        return {link.source_id for link in self.links}


class ListedFlat(NamedTuple):
    """A flat with the listing that stands for it, whose source may have no `facts`."""

    head: Listing
    facts: Facts | None
    flat: Flat


class FlatPage(NamedTuple):
    """Some of the flats that pass a filter."""

    flats: list[Flat]
    total: int
    # False if counting stopped at `total`, so that there are more.
    is_total_exact: bool
    has_next: bool


class FlatInFull(NamedTuple):
    """A flat with what only its own page shows."""

    flat: Flat
    # Plain text, in paragraphs.
    description: list[str]
    # Each price of its listing, from when it was asked, in the currency and for the period of today's.
    prices: list[tuple[datetime, float]]
    # Of all its listings, oldest first.
    events: list[VersionEvent]
    # It is approximate if it has a `radius_km`.
    position: Position | None


class MapPoint(NamedTuple):
    """A flat on the map. Its position is approximate if that has a `radius_km`."""

    flat: Flat
    position: Position


class FlatMap(NamedTuple):
    """The newest flats that pass a filter, up to `MOST_POINTS`."""

    points: list[MapPoint]
    # How many of them have no position.
    unplaced: int
    # Whether older flats pass too.
    is_truncated: bool


class Choices(NamedTuple):
    """What a filter can name. Places come with their number of flats, the largest first."""

    districts: dict[str, int]
    cities: dict[str, int]
    # By id, what people know it by.
    sources: dict[str, str]


def find_flats(
    index: Index,
    wanted: Filter = NO_FILTER,
    *,
    sort: str | None = None,
    reverse: bool = False,
    offset: int = 0,
    limit: int = 24,
    count_all: bool = False,
    warn: Warn = lambda message: None,
) -> FlatPage:
    """The newest flats, or those with the lowest of the fact `sort`. Those that lack it come last.

    Unless it is to `count_all`, it counts only so far, so that its cost does not grow with the store.
    """
    if sort is not None and sort not in FactReader.columns:
        raise ConfigError(f'--sort: no fact is named "{sort}". {choices(sort, FactReader.columns)}')
    offset, limit = (min(max(x, 0), 2**31) for x in (offset, limit))
    with index.snapshot() as database:
        selection = Selection(database, wanted, Postcodes(index.store.archive, warn))
        known = _count_of_all(database) if wanted == NO_FILTER else None
        total = known or selection.count(-1 if count_all else MOST_COUNTED + 1)
        rows = selection.page(sort, reverse, offset, limit + 1, are_many=total > MOST_COUNTED)
        flats = [_flat(database, row)[0] for row in rows[:limit]]
    is_exact = bool(known) or count_all or total <= MOST_COUNTED
    return FlatPage(flats, total if is_exact else MOST_COUNTED, is_exact, len(rows) > limit)


def flat_of(index: Index, source_id: str, source_item_id: str) -> Flat | None:
    """The flat that a listing belongs to, with that listing standing for it. None if there is none."""
    found = _look_up(index, source_id, source_item_id)
    return found[0] if found else None


def flat_in_full(index: Index, source_id: str, source_item_id: str) -> FlatInFull | None:
    if not (found := _look_up(index, source_id, source_item_id)):
        return None
    (flat, summaries), store = found, index.store
    sources = (store.sources.get(name) for name in flat.source_ids)
    reading = Reading(store, list(filter(None, sources)))
    if not (head := reading.head(source_id, flat.source_item_id)):
        return None
    heads = filter(None, (reading.head(link.source_id, link.source_item_id) for link in flat.links))
    events = sorted((x for each in heads for x in reading.history(each)), key=lambda event: event.version.at)
    description = next(filter(None, (summary.advert.facts.description for summary in summaries)), None)
    if description:
        paragraphs = [line for line in description.splitlines() if line.strip()]
    else:
        paragraphs = page_text(page) if (page := reading.detail(head)) else listing_text(head)
    position = _position(summaries, Postcodes(store.archive))
    return FlatInFull(flat, paragraphs, _prices(reading, head), events, position)


def flat_map(index: Index, wanted: Filter = NO_FILTER) -> FlatMap:
    postcodes = Postcodes(index.store.archive)
    with index.snapshot() as database:
        selection = Selection(database, wanted, postcodes)
        are_many = selection.count(MOST_POINTS + 1) > MOST_POINTS
        rows = selection.page(None, False, 0, MOST_POINTS, are_many=are_many)
        flats = [_flat(database, row) for row in rows]
    points = [MapPoint(flat, at) for flat, summaries in flats if (at := _position(summaries, postcodes))]
    return FlatMap(points, len(flats) - len(points), are_many)


def filter_choices(index: Index) -> Choices:
    def places(column: str) -> dict[str, int]:
        sql = f"""SELECT {column}, sum(flats) AS n FROM districts WHERE {column} != ''
            GROUP BY 1 HAVING n ORDER BY n DESC, 1 LIMIT ?"""
        return dict(map(tuple, database.execute(sql, [_MOST_PLACES])))

    with index.snapshot() as database:
        districts, cities = places("district"), places("city")
    return Choices(districts, cities, {source.id: label_of(source) for source in index.store.sources.all()})


def list_flats(
    store: Store,
    sources: Sequence[Source],
    warn: Warn,
    *,
    rule: Rule | None = None,
    sort: str | None = None,
    reverse: bool = False,
    limit: int = 20,
    report: Callable[[Progress], None] = lambda progress: None,
) -> tuple[list[ListedFlat], int]:
    """The first `limit` of the active flats that pass an alert's `rule`, and how many there are in all.

    Each links only to the active listings of `sources`.
    """
    reading, names = Reading(store, sources), tuple(source.id for source in sources)
    if sort in FactReader.columns and not reading.has_facts:
        raise ConfigError(f"--sort {sort} needs a source with facts. collector suggest can find them")
    wanted = Filter(sources=None if len(names) == len(store.sources.all()) else names, rule=rule)
    with Index(store) as index:
        index.refresh(report=report)
        page = find_flats(index, wanted, sort=sort, reverse=reverse, limit=limit, count_all=True, warn=warn)
    flats = []
    for flat in page.flats:
        if head := reading.head(flat.source_id, flat.source_item_id):
            links = [link for link in flat.links if link.source_id in reading.sources and not link.is_let]
            own = next(link for link in links if link[:2] == flat[:2])
            shown = flat._replace(links=links, out_of_view_since=own.out_of_view_since)
            flats.append(ListedFlat(head, reading.facts(head), shown))
    return flats, page.total


def _count_of_all(database: sqlite3.Connection) -> int | None:
    """How many flats are neither let nor hidden. None while the districts are still to be counted."""
    sql = """SELECT sum(flats) - (SELECT count(*) FROM listings WHERE hidden > 0 AND NOT is_let AND NOT rank)
        FROM districts WHERE NOT EXISTS (SELECT 1 FROM districts WHERE flats IS NULL)
        AND NOT EXISTS (SELECT 1 FROM unmatched)"""
    total: int | None = database.execute(sql).fetchone()[0]
    return total


def _look_up(index: Index, source_id: str, source_item_id: str) -> tuple[Flat, list[Summary]] | None:
    """A listing's `entry_key` may stand for its id, where that must not be shown."""
    with index.snapshot() as database:
        sql = """SELECT * FROM listings WHERE source = ?1 AND key = ?2
            UNION ALL SELECT * FROM listings WHERE +source = ?1 AND entry_key = ?2"""
        row = database.execute(sql, [item_key(source_id), item_key(source_item_id)]).fetchone()
        return _flat(database, row) if row else None


def _flat(database: sqlite3.Connection, shown: sqlite3.Row) -> tuple[Flat, list[Summary]]:
    """With the summaries of its listings, of which the one that is `shown` comes first."""
    sql = """SELECT id, is_let, mark, summary FROM listings JOIN summaries USING (id)
        WHERE flat = ? ORDER BY id != ?, rank"""
    rows = database.execute(sql, [shown["flat"], shown["id"]]).fetchall()
    summaries = [Summary.decoded(row["summary"]) for row in rows]
    adverts = [summary.advert for summary in summaries]
    links = [
        Link(x.source_id, x.source_item_id, x.url, x.seen_at, bool(row["is_let"]), x.gone_at)
        for x, row in zip(adverts, rows, strict=True)
        if x.seen_at
    ]
    sql = "SELECT max(median) FROM districts WHERE (district, city, currency, period) = (?, ?, ?, ?)"
    place = [shown[name] for name in ("district", "city", "currency", "period")]
    flat = Flat(
        source_id=adverts[0].source_id,
        source_item_id=adverts[0].source_item_id,
        facts=adverts[0].facts,
        image=next(filter(None, (advert.facts.image for advert in adverts)), None),
        first_price=summaries[0].first_price,
        district_median=database.execute(sql, place).fetchone()[0] if any(place[:2]) else None,
        first_seen_at=datetime.fromisoformat(shown["newest"]),
        is_let=all(link.is_let for link in links),
        out_of_view_since=adverts[0].gone_at if all(advert.gone_at for advert in adverts) else None,
        mark=mark_among(rows),
        links=sorted(links, key=lambda link: (link.first_seen_at, link.source_id, link.source_item_id)),
    )
    return flat, summaries


def _position(summaries: list[Summary], postcodes: Postcodes) -> Position | None:
    """Any listing's own coordinates come before a postcode's centre."""
    exact = (coordinates_of(summary.advert.facts) for summary in summaries)
    approximate = (postcodes.position_of(summary.advert.facts, summary.country) for summary in summaries)
    return next(filter(None, exact), None) or next(filter(None, approximate), None)


def _prices(reading: Reading, head: Listing) -> list[tuple[datetime, float]]:
    prices: list[tuple[datetime, float]] = []
    for event, (then, now) in zip(reading.history(head), reading.fact_history(head), strict=False):
        is_comparable = then and now and (then.currency, then.period) == (now.currency, now.period)
        if is_comparable and then and then.price and not (prices and prices[-1][1] == then.price):
            prices.append((event.version.at, then.price))
    return prices
