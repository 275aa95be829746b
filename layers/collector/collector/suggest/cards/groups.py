"""Finds the blocks of a page that are its listings.

Repetition alone also finds menus, footers and map pins. So every set of blocks that share a selector or a
place is scored by what marks a listing: an amount of money, a link of its own, a size and a picture.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from statistics import fmean, median, median_low

from collector.formats.suggested_cards import NO_RESULTS, Sections
from collector.model.words import Terms
from collector.suggest.cards.links import Link, Links
from collector.suggest.cards.outline import Block, Outline
from collector.suggest.cards.selectors import Selector
from collector.suggest.vocabulary import ADVERTS, BOILERPLATE

_BOILERPLATE_TAGS = {"nav", "footer", "header", "dialog"}
_BOILERPLATE_ROLES = {"navigation", "banner", "contentinfo", "menu", "menubar", "listbox", "dialog"}
_INPUTS = {"a", "button", "input", "label"}
_SIDE_NAMES = Terms("sidebar, side bar, aside")
_LONGEST_HEADING = 120
# Degrees of likeness to a listing.
_FAINT, PLAUSIBLE, CONVINCING = 0.15, 0.45, 1.2
_ENOUGH_OVERLAP = 0.65
# As many as half of a page's cards can be without a price.
_ENOUGH_PRICED = 0.4
_FULL_PIECES = 6
_FULL_CHARACTERS = 100
_LONGEST_CARD = 20_000
_LONG_NUMBER = re.compile(r"\w*\d{6}\w*")


class Regions:
    """The parts of a page that do not hold its results: its boilerplate, and what it only suggests."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self.boilerplate: set[Block] = set()
        self.aside: set[Block] = set()
        self._sections = Sections()
        for block in outline.blocks:
            if block.parent in self.boilerplate or self._starts_boilerplate(block):
                self.boilerplate.add(block)
            is_a_sidebar = block.tag == "aside" or (block.has_price and _SIDE_NAMES.are_in(block.names))
            if is_a_sidebar or block.parent in self.aside:
                self.aside.add(block)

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
        return (block for block in self._outline.blocks[start:end] if block not in self.boilerplate)

    def _starts_boilerplate(self, block: Block) -> bool:
        if block.tag in _BOILERPLATE_TAGS or block.attributes.get("role") in _BOILERPLATE_ROLES:
            return True
        return block.pieces > 2 and BOILERPLATE.are_in(block.names) and not self._is_the_page(block)

    def _is_the_page(self, block: Block) -> bool:
        """Whether it wraps nearly everything. Such a block has names like "has-menu" or "with-nearby"."""
        return block.characters > self._outline.blocks[0].characters * 0.8


@dataclass(frozen=True, eq=False)
class Group:
    """Blocks that may each be a listing."""

    cards: list[Block]
    # Empty if the cards have no links of their own.
    links: dict[Block, Link]
    is_boilerplate: bool = False
    # Whether the page shows them only as "similar homes" or the like.
    is_suggested: bool = False
    # How many such cards were set apart from these.
    suggestions: int = 0

    @cached_property
    def listings(self) -> int:
        return len({self.identity(card) for card in self.cards})

    def identity(self, card: Block) -> str:
        """What names a card's listing, and so is the same for its copies."""
        return self.links[card].target if self.links else card.text

    def share(self, has_it: Callable[[Block], bool]) -> float:
        return sum(map(has_it, self.cards)) / len(self.cards)

    @cached_property
    def likeness(self) -> float:
        """How much one of them looks like a listing: about 1 for a row with a link, a price and some text."""
        priced = min(1, self.share(lambda card: card.has_price) / _ENOUGH_PRICED)
        sized, pictured = self.share(lambda card: card.has_size), self.share(lambda card: card.has_image)
        # Without a link, only a price with a size tells a flat from a fee.
        evidence = max(priced, 0.4 * sized) if self.links else 0.5 * priced * sized
        fullness, uniformity = [_fullness(card) for card in self.cards], _uniformity(self.cards)
        if self._is_one_list():  # then its plainer cards do not count against it
            fullness, uniformity = [median_low(fullness)], max(uniformity, 0.98)
        return evidence * fmean(fullness) * (1 + 0.5 * sized) * (1 + 0.3 * pictured) * uniformity

    def _is_one_list(self) -> bool:
        """Whether the cards stand together and link alike, though featured ones have their own markup."""
        shapes = Counter(link.shape for link in self.links.values())
        homes = {card.parent and card.parent.parent for card in self.cards}
        return len(homes) == 1 and max(shapes.values(), default=0) >= max(5, len(self.cards) * 0.8)

    @property
    def score(self) -> float:
        """The group's rank. Likeness outweighs number, or a table of average rents would beat a few flats."""
        standing = (0.25 if self.is_boilerplate else 1) * (0.3 if self.is_suggested else 1)
        # A map's pop-up may link to a listing under another slug than its card does.
        numbered = {tuple(_LONG_NUMBER.findall(name)) or name for name in map(self.identity, self.cards)}
        return float(
            math.sqrt(len(numbered) if self.links else self.listings) * self.likeness**1.5 * standing
        )


