"""The keys that shape a source's HTTP client, whatever its connector."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, field_validator

from collector.http import urls
from collector.http.auth import REFERENCE_FORMS, Auth, basic_header
from collector.http.guard import Guard
from collector.http.messages import Response
from collector.model.errors import SourceError
from collector.model.options import Duration, Options
from collector.model.secrets import Secrets, is_reference
from collector.model.times import parse_rate

_PROXY_FORM = 'an http or https URL with no path, as "http://proxy.example:3128"'

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECRET_HEADERS = {"authorization", "api-key", "x-api-key"}
_LONGEST_TIMEOUT = timedelta(minutes=10)


class Proxy(NamedTuple):
    """Where a proxy is, and the headers that are for it alone."""

    url: str
    headers: dict[str, str]


def _checked_proxy(written: str) -> str:
    """Returns a proxy's URL or reference if it is sound. The ValueError never quotes it."""
    if not (is_reference(written) or _is_a_proxy_url(written)):
        raise ValueError(f"must be {_PROXY_FORM}, or a reference to one")
    if not is_reference(written) and "@" in written:
        raise ValueError(f"it holds credentials, which would be stored. Put it all behind {REFERENCE_FORMS}")
    return written


def proxy_at(written: str, secrets: Secrets) -> Proxy:
    url = secrets.resolve(written) if is_reference(written) else written
    if not _is_a_proxy_url(url):
        raise SourceError(f"proxy: {written} must hold {_PROXY_FORM}", kind="config")
    parts, headers = urlsplit(url), {}
    if parts.username is not None:
        username, password = unquote(parts.username), unquote(parts.password or "")
        for secret in filter(None, [password or username]):  # some take a key as the user's name
            secrets.remember(secret)
        headers["Proxy-Authorization"] = basic_header(secrets, username, password)["Authorization"]
    return Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", headers)


def _is_a_proxy_url(url: str) -> bool:
    return urls.is_web_url(url) and not any(part.strip("/") for part in urlsplit(url)[2:])


@dataclass(frozen=True)
class ClientPolicy:
    """What a connector's kind of source expects of a client. A source's own `rate` comes first."""

    obeys_robots: bool = False
    rate: timedelta | None = None
    # Where a reply leads, if it is only a web page's way of redirecting.
    refresh_target: Callable[[Response], str | None] | None = None


WEB_POLICY = ClientPolicy(obeys_robots=True, rate=timedelta(seconds=1))


class HttpSettings(Options):
    """How a source's requests are made."""

    timeout: Duration = timedelta(seconds=30)
    # Kept as the gap between two requests.
    rate: Annotated[timedelta, BeforeValidator(parse_rate)] | None = None
    allow_private: tuple[str, ...] = ()
    headers: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    auth: Auth | None = None
    proxy: Annotated[str, AfterValidator(_checked_proxy)] | None = None

    @field_validator("timeout")
    @classmethod
    def _fits_in_a_lease(cls, timeout: timedelta) -> timedelta:
        if not timedelta(0) < timeout <= _LONGEST_TIMEOUT:
            raise ValueError('must be more than "0s" and at most "10m"')
        return timeout

    @field_validator("allow_private")
    @classmethod
    def _are_hosts_or_networks(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        Guard(entries)
        return entries

    @field_validator("headers")
    @classmethod
    def _are_fit_to_store_and_send(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError(f'"{name}" has a character that HTTP forbids. Use plain ASCII on one line')
            if name.lower() in _SECRET_HEADERS and not is_reference(value):
                raise ValueError(f"{name} is a secret, and would be stored. Use auth, or {REFERENCE_FORMS}")
        return headers
