"""Drafts a source for a web page: from its cards, from the JSON that it embeds, or from its JSON-LD."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from collector.formats import html_document
from collector.formats.challenges import CHALLENGE_WORDS, is_a_challenge
from collector.formats.embedded_json import FLIGHT_MARK, flight_in, is_flight
from collector.formats.html_paths import checked_selector, html_path
from collector.formats.json_document import parse_value
from collector.formats.json_wrappers import json_in_script
from collector.formats.linked_data import LinkedData, linked_data_in, nodes_in, types_of
from collector.http import urls
from collector.model.errors import SourceError
from collector.model.text import count
from collector.suggest.cards.next_page import page_parameter, paging_of
from collector.suggest.cards.outline import Outline, parse_sample
from collector.suggest.cards.result_page import OnlySuggestions, draft_cards
from collector.suggest.columns import NO_PAGE, Evidence, Flat, has_an_id
from collector.suggest.country import choose_country, countries_of_page
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.from_json import (
    RecordList,
    as_a_run_finds_it,
    draft_list,
    flatten,
    flight_lists,
    leaves_of,
    lists_in,
)
from collector.suggest.paging import Envelope
from collector.suggest.sample import Sample
from collector.suggest.trial import Trial, try_draft
from collector.suggest.vocabulary import CONSENT

_LISTING_TYPES = {
    *("RealEstateListing", "RentAction", "Product", "Accommodation", "Residence", "VacationRental"),
    *("Apartment", "ApartmentComplex", "House", "SingleFamilyResidence", "Room", "Suite"),
}
# So few cards may be only a banner of featured listings, on a page whose script draws the results.
_FEW_CARDS = 5
_MANY_MORE = 1.5
_LONGEST_CHALLENGE = 5000
_ADDRESS = re.compile(r"""(?<=["'])(?:https?://|/(?!/))[^\s"'<>\\]{4,300}(?=["'])""")
_RELATIVE_PATH = re.compile(r"([a-z][\w-]+/)(?:[\w-]+/)*\w+-[\w-]+/?")


class _Embedded(NamedTuple):
    """The JSON in one of a page's scripts."""

    script: LexborNode
    value: Any
    lists: list[RecordList]


def draft_page(sample: Sample) -> tuple[Draft, Envelope]:
    page, is_shortened = parse_sample(sample.utf8)
    if is_shortened:
        sample = replace(sample, utf8=(page.html or "").encode("utf-8", "replace"))
    evidence = evidence_of(page, sample)
    outline = Outline(page, next(iter(evidence.countries), None))
    in_linked_data = _draft_linked(outline, evidence)
    try:
        cards = draft_cards(outline, evidence)
    except OnlySuggestions:
        # A listing's own page can still be followed through its JSON-LD.
        if in_linked_data and try_draft(in_linked_data, sample).listings == 1:
            return in_linked_data, Envelope()
        raise
    shown = try_draft(cards, sample) if cards else None
    embedded = max(_embedded_lists(page, shown), key=lambda each: each.lists[0].score, default=None)
    in_json = _draft_embedded(embedded, page, evidence, shown, sample) if embedded else None

    best = _best(shown, [draft for draft in (in_json, in_linked_data) if draft], sample)
    if best is None or (not best.has_prices and _is_a_challenge(outline)):
        raise NothingFound(_why_nothing(outline))
    draft = best.draft
    if is_shortened and draft is cards:
        draft.summary = f"at least {draft.summary}"
    if draft is not cards and not best.has_prices:
        draft.set_fact("price", None, "no price was found in these records, so they may not be the listings.")
    best.doubt_an_unknown_currency()
    if draft is in_json and embedded:
        return draft, Envelope(embedded.value, page_parameter(outline))
    return draft, Envelope()


def evidence_of(page: LexborHTMLParser, sample: Sample) -> Evidence:
    said = [html_path(path).find(page) or "" for path in ("title", "h1", *html_document.OWN_ADDRESSES)]
    return Evidence([*sample.evidence.headings, *map(unquote, said)], countries_of_page(page, sample.url))


