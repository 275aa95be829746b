"""A table as CSV in UTF-8, in which a spreadsheet finds no formula."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from collector.reading.tables import TypedTable, cell_text

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# A spreadsheet that splits on semicolons or tabs does not see the quotes, so a line break ends a row too.
_FORMULA_AFTER_A_SPLIT = re.compile(r'(?<=[;\t\r\n])(?=(?:"|[^\S\t\r\n])*[=+\-@])')
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def csv_lines(table: TypedTable) -> Iterator[bytes]:
    writer = csv.writer(line := io.StringIO())
    for cells in chain([[column.name for column in table.columns]], table.rows):
        writer.writerow(["" if cell is None else _cell(cell) for cell in cells])
        yield line.getvalue().encode("utf-8", "backslashreplace")
        line.seek(0)
        line.truncate()


def _cell(value: object) -> str:
    """A value as a cell, with an apostrophe before whatever a spreadsheet could run as a formula."""
    text = _FORMULA_AFTER_A_SPLIT.sub("'", cell_text(value))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
