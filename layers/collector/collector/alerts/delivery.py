"""The follow-up work of one channel of one alert: sending what waits, and what a failure leads to."""

import dataclasses
import json
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import cache

from msgspec.structs import replace

from collector.alerts.channels.contract import BaseChannel, SendError
from collector.alerts.channels.sending import send
from collector.alerts.events import EventReader
from collector.alerts.hidden import HiddenFlats
from collector.alerts.message import EventMessage, HealthMessage, Message
from collector.alerts.stored import Alert, stored_alerts
from collector.model.errors import OutOfTime
from collector.outbox.dispatcher import Turn
from collector.outbox.items import Item, ended_items
from collector.reading.rows import event_of

MOST_WITHOUT_A_DIGEST = 10
GIVEN_UP_AFTER = timedelta(days=3)
# One failure may be its message's fault. So many in a row, or one that took so long, are the channel's.
_FAILURES_OF_A_CHANNEL, _SLOW_FAILURE_SECONDS = 2, 5.0
# After so many tries a message goes behind the others, which it must not keep from being tried.
_TRIES_IN_ITS_PLACE = 3
# A channel that asks for a short wait gets it within the tick.
_LONGEST_WAIT_SECONDS, _MOST_WAITS = 5.0, 2
# A send that the deadline cuts off may be made twice, so none is begun with less time.
_LEAST_SECONDS = 1.0
# More than any channel's digests can list. The rest are only counted.
_MOST_READ_FOR_A_DIGEST = 500
# Sources fail one after another in an outage. After a few messages, the rest gather for a digest.
_FEWEST_SOURCES_IN_A_DIGEST, _HEALTH_MESSAGES_IN_A_ROW, _HEALTH_PAUSE = 3, 3, timedelta(minutes=30)
_NO_ANSWER_IN_TIME = "the tick ended before the channel answered"


def deliver(turn: Turn) -> None:
    alert = stored_alerts(turn.runtime.store.archive).get(turn.follow_up.name.partition("/")[0])
    channel = alert and {x.name: channel for x, channel in alert.channels()}.get(turn.follow_up.name)
    if not (alert and channel):
        turn.drop(turn.waiting)
    elif not alert.is_enabled:
        turn.park()
    elif turn.due:
        turn.report.name = f"{alert.name} to {channel.label}"
        _Round(turn, alert, channel).run()


