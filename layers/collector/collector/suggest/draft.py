"""A source's keys as they are worked out, with the doubts about them, and their TOML."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

from collector.model.errors import ConfigError
from collector.model.text import printable, toml_value
from collector.suggest.vocabulary import FACT_NAMES

_ORDER = (
    "connector",
    "url",
    "portal",
    "method",
    "headers",
    "body",
    "params",
    "encoding",
    "embedded",
    "records",
    "building",
    "types",
    "id",
    "link",
    "strip",
    "updated",
)


class NothingFound(ConfigError):
    """The sample has no records."""


@dataclass
class Draft:
    """A source that is being worked out."""

    connector: str
    # What was found, for the comment at the top.
    summary: str
    options: dict[str, Any] = field(default_factory=dict)
    # By the key that they are about. A key that is not set can have one too.
    doubts: dict[str, str] = field(default_factory=dict)
    # Keys that are written as comments, for the user to take up.
    offers: dict[str, Any] = field(default_factory=dict)
    # Whether the next deploy of the site is likely to break it.
    is_fragile: bool = False
    # Whether it is a listing's own page, which has no next one.
    is_one_listing: bool = False

    @property
    def facts(self) -> dict[str, Any]:
        return dict(self.options.get("facts", {}))

    def set(self, key: str, value: Any, doubt: str | None = None) -> None:
        if value is not None:
            self.options[key] = value
        if doubt:
            self.doubts[key] = doubt

    def set_fact(self, fact: str, origin: Any, doubt: str | None = None) -> None:
        if origin is not None:
            self.options["facts"] = self.facts | {fact: origin}
        self.set(f"facts.{fact}", None, doubt)

    def drop_fact(self, fact: str) -> None:
        self.options.get("facts", {}).pop(fact, None)
        self.doubts.pop(f"facts.{fact}", None)

    def as_toml(self, name: str) -> str:
        """The source's table. Facts are dotted keys, so that a key added at the end is still the source's."""
        options = {"connector": self.connector, **self.options}
        if self.facts:
            options |= {f"facts.{fact}": origin for fact, origin in options.pop("facts").items()}
        lines = [
            *_comment(f"Found {self.summary}. Check it with: collector preview {name}"),
            f"[sources.{toml_value(name) if '.' in name else name}]",
        ]
        for key in sorted({**options, **self.doubts}, key=_place_of):
            lines += _comment(f"Unsure: {self.doubts[key]}") if key in self.doubts else []
            lines += [f"{key} = {toml_value(options[key])}"] if key in options else []
            lines += [f"# {key} = {toml_value(self.offers[key])}"] if key in self.offers else []
        return "\n".join(lines) + "\n"


def _place_of(key: str) -> tuple[int, int]:
    if key in _ORDER:
        return 0, _ORDER.index(key)
    if key.startswith("facts."):
        return 3, list(FACT_NAMES).index(key.removeprefix("facts."))
    return (2, key == "facts") if key in ("country", "facts") else (1, 0)


def _comment(text: str) -> list[str]:
    return [
        f"# {line}"
        for line in textwrap.wrap(printable(text), 100, break_long_words=False, break_on_hyphens=False)
    ]
