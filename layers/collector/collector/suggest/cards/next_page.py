"""Finds the way from a result page to the next."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl

from collector.formats.html_paths import html_path
from collector.model.words import Terms
from collector.suggest.cards.outline import Block, Outline
from collector.suggest.cards.selectors import GENERATED, PLAIN_TAG, Selector
from collector.suggest.vocabulary import NEXT_PAGE

_STATED = ("link[rel~=next]@href", "a[rel~=next]@href")
_ARROW = re.compile(r"[›>→❯»⟩]")
_PAGER = Terms("pagina*, pager, paging, pages, page, seite*, pagenav*")
_NOT_PAGING = Terms("slide*, carousel, gallery, swiper, photo, image, last")


def paging_of(outline: Outline) -> dict[str, Any] | None:
    """The page's `paging`. A link that says "next" is best, since it is also missing from the last page."""
    for path in _STATED:
        if _leads_on(html_path(path).find(outline.page)):
            return {"kind": "next_url", "path": path}
    anchors = list(_anchors(outline))
    ways = [
        (selector, anchor) for anchor in anchors if _says_next(anchor) for selector in _next_selectors(anchor)
    ]
    for selector, anchor in sorted(ways, key=lambda way: way[0]):
        path = f"{selector.css}@href"
        if selector.cost < GENERATED and html_path(path).find(outline.page) == _href(anchor):
            return {"kind": "next_url", "path": path}
    if pager := next(filter(None, (_pager_around(anchor) for anchor in anchors if anchor.text == "2")), None):
        return {"kind": "next_url", "path": pager}
    param = page_parameter(outline)
    return {"kind": "page", "param": param} if param else None


def page_parameter(outline: Outline) -> str | None:
    """The parameter that counts pages: the one that is 2 in the link to the second page."""
    links = [_href(anchor) for anchor in _anchors(outline) if anchor.text == "2" or _says_next(anchor)]
    for link in (*links, *(html_path(path).find(outline.page) or "" for path in _STATED)):
        names = [name for name, value in parse_qsl(link.partition("?")[2].partition("#")[0]) if value == "2"]
        if likely := [name for name in names if _PAGER.are_in(name)] or (names if len(names) == 1 else []):
            return likely[0]
    return None


def _anchors(outline: Outline) -> Iterator[Block]:
    """The links that may be in a pager: short, and near a page number or in something that is named so."""
    for block in outline.blocks:
        if block.tag == "a" and block.characters < 40 and _leads_on(_href(block)):
            if not (block.text.isdecimal() or _says_next(block)):
                continue
            around = [block, *islice(block.ancestors(), 3)]
            if any(_PAGER.are_in(_said_of(outer)) or _counts_pages(outer) for outer in around) or any(
                _PAGER.are_in(name) for name, _ in parse_qsl(_href(block).partition("?")[2])
            ):
                yield block


def _counts_pages(block: Block) -> bool:
    return block.characters < 200 and " 1 2 " in f" {block.text} "


def _says_next(anchor: Block) -> bool:
    item = anchor.parent if anchor.parent and len(anchor.parent.children) == 1 else anchor
    said = " ".join(map(_said_of, item.blocks[:6]))
    is_next = NEXT_PAGE.are_in(f"{said} {anchor.text}") or _ARROW.fullmatch(anchor.text)
    return bool(is_next) and not _NOT_PAGING.are_in(said) and not anchor.text.isdecimal()


def _next_selectors(anchor: Block) -> Iterator[Selector]:
    """The selectors of a link that say "next" themselves. On page 2, any other might find "previous"."""
    for block in (*anchor.blocks[:5], *filter(None, [anchor.parent])):
        for cost, css in block.selectors[:-1]:
            if NEXT_PAGE.are_in(css):
                form = "a{}" if block is anchor else "{} > a" if block is anchor.parent else "a:has({})"
                yield Selector(cost + (block is not anchor), form.format(css))
    if re.fullmatch(r'[^"\\\d@]+', anchor.text) and (
        NEXT_PAGE.are_in(anchor.text) or _ARROW.match(anchor.text)
    ):
        labelled = f'a:contains("{anchor.text}")'
        # Alone, it would also find a listing called "Next to the park".
        yield Selector(GENERATED - 0.5, labelled)
        for outer in islice(anchor.ancestors(), 3):
            yield from (
                Selector(max(selector.cost, PLAIN_TAG) + 1, f"{selector.css} {labelled}")
                for selector in outer.selectors
                if _PAGER.are_in(selector.css) or selector.css == "nav"
            )


def _pager_around(second: Block) -> str | None:
    """The selector of a row of page numbers, in which a run finds the one after its own."""
    for outer in islice(second.ancestors(), 4):
        if outer.pieces > 1 and outer.characters < 200:
            for cost, css in sorted(outer.selectors):
                if cost < GENERATED and {block.text for block in outer.outline.select(css)} == {outer.text}:
                    return css
    return None


def _said_of(block: Block) -> str:
    return f"{block.names} {block.label}"


def _href(anchor: Block) -> str:
    return (anchor.attributes.get("href") or "").strip()


def _leads_on(link: str | None) -> bool:
    return bool(link and not link.startswith(("#", "javascript:")))
