"""The secrets that one run has used, and the means to keep them out of what it saves."""

import re
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from collector.model.written_keys import SHORTEST_TELLING_VALUE, masked, tokens_in_path, written_keys

_REFERENCE = re.compile(r"(env|ssm|secretsmanager):[^\s«»]+")
# A doubled mark stands for itself, so that text from a source cannot pose as a placeholder.
_PLACEHOLDER = re.compile(r"««|«(%?)([^«»]+)»")
_SHORTEST_TELLING_START = 4
_NAMED_ENTITIES = {"&": "|&amp;", "<": "|&lt;", ">": "|&gt;", '"': "|&quot;", "'": "|&apos;"}
_COOKIES_REMEMBERED = 1000


def is_reference(value: object) -> bool:
    return isinstance(value, str) and _REFERENCE.fullmatch(value) is not None


def references_in(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [reference for item in value for reference in references_in(item)]
    return [str(value)] if is_reference(value) else []


def with_secrets(value: Any, resolve: Callable[[str], str]) -> Any:
    """A copy of a configured value in which each reference is its secret."""
    if isinstance(value, dict):
        return {key: with_secrets(item, resolve) for key, item in value.items()}
    if isinstance(value, list):
        return [with_secrets(item, resolve) for item in value]
    return resolve(value) if is_reference(value) else value


def without_written_keys(text: str, options: Mapping[str, Any]) -> str:
    """A text about the source with these options, as it may be shown."""
    return masked(
        _without({x: _pattern_of(x) for x in _written_out(options) | tokens_in_path(options)}, text)
    )


def _written_out(options: Mapping[str, Any]) -> set[str]:
    return {key for key in written_keys(options) if not is_reference(key)}


class Secrets:
    """Looks up secrets, and takes each that it has seen out of messages and cursors."""

    def __init__(self, look_up: Callable[[str], str]) -> None:
        self._look_up = look_up
        self._values: dict[str, str] = {}
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._written_keys: dict[str, re.Pattern[str]] = {}
        self._tokens: dict[str, re.Pattern[str]] = {}
        self._cookies: deque[str] = deque(maxlen=_COOKIES_REMEMBERED)

    def resolve(self, reference: str) -> str:
        if reference not in self._values:
            self._values[reference] = self._look_up(reference)
            self.remember(self._values[reference])
        return self._values[reference]

    def resolve_all(self, options: Mapping[str, Any]) -> None:
        """Looks up every secret at the start, so that each is guarded even if a source echoes it."""
        self.remember_written_keys(options)
        for reference in references_in(options):
            self.resolve(reference)

    def remember(self, value: str) -> None:
        """Also guards a value made from a secret, such as a Basic credential."""
        if value not in self._patterns:
            self._patterns[value] = _pattern_of(value)

    def remember_written_keys(self, options: Mapping[str, Any]) -> None:
        """Guards them in messages alone. The store has them already, and links and cursors need them."""
        self._written_keys |= {key: _pattern_of(key) for key in _written_out(options)}
        self._tokens |= {token: _pattern_of(token) for token in tokens_in_path(options)}

    def remember_cookie(self, name: str, value: str) -> None:
        """Guards it in messages alone. It may be no more than a town's name, which a link must keep."""
        text = value.strip('"') if len(value) >= SHORTEST_TELLING_VALUE else f"{name}={value}"
        if value.strip('"') and text not in self._cookies:
            self._cookies.append(text)

    @property
    def are_in_use(self) -> bool:
        return bool(self._patterns)

    def appear_in(self, text: str) -> bool:
        return any(pattern.search(text) for pattern in self._patterns.values())

    def appear_in_bytes(self, data: bytes) -> bool:
        return any(value.encode("utf-8", "replace") in data for value in self._patterns)

    def redact(self, text: str) -> str:
        """For messages: each secret, each cookie and whatever a URL calls a key becomes asterisks."""
        text = masked(_without(self._tokens, self.redact_values(text)))
        for value in sorted(self._cookies.copy(), key=len, reverse=True):
            for spelling in (value, unquote(value), quote(value, safe=""), value.replace("/", "\\/")):
                text = text.replace(spelling, "***")
            text = _without_clipped(value, text)
        return text

    def redact_data(self, text: str) -> str:
        """For a listing's own values: each secret becomes asterisks."""
        return _without(self._patterns, text)

    def redact_values(self, text: str) -> str:
        """For a listing's own values on their way out: so does each key that the user has written out."""
        return _without(self._patterns | self._written_keys, text)

    def redact_query(self, url: str) -> str:
        """For links. A user name kept as a secret may well be part of the host or path, which must stay."""
        address, mark, query = url.partition("?")
        return address + mark + self.redact_data(query)

    def conceal(self, cursor: str) -> str:
        """For cursors, where a next link may repeat a key: each secret becomes its reference."""
        references = {value: reference for reference, value in self._values.items()}
        values = sorted(self._patterns, key=len, reverse=True)

        def placeholder(match: re.Match[str]) -> str:
            if match.lastindex is None:
                return "««"
            value = values[match.lastindex - 1]
            if value not in references:  # made from a secret, and good only for a while
                return "***"
            return f"«{'' if match[0] == value else '%'}{references[value]}»"

        groups = [f"({self._patterns[value].pattern})" for value in values]
        return re.sub("|".join([*groups, "«"]), placeholder, cursor)

    def reveal(self, cursor: str) -> str:
        """Undoes `conceal`, with each secret's present value."""

        def secret(match: re.Match[str]) -> str:
            if match[2] is None:
                return "«"
            value = self.resolve(match[2])
            return quote(value, safe="") if match[1] else value

        return _PLACEHOLDER.sub(secret, cursor)


def _pattern_of(value: str) -> re.Pattern[str]:
    return re.compile("".join(map(_spellings, value)))


def _without(patterns: Mapping[str, re.Pattern[str]], text: str) -> str:
    for value in sorted(patterns, key=len, reverse=True):
        text = _without_clipped(value, patterns[value].sub("***", text))
    return text


def _without_clipped(value: str, text: str) -> str:
    """For a quotation that was clipped in the middle of the value."""
    if "…" in text and value[:_SHORTEST_TELLING_START] in text:
        for length in range(len(value) - 1, _SHORTEST_TELLING_START - 1, -1):
            text = text.replace(f"{value[:length]}…", "***…")
    return text


def _spellings(char: str) -> str:
    """A pattern for a character as itself, percent-encoded, or escaped for JSON or HTML."""
    if char.isascii() and char.isalnum():
        return char
    percent = "".join(f"%{byte:02x}" for byte in char.encode("utf-8", "replace"))
    backslash = r"\\?" if char in '"/\\' else ""
    plus = r"|\+" if char == " " else ""
    entity = f"&#0*{ord(char)};|&#x0*{ord(char):x};" + _NAMED_ENTITIES.get(char, "")
    return rf"(?:(?i:{percent}|\\u{ord(char):04x}|{entity})|{backslash}{re.escape(char)}{plus})"
