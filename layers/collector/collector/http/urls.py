"""Pure functions on URLs and forms. What a source wrote is left as it was, but for the pairs named."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import SplitResult, quote, unquote_plus, urlencode, urljoin, urlsplit

from collector.model.errors import SourceError

_PORTS = {"http": 80, "https": 443}
# From the root, with nothing that joining would tidy.
_PLAIN_PATH = re.compile(r"(/[\w%~-][\w%~.-]*+)++/?(\?[\w%=&.+-]++)?")

FORM_TYPE = "application/x-www-form-urlencoded"


@lru_cache(maxsize=256)
def is_web_url(url: str) -> bool:
    try:
        parts = _split(url)
        return parts.scheme in _PORTS and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_file_url(url: str) -> bool:
    return url.startswith("file:")


def same_origin(home: str, url: str) -> bool:
    """Whether what is meant for `home` may go to `url`. An upgrade to https counts as the same."""
    if not (is_web_url(home) and is_web_url(url)):
        return False
    (scheme, host, port), target = _origin(home), _origin(url)
    return target == (scheme, host, port) or (
        (scheme, port) == ("http", 80) and target == ("https", host, 443)
    )


def origin(url: str) -> str:
    """The scheme, host and port as they were written, with no credentials."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def ascii_host(host: str) -> str:
    """The host in IDNA, or UnicodeError. Python's own codec would turn gießen into giessen."""
    if host.isascii():
        return host
    import idna

    return idna.encode(host, uts46=True).decode()


def host_and_port(url: str) -> str:
    _, host, port = _origin(url)
    return f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"


@lru_cache(maxsize=256)
def _origin(url: str) -> tuple[str, str | None, int]:
    parts = _split(url)
    return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]


def _split(url: str) -> SplitResult:
    """The URL's parts. A backslash ends the host, as it does when the request is sent."""
    return urlsplit(url.replace("\\", "/"))


def follow(base: str, link: str) -> str:
    """Where a redirect or next link leads, which must be on the web."""
    target = joined(base, link.strip())
    if not is_web_url(target):
        raise SourceError("the reply points to a link that is not a valid http or https URL", kind="shape")
    return target


def absolute(base: str, link: object) -> str | None:
    """A record's link as a whole URL. It never inherits the query of `base`, which may hold a key."""
    if not isinstance(link, str) or not (link := link.strip()):
        return None
    if link.startswith(("https://", "http://")) or is_file_url(base):
        return link
    return joined(base.partition("?")[0], link)


def joined(base: str, link: str) -> str:
    try:
        if _PLAIN_PATH.fullmatch(link):  # most are, and urljoin takes ten times as long
            return _root_of(base) + link[1:]
        return urljoin(base, link)
    except ValueError:
        return link


@lru_cache(maxsize=256)
def _root_of(url: str) -> str:
    return urljoin(url, "/")


def without_pairs(url: str, unwanted: Callable[[str], bool]) -> str:
    address, _, query = url.partition("#")[0].partition("?")
    kept = "&".join(pair for pair in query.split("&") if pair and not unwanted(pair))
    return f"{address}?{kept}" if kept else address


def with_params(url: str, params: Mapping[str, Any] | None) -> str:
    """Adds parameters, replacing any of the same name."""
    if not params:
        return url
    base = without_pairs(url, lambda pair: name_of(pair) in params)
    query = urlencode(_pairs(params), quote_via=quote, errors="replace")
    return base + ("&" if "?" in base else "?") + query if query else base


def name_of(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])


def _pairs(params: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The names and values of a query. A list repeats its name, and None is left out."""
    return [
        (name, str(item).lower() if isinstance(item, bool) else item)
        for name, value in params.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
    ]


def shown(url: str) -> str:
    """The URL as messages show it, with no query or credentials, either of which may hold a key."""
    scheme, separator, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return scheme + separator + host.rpartition("@")[2] + slash + path


def is_form_type(content_type: str) -> bool:
    return content_type.strip().lower().startswith(FORM_TYPE)


def looks_like_a_form(body: object) -> bool:
    return isinstance(body, str) and "=" in body and not body.lstrip().startswith(("{", "[", "<"))


def with_field(form: str, name: str, value: Any) -> str:
    """Sets one field of a form that is already encoded, and leaves the rest as it was written."""
    kept = [pair for pair in form.strip().split("&") if pair and name_of(pair) != name]
    return "&".join([*kept, urlencode(form_pairs({name: value}), errors="replace")])


def form_pairs(fields: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    """A form's names and values. A field of a table within is named with a dot, as TOML would write it."""
    pairs = []
    for name, value in fields.items():
        if isinstance(value, Mapping):
            pairs += form_pairs(value, f"{prefix}{name}.")
        else:
            pairs += _pairs({f"{prefix}{name}": value})
    return pairs
