"""The `csv` connector: CSV, a workbook's sheet, or Rightmove's BLM."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import msgspec

from collector.connectors.paged.file_reader import FileConnector
from collector.formats.blm import BlmLayout, blm_rows, is_blm, split_at_data
from collector.formats.csv_table import (
    CsvRow,
    Header,
    distinct_names,
    fold,
    may_hide_rows,
    possible_headers,
    rows_of,
    split_at_header,
)
from collector.formats.metadata import ReplyMetadata
from collector.formats.rows import (
    RecordPaths,
    Row,
    ShortLastRow,
    StreamedRow,
    StreamParser,
    WantedFile,
    WantedTable,
    id_of,
    lines_of,
    no_id,
)
from collector.http.messages import unexpected_page
from collector.model import rawjson
from collector.model.errors import CutShort, SourceError
from collector.model.text import choices, count, digest, quoted

_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")
_FORMULA_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?)")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?", re.IGNORECASE)


class CsvConnector(FileConnector):
    """Stores each row of a table as a JSON object of its cells."""

    suffixes: ClassVar = (".csv", ".tsv", ".tab", ".blm", ".xlsx", ".xlsm")

    id: Any
    link: Any = None
    sheet: str | None = None

    @cached_property
    def parser(self) -> "CsvParser":
        paths = RecordPaths(self.id, self.link, self.updated)
        ids = set(map(fold, paths.ids))
        # An id stays the text that its cell shows.
        links = {fold(self.link)} - ids if isinstance(self.link, str) else set()
        table = WantedTable(
            self.sheet,
            is_header=lambda names: ids.issubset(map(fold, names)),
            is_id=lambda name: fold(name) in ids,
            is_link=lambda name: fold(name) in links,
            described=f"a column for id = {' and '.join(map(quoted, paths.ids))}",
        )
        return CsvParser(paths, WantedFile(self.member, self.suffixes, table))


@dataclass
class CsvParser(StreamParser):
    """Makes a row of each line of a CSV or BLM table."""

    media_type = rawjson.MEDIA_TYPE

    paths: RecordPaths
    wanted_file: WantedFile

    def parse_stream(
        self, text: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        start = next(text)
        parse = self._parse_blm if is_blm(start, state) else self._parse_csv
        return parse(lines_of(chain([start], text)), state, metadata)

    def reread(self, raw: bytes) -> Row | None:
        record = rawjson.parse(raw)
        if not (isinstance(record, dict) and all(isinstance(cell, str) for cell in record.values())):
            return None
        header = Header(",", False, list(record))
        row = _RowMaker(self.paths, header).row(CsvRow(list(record.values()), raw))
        if row and None in map(header.column, self.paths.ids):
            row.id = None
        return row

    def _parse_blm(
        self, lines: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        layout, end, lines = (BlmLayout.load(state), 0, lines) if state else split_at_data(lines)
        if missing := [name for name in self.paths.ids if layout.header.column(name) is None]:
            raise _no_column(missing[0], layout.names)
        table, state = self._row_maker(layout.header, metadata), layout.dump()
        for line in blm_rows(lines, layout, metadata):
            end += len(line.text)
            # With no quotes to go by, one cell too many means that those after it have all moved.
            if row := table.row(line, is_strict=True):
                yield StreamedRow(row, end, state)

    def _parse_csv(
        self, lines: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        end = 0
        if state:
            header = Header.load(state)
        else:
            found, above, lines = split_at_header(lines, self.paths.ids)
            if found is None:
                raise self._no_header(above)
            header, end, state = found, sum(map(len, above)), found.dump()
        table = self._row_maker(header, metadata)
        width = 0  # of the row before: some programs leave off the empty cells at a row's end
        for line in rows_of(lines, header):
            end += len(line.text)
            is_open = not line.text.endswith((b"\n", b"\r"))
            if line.runs_to_the_end:
                raise CutShort("the table ends in the middle of a row")
            if is_open and table.lacks_cells(line, width):
                short = table.row(line) or Row(raw=line.text, problem="the last row lacks cells")
                short.may_be_cut = True
                raise ShortLastRow(short, end, digest(line.text, length=8))
            width = len(line.cells) if header.fits(line.cells) else width
            if row := table.row(line):
                row.may_be_cut = is_open and not line.text.endswith(b'"')
                if may_hide_rows(line, header):
                    metadata.note_a_window(
                        f"a cell of the row {row.id} holds lines that look like rows. Look for a stray quote"
                    )
                yield StreamedRow(row, end, state)

    def _row_maker(self, header: Header, metadata: ReplyMetadata) -> "_RowMaker":
        for name in self.paths.links:
            if header.column(name) is None:
                metadata.warnings.append(
                    f"no column for link = {quoted(name)}. {choices(name, header.names)}"
                )
        return _RowMaker(self.paths, header)

    def _no_header(self, start: list[bytes]) -> SourceError:
        opening = b"".join(start).lstrip()
        if opening.startswith(b"<"):
            return unexpected_page("CSV")
        if not opening:
            return SourceError("the file is empty", kind="shape")
        widest = max(
            (header for header, _ in possible_headers(start)), key=lambda h: len(h.names), default=None
        )
        names = widest.names if widest else []
        missing = next((name for name in self.paths.ids if not widest or widest.column(name) is None), "")
        return _no_column(missing, names)


class _RowMaker:
    """Makes records of a table's cells, by its header."""

    def __init__(self, paths: RecordPaths, header: Header) -> None:
        self._header = header
        self._folded_names = list(map(fold, header.names))
        self._keys = distinct_names(header.names)
        self._unnamed = [key for key, name in zip(self._keys, header.names, strict=True) if not name]
        self._id_columns = {name: header.column(name) or 0 for name in paths.ids}
        self._link_by = paths.link_by
        self._link_columns = {x: at for x in paths.links if (at := header.column(x)) is not None}
        self._updated = header.column(paths.updated) if paths.updated else None

    def row(self, line: CsvRow, *, is_strict: bool = False) -> Row | None:
        """A line's row, or None if it is empty or is the header again."""
        cells, width = line.cells, len(self._keys)
        if not any(map(str.strip, cells)) or self._is_header(cells):
            return None
        if line.is_damaged or not self._header.fits(cells) or (is_strict and len(cells) > width):
            reason = (
                "a quote is not closed"
                if line.is_damaged
                else f"the row has {count(len(cells), 'cell')}, not {width}"
            )
            likely_id = [
                _id_part(cells[column]) for column in self._id_columns.values() if column < len(cells)
            ]
            return Row(raw=line.text.strip(b"\r\n"), id=id_of(likely_id), problem=reason)
        cells += [""] * (width - len(cells))
        record = dict(zip(self._keys, cells, strict=False))
        for key in self._unnamed:
            if not record[key].strip():
                del record[key]
        parts = {name: _id_part(cells[column]) for name, column in self._id_columns.items()}
        return Row(
            raw=msgspec.json.encode(record),
            id=id_of(list(parts.values())),
            link=self._link_by({name: _id_part(cells[at]) for name, at in self._link_columns.items()}.get),
            updated=None if self._updated is None else cells[self._updated],
            problem=_id_problem(parts),
        )

    def lacks_cells(self, line: CsvRow, width_above: int) -> bool:
        """Whether a last line is the start of a row. A note under the table, as "3 rows", is not."""
        first = "".join(line.cells[:1]).strip("\x1a \t")  # old programs end a file with Ctrl-Z
        is_a_remark = not first or " " in first or (first.startswith("#") and first[1:].isalpha())
        is_a_note = (len(line.cells) == 1 and is_a_remark) or _TOTAL.fullmatch(first)
        return len(line.cells) < len(self._keys) <= (width_above or len(self._keys)) and not is_a_note

    def _is_header(self, cells: list[str]) -> bool:
        return fold(cells[0]) == self._folded_names[0] and list(map(fold, cells)) == self._folded_names


def _no_column(name: str, names: list[str]) -> SourceError:
    return SourceError(f"no column for id = {quoted(name)}. {choices(name, names)}", kind="shape")


def _id_part(cell: str) -> str:
    """A cell as part of an id. Data frames write 7 as 7.0 once a column has a gap, and it is still 7."""
    text = cell.strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _id_problem(parts: dict[str, str]) -> str | None:
    for name, part in parts.items():
        if not any(parts.values()):
            return no_id(name)
        if _ROUNDED_NUMBER.fullmatch(part):
            return f"a spreadsheet has rounded the id to {part}. Format the column as text, and save it again"
        if _TOTAL.fullmatch(part):
            return "it is a row of totals"
        if _FORMULA_ERROR.fullmatch(part):
            return f"the id is a formula's error, {part}"
    return "it is the header of another table" if all(name == part for name, part in parts.items()) else None
