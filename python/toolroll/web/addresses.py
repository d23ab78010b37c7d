"""Which addresses a fetch may connect to. Nothing here touches the network."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

# Spelled out because `is_global` differs between Python releases and lets multicast through.
_NOT_PUBLIC = tuple(
    map(
        ip_network,
        (
            "0.0.0.0/8",  # this network
            "10.0.0.0/8",
            "100.64.0.0/10",  # carrier NAT
            "127.0.0.0/8",
            "168.63.129.16/32",  # Azure's host agent
            "169.254.0.0/16",  # link-local, with most clouds' metadata
            "172.16.0.0/12",
            "192.0.0.0/24",  # protocol assignments
            "192.0.2.0/24",
            "192.88.99.0/24",  # 6to4 relays
            "192.168.0.0/16",
            "198.18.0.0/15",  # benchmarking
            "198.51.100.0/24",
            "203.0.113.0/24",
            "224.0.0.0/3",  # multicast, reserved and broadcast
            "2001::/23",  # protocol assignments, with Teredo
            "2001:db8::/32",
            "3fff::/20",
        ),
    )
)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_PREFIXES = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
# An entry of `allow_hosts`: `[v6]`, `name`, `*.name` or `*`, with an optional port.
_HOST_ENTRY = (
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<name>\*|(?:\*\.)?\w[\w.-]*))(?::(?P<port>[0-9]{1,5}))?"
)


def is_public(address: Address) -> bool:
    """Whether `address`, and any IPv4 address that it wraps, is on the public internet."""
    if isinstance(address, IPv6Address):
        last_four_bytes = IPv4Address(address.packed[12:])
        if address.ipv4_mapped is not None or address in _NAT64:
            return is_public(last_four_bytes)
        if address not in _GLOBAL_UNICAST:
            return False
        if address.sixtofour is not None and not is_public(address.sixtofour):
            return False
        if address.packed[8:12] in _ISATAP_PREFIXES and not is_public(last_four_bytes):
            return False
    return not any(address in network for network in _NOT_PUBLIC)


class HostPolicy:
    """The rule for where a fetch may connect: public addresses, and what `allow_hosts` adds.

    An entry that is a name or an address matches the URL's host, with or without a port. A network
    matches the address that the host resolved to. A malformed entry raises ValueError.
    """

    def __init__(self, allow_hosts: Iterable[str]) -> None:
        self._hosts: list[tuple[str, int | None]] = []
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in allow_hosts:
            try:
                self._add(entry)
            except ValueError:
                forms = "a host, host:port, *.domain or a network such as 10.0.0.0/8"
                raise ValueError(f"allow_hosts takes {forms}, not {entry!r}") from None

    def permits(self, host: str, port: int, address: Address) -> bool:
        """Whether a URL with this host and port may be fetched from `address`."""
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        if is_public(address) or any(address in network for network in self._networks):
            return True
        host = _canonical(host)
        return any(
            allowed_port in (None, port) and _matches(allowed_host, host)
            for allowed_host, allowed_port in self._hosts
        )

    def _add(self, entry: str) -> None:
        if "/" in entry:
            self._networks.append(ip_network(entry, strict=False))
        elif match := re.fullmatch(_HOST_ENTRY, entry):
            host = str(IPv6Address(match["v6"])) if match["v6"] else _canonical(match["name"])
            self._hosts.append((host, int(match["port"]) if match["port"] else None))
        else:
            self._hosts.append((str(IPv6Address(entry)), None))


def _matches(pattern: str, host: str) -> bool:
    """Whether `host` is `pattern`, in which a leading `*` stands for anything."""
    if pattern.startswith("*"):
        return host.endswith(pattern[1:])
    return host == pattern


def _canonical(host: str) -> str:
    """One spelling of a host: a normalised address, or a lower-case ASCII name with no last dot."""
    with suppress(ValueError):
        return str(ip_address(host))
    if not host.isascii():
        host = host.encode("idna").decode()
    return host.lower().removesuffix(".")
