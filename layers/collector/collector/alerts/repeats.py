"""Decides whether an alert has already sent an event's news, from another portal, search or advert."""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from collector.alerts.events import EventReader
from collector.alerts.memory import SentMemory, Told
from collector.alerts.prices import is_cheaper
from collector.collect.removals.links import FOR_AN_ALERT
from collector.facts.reader import Facts
from collector.matching.pairs import PRICE_TOLERANCE, Traits
from collector.model.followup import FollowUp
from collector.outbox.dispatcher import Turn
from collector.outbox.items import Item, ended_items, waiting_items
from collector.reading.history import VersionEvent
from collector.state.rows import state_of
from collector.stores.absences import entry_key, out_of_view

# For each reason, those of the messages that can stand for it.
_STOOD_FOR_BY = {
    "new": {"new", "relisted", "price_cut", "changed"},
    "relisted": {"new", "relisted", "price_cut"},
    "price_cut": {"new", "relisted", "price_cut"},
    "changed": {"changed"},
    "removed": {"removed"},
}
# Edits that are further apart are two edits.
_ONE_EDIT = timedelta(days=1)
# Events are filed by bands of price. It is part of the stored format.
_BAND = math.log(1.05)
_MOST_TWINS, _PATIENCE_WITH_A_TWIN = 50, timedelta(hours=2)
_WHETHER_IT_IS_A_REPOST = "it may be an advert that was sent before, and is posted again"


class Match(NamedTuple):
    """An event that an alert wants: its message, what that tells, and the event's own item."""

    message: Item
    event: VersionEvent
    item: Item


class _Known(NamedTuple):
    """An event as it is compared."""

    facts: Facts | None
    traits: Traits
    is_removed: bool


class _Undecided(Exception):
    """It is not known yet whether an earlier advert is still listed."""


def keys_to_file_under(told: Told, traits: Traits) -> list[str]:
    """Those by which later events find this one."""
    keys = [f"event {told.id}", *([twin_key] if (twin_key := traits.twin_key()) else [])]
    if told.covered_by:
        return [*keys, f"covered by {told.covered_by}"]
    return [*keys, *_keys_of(traits, tolerance=0)]


