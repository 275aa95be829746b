"""One attempt at a request: its socket, dialled past the guard, and the clock that cuts it off."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from ipaddress import ip_address
from typing import Any

from collector.http import urls
from collector.http.failures import DRIVER_ERRORS, driver_error
from collector.http.guard import Guard
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.times import format_duration

_CONNECT_SECONDS = 10.0


class _Watchdog:
    """The thread that cuts off late sockets. There is one, since starting it costs as much as a request."""

    def __init__(self) -> None:
        self._sockets: set[TimedSocket] = set()
        self._lock = threading.Lock()
        self._duty: tuple[threading.Thread, threading.Event] | None = None

    def watch(self, timed: "TimedSocket") -> None:
        with self._lock:
            self._sockets.add(timed)
            if self._duty is None:
                done = threading.Event()
                thread = threading.Thread(
                    target=self._run, args=(done,), name="collector-watchdog", daemon=True
                )
                thread.start()
                self._duty = thread, done

    def release(self, timed: "TimedSocket") -> None:
        with self._lock:
            self._sockets.discard(timed)

    def dismiss_if_idle(self) -> None:
        """Each client asks as it closes, so the thread does not outlive the last."""
        with self._lock:
            if self._sockets or self._duty is None:
                return
            (thread, done), self._duty = self._duty, None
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

    def go_by_proxy_to(self, host: str) -> None:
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
            raise driver_error(self._where, error) from None
        finally:
            self._seconds_left -= time.monotonic() - began
