"""A stored card, or web page, as something to follow CSS paths into."""

import re
from collections.abc import Sequence
from contextlib import suppress

from selectolax.lexbor import LexborNode

from collector.facts.numbers import NUMBER
from collector.facts.words import EDGE
from collector.formats.html_document import cut, parse_parts
from collector.formats.html_paths import html_path
from collector.model.words import Terms

# Emptied and not removed, so that :nth-child() counts as it did on the page. Struck text is an old price.
_UNREAD = re.compile(rb"<(style|script|del|s|strike)(?=[\s>])([^<>]*+>).*?(?=</\1>|\Z)", re.DOTALL)
_UNTIDY = re.compile(rb"<(?:s(?:tyle|cript|trike|up|[\s>])|del|!-- ?-->)")
_RAISED_TWO = re.compile(rb"<sup\b[^<>]*+>\s*2\s*</sup>")
_INDENT = re.compile(r"\n[ \t][ \t\r\n]*")
_PARTED_SQUARE = f"{EDGE}²"
# An old price can also be struck out by its class or its style.
_STRUCK_STYLES = Terms("line through, strike*, crossed, old price, oldprice, price old")
_MAY_BE_STRUCK = "[style*=through], [class*=through], [class*=strike i], [class*=crossed i], [class*=old i]"
# A picture that loads late keeps its address in another attribute, and a placeholder in src.
_LATE_IMAGE = re.compile(r"[\w-]+-(src|original|lazy|image|img|bg|background)|rel")
_IMAGE_ATTRIBUTES = ("src", "data-srcset", "srcset", "content")


class CardRecord:
    """Markup whose paths are "css", "css@attribute", "@attribute", or "." for all its text."""

    def __init__(self, raw: bytes, dropped: Sequence[str]) -> None:
        self._parts = parse_parts(_tidied(raw))
        self._texts: dict[str, list[str]] = {}
        for path in dropped:
            with suppress(ValueError):
                cut(self._parts, path)
        for node in self._nodes(_MAY_BE_STRUCK) if _may_have_struck_text(raw) else ():
            styling = f"{node.attrs.get('class')} {node.attrs.get('style')}"
            # With two numbers, it holds the new price too.
            if _STRUCK_STYLES.are_in(styling) and len(NUMBER.findall(_text_of(node))) == 1:
                cut([node], "*")

    def find(self, path: str, fact: str) -> list[str]:
        selector, attribute = ("", None) if path == "." else html_path(path)
        if attribute:
            return [value for node in self._nodes(selector) if (value := node.attrs.get(attribute))]
        if fact == "image":
            first = next(filter(None, (part.css_first(selector or "*") for part in self._parts)), None)
            return _images_in(first) if first else []
        if (texts := self._texts.get(path)) is None:
            texts = [*filter(None, map(_text_of, self._nodes(selector)))]
            texts = self._texts[path] = texts if selector else [EDGE.join(texts)]
        return texts

    def _nodes(self, selector: str) -> list[LexborNode]:
        return [node for part in self._parts for node in part.css(selector)] if selector else self._parts


def _may_have_struck_text(raw: bytes) -> bool:
    """Whether any text could be struck out, which this tells far sooner than the selector does."""
    names = (b"line-through", b"strike", b"crossed", b"old-p", b"oldp", b"-old", b"eold")
    return any(map(raw.lower().__contains__, names))


def _tidied(raw: bytes) -> bytes:
    """The markup, less what would hide or spoil its text.

    Most cards need nothing done, and one search tells that sooner than the four that would do it.
    """
    if not (first := _UNTIDY.search(raw)):
        return raw
    # Frameworks put an empty comment between the pieces of one text.
    rest = raw[first.start() :].replace(b"<!-- -->", b"").replace(b"<!---->", b"")
    rest = _UNREAD.sub(rb"<\1\2", rest)
    return raw[: first.start()] + (
        _RAISED_TWO.sub("<sup>²</sup>".encode(), rest) if b"<sup" in rest else rest
    )


def _text_of(node: LexborNode) -> str:
    """An element's text, with an EDGE between those of two elements, so that 3 and 950 never make 3950."""
    text = node.text(separator=EDGE, strip=True, skip_empty=True)
    text = _INDENT.sub(" ", text) if "\n" in text else text
    return text.replace(_PARTED_SQUARE, "²").strip() or node.attrs.get("content") or ""


def _images_in(node: LexborNode) -> list[str]:
    attributes = (node if node.tag == "img" else node.css_first("img") or node).attributes
    names = [*filter(_LATE_IMAGE.fullmatch, attributes), *_IMAGE_ATTRIBUTES]
    style = attributes.get("style") or ""
    found = [*filter(None, map(attributes.get, names)), *([style] if "url(" in style else [])]
    return found or list(filter(None, [attributes.get("href")]))
