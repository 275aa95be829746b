"""The JSON in a web page's element, however its script hands it over."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from collector.formats import html_document, html_limits
from collector.formats.json_document import Document
from collector.formats.json_paths import JsonPath, json_path, path_to
from collector.formats.json_wrappers import json_in_script, string_at
from collector.model import limits, rawjson
from collector.model.errors import CutShort, SourceError

FLIGHT_MARK = "__next_f"

# 1 is text, and 3 is bytes in base64.
_PUSH = re.compile(r"""(?:__next_f|\[\]\s*\))\.push\(\s*\[\s*([13])\s*,\s*(?=["'])""")
# Text and binary rows state their length, and the others end with their line.
_ROW = re.compile(rb"\s*([0-9a-f]*):(?:([TAOoUSsLlGgMmVb])([0-9a-f]{1,8}),)?")
_REFERENCE = re.compile(r"\$[L@]?([0-9a-f]+)((?::[^:]+)*)")
_PARTS_OF_AN_ELEMENT = {"type": 1, "key": 2, "props": 3}
# These errors are how a page redirects, or leaves a part to the browser.
_NO_FAILURE = (b"NEXT_", b"BAILOUT_")
# Rows can refer to each other many times over, and so come to far more than they take up.
_GROWTH, _LEAST_BYTES, _BYTES_OF_A_VALUE = 30, 5 * limits.MB, 30


class EmbeddedJson(NamedTuple):
    """The JSON that a page's records are in."""

    text: bytes
    site_fingerprints: list[str]
    # Why records may be missing from it.
    damage: str | None
    # What its relative links start from.
    base: str


def embedded_json(utf8: bytes, selector: str, records: JsonPath, url: str) -> EmbeddedJson:
    page, unclosed = (
        html_document.parse_to_its_end(utf8, shows_its_end=False)
        if FLIGHT_MARK.encode() in utf8
        else (html_limits.parse_page(utf8), None)
    )
    node = page.css_first(selector)
    if node is None:
        hint = "The site may be refusing this client, or have changed"
        raise html_document.nothing_at("embedded", selector, page, url, hint)
    script, base = node.text(), html_document.base_of(page, url)
    site_fingerprints = html_document.site_fingerprints_of(page)
    if script.lstrip()[:1] in "[{" or not is_flight(script):
        return EmbeddedJson(_with_records(json_in_script(script), records), site_fingerprints, None, base)
    if unclosed:  # any record may refer to a row that never came
        raise CutShort("the page is cut short")
    flight = flight_in(page)
    return EmbeddedJson(flight.document(records), site_fingerprints, flight.damage, base)


def _with_records(texts: Iterator[bytes], records: JsonPath) -> bytes:
    """Of a script's several values, the first that has the records."""
    values = list(texts)
    for text in values if len(values) > 1 else ():
        with suppress(SourceError):
            if Document(text, records).records(records, None) is not None:
                return text
    return max(values, key=len)


class Flight:
    """The data that Next.js streams into a page, as `self.__next_f.push([1, "…"])`.

    Joined, those strings are numbered rows that describe a tree of components. The numbers and the tree
    change with each deploy, so a path starts not at the root, but at the properties of any component.
    """

    def __init__(self, scripts: Iterable[str]) -> None:
        stream = b"".join(chunk for script in scripts for chunk in _chunks_in(script))
        self._rows: dict[str, Any] = {}
        self._room = min(len(stream) * _GROWTH + _LEAST_BYTES, 2 * limits.BODY_BYTES)
        # Why records may be missing.
        self.damage: str | None = None
        at = 0
        while row := _ROW.match(stream, at):
            at = self._read_row(row)
        if stream[at:].strip():
            raise CutShort("the page's Next.js data is damaged or cut short")

    def _read_row(self, row: re.Match[bytes]) -> int:
        stream, start, name = row.string, row.end(), row[1].decode()
        if row[2]:
            end = start + int(row[3], 16)
            text = stream[start:end].decode("utf-8", "replace") if row[2] == b"T" else None
            self._rows[name] = f"${text}" if text and text[0] == "$" else text  # as in the other rows
            is_cut = end > len(stream)
        else:
            end = stream.find(b"\n", start) + 1 or len(stream)
            line, self._rows[name] = stream[start:end], None
            is_cut = not line.endswith(b"\n")
            with suppress(ValueError, RecursionError):  # modules, hints and errors start with a letter
                self._rows[name], is_cut = rawjson.parse(line), False
            if line.startswith(b"E{") and not any(word in line for word in _NO_FAILURE):
                self.damage = "a part of the page failed on the server"
        if is_cut:
            raise CutShort("the page's Next.js data is cut short")
        return end

    def properties(self) -> Iterator[dict[str, Any]]:
        """Those of each component in order, and each row that is an object. References are not followed."""
        for row in self._rows.values():
            if isinstance(row, dict):
                yield row
            waiting = [row]
            while waiting:
                value = waiting.pop()
                if _is_an_element(value):
                    yield value[3]
                if isinstance(value, dict | list):
                    waiting += reversed(value.values() if isinstance(value, dict) else value)

    def document(self, records: JsonPath) -> bytes:
        """The properties that hold the records, with the records of every other component that has some.

        Where each component has one record, as a card does, they are put in a list.
        """
        keys, lists, holders = records.leading_keys, {}, []
        for written in self.properties():
            if not keys or keys[0] in written:
                holder = self.resolved(written)
                found = json_path(path_to(*keys)).find(holder) if keys else None
                if isinstance(records.find_or_none(holder), list) and not isinstance(found, list):
                    # The path goes on through an object, so nothing can be joined.
                    return rawjson.encode(holder)
                if isinstance(found, list | dict):
                    items = found if isinstance(found, list) else [found]
                    lists[rawjson.encode(items)] = items  # one list is often handed to several components
                    holders.append((len(items), holder))
        if not holders:  # for the error to say what there is
            return rawjson.encode({name: None for written in self.properties() for name in written})
        joined = [item for items in lists.values() for item in items]
        return rawjson.encode(_with(max(holders, key=lambda each: each[0])[1], keys, joined))

    def resolved(self, value: Any) -> Any:
        """As plain data. A component within it is null, since it has properties of its own."""
        try:
            return self._resolved(value, ())
        except RecursionError:
            raise limits.too_deep() from None

    def _resolved(self, value: Any, within: tuple[str, ...]) -> Any:
        self._room -= _BYTES_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            limit = f"the limit of {_GROWTH} times its size"
            raise SourceError(f"the page's Next.js data repeats itself beyond {limit}", kind="limit")
        if isinstance(value, dict):
            self._room -= sum(map(len, value))
            return {key: self._resolved(item, within) for key, item in value.items()}
        if isinstance(value, list):
            return None if _is_an_element(value) else [self._resolved(item, within) for item in value]
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if (reference := _REFERENCE.fullmatch(value)) and reference[1] in self._rows:
            return None if value in within else self._resolved(self._target(reference), (*within, value))
        if value.startswith("$$"):
            return value[1:]
        # A date, or a large integer.
        return value[2:] if re.match(r"\$(D\d|n-?\d)", value) else None if value == "$undefined" else value

    def _target(self, reference: re.Match[str]) -> Any:
        """A row, or a place in one, as "$5:props:flats:0"."""
        value, steps = self._rows[reference[1]], reference[2].split(":")[1:]
        for _ in range(limits.NESTING_LEVELS):
            if not steps:
                return value
            if isinstance(value, str) and (onward := _REFERENCE.fullmatch(value)):
                value, steps = self._rows.get(onward[1]), onward[2].split(":")[1:] + steps
            elif isinstance(value, list):
                step = steps.pop(0)
                at = int(step[:9]) if step.isdecimal() else _PARTS_OF_AN_ELEMENT.get(step, len(value))
                value = value[at] if at < len(value) else None
            else:
                value, steps = value.get(steps[0]) if isinstance(value, dict) else None, steps[1:]
        return None


def flight_in(page: LexborHTMLParser) -> Flight:
    return Flight(filter(is_flight, (script.text() for script in page.css("script"))))


def is_flight(script: str) -> bool:
    return f"{FLIGHT_MARK}.push(" in script or f"{FLIGHT_MARK}||[]).push(" in script.replace(" ", "")


def _chunks_in(script: str) -> Iterator[bytes]:
    at = 0
    while push := _PUSH.search(script, at):
        text, at = string_at(script, push.end())
        try:
            yield text.encode("utf-8", "replace") if push[1] == "1" else base64.b64decode(text)
        except ValueError:
            raise CutShort("the page's Next.js data is damaged or cut short") from None


def _is_an_element(value: Any) -> bool:
    return isinstance(value, list) and len(value) >= 4 and value[0] == "$" and isinstance(value[3], dict)


def _with(holder: Any, keys: tuple[str, ...], value: Any) -> Any:
    return holder | {keys[0]: _with(holder[keys[0]], keys[1:], value)} if keys else value
