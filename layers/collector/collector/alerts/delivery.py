"""The follow-up work of one channel of one alert: sending what waits, and what a failure leads to."""

import json
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from collector.alerts.channels.contract import BaseChannel, SendError
from collector.alerts.channels.sending import send
from collector.alerts.events import EventReader
from collector.alerts.message import EventMessage, HealthMessage, Message
from collector.alerts.stored import Alert, stored_alerts
from collector.engine.followups.work import Work
from collector.engine.followups.worklist import Item
from collector.model.errors import OutOfTime
from collector.model.secrets import Secrets
from collector.reading.rows import event_of

MOST_WITHOUT_A_DIGEST = 10
GIVEN_UP_AFTER = timedelta(days=3)
# In between, each wait is as long as the message has been failing.
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=15), timedelta(hours=1)
# One failure may be its message's fault. So many in a row, or one that took so long, are the channel's.
_FAILURES_OF_A_CHANNEL, _SLOW_FAILURE_SECONDS = 2, 5.0
# After so many tries a message goes behind the others, which it must not keep from being tried.
_TRIES_IN_ITS_PLACE = 3
# A channel that asks for a short wait gets it within the tick.
_LONGEST_WAIT_SECONDS, _MOST_WAITS = 5.0, 2
# A send that the deadline cuts off may be made twice, so none is begun with less time.
_LEAST_SECONDS = 1.0
_LARGEST_DIGEST = 2000
_NO_ANSWER_IN_TIME = "the tick ended before the channel answered"


def deliver(work: Work) -> None:
    alert = stored_alerts(work.runtime.store.archive).get(work.name.partition("/")[0])
    channel = alert and {x.name: channel for x, channel in alert.channels()}.get(work.name)
    if not (alert and channel):
        work.drop(work.waiting)
    elif not alert.is_enabled:
        work.park()
    elif work.due:
        work.report.name = f"{alert.name} to {channel.label}"
        _Round(work, alert, channel).run()


class _Round:
    """One go at all that waits for a channel. When one message is due, the others are worth a try too."""

    def __init__(self, work: Work, alert: Alert, channel: BaseChannel) -> None:
        self._work, self._alert, self._channel, self._clock = work, alert, channel, work.runtime.clock
        self._reader = EventReader(work.runtime.store, work.deadline)
        self._secrets = Secrets(lambda name: work.deadline.call(lambda: work.runtime.look_up_secret(name)))
        self._free_at = 0.0
        # The ids of the items that have failed in this round.
        self._failed: set[str] = set()

    def run(self) -> None:
        work, failures = self._work, 0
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
                work.finish(items)
                failures = 0
        if self._failed and (untried := [item for item in work.waiting if item.id not in self._failed]):
            self._put_off(untried, work.report.error or "", were_tried=False)

    def _messages(self) -> Iterator[tuple[list[Item], Message]]:
        """Each is made just before it is sent, so that nothing goes out that has been purged."""
        waiting = self._work.waiting
        events = [item for item in waiting if item.key]
        # With those that this tick has sent, or a long pass could flood a few at a time.
        are_many = len(events) > 1 and len(events) + self._work.report.done > MOST_WITHOUT_A_DIGEST
        if self._channel.is_for_people and are_many:
            yield from self._one_by_one([item for item in waiting if not item.key])
            for start in range(0, len(events), _LARGEST_DIGEST):
                by_id = {item.id: item for item in events[start : start + _LARGEST_DIGEST]}
                for digest in self._channel.digests(self._event_messages(list(by_id.values()))):
                    yield [by_id[message.event["event_id"]] for message in digest.events], digest
        else:
            yield from self._one_by_one(waiting)

    def _one_by_one(self, items: list[Item]) -> Iterator[tuple[list[Item], Message]]:
        """In order, and nothing of a listing or a source's health before what came earlier."""
        queues: dict[tuple[str, str], list[Item]] = {}
        for item in items:
            queues.setdefault((item.source_id, item.key), []).append(item)
        for queue in sorted(
            queues.values(), key=lambda queue: max(queue[0].attempts, _TRIES_IN_ITS_PLACE - 1)
        ):
            for item in queue:
                if item.key:
                    yield from (([item], message) for message in self._event_messages([item]))
                else:
                    yield [item], HealthMessage(self._alert.name, json.loads(item.status), item.id)
                if item.id in self._failed:
                    break

    def _event_messages(self, items: list[Item]) -> list[EventMessage]:
        events = self._reader.read(items)
        if erased := [item for item in items if item.id not in events]:
            self._work.drop(erased)
        name = self._alert.name
        return [EventMessage(name, x.reason, event_of(*events[x.id])) for x in items if x.id in events]

    def _send(self, message: Message) -> None:
        work, waits = self._work, 0
        while True:
            work.deadline.sleep(max(0.0, self._free_at - time.monotonic()))
            work.check()
            if work.deadline.remaining() < min(_LEAST_SECONDS, work.budget.reserve / 4):
                raise OutOfTime
            try:
                self._send_once(message)
            except SendError as error:
                wait, waits = error.retry_after, waits + 1
                longest = min(_LONGEST_WAIT_SECONDS, work.budget.deadline.remaining())
                if not (error.retry and wait and wait <= longest and waits <= _MOST_WAITS):
                    raise
                self._free_at = time.monotonic() + wait
            else:
                return

    def _send_once(self, message: Message) -> None:
        allowed, deadline = self._alert.rule.allow_private, self._work.deadline
        try:
            send(
                self._channel,
                message,
                source_of=self._work.runtime.store.sources.get,
                secrets=self._secrets,
                deadline=deadline,
                allow_private=allowed,
            )
        except OutOfTime:  # a failure like any other, or a channel that hangs would be tried for ever
            raise SendError(_NO_ANSWER_IN_TIME) from None
        finally:
            self._free_at = time.monotonic() + self._channel.gap

    def _record(self, error: SendError, items: list[Item]) -> None:
        self._work.report.error = str(error)
        if error.retry:
            self._failed.update(item.id for item in items)
            self._put_off(items, str(error), were_tried=True)
        else:
            self._work.give_up(items, str(error))
        if error.retry_after:
            self._work.pause(self._clock() + timedelta(seconds=error.retry_after))

    def _put_off(self, items: list[Item], error: str, *, were_tried: bool) -> None:
        now = self._clock()
        if hopeless := [item for item in items if _time_failing(item, now) >= GIVEN_UP_AFTER]:
            self._work.give_up(hopeless, error)
        if rest := [item for item in items if _time_failing(item, now) < GIVEN_UP_AFTER]:
            wait = min(max(min(_time_failing(item, now) for item in rest), _FIRST_RETRY), _LONGEST_RETRY)
            self._work.retry(rest, error, now + wait, were_tried=were_tried)


def _time_failing(item: Item, now: datetime) -> timedelta:
    return now - (item.failing_since or now)
