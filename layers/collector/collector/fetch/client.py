"""The HTTP client of one run of one source."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import urlsplit

import requests

from collector.fetch import urls
from collector.fetch.auth import Credentials, OAuth2
from collector.fetch.body import CHUNK_BYTES, Body
from collector.fetch.breaker import Tally, Witness, refuse_if_open
from collector.fetch.exchange import Exchange
from collector.fetch.failures import DRIVER_ERRORS, status_error
from collector.fetch.files import open_file
from collector.fetch.guard import Guard
from collector.fetch.line import watchdog
from collector.fetch.messages import Check, Headers, Params, Response, Stream
from collector.fetch.oauth import forget_token
from collector.fetch.outgoing import Request, user_agent
from collector.fetch.rate import wait_for_turn
from collector.fetch.retry import with_retries
from collector.fetch.robots import crawl_delay_for
from collector.fetch.settings import HttpSettings, Manners
from collector.fetch.transport import Transport
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, SourceError
from collector.model.secrets import Secrets, with_secrets
from collector.model.text import clip, printable
from collector.model.times import utc_now

T = TypeVar("T")

_REDIRECTS = {301, 302, 303, 307, 308}
_EXCERPT_BYTES = 120


class _Opened(NamedTuple):
    status: int
    url: str
    headers: Headers
    body: Body


class Client:
    """`home` is the source's own URL. Its origin alone is sent `auth` and `headers`. Threads may share it."""

    def __init__(
        self, home: str | None, settings: HttpSettings, manners: Manners, secrets: Secrets, deadline: Deadline
    ) -> None:
        self._home = home
        self._settings = settings
        self._obeys_robots = manners.obeys_robots
        self._rate = settings.rate or manners.rate
        self._secrets = secrets
        self._deadline = deadline
        self._guard = Guard(settings.allow_private)
        self._transport = Transport()
        self._witness = Witness(home)

    def close(self) -> None:
        self._transport.close()
        watchdog.dismiss_if_idle()

    def get(self, url: str, *, params: Params | None = None, headers: Headers | None = None) -> Response:
        return self.request("GET", url, params=params, headers=headers)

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
        request = Request(method, urls.with_params(url, params), headers or {}, body)

        def attempt(tally: Tally) -> Response:
            with self._exchange(url) as exchange:
                reply = self._open(request, exchange, tally, limits.BODY_BYTES)
                with exchange.timed():
                    response = Response(reply.status, reply.url, reply.headers, b"".join(reply.body))
            if check:
                check(response)
            return response

        return self._persistently(attempt)

    @contextmanager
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
    ) -> Iterator[Stream]:
        request = Request(method, urls.with_params(url, params), headers or {}, body, unpack)

        def attempt(tally: Tally) -> tuple[Stream, ExitStack]:
            with self._exchange(url) as exchange:
                reply = self._open(request, exchange, tally, limits.STREAM_BYTES)
                with exchange.timed():
                    first = reply.body.read_chunk()
                    if whole_if and whole_if(first):
                        reply.body.restrict(limits.BODY_BYTES)
                        first = b"".join([first, *reply.body])
                chunks = _chunks(first, reply.body, exchange)
                stream = Stream(reply.status, reply.url, reply.headers, chunks, reply.body.is_gzip_file)
                return stream, exchange.keep_open()

        stream, cleanup = self._persistently(attempt)
        with cleanup:
            yield stream

    def _exchange(self, url: str) -> closing[Exchange]:
        return closing(Exchange(url, self._guard, self._settings.timeout, self._deadline))

    def _persistently(self, attempt: Callable[[Tally], T]) -> T:
        try:
            return self._retried(attempt)
        except HttpError as error:
            # A token can be revoked, or expire, before its stated time.
            if error.status != 401 or not isinstance(self._settings.auth, OAuth2):
                raise
            forget_token(self._settings.auth.grant(self._secrets))
        return self._retried(attempt)

    def _retried(self, attempt: Callable[[Tally], T]) -> T:
        with Tally(self._witness) as tally:
            return with_retries(lambda: attempt(tally), self._deadline)

    def _open(self, request: Request, exchange: Exchange, tally: Tally, limit: int) -> _Opened:
        if urls.is_file_url(request.url):
            if request.url.partition("?")[0] != self._home:
                raise SourceError("a source may read no file but its own url", kind="address")
            status, headers, file = open_file(request.url, request.headers, exchange.cleanup)
            return _Opened(status, request.url, headers, Body(file, limit=limit, unpack=request.unpack))
        home = self._home or request.url
        for _ in range(limits.REDIRECTS + 1):
            outgoing = self._dressed(request, home)
            self._be_polite(request.url)
            tally.sent_to = request.url
            with exchange.timed():
                reply = self._transport.exchange(outgoing.prepared(), exchange.line)
                exchange.cleanup.enter_context(reply)
                if reply.status_code not in _REDIRECTS or "Location" not in reply.headers:
                    return self._accept(reply, request, limit)
            reply.close()  # its body is never read, however long
            request = request.redirected(reply.status_code, reply.headers["Location"])
        raise SourceError(f"the request went past the limit of {limits.REDIRECTS} redirects", kind="limit")

    def _dressed(self, request: Request, home: str) -> Request:
        if not urls.is_web_url(request.url):
            raise SourceError(f"{urls.shown(request.url)} is not an http or https URL", kind="request")
        auth, headers = self._settings.auth, with_secrets(self._settings.headers, self._secrets.resolve)
        if not urls.same_origin(home, request.url):
            return request.abroad(headers, self._secrets)
        return request.at_home(
            headers, auth.credentials(self._secrets, self._post_form) if auth else Credentials()
        )

    def _be_polite(self, url: str) -> None:
        refuse_if_open(url)
        gap = self._rate.total_seconds() if self._rate else 0.0
        if self._obeys_robots:
            gap = max(
                gap,
                crawl_delay_for(url, user_agent(self._settings.headers), self._get_robots, self._deadline),
            )
        wait_for_turn(urlsplit(url).hostname or "", gap, self._deadline)
        refuse_if_open(url)  # it may have opened during the wait

    def _get_robots(self, url: str) -> Response:
        with self._errand(url, self._rate) as client:
            return client.get(url)

    def _post_form(self, url: str, headers: Headers, form: str) -> Response:
        with self._errand(url, None) as client:
            return client.request("POST", url, headers=headers, body=form)

    def _errand(self, url: str, rate: timedelta | None) -> closing["Client"]:
        """A client for a request that another needs first. It has our guard, but no credentials."""
        agent = {"User-Agent": user_agent(self._settings.headers)}
        settings = self._settings.model_copy(update={"auth": None, "headers": agent, "rate": rate})
        client = Client(url, settings, Manners(), self._secrets, self._deadline)
        client._witness = self._witness
        return closing(client)

    def _accept(self, reply: requests.Response, request: Request, limit: int) -> _Opened:
        reply.raw.decode_content, reply.raw.auto_close = True, False
        content = io.BufferedReader(cast(Any, reply.raw))
        status, url = reply.status_code, request.url
        if 200 <= status < 300 or status == 304:
            size = reply.headers.get("Content-Length", "") if status != 304 else ""
            return _Opened(
                status,
                url,
                reply.headers,
                Body(content, limit=limit, stated_size=size, unpack=request.unpack),
            )
        try:
            start = content.peek().decode("utf-8", "replace")
        except DRIVER_ERRORS:
            start = ""
        # Redacted before it is clipped, or half a secret would get through.
        excerpt = clip(printable(self._secrets.redact(start)), _EXCERPT_BYTES)
        authenticated = self._settings.auth is not None
        raise status_error(
            urls.shown(url), status, reply.headers, excerpt, authenticated=authenticated, now=utc_now()
        )


def _chunks(chunk: bytes, body: Body, exchange: Exchange) -> Iterator[bytes]:
    read = 0
    while chunk:
        yield chunk
        read += CHUNK_BYTES
        if read % limits.MB == 0:
            exchange.renew_timeout()
        with exchange.timed():
            chunk = body.read_chunk()
