"""The Toastmasters dashboard, with its habits: what each path serves, closing periods, and empty replies."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import urlsplit

from tests.support.site import Reply

ERROR_PAGE = b"\r\n<!DOCTYPE html>\r\n<html><body>Something went wrong</body></html>"
_TARGET = re.compile(
    r"(?:/(\d+)-\d+)?/export\.aspx\?type=CSV&report=([a-z]+)~(?:(\w+)~)??([\d/]*)~([\d/]*)~\d+-\d+"
)


def footer(month, as_of):
    return f"Month of {calendar.month_abbr[month]}, As of {as_of.month:02}/{as_of.day:02}/{as_of.year:04}"


def to_csv(rows, last_line=None, *, header=None):
    lines = [header or list(rows[0]), *(row.values() for row in rows)]
    text = [",".join('"' + str(cell).replace('"', '""') + '"' for cell in line) for line in lines]
    return "\r\n".join([*text, *filter(None, [last_line]), ""]).encode()


def summary_row(district, clubs=0, payments=0, distinguished=0, base=40):
    return {
        "REGION": "03",
        "DISTRICT": district,
        "Total YTD Payments": 900,
        "% Payment Growth": f"{payments}%",
        "Paid Club Base": base,
        "Paid Clubs": 41,
        "% Club Growth": f"{clubs}%",
        "Distinguished Clubs": 0,
        "Total Distinguished Clubs": distinguished,
        "% Distinguished Clubs": "99%",
    }


def club_rows(report, district, members=(21, 12, 30)):
    """Clubs alternate between divisions A and B. One with 20 members is distinguished."""
    rows = []
    for number, size in enumerate(members, start=1):
        row = {"District": district, "Division": "BA"[number % 2], "Area": f"{number:02}"}
        row["Club Number" if report == "clubperformance" else "Club"] = f"{number:08}"
        row["Club Name"] = f"Café “Orators”, no. {number}"
        row |= {
            "clubperformance": {
                "Club Status": "Active",
                "Mem. Base": 20,
                "Active Members": size,
                "Goals Met": 5,
                "Club Distinguished Status": "D" if size >= 20 else "",
            },
            "divisionperformance": {
                "Nov Visit award": 1,
                "May Visit award": 0,
                "Area Club Base": 4,
                "Total Paid Area Clubs": 3,
                "Distinguished Area": "Select Distinguished",
                "Division Club Base": 16,
                "Total Paid Division Clubs": 15,
                "Distinguished Division": "",
            },
            "districtperformance": {
                "New": size,
                "Oct. Ren.": size,
                "Total to Date": 2 * size,
                "Charter Date/Suspend Date": "Charter 09/29/23" if number == 1 else "",
            },
        }[report]
        rows.append(row)
    return rows


@dataclass
class Ask:
    path_year: int | None
    report: str
    district: str | None
    month_end: date | None
    as_of: date | None


class Dashboard:
    def __init__(self, today, districts=("07", "61", "F")):
        self.today = today
        # Each month's figures go on changing for this many days of the next.
        self.closing_days = 10
        self.districts = list(districts)
        self.members = (21, 12, 30)
        self.asks = []
        # By district (None for the summary), or by district and report. A route as for Site, given the Ask.
        self.faults = {}

    def serve_on(self, site):
        for prefix in ("", *(f"/{year}-{year + 1}" for year in range(2005, 2040))):
            site.serve(f"{prefix}/export.aspx", lambda request: self.answer(request.target))
        return site.url

    def asks_for(self, district):
        return [ask for ask in self.asks if ask.district == district]

    def answer(self, target):
        year, report, district, *days = _TARGET.fullmatch("?".join(urlsplit(target)[2:4])).groups()
        ask = Ask(year and int(year), report, district, *map(_day, days))
        self.asks.append(ask)
        fault = self.faults.get((district, report), self.faults.get(district, self.properly))
        return fault(ask) if callable(fault) else fault

    def properly(self, ask):
        latest = self.today - timedelta(days=1)
        live_year = _program_year(self._data_day(latest))
        if ask.path_year and ask.path_year >= live_year:
            return Reply(status=500) if ask.path_year == live_year else ERROR_PAGE
        if ask.district and ask.district not in self.districts:
            return self.export(ask, self._data_day(latest).month, latest)
        if not ask.as_of:
            if ask.path_year:
                return self.export(ask, 6, self.today)
            return self.export(ask, self._data_day(latest).month, latest)
        data_day = self._data_day(ask.as_of)
        is_there = (
            ask.as_of <= latest
            and ask.month_end == data_day.replace(day=calendar.monthrange(data_day.year, data_day.month)[1])
            and _program_year(data_day) == (ask.path_year or live_year)
        )
        return self.export(ask, ask.month_end.month, ask.as_of, empty=not is_there)

    def export(self, ask, month=None, as_of=None, *, empty=False, district=None):
        if ask.district:
            rows = club_rows(ask.report, district or ask.district, self.members)
        else:
            rows = [summary_row(each, n, -n, n) for n, each in enumerate(self.districts)]
        return to_csv([] if empty else rows, month and footer(month, as_of), header=list(rows[0]))

    def _data_day(self, as_of):
        """A day of the month that the figures of `as_of` belong to."""
        is_closing = as_of.day <= self.closing_days and as_of > date.min + timedelta(days=31)
        return as_of - timedelta(days=as_of.day) if is_closing else as_of


def _day(text):
    if not text:
        return None
    month, day, year = map(int, text.split("/"))
    return date(year, month, day)


def _program_year(day):
    return day.year if day.month > 6 else day.year - 1
