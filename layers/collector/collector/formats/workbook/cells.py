"""A sheet's rows, as the texts of their cells."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from collector.formats.workbook.book import SIDE_BYTES, Tab, Workbook
from collector.formats.workbook.numbers import DIGITS, beyond_doubt, plain
from collector.formats.workbook.parts import (
    ElementList,
    damaged,
    namespace_of,
    over_the_limit,
    relation_of,
    text_in,
    unescaped,
)
from collector.model import limits

# One long text can stand in any number of cells, so a short piece of a sheet can come to any length.
_PIECE_CHARACTERS = 20 * limits.MB
_MOST_COLUMNS = 16_384
_MOST_MERGES = 200_000
_FEWEST_ROUNDED_IDS = 3
_RANGE = re.compile(r"([A-Z]+)(\d{1,9})(?::([A-Z]+)(\d{1,9}))?")
_ROW_NUMBER = re.compile(rb"""[^<>]*?\sr\s*=\s*["'](\d{1,9})""")
_HYPERLINK = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)


class SheetRow(NamedTuple):
    """A row that is not empty. Its cells end with the last that is filled."""

    number: int
    cells: list[str]


class SpecialColumns(NamedTuple):
    """The columns that are read in a way of their own, counted from 0."""

    ids: Collection[int] = ()
    links: Collection[int] = ()


class Margins:
    """What a sheet says of its cells only after the last of them: which are merged, and their hyperlinks."""

    def __init__(self) -> None:
        # By the first row of cells that are merged downwards: each column, and its last row.
        self.merged_down: dict[int, list[tuple[int, int]]] = defaultdict(list)
        # By row and column.
        self.links: dict[tuple[int, int], str] = {}

    def read(self, book: Workbook, tab: Tab, link_columns: Collection[int]) -> None:
        rows = rows_in(book, tab)
        chunks, size = [rows.root_tag], 0
        for chunk in rows.rest():
            chunks.append(chunk)
            if (size := size + len(chunk)) > SIDE_BYTES:
                raise over_the_limit("what follows the sheet's cells is", limits.describe_size(SIDE_BYTES))
        for count, merge in enumerate(ElementList(chunks, "mergeCells", "mergeCell")):
            if count == _MOST_MERGES:
                raise over_the_limit("the sheet's merged cells are", f"{_MOST_MERGES:,}")
            if (found := _RANGE.fullmatch(merge.get("ref", ""))) and int(found[4] or 0) > int(found[2]):
                self.merged_down[int(found[2])].append((column_of(found[1]), int(found[4])))
        relations = book.relations(tab.part) if link_columns else {}
        for link in ElementList(chunks, "hyperlinks", "hyperlink") if relations else ():
            found, relation = _RANGE.fullmatch(link.get("ref", "")), relations.get(relation_of(link))
            if found and relation and column_of(found[1]) in link_columns:
                fragment = f"#{link.get('location')}" if link.get("location") else ""
                self.links[int(found[2]), column_of(found[1])] = relation.target + fragment


