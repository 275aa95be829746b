"""The standard library's cookie jar, with a browser's rules. It is imported only once a cookie is set."""

import re
import urllib.request
from email.message import Message
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any, cast
from urllib.parse import urlsplit

_ADDRESS = re.compile(r"[\d.]+|.*:.*")


class _BrowserPolicy(DefaultCookiePolicy):
    """The standard library's rules, tightened where they are looser than RFC 6265."""

    def __init__(self) -> None:
        # None for all of "co.uk", and one that names no domain does not go to subdomains.
        super().__init__(strict_domain=True, strict_ns_domain=self.DomainStrictNonDomain)

    def set_ok(self, cookie: Cookie, request: urllib.request.Request) -> bool:
        host = urlsplit(request.full_url).hostname or ""
        if cookie.domain_specified and _ADDRESS.fullmatch(host) and cookie.domain != f".{host}":
            return False  # an address has no parent domain
        return super().set_ok(cookie, request)


class _Headers(Message):
    """Set-Cookie lines, in the shape in which the jar asks a reply for them."""

    def info(self) -> Message:
        return self


class BrowserJar(CookieJar):
    """A jar that deals in URLs and header lines."""

    def __init__(self) -> None:
        super().__init__(_BrowserPolicy())

    def take(self, url: str, set_cookie_line: str) -> None:
        headers = _Headers()
        headers["Set-Cookie"] = set_cookie_line
        self.extract_cookies(cast(Any, headers), urllib.request.Request(url))

    def header_for(self, url: str) -> str:
        request = urllib.request.Request(url)
        self.add_cookie_header(request)
        return request.get_header("Cookie", "")
