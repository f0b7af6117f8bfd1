"""Decides which addresses a webhook may use. Nothing here opens a socket or resolves a name."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx
from django.utils.translation import gettext as _

from memgov.core.errors import InvalidError

Networks = Collection[IPv4Network | IPv6Network]

MAX_URL = 2000
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address embedded in an IPv6 one, or else the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_allowed_address(text: str, *, scheme: str, allowed: Networks) -> bool:
    """Allow the operator's networks over HTTP or HTTPS, and public addresses over HTTPS only."""
    address = _unwrapped(ip_address(text))
    if any(address in network for network in allowed):
        return True
    is_unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return scheme == "https" and address.is_global and is_unicast


def check_url(text: str, *, allowed: Networks) -> None:
    """Reject a URL that is sure to fail. The host name's addresses are checked at each delivery."""
    try:
        url = httpx.URL(text)
        # The codec refuses a label that is empty or too long.
        has_host = bool(url.host and url.raw_host.decode().encode("idna"))
        has_port = url.port is None or 0 < url.port < 65536
        is_valid = url.scheme in ("http", "https") and has_host and has_port
    except (httpx.InvalidURL, ValueError):
        is_valid = False
    if not is_valid or any(map(str.isspace, text)):
        raise InvalidError.of("url", _("Give an address such as https://example.com/hooks."))
    if url.userinfo:
        raise InvalidError.of("url", _("Leave the password out: the signature proves the sender."))
    try:
        reachable = is_allowed_address(url.host, scheme=url.scheme, allowed=allowed)
    except ValueError:
        reachable = bool(allowed) or (url.scheme == "https" and url.host != "localhost")
    if not reachable:
        raise InvalidError.of(
            "url",
            _(
                "Give a public https:// address, or ask the operator to allow this one "
                "in MEMGOV_WEBHOOK_NETWORKS."
            ),
        )
