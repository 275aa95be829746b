"""Conditional GET: what to remember of a reply, and how to ask whether it has changed."""

from datetime import datetime, timedelta
from http import HTTPStatus

import msgspec

from collector.http.messages import Headers
from collector.model.errors import SourceError
from collector.model.times import format_time, parse_time

_LONGEST_ETAG = 200


class Validator(msgspec.Struct, frozen=True, array_like=True):
    """An ETag or a date, as the header that asks about the request whose digest is `request`."""

    request: str
    header: str
    value: str


def validator_of(request: str, headers: Headers, now: datetime) -> Validator | None:
    etag = headers.get("ETag")
    if etag and len(etag) <= _LONGEST_ETAG:
        return Validator(request, "If-None-Match", etag)
    modified = modified_at(headers)
    # Last-Modified counts whole seconds, so it would hide a second change within the same one.
    if modified and (parse_time(headers.get("Date")) or now) - modified >= timedelta(seconds=1):
        return Validator(request, "If-Modified-Since", headers["Last-Modified"])
    return None


def conditional_headers(validator: Validator | None, request: str) -> Headers:
    return {validator.header: validator.value} if validator and validator.request == request else {}


def refuse_unasked_304(status: int, sent: Headers) -> None:
    """Raises for a 304 to a request with no condition. `sent` is what `conditional_headers` gave."""
    if status == HTTPStatus.NOT_MODIFIED and not sent:
        raise SourceError("the reply is 304 Not Modified, though no version was named", kind="server")


def modified_at(headers: Headers) -> datetime | None:
    return parse_time(headers.get("Last-Modified"))


def stale_warning(headers: Headers, last_modified: datetime | None) -> str | None:
    """The warning for a reply that is older than the last, as a cache may send, or else None."""
    modified = modified_at(headers)
    if not (modified and last_modified and modified < last_modified):
        return None
    return f"the reply is from {format_time(modified)}, older than the last one, so it was passed over"
