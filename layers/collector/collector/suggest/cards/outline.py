"""A page as the search for cards sees it: its elements in order, each with a summary of what it holds."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.facts.amounts import find_price
from collector.facts.sizes import find_area, find_bedrooms, find_rooms
from collector.facts.words import EDGE
from collector.formats.html_limits import parse_page
from collector.suggest.cards.selectors import (
    Selector,
    icon_named_by,
    is_only_styling,
    selectors_of_attributes,
    tag_selector,
)
from collector.suggest.numbers import is_bare_number
from collector.suggest.vocabulary import ANY_FACT, FACT_NAMES

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
# Longer text is prose, and a number in it is not what the element is for.
SHORT_TEXT = 160

_MOST_CHILDREN = 200
_FIRST_TAGS, _LAST_TAGS, _MATCHING_TAGS = 50_000, 10_000, 30
# A script counts as one tag, whatever it holds.
_TAG = re.compile(rb"<script\b.*?(?:</script|\Z)|<(/?\w+)", re.DOTALL | re.IGNORECASE)
_LONGEST_LABEL = 30
_UNSEEN = {"head", "script", "style", "template", "select", "datalist", "iframe", "textarea"}
_NAMING_ATTRIBUTES = re.compile(
    r"class|id|name|itemprop|data-.*(test|qa|cy|name|mark|role|component|icon|label).*"
)
_HIDING = re.compile(r"display\W+none|[\s:-](hidden|hide|d-none)[\s;]", re.IGNORECASE)
_KEY_AND_TEXT = re.compile(r"""(\w{2,40})\\?["']?:\s?\\?"([^"\\]{4,200})\\?\"""")
_DIGIT = re.compile(r"\d")


@dataclass(eq=False)
class Block:
    """An element. What it holds is a run of the outline's blocks, and a run of its pieces of text."""

    outline: "Outline" = field(repr=False)
    node: LexborNode
    tag: str
    attributes: dict[str, str | None]
    parent: "Block | None" = field(repr=False)
    start: int
    first_piece: int
    end: int = 0
    end_piece: int = 0
    children: list["Block"] = field(default_factory=list, repr=False)
    own_text: str = ""
    characters: int = 0
    has_price: bool = False
    has_size: bool = False
    has_image: bool = False

    @property
    def blocks(self) -> list["Block"]:
        """Itself, and all that is inside it."""
        return self.outline.blocks[self.start : self.end]

    @property
    def pieces(self) -> int:
        return self.end_piece - self.first_piece

    @cached_property
    def text(self) -> str:
        return " ".join(self.outline.pieces[self.first_piece : self.end_piece])

    @cached_property
    def selectors(self) -> list[Selector]:
        return [*selectors_of_attributes(self.attributes), tag_selector(self.tag)]

    @cached_property
    def kind(self) -> tuple[str, str]:
        """Its tag and first class, which the same part of another card is likely to share."""
        return self.tag, next(iter((self.attributes.get("class") or "").split()), "")

    @cached_property
    def parts(self) -> frozenset[tuple[str, str]]:
        return frozenset(inner.kind for inner in self.blocks[1:])

    @cached_property
    def column_label(self) -> str:
        """For a table's cell, the heading of its column."""
        row = self.parent
        if self.tag != "td" or row is None:
            return ""
        table = next((outer for outer in row.ancestors() if outer.tag == "table"), row)
        after = self.outline.blocks[table.start : min(row.start, table.start + 50)]
        head = next((block for block in after if block.tag == "tr"), None)
        at = row.children.index(self)
        is_head = head and at < len(head.children) and not head.has_price
        return head.children[at].text[:60] if head and is_head else ""

    @cached_property
    def names(self) -> str:
        """What the page's programmers call it."""
        named = (value for name, value in self.attributes.items() if _NAMING_ATTRIBUTES.fullmatch(name))
        icons = (icon_named_by(name, value or "") for name, value in self.attributes.items())
        words = " ".join(filter(None, (*named, *icons, self.tag * ("-" in self.tag)))).split()
        return " ".join(word for word in words if not is_only_styling(word))[:400]

    @cached_property
    def label(self) -> str:
        """What it is said to be, to those who point at it or cannot see it."""
        return " ".join(self.attributes.get(name) or "" for name in ("aria-label", "title", "alt"))[:60]

    @property
    def is_a_picture(self) -> bool:
        return self.tag in ("img", "source") or "url(" in (self.attributes.get("style") or "")

    @cached_property
    def icon(self) -> "Block | None":
        """The empty element that says what a short text is: in it, or else beside it."""
        if self.characters > SHORT_TEXT or self.parent is None:
            return None
        if inner := [child for child in (*self.children[:1], *self.children[-1:]) if not child.pieces]:
            return inner[0]
        siblings = self.parent.children
        at = siblings.index(self) + (1 if siblings[0].pieces and not siblings[-1].pieces else -1)
        return siblings[at] if 0 <= at < len(siblings) and not siblings[at].pieces else None

    @cached_property
    def term(self) -> "Block | None":
        """The element before it, if that is its label, as in a list of definitions."""
        siblings = self.parent.children if self.parent else [self]
        before = siblings[siblings.index(self) - 1]
        is_a_label = before.tag in ("dt", "th", "label") or before.text.endswith((":", "："))
        # Of a pair, the first can be known by its words.
        is_a_label |= len(siblings) == 2 and before.text.isalpha() and ANY_FACT.are_in(before.text)
        return (
            before
            if is_a_label and before.start < self.start and before.characters < _LONGEST_LABEL
            else None
        )

    @cached_property
    def is_hidden(self) -> bool:
        styling = f" {self.attributes.get('class')} {self.attributes.get('style')} "
        return "hidden" in self.attributes or bool(_HIDING.search(styling))

    def holds(self, other: "Block") -> bool:
        return self.start <= other.start < self.end

    def ancestors(self) -> Iterator["Block"]:
        """The nearest first."""
        block = self.parent
        while block is not None:
            yield block
            block = block.parent

    def path_from(self, outer: "Block") -> list["Block"]:
        """Itself and its ancestors, the nearest first, up to and without `outer`."""
        path, block = [], self
        while block is not outer and block.parent is not None:
            path.append(block)
            block = block.parent
        return path


def parse_sample(utf8: bytes) -> tuple[LexborHTMLParser, bool]:
    """Parses a page without the middle of each very long list, and says whether anything was left out."""
    markup = _spliced(utf8)
    page = parse_page(markup)
    return page, _shorten_lists(page) or len(markup) < len(utf8)


def _spliced(utf8: bytes) -> bytes:
    """Joins a huge page's start to its end, since its tree would take twenty times the memory of its text.

    The two are joined where the same tags follow in both, as they do in two cards, so the nesting holds.
    """
    if utf8.count(b"<") < 3 * _FIRST_TAGS:
        return utf8
    tags = _TAG.finditer(utf8)
    joint = list(islice(tags, _FIRST_TAGS, _FIRST_TAGS + _MATCHING_TAGS))
    last = list(deque(tags, maxlen=_LAST_TAGS))
    wanted, names = [tag[1] for tag in joint], [tag[1] for tag in last]
    for at, tag in enumerate(last):
        if names[at : at + _MATCHING_TAGS] == wanted:
            return utf8[: joint[0].start()] + utf8[tag.start() :]
    return utf8


def _shorten_lists(page: LexborHTMLParser) -> bool:
    waiting, is_cut = list(filter(None, [page.body])), False
    while waiting:
        children = list(waiting.pop().iter())
        if len(children) >= 2 * _MOST_CHILDREN:
            is_cut, middle = True, slice(_MOST_CHILDREN, -_MOST_CHILDREN // 10)
            for child in (each for each in children[middle] if each.tag != "script"):
                child.decompose()
            del children[middle]
        waiting += children
    return is_cut


class Outline:
    """The elements of a page that a reader could see."""

    def __init__(self, page: LexborHTMLParser, country: str | None) -> None:
        self.page = page
        self._country = country
        self._price_and_size: dict[str, tuple[bool, bool]] = {}
        self.blocks: list[Block] = []
        self.pieces: list[str] = []
        if page.root is not None:
            self._read(page.root)
        self._by_node = {block.node.mem_id: block for block in self.blocks}

    def keys_of(self, text: str) -> str:
        """What the page's embedded data calls a text, which can name it where the markup does not."""
        return " ".join(sorted(self._keys.get(text, ()))[:4])

    @cached_property
    def _keys(self) -> dict[str, set[str]]:
        keys = defaultdict(set)
        for script in self.page.css("script"):
            for key, text in _KEY_AND_TEXT.findall(script.text()):
                keys[text.strip()].add(key)
        return keys

    def select(self, selector: str) -> list[Block]:
        blocks = (self._by_node.get(node.mem_id) for node in self.page.css(selector))
        return list(dict.fromkeys(filter(None, blocks)))

    def _read(self, root: LexborNode) -> None:
        """Makes the blocks and pieces, without recursion, since a page can be deeper than Python's stack."""
        opened = [(self._open(root, None), root.iter(include_text=True))]
        while opened:
            block, nodes = opened[-1]
            for node in nodes:
                if node.is_text_node:
                    if text := " ".join((node.text_content or "").split()):
                        self.pieces.append(text)
                        block.own_text += f" {text}"
                elif node.is_element_node and node.tag not in _UNSEEN:
                    inside = iter(node.css("use")) if node.tag == "svg" else node.iter(include_text=True)
                    opened.append((self._open(node, block), inside))
                    break
            else:
                self._close(opened.pop()[0])

    def _open(self, node: LexborNode, parent: Block | None) -> Block:
        block = Block(self, node, node.tag or "", node.attributes, parent, len(self.blocks), len(self.pieces))
        self.blocks.append(block)
        if parent:
            parent.children.append(block)
        return block

    def _close(self, block: Block) -> None:
        block.end, block.end_piece = len(self.blocks), len(self.pieces)
        block.characters += len(block.own_text)
        block.has_image |= block.is_a_picture
        # A wrapper says nothing that its only child has not.
        if (block.own_text or len(block.children) > 1) and not (block.has_price and block.has_size):
            self._note_price_and_size(block)
        if parent := block.parent:
            parent.characters += block.characters
            parent.has_price |= block.has_price
            parent.has_size |= block.has_size
            parent.has_image |= block.has_image

    def _note_price_and_size(self, block: Block) -> None:
        if block.characters <= SHORT_TEXT:
            text = EDGE.join(self.pieces[block.first_piece : block.end_piece])
        else:
            text = block.own_text[: SHORT_TEXT * 2]
        if not _DIGIT.search(text):
            return
        if text.isdecimal():
            self._price_and_size[text] = False, False
        elif text not in self._price_and_size:
            sizes = (find(text, self._country) for find in (find_area, find_rooms, find_bedrooms))
            self._price_and_size[text] = find_price(text, self._country) is not None, any(sizes)
        has_price, has_size = self._price_and_size[text]
        block.has_price = block.has_price or has_price or _is_named(block, text, "price")
        block.has_size = block.has_size or has_size or _is_named(block, text, "area")


def _is_named(block: Block, text: str, fact: str) -> bool:
    """Whether a bare number is named as the fact. Its unit may be in a heading, or be drawn by a style."""
    if len(text) < 2 or not is_bare_number(text):
        return False
    return FACT_NAMES[fact].are_in(
        f"{block.names} {block.parent and block.parent.names} {block.column_label}"
    )
