"""Lists the paths into a page's cards, with what each finds in every card and what that is called."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from collector.facts.cards import CardRecord
from collector.facts.words import EDGE
from collector.formats.html_document import holders_of, markup_of
from collector.suggest.cards.outline import HEADINGS, Block
from collector.suggest.cards.selectors import NAMED, PLAIN_TAG, SEMANTIC, STYLING, Selector
from collector.suggest.columns import ANYWHERE, Column, Context
from collector.suggest.numbers import WHOLE_TEXT

_SAMPLE = 24
_MOST_STEPS = 4
_MOST_PICTURES = 8
_LONGEST_LABEL = 30
_LABEL = re.compile(r"[^\W\d_]{3,}|[€£$¥₹₽]|[mм]²")
_NUMBER = re.compile(r"\d(?:[\d\s.,'’–-]*\d)?")
_FOLDER = re.compile(r"(?:(?:https?:)?//[^/]*)?(/[A-Za-z][A-Za-z_-]{2,}/)")
_ATTRIBUTE = re.compile(r"(?!class$|style$|width$|height$|on|aria-[^l]|data-v-)[a-z][\w-]*")
_PLAIN_ATTRIBUTES = ("content", "value", "alt", "src", "srcset", "style", "datetime", "title")
_TAG_NAMES = {
    "address": "address",
    "del": "old",
    "s": "old",
    "strike": "old",
    "button": "button",
    "time": "date",
}


class _Location(NamedTuple):
    """An element of a card, or one of its attributes."""

    block: Block
    # The card, or its building.
    root: Block
    attribute: str | None = None


def sample_of(cards: list[Block]) -> list[Block]:
    """The cards to judge by: the first few, where featured ones are, and others from all through the list."""
    return cards if len(cards) <= _SAMPLE else cards[:5] + cards[5 :: len(cards) // _SAMPLE + 1]


def card_columns(
    cards: Sequence[Block], links: Mapping[Block, str] = {}, buildings: Mapping[Block, Block] = {}
) -> list[Column]:
    """A column for each path into the cards. Of paths to the same elements, the likeliest to last is kept.

    `links` has each card's own link, as it is written.
    """
    found: dict[tuple[str, str | None], dict[int, list[_Location]]] = defaultdict(lambda: defaultdict(list))
    costs: dict[tuple[str, str | None], float] = {}
    selectors_of = cache(_selectors_for)  # an element and its attributes share them
    for at, card in enumerate(cards):
        for location in _locations_in(card, buildings):
            for css, cost in _paths_to(location, selectors_of(location.root, location.block)).items():
                found[css, location.attribute][at].append(location)
                costs[css, location.attribute] = cost
    cheapest: dict[object, tuple[str, str | None]] = {}
    for key in sorted(found, key=lambda key: (costs[key], len(key[0]), key[0])):
        locations = tuple(location for each in found[key].values() for location in each)
        # What few cards have is of use only as the price or the link of a featured one.
        if len(found[key]) > len(cards) / 10 or locations[0].block.has_price or key[1] == "href":
            cheapest.setdefault(locations, key)
    holders = {card.node.mem_id: building.node for card, building in buildings.items()}
    holders |= holders_of([card.node for card in buildings], [x.node for x in set(buildings.values())])
    records = [
        CardRecord(markup_of([x.node, *filter(None, [holders.get(x.node.mem_id)])]), ()) for x in cards
    ]
    # Many paths lead to one element.
    context_at = cache(_context_at)
    columns = []
    for css, attribute in cheapest.values():
        path, locations_of = f"{css}@{attribute}" if attribute else css, found[css, attribute]
        is_a_picture = not (attribute or any(each[0].block.pieces for each in locations_of.values()))
        values = [record.find(path, "image" if is_a_picture else "") or None for record in records]
        contexts = [Context()] * len(cards)
        for at, (first, *_) in locations_of.items():
            if texts := values[at]:
                contexts[at] = _as_found(context_at(first, links.get(cards[at])), first, texts)
        # The more that a path finds besides, the likelier it is to find the wrong thing one day.
        breadth = math.log2(max(len(set(found or ())) for found in values) or 1) * (not is_a_picture)
        columns.append(Column(path, list(values), contexts, costs[css, attribute] + breadth))
    return [column for column in columns if column.present]


def _locations_in(card: Block, buildings: Mapping[Block, Block]) -> Iterator[_Location]:
    blocks = [(block, card) for block in card.blocks]
    if building := buildings.get(card):
        units = [unit for unit in buildings if buildings[unit] is building]
        blocks += [(x, building) for x in building.blocks if not any(u.holds(x) or x.holds(u) for u in units)]
    pictures, kinds = 0, defaultdict[object, int](int)
    for block, root in blocks:
        kinds[block.kind, block.pieces > 0] += 1
        # A gallery has hundreds of like elements.
        if kinds[block.kind, False] > 12 and not block.pieces:
            continue
        is_a_picture = block.is_a_picture and ".svg" not in (block.attributes.get("src") or "")
        is_a_picture = is_a_picture and (pictures := pictures + 1) <= _MOST_PICTURES
        if block.pieces or is_a_picture:
            yield _Location(block, root)
        if block.tag not in ("svg", "use"):
            for name, value in block.attributes.items():
                has_a_picture = name == "style" and "url(" in (value or "")
                if value and (_ATTRIBUTE.fullmatch(name) or has_a_picture) and _may_be_a_value(value):
                    yield _Location(block, root, name)


def _may_be_a_value(text: str) -> bool:
    """Whether an attribute's text could be data, unlike a name for programs such as "lazy" or "cardTitle"."""
    return not re.fullmatch(r"[a-z_ #-]*|[A-Z]?[a-z]+[A-Z_][A-Za-z_.-]*|[a-z]+[.-][A-Za-z_.-]*", text)


