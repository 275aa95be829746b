"""Sends one request with urllib3. It goes through the source's own proxy, and never the environment's."""

import logging
import os
import socket
import ssl
from contextvars import ContextVar
from functools import cache
from typing import Any

from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPSConnectionPool, PoolManager, ProxyManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import Url

from collector.http.exchange import TimedSocket
from collector.http.outgoing import Prepared
from collector.http.proxy import Proxy

# Its warning about malformed headers quotes the whole URL, which may hold a key.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)

# More than one, since a connector may send from several threads.
_CONNECTIONS_PER_ORIGIN = 10
_MOST_ORIGINS = 10

# urllib3 makes its connections itself, so this is how they learn of the request's socket.
_socket: ContextVar[TimedSocket] = ContextVar("socket")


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


def tls_context(protocol: str = "http") -> ssl.SSLContext:
    """Each protocol has its own. urllib3 sets ALPN to HTTP on one that it is given, which Exim refuses."""
    import certifi  # it is slow to import

    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    return _context_trusting(bundle or certifi.where(), protocol)


@cache
def _context_trusting(bundle: str, protocol: str) -> ssl.SSLContext:
    """Shared, because reading the certificates costs more than a poll does."""
    return ssl.create_default_context(cafile=bundle)


class Transport:
    """Keeps one source's connections alive. Not shared, since each source has its own guard."""

    def __init__(self) -> None:
        self._pools: dict[object, HTTPConnectionPool] = {}

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()

    def exchange(self, request: Prepared, timed: TimedSocket, proxy: Proxy | None) -> BaseHTTPResponse:
        """Sends the request and reads the headers. The caller reads the body, and then calls `finish`."""
        url = request.url
        if proxy:
            timed.go_by_proxy_to((url.host or "").strip("[]"))
        # Under TLS a proxy only makes a tunnel. Otherwise it must be told the whole URL.
        target = url.url if proxy and url.scheme == "http" else url.request_uri
        previous = _socket.set(timed)
        try:
            return self._pool_for(url, proxy).urlopen(
                request.method,
                target,
                request.body,
                request.headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=None,  # the watchdog keeps the time
                preload_content=False,
                decode_content=False,
            )
        finally:
            _socket.reset(previous)

    def _pool_for(self, url: Url, proxy: Proxy | None) -> HTTPConnectionPool:
        """The origin's pool. They are kept here, since a manager is slow to find one again."""
        origin = url.host, url.port, url.scheme
        if (pool := self._pools.get(origin)) is None:
            if len(self._pools) >= _MOST_ORIGINS:
                self._pools = {}  # each hangs up once no request is using it
            manager = _through(proxy) if proxy else PoolManager(maxsize=_CONNECTIONS_PER_ORIGIN)
            manager.pool_classes_by_scheme = _POOLS
            pool = self._pools[origin] = manager.connection_from_host(*origin)
        return pool


def _through(proxy: Proxy) -> ProxyManager:
    context = tls_context() if proxy.url.startswith("https:") else None
    return ProxyManager(
        proxy.url, maxsize=_CONNECTIONS_PER_ORIGIN, proxy_headers=proxy.headers, proxy_ssl_context=context
    )


def finish(reply: BaseHTTPResponse) -> None:
    """Hangs up on a reply that was not read to its end. Any other has already given its connection back."""
    reply.close()
    reply.release_conn()
