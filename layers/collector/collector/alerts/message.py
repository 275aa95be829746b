"""What an alert sends, before a channel gives it a form. Each message's `id` is the same on a resend."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from collector.facts.reader import Facts
from collector.model.text import digest
from collector.model.times import format_time


@dataclass(frozen=True)
class EventMessage:
    """One event of one listing."""

    alert: str
    # The entry of the alert's `on` that the event met, or "test".
    reason: str
    # The event's line of `collector changes`.
    event: Mapping[str, Any]

    @property
    def id(self) -> str:
        return _message_id(self.alert, self.event["source_id"], self.event["event_id"])

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.event.get("facts") or {}


@dataclass(frozen=True)
class HealthMessage:
    """The news that a source has turned unhealthy, or has recovered."""

    alert: str
    # The source's item of `collector status --json`.
    source: Mapping[str, Any]
    # Any text that tells this turn from the source's others, such as the time when it was noticed.
    turn: str
    # Those of other sources whose health has turned too, which make it a digest.
    others: tuple[Mapping[str, Any], ...] = ()

    @property
    def id(self) -> str:
        return _message_id(self.alert, self.source["id"], "health", self.turn)


@dataclass(frozen=True)
class Digest:
    """Many events in one message, for people. A channel's `digests` makes those that fit its limits."""

    alert: str
    # All that this message stands for. Once it is sent, so are they.
    events: tuple[EventMessage, ...]
    # How many of them, at the end, it only counts.
    unlisted: int = 0
    part: int = 1
    parts: int = 1
    # How many more it stands for, which are too many to be worth reading.
    unread: int = 0

    @property
    def id(self) -> str:
        return _message_id(self.alert, "digest", *(event.id for event in self.events))

    @property
    def listed(self) -> tuple[EventMessage, ...]:
        return self.events[: len(self.events) - self.unlisted]


Message = EventMessage | HealthMessage | Digest


def sample_message(alert: str, now: datetime) -> EventMessage:
    """An invented flat, for `collector alerts --test`. Each has a new id, or a receiver would drop it."""
    facts = Facts(
        title="A sample flat from Collector",
        address="1 Example Street",
        city="Exampleton",
        price=950,
        currency="EUR",
        period="month",
        monthly_price=950,
        area=54,
        rooms=2,
    )
    event = {
        "event_id": uuid.uuid4().hex,
        "source_id": "sample",
        "source_item_id": "1",
        "type": "new",
        "version": 1,
        "at": format_time(now),
        "backfill": False,
        "url": "https://example.com/flats/1",
        "diff": {},
        "facts": facts.as_dict(),
    }
    return EventMessage(alert, "test", event)


def _message_id(*parts: str) -> str:
    return f"msg_{digest(*parts, length=32)}"
