"""The address rule as a pure function: nothing here opens a socket."""

from ipaddress import IPv4Address, IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolroll.web.addresses import HostPolicy, is_public

PUBLIC = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0"
PUBLIC += " 223.255.255.255 2606:4700::1111 2a00:1450::1"
PRIVATE = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.100.100.200 127.0.0.1 127.255.255.254
    168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00:ec2::254
    ff02::1 ff0e::1 100::1 2001:db8::1 2001:0:4136:e378:8000:63bf:3fff:fdd2 64:ff9b:1::101:101
    ::127.0.0.1 ::1.1.1.1 ::ffff:0:127.0.0.1"""
WRAPPERS = [
    lambda v4: f"::ffff:{v4}",
    lambda v4: f"64:ff9b::{v4}",
    lambda v4: 0x2002 << 112 | int(v4) << 80 | 1,
    lambda v4: f"2606:4700::5efe:{v4}",
    lambda v4: f"2606:4700::200:5efe:{v4}",
]
SOME_V4 = [IPv4Address(text) for text in f"{PUBLIC} {PRIVATE}".split() if ":" not in text]


def test_public_addresses_pass_and_all_others_do_not():
    assert [text for text in PUBLIC.split() if not is_public(ip_address(text))] == []
    assert [text for text in PRIVATE.split() if is_public(ip_address(text))] == []


@given(st.sampled_from(SOME_V4) | st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_the_same_however_ipv6_wraps_it(address):
    assert {is_public(IPv6Address(wrap(address))) for wrap in WRAPPERS} == {is_public(address)}


@given(st.ip_addresses(v=4) | st.ip_addresses(network="2000::/3"))
def test_nothing_passes_that_the_standard_library_calls_private(address):
    if address.is_multicast or not address.is_global:
        assert not is_public(address) or getattr(address, "sixtofour", None)


@pytest.mark.parametrize(
    ("entry", "host", "address", "permitted"),
    [
        ("other", "example.test", "1.1.1.1", True),
        ("Wiki.Corp.", "wiki.corp", "10.0.0.1", True),
        ("wiki.corp", "wiki.corp.", "10.0.0.1", True),
        ("wiki.corp", "a.wiki.corp", "10.0.0.1", False),
        ("wiki.corp:80", "wiki.corp", "10.0.0.1", True),
        ("wiki.corp:81", "wiki.corp", "10.0.0.1", False),
        ("*.corp", "a.wiki.corp", "10.0.0.1", True),
        ("*.corp", "notcorp", "10.0.0.1", False),
        ("*", "anything", "10.0.0.1", True),
        ("bücher.corp", "xn--bcher-kva.corp", "10.0.0.1", True),
        ("10.0.0.1", "10.0.0.1", "10.0.0.1", True),
        ("10.0.0.1", "10.0.0.1.example.test", "10.0.0.1", False),
        ("0::1", "::1", "::1", True),
        ("[::1]:80", "0:0::1", "::1", True),
        ("10.0.0.0/8", "wiki.corp", "10.9.9.9", True),
        ("10.0.0.0/8", "wiki.corp", "::ffff:10.9.9.9", True),
        ("10.0.0.0/8", "wiki.corp", "192.168.0.1", False),
        ("fd00::/8", "wiki.corp", "fd00::1", True),
    ],
)
def test_allow_hosts_opens_only_what_it_names(entry, host, address, permitted):
    assert HostPolicy([entry]).permits(host, 80, ip_address(address)) is permitted


@pytest.mark.parametrize("entry", ["", ".", "*.", "http://wiki.corp", "a b", "a:b", "10.0.0.0/33"])
def test_a_malformed_entry_fails_when_the_toolkit_is_made(make_kit, entry):
    with pytest.raises(ValueError, match="allow_hosts takes"):
        make_kit(allow_hosts=[entry])
