"""A small site of invented listings on loopback, with a portal, two JSON APIs, a feed and a CSV file."""

import csv
import io
import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from tools.demo_portal import detail_page, result_page

_PAGE_SIZE = 50
_STREETS = ("Quay Street", "Mill Lane", "Orchard Row", "Canal Walk", "Station Road", "Beacon Hill")
_QUALITIES = ("Bright", "Quiet", "Renovated", "Furnished", "Spacious", "Top-floor")

_SOURCES = """\
[defaults]
allow_private = ["{host}"]  # only public addresses are reached unless you say so

# Result pages: each card is a listing, and its facts are read from its text.
[sources.portal]
connector = "html"
url = "http://{host}:{port}/portal/mieten"
records = "article.card"
id = "a@href"
link = "a@href"
paging = {{ kind = "next_url", path = "a[rel=next]" }}
rate = "50/s"  # web pages get a request a second unless you say so
track_changes = true
track_removals = true
country = "DE"

[sources.portal.facts]
title = "h2"
image = "img"
price = "."  # the card's whole text
period = {{ value = "month" }}
area = "."
rooms = "."

# Each flat's own page is kept too, and fills in what its card lacks.
[sources.portal.detail]
select = "main"
drop = [".kontakt"]
facts = {{ description = ".beschreibung", address = "address" }}

# Incremental: each poll asks only for what changed since the last.
[sources.harbour-homes]
connector = "json"
url = "http://{host}:{port}/harbour/listings"
records = "items"
id = "id"
link = "url"
updated = "updated_at"
since = {{ param = "updated_since" }}
order = "oldest_first"
paging = {{ kind = "next_url", path = "next" }}

# A plain list: each poll reads all of it, and so sees what has changed or gone.
[sources.old-town-lets]
connector = "json"
url = "http://{host}:{port}/old-town/listings"
id = "id"
link = "url"
ignore = ["views"]
drop = ["phone"]
track_changes = true
track_removals = true
facts = {{ title = "title", price = "rent" }}

[sources.campus-rooms]
connector = "feed"
url = "http://{host}:{port}/campus/feed.xml"

[sources.city-register]
connector = "csv"
url = "http://{host}:{port}/city/register.csv"
id = "id"
link = "url"

# The demo site receives these itself. For your phone: to = [{{ kind = "ntfy", url = "env:NTFY_URL" }}]
[alerts.flats]
sources = ["portal"]
on = ["new", "price_cut"]
price = {{ max = 2000 }}
exclude = ["tausch"]
to = [{{ kind = "webhook", url = "http://{host}:{port}/webhook" }}]
"""


def demo_sources(host: str, port: int) -> str:
    return _SOURCES.format(host=host, port=port)


def _listings(agency: str, count: int) -> list[dict[str, Any]]:
    dice = random.Random(agency)
    listings = []
    for number in range(1, count + 1):
        rooms = dice.randint(1, 4)
        updated = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=47 * number)
        listings.append(
            {
                "id": f"{agency}-{number:03}",
                "title": f"{dice.choice(_QUALITIES)} {rooms}-room flat on {dice.choice(_STREETS)}",
                "rent": 400 + 300 * rooms + 10 * dice.randint(0, 25),
                "url": f"https://{agency}.example/flats/{number}",
                "updated_at": updated.strftime("%Y-%m-%dT%H:%M:%SZ"),
            }
        )
    return listings


def _harbour(query: dict[str, str], day: int) -> object:
    matching = [
        item for item in _listings("harbour", 180) if item["updated_at"] >= query.get("updated_since", "")
    ]
    end = int(query.get("start", 0)) + _PAGE_SIZE
    following = f"?{urlencode({**query, 'start': end})}" if end < len(matching) else None
    return {"items": matching[end - _PAGE_SIZE : end], "next": following}


def _old_town(query: dict[str, str], day: int) -> object:
    """Each day one flat is let, one is offered, and the one that has waited longest gets cheaper."""
    listings = _listings("old-town", 70 + day)[day:]
    listings[0]["rent"] -= 50 if day else 0
    return [{**listing, "views": 3 * day, "phone": "555-0100"} for listing in listings]


def _campus(query: dict[str, str], day: int) -> bytes:
    item = "<item><guid>{id}</guid><title>{title}, {rent} a month</title><link>{url}</link></item>"
    items = "".join(item.format(**listing) for listing in _listings("campus", 20))
    return f'<rss version="2.0"><channel><title>Campus rooms</title>{items}</channel></rss>'.encode()


def _city(query: dict[str, str], day: int) -> bytes:
    listings, text = _listings("city", 30), io.StringIO()
    writer = csv.DictWriter(text, listings[0], delimiter=";")
    writer.writeheader()
    writer.writerows(listings)
    return text.getvalue().encode("utf-8-sig")


_ROUTES = {
    "/portal/mieten": result_page,
    "/harbour/listings": _harbour,
    "/old-town/listings": _old_town,
    "/campus/feed.xml": _campus,
    "/city/register.csv": _city,
}


class _Handler(BaseHTTPRequestHandler):
    day = 0
    alerts: list[dict[str, Any]]

    def do_POST(self) -> None:
        self.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        api = _ROUTES.get(url.path)
        reply = api(dict(parse_qsl(url.query)), self.day) if api else detail_page(url.path, self.day)
        if reply is None:
            self.send_error(404)
            return
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def demo_site(
    preferred_port: int = 0, day: int = 0, alerts: list[dict[str, Any]] | None = None
) -> Iterator[int]:
    """Yields the port, which is another if the preferred one is taken. Its webhook adds to `alerts`."""
    handler = type("Handler", (_Handler,), {"day": day, "alerts": [] if alerts is None else alerts})
    try:
        server = ThreadingHTTPServer(("127.0.0.1", preferred_port), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
