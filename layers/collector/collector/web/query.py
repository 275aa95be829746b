"""The filters, search and order that a URL's query holds."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from flask import request, session
from werkzeug.datastructures import MultiDict

from collector.app.index.filters import Filter, Range
from collector.model.errors import ConfigError
from collector.model.times import format_time, parse_time, utc_now
from collector.stores.marks import STAGES

RANGES = {
    "price": "Rent",
    "area": "Size in m²",
    "rooms": "Rooms",
    "total_price": "Rent with charges",
    "price_per_area": "Rent per m²",
}
# A minus puts the highest first.
SORTS = {
    "": "Newest first",
    "price": "Lowest rent",
    "-price": "Highest rent",
    "price_per_area": "Lowest per m²",
    "-area": "Largest",
    "-rooms": "Most rooms",
}
VIEWS = ("new", "saved", *STAGES, "hidden")
_BETWEEN_VISITS = timedelta(minutes=30)


def filter_of(query: MultiDict[str, str], view: str | None = None) -> Filter:
    """A `view` replaces the query's own. Raises ConfigError for a bound that is no number."""
    view = view or query.get("show")
    ranges: dict[str, Any] = {
        x: Range(_number(query, f"{x}_min"), _number(query, f"{x}_max")) for x in RANGES
    }
    return Filter(
        **ranges,
        districts=tuple(filter(None, query.getlist("district"))),
        city=query.get("city", ""),
        sources=tuple(filter(None, query.getlist("source"))) or None,
        search=query.get("q", ""),
        saved=view == "saved",
        stage=next((stage for stage in STAGES if stage == view), None),
        hidden=view == "hidden",
        # A flat that someone has marked must not vanish from their list without a word.
        include_let=bool(query.get("let")) or view in VIEWS[1:],
        new_since=last_visit() if view == "new" else None,
    )


def note_visit() -> None:
    """Keeps the end of this browser's last visit in its cookie. A visit lasts until a long pause."""
    now = utc_now()
    seen_at = parse_time(session.get("seen_at"))
    if not seen_at or now - seen_at > _BETWEEN_VISITS:
        session["last_visit"] = format_time(seen_at or now)
    session["seen_at"] = format_time(now)


def last_visit() -> datetime:
    return parse_time(session.get("last_visit")) or utc_now()


def query_with(without: tuple[str, str] | None = None, **changes: object) -> str:
    """This request's query, from its question mark, with changes. It leads to the first page."""
    changes = {"page": None, **changes}
    kept = [x for x in request.args.items(multi=True) if x[0] not in changes and x != without]
    query = urlencode([(name, value) for name, value in (*kept, *changes.items()) if value])
    return f"?{query}" if query else ""


def chips() -> Iterator[tuple[str, str]]:
    """Each filter in force, in words, with the query that lacks it."""
    wordings = {"q": "“{}”", "district": "{}", "city": "{}", "source": "From {}", "let": "With let flats"}
    for name, label in RANGES.items():
        wordings |= {f"{name}_min": label + " from {}", f"{name}_max": label + " up to {}"}
    for name, value in request.args.items(multi=True):
        if value and name in wordings:
            yield wordings[name].format(value), query_with((name, value))


def number_or_text(text: str) -> float | str:
    """What is no number stays as it was typed, for a refusal to quote."""
    try:
        number = float(text)
    except ValueError:
        return text
    if number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if math.isfinite(number) else text


def _number(query: MultiDict[str, str], name: str) -> float | None:
    if not (text := query.get(name, "").strip()):
        return None
    if isinstance(number := number_or_text(text), str):
        raise ConfigError(f'{name} must be a number, such as 900, and not "{text}".')
    return number
