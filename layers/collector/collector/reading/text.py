"""What a person reads of a listing: the text of its record and its page, with no markup, keys or URLs."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.fetch import urls
from collector.formats.html_document import parse_parts
from collector.formats.views import view_of
from collector.model.listing import Listing
from collector.stores.details import DetailPage

_ADDRESS = re.compile(
    r"(?:\b[a-z][a-z+]*://|\bwww\.|\bdata:\w+/|(?<!\S)/(?=[\w-]+[/.?]))\S*|^/\S+$", re.IGNORECASE
)
_TAG = re.compile(r"<(?:[a-z][a-z0-9]*(?:\s[^<>]*)?/?|/[a-z][a-z0-9]*)>", re.IGNORECASE)
_UNSEEN = (
    'script, style, template, noscript, svg, select, [hidden], [style*="display:none"], '
    '[style*="display: none"]'
)
# What a site puts on every page, where it would be found in every listing.
_OF_THE_SITE = "head, nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo]"
_WITHIN_A_SENTENCE = frozenset(
    ("a", "abbr", "b", "em", "font", "i", "mark", "small", "strong", "sub", "sup", "u", "wbr")
)
_LONGEST_CARD = 500


def listing_text(version: Listing) -> list[str]:
    """Its passages, in order. Each is a value, or what stands in one block of the markup."""
    if version.media_type.startswith("text/html"):
        return _cleaned(_passages(parse_parts(version.raw)))
    own = _values(view_of(version.raw, version.media_type, None))
    return _cleaned([*own, *_values(view_of(b"", "", version.fields) if version.fields else None)])


def page_text(page: DetailPage) -> list[str]:
    if not page.media_type.startswith("text/html"):
        return _cleaned(_values(view_of(page.raw, page.media_type, None)))
    document = LexborHTMLParser(page.raw.decode("utf-8", "replace"))
    _remove(document.css(_OF_THE_SITE))
    _remove([x for x in document.css("footer") if not _is_within(x, ("main", "article"))])
    _remove_other_listings(document, page)
    return _cleaned(_passages(document.css("body")))


def _remove_other_listings(document: LexborHTMLParser, page: DetailPage) -> None:
    """Takes out the cards of similar flats, which are known by links of the same form as the page's own."""
    own = urlsplit(page.base).path
    form, numbers = _form_of(own), re.findall(r"\d{3,}", own)
    cards = {}
    for link in document.css("a[href]") if numbers else ():
        path = urlsplit(urls.absolute(page.base, link.attributes.get("href")) or "").path
        if _form_of(path) == form and re.findall(r"\d{3,}", path) not in ([], numbers):
            card = link
            while (parent := card.parent) and parent.tag in (
                "article",
                "div",
                "h2",
                "h3",
                "h4",
                "li",
                "figure",
            ):
                if len(parent.text(strip=True)) > _LONGEST_CARD or parent.css_first("h1"):
                    break
                card = parent
            cards[card.mem_id] = card
    _remove(list(cards.values()))


def _form_of(path: str) -> tuple[str, int]:
    first, *rest = path.strip("/").split("/")
    return first if rest else "", len(rest)


def _is_within(node: LexborNode, tags: tuple[str, ...]) -> bool:
    parent = node.parent
    return parent is not None and (parent.tag in tags or _is_within(parent, tags))


def _remove(nodes: list[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)


def _passages(parts: list[LexborNode]) -> list[str]:
    pieces: list[str] = []

    def read(node: LexborNode) -> None:
        edge = "" if node.tag in _WITHIN_A_SENTENCE else "\0"
        pieces.append(edge)
        for child in node.iter(include_text=True):
            if child.is_text_node:
                pieces.append(" ".join(f"|{child.text_content}|".split())[1:-1])
            elif child.is_element_node:
                read(child)
        pieces.append(edge)

    for part in parts:
        _remove([node for node in part.css(_UNSEEN) if node.mem_id != part.mem_id])
        read(part)
    return "".join(pieces).split("\0")


def _values(view: Any) -> Iterator[str]:
    if isinstance(view, dict | list):
        for key, value in view.items() if isinstance(view, dict) else enumerate(view):
            yield from () if key in ("@type", "@context", "__typename") else _values(value)
    elif isinstance(view, str) and _TAG.search(view):
        yield from _passages(parse_parts(f"<div>{view}</div>".encode("utf-8", "replace")))
    elif isinstance(view, str):
        yield html.unescape(view)


def _cleaned(passages: Iterable[str]) -> list[str]:
    return [text for passage in passages if (text := _ADDRESS.sub(" ", passage).strip())]