def _best(shown: Trial | None, others: list[Draft], sample: Sample) -> Trial | None:
    """Chooses between the cards and the page's data. Users see the cards, so data wins only for a reason."""
    if shown and shown.has_links and shown.has_prices:  # or else parsing a large script would be in vain
        others = [x for x in others if x.connector == "jsonld" or {"link", "price"} <= {*x.options, *x.facts}]
    rivals = [rival for draft in others if (rival := try_draft(draft, sample)).listings]
    rivals.sort(
        key=lambda x: (x.has_prices and x.listings > 1, x.has_links, x.has_prices, x.listings), reverse=True
    )
    if shown and shown.listings:
        return next((rival for rival in rivals if _is_better(rival, shown)), shown)
    return next(iter(rivals), None)


def _is_better(data: Trial, cards: Trial) -> bool:
    if not (
        data.has_prices and data.is_described and data.has_links >= cards.has_links and data.listings > 1
    ):
        return False
    if not cards.has_prices or data.has_links > cards.has_links:
        return data.listings >= cards.listings * 0.9
    has_the_cards = len(cards.pages & data.pages) >= len(cards.pages) * 0.9 > 0
    if data.listings > cards.listings * _MANY_MORE:  # the rest are drawn as the reader scrolls
        return has_the_cards or cards.listings <= _FEW_CARDS
    agrees = (Counter(data.prices) & Counter(cards.prices)).total() >= len(cards.prices) * 0.9
    gain = data.fullness - cards.fullness
    is_better = gain > 0.4 or (cards.draft.is_fragile and gain > -0.2)
    return is_better and has_the_cards and agrees and data.listings <= cards.listings * 1.1


def may_be_drawn_by_a_script(sample: Sample) -> bool:
    """Whether a browser might find listings in a page that came with none. It must not try a challenge."""
    if not (urls.is_web_url(sample.url) and re.search(rb"(?i)<script[\s>]", sample.utf8)) or sample.part:
        return False
    text = _short_text(Outline(parse_sample(sample.utf8)[0], None))
    return not (_is_a_test(text) or is_a_challenge(sample.headers, ""))


def _is_a_challenge(outline: Outline) -> bool:
    text = _short_text(outline)
    return _is_a_test(text) or CONSENT.are_in(text)


def _short_text(outline: Outline) -> str:
    """The page's text, or none if it has more than a challenge would."""
    text = f"{html_document.title_of(outline.page)} {outline.blocks[0].text}"
    return text if len(text) < _LONGEST_CHALLENGE else ""


def _is_a_test(text: str) -> bool:
    # A page with no prices is suspect already, so here the bare word is enough.
    return CHALLENGE_WORDS.search(text) is not None or "captcha" in text.lower()


def _why_nothing(outline: Outline) -> str:
    page = html_document.describe(outline.page)
    if _is_a_challenge(outline):
        return (
            f"{page} asks for a test or for consent before it shows anything, and Collector passes neither. "
            "Look for the site's feed or API"
        )
    types = sorted({name for node in linked_data_in(outline.page).every_node() for name in types_of(node)})
    has = f"JSON-LD only of the types {', '.join(types)}" if types else "no JSON-LD"
    return f"{page} has no cards with prices, embeds no list of listings, and has {has}"


def _draft_embedded(
    embedded: _Embedded, page: LexborHTMLParser, evidence: Evidence, shown: Trial | None, sample: Sample
) -> Draft | None:
    if not (selector := _selector_for(embedded.script, page)):
        return None
    # What the cards show bears out the keys that hold the same.
    cards = shown.facts if shown else []
    known = {fact: {getattr(card, fact) for card in cards} for fact in ("title", "address", "price", "area")}
    draft = draft_list(embedded.lists, "the JSON that the page embeds", replace(evidence, known=known))
    draft.set("embedded", selector)
    records = list(map(leaves_of, embedded.lists[0].records[:200]))
    # The cards show where a reader is sent, whatever link a record has.
    if shown and shown.has_links and not shown.pages & try_draft(draft, sample).pages:
        draft.set("link", link_by_pattern(records, shown.links))
    if "link" not in draft.options:
        draft.set("link", _link_in_markup(records, page.html or "", str(draft.options["id"])))
    return draft


