from contextlib import closing
from ipaddress import ip_address

import pytest

from collector import SourceError
from collector.http.guard import Guard, is_public
from tests.support.site import Reply, Site

NOT_PUBLIC = """
    0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 192.0.0.192 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff0e::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1
    64:ff9b:1::1 2002:7f00:1:: 2001::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_public(address):
    assert is_public(ip_address(address))


def test_allow_private_takes_hosts_and_networks():
    guard = Guard(["10.0.0.0/8", "Intranet.example"])
    assert guard.permits("any.example", "10.9.9.9")
    assert guard.permits("intranet.example", "192.168.0.1")
    assert not guard.permits("other.example", "192.168.0.1")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_loopback_is_refused_by_default_under_any_name(client, site, host):
    with pytest.raises(SourceError, match=f'allow_private = \\["{host}"\\]') as caught:
        client(allow_private=[]).get(f"http://{host}:{site.port}/")
    assert (caught.value.kind, site.connections) == ("address", 0)


def test_a_redirect_cannot_leave_what_is_allowed(client, site):
    with closing(Site("127.0.0.2")) as forbidden:
        url = site.serve("/", Reply(status=302, headers={"Location": forbidden.serve("/", [])}))
        with pytest.raises(SourceError, match=r"127\.0\.0\.2 is not a public address"):
            client().get(url)
        assert forbidden.connections == 0


def test_no_file_is_read_but_the_sources_own(client, site, tmp_path):
    (tmp_path / "private.json").write_text("[]")
    private = (tmp_path / "private.json").as_uri()
    with pytest.raises(SourceError, match="not a valid http"):
        client().get(site.serve("/", Reply(status=302, headers={"Location": private})))
    with pytest.raises(SourceError, match="no file but its own"):
        client().get(private)
    assert client(home=private).get(private).json() == []
