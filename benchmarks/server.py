"""Synthetic listings of 2 KB on loopback, oldest first and 100 to a page. It ends when its input closes.

python -m benchmarks.server LISTINGS LATENCY_MS
"""

import json
import random
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE = 100
_START = datetime(2026, 1, 1, tzinfo=UTC)
_WORDS = (
    "bright quiet spacious renovated flat balcony garden lift parking kitchen bedroom near "
    "station park school view storage heating furnished floor street shops pets lease"
)
# Listings repeat their details after this many, so that a million need no memory.
_DISTINCT = 997
# This many are made before the first request, so that the server is not what is timed.
_READY = 100_000


@lru_cache(maxsize=_READY)
def listing(number: int) -> bytes:
    updated = (_START + timedelta(seconds=number)).isoformat().replace("+00:00", "Z")
    return b'{"id": %d, "updated_at": "%b", %b' % (number, updated.encode(), _details(number % _DISTINCT))


@cache
def _details(number: int) -> bytes:
    dice, words = random.Random(number), _WORDS.split()
    details = {
        "title": " ".join(dice.choices(words, k=6)),
        "price": 1000 + number,
        "currency": "EUR",
        "rooms": 1 + number % 5,
        "area_m2": 30.5 + number % 90,
        "address": {
            "city": "Testville",
            "street": f"{number} Main St",
            "lat": dice.random(),
            "lon": dice.random(),
        },
        "url": f"https://flats.invalid/{number}",
        "images": [f"https://img.invalid/{dice.getrandbits(96):024x}.jpg" for _ in range(5)],
        "description": " ".join(dice.choices(words, k=195)),
    }
    return json.dumps(details).encode().removeprefix(b"{")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    listings = 0
    latency = 0.0


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: _Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        since = datetime.fromisoformat(query.get("updated_since", "2020-01-01T00:00:00Z"))
        offset, last = int(query.get("offset", 0)), self.server.listings
        first = max(1, int((since - _START).total_seconds())) + offset
        numbers = range(first, min(first + PAGE, last + 1))
        following = f"http://{self.headers['Host']}{url.path}?{urlencode(query | {'offset': offset + PAGE})}"
        link = json.dumps(following if first + PAGE <= last else None).encode()
        body = b'{"items":[%b],"next":%b}' % (b",".join(map(listing, numbers)), link)
        time.sleep(self.server.latency)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = _Server(("127.0.0.1", 0), _Handler)
    server.listings, server.latency = int(sys.argv[1]), int(sys.argv[2]) / 1000
    for number in range(1, min(server.listings, _READY) + 1):
        listing(number)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
