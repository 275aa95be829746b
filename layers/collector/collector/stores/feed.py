"""The change feed: turns a store's entries into the versions that they name.

A reader that comes back must start well before the time that it had reached, and drop the repeats, since a
version is dated before it is committed. It can leave out the entries that it has served before.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from collector.model.batches import batched
from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.stores.protocols import Listings, Written

# Small, since each listing may be 10 MB.
_BATCH = 20


class VersionStep(NamedTuple):
    """A version, and the one before it."""

    before: Listing | None
    version: Listing


def heads_since(listings: Listings, source_id: str, since: datetime, deadline: Deadline) -> Iterator[Listing]:
    """The heads that are dated at or after `since`, in order of key."""
    named = _heads_named(listings, source_id, listings.feed(source_id, since), deadline)
    return (head for head, _ in named if head.at >= since)


def steps_since(
    listings: Listings,
    source_id: str,
    since: datetime,
    deadline: Deadline,
    entries: Iterable[Written] | None = None,
) -> Iterator[VersionStep]:
    """The versions that are dated at or after `since`, in order of key and then of number.

    With `entries`, which are some of the feed's, only the listings that they name are read.
    """
    named = listings.feed(source_id, since) if entries is None else entries
    for head, first in _heads_named(listings, source_id, named, deadline):
        versions = _versions_from_before(listings, head, first, since)
        yield from (step for step in _paired(versions) if step.version.at >= since)


def steps_to(listings: Listings, head: Listing) -> Iterator[VersionStep]:
    """All of a listing's versions, oldest first."""
    return _paired(chain(listings.history(head), [head]))


def _heads_named(
    listings: Listings, source_id: str, entries: Iterable[Written], deadline: Deadline
) -> Iterator[tuple[Listing, int]]:
    """Each with the number of its oldest version that an entry names."""
    named = (
        (key, min((entry.superseded for entry in group if entry.superseded), default=None))
        for key, group in groupby(entries, attrgetter("key"))
    )
    for batch in map(dict, batched(named, _BATCH)):
        heads = {item_key(x.source_item_id): x for x in listings.heads(source_id, list(batch), deadline)}
        for key, first in batch.items():
            if head := heads.get(key):
                yield head, min(first or head.version, head.version)


def _versions_from_before(
    listings: Listings, head: Listing, first: int, since: datetime
) -> Iterator[Listing]:
    """Reaches back to one that is older than `since`, for the entries may lag and not name them all."""
    reach = 1
    while True:
        versions = chain(listings.history(head, max(first - reach, 1)), [head])
        oldest = next(versions)
        if first - reach <= 1 or oldest.at < since:
            return chain([oldest], versions)
        reach *= 4


def _paired(versions: Iterable[Listing]) -> Iterator[VersionStep]:
    before = None
    for version in versions:
        yield VersionStep(before, version)
        before = version