def find_groups(outline: Outline, links: Links, regions: Regions) -> list[Group]:
    """The groups of blocks that may be listings. The page's results come first."""
    found = (_group_of(blocks, links, regions) for blocks in _sets(outline))
    groups = [group for group in found if group and _is_plausible(group, outline)]
    groups.sort(key=lambda group: -group.score)
    if units := [group for group in groups if _are_units_of(group, groups[0])]:
        groups.insert(0, max(units, key=lambda group: group.listings))
    return groups


def _is_plausible(group: Group, outline: Outline) -> bool:
    if group.is_boilerplate:
        return group.likeness >= CONVINCING
    # A name, a link and an amount can be a listing, but only on a page that has little else.
    is_the_page = sum(card.characters for card in group.cards) > outline.blocks[0].characters * 0.6
    return group.likeness >= (_FAINT if is_the_page and group.listings > 4 else PLAUSIBLE)


def _fullness(card: Block) -> float:
    """How much a card says. A single piece of text, such as "Flats under $1,000", is an entry in a menu."""
    if card.pieces + card.has_image == 1:
        return min(0.5, card.characters / _FULL_CHARACTERS / 2)
    pieces = (card.pieces - 1 + card.has_image) / (_FULL_PIECES - 1)
    return 0.1 + (min(1, pieces) + min(1, card.characters / _FULL_CHARACTERS)) / 2


