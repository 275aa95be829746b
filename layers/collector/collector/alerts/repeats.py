"""Decides whether an alert has already sent an event's news, from another portal, search or advert."""

import math
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from collector.alerts.events import EventReader
from collector.alerts.memory import SentMemory, Told
from collector.alerts.prices import is_cheaper
from collector.engine.details.links import FOR_AN_ALERT
from collector.engine.outbox.dispatcher import Turn
from collector.engine.outbox.items import Item, ended_items, waiting_items
from collector.engine.outbox.routes import link_item
from collector.engine.state.lease import state_of
from collector.facts.matching import PRICE_TOLERANCE, Traits
from collector.facts.reader import Facts
from collector.model.followup import FollowUp
from collector.reading.history import Happening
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
# Events are filed by bands of price, so that a long street costs no more than a short one. Part of the
# format.
_BAND = math.log(1.05)
_MOST_TWINS, _PATIENCE_WITH_A_TWIN = 50, timedelta(hours=2)
_WHETHER_IT_IS_A_REPOST = "it may be an advert that was sent before, and is posted again"


class Match(NamedTuple):
    """An event that an alert wants: its message, what that tells, and the event's own item."""

    message: Item
    event: Happening
    item: Item


class _Known(NamedTuple):
    """An event as it is compared."""

    facts: Facts | None
    traits: Traits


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
    return [*traits.copy_keys(), *(f"{key} {band}" for key in traits.likeness_keys() for band in bands)]


class RepeatFinder:
    """For all alerts, so that the facts of an earlier event are computed once."""

    def __init__(self, turn: Turn, reader: EventReader) -> None:
        self._turn, self._reader, self._store = turn, reader, turn.runtime.store
        self._known: dict[str, _Known | None] = {}

    def news_among(self, matches: list[Match], memory: SentMemory) -> Iterator[tuple[Item, str | None]]:
        """The messages to send, and those that must wait, with why. The rest only go into the memory."""
        for message, event, _ in matches:
            self._known[message.id] = _Known(event.facts, Traits(self._reader.advert(event)))
        for at, (item, event, _) in enumerate(matches):
            traits, now = self._of([item])[item.id].traits, self._turn.runtime.clock()
            if not (told := memory.under(f"event {item.id}").get(item.source_id, {}).get(item.id)):
                try:
                    cover = self._first_advert(matches[at], memory) or self._cover(
                        item, event, memory, matches[at:]
                    )
                except _Undecided:
                    yield item, _WHETHER_IT_IS_A_REPOST
                    continue
                told = Told(
                    item.id, item.source_id, item.key, item.version, item.reason, now, cover, item.facts_of
                )
            memory.add(told, keys_to_file_under(told, traits))  # a crash may have left it under only some
            if not told.covered_by:
                yield item, None

    def _first_advert(self, match: Match, memory: SentMemory) -> str | None:
        """The id of the event of an advert that this one is a repost of.

        Twins that are listed together are two.
        """
        item, ours = match.message, self._of([match.message])[match.message.id].traits
        if item.reason != "new" or not (key := ours.twin_key()):
            return None
        filed = islice(reversed(memory.under(key).get(item.source_id, {}).values()), _MOST_TWINS)
        earlier = [told for told in filed if told.key != item.key and told.reason != "removed"]
        # As they are now, since an advert may have been edited after it was sent.
        heads = {
            told.key: head for told, (head, version) in self._reader.look_up(earlier) if head and version
        }
        known, latest = self._of(earlier), {told.key: told for told in reversed(earlier) if told.key in heads}
        twins = [
            told
            for told in latest.values()
            if ours.repeats(Traits(self._reader.advert(self._reader.event(heads[told.key], heads[told.key]))))
            and not is_cheaper(match.event.facts, known[told.id].facts)
        ]
        hidden = out_of_view(self._store.entries, item.source_id).get(entry_key(told.key) for told in twins)
        listed = [x for x in twins if heads[x.key].type != "removed" and entry_key(x.key) not in hidden]
        reposts = {told.key for told in earlier if told.covered_by in known}
        if len(listed) < sum(told.key not in reposts for told in twins):
            return twins[0].id
        if listed and self._may_be_gone(listed, match.item):
            raise _Undecided
        return None

    def _may_be_gone(self, listed: list[Told], item: Item) -> bool:
        """Whether to wait, since the last poll did not show if they are still there.

        Their links are then asked.
        """
        state, now = state_of(self._store.states, item.source_id), self._turn.runtime.clock()
        if state.swept or not state.extent or item.time_tried(now) > _PATIENCE_WITH_A_TWIN:
            return False
        if state.lease_token or state.suspects:
            return True
        links = FollowUp("links", item.source_id)
        asks = [replace(link_item(x.source_id, x.key, now), reason=FOR_AN_ALERT) for x in listed]
        if any(x.at >= item.at for x in ended_items(self._store, links).get(x.id for x in asks).values()):
            return False
        if not waiting_items(self._store, links).get(x.id for x in asks):
            self._turn.outbox.enqueue(links, asks)
        return True

    def _cover(self, item: Item, event: Happening, memory: SentMemory, rest: list[Match]) -> str | None:
        """The id of the likest event whose message stands for this one, and not rather for a neighbour."""
        ours, now = self._of([item])[item.id].traits, self._turn.runtime.clock()
        sent = {
            told.id: told
            for key in _keys_of(ours, PRICE_TOLERANCE)
            for source_id, events in memory.under(key).items()
            if source_id != item.source_id
            for told in events.values()
            if told.reason in _STOOD_FOR_BY[item.reason]
            and (item.reason != "changed" or now - told.at <= _ONE_EDIT)
        }
        known = self._of(sorted(sent.values(), key=lambda told: (told.at, told.id), reverse=True))
        likeness = {told_id: _likeness(ours, other.traits) for told_id, other in known.items()}
        for told_id in sorted(known, key=lambda told_id: -likeness[told_id]):
            facts, theirs = known[told_id]
            if likeness[told_id] and _says_as_much(facts, event, item.reason):
                rivals = [x for x, *_ in rest if x.source_id == item.source_id and x.key != item.key]
                is_anothers = any(
                    _likeness(x.traits, theirs) > likeness[told_id] for x in self._of(rivals).values()
                )
                if not (is_anothers or self._is_spent(item, ours, memory.under(f"covered by {told_id}"))):
                    return told_id
        return None

    def _is_spent(self, item: Item, ours: Traits, covered: dict[str, dict[str, Told]]) -> bool:
        """A message stands for one event on each portal: not for a flat's twin, nor for its next cut."""
        others = self._of([told for events in covered.values() for told in events.values()])
        return item.source_id in covered or any(
            not set(ours.portals).isdisjoint(other.traits.portals) and not ours.is_copy_of(other.traits)
            for other in others.values()
        )

    def _of(self, names: list[Told] | list[Item]) -> dict[str, _Known]:
        """Those that are still stored, in the same order."""
        events = self._reader.read(unread := [name for name in names if name.id not in self._known])
        for name in unread:
            event = events.get(name.id)
            self._known[name.id] = event and _Known(event.facts, Traits(self._reader.advert(event)))
        return {name.id: known for name in names if (known := self._known[name.id])}


def _likeness(one: Traits, other: Traits) -> float:
    return math.inf if one.is_copy_of(other) else one.likeness(other)


def _says_as_much(sent: Facts | None, event: Happening, reason: str) -> bool:
    """A lower price than was sent is news, and so is a cut from the price that was sent."""
    if reason == "removed":
        return True
    return not is_cheaper(event.facts, sent) and (reason != "price_cut" or is_cheaper(sent, event.previous))
