"""The web page's function under its role, on the events of a function URL."""

import base64
import json
import secrets
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlencode

import boto3
import pytest

from collector.app.erase import purge
from collector.function import web
from collector.model.followup import ALERTS_KEY
from collector.stores.aws.store import OUTPUT_OF_VARIABLE
from collector.stores.marks import marks_of
from collector.web.site import Site
from collector_fn.web import handler
from tests.support.alerts import FACTS, Portal
from tests.support.aws import aws_error
from tests.support.roles import Role
from tools.support import ROOT

HOST = "abc123.lambda-url.eu-west-1.on.aws"
COPY = "work/_index/copy.gz"
SCREENS = ("/", "/map", "/market", "/flat?source=acme&id=1", "/flat/card?source=acme&id=1", "/devices")


class Browser:
    """Sends requests as events of payload format 2.0, and keeps cookies."""

    def __init__(self, invoke=lambda event: handler(event, None)):
        self.invoke, self.cookies = invoke, []

    def open(self, url, form=None, **headers):
        path, _, query = url.removeprefix(f"https://{HOST}").partition("?")
        http = {"method": "GET" if form is None else "POST", "protocol": "HTTP/1.1", "sourceIp": "192.0.2.1"}
        sent = {"host": HOST, "x-forwarded-proto": "https", "x-forwarded-port": "443"}
        event = {"version": "2.0", "rawPath": path, "rawQueryString": query, "headers": sent | headers}
        event |= {"requestContext": {"domainName": HOST, "http": http}, "cookies": self.cookies}
        if form is not None:
            event["headers"]["content-type"] = "application/x-www-form-urlencoded"
            event |= {"body": base64.b64encode(urlencode(form).encode()).decode(), "isBase64Encoded": True}
        reply = self.invoke(event)
        assert "statusCode" in reply, reply
        self.cookies = [cookie.partition(";")[0] for cookie in reply["cookies"]] or self.cookies
        text = base64.b64decode(reply["body"]).decode() if reply["isBase64Encoded"] else reply["body"]
        return SimpleNamespace(status=reply["statusCode"], text=text, cookies=reply["cookies"])

    def screen(self, url):
        """Reloads while the index is being built."""
        while (reply := self.open(url)).status == 202:
            pass
        assert reply.status == 200, reply.text
        return reply.text

    def sign_in(self, link):
        reply = self.open(link, {})
        assert (reply.status, "Secure" in reply.cookies[0]) == (303, True)


def link_for(store):
    return Site(store=store, location="").sign_in_link(f"https://{HOST}/")


def flats_in(world, site, *numbers):
    portal = Portal(site, "acme")
    portal.link = f"{site.url}/flat/"
    portal.keys["facts"] = FACTS | {"latitude": "lat", "longitude": "lon"}
    portal.put(*numbers, lat=52.53, lon=13.41)
    world.define("acme", **portal.keys)
    assert world.run().outcome == "ok"
    return portal


@pytest.fixture
def cold_start(monkeypatch, tmp_path):
    def call():
        web._warm_page.cache_clear()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / secrets.token_hex(4)))

    call()
    return call


@pytest.fixture
def browser(aws, cold_start):
    browser = Browser()
    browser.sign_in(link_for(aws.store))
    return browser


def test_a_stranger_is_refused_before_anything_is_read(aws, browser, cold_start, moto):
    cold_start(), moto.forget()
    stranger = Browser()
    assert {stranger.open(path).status for path in (*SCREENS, "/sources", "/sign-in")} == {401}
    assert stranger.open("/flat/toggle?source=acme&id=1", {"saved": "1"}).status == 401
    assert moto.calls == []
    stranger.cookies = ["collector-443=a.b.c"]
    assert {stranger.open(path).status for path in (*SCREENS, "/sign-in?token=a.b.c")} == {401}
    assert [call.request["path"].endswith("/web/sign-in") for call in moto.calls] == [True]


