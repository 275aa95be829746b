from contextlib import closing
from email.message import Message

import pytest
import requests
from requests.cookies import MockRequest, MockResponse, get_cookie_header

from collector.http.cookies import Cookies
from collector.model.secrets import Secrets
from tests.support.site import Reply, Site, Wire, in_turn


def jar_after(url, lines):
    cookies, headers = Cookies(Secrets(str)), Message()
    for line in lines:
        headers["Set-Cookie"] = line
    cookies.extract_cookies(MockResponse(headers), MockRequest(requests.Request("GET", url).prepare()))
    return cookies


@pytest.mark.parametrize(
    ("set_at", "line", "asked_at", "is_sent"),
    [
        ("http://a.example/", "k=v", "http://a.example:8080/x", True),
        ("http://a.example/", "k=v", "http://www.a.example/", False),
        ("http://a.example/", "k=v", "http://ba.example/", False),
        ("http://www.a.example/", "k=v; Domain=a.example", "http://api.a.example/", True),
        ("http://www.a.example/", "k=v; Domain=.a.example", "http://a.example/", True),
        ("http://a.example/", "k=v; Domain=a.example", "http://a.example/", True),
        ("http://a.example/", "k=v; Domain=b.example", "http://b.example/", False),
        ("http://ba.example/", "k=v; Domain=a.example", "http://a.example/", False),
        ("http://a.example/", "k=v; Domain=example", "http://b.example/", False),
        ("http://a.co.uk/", "k=v; Domain=co.uk", "http://b.co.uk/", False),
        ("http://a.ne.jp/", "k=v; Domain=ne.jp", "http://b.ne.jp/", False),
        ("http://a.github.io/", "k=v; Domain=github.io", "http://b.github.io/", False),
        ("http://www.jobs.ch/", "k=v; Domain=.jobs.ch", "http://www.jobs.ch/", True),
        ("http://www.coop.ch/", "k=v; Domain=coop.ch", "http://api.coop.ch/", True),
        ("http://www.a.co.uk/", "k=v; Domain=a.co.uk", "http://a.co.uk/", True),
        ("http://127.0.0.1/", "k=v; Domain=0.0.1", "http://126.0.0.1/", False),
        ("http://127.0.0.1/", "k=v; Domain=127.0.0.1", "http://127.0.0.1/", True),
        ("http://localhost/", "k=v", "http://localhost/", True),
        ("https://a.example/", "k=v; Secure; HttpOnly; SameSite=Lax", "https://a.example/", True),
        ("https://a.example/", "k=v; Secure", "http://a.example/", False),
        ("http://a.example/rent/list", "k=v", "http://a.example/rent/2", True),
        ("http://a.example/rent/list", "k=v", "http://a.example/rental", False),
        ("http://a.example/login", "k=v; Path=/api", "http://a.example/api/flats", True),
        ("http://a.example/", "k=v; Max-Age=0", "http://a.example/", False),
        ("http://a.example/", "k=v; Expires=Thu, 01 Jan 1970 00:00:01 GMT", "http://a.example/", False),
        ("http://a.example/", "k=v; Expires=never; Version=1", "http://a.example/", True),
    ],
)
def test_a_browsers_rules(set_at, line, asked_at, is_sent):
    header = get_cookie_header(jar_after(set_at, [line]), requests.Request("GET", asked_at).prepare())
    assert header == ("k=v" if is_sent else None)


def test_a_site_cannot_fill_the_jar_without_end():
    lines = [f"big={'x' * 5000}", *(f"k{n}=v" for n in range(300)), "k0=new"]
    held = jar_after("http://a.example/", lines).by_name()
    assert (len(held), held["k0"], "big" in held) == (180, "new", False)


def test_each_cookie_of_a_redirect_comes_back_to_its_host_alone(client, site):
    head = b"HTTP/1.1 302 \r\nLocation: /next\r\nSet-Cookie: a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT\r\n"
    url = site.serve("/", Wire([head + b'Set-Cookie: b="x y"\r\nContent-Length: 0\r\n\r\n']))
    with closing(Site("127.0.0.2")) as other:
        site.serve("/next", Reply(status=302, headers={"Location": other.serve("/", [])}))
        client(allow_private=["127.0.0.0/8"]).get(url)
    assert (site.requests[1].headers["Cookie"], other.requests[0].headers["Cookie"]) == ('a=1; b="x y"', None)


def test_a_cookie_of_a_failed_attempt_is_sent_with_the_next(client, site):
    client().get(site.serve("/", in_turn(Reply(status=503, headers={"Set-Cookie": "queue=7"}), [])))
    assert site.requests[1].headers["Cookie"] == "queue=7"


def test_the_site_replaces_a_configured_cookie_but_not_one_that_the_connector_sends(client, site):
    url = site.serve("/", Reply(headers={"Set-Cookie": "a=site"}))
    http = client(headers={"cookie": "a=mine; consent=yes"})
    for headers in (None, None, {"Cookie": "a=connector"}):
        http.get(url, headers=headers)
    sent = [request.headers["Cookie"] for request in site.requests]
    assert sent == ["a=mine; consent=yes", "consent=yes; a=site", "a=connector"]
