"""A workbook's numbers as text. Only its format says whether 45000 is a rent, a date or the id 045000."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from operator import eq, ge, gt, le, lt, ne

Writer = Callable[[str], str]

# The formats that a workbook refers to by number alone. Those from 27 on are East Asian and Thai.
BUILT_IN_FORMATS = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((*range(71, 75), 81), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45, 75, 76, 78), "hh:mm:ss"),
    **dict.fromkeys((22, 77), "yyyy-mm-dd hh:mm"),
    **dict.fromkeys((46, 79), "[h]:mm:ss"),
    **dict.fromkeys((47, 80), "mm:ss.0"),
}

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|e[+-]|.', re.IGNORECASE | re.DOTALL)
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_CONDITION = re.compile(r"\[(<>|[<>]=?|=)(-?\d+(?:\.\d+)?)\]")
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "<>": ne}
_LIKE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LONGEST_FORMAT = 255
# A spreadsheet keeps no more digits of a number.
DIGITS = 15
_DAY = 86_400_000


def plain(value: str) -> str:
    """Writes a number with every digit if it is whole, and otherwise without the noise of binary arithmetic.

    A long number that was rounded when it was saved keeps its exponent, and so cannot pass for an id.
    """
    if value.isdecimal():
        return value
    if (number := _number(value)) is None:
        return value
    if abs(number) >= 10**DIGITS:
        whole = re.fullmatch(r"(-?\d+)(\.0*)?", value)
        return whole[1] if whole else f"{Decimal(repr(number)).normalize():E}"
    text = f"{number + 0:.{DIGITS}g}"
    return f"{Decimal(text):f}" if "e" in text else text


def unambiguous(number: str) -> str:
    """Writes 72.125 as 72.1250, which no country would read as thousands."""
    return f"{number}0" if _LIKE_THOUSANDS.fullmatch(number) else number


@lru_cache(maxsize=256)
def writer_for(code: str, counts_from_1904: bool) -> Writer:
    """The function that writes a number of this format as text.

    Amounts are written plainly, since their formats round them and depend on the reader's country.
    """
    tokens = _TOKEN.findall(code[:_LONGEST_FORMAT])
    end = tokens.index(";") if ";" in tokens else len(tokens)
    tokens, rest = tokens[:end], "".join(tokens[end + 1 :])
    writer = _writer_of_one_section(tokens, counts_from_1904)
    # As in Excel's own formats for postcodes and telephone numbers, which differ by length.
    if rest and (condition := next(filter(None, map(_CONDITION.fullmatch, tokens)), None)):
        test, bound = _COMPARISONS[condition[1]], float(condition[2])
        otherwise = writer_for(rest, counts_from_1904)
        return lambda value: (writer if test(_number(value) or 0, bound) else otherwise)(value)
    return writer


def _writer_of_one_section(tokens: list[str], counts_from_1904: bool) -> Writer:
    symbols = {token.lower() for token in tokens}
    if any(map(_ELAPSED.fullmatch, symbols)):
        return _duration
    has_time = not symbols.isdisjoint("hs")
    # Letters beside digits are a unit that lacks its quotes.
    is_an_amount = "general" in symbols or "#" in symbols or ("0" in symbols and "s" not in symbols)
    has_date = not symbols.isdisjoint("yd") or (not has_time and not symbols.isdisjoint("me"))
    if (has_date or has_time) and not is_an_amount:
        return partial(_moment, counts_from_1904, has_date, has_time, "0" in symbols)
    if "%" in symbols:
        return _percentage
    return partial(_patterned, tokens) if _is_a_pattern(tokens) else plain


def _number(value: str) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _percentage(value: str) -> str:
    return value if (number := _number(value)) is None else plain(repr(number * 100)) + "%"


def _moment(counts_from_1904: bool, has_date: bool, has_time: bool, has_fraction: bool, value: str) -> str:
    """Writes a date or a time in ISO 8601. A day or a time that the format hides is written too."""
    days = _number(value)
    if days is None or not 0 <= days < 2_957_000:  # the year 9999
        return plain(value)
    # Excel counts a 29 February 1900, which never was.
    origin = (1904, 1, 1) if counts_from_1904 else (1899, 12, 30 if days >= 60 else 31)
    step = 1 if has_fraction else 1000
    moment = datetime(*origin) + timedelta(milliseconds=round(days * _DAY / step) * step)  # noqa: DTZ001
    day, time = moment.isoformat(" ", "milliseconds" if has_fraction else "seconds").split()
    if days < 1 and not has_date:
        return time
    return f"{day} {time}" if has_time or time != "00:00:00" else day


def _duration(value: str) -> str:
    if (days := _number(value)) is None or abs(days) > 10**9:
        return plain(value)
    minutes, seconds = divmod(round(abs(days) * _DAY / 1000), 60)
    return f"{'-' * (days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _is_a_pattern(tokens: list[str]) -> bool:
    """Whether it makes a code of a whole number, as 00000, 000-000 and "FL"0 do."""
    places = [at for at, token in enumerate(tokens) if token in ("0", "#")]
    if not places or not {".", ",", "?", "@", "e+", "e-"}.isdisjoint(map(str.lower, tokens)):
        return False
    before, between = (
        "".join(map(_literal, part)) for part in (tokens[: places[0]], tokens[places[0] : places[-1]])
    )
    return tokens.count("0") > 1 or bool(between.strip("0# ")) or any(map(str.isalnum, before))


def _literal(token: str) -> str:
    """What a format's token shows. Colours, conditions and padding show nothing."""
    return "" if token[0] in "[_*" else token.strip('"') if token[0] == '"' else token[-1]


def _patterned(tokens: list[str], value: str) -> str:
    digits = plain(value)
    if not digits.isdecimal():
        return digits
    first = next(at for at, token in enumerate(tokens) if token in ("0", "#"))
    written = []
    for at, token in reversed(list(enumerate(tokens))):
        if token in ("0", "#"):
            taken, digits = (digits, "") if at == first else (digits[-1:], digits[:-1])
            written.append(taken or token.strip("#"))
        else:
            written.append(_literal(token))
    return "".join(reversed(written)).strip()
