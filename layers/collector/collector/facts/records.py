"""A stored record as something to follow paths into, in the path language of its kind."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, Protocol

import msgspec

from collector.facts.words import EDGE
from collector.formats.csv_table import fold
from collector.formats.json_paths import json_path
from collector.formats.views import is_json, is_xml
from collector.model import rawjson
from collector.model.fields import Paths, pruned

Language = Literal["json", "csv", "xml", "css"]

_PLAIN_PATH = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[\d+\])*", re.ASCII)


class ReadableRecord(Protocol):
    """A parsed record."""

    def find(self, path: str, fact: str) -> Any:
        """The value at a path, or a list of them. Raises ValueError for a path of another language."""


def check_path(path: str, language: Language) -> None:
    """Raises a ValueError, which says how to write a path, unless this is one in that language."""
    if language == "json":
        json_path(path)
    elif language == "xml":
        from collector.formats.xml_tree import xml_path

        if xml_path(path).levels_up:
            raise ValueError(f'"{path}" leads out of the record, and only the record is stored')
    elif language == "css" and path != ".":
        from collector.formats.html_paths import html_path

        html_path(path)


@lru_cache(maxsize=64)
def language_of(media_type: str) -> Language | None:
    if media_type.startswith(("text/html", "application/xhtml")):
        return "css"
    return "json" if is_json(media_type) else "xml" if is_xml(media_type) else None


def parsed_json(raw: bytes, dropped: Paths) -> Any:
    """A record's value without the dropped paths. None if it is not JSON."""
    try:
        value = msgspec.json.decode(raw)
    except (ValueError, RecursionError):  # also for what only Python's parser lets through
        value = None
        with suppress(ValueError, RecursionError):
            value = rawjson.parse(raw)
    return pruned(value, dropped) if dropped else value


class JsonRecord:
    """A record whose paths are JMESPath."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def find(self, path: str, fact: str) -> Any:
        value = self._value
        if (steps := _plain_steps(path)) is None:
            return json_path(path).find_or_none(value)
        for step in steps:
            if type(step) is str:
                value = value.get(step) if type(value) is dict else None
            else:
                value = value[step] if type(value) is list and step < len(value) else None
        return value


@lru_cache(maxsize=1024)
def _plain_steps(path: str) -> tuple[Any, ...] | None:
    """The keys and indexes of a path such as "photos[0].url", which JMESPath is slow to follow."""
    if not _PLAIN_PATH.fullmatch(path):
        return json_path(path).keys
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"\w+", path))


class CsvRecord:
    """A row whose paths are its columns' names, in any letter case and spacing."""

    def __init__(self, value: Any) -> None:
        self._cells: dict[str, Any] = value if isinstance(value, dict) else {}

    def find(self, path: str, fact: str) -> Any:
        if path in self._cells:
            return self._cells[path]
        return self._cells.get(_by_folded_name(tuple(self._cells))(fold(path)) or "")


@lru_cache(maxsize=16)
def _by_folded_name(names: Sequence[str]) -> Callable[[str], str | None]:
    return {fold(name): name for name in reversed(names)}.get


class XmlRecord:
    """An element whose paths are those of the `xml` connector."""

    def __init__(self, raw: bytes, dropped: Paths) -> None:
        from collector.formats import cutting, xml_tree

        self._path, self._unmasked, self._root = xml_tree.xml_path, xml_tree.unmasked, None
        with suppress(ValueError, RecursionError):
            self._root = xml_tree.parse_tree(cutting.cut_xml(raw, dropped, set()) if dropped else raw)

    def find(self, path: str, fact: str) -> Any:
        levels_up, steps, attribute = self._path(path)
        elements = [] if self._root is None or levels_up else self._root.findall(steps)
        texts = (each.get(attribute, "") if attribute else EDGE.join(each.itertext()) for each in elements)
        return [text for text in (self._unmasked(text).strip() for text in texts) if text]


class TextRecord:
    """A record of any other media type: "." is its text, and other paths are JMESPath into its fields."""

    def __init__(self, raw: bytes, media_type: str, fields: Any) -> None:
        self._raw, self._fields = raw if media_type.startswith("text/") else b"", JsonRecord(fields)

    def find(self, path: str, fact: str) -> Any:
        return self._raw.decode("utf-8", "replace") if path == "." else self._fields.find(path, fact)
