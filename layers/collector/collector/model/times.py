"""Instants, durations and rates, as users and sources write them."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from functools import lru_cache

from collector.model.text import clip, closest

Clock = Callable[[], datetime]

# How far two machines' clocks may differ. A stored time that is further ahead came from one that was wrong.
CLOCK_SKEW = timedelta(minutes=5)

_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"([0-9]{1,7}(?:\.[0-9]+)?) ?([wdhms]) ?")
_RATE = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?/ ?([0-9]*) ?(s|sec|second|m|min|minute|h|hour|d|day)")
_EPOCH = re.compile(r"[0-9]{9,19}(\.[0-9]+)?")
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _-]?(\d\d)(\d\d)(?:(\d\d)(\d{3})?)?)?(?:\.\d+)?", re.ASCII
)
# Seconds pass this in the year 5138; milliseconds passed it in 1973.
_LARGEST_EPOCH_SECONDS = 1e11


def utc_now() -> datetime:
    """Now, to the millisecond, so that it comes back from a store unchanged."""
    return to_the_millisecond(datetime.now(UTC))


def to_the_millisecond(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def format_time(moment: datetime) -> str:
    """ISO 8601 in UTC at a fixed width, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


# For the times of listings, which a page's all share. In another zone, two equal times may be an hour apart.
format_utc_time = lru_cache(maxsize=4096)(format_time)


def zone_named(name: str) -> tzinfo:
    """An IANA time zone. The ValueError says how to mend any other name."""
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo, available_timezones

    with suppress(KeyError, ValueError, OSError):
        if name != "localtime":  # it would differ from one machine to the next
            return ZoneInfo(name)
    by_city = {zone.rpartition("/")[2]: zone for zone in sorted(available_timezones() - {"localtime"})[::-1]}
    city = closest(name.rpartition("/")[2], by_city) if not re.search(r"\d", name) else None
    mend = f'Did you mean "{by_city[city]}"?' if city else 'For example: timezone = "Europe/Berlin"'
    raise ValueError(f'"{clip(name, 60)}" is not the IANA name of a time zone. {mend}')


def both_rounds(reading: datetime, zone: tzinfo) -> tuple[datetime, datetime]:
    """The instants at which a zone's clocks show this. They differ in an hour that is repeated or skipped."""
    first, second = (reading.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return first, second


def parse_time(value: object, zone: tzinfo = UTC) -> datetime | None:
    """Reads ISO 8601, compact digits, an HTTP date, or any epoch. One with no zone is in `zone`."""
    try:
        if isinstance(value, str):
            return _from_text(value.strip(), zone)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _from_compact(str(value), zone) or _from_epoch(float(value))
    except (ValueError, OverflowError, OSError):
        pass
    return None


def _from_text(text: str, zone: tzinfo) -> datetime:
    if compact := _from_compact(text, zone):
        return compact
    if _EPOCH.fullmatch(text):
        return _from_epoch(float(text))
    if text.upper().endswith((" UTC", " -0000")):  # which the parsers below give no zone
        zone = UTC
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    except ValueError:
        moment = parsedate_to_datetime(text)
        if moment.tzinfo is None and text[-1].isalpha():
            raise ValueError("an unknown zone") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _from_compact(text: str, zone: tzinfo) -> datetime | None:
    """Digits such as 20260131093000. As an epoch, each of these lengths would be decades away."""
    if (match := _COMPACT.fullmatch(text)) is None:
        return None
    year, month, day, hour, minute, second, milliseconds = (int(part or 0) for part in match.groups())
    with suppress(ValueError):
        return datetime(year, month, day, hour, minute, second, milliseconds * 1000, zone).astimezone(UTC)
    return None


def _from_epoch(number: float) -> datetime:
    for per_second in (1, 1e3, 1e6, 1e9):
        if abs(number) / per_second < _LARGEST_EPOCH_SECONDS:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(number)


def parse_duration(value: object) -> timedelta:
    """Reads "90s", "5m" or "1h30m". The ValueError says how to mend anything else."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9.]+", text):
        raise ValueError(f'a duration needs its unit. Try "{text}s", "{text}m" or "{text}h"')
    if not text or _DURATION_PART.sub("", text):
        raise ValueError(f'"{text}" is not a duration. Use a number with s, m, h, d or w, as "30m"')
    return timedelta(seconds=sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _DURATION_PART.findall(text)))


def format_duration(duration: timedelta) -> str:
    """The largest unit that says it exactly."""
    seconds = duration.total_seconds()
    for unit, size in _UNIT_SECONDS.items():
        if seconds >= size and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:g}s"


def parse_rate(value: object) -> timedelta:
    """The gap between requests that "2/s", "100/m" or "1/5s" asks for."""
    match = _RATE.fullmatch(str(value).strip())
    if not match or not float(match[1]):
        raise ValueError(f'"{value}" is not a rate. Write requests for each unit of time, as "2/s" or "1/5s"')
    return parse_duration(f"{match[2] or 1}{match[3][0]}") / float(match[1])
