"""Chooses each card's link, and an id that will be the same at the next poll."""

import re
from statistics import fmean

from collector.facts.amounts import find_price
from collector.facts.sizes import find_area
from collector.facts.texts import is_volatile
from collector.formats.html_paths import PATH_ONLY, html_path
from collector.formats.rows import id_of
from collector.model.links import (
    Stripper,
    has_own_number,
    is_a_parameter_name,
    names_a_visit,
    parameter_values,
    parameters_of,
    path_of,
    up_to_the_path,
)
from collector.model.words import Terms
from collector.suggest.cards.groups import Group
from collector.suggest.cards.links import Link, Links
from collector.suggest.cards.outline import Block
from collector.suggest.cards.selectors import GENERATED
from collector.suggest.columns import Column, counts_rows
from collector.suggest.draft import Draft
from collector.suggest.numbers import WHOLE_TEXT
from collector.suggest.vocabulary import LISTINGS

_TOKEN = re.compile(r"[\w.:-]{1,100}")
_NUMBER = re.compile(r"[A-Za-z]*\d[A-Za-z\d]{3,}")
_ID_ATTRIBUTE = re.compile(r"[a-z_-]*(id|[-_](ref|reference|sku))")
_OTHERS_ID = Terms(
    "*agent*, *agency*, branch*, user*, image*, img, photo*, track*, search*, react*, test*, slide*",
    "grid, valid",
)
_MOST_ID_PARTS = 4

_BY_TEXT = "the cards have no id and no link, so their text stands in. An edited one may count as new."


def describe_identity(draft: Draft, group: Group, columns: list[Column], links: Links) -> None:
    """Sets `link`, `id` and `strip`. Each path is tried on every card, as the connector would follow it."""
    columns = sorted((x for x in columns if x.path != WHOLE_TEXT), key=lambda column: column.cost)
    link = _link_path(group, columns, links)
    draft.set("link", link, None if link else "the cards have no links of their own.")
    path = _id_attribute(group, columns, has_link=link is not None)
    if path or link:
        draft.set("id", path or link)
    else:
        draft.set("id", id_of(_telling_texts(group, columns)), _BY_TEXT)
    if link:
        _describe_parameters(draft, group, link, is_the_id=not path)


def carries_an_id(block: Block, link: Link | None) -> bool:
    numbers = _NUMBER.findall(block.attributes.get("id") or "")
    is_confirmed = link is not None and any(number in link.written for number in numbers)
    return is_confirmed or any(map(_names_an_id, block.attributes))


def _names_an_id(attribute: str) -> bool:
    """Whether an attribute is named like a listing's id. A plain `id` is often made up anew for each page."""
    return attribute != "id" and bool(_ID_ATTRIBUTE.fullmatch(attribute)) and not _OTHERS_ID.are_in(attribute)


def _found(group: Group, path: str) -> list[str | None]:
    return [html_path(path).find(card.node) for card in group.cards]


def _link_path(group: Group, columns: list[Column], links: Links) -> str | None:
    """The path to any of a card's links to its listing. Featured cards may need a selector of their own."""
    attributes = {link.attribute for card in group.links for link in links.inside(card)}

    def right(path: str) -> int:
        pairs = zip(_found(group, path), group.cards, strict=True)
        return sum(bool(x and links.target_of(x) == group.identity(card)) for x, card in pairs)

    paths = [column.path for column in columns if html_path(column.path).attribute in attributes]
    scores = {path: right(path) for path in paths}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best] < len(group.cards) and (first := html_path(best)).selector:
        both = [
            f"{best.rpartition('@')[0]}, {x}"
            for x in paths
            if x[0] != "@" and x.endswith(f"@{first.attribute}")
        ]
        best = max([best, *both], key=right)
    return best if best and right(best) * 2 > len(group.cards) else None


def _id_attribute(group: Group, columns: list[Column], *, has_link: bool) -> str | None:
    ranks = {}
    for column in columns:
        is_lasting = column.cost < GENERATED or not has_link
        if is_lasting and html_path(column.path).attribute not in (None, "href") and column.is_filled:
            values = [value for value in _found(group, column.path) if value and _TOKEN.fullmatch(value)]
            if _identifies(values, group) and (rank := _rank_as_id(column, values, group)) is not None:
                ranks[column.path] = rank
    return min(ranks, key=ranks.__getitem__, default=None)


def _rank_as_id(column: Column, values: list[str], group: Group) -> int | None:
    """Ranks a column as the id, lowest best: first one that the link confirms, then one named like an id."""
    selector, attribute = html_path(column.path)
    name, links = attribute or "", [group.links[x].written if x in group.links else "" for x in group.cards]
    is_named, is_inner = _names_an_id(name), bool(selector)
    if fmean(map(_is_confirmed, values, links)) > 0.6:
        # A slug changes with the title.
        is_a_slug = any(len(re.findall("[a-z]{3,}[-_]", value)) > 2 and value in links[0] for value in values)
        return None if is_a_slug else is_inner + (values[0] not in links[0]) + (not is_named)
    if is_named and (not is_inner or not group.links or LISTINGS.are_in(name)):
        return 4 + is_inner
    if not all(map(_NUMBER.search, values)):
        return None
    if name == "id" and not is_inner and all(map(str.isdecimal, values)):
        return 5
    return 6 if not group.links and name in ("id", "value") else None


