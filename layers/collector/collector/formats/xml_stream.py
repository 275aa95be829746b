"""Cuts the records out of XML as it arrives, byte for byte.

The parser is fed a copy of the same length in which no entity is left, so it can neither fetch nor
expand one. The same step lets a bare & or a control character through, which real feeds are full of.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from collector.formats.metadata import is_about_the_reply
from collector.http.messages import unexpected_page
from collector.model import limits
from collector.model.errors import CutShort, SourceError

# Stands in for an & that the parser must not act on. It is legal in XML, and no one writes it.
MASK = "\x7f"
# What a web page starts with, since few are well-formed.
HTML_ROOTS = {"html", "head", "body", "script", "title", "div", "p", "h1", "meta"}

_UNSAFE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)")
_CONTROLS_TO_SPACES = bytes(byte if byte >= 32 or byte in b"\t\n\r" else 32 for byte in range(256))
_NON_CHARACTER = re.compile(rb"\xef\xbf[\xbe\xbf]")
_DECLARATION = re.compile(rb"\s*<\?xml[^>]*\?>")
_START_TAG = re.compile(rb"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_UNFINISHED = re.compile(rb"&[^&;]*\Z|\xef\xbf?\Z")
_ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
_MOST_NOTES, _LONGEST_NOTE = 100, 1000
_LONGEST_ENTITY = len(b"&quot;")
# The text after a damaged record is parsed again, so it is given to the parser a little at a time.
_SLICE_BYTES = 32 * 1024
ANY_NAME = "*"
XML_BASE = "@xml:base"
_CDATA = b"<![CDATA["
_NAME = re.compile(rb"<([^\s/<>!?]+)")
# Each opening that is never closed would be searched to the end of the text.
_MOST_UNCLOSED = 20


class Open(NamedTuple):
    """An element that a record lies in."""

    tag: str
    # Its attributes by their paths. For a record's parent, also what came in it before the record.
    values: dict[str, str]


class Record(NamedTuple):
    """A wanted element's bytes, the offset of their end, and the elements around it."""

    raw: bytes
    end: int
    ancestors: tuple[Open, ...]
    # What is wrong with it, if it does not parse.
    damage: str | None = None


def local_name(tag: str) -> str:
    return tag.rpartition(":")[2]


def masked(data: bytes) -> bytes:
    data = _UNSAFE_AMPERSAND.sub(MASK.encode(), data.translate(_CONTROLS_TO_SPACES))
    return _NON_CHARACTER.sub(b"   ", data)


def without_declaration(data: bytes) -> bytes:
    """It may follow a blank line, which XML forbids, and its encoding is no longer true."""
    found = _DECLARATION.match(data)
    return re.sub(rb"[^\n]", b" ", found[0]) + data[found.end() :] if found else data


def new_parser() -> expat.XMLParserType:
    parser = expat.ParserCreate("utf-8")
    parser.specified_attributes = True  # or a DTD's defaults would be copied to every element
    parser.buffer_text = True
    return parser


