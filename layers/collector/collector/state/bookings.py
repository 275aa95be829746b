"""Books time at a host in the store, so that its rate holds across ticks, schedulers and workers."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from collector.model.state import REQUEST_BOOKINGS, TASK_BOOKINGS, HostBooking
from collector.model.times import to_the_millisecond, utc_now
from collector.state.rows import read_row, update
from collector.stores.protocols import States

# A process that has a busy host to itself books ever longer stretches, and so seldom writes.
_SHORTEST_STRETCH, _LONGEST_STRETCH = timedelta(milliseconds=100), timedelta(seconds=4)


class StartRequest(NamedTuple):
    """A source's request for a start at its host."""

    source_id: str
    earliest: datetime
    gap: timedelta


class _TooLate(Exception):
    """The host is booked up."""


class HostBookings:
    """When each host is spoken for. A booking starts one gap after the last.

    Tasks are booked minutes ahead, and so apart from requests, or a task's second page would wait behind all
    the later tasks.
    """

    def __init__(self, states: States) -> None:
        self._states = states
        self._own: dict[str, tuple[datetime, datetime]] = {}

    def book_stretch(self, host: str, gap: float, earliest: float, latest: float) -> tuple[float, float]:
        """Books time for this process's requests, as `pacing.BookStretch` describes."""
        now, spacing = utc_now(), timedelta(seconds=gap)
        start = end = wanted_at = now + timedelta(seconds=earliest)

        def book(booking: HostBooking) -> HostBooking:
            nonlocal start, end
            booking = booking.in_the_present(now)
            start = _first_free(booking, wanted_at, spacing)
            length = max(_SHORTEST_STRETCH - spacing, timedelta(0))
            if (own := self._own.get(host)) and own[1] == booking.until:  # nobody has booked since
                start = wanted_at
                if wanted_at - own[1] < _LONGEST_STRETCH / 2:
                    length = min(max(2 * (own[1] - own[0]), spacing, length), _LONGEST_STRETCH)
            if (start - now).total_seconds() > latest:
                raise _TooLate
            end = to_the_millisecond(start + length)
            return replace(booking, until=end, booked_at=now)

        with suppress(_TooLate):
            update(self._states, read_row(self._states, HostBooking, REQUEST_BOOKINGS + host), book)
            self._own[host] = start, end
        return (start - now).total_seconds(), (end - now).total_seconds()

    def book_starts(
        self, host: str, requests: Sequence[StartRequest], now: datetime, latest: datetime
    ) -> list[datetime | None]:
        """Books a task's start for each request, as far as `latest`. None where an earlier one will do."""
        starts: list[datetime | None] = []

        def book(booking: HostBooking) -> HostBooking:
            last_starts, last_gap = dict[str, datetime](), timedelta(0)
            starts.clear()
            booking = booking.in_the_present(now)
            for source_id, earliest, gap in requests:
                if source_id in last_starts and earliest <= last_starts[source_id]:
                    starts.append(None)
                elif (start := _first_free(booking, earliest, max(gap, last_gap))) <= latest:
                    starts.append(start)
                    booking = replace(booking, until=start, booked_at=now)
                    last_starts[source_id], last_gap = start, gap
                else:
                    break
            return booking

        update(self._states, read_row(self._states, HostBooking, TASK_BOOKINGS + host), book)
        return starts

    def give_back_starts(self, host: str, after: datetime, now: datetime) -> None:
        def give_back(booking: HostBooking) -> HostBooking:
            return replace(booking, until=min(after, booking.until or after), booked_at=now)

        update(self._states, read_row(self._states, HostBooking, TASK_BOOKINGS + host), give_back)


def _first_free(host: HostBooking, earliest: datetime, gap: timedelta) -> datetime:
    return max(earliest, host.until + gap) if host.until else earliest