def _draft_linked(outline: Outline, evidence: Evidence) -> Draft | None:
    data = linked_data_in(outline.page)
    types = _listing_types(data)
    nodes = data.nodes(types) if types else []
    # A lone node with a count of offers stands for the whole search.
    is_a_summary = len(nodes) == 1 and any(
        "offerCount" in offer or "Product" in types
        for offer, _ in nodes_in(nodes[0].value, {"AggregateOffer"})
    )
    if not nodes or is_a_summary:
        return None
    draft = Draft("jsonld", f"{count(len(nodes), 'schema.org node')} in the page")
    draft.options |= {"types": types, "facts": {}}
    prices = [f"100 {node['priceCurrency']}" for node in data.every_node() if "priceCurrency" in node]
    draft.set("country", choose_country([*evidence.countries], prices))
    draft.is_one_listing = len(nodes) == 1
    draft.set("paging", None if draft.is_one_listing else paging_of(outline))
    return draft


def _listing_types(data: LinkedData) -> list[str]:
    """The schema.org types to collect. Those in a list win, since the node around it is the whole page."""
    items = [node for node in data.every_node() if "ItemList" in types_of(node)]
    listed = [inner for node in items for inner in nodes_in(node, _LISTING_TYPES)]
    nodes = [value for value, _ in listed] or [node.value for node in data.nodes(_LISTING_TYPES)]
    if nodes:
        return sorted(_LISTING_TYPES.intersection(name for node in nodes for name in types_of(node)))
    if data.nodes({"Offer"}):
        return ["Offer"]
    return ["ListItem"] if items and not data.nodes({"BreadcrumbList"}) and data.nodes({"ListItem"}) else []


def _embedded_lists(page: LexborHTMLParser, shown: Trial | None) -> Iterator[_Embedded]:
    # Beside a full list of cards, only a script that has those listings too is worth the time.
    is_full = shown and shown.has_links and shown.has_prices and shown.listings > _FEW_CARDS
    names = [_name_in(link) for link in sorted(shown.pages)[:5]] if shown and is_full else [""]
    streamed = None
    for script in page.css("script:not([src]):not([type*='ld+json'])"):
        text = script.text()
        if is_flight(text):
            streamed = streamed or script
        elif any(name in text for name in names):
            for json_text in json_in_script(text):
                with suppress(ValueError, RecursionError):
                    value = parse_value(json_text)
                    if lists := [found for found in lists_in(value)[:10] if _may_be_listings(found)]:
                        yield _Embedded(script, value, lists)
    if streamed:
        with suppress(SourceError, ValueError, RecursionError):
            flight = flight_in(page)
            if lists := [found for found in flight_lists(flight)[:10] if _may_be_listings(found)]:
                best, holder = as_a_run_finds_it(flight, lists[0])
                yield _Embedded(streamed, holder, [best, *(x for x in lists if x.path != lists[0].path)])


def _name_in(link: str) -> str:
    """The word of a link that is likeliest to be its listing's id."""
    return max(re.split(r"\W", link), key=lambda word: (sum(map(str.isdigit, word)), len(word)))


def _may_be_listings(found: RecordList) -> bool:
    """Whether an embedded list looks like listings. A page embeds many, so one needs more than ids."""
    records = list(map(flatten, found.records[:50]))
    if "price" in found.facts and len(found.facts - {"latitude", "longitude", "currency"}) > 1:
        return len(records) > 1 and not found.is_peripheral
    is_a_map = {"latitude", "longitude"} <= found.facts and not found.facts & {"title", "address"}
    is_telling = "price" in found.facts or found.is_named_like_listings
    return is_telling and not (found.is_peripheral or is_a_map) and has_an_id(records)


