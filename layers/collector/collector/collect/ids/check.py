"""Checks that an edited `id` gives the ids that listings are stored under, before anything is written."""

from collections.abc import Callable, Iterator
from itertools import islice, permutations

from collector.collect.listings.prepare import id_if_any
from collector.config.definition import Definition
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.links import Stripper
from collector.model.listing import Listing, item_key
from collector.model.page import Page
from collector.stores.protocols import Listings

_SAMPLE = 20
# Pages are held back meanwhile. The first may well have only listings that are really new.
_MOST_PAGES, _MOST_BYTES = 20, 20 * limits.MB


def has_moved_to_the_link(definition: Definition, listings: Listings) -> bool:
    """Whether an edited `id` is the link, and stored records have one. They then say which is whose."""
    options, reread = definition.source.options, definition.coverage.reread
    if not (reread and options.get("id") in (options.get("link", "link"), "link")):
        return False
    return any((row := reread(head.raw)) and id_if_any(row.id) for head in _sample_of(definition, listings))


def with_ids_checked(
    pages: Iterator[Page],
    definition: Definition,
    listings: Listings,
    deadline: Deadline,
    passed: Callable[[], None],
) -> Iterator[Page]:
    """The same pages, once the check has `passed`. Raises SourceError if the ids are others."""
    stored, buffered = _sample_of(definition, listings), list[Page]()
    is_same = _by_stored_records(definition, stored) if stored else True
    fetched = known = size = 0
    for page in pages if is_same is None else ():
        buffered.append(page)
        links = {item_id: each.url for each in page.candidates if (item_id := id_if_any(each.id))}
        keys = [item_key(item_id) for item_id in islice(links, 100)]
        heads = listings.heads(definition.source.id, keys, deadline) if keys else []
        # Those for which both paths always agreed say nothing of the rest.
        heads = [head for head in heads if not _by_stored_records(definition, [head])]
        # Small numbers are ids of something in any source, so a link must agree too.
        known += sum(_may_be_one(head.url, links[head.source_item_id]) for head in heads)
        fetched, size = fetched + len(keys), size + sum(len(str(each.raw)) for each in page.candidates)
        is_same = known * 2 >= min(fetched, len(stored)) if fetched else None
        if is_same or page.last or len(buffered) == _MOST_PAGES or size > _MOST_BYTES:
            break
    if is_same is False:
        raise SourceError(
            "id: it was edited, and no longer gives the ids that the listings are stored under, so each "
            "would be stored again. Put id back, give the source a new name, or erase them first "
            f"with: collector purge {definition.source.id}",
            kind="config",
        )
    if is_same:
        passed()
    yield from buffered
    yield from pages


def _sample_of(definition: Definition, listings: Listings) -> list[Listing]:
    return list(islice(listings.scan(definition.source.id), _SAMPLE))


def _by_stored_records(definition: Definition, stored: list[Listing]) -> bool | None:
    """None if the new path finds nothing in them, or something else, as after the source has moved its ids.

    Numbers that differ are refused outright, since fetched ones could match the stored ones by chance.
    """
    reread, strip = definition.coverage.reread, Stripper(definition.rules.strip).stored_id
    found = [(id_if_any(row.id), head) for head in stored if reread and (row := reread(head.raw))]
    agree = [strip(item_id) == strip(head.source_item_id) for item_id, head in found if item_id]
    is_elsewhere = not any(agree) and not any(head.source_item_id.isdigit() for head in stored)
    return None if not agree or is_elsewhere else all(agree)


def _may_be_one(link: str | None, other: str | None) -> bool:
    """By the end of the path, since a redesign may move the rest."""
    ends = {url.partition("?")[0].rstrip("/").rpartition("/")[2] for url in (link, other) if url}
    return any(one in other for one, other in permutations(ends, 2)) or len(ends) < 2
