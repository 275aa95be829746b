"""One attempt at a request: its guarded socket, its TLS, the watchdog that times it, and its errors."""

import gzip
import http.client
import os
import re
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from functools import cache
from ipaddress import ip_address
from typing import Any

import urllib3.exceptions

from collector.http import urls
from collector.http.guard import Guard
from collector.http.retry import kind_of_status, status_line
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.times import format_duration

DRIVER_ERRORS = (OSError, EOFError, ValueError, zlib.error, urllib3.exceptions.HTTPError)

_CONNECT_SECONDS = 10.0
_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: (\d{3})")


class BadHeader(ValueError):
    """A header that HTTP does not allow."""


class _Watchdog:
    """The thread that cuts off late sockets. There is one, since starting it costs as much as a request."""

    def __init__(self) -> None:
        self._sockets: set[TimedSocket] = set()
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, threading.Event] | None = None

    def watch(self, timed: "TimedSocket") -> None:
        with self._lock:
            self._sockets.add(timed)
            if self._running is None:
                done = threading.Event()
                thread = threading.Thread(
                    target=self._run, args=(done,), name="collector-watchdog", daemon=True
                )
                thread.start()
                self._running = thread, done

    def release(self, timed: "TimedSocket") -> None:
        with self._lock:
            self._sockets.discard(timed)

    def stop_if_idle(self) -> None:
        """Ends the thread if it watches nothing. Each client asks as it closes."""
        with self._lock:
            if self._sockets or self._running is None:
                return
            (thread, done), self._running = self._running, None
        done.set()
        thread.join()

    def _run(self, done: threading.Event) -> None:
        while not done.wait(POLL_SECONDS):
            with self._lock:
                for timed in self._sockets:
                    timed.cut_if_late()


watchdog = _Watchdog()


