"""The dashboard's calendar: program years, data months and closing periods."""

import calendar
import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

LAST_MONTH = 6  # of a program year


class Month(NamedTuple):
    """A month of a calendar year."""

    year: int
    number: int

    @classmethod
    def of(cls, day: date) -> "Month":
        return cls(day.year, day.month)

    @classmethod
    def parse(cls, text: str) -> "Month":
        return cls(*map(int, text.split("-")))

    def __str__(self) -> str:
        return f"{self.year:04}-{self.number:02}"

    @property
    def previous(self) -> "Month":
        return Month(self.year, self.number - 1) if self.number > 1 else Month(self.year - 1, 12)

    @property
    def last_day(self) -> date:
        return date(self.year, self.number, calendar.monthrange(self.year, self.number)[1])

    @property
    def program_year(self) -> int:
        """The calendar year in whose July it began."""
        return self.year - (self.number <= LAST_MONTH)


class Footer(NamedTuple):
    """An export's last line. It may name the month of the data, but never that month's year."""

    month: int | None
    as_of: date

    def __str__(self) -> str:
        month = calendar.month_name[self.month] if self.month else "an unnamed month"
        return f"{month} as of {self.as_of}"

    def data_month(self, requested: date) -> Month | None:
        return Month(requested.year - (self.month > requested.month), self.month) if self.month else None

    def agrees_with(self, other: "Footer") -> bool:
        return self.as_of == other.as_of and (self.month == other.month or not (self.month and other.month))


def ends_program_year(day: date) -> bool:
    return (day.month, day.day) == (LAST_MONTH, 30)


def parse_day(text: object) -> date:
    """Parses YYYY-MM-DD alone, though Python would also take 20260131 and 2026-W05."""
    if isinstance(text, str) and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise ValueError(f'"{text}" is not a date. Write it as YYYY-MM-DD, such as 2026-01-31')