class CellReader:
    """Reads a sheet from its top, a piece at a time. Cells that are merged downwards all get their value."""

    def __init__(
        self, book: Workbook, tab: Tab, margins: Margins | None = None, columns: SpecialColumns | None = None
    ) -> None:
        self._book, self._margins, self._columns = book, margins or Margins(), columns or SpecialColumns()
        self.xml = rows_in(book, tab)
        self._number = 0
        # By column, the last row of a merged cell and its value.
        self._merged: dict[int, tuple[int, str]] = {}
        # Pieces that were passed over, but start a merged cell: its last row, and the row before the piece.
        self._passed: list[tuple[int, int, bytes]] = []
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

    def skip(self, piece: bytes) -> None:
        """Passes over a piece without parsing it."""
        before, merged_down = self._number, self._margins.merged_down
        last = _ROW_NUMBER.match(piece, piece.rfind(self.xml.item_start) + 1)
        if not last:  # rows need not say their numbers
            for row in piece.split(self.xml.item_start)[1:]:
                self._number = int(own[1]) if (own := _ROW_NUMBER.match(row)) else self._number + 1
        else:
            self._number = int(last[1])
        if merged_down:
            starts = merged_down.keys() & range(before + 1, min(self._number, before + 2**20) + 1)
            reach = max((end for start in starts for _, end in merged_down[start]), default=0)
            self._passed = [
                each for each in (*self._passed, (reach, before, piece)) if each[0] > self._number
            ]

    def rows(self, piece: bytes) -> list[SheetRow]:
        number = self._number
        for _, before, passed in self._passed:
            self._number = before
            self._parse(passed)
        self._number, self._passed = number, []
        return self._parse(piece)

    def __iter__(self) -> Iterator[SheetRow]:
        return (row for piece in self.xml.pieces() for row in self.rows(piece))

    def _parse(self, piece: bytes) -> list[SheetRow]:
        parsed = self.xml.parse(piece)
        namespace, rows, size = namespace_of(parsed), [], 0
        for row in parsed:
            number = row.get("r", "")
            self._number = int(number[:9]) if number.isdecimal() else self._number + 1
            cells: list[str] = []
            for column, text in self._filled(row, namespace).items():
                size += len(text) + 3 * max(1, column + 1 - len(cells))
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
                if size > _PIECE_CHARACTERS:
                    raise too_wide()
            if cells:
                rows.append(SheetRow(self._number, cells))
        return rows

    def _filled(self, row: Element, namespace: str) -> dict[int, str]:
        filled, column, size = {}, -1, 0
        for cell in row.findall(namespace + "c"):
            place = cell.get("r")
            column = column_of(place.rstrip("0123456789")) if place else column + 1
            if len(cell) and (
                text := self._link(cell, column, namespace) or self._text(cell, column, namespace)
            ):
                filled[column] = text
                if (size := size + len(text)) > _PIECE_CHARACTERS:
                    raise too_wide()
        if self._merged:
            self._merged = {at: merged for at, merged in self._merged.items() if merged[0] >= self._number}
            # A row that has nothing of its own only makes the one above it taller.
            filled |= {at: text for at, (_, text) in self._merged.items() if filled}
        for column, last in self._margins.merged_down.get(self._number, ()):
            if column in filled:
                self._merged[column] = last, filled[column]
        return filled

    def _link(self, cell: Element, column: int, namespace: str) -> str | None:
        if column not in self._columns.links:
            return None
        formula = _HYPERLINK.match(cell.findtext(namespace + "f", "").lstrip("="))
        return formula[1] if formula else self._margins.links.get((self._number, column))

    def _text(self, cell: Element, column: int, namespace: str) -> str:
        kind, value = cell.get("t", "n"), cell.findtext(namespace + "v")
        if kind == "s":
            return self._book.text(value.strip()) if value else ""
        if kind == "inlineStr" and (string := cell.find(namespace + "is")) is not None:
            return text_in(string, namespace)
        has_no_result = value is None or (not value and kind != "str")
        is_in_doubt = has_no_result or (value == "0" and self._book.awaits_calculation)
        if is_in_doubt and cell.find(namespace + "f") is not None:
            self.uncalculated = self.uncalculated or cell.get("r", f"row {self._number}")
            return ""
        if not value:
            return ""
        if kind == "n":
            if len(value) > DIGITS and column in self._columns.ids and value.isdecimal():
                self._long_ids += 1
                self._rounded_ids += not value[DIGITS:].strip("0")
            self.number_formats[column] = self._book.number_formats.get(cell.get("s", "0"), "")
            text = self._book.writers.get(cell.get("s", "0"), plain)(value.strip())
            return text if "." not in text or column in self._columns.ids else beyond_doubt(text)
        if kind == "b":
            return "TRUE" if value.strip() in ("1", "true") else "FALSE"
        return value.replace("T", " ").strip() if kind == "d" else unescaped(value)


def rows_in(book: Workbook, tab: Tab) -> ElementList:
    return ElementList(book.chunks(tab.part), "sheetData", "row")


def too_wide() -> Exception:
    return over_the_limit("a few rows of the sheet come to", limits.describe_size(_PIECE_CHARACTERS))


@lru_cache(maxsize=1024)
def column_of(letters: str) -> int:
    """From 0, for "A"."""
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise damaged()
    number = sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters.upper())))
    if number > _MOST_COLUMNS:
        raise damaged()
    return number - 1
