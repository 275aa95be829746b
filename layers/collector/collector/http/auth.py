"""The kinds of `auth`. Each holds references, and yields what a request must carry."""

import base64
from collections.abc import Callable
from typing import Annotated, Literal, Self

import msgspec
from pydantic import AfterValidator, Field, field_validator, model_validator

from collector.http import urls
from collector.http.oauth import Grant
from collector.model.options import Options
from collector.model.secrets import Secrets, is_reference, with_secrets

REFERENCE_FORMS = '"env:NAME", "ssm:/collector/name" or "secretsmanager:collector/name"'


def _require_reference(value: str) -> str:
    if not is_reference(value):
        raise ValueError(f"a secret must be a reference, not the value itself. Write {REFERENCE_FORMS}")
    return value


TokenFor = Callable[[Grant], str]
Reference = Annotated[str, AfterValidator(_require_reference)]


class Credentials(msgspec.Struct, frozen=True):
    """What a request must carry to be let in."""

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

    def grant(self, secrets: Secrets) -> Grant:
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
