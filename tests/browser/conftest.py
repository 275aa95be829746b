"""Drives the page in headless Chromium. Each module here sets `pytestmark = pytest.mark.integration`."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

from tests.support.page import serving
from tests.web.conftest import portal, web_site  # noqa: F401

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1360, "height": 900}


@pytest.fixture(scope="module")  # while Playwright runs, no other test could start an event loop
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser
        browser.close()


@pytest.fixture
def page_url(web_site, other_site, monkeypatch):  # noqa: F811
    monkeypatch.setenv("COLLECTOR_TILES", other_site.url + "/tile?z={z}&x={x}&y={y}")
    with serving(web_site) as url:
        yield url


@pytest.fixture
def new_page(chromium, web_site, page_url):  # noqa: F811
    """Opens a signed-in browser. A script's error, a breach of the CSP or a request beyond loopback fails the test."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def new_page(**options):
        contexts.append(
            context := chromium.new_context(**{"base_url": page_url, "viewport": PHONE, **options})
        )
        context.set_default_timeout(20_000)
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        context.request.post("/sign-in", form={"token": web_site.sign_in.new_token()}, max_redirects=0)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    """At a phone's size. `page.goto("/")` opens the flats."""
    return new_page()
