"""A schedule by the clock and calendar of a time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice, pairwise

import msgspec

_EXAMPLE = 'For example, "*/15 8-19 * * MON-FRI" is each quarter of an hour in office hours'
_TIMES_SAMPLED = 8


class Cron(msgspec.Struct, frozen=True):
    """Five fields, as Debian's cron reads them.

    A fixed time that the clocks skip comes when they have changed, and one that they repeat comes once.
    """

    expression: str
    zone: tzinfo = UTC

    def readings_after(self, reading: datetime) -> Iterator[datetime]:
        """What the clock shows at each of its times, with no zone."""
        return self._times_after(reading.replace(tzinfo=None))

    def after(self, moment: datetime) -> datetime:
        """Its first time after `moment`."""
        times = (time.astimezone(UTC) for time in self._times_after(moment.astimezone(self.zone)))
        # In an hour that is repeated, the library may give a fixed time's first round, which is past.
        return next(time for time in times if time > moment)

    def shortest_gap(self, near: datetime) -> timedelta:
        readings = islice(self.readings_after(near.astimezone(self.zone)), _TIMES_SAMPLED)
        return min((later - earlier for earlier, later in pairwise(readings)), default=timedelta(days=365))

    def _times_after(self, start: datetime) -> Iterator[datetime]:
        from cronsim import CronSim

        # The library takes SUN for day 0 alone, and so would refuse SAT-SUN.
        return CronSim(re.sub(r"(?i)(?<!sun)-sun\b", "-7", self.expression), start)


# When a source runs: at a period, or by the clock.
Cadence = timedelta | Cron


def checked_cron(expression: str) -> str:
    """Returns a sound expression. The ValueError says how to mend it."""
    from cronsim import CronSimError

    if len(fields := expression.split()) != 5:
        raise ValueError(f"needs five fields: minute, hour, day, month and weekday. {_EXAMPLE}")
    try:
        next(Cron(expression).readings_after(datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}. {_EXAMPLE}") from None
    except StopIteration:
        raise ValueError("no date ever fits it") from None
    return " ".join(fields)
