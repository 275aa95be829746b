"""Finds the table in a workbook, and writes it as CSV, so that one set of rules reads both."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice, pairwise

import msgspec

from collector.formats.csv_table import PREAMBLE_LINES, fold
from collector.formats.metadata import ReplyMetadata
from collector.formats.rows import WantedTable
from collector.formats.workbook.book import SHEET_BYTES, Sheet, Workbook, over_the_limit
from collector.formats.workbook.cells import SheetReader, SheetRow
from collector.formats.zip_archive import spooled
from collector.http.body import CHUNK_BYTES
from collector.model import limits
from collector.model.errors import SourceError
from collector.model.text import choices, clip, quoted
from collector.model.verdict import Verdict

# More empty columns than this are left out, or one stray cell would widen every row.
_WIDEST_GAP = 100
_TOP_CHARACTERS = 2 * limits.MB
_LIKE_AN_ID = re.compile(r"(?=.*\d)\S+")
_LOST_DIGITS = (
    "the ids are numbers that have only zeros after their 15th digit, so a spreadsheet has probably lost "
    "their ends. Ask for a workbook in which they are text"
)


def choose_sheet(book: Workbook, wanted: WantedTable, metadata: ReplyMetadata) -> Sheet:
    """The sheet that is named, or else the first visible one that has the table."""
    if wanted.sheet is not None:
        names = [sheet.name for sheet in book.sheets]
        if named := [sheet for sheet in book.sheets if fold(sheet.name) == fold(wanted.sheet)]:
            return named[0]
        problem = f"the workbook has nothing at sheet = {quoted(wanted.sheet)}"
        raise SourceError(f"{problem}. {choices(wanted.sheet, names)}", kind="shape")
    visible = [sheet for sheet in book.sheets if not sheet.is_hidden]
    widths = {sheet: width for sheet in visible if (width := header_width(book, sheet, wanted))}
    wide = [sheet for sheet, width in widths.items() if _is_about_as_wide(width, max(widths.values()))]
    # A cover or a legend has two columns, of names and what they stand for.
    fitting = wide + [sheet for sheet, width in widths.items() if sheet not in wide and width > 2]
    if len(fitting) > 1:
        # Moving a sheet to the front would otherwise remove every listing of the one before.
        metadata.verdict &= Verdict("damaged")
        metadata.warnings.append(
            f"several sheets have {wanted.described}: {_listed(fitting)}. Only one is read, so the "
            f"pass is partial. Set sheet = {quoted(fitting[0].name)}, and add a source for any other"
        )
    if fitting:
        return fitting[0]
    if hidden := [sheet for sheet in book.sheets if sheet.is_hidden and header_width(book, sheet, wanted)]:
        mend = f"To read it, set sheet = {quoted(hidden[0].name)}"
        raise SourceError(f"only a hidden sheet has {wanted.described}. {mend}", kind="shape")
    raise _no_table(book, visible, wanted)


def header_width(book: Workbook, sheet: Sheet, wanted: WantedTable) -> int:
    """How many columns the sheet's table names. 0 if it has no such table."""
    header = _header_among(_top_of(SheetReader(book, sheet)), wanted)
    return _filled_cells(header) if header else 0


class SheetTable:
    """A sheet's table. The sheet is parsed at once, and its rows wait in a temporary file."""

    def __init__(
        self, book: Workbook, sheet: Sheet, wanted: WantedTable, metadata: ReplyMetadata, cleanup: ExitStack
    ) -> None:
        top = _top_of(top_reader := SheetReader(book, sheet))
        header = _header_among(top, wanted)
        if header is None:
            raise _no_table(book, [sheet], wanted)
        ids = {at for at, name in header.cells.items() if wanted.is_id(name)}
        links = {at for at, name in header.cells.items() if wanted.is_link(name)}
        self._reader = SheetReader(book, sheet, ids, links)
        self._filled_columns: set[int] = set()
        self._rows = spooled(_within(SHEET_BYTES, self._encoded_rows()), cleanup)
        self._columns = _without_wide_gaps(self._filled_columns)
        self._header = _with_its_lower_rows(header, top, self._reader, wanted)
        self._named_columns = _filled_cells(self._header)
        # By the name of each column.
        self.number_formats = {
            name.strip(): top_reader.number_formats.get(at, "") for at, name in self._header.cells.items()
        }
        if cell := self._reader.uncalculated:
            metadata.warnings.append(
                f"some formulas have no stored result and are read as empty, such as that in "
                f"{clip(cell, 20)}. Open the workbook in a spreadsheet, and save it again"
            )
        if self._reader.has_ids_that_lost_digits:
            metadata.warnings.append(_LOST_DIGITS)

    def chunks(self) -> Iterator[bytes]:
        """The table as CSV in UTF-8, from its header on."""
        parsed = map(msgspec.json.Decoder(SheetRow).decode, self._rows)
        rows = self._reader.unmerged(self._reader.with_links(parsed))
        below = (row for row in rows if row.number > self._header.number)
        chunk = bytearray()
        for line in _within(limits.STREAM_BYTES, map(self._line, chain([self._header], below))):
            chunk += line
            if len(chunk) >= CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        if chunk:
            yield bytes(chunk)

    def _encoded_rows(self) -> Iterator[bytes]:
        for row in self._reader.rows():
            self._filled_columns.update(row.cells)
            yield msgspec.json.encode(row) + b"\n"

    def _line(self, row: SheetRow) -> bytes:
        """A row as a line of CSV.

        A heading or a note stands alone in its row. It is not filled up, and so is no listing.
        """
        cells = [row.cells.get(column, "") for column in self._columns]
        filled = [cell for cell in cells if cell.strip()]
        if len(filled) < self._named_columns and _is_a_note(filled):
            cells = [" ".join(filled)]
        quoted_cells = '","'.join([cell.replace('"', '""') for cell in cells])
        return f'"{quoted_cells}"\n'.encode()


