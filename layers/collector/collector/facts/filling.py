"""Fills the facts that a record lacks with those of its detail page. Pure.

A card and its page often state different prices, such as the rent with and without bills. So a price is
never compared with one from the other place, which would look like a cut.
"""

from typing import NamedTuple

from collector.facts.reader import Facts, completed

_TERMS = ("price", "currency", "period", "total_price")
_PLACE = ("latitude", "longitude")
# Prices that are further apart than this are for different periods, or in different currencies.
_ALIKE_PRICES = 2


class Readings(NamedTuple):
    """What a version's record says, and what its page says."""

    record: Facts
    page: Facts | None


def filled(readings: Readings) -> Facts:
    return _filled(readings.record, readings.page, terms_from=readings.page)


def filled_beside(earlier: Readings, later: Readings) -> tuple[Facts, Facts]:
    """The facts of two versions of a listing, with prices that can be compared."""
    if earlier.record.price is None and later.record.price is None:
        return filled(earlier), filled(later)
    # Only the records' prices count. One page gives both their currency and period, so that those agree.
    terms, priced = later.page, [x.record for x in (earlier, later) if x.record.price is not None]
    if terms and all(_is_about(record, terms) for record in priced):
        terms = Facts(currency=terms.currency, period=terms.period)
    else:
        terms = None
    return _filled(*earlier, terms_from=terms), _filled(*later, terms_from=terms)


def _filled(record: Facts, page: Facts | None, *, terms_from: Facts | None) -> Facts:
    facts = record.as_dict()
    if page:
        lacking = (name for name, value in facts.items() if value is None and name not in _TERMS + _PLACE)
        facts |= {name: getattr(page, name) for name in lacking}
        if None in (record.latitude, record.longitude) and None not in (page.latitude, page.longitude):
            facts |= {"latitude": page.latitude, "longitude": page.longitude}
    if terms_from and record.price is None and terms_from.price is not None:
        facts["price"], facts["total_price"] = terms_from.price, terms_from.total_price
        facts["currency"] = terms_from.currency or record.currency
        facts["period"] = terms_from.period or record.period
    elif terms_from and _is_about(record, terms_from):
        facts["currency"] = record.currency or terms_from.currency
        facts["period"] = record.period or terms_from.period
        # A total that the page gives for another price is out of date.
        if (
            record.total_price is None
            and page
            and (not page.price or record.price in (page.price, page.total_price))
        ):
            facts["total_price"] = page.total_price
    return completed(facts)


def _is_about(record: Facts, page: Facts) -> bool:
    """Whether the page's currency and period can be those of the record's price."""
    return not (record.price and page.price) or 1 / _ALIKE_PRICES < record.price / page.price < _ALIKE_PRICES
