"""A loopback web server whose routes are plain functions."""

import json
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Wire:
    """Bytes written straight to the socket, status line and all."""

    pieces: Iterable[bytes]


class Site:
    """A route is a Reply, a Wire, bytes, anything JSON, or a function of the request that gives one."""

    def __init__(self, host="127.0.0.1", tls=None):
        self.routes = {}
        self.requests = []
        self.connections = 0
        self.closing = threading.Event()
        self._server = Server((host, 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self._server.start()

    def serve(self, path, route):
        self.routes[path] = route
        return self.url + path

    def requests_to(self, path):
        return [request for request in self.requests if request.path == path]

    def drip(self, start, pause=0.05):
        """A reply that begins with `start` and goes on a byte at a time."""

        def pieces():
            yield start
            for _ in range(1200):
                if self.closing.wait(pause):
                    return
                yield b" "

        return lambda request: Wire(pieces())

    def close(self):
        self.closing.set()
        self._server.stop()


def in_turn(*routes):
    """Answers with each route once, and then stays with the last."""
    waiting = list(routes)

    def answer(request):
        route = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return route(request) if callable(route) else route

    return answer


class Server(ThreadingHTTPServer):
    """Sleeps until a client comes, and stops at once. `serve_forever` would poll."""

    request_queue_size = 128
    _is_stopped = False

    def start(self):
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def stop(self):
        self._is_stopped = True
        with suppress(OSError):  # on Linux, closing alone would not wake the thread
            self.socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self.server_close()

    def _accept(self):
        while not self._is_stopped:
            with suppress(OSError):  # as when a client refuses the certificate
                self.process_request(*self.get_request())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.site.connections += 1
        with suppress(OSError):  # clients hang up on purpose
            super().handle()

    def answer(self):
        site = self.server.site
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        site.requests.append(request)
        route = site.routes.get(request.path, Reply(status=404))
        reply = route(request) if callable(route) else route
        if isinstance(reply, Wire):
            self.close_connection = True
            for piece in reply.pieces:
                self.wfile.write(piece)
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response_only(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *args):
        pass
