import re
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine

from collector.model.archive import SIGN_IN_KEY
from collector.model.times import utc_now
from collector.web.application import create_app
from tests.support.page import signed_in, texts


def stranger(site):
    return create_app(site).test_client()


def test_every_route_needs_the_cookie(web_site, client):
    routes = [
        x for x in client.application.url_map.iter_rules() if x.endpoint not in ("static", "access.sign_in")
    ]
    outsider = stranger(web_site)
    for rule in routes:
        for method in rule.methods:
            assert outsider.open(re.sub("<.*?>", "x", rule.rule), method=method).status_code == 401
    assert len(routes) > 2


def test_a_link_survives_a_preview_and_a_restart_and_works_once(web_site):
    link = web_site.sign_in_link("http://localhost")
    previewer, first, second = (stranger(replace(web_site)) for _ in range(3))
    assert previewer.get(link).status_code == 200
    assert previewer.get("/devices").status_code == 401
    cookie = first.post(link).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert "Secure" not in cookie
    assert first.get("/devices").status_code == 200
    assert texts(second.post(link), "h1") == ["That link was used, or has expired"]


def test_a_link_expires(web_site):
    link = web_site.sign_in_link("http://localhost")
    with time_machine.travel(utc_now() + timedelta(minutes=16)):
        assert stranger(web_site).post(link).status_code == 401


def test_over_https_the_cookie_is_secure(web_site):
    assert (
        "Secure" in stranger(web_site).post(web_site.sign_in_link("https://localhost")).headers["Set-Cookie"]
    )


def test_a_store_with_no_key_admits_nobody(web_site):
    assert stranger(web_site).post("/sign-in", data={"token": "a.b.c"}).status_code == 401
    assert web_site.store.archive.get(SIGN_IN_KEY) is None


def test_strangers_cost_no_reads(web_site, client, monkeypatch):
    for method in ("get", "get_tagged"):
        monkeypatch.setattr(web_site.store.archive, method, lambda key: pytest.fail("read"))
    outsider = stranger(web_site)
    assert outsider.get("/").status_code == 401
    assert outsider.post("/sign-in", data={"token": "a.b.c"}).status_code == 401


def test_signing_out_voids_other_cookies_and_links(web_site, client):
    partner, link = signed_in(web_site), web_site.sign_in_link("http://localhost")
    assert client.post("/sign-out", follow_redirects=True).status_code == 200
    assert partner.get("/devices").status_code == 401
    assert partner.post(link).status_code == 401


def test_a_shared_link_says_when_no_phone_can_use_it(web_site, client):
    assert "--host 0.0.0.0" in client.post("/devices").text
    shared = signed_in(replace(web_site, shared_url="http://den.local:8420")).post("/devices")
    assert "--host 0.0.0.0" not in shared.text
    assert 'value="http://den.local:8420/sign-in?token=' in shared.text
    assert len(texts(shared, "img.qr")) == 1


@pytest.mark.parametrize(
    ("host", "status"),
    [("evil.example", 400), ("localhost.evil.example", 400), ("192.168.1.4:8420", 401), ("[::1]:8420", 401)],
)
def test_foreign_names_are_refused(web_site, host, status):
    assert stranger(web_site).get("/", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_only_the_page_itself_may_write(client, headers, status):
    assert client.post("/devices", headers=headers).status_code == status


def test_an_error_is_a_page_with_the_policy(client):
    response = client.get("/nowhere")
    assert (response.status_code, texts(response, "h1")) == (404, ["Not Found"])
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_without_a_file_there_is_no_setup(web_site):
    client = signed_in(replace(web_site, config=None))
    assert texts(client.get("/devices"), ".top nav a") == ["Flats", "Map", "Market"]
    assert client.get("/add").status_code == 404


def test_a_copy_leaves_the_key_behind(client, shell):
    assert shell("copy", ".collector", "backup").code == 0
    assert len(list(shell.folder.rglob("sign-in"))) == 1


def test_a_request_under_way_does_not_outlive_a_sign_out(web_site, client, monkeypatch):
    refresh = web_site.index.refresh
    monkeypatch.setattr(
        web_site.index, "refresh", lambda *x: web_site.sign_in.sign_everyone_out() or refresh(*x)
    )
    assert client.get("/").status_code == 200
    assert client.get("/devices").status_code == 401


def test_a_process_that_still_has_the_old_key_gives_no_link(web_site, client):
    replace(web_site).sign_in.sign_everyone_out()
    response = client.post("/devices")
    assert response.status_code == 401
    assert "token=" not in response.text
