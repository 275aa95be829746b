"""The keys of `[alerts.NAME]`, and whether a listing passes an alert's filters. Pure."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, Field, field_validator, model_validator

from collector.alerts.channels.kinds import Channel
from collector.alerts.phrases import Text, is_blank
from collector.config.fact_keys import checked_country
from collector.facts.positions import Position, Postcodes
from collector.facts.reader import Facts
from collector.http.guard import Guard
from collector.model.options import Options, checked_by
from collector.model.text import choices

Reason = Literal["new", "price_cut", "changed", "removed", "relisted", "health"]

# What a filter lacks if it needs the text of a page that is not there.
TEXT = "text"
_RANGES = ("price", "total_price", "price_per_area", "area", "rooms", "bedrooms")
_READ_FROM = {
    "total_price": ("price",),
    "price_per_area": ("price", "area"),
    "latitude": ("postcode", "address"),
}
# Portals that demand a price get 1 from advertisers who will not name one.
_HIGHEST_PLACEHOLDER = 5
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Bounds(Options):
    """The least and the most that a fact may be."""

    min: _Number | None = None
    max: _Number | None = None

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("needs min or max, as { max = 1200 }")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is more than max, so nothing could pass")
        return self

    def hold(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class Circle(Options):
    """All that is within `km` of a point, or of the centre of a postcode."""

    latitude: Annotated[_Number, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[_Number, Field(ge=-180, le=180)] | None = None
    postcode: str | None = None
    country: Annotated[str, AfterValidator(checked_country)] | None = None
    km: Annotated[_Number, Field(gt=0)]

    @model_validator(mode="after")
    def _has_one_centre(self) -> Self:
        given = self.model_fields_set - {"km"}
        if given not in ({"latitude", "longitude"}, {"postcode", "country"}):
            raise ValueError(
                'needs latitude and longitude, or else postcode and country, as "04229" and "DE"'
            )
        return self

    def centre(self, postcodes: Postcodes) -> Position | None:
        if self.postcode and self.country:
            return postcodes.centre_of(self.postcode, self.country)
        return Position(self.latitude or 0, self.longitude or 0)

    def holds(self, subject: "Subject") -> bool | None:
        """A flat that is placed by its postcode passes if any of that postcode's area may be within."""
        position = subject.postcodes.position_of(subject.facts, subject.country or self.country)
        centre = position and self.centre(subject.postcodes)
        return centre.km_to(position) - position.radius_km <= self.km if position and centre else None


class Subject(NamedTuple):
    """A listing as the filters see it."""

    facts: Facts
    text: Callable[[], Text]
    postcodes: Postcodes
    country: str | None = None
    # Its source keeps detail pages, and it has none.
    lacks_its_page: bool = False


class Finding(NamedTuple):
    """Whether a listing fails a filter, and otherwise what it lacks for the others: facts, or TEXT."""

    fails: bool
    lacks: frozenset[str] = frozenset()


class Rule(Options):
    """One table of `[alerts]`: which events of which sources are sent, and where to."""

    sources: tuple[str, ...] | None = None
    on: tuple[Reason, ...] = ("new", "price_cut", "health")
    price: Bounds | None = None
    total_price: Bounds | None = None
    price_per_area: Bounds | None = None
    area: Bounds | None = None
    rooms: Bounds | None = None
    bedrooms: Bounds | None = None
    near: Circle | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    unknown: Literal["send", "skip"] = "send"
    enabled: Annotated[bool, Field(strict=True)] = True
    allow_private: Annotated[tuple[str, ...], checked_by(Guard)] = ()
    to: tuple[Channel, ...]

    @field_validator("sources", "on", "include", "exclude", "require", "to", mode="before")
    @classmethod
    def _may_be_just_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("on", mode="before")
    @classmethod
    def _are_reasons(cls, on: Any) -> Any:
        for word in on if isinstance(on, list) else [on]:
            if isinstance(word, str) and word not in get_args(Reason):
                raise ValueError(f'"{word}" is no reason to send. {choices(word, get_args(Reason))}')
        return on

    @field_validator("sources", "on", "to")
    @classmethod
    def _is_not_empty(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        if not entries:
            raise ValueError("the list is empty, so nothing could be sent. To pause it, set enabled = false")
        return entries

    @field_validator("include", "exclude", "require")
    @classmethod
    def _are_not_blank(cls, phrases: tuple[str, ...]) -> tuple[str, ...]:
        if any(map(is_blank, phrases)):
            raise ValueError("a blank text is found in every listing. Remove it")
        return phrases

    @property
    def is_on_listings(self) -> bool:
        return bool(set(self.on) - {"health"})

    def needs(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each filter that is set, with the facts of which it needs one."""
        for name in (name for name in _RANGES if getattr(self, name)):
            yield name, (name, "price") if name == "total_price" else (name,)
        if self.near:
            yield "near", ("latitude", "postcode")
        yield from ((name, ()) for name in ("include", "exclude", "require") if getattr(self, name))

    def examine(self, subject: Subject) -> Finding:
        lacks = set()
        for name, holds in self._outcomes(subject):
            if holds is None:
                lacks.add(name)
            elif not holds:
                return Finding(fails=True)
        return Finding(False, frozenset(lacks))

    def passes(self, subject: Subject) -> bool:
        finding = self.examine(subject)
        return not finding.fails and (self.unknown == "send" or not finding.lacks)

    def _outcomes(self, subject: Subject) -> Iterator[tuple[str, bool | None]]:
        """For each filter, what it needs and whether it holds. None where the listing lacks that."""
        for name in _RANGES:
            if bounds := getattr(self, name):
                yield name, _is_within(bounds, name, subject.facts)
        if self.near:
            yield "latitude", self.near.holds(subject)
        if self.include or self.exclude or self.require:
            text = subject.text()
            # That a phrase is not found says nothing while some of the text is missing.
            is_whole = not (subject.lacks_its_page or text.is_empty)
            if self.exclude:
                yield TEXT, False if any(map(text.has, self.exclude)) else is_whole or None
            has_all = all(map(text.has, self.require))
            is_found = has_all and (not self.include or any(map(text.has, self.include)))
            yield TEXT, is_found or (False if is_whole else None)


def _is_within(bounds: Bounds, name: str, facts: Facts) -> bool | None:
    value, price = getattr(facts, name), price_of(facts)
    if name in ("price", "total_price", "price_per_area") and facts.price is not None and price is None:
        return None
    if name == "total_price" and price and facts.price:
        if value is None:  # the charges can only add to the price
            return False if bounds.max is not None and price > bounds.max else None
        value *= price / facts.price  # by the month, as the price is
    value = price if name == "price" else value
    return None if value is None else bounds.hold(round(value, 6))


def paths_behind(fact: str) -> tuple[str, ...]:
    """The facts whose path, if it dies, takes this one with it."""
    return fact, *_READ_FROM.get(fact, ())


def price_of(facts: Facts) -> float | None:
    """The monthly price where there is one. A placeholder is none."""
    if facts.price is None or facts.price <= _HIGHEST_PLACEHOLDER:
        return None
    return facts.price if facts.monthly_price is None else facts.monthly_price
