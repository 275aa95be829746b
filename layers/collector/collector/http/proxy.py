"""The one proxy that a source may name."""

from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from collector.http import urls
from collector.http.auth import REFERENCE_FORMS, basic_header
from collector.model.errors import SourceError
from collector.model.secrets import Secrets, is_reference

_FORM = 'an http or https URL with no path, as "http://proxy.example:3128"'


class Proxy(NamedTuple):
    """Where a proxy is, and the headers that are for it alone."""

    url: str
    headers: dict[str, str]


def checked_proxy(written: str) -> str:
    """Returns a proxy's URL or reference if it is sound. The ValueError never quotes it."""
    if not (is_reference(written) or _is_a_proxy_url(written)):
        raise ValueError(f"must be {_FORM}, or a reference to one")
    if not is_reference(written) and "@" in written:
        raise ValueError(f"it holds credentials, which would be stored. Put it all behind {REFERENCE_FORMS}")
    return written


def proxy_at(written: str, secrets: Secrets) -> Proxy:
    url = secrets.resolve(written) if is_reference(written) else written
    if not _is_a_proxy_url(url):
        raise SourceError(f"proxy: {written} must hold {_FORM}", kind="config")
    parts, headers = urlsplit(url), {}
    if parts.username is not None:
        username, password = unquote(parts.username), unquote(parts.password or "")
        for secret in filter(None, [password or username]):  # some take a key as the user's name
            secrets.remember(secret)
        headers["Proxy-Authorization"] = basic_header(secrets, username, password)["Authorization"]
    return Proxy(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", headers)


def _is_a_proxy_url(url: str) -> bool:
    return urls.is_web_url(url) and not any(part.strip("/") for part in urlsplit(url)[2:])
