"""Tells from the listings' times, or else from their ids, which way a source is sorted. Pure."""

import re
from collections.abc import Collection
from itertools import pairwise

from collector.collect.listings.prepare import PreparedPage
from collector.model.page import timestamps

_NUMBER = re.compile(r"\d{1,18}")
_Rank = tuple[float, int]
_STEPS_ENOUGH_TO_TELL = 200


class Order:
    """What one run's pages show of their order."""

    def __init__(self, *, is_said_to_be_newest_first: bool) -> None:
        self._is_said_to_be_newest_first = is_said_to_be_newest_first
        self._falls = self._rises = 0
        self._latest_known: _Rank | None = None

    def note(self, page: PreparedPage) -> None:
        if self._falls + self._rises < _STEPS_ENOUGH_TO_TELL:
            for one, following in pairwise(_rank(page, item_id) for item_id in page.accepted):
                self._falls += following < one
                self._rises += following > one

    def note_the_known(self, page: PreparedPage, known: Collection[str]) -> None:
        ranks = [self._latest_known, *(_rank(page, item_id) for item_id in known)]
        self._latest_known = max(filter(None, ranks), default=None)

    @property
    def descends(self) -> bool:
        return _prevail(self._falls, self._rises)

    @property
    def ascends(self) -> bool:
        return _prevail(self._rises, self._falls)

    @property
    def is_newest_first(self) -> bool:
        return self.descends or (self._is_said_to_be_newest_first and not self.ascends)

    def is_later_than_the_known(self, page: PreparedPage, item_id: str) -> bool:
        return self._latest_known is not None and _rank(page, item_id) > self._latest_known


def _prevail(steps: int, others: int) -> bool:
    """Promoted listings stand out of turn. A shuffled list passes this about once in a thousand times."""
    return steps >= 5 + 2 * others


def _rank(page: PreparedPage, item_id: str) -> _Rank:
    """It is higher for a later listing, since portals count their ids upwards."""
    (time,), numbers = timestamps([page.accepted[item_id]]), _NUMBER.findall(item_id)
    return time, int(max(reversed(numbers), key=len, default=0))
