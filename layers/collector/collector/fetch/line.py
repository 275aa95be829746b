"""The socket under one request: dialled past the guard, and cut by the clock."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any

from collector.fetch.guard import Guard
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, SourceError

_CONNECT_SECONDS = 10.0


class _Watchdog:
    """One thread for all lines, since starting one costs as much as a request."""

    def __init__(self) -> None:
        self._lines: set[Line] = set()
        self._lock = threading.Lock()
        self._duty: tuple[threading.Thread, threading.Event] | None = None

    def watch(self, line: "Line") -> None:
        with self._lock:
            self._lines.add(line)
            if self._duty is None:
                done = threading.Event()
                thread = threading.Thread(
                    target=self._run, args=(done,), name="collector-watchdog", daemon=True
                )
                thread.start()
                self._duty = thread, done

    def release(self, line: "Line") -> None:
        with self._lock:
            self._lines.discard(line)

    def dismiss_if_idle(self) -> None:
        """Each client asks as it closes, so the thread does not outlive the last."""
        with self._lock:
            if self._lines or self._duty is None:
                return
            (thread, done), self._duty = self._duty, None
        done.set()
        thread.join()

    def _run(self, done: threading.Event) -> None:
        while not done.wait(POLL_SECONDS):
            with self._lock:
                for line in self._lines:
                    line.cut_if_late()


watchdog = _Watchdog()


class Line:
    """A socket's timeout restarts with every byte, so a slow drip never trips it.

    A watchdog shuts the socket down instead, which ends a connect, handshake or read alike.
    """

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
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
            self._socket = socket.fromfd(sock.fileno(), sock.family, sock.type) if sock else None

    def close(self) -> None:
        self.attach(None)

    def dial(self, host: str, port: int) -> socket.socket:
        """Connects to the very address that was checked, so a second DNS answer cannot differ."""
        found = self._resolve(host, port)
        permitted = [(family, address) for family, address in found if self._guard.permits(host, address[0])]
        if not permitted:
            raise SourceError(
                f"{found[0][1][0]} is not a public address. "
                f'If you mean to reach it, set allow_private = ["{host}"]',
                kind="address",
            )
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
