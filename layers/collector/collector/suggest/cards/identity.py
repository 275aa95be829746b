"""Finds each card's link, and an id that will be the same at the next poll."""

import re
from collections import defaultdict
from collections.abc import Iterator

from collector.formats.html_paths import html_path
from collector.formats.rows import id_of
from collector.model.links import Stripper, is_a_parameter_name, names_a_visit, parameters_of
from collector.suggest.cards.groups import Group
from collector.suggest.cards.links import Link, Links
from collector.suggest.cards.outline import Block
from collector.suggest.cards.paths import Sighting, best_path
from collector.suggest.columns import counts_rows
from collector.suggest.draft import Draft
from collector.suggest.vocabulary import LISTINGS
from collector.suggest.words import Terms

_TOKEN = re.compile(r"[\w.:-]{1,100}")
_NUMBER = re.compile(r"[A-Za-z]*\d[A-Za-z\d]{3,}")
_ID_ATTRIBUTE = re.compile(r"[a-z_-]*(id|[-_](ref|reference|sku))")
_OTHERS_ID = Terms(
    "*agent*, *agency*, branch*, user*, image*, img, photo*, track*, search*, react*, test*, slide*",
    "grid, valid",
)
# These can change while the listing stays.
_PASSING_TEXT = re.compile(r"\d[/.:-]\d\d?[/.:-]\d|\d:\d\d|\bago\b")
_MOST_ID_PARTS = 4

_BY_TEXT = "the cards have no id and no link, so their text stands in. An edited one may count as new."


def describe_identity(draft: Draft, group: Group, links: Links) -> None:
    link = _link_path(group, links)
    draft.set("link", link, None if link else "the cards have no links of their own.")
    if path := _id_attribute(group, has_link=link is not None):
        draft.set("id", path)
    elif link:
        draft.set("id", link)
    else:
        draft.set("id", id_of(_telling_texts(group)), _BY_TEXT)
    if link:
        _describe_parameters(draft, group, link, is_the_id=not path)


def carries_an_id(block: Block, link: Link | None) -> bool:
    numbers = _NUMBER.findall(block.attributes.get("id") or "")
    is_borne_out = link is not None and any(number in link.written for number in numbers)
    return is_borne_out or any(map(_names_an_id, block.attributes))


def _names_an_id(attribute: str) -> bool:
    """A plain `id` does not: it is as often made up anew for each page."""
    return attribute != "id" and bool(_ID_ATTRIBUTE.fullmatch(attribute)) and not _OTHERS_ID.are_in(attribute)


def _found(card: Block, path: str) -> str | None:
    return html_path(path).find(card.node)


def _link_path(group: Group, links: Links) -> str | None:
    """Any of a card's links to its listing will do, so each is tried."""
    ways = {
        card: [link for link in links.inside(card) if link.target == own.target]
        for card, own in group.links.items()
    }
    paths = [
        best_path(
            {card: Sighting(x.target, x.block, x.attribute) for card, x in choice.items()},
            lambda card, path: (link := _found(card, path)) and links.target_of(link),
        )
        for choice in (group.links, {card: found[0] for card, found in ways.items()})
    ]
    best = max(filter(None, paths), key=lambda path: (len(path.right), -path.cost), default=None)
    return best.text if best else None


def _id_attribute(group: Group, *, has_link: bool) -> str | None:
    """An attribute that the link bears out is surest, and next one that is named like an id."""
    seen: dict[tuple[int, str], dict[Block, Sighting | None]] = defaultdict(dict)
    for card in group.cards:
        for rank, sighting in _possible_ids(card, group.links[card].written if has_link else None):
            seen[rank, sighting.attribute or ""].setdefault(card, sighting)
    for _, sightings in sorted(seen.items(), key=lambda item: item[0][0]):
        if len(sightings) > len(group.cards) * 0.7 and (path := best_path(sightings, _found)):
            values = [_found(card, path.text) for card in group.cards]
            if _identifies(values, group) and not (has_link and path.is_fragile):
                return path.text
    return None


