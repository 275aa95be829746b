"""A workbook's sheets, and what their cells share: texts and number formats."""

import posixpath
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple
from urllib.parse import unquote

from collector.formats.packing import SAVE_AS_XLSX
from collector.formats.spool import Spool
from collector.formats.workbook.numbers import BUILT_IN_FORMATS, plain, writer_for
from collector.formats.workbook.parts import (
    ElementList,
    damaged,
    namespace_of,
    over_the_limit,
    relation_of,
    text_in,
    unescaped,
)
from collector.formats.zip_archive import ZipArchive
from collector.model import limits
from collector.model.errors import SourceError

# Of what is kept in memory while a sheet is read, such as its hyperlinks, and of the texts, which are not.
SIDE_BYTES, _TEXT_BYTES = 20 * limits.MB, 256 * limits.MB
_MOST_TEXTS, _MOST_SHEETS = 10_000_000, 1000
# Each is a zip archive too.
_OTHER_SPREADSHEETS = {
    "META-INF/manifest.xml": "an OpenDocument spreadsheet (.ods)",
    "xl/workbook.bin": "a binary Excel workbook (.xlsb)",
    "Index/Document.iwa": "a Numbers spreadsheet",
}
_COUNTS_FROM_1904 = re.compile(rb"""<(\w+:)?workbookPr\s[^<>]*\bdate1904\s*=\s*["'](1|true)""")
_AWAITS_CALCULATION = re.compile(rb"""<(\w+:)?calcPr\s[^<>]*\bfullCalcOnLoad\s*=\s*["'](1|true)""")


class Relation(NamedTuple):
    """What a part refers to."""

    kind: str
    target: str


class Tab(NamedTuple):
    """A sheet, as its workbook lists it."""

    name: str
    part: str
    is_hidden: bool


def is_a_workbook(archive: ZipArchive) -> bool:
    """Whether the archive is a workbook. Raises SourceError for a spreadsheet of another kind."""
    for name in _OTHER_SPREADSHEETS.keys() & archive.files.keys():
        raise SourceError(f"the file is {_OTHER_SPREADSHEETS[name]}. {SAVE_AS_XLSX}", kind="shape")
    return any(name.lower() in ("_rels/.rels", "xl/workbook.xml") for name in archive.files)


class Workbook:
    """An open workbook."""

    def __init__(self, archive: ZipArchive) -> None:
        self._archive = archive
        self._names = {name.lower().lstrip("/"): name for name in archive.files}
        main = self._parts_of("").get("officeDocument", "xl/workbook.xml")
        settings, relations = b"".join(self.chunks(main, SIDE_BYTES)), self.relations(main)
        self._counts_from_1904 = _COUNTS_FROM_1904.search(settings) is not None
        # A program that cannot calculate says so, and may store 0 as the result of every formula.
        self.awaits_calculation = _AWAITS_CALCULATION.search(settings) is not None
        self.tabs = [
            Tab(
                unescaped(sheet.get("name", "")),
                _resolved(main, relation.target),
                sheet.get("state", "visible") != "visible",
            )
            for sheet in islice(ElementList(self.chunks(main), "sheets", "sheet"), _MOST_SHEETS)
            if (relation := relations.get(relation_of(sheet))) and relation.kind == "worksheet"
        ]
        if not self.tabs:
            raise SourceError("the file is an Office document with no sheet of cells", kind="shape")
        parts = self._parts_of(main)
        self._shared = [parts[kind] for kind in ("styles", "sharedStrings") if self._has(parts.get(kind))]
        self.number_formats = self._formats(parts["styles"]) if self._has(parts.get("styles")) else {}
        writers = {
            style: writer_for(code, self._counts_from_1904) for style, code in self.number_formats.items()
        }
        self.writers = {style: writer for style, writer in writers.items() if writer is not plain}
        self._texts, self._text_ends = Spool(), array("I", [0])
        if self._has(parts.get("sharedStrings")):
            self._load_texts(self.chunks(parts["sharedStrings"], _TEXT_BYTES))

    def close(self) -> None:
        self._texts.close()

    def chunks(self, part: str, limit: int = limits.STREAM_BYTES) -> Iterator[bytes]:
        if not self._has(part):
            raise damaged()
        return self._archive.chunks(self._names[part.lower()], limit)

    def fingerprint(self, tab: Tab) -> bytes:
        """Differs once the sheet would read differently, but not when the same workbook is packed again."""
        parts = [part for part in (tab.part, _relations_part(tab.part), *self._shared) if self._has(part)]
        return b" ".join(b"%d" % self._archive.files[self._names[part.lower()]].CRC for part in parts)

    def relations(self, part: str) -> dict[str, Relation]:
        if not self._has(name := _relations_part(part)):
            return {}
        return {
            each.get("Id", ""): Relation(each.get("Type", "").rpartition("/")[2], each.get("Target", ""))
            for each in ElementList(self.chunks(name, SIDE_BYTES), "Relationships", "Relationship")
        }

    def text(self, number: str) -> str:
        """A text that cells refer to by its number."""
        if not (number.isdecimal() and len(number) < 10 and (at := int(number)) + 1 < len(self._text_ends)):
            raise damaged()
        start = self._text_ends[at]
        return self._texts.read(start, self._text_ends[at + 1] - start).decode()

    def _has(self, part: str | None) -> bool:
        return part is not None and part.lower() in self._names

    def _parts_of(self, part: str) -> dict[str, str]:
        return {kind: _resolved(part, target) for kind, target in self.relations(part).values()}

    def _formats(self, styles: str) -> dict[str, str]:
        """By a cell's style, for the styles that have a number format."""
        codes = {str(number): code for number, code in BUILT_IN_FORMATS.items()} | {
            each.get("numFmtId", ""): each.get("formatCode", "")
            for each in ElementList(self.chunks(styles, limits.BODY_BYTES), "numFmts", "numFmt")
        }
        found = (codes.get(x.get("numFmtId", "")) for x in ElementList(self.chunks(styles), "cellXfs", "xf"))
        return {str(number): code for number, code in enumerate(found) if code}

    def _load_texts(self, chunks: Iterable[bytes]) -> None:
        strings = ElementList(chunks, "sst", "si")
        for piece in map(strings.parse, strings.pieces()):
            namespace = namespace_of(piece)
            texts = [text_in(string, namespace).encode() for string in piece]
            self._text_ends.extend(islice(accumulate(map(len, texts), initial=self._texts.size), 1, None))
            self._texts.append(b"".join(texts))
            if len(self._text_ends) > _MOST_TEXTS:
                raise over_the_limit("the workbook's different texts are", f"{_MOST_TEXTS:,}")


def _relations_part(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _resolved(part: str, target: str) -> str:
    path = posixpath.join("/", posixpath.dirname(part), unquote(target).replace("\\", "/"))
    return posixpath.normpath(path).lstrip("/")
