"""Finds the table in a workbook, and writes it as CSV, so that one set of rules reads both."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from collector.formats.csv_table import PREAMBLE_LINES, fold
from collector.formats.packing import WantedTable
from collector.formats.signs import Signs
from collector.formats.workbook.book import Tab, Workbook
from collector.formats.workbook.cells import CellReader, Margins, SheetRow, SpecialColumns, column_of
from collector.formats.workbook.parts import over_the_limit
from collector.model import limits
from collector.model.errors import SourceError
from collector.model.text import choices, clip, quoted
from collector.model.verdict import Verdict

_STATED_WIDTH = re.compile(rb"""dimension\s+ref=["'][A-Z]+\d+:([A-W]?[A-Z]{1,2})\d""")
# A sheet's stated size is often wrong, so it is believed only so far beyond what its top rows show.
_SPARE_COLUMNS = 50
_TOP_CHARACTERS = 2 * limits.MB
_LIKE_AN_ID = re.compile(r"(?=.*\d)\S+")
_LOST_DIGITS = (
    "the ids are numbers that have only zeros after their 15th digit, so a spreadsheet has probably lost "
    "their ends. Ask for a workbook in which they are text"
)


def choose_tab(book: Workbook, wanted: WantedTable, signs: Signs) -> Tab:
    """The one that is named, or else the first visible one that has the table."""
    if wanted.sheet is not None:
        names = [tab.name for tab in book.tabs]
        if named := [tab for tab in book.tabs if fold(tab.name) == fold(wanted.sheet)]:
            return named[0]
        problem = f"the workbook has nothing at sheet = {quoted(wanted.sheet)}"
        raise SourceError(f"{problem}. {choices(wanted.sheet, names)}", kind="shape")
    visible = [tab for tab in book.tabs if not tab.is_hidden]
    widths = {tab: width for tab in visible if (width := header_width(book, tab, wanted))}
    wide = [tab for tab, width in widths.items() if _is_about_as_wide(width, max(widths.values()))]
    # A cover or a legend has two columns, of names and what they stand for.
    fitting = wide + [tab for tab, width in widths.items() if tab not in wide and width > 2]
    if len(fitting) > 1:
        # Moving a sheet to the front would otherwise remove every listing of the one before.
        signs.verdict &= Verdict("damaged")
        signs.warnings.append(
            f"several sheets have {wanted.described}: {_listed(fitting)}. Only one is read, so the "
            f"pass is partial. Set sheet = {quoted(fitting[0].name)}, and add a source for any other"
        )
    if fitting:
        return fitting[0]
    if hidden := [tab for tab in book.tabs if tab.is_hidden and header_width(book, tab, wanted)]:
        mend = f"To read it, set sheet = {quoted(hidden[0].name)}"
        raise SourceError(f"only a hidden sheet has {wanted.described}. {mend}", kind="shape")
    raise _no_table(book, visible, wanted)


def header_width(book: Workbook, tab: Tab, wanted: WantedTable) -> int:
    """How many columns the sheet's table names. 0 if it has no such table."""
    header = _header_among(_top_of(CellReader(book, tab)), wanted)
    return _filled_cells(header) if header else 0


