"""An open workbook: its sheets, and the texts and number formats that their cells share.

It uses openpyxl's parsers, and not `load_workbook`. That either holds every cell in memory or leaves out
links and merged cells. It also respells values, and refuses a workbook for a filter that it does not know.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, fromstring

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_WORKBOOK, REL_NS, SHEET_MAIN_NS

from collector.formats.workbook.numbers import BUILT_IN_FORMATS, writer_for
from collector.formats.zip_archive import ZipArchive
from collector.model.errors import SourceError
from collector.model.limits import MB, describe_size

# Of unpacked XML. Every run parses its sheet whole, and holds the shared texts in memory.
SHEET_BYTES, _TEXT_BYTES, _OTHER_PART_BYTES = 256 * MB, 128 * MB, 32 * MB
# Parsed, it can take twenty times as much.
_ELEMENT_BYTES = 4 * MB
_MOST_ELEMENTS = 2_000_000
_DAMAGE = (ParseError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_RUN_TAG, _TEXT_TAG = f"{{{SHEET_MAIN_NS}}}r", f"{{{SHEET_MAIN_NS}}}t"
# Excel's "Strict Open XML" differs only in these, and openpyxl does not know it.
_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
}
# openpyxl takes this to be set wherever it is left out.
_AWAITS_CALCULATION = re.compile(rb"""\bfullCalcOnLoad\s*=\s*["'](1|true)""")


class Sheet(NamedTuple):
    """A sheet, as its workbook lists it."""

    name: str
    part: str
    is_hidden: bool


class Workbook:
    """An open workbook. A part is one of the XML files in its archive."""

    def __init__(self, archive: ZipArchive) -> None:
        self._archive = archive
        self._names = {_normalized(name): name for name in archive.files}
        with reporting_damage():
            main = self._parts_of("").get("officeDocument", ARC_WORKBOOK)
            parser = WorkbookParser(self, main, keep_links=False)
            parser.parse()
            self.sheets = [
                Sheet(unescaped(sheet.name), relation.target, sheet.state != "visible")
                for sheet, relation in parser.find_sheets()
                if relation.Type.endswith("/worksheet")
            ]
            parts = self._parts_of(main)
            # By the number of a cell's style.
            self.number_formats = self._number_formats(parts["styles"]) if "styles" in parts else {}
            strings = parts.get("sharedStrings")
            self.texts = list(map(text_in, self.elements(strings, ("si",), _TEXT_BYTES))) if strings else []
        if not self.sheets:
            raise SourceError("the file is an Office document with no sheet of cells", kind="shape")
        counts_from_1904 = parser.wb.epoch == MAC_EPOCH
        self.writers = {style: writer_for(x, counts_from_1904) for style, x in self.number_formats.items()}
        # A program that cannot calculate says so, and may store 0 as the result of every formula.
        self.awaits_calculation = _AWAITS_CALCULATION.search(self.read(main)) is not None

    def read(self, part: str) -> bytes:
        """A small part's XML. openpyxl calls this in place of `ZipFile.read`."""
        xml = b"".join(self._chunks(part, _OTHER_PART_BYTES))
        if xml.count(b"<") > _MOST_ELEMENTS:
            raise over_the_limit("the workbook's styles or links are", f"{_MOST_ELEMENTS:,} tags")
        return xml

    def elements(self, part: str, names: tuple[str, ...], limit: int) -> Iterator[Element]:
        """A long part's elements of these names. Each is emptied when the next is asked for."""
        parser: XMLPullParser[Element] = XMLPullParser()
        tags, held, count = {f"{{{SHEET_MAIN_NS}}}{name}" for name in names}, 0, 0
        for chunk in self._chunks(part, limit):
            if (held := held + len(chunk)) > _ELEMENT_BYTES:
                raise over_the_limit("a row or a text of the workbook is", describe_size(_ELEMENT_BYTES))
            parser.feed(chunk)
            for *_, element in parser.read_events():
                if isinstance(element, Element) and element.tag in tags:
                    yield element
                    element.clear()
                    held, count = 0, count + 1
            if count > _MOST_ELEMENTS:
                raise over_the_limit("the workbook's rows or texts are", f"{_MOST_ELEMENTS:,}")
        parser.close()

    def link_targets(self, sheet: Sheet) -> dict[str, str]:
        """The URLs of a sheet's hyperlinks, by the id that each refers to."""
        if not self._has(name := get_rels_path(sheet.part)):
            return {}
        return {relation.id: relation.target for relation in get_dependents(self, name)}

    def _has(self, part: str) -> bool:
        return _normalized(part) in self._names

    def _chunks(self, part: str, limit: int) -> Iterator[bytes]:
        name = self._names[_normalized(part)]
        if self._archive.files[name].file_size > limit:
            raise over_the_limit(f"the workbook's {name} unpacks to", describe_size(limit))
        chunks = self._archive.chunks(name)
        first = next(chunks, b"")
        # It could declare entities, which expand past every limit. The NULs are those of UTF-16.
        if b"<!DOCTYPE" in first.replace(b"\0", b""):
            raise ValueError("a part has a DOCTYPE")
        for strict, usual in _STRICT_NAMESPACES.items():
            first = first.replace(strict, usual)
        yield first
        yield from chunks

    def _parts_of(self, part: str) -> dict[str, str]:
        """The parts that this one refers to, by their kind."""
        relations = get_dependents(self, name) if self._has(name := get_rels_path(part)) else ()
        return {each.Type.rpartition("/")[2]: each.target for each in relations if self._has(each.target)}

    def _number_formats(self, part: str) -> dict[int, str]:
        styles = fromstring(self.read(part))
        codes = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
        for each in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[each.get("numFmtId", "")] = each.get("formatCode", "")
        found = (codes.get(style.get("numFmtId", "")) for style in styles.iterfind("{*}cellXfs/{*}xf"))
        return {number: code for number, code in enumerate(found) if code}


def text_in(string: Element) -> str:
    """A string's text, still escaped. openpyxl would undo one escape too many, and refuse an odd font."""
    runs = [string, *string.findall(_RUN_TAG)]
    return "".join([run.findtext(_TEXT_TAG, "") for run in runs])


def unescaped(text: str) -> str:
    """The text with the characters that XML cannot hold, which are written as _x000D_."""
    if "_x" not in text:
        return text
    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def over_the_limit(what: str, limit: str) -> SourceError:
    return SourceError(f"{what} over the limit of {limit}. Save the sheet as CSV", kind="limit")


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Makes one error of the many that openpyxl raises for what it cannot read."""
    try:
        yield
    except _DAMAGE as error:
        problem = "the workbook is damaged. Open it in a spreadsheet, and save it again"
        raise SourceError(problem, kind="shape") from error


def _normalized(part: str) -> str:
    return unquote(part).replace("\\", "/").lower().lstrip("/")
