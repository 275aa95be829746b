"""What can be told of an XML record that does not parse: where it ends, and which of its parts are whole."""

import re
from collections.abc import Callable

_CDATA = b"<![CDATA["
_SKIPPED = rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>"
_START_TAG = re.compile(rb"%b|<([^\s/<>!?]+)[^<>]*>" % _SKIPPED, re.DOTALL)
_NAME = re.compile(rb"<([^\s/<>!?]+)")
# Each opening that is never closed would be searched to the end of the text.
_MOST_UNCLOSED = 20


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


def whole_parts(raw: bytes, parses: Callable[[bytes], bool]) -> bytes:
    """The record with only those of its children that parse, as far as it is sure that they are children."""
    name, opening = tag_at(raw, 0), _START_TAG.match(raw)
    closing = b"</%b>" % name
    if not (opening and name):
        return b"<damaged/>"
    kept = [opening[0] if parses(opening[0] + closing) else b"<%b>" % name]
    at = opening.end()
    while child := _START_TAG.search(raw, at):
        if not child[1]:
            at = child.end()
        elif end := end_of(raw, child.start()):
            kept += filter(parses, [raw[child.start() : end]])
            at = end
        else:
            break
    whole = b"".join([*kept, closing])
    return whole if parses(whole) else b"<damaged/>"
