"""Writes the selector for a group of cards: one that finds them and nothing else, and is likely to last."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from collector.suggest.cards.groups import Group
from collector.suggest.cards.identity import carries_an_id
from collector.suggest.cards.outline import Block, Outline
from collector.suggest.cards.selectors import GENERATED, NAMED, PLAIN_TAG, STYLING, Selector, tag_selector

_MOST_STARTS = 24
_MOST_CONDITIONS = 3
_MOST_MATCHES = 3000
# A selector that is wrong for one card in twenty is as bad as one that rests on a generated class.
_COST_OF_ALL_WRONG = 20 * GENERATED


class Selection(NamedTuple):
    """A selector, and what is wrong with it."""

    css: str
    cost: float
    is_fragile: bool
    # The listings that it finds, and how many other blocks.
    found: frozenset[str]
    strays: int
    # For each block that would do as a card, the card that it stands for.
    layers: Mapping[Block, Block] = {}


class _Condition(NamedTuple):
    """What can be written around a selector to narrow it."""

    cost: float
    before: str = ""
    after: str = ""


def select_cards(group: Group, outline: Outline) -> Selection:
    layers = {layer: card for card, each in _layers(group).items() for layer in each}
    wanted = {layer: group.identity(card) for layer, card in layers.items()}
    best = _Search(outline, wanted).best()
    # Featured listings can have markup of their own.
    if rest := {layer: listing for layer, listing in wanted.items() if listing not in best.found}:
        other = _Search(outline, rest).best()
        if len(other.found) > other.strays:
            best = best._replace(
                css=f"{best.css}, {other.css}",
                cost=best.cost + other.cost,
                found=best.found | other.found,
                strays=best.strays + other.strays,
            )
    return best._replace(layers=layers)


def _layers(group: Group) -> dict[Block, list[Block]]:
    """For each card, the wrappers around it and inside it that would do as well."""
    held = Counter(outer for card in group.cards for outer in card.ancestors())
    layers = {}
    for card in group.cards:
        around = [
            outer
            for outer in islice(card.ancestors(), 4)
            if held[outer] == 1 and outer.characters < card.characters * 1.5
        ]
        link = group.links.get(card)
        inside = [
            inner
            for inner in card.blocks
            if inner.characters > card.characters * 0.9
            and (inner.has_price, inner.has_size, inner.has_image)
            == (card.has_price, card.has_size, card.has_image)
            and (link is None or inner.holds(link.block))
        ]
        nested = [*reversed(around), *inside]
        # The id must stay within the card.
        with_ids = [at for at, layer in enumerate(nested) if carries_an_id(layer, link)]
        layers[card] = nested[: with_ids[-1] + 1] if with_ids else nested
    return layers


class _Search:
    """Tries what the wanted blocks have in common, and narrows each by what the others that it finds lack."""

    def __init__(self, outline: Outline, wanted: dict[Block, str]) -> None:
        self._outline = outline
        self._wanted = wanted
        self._listings = len(set(wanted.values()))
        self._cost_of_error = max(PLAIN_TAG, _COST_OF_ALL_WRONG / self._listings)
        self._conditions: dict[Block, set[_Condition]] = {}

    def best(self) -> Selection:
        selections: list[Selection] = []
        for start, missed in self._starts(_starts_for):
            self._try(start, missed, selections)
        if min(map(self._loss, selections), default=GENERATED) > STYLING:
            for start, missed in self._starts(_starts_by_content):
                self._try(start, missed, selections)
        self._try(_place_of(next(iter(self._wanted))), 0, selections)
        return min(selections, key=self._loss)

    def _try(self, start: Selector, missed: int, selections: list[Selection]) -> None:
        # Conditions only add to the cost, and never find more.
        if not selections or start.cost + missed * self._cost_of_error < min(map(self._loss, selections)):
            selections.append(self._narrowed(start))

    def _loss(self, selection: Selection) -> float:
        errors = self._listings - len(selection.found) + selection.strays
        return selection.cost + errors * self._cost_of_error + len(selection.css) / 1000

    def _starts(self, starts_for: Callable[[Block], Iterator[Selector]]) -> list[tuple[Selector, int]]:
        """The selectors to start from, each with the number of listings that it misses, the best first."""
        pairs = {(start, listing) for block, listing in self._wanted.items() for start in starts_for(block)}
        missed = {start: self._listings - times for start, times in Counter(x for x, _ in pairs).items()}
        ranked = sorted(missed, key=lambda start: (start.cost + missed[start] * self._cost_of_error, start))
        return [(start, missed[start]) for start in ranked[:_MOST_STARTS]]

    def _narrowed(self, start: Selector) -> Selection:
        css, costs = start.css, [start.cost]
        hits, strays = self._sort(css)
        while strays and len(costs) <= _MOST_CONDITIONS and len(hits) + len(strays) < _MOST_MATCHES:
            condition = self._best_condition(hits, strays, can_scope=css.startswith(start.css))
            if condition is None:
                break
            narrower = f"{condition.before}{css}{condition.after}"
            kept, left = self._sort(narrower)
            if len(kept) < len(hits) or len(left) == len(strays):  # conditions are judged by a sample
                break
            css, hits, strays = narrower, kept, left
            costs.append(condition.cost)
        found = frozenset(self._wanted[block] for block in hits)
        return Selection(css, sum(costs), max(costs) >= GENERATED, found, len(strays))

    def _sort(self, css: str) -> tuple[list[Block], list[Block]]:
        """Divides what a selector finds into the wanted and the strays. A card's second layer is a stray."""
        hits: list[Block] = []
        strays: list[Block] = []
        for block in self._outline.select(css):
            is_hit = block in self._wanted and not (hits and hits[-1].holds(block))
            (hits if is_hit else strays).append(block)
        return hits, strays

    def _best_condition(
        self, hits: list[Block], strays: list[Block], *, can_scope: bool
    ) -> _Condition | None:
        """The condition that keeps every hit and removes the most strays for its cost, if one is worth it."""
        if not hits:
            return None
        of_hits = [self._conditions_of(block) for block in hits]
        sample = strays[:: len(strays) // 60 + 1]
        of_strays = Counter(condition for block in sample for condition in self._conditions_of(block))
        removed = {
            condition: len(sample) - of_strays[condition]
            for condition in set.intersection(*of_hits)
            if (can_scope or not condition.before) and "~" not in condition.before
        }
        for condition in of_strays.keys() - set().union(*of_hits):
            # It rests on what today's strays look like, so it costs more.
            inside = f"{condition.before}*" if condition.before else condition.after
            removed[_Condition(condition.cost + 1, after=f":not({inside})")] = of_strays[condition]
        worth = self._cost_of_error * len(strays) / len(sample)
        gains = {condition: number * worth - condition.cost for condition, number in removed.items()}
        best = max(gains, key=lambda each: (gains[each], -len(each.before + each.after), each), default=None)
        return best if best and gains[best] > 0 else None

    def _conditions_of(self, block: Block) -> set[_Condition]:
        if block not in self._conditions:
            self._conditions[block] = set(_conditions_met_by(block))
        return self._conditions[block]


def _starts_for(block: Block) -> Iterator[Selector]:
    *selectors, tag = block.selectors
    yield tag
    for selector in selectors:
        if not selector.css.startswith("#"):
            yield selector
            yield Selector(selector.cost - 0.1, tag.css + selector.css)
    steps = tag.css
    for depth, outer in enumerate(islice(block.ancestors(), 3)):
        yield from (
            Selector(selector.cost + 2 + depth, f"{selector.css} > {steps}")
            for selector in outer.selectors[:-1]
        )
        steps = f"{outer.selectors[-1].css} > {steps}"
        yield Selector(max(outer.selectors[-1].cost, PLAIN_TAG) + 2.5 + depth / 2, steps)


def _starts_by_content(block: Block) -> Iterator[Selector]:
    """Selectors that tell a card by a lasting name inside it, for pages whose every class is generated."""
    for inner in block.blocks[1:150]:
        if lasting := [selector for selector in inner.selectors if selector.cost < NAMED]:
            steps = "".join(f"> {each.selectors[-1].css} " for each in reversed(inner.path_from(block)[1:]))
            for selector in lasting:
                cost = selector.cost + 3 + steps.count(">") / 3
                yield Selector(cost, f"{block.selectors[-1].css}:has({steps}> {selector.css})")


def _place_of(block: Block) -> Selector:
    """The last resort: every tag on the way from the body."""
    tags = [tag_selector(each.tag).css for each in (block, *block.ancestors())]
    return Selector(GENERATED + 1, " > ".join(reversed(tags[:-1] or tags)))


def _conditions_met_by(block: Block) -> Iterator[_Condition]:
    yield from (_Condition(selector.cost, after=selector.css) for selector in block.selectors[:-1])
    for outer in block.ancestors():
        yield from (_Condition(selector.cost, before=f"{selector.css} ") for selector in outer.selectors)
    for inner in block.blocks[1:200]:
        yield from (
            _Condition(selector.cost + 1, after=f":has({selector.css})") for selector in inner.selectors
        )
        if inner.tag == "a" and inner.attributes.get("href"):
            yield _Condition(NAMED, after=":has(a[href])")
    # A heading can divide one list into results and suggestions.
    for branch in (block, *islice(block.ancestors(), 2)):
        for sibling in branch.parent.children[:300] if branch.parent else ():
            if sibling.start < branch.start and sibling.pieces and not sibling.has_price:
                within = "" if branch is block else "* "
                yield from (_Condition(x.cost + 1, before=f"{x.css} ~ {within}") for x in sibling.selectors)
