"""Dates as people and spreadsheets spell them. A date or zone that can be read two ways is never guessed."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from typing import Literal

from collector.model.times import parse_time

DateOrder = Literal["day_first", "month_first"]

_NUMERIC = re.compile(r"(\d{1,4})([/.-])(\d{1,2})\2(\d{1,4})(?![\d/.-])[,T]?(.*)", re.ASCII)
_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?", re.ASCII)
_SERIAL_ORIGIN = datetime(1899, 12, 30, tzinfo=UTC)
_DOT_NET = re.compile(r"/Date\((\d+)([+-]\d{4})?\)/")
_LEADING_WEEKDAY = re.compile(r"^[^\W\d]+(-\w+)?\.?,\s*")
_WORD = re.compile(r"[^\W\d]{3,}\.?")
_LONGEST_DATE = 80
# How each month's name starts in English, Portuguese, Spanish, French, German, Italian and Dutch.
_MONTHS = {
    "Jan": ("jan", "ene", "gen", "jän"),
    "Feb": ("feb", "fev", "fév"),
    "Mar": ("mar", "mär", "mrz", "maa", "mrt"),
    "Apr": ("apr", "abr", "avr"),
    "May": ("may", "mai", "mag", "mei"),
    "Jun": ("jun", "juin", "giu"),
    "Jul": ("jul", "juil", "lug"),
    "Aug": ("aug", "ago", "aoû", "aou"),
    "Sep": ("sep", "set"),
    "Oct": ("oct", "out", "okt", "ott"),
    "Nov": ("nov",),
    "Dec": ("dec", "dez", "dic", "déc"),
}
# By hours from UTC. CST, IST and AST are left out: each is in wide use for zones that are hours apart.
_ZONE_NAMES = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT COT PET",
    -4: "EDT CLT VET BOT",
    -3.5: "NST",
    -3: "BRT ART ADT CLST UYT",
    -2.5: "NDT",
    0: "Z UT UTC GMT WET",
    1: "CET MEZ MET BST WEST WAT",
    2: "CEST MESZ MEST EET SAST CAT",
    3: "EEST MSK EAT TRT IDT",
    5: "PKT",
    5.75: "NPT",
    7: "ICT WIB",
    8: "HKT SGT MYT PHT AWST WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_ZONE_HOURS = {name: hours for hours, names in _ZONE_NAMES.items() for name in names.split()}
# A zone comes straight after the time of day, and may be explained in brackets.
_ZONE = re.compile(
    r"(?:\d:\d\d(?::\d\d)?|\d{6})(?:[.,]\d+)?(?: ?(?i:[ap]\.?m\.?|uhr|hrs|h)(?![a-zA-Z]))?+"
    r"(?P<zone> ?(?:(?:GMT|UTC?)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?!\d)(?: [A-Z]{2,5}\b)?"
    r"|[(\[]?(?P<place>[A-Z]\w+(?:/[\w+-]+)+)[)\]]?|\(?(?P<name>[A-Za-z]{1,5})\b\)?)(?: ?[(\[].*[)\]])?)"
)
_ENGLISH_MONTH = re.compile(r"JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC")


class UnknownZone(Exception):
    """A time whose zone is not known, or could be one of several."""


class AmbiguousDate(Exception):
    """A date whose day and month could be either way round."""


def read_time(value: object, order: DateOrder | None, zone: tzinfo = UTC) -> datetime | None:
    """The instant, or None if it is no time. `zone` is for one that names none.

    Raises AmbiguousDate or UnknownZone.
    """
    if isinstance(value, str) and value[-1:] == "Z":  # by far the commonest
        try:
            if (exact := datetime.fromisoformat(value)).tzinfo is UTC:
                return exact
        except ValueError:
            pass
    starts_as_iso = isinstance(value, str) and value[:1].isdigit() and value[4:5] == "-"
    if starts_as_iso and (moment := parse_time(value, zone)):
        return moment
    text = str(value).strip()
    if _SERIAL.fullmatch(text):
        elapsed = timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        return (_SERIAL_ORIGIN.replace(tzinfo=zone) + elapsed).astimezone(UTC)
    if match := _DOT_NET.fullmatch(text):
        return parse_time(int(match[1]))
    if not isinstance(value, str) or text.replace(".", "", 1).isdigit():
        return parse_time(value, zone)
    return _read_words(text, order, zone) if len(text) <= _LONGEST_DATE else None


def _read_words(text: str, order: DateOrder | None, local: tzinfo) -> datetime | None:
    text, named = _split_zone(text, local)
    text, zone = text.removesuffix(" Uhr"), named or local
    if match := _NUMERIC.fullmatch(text):
        return _parse_loosely(_year_first(match, order), zone)
    return parse_time(text, zone) if text[:8].isdigit() else _parse_loosely(_in_english(text), zone)


def _split_zone(text: str, local: tzinfo = UTC) -> tuple[str, tzinfo | None]:
    """The text without its zone, and the zone, if it names one. The abbreviations of `local` come first.

    It is not left to dateutil, which knows no IANA names, and takes GMT+9 for nine hours behind.
    """
    if (found := _ZONE.search(text)) is None:
        return text, None
    rest, name = text[: found.start("zone")] + text[found.end() :], (found["name"] or "")
    try:
        if found["sign"]:
            offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
            return rest, timezone(offset if found["sign"] == "+" else -offset)
        if found["place"]:
            from zoneinfo import ZoneInfo

            return rest, ZoneInfo(found["place"])
    except (ValueError, KeyError, OSError):
        raise UnknownZone from None
    if (own := _own_offset(name.upper(), local)) is not None:
        return rest, timezone(own)
    if name.upper() in _ZONE_HOURS:
        return rest, timezone(timedelta(hours=_ZONE_HOURS[name.upper()]))
    if name.isupper() and not _ENGLISH_MONTH.match(name):
        raise UnknownZone
    return text, None


def _own_offset(abbreviation: str, zone: tzinfo) -> timedelta | None:
    year = datetime.now(UTC).year
    seasons = (datetime(year, month, 1, tzinfo=zone) for month in (1, 7))
    return next((time.utcoffset() for time in seasons if time.tzname() == abbreviation), None)


def order_shown_by(value: object) -> DateOrder | None:
    """The order that a date proves, by a number too large for a month."""
    match = _NUMERIC.fullmatch(str(value).strip())
    if not match or len(match[1]) > 2:
        return None
    return "day_first" if int(match[1]) > 12 else "month_first" if int(match[3]) > 12 else None


def _year_first(match: re.Match[str], order: DateOrder | None) -> str:
    first, separator, second, year, rest = match.groups()
    if len(first) > 2:
        return f"{first}-{second}-{year} {rest}"
    # Nobody writes the month first with dots.
    order = order or order_shown_by(match[0]) or ("day_first" if separator == "." else None)
    if order is None and int(first) != int(second):
        raise AmbiguousDate
    day, month = (first, second) if order == "day_first" else (second, first)
    return f"{'20' if len(year) == 2 else ''}{year}-{month}-{day} {rest}" if int(month) <= 12 else ""


def _in_english(text: str) -> str:
    """Empty unless it has a month's name and a year."""
    months: list[str] = []

    def translate(word: re.Match[str]) -> str:
        months.extend(name for name, starts in _MONTHS.items() if word[0].lower().startswith(starts))
        return months[-1] if months and word[0].lower().startswith(_MONTHS[months[-1]]) else word[0]

    text = _WORD.sub(translate, re.sub(r" (de|à|um|às) ", " ", _LEADING_WEEKDAY.sub("", text)))
    return text if months and len(re.findall(r"\d+", text)) >= 2 else ""


def _parse_loosely(text: str, zone: tzinfo) -> datetime | None:
    from dateutil.parser import parse

    try:
        # Two defaults, to notice a part of the date that the text left out.
        one, other = (
            parse(text, default=default, tzinfos=partial(_refuse_names, zone))
            for default in (datetime(2000, 1, 1, tzinfo=zone), datetime(2001, 3, 3, tzinfo=zone))
        )
        return one.replace(tzinfo=one.tzinfo or zone).astimezone(UTC) if one == other else None
    except (ValueError, OverflowError):
        return None


def _refuse_names(zone: tzinfo, name: str | None, offset: int | None) -> tzinfo | int:
    """For a zone that stands where `_split_zone` does not look."""
    if name and offset is None:
        raise UnknownZone
    return zone if offset is None else offset
