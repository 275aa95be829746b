"""Sends one request through requests, which does the cookies, forms, proxies and content codings.

It uses an adapter and no session. A session would consult the environment, and read the whole body of a
redirect, however long.
"""

import io
import logging
import re
import socket
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, cast
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.cookies import extract_cookies_to_jar, get_cookie_header
from requests.structures import CaseInsensitiveDict
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ProtocolError

from collector.http import urls
from collector.http.cookies import Cookies, merged_cookies
from collector.http.exchange import BadHeader, TimedSocket, tls_context
from collector.http.messages import BrokenOff, Headers
from collector.http.request import USER_AGENT, Request, normalized
from collector.http.settings import Proxy
from collector.model import rawjson
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.text import clip, printable

# Its warning about malformed headers quotes the whole URL, which may hold a key.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)

_DEFAULT_HEADERS = {"User-Agent": USER_AGENT, "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
# Careless servers put these in the Content-Encoding of a plain body.
_NO_CODING = re.compile(r"|identity|none|binary|[78]bit|aws-chunked|utf-?8|iso-8859-\d+")

# urllib3 makes its connections itself, so this is how they learn of the request's socket.
_socket: ContextVar[TimedSocket] = ContextVar("socket")


class Transport:
    """One source's connections and cookies. They are not shared, since each source has its own guard."""

    def __init__(self, proxy: Proxy | None, secrets: Secrets) -> None:
        self.cookies = Cookies(secrets)
        self._adapter = _Adapter(proxy)
        self._proxies = {"all": proxy.url} if proxy else None

    def close(self) -> None:
        self._adapter.close()

    def send(self, request: Request, own_headers: Headers, timed: TimedSocket) -> "Reply":
        """Sends the request and reads the reply's headers. `own_headers` are those that the caller gave."""
        prepared = _prepared(request)
        if self.cookies:
            self._add_cookies(prepared, own_headers)
        if self._proxies:
            timed.check_proxied(urlsplit(prepared.url or "").hostname or "")
        previous = _socket.set(timed)
        try:
            reply = cast(Reply, self._adapter.send(prepared, stream=True, proxies=self._proxies))
        finally:
            _socket.reset(previous)
        if "Set-Cookie" in reply.headers:
            extract_cookies_to_jar(self.cookies, prepared, reply.raw)
        return reply

    def _add_cookies(self, prepared: requests.PreparedRequest, own_headers: Headers) -> None:
        """Adds the jar's cookies, which replace configured ones of the same name, but not the caller's."""
        configured = _text(prepared.headers.pop("Cookie", ""))
        own = _text(CaseInsensitiveDict(own_headers).get("Cookie", ""))
        if header := merged_cookies(configured, get_cookie_header(self.cookies, prepared) or "", own):
            prepared.headers["Cookie"] = header


def _prepared(request: Request) -> requests.PreparedRequest:
    """The request as requests sends it. Its own way with URLs is left out, since that respells a query."""
    prepared, url, body = requests.PreparedRequest(), normalized(request.url), request.body
    prepared.prepare_method(request.method)
    try:
        prepared.prepare_headers(_DEFAULT_HEADERS | dict(request.headers))
    except requests.exceptions.InvalidHeader:
        raise BadHeader from None
    if isinstance(body, Mapping) and urls.is_form_type(_text(prepared.headers.get("Content-Type", ""))):
        body = urls.form_pairs(body)
    elif not isinstance(body, str | bytes | None):
        body = rawjson.encode(body)
        prepared.headers.setdefault("Content-Type", rawjson.MEDIA_TYPE)
    prepared.prepare_body(body.encode() if isinstance(body, str) else body, files=None)
    if url.auth:
        prepared.url = url.url
        prepared.prepare_auth(None)
    prepared.url = url._replace(auth=None).url
    return prepared


def _text(value: str | bytes) -> str:
    """A header's value, which a connector may give as bytes."""
    return value.decode("latin-1") if isinstance(value, bytes) else value


class Reply(io.RawIOBase):
    """A reply whose body is still to be read. As a file, it gives a bounded piece at a time, decoded."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw  # urllib3's response
        self.status: int = raw.status
        self.headers: CaseInsensitiveDict[str] = CaseInsensitiveDict(raw.headers)

    def content(self) -> "io.BufferedReader[Any]":
        """The body. Raises SourceError for a coding that urllib3 lacks, which it would leave undecoded."""
        written = map(str.strip, self.headers.get("Content-Encoding", "").lower().split(","))
        codings = [name for name in written if not _NO_CODING.fullmatch(name)]
        for name in codings:
            if name not in self.raw.CONTENT_DECODERS and self.raw.length_remaining != 0:
                raise SourceError(
                    f'the reply has the Content-Encoding "{clip(printable(name), 40)}", which cannot be '
                    "decoded. Those that can are gzip, deflate, br and zstd",
                    kind="shape",
                )
        self.raw.headers["Content-Encoding"] = ",".join(codings)
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            # Only what has come, since waiting for more would lose what came just before a break.
            data = self.raw.read1(len(buffer), decode_content=True) or b""
        except ProtocolError:
            if self.raw.chunked:
                raise BrokenOff("the reply broke off before its last chunk", kind="network") from None
            raise
        if not data and self._is_unfinished_brotli():
            raise EOFError
        buffer[: len(data)] = data
        return len(data)

    def _is_unfinished_brotli(self) -> bool:
        """Whether a br stream stopped short. urllib3 takes it for whole, and has no public way to ask."""
        is_brotli = self.raw.headers["Content-Encoding"] == "br" and self.raw.tell() > 0
        return is_brotli and not self.raw._decoder._obj.is_finished()

    def close(self) -> None:
        """Hangs up if the body was not read to its end. Otherwise the connection is back in its pool."""
        self.raw.close()
        self.raw.release_conn()


class _Connection(HTTPConnection):
    """A connection that dials through the request's own socket."""

    def _new_conn(self) -> socket.socket:
        return _socket.get().dial(self.host.strip("[]"), self.port)

    def request(self, *args: Any, **kwargs: Any) -> None:
        _socket.get().attach(self.sock)  # a kept-alive socket is not dialled again
        super().request(*args, **kwargs)


class _TlsConnection(_Connection, HTTPSConnection):
    """The same, under TLS."""


class _Pool(HTTPConnectionPool):
    """A pool of such connections."""

    ConnectionCls = _Connection


class _TlsPool(HTTPSConnectionPool):
    """A pool of such connections under TLS, with the process's certificates."""

    ConnectionCls = _TlsConnection

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, ssl_context=tls_context())


