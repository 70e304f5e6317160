"""Tells a link that anyone could open from one that only the provider or our network could.

A model's server fetches the links in a request. One that you run does so from inside your
network, and Google's opens its own storage with your rights. The link is judged by its text
alone: no name is looked up.
"""

import ipaddress
import re
from typing import Final

_WEB_LINK: Final = re.compile(
    r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d*)?(?:[/?#]|\Z)", re.IGNORECASE | re.ASCII
)
# Public names end in letters, or in their spelling for another script, such as "xn--p1ai". So
# "localhost6.localdomain6" and "web.my-namespace" are not public, and "127.1" is not a name.
_TOP_LEVEL_NAME: Final = re.compile(r"[a-z]{2,}|xn--[a-z0-9-]+")

# A host is not public if it is one of these, or is below one.
_ON_THIS_MACHINE: Final = "localhost localdomain loopback"
_ON_THIS_NETWORK: Final = (
    "local localnet internal intranet intra private lan wlan home corp domain arpa "
    "router gateway workgroup fritz.box"
)
_IN_A_CLUSTER: Final = "svc pod cluster default consul docker podman kubernetes openstacklocal"
# Public name servers that answer with a loopback address, or with any address in the name.
_POINTING_INWARD: Final = (
    "localtest.me lvh.me vcap.me lacolhost.com localho.st localhost.direct local.gd traefik.me "
    "nip.io sslip.io xip.io"
)
_GOOGLE_STORAGE: Final = "googleapis.com storage.cloud.google.com storage.mtls.cloud.google.com"
_PRIVATE_ENDINGS: Final = tuple(
    f".{name}"
    for names in (
        _ON_THIS_MACHINE,
        _ON_THIS_NETWORK,
        _IN_A_CLUSTER,
        _POINTING_INWARD,
        _GOOGLE_STORAGE,
    )
    for name in names.split()
)

_IPV6_UNICAST: Final = ipaddress.IPv6Network("2000::/3")
_NAT64: Final = ipaddress.IPv6Network("64:ff9b::/96")


def is_public_link(url: str) -> bool:
    """Whether a provider would fetch this as anyone could."""
    link = _WEB_LINK.match(url)
    if link is None:
        return False
    host = link[1].lower().rstrip(".")
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return _is_public_name(host)
    if isinstance(address, ipaddress.IPv4Address):
        return _is_public_ipv4(address)
    return _is_public_ipv6(address)


def _is_public_name(host: str) -> bool:
    labels = host.split(".")
    if len(labels) < 2 or not _TOP_LEVEL_NAME.fullmatch(labels[-1]):
        return False
    if labels[0] == "localhost":  # Many domains give this name to 127.0.0.1.
        return False
    return not f".{host}".endswith(_PRIVATE_ENDINGS)


def _is_public_ipv4(address: ipaddress.IPv4Address) -> bool:
    return address.is_global and not address.is_multicast


def _is_public_ipv6(address: ipaddress.IPv6Address) -> bool:
    """An address that holds an IPv4 address leads there: "64:ff9b::7f00:1" is 127.0.0.1."""
    if address in _NAT64:
        return _is_public_ipv4(ipaddress.IPv4Address(address.packed[-4:]))
    inner = address.ipv4_mapped or address.sixtofour
    if inner is not None:
        return _is_public_ipv4(inner)
    return address.is_global and address in _IPV6_UNICAST
