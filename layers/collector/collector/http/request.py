"""A request, and what of it may go to an origin other than the source's own."""

import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec.structs import replace
from urllib3.util import Url, parse_url

from collector.http import urls
from collector.http.auth import Credentials
from collector.http.messages import Headers
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.version import VERSION

USER_AGENT = f"Collector/{VERSION}"
# These tell another origin nothing, so they may follow a redirect or a link to one.
_CONDITIONS = {"if-modified-since", "if-none-match", "if-range", "range"}
_HARMLESS_HEADERS = {"accept", "accept-encoding", "accept-language", "user-agent", *_CONDITIONS}
_DOT_SEGMENT = re.compile(r"(?<=/)(?:%2e|\.){1,2}(?=/|$)", re.IGNORECASE)


class Request(msgspec.Struct, frozen=True):
    """A request on its way through redirects."""

    method: str
    url: str
    headers: Headers
    body: object = None
    # Whether a reply that is a gzip file should be unpacked.
    unpack: bool = True

    def for_own_origin(self, headers: Headers, credentials: Credentials) -> "Request":
        """The request as it goes to the source's own origin, with its headers and credentials."""
        merged = {**headers, **credentials.headers, **self.headers}
        return replace(self, url=urls.with_params(self.url, credentials.params), headers=merged)

    def for_other_origin(self, headers: Headers, secrets: Secrets) -> "Request":
        """The request as it goes to any other origin, with no secret."""
        url = urls.without_pairs(self.url, secrets.appear_in)
        if secrets.appear_in(urlsplit(url).path):
            raise SourceError(
                f"refused to send a secret to another origin, {urls.shown(url)}", kind="address"
            )
        return replace(self, url=url, headers={**_harmless(headers), **self.headers})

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


@lru_cache(maxsize=256)
def normalized(url: str) -> Url:
    """The URL as it is sent, and so as robots.txt judges it: escaped, with no dot segment or fragment."""
    address, mark, query = url.lstrip().partition("#")[0].partition("?")
    # To browsers and servers, %2e%2e is a dot segment too.
    address = _DOT_SEGMENT.sub(lambda dots: unquote(dots[0]), address)
    with suppress(ValueError):
        parts = parse_url(address + mark + query)
        if parts.host and not parts.host.startswith(("*", ".")):
            return parts._replace(path=parts.path or "/", query=parts.query or None)
    raise SourceError(f"{urls.shown(url)} is not a URL that can be requested", kind="request")


def user_agent(headers: Headers) -> str:
    own = (value for name, value in reversed([*headers.items()]) if name.lower() == "user-agent")
    return next(own, USER_AGENT)


def _harmless(headers: Headers) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() in _HARMLESS_HEADERS}
