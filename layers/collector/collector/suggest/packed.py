"""The files in a zip archive, and the sheets of a workbook, that could hold the records."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import NamedTuple

from collector.connectors.csv_file import CsvConnector
from collector.connectors.feed import FeedConnector
from collector.connectors.json_api import JsonConnector
from collector.formats.metadata import ReplyMetadata
from collector.formats.packing import is_a_workbook, open_member
from collector.formats.rows import WantedTable
from collector.formats.zip_archive import ZipArchive, spooled
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.text import clip
from collector.suggest.columns import Column, reads_as_names

_SUFFIXES = (*CsvConnector.suffixes, *JsonConnector.suffixes, *FeedConnector.suffixes)
_MOST_TRIED = 12
_LITERAL = re.compile(r'"([^"]*)"|\[\$([^\]-]*)[^\]]*\]|\\(.)|[_*].|\[[^\]]*\]|([$€£¥])')
_ANY_TABLE = WantedTable(
    sheet=None,
    is_header=lambda cells: reads_as_names(_from_the_first_filled(cells)),
    is_id=lambda name: False,
    is_link=lambda name: Column(name, []).is_link,
    described="a header",
)


class Part(NamedTuple):
    """One text in an archive."""

    chunks: Iterator[bytes]
    # `member` and `sheet`, where a run would not find it without them.
    options: dict[str, str]
    # As it is called in comments.
    name: str
    # For a sheet: what reading it has brought to light.
    metadata: ReplyMetadata | None = None
    units: Mapping[str, str] = {}


def parts_of(chunks: Iterable[bytes]) -> Iterator[Part]:
    """The parts that could hold the records.

    Each is to be read before the next is asked for. One that cannot be opened fails only if all do.
    """
    with ExitStack() as cleanup:
        archive = ZipArchive(spooled(chunks, cleanup), Deadline())
        if is_a_workbook(archive):
            yield from _sheets_of(archive, {}, cleanup)
            return
        names = archive.fitting(_SUFFIXES)
        if not names:
            held = clip(", ".join(archive.data_files[:50]), 300) or "nothing"
            raise SourceError(f"the zip archive has no table, XML or JSON. It holds {held}", kind="shape")
        largest = sorted(names, key=lambda name: -archive.files[name].file_size)[:_MOST_TRIED]
        failures = []
        for name in largest:
            # Names often hold a date, so an only file is not named.
            is_found = len(archive.data_files) == 1 or (len(names) == 1 and not name.lower().endswith(".txt"))
            options = {} if is_found else {"member": name}
            try:
                opened = open_member(archive, name, Deadline(), cleanup)
                if isinstance(opened, ZipArchive):
                    yield from _sheets_of(opened, options, cleanup)
                else:
                    yield Part(opened, options, name)
            except SourceError as error:
                failures.append(error)
        if len(failures) == len(largest):
            raise failures[0]


def _sheets_of(archive: ZipArchive, options: dict[str, str], cleanup: ExitStack) -> Iterator[Part]:
    from collector.formats.workbook.book import Workbook
    from collector.formats.workbook.cells import SheetReader
    from collector.formats.workbook.table import SheetTable, header_width

    book = Workbook(archive)
    visible = [sheet for sheet in book.sheets if not sheet.is_hidden]
    with_a_table = [sheet for sheet in visible if header_width(book, sheet, _ANY_TABLE)]
    if not with_a_table:
        raise SourceError("no visible sheet of the workbook has a table with a header", kind="shape")
    filled = [sheet for sheet in visible if any(SheetReader(book, sheet).rows())]
    for sheet in with_a_table[:_MOST_TRIED]:
        table = SheetTable(book, sheet, _ANY_TABLE, metadata := ReplyMetadata(), cleanup)
        named = {"sheet": sheet.name} if len(filled) > 1 else {}
        units = {name: _literal_in(code) for name, code in table.number_formats.items()}
        yield Part(table.chunks(), options | named, f'the sheet "{sheet.name}"', metadata, units)


def _from_the_first_filled(cells: list[str]) -> list[str]:
    """The cells from the first that is filled, since a table need not start in column A."""
    start = next((at for at, cell in enumerate(cells) if cell.strip()), 0)
    return [cell.strip() for cell in cells[start:]]


def _literal_in(number_format: str) -> str:
    """The text that a format writes beside a number, as "€" for '0 [$€-407]' and "m²" for '0 "m²"'."""
    return "".join("".join(found) for found in _LITERAL.findall(number_format.partition(";")[0]))
