"""The parts of a page that do not hold its results: its boilerplate, and what it only suggests."""

import re
from collections.abc import Iterator
from itertools import islice

from collector.formats.suggested_cards import NO_RESULTS, Sections
from collector.model.words import Terms
from collector.suggest.cards.outline import Block, Outline
from collector.suggest.vocabulary import BOILERPLATE

_BOILERPLATE_TAGS = {"nav", "footer", "header", "dialog"}
_BOILERPLATE_ROLES = {"navigation", "banner", "contentinfo", "menu", "menubar", "listbox", "dialog"}
_INPUTS = {"a", "button", "input", "label"}
_SIDE_NAMES = Terms("sidebar, side bar, aside")
_LONGEST_HEADING = 120


class Regions:
    """Says of any block which kind of part it is in."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._boilerplate: set[Block] = set()
        self._aside: set[Block] = set()
        self._sections = Sections()
        for block in outline.blocks:
            if block.parent in self._boilerplate or self._starts_boilerplate(block):
                self._boilerplate.add(block)
            is_a_sidebar = block.tag == "aside" or (block.has_price and _SIDE_NAMES.are_in(block.names))
            if is_a_sidebar or block.parent in self._aside:
                self._aside.add(block)

    def is_boilerplate(self, block: Block) -> bool:
        return block in self._boilerplate

    def is_aside(self, block: Block) -> bool:
        return block in self._aside

    def suggested_among(self, cards: list[Block]) -> list[Block]:
        doubts = self._sections.doubts_about([card.node for card in cards])
        return [card for card, doubt in zip(cards, doubts, strict=True) if doubt]

    def says_no_results(self, before: Block, *, in_a_heading: bool) -> bool:
        """Whether the page visibly says that it found nothing. Pages keep such words ready out of sight."""
        titles = [block.text for block in self._content(0, before.start) if block.tag == "h1"]
        if any(re.match(r"[1-9]", title) for title in titles):  # as "12 flats in Leeds"
            return False
        return any(
            (block.tag in ("h1", "h2") or not in_a_heading)
            and 0 < block.characters < 2 * _LONGEST_HEADING
            and NO_RESULTS.are_in(block.text)
            and not any(outer.is_hidden for outer in (block, *block.ancestors()))
            for block in self._content(0, before.start)
        )

    def price_of_the_page(self, before: Block) -> Block | None:
        """The price of a listing's own page, which follows the main heading with a size and a description."""
        heading = next((block for block in self._content(0, before.start) if block.tag == "h1"), None)
        if heading is None:
            return None
        blocks = [x for x in self._content(heading.start, before.start) if x.end <= before.start]
        near = [
            block
            for block in blocks
            if block.end_piece < heading.end_piece + 30
            and block.characters < _LONGEST_HEADING
            and not any(each.tag in _INPUTS for each in (*block.blocks, *islice(block.ancestors(), 2)))
        ]
        prose = sum(len(block.own_text) for block in blocks if len(block.own_text) > 80)
        is_described = prose > 500 and any(block.has_size for block in near)
        return next((block for block in near if block.has_price and is_described), None)

    def _content(self, start: int, end: int) -> Iterator[Block]:
        return (block for block in self._outline.blocks[start:end] if not self.is_boilerplate(block))

    def _starts_boilerplate(self, block: Block) -> bool:
        if block.tag in _BOILERPLATE_TAGS or block.attributes.get("role") in _BOILERPLATE_ROLES:
            return True
        return block.pieces > 2 and BOILERPLATE.are_in(block.names) and not self._is_the_page(block)

    def _is_the_page(self, block: Block) -> bool:
        """Whether it wraps nearly everything. Such a block has names like "has-menu" or "with-nearby"."""
        return block.characters > self._outline.blocks[0].characters * 0.8
