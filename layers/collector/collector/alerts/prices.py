"""Compares two prices, and says whether one is a real cut. Pure."""

from collections.abc import Iterable

from collector.alerts.rule import price_of
from collector.facts.reader import Facts

LEAST_CUT = 0.01
# A price that is this many times another of the same flat is a placeholder, a typo or a sale's.
_UNREAL_RATIO = 4


def price_ratio(facts: Facts | None, to: Facts | None) -> float | None:
    """One price as a share of another. None unless both are known, real and comparable."""
    if not (facts and to and facts.price and to.price and price_of(facts) and price_of(to)):
        return None
    if facts.currency != to.currency and facts.currency and to.currency:
        return None
    ratio, most = facts.price / to.price, _UNREAL_RATIO
    if facts.period != to.period and facts.monthly_price and to.monthly_price:
        ratio = facts.monthly_price / to.monthly_price
    elif facts.period != to.period:  # one names none. It is the other's, unless that would halve the rent
        most = 2
    return ratio if 1 / most < ratio < most else None


def is_cheaper(facts: Facts | None, than: Facts | None) -> bool:
    """By enough to tell of. Less may be how two portals round one rent, or count a month's weeks."""
    ratio = price_ratio(facts, than)
    return ratio is not None and round(ratio, 6) <= 1 - LEAST_CUT


def cut_from(earlier: Iterable[tuple[Facts | None, Facts | None]]) -> int:
    """The number of the last version with a real price, if today's is below every real one. Otherwise 0.

    Each pair has the facts of an earlier version, oldest first, and today's as they compare with those.
    """
    last = 0
    for number, (then, now) in enumerate(earlier, start=1):
        if price_ratio(now, then) is not None:
            if not is_cheaper(now, then):
                return 0
            last = number
    return last
