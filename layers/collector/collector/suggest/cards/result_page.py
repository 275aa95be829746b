"""Drafts an `html` source for the cards of a result page."""

from dataclasses import replace

from collector.facts.amounts import find_price
from collector.formats.html_document import OWN_ADDRESSES
from collector.formats.html_paths import html_path
from collector.model.text import count
from collector.suggest.cards.columns import card_columns, sample_of
from collector.suggest.cards.group_selector import Selection, select_cards
from collector.suggest.cards.groups import CONVINCING, PLAUSIBLE, Group, Regions, find_groups
from collector.suggest.cards.identity import describe_identity
from collector.suggest.cards.links import Links, is_like_a_listing_link
from collector.suggest.cards.next_page import paging_of
from collector.suggest.cards.outline import Block, Outline
from collector.suggest.cards.selectors import FRAGILE
from collector.suggest.choice import describe_facts
from collector.suggest.columns import Evidence
from collector.suggest.country import choose_country
from collector.suggest.draft import Draft, NothingFound

# A page that is about something else shows no more cards than this.
_MOST_SUGGESTIONS = 12
_CLOSE = 0.96


class OnlySuggestions(NothingFound):
    """The page has cards, but they are not its results."""


def draft_cards(outline: Outline, evidence: Evidence) -> Draft | None:
    links, regions = Links(outline), Regions(outline)
    groups = find_groups(outline, links, regions)
    if not groups:
        return None
    best, selection = _simplest(groups, outline)
    group = _as_selected(best, selection, outline)
    paging = paging_of(outline)
    if not paging and (reason := _why_not_results(group, regions, outline)):
        raise OnlySuggestions(
            f"{reason}. To collect those anyway, use the html connector with records = '{selection.css}'"
        )

    draft = Draft("html", f"{count(group.listings, 'card')} in the page")
    draft.set("records", selection.css, _doubt_about(best, selection, groups, outline))
    cards = sample_of(group.cards)
    written = {card: link.written for card, link in group.links.items()}
    columns = card_columns(cards, written)
    describe_identity(draft, group, columns, links)
    country = choose_country([*evidence.countries], [card.text for card in cards])
    evidence = replace(evidence, country=country, links=[written.get(card, "") for card in cards])
    describe_facts(draft, columns, evidence)
    if "address" not in draft.facts and (buildings := _buildings_of(group.cards)):
        fuller = Draft("html", draft.summary)
        describe_facts(fuller, card_columns(cards, written, buildings), evidence)
        if {"title", "address"} & (fuller.facts.keys() - draft.facts.keys()):
            holders = Group(list(dict.fromkeys(buildings.values())), {})
            draft.options |= fuller.options | {"building": select_cards(holders, outline).css}
            draft.doubts = {
                x: y for x, y in draft.doubts.items() if not x.startswith("facts.")
            } | fuller.doubts
    draft.set("paging", paging)
    draft.is_fragile = selection.is_fragile or draft.doubts.get("facts.price") == FRAGILE
    return draft


def _buildings_of(cards: list[Block]) -> dict[Block, Block]:
    """For each card, the widest block around it and its fellows, where those blocks say different things."""
    buildings: dict[Block, Block] = {}
    for outers in zip(*(card.ancestors() for card in cards), strict=False):
        if buildings and len(set(outers)) < len(set(buildings.values())):
            break
        texts = {outer: outer.text for outer in outers}
        for card, outer in zip(cards, outers, strict=True):
            texts[outer] = texts[outer].replace(card.text, "").strip()
        if len({text for text in texts.values() if len(text) > 10}) > max(1, len(texts) * 0.7):
            buildings = dict(zip(cards, outers, strict=True))
    # A few sections of a page have different headings too.
    return buildings if len(set(buildings.values())) > len(cards) / 10 else {}


def _simplest(groups: list[Group], outline: Outline) -> tuple[Group, Selection]:
    """Of the groups that are all but as good as the first, the one with the plainest selector."""
    close: dict[frozenset[str], Group] = {}
    for group in groups:
        if groups[0].score * _CLOSE <= group.score <= groups[0].score:
            close.setdefault(frozenset(map(group.identity, group.cards)), group)
    options = [(group, select_cards(group, outline)) for group in list(close.values())[:3]]
    return max(options, key=lambda option: option[0].score * (1 - option[1].cost / 200))


def _as_selected(group: Group, selection: Selection, outline: Outline) -> Group:
    """The group as its selector finds it, which may be by a wrapper around each card, or one inside it."""
    cards = {
        block: selection.layers[block] for block in outline.select(selection.css) if block in selection.layers
    }
    links = {block: group.links[card] for block, card in cards.items() if group.links}
    return replace(group, cards=list(cards), links=links)


def _why_not_results(group: Group, regions: Regions, outline: Outline) -> str | None:
    cards, first = count(group.listings, "card"), group.cards[0]
    is_short = group.listings <= _MOST_SUGGESTIONS
    if not (is_short or group.is_suggested):
        return None
    if regions.says_no_results(first, in_a_heading=not group.is_suggested):
        return f"the page says that the search has no results, and only suggests {cards}"
    if is_short and group.is_suggested:
        return f"the page shows {cards} only as similar or recommended, so it is no result page"
    if _is_about_one_listing(group, regions, outline):
        return f"the page is about one listing, with {cards} of others below it"
    return None


def _is_about_one_listing(group: Group, regions: Regions, outline: Outline) -> bool:
    addresses = (html_path(path).find(outline.page) or "" for path in OWN_ADDRESSES)
    if any(is_like_a_listing_link(address, group.links.values()) for address in addresses):
        return True
    block = regions.price_of_the_page(before=group.cards[0])
    headline = find_price(block.text) if block else None
    # A building's page leads with the rent of one of its units.
    prices = (find_price(card.text) for card in group.cards)
    return headline is not None and headline.amount not in {price.amount for price in prices if price}


def _doubt_about(best: Group, selection: Selection, groups: list[Group], outline: Outline) -> str | None:
    doubts = []
    if best.is_suggested:
        doubts.append("the page calls these similar or recommended, so they may not be the search's results.")
    elif suggestions := max(each.listings if each.is_suggested else each.suggestions for each in groups):
        doubts.append(f"left out are {count(suggestions, 'card')} that the page only suggests.")
    if best.likeness < PLAUSIBLE * 1.5:
        doubts.append("these blocks say little, so they may not be listings.")
    if selection.is_fragile:
        doubts.append(FRAGILE)
    if missed := best.listings - len(selection.found):
        doubts.append(f"it misses {count(missed, 'card')}.")
    if selection.strays:
        doubts.append(f"it also finds {count(selection.strays, 'block')} that may be no listing.")
    if other := next((group for group in groups if _is_another_list(group, best)), None):
        css = select_cards(other, outline).css
        doubts.append(f"left out are {count(other.listings, 'other card')}, at {css}.")
    return " ".join(doubts) or None


def _is_another_list(group: Group, best: Group) -> bool:
    if group.is_suggested or group.is_boilerplate or group.likeness < CONVINCING or not group.links:
        return False
    known = {link.target for link in best.links.values()}
    return known.isdisjoint(link.target for link in group.links.values()) and not any(
        card.holds(other) or other.holds(card) for card in group.cards for other in best.cards
    )
