"""Finds the call that brings a recording's listings, by the cards that were drawn, and drafts its source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from collector.facts.reader import Facts
from collector.formats.json_document import parse_value
from collector.formats.json_wrappers import unwrapped
from collector.formats.suggested_cards import RECOMMENDED
from collector.http import urls
from collector.model.errors import SourceError
from collector.suggest.calls.call import Call, Credentials, Recording
from collector.suggest.cards.outline import Outline, parse_sample
from collector.suggest.cards.result_page import draft_cards
from collector.suggest.columns import Evidence, Flat, read_fact
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.from_json import draft_list, leaves_of, lists_in
from collector.suggest.from_page import draft_page, evidence_of, link_by_pattern, written_link
from collector.suggest.paging import has_a_token, is_a_position
from collector.suggest.sample import Sample
from collector.suggest.trial import Trial, try_draft

_COMPARED_FACTS = ("price", "area", "rooms", "bedrooms", "title", "address")
_MOST_LISTS, _MOST_RECORDS = 5, 500
_NO_LINK = (
    'the listings\' pages were not found. Add link = { template = "https://portal.example/flat/{id}" }.'
)


class Found(NamedTuple):
    """A call, and a draft that reads listings from its reply."""

    call: Call
    draft: Draft
    # For JSON, the reply and the plain values of each record.
    reply: Any
    records: Sequence[Flat]
    trial: Trial


class Card(NamedTuple):
    """A listing as the page has drawn it."""

    link: str
    facts: Facts


def find_drawn(recording: Recording) -> Found | None:
    """The call whose reply holds the cards. None if the browser has drawn none."""
    drawn = [_cards_in(Sample(*document)) for document in recording.documents.items()]
    cards, evidence = max(drawn, key=lambda each: len(each[0]), default=([], Evidence()))
    if not cards:
        return None
    known = {fact: {getattr(card.facts, fact) for card in cards} for fact in _COMPARED_FACTS}
    every = [x for call in recording.calls for x in _lists_of(call, replace(evidence, known=known), cards)]
    if not every:
        raise NothingFound("no reply that a browser got holds the listings which it drew")
    best = max(every, key=lambda x: (_pair(cards, x.records)[1], x.trial.fullness))
    found = _first_page(best, every)
    if found.draft.connector == "json":
        pairs, _ = _pair(cards, found.records)
        _describe_link(found, [card.link for card, _ in pairs if card.link], recording.page)
        _correct_facts(found, pairs)
    return _tried_again(found)


def find_recorded(recording: Recording, credentials: Credentials) -> Found:
    """The last search of the call that says most of homes. A HAR file does not show what was drawn."""
    page = Sample(recording.page, recording.documents.get(recording.page, b""))
    evidence = evidence_of(parse_sample(page.utf8)[0], page)
    every = [x for call in recording.calls for x in _lists_of(call, evidence) if x.trial.has_prices]
    if not every:
        has_replies = any(call.reply for call in recording.calls if call.url not in recording.documents)
        lacks = "no reply in the recording holds listings with prices"
        raise NothingFound(
            f"{lacks if has_replies else 'the recording lacks the replies to the calls'}. Open the network "
            "panel, reload the search until its listings show, and save all as HAR, with content"
        )
    best = max(every, key=_likeness_to_results)
    found = _first_page([x for x in every if _endpoint(x) == _endpoint(best)][-1], every)
    if found.draft.connector == "json":
        # A listing that was opened is a document, or the page from which later calls came.
        visited = {*recording.documents, *(call.headers.get("referer", "") for call in recording.calls)}
        ids = {str(row.id) for row in found.trial.rows if len(str(row.id)) > 3}
        links = [credentials.taken_from(url) for url in visited if urls.same_origin(recording.page, url)]
        _describe_link(found, [link for link in links if ids & _names_in(link)], recording.page)
    return _tried_again(found)


def _cards_in(sample: Sample) -> tuple[list[Card], Evidence]:
    with suppress(NothingFound, SourceError, ValueError):
        page, _ = parse_sample(sample.utf8)
        evidence = evidence_of(page, sample)
        if draft := draft_cards(Outline(page, next(iter(evidence.countries), None)), evidence):
            shown = try_draft(draft, sample)
            links = [urls.absolute(sample.url, row.link) or "" for row in shown.rows]
            countries = [country] if (country := draft.options.get("country")) else []
            return list(map(Card, links, shown.facts)), replace(evidence, countries=countries)
    return [], Evidence()


def _lists_of(call: Call, evidence: Evidence, cards: Sequence[Card] = ()) -> Iterator[Found]:
    """The lists in a call's reply that may be the listings. Given cards, those that hold them."""
    sample = Sample(call.url, call.reply)
    with suppress(NothingFound, SourceError, ValueError, RecursionError):
        if call.method not in ("GET", "POST") or has_a_token(call.fields):
            return
        if call.reply.lstrip().startswith(b"<"):  # some scripts fetch their cards ready-made
            draft, _ = draft_page(sample)
            trial = try_draft(draft, sample)
            records = [
                {"link": row.link} | {fact: getattr(facts, fact) for fact in _COMPARED_FACTS}
                for row, facts in zip(trial.rows, trial.facts, strict=True)
            ]
            if not cards or _holds(records, cards):
                yield Found(call, draft, None, records, trial)
            return
        reply = parse_value(unwrapped(call.reply))
        for each in lists_in(reply)[: _MOST_LISTS if cards else 1]:
            records = list(map(leaves_of, each.records[:_MOST_RECORDS]))
            if _holds(records, cards) if cards else "price" in each.facts:
                draft = draft_list([each], "JSON", evidence)
                yield Found(call, draft, reply, records, try_draft(draft, sample))


