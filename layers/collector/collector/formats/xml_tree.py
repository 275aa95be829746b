"""One XML record as a tree with no namespaces, the paths into it, and its parsed view."""

import html
import re
from collections.abc import Sequence
from functools import cache
from html.entities import html5
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from collector.formats.xml_stream import (
    MASK,
    XML_BASE,
    Open,
    Record,
    end_of,
    local_name,
    masked,
    new_parser,
    tag_at,
    without_declaration,
)
from collector.http import urls

MEDIA_TYPE = "application/xml"

_MASKED_REFERENCE = re.compile(MASK + r"(#?\w{1,32};)?")
_PATH = re.compile(r"(?P<up>(?:\.\./?)*)(?P<steps>(?:[^@\[]|\[[^\]]*\])*?)/?(?:@(?P<attribute>[^/\[\]]+))?")
_START_TAG = re.compile(rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<([^\s/<>!?]+)[^<>]*>", re.DOTALL)
_STANDS_ALONE = re.compile(r"/|[A-Za-z][\w+.-]*:")
_PREFIX = re.compile(r"""('[^']*'|"[^"]*")|[\w.-]+:""")


class XmlPath(NamedTuple):
    """A path to a value in a record, or in an element above it."""

    levels_up: int
    steps: str
    attribute: str | None

    @property
    def key(self) -> str:
        """Its name among the `values` of an element above the record."""
        return "/".join([self.steps, *([f"@{self.attribute}"] if self.attribute else [])]).removeprefix("./")

    def find(self, record: Element, ancestors: Sequence[Open] = ()) -> str | None:
        """The first value that is not blank."""
        if self.levels_up:
            above = ancestors[-self.levels_up].values if self.levels_up <= len(ancestors) else {}
            values = [above.get(self.key, "")]
        else:
            elements = record.findall(self.steps)
            values = [
                e.get(self.attribute, "") if self.attribute else "".join(e.itertext()) for e in elements
            ]
        return next(filter(None, (unmasked(value).strip() for value in values)), None)


@cache
def xml_path(text: str) -> XmlPath:
    mistake = ValueError(f'"{text}" is not a path. Write it as "id", "address/city", "@id" or "../@id"')
    match = _PATH.fullmatch(_PREFIX.sub(lambda found: found[1] or "", text.strip()))
    if not match or not text.strip():
        raise mistake
    path = XmlPath(match["up"].count(".."), match["steps"] or ".", match["attribute"])
    if path.levels_up > 1 and (match["steps"] or not path.attribute):
        raise ValueError('above a record\'s parent, only attributes can be read, as "../../@id"')
    try:
        Element("probe").findall(path.steps)
    except (SyntaxError, KeyError, TypeError):
        raise mistake from None
    return path


def parse_tree(raw: bytes, *, may_be_cut: bool = False, up_to_damage: bool = False) -> Element:
    """Raises ValueError. Its text is still masked."""
    builder, parser = TreeBuilder(), new_parser()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(masked(without_declaration(raw)), not may_be_cut)
    except expat.ExpatError as error:
        if not up_to_damage:
            raise ValueError(str(error)) from None
    root = builder.close()
    if root is None:
        raise ValueError("it has no element")
    for element in root.iter():
        if ":" in element.tag:
            element.tag = local_name(element.tag)
        if element.attrib:
            element.attrib = {
                local_name(k): v for k, v in element.attrib.items() if not k.startswith("xmlns")
            }
    return root


def tree_of(record: Record) -> Element:
    """Of a damaged record, it has only the children that are whole."""
    return parse_tree(_whole_parts(record.raw) if record.damage else record.raw)


def _whole_parts(raw: bytes) -> bytes:
    """The record with only those of its children that parse, as far as it is sure that they are children."""
    name, opening = tag_at(raw, 0), _START_TAG.match(raw)
    closing = b"</%b>" % name
    if not (opening and name):
        return b"<damaged/>"
    kept = [opening[0] if _parses(opening[0] + closing) else b"<%b>" % name]
    at = opening.end()
    while child := _START_TAG.search(raw, at):
        if not child[1]:
            at = child.end()
        elif end := end_of(raw, child.start()):
            kept += filter(_parses, [raw[child.start() : end]])
            at = end
        else:
            break
    whole = b"".join([*kept, closing])
    return whole if _parses(whole) else b"<damaged/>"


def _parses(raw: bytes) -> bool:
    try:
        parse_tree(raw)
    except ValueError:
        return False
    return True


def link_in(record: Record, tree: Element, path: str) -> str | None:
    """The link at a path, led by each `xml:base` around it. It may still be relative to the reply."""
    steps = xml_path(path)
    link = steps.find(tree, record.ancestors)
    if link and not steps.levels_up and b"xml:base" in record.raw:
        own = xml_path(f"@{steps.attribute}" if steps.attribute else ".")
        element: Element | None = next(each for each in tree.findall(steps.steps) if own.find(each))
        parents = {child: parent for parent in tree.iter() for child in parent}
        while element is not None:
            link, element = _led_by(element.get("base", ""), link), parents.get(element)
    for above in reversed(record.ancestors):
        if link and XML_BASE in above.values:
            link = _led_by(above.values[XML_BASE], link)
    return link


def _led_by(base: str, link: str) -> str:
    base = unmasked(base).strip()
    if _STANDS_ALONE.match(base) or _STANDS_ALONE.match(link):
        return urls.joined(base, link)
    # Joining two relative paths would lose a "../" at their start.
    return re.sub(r"[?#].*" if link[0] in "?#" else r"[^/?#]*([?#].*)?$", "", base, count=1) + link


def unmasked(text: str) -> str:
    """HTML's named entities and numeric ones become their characters. Any other stays as written."""
    if MASK not in text:
        return text

    def restore(match: re.Match[str]) -> str:
        written = f"&{match[1] or ''}"
        return html.unescape(written) if written.startswith("&#") or written[1:] in html5 else written

    return _MASKED_REFERENCE.sub(restore, text)


def view(element: Element) -> Any:
    """Text for a plain element, or else "@attributes", children and "#text". Repeats are lists."""
    text = unmasked("".join([element.text or "", *(child.tail or "" for child in element)])).strip()
    if not element.attrib and not len(element):
        return text
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(child.tag, []).append(view(child))
    return (
        {f"@{name}": unmasked(value) for name, value in element.attrib.items()}
        | {name: values[0] if len(values) == 1 else values for name, values in children.items()}
        | ({"#text": text} if text else {})
    )
