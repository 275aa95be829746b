"""Figures of the market: median rents by district, rooms and time, and how long flats stay on it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple, TypeVar

from collector.app.index.file import Index
from collector.app.index.filters import NO_FILTER, Filter, Selection
from collector.facts.positions import Postcodes

T = TypeVar("T")

# It stands for all larger numbers too.
MOST_ROOMS = 5
_LONGEST_BY_WEEK = timedelta(weeks=26)


class Figure(NamedTuple):
    """A median, and the number of flats behind it."""

    median: float
    flats: int


class Market(NamedTuple):
    """The flats whose prices can be compared.

    Districts come with the most flats first, and the rest in order.
    """

    currency: str | None
    # Whether prices are by the month. Those that name no period are a market of their own.
    is_monthly: bool
    flats: int
    # Of the flats that are not let. A flat that names no district counts under its city, and 2.5 rooms as 2.
    rent: Figure | None
    rent_by_district: dict[str, Figure]
    rent_per_area_by_district: dict[str, Figure]
    rent_by_rooms: dict[int, Figure]
    rent_by_district_and_rooms: dict[tuple[str, int], Figure]
    # The first price of all flats, by the first day of the week or month in which they were listed.
    is_by_week: bool
    rent_over_time: dict[date, Figure]
    # Of the flats that were let, and whose first day is known.
    days_on_market: Figure | None
    days_by_district: dict[str, Figure]


def markets(index: Index, wanted: Filter = NO_FILTER) -> list[Market]:
    """The figures of the flats that pass a filter, let or not, by currency and period, largest first."""
    groups = defaultdict(list)
    with index.snapshot() as database:
        postcodes = Postcodes(index.store.archive)
        for row in Selection(database, replace(wanted, include_let=True), postcodes).all():
            if row["price"]:
                groups[row["currency"], row["period"]].append(row)
    return [_market(rows) for rows in sorted(groups.values(), key=len, reverse=True)]


def _market(rows: list[sqlite3.Row]) -> Market:
    has_cities = len({row["city"].casefold() for row in rows if row["city"]}) > 1

    def place(row: sqlite3.Row) -> str | None:
        """Two cities may each have a district of one name."""
        names = [row["district"], row["city"] if has_cities or not row["district"] else ""]
        return ", ".join(filter(None, names)) or None

    active = [(place(x), x["rooms"] and min(int(x["rooms"]), MOST_ROOMS), x) for x in rows if not x["is_let"]]
    days = [
        (place(x), max((_day(x["gone_at"]) - _day(x["listed_at"])).days, 0))
        for x in rows
        if x["is_let"] and x["listed_at"]
    ]
    listed = [(_day(x["listed_at"] or x["first_seen_at"]), x["first_price"] or x["price"]) for x in rows]
    is_by_week = max(listed)[0] - min(listed)[0] <= _LONGEST_BY_WEEK
    over_time = _figures(
        (day - timedelta(day.weekday()) if is_by_week else day.replace(day=1), price) for day, price in listed
    )
    return Market(
        currency=rows[0]["currency"] or None,
        is_monthly=bool(rows[0]["period"]),
        flats=len(rows),
        rent=_figure([x["price"] for *_, x in active]),
        rent_by_district=_figures((name, x["price"]) for name, _, x in active),
        rent_per_area_by_district=_figures((name, x["price_per_area"]) for name, _, x in active),
        rent_by_rooms=dict(sorted(_figures((rooms, x["price"]) for _, rooms, x in active).items())),
        rent_by_district_and_rooms=_figures(((name, n), x["price"]) for name, n, x in active if name and n),
        is_by_week=is_by_week,
        rent_over_time=dict(sorted(over_time.items())),
        days_on_market=_figure([number for _, number in days]),
        days_by_district=_figures(days),
    )


def _figures(values: Iterable[tuple[T | None, float | None]]) -> dict[T, Figure]:
    groups = defaultdict(list)
    for name, value in values:
        if name is not None and value is not None:
            groups[name].append(value)
    return {name: Figure(median(x), len(x)) for name, x in sorted(groups.items(), key=lambda x: -len(x[1]))}


def _figure(values: list[float]) -> Figure | None:
    return Figure(median(values), len(values)) if values else None


def _day(time: str) -> date:
    return date.fromisoformat(time[:10])