def _holds(records: Sequence[Flat], cards: Sequence[Card]) -> bool:
    """Whether they are the cards' records. The page may have drawn only some, or several pages at once."""
    return len(_pair(cards, records)[0]) >= max(2, min(len(cards), len(records)) / 2, len(cards) / 4)


def _pair(cards: Sequence[Card], records: Sequence[Flat]) -> tuple[list[tuple[Card, Flat]], float]:
    """Each card that has a record, with that record, and how much they share in all."""
    holders: dict[str, set[int]] = defaultdict(set)
    for at, record in enumerate(records):
        for value in filter(None, record.values()):
            holders[_comparable(value)].add(at)
    pairs, total = [], 0.0
    for card in cards:
        weights = {_comparable(value): 1 for fact in _COMPARED_FACTS if (value := getattr(card.facts, fact))}
        weights |= {_comparable(name): 1 + (len(name) > 3) for name in _names_in(card.link)}
        shared: dict[int, float] = defaultdict(float)
        for value, weight in weights.items():
            for at in holders.get(value, ()):
                shared[at] += weight / len(holders[value])  # what many records have tells little
        if shared and shared[at := max(shared, key=shared.__getitem__)] > 1:
            pairs.append((card, records[at]))
            total += shared[at]
    return pairs, total


def _names_in(link: str) -> set[str]:
    """The parts of a link by which a record may name its listing."""
    path = link.removeprefix(urls.origin(link)) if urls.is_web_url(link) else ""
    steps, words = re.split(r"[/?#=&.]", path), re.split(r"[\W_]", path)
    return {link, path, path.partition("?")[0], *steps, *words} - {""}


def _comparable(value: object) -> str:
    return " ".join(unquote(str(value)).split()).removesuffix(".0")


def _likeness_to_results(found: Found) -> tuple[bool, bool, int, int]:
    call, draft, trial = found.call, found.draft, found.trial
    is_suggested = RECOMMENDED.are_in(f"{urlsplit(call.url).path} {draft.options.get('records')}")
    is_a_list = trial.listings > 1 and not is_suggested
    return is_a_list, trial.is_described, min(trial.listings, 10), len(draft.facts)


def _endpoint(found: Found) -> tuple[str, Any]:
    return urls.shown(found.call.url), found.draft.options.get("records")


def _first_page(found: Found, every: Sequence[Found]) -> Found:
    """The earliest call that asks for the same search."""

    def search(each: Found) -> tuple[object, ...]:
        return _endpoint(each), {name: x for name, x in each.call.fields.items() if not is_a_position(name)}

    return next(each for each in every if search(each) == search(found))


def _describe_link(found: Found, links: list[str], page: str) -> None:
    """Sets `link` to what gives `links`, to which the site sends its readers."""
    draft, own = found.draft, found.draft.options.get("link")
    made = {urls.shown(urls.absolute(found.call.url, link) or "") for link in found.trial.links}
    if made.intersection(map(urls.shown, links)):
        return
    if pattern := link_by_pattern(found.records, links, fewest=1, shortest=4) or link_by_pattern(
        found.records, links, shortest=1
    ):
        draft.set("link", pattern, "this rests on one page. Try a few others." if len(links) == 1 else None)
    elif not own:
        draft.set("link", None, _NO_LINK)
    elif page and not urls.same_origin(page, found.call.url) and all(x[0] == "/" for x in found.trial.links):
        draft.set("link", written_link([urls.origin(page), own], has_slashes=True))


def _correct_facts(found: Found, pairs: list[tuple[Card, Flat]]) -> None:
    """Takes each fact from where the records have what their cards show, whatever its key is called."""
    draft, country = found.draft, found.draft.options.get("country")
    for fact in _COMPARED_FACTS:
        shown = [(value, record) for card, record in pairs if (value := getattr(card.facts, fact))]
        agreeing = Counter(
            path
            for value, record in shown
            for path, held in record.items()
            if read_fact(fact, held, country, 1.0) == value
        )
        read = {getattr(facts, fact) for facts in found.trial.facts}
        if sum(value in read for value, _ in shown) * 2 >= len(shown):
            continue
        if paths := [path for path, times in agreeing.most_common(1) if times >= len(shown) * 0.8]:
            draft.drop_fact(fact)
            draft.set_fact(fact, {"path": paths[0], "unit": "m2"} if fact == "area" else paths[0])
        elif fact == "price" and not any(
            abs(x - value) < 1 for x in found.trial.prices for value, _ in shown
        ):
            draft.drop_fact(fact)
            draft.set_fact(fact, None, "no value in the records is the price that their cards show.")
    read_now = try_draft(draft, Sample(found.call.url, found.call.reply)).facts
    for fact in ("currency", "period") if "price" in draft.facts else ():
        stated = {getattr(card.facts, fact) for card, _ in pairs} - {None}
        if len(stated) == 1 and not any(getattr(facts, fact) in stated for facts in read_now):
            draft.drop_fact(fact)
            draft.set_fact(fact, {"value": stated.pop()})


def _tried_again(found: Found) -> Found:
    """With a trial of the draft as it now stands."""
    trial = try_draft(found.draft, Sample(found.call.url, found.call.reply))
    trial.doubt_an_unknown_currency()
    return found._replace(trial=trial)
