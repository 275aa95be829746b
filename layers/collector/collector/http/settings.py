"""The keys that shape a source's HTTP client, whatever its connector."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, field_validator

from collector.http.auth import REFERENCE_FORMS, Auth
from collector.http.guard import Guard
from collector.http.messages import Response
from collector.http.proxy import checked_proxy
from collector.model.options import Duration, Options
from collector.model.secrets import is_reference
from collector.model.times import parse_rate

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SECRET_HEADERS = {"authorization", "api-key", "x-api-key"}
_LONGEST_TIMEOUT = timedelta(minutes=10)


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
    proxy: Annotated[str, AfterValidator(checked_proxy)] | None = None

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
