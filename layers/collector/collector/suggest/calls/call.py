"""A request that a browser made: its reply, its credentials, and the keys of a source that repeats it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urlencode, urlsplit

from collector.connectors.paged.keys import BODY_PREFIX
from collector.http import urls
from collector.model import rawjson
from collector.model.written_keys import is_a_key

# Says of a name and its value whether to leave them out.
Unwanted = Callable[[str, str], bool]

_MULTIPART_FIELD = re.compile(r'; name="([^"]*)"\r?\n\r?\n(.*?)\r?\n--', re.DOTALL)
_GRAPHQL_VARIABLE = re.compile(r"\$(\w+)\s*:")
_SESSION_NAME = re.compile(
    r".*((?<!pos)session|sess_?id|[cx]srf|nonce|bearer|fingerprint|captcha|(visitor|device|user)[_-]?id).*|[_-]?(sid|uid)",
    re.IGNORECASE,
)
# What a site gives every visitor, as for a hosted search.
_SITE_KEY_NAME = re.compile(r".*(key|app_?id)", re.IGNORECASE)
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.")
_OPAQUE = re.compile(r"(?=[a-z_+/=]*\d)[\w+/=]{12,}|[\da-f-]{36}", re.ASCII | re.IGNORECASE)
# A cookie may also remember a search or an address, whose words are no secret.
_TELLING = re.compile(r"(?!https?:|/|%2F|www\.)((?=.*\d)\S{8,}|\S{20,})")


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
        headers = {name.title(): value for name, value in self.headers.items()}
        body = _without_nulls(self.body)
        if any(name and value is None for name, value in _leaves(body)):  # TOML has no null
            body = json.dumps(body)
        elif not isinstance(body, str) and headers.get("Content-Type", "").startswith(rawjson.MEDIA_TYPE):
            del headers["Content-Type"]
        options = {"url": self.url, "headers": headers or None}
        options |= {"method": self.method, "body": body} if self.method != "GET" else {}
        return {key: value for key, value in options.items() if value is not None}

    def without_fields(self, unwanted: Unwanted) -> "Call":
        without = _form_without if urls.looks_like_a_form(self.body) else _json_without
        return replace(self, url=url_without(self.url, unwanted), body=without(self.body, unwanted))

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


def is_opaque(value: str) -> bool:
    """Whether it holds a run that no person would type, such as a hash or a timestamp."""
    return _OPAQUE.search(value) is not None and " " not in value and not value.startswith(("http", "/"))


class Credentials:
    """The cookies and tokens of some calls, known by their names, their shapes and their values.

    `are_personal` says that the browser was the user's own, and so no key is kept.
    """

    def __init__(self, calls: Iterable[Call], *, are_personal: bool) -> None:
        self._are_personal = are_personal
        values = set()
        for call in calls:
            cookies = call.headers.get("cookie", "").split(";")
            values |= {cookie.partition("=")[2].strip('" ') for cookie in cookies}
            pairs = (*call.headers.items(), *((name, str(x)) for name, x in call.fields.items()))
            values |= {x.rpartition(" ")[2] for name, x in pairs if self._is_named_so(name, x)}
        self._values = {unquote(value) for value in values if _TELLING.fullmatch(value)}

    def appear_in(self, text: str) -> bool:
        text = unquote(text)
        return _JWT.search(text) is not None or any(value in text for value in self._values)

    def include(self, name: str, value: str) -> bool:
        return self._is_named_so(name, value) or self.appear_in(value)

    def include_header(self, name: str, value: str) -> bool:
        return self.include(name, value) or (self._are_personal and is_opaque(value))

    def taken_from(self, url: str) -> str:
        """The address without them, or only its origin if they are part of its path."""
        url = url_without(url, self.include)
        return urls.origin(url) if self.appear_in(url) or "@" in urlsplit(url).netloc else url

    def _is_named_so(self, name: str, value: str) -> bool:
        name = name.rpartition(".")[2]
        is_the_sites = not self._are_personal and _SITE_KEY_NAME.fullmatch(name)
        return bool(_SESSION_NAME.fullmatch(name) or is_a_key(name, value)) and not is_the_sites
