"""Drafts a source for JSON: finds its list of records, also in the data that Next.js streams into a page."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from collector.connectors.feed import is_json_feed
from collector.formats.embedded_json import Flight
from collector.formats.json_document import parse_value
from collector.formats.json_paths import json_path, path_to
from collector.formats.suggested_cards import RECOMMENDED, SUGGESTED_PART
from collector.model import rawjson
from collector.model.text import count
from collector.model.words import Terms
from collector.suggest.columns import Evidence, Flat, has_an_id
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.records import describe_key_facts, describe_records, name_of, spread
from collector.suggest.sample import Sample
from collector.suggest.vocabulary import ANY_FACT, BOILERPLATE, FACT_NAMES

_LISTING_NAMES = re.compile(
    "data|listing|result|item|propert|rental|estate|offer|record|value|hit|feature|home|ad"
)
_OTHER_NAMES = re.compile("included|error|facet|filter|column|field|breadcrumb|menu|nav|link|image|photo")
_SIDE_LISTS = Terms("header, map, points, clusters, vendors, purposes, filter*, seo, translations")
# In a list of attributes, the keys that say which one an item is.
_LABEL_KEYS = ("key", "name", "code", "type", "id", "label")
_DEEPEST = 12
_MOST_JUDGED = 60
_MOST_COMPONENTS = 30


class RecordList(NamedTuple):
    """A list that may be the records, and how likely that is."""

    path: str
    records: list[Any]
    score: float
    # Those that its keys are named like.
    facts: set[str]

    @property
    def is_named_like_listings(self) -> bool:
        return _fit_of(self.path) > 1

    @property
    def is_peripheral(self) -> bool:
        """Whether it is part of a menu or a map, or is only suggested."""
        return any(
            terms.are_in(self.path) for terms in (BOILERPLATE, RECOMMENDED, SUGGESTED_PART, _SIDE_LISTS)
        )


def draft_json(sample: Sample) -> tuple[Draft, Any]:
    """The draft, and the reply for what it says of paging. JSON Lines has no such reply."""
    lines = [line for line in sample.utf8.splitlines()[: None if sample.is_whole else -1] if line.strip()]
    try:
        reply = parse_value(sample.utf8)
    except (ValueError, RecursionError) as error:
        records = [record for record in map(_object_or_none, lines) if record]
        if not (lines and _object_or_none(lines[0]) and len(records) > len(lines) / 2):
            if not sample.is_whole:
                raise NothingFound("the JSON is over the limit of 50 MB") from None
            raise NothingFound(f"it is not valid JSON ({error})") from None
        return _lines_draft(records, sample), None
    is_one_line = len(lines) == 1 and isinstance(reply, dict) and has_an_id([flatten(reply)])
    if is_one_line and sample.url.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return _lines_draft([reply], sample), None
    if is_json_feed(reply) and isinstance(reply.get("items"), list):
        draft = Draft("feed", f"{count(len(reply['items']), 'item')} in a JSON Feed")
        items = [leaves_of(item) for item in spread(reply["items"]) if isinstance(item, dict)]
        describe_key_facts(draft, items, sample.evidence)
        return draft, None
    lists = lists_in(reply)
    if not lists:
        keys = (
            f". Its top-level keys are: {', '.join(reply)[:200]}" if isinstance(reply, dict) and reply else ""
        )
        raise NothingFound(f"the JSON holds no list of records{keys}")
    return draft_list(lists, "JSON", sample.evidence), reply


def draft_list(lists: list[RecordList], what: str, evidence: Evidence) -> Draft:
    best, *others = lists
    draft = Draft("json", f"{count(len(best.records), 'record')} in {what}")
    rivals = [other.path for other in others if other.score > best.score / 2][:3]
    draft.set(
        "records", best.path or None, f"there are also lists at: {', '.join(rivals)}." if rivals else None
    )
    describe_records(draft, [flatten(record) for record in best.records], is_whole=True)
    describe_key_facts(draft, [leaves_of(record) for record in spread(best.records)], evidence)
    return draft


def _lines_draft(records: list[Any], sample: Sample) -> Draft:
    draft = Draft("json", f"{sample.count(len(records), 'record')} in JSON Lines")
    describe_records(draft, [flatten(record) for record in records], is_whole=sample.is_whole)
    describe_key_facts(draft, [leaves_of(record) for record in spread(records)], sample.evidence)
    return draft


def _object_or_none(line: bytes) -> dict[str, Any] | None:
    try:
        value = parse_value(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def flatten(record: Any) -> Flat:
    """A record's plain values by their paths, as far down as an id or a link may lie."""
    return leaves_of(record, levels=3, in_lists=False)


