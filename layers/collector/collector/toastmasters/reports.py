"""The four exports, and how to read one. Columns come and go, so they are found by name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from collector.formats.csv_table import CsvRow, Header, rows_of, split_at_header
from collector.http.decoding import decode
from collector.model.errors import SourceError
from collector.model.text import clip, printable
from collector.toastmasters import cells
from collector.toastmasters.districts import canonical, in_order
from collector.toastmasters.periods import Footer

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STARTS_FOOTER = re.compile(rb"\W*(month|as)\s+of\b", re.IGNORECASE)
_MONTH_OF = re.compile(rf"month\s+of\s+({'|'.join(_MONTHS)})")
_AS_OF = re.compile(r"as\s+of\s+([0-9/]+)")
# Wider than what users may write, so that a new kind of district does not spoil a whole summary.
_DISTRICT = re.compile(r"[0-9A-Z]{1,8}")
# Columns that go by more than one name.
_SYNONYMS = {"clubnumber": "club"}

# A column, and what reads its cell.
Field = tuple[str, Callable[[str], object]]
Fields = Mapping[str, Field]
Record = dict[str, Any]


class BadReport(SourceError):
    """A reply that is not the export that was asked for."""

    def __init__(self, message: str) -> None:
        super().__init__(message, kind="shape")


class NoSuchData(BadReport):
    """A sound export that lacks what was wanted, which another request may yet find."""


@dataclass(frozen=True)
class Report:
    """One kind of export."""

    # In a request, and in a file's name.
    export: str
    stem: str
    # Those that tell it from the other reports, and without which it is of no use.
    columns: tuple[str, ...]
    # Where those do not tell it, any one of these does.
    distinctive_columns: tuple[str, ...] = ()

    def file_name(self, district: str | None) -> str:
        return f"{self.stem}_{district}.csv" if district else f"{self.stem}.csv"


SUMMARY = Report(
    "districtsummary",
    "all-districts",
    ("% Club Growth", "% Payment Growth", "Total Distinguished Clubs", "Paid Club Base"),
)
CLUBS = Report("clubperformance", "club-performance", ("Club Number", "Club Name", "Active Members"))
DIVISIONS = Report(
    "divisionperformance",
    "division-performance",
    ("Club",),
    distinctive_columns=("Area Club Base", "Division Club Base", "Distinguished Area", "Nov Visit award"),
)
PAYMENTS = Report("districtperformance", "district-performance", ("Club", "Total to Date"))


def reports_of(district: str | None) -> tuple[Report, ...]:
    """The reports that are cached together: a district's three, or with no district the summary."""
    return (CLUBS, DIVISIONS, PAYMENTS) if district else (SUMMARY,)


@dataclass(frozen=True)
class ReportTable:
    """An export that has been read."""

    report: Report
    content: bytes
    # Keyed by `_column_key`.
    rows: Sequence[Mapping[str, str]]
    footer: Footer | None

    @property
    def districts(self) -> list[str]:
        return in_order(canonical(row["district"]) for row in self.rows)

    def records(self, fields: Fields, warn: Callable[[str], None] | None = None) -> dict[str, Record]:
        """By their first field. A column that this year's report lacks reads as empty.

        With `warn`, an unreadable cell is None unless the report is of no use without its column, and
        of rows that repeat a key the first counts. Without it, both raise BadReport.
        """
        records: dict[str, Record] = {}
        for number, row in enumerate(self.rows, start=1):
            record = {name: self._value(number, row, field, warn) for name, field in fields.items()}
            key = next(iter(record.values()))
            if records.setdefault(key, record) != record:
                problem = f"row {number} repeats {key} with other figures"
                if not warn:
                    raise BadReport(problem)
                warn(f"{problem}, and is left out")
        return records

    def _value(
        self, number: int, row: Mapping[str, str], field: Field, warn: Callable[[str], None] | None
    ) -> Any:
        column, read = field
        cell = row.get(_column_key(column), "")
        try:
            return read(cell)
        except ValueError as expected:
            problem = f"row {number}: {column} is {_quoted(cell.encode())}, not {expected}"
        if not warn or _column_key(column) in map(_column_key, self.report.columns):
            raise BadReport(problem)
        warn(f"{problem}, and is taken as null")
        return None


def read_table(report: Report, content: bytes, district: str | None = None) -> ReportTable:
    """Reads an export. Raises BadReport unless it is that report, with whole rows of that district."""
    lines = decode(content).utf8.splitlines(keepends=True)
    footers = [_footer(line) for line in lines if _STARTS_FOOTER.match(line)]
    if len(set(footers)) > 1:
        raise BadReport("it has footers that differ")
    header, _, body = split_at_header(
        (line for line in lines if not _STARTS_FOOTER.match(line)), ["District"]
    )
    if header is None:
        start = _quoted(b"".join(lines[:5]))
        raise BadReport(
            f"it has no header with a District column. It starts {start}" if lines else "it is empty"
        )
    keys = [_column_key(name) for name in header.names]
    absent = [name for name in report.columns if _column_key(name) not in keys]
    if not any(_column_key(name) in keys for name in report.distinctive_columns):
        absent += report.distinctive_columns
    if absent:
        raise BadReport(f"it is not the {report.export} report: its header lacks {', '.join(absent)}")
    rows = [dict(zip(keys, row, strict=False)) for row in _rows(body, header)]
    if not rows:
        raise NoSuchData("it has no rows")
    table = ReportTable(report, content, rows, footers[0] if footers else None)
    _check_districts(table, district)
    return table


def _check_districts(table: ReportTable, wanted: str | None) -> None:
    for found in table.districts:
        if not _DISTRICT.fullmatch(found):
            raise BadReport(f"{_quoted(found.encode())} is not a district")
        if wanted and found != wanted:
            raise BadReport(f"it has rows of district {found}, not {wanted}")


def _rows(body: Iterator[bytes], header: Header) -> Iterator[list[str]]:
    width = len(header.names)
    lines = (line for line in rows_of(body, header) if "".join(line.cells).strip())
    for number, line in enumerate(lines, start=1):
        row = [cell.strip() for cell in _cells(line, width)]
        if len(row) < width or any(row[width:]):
            raise BadReport(f"row {number} is cut short or damaged: {_quoted(line.text)}")
        yield row


def _cells(line: CsvRow, width: int) -> list[str]:
    """A row's cells. The dashboard quotes every one, so they can be read even if a name has a bare quote."""
    text = line.text.decode().strip()
    if text.startswith('"') and text.endswith('"') and len(pieces := text[1:-1].split('","')) == width:
        return [piece.replace('""', '"') for piece in pieces]
    return [] if line.is_damaged or text.count('"') % 2 else line.cells


def _footer(line: bytes) -> Footer:
    text = line.decode().lower()
    with suppress(ValueError):
        month, as_of = _MONTH_OF.search(text), _AS_OF.search(text)
        if as_of and (month or "month" not in text):
            return Footer(_MONTHS.index(month[1]) + 1 if month else None, cells.us_date(as_of[1]))
    raise BadReport(f'its footer is {_quoted(line)}, not like "Month of Oct, As of 11/08/2023"')


@lru_cache(maxsize=256)
def _column_key(name: str) -> str:
    """A column's name without case, spaces and full stops, which have all varied."""
    key = re.sub(r"[^a-z0-9%]", "", name.lower())
    return _SYNONYMS.get(key, key)


def _quoted(text: bytes) -> str:
    return f"'{clip(printable(text.decode()), 80)}'"
