"""What `collector alerts` and the health check say of an alert: what was sent, waits or was given up."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from collector.alerts.channels.contract import BaseChannel
from collector.alerts.stored import Alert, enabled_alerts
from collector.model.followup import ALERTS, FollowUp
from collector.model.times import format_time
from collector.outbox.items import Item, ended_items, in_order, waiting_items
from collector.state.rows import follow_up_state
from collector.stores.protocols import Store

# Long enough for someone to notice. A channel that stays dead gives up more, and so raises it again.
ALARM_LASTS = timedelta(days=1)


class ChannelStanding:
    """One channel of one alert at one moment. Its messages are read only if they are asked for."""

    def __init__(self, store: Store, alert: Alert, follow_up: FollowUp, channel: BaseChannel) -> None:
        self._store, self._follow_up, self.alert, self.channel = store, follow_up, alert, channel
        self.state = follow_up_state(store.states, follow_up)

    @cached_property
    def ended(self) -> list[Item]:
        """Those that were lately sent or given up, in that order of time."""
        return sorted(in_order(ended_items(self._store, self._follow_up)), key=lambda x: x.ended_at or x.at)

    @cached_property
    def waiting(self) -> list[Item]:
        ended = {item.id for item in self.ended}
        return [x for x in in_order(waiting_items(self._store, self._follow_up)) if x.id not in ended]

    @property
    def next_try_at(self) -> datetime | None:
        return self.state.next_run_at if self.waiting and self.alert.is_enabled else None

    def raises_the_alarm(self, now: datetime) -> bool:
        last = self.state.given_up_at
        return self.alert.is_enabled and last is not None and abs(now - last) < ALARM_LASTS

    @property
    def last_error(self) -> str | None:
        """Why something waits, or else why the last was given up."""
        return next(filter(None, (item.error for item in (*self.waiting, *reversed(self.ended)))), None)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.channel.kind,
            "channel": self.channel.label,
            "sent": self.state.done,
            "waiting": len(self.waiting),
            "given_up": self.state.given_up,
            "next_try_at": self.next_try_at and format_time(self.next_try_at),
            "last_error": self.last_error,
        }

    def fates(self) -> Iterator[tuple[str, Item]]:
        yield from (("given_up" if item.error else "sent", item) for item in self.ended)
        yield from (("waiting", item) for item in self.waiting)


def standings_of(store: Store, alert: Alert) -> list[ChannelStanding]:
    return [ChannelStanding(store, alert, follow_up, channel) for follow_up, channel in alert.channels()]


def unjudged_events(store: Store, alert: Alert) -> list[Item]:
    """The events that the alert has yet to judge, each with what it waits for as its `error`."""
    return [
        replace(item, error=item.waits.get(alert.name, "it is judged in the next tick"))
        for item in in_order(waiting_items(store, ALERTS))
        if item.key and item.source_id in alert.source_ids and (alert.name in item.waits or not item.waits)
    ]


def alarming_channels(store: Store, now: datetime) -> list[ChannelStanding]:
    alerts = enabled_alerts(store.archive)
    return [x for alert in alerts for x in standings_of(store, alert) if x.raises_the_alarm(now)]
