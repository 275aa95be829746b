import base64
import socket
import ssl
from contextlib import closing

import pytest
import trustme

from collector import SourceError
from collector.http.settings import WEB_POLICY, HttpSettings
from tests.support.proxy import Proxy
from tests.support.site import Reply, Site

HOME = "http://flats.example"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What this machine's resolver knows. No question leaves the process."""
    known, real = {}, socket.getaddrinfo

    def look_up(host, port, *args, **options):
        if host == "127.0.0.1":
            return real(host, port, *args, **options)
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port)) for address in known[host]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "flats.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    return context


@pytest.fixture
def proxy(site):
    with closing(Proxy()) as proxy:
        proxy.sites["flats.example"] = site
        yield proxy


@pytest.mark.parametrize("proxy_has_tls", [False, True])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_requests_go_through_it_though_its_own_address_is_private(client, tls, scheme, proxy_has_tls):
    with (
        closing(Site(tls=tls if scheme == "https" else None)) as site,
        closing(Proxy(tls if proxy_has_tls else None)) as proxy,
    ):
        proxy.sites["flats.example"], url = site, f"{scheme}://flats.example/a"
        site.serve("/a", [1])
        http = client(home=url, proxy=proxy.url, allow_private=[])
        assert [http.get(url).json() for _ in range(2)] == [[1], [1]]
        assert proxy.requests[0][:2] == (
            ("CONNECT", "flats.example:443") if scheme == "https" else ("GET", url)
        )


def test_robots_txt_goes_through_it_too(client, site, proxy):
    site.serve("/a", [])
    client(home=HOME, proxy=proxy.url, policy=WEB_POLICY, rate="1000/s").get(f"{HOME}/a")
    assert [request.path for request in site.requests] == ["/robots.txt", "/a"]


def test_the_targets_certificate_is_still_checked(client, tls):
    with closing(Site(tls=tls)) as site, closing(Proxy()) as proxy:
        proxy.sites["other.example"] = site
        with pytest.raises(SourceError, match="certificate"):
            client(proxy=proxy.url).get("https://other.example/")


@pytest.mark.parametrize("host", ["127.0.0.1", "mixed.example", "intranet", "db.internal", "a.localhost"])
def test_the_guard_judges_the_target_and_each_redirect(client, site, proxy, names, host):
    names["mixed.example"] = ["127.0.0.3", "127.0.0.1"]
    site.serve("/", Reply(status=302, headers={"Location": f"http://{host}:{site.port}/"}))
    with pytest.raises(SourceError, match="not a public address") as caught:
        client(home=HOME, proxy=proxy.url, allow_private=["127.0.0.3"]).get(f"{HOME}/")
    assert (caught.value.kind, len(site.requests), len(proxy.requests)) == ("address", 1, 1)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_its_credentials_go_to_it_alone_and_into_no_message(local, tls, monkeypatch, scheme):
    with closing(Site(tls=tls if scheme == "https" else None)) as site, closing(Proxy()) as proxy:
        proxy.sites["flats.example"] = site
        site.serve("/", [{"id": 1}])
        monkeypatch.setenv("PROXY", proxy.url.replace("//", "//me:p%40ssword@"))
        local.define(url=f"{scheme}://flats.example/", id="id", proxy="env:PROXY")
        assert local.run().new == 1
        assert proxy.requests[0][2] == f"Basic {base64.b64encode(b'me:p@ssword').decode()}"
        assert "Proxy-Authorization" not in site.requests[0].headers
        proxy.refuses_with = 407
        error = local.run().error
        assert (error.kind, "407" in error.message, "ssword" in error.message) == ("auth", True, False)


def test_one_that_is_down_is_named_and_never_gone_around(client, site, proxy):
    proxy.close()
    with pytest.raises(SourceError, match="the proxy for"):
        client(proxy=proxy.url).get(site.serve("/", []))
    assert site.connections == 0


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("socks5://127.0.0.1:1080", "http or https"),
        ("127.0.0.1:3128", "http or https"),
        ("http://127.0.0.1/proxy.pac", "no path"),
        ("http://me:pw@127.0.0.1:3128", "credentials"),
    ],
)
def test_a_mistaken_one_is_refused(written, problem):
    with pytest.raises(ValueError, match=problem):
        HttpSettings(proxy=written)


def test_a_secret_that_is_no_url_is_not_quoted(client, site):
    with pytest.raises(SourceError, match=r"^proxy: env:PROXY must hold an http"):
        client(proxy="env:PROXY").get(site.url)
