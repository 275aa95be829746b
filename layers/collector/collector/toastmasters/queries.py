"""How to ask the dashboard for a date, and whether a reply is that date's. Pure."""

from collections.abc import Iterator
from datetime import MINYEAR, date

import msgspec

from collector.toastmasters.periods import Footer, Month, ends_program_year
from collector.toastmasters.reports import NoSuchData, Report

# The latest figures are normally yesterday's. Older than this, they cannot pass for today's.
_LONGEST_LAG_DAYS = 7
# While June closes, the old year is still the live one.
_MONTHS_OF_OVERLAP = (7, 8)


class Query(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """A request for figures: with no dates the latest, and with only `month_end` a year's final ones."""

    program_year: int
    month_end: date | None = None
    as_of: date | None = None
    # A finished year has a path of its own. The live year answers 500 there.
    is_archived: bool = False

    @property
    def is_latest(self) -> bool:
        return self.month_end is None

    @property
    def asks_for_finals(self) -> bool:
        return self.month_end is not None and self.as_of is None

    def url(self, root: str, report: Report, district: str | None) -> str:
        """The export's address, written out because the dashboard wants its ~ and / unescaped."""
        year = f"{self.program_year}-{self.program_year + 1}"
        dates = [f"{day.month}/{day.day}/{day.year}" if day else "" for day in (self.month_end, self.as_of)]
        slots = "~".join([report.export, *([district] if district else []), *dates, year])
        prefix = f"/{year}" if self.is_archived else ""
        return f"{root.rstrip('/')}{prefix}/export.aspx?type=CSV&report={slots}"


class Edition(msgspec.Struct, frozen=True):
    """The figures that a date's summary has, and that its districts must have too."""

    query: Query
    footer: Footer | None

    def is_final(self, day: date) -> bool:
        """Whether they are a year's final figures, which alone are accepted with a date after `day`."""
        return self.footer.as_of > day if self.footer else self.query.asks_for_finals


def wants_finals(day: date, today: date) -> bool:
    return ends_program_year(day) and day < today


def summary_queries(day: date, today: date) -> Iterator[Query]:
    """The queries for a day's summary, the likeliest first. Only the reply shows the figures' month."""
    month = Month.of(day)
    if day == today:
        yield Query(month.program_year)
    if wants_finals(day, today):
        yield Query(month.program_year, day, is_archived=True)
    yield from _either_month_queries(day, today)


def presumed_query(footer: Footer | None, day: date) -> Query:
    """How another program will have asked for the summary that it filed under `day`."""
    year = Month.of(day).program_year
    finals = Query(year, day, is_archived=True)
    return finals if footer and _is_final(footer, finals, day) else Query(year)


def district_queries(edition: Edition, day: date, today: date) -> list[Query]:
    """The queries for a district: the summary's, then those by its footer, since the live figures move on."""
    query, footer = edition.query, edition.footer
    queries = [] if query.is_latest and day != today else [query]
    if footer and not _is_final(footer, query, day):
        month, as_of = footer.data_month(day), footer.as_of
        queries += _day_queries(month, as_of, today) if month else _either_month_queries(as_of, today)
    elif not footer and query.as_of:  # nothing has shown that the summary's month was the right one
        queries += _either_month_queries(day, today)
    return list(dict.fromkeys(queries or summary_queries(day, today)))


def check_footer(footer: Footer | None, summary: Footer | None, query: Query, day: date) -> None:
    """Raises NoSuchData if an export is not of the summary's figures or, with none to go by, of the day's."""
    if footer and summary and not _is_same_edition(footer, summary, query, day):
        raise NoSuchData(f"it is for {footer}, and the summary for {summary}")
    if footer and not summary and not _is_of_day(footer, query, day):
        raise NoSuchData(f"it is for {footer}, not for {day}")


def _is_of_day(footer: Footer, query: Query, day: date) -> bool:
    lag = (day - footer.as_of).days
    month = Month.of(footer.as_of)
    is_in_time = 0 <= lag <= (_LONGEST_LAG_DAYS if query.is_latest else 0)
    is_daily = is_in_time and footer.month in (None, month.number, month.previous.number)
    return is_daily or _is_final(footer, query, day)


def _is_same_edition(one: Footer, other: Footer, query: Query, day: date) -> bool:
    return one.agrees_with(other) or (_is_final(one, query, day) and _is_final(other, query, day))


def _is_final(footer: Footer, query: Query, day: date) -> bool:
    """Whether they are a finished year's final figures, which are dated the day of their download."""
    is_of_june = footer.month == day.month if footer.month else query.asks_for_finals
    return query.is_archived and ends_program_year(day) and is_of_june and footer.as_of > day


def _either_month_queries(day: date, today: date) -> Iterator[Query]:
    month = Month.of(day)
    for data_month in (month, month.previous):
        if data_month.year >= MINYEAR:
            yield from _day_queries(data_month, day, today)


def _day_queries(month: Month, as_of: date, today: date) -> list[Query]:
    live, archived = (Query(month.program_year, month.last_day, as_of, flag) for flag in (False, True))
    age = Month.of(today).program_year - month.program_year
    if age <= 0:
        return [live]
    return [live, archived] if age == 1 and today.month in _MONTHS_OF_OVERLAP else [archived, live]