def _paths_to(location: _Location, of_its_element: list[Selector]) -> dict[str, float]:
    """The selectors that lead to it, with their costs."""
    block, root, attribute = location
    if block is root:
        return {"": 0} if attribute else {WHOLE_TEXT: STYLING + 1}
    selectors = list(of_its_element)
    if attribute and attribute.startswith("data-"):
        selectors.append(Selector(SEMANTIC, f"[{attribute}]"))
    elif attribute:
        selectors.append(Selector(PLAIN_TAG + 0.1, f"{block.selectors[-1].css}[{attribute}]"))
    if attribute == "href" and (folder := _FOLDER.match(block.attributes["href"] or "")):
        selectors.append(Selector(NAMED - 0.5, f'{block.selectors[-1].css}[href*="{folder[1]}"]'))
    elif attribute == "alt" and "logo" in (block.attributes.get("src") or "").lower():
        selectors.append(Selector(NAMED, 'img[src*="logo" i]'))
    elif block.tag == "img" and not attribute:
        selectors.append(Selector(SEMANTIC, "img"))
    return {selector.css: selector.cost for selector in sorted(selectors, reverse=True)}


def _selectors_for(root: Block, block: Block) -> list[Selector]:
    *selectors, tag = block.selectors
    found = [
        *block.selectors,
        *(Selector(selector.cost + 0.3, tag.css + selector.css) for selector in selectors),
    ]
    if block.characters < 40 and len(_NUMBER.findall(block.text)) == 1:
        labels = [label.removesuffix("s") for label in _LABEL.findall(block.text)[:3]]
        found += [
            Selector(x.cost + 1.5, f'{x.css}:contains("{label}")')
            for x in block.selectors
            for label in labels
        ]
    if block.pieces and (icon := block.icon):
        beside = "{1} + {0}" if icon.start < block.start else "{0}:has(+ {1})"
        form = "{0}:has(> {1})" if icon.parent is block else beside
        for inner in icon.blocks[:3]:
            for cost, css in inner.selectors[:-1]:
                css = css if inner is icon else f"{icon.selectors[-1].css}:has({css})"
                found.append(Selector(cost + 1, form.format(tag.css, css)))
    if (term := block.term) and re.fullmatch(r'[^"\\@]+', term.text) and term.pieces == 1:
        found.append(Selector(NAMED + 1, f'{term.selectors[-1].css}:contains("{term.text}") + {tag.css}'))
    steps = counted = ""
    for depth, inner in enumerate(block.path_from(root)[:_MOST_STEPS]):
        assert inner.parent  # it is inside the card
        steps = f" > {inner.selectors[-1].css}{steps}"
        counted = f" > {inner.selectors[-1].css}{_position(inner)}{counted}"
        for outer in inner.parent.selectors:
            found.append(Selector(max(outer.cost, NAMED) + 1 + depth / 4, f"{outer.css} {tag.css}"))
            found.append(Selector(max(outer.cost, NAMED) + 1.5 + depth / 2, f"{outer.css}{steps}"))
            found.append(Selector(max(outer.cost, PLAIN_TAG) + 2 + depth, f"{outer.css}{counted}"))
            found += [
                Selector(max(outer.cost, x.cost) + 1.2, f"{outer.css} {x.css}")
                for x in selectors
                if depth < 2
            ]
    return found