class Splitter:
    """Cuts out the elements at `paths`, which are local names from the root, or "*". `inside` resumes.

    A record that does not parse is cut out all the same, and a new parser carries on after it.
    """

    def __init__(self, paths: Iterable[tuple[str, ...]], inside: tuple[Open, ...] = ()) -> None:
        self._paths = set(paths)
        self._parents = {path[:-1] for path in self._paths}
        self._open = list(inside)
        self._names = tuple(local_name(element.tag) for element in inside)
        self._found: list[Record] = []
        self._record_start: int | None = None
        self._depth_in_record = 0
        self._text = ""
        # The text from `_base` on. Nothing before `_done` is needed any more.
        self._buffer = bytearray()
        self._base = self._done = 0
        # How far the parser has been fed, and whether it began at the start of the text.
        self._fed, self._counts_lines = 0, not inside
        # The error of the damaged record whose end has not come yet.
        self._damage: expat.ExpatError | None = None
        self._has_wildcards = any(ANY_NAME in path for path in self._paths)
        self._begin_parsing()
        self.root = self._names[0] if inside else None
        # The other elements that stand where records would.
        self.siblings: dict[str, None] = {}
        # The names and values that stand outside the records, near the root.
        self.around: dict[str, str] = {}
        self.has_met_a_parent = False
        self.has_text_after_the_root = False

    def _begin_parsing(self) -> None:
        """From `_fed` on, inside the elements that are open."""
        self._parser = new_parser()
        opening = "".join(f"<{element.tag}>" for element in self._open).encode()
        self._parser.Parse(opening)
        self._shift = len(opening) - self._fed
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end

    def records(self, text: Iterable[bytes]) -> Iterator[Record]:
        for chunk in text:
            self._buffer += chunk
            limits.held_record(len(self._buffer))
            yield from self._advance(final=False)
            if self.has_text_after_the_root:
                return
            del self._buffer[: self._done - self._base]
            self._base = self._done
        yield from self._advance(final=True)

    def _advance(self, *, final: bool) -> Iterator[Record]:
        """Parses all that has come, or waits for the end of a damaged record."""
        while not self.has_text_after_the_root:
            if self._damage:
                if not (record := self._damaged_record(self._damage, final)):
                    return
                yield record
            data, is_all = self._next_slice(final)
            failure = None
            try:
                self._parser.Parse(masked(data if self.root else without_declaration(data)), final and is_all)
            except expat.ExpatError as error:
                self._damage = error if self._is_in_a_record() else None
                failure = None if self._damage else self._explain(error)
            yield from self._found
            self._found.clear()
            if failure:
                raise failure
            if is_all and not self._damage:
                return

    def _next_slice(self, final: bool) -> tuple[bytes, bool]:
        """Also says whether it is the last for now. What `masked` looks for is never cut in two."""
        start = self._fed - self._base
        # Expat goes over an unfinished tag or comment again with each slice.
        end = start + max(_SLICE_BYTES, self._fed - self._done)
        is_all = end >= len(self._buffer)
        data = bytes(self._buffer[start:end])
        if not (final and is_all) and (tail := _UNFINISHED.search(data, max(0, len(data) - _LONGEST_ENTITY))):
            data = data[: tail.start()]
        self._fed += len(data)
        return data, is_all

    def _is_in_a_record(self) -> bool:
        """Whether the parser's error is. It may be in a record's very start tag."""
        if self._record_start is None and self._open:
            at = self._parser.ErrorByteIndex - self._shift - self._base
            start = self._buffer.rfind(b"<", self._done - self._base, at + 1)
            name = local_name(tag_at(self._buffer, start).decode("utf-8", "replace")) if start >= 0 else ""
            if name and self._is_among((*self._names, name), self._paths):
                self._record_start = self._done = self._base + start
        return self._record_start is not None and bool(self._open)

    def _damaged_record(self, error: expat.ExpatError, final: bool) -> Record | None:
        start = self._done - self._base
        end = end_of(self._buffer, start, self._open[-1].tag.encode())
        if end is None:
            if final:
                raise self._explain(error) or error
            return None
        raw = bytes(self._buffer[start:end]).rstrip()
        self._fed = self._done = self._base + end
        record = Record(raw, self._done, tuple(self._open), self._described(error))
        self._damage, self._record_start, self._depth_in_record, self._counts_lines = None, None, 0, False
        self._begin_parsing()
        return record

    def _is_among(self, names: tuple[str, ...], paths: set[tuple[str, ...]]) -> bool:
        return names in paths or (self._has_wildcards and any(_fits(names, path) for path in paths))

    def _explain(self, error: expat.ExpatError) -> SourceError | None:
        if self.root and not self._open and self._record_start is None:
            self.has_text_after_the_root = True
            return None
        if self.root is None and self._buffer.lstrip()[:14].lower() == b"<!doctype html":
            return unexpected_page("a feed")
        if self.root is None:
            return SourceError(
                "the reply is not XML" if self._buffer.strip() else "the reply is empty", kind="shape"
            )
        if error.code in _ENDS_EARLY:
            return CutShort("the XML is cut short")
        return SourceError(self._described(error), kind="shape")

    def _described(self, error: expat.ExpatError) -> str:
        where = f" at line {error.lineno}" if self._counts_lines else ""
        return f"the XML is damaged: {expat.ErrorString(error.code)}{where}"

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) + self._depth_in_record > limits.NESTING_LEVELS:
            raise limits.too_deep()
        if self._record_start is not None:
            self._depth_in_record += 1
            return
        names = (*self._names, local_name(tag))
        self._done = self._parser.CurrentByteIndex - self._shift
        if self.root is None:
            self.root = names[0]
            self._check_root()
        if self._is_among(names, self._paths):
            self._record_start, self._depth_in_record = self._done, 1
            self._parser.CharacterDataHandler = None
            return
        if self._is_among(self._names, self._parents) and len(self.siblings) < 50:
            self.siblings[names[-1]] = None
        self.has_met_a_parent |= self._is_among(names, self._parents)
        self._open.append(Open(tag, {f"@{local_name(name)}": value for name, value in attributes.items()}))
        self._names = names
        for name, value in self._open[-1].values.items():
            self._note(f"/{name}", value)
        if "xml:base" in attributes:  # a plain attribute can be named base too
            self._open[-1].values[XML_BASE] = attributes["xml:base"]
        self._text = ""
        self._parser.CharacterDataHandler = self._gather

    def _gather(self, text: str) -> None:
        """An element's text can come in several pieces."""
        self._text = (self._text + text)[:_LONGEST_NOTE]

    def _note(self, suffix: str, value: str) -> None:
        """Keeps the first few values that stand beside the records, such as their parent's id."""
        self._note_around(suffix.removeprefix("/@"), value)
        for parent in self._parents:
            depth = len(parent)
            if 0 < depth < len(self._names) and _fits(self._names[:depth], parent):
                values = self._open[depth - 1].values
                if len(values) < _MOST_NOTES and value.strip():
                    values.setdefault("/".join(self._names[depth:]) + suffix, value[:_LONGEST_NOTE])

    def _note_around(self, attribute: str, value: str) -> None:
        """Names a value by the element that leaves the way to the records, so <error><text> is an error."""
        names = self._names
        off_the_way = (
            at
            for at in range(len(names))
            if not any(_fits(names[: at + 1], p[: at + 1]) for p in self._parents)
        )
        name = next((names[at] for at in off_the_way), attribute)
        if is_about_the_reply(name):
            name = attribute or names[-1]
        # An <error> whose code says that all is well may still have a message.
        is_settled = name.lower() == "error" and self.around.get(name) in ("0", "200")
        is_room = len(self.around) < _MOST_NOTES and not (is_settled or (attribute and name in self.around))
        if name and value.strip() and is_room:
            self.around[name] = value.strip()[:_LONGEST_NOTE]

    def _check_root(self) -> None:
        roots = sorted({path[0] for path in self._paths})
        if self.root not in roots and str(self.root).lower() in HTML_ROOTS:
            raise unexpected_page("a feed")
        if self.root not in roots and ANY_NAME not in roots:
            raise SourceError(f"the XML's root is <{self.root}>, not <{'> or <'.join(roots)}>", kind="shape")

    def _end(self, tag: str) -> None:
        if self._record_start is None:
            self._note("", self._text)
            self._text = ""
            self._open.pop()
            self._names = self._names[:-1]
            return
        self._depth_in_record -= 1
        if self._depth_in_record:
            return
        start = self._record_start - self._base
        opening = _START_TAG.match(self._buffer, start)
        if opening and opening[0].endswith(b"/>"):
            end = opening.end()
        else:
            end = self._buffer.index(b">", self._parser.CurrentByteIndex - self._shift - self._base) + 1
        raw = limits.parsable_record(bytes(self._buffer[start:end]), b"<")
        if self._open and has_run_on(raw):
            raise self._unclosed_cdata()
        self._record_start, self._done = None, self._base + end
        self._found.append(Record(raw, self._done, tuple(self._open)))

    def _unclosed_cdata(self) -> expat.ExpatError:
        error = expat.ExpatError()
        error.code = expat.errors.codes[expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION]
        error.lineno = self._parser.CurrentLineNumber
        return error


