"""The filters with which templates write prices, times, links and QR codes."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import segno

from collector.alerts.channels.wording import amount, place_of, sizes_of, web_link
from collector.model.text import count
from collector.model.times import parse_time, utc_now
from collector.model.written_keys import masked

_SIGNS = {"EUR": "€", "GBP": "£", "USD": "$", "JPY": "¥", "INR": "₹"}
_UNITS = (("year", 31_557_600), ("month", 2_629_800), ("day", 86_400), ("hour", 3_600), ("minute", 60))


def money(value: float, currency: str | None = None) -> str:
    """As "€950" or "950 CHF". Cents are shown only where they matter, as in a price for a square metre."""
    figure = amount(round(value, 2 if abs(value) < 100 else 0))
    if currency in _SIGNS:
        return _SIGNS[currency] + figure
    return f"{figure}\N{NO-BREAK SPACE}{currency}" if currency else figure


def ago(moment: datetime | str) -> str:
    """As "3 days ago" or "in 5 minutes"."""
    now = utc_now()
    seconds = (now - (moment if isinstance(moment, datetime) else parse_time(moment) or now)).total_seconds()
    for unit, size in _UNITS:
        if abs(seconds) >= size * (2 if size > 86_400 else 1):
            span = count(int(abs(seconds) // size), unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds >= 0 else "in a moment"


def day(moment: date | str) -> str:
    """As "3 Jan 2026". A time is taken in this machine's zone."""
    moment = date.fromisoformat(moment) if isinstance(moment, str) else moment
    moment = moment.astimezone() if isinstance(moment, datetime) else moment
    return f"{moment.day} {moment:%b %Y}"


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "day": day,
    "masked": masked,
    "money": money,
    "place": lambda facts: place_of(facts.as_dict()),
    "plural": count,
    "qr_code": lambda text: segno.make_qr(text).svg_data_uri(scale=5, light="white"),
    "sizes": lambda facts: list(sizes_of(facts.as_dict())),
    "web_link": web_link,
}
