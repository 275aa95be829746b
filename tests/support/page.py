"""The web page of a store, as a test client and on a loopback port."""

import threading
from contextlib import contextmanager

from selectolax.lexbor import LexborHTMLParser
from werkzeug.serving import make_server

from collector.web.application import create_app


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