def _uniformity(cards: list[Block]) -> float:
    """1 for blocks that one template could have made, and less for a mixture."""
    sample = [card.parts for card in cards[:: len(cards) // 12 + 1]]
    overlaps = [len(a & b) / len(a | b) if a | b else 1 for a, b in combinations(sample, 2)]
    return min(1, fmean(overlaps or [1]) / _ENOUGH_OVERLAP) ** 2


def _sets(outline: Outline) -> Iterator[Sequence[Block]]:
    """Blocks that share a selector, and blocks that are reached through the same tags."""
    sets: dict[object, list[Block]] = defaultdict(list)
    places: dict[tuple[int, str], int] = {}
    place_of: dict[Block | None, int] = {None: -1}
    for block in outline.blocks:
        place = place_of[block] = places.setdefault((place_of[block.parent], block.tag), len(places))
        if 8 < block.characters < _LONGEST_CARD:
            for key in (place, block.parent, *block.selectors):
                sets[key].append(block)
    for blocks in dict.fromkeys(map(tuple, sets.values())):
        if sum(block.has_price or block.has_size for block in blocks) > 1:
            outermost = _outermost(blocks)
            if len(outermost) > max(1, len(blocks) * 0.7):
                yield outermost


def _outermost(blocks: Sequence[Block]) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if not (kept and kept[-1].holds(block)):
            kept.append(block)
    return kept


def _group_of(blocks: Sequence[Block], links: Links, regions: Regions) -> Group | None:
    """The blocks as a group, without the adverts and suggestions among them. None if they are no cards."""
    own = links.own(blocks)
    telling = [block for block in blocks if block.has_price] or [block for block in blocks if block.has_size]
    if sum(block in own for block in telling) < len(telling) * 0.6:
        own = {}
    if not telling:
        return None
    typical = _TypicalCard(telling, own, links)
    cards = [block for block in blocks if (block in own or not own) and typical.is_like(block)]
    central = [card for card in cards if card not in regions.boilerplate and card not in regions.aside]
    cards = central if len(central) * 2 >= len(cards) else cards
    # They must be more than copies of one card.
    if Group(cards, own).listings < 2 or _are_lists(cards, own, links):
        return None
    everything = len(cards)
    suggested = set(regions.suggested_among(cards))
    results = [card for card in cards if card not in suggested]
    # A lone result shows itself a card by being like the suggestions after it.
    is_like_them = results and len(cards) > 2 and results[0].parts in {card.parts for card in cards[1:]}
    cards = results if len(results) > 1 or is_like_them else [card for card in cards if card in suggested]
    return Group(
        cards,
        {card: own[card] for card in cards if own},
        regions.boilerplate.issuperset(cards),
        cards[0] in suggested,
        everything - len(cards),
    )


def _are_lists(blocks: list[Block], own: dict[Block, Link], links: Links) -> bool:
    """Whether they are a page's columns or sections, which are alike too, and may hold the cards."""
    return len(blocks) < 5 and any(
        len({link.target for link in links.inside(block) if link.kind == own[block].kind}) > 5
        for block in blocks
        if own
    )


def _are_units_of(inner: Group, outer: Group) -> bool:
    """Whether each outer card is a building, which lists flats that have pages of their own."""
    if not (inner.links and inner.listings > outer.listings and inner.share(lambda x: x.has_price) > 0.8):
        return False
    buildings = set(outer.cards)
    holders = [block for unit in inner.cards for block in unit.ancestors() if block in buildings]
    # Links that differ only in their query choose a tab of the building's page.
    pages = {link.target.partition("?")[0] for link in inner.links.values()}
    return (
        len(holders) > len(inner.cards) * 0.9
        and len(set(holders)) > len(buildings) * 0.7
        and inner.share(lambda unit: unit.has_size) > 0.5
        and (len(pages) > outer.listings or len(pages) == 1)
    )


class _TypicalCard:
    """What most cards of a list have in common, which tells them from the adverts and banners among them."""

    def __init__(self, examples: list[Block], own: dict[Block, Link], links: Links) -> None:
        """`own` has each card's own link, and is empty for cards without links."""
        self._own, self._links = own, links
        sample = examples[:: len(examples) // 40 + 1]
        parts = Counter(part for block in sample for part in block.parts)
        self._parts = {part for part, times in parts.items() if times * 2 > len(sample)}
        self._has_price = examples[0].has_price
        self._length = median(block.characters for block in sample)
        self._is_called_an_ad = sum(ADVERTS.are_in(block.names) for block in sample) * 2 > len(sample)
        linked = [block for block in examples if block in own]
        shapes = Counter(own[block].shape for block in linked)
        self._shapes = {shape for shape, times in shapes.items() if times * 4 >= len(linked)}
        self._selectors = {
            selector for x in linked if own[x].shape in self._shapes for selector in _selectors_around(x)
        }

    def is_like(self, block: Block) -> bool:
        """Whether a block is a card too. A featured listing differs in one way, and an advert in several."""
        is_built_alike = len(self._parts & block.parts) * 2 > len(self._parts) or not self._parts
        if not self._own:
            return is_built_alike and (block.has_price or block.has_size)
        is_long = block.characters > self._length * 3
        is_linked_alike = self._own[block].shape in self._shapes
        if is_long and self._holds_a_list(block):
            return False
        if block.has_price and is_linked_alike:
            return True
        differences = [
            is_long,
            not is_built_alike,
            not is_linked_alike,
            not block.has_price and (self._has_price or not block.has_size),
            not self._is_called_an_ad and ADVERTS.are_in(block.names),
            self._leads_elsewhere(block) and not _selectors_around(block) <= self._selectors,
        ]
        return sum(differences) < 2

    def _holds_a_list(self, block: Block) -> bool:
        return len({link.target for link in self._links.inside(block) if link.shape in self._shapes}) > 2

    def _leads_elsewhere(self, block: Block) -> bool:
        """Whether its link goes to another site or through a redirect, as a sister portal's cards also do."""
        shape = self._own[block].shape
        return all(
            (shape.host, shape.has_query) != (typical.host, typical.has_query) for typical in self._shapes
        )


def _selectors_around(block: Block) -> set[Selector]:
    return {selector for each in (block, *islice(block.ancestors(), 2)) for selector in each.selectors}
