"""What the text in an export's cell means. An empty cell is None, and nonsense a ValueError."""

import re
from contextlib import suppress
from datetime import date

# What the dashboard may print where there is nothing to divide by.
_NOTHING = {"", "-", "--", "n/a", "na", "nan", "∞", "-∞", "infinity", "-infinity"}
_NUMBER = re.compile(r"[-+]?([0-9]{1,15}|[0-9]{1,3}(,[0-9]{3}){1,4})(\.[0-9]+)?")
_US_DATE = re.compile(r"([0-9]{1,2})/([0-9]{1,2})/([0-9]{4}|[0-9]{2})")
# Clubs get the letter. Areas and divisions get the words, whose first is enough.
_RECOGNITION = {"dist": "D", "sele": "S", "pres": "P", "smed": "M"}
RECOGNITIONS = frozenset(_RECOGNITION.values())


def text(cell: str) -> str | None:
    return cell or None


def code(cell: str) -> str | None:
    """A region, division or area. Those that are numbers have two digits."""
    return cell.zfill(2) if cell.isdecimal() else cell.upper() or None


def club_number(cell: str) -> str:
    if not (cell.isascii() and cell.isdecimal()):
        raise ValueError("a club number")
    return cell.lstrip("0").zfill(8)


def number(cell: str) -> float | None:
    """A percentage is the number before its sign."""
    digits = cell.removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")
    if digits.lower() in _NOTHING:
        return None
    if not _NUMBER.fullmatch(digits):
        raise ValueError("a number")
    return float(digits.replace(",", ""))


def count(cell: str) -> int | None:
    value = number(cell)
    if value is not None and not value.is_integer():
        raise ValueError("a whole number")
    return None if value is None else int(value)


def flag(cell: str) -> bool | None:
    if cell.upper() in ("Y", "YES", "N", "NO"):
        return cell[0] in "Yy"
    times = count(cell)
    return None if times is None else times > 0


def recognition(cell: str) -> str | None:
    """One of RECOGNITIONS, or else what the dashboard printed."""
    return cell.upper() if len(cell) == 1 else _RECOGNITION.get(cell[:4].lower(), cell or None)


def us_date(cell: str) -> date:
    if found := _US_DATE.fullmatch(cell):
        month, day, year = map(int, found.groups())
        with suppress(ValueError):
            return date(year + 2000 if len(found[3]) == 2 else year, month, day)
    raise ValueError("a date as M/D/YYYY")


def charter_date(cell: str) -> date | None:
    return _date_after("charter", cell)


def suspend_date(cell: str) -> date | None:
    return _date_after("susp", cell)


def _date_after(word: str, cell: str) -> date | None:
    """One cell can hold both, as "Charter 09/10/25 Susp 03/31/26"."""
    found = re.search(rf"\b{word}[a-z.:]*\s*([0-9/]+)", cell, re.IGNORECASE)
    return us_date(found[1]) if found else None
