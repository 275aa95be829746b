"""Works out whether a schedule asks for more requests than a quota or a host's rate allows. Pure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile

from collector.config.definition import Definition
from collector.http.urls import is_file_url
from collector.model.cron import Cadence, Cron
from collector.model.page import PAGES_OF_A_POLL
from collector.model.text import count

_LONGEST = {"hour": timedelta(hours=1), "day": timedelta(days=1), "month": timedelta(days=31)}
# How far a cron's times are followed, to meet its busiest period.
_HORIZON = {"hour": timedelta(days=8), "day": timedelta(days=32), "month": timedelta(days=63)}
# How many of year, month, day and hour name a period.
_PARTS = {"month": 2, "day": 3, "hour": 4}
# Shares of the time that are worth a warning.
_COSTLY_SHARE, _TIGHT_SHARE = 0.25, 0.9
_DOLLARS_A_BUSY_MONTH = 35


def quota_warning(name: str, sharers: Sequence[Definition], now: datetime) -> str | None:
    """A warning if the enabled sources that share a quota ask for more than it allows."""
    if (quota := sharers[0].settings.calendar_quota) is None:
        return None
    sharers = [each for each in sharers if not is_file_url(each.url or "")]
    polls = [_polls(each.settings.cadence, quota.per, now) for each in sharers]
    requests = sum(n * _pages(each) for n, each in zip(polls, sharers, strict=True))
    if any(each.policy.obeys_robots for each in sharers):  # it is read again after an hour
        requests += min(max(polls), _LONGEST[quota.per] // timedelta(hours=1))
    if requests <= quota.limit:
        return None
    article = "an" if quota.per == "hour" else "a"
    return (
        f"{name}: its schedule asks for {count(requests, 'request')} {article} {quota.per}, and its quota is "
        f"{quota}. Once that is spent, it waits for the next {quota.per}. Poll less often"
    )


def host_warnings(definitions: Iterable[Definition], now: datetime, *, pays_to_wait: bool) -> Iterator[str]:
    """A warning for each host of whose rate these enabled sources ask too much.

    A function that runs them in place `pays_to_wait` between requests.
    """
    by_host: dict[str, list[Definition]] = defaultdict(list)
    for definition in definitions:
        if host := definition.paced_host:
            by_host[host].append(definition)
    for host, sharers in by_host.items():
        share = round(sum(_share_of_the_time(each, now) for each in sharers), 3)
        who = f"{host}: at its rate, {count(len(sharers), 'source')} there would take {share:.0%} of the time"
        mend = "Poll less often, or set a higher rate if the site allows it"
        if share > 1:
            yield f"{who}, so they cannot be polled as often as they ask. {mend}"
        elif pays_to_wait and share >= _COSTLY_SHARE:
            yield (
                f"{who}, and keep the function busy waiting, for about ${share * _DOLLARS_A_BUSY_MONTH:.0f} "
                f"a month at 1 GB. {mend}. FanOut=sqs or a smaller MemoryMegabytes also costs less"
            )
        elif share >= _TIGHT_SHARE:
            yield f"{who}, which leaves no room for retries or further pages. {mend}"


def _share_of_the_time(definition: Definition, now: datetime) -> float:
    """How much of its host's rate a source uses, on its busiest day."""
    every = definition.settings.cadence
    if isinstance(every, Cron):
        every = _LONGEST["day"] / _polls(every, "day", now)
    return (definition.rate or timedelta(0)) * _pages(definition) / every


def _pages(definition: Definition) -> int:
    """How many requests a poll is taken to make: `max_pages`, or else the fewest that it can."""
    coverage = definition.coverage
    if coverage.is_one_reply or coverage.yields == "versions":
        return 1
    is_a_search = coverage.counts_pages and (coverage.is_newest_first or coverage.shows == "search")
    fewest = PAGES_OF_A_POLL if is_a_search and coverage.whole == "always" else 1
    return definition.settings.max_pages or fewest


@lru_cache(maxsize=64)
def _polls(every: Cadence, per: str, now: datetime) -> int:
    """How many polls the busiest hour, day or month has."""
    if not isinstance(every, Cron):
        return math.ceil(_LONGEST[per] / every)
    end = next(every.readings_after(now)) + _HORIZON[per]
    readings = takewhile(lambda reading: reading < end, every.readings_after(now))
    return max(Counter(reading.timetuple()[: _PARTS[per]] for reading in readings).values())
