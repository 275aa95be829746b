"""The setup screens in a browser, beside a running scheduler."""

import threading
import tomllib
from dataclasses import replace
from unittest.mock import Mock

import pytest

from collector.app.daemons import Poller
from collector.http import guard
from collector.runtime.budget import Stop
from tests.support.portal_site import ALLOWS_LOOPBACK, serve_portal
from tests.support.shell import wait_for
from tests.support.site import Reply

pytestmark = pytest.mark.integration


@pytest.fixture
def web_site(web_site):
    poller, stop = Poller(web_site.config, web_site.location), Stop()
    thread = threading.Thread(target=poller.run, args=(stop, Mock()))
    thread.start()
    yield replace(web_site, poller=poller)
    stop.asked.cancel()
    thread.join()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def test_from_empty_to_a_first_alert_by_keyboard(page, web_site, site, other_site, monkeypatch):
    # With no file there is no allow_private, so the test's own servers stand for public ones.
    monkeypatch.setattr(guard, "is_public", lambda address: address.is_loopback)
    monkeypatch.setenv("COLLECTOR_NTFY", other_site.url)
    answer, url = threading.Event(), serve_portal(site)
    site.serve("/mieten", lambda request, reply=site.routes["/mieten"]: answer.wait(20) and reply)
    page.goto("/")
    press(page, "Add your first portal", "link")
    page.get_by_label("Address of your search").fill(url)
    page.keyboard.press("Enter")
    page.get_by_text("Looking for flats").wait_for()
    answer.set()
    page.get_by_role("heading", name="Found 8 flats").wait_for()
    page.locator("[name=price]").select_option(label="810 · 860 · 910")
    page.locator(".price", has_text="€810").wait_for()
    page.locator("[name=price]").select_option(index=0)
    page.locator(".price", has_text="€600").wait_for()
    assert not web_site.config.exists()
    press(page, "Save the portal")
    page.get_by_text("Healthy").wait_for()

    press(page, "Make an alert", "link")
    page.get_by_label("Rent a month, at most").fill("700")
    page.keyboard.press("Tab")
    page.get_by_text("3 stored flats would pass").wait_for()
    assert page.get_by_alt_text("The topic as a QR code").evaluate("image => image.naturalWidth")
    other_site.serve("/" + page.get_by_label("Topic", exact=True).input_value(), {})
    press(page, "Send a test")
    page.get_by_text("A test was sent to ntfy").wait_for()
    press(page, "Save the alert")
    page.get_by_text("Rent a month: up to 700").wait_for()

    serve_portal(site, [-4, *range(8)])
    press(page, "Sources", "link")
    with page.expect_navigation():
        press(page, "Poll now")
    page.get_by_text("Healthy").wait_for()
    wait_for(lambda: len(other_site.requests) == 2)
    assert b"400" in other_site.requests[1].body


def test_a_refusal_a_failing_source_a_pause_and_a_deletion(page, web_site, site):
    url = site.serve("/feed", Reply(status=404))
    web_site.config.write_text(
        f'{ALLOWS_LOOPBACK}[sources.news]\nconnector = "feed"\nurl = "{url}"\n'
        f'[alerts.old]\nsources = "news"\non = "new"\nto = {{ kind = "webhook", url = "{site.url}/hook" }}\n'
    )
    page.goto("/add")
    page.get_by_label("Address of your search").fill(url)
    press(page, "Find the flats")
    assert "404" in page.get_by_role("alert").inner_text()
    page.goto("/sources")
    page.get_by_text("Its last poll failed").wait_for()
    press(page, "Pause")
    page.get_by_text("Every source is paused").wait_for()
    page.goto("/alerts")
    press(page, "Delete")
    press(page, "Delete the alert")
    page.get_by_text("No alerts yet").wait_for()
    assert list(tomllib.loads(web_site.config.read_text())) == ["defaults", "sources"]
