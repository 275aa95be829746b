"""Sorts many listings into flats, at a cost that grows about as their number does."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from datetime import timedelta
from itertools import product

from collector.matching.pairs import PRICE_TOLERANCE, Traits

# Where more adverts than this share a key and a price, the key tells nothing, and comparing them all would
# take time by the square of their number.
CROWD = 100
# A long search is read whole once a day, and only then is an advert known to be gone.
_TIME_TO_MISS_AN_ADVERT = timedelta(days=1, hours=1)

# For each advert, by its position: the others that it matches, and their likeness.
_Matches = dict[int, dict[int, int]]


def flats_of(listings: Sequence[Traits]) -> list[list[int]]:
    """The positions of each flat's listings, in order. Every two adverts of a flat match each other."""
    copies = _with_reposts(_copies(listings), listings)
    adverts = [_merged([listings[at] for at in each]) for each in copies]
    matches = _matches(adverts)
    pairs = sorted(
        (-likeness, one, other)
        for one, others in matches.items()
        for other, likeness in others.items()
        if one < other
        and _is_clear(other, others, matches, adverts)
        and _is_clear(one, matches[other], matches, adverts)
    )
    clear = {(one, other) for _, one, other in pairs}
    flats = [[at] for at in range(len(adverts))]
    for _, one, other in pairs:
        ours, theirs = flats[one], flats[other]
        if ours is not theirs and all((min(pair), max(pair)) in clear for pair in product(ours, theirs)):
            ours += theirs
            for at in theirs:
                flats[at] = ours
    return [
        sorted(x for each in flat for x in copies[each]) for at, flat in enumerate(flats) if at == min(flat)
    ]


def match_keys(listing: Traits) -> Iterator[tuple[str, Sequence[float], Callable[[Traits, Traits], bool]]]:
    """Each key, the prices near which it counts or else 0, and whether two that share it bear on each other.

    Only a listing that bears on another can change its flat, so `flats_of` needs only those so connected.
    """
    yield from ((key, [0], lambda one, other: True) for key in listing.copy_keys())
    yield from ((key, listing.prices, _are_alike) for key in listing.likeness_keys())
    if key := listing.twin_key():
        yield key, [0], lambda one, other: _is_a_repost(one, other) or _is_a_repost(other, one)


def _are_alike(one: Traits, other: Traits) -> bool:
    return bool(one.likeness(other)) or one.is_twin_of(other)


def _copies(listings: Sequence[Traits]) -> list[list[int]]:
    """For each advert, the listings that are it, each from another source."""
    adverts: list[list[int]] = []
    by_key: dict[str, list[list[int]]] = defaultdict(list)
    shared = _shared_keys(listings)
    for at, listing in enumerate(listings):
        keys = [key for key in listing.copy_keys() if key not in shared]
        known = (each for key in keys if len(by_key[key]) <= CROWD for each in by_key[key])
        advert = next((each for each in known if _joins(listing, [listings[x] for x in each[-CROWD:]])), None)
        if advert is None:
            adverts.append(advert := [])
            for key in keys:
                by_key[key].append(advert)
        advert.append(at)
    return adverts


def _with_reposts(adverts: list[list[int]], listings: Sequence[Traits]) -> list[list[int]]:
    """Joins each advert to one that said the same and was gone by then. They must be in order of arrival."""
    gone: dict[str, list[tuple[Traits, list[int]]]] = defaultdict(list)
    has_any_gone = any(listing.gone_at for listing in listings)
    joined = []
    for advert in adverts:
        ours = listings[advert[0]]
        twins = gone[key] if has_any_gone and (key := ours.twin_key()) else []
        first = next((twin for twin in reversed(twins[-CROWD:]) if _is_a_repost(ours, twin[0])), None)
        if first:
            twins.remove(first)
            first[1].extend(advert)
        else:
            joined.append(advert)
        if ours.gone_at:
            twins.append((ours, first[1] if first else advert))
    return joined


def _is_a_repost(later: Traits, earlier: Traits) -> bool:
    if not (later.seen_at and earlier.seen_at and earlier.gone_at and earlier.seen_at < later.seen_at):
        return False
    return earlier.gone_at - later.seen_at <= _TIME_TO_MISS_AN_ADVERT and later.repeats(earlier)


def _shared_keys(listings: Sequence[Traits]) -> set[str]:
    """The keys that two listings of one source share, and which so name neither of them."""
    uses = Counter((key, listing.portals) for listing in listings for key in listing.copy_keys())
    return {key for (key, _), times in uses.items() if times > 1}


def _joins(listing: Traits, copies: list[Traits]) -> bool:
    return all(map(listing.is_copy_of, copies))


def _merged(copies: list[Traits]) -> Traits:
    """One advert for all its copies: the last that has a price, on the portals of them all."""
    chosen = next((each for each in reversed(copies) if each.prices), copies[0])
    if len(copies) > 1:
        chosen = copy(chosen)
        chosen.portals = frozenset(portal for each in copies for portal in each.portals)
    return chosen


def _matches(adverts: list[Traits]) -> _Matches:
    """Which adverts match each advert, and how well.

    Where an agent is seen to let several alike flats in a street, two texts are taken for two flats.
    """
    matches: _Matches = defaultdict(dict)
    twins: set[int] = set()
    reworded: list[tuple[int, int]] = []
    for one, others in _candidates(adverts):
        for other in others:
            if likeness := adverts[one].likeness(adverts[other]):
                matches[one][other] = matches[other][one] = likeness
                reworded += [(one, other)] if adverts[one].is_worded_otherwise(adverts[other]) else []
            elif adverts[one].has_a_twin_in(adverts[other]):
                twins.update((one, other))
    for one, other in reworded:
        if one in twins or other in twins:
            matches[one].pop(other, None)
            matches[other].pop(one, None)
    return matches


def _candidates(adverts: list[Traits]) -> Iterator[tuple[int, set[int]]]:
    """Each advert, with the later ones that share a key with it and have about its price.

    A window slides up the prices, so that only the adverts in it have their keys and wording in memory.
    """
    by_price = sorted((price, at) for at, advert in enumerate(adverts) for price in advert.prices)
    keys: dict[int, list[str]] = {}
    window: dict[str, deque[int]] = defaultdict(deque)
    low = high = 0
    for place, (price, at) in enumerate(by_price):
        while high < len(by_price) and by_price[high][0] * (1 - PRICE_TOLERANCE) <= price:
            entering = by_price[high][1]
            keys[high] = list(adverts[entering].likeness_keys())
            for key in keys[high]:
                window[key].append(entering)
            high += 1
        while by_price[low][0] < price * (1 - PRICE_TOLERANCE):
            for key in keys.pop(low):
                window[key].popleft()
                if not window[key]:
                    del window[key]
            adverts[by_price[low][1]].forget_wording()
            low += 1
        blocks = (window[key] for key in keys[place])
        yield at, {other for block in blocks if len(block) <= CROWD for other in block if other > at}


def _is_clear(chosen: int, others: dict[int, int], matches: _Matches, adverts: list[Traits]) -> bool:
    """Whether an advert's match has no rival: another flat which that advert matches as well, or better."""
    return not any(
        likeness >= others[chosen]
        and rival not in matches[chosen]
        and adverts[chosen].excludes(adverts[rival])
        for rival, likeness in others.items()
        if rival != chosen
    )
