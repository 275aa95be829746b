"""Sources that now and then have a new listing, and a webhook, on loopback.

/json/NAME is a page of 100 listings, and /search/NAME a result page. Each shows its newest.
"""

import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from benchmarks.listings import CARDS, detail_page, listing, result_page
from benchmarks.server import PAGE, QuietHandler


class Portal(ThreadingHTTPServer):
    """One in `polls_to_a_new_one` requests for a page finds a new listing, out of step with other pages."""

    request_queue_size = 128

    def __init__(self, host: str, latency_seconds: float, polls_to_a_new_one: int) -> None:
        super().__init__((host, 0), _Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.latency_seconds, self.polls_to_a_new_one = latency_seconds, polls_to_a_new_one
        self.record: Callable[[int], bytes] = listing
        self.requests: Counter[str] = Counter()

    def reply(self, path: str) -> tuple[bytes, str]:
        self.requests[path] += 1
        kind, name = [*path.split("/")[1:], ""][:2]
        seed = zlib.crc32(name.encode()) % 1000
        first = 1 + seed + (seed + self.requests[path]) // self.polls_to_a_new_one
        if kind == "json":
            records = b",".join(map(self.record, range(first, first + PAGE)))
            return b'{"items":[%b]}' % records, "application/json"
        if kind == "search":
            return result_page(range(first, first + CARDS)), "text/html; charset=utf-8"
        return (
            (detail_page(int(name)), "text/html; charset=utf-8") if kind == "flats" else (b"", "text/plain")
        )


class _Handler(QuietHandler):
    server: Portal

    def respond(self) -> None:
        body, media_type = self.server.reply(self.path)
        time.sleep(self.server.latency_seconds)
        self.answer(body, media_type)


@contextmanager
def portal(
    host: str = "127.0.0.1", *, latency_seconds: float = 0, polls_to_a_new_one: int
) -> Iterator[Portal]:
    with Portal(host, latency_seconds, polls_to_a_new_one) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
