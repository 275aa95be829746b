"""OAuth2 client credentials."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlencode

from collector.http import forms, urls
from collector.http.messages import Headers, Response
from collector.model.errors import HttpError, SourceError

# Sends a form to a token endpoint.
Post = Callable[[str, Headers, str], Response]

_FORM = {"Content-Type": forms.MEDIA_TYPE, "Accept": "application/json"}
_REFUSALS = (400, 401, 403)


@dataclass(frozen=True)
class Grant:
    """What a token is asked for with."""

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
        return post(grant.token_url, _FORM, urlencode(form | identity))
    except HttpError as error:
        if not _is_a_refusal(error):
            raise
    try:
        headers = basic(quote_plus(grant.client_id), quote_plus(grant.client_secret))
        return post(grant.token_url, {**_FORM, **headers}, urlencode(form))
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
