"""A number of requests for each hour, day or month of a calendar."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal, cast

import msgspec

from collector.model.errors import OutOfTime
from collector.model.times import format_time

Period = Literal["hour", "day", "month"]

_QUOTA = re.compile(r"([0-9]{1,12}) ?/ ?(hour|day|month)")


class Quota(msgspec.Struct, frozen=True):
    """How many requests each period allows."""

    limit: int
    per: Period
    zone: tzinfo = UTC

    def __str__(self) -> str:
        return f"{self.limit}/{self.per}"

    def period_around(self, moment: datetime) -> tuple[datetime, datetime]:
        """Its start, and the start of the next."""
        local = moment.astimezone(self.zone)
        if self.per == "hour":
            start = moment - timedelta(
                minutes=local.minute, seconds=local.second, microseconds=local.microsecond
            )
            return start, start + timedelta(hours=1)
        start = local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        if self.per == "day":
            end = start + timedelta(days=1)
        else:
            start = start.replace(day=1)
            end = (start + timedelta(days=31)).replace(day=1)
        return start.astimezone(UTC), end.astimezone(UTC)


class Balance(msgspec.Struct, frozen=True):
    """What is left of a quota in the present period."""

    quota: Quota
    left: int
    renews_at: datetime


class QuotaSpent(OutOfTime):
    """A request was not sent, since its quota is spent. As at the deadline, the pass goes on later."""

    def __init__(self, balance: Balance) -> None:
        super().__init__(f"its quota of {balance.quota} is spent until {format_time(balance.renews_at)}")
        self.balance = balance


def parse_quota(text: str, zone: tzinfo = UTC) -> Quota:
    found = _QUOTA.fullmatch(text.strip().lower())
    if not (found and int(found[1])):
        raise ValueError('write a whole number of requests from 1, as "50/month", "100/day" or "10/hour"')
    return Quota(int(found[1]), cast(Period, found[2]), zone)
