"""A schedule by the clock and calendar of a time zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice, pairwise

import msgspec

from collector.model.times import both_rounds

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
        from cronsim import CronSim

        # The library takes SUN for day 0 alone, and so would refuse SAT-SUN.
        expression = re.sub(r"(?i)(?<!sun)-sun\b", "-7", self.expression)
        return CronSim(expression, reading.replace(tzinfo=None))

    def after(self, moment: datetime) -> datetime:
        """Its first time after `moment`.

        The library is given no zone, since it goes astray where the clocks change by half an hour.
        """
        local = moment.astimezone(self.zone)
        first, second = both_rounds(local, self.zone)
        later: list[datetime] = []
        # In an hour that is repeated, an earlier reading may be yet to come again.
        for reading in self.readings_after(local - (second - first)):
            instants = self._instants_of(reading)
            later += [instant for instant in instants if instant > moment]
            if instants and instants[0] > moment:
                break
        return min(later)

    def shortest_gap(self, near: datetime) -> timedelta:
        readings = islice(self.readings_after(near.astimezone(self.zone)), _TIMES_SAMPLED)
        return min((later - earlier for earlier, later in pairwise(readings)), default=timedelta(days=365))

    def _instants_of(self, reading: datetime) -> list[datetime]:
        is_fixed = not any(field.startswith("*") for field in self.expression.split()[:2])
        first, second = both_rounds(reading, self.zone)
        if first > second:  # the clocks skip it
            return self._instants_of(reading + timedelta(minutes=1)) if is_fixed else []
        return [first] if is_fixed else [first, second]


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
