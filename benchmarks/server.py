"""Serves synthetic listings on loopback, oldest first. It ends when its input closes.

python -m benchmarks.server LISTINGS LATENCY_MS

/search?page=N is a result page. Any other path is JSON, with 100 listings to a page.
"""

import json
import sys
import threading
import time
from abc import abstractmethod
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.listings import CARDS, READY, START, listing, result_page

PAGE = 100


class QuietHandler(BaseHTTPRequestHandler):
    """The base of the benchmarks' handlers, which keep connections open and log nothing."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self) -> None:
        self.respond()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.respond()

    @abstractmethod
    def respond(self) -> None: ...

    def answer(self, body: bytes, media_type: str, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    listings = 0
    latency = 0.0


class _Handler(QuietHandler):
    server: _Server

    def respond(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/search":
            first = 1 + (int(query.get("page", 1)) - 1) * CARDS
            self._send(result_page(self._numbers(first, CARDS)), "text/html; charset=utf-8")
        elif url.path == "/robots.txt":
            self._send(b"", "text/plain")
        else:
            self._send(self._json_page(url.path, query), "application/json")

    def _json_page(self, path: str, query: dict[str, str]) -> bytes:
        since = datetime.fromisoformat(query.get("updated_since", "2020-01-01T00:00:00Z"))
        offset = int(query.get("offset", 0))
        first = max(1, int((since - START).total_seconds())) + offset
        following = f"http://{self.headers['Host']}{path}?{urlencode(query | {'offset': offset + PAGE})}"
        link = json.dumps(following if first + PAGE <= self.server.listings else None).encode()
        return b'{"items":[%b],"next":%b}' % (b",".join(map(listing, self._numbers(first, PAGE))), link)

    def _numbers(self, first: int, most: int) -> range:
        return range(first, min(first + most, self.server.listings + 1))

    def _send(self, body: bytes, media_type: str) -> None:
        time.sleep(self.server.latency)
        self.answer(body, media_type)


if __name__ == "__main__":
    server = _Server(("127.0.0.1", 0), _Handler)
    server.listings, server.latency = int(sys.argv[1]), int(sys.argv[2]) / 1000
    for number in range(1, min(server.listings, READY) + 1):
        listing(number)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
