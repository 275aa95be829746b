"""A SOCKS5 proxy on loopback, which puts the address guard before every connection of a browser."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from collector.http.exchange import TimedSocket, watchdog
from collector.http.guard import Guard
from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import OutOfTime, SourceError

_NO_LOGIN = b"\x05\x00"
# A browser sends even an address as a name.
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)


class GuardedProxy(socketserver.ThreadingTCPServer):
    """Dials what the guard permits, and hangs up on the rest."""

    request_queue_size = 128

    def __init__(self, guard: Guard, deadline: Deadline) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.guard, self.deadline = guard, Deadline(parent=deadline)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        # The hosts that the guard has refused.
        self.refused: set[str] = set()

    @contextmanager
    def serving(self) -> Iterator["GuardedProxy"]:
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        try:
            yield self
        finally:
            self.deadline.cancel()
            self.shutdown()
            self.server_close()
            watchdog.stop_if_idle()


class _Tunnel(socketserver.StreamRequestHandler):
    """One connection of the browser's."""

    server: GuardedProxy

    def handle(self) -> None:
        proxy = self.server
        with (
            suppress(OSError, ValueError, IndexError, OutOfTime),
            closing(TimedSocket(proxy.guard)) as near,
            closing(TimedSocket(proxy.guard)) as far,
            near.within(proxy.deadline),
            far.within(proxy.deadline),
        ):
            near.attach(self.connection)
            host, port = self._destination()
            try:
                remote = far.dial(host, port)
            except SourceError:
                proxy.refused.add(host)
                return
            with remote:
                self.wfile.write(_CONNECTED)
                back = threading.Thread(target=_relay, args=(remote, self.connection), daemon=True)
                back.start()
                _relay(self.connection, remote)
                back.join()

    def _destination(self) -> tuple[str, int]:
        read = self.rfile.read
        read(read(2)[1])  # the ways to log in that it offers
        self.wfile.write(_NO_LOGIN)
        if read(4) != _CONNECT_BY_NAME:
            raise ValueError("not a request to connect")
        return read(read(1)[0]).decode().strip("[]"), int.from_bytes(read(2))


def _relay(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
