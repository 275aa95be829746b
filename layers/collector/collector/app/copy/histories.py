"""Compares one source's listings in two stores, and gives the target the versions that it lacks.

Two stores hold one history if either could have come from the other by copying and purging. An event's id
is random, so stores that both have an event got it from the same write.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, groupby
from operator import itemgetter

from collector.app.copy.parallel import Workers
from collector.model.errors import StoreError
from collector.model.listing import Listing, item_key
from collector.stores.protocols import Arrival, Listings

_BATCH_VERSIONS, _BATCH_BYTES = 200, 2**23


@dataclass
class Extent:
    """How far some versions go in their source's history."""

    count: int = 0
    epoch: int = -1
    at: datetime | None = None
    # The id of the listing with the latest of them.
    latest: str = ""

    def add(self, version: Listing) -> None:
        self.count, self.epoch = self.count + 1, max(self.epoch, version.epoch)
        if self.at is None or version.at > self.at:
            self.at, self.latest = version.at, version.source_item_id

    def is_beyond(self, other: "Extent") -> bool:
        """Whether it goes further than the other, in time or in epoch.

        Either counts, since a clock can be wrong, and mending a damaged state starts the epochs again.
        """
        return self.at is not None and (other.at is None or self.epoch > other.epoch or self.at > other.at)


@dataclass
class Comparison:
    """How the two stores' listings differ. A listing counts by its last version in each group."""

    shared: Extent = field(default_factory=Extent)
    only_in_origin: Extent = field(default_factory=Extent)
    only_in_target: Extent = field(default_factory=Extent)
    # The id of a listing of which each store has a version that the other lacks.
    clash: str | None = None

    # What one store alone has from before their last shared event, the other has purged or not yet copied.
    @property
    def origin_went_on(self) -> bool:
        return self.only_in_origin.is_beyond(self.shared)

    @property
    def target_went_on(self) -> bool:
        return self.only_in_target.is_beyond(self.shared)

    @property
    def is_forked(self) -> bool:
        return self.clash is not None or (self.origin_went_on and self.target_went_on)


class Histories:
    """One source's listings in the origin and in the target. Its methods raise OutOfTime."""

    def __init__(self, origin: Listings, target: Listings, source_id: str, workers: Workers) -> None:
        self._origin, self._target, self._source_id = origin, target, source_id
        self._deadline, self._progress = workers.deadline, workers.progress

    def compare(self) -> Comparison:
        """Finds how the two stores' listings differ, and writes nothing."""
        comparison = Comparison()
        if not self._target.has_any(self._source_id):  # one listing then tells all that matters
            if first := next(self._origin.scan(self._source_id), None):
                comparison.only_in_origin.add(first)
            return comparison
        for original, copy in self._pairs():
            self._progress.add(listings=1)
            if original and copy:
                if not self._is_one_history(original, copy):
                    comparison.clash = original.source_item_id
                    break
                comparison.shared.add(min(original, copy, key=_number))
            if original and _number(original) > _number(copy):
                comparison.only_in_origin.add(original)
            if copy and _number(copy) > _number(original):
                comparison.only_in_target.add(copy)
        return comparison

    def fill(self, last_epoch: float = math.inf) -> int:
        """Gives the target the versions that it lacks, as far as `last_epoch`, and returns how many.

        It can be stopped after any write.
        """
        batch: list[Arrival] = []
        written = versions = size = 0
        for arrival in self._arrivals(last_epoch):
            batch.append(arrival)
            versions, size = versions + len(arrival.versions), size + sum(map(_size, arrival.versions))
            # A part of a long history is full by itself, so the next part never shares its batch.
            if _is_full(versions, size):
                written += self._write(batch)
                batch, versions, size = [], 0, 0
        return written + self._write(batch)

    def _pairs(self) -> Iterator[tuple[Listing | None, Listing | None]]:
        """Each listing's head in the origin and in the target, if it has one there."""

        def keyed(side: str, listings: Listings) -> Iterator[tuple[str, str, Listing]]:
            return ((item_key(head.source_item_id), side, head) for head in listings.scan(self._source_id))

        both = heapq.merge(keyed("original", self._origin), keyed("copy", self._target), key=itemgetter(0))
        for _, group in groupby(both, itemgetter(0)):
            self._deadline.check()
            heads = {side: head for _, side, head in group}
            yield heads.get("original"), heads.get("copy")

    def _is_one_history(self, original: Listing, copy: Listing) -> bool:
        """Whether the shorter history is the start of the longer."""
        if original.version >= copy.version:
            return _has_event(self._origin, original, copy)
        return _has_event(self._target, copy, original)

    def _arrivals(self, last_epoch: float) -> Iterator[Arrival]:
        """The versions that the target lacks. A long history comes in several parts."""
        for original, copy in self._pairs():
            if original is None or original.epoch > last_epoch:
                continue
            self._progress.add(listings=1)
            if copy and not self._is_one_history(original, copy):
                raise self._overtaken()
            if original.version <= _number(copy):
                continue
            part: list[Listing] = []
            size = 0
            for version in chain(self._origin.history(original, _number(copy) + 1), [original]):
                part.append(version)
                size += _size(version)
                if version is original or _is_full(len(part), size):
                    yield Arrival(copy, part)
                    copy, part, size = version, [], 0

    def _write(self, batch: list[Arrival]) -> int:
        if batch and self._target.adopt(batch, self._deadline) < len(batch):
            self._deadline.check()
            raise self._overtaken()
        versions = sum(len(arrival.versions) for arrival in batch)
        self._progress.add(versions=versions)
        return versions

    def _overtaken(self) -> StoreError:
        return StoreError(f"something else changed the listings of {self._source_id} while they were copied")


def _has_event(listings: Listings, head: Listing, version: Listing) -> bool:
    return next(listings.history(head, version.version), head).event_id == version.event_id


def _number(head: Listing | None) -> int:
    return head.version if head else 0


def _size(version: Listing) -> int:
    return len(version.raw) + len(version.fields or b"") + len(version.diff or b"")


def _is_full(versions: int, size: int) -> bool:
    return versions >= _BATCH_VERSIONS or size >= _BATCH_BYTES
