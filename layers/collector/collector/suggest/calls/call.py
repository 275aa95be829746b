"""A request that a browser made, with its reply, and the keys of a source that repeats it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

from collector.connectors.paged.keys import BODY_PREFIX
from collector.http import urls
from collector.model import rawjson

# Says of a name and its value whether to leave them out.
Unwanted = Callable[[str, str], bool]

_MULTIPART_FIELD = re.compile(r'; name="([^"]*)"\r?\n\r?\n(.*?)\r?\n--', re.DOTALL)
_GRAPHQL_VARIABLE = re.compile(r"\$(\w+)\s*:")


@dataclass(frozen=True)
class Call:
    """A request and its reply."""

    method: str
    url: str
    # By their names in lower case.
    headers: Mapping[str, str]
    # Parsed if it is JSON, and otherwise text.
    body: Any = None
    # In UTF-8, and empty if it was not recorded.
    reply: bytes = b""

    @classmethod
    def of(cls, method: str, url: str, headers: Mapping[str, str], body: str) -> "Call":
        headers = {name.lower(): value for name, value in headers.items()}
        if headers.get("content-type", "").startswith("multipart/"):  # most servers take either kind of form
            body, headers["content-type"] = urlencode(_MULTIPART_FIELD.findall(body)), urls.FORM_TYPE
        return cls(method.upper(), url.partition("#")[0], headers, _parsed(body) if body else None)

    @property
    def fields(self) -> dict[str, Any]:
        """What it asks for, by the names that `paging` uses. A GraphQL variable that is unset is None."""
        in_body = dict(
            parse_qsl(self.body, True) if urls.looks_like_a_form(self.body) else _leaves(self.body)
        )
        unset = {f"variables.{name}": None for name in _GRAPHQL_VARIABLE.findall(str(in_body.get("query")))}
        named = {BODY_PREFIX + name: value for name, value in (unset | in_body).items() if name}
        return dict(parse_qsl(urlsplit(self.url).query, True)) | named

    @property
    def options(self) -> dict[str, Any]:
        """The keys of a source that makes this request."""
        headers, body = (
            {name.title(): value for name, value in self.headers.items()},
            _without_nulls(self.body),
        )
        if any(name and value is None for name, value in _leaves(body)):  # TOML has no null
            body = json.dumps(body)
        elif not isinstance(body, str) and headers.get("Content-Type", "").startswith(rawjson.MEDIA_TYPE):
            del headers["Content-Type"]
        options = {"url": self.url, "headers": headers or None}
        options |= {"method": self.method, "body": body} if self.method != "GET" else {}
        return {key: value for key, value in options.items() if value is not None}

    def without_fields(self, unwanted: Unwanted) -> "Call":
        body = self.body
        body = (
            _form_without(body, unwanted) if urls.looks_like_a_form(body) else _json_without(body, unwanted)
        )
        return replace(self, url=url_without(self.url, unwanted), body=body)

    def without_headers(self, unwanted: Unwanted) -> "Call":
        return replace(self, headers={name: x for name, x in self.headers.items() if not unwanted(name, x)})


class Recording(NamedTuple):
    """What a browser did for one page."""

    page: str
    calls: Sequence[Call]
    # The markup of the page and of its frames, by their addresses: as drawn, or in a HAR file as sent.
    documents: Mapping[str, bytes]


def url_without(url: str, unwanted: Unwanted) -> str:
    address, _, query = url.partition("#")[0].partition("?")
    address = re.sub(r";(\w+)=([^/;]*)", lambda pair: "" if unwanted(*pair.groups()) else pair[0], address)
    return f"{address}?{_form_without(query, unwanted)}".removesuffix("?")


def _form_without(form: str, unwanted: Unwanted) -> str:
    """The pairs that stay are spelt as they were. One may hold JSON, as GraphQL's variables do."""
    kept = []
    for pair in form.split("&"):
        name, _, written = pair.partition("=")
        value = _parsed(unquote_plus(written))
        if (rest := _json_without(value, unwanted)) != value:
            kept.append(f"{name}={quote(json.dumps(rest, separators=(',', ':')))}")
        elif not unwanted(unquote_plus(name), value if isinstance(value, str) else ""):
            kept.append(pair)
    return "&".join(kept)


def _json_without(value: Any, unwanted: Unwanted) -> Any:
    if isinstance(value, list):
        return [_json_without(item, unwanted) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _json_without(item, unwanted)
        for name, item in value.items()
        if not unwanted(name, "" if isinstance(item, dict | list) else str(item))
    }


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, f"{path}.{step}".removeprefix("."))
    else:
        yield path, value


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return text
