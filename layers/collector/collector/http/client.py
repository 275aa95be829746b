"""The HTTP client of one run of one source."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import urlsplit

from urllib3 import HTTPHeaderDict

from collector.http import urls
from collector.http.auth import Credentials, Grant, OAuth2, basic_header
from collector.http.body import CHUNK_BYTES, Body
from collector.http.exchange import DRIVER_ERRORS, Exchange, watchdog
from collector.http.files import open_file
from collector.http.guard import Guard
from collector.http.hosts import Hosts
from collector.http.messages import BrokenOff, Check, Headers, Params, Response, Stream
from collector.http.request import Request, normalized, user_agent
from collector.http.retry import status_error, with_retries
from collector.http.settings import ClientPolicy, HttpSettings, proxy_at
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, OutOfTime, SourceError
from collector.model.memory import Allowance, Memory, megabytes_available
from collector.model.secrets import Secrets, with_secrets
from collector.model.text import clip, printable
from collector.model.times import utc_now

if TYPE_CHECKING:
    from collector.http.transport import Reply, Transport

T = TypeVar("T")

_REDIRECTS = {301, 302, 303, 307, 308}
_VALIDATORS = ("ETag", "Last-Modified")
_FAILURE_BYTES, _EXCERPT_BYTES = 8192, 120
# As text, as rows, and on their way to the store.
_COPIES_OF_A_STREAM = 3


class _Opened(NamedTuple):
    """A reply whose body is still to be read."""

    status: int
    url: str
    headers: Headers
    body: Body

    def refuse_if_broken(self, content: bytes) -> None:
        """Raises if the body broke off, once it has no more to give.

        `content` is what the caller has not passed on.
        """
        if broken := self.body.broken_off:
            # With no sign of where it ends, as a reply that a hang-up ended.
            headers = HTTPHeaderDict(self.headers)
            for name in ("Content-Length", "Transfer-Encoding"):
                headers.pop(name, None)
            broken.start = Response(self.status, self.url, headers, content)
            broken.is_gzip_file = self.body.is_gzip_file
            raise broken


class Client:
    """Sends a source's requests. Only the origin of `home`, its own URL, gets `auth` and `headers`."""

    def __init__(
        self,
        home: str | None,
        settings: HttpSettings,
        policy: ClientPolicy,
        secrets: Secrets,
        deadline: Deadline,
        hosts: Hosts,
        allowance: Allowance | None = None,
        count_request: Callable[[], None] = lambda: None,
        *,
        quotes_replies: bool = True,
    ) -> None:
        """Makes a client. `count_request` is called before each request, and may raise to stop it.

        If it `quotes_replies`, the error for a failing status has the start of the body in its message.
        """
        self._quotes_replies = quotes_replies
        self._home, self._settings, self._secrets, self._deadline = home, settings, secrets, deadline
        self._obeys_robots, self._rate = policy.obeys_robots, settings.rate or policy.rate
        self._refresh_target, self._count_request = policy.refresh_target, count_request
        self._guard = Guard(settings.allow_private)
        self._transport: Transport | None = None
        self._transport_lock = threading.Lock()  # a connector may send from several threads
        self._hosts = hosts
        self._allowance = allowance or Allowance(Memory(megabytes_available(os.environ)), deadline)
        self.last_reply: Response | None = None
        # A source's first failure in each run has the same name, and so on. The breaker counts those once,
        # so a source's own early retries cannot open it.
        self._failures = count()
        self._source = home

    def close(self) -> None:
        """Keeps only the start of the last reply, since a client may linger long after its run."""
        if reply := self.last_reply:
            self.last_reply = Response(reply.status, reply.url, reply.headers, reply.content[: limits.MB])
        if self._transport:
            self._transport.close()
        watchdog.stop_if_idle()

    def cookies(self) -> dict[str, str]:
        return self._transport.cookies.by_name() if self._transport else {}

    def check_robots(self, url: str) -> float:
        """Raises Disallowed if robots.txt forbids the URL. Returns its crawl delay, in seconds."""
        agent = user_agent(self._settings.headers)
        return self._hosts.robots.crawl_delay(normalized(url).url, agent, self._get_robots, self._deadline)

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

        def attempt(sent_to: list[str]) -> Response:
            with closing(Exchange(url, self._guard, self._settings.timeout, self._deadline)) as exchange:
                reply, content = self._open(request, exchange, sent_to, limits.BODY_BYTES, self._read_whole)
            response = Response(reply.status, reply.url, reply.headers, content)
            if check:
                check(response)
            return response

        return self._perform(attempt)

    def post_once(self, url: str, *, headers: Headers, body: object) -> Response:
        """Posts a request that must not arrive twice, so it is neither retried nor redirected.

        The reply may have any status, and has the start of its body if that could be read. An error names
        only the URL's origin, since the path may be a secret.
        """
        request, start = Request("POST", url, headers, body), b""
        with closing(
            Exchange(urls.origin(url), self._guard, self._settings.timeout, self._deadline)
        ) as exchange:
            reply = self._send(request, url, exchange, [])
            with suppress(SourceError, OutOfTime), exchange.timed():  # the status says whether it arrived
                start = reply.content().read(CHUNK_BYTES)
        return Response(reply.status, url, reply.headers, start)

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

        def read_first(reply: _Opened, exchange: Exchange) -> bytes:
            with exchange.timed():
                first = reply.body.read_chunk()
            self._remember(reply, first)
            reply.refuse_if_broken(first)
            if whole_if and whole_if(first):
                reply.body.restrict(limits.BODY_BYTES)
                return self._read_whole(reply, exchange, first)
            return first

        def attempt(sent_to: list[str]) -> tuple[Stream, ExitStack]:
            with closing(Exchange(url, self._guard, self._settings.timeout, self._deadline)) as exchange:
                reply, first = self._open(request, exchange, sent_to, limits.STREAM_BYTES, read_first)
                chunks = self._chunks(first, reply, exchange)
                stream = Stream(reply.status, reply.url, reply.headers, chunks, reply.body.is_gzip_file)
                return stream, exchange.cleanup.pop_all()

        stream, cleanup = self._perform(attempt)
        with cleanup:
            yield stream

    def _read_whole(self, reply: _Opened, exchange: Exchange, start: bytes = b"") -> bytes:
        """Reads the body a megabyte at a time. Waiting for memory does not count against the timeout."""
        parts = [start] if start else []
        while True:
            with exchange.timed():
                parts.append(b"".join(islice(reply.body, limits.MB // CHUNK_BYTES)))
            if len(parts[-1]) < limits.MB:
                break
            self._allowance.receive(limits.MB)
        content = b"".join(parts)
        parts.clear()
        self._remember(reply, content)
        self._allowance.parse(content)
        reply.refuse_if_broken(content)
        return content

    def _chunks(self, chunk: bytes, reply: _Opened, exchange: Exchange) -> Iterator[bytes]:
        read = 0
        while chunk:
            yield chunk
            read += CHUNK_BYTES
            if read % limits.MB == 0:
                exchange.renew_timeout()
            with exchange.timed():
                chunk = reply.body.read_chunk()
            self._allowance.receive(len(chunk) * _COPIES_OF_A_STREAM)
        reply.refuse_if_broken(b"")

    def _remember(self, reply: _Opened, content: bytes) -> None:
        self.last_reply = Response(reply.status, reply.url, reply.headers, content)

    def _perform(self, attempt: Callable[[list[str]], T]) -> T:
        """Makes a request, with retries, and again with a new OAuth2 token if the old one is refused."""
        self._allowance.release()  # whoever asks again has done with the last reply
        self.last_reply = None
        try:
            return self._retried(attempt)
        except HttpError as error:
            # A token can be revoked, or expire, before its stated time.
            if error.status != 401 or not isinstance(self._settings.auth, OAuth2):
                raise
            self._hosts.tokens.forget(self._settings.auth.grant(self._secrets))
        return self._retried(attempt)

    def _retried(self, attempt: Callable[[list[str]], T]) -> T:
        """Makes the attempts, and tells the breaker once how they ended, for the host that was asked last."""
        sent_to: list[str] = []  # stays empty when a token server fails, which is not the API's failure

        def record(error: SourceError | None) -> None:
            for url in sent_to[-1:]:
                self._hosts.breaker.record(
                    url, error, lambda: (self._source or sent_to[-1], next(self._failures))
                )

        try:
            result = with_retries(lambda: attempt(sent_to), self._deadline)
        except SourceError as error:
            record(error)
            raise
        record(None)
        return result

    def _open(
        self,
        request: Request,
        exchange: Exchange,
        sent_to: list[str],
        limit: int,
        read: Callable[[_Opened, Exchange], bytes],
    ) -> tuple[_Opened, bytes]:
        """The reply at the end of any redirects, and as much of its body as `read` takes."""
        if urls.is_file_url(request.url):
            if request.url.partition("?")[0] != self._home:
                raise SourceError("a source may read no file but its own url", kind="address")
            status, headers, file = open_file(request.url, request.headers, exchange.cleanup)
            opened = _Opened(status, request.url, headers, Body(file, limit=limit, unpack=request.unpack))
            return opened, read(opened, exchange)
        home, was_refreshed = self._home or request.url, False
        for _ in range(limits.REDIRECTS + 1):
            reply = self._send(request, home, exchange, sent_to)
            if reply.status in _REDIRECTS and "Location" in reply.headers:
                reply.close()  # its body is never read, however long
                request = request.redirected(reply.status, reply.headers["Location"])
                continue
            # They would be sent to the page that refreshes, whose 304 would then hide every change.
            for name in _VALIDATORS if was_refreshed else ():
                reply.headers.pop(name, None)
            with exchange.timed():
                opened = self._accept(reply, request, limit)
            content, find = read(opened, exchange), self._refresh_target if opened.status == 200 else None
            if not (target := find and find(Response(opened.status, opened.url, opened.headers, content))):
                return opened, content
            reply.close()
            request, was_refreshed = request.refreshed(target), True
        raise SourceError(f"the request went past the limit of {limits.REDIRECTS} redirects", kind="limit")

    def _send(self, request: Request, home: str, exchange: Exchange, sent_to: list[str]) -> "Reply":
        """Sends one request, when its turn has come. No request leaves by any other way."""
        outgoing, transport = self._authorized(request, home), self._open_transport()
        self._wait_for_turn(request.url)
        self._deadline.check()
        self._count_request()
        sent_to.append(request.url)
        with exchange.timed():
            reply = transport.send(outgoing, request.headers, exchange.socket)
            exchange.cleanup.callback(reply.close)
        return reply

    def _open_transport(self) -> "Transport":
        from collector.http.transport import Transport  # requests is slow to import

        with self._transport_lock:
            if self._transport is None:
                proxy = proxy_at(self._settings.proxy, self._secrets) if self._settings.proxy else None
                self._transport = Transport(proxy, self._secrets)
            return self._transport

    def _authorized(self, request: Request, home: str) -> Request:
        """The request with as much of the source's `headers` and `auth` as its origin may see."""
        if not urls.is_web_url(request.url):
            raise SourceError(f"{urls.shown(request.url)} is not an http or https URL", kind="request")
        auth, headers = self._settings.auth, with_secrets(self._settings.headers, self._secrets.resolve)
        if not urls.same_origin(home, request.url):
            return request.for_other_origin(headers, self._secrets)
        credentials = auth.credentials(self._secrets, self._token) if auth else Credentials()
        return request.for_own_origin(headers, credentials)

    def _wait_for_turn(self, url: str) -> None:
        """Waits for the host's rate. Raises if the breaker or robots.txt forbids the request."""
        hosts, gap = self._hosts, self._rate.total_seconds() if self._rate else 0.0
        hosts.breaker.refuse_if_open(url)
        if self._obeys_robots:
            gap = max(gap, self.check_robots(url))
        hosts.pacer.wait(urlsplit(url).hostname or "", gap, self._deadline)
        hosts.breaker.refuse_if_open(url)  # it may have opened during the wait

    def _get_robots(self, url: str) -> Response:
        with self._subclient(url, self._rate) as client:
            return client.get(url)

    def _token(self, grant: Grant) -> str:
        return self._hosts.tokens.get(grant, self._post_form, partial(basic_header, self._secrets))

    def _post_form(self, url: str, headers: Headers, form: dict[str, str]) -> Response:
        with self._subclient(url, None) as client:
            return client.request("POST", url, headers=headers, body=form)

    @contextmanager
    def _subclient(self, url: str, rate: timedelta | None) -> Iterator["Client"]:
        """A client for a request that another needs first. It has our guard and proxy, but no credentials."""
        agent = {"User-Agent": user_agent(self._settings.headers)}
        settings = self._settings.model_copy(update={"auth": None, "headers": agent, "rate": rate})
        client = Client(
            url, settings, ClientPolicy(), self._secrets, self._deadline, self._hosts, self._allowance
        )
        client._source, client._failures = self._source, self._failures
        client._count_request = self._count_request
        try:
            with closing(client):
                yield client
        except BrokenOff as broken:  # what came of it must not pass for the start of the other's reply
            raise SourceError(f"could not read {urls.shown(url)}: {broken}", kind=broken.kind) from None

    def _accept(self, reply: "Reply", request: Request, limit: int) -> _Opened:
        """Opens the body of a successful reply, and raises HttpError for any other."""
        status, url = reply.status, request.url
        if 200 <= status < 300 or status == 304:
            size = reply.headers.get("Content-Length", "") if status != 304 else ""
            body = Body(reply.content(), limit=limit, stated_size=size, unpack=request.unpack)
            return _Opened(status, url, reply.headers, body)
        try:
            start = reply.content().read(_FAILURE_BYTES)
        except (SourceError, *DRIVER_ERRORS):
            start = b""
        self.last_reply = Response(status, url, reply.headers, start)
        # Redacted before it is clipped, or half a secret would get through.
        excerpt = clip(printable(self._secrets.redact(start.decode("utf-8", "replace"))), _EXCERPT_BYTES)
        if not (self._quotes_replies or excerpt.startswith("<")):  # a web page is never quoted
            excerpt = ""
        authenticated = self._settings.auth is not None
        raise status_error(
            urls.shown(url), status, reply.headers, excerpt, authenticated=authenticated, now=utc_now()
        )