def _position(block: Block) -> str:
    alike = [sibling for sibling in block.parent.children if sibling.tag == block.tag] if block.parent else []
    return f":nth-of-type({alike.index(block) + 1})" if len(alike) > 1 else ""


def _context_at(location: _Location, link: str | None) -> Context:
    if location.attribute:
        return _context_of_attribute(location, location.attribute, link)
    return _context_of_element(location, link)


def _as_found(context: Context, first: _Location, found: list[str]) -> Context:
    """Weakens the context of a path's first element, if the path finds several, or another one."""
    block, _, attribute = first
    is_as_meant = attribute or not block.pieces or _letters(found[0]).endswith(_letters(block.text)[-20:])
    if is_as_meant and (len(found) == 1 or attribute or not block.pieces):
        return context
    return (
        context._replace(span=ANYWHERE, phrase="") if is_as_meant else Context(span=ANYWHERE, is_shown=True)
    )


def _letters(text: str) -> str:
    return "".join(text.split()).replace("²", "2")


def _context_of_attribute(location: _Location, attribute: str, link: str | None) -> Context:
    block = location.block
    # A plain attribute says what its element is, and any other has a name of its own.
    name = block.names if attribute in _PLAIN_ATTRIBUTES else attribute
    place = (block.start - location.root.start) * 100 + 1 + list(block.attributes).index(attribute)
    return Context(
        name + " logo" * (attribute == "alt" and "logo" in str(block.attributes).lower()),
        owner=f"{_owner_of(location)} {block.names}",
        span=(-place, -place),
        is_shown=block.is_a_picture and attribute != "alt" and "/" in (block.attributes[attribute] or ""),
        is_linked=link is not None and block.attributes.get("href") == link,
    )


def _context_of_element(location: _Location, link: str | None) -> Context:
    block, root, _ = location
    outers = block.path_from(root)[1:]
    span = (block.start - root.start) * 100, (block.end - root.start) * 100
    if not block.pieces:
        names = (each.names for each in (block, *outers[:1]))
        return Context(" ".join([*names, "image"]), owner=_owner_of(location), span=span, is_shown=True)
    # The elements that hold just this text all name it, and so does one that adds only a label to a number.
    same = [each for each in (*reversed(outers), *block.blocks[:12]) if each.characters == block.characters]
    holder = same[0]
    phrase = _phrase_around(holder, outers)
    named = [*same, *(x for x in outers if phrase.holds(x) and _NUMBER.search(block.text))]
    # So do its parts, if they are all called the same.
    parts = [child for child in block.children if child.pieces]
    named += parts[:1] if len(parts) > 1 and len({part.names for part in parts}) == 1 else []
    icons = [inner for each in same if each.icon for inner in each.icon.blocks[:4]]
    tooltips = [x.label for x in (*same, *icons) if len(x.label) < 40 and x.label.strip() != block.text]
    return Context(
        " ".join(
            [*(f"{x.names} {_TAG_NAMES.get(x.tag, '')}" for x in dict.fromkeys(named)), holder.column_label]
        ),
        hints=" ".join([*(icon.names for icon in icons), *tooltips, block.outline.keys_of(block.text)]),
        owner=_owner_of(location),
        label=holder.term.text if holder.term else phrase.text.replace(block.text, " ").strip(),
        phrase=""
        if phrase is holder
        else EDGE.join(block.outline.pieces[phrase.first_piece : phrase.end_piece]),
        span=span,
        kind=f"{block.tag} {block.attributes.get('class')}",
        is_shown=True,
        is_heading=any(
            x.tag in HEADINGS for x in (*same, *outers[:2]) if x.characters < block.characters * 2
        ),
        is_linked=any(x.attributes.get("href") == link for x in same if link),
    )


def _owner_of(location: _Location) -> str:
    """The names of the parts of the card that it is in."""
    outers = location.block.path_from(location.root)[1:]
    return " ".join(outer.names for outer in outers if outer.characters < location.root.characters / 2)


def _phrase_around(block: Block, outers: list[Block]) -> Block:
    """The block with its label: the largest around it that adds few words, and no other number."""
    phrase = block
    for outer in outers if block.characters < 2 * _LONGEST_LABEL else ():
        if outer.holds(block) and outer is not block:
            is_short = (
                outer.characters <= block.characters + _LONGEST_LABEL and outer.pieces <= block.pieces + 2
            )
            if not is_short or _NUMBER.findall(outer.text) != _NUMBER.findall(block.text):
                break
            phrase = outer
    return phrase