def _is_confirmed(value: str, link: str) -> bool:
    """Whether the link has the value's numbers. Any other, such as the card's position, may change."""
    numbers = _NUMBER.findall(value)
    is_alone = value in link or not re.search(r"\d", _NUMBER.sub("", value))
    return bool(numbers) and is_alone and all(number in link for number in numbers)


def _identifies(values: list[str], group: Group) -> bool:
    if len(values) < len(group.cards):
        return False
    pairs = set(zip(values, map(group.identity, group.cards), strict=True))
    numbers = [int(digits[-1][:18]) for value in values if (digits := re.findall(r"\d+", value))]
    is_ascending = len(numbers) == len(values) and numbers == sorted(numbers)
    counts_places = is_ascending and (numbers[0] < 3 or (numbers[-1] < 1000 and counts_rows(numbers)))
    is_one_each = len(set(values)) == len(pairs) == group.listings
    return (is_one_each or (not group.links and len(set(values)) == len(values))) and not counts_places


def _describe_parameters(draft: Draft, group: Group, link: str, *, is_the_id: bool) -> None:
    """Sets `strip` to the link's parameters that name a visit or a position.

    The link may need any other. That is left out of the id if it cannot name a listing, or else offered.
    """
    links = [found or "" for found in _found(group, link)]
    values = parameter_values(links)

    def keep_listings_apart(names: list[str]) -> bool:
        return len(set(map(Stripper(names).link, links))) >= min(group.listings, len(set(links)))

    # Where a link has no other number, a count may be the listings' own ids.
    are_numbered = all(map(has_own_number, links))

    def counts_places(name: str) -> bool:
        return are_numbered and len(values[name]) == len(links) and counts_rows(values[name])

    sure = [name for name in values if names_a_visit(name) or counts_places(name)]
    sure = [name for name in sure if keep_listings_apart([name])]
    draft.set("strip", sure or None)
    if is_the_id and _are_named_by_path(list(map(Stripper(sure).link, filter(None, links)))):
        draft.set("id", link + PATH_ONLY)
        return
    # One that differs in every card may be what names it.
    is_named_by_query = any("?" in own.target for own in group.links.values())
    others = [
        name
        for name in values
        if name not in sure
        and is_a_parameter_name(name)
        and not (is_named_by_query and len(set(values[name])) >= group.listings)
    ]
    if is_the_id and others:
        also = " also" if sure else ""
        doubt = (
            f"the links{also} carry {', '.join(others[:4])}. If that changes between polls, every listing "
        )
        draft.doubts["strip"] = f"{doubt}will count as new."
        if keep_listings_apart(sure + others):
            draft.offers["strip"] = sure + others


def _are_named_by_path(links: list[str]) -> bool:
    """Whether a query or a fragment would say only where a card stands, as ?page=2 and #premium do."""
    pairs = {pair for link in links for pair in parameters_of(link)}
    numbers = {tuple(re.findall(r"\d+", link.partition("#")[2])) for link in links}
    # One that differs from card to card may name a flat within a building.
    are_alike = len(dict(pairs)) == len(pairs) and len(numbers) == 1
    are_apart = len(set(map(path_of, links))) == len(set(links))
    # Two agencies' sites may well use the same paths.
    hosts = {up_to_the_path(link).partition("//")[2].partition("/")[0] for link in links} - {""}
    return are_alike and are_apart and len(hosts) < 2 and all(map(has_own_number, links))


def _telling_texts(group: Group, columns: list[Column]) -> list[str]:
    """The fewest parts of the cards that tell them apart, short of the price."""
    texts = {
        x.path: _found(group, x.path) for x in columns if x.is_filled and not html_path(x.path).attribute
    }
    steady = {
        path: values
        for path, values in texts.items()
        if all(map(_is_steady, values)) and not counts_rows(values)
    }
    chosen: list[str] = []

    def told_apart(*paths: str) -> int:
        return len(set(zip(*(steady[path] for path in paths), strict=True)))

    while steady and len(chosen) < _MOST_ID_PARTS:
        best = max(steady, key=lambda path: (told_apart(*chosen, path), not find_area(str(steady[path]))))
        if told_apart(*chosen, best) == told_apart(*chosen):
            break
        chosen.append(best)
    return chosen if told_apart(*chosen) >= group.listings else ["*"]


def _is_steady(text: str | None) -> bool:
    return text is not None and len(text) < 100 and not (is_volatile(text) or find_price(text))