class SheetTable:
    """A sheet's table. Like a `Transcoder`, it turns a file's `pieces` into text, which here is CSV."""

    # Nothing of one piece is needed for the next that `skip` does not provide.
    state = None

    def __init__(self, book: Workbook, tab: Tab, wanted: WantedTable, signs: Signs) -> None:
        self._signs, self._fingerprint = signs, book.fingerprint(tab)
        header = _header_among(_top_of(CellReader(book, tab)), wanted)
        if header is None:
            raise _no_table(book, [tab], wanted)
        names = {at: name for at, name in enumerate(header.cells) if name.strip()}
        columns = SpecialColumns(
            ids={at for at in names if wanted.is_id(names[at])},
            links={at for at in names if wanted.is_link(names[at])},
        )
        (margins := Margins()).read(book, tab, columns.links)
        top = _top_of(reader := CellReader(book, tab, margins))
        self._header = _with_its_lower_rows(header, top, margins, wanted)
        # By the name of each column.
        self.number_formats = {
            x.strip(): reader.number_formats.get(at, "") for at, x in enumerate(self._header.cells)
        }
        self._cells = CellReader(book, tab, margins, columns)
        seen, stated = max(len(row.cells) for row in top), _STATED_WIDTH.search(self._cells.xml.lead_in)
        stated_width = column_of(stated[1].decode()) + 1 if stated else 0
        self._width = max(seen, min(stated_width, seen + _SPARE_COLUMNS))
        self._has_warned, self._size = False, 0

    def pieces(self) -> Iterator[bytes]:
        """The sheet's pieces.

        The first stands for the header, and changes with anything that the others refer to.
        """
        return chain([self._fingerprint], self._cells.xml.pieces())

    def skip(self, piece: bytes) -> None:
        if piece is not self._fingerprint:
            self._cells.skip(piece)

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        if data is self._fingerprint:
            return self._line(self._header.cells).encode()
        rows = [row.cells for row in self._cells.rows(data) if row.number > self._header.number]
        text = "".join(map(self._line, rows)).encode()
        self._size += len(text)
        if self._size > limits.STREAM_BYTES:
            raise over_the_limit("the sheet's text is", limits.describe_size(limits.STREAM_BYTES))
        if self._cells.uncalculated and not self._has_warned:
            self._has_warned = True
            self._signs.warnings.append(
                f"some formulas have no stored result and are read as empty, such as that in "
                f"{clip(self._cells.uncalculated, 20)}. Open the workbook in a spreadsheet, and save it again"
            )
        if self._cells.has_ids_that_lost_digits and _LOST_DIGITS not in self._signs.warnings:
            self._signs.warnings.append(_LOST_DIGITS)
        return text

    def _line(self, cells: list[str]) -> str:
        """A row as a line of CSV.

        A heading or a note stands alone in its row. It is not filled up, and so is no listing.
        """
        filled = [cell for cell in cells if cell.strip()]
        is_a_note = len(filled) <= 2 and len(filled) < _filled_cells(self._header) and _is_a_note(filled)
        cells, width = ([" ".join(filled)], 1) if is_a_note else (cells, self._width)
        quoted_cells = '","'.join([cell.replace('"', '""') for cell in cells])
        return f'"{quoted_cells}"{"," * (width - len(cells))}\n'


def _is_a_note(filled: list[str]) -> bool:
    """One cell that is no id, or a label and what it labels, as "Source:" and "Housing office"."""
    if len(filled) == 1:
        return not _LIKE_AN_ID.fullmatch(filled[0].strip())
    return len(filled) == 2 and filled[0].rstrip().endswith((":", "\N{FULLWIDTH COLON}"))


def _top_of(cells: CellReader) -> list[SheetRow]:
    """The rows that the header may be among."""
    rows, size = [], 0
    for row in islice(cells, PREAMBLE_LINES):
        rows.append(row)
        if (size := size + sum(map(len, row.cells))) > _TOP_CHARACTERS:
            break
    return rows


def _header_among(rows: list[SheetRow], wanted: WantedTable) -> SheetRow | None:
    """The header, if one of these rows is it.

    A line such as "ID | 4711" above the table names the column too, but is much narrower.
    """
    fitting = [row for row in rows if wanted.is_header(row.cells)]
    widest = max(map(_filled_cells, fitting), default=0)
    return next((row for row in fitting if _is_about_as_wide(_filled_cells(row), widest)), None)


def _with_its_lower_rows(
    header: SheetRow, top: list[SheetRow], margins: Margins, wanted: WantedTable
) -> SheetRow:
    """The header, with the rows that its cells are merged down into.

    The lowest name of a column wins.
    """
    last = max((end for _, end in margins.merged_down.get(header.number, ())), default=0)
    for row in top:
        if header.number <= row.number <= max(last, header.number):
            names = [lower or upper for upper, lower in zip_longest(header.cells, row.cells, fillvalue="")]
            header = SheetRow(row.number, names if wanted.is_header(names) else header.cells)
    return header


def _is_about_as_wide(width: int, widest: int) -> bool:
    return width * 3 > widest * 2


def _filled_cells(row: SheetRow) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _no_table(book: Workbook, tabs: list[Tab], wanted: WantedTable) -> SourceError:
    tops = [row for tab in tabs for row in _top_of(CellReader(book, tab))[:20]]
    widest = max(map(_filled_cells, tops), default=0)
    names = next((row.cells for row in tops if _is_about_as_wide(_filled_cells(row), widest)), [])
    found = f"The columns seem to be: {clip(', '.join(filter(None, names)), 300)}" if names else "It is empty"
    return SourceError(f"the workbook lacks {wanted.described} in: {_listed(tabs)}. {found}", kind="shape")


def _listed(tabs: list[Tab]) -> str:
    return clip(", ".join(tab.name for tab in tabs), 200)
