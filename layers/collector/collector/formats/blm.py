"""Rightmove's BLM: a header that names two delimiters, a row of column names, the rows, and #END#."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from collector.formats.csv_table import CsvRow, Header
from collector.formats.metadata import ReplyMetadata
from collector.model import limits
from collector.model.errors import CutShort, SourceError

_START = re.compile(rb"\s*#HEADER#", re.IGNORECASE)
_DATA = re.compile(rb"#DATA#", re.IGNORECASE)
_END = re.compile(rb"\s*#END#", re.IGNORECASE)
_DEFINITION = re.compile(r"#DEFINITION#", re.IGNORECASE)
_COUNT = re.compile(r"Property\s*Count[ \t]*:[ \t'\"]*(\d[\d,]{0,11})", re.IGNORECASE)
_HEAD_BYTES = limits.MB
_STATE_MARK = "blm"


class BlmLayout(NamedTuple):
    """What a file's header and definition say."""

    field_end: str
    row_end: str
    names: list[str]
    # The format ends every field with its mark, but some programs leave it off the last.
    ends_the_last_field: bool
    stated_rows: int | None

    @property
    def header(self) -> Header:
        return Header(self.field_end, False, self.names)

    def dump(self) -> str:
        return _STATE_MARK + json.dumps(self, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def load(cls, state: str) -> "BlmLayout":
        return cls(*json.loads(state.removeprefix(_STATE_MARK)))


def is_blm(start: bytes, state: str = "") -> bool:
    """Whether a file is BLM, by its start or by the state of a parser that is resumed in it."""
    return state.startswith(_STATE_MARK) if state else _START.match(start) is not None


def split_at_data(lines: Iterator[bytes]) -> tuple[BlmLayout, int, Iterator[bytes]]:
    """The layout, the number of bytes before the rows, and the lines from there on."""
    head = bytearray()
    for line in lines:
        if data := _DATA.search(line):
            head += line[: data.start()]
            return _layout_in(head.decode()), len(head) + len(data[0]), chain([line[data.end() :]], lines)
        head += line
        if len(head) > _HEAD_BYTES:
            break
    raise CutShort("the BLM file has no #DATA#")


def _layout_in(head: str) -> BlmLayout:
    header, *definition = _DEFINITION.split(head, maxsplit=1)
    field_end, row_end = _delimiter("EOF", header) or "^", _delimiter("EOR", header) or "~"
    written = "".join(definition).strip().removesuffix(row_end).strip()
    if not written or field_end == row_end:
        problem = "the same mark for EOF and EOR" if written else "no #DEFINITION# of its columns"
        raise SourceError(f"the BLM file has {problem}", kind="shape")
    names = [name.strip() for name in written.removesuffix(field_end).split(field_end)]
    count = _COUNT.search(header)
    stated_rows = int(count[1].replace(",", "")) if count else None
    return BlmLayout(field_end, row_end, names, written.endswith(field_end), stated_rows)


def _delimiter(name: str, header: str) -> str | None:
    found = re.search(rf"""\b{name} *: *(?:['"‘’]([^\r\n]+?)['"‘’]|(\S))""", header, re.IGNORECASE)
    return found and (found[1] or found[2])


def blm_rows(lines: Iterator[bytes], layout: BlmLayout, metadata: ReplyMetadata) -> Iterator[CsvRow]:
    """The rows, whose texts add up to the file. Raises CutShort unless #END# follows them."""
    metadata.stated_rows = layout.stated_rows
    for text in _row_texts(lines, layout):
        written = text.decode().strip("\r\n ").removesuffix(layout.row_end).rstrip("\r\n ")
        cells = written.split(layout.field_end)
        if not cells[-1] and (layout.ends_the_last_field or len(cells) > len(layout.names)):
            cells.pop()
        if len(cells) * 2 > len(layout.names) * 3:
            metadata.damage = "some rows of the BLM file have run together"
        yield CsvRow(cells, text)
    if any(map(_DATA.search, lines)):
        metadata.damage = "there are more rows after #END#, which were not read"


def _row_texts(lines: Iterator[bytes], layout: BlmLayout) -> Iterator[bytes]:
    """The text of each row.

    Nothing is escaped, so a mark in the middle of a row, as in "~5 minutes", is taken for text.
    """
    field_end, row_end = layout.field_end.encode(), re.compile(re.escape(layout.row_end.encode()))
    marks_in_a_row = len(layout.names) - (not layout.ends_the_last_field)
    starts_with_its_id = layout.names[0].upper() == "AGENT_REF"
    row, marks = bytearray(), 0
    for line in lines:
        start, line_end = 0, len(line.rstrip()) if line.endswith((b"\n", b"\r")) else None
        for found in row_end.finditer(line):
            piece, start = line[start : found.start()], found.end()
            row += piece + found[0]
            marks += piece.count(field_end)
            ends_a_field = piece.rstrip(b" ").endswith(field_end) or not layout.ends_the_last_field
            could_end = ends_a_field or marks == marks_in_a_row - 1
            if marks >= marks_in_a_row or (start == line_end and could_end):
                yield bytes(row)
                row, marks = bytearray(), 0
        if _END.match(line, start):
            if row.strip():  # the last row may lack its mark
                yield bytes(row)
            return
        row += line[start:]
        marks += line.count(field_end, start)
        limits.held_record(len(row))
        if starts_with_its_id and line_end and not marks and row.strip():
            yield bytes(row)  # a stray line, which would become part of the next row's id
            row = bytearray()
    raise CutShort("the BLM file ends before its #END#")