def test_every_screen_and_mark_works_under_the_role_and_no_setup_is_served(
    aws, site, browser, grants_used, monkeypatch, tmp_path
):
    (tmp_path / "DE.txt").write_text("DE\t10115\tBerlin\t\t\t\t\t\t\t52.53\t13.38\t4\n")
    monkeypatch.setenv("COLLECTOR_POSTCODES", str(tmp_path))
    portal = flats_in(aws, site, 1, 2, 3)
    portal.keys |= {"country": "DE", "facts": portal.keys["facts"] | {"postcode": {"value": "10115"}}}
    portal.put(4, link=site.serve("/4", b"<main>With a garden</main>"))
    aws.define("acme", **portal.keys, detail={"select": "main", "facts": {"description": "main"}})
    portal.put(1, price=900, filler=secrets.token_hex(400_000))
    aws.run()
    assert "Flat 1" in browser.screen("/flat?source=acme&id=1")
    assert "With a garden" in browser.screen("/flat?source=acme&id=4")
    for path in SCREENS:
        browser.screen(path)
    assert browser.open("/flat/toggle?source=acme&id=2", {"hidden": "1"}).status == 303
    assert browser.open("/flat/note?source=acme&id=1", {"note": "Call at six"}).status == 303
    assert "Flat 2" not in browser.screen("/")
    assert {x.mark.note for _, x in marks_of(aws.store.entries, "acme").scan()} == {"", "Call at six"}
    assert f"https://{HOST}/sign-in?token=" in browser.open("/devices", {}).text
    assert browser.open("/sign-out", {}).status == 303
    assert {browser.open(path).status for path in ("/add", "/sources", "/alerts")} == {404}
    assert browser.open("/sign-out", {}, **{"sec-fetch-site": "cross-site"}).status == 403
    assert Role("WebFunction").grants - grants_used["WebFunction"] <= {
        ("logs:CreateLogStream", "CollectorLogs.Arn"),
        ("logs:PutLogEvents", "CollectorLogs.Arn"),
        # For the change feed, when it meets an earlier version.
        ("dynamodb:GetItem", "ListingsRaw.Arn"),
        # For old entries of the index's log, and for a copy that was saved during a purge.
        ("dynamodb:DeleteItem", "ListingsRaw.Arn #index"),
        ("s3:DeleteObject", "Archive.Arn/work/_index/*"),
    }


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.entries.put({"waiting/channel/a": b"{}"}),
        lambda store: store.listings.erase("acme", "1"),
        lambda store: store.sources.put(store.sources.get("acme")),
        lambda store: store.archive.put(ALERTS_KEY, b"{}"),
        lambda store: store.archive.get("replies/acme/last.json"),
    ],
    ids=["entry", "listing", "source", "alerts", "reply"],
)
def test_the_role_can_do_no_more(aws, site, call):
    flats_in(aws, site, 1)
    with pytest.raises(AssertionError, match="does not allow"), Role("WebFunction").assumed():
        call(aws.store)


def test_a_cold_start_takes_the_index_from_the_archive_and_catches_up(aws, site, browser, cold_start, moto):
    portal = flats_in(aws, site, 1, 2)
    browser.screen("/")
    cold_start(), moto.forget()
    assert "Flat 2" in browser.screen("/")
    assert not any('"S": "2"' in json.dumps(call.request) for call in moto.calls)
    assert "PutObject" not in [call.operation for call in moto.calls]
    portal.put(3), aws.run(), cold_start()
    assert browser.open("/flat/toggle?source=acme&id=3", {"saved": "1"}).status == 303


def test_a_first_build_goes_on_over_requests_and_cold_starts(aws, site, browser, cold_start, monkeypatch):
    monkeypatch.setattr("collector.web.site._SECONDS_OF_INDEXING", 0)
    monkeypatch.setattr("collector.app.index.refresh._BATCH", 2)
    monkeypatch.setattr(web, "_SECONDS_BETWEEN_SAVES", 0)
    flats_in(aws, site, *range(1, 7))
    replies = [cold_start() or browser.open("/") for _ in range(3)]
    assert [
        (reply.status, f"{done} of 6" in reply.text) for done, reply in zip("024", replies, strict=True)
    ] == [(202, True)] * 3
    monkeypatch.setattr("collector.web.site._SECONDS_OF_INDEXING", 2)
    assert "Flat 6" in browser.screen("/")


def test_a_purge_from_elsewhere_reaches_a_warm_function_and_the_copy(
    aws, site, browser, monkeypatch, tmp_path
):
    flats_in(aws, site, 1, 2)
    browser.screen("/")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "laptop"))
    purge(aws.store, "acme", ["2"])
    assert aws.store.archive.get(COPY) is None
    assert "Flat 2" not in browser.screen("/")


def test_a_copy_that_cannot_be_saved_spoils_no_screen(aws, site, browser, moto):
    flats_in(aws, site, 1)
    moto.intercept = lambda call, proceed: aws_error("Full") if call.operation == "PutObject" else proceed()
    assert "Flat 1" in browser.screen("/")
    moto.forget(), browser.screen("/")
    assert aws.store.archive.get(COPY)


def test_serve_gives_a_link_to_the_stacks_page(aws, moto_variables, shell, cold_start):
    outputs = {output: moto_variables[variable] for variable, output in OUTPUT_OF_VARIABLE.items()}
    outputs["WebPageUrl"], name = f"https://{HOST}/", f"test-{secrets.token_hex(4)}"
    template = {"Resources": {}, "Outputs": {key: {"Value": value} for key, value in outputs.items()}}
    boto3.client("cloudformation").create_stack(StackName=name, TemplateBody=json.dumps(template))
    Browser().sign_in(shell("serve", "--store", f"aws:{name}", "--link").out.strip())
    server = shell.start("serve", "--store", f"aws:{name}", "--port", "0")
    assert server.stdout.readline().startswith("http://127.0.0.1:")
    Browser().sign_in(server.stdout.readline().strip())


def test_the_functions_that_poll_import_nothing_of_the_page():
    script = "import sys, collector_fn.app, collector_fn.worker; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    page = ("collector.web", "collector.app.index", "flask", "werkzeug", "jinja2", "apig_wsgi", "segno")
    assert [name for name in modules if name.startswith(page)] == []
