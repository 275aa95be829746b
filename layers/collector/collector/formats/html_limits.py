"""Parses a web page, but refuses markup that would take far more time or memory than its size suggests."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.model import limits
from collector.model.errors import SourceError


def _in_any_case(names: bytes) -> bytes:
    """A pattern whose branches can be ruled out by their first letter, which IGNORECASE would prevent."""
    return re.sub(rb"[a-z]", lambda letter: b"[%b%b]" % (letter[0], letter[0].upper()), names)


_OF_A_SCRIPT = rb"%b\b[^<]*+(?:<(?!/%b)[^<]*+)*+" % ((_in_any_case(b"script"),) * 2)
_SCRIPT = re.compile(b"<" + _OF_A_SCRIPT)
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
# HTML's formatting elements. While one is left open, a parser must copy it into each block that follows.
_FORMATTING = b"b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_FORMATTING_TAGS = frozenset(_FORMATTING.decode().split("|"))
# Old pages leave hundreds of them open, so each counts as only this much of a level.
_FORMATTING_LEVEL = 0.1
_ATTRIBUTES = rb"""(?:[\s/](?:[^<>=]++|=(?:"[^"]*+"|'[^']*+')?)*+)?"""
# It passes over scripts. The first two characters rule out nearly all other tags in one step.
_OPENS_FORMATTING = re.compile(
    rb"<(?=[bcefinstuBCEFINSTU][\s/>cimotCIMOT])(?:%b|((?:%b)%b>))"
    % (_OF_A_SCRIPT, _in_any_case(_FORMATTING), _ATTRIBUTES)
)
_TAG = re.compile(rb"<(/?)(?:(%b|a)|(t[dh]|table)|\w++)%b>" % (_FORMATTING, _ATTRIBUTES), re.IGNORECASE)
_NODE_BYTES, _COPIES_BYTES = 250, 128 * limits.MB
# Of those that are written alike, a parser keeps no more than this many open.
_MOST_ALIKE = 3
# So many tags parse in under a second, however they nest.
_FEW_TAGS = 15_000
_PIECE = re.compile(rb"(?:<[^<]*+){1,5000}")
_TEMPLATE = re.compile(rb"(?<=[</])template", re.IGNORECASE)
# Wherever there is a child there is a first one, so the others need no asking.
_MAY_BE_TOO_DEEP = ">".join("*" * limits.NESTING_LEVELS) + ":first-child"


def parse_page(utf8: bytes) -> LexborHTMLParser:
    """Parses a page, or raises SourceError if it is nested too deeply or its tree would be too large."""
    tags = utf8.count(b"<")
    # Few pages have so many different formatting tags that it could matter, even if none were closed.
    weight = sum(_NODE_BYTES + len(tag) for tag in set(_OPENS_FORMATTING.findall(utf8)) if tag)
    if weight * _MOST_ALIKE * tags > _COPIES_BYTES:
        _check_copies(_SCRIPT.sub(b"<script>", utf8))
    if tags > _FEW_TAGS:
        _check_depth_in_pieces(_SCRIPT.sub(b"<script>", utf8))
    page = LexborHTMLParser(utf8)
    _check_depth(page)
    return page


def _check_depth(page: LexborHTMLParser) -> None:
    """Asks the parser's own tree, so it holds for every tag, and for those that close by themselves."""
    if page.body is None or not page.css_first(_MAY_BE_TOO_DEEP):
        return
    waiting = [(page.body, 0.0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > limits.NESTING_LEVELS:
            raise limits.too_deep()
        for child in node.iter():
            level = _FORMATTING_LEVEL if child.tag in _FORMATTING_TAGS else child.is_element_node
            waiting.append((child, depth + level))


def _check_depth_in_pieces(markup: bytes) -> None:
    """Parses a large page a piece at a time, since parsing takes time by the square of the depth.

    Each piece starts within the elements that the last left open. An added template shows which those are,
    as it may stand anywhere. The page's own are renamed, which also brings their content into the tree.
    """
    left_open = b""
    for piece in _PIECE.finditer(_TEMPLATE.sub(b"object", _COMMENT.sub(b"", markup))):
        page = LexborHTMLParser(left_open + piece[0] + b"<template>")
        _check_depth(page)
        if end := page.css_first("template"):
            left_open = _start_tags_around(end)


def _start_tags_around(node: LexborNode) -> bytes:
    tags, outer = b"", node.parent
    while outer is not None and outer.is_element_node:
        tags, outer = f"<{outer.tag}>".encode() + tags, outer.parent
    return tags


def _check_copies(markup: bytes) -> None:
    """Adds up the copies that unclosed formatting tags would make. A small page can make gigabytes."""
    open_tags: dict[bytes, list[bytes]] = defaultdict(list)
    outside_tables: list[tuple[dict[bytes, list[bytes]], int]] = []
    weight = copies = 0
    for match in _TAG.finditer(markup):
        alike = open_tags[(match[2] or b"").lower()]
        if match[3]:  # nothing is copied into or out of a table's cell, but it is again after the table
            is_a_table = match[3].lower() == b"table"
            if is_a_table and not match[1]:
                outside_tables.append((open_tags, weight))
            is_left = is_a_table and match[1] and outside_tables
            open_tags, weight = outside_tables.pop() if is_left else (defaultdict(list), 0)
        elif not match[2]:
            copies += weight
        elif alike and (match[1] or match[2].lower() == b"a"):
            weight -= _NODE_BYTES + len(alike.pop())
        if match[2] and not match[1] and alike.count(match[0]) < _MOST_ALIKE:
            alike.append(match[0])
            weight += _NODE_BYTES + len(match[0])
        if len(alike) > limits.NESTING_LEVELS:
            raise limits.too_deep()
        if copies > _COPIES_BYTES:
            limit = limits.describe_size(_COPIES_BYTES)
            raise SourceError(f"the page's unclosed tags would grow past the limit of {limit}", kind="limit")