class TimedSocket:
    """The socket under one request, which the watchdog shuts down when its time is up.

    A socket's own timeout restarts with every byte, so a slow drip would never trip it.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._dials_a_proxy = False
        self._deadline = Deadline()
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    @contextmanager
    def within(self, deadline: Deadline) -> Iterator[None]:
        """Raises OutOfTime if the block ends after `deadline`, however it ends."""
        self._deadline = deadline
        watchdog.watch(self)
        try:
            yield
        except Exception:
            deadline.check()
            raise
        finally:
            watchdog.release(self)
        # A body with no stated length seems to end well when it is cut.
        deadline.check()

    def cut_if_late(self) -> None:
        with self._lock, suppress(OSError):
            if self._socket and self._deadline.expired:
                self._socket.shutdown(socket.SHUT_RDWR)

    def attach(self, sock: socket.socket | None) -> None:
        """Watches a duplicate, because TLS takes the original's descriptor for itself."""
        with self._lock:
            if self._socket:
                self._socket.close()
            self._socket = socket.socket(fileno=socket.dup(sock.fileno())) if sock else None

    def close(self) -> None:
        self.attach(None)

    def check_proxied(self, host: str) -> None:
        """Judges the target in place of the proxy. Every address must pass, since the proxy picks one."""
        try:
            found = [address[0] for _, address in self._resolve(host, 0)]
            refused = [address for address in found if not self._guard.permits(host, address)]
        except socket.gaierror:
            refused = [] if self._guard.permits_unresolved(host) else [host]
        if refused:
            raise _not_public(refused[0], host)
        self._dials_a_proxy = True

    def dial(self, host: str, port: int) -> socket.socket:
        """Connects to the very address that was checked, so a second DNS answer cannot differ."""
        found = self._resolve(host, port)
        permitted = [
            (family, address)
            for family, address in found
            if self._dials_a_proxy or self._guard.permits(host, address[0])
        ]
        if not permitted:
            raise _not_public(found[0][1][0], host)
        for family, address in permitted[:-1]:
            # An address that stays silent must leave time for the next.
            with suppress(OSError):
                return self._connect(family, address, min(_CONNECT_SECONDS, self._deadline.remaining() / 2))
        return self._connect(*permitted[-1], self._deadline.remaining())

    def _resolve(self, host: str, port: int) -> list[tuple[socket.AddressFamily, Any]]:
        with suppress(ValueError):
            return [(socket.AF_INET6 if ip_address(host).version == 6 else socket.AF_INET, (host, port))]
        found = self._deadline.call(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return [(family, address) for family, _, _, _, address in found]

    def _connect(self, family: socket.AddressFamily, address: Any, seconds: float) -> socket.socket:
        if not seconds:
            raise OutOfTime
        sock = socket.socket(family, socket.SOCK_STREAM)
        try:
            self.attach(sock)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(seconds)
            sock.connect(address)
            sock.settimeout(None)
        except OSError:
            sock.close()
            raise
        return sock


def _not_public(address: str, host: str) -> SourceError:
    mend = f'If you mean to reach it, set allow_private = ["{host}"]'
    return SourceError(f"{address} is not a public address. {mend}", kind="address")


def tls_context(protocol: str = "http") -> ssl.SSLContext:
    """A protocol's TLS settings. Each has its own, since urllib3 sets ALPN to HTTP, which Exim refuses."""
    import certifi  # it is slow to import

    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    return _context_trusting(bundle or certifi.where(), protocol)


@cache
def _context_trusting(bundle: str, protocol: str) -> ssl.SSLContext:
    """A context that is shared, because reading the certificates costs more than a poll does."""
    context = ssl.create_default_context(cafile=bundle)
    # From 3.13 Python would refuse a CA that names no key usage, such as one made by `openssl req`.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Exchange:
    """One attempt at a request: its socket, what it has open, and what is left of its timeout."""

    def __init__(self, url: str, guard: Guard, timeout: timedelta, deadline: Deadline) -> None:
        self._where = urls.shown(url)
        self._timeout = timeout
        self._deadline = deadline
        self.cleanup = ExitStack()
        self.socket = self.cleanup.enter_context(closing(TimedSocket(guard)))
        self.renew_timeout()

    def close(self) -> None:
        self.cleanup.close()

    def renew_timeout(self) -> None:
        self._seconds_left = self._timeout.total_seconds()

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Counts the block against the timeout. Waiting for a rate, or storing a page, does not count."""
        self._deadline.check()
        began = time.monotonic()
        try:
            with self.socket.within(Deadline(self._seconds_left, parent=self._deadline)):
                yield
        except OutOfTime:
            self._deadline.check()
            message = f'{self._where} took longer than timeout = "{format_duration(self._timeout)}"'
            raise SourceError(message, kind="timeout") from None
        except DRIVER_ERRORS as error:
            raise _driver_error(self._where, error) from None
        finally:
            self._seconds_left -= time.monotonic() - began


def _driver_error(where: str, error: BaseException) -> SourceError:
    """The error for a driver's failure.

    It names only the root cause, since drivers quote URLs and headers.
    """
    if isinstance(error, BadHeader | UnicodeEncodeError):
        return SourceError(f"a header for {where} holds a character that HTTP forbids", kind="config")
    if isinstance(error, gzip.BadGzipFile | zlib.error | EOFError | urllib3.exceptions.DecodeError):
        return SourceError(f"the compressed body of {where} is damaged or cut short", kind="shape")
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return SourceError(f"{where} is not a URL that can be requested", kind="request")
    while (cause := _cause_of(error)) and not isinstance(error, http.client.IncompleteRead):
        if isinstance(error, urllib3.exceptions.ProxyError):
            where = f"the proxy for {where}"
        error = cause
    if refusal := _TUNNEL_REFUSED.match(str(error)):
        status = int(refusal[1])
        return SourceError(f"{where} answered {status_line(status)}", kind=kind_of_status(status))
    if isinstance(error, ssl.SSLCertVerificationError):
        return SourceError(f"the certificate of {where} was refused: {error.verify_message}", kind="request")
    if isinstance(error, http.client.IncompleteRead):
        reason = "the reply was cut short"
    else:
        reason = getattr(error, "strerror", None) or type(error).__name__
    return SourceError(f"could not read {where}: {reason}", kind="network")


def _cause_of(error: BaseException) -> BaseException | None:
    wrapped = (argument for argument in error.args if isinstance(argument, BaseException))
    return error.__cause__ or error.__context__ or next(wrapped, None)