def _possible_ids(card: Block, link: str | None) -> Iterator[tuple[int, Sighting]]:
    """The lower its rank, the better."""
    for block in card.blocks[:300]:
        is_the_card = block.characters > card.characters * 0.8
        for name, written in block.attributes.items():
            value = (written or "").strip()
            if name in ("class", "href") or not _TOKEN.fullmatch(value) or not re.fullmatch(r"[\w-]+", name):
                continue
            is_named = _names_an_id(name)
            numbers = _NUMBER.findall(value)
            if link and numbers and all(number in link for number in numbers):
                # What is around the number, such as the card's place in the list, may change.
                if value in link or not re.search(r"\d", _NUMBER.sub("", value)):
                    rank = (not is_the_card) + (value not in link) + (not is_named)
                    yield rank, Sighting(value, block, name)
            elif is_named and (is_the_card or link is None or LISTINGS.are_in(name)):
                yield 4 + (not is_the_card), Sighting(value, block, name)
            elif name == "id" and is_the_card and value.isdecimal() and numbers:
                yield 5, Sighting(value, block, name)
            elif link is None and name in ("id", "value") and numbers:
                yield 6, Sighting(value, block, name)


def _identifies(values: list[str | None], group: Group) -> bool:
    pairs = {(value, group.identity(card)) for value, card in zip(values, group.cards, strict=True)}
    numbers = [int(digits[-1][:18]) for value in values if (digits := re.findall(r"\d+", value or ""))]
    counts_places = len(numbers) == len(values) and numbers == sorted(numbers) and numbers[0] < 3
    counts_places |= counts_rows(values) and max(numbers) < 1000
    is_one_each = len(set(values)) == len(pairs) == group.listings or (
        not group.links and len(set(values)) == len(values)
    )
    return None not in values and is_one_each and not counts_places


def _describe_parameters(draft: Draft, group: Group, link: str, *, is_the_id: bool) -> None:
    """Strips those that are known to name a visit. Any other may matter, so it is only offered."""
    links = [_found(card, link) or "" for card in group.cards]
    values = defaultdict(set)
    for name, value in (pair for written in links for pair in parameters_of(written)):
        values["utm_*" if name.lower().startswith("utm_") else name].add(value)

    def keep_listings_apart(names: list[str]) -> bool:
        return len(set(map(Stripper(names).link, links))) >= min(group.listings, len(set(links)))

    sure = [name for name in values if names_a_visit(name) and keep_listings_apart([name])]
    draft.set("strip", sure or None)
    # One that differs in every card may be what names it.
    is_named_by_query = any("?" in own.target for own in group.links.values())
    others = [
        name
        for name in values
        if name not in sure
        and is_a_parameter_name(name)
        and not (is_named_by_query and len(values[name]) >= group.listings)
    ]
    if is_the_id and others:
        also = " also" if sure else ""
        doubt = (
            f"the links{also} carry {', '.join(others[:4])}. If that changes between polls, every listing "
        )
        draft.doubts["strip"] = f"{doubt}will count as new."
        if keep_listings_apart(sure + others):
            draft.offers["strip"] = sure + others


def _telling_texts(group: Group) -> list[str]:
    """The fewest parts of the cards that tell them apart, short of the price."""
    columns = dict(_steady_texts(group.cards))
    chosen: list[str] = []

    def told_apart(*paths: str) -> int:
        return len(set(zip(*(columns[path] for path in paths), strict=True)))

    while columns and len(chosen) < _MOST_ID_PARTS:
        best = max(columns, key=lambda path: told_apart(*chosen, path))
        if told_apart(*chosen, best) == told_apart(*chosen):
            break
        chosen.append(best)
    return chosen if told_apart(*chosen) >= group.listings else ["*"]


def _steady_texts(cards: list[Block]) -> Iterator[tuple[str, list[str | None]]]:
    places: dict[object, dict[Block, Sighting | None]] = defaultdict(dict)
    for card in cards:
        for block in card.blocks[1:100]:
            text = " ".join(block.node.text().split()) if block.own_text else None
            if text and not block.has_price and not _PASSING_TEXT.search(text):
                steps = block.path_from(card)
                place = tuple((x.tag, x.parent.children.index(x)) for x in steps if x.parent)
                places[place][card] = Sighting(text, block)
    for sightings in places.values():
        if len(sightings) == len(cards) and (path := best_path(sightings, _found)):
            values = [_found(card, path.text) for card in cards]
            if None not in values and not counts_rows(values):
                yield path.text, values
