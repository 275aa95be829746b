"""Paths into a web page: "css", "css@attribute" or "@attribute"."""

import re
from functools import cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from collector.model.links import has_own_number, path_of

# After the attribute in an id, which is then only a link's path.
PATH_ONLY = ":path"

_PATH = re.compile(r"(.*?)\s*(?:@([\w:.-]+))?", re.DOTALL)
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_STRING_OR_CONTAINS = re.compile(rf"""{_STRING}|:contains\(\s*(?:({_STRING})|([^()"'\\]+?))\s*\)""")


class HtmlPath(NamedTuple):
    """A selector, an attribute, or an attribute of what a selector finds."""

    selector: str
    attribute: str | None

    def select(self, within: LexborNode | LexborHTMLParser) -> LexborNode | None:
        if self.selector:
            return within.css_first(self.selector)
        return within if isinstance(within, LexborNode) else within.root

    def find(self, within: LexborNode | LexborHTMLParser, *, default_attribute: str = "") -> str | None:
        node = self.select(within)
        if node is None:
            return None
        attribute = self.attribute or (default_attribute if default_attribute in node.attributes else None)
        value = (node.attributes.get(attribute) or "").strip() if attribute else " ".join(node.text().split())
        return value or None


@cache
def html_path(text: str) -> HtmlPath:
    match = _PATH.fullmatch(text.strip())
    assert match  # it matches anything
    if not match[1] and not match[2]:
        raise ValueError('must be "css", "css@attribute" or "@attribute"')
    return HtmlPath(match[1] and checked_selector(match[1]), match[2] and match[2].lower())


def find_id(card: LexborNode, path: str) -> str | None:
    found = html_path(path.removesuffix(PATH_ONLY)).find(card)
    # Among numbered links there may come a partner's, such as /go?to=7, which only its query tells apart.
    return path_of(found) if found and path.endswith(PATH_ONLY) and has_own_number(found) else found


def checked_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    """Raises ValueError for one that is no path."""
    for path in paths:
        html_path(path)
    return paths


def checked_selector(selector: str) -> str:
    """The selector as the parser takes it."""
    translated = _STRING_OR_CONTAINS.sub(_with_lexbor_contains, selector)
    try:
        LexborHTMLParser("<p>").css(translated)
    except SelectolaxError:
        raise ValueError(f'"{selector}" is not a CSS selector, such as "article.card"') from None
    return translated


def _with_lexbor_contains(found: re.Match[str]) -> str:
    """Lexbor's own looks only at an element's direct text, and :contains() at its descendants' too."""
    if not (found[1] or found[2]):
        return found[0]
    text = found[1] or f'"{found[2]}"'
    return f":is(:lexbor-contains({text}), :has(:lexbor-contains({text})))"


def as_written(selector: str) -> str:
    """For messages: undoes what `checked_selector` did to :contains()."""
    return re.sub(
        rf":is\(:lexbor-contains\(({_STRING})\), :has\(:lexbor-contains\(\1\)\)\)", r":contains(\1)", selector
    )