_POOLS = {"http": _Pool, "https": _TlsPool}


class _Adapter(HTTPAdapter):
    """The adapter of requests, with our pools in place of urllib3's."""

    def __init__(self, proxy: Proxy | None) -> None:
        super().__init__()
        self.poolmanager.pool_classes_by_scheme = _POOLS
        self._proxy_headers = proxy.headers if proxy else {}
        self._last_pool: tuple[str, Any] = ("", None)

    def get_connection_with_tls_context(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """The pool of the request's origin. The last one is kept, since requests is slow to find it again."""
        origin, pool = self._last_pool
        if origin != urls.origin(request.url):
            pool = super().get_connection_with_tls_context(request, *args, **kwargs)
            self._last_pool = urls.origin(request.url), pool
        return pool

    def build_response(self, req: Any, resp: Any) -> Any:
        """A `Reply`. The response of requests would fill a cookie jar of its own each time."""
        return Reply(resp)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        context = tls_context() if proxy.startswith("https:") else None
        manager = super().proxy_manager_for(proxy, proxy_ssl_context=context, **options)
        manager.pool_classes_by_scheme = _POOLS
        return manager

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        return self._proxy_headers

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Leaves verifying to the pool's context. requests would read its bundle for each connection."""

    def close(self) -> None:
        """Hangs up now. requests would leave that to the garbage collector."""
        for manager in (self.poolmanager, *self.proxy_manager.values()):
            for key in manager.pools.keys():  # noqa: SIM118 - it cannot be iterated
                manager.pools[key].close()
        super().close()
        self._last_pool = ("", None)
