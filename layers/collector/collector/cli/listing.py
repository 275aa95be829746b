"""The command `list`."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

from collector.app.flats import Flat, ListedFlat, list_flats
from collector.app.index.refresh import Progress
from collector.app.opening import open_store
from collector.cli.output import note, print_json, say, warn
from collector.cli.table import print_table
from collector.config.names import named_sources
from collector.facts.reader import Facts
from collector.model.listing import Listing
from collector.model.source import label_of
from collector.model.text import count
from collector.model.times import format_time, utc_now
from collector.reading.rows import COLUMNS, columns_of

_PERIODS = {"night": "/night", "week": "/wk", "month": "/mo", "year": "/yr", None: ""}
_NUMERIC = ("price", "trend", "m²", "rooms", "days")
_CLIPPED = ("flat", "source", "id")


def command(args: Namespace) -> int:
    with open_store(args.store) as store:
        sources = named_sources(store, args.sources)
        rule = None
        if args.alert is not None:
            from collector.app.alerts import rule_named

            rule, subscribed = rule_named(args.config, args.store, store, args.alert)
            sources = [source for source in sources if source.id in subscribed]
        options = {"rule": rule, "sort": args.sort, "reverse": args.reverse, "limit": args.limit}
        with _showing_progress() as report:
            flats, total = list_flats(store, sources, warn, report=report, **options)
    if args.json:
        print_json([_as_json(*flat, utc_now()) for flat in flats])
    elif flats:
        _print_flats(flats, {source.id: label_of(source) for source in sources}, utc_now())
    else:
        say(f"No active listing passes the filters of {args.alert}." if rule else "No listing is active.")
    if total > len(flats):
        note(f"{len(flats):,} of {count(total, 'flat')}. --limit shows more.")
    return 0


@contextmanager
def _showing_progress() -> Iterator[Callable[[Progress], None]]:
    """Shows nothing unless the index takes long enough to report."""
    latest: list[Progress] = []

    def describe() -> str:
        return "Building the index: {} listings, {:,} of {:,}".format(*latest[-1])

    def report(progress: Progress) -> None:
        from collector.cli.progress import showing  # it is slow to import

        latest.append(progress)
        if len(latest) == 1:
            stack.enter_context(showing(describe))

    with ExitStack() as stack:
        yield report


def _as_json(head: Listing, facts: Facts | None, flat: Flat, now: datetime) -> dict[str, Any]:
    return dict(zip(COLUMNS, columns_of(head), strict=True)) | {
        "out_of_view_since": flat.out_of_view_since and format_time(flat.out_of_view_since),
        "days_listed": _days(flat, now),
        "first_price": flat.first_price,
        "facts": facts and facts.as_dict(),
        "links": _links(flat),
    }


def _print_flats(flats: list[ListedFlat], labels: dict[str, str], now: datetime) -> None:
    """Prints the flats. Those with no facts have a table of their own, since they would fill no column."""
    described, bare = [], []
    for head, facts, flat in flats:
        days, label = f"{_days(flat, now):,}", labels[head.source_id]
        if facts and any((facts.price, facts.area, facts.rooms, facts.title, facts.address)):
            name = _name(facts, f"{label} {head.source_item_id}")
            cells = _price(facts), _trend(facts.price, flat.first_price), _figure(facts.area), _rooms(facts)
            described.append(([*cells, days, name], flat))
        else:
            bare.append(([f"{head.first_seen_at:%Y-%m-%d %H:%M}", days, label, head.source_item_id], flat))
    _print_with_links(("price", "trend", "m²", "rooms", "days", "flat"), described)
    if described and bare:
        say()
    _print_with_links(("first seen (UTC)", "days", "source", "id"), bare)


def _print_with_links(header: Sequence[str], rows: list[tuple[list[str], Flat]]) -> None:
    """Prints a table of flats. It has a column that marks those out of view only if any is."""
    if any(flat.out_of_view_since for _, flat in rows):
        header = (*header, "status")
        rows = [([*cells, "out of view" if flat.out_of_view_since else ""], flat) for cells, flat in rows]
    if rows:
        cells, links = [cells for cells, _ in rows], [_links(flat) for _, flat in rows]
        print_table(header, cells, numeric=_NUMERIC, clipped=_CLIPPED, links=links)


def _links(flat: Flat) -> list[str]:
    return list(dict.fromkeys(link.url for link in flat.links if link.url))


def _days(flat: Flat, now: datetime) -> int:
    return max((now - flat.links[0].first_seen_at).days, 0)


def _name(facts: Facts, untitled: str) -> str:
    place = facts.address or facts.city or facts.postcode
    return ", ".join(dict.fromkeys(filter(None, (facts.title or untitled, place))))


def _price(facts: Facts) -> str:
    if facts.price is None:
        return ""
    amount = f"{facts.price:,.2f}".removesuffix(".00")
    return f"{amount} {facts.currency or ''}".rstrip() + _PERIODS[facts.period]


def _trend(price: float | None, first_price: float | None) -> str:
    if not (price and first_price) or price == first_price:
        return ""
    change = price / first_price - 1
    return ">+999%" if change >= 10 else f"{change:+.1%}" if abs(change) < 0.01 else f"{change:+.0%}"


def _rooms(facts: Facts) -> str:
    if facts.rooms is not None or facts.bedrooms is None:
        return _figure(facts.rooms)
    return f"{_figure(facts.bedrooms)} bed" if facts.bedrooms else "studio"


def _figure(number: float | None) -> str:
    return "" if number is None else f"{number:,.1f}".removesuffix(".0")