def _keys_of(traits: Traits, tolerance: float) -> list[str]:
    ends = (price * factor for price in traits.prices for factor in (1 - tolerance, 1 / (1 - tolerance)))
    bands = {int(math.log(price) // _BAND) for price in ends if price > 0}
    banded = (f"{key} {band}" for key in traits.likeness_keys() for band in bands)
    return [*traits.copy_keys(), *traits.narrow_keys(), *banded]


class RepeatFinder:
    """Finds the repeats in one batch, for all alerts, so that an earlier event's facts are computed once."""

    def __init__(self, turn: Turn, reader: EventReader) -> None:
        self._turn, self._reader, self._store = turn, reader, turn.runtime.store
        # By event id: the listing as it was then, and as it is now. None if it has been erased.
        self._known: dict[str, _Known | None] = {}
        self._latest: dict[str, _Known | None] = {}

    def news_among(self, matches: list[Match], memory: SentMemory) -> Iterator[tuple[Item, str | None]]:
        """The messages to send, and those that must wait, with why. The rest only go into the memory."""
        for message, event, _ in matches:
            self._known[message.id] = self._compared(event)
        for at, match in enumerate(matches):
            item = match.message
            traits, now = self._of([item])[item.id].traits, self._turn.runtime.clock()
            if not (told := next(iter(memory.under(f"event {item.id}")), None)):
                try:
                    cover = self._first_advert(match, memory) or self._cover(match, memory, matches[at:])
                except _Undecided:
                    yield item, _WHETHER_IT_IS_A_REPOST
                    continue
                told = Told(
                    item.id, item.source_id, item.key, item.version, item.reason, now, cover, item.facts_of
                )
            memory.add(told, keys_to_file_under(told, traits))  # a crash may have left it under only some
            if not (told.covered_by or told.is_passed_on):
                yield item, None

    def _first_advert(self, match: Match, memory: SentMemory) -> str | None:
        """The id of the event of an advert that this one is a repost of.

        Twins that are listed together are two.
        """
        item, ours = match.message, self._of([match.message])[match.message.id].traits
        if item.reason != "new" or not (key := ours.twin_key()):
            return None
        filed = memory.under(key)[:_MOST_TWINS]
        earlier = [told for told in filed if told.key != item.key and told.reason != "removed"]
        known, heads = self._of(earlier), self._as_they_are_now(earlier)
        latest = {told.key: told for told in reversed(earlier) if told.id in known and told.id in heads}
        twins = [
            told
            for told in latest.values()
            if ours.repeats(heads[told.id].traits) and not is_cheaper(match.event.facts, known[told.id].facts)
        ]
        hidden = out_of_view(self._store.entries, item.source_id).get(entry_key(told.key) for told in twins)
        listed = [x for x in twins if not heads[x.id].is_removed and entry_key(x.key) not in hidden]
        reposts = {told.key for told in earlier if told.covered_by in known}
        if len(listed) < sum(told.key not in reposts for told in twins):
            return twins[0].id
        if listed and self._may_be_gone(listed, match.item):
            raise _Undecided
        return None

    def _may_be_gone(self, listed: list[Told], item: Item) -> bool:
        """Whether to wait and ask their links, since the last poll did not show if they are still there."""
        state, now = state_of(self._store.states, item.source_id), self._turn.runtime.clock()
        if state.absences.swept or not state.absences.extent or item.time_tried(now) > _PATIENCE_WITH_A_TWIN:
            return False
        if state.lease_token or state.absences.suspects:
            return True
        links = FollowUp("links", item.source_id)
        asks = [
            Item(id=entry_key(x.key), source_id=x.source_id, key=x.key, at=now, reason=FOR_AN_ALERT)
            for x in listed
        ]
        if any(x.at >= item.at for x in ended_items(self._store, links).get(x.id for x in asks).values()):
            return False
        if not waiting_items(self._store, links).get(x.id for x in asks):
            self._turn.outbox.enqueue(links, asks)
        return True

    def _cover(self, match: Match, memory: SentMemory, rest: list[Match]) -> str | None:
        """The id of the likest event whose message stands for this one, and not rather for a neighbour."""
        item, event, _ = match
        ours, now = self._of([item])[item.id].traits, self._turn.runtime.clock()
        sent = {
            told.id: told
            for key in _keys_of(ours, PRICE_TOLERANCE)
            for told in memory.under(key)
            if told.source_id != item.source_id
            and told.reason in _STOOD_FOR_BY[item.reason]
            and (item.reason != "changed" or now - told.at <= _ONE_EDIT)
        }
        known = self._of(sorted(sent.values(), key=lambda told: (told.at, told.id), reverse=True))
        likeness = {told_id: _likeness(ours, other.traits) for told_id, other in known.items()}
        for told_id in sorted(known, key=lambda told_id: -likeness[told_id]):
            facts, theirs, _ = known[told_id]
            if (
                likeness[told_id]
                and _says_as_much(facts, event, item.reason)
                and not self._is_spent(item, ours, memory.under(f"covered by {told_id}"))
            ):
                rivals = self._of(
                    [x for x, *_ in rest if x.source_id == item.source_id and x.key != item.key]
                )
                if all(_likeness(x.traits, theirs) <= likeness[told_id] for x in rivals.values()):
                    return told_id
        return None

    def _is_spent(self, item: Item, ours: Traits, covered: list[Told]) -> bool:
        """A message stands for one event on each portal: not for a flat's twin, nor for its next cut."""
        others = [told for told in covered if told.id != item.id]  # a crash may have left it only here
        return any(told.source_id == item.source_id for told in others) or any(
            not ours.portals.isdisjoint(other.traits.portals) and not ours.is_copy_of(other.traits)
            for other in self._of(others).values()
        )

    def _of(self, names: list[Told] | list[Item]) -> dict[str, _Known]:
        """Those that are still stored, in the same order."""
        events = self._reader.read(unread := [name for name in names if name.id not in self._known])
        for name in unread:
            event = events.get(name.id)
            self._known[name.id] = event and self._compared(event)
        return {name.id: known for name in names if (known := self._known[name.id])}

    def _as_they_are_now(self, events: list[Told]) -> dict[str, _Known]:
        """The listings of those that are still stored, since an advert may be edited after it is sent."""
        for told, (head, _) in self._reader.look_up(x for x in events if x.id not in self._latest):
            self._latest[told.id] = self._compared(self._reader.event(head, head)) if head else None
        return {told.id: latest for told in events if (latest := self._latest[told.id])}

    def _compared(self, event: VersionEvent) -> _Known:
        return _Known(event.facts, Traits(self._reader.advert(event)), event.version.type == "removed")


def _likeness(one: Traits, other: Traits) -> float:
    return math.inf if one.is_copy_of(other) else one.likeness(other)


def _says_as_much(sent: Facts | None, event: VersionEvent, reason: str) -> bool:
    """A lower price than was sent is news, and so is a cut from the price that was sent."""
    if reason == "removed":
        return True
    return not is_cheaper(event.facts, sent) and (reason != "price_cut" or is_cheaper(sent, event.previous))