def leaves_of(value: Any, path: str = "", levels: int = 6, *, in_lists: bool = True) -> Flat:
    """A record's plain values by their paths, also deep down and in lists, where facts can lie."""
    if not isinstance(value, dict | list):
        is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
        return {path: value} if is_plain and str(value).strip() else {}
    flat: Flat = {}
    for inner, member in _members(value, path) if levels else ():
        if in_lists or not isinstance(member, list):
            flat |= leaves_of(member, inner, levels - 1, in_lists=in_lists)
    return flat | (_figures_in(value, path) if isinstance(value, list) and path else {})


def _figures_in(items: list[Any], path: str) -> Flat:
    """A list such as ["3 rooms", "75 m²"] as one value, since only its units say which item is which."""
    texts: dict[str, list[str]] = defaultdict(list)
    for item in items[:20]:
        for key, text in item.items() if isinstance(item, dict) else [(None, item)]:
            if isinstance(text, str) and len(text) < 40:
                texts[path if key is None else f"{path}[].{path_to(key)}"].append(text)
    return {path: found for path, found in texts.items() if len(found) > 1 and "|" not in path}


def _members(value: dict[str, Any] | list[Any], path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((f"{path}.{path_to(key)}".removeprefix("."), member) for key, member in value.items())
        return
    items = [item for item in value[:60] if isinstance(item, dict)]
    held = next((key for key in ("value", "values") if items and all(key in item for item in items)), None)
    label = next((key for key in _LABEL_KEYS if all(_is_a_label(item.get(key)) for item in items)), None)
    if held and label and path:  # as [{"name": "area", "value": 75}]
        yield from ((f"{path}[?{label} == '{item[label]}'] | [0].{held}", item[held]) for item in items)
    else:
        yield from ((f"{path}[{at}]", item) for at, item in enumerate(value[: 1 if path else None]))


def _is_a_label(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[\w ./-]{1,40}", value) is not None


def lists_in(reply: Any) -> list[RecordList]:
    """The lists in a reply that may be its records, the likeliest first."""
    # A site's state can hold thousands of lists. The listings are among the largest.
    largest = heapq.nlargest(_MOST_JUDGED, _collections(reply, "", 0), key=lambda each: _bulk(*each))
    found = [_judged(path, records) for path, records in largest]
    return sorted((each for each in found if each.score), key=lambda each: -each.score)


def _collections(value: Any, path: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if depth > _DEEPEST:
        return
    dot = f"{path}." if path else ""
    if isinstance(value, dict):
        members = list(value.values())
        if len(members) > 1 and _are_alike(members):  # records keyed by their ids
            yield f"{dot}*", members
            return
        yield from _entities(members, path)
        for key, member in value.items():
            yield from _collections(member, dot + path_to(key), depth + 1)
    elif isinstance(value, list):
        records = [item for item in value if isinstance(item, dict)]
        rows = [item for item in value if isinstance(item, list) and len(item) > 2]
        if records or len(rows) == len(value) > 0:
            yield path, records or rows
        # A short list may be only a wrapper: groups, pages, or the results of several queries.
        if len(records) < 50:
            for key in dict.fromkeys(key for record in records for key in record):
                yield from _inner_collections(records, key, f"{path}[]", depth)


def _inner_collections(
    records: list[dict[str, Any]], key: str, path: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    merged: dict[str, list[Any]] = {}
    for record in records:
        for inner, items in _collections(record.get(key), f"{path}.{path_to(key)}", depth + 2):
            merged.setdefault(inner, []).extend(items)
    yield from (
        (f"{inner}[]", items) for inner, items in merged.items() if "*" not in inner and "(" not in inner
    )


def _entities(members: list[Any], path: str) -> Iterator[tuple[str, list[Any]]]:
    """The objects of each type in a GraphQL client's cache, which keeps them all in one table."""
    by_type: dict[str, list[Any]] = {}
    for member in members:
        if isinstance(member, dict) and str(member.get("__typename", "")).isidentifier():
            by_type.setdefault(member["__typename"], []).append(member)
    for name, entities in by_type.items():
        if len(entities) > 1:
            yield f"values({path or '@'})[?__typename == '{name}']", entities


def _are_alike(members: list[Any]) -> bool:
    if not all(isinstance(member, dict) and len(member) > 1 for member in members):
        return False
    shared = set(members[0]).intersection(*members[1:50])
    return len(shared) * 3 >= len(members[0]) * 2 and has_an_id([flatten(member) for member in members[:20]])


def _bulk(path: str, records: list[Any]) -> float:
    return math.sqrt(len(records)) * max(5, len(records[0])) * _fit_of(path)


def _judged(path: str, records: list[Any]) -> RecordList:
    """Scores a list. The best has many wide records with ids and prices, and is named like listings."""
    sample = [flatten(record) for record in records[:50]]
    width = sum(map(len, sample)) / len(sample)
    names = {name_of(leaf)[0] for record in records[:3] for leaf in leaves_of(record)}
    telling = list(filter(ANY_FACT.are_in, names))
    facts = {fact for fact, terms in FACT_NAMES.items() if any(map(terms.are_in, telling))}
    score = math.sqrt(len(records)) * min(width, 20) * _fit_of(path) / (4 if "[]" in path else 1)
    if score:
        score *= 3 if has_an_id(sample) else 1
    if "price" in facts:  # the pins of a map have prices too, but little else
        score *= 5 * (1 + len(facts & {"title", "address", "image", "area", "rooms", "bedrooms"})) ** 1.5
    found = RecordList(path, records, score, facts)
    return found._replace(score=score / 10) if found.is_peripheral else found


def _fit_of(path: str) -> float:
    name = re.split(r"[.=]", path.lower())[-1]
    if name.startswith("error"):
        return 0
    if _OTHER_NAMES.search(name):
        return 0.2
    return 3 if _LISTING_NAMES.search(name) else 1


def flight_lists(flight: Flight) -> list[RecordList]:
    """The lists in Next.js data, the likeliest first. Each is one component's, or made of many cards'."""
    found: list[RecordList] = []
    by_name: dict[str, list[Any]] = defaultdict(list)
    holders = []
    for written in flight.properties():
        holders.append(holder := flight.resolved(written))
        for name, value in holder.items():
            by_name[name] += [value] if isinstance(value, dict) else []
    sized = ((rawjson.encode(holder), at) for at, holder in enumerate(holders))
    for text, _ in heapq.nlargest(_MOST_COMPONENTS, sized, key=lambda each: len(each[0])):
        found += (each for each in lists_in(parse_value(text)) if json_path(each.path).leading_keys)
    repeated = {name: values for name, values in by_name.items() if len(values) > 1}
    for name in heapq.nlargest(_MOST_COMPONENTS, repeated, key=lambda name: sum(map(len, repeated[name]))):
        cards = parse_value(rawjson.encode({name: repeated[name]}))
        found += (each for each in lists_in(cards) if each.path == path_to(name))
    return sorted(found, key=lambda each: -each.score)


def as_a_run_finds_it(flight: Flight, best: RecordList) -> tuple[RecordList, Any]:
    """The list joined with other components' of that name, less records of another kind, and its holder."""
    path = json_path(best.path)
    holder = parse_value(flight.document(path))
    every = [record for record in path.find(holder) or () if isinstance(record, dict)]
    own = [record for record in best.records if isinstance(record, dict)]
    shared = set.intersection(*map(set, own)) if own else set()
    alike = [record for record in every if len(shared & record.keys()) * 3 > len(shared) * 2]
    others = [record for record in every if len(shared & record.keys()) * 3 <= len(shared) * 2]
    if not (alike and others and path.keys):
        return best._replace(records=every or best.records), holder
    # By a key's presence, so that a listing is not lost when its value is null.
    telling = (key for key in own[0] if all(key in x for x in alike) and not any(key in x for x in others))
    key = next((key for key in telling if key.isidentifier()), None)
    written = f"{best.path}[?contains(keys(@), '{key}')]" if key else best.path
    return best._replace(path=written, records=alike), holder
