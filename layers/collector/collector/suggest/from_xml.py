"""Drafts a source for XML: a feed, a sitemap, a known listing format, or the element that repeats."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from collector.connectors.feed import ITEM_PATHS, FeedConnector
from collector.connectors.sitemap import ENTRY_PATHS
from collector.formats.rows import id_of
from collector.formats.xml_stream import ANY_NAME, Record, Splitter
from collector.formats.xml_tree import parse_tree, tree_of, unmasked
from collector.model.errors import SourceError
from collector.model.text import count
from collector.suggest.columns import Flat, has_an_id
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.records import describe_key_facts, describe_records, spread, tells_apart
from collector.suggest.sample import Sample

Path = tuple[str, ...]


class _Format(NamedTuple):
    """A known format of listing feeds."""

    name: str
    # The first that tells the sample's records apart is used.
    ids: tuple[list[str], ...] = ()
    date_order: str | None = None


# By the last two elements of a record's path.
_KNOWN_FORMATS: dict[Path, _Format] = {
    ("trovit", "ad"): _Format("Trovit", date_order="day_first"),
    # A unit's id is unique only within its property.
    ("Property", "ILS_Unit"): _Format(
        "MITS", (["../@IDValue", "@IDValue"], ["../PropertyID/Identification/@IDValue", "@IDValue"])
    ),
    ("anbieter", "immobilie"): _Format("OpenImmo", (["verwaltung_techn/openimmo_obid"],)),
}
_LISTING_NAMES = {"property", "listing", "ad", "item", "offer", "record", "row", "unit", "rental", "object"}
_PART_NAMES = ("image", "photo", "picture", "amenit", "feature", "media", "file", "room")
_DEEPEST = 5
_NO_MATCH = "every page will be fetched. To keep to listings, add a pattern, as match = '/rent/'."


def draft_xml(sample: Sample, root: str) -> Draft:
    if root in {path[0] for path in ITEM_PATHS} and (items := _records(sample, ITEM_PATHS)):
        draft = Draft("feed", f"{count(len(items), 'item')} in a feed")
        _describe_feed_ids(draft, items)
        _describe_facts(draft, items, sample)
        return draft
    if root in {path[0] for path in ENTRY_PATHS} and (entries := _records(sample, ENTRY_PATHS)):
        return draft_sitemap(len(entries), "page" if root == "urlset" else "sitemap", sample)
    path, rivals = _record_path(sample, root)
    known = _KNOWN_FORMATS.get(path[-2:], _Format("XML"))
    elements = [record for record in _records(sample, [path]) if not record.damage]
    if path[-1] == ANY_NAME:
        elements = [record for record in elements if len(tree := tree_of(record)) or tree.attrib]
    records = [_flatten_record(record) for record in elements]
    draft = Draft("xml", f"{sample.count(len(records), 'record')} in {known.name}")
    doubt = f"beside them, and left out, are: {', '.join(rivals)}. Add a source for each." if rivals else None
    draft.set("records", "/" + "/".join(path), doubt)
    draft.set("id", next((id_of(parts) for parts in known.ids if tells_apart(parts, records)), None))
    draft.set("date_order", known.date_order)
    describe_records(draft, records, is_whole=sample.is_whole)
    _describe_facts(draft, elements, sample)
    return draft


def draft_sitemap(entries: int, noun: str, sample: Sample) -> Draft:
    draft = Draft("sitemap", f"a sitemap of {count(entries, noun)}", {"facts": {}}, {"match": _NO_MATCH})
    draft.set("country", next(iter(sample.evidence.countries), None))
    return draft


def _describe_feed_ids(draft: Draft, items: list[Record]) -> None:
    parser = FeedConnector(url="https://feed.example").parser
    rows = [parser.row(item, tree_of(item)) for item in items]
    ids, links = {str(row.id) for row in rows}, {row.link for row in rows}
    if len(ids) < len(links) and None not in links:
        draft.set("id", "link", "items with different links share a guid, so the link is the id.")


def _describe_facts(draft: Draft, records: list[Record], sample: Sample) -> None:
    describe_key_facts(draft, [leaves_in(tree_of(record)) for record in spread(records)], sample.evidence)


def root_of(sample: Sample) -> str | None:
    splitter = Splitter([("",)])
    with suppress(SourceError):
        next(splitter.records([sample.utf8[:100_000]]), None)
    return splitter.root


def _records(sample: Sample, paths: list[Any]) -> list[Record]:
    records: list[Record] = []
    try:
        records.extend(Splitter(paths).records([sample.utf8]))
    except SourceError as error:
        if sample.is_whole:
            raise NothingFound(str(error)) from None
    return records


def _record_path(sample: Sample, root: str) -> tuple[Path, list[str]]:
    """The path of the records, and the paths of the elements beside them that look like records too."""
    groups: dict[Path, list[Element]] = defaultdict(list)
    # Whether damage is only in a record shows once the records are cut out.
    for path, element in _elements(parse_tree(sample.utf8, up_to_damage=True), (root,)):
        groups[path].append(element)
    if known := next((path for path in groups if path[-2:] in _KNOWN_FORMATS), None):
        return known, []
    groups |= _of_several_names(groups)
    scores = {path: _score(path, elements) for path, elements in groups.items()}
    best = max(scores, key=lambda path: (scores[path], -len(path)), default=None)
    if best is None or not scores[best]:
        raise NothingFound(f"no element under <{root}> repeats, or is named like a listing")
    if (*best[:-1], ANY_NAME) in groups:
        return (*best[:-1], ANY_NAME), []
    # Neither a wrapper of the records nor a part of them, and no deeper than they are.
    beside = [
        path
        for path in groups
        if len(path) <= len(best) and path != best[: len(path)] and ANY_NAME not in path
    ]
    rivals = [
        path
        for path in beside
        if (path[:-1] == best[:-1] or len(groups[path]) > 1)
        and has_an_id([_flatten(e) for e in groups[path][:50]])
    ]
    return best, ["/" + "/".join(path) for path in rivals]


def _of_several_names(groups: dict[Path, list[Element]]) -> dict[Path, list[Element]]:
    """Groups the children of a parent that are alike but for their names, as <house> and <flat> are."""
    by_parent: dict[Path, list[list[Element]]] = defaultdict(list)
    for path, elements in groups.items():
        by_parent[path[:-1]].append(elements)
    mixed = {}
    for parent, kinds in by_parent.items():
        fields = [set().union(*map(_flatten, elements[:50])) for elements in kinds]
        every = [element for elements in kinds for element in elements]
        are_alike = len(kinds) > 1 and len(set.intersection(*fields)) * 2 > max(map(len, fields))
        if are_alike and has_an_id([_flatten(element) for elements in kinds for element in elements[:50]]):
            mixed[*parent, ANY_NAME] = every
    return mixed


def _elements(parent: Element, path: Path) -> Iterator[tuple[Path, Element]]:
    for child in parent:
        if len(child) or len(child.attrib) > 1 or (*path[-1:], child.tag) in _KNOWN_FORMATS:
            yield (*path, child.tag), child
            if len(path) < _DEEPEST:
                yield from _elements(child, (*path, child.tag))


def _score(path: Path, elements: list[Element]) -> float:
    """How likely they are the records: by how much of the document they hold, their number, name and ids."""
    name = path[-1].lower()
    is_named = name in _LISTING_NAMES
    if len(elements) == 1 and not is_named:
        return 0
    size = sum(1 + len(part.attrib) for element in elements for part in element.iter())
    fit = 4 if is_named else 0.1 if any(word in name for word in _PART_NAMES) else 1
    return float(
        size * len(elements) ** 0.2 * fit * (3 if has_an_id([_flatten(e) for e in elements[:200]]) else 1)
    )


def _flatten_record(record: Record) -> Flat:
    above = record.ancestors[-1].values if len(record.ancestors) > 1 else {}
    return _flatten(parse_tree(record.raw)) | {f"../{path}": value for path, value in above.items()}


def _flatten(element: Element, prefix: str = "", levels: int = 2) -> Flat:
    flat: Flat = {
        f"{prefix}@{name}": unmasked(value) for name, value in element.attrib.items() if value.strip()
    }
    tags = [child.tag for child in element]
    for child in element if levels else ():
        if tags.count(child.tag) == 1:
            if not len(child) and (text := unmasked(child.text or "").strip()):
                flat[prefix + child.tag] = text
            flat |= _flatten(child, f"{prefix}{child.tag}/", levels - 1)
    return flat


def leaves_in(element: Element, prefix: str = "", levels: int = 4) -> Flat:
    """An element's texts by their paths, also deep down and in the first of several, where facts can lie."""
    flat = _flatten(element, prefix, levels=0)
    for child in reversed(element) if levels else ():
        if not len(child) and (text := unmasked(child.text or "").strip()):
            flat[prefix + child.tag] = text
        flat |= leaves_in(child, f"{prefix}{child.tag}/", levels - 1)
    return dict(reversed(flat.items()))
