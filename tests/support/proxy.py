"""A loopback proxy. It knows the test's own sites by made-up names, and reaches nothing else."""

import select
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.site import Server


class Proxy:
    def __init__(self, tls=None):
        self.sites = {}
        self.requests = []
        self.refuses_with = None
        self._server = Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self._server.start()

    def close(self):
        self._server.stop()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy, is_tunnel = self.server.proxy, self.command == "CONNECT"
        proxy.requests.append((self.command, self.path, self.headers["Proxy-Authorization"]))
        site = proxy.sites.get(urlsplit(f"//{self.path}" if is_tunnel else self.path).hostname)
        if proxy.refuses_with or not site:
            self.send_error(proxy.refuses_with or 502)
            return
        with socket.create_connection(("127.0.0.1", site.port)) as onward, suppress(OSError):
            if is_tunnel:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                del self.headers["Proxy-Authorization"]
                lines = [f"GET {self.path} HTTP/1.1", *map(": ".join, self.headers.items()), "", ""]
                onward.sendall("\r\n".join(lines).encode())
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    do_GET = do_CONNECT = relay  # noqa: N815

    def log_message(self, *args):
        pass