def _fits(names: tuple[str, ...], path: tuple[str, ...]) -> bool:
    return names == path or (
        len(names) == len(path)
        and all(step in (name, ANY_NAME) for name, step in zip(names, path, strict=True))
    )


def tag_at(text: bytes | bytearray, start: int) -> bytes:
    """The name in the start tag there. Empty if there is none."""
    found = _NAME.match(text, start)
    return bytes(found[1]) if found else b""


def end_of(text: bytes | bytearray, start: int, parent: bytes = b"") -> int | None:
    """Where the element at `start` ends, going by the tags of its own name alone. None if not in `text`.

    If `parent` ends first, the element lacks its end tag, and so ends where the next of its name begins.
    """
    name = tag_at(text, start)
    names = b"|".join(map(re.escape, filter(None, (name, parent))))
    tags = re.compile(rb"<!--|<!\[CDATA\[|<(/?)(%b)(?=[\s/>])[^<>]*>?" % names)
    depth, at, next_of_its_name, unclosed = 0, start, None, 0
    while (tag := tags.search(text, at)) and unclosed < _MOST_UNCLOSED:
        at = tag.end()
        if not tag[2]:
            closing = text.find(b"-->" if tag[0] == b"<!--" else b"]]>", at)
            if closing >= 0 and _runs_on(text[at:closing], tag[0], name):
                closing = -1
            at, unclosed = max(at, closing), unclosed + (closing < 0)
        elif tag[2] != name:
            if tag[1]:
                return next_of_its_name or tag.start()
        elif at < len(text) or tag[0].endswith(b">"):
            if depth and not tag[1]:
                next_of_its_name = next_of_its_name or tag.start()
            depth += -1 if tag[1] else not tag[0].endswith(b"/>")
            if not depth:
                return at
    return None


def has_run_on(raw: bytes) -> bool:
    """Whether a record parses only because a later one closes its CDATA, as when a text was cut short."""
    if raw.count(_CDATA) <= raw.count(b"]]>"):
        return False
    sections = (part.partition(_CDATA)[2] for part in raw.split(b"]]>"))
    return any(_runs_on(section, _CDATA, tag_at(raw, 0)) for section in sections)


def _runs_on(section: bytes | bytearray, opening: bytes, name: bytes) -> bool:
    """Whether its element ends in this CDATA or comment, and the opening that its end belongs to follows."""
    first = re.search(rb"<(/?)%b[\s/>]" % re.escape(name), section)
    return bool(first and first[1] and section.find(opening, first.end()) >= 0)


def may_hide_records(raw: bytes, *, is_of_any_name: bool) -> bool:
    """Whether later records may have become part of it, through a missing end tag or a stray opening."""
    name = re.escape(tag_at(raw, 0))
    lacks_its_end = not re.search(rb"</%b\s*>\Z" % name, raw)
    return len(re.findall(rb"<%b[\s/>]" % name, raw)) > 1 or (is_of_any_name and lacks_its_end)
