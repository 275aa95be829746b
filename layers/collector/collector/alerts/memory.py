"""What an alert remembers having sent, so that it sends no event twice and no flat twice."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice

import msgspec

from collector.model.text import digest
from collector.model.times import CLOCK_SKEW, Clock
from collector.outbox.items import Item
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Entries

# A flat that is advertised again after so long is news again.
_REMEMBERED_FOR = timedelta(days=90)
# Only the latest under a key are read, so that very many flats which are alike cost no more than a few.
_MOST_UNDER_A_KEY = 100
# An entry's key has the microseconds that are left until then, so that the latest comes first.
_END_OF_TIME = 16**14 - 1


class Told(msgspec.Struct, frozen=True, omit_defaults=True):
    """An event that an alert has matched. It only names a version, whose facts are computed when needed."""

    id: str
    source_id: str
    key: str
    version: int
    reason: str
    at: datetime
    # The event whose message stood for this one too. None if this one was sent itself.
    covered_by: str | None = None
    facts_of: int = 0
    # Format 3 remembered an event only once its channels had it, and kept no record of most that they sent.
    is_passed_on: bool = False


class HealthChange(msgspec.Struct, frozen=True):
    """The last that an alert has said of a source's health."""

    id: str
    is_unhealthy: bool
    at: datetime


class SentMemory:
    """One alert's memory, in which events are filed under keys. It reads only the keys that it is asked for.

    It serves one batch of events. Only the holder of the alerts' lease saves it.
    """

    def __init__(self, entries: Entries, alert: str, clock: Clock) -> None:
        self._alert, self._clock = alert, clock
        self._events = Keyspace(entries, "sent", Told)
        self._health = Keyspace(entries, f"health/{alert}", HealthChange)
        self._stored: dict[str, list[Told]] = {}
        self._unsaved: dict[str, list[Told]] = defaultdict(list)
        self._unsaved_health: dict[str, HealthChange] = {}

    def under(self, key: str) -> list[Told]:
        """The latest events under a key, newest first."""
        if key not in self._stored:
            stored = islice(self._events.scan(self._prefix(key)), _MOST_UNDER_A_KEY)
            self._stored[key] = [told for _, told in stored if not self._is_forgotten(told)]
        return [*reversed(self._unsaved[key]), *self._stored[key]][:_MOST_UNDER_A_KEY]

    def add(self, told: Told, keys: Iterable[str]) -> None:
        for key in keys:
            self._unsaved[key].append(told)

    def note_health(self, item: Item) -> bool:
        """Says whether a notice of a source's health is news, and if so remembers it."""
        name = item.source_id
        last = (self._health.get([name]) | self._unsaved_health).get(name)
        if last and last.id == item.id:  # a crash may have come before the channels had it
            return True
        # A change that is far later than this one was dated by a clock that was ahead.
        is_stale = last is not None and item.at < last.at <= self._clock() + CLOCK_SKEW
        if is_stale or item.is_unhealthy == bool(last and last.is_unhealthy):
            return False
        self._unsaved_health[name] = HealthChange(item.id, item.is_unhealthy, item.at)
        return True

    def save(self) -> None:
        entries = {
            f"{self._prefix(key)}{_END_OF_TIME - round(1e6 * told.at.timestamp()):014x}{told.id}": told
            for key, events in self._unsaved.items()
            for told in events
        }
        self._events.put(entries)
        self._health.put(self._unsaved_health)
        if entries:
            self._events.thin_out(self._is_forgotten, len(entries))

    def _prefix(self, key: str) -> str:
        return f"{digest(self._alert, key, length=20)}/"

    def _is_forgotten(self, told: Told) -> bool:
        return self._clock() - told.at > _REMEMBERED_FOR
