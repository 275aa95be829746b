"""Decides whether two listings are one flat. A false match costs someone a flat, so doubt means no."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from collector.facts.addresses import address_of
from collector.facts.positions import KM_IN_A_DEGREE, coordinates_of
from collector.facts.reader import Facts
from collector.matching.wording import (
    LONGEST_TEXT,
    Wording,
    anchors_of,
    firm_and_branch,
    own_title,
    same_firm,
    wording_of,
)
from collector.model.words import folded_words

# The most by which two prices of one flat can differ.
PRICE_TOLERANCE = 0.02

# A week's rent is rounded, and portals disagree on how many weeks a month has.
_CONVERSION_TOLERANCE = 0.005
# Advertisers try another price when they post again.
_REPOST_GAP = 0.1
# Portals blur a position, or give the middle of its postcode.
_NEAR_KM, _FAR_KM = 0.05, 1
_BAND_DEGREES = 0.002
# How many runs of words two texts share, and what part of the shorter that is, if they are alike, if one is
# a copy that is too long to be chance, and if they are identical.
_DEGREES_OF_TEXT = (4, 0.6), (12, 0.75), (4, 0.97)
_UNLIKE_SHARE = 0.2
_STUDIO = re.compile(r"studio\b", re.IGNORECASE)
_LINK = re.compile(r"https?://(?:www\.)?([^/?#]+)([^?#]*)", re.IGNORECASE)


class Advert(msgspec.Struct, frozen=True):
    """All that matching may know of a listing."""

    source_id: str
    source_item_id: str
    url: str | None
    facts: Facts
    # Of a source that is one of a definition's searches.
    group: str | None = None
    # When it was first seen, and when its source stopped showing it.
    seen_at: datetime | None = None
    gone_at: datetime | None = None


class Traits:
    """An advert's facts in the forms in which they are compared."""

    __slots__ = (
        *("_address", "_anchors", "_branch", "_description", "_facts", "_firm", "_group", "_id"),
        *("_own_title", "_page", "_source", "_title", "_url", "_wording", "portals", "prices"),
        *("gone_at", "seen_at"),
    )

    def __init__(self, advert: Advert) -> None:
        facts = advert.facts
        if facts.bedrooms is None and facts.rooms is None and _STUDIO.match(facts.title or ""):
            facts = msgspec.structs.replace(facts, bedrooms=0)  # its card has no count of bedrooms to read
        self._source, self._id = advert.source_id, advert.source_item_id
        self._url, self._group = advert.url, advert.group
        self.seen_at, self.gone_at = advert.seen_at, advert.gone_at
        self._facts = msgspec.structs.replace(facts, title=None, description=None, address=None, image=None)
        self._title, self._description = (facts.title or "")[:200], (facts.description or "")[:LONGEST_TEXT]
        self._address = address_of(facts.address, facts.postcode, facts.city)
        self._firm, self._branch = firm_and_branch(facts.agent)
        self._own_title = facts.area and own_title(self._title, f"{facts.address} {facts.city}")
        self._anchors = tuple(anchors_of(self._description))
        self._wording: Wording | None = None
        self._page, site = _page_and_site(advert.url)
        # Two adverts that share one of these are on one portal, which shows a flat once.
        self.portals = _portals(advert.source_id, site, advert.group)
        # A portal may not say that its price is for a week, so the amount as written counts too.
        self.prices = tuple({price for price in (facts.price, facts.monthly_price) if price})

    def copy_keys(self) -> Iterator[str]:
        """The keys of which two sources' copies of one advert share one. The surest comes first."""
        if self._url:
            yield f"page {self._page or self._url} {self._id}"
        if self._group:
            yield f"group {self._group} {self._id}"
        if self._url:
            yield f"link {self._url}"

    def likeness_keys(self) -> Iterator[str]:
        """A key for each sign that can lead to a match, so that any two with a `likeness` share one."""
        yield from (f"street {name}" for name in self._address.streets | self._address.buildings)
        yield from (f"text {anchor}" for anchor in self._anchors)
        if self._own_title:
            yield f"title {self._own_title}"
        if self._firm and (latitude := self._facts.latitude) is not None:
            reach = _NEAR_KM / KM_IN_A_DEGREE
            bands = {(latitude + step) // _BAND_DEGREES for step in (0, reach)}
            yield from (f"near {self._firm[0][0]} {band:.0f}" for band in bands)

    def narrow_keys(self) -> Iterator[str]:
        """What most adverts of one flat share, and few other flats of its street, however long that is."""
        size = round(self._facts.area) if self._facts.area else (self._facts.rooms, self._facts.bedrooms)
        for name in self._address.streets | self._address.buildings:
            yield from (f"house {name} {number}" for number in self._address.numbers)
            yield from (f"size {name} {size} {price:.0f}" for price in self.prices)

    def twin_key(self) -> str | None:
        """What an advert shares with its repost, and with an identical flat of its block on its portal."""
        facts, place = self._facts, (*sorted(self._address.streets), *sorted(self._address.numbers))
        name = " ".join(place) or (self._anchors and str(min(self._anchors))) or self._own_title
        return f"twin {self._source} {name} {facts.area} {facts.rooms} {facts.bedrooms}" if name else None

    def repeats(self, other: "Traits") -> bool:
        """Whether it says what another advert of its source said, as one that is posted again does."""
        ours, theirs = self._words(), other._words()
        if (
            self._differs(other)
            or ours.contradicts(theirs)
            or _price_gap(self._facts, other._facts) > _REPOST_GAP
        ):
            return False
        if self._firm and other._firm and not same_firm(self._firm, other._firm):
            return False
        if shared := ours.shared_with(theirs):
            return shared[1] >= _DEGREES_OF_TEXT[1][1]
        is_one_flat = self._facts.area and (self._address.numbers or self._own_title)
        return bool(is_one_flat and self._title) and folded_words(self._title) == folded_words(other._title)

    def is_copy_of(self, other: "Traits") -> bool:
        """Whether they are one advert, which two searches have found."""
        if self._source == other._source:
            return self._id == other._id
        is_one_id = self._id == other._id
        if is_one_id and self._page and other._page:
            return self._page == other._page and (self._url == other._url or not self._differs(other))
        if is_one_id and self._group and self._group == other._group:
            return not self._differs(other)
        # The units of a building can share its link, and two saved pages can share a relative one.
        is_comparable = self._page or (self.prices and other.prices)
        return bool(self._url and self._url == other._url and is_comparable) and self._says_the_same(other)

    def likeness(self, other: "Traits") -> int:
        """0 unless they are two portals' adverts of one flat, and otherwise higher for more evidence.

        It is symmetric, but not transitive.
        """
        if not (self.prices and other.prices) or self.excludes(other):
            return 0
        signs = self._signs(other)
        return signs.weight if signs.are_enough else 0

    def has_a_twin_in(self, other: "Traits") -> bool:
        """Whether its portal shows another flat of the same street, agent and size."""
        return self._shares_a_portal(other) and self.is_twin_of(other)

    def is_twin_of(self, other: "Traits") -> bool:
        """Whether they have the same street, agent and size."""
        return (
            same_firm(self._firm, other._firm) and self._shares_a_street(other) and not self._differs(other)
        )

    def is_worded_otherwise(self, other: "Traits") -> bool:
        """Whether both have a description, and the two are not alike, or only one gives the floor."""
        ours, theirs = self._words(), other._words()
        if (shared := ours.shared_with(theirs)) is None:
            return False
        is_alike = shared[1] >= _DEGREES_OF_TEXT[0][1]
        return not is_alike or ours.adds_a_floor_to(theirs) or theirs.adds_a_floor_to(ours)

    def excludes(self, other: "Traits") -> bool:
        """Whether anything speaks against their being two portals' adverts of one flat."""
        return (
            self._shares_a_portal(other)
            or self._differs(other)
            or _price_gap(self._facts, other._facts) > PRICE_TOLERANCE
            or self._words().contradicts(other._words())
            or self._words().describes_another_flat_than(other._words())
        )

    def forget_wording(self) -> None:
        """Frees what takes most memory, and can be worked out again."""
        self._wording = None

    def _shares_a_portal(self, other: "Traits") -> bool:
        return not self.portals.isdisjoint(other.portals)

    def _shares_a_street(self, other: "Traits") -> bool:
        """Whether both name one street or building.

        Every town has a High Street, so the towns must not differ. A branch that is named for the district
        or the town ties the two together.
        """
        ours, theirs = self._address, other._address
        is_one_branch = self._branch == other._branch and same_firm(self._firm, other._firm)
        is_local = is_one_branch and not (ours.locality | theirs.locality).isdisjoint(self._branch)
        is_tied = is_local and bool(ours.postcode) != bool(theirs.postcode)
        return ours.shares_a_name(theirs) and (is_tied or not ours.is_elsewhere(theirs))

    def _signs(self, other: "Traits") -> "_Evidence":
        a, b, ours, theirs = self._facts, other._facts, self._address, other._address
        street, agent = self._shares_a_street(other), same_firm(self._firm, other._firm)
        near = (km := self._km_to(other)) is not None and km <= _NEAR_KM
        here = near or street or not ours.is_elsewhere(theirs)
        runs, share = (shared := self._words().shared_with(other._words())) or (0, 0)
        has_a_key = street or not set(self._anchors).isdisjoint(other._anchors)
        alike, copied, identical = (
            here and has_a_key and runs >= fewest and share >= least for fewest, least in _DEGREES_OF_TEXT
        )
        return _Evidence(
            price=_is_one_price(a, b),
            area=bool(a.area and b.area),
            rooms=None not in (a.rooms, b.rooms) or None not in (a.bedrooms, b.bedrooms),
            postcode=bool(ours.postcode and theirs.postcode),
            street=street,
            number=street and bool(ours.numbers and theirs.numbers),
            unit=street and bool(ours.unit and theirs.unit),
            near=near,
            agent=agent,
            title=here and bool(self._own_title) and self._own_title == other._own_title,
            alike=alike,
            copied=copied,
            identical=identical,
            rivals=bool(self._firm and other._firm and not agent and shared) and share < _UNLIKE_SHARE,
        )

    def _km_to(self, other: "Traits") -> float | None:
        ours, theirs = coordinates_of(self._facts), coordinates_of(other._facts)
        return ours.km_to(theirs) if ours and theirs else None

    def _words(self) -> Wording:
        if self._wording is None:
            self._wording = wording_of(self._title, self._description)
        return self._wording

    def _differs(self, other: "Traits") -> bool:
        """Whether they differ in size or place."""
        a, b = self._facts, other._facts
        return (
            (a.rooms != b.rooms and None not in (a.rooms, b.rooms))
            or (a.bedrooms != b.bedrooms and None not in (a.bedrooms, b.bedrooms))
            or bool(a.area and b.area and abs(a.area - b.area) > 1)
            or self._address.contradicts(other._address)
            or (self._km_to(other) or 0) > _FAR_KM
        )

    def _says_the_same(self, other: "Traits") -> bool:
        is_priced_alike = not (self.prices and other.prices) or _is_one_price(self._facts, other._facts)
        return is_priced_alike and not (self._differs(other) or self._words().contradicts(other._words()))


class _Evidence(NamedTuple):
    """What two adverts that do not contradict each other both state, and agree on."""

    # But for rounding.
    price: bool
    area: bool
    rooms: bool
    postcode: bool
    street: bool
    number: bool
    unit: bool
    near: bool
    agent: bool
    title: bool
    # Of their descriptions.
    alike: bool
    copied: bool
    identical: bool
    # They have two agents and two texts, and so are as likely to be two flats of one building.
    rivals: bool

    @property
    def are_enough(self) -> bool:
        if not self.price:  # a building's flats are often priced a little apart
            return self.unit or (self.area and (self.copied or (self.number and (self.agent or self.alike))))
        size, place = self.area or self.rooms, self.street or self.near
        return (
            self.unit
            or (self.number and (size or self.agent) and not self.rivals)
            or (place and self.agent and size)
            or (place and self.alike)
            or (self.copied and (size or self.agent))
            or (self.alike and size and self.agent)
            or (self.title and (place or self.agent or self.postcode))
        )

    @property
    def weight(self) -> int:
        """How strong it is, by what can tell a flat from its neighbour, and not what one advert omits."""
        return 1 + 4 * self.unit + 2 * (self.price + self.alike) + self.identical + self.agent + self.title


@lru_cache(maxsize=1024)
def _portals(source_id: str, site: str | None, group: str | None) -> frozenset[str]:
    """The names of an advert's portal. A group's searches are of one, unless their links say otherwise."""
    return frozenset(filter(None, (f"source {source_id}", site or (group and f"group {group}"))))


def _page_and_site(url: str | None) -> tuple[str | None, str | None]:
    """A link without its query, and its host. An IP address is nobody's name, and may serve many portals."""
    if not (link := _LINK.match(url or "")):
        return None, None
    host = link[1].lower()
    is_an_ip_address = host[0] == "[" or host.partition(":")[0][-1:].isdecimal()
    return host + link[2].rstrip("/"), None if is_an_ip_address else host


def _price_gap(a: Facts, b: Facts) -> float:
    """The difference between two prices, as a share of the higher. 0 if either is unknown."""
    ours, theirs = (a.monthly_price, b.monthly_price) if a.period and b.period else (a.price, b.price)
    if not (ours and theirs):
        return 0
    if a.currency and b.currency and a.currency != b.currency:
        return math.inf
    if bool(a.period) != bool(b.period):
        ours, theirs = min(
            ((ours, theirs), (a.monthly_price or ours, b.monthly_price or theirs)),
            key=lambda pair: abs(pair[0] - pair[1]),
        )
    return abs(ours - theirs) / max(ours, theirs)


def _is_one_price(a: Facts, b: Facts) -> bool:
    """Whether two prices are the same but for rounding."""
    is_converted = a.period != b.period and not {a.period, b.period} <= {"month", None}
    return _price_gap(a, b) <= (
        _CONVERSION_TOLERANCE if is_converted else min(1 / (a.price or 1), 1 / (b.price or 1))
    )
