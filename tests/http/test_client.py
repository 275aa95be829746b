import gzip
import ssl
import threading
import time
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from collector import HttpError, SourceError
from collector.http import retry
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime
from tests.support.site import Reply, Site, Wire, in_turn
from tools.support import free_ports

DRIPS = {
    "headers": b"HTTP/1.1 200 OK\r\nX-Slow: a",
    "body": b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n[",
    "body of no stated length": b"HTTP/1.1 200 OK\r\n\r\n[]",
    "error body": b"HTTP/1.1 400 Bad\r\nContent-Length: 99999\r\n\r\n",
}


class RecordedWaits(Deadline):
    def __init__(self):
        super().__init__()
        self.waits = []

    def sleep(self, seconds):
        self.waits.append(seconds)


def failure(call, *args, **options):
    with pytest.raises(SourceError) as caught:
        call(*args, **options)
    return caught.value


@pytest.fixture
def tls_site(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with closing(Site(tls=context)) as site:
        yield site


def test_one_connection_serves_many_requests(client, site):
    http, url = client(), site.serve("/", {"a": 1})
    assert [http.get(url).json() for _ in range(3)] == [{"a": 1}] * 3
    assert site.connections == 1
    assert site.requests[0].headers["User-Agent"].startswith("Collector/")


def test_params_join_the_query_and_replace_their_namesakes(client, site):
    client().get(site.serve("/", []) + "?keep=a%2Cb&n=1", params={"n": 2, "on": True, "t": ["x y", "+"]})
    assert site.requests[0].target == "/?keep=a%2Cb&n=2&on=true&t=x%20y&t=%2B"


def test_a_link_is_sent_as_a_browser_would_send_it(client, site):
    site.serve("/a%20b/%C3%BC", [])
    client().get(f"http://127.0.0.1:{site.port}/x/../a b/ü?q=ä b&kept=%2C%41#part")
    assert site.requests[0].target == "/a%20b/%C3%BC?q=%C3%A4%20b&kept=%2C%41"


def test_credentials_in_a_link_are_sent_as_basic_ones(client, site):
    client().get(site.serve("/", []).replace("//", "//ann:p%40ss@"))
    assert site.requests[0].headers["Authorization"] == "Basic YW5uOnBAc3M="


def test_empty_credentials_in_a_link_replace_no_others(client, site):
    client().get(site.serve("/", []).replace("//", "//:@"), headers={"Authorization": "Bearer key"})
    assert site.requests[0].headers["Authorization"] == "Bearer key"


def test_a_header_may_be_given_as_bytes(client, site):
    client().get(site.serve("/", []), headers={b"X-Key": b"1"})
    assert site.requests[0].headers["X-Key"] == "1"


def test_a_header_replaces_its_namesake_in_any_case(client, site):
    client().get(site.serve("/", []), headers={"accept": "text/csv"})
    assert site.requests[0].headers.get_all("Accept") == ["text/csv"]


@pytest.mark.parametrize("header", [{"A": "1\r\nB: 2"}, {"A": " 1"}, {"A:": "1"}, {"A": "€"}, {"A": 1}])
def test_a_header_that_http_forbids_is_not_sent(client, site, header):
    assert (failure(client().get, site.serve("/", []), headers=header).kind, site.requests) == ("config", [])


def test_a_repeated_header_is_read_as_one(client, site):
    url = site.serve("/", Wire([b"HTTP/1.1 200 OK\r\nLink: a\r\nlink: b\r\nContent-Length: 0\r\n\r\n"]))
    headers = client().get(url).headers
    assert (set(headers.items()), headers["LINK"]) == ({("Link", "a, b"), ("Content-Length", "0")}, "a, b")


def test_three_attempts_with_growing_jittered_waits(client, site, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_SECONDS", 1)
    deadline, url = RecordedWaits(), site.serve("/", Reply(status=500))
    errors = [failure(client(deadline=deadline).get, url) for _ in range(2)]
    assert (errors[0].kind, errors[0].status, len(site.requests)) == ("server", 500, 6)
    assert 0.5 <= deadline.waits[0] <= 1 <= deadline.waits[1] <= 2
    assert len(set(deadline.waits)) == 4


@pytest.mark.parametrize(
    "first",
    [
        Reply(status=502),
        Reply(status=429),
        Wire([]),
        Wire([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[1"]),
    ],
)
def test_a_passing_failure_is_retried(client, site, first):
    assert client().get(site.serve("/", in_turn(first, [1]))).json() == [1]


@pytest.mark.parametrize(
    ("status", "kind"), [(400, "request"), (401, "auth"), (403, "blocked"), (404, "request")]
)
def test_a_refusal_is_not_retried(client, site, status, kind):
    error = failure(client().get, site.serve("/", Reply({"why": "no\x1b[2J"}, status)) + "?key=private")
    assert (error.kind, len(site.requests)) == (kind, 1)
    assert f"answered {status}" in str(error)
    assert "why" in str(error)
    assert "private" not in str(error)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("value", ["40", "Thu, 01 Jan 2026 00:00:40 GMT"])
def test_retry_after_is_waited_out(client, site, status, value):
    busy = Reply(status=status, headers={"Retry-After": value, "Date": "Thu, 01 Jan 2026 00:00:00 GMT"})
    deadline = RecordedWaits()
    assert client(deadline=deadline).get(site.serve("/", in_turn(busy, []))).status == 200
    assert deadline.waits == [40]


def test_a_wait_past_the_deadline_is_handed_back(client, site):
    url = site.serve("/", Reply(status=429, headers={"Retry-After": "120"}))
    with pytest.raises(HttpError) as caught:
        client(deadline=Deadline(60)).get(url)
    assert (caught.value.retry_after, len(site.requests)) == (120, 1)


@pytest.mark.parametrize("where", DRIPS)
def test_a_drip_times_out_by_the_clock(client, site, where):
    error = failure(client(timeout="0.5s").get, site.serve("/", site.drip(DRIPS[where])))
    assert (error.kind, len(site.requests)) == ("timeout", 3)
    assert 'timeout = "0.5s"' in str(error)


def test_a_drip_on_a_kept_connection_ends_at_the_deadline(client, site):
    deadline = Deadline()
    http = client(deadline=deadline, timeout="10m")
    http.get(site.serve("/first", []))
    drip, timer = site.drip(DRIPS["body"], pause=1), threading.Timer(0.1, deadline.cancel)
    with pytest.raises(OutOfTime):
        http.get(site.serve("/", lambda request: timer.start() or drip(request)))
    assert site.connections == 1


def test_a_name_that_never_resolves_times_out(client, site, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", lambda *args, **options: site.closing.wait(60))
    assert failure(client(timeout="0.1s").get, f"http://localhost:{site.port}/").kind == "timeout"


def test_a_closed_port_is_named_plainly(client):
    error = failure(client().get, f"http://127.0.0.1:{free_ports(1)[0]}/x")
    assert error.kind == "network"
    assert str(error).endswith("/x: Connection refused")


def test_tls_is_verified_and_timed(client, tls_site, tmp_path, monkeypatch):
    url = tls_site.serve("/", [1])
    assert "certificate" in str(failure(client().get, url))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert client().get(url).json() == [1]
    assert "certificate" in str(failure(client().get, url.replace("127.0.0.1", "localhost")))
    slow = tls_site.serve("/slow", tls_site.drip(DRIPS["body"]))
    assert failure(client(timeout="0.3s").get, slow).kind == "timeout"


def test_a_private_authority_is_trusted_alike_by_every_python(client, tmp_path, monkeypatch):
    def strict_context(*args, create=ssl.create_default_context, **options):
        """As Python makes it from 3.13 on."""
        context = create(*args, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Our CA")
    now, day = datetime.now(UTC), timedelta(days=1)
    with_no_key_usage = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    (tmp_path / "ca.pem").write_bytes(pem := with_no_key_usage.public_bytes(Encoding.PEM))
    authority = trustme.CA.from_pem(pem, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    with closing(Site(tls=context)) as site:
        assert client().get(site.serve("/", [1])).json() == [1]


def test_the_certificates_are_read_once_for_all_connections(client, tls_site, tmp_path, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    client().get(url := tls_site.serve("/", [1]))
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", None)
    assert (client().get(url).json(), tls_site.connections) == ([1], 2)


def test_a_backslash_cannot_pass_another_host_off_as_the_sources_own(client, site, other_site):
    http = client(auth={"kind": "bearer", "token": "env:KEY"})
    assert failure(http.get, f"{other_site.url}\\@127.0.0.1:{site.port}/").status == 404
    assert "Authorization" not in other_site.requests[0].headers


def test_ten_redirects_are_followed_and_no_more(client, site):
    def hop(request):
        left = int(request.query["left"])
        return Reply(status=302, headers={"Location": f"?left={left - 1}"}) if left else [1]

    url = site.serve("/", hop)
    assert client().get(url + "?left=10").url == url + "?left=0"
    assert "limit of 10 redirects" in str(failure(client().get, url + "?left=11"))


def test_a_redirects_endless_body_is_not_read(client, site):
    site.serve("/end", [1])
    url = site.serve("/", site.drip(b"HTTP/1.1 302 Found\r\nLocation: /end\r\nContent-Length: 99999\r\n\r\n"))
    assert client(timeout="5s").get(url).json() == [1]


@pytest.mark.parametrize(("status", "method", "body"), [(303, "GET", b""), (307, "POST", b'{"q":1}')])
def test_a_redirected_post(client, site, status, method, body):
    site.serve("/end", [])
    client().request(
        "POST", site.serve("/", Reply(status=status, headers={"Location": "/end"})), body={"q": 1}
    )
    assert (site.requests[1].method, site.requests[1].body) == (method, body)


@pytest.mark.parametrize("headers", [{"Content-Encoding": "gzip"}, {}])
def test_gzip_is_unpacked_as_an_encoding_or_as_a_file(client, site, headers):
    assert client().get(site.serve("/", Reply(gzip.compress(b"[1]"), headers=headers))).json() == [1]


@pytest.mark.parametrize("headers", [{"Content-Encoding": "gzip"}, {}])
def test_a_gzip_bomb_is_refused_before_it_fills_memory(client, site, headers):
    url = site.serve("/", Reply(gzip.compress(bytes(10 * limits.MB)) * 100, headers=headers))
    tracemalloc.start()
    error = failure(client().get, url)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (error.kind, str(error)) == ("limit", "the reply is over the limit of 50 MB")
    assert peak < 70 * limits.MB


def test_a_stated_size_over_the_limit_is_refused_unread(client, site):
    url = site.serve("/", site.drip(b"HTTP/1.1 200 OK\r\nContent-Length: 3000000000\r\n\r\n"))
    assert "50 MB" in str(failure(client().get, url))
    with pytest.raises(SourceError, match="2 GB"), client().stream(url) as stream:
        next(stream.chunks)


def test_a_stream_passes_the_whole_body_limit_and_is_not_timed_while_idle(client, site):
    url = site.serve("/", gzip.compress(bytes(limits.MB)) * 60)
    with client(timeout="1s").stream(url) as stream:
        first = next(stream.chunks)
        time.sleep(1.1)
        assert len(first) + sum(map(len, stream.chunks)) == 60 * limits.MB


def test_a_stream_that_slows_to_a_drip_times_out(client, site):
    url = site.serve("/", site.drip(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(limits.MB + 1)))
    with client(timeout="1s").stream(url) as stream:
        assert next(stream.chunks)
        assert failure(list, stream.chunks).kind == "timeout"


def test_proxy_variables_and_netrc_are_ignored(client, site, other_site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("HTTP_PROXY", other_site.url)
    client().get(site.serve("/", []))
    assert "Authorization" not in site.requests[0].headers
    assert not other_site.requests
