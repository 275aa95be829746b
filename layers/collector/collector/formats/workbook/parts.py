"""The XML files inside a workbook, each of which is mostly one long list of elements."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from xml.etree.ElementTree import Element, ParseError, fromstring

from collector.http.decoding import Transcoder, detect
from collector.model import limits
from collector.model.errors import SourceError

# Parsed, it can take twenty times as much.
_PIECE_BYTES = 4 * limits.MB
_LONGEST_TAG = 8192
_ROOT = re.compile(rb"<([\w:.-]+)(?:\s[^<>]*)?>")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def damaged() -> SourceError:
    return SourceError("the workbook is damaged. Open it in a spreadsheet, and save it again", kind="shape")


def over_the_limit(what: str, limit: str) -> SourceError:
    return SourceError(f"{what} over the limit of {limit}. Save the sheet as CSV", kind="limit")


class ElementList:
    """The `item` elements in a part's first `container`, as pieces of text that each parse by themselves.

    Cutting is far cheaper than parsing, so a resumed run can pass over the pieces that it has stored.
    Nothing before the root is ever parsed, so no entity can be declared.
    """

    def __init__(self, chunks: Iterable[bytes], container: str, item: str) -> None:
        self._chunks = _in_utf8(iter(chunks))
        self._held = next(self._chunks, b"")
        if not (root := _ROOT.search(self._held)):
            raise damaged()
        self.root_tag, self._opening, self._closing = root[0], b"", b""
        # What stands just before the list.
        self.lead_in = b""
        start = self._find(re.compile(rb"<((?:[\w.-]+:)?)%b(?:\s[^<>]*|/)?>" % container.encode()))
        prefix = start[1] if start else b""
        self.item_start, self._end = b"<" + prefix + item.encode(), b"</" + prefix + container.encode()
        self._has_items = start is not None and not start[0].endswith(b"/>")
        if start:
            # In their own root, which declares the namespaces.
            self._opening, self._closing = root[0] + start[0], b"%b></%b>" % (self._end, root[1])

    def pieces(self) -> Iterator[bytes]:
        while self._has_items:
            end = self._held.find(self._end)
            cut = end if end >= 0 else max(0, self._held.rfind(self.item_start))
            piece, self._held, self._has_items = self._held[:cut], self._held[cut:], end < 0
            if piece:
                yield piece
            if self._has_items:
                self._read_on()

    def parse(self, piece: bytes) -> Element:
        """The container, with that piece's items in it."""
        try:
            return fromstring(self._opening + piece + self._closing)[0]
        except ParseError:
            raise damaged() from None

    def __iter__(self) -> Iterator[Element]:
        return chain.from_iterable(map(self.parse, self.pieces()))

    def rest(self) -> Iterator[bytes]:
        """What follows the list."""
        for _ in self.pieces():
            pass
        return chain([self._held], self._chunks)

    def _find(self, tag: re.Pattern[bytes]) -> re.Match[bytes] | None:
        while not (found := tag.search(self._held)):
            if (chunk := next(self._chunks, None)) is None:
                return None
            self._held = self._held[-_LONGEST_TAG:] + chunk
        self.lead_in, self._held = self._held[: found.start()], self._held[found.end() :]
        return found

    def _read_on(self) -> None:
        if len(self._held) > _PIECE_BYTES:
            raise over_the_limit("a row or a text of the workbook is", limits.describe_size(_PIECE_BYTES))
        if (chunk := next(self._chunks, None)) is None:
            raise damaged()
        self._held += chunk


def _in_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    charset = detect(first)
    every = chain([first], chunks)
    return every if charset.name == "utf-8" else map(Transcoder(charset).feed, every)


def namespace_of(element: Element) -> str:
    """As its children's tags start. Strict workbooks have another than the usual ones."""
    return element.tag[: element.tag.find("}") + 1]


def relation_of(element: Element) -> str:
    """Its `r:id`, which leads to another part or to a URL."""
    return next((value for name, value in element.attrib.items() if name.endswith("}id")), "")


def text_in(string: Element, namespace: str) -> str:
    """Plain, or in runs of different fonts. A guide to its pronunciation is left out."""
    text, run = namespace + "t", namespace + "r"
    if len(string) == 1 and string[0].tag == text:
        return unescaped(string[0].text or "")
    parts = [
        part.text or "" if part.tag == text else part.findtext(text, "")
        for part in string
        if part.tag in (text, run)
    ]
    return unescaped("".join(parts))


def unescaped(text: str) -> str:
    """A character that XML cannot hold is written as _x000D_."""
    if "_x" not in text:
        return text
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
