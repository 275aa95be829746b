"""What is known of a sample besides its columns, and reading a fact from a column as a run would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from collector.facts.values import CONVERSIONS, RecordContext
from collector.facts.words import EDGE
from collector.model.words import Terms

# So that a relative address counts as one.
_ANY_SITE = "https://portal.example"
# The span of a path that finds several elements: it is part of nothing, and anything may be part of it.
ANYWHERE = (-(10**9), 10**9)


class Context(NamedTuple):
    """What a record says about one of its values."""

    # Its key, or its element's classes and column heading.
    name: str = ""
    # Names that may well be its own: its icon's, and that of the same text in the page's embedded data.
    hints: str = ""
    # The names of what it is part of, such as "agent".
    owner: str = ""
    # The words beside it, such as "Deposit", and its text with those.
    label: str = ""
    phrase: str = ""
    # Where it starts and ends in the record, which tells whether one value is part of another.
    span: tuple[int, int] = (0, 0)
    # The same for the value that has the same markup in another card.
    kind: str = ""
    # A reader sees it, unlike an attribute or a key.
    is_shown: bool = False
    is_heading: bool = False
    # It is the text of the listing's own link.
    is_linked: bool = False

    def is_named(self, names: Terms) -> bool:
        return any(map(names.are_in, (self.name, self.hints, self.label)))


@dataclass(frozen=True)
class Evidence:
    """What a sample says besides its columns, which can confirm a guess."""

    # What the source says of itself: its address, its title and its main heading.
    headings: Sequence[str] = ()
    # Those that it hints at, and the one that has been settled on.
    countries: Sequence[str] = ()
    country: str | None = None
    # Each record's link, or an empty text.
    links: Sequence[str] = ()
    # By fact, values that some of the listings are known to have.
    known: Mapping[str, set[object]] = field(default_factory=dict)


def read_fact(fact: str, found: Any, country: str | None, unit: float | None = None) -> Any:
    """The fact as a run would read it. `unit` is that of an area which is a bare number, in m²."""
    return None if found is None else CONVERSIONS[fact](found, RecordContext(country, _ANY_SITE, unit))


def text_of(found: object) -> str:
    return EDGE.join(map(str, found)) if isinstance(found, list) else str(found)