def _within(limit: int, lines: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for line in lines:
        if (size := size + len(line)) > limit:
            raise over_the_limit("the sheet's text is", limits.describe_size(limit))
        yield line


def _without_wide_gaps(filled: Iterable[int]) -> list[int]:
    """The filled columns, and the empty ones between them, since a column with no name goes by its number."""
    columns: list[int] = []
    for before, column in pairwise([-1, *sorted(filled)]):
        columns += range(before + 1, column + 1) if column - before <= _WIDEST_GAP else [column]
    return columns


def _cells_of(row: SheetRow) -> list[str]:
    return [row.cells.get(column, "") for column in _without_wide_gaps(row.cells)]


def _is_a_note(filled: list[str]) -> bool:
    """Whether it is one cell that is no id, or a label and its value, as "Source:" and "Housing office"."""
    if len(filled) == 1:
        return not _LIKE_AN_ID.fullmatch(filled[0].strip())
    return len(filled) == 2 and filled[0].rstrip().endswith((":", "\N{FULLWIDTH COLON}"))


def _top_of(reader: SheetReader) -> list[SheetRow]:
    """The rows that the header may be among."""
    rows, size = [], 0
    for row in islice(reader.rows(), PREAMBLE_LINES):
        rows.append(row)
        if (size := size + sum(map(len, row.cells.values()))) > _TOP_CHARACTERS:
            break
    return rows


def _header_among(rows: list[SheetRow], wanted: WantedTable) -> SheetRow | None:
    """The header, if one of these rows is it.

    A line such as "ID | 4711" above the table names the column too, but is much narrower.
    """
    fitting = [row for row in rows if wanted.is_header(_cells_of(row))]
    widest = max(map(_filled_cells, fitting), default=0)
    return next((row for row in fitting if _is_about_as_wide(_filled_cells(row), widest)), None)


def _with_its_lower_rows(
    header: SheetRow, top: list[SheetRow], reader: SheetReader, wanted: WantedTable
) -> SheetRow:
    """The header, with the rows that its cells are merged down into.

    The lowest name of a column wins.
    """
    last = max((end for _, end in reader.merged_down.get(header.number, ())), default=0)
    for row in reader.unmerged(top):
        if header.number <= row.number <= max(last, header.number):
            lower = SheetRow(row.number, header.cells | row.cells)
            header = lower if wanted.is_header(_cells_of(lower)) else SheetRow(row.number, header.cells)
    return header


def _is_about_as_wide(width: int, widest: int) -> bool:
    return width * 3 > widest * 2


def _filled_cells(row: SheetRow) -> int:
    return sum(bool(cell.strip()) for cell in row.cells.values())


def _no_table(book: Workbook, sheets: list[Sheet], wanted: WantedTable) -> SourceError:
    tops = [row for sheet in sheets for row in _top_of(SheetReader(book, sheet))[:20]]
    widest = max(map(_filled_cells, tops), default=0)
    names = next((_cells_of(row) for row in tops if _is_about_as_wide(_filled_cells(row), widest)), [])
    found = f"The columns seem to be: {clip(', '.join(filter(None, names)), 300)}" if names else "It is empty"
    return SourceError(f"the workbook lacks {wanted.described} in: {_listed(sheets)}. {found}", kind="shape")


def _listed(sheets: list[Sheet]) -> str:
    return clip(", ".join(sheet.name for sheet in sheets), 200)