class _Round:
    """Sends all that waits for a channel. When one message is due, the others are worth a try too."""

    def __init__(self, turn: Turn, alert: Alert, channel: BaseChannel) -> None:
        self._turn, self._alert, self._channel, self._clock = turn, alert, channel, turn.runtime.clock
        self._reader = EventReader(turn.runtime.store, turn.deadline)
        self._secrets = turn.runtime.secrets(turn.deadline)
        # No cached_property, whose lock in Python 3.11 would make every channel wait for this one's read.
        self._hidden = cache(lambda: HiddenFlats(turn.runtime.store, self._reader, turn.deadline))
        self._free_at = 0.0
        # The ids of the items that have failed in this round.
        self._failed: set[str] = set()
        self._held: set[str] = set()

    def run(self) -> None:
        turn, failures = self._turn, 0
        for items, message in self._messages():
            began = time.monotonic()
            try:
                self._send(message)
            except SendError as error:
                self._record(error, items)
                failures += error.retry
                is_slow = time.monotonic() - began >= _SLOW_FAILURE_SECONDS
                if error.retry_after or is_slow or failures >= _FAILURES_OF_A_CHANNEL:
                    break
            else:
                turn.finish(items)
                failures = 0
        left_out = self._failed | self._held
        if self._failed and (untried := [item for item in turn.waiting if item.id not in left_out]):
            self._put_off(untried, turn.report.error or "", were_tried=False)

    def _messages(self) -> Iterator[tuple[list[Item], Message]]:
        """Each is made just before it is sent, so that nothing goes out that has been purged or hidden."""
        waiting = self._turn.waiting
        if not self._channel.is_for_people:
            yield from self._one_by_one(waiting)
            return
        yield from self._of_health([item for item in waiting if not item.key])
        events = [item for item in waiting if item.key]
        # With those that this tick has sent, or a long pass could flood a few at a time.
        are_many = len(events) > 1 and len(events) + self._turn.report.done > MOST_WITHOUT_A_DIGEST
        yield from self._digests(events) if are_many else self._one_by_one(events)

    def _digests(self, items: list[Item]) -> Iterator[tuple[list[Item], Message]]:
        events = self._event_messages(items[:_MOST_READ_FOR_A_DIGEST])
        digests = self._channel.digests(events)
        if self._turn.report.done >= _MOST_READ_FOR_A_DIGEST:  # this tick has listed more than anyone reads
            digests = [dataclasses.replace(digest, parts=1) for digest in digests[:1]]
        left = {item.id: item for item in self._turn.waiting if item.key}
        for digest in digests:
            own = [left.pop(message.event["event_id"]) for message in digest.events]
            rest = list(left.values()) if digest.part == digest.parts else []
            yield own + rest, dataclasses.replace(digest, unread=len(rest))

    def _of_health(self, items: list[Item]) -> Iterator[tuple[list[Item], Message]]:
        latest = {item.source_id: item for item in items}
        if wait := self._pause_after_health(items):
            self._held = {item.id for item in items}
            self._turn.put_off(items, wait)
        elif len(latest) < _FEWEST_SOURCES_IN_A_DIGEST:
            yield from self._one_by_one(items)
        else:
            first, *others = (json.loads(item.status) for item in latest.values())
            yield items, HealthMessage(self._alert.name, first, items[-1].id, tuple(others))

    def _pause_after_health(self, items: list[Item]) -> timedelta | None:
        """How long to hold these notices, if several messages of the same kind have just been sent."""
        now, kinds = self._clock(), {item.is_unhealthy for item in items}
        ended = ended_items(self._turn.runtime.store, self._turn.follow_up).scan() if len(kinds) == 1 else ()
        times = {x.ended_at for _, x in ended if x.ended_at and not x.key and x.is_unhealthy in kinds}
        recent = [at for at in times if timedelta(0) <= now - at < _HEALTH_PAUSE]
        return max(recent) + _HEALTH_PAUSE - now if len(recent) >= _HEALTH_MESSAGES_IN_A_ROW else None

    def _one_by_one(self, items: list[Item]) -> Iterator[tuple[list[Item], Message]]:
        """In order, and nothing of a listing or a source's health before what came earlier."""
        queues: dict[tuple[str, str], list[Item]] = {}
        for item in items:
            queues.setdefault((item.source_id, item.key), []).append(item)
        for queue in sorted(
            queues.values(), key=lambda queue: max(queue[0].attempts, _TRIES_IN_ITS_PLACE - 1)
        ):
            for item in sorted(queue, key=lambda item: item.version):
                if item.key:
                    yield from (([item], message) for message in self._event_messages([item]))
                else:
                    yield [item], HealthMessage(self._alert.name, json.loads(item.status), item.id)
                if item.id in self._failed:
                    break

    def _event_messages(self, items: list[Item]) -> list[EventMessage]:
        events = {name: x for name, x in self._reader.read(items).items() if not self._hidden().include(x)}
        if unwanted := [item for item in items if item.id not in events]:
            self._turn.drop(unwanted)
        name = self._alert.name
        return [EventMessage(name, x.reason, event_of(*events[x.id])) for x in items if x.id in events]

    def _send(self, message: Message) -> None:
        turn, waits = self._turn, 0
        while True:
            turn.deadline.sleep(max(0.0, self._free_at - time.monotonic()))
            turn.check()
            if turn.deadline.remaining() < min(_LEAST_SECONDS, turn.budget.reserve / 4):
                raise OutOfTime
            try:
                self._send_once(message)
            except SendError as error:
                wait, waits = error.retry_after, waits + 1
                longest = min(_LONGEST_WAIT_SECONDS, turn.budget.deadline.remaining())
                if not (error.retry and wait and wait <= longest and waits <= _MOST_WAITS):
                    raise
                self._free_at = time.monotonic() + wait
            else:
                return

    def _send_once(self, message: Message) -> None:
        try:
            send(
                self._channel,
                message,
                source_of=self._turn.runtime.store.sources.get,
                secrets=self._secrets,
                deadline=self._turn.deadline,
                allow_private=self._alert.rule.allow_private,
            )
        except OutOfTime:  # a failure like any other, or a channel that hangs would be tried for ever
            raise SendError(_NO_ANSWER_IN_TIME) from None
        finally:
            self._free_at = time.monotonic() + self._channel.gap

    def _record(self, error: SendError, items: list[Item]) -> None:
        self._turn.report.error = str(error)
        if error.retry:
            self._failed.update(item.id for item in items)
            self._put_off(items, str(error), were_tried=True)
        else:
            self._turn.give_up(items, str(error))
        if error.retry_after:
            self._turn.pause(self._clock() + timedelta(seconds=error.retry_after))

    def _put_off(self, items: list[Item], error: str, *, were_tried: bool) -> None:
        now = self._clock()
        if hopeless := [item for item in items if item.time_tried(now) >= GIVEN_UP_AFTER]:
            self._turn.give_up(hopeless, error)
        if rest := [item for item in items if item.time_tried(now) < GIVEN_UP_AFTER]:
            wait = min(item.next_wait(now) for item in rest)
            self._turn.put_off(
                [replace(x, error=error, attempts=x.attempts + were_tried) for x in rest], wait
            )
