"""The cookies of one run, which are sent back by a browser's rules and kept nowhere but in memory."""

import re
import urllib.request
from functools import cache
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import urlsplit

from collector.model.secrets import Secrets

# Browsers keep about as much for one site.
_MOST_COOKIES, _LONGEST_COOKIE = 180, 4096
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\n-\x1f\x7f]")
_ADDRESS = re.compile(r"[\d.]+|.*:.*")


class Cookies(CookieJar):
    """A jar of bounded size. `secrets` is told of each cookie, to keep it out of messages."""

    def __init__(self, secrets: Secrets) -> None:
        super().__init__(_BrowserPolicy(secrets))

    def by_name(self) -> dict[str, str]:
        return {cookie.name: cookie.value or "" for cookie in self}

    def set_cookie(self, cookie: Cookie) -> None:
        if len(self) < _MOST_COOKIES or cookie.name in self.by_name():
            super().set_cookie(cookie)


class _BrowserPolicy(DefaultCookiePolicy):
    """The standard library's rules, tightened where they are looser than RFC 6265."""

    def __init__(self, secrets: Secrets) -> None:
        # A cookie that names no domain does not go to subdomains.
        super().__init__(strict_ns_domain=self.DomainStrictNonDomain)
        self._secrets = secrets

    def set_ok(self, cookie: Cookie, request: urllib.request.Request) -> bool:
        value = cookie.value or ""
        self._secrets.remember_cookie(cookie.name, value)
        if len(cookie.name + value) > _LONGEST_COOKIE or _CONTROL_CHARACTER.search(value):
            return False
        host, domain = urlsplit(request.get_full_url()).hostname or "", cookie.domain.lstrip(".")
        is_shared = cookie.domain_specified and domain != host
        # An address has no parent domain, and one such as co.uk belongs to no one site.
        if is_shared and (_ADDRESS.fullmatch(host) or _public_suffixes().is_public(domain)):
            return False
        return super().set_ok(cookie, request)


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # its list takes a while to read

    return PublicSuffixList()


def merged_cookies(*headers: str) -> str:
    """One Cookie header out of several. A later one's names replace an earlier one's."""
    pairs: list[str] = []
    for header in headers:
        later = [pair.strip() for pair in header.split(";") if pair.strip()]
        names = {pair.partition("=")[0] for pair in later}
        pairs = [pair for pair in pairs if pair.partition("=")[0] not in names] + later
    return "; ".join(pairs)
