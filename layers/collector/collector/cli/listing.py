"""The command `list`."""

import shutil
from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from collector.cli.opening import open_store
from collector.cli.output import note, print_json, print_line, say, warn
from collector.config.names import named_sources
from collector.model.source import label_of
from collector.model.text import count, printable
from collector.model.times import utc_now
from collector.reading.history import Reading
from collector.reading.rows import COLUMNS, columns_of
from collector.reading.shortlist import Shortlisted, active_heads, shortlist

if TYPE_CHECKING:
    from collector.facts.reader import Facts

_PERIODS = {"night": "/night", "week": "/wk", "month": "/mo", "year": "/yr", None: ""}
_NUMBERS = ("price", "trend", "m²", "rooms", "days")
# The columns that give way when the terminal is narrow.
_ELASTIC, _NARROWEST = ("flat", "source", "id"), 8
_GAP = "  "


def command(args: Namespace) -> int:
    with open_store(args.store) as store:
        sources = named_sources(store, args.sources)
        rule = None
        if args.alert is not None:
            from collector.alerts.events import subject_of
            from collector.cli.alerts import rule_named
            from collector.facts.positions import Postcodes

            rule, subscribed = rule_named(args, store, args.alert)
            sources = [source for source in sources if source.id in subscribed]
        reading = Reading(store, sources)
        heads = active_heads(reading)
        if rule:
            heads = reading.prefetched(heads, for_facts_alone=False)
            postcodes = Postcodes(store.archive, warn)
            heads = (x for x in heads if rule.passes(subject_of(reading, postcodes, x, reading.facts(x))))
        flats, total = shortlist(reading, heads, sort=args.sort, reverse=args.reverse, limit=args.limit)
    if args.json:
        print_json([_as_json(flat, utc_now()) for flat in flats])
    elif flats:
        _print_flats(flats, {source.id: label_of(source) for source in sources}, utc_now())
    else:
        say(f"No active listing passes the filters of {args.alert}." if rule else "No listing is active.")
    if total > len(flats):
        note(f"{len(flats):,} of {count(total, 'flat')}. --limit shows more.")
    return 0


def _as_json(flat: Shortlisted, now: datetime) -> dict[str, Any]:
    return dict(zip(COLUMNS, columns_of(flat.head), strict=True)) | {
        "days_listed": _days(flat, now),
        "first_price": flat.first_price,
        "facts": flat.facts and flat.facts.as_dict(),
        "links": _links(flat),
    }


def _print_flats(flats: list[Shortlisted], labels: dict[str, str], now: datetime) -> None:
    """Prints the flats. Those with no facts have a table of their own, since they would fill no column."""
    described, bare = [], []
    for flat in flats:
        head, facts, first_price, _ = flat
        days, label = f"{_days(flat, now):,}", labels[head.source_id]
        if facts and any((facts.price, facts.area, facts.rooms, facts.title, facts.address)):
            name = _name(facts, f"{label} {head.source_item_id}")
            cells = _price(facts), _trend(facts.price, first_price), _figure(facts.area), _rooms(facts)
            described.append(([*cells, days, name], _links(flat)))
        else:
            bare.append(
                ([f"{head.first_seen_at:%Y-%m-%d %H:%M}", days, label, head.source_item_id], _links(flat))
            )
    _print_with_links(("price", "trend", "m²", "rooms", "days", "flat"), described)
    if described and bare:
        say()
    _print_with_links(("first seen (UTC)", "days", "source", "id"), bare)


def _print_with_links(header: Sequence[str], rows: list[tuple[list[str], list[str]]]) -> None:
    """Prints a table with each link whole on a line of its own, since half a link leads nowhere."""
    if not rows:
        return
    room = shutil.get_terminal_size().columns
    lines = [(list(header), []), *((list(map(printable, cells)), links) for cells, links in rows)]
    widths = {title: max(cell_len(cells[at]) for cells, _ in lines) for at, title in enumerate(header)}
    elastic = [title for title in header if title in _ELASTIC]
    widths |= {title: min(widths[title], room) for title in elastic}
    while sum(widths.values()) + len(_GAP) * (len(header) - 1) > room:
        if widths[widest := max(elastic, key=widths.__getitem__)] <= _NARROWEST:
            break
        widths[widest] -= 1
    for cells, links in lines:
        fitted = (
            _fitted(cell, widths[title], title in _NUMBERS) for cell, title in zip(cells, header, strict=True)
        )
        print_line(_GAP.join(fitted).rstrip())
        for link in links:
            print_line((_GAP if cell_len(_GAP + link) <= room else "") + printable(link))


def _fitted(cell: str, width: int, is_a_number: bool) -> str:
    if cell_len(cell) > width:
        return set_cell_size(cell, width - 1) + "…"
    return cell.rjust(width) if is_a_number else set_cell_size(cell, width)


def _links(flat: Shortlisted) -> list[str]:
    return list(dict.fromkeys(member.url for member in flat.members if member.url))


def _days(flat: Shortlisted, now: datetime) -> int:
    return max((now - flat.members[0].first_seen_at).days, 0)


def _name(facts: "Facts", untitled: str) -> str:
    place = facts.address or facts.city or facts.postcode
    return ", ".join(dict.fromkeys(filter(None, (facts.title or untitled, place))))


def _price(facts: "Facts") -> str:
    if facts.price is None:
        return ""
    amount = f"{facts.price:,.2f}".removesuffix(".00")
    return f"{amount} {facts.currency or ''}".rstrip() + _PERIODS[facts.period]


def _trend(price: float | None, first_price: float | None) -> str:
    if not (price and first_price) or price == first_price:
        return ""
    change = price / first_price - 1
    return ">+999%" if change >= 10 else f"{change:+.1%}" if abs(change) < 0.01 else f"{change:+.0%}"


def _rooms(facts: "Facts") -> str:
    if facts.rooms is not None or facts.bedrooms is None:
        return _figure(facts.rooms)
    return f"{_figure(facts.bedrooms)} bed" if facts.bedrooms else "studio"


def _figure(number: float | None) -> str:
    return "" if number is None else f"{number:,.1f}".removesuffix(".0")
