"""District ids, which are text: "01" to "231", "F" and "U"."""

import re
from collections.abc import Iterable

_ID = re.compile(r"[0-9]{1,3}|[A-Z]")


def canonical(text: str) -> str:
    """An id as the dashboard writes it. People and spreadsheets drop the zero of "07"."""
    text = text.strip().upper()
    return text.lstrip("0").zfill(2) if text.isdecimal() else text


def in_order(districts: Iterable[str]) -> list[str]:
    """The districts by number and then by letter, without repeats."""
    return sorted(set(districts), key=lambda district: (not district.isdecimal(), len(district), district))


def district_ids(values: Iterable[object]) -> tuple[str, ...]:
    """The ids that a user wrote, without repeats. The ValueError says how to mend one."""
    ids = []
    for value in values:
        district = canonical(str(value))
        if not _ID.fullmatch(district):
            raise ValueError(f'"{value}" is not a district. Use its number or letter, as "07", "91" or "F"')
        ids.append(district)
    if not ids:
        raise ValueError("name at least one district")
    return tuple(dict.fromkeys(ids))
