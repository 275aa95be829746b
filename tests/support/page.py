"""The web page of a store, as a test client and on a loopback port."""

import threading
from contextlib import contextmanager

from selectolax.lexbor import LexborHTMLParser
from werkzeug.serving import make_server

from collector.web.application import create_app
from tests.support.site import Reply


def signed_in(site):
    """A Flask test client that has used a sign-in link."""
    app = create_app(site)
    app.testing = True
    client = app.test_client()
    assert client.post("/sign-in", data={"token": site.sign_in.new_token()}).status_code == 303
    return client


def texts(response, selector):
    """The text of each element that a CSS selector finds."""
    return [" ".join(node.text().split()) for node in LexborHTMLParser(response.text).css(selector)]


@contextmanager
def serving(site):
    """Yields the page's URL."""
    server = make_server("127.0.0.1", 0, create_app(site), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


class Portal:
    """A source of flats that a test can edit and poll. It is the whole stock, so an absent flat is let."""

    def __init__(self, shell, site, **options):
        self.shell, self.site = shell, site
        self.rows = {
            number: {
                "id": number,
                "title": f"Flat {number}",
                "description": "Bright, with a balcony." if number % 2 else "Quiet, by the park.",
                "district": "Harbour" if number < 7 else "Hill",
                "price": 400 + 100 * number,
                "area": 50,
                "rooms": 1 + number % 2,
                "latitude": 51.3 + number / 100 if number < 8 else None,
                "longitude": 12.3,
                "image": f"{site.url}/photo.jpg",
                "link": f"{site.url}/flat/{number}",
            }
            for number in range(1, 9)
        }
        facts = {name: name for name in (*self.rows[1], "postcode") if name not in ("id", "link")}
        facts |= {"currency": {"value": "EUR"}, "period": {"value": "month"}}
        picture = b'<svg xmlns="http://www.w3.org/2000/svg" width="3" height="2"/>'
        site.serve("/photo.jpg", Reply(picture, headers={"Content-Type": "image/svg+xml"}))
        url = site.serve("/flats", lambda request: list(self.rows.values()))
        self.keys = {
            "url": url,
            "id": "id",
            "link": "link",
            "facts": facts,
            "track_removals": True,
            **options,
        }

    def poll(self):
        self.shell.configure(acme=self.keys)
        result = self.shell("run", "--force")
        assert result.code == 0, result.err + result.out
        return self
