"""Parses JSON so that each record comes with the very bytes it was sent as."""

import json
import json.scanner
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypedDict, cast

import msgspec

from collector.formats.json_paths import JsonPath
from collector.http.messages import not_json
from collector.model import limits, rawjson
from collector.model.errors import SourceError

_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode

_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]', re.DOTALL)
# What can come before a text's first character: a byte-order mark, space, and the zeros of UTF-16.
_LEAD_IN = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


def starts_with_object(start: bytes) -> bool:
    """In any encoding. The guard `{}&&` is none."""
    text = start[:4096].lstrip(_LEAD_IN)
    return text.startswith(b"{") and not re.match(rb"\{\}\s*&&", text)


def parse_value(data: bytes) -> Any:
    """Raises ValueError or RecursionError."""
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # also for a lone surrogate, NaN or a huge number
        return rawjson.parse(data)


@cache
def _picker(keys: frozenset[str]) -> Callable[[bytes], Any]:
    """Passes over every other member, which is several times as fast as building it."""
    members = cast(Any, TypedDict)("Picked", dict.fromkeys(keys, Any))
    return msgspec.json.Decoder(members).decode


class Document:
    """A JSON reply. msgspec slices a list under plain keys, and its records are parsed one at a time.

    A filter or projection, or text that msgspec refuses, takes a slower parser that notes spans.
    """

    def __init__(self, utf8: bytes, records: JsonPath) -> None:
        self._utf8 = utf8
        self._slices: list[msgspec.Raw] | None = None
        self._spans: SpanParser | None = None
        # Set for a reply that was cut off. The document then holds the items that came whole.
        self.not_json: SourceError | None = None
        try:
            # The reply, which may have an empty list in place of its records.
            self.envelope = self._parse(records)
        except json.JSONDecodeError as error:
            self.not_json = not_json(error)
            self._utf8, self._spans = _whole_start_of(utf8), None
            try:
                self.envelope = self._parse(records)
            except (ValueError, RecursionError):
                raise self.not_json from None
        except RecursionError:
            raise limits.too_deep() from None

    def _parse(self, records: JsonPath) -> Any:
        if records.keys is not None:
            try:
                return self._sliced(self._utf8, records.keys)
            except (msgspec.DecodeError, KeyError):
                self._slices = None
        self._spans = SpanParser(self._utf8.decode())
        return self._spans.parse()

    def _sliced(self, part: bytes | msgspec.Raw, keys: tuple[str, ...]) -> Any:
        if not keys:
            self._slices = _decode_list(part)
            return []
        members = _decode_object(part)
        inner = self._sliced(members.pop(keys[0]), keys[1:])
        return {keys[0]: inner} | {key: parse_value(bytes(value)) for key, value in members.items()}

    @cached_property
    def _whole(self) -> Any:
        return self.envelope if self._spans else parse_value(self._utf8)

    def find(self, path: JsonPath) -> Any:
        found = path.find(self.envelope) if path.keys is not None else []
        return path.find(self._whole) if found == [] else found

    def records(self, path: JsonPath, keys: frozenset[str] | None) -> Iterable[tuple[Any, bytes]] | None:
        """Each record's value and bytes, or None with no list at `path`. A value may lack all but `keys`."""
        if self._spans is None:
            raws = list(map(bytes, self._slices or ()))
            if keys is not None:
                with suppress(msgspec.DecodeError, UnicodeError):  # a record that lacks one, or is no object
                    return zip(list(map(_picker(keys), raws)), raws, strict=True)
            return ((parse_value(raw), raw) for raw in raws)
        values = path.find(self.envelope)
        return (
            [(value, self._spans.source_of(value)) for value in values] if isinstance(values, list) else None
        )


def _whole_start_of(text: bytes) -> bytes:
    """A text that was cut off, closed after the last whole item of its outermost list. Empty if none."""
    closers, end, closing = bytearray(), 0, b""
    for token in _STRING_OR_BRACKET.finditer(text):
        if (mark := text[token.start()]) in b"[{":
            closers.append(mark + 2)  # in ASCII, that is its closing bracket
        elif mark in b"]}" and closers:
            closers.pop()
            if b"]" not in closers[:-1] and (mark == ord("]") or closers.endswith(b"]")):
                end, closing = token.end(), bytes(reversed(closers))
    return text[:end] + closing if closers else b""


class SpanParser(json.JSONDecoder):
    """The standard library's Python scanner, told to note where each object and list lies."""

    parse_object: Callable[..., tuple[Any, int]]
    parse_array: Callable[..., tuple[Any, int]]

    def __init__(self, text: str) -> None:
        super().__init__(parse_int=rawjson.parse_integer, strict=False)
        self._text = text
        # Holds each value too, so that no other object can take over its id.
        self._spans: dict[int, tuple[Any, int, int]] = {}
        self.parse_object = self._noting_span(self.parse_object)
        self.parse_array = self._noting_span(self.parse_array)
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]

    def _noting_span(self, parse: Callable[..., tuple[Any, int]]) -> Callable[..., tuple[Any, int]]:
        def parse_and_note(text_and_start: tuple[str, int], *rest: Any) -> tuple[Any, int]:
            value, end = parse(text_and_start, *rest)
            self._spans[id(value)] = (value, text_and_start[1] - 1, end)
            return value, end

        return parse_and_note

    def parse(self) -> Any:
        return self.decode(self._text)

    def source_of(self, value: Any) -> bytes:
        if not isinstance(value, dict | list):
            return rawjson.encode(value)
        if id(value) not in self._spans:
            raise SourceError(
                "records builds new values, but listings are stored as they were sent. "
                "Let it only pick or filter, as \"items[?type == 'rent']\"",
                kind="config",
            )
        _, start, end = self._spans[id(value)]
        return self._text[start:end].encode()
