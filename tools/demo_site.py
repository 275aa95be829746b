"""A small site on loopback with the demo town's flats: a portal, two JSON APIs, a feed and a CSV file."""

import csv
import io
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from tools.demo_pictures import picture
from tools.demo_portal import detail_page, result_page
from tools.demo_town import HISTORY_DAYS, on_offer, postcode_file

_PAGE_SIZE = 20
_FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)

_SOURCES = """\
[defaults]
allow_private = ["{host}"]  # only public addresses are reached unless you say so
rate = "500/s"  # web pages get a request a second unless you say so
country = "DE"

# Result pages: each card is a listing, and its facts are read from its text.
[sources.portal]
connector = "html"
url = "http://{host}:{port}/portal/mieten"
records = "article.card"
id = "a@href"
link = "a@href"
paging = {{ kind = "next_url", path = "a[rel=next]" }}

[sources.portal.facts]
title = "h2"
image = "img"
district = ".stadtteil"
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

[sources.harbour-homes.facts]
{facts}

# A plain list: each poll reads all of it. Many of its flats are on the portal too.
[sources.old-town-lets]
connector = "json"
url = "http://{host}:{port}/old-town/listings"
id = "id"
link = "url"
drop = ["phone"]
track_removals = true

[sources.old-town-lets.facts]
{facts}

[sources.campus-rooms]
connector = "feed"
url = "http://{host}:{port}/campus/feed.xml"

[sources.campus-rooms.facts]
title = "title"
image = "enclosure/@url"
address = "address"
district = "category"
price = "description"
area = "description"
rooms = "description"

[sources.city-register]
connector = "csv"
url = "http://{host}:{port}/city/register.csv"
id = "id"
link = "url"

[sources.city-register.facts]
{facts}

# The demo site receives these itself. For your phone: to = [{{ kind = "ntfy", url = "env:NTFY_URL" }}]
[alerts.flats]
sources = ["portal"]
on = ["new", "price_cut"]
price = {{ max = 2000 }}
exclude = ["tausch"]
to = [{{ kind = "webhook", url = "http://{host}:{port}/webhook" }}]
"""
_FACTS = """\
title = "title"
description = "text"
image = "photo"
address = "address"
district = "district"
latitude = "lat"
longitude = "lon"
price = "rent"
period = { value = "month" }
area = "area"
rooms = "rooms\""""
_FEED_ITEM = """\
<item><guid>{id}</guid><title>{title}</title><link>{url}</link><enclosure url="{photo}"/>
<address>{address}</address><category>{district}</category>
<description>{rooms} Zimmer, {area:.0f} m², {rent} € pro Monat</description></item>"""


def demo_sources(host: str, port: int) -> str:
    return _SOURCES.format(host=host, port=port, facts=_FACTS)


class DemoSite(ThreadingHTTPServer):
    """The site, as it is on `day`. Its webhook adds to `alerts`."""

    request_queue_size = 64  # a browser asks for many pictures at once

    def __init__(self, port: int, day: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.day = day
        self.alerts: list[dict[str, Any]] = []
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextmanager
def demo_site(port: int = 0, day: int = HISTORY_DAYS) -> Iterator[DemoSite]:
    with DemoSite(port, day) as site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: DemoSite

    def do_POST(self) -> None:
        self.server.alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        media_type, text = self._reply(url.path, dict(parse_qsl(url.query)))
        if text is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body := text.encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _reply(self, path: str, query: dict[str, str]) -> tuple[str, str | None]:
        match path.split("/")[1:]:
            case ["portal", "mieten"]:
                return "text/html", result_page(query, self.server.day)
            case [advertiser, "wohnung", number] if number.isdecimal():
                return "text/html", detail_page(advertiser, int(number), self.server.day)
            case ["fotos", number] if number.isdecimal():
                return "image/svg+xml", picture(int(number))
            case ["harbour", "listings"]:
                return "application/json", _changed_since(self._records("harbour"), query)
            case ["old-town", "listings"]:
                return "application/json", json.dumps(
                    [x | {"phone": "555-0100"} for x in self._records("old-town")]
                )
            case ["campus", "feed.xml"]:
                return "application/rss+xml", _feed(self._records("campus"))
            case ["city", "register.csv"]:
                return "text/csv", _table(self._records("city"))
            case ["postcodes", "DE.txt"]:
                return "text/plain", postcode_file()
        return "text/plain", None

    def _records(self, advertiser: str) -> list[dict[str, Any]]:
        origin = f"http://{self.headers['Host']}"
        return [
            {
                "id": f"{advertiser}-{flat.number:03}",
                "url": f"{origin}/{advertiser}/wohnung/{flat.number}",
                "photo": f"{origin}/fotos/{flat.number}",
                "title": flat.title,
                "text": flat.description,
                "address": flat.address,
                "district": flat.district.name,
                "lat": flat.latitude,
                "lon": flat.longitude,
                "rooms": flat.rooms,
                "area": flat.area,
                "rent": flat.rent,
                "updated_at": (_FIRST_DAY + timedelta(minutes=flat.edited_on)).isoformat(),
            }
            for flat in on_offer(advertiser, self.server.day)
        ]


def _changed_since(records: list[dict[str, Any]], query: dict[str, str]) -> str:
    since = datetime.fromisoformat(query.get("updated_since", _FIRST_DAY.isoformat()))
    matching = [x for x in records if datetime.fromisoformat(x["updated_at"]) >= since]
    matching.sort(key=lambda record: record["updated_at"])
    end = int(query.get("start", 0)) + _PAGE_SIZE
    following = f"?{urlencode({**query, 'start': end})}" if end < len(matching) else None
    return json.dumps({"items": matching[end - _PAGE_SIZE : end], "next": following})


def _feed(records: list[dict[str, Any]]) -> str:
    items = "".join(_FEED_ITEM.format(**record) for record in records)
    return f'<rss version="2.0"><channel><title>Campus rooms</title>{items}</channel></rss>'


def _table(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, records[0])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()
