"""Which addresses may be dialled: a source's links must not lead into the network we run in."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python versions disagree about these protocol blocks, which hold Teredo among others.
_PROTOCOL_BLOCKS = (IPv4Network("192.0.0.0/24"), IPv6Network("2001::/23"))
_LOCAL_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")
_HOST_NAME = re.compile(r"([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if wrapped := wrapped or address.ipv4_mapped or address.sixtofour:
            return is_public(wrapped)
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in block for block in _PROTOCOL_BLOCKS)
    return address.is_global and not special


class Guard:
    """Permits public addresses, and the hosts and networks of `allow_private`."""

    def __init__(self, allow_private: Iterable[str] = ()) -> None:
        self._hosts: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in allow_private:
            if _HOST_NAME.fullmatch(entry.lower()):
                self._hosts.add(entry.lower())
                continue
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                raise ValueError(
                    f'"{entry}" is not a host or a network. Write it with no scheme or port, '
                    'as "127.0.0.1", "10.0.0.0/8" or "intranet.example"'
                ) from None

    def permits(self, host: str, address: str) -> bool:
        dialled = ip_address(address)
        allowed = host.lower() in self._hosts or any(dialled in network for network in self._networks)
        return allowed or is_public(dialled)

    def permits_unresolved(self, host: str) -> bool:
        """Whether a name that only a proxy can look up may be reached.

        It must not be of a kind that private networks use.
        """
        name = host.lower().rstrip(".")
        is_local = "." not in name or name.endswith(_LOCAL_SUFFIXES) or name[-1].isdigit()
        return name in self._hosts or not is_local
