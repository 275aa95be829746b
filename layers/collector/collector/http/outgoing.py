"""What a request carries, and what of that may go to an origin other than the source's own."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace
from urllib3 import HTTPHeaderDict
from urllib3.util import Url, make_headers, parse_url

from collector.http import forms, urls
from collector.http.auth import Credentials
from collector.http.cookies import merged_cookies
from collector.http.failures import BadHeader
from collector.http.messages import Headers
from collector.model import rawjson
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.version import VERSION

_DEFAULT_HEADERS = {"User-Agent": f"Collector/{VERSION}", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
# These tell another origin nothing, so they may follow a redirect or a link to one.
_CONDITIONS = {"if-modified-since", "if-none-match", "if-range", "range"}
_HARMLESS_HEADERS = {"accept", "accept-encoding", "accept-language", "user-agent", *_CONDITIONS}
_HEADER_NAME, _HEADER_VALUE = re.compile(r"[^:\s][^:\r\n]*"), re.compile(r"(?:\S[^\r\n]*)?")


class Prepared(NamedTuple):
    """A request as it is sent."""

    method: str
    url: Url
    headers: Headers
    body: bytes | None


class Request(msgspec.Struct, frozen=True):
    """A request on its way through redirects."""

    method: str
    url: str
    headers: Headers
    body: object = None
    # Whether a reply that is a gzip file should be unpacked.
    unpack: bool = True

    def at_home(self, headers: Headers, credentials: Credentials) -> "Request":
        merged = {**headers, **credentials.headers, **self.headers}
        return replace(self, url=urls.with_params(self.url, credentials.params), headers=merged)

    def abroad(self, headers: Headers, secrets: Secrets) -> "Request":
        url = urls.without_pairs(self.url, secrets.appear_in)
        if secrets.appear_in(urlsplit(url).path):
            raise SourceError(
                f"refused to send a secret to another origin, {urls.shown(url)}", kind="address"
            )
        return replace(self, url=url, headers={**_harmless(headers), **self.headers})

    def with_cookies(self, from_the_jar: str, own: Headers) -> "Request":
        """Adds the jar's cookies.

        They replace the configured ones of the same name, but not those that the connector sends.
        """
        if not from_the_jar:
            return self
        headers = _merged(self.headers)
        headers["Cookie"] = merged_cookies(
            headers.get("Cookie", ""), from_the_jar, _merged(own).get("Cookie", "")
        )
        return replace(self, headers=headers)

    def redirected(self, status: int, location: str) -> "Request":
        # http.client reads headers as Latin-1, but servers write locations in UTF-8.
        target = urls.follow(self.url, location.encode("latin-1").decode("utf-8", "replace"))
        return (self if status in (307, 308) else replace(self, method="GET", body=None))._moved_to(target)

    def refreshed(self, target: str) -> "Request":
        """The request for a meta refresh's target.

        What was asked about one page's version says nothing of another page.
        """
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _CONDITIONS}
        return replace(self, method="GET", body=None, headers=headers)._moved_to(target)

    def _moved_to(self, target: str) -> "Request":
        if urls.same_origin(self.url, target):
            return replace(self, url=target)
        if self.body is not None:
            raise SourceError(
                "refused to send the request's body to another origin. "
                f"Set url to {urls.shown(target)} if you trust it",
                kind="address",
            )
        return replace(self, url=target, headers=_harmless(self.headers))

    def prepared(self) -> Prepared:
        """The request in the form that is sent. Raises ValueError for a URL or header that has none."""
        url, headers, body = parse_url(self.url.lstrip()), _merged(_DEFAULT_HEADERS, self.headers), self.body
        if not url.host or url.host.startswith(("*", ".")):
            raise ValueError("no such host can exist")
        if isinstance(body, Mapping) and forms.is_form_type(headers.get("Content-Type") or ""):
            body = forms.encode_form(body)
        elif not isinstance(body, str | bytes | None):
            body = rawjson.encode(body)
            headers.setdefault("Content-Type", rawjson.MEDIA_TYPE)
        method, data = self.method.upper(), body.encode() if isinstance(body, str) else body
        if data or method not in ("GET", "HEAD"):
            headers["Content-Length"] = str(len(data or b""))
        if url.auth and ":" in url.auth and url.auth != ":":
            headers["Authorization"] = make_headers(basic_auth=unquote(url.auth))["authorization"]
        bare = Url(url.scheme, None, url.host, url.port, url.path or "/", url.query or None)
        return Prepared(method, bare, headers, data or None)


def user_agent(headers: Headers) -> str:
    own = (value for name, value in reversed([*headers.items()]) if name.lower() == "user-agent")
    return next(own, _DEFAULT_HEADERS["User-Agent"])


def _merged(*layers: Headers) -> HTTPHeaderDict:
    """Headers of which the later replace the earlier, whatever their case. Raises BadHeader."""
    merged = HTTPHeaderDict()
    for layer in layers:
        for name, value in layer.items():
            merged[_checked(name, _HEADER_NAME)] = _checked(value, _HEADER_VALUE)
    return merged


def _checked(part: object, form: re.Pattern[str]) -> str:
    """A header's name or value as text. A connector may give either as bytes."""
    text = part.decode("latin-1") if isinstance(part, bytes) else part
    if not (isinstance(text, str) and form.fullmatch(text)):
        raise BadHeader
    return text


def _harmless(headers: Headers) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() in _HARMLESS_HEADERS}
