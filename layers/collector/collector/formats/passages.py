"""What a reader sees of a web page, block by block."""

import re
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.formats.html_document import ancestors_of
from collector.http import urls

_UNSEEN = (
    'script, style, template, noscript, svg, select, [hidden], [style*="display:none"], '
    '[style*="display: none"]'
)
# What a site puts on every page, where it would be found in every listing.
_OF_THE_SITE = "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo]"
_WITHIN_A_SENTENCE = frozenset(
    ("a", "abbr", "b", "em", "font", "i", "mark", "small", "strong", "sub", "sup", "u", "wbr")
)
_CONTENT = ("main", "article")
_LONGEST_CARD = 500
_PARTS_OF_A_CARD = frozenset(("article", "div", "h2", "h3", "h4", "li", "figure"))


def own_passages(document: LexborHTMLParser, url: str, *, without: str = "head") -> list[str]:
    """What the page at `url` says of its own listing. All else is taken out of the document."""
    _remove(document.css(_OF_THE_SITE))
    _remove([x for x in document.css("footer") if all(y.tag not in _CONTENT for y in ancestors_of(x))])
    _remove_other_listings(document, url)
    _remove(document.css(without))
    return passages(document.css("body"))


def _remove_other_listings(document: LexborHTMLParser, url: str) -> None:
    """Takes out the cards of similar flats, which are known by links of the same form as the page's own."""
    own = urlsplit(url).path
    form, numbers = _form_of(own), re.findall(r"\d{3,}", own)
    cards = {}
    for link in document.css("a[href]") if numbers else ():
        path = urlsplit(urls.absolute(url, link.attributes.get("href")) or "").path
        if _form_of(path) == form and re.findall(r"\d{3,}", path) not in ([], numbers):
            card = link
            while (parent := card.parent) and parent.tag in _PARTS_OF_A_CARD:
                if len(parent.text(strip=True)) > _LONGEST_CARD or parent.css_first("h1"):
                    break
                card = parent
            cards[card.mem_id] = card
    _remove(list(cards.values()))


def _form_of(path: str) -> tuple[str, int]:
    first, *rest = path.strip("/").split("/")
    return first if rest else "", len(rest)


def _remove(nodes: list[LexborNode]) -> None:
    for node in nodes:
        node.decompose(recursive=False)


def passages(parts: list[LexborNode]) -> list[str]:
    """The text of each block, in order."""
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
