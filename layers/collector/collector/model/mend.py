"""A mend: the paths that Collector has found for a source after its site was redesigned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from collector.model.deadline import Deadline
from collector.model.links import IdPart
from collector.model.listing import Listing
from collector.model.text import toml_value


class Mend(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Keys that stand in for those of sources.toml. A fact's key is written as "facts.price"."""

    at: datetime
    keys: dict[str, Any] = {}
    # For each of those keys: its value in sources.toml, and then those of earlier mends.
    replaced: dict[str, list[Any]] = {}
    # The facts that did not come back as they were. In a version from before, they are not compared.
    unconfirmed: tuple[str, ...] = ()
    # The part of an id by which known listings came back, if they did not by the whole.
    id_part: IdPart | None = None
    # How links began before and begin now, for each time that they have moved. None if they follow no rule.
    moves: tuple[tuple[str, str] | None, ...] = ()

    @property
    def is_a_redesign(self) -> bool:
        """Whether paths or links have changed. A token that has come into the links is no news to anyone."""
        return bool(self.keys or (self.id_part and self.moves))

    def holds_for(self, options: dict[str, Any]) -> bool:
        """Copying its keys into the file leaves it in force. Any other edit to them undoes it."""
        return options.get("mend") is not False and all(
            value_at(options, key) in (value, *self.replaced[key]) for key, value in self.keys.items()
        )

    def link_of(self, version: Listing) -> str | None:
        """A stored version's link as the site now writes it. None if that is unknown."""
        link = version.url
        for move in self.moves if version.at < self.at else ():
            if not (link and move):
                return None
            old, new = move
            if link.startswith(old) and not (link.startswith(new) and len(new) > len(old)):
                link = new + link.removeprefix(old)
        return link

    def after(self, earlier: "Mend | None") -> "Mend":
        """One mend that does the work of this and of the one in force."""
        if earlier is None:
            return self
        replaced = {key: [*earlier.replaced.get(key, ()), *values] for key, values in self.replaced.items()}
        return Mend(
            at=self.at,
            keys=earlier.keys | self.keys,
            replaced=earlier.replaced | replaced,
            unconfirmed=tuple(sorted({*earlier.unconfirmed, *self.unconfirmed})),
            id_part=self.id_part,
            moves=(*earlier.moves, *self.moves),
        )


def value_at(options: dict[str, Any], key: str) -> Any:
    table, _, name = key.partition(".")
    return options.get(table, {}).get(name) if name else options.get(table)


def toml_lines(keys: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """Those of the keys that differ from a source's options, as sources.toml would have them."""
    return [
        f"# Take out {key}." if value is None else f"{key} = {toml_value(value)}"
        for key, value in keys.items()
        if value != value_at(options, key)
    ]


def with_keys(options: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """A copy of a source's options in which these keys are set. None takes a key out."""
    options = dict(options)
    for key, value in keys.items():
        table, _, name = key.partition(".")
        if name:
            options[table] = options[table] | {name: value}
        elif value is None:
            options.pop(table, None)
        else:
            options[table] = value
    return options


@dataclass(frozen=True, kw_only=True)
class Witnesses:
    """The stored listings by which a mend is judged."""

    # Those of the active listings, and the way to their current versions.
    keys: Sequence[str]
    read: Callable[[list[str]], list[Listing]]
    # The part of an id that they go by, and how the link of one is written now.
    id_part: IdPart | None
    link_of: Callable[[Listing], str | None]
    now: datetime
    deadline: Deadline


class Diagnosis(NamedTuple):
    """What a reply says of a source's paths."""

    mend: Mend | None = None
    # Keys that may work, as they would be written in sources.toml.
    proposal: str = ""
    # Why known listings, which are back, cannot be read as they were.
    problem: str | None = None
