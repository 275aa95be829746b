"""A sheet's rows, as the texts of their cells."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.utils.cell import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import REL_NS

from collector.formats.workbook.book import (
    SHEET_BYTES,
    Sheet,
    Workbook,
    over_the_limit,
    reporting_damage,
    text_in,
    unescaped,
)
from collector.formats.workbook.numbers import DIGITS, plain, unambiguous
from collector.model.limits import MB, describe_size

# One long text can stand in any number of cells, so a short row can come to any length.
_ROW_CHARACTERS = 20 * MB
_MOST_COLUMNS = 16_384
_FEWEST_ROUNDED_IDS = 3
_HYPERLINK = re.compile(r'=?HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)


class SheetRow(NamedTuple):
    """A row that is not empty."""

    number: int
    # The filled cells, by their columns, which count from 0.
    cells: dict[int, str]


class _Cell(NamedTuple):
    """A cell, with its value as the file spells it."""

    column: int
    # "n" for a number, "b" for a boolean, "d" for a date, and others for text.
    kind: str
    value: str
    style: int
    element: Element


class _RowParser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's parser, made to read every value as text, since converting one can round or respell it."""

    def parse_cell(self, element: Element) -> _Cell:
        if (kind := element.get("t", "n")) != "s":
            element.set("t", "str")
        cell: dict[str, Any] = super().parse_cell(element)
        inline = element.find(INLINE_STRING)
        value = cell["value"] if inline is None else text_in(inline)
        return _Cell(cell["column"] - 1, kind, value or "", cell["style_id"], element)


class SheetReader:
    """One reading of a sheet, from its top.

    A sheet lists its merged cells and hyperlinks after its last row, so they can be applied only afterwards.
    """

    def __init__(
        self, book: Workbook, sheet: Sheet, ids: Collection[int] = (), links: Collection[int] = ()
    ) -> None:
        self._book, self._sheet = book, sheet
        self._id_columns, self._link_columns = ids, links
        # By the first row of cells that are merged downwards: each column, and its last row.
        self.merged_down: dict[int, list[tuple[int, int]]] = defaultdict(list)
        # By row and column.
        self._links: dict[tuple[int, int], str] = {}
        # By column, that of its latest number.
        self.number_formats: dict[int, str] = {}
        # The first cell whose formula has no stored result.
        self.uncalculated: str | None = None
        # The ids that are numbers too long for a spreadsheet, and those of them that end as if rounded.
        self._long_ids = self._rounded_ids = 0

    @property
    def has_ids_that_lost_digits(self) -> bool:
        """Whether all the long ids end in zeros. One such may be real, but hardly all of several."""
        return self._rounded_ids == self._long_ids >= _FEWEST_ROUNDED_IDS

    def rows(self) -> Iterator[SheetRow]:
        with reporting_damage():
            parser = _RowParser(None, self._book.texts, data_only=True)
            targets = self._book.link_targets(self._sheet) if self._link_columns else {}
            for element in self._book.elements(
                self._sheet.part, ("row", "mergeCell", "hyperlink"), SHEET_BYTES
            ):
                if element.tag != ROW_TAG:
                    self._note_a_range(element, targets)
                elif not any(map(len, element)):  # formatting alone can make a million such rows
                    parser.row_counter = int(float(element.get("r", parser.row_counter + 1)))
                else:
                    number, cells = parser.parse_row(element)
                    parser.row_dimensions.clear()  # or it keeps the height of every row
                    if filled := self._filled(number, cells):
                        yield SheetRow(number, filled)

    def with_links(self, rows: Iterable[SheetRow]) -> Iterator[SheetRow]:
        """The rows, with its hyperlink in place of each text of a link column."""
        for number, cells in rows:
            for column in cells.keys() & self._link_columns:
                cells[column] = self._links.get((number, column), cells[column])
            yield SheetRow(number, cells)

    def unmerged(self, rows: Iterable[SheetRow]) -> Iterator[SheetRow]:
        """The rows, with the value of a cell that is merged downwards in each row that it spans."""
        spans: dict[int, tuple[int, str]] = {}
        for number, own in rows:
            spans = {column: span for column, span in spans.items() if span[0] >= number}
            cells = own | {column: text for column, (_, text) in spans.items()}
            for column, last in self.merged_down.get(number, ()):
                if column in cells:
                    spans[column] = last, cells[column]
            yield SheetRow(number, cells)

    def _note_a_range(self, element: Element, targets: dict[str, str]) -> None:
        try:
            left, top, _, bottom = map(int, range_boundaries(element.get("ref", "")))
        except (TypeError, ValueError):  # whole rows or columns, or a reference that has been deleted
            return
        if element.tag.endswith("mergeCell") and bottom > top:
            self.merged_down[top].append((left - 1, bottom))
        elif left - 1 in self._link_columns and (target := targets.get(element.get(f"{{{REL_NS}}}id", ""))):
            fragment = f"#{element.get('location')}" if element.get("location") else ""
            self._links.setdefault((top, left - 1), target + fragment)

    def _filled(self, number: int, cells: list[_Cell]) -> dict[int, str]:
        filled, size = {}, 0
        for cell in cells:
            if text := self._link(number, cell) or self._text(number, cell):
                filled[cell.column] = text
                if (size := size + len(text)) > _ROW_CHARACTERS:
                    raise over_the_limit("a row of the sheet is", describe_size(_ROW_CHARACTERS))
        if max(filled, default=0) >= _MOST_COLUMNS:
            raise ValueError("a cell is past the last column")
        return filled

    def _link(self, number: int, cell: _Cell) -> str | None:
        """The URL in a link column's formula. It wins over a hyperlink of the same cell."""
        if cell.column not in self._link_columns:
            return None
        if formula := _HYPERLINK.match(cell.element.findtext(FORMULA_TAG, "")):
            self._links[number, cell.column] = formula[1]
        return formula[1] if formula else None

    def _text(self, number: int, cell: _Cell) -> str:
        if self._is_uncalculated(cell):
            self.uncalculated = self.uncalculated or cell.element.get("r", f"row {number}")
            return ""
        if not cell.value:
            return ""
        if cell.kind == "n":
            return self._number(cell)
        if cell.kind == "b":
            return "TRUE" if cell.value.strip() in ("1", "true") else "FALSE"
        return cell.value.replace("T", " ").strip() if cell.kind == "d" else unescaped(cell.value)

    def _is_uncalculated(self, cell: _Cell) -> bool:
        if cell.kind in ("s", "inlineStr") or cell.element.find(FORMULA_TAG) is None:
            return False
        if cell.value:
            return cell.value == "0" and self._book.awaits_calculation
        return cell.kind != "str" or cell.element.find(VALUE_TAG) is None

    def _number(self, cell: _Cell) -> str:
        value, is_an_id = cell.value.strip(), cell.column in self._id_columns
        if is_an_id and len(value) > DIGITS and value.isdecimal():
            self._long_ids += 1
            self._rounded_ids += not value[DIGITS:].strip("0")
        self.number_formats[cell.column] = self._book.number_formats.get(cell.style, "")
        text = self._book.writers.get(cell.style, plain)(value)
        return text if is_an_id or "." not in text else unambiguous(text)
