"""Tells a packed file by its first bytes, and finds the one text that a connector reads in it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO, NamedTuple

from collector.formats.metadata import ReplyMetadata
from collector.formats.rows import WantedFile
from collector.formats.zip_archive import ZipArchive, spooled
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.memory import Allowance
from collector.model.text import clip

_SAVE_AS_XLSX = "Save it as .xlsx or CSV"
_REPACK = "Use zip or gzip"
_OTHER_PACKING = {
    rb"\xd0\xcf\x11\xe0": f"an old Excel workbook (.xls), or has a password. {_SAVE_AS_XLSX}, without one",
    rb"7z\xbc\xaf": f"a 7z archive. {_REPACK}",
    rb"Rar!\x1a": f"a RAR archive. {_REPACK}",
    rb"BZh\d1AY&SY": f"packed with bzip2. {_REPACK}",
    rb"\xfd7zXZ": f"packed with xz. {_REPACK}",
    rb"\x28\xb5\x2f\xfd": f"packed with zstd. {_REPACK}",
    rb"(?s:.{257})ustar(?:\x00|  \x00)": f"a tar archive. {_REPACK}",
    rb"PK\x07\x08": "one part of a split zip archive. Pack it as one file",
}
_INNER_WORKBOOK_BYTES = 200 * limits.MB
# Each is a zip archive too.
_OTHER_SPREADSHEETS = {
    "META-INF/manifest.xml": "an OpenDocument spreadsheet (.ods)",
    "xl/workbook.bin": "a binary Excel workbook (.xlsb)",
    "Index/Document.iwa": "a Numbers spreadsheet",
}


def is_zip(start: bytes) -> bool:
    """Whether a file with this start is a zip archive, as an .xlsx workbook is too."""
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def refuse_other_packing(start: bytes) -> None:
    """Raises for a file that is packed in another way, whose bytes might pass for records."""
    for signature, what in _OTHER_PACKING.items():
        if re.match(signature, start):
            raise SourceError(f"the file is {what}", kind="shape")


class Unpacked(NamedTuple):
    """A file of an archive, or a workbook's sheet, which is CSV in UTF-8."""

    chunks: Iterator[bytes]
    is_a_sheet: bool = False


def unpack(
    file: IO[bytes], wanted: WantedFile, metadata: ReplyMetadata, deadline: Deadline, cleanup: ExitStack
) -> Unpacked:
    archive = ZipArchive(file, deadline)
    if not is_a_workbook(archive):
        opened = open_member(archive, archive.choose(wanted.member, wanted.suffixes), deadline, cleanup)
        if not isinstance(opened, ZipArchive):
            return Unpacked(opened)
        archive = opened
    if wanted.table is None:
        raise SourceError('the file is a workbook. Read it with connector = "csv"', kind="shape")
    from collector.formats.workbook.book import Workbook
    from collector.formats.workbook.table import SheetTable, choose_sheet

    book = Workbook(archive)
    table = SheetTable(book, choose_sheet(book, wanted.table, metadata), wanted.table, metadata, cleanup)
    return Unpacked(table.chunks(), is_a_sheet=True)


def is_a_workbook(archive: ZipArchive) -> bool:
    """Whether the archive is a workbook. Raises SourceError for a spreadsheet of another kind."""
    for name in _OTHER_SPREADSHEETS.keys() & archive.files.keys():
        raise SourceError(f"the file is {_OTHER_SPREADSHEETS[name]}. {_SAVE_AS_XLSX}", kind="shape")
    return any(name.lower() in ("_rels/.rels", "xl/workbook.xml") for name in archive.files)


def open_member(
    archive: ZipArchive, name: str, deadline: Deadline, cleanup: ExitStack
) -> Iterator[bytes] | ZipArchive:
    """A file's chunks, or the archive that a workbook is. No other archive is opened, so none can nest."""
    chunks = archive.chunks(name)
    first = next(chunks, b"")
    refuse_other_packing(first)
    if is_zip(first):
        inner = ZipArchive(spooled(archive.chunks(name, _INNER_WORKBOOK_BYTES), cleanup), deadline)
        if is_a_workbook(inner):
            return inner
    elif not first.startswith(b"\x1f\x8b"):
        return chain([first], chunks)
    raise SourceError(f"{clip(name, 100)} in the zip archive is itself packed. Pack it once", kind="shape")


def read_whole(chunks: Iterable[bytes], allowance: Allowance) -> bytes:
    """Joins the chunks, within the limits of a reply that is parsed all at once."""
    parts, size = [], 0
    for chunk in chunks:
        if (size := size + len(chunk)) > limits.BODY_BYTES:
            limit = limits.describe_size(limits.BODY_BYTES)
            raise SourceError(f"the unpacked file is over the limit of {limit}", kind="limit")
        allowance.receive(len(chunk))
        parts.append(chunk)
    content = b"".join(parts)
    parts.clear()
    allowance.parse(content)
    return content