def _selector_for(script: LexborNode, page: LexborHTMLParser) -> str | None:
    """A selector that finds this script first: by an attribute, or else by how its text starts."""
    attributes = script.attributes
    names = sorted(
        (name for name in attributes if name != "nonce"), key=lambda name: (name != "id", name == "type")
    )
    options = [f"script#{attributes['id']}"] if (attributes.get("id") or "").isidentifier() else []
    options += [f'script[{name}="{attributes[name] or ""}"]' for name in names]
    text = script.text()
    # The name that it assigns to or calls, and then that which is given the result of a `JSON.parse`.
    starts = [re.split(r"[=(]", text.strip()[:60])[0].strip(), text.partition("=")[0].strip()[:60]]
    starts += re.findall(r"([\w$.]{1,60})\s*=\s*JSON\.parse\(", text)[:3] if "JSON.parse(" in text else []
    options += [f'script:contains("{start}")' for start in starts if start]
    options = [f'script:contains("{FLIGHT_MARK}.push")', *options] if is_flight(text) else options
    for selector in options:
        with suppress(ValueError):
            first = page.css_first(checked_selector(selector))
            # A run joins every script of a Next.js page, whichever of them it is given.
            if first is not None and (
                first.mem_id == script.mem_id or (is_flight(text) and is_flight(first.text()))
            ):
                return selector
    return None


def _link_in_markup(records: Sequence[Flat], markup: str, id_path: str) -> Any:
    """A `link` for the records of a page without cards, modelled on the addresses anywhere in it."""
    addresses = [x for x in _ADDRESS.findall(markup) if not NO_PAGE.search(x)]
    for path, value in records[0].items():
        # A path that a script completes starts where the page's addresses have its first folder.
        if relative := _RELATIVE_PATH.fullmatch(str(value)):
            starts = Counter(
                x.partition(f"/{relative[1]}")[0] for x in addresses if f"/{relative[1]}" in x and x[0] != "/"
            )
            if starts:
                return written_link([f"{starts.most_common(1)[0][0]}/", path], has_slashes=True)
    ids = {str(record.get(id_path)) for record in records}
    by_shape = defaultdict(list)
    for address in dict.fromkeys(addresses):
        if any(len(word) > 3 for word in ids.intersection(re.findall(r"[^\W_]+", address))):
            by_shape[re.sub(r"[^/?=]*\d[^/?=]*", "", address)].append(address)
    links = max(by_shape.values(), key=len, default=[])
    return link_by_pattern(records, links) if len(links) * 2 > len(records) else None


def link_by_pattern(records: Sequence[Flat], links: list[str], *, fewest: int = 2, shortest: int = 4) -> Any:
    """A `link` that puts a record's id or slug where `links` have it, if it gives nearly all of those.

    It must give `fewest` of them, from values of at least `shortest` characters.
    """
    pages = {re.split("[?#]", link)[0] for link in links}
    # Where the query is what names a page, it stays.
    pages = pages if len(pages) * 2 > len(links) else set(links)
    for page in sorted(pages)[:3]:
        for record in records:
            parts, made = _parts_of(page, record, shortest), set()
            for other in records if len(parts) > 1 else ():
                made.add("".join(str(other.get(part)) if at % 2 else part for at, part in enumerate(parts)))
            if len(made & pages) >= max(fewest, len(pages) * 0.8) and not re.search(
                r"['\\{}]", "".join(parts[::2])
            ):
                return written_link(parts, has_slashes=any("/" in str(record[path]) for path in parts[1::2]))
    return None


def _parts_of(link: str, record: Flat, shortest: int) -> list[str]:
    """The texts that stay, with the paths of the record's values between them."""
    paths = {
        str(x): path for path, x in reversed(record.items()) if len(str(x)) >= shortest and str(x) in link
    }
    values = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    # The host is never a record's to give.
    start = found.end() if (found := re.match(r"https?://[^/]*", link)) else 0
    first, *parts = re.split(rf"(?<![^\W_])({values or '(?!)'})(?![^\W_])", link[start:])
    return [link[:start] + first, *(part if at % 2 else paths[part] for at, part in enumerate(parts))]


def written_link(parts: list[str], *, has_slashes: bool) -> Any:
    """The parts as a `link`: a template, or JMESPath where a template would escape a value's slashes."""
    if has_slashes or not parts[0].startswith(("http", "/")):
        terms = (f"to_string({part})" if at % 2 else f"'{part}'" for at, part in enumerate(parts) if part)
        return f"join('', [{', '.join(terms)}])"
    return {"template": "".join(f"{{{part}}}" if at % 2 else part for at, part in enumerate(parts))}
