"""The HTTP client as a connector sees it."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from collector.http.decoding import Decoded, decode
from collector.model import limits, rawjson
from collector.model.errors import SourceError, SourceErrorKind

Params = Mapping[str, Any]
Headers = Mapping[str, str]


@dataclass(frozen=True)
class Response:
    """A successful reply, or a 304. Header names match in any case."""

    status: int
    url: str
    headers: Headers
    content: bytes

    def decoded(self, encoding: str | None = None) -> Decoded:
        return decode(self.content, content_type=self.headers.get("Content-Type", ""), encoding=encoding)

    @property
    def text(self) -> str:
        return self.decoded().utf8.decode()

    def json(self) -> Any:
        """The parsed body. Its numbers keep their digits when stored."""
        body = self.decoded().utf8
        try:
            return rawjson.parse(body)
        except json.JSONDecodeError as error:
            raise not_json(error) from None
        except RecursionError:
            raise limits.too_deep() from None


class BrokenOff(SourceError):
    """A chunked reply or a gzip file that stopped before its end."""

    def __init__(self, message: str, *, kind: SourceErrorKind) -> None:
        super().__init__(message, kind=kind)
        # The reply as far as it came, less what a stream has already given.
        self.start = Response(200, "", {}, b"")
        self.is_gzip_file = False


# Raises SourceError for a reply that is a failure despite its status. The error's kind then decides,
# as a status would, whether the request is tried again and counts against its host.
Check = Callable[[Response], object]


@dataclass(frozen=True)
class Stream:
    """A successful reply whose body is read a piece at a time."""

    status: int
    url: str
    headers: Headers
    chunks: Iterator[bytes]
    # Whether `chunks` are unpacked from a gzip file.
    is_gzip_file: bool


class Http(Protocol):
    """An HTTP client whose every call obeys the timeout, the deadline, the limits and the address guard."""

    def get(self, url: str, *, params: Params | None = None, headers: Headers | None = None) -> Response: ...

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Params | None = None,
        headers: Headers | None = None,
        body: object = None,
        check: Check | None = None,
    ) -> Response:
        """Text and bytes in `body` are sent as they are, and the rest as JSON, or a form by its type."""

    def stream(
        self,
        url: str,
        *,
        params: Params | None = None,
        headers: Headers | None = None,
        method: str = "GET",
        body: object = None,
        whole_if: Callable[[bytes], bool] | None = None,
        unpack: bool = True,
    ) -> AbstractContextManager[Stream]:
        """If `whole_if` holds for the body's start, it comes as one chunk, on the terms of `request`."""


class SourceClient(Http, Protocol):
    """The client as the engine sees it."""

    # The reply to the latest request, if it got one, with up to a megabyte of its body.
    last_reply: Response | None

    def cookies(self) -> dict[str, str]:
        """The values of those that replies have set, by name."""


def unexpected_page(expected: str) -> SourceError:
    return SourceError(
        f"the reply is a web page or other markup where {expected} was expected. "
        "The site may be refusing this client, or url may be wrong",
        kind="blocked",
    )


def not_json(error: json.JSONDecodeError) -> SourceError:
    start = error.doc[:1000].lstrip()
    if start.startswith("<"):
        return unexpected_page("JSON")
    problem = f"{error.msg} at line {error.lineno}, column {error.colno}" if start else "it is empty"
    return SourceError(f"the reply is not JSON: {problem}", kind="shape")


def shows_its_end(headers: Headers) -> bool:
    """Whether the client would notice if the body broke off, which it cannot when only a hang-up ends it."""
    return "Content-Length" in headers or "chunked" in headers.get("Transfer-Encoding", "").lower()
