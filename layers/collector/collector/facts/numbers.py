"""Numbers as people write them: 1,250.50, 1.250,50, 1 250, 2'450.-, 1,25,000 and 1½."""

import re
from functools import lru_cache

from collector.model.cldr import CLDR

SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{FIGURE SPACE}"
_GROUP_MARKS, _DECIMAL_MARKS = CLDR["marks"]["group"] + "’‘´`ʼ", CLDR["marks"]["decimal"] + "．"
# It also matches dates and the like whole, so that no part of one passes for a number.
NUMBER = re.compile(
    rf"""(\d(?:
        (?<=\b[TF]\d)(?!\d)                                         # the 3 of "T3 950 €"
      | \d?(?:[{SPACES}]?½|[{SPACES}]1[/⁄]2(?!\d))
      | \d{{0,2}}(?:[{SPACES}]\d{{3}}(?!\d|[.,]\d{{3}}))+(?:[.,]\d+)?
      | \d*+(?:(?:[.,，{_GROUP_MARKS}{_DECIMAL_MARKS}]|\x1f[.,]\x1f?)\d+)*+  # cents can stand apart
    )(?:\x1f?[.,/][-–—]{{1,2}}+(?!\d))?)""",
    re.VERBOSE,
)
_PLAIN_MARKS = str.maketrans(
    {"，": ","}
    | dict.fromkeys(_GROUP_MARKS + SPACES, "'")
    | dict.fromkeys(_DECIMAL_MARKS, ".")
    | dict.fromkeys("\x1f-–—", "")
)
_HALF = re.compile(r"(\d+?)'?(?:½|1[/⁄]2)")
_DECIMAL = re.compile(r"(?:0|\d+)[.,]\d+")
# In threes, or in twos and a last three as in India.
_GROUPED = re.compile(
    r"(?!0)(\d{1,3}([.,'])(?:\d{3}\2)*\d{3}|\d\d?(,)(?:\d\d,)+\d{3})(?:(?!\2|\3)[.,](\d+))?"
)
_IN_DOUBT = re.compile(r"(?!0)\d{1,3}([.,])\d{3}")
_MOST_DIGITS = 24


@lru_cache(maxsize=4096)
def value_of(written: str) -> float | None:
    """A written number's value, or None for a date or the like. A mark in doubt groups thousands."""
    if len(written) > _MOST_DIGITS:
        return None
    if written.isdecimal():
        return None if written[0] == "0" and len(written) > 2 else float(written)
    plain = written.translate(_PLAIN_MARKS).rstrip(".,/")
    if grouped := _GROUPED.fullmatch(plain):
        return float(f"{grouped[1].replace(grouped[2] or grouped[3], '')}.{grouped[4] or 0}")
    if plain.isdecimal() or _DECIMAL.fullmatch(plain):
        return float(plain.replace(",", "."))
    return int(half[1]) + 0.5 if (half := _HALF.fullmatch(plain)) else None


def mark_in_doubt(written: str) -> str | None:
    """The mark of a number such as 1.250, which is a thousand times more in one country than in another."""
    found = _IN_DOUBT.fullmatch(written)
    return found[1] if found else None


def settled(found: object, decimal_mark: str) -> object:
    """The number, if it is a text that only its decimal mark leaves in doubt. Anything else as it is."""
    if type(found) is list:
        return [settled(item, decimal_mark) for item in found]
    if type(found) is str and (mark := mark_in_doubt(found.strip())):
        return float(found.replace(mark, "." if mark == decimal_mark else ""))
    return found


def tidy(number: float, decimals: int) -> float:
    """The number rounded, and as an integer if it is whole, so that 950 is not written as 950.0."""
    if number == (whole := int(number)):
        return whole
    rounded = round(number, decimals)
    return int(rounded) if rounded == int(rounded) else rounded
