"""The kinds of `auth`, and OAuth2's tokens. Each kind holds references, and gives a request's credentials."""

import base64
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self
from urllib.parse import quote_plus

import msgspec
from pydantic import AfterValidator, Field, field_validator, model_validator

from collector.http import urls
from collector.http.messages import Headers, Response
from collector.model.errors import HttpError, SourceError
from collector.model.options import Options
from collector.model.secrets import Secrets, is_reference, with_secrets

REFERENCE_FORMS = '"env:NAME", "ssm:/collector/name" or "secretsmanager:collector/name"'

# Sends a form to a token endpoint.
Post = Callable[[str, Headers, dict[str, str]], Response]

_FORM = {"Content-Type": urls.FORM_TYPE, "Accept": "application/json"}
_REFUSALS = (400, 401, 403)


def _require_reference(value: str) -> str:
    if not is_reference(value):
        raise ValueError(f"a secret must be a reference, not the value itself. Write {REFERENCE_FORMS}")
    return value


TokenFor = Callable[["Grant"], str]
Reference = Annotated[str, AfterValidator(_require_reference)]


class Credentials(msgspec.Struct, frozen=True):
    """The headers and parameters that authenticate a request."""

    headers: dict[str, str] = msgspec.field(default_factory=dict)
    params: dict[str, str] = msgspec.field(default_factory=dict)


class Bearer(Options):
    """A token in the Authorization header."""

    kind: Literal["bearer"]
    token: Reference

    def credentials(self, secrets: Secrets, token_for: TokenFor) -> Credentials:
        return Credentials(headers={"Authorization": f"Bearer {secrets.resolve(self.token)}"})


class ApiKey(Options):
    """A key in a header or a parameter."""

    kind: Literal["api_key"]
    key: Reference
    header: str | None = None
    param: str | None = None

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.header and self.param:
            raise ValueError("set header or param, not both")
        return self

    def credentials(self, secrets: Secrets, token_for: TokenFor) -> Credentials:
        key = secrets.resolve(self.key)
        if self.param:
            return Credentials(params={self.param: key})
        return Credentials(headers={self.header or "X-Api-Key": key})


class Basic(Options):
    """A user name and a password."""

    kind: Literal["basic"]
    username: str
    password: Reference

    def credentials(self, secrets: Secrets, token_for: TokenFor) -> Credentials:
        username = with_secrets(self.username, secrets.resolve)
        return Credentials(headers=basic_header(secrets, username, secrets.resolve(self.password)))


class OAuth2(Options):
    """A token that is granted for a client's id and secret."""

    kind: Literal["oauth2"]
    token_url: str
    client_id: str
    client_secret: Reference
    scope: str | None = None

    @field_validator("token_url")
    @classmethod
    def _is_on_the_web(cls, url: str) -> str:
        if not urls.is_web_url(url):
            raise ValueError("not a valid http or https URL")
        return url

    def grant(self, secrets: Secrets) -> "Grant":
        client_id = with_secrets(self.client_id, secrets.resolve)
        return Grant(self.token_url, client_id, secrets.resolve(self.client_secret), self.scope)

    def credentials(self, secrets: Secrets, token_for: TokenFor) -> Credentials:
        token = token_for(self.grant(secrets))
        secrets.remember(token)
        return Credentials(headers={"Authorization": f"Bearer {token}"})


Auth = Annotated[Bearer | ApiKey | Basic | OAuth2, Field(discriminator="kind")]


def basic_header(secrets: Secrets, username: str, password: str) -> dict[str, str]:
    encoded = base64.b64encode(f"{username}:{password}".encode()).decode()
    secrets.remember(encoded)
    return {"Authorization": f"Basic {encoded}"}


@dataclass(frozen=True)
class Grant:
    """An OAuth2 client credentials grant: where a token is asked for, and by whom."""

    token_url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str | None


class Tokens:
    """The access tokens that have been granted, each kept until it expires or is refused."""

    def __init__(self) -> None:
        self._granted: dict[Grant, tuple[str, float]] = {}

    def get(self, grant: Grant, post: Post, basic: Callable[[str, str], Headers]) -> str:
        token, renew_at = self._granted.get(grant, ("", 0.0))
        if not token or renew_at <= time.monotonic():
            token, lifetime = _read_token(_ask(grant, post, basic), grant)
            # Early, so that it does not expire on its way to the source.
            self._granted[grant] = (token, time.monotonic() + lifetime - min(60, lifetime / 10))
        return token

    def forget(self, grant: Grant) -> None:
        self._granted.pop(grant, None)


def _ask(grant: Grant, post: Post, basic: Callable[[str, str], Headers]) -> Response:
    """Servers take the client's credentials either in the form or as Basic, and do not say which."""
    form = {"grant_type": "client_credentials"} | ({"scope": grant.scope} if grant.scope else {})
    try:
        identity = {"client_id": grant.client_id, "client_secret": grant.client_secret}
        return post(grant.token_url, _FORM, form | identity)
    except HttpError as error:
        if not _is_a_refusal(error):
            raise
    try:
        headers = basic(quote_plus(grant.client_id), quote_plus(grant.client_secret))
        return post(grant.token_url, {**_FORM, **headers}, form)
    except HttpError as error:
        if not _is_a_refusal(error):
            raise
        raise SourceError(f"no token was granted: {error}", kind="auth") from None


def _is_a_refusal(error: HttpError) -> bool:
    return error.status in _REFUSALS and error.kind != "rate_limit"


def _read_token(reply: Response, grant: Grant) -> tuple[str, float]:
    document = reply.json()
    token = document.get("access_token") if isinstance(document, dict) else None
    if not isinstance(token, str) or not token:
        raise SourceError(f"the reply of {urls.shown(grant.token_url)} has no access_token", kind="auth")
    with suppress(KeyError, TypeError, ValueError):
        return token, float(document["expires_in"])
    return token, math.inf
