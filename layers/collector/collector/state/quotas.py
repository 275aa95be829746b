"""Counts requests against a quota in the store, so that it holds across runs, processes and crashes."""

import threading
from datetime import datetime

from collector.config.definition import Definition
from collector.http.hosts import Hosts
from collector.model.deadline import Deadline
from collector.model.quota import Balance, Quota, QuotaSpent
from collector.model.source import Source
from collector.model.state import QUOTA_COUNTS, QuotaCount
from collector.model.times import Clock
from collector.state.rows import read_row, update
from collector.stores.protocols import States


def count_id(source: Source) -> str:
    """The id of the row that counts a source's requests. All the sources of one table share it."""
    return QUOTA_COUNTS + source.table


def balance_of(quota: Quota, count: QuotaCount, now: datetime) -> Balance:
    """What is left of the quota. A count that cannot be read is taken to be spent."""
    left = 0 if count.damage else max(0, quota.limit - requests_in_the_period(quota, count, now))
    return Balance(quota, left, _period_of(quota, count, now)[1])


def requests_in_the_period(quota: Quota, count: QuotaCount, now: datetime) -> int:
    is_current = count.counted_at and count.counted_at >= _period_of(quota, count, now)[0]
    return count.requests if is_current else 0


def _period_of(quota: Quota, count: QuotaCount, now: datetime) -> tuple[datetime, datetime]:
    """The present one, which a clock that is a little behind does not take back."""
    return quota.period_around(max(now, count.in_the_present(now).counted_at or now))


def _with_requests(count: QuotaCount, requests: int, now: datetime) -> QuotaCount:
    """Sets the count. A clock that is a little behind does not reopen a period."""
    latest = max(now, count.counted_at or now)
    return QuotaCount(id=count.id, revision=count.revision, requests=requests, counted_at=latest)


class QuotaCounter:
    """One run's use of its source's quota. For a source with none, it does nothing.

    A request is counted before it is sent, so a crash can waste one but never hide one.
    """

    def __init__(
        self, states: States, definition: Definition, clock: Clock, hosts: Hosts, deadline: Deadline
    ) -> None:
        self._states, self._clock, self._hosts, self._deadline = states, clock, hosts, deadline
        self._quota, self._id = definition.settings.calendar_quota, count_id(definition.source)
        # Those that it has counted.
        self.requests = 0

    def check(self) -> None:
        """Raises QuotaSpent if no request is left."""
        if self._quota:
            self._left(self._quota, self._read(self._quota), self._clock())

    def count_request(self) -> None:
        """Raises QuotaSpent if the request may not be sent."""
        if (quota := self._quota) is None:
            return

        def one_more(count: QuotaCount) -> QuotaCount:
            now = self._clock()
            return _with_requests(count, quota.limit - self._left(quota, count, now) + 1, now)

        with self._deadline.holding(self._hosts.counting.setdefault(self._id, threading.Lock())):
            update(self._states, self._read(quota), one_more)
            self.requests += 1

    def _left(self, quota: Quota, count: QuotaCount, now: datetime) -> int:
        if not (balance := balance_of(quota, count, now)).left:
            raise QuotaSpent(balance)
        return balance.left

    def _read(self, quota: Quota) -> QuotaCount:
        """The stored count.

        One that is damaged, or dated by a clock that was ahead, is mended, or it would never renew.
        """
        count, now = read_row(self._states, QuotaCount, self._id), self._clock()

        def mended(count: QuotaCount) -> QuotaCount:
            if count.damage:
                return _with_requests(count, quota.limit, now)
            return count.in_the_present(now)

        return count if mended(count) == count else update(self._states, count, mended)
