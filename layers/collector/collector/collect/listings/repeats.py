"""Chooses between records that share an id, which would otherwise alternate as the current version. Pure."""

import zlib
from array import array
from collections.abc import Collection, Iterable
from functools import cached_property

from collector.config.definition import Definition
from collector.model.page import Accepted, Page, timestamps

_REMEMBERED_IDS = 200_000
_Record = tuple[str, Accepted]


class _EarlierPage:
    """What is remembered of a page's records. It is in arrays, which take less room than objects."""

    def __init__(self, keys: Iterable[int], records: Collection[Accepted]) -> None:
        self._keys = array("q", keys)
        self._checksums, self._times = array("L", _checksums(records)), array("d", timestamps(records))

    def checksum_and_time(self, key: int) -> tuple[int, float]:
        place = self._places[key]
        return self._checksums[place], self._times[place]

    @cached_property
    def _places(self) -> dict[int, int]:
        """Made only for the few pages whose ids come again."""
        return {key: place for place, key in enumerate(self._keys)}


class Repeats:
    """One run's choice between records that share an id.

    If every pass reads the whole source the first wins, since an edit is seen next time. Where an
    incremental source's changes are tracked, the one that was updated last does.
    """

    def __init__(self, definition: Definition) -> None:
        self._facts, self._is_one_reply = definition.facts, definition.coverage.is_one_reply
        # Pages overlap, and rows slip from one to the next, with their counters moving all the while.
        self._last_page: Collection[str] = ()
        self._latest_wins = definition.rules.track_changes and definition.coverage.whole != "always"
        # By the hash of an id, the page of this run that had it.
        self._earlier: dict[int, _EarlierPage] = {}

    def choose(self, records: list[_Record], page: Page) -> tuple[dict[str, Accepted], list[_Record]]:
        """The records to store, and those that differ from an earlier one with their id."""
        chosen, rivals = dict(records), list[_Record]()
        if len(chosen) < len(records):
            chosen, rivals = self._choose_within_the_page(records)
        if page.offset == 0:  # the pass has gone back to its start
            self._earlier.clear()
        this_page = () if self._is_one_reply else set(chosen)
        if not self._earlier.keys().isdisjoint(map(hash, chosen)):
            rivals += self._leave_out_earlier(chosen)
        if not page.last and len(self._earlier) < _REMEMBERED_IDS:
            keys = list(map(hash, chosen))
            self._earlier |= dict.fromkeys(keys, _EarlierPage(keys, chosen.values()))
        self._last_page = this_page
        return chosen, rivals

    def _choose_within_the_page(self, records: list[_Record]) -> tuple[dict[str, Accepted], list[_Record]]:
        chosen: dict[str, Accepted] = {}
        rivals = []
        for item_id, record in records:
            if (first := chosen.setdefault(item_id, record)) is record:
                continue
            if self._latest_wins and _is_later(*timestamps([record, first])):
                chosen[item_id] = record
            elif self._differ(first, record):
                rivals.append((item_id, record))
        return chosen, rivals

    def _differ(self, one: Accepted, other: Accepted) -> bool:
        """Whether they are two listings. Portals show a promoted flat twice, in other markup."""
        if self._facts and one.media_type == "text/html":
            first, second = (self._facts.read(x.raw, x.media_type, x.fields, x.url) for x in (one, other))
            return (first.price, first.area, first.rooms) != (second.price, second.area, second.rooms)
        return one.raw != other.raw and one.updated == other.updated

    def _leave_out_earlier(self, chosen: dict[str, Accepted]) -> list[_Record]:
        """Returns those that differ from the earlier record, though no later time says that it was edited."""
        again, rivals = {x: record for x, record in chosen.items() if hash(x) in self._earlier}, []
        for item_id, checksum, time in zip(
            again, _checksums(again.values()), timestamps(again.values()), strict=True
        ):
            first_checksum, first_time = self._earlier[hash(item_id)].checksum_and_time(hash(item_id))
            if self._latest_wins and not _is_later(first_time, time):
                continue
            record = chosen.pop(item_id)
            if checksum != first_checksum and time == first_time and item_id not in self._last_page:
                rivals.append((item_id, record))
        return rivals


def _checksums(records: Iterable[Accepted]) -> list[int]:
    """Cards all count as alike, since their markup differs from place to place."""
    return [0 if x.media_type == "text/html" else zlib.crc32(x.raw) for x in records]


def _is_later(time: float, than: float) -> bool:
    return bool(time and than) and time > than
