"""Which districts a date's cache has, by the same checks that the scrape and the builder make."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from collector.toastmasters.cache import Cache, Unusable


class Availability(NamedTuple):
    cached: list[str]
    missing: list[str]


def availability(cache: Cache, districts: Sequence[str] | None) -> Availability:
    """`districts` is None for all that the summary lists, or failing that all that were cached."""
    with suppress(Unusable):
        if districts is None and (summary := cache.summary()):
            districts = summary.districts
    found = Availability([], [])
    for district in districts or cache.districts:
        (found.cached if cache.has(district) else found.missing).append(district)
    return found
