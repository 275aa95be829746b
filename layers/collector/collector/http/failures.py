"""What went wrong with a request, as an error that names its kind and cause."""

import gzip
import http.client
import re
import ssl
import zlib
from datetime import datetime

import urllib3.exceptions

from collector.http.messages import Headers
from collector.http.retry import has_requests_left, reset_seconds, retry_after_seconds
from collector.model.errors import HttpError, SourceError, SourceErrorKind

DRIVER_ERRORS = (OSError, EOFError, ValueError, zlib.error, urllib3.exceptions.HTTPError)

_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: (\d{3})")
_KINDS: dict[int, SourceErrorKind] = {
    401: "auth",
    403: "blocked",
    407: "auth",
    408: "timeout",
    429: "rate_limit",
    451: "blocked",
}


class BadHeader(ValueError):
    """A header that HTTP does not allow."""


def status_error(
    where: str, status: int, headers: Headers, excerpt: str, *, authenticated: bool, now: datetime
) -> HttpError:
    is_web_page = excerpt.startswith("<")
    kind = _kind_of(status)
    retry_after = _asked_wait(status, headers, now)
    if status == 403 and (retry_after is not None or "Retry-After" in headers):
        kind = "rate_limit"
    elif status == 403 and authenticated and not is_web_page:
        kind = "auth"
    message = f"{where} answered {_named(status)}"
    if retry_after:
        message += f" and asked for a wait of {retry_after:.0f} s"
    if excerpt and not is_web_page:
        message += f": {excerpt}"
    return HttpError(message, kind=kind, status=status, retry_after=retry_after)


def _kind_of(status: int) -> SourceErrorKind:
    return _KINDS.get(status, "server" if status >= 500 else "request")


def _named(status: int) -> str:
    return f"{status} {http.client.responses.get(status, '')}".rstrip()


def _asked_wait(status: int, headers: Headers, now: datetime) -> float | None:
    wait = retry_after_seconds(headers, now) if status in (403, 429, 503) else None
    is_used_up = status == 429 or (status == 403 and not has_requests_left(headers))
    return reset_seconds(headers, now) if wait is None and is_used_up else wait


def _wrapped_in(error: BaseException) -> BaseException | None:
    return next((argument for argument in error.args if isinstance(argument, BaseException)), None)


def driver_error(where: str, error: BaseException) -> SourceError:
    """Names the root cause only, since the drivers' own messages quote URLs and headers."""
    if isinstance(error, BadHeader | UnicodeEncodeError):
        return SourceError(f"a header for {where} holds a character that HTTP forbids", kind="config")
    if isinstance(error, ValueError):
        return SourceError(f"{where} is not a URL that can be requested", kind="request")
    if isinstance(error, gzip.BadGzipFile | zlib.error | EOFError | urllib3.exceptions.DecodeError):
        return SourceError(f"the compressed body of {where} is damaged or cut short", kind="shape")
    if isinstance(error, urllib3.exceptions.ProxyError):
        where = f"the proxy for {where}"
    while cause := error.__cause__ or error.__context__ or _wrapped_in(error):
        if isinstance(error, urllib3.exceptions.IncompleteRead):
            break
        error = cause
    if refusal := _TUNNEL_REFUSED.match(str(error)):
        status = int(refusal[1])
        return SourceError(f"{where} answered {_named(status)}", kind=_kind_of(status))
    if isinstance(error, ssl.SSLCertVerificationError):
        return SourceError(f"the certificate of {where} was refused: {error.verify_message}", kind="request")
    if isinstance(error, http.client.IncompleteRead):
        reason = "the reply was cut short"
    else:
        reason = getattr(error, "strerror", None) or type(error).__name__
    return SourceError(f"could not read {where}: {reason}", kind="network")
