"""These addresses are only text for two pure functions. Nothing is resolved or connected to."""

from ipaddress import ip_network

import pytest

from memgov.core.errors import InvalidError
from memgov.notifications.webhooks.addresses import check_url, is_allowed_address

NOT_PUBLIC = """
127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 224.0.0.1 255.255.255.255
::1 :: fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203::
""".split()  # noqa: SIM905


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_refused(address):
    assert not is_allowed_address(address, scheme="https", allowed=[])


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_a_public_address_takes_https(address):
    assert is_allowed_address(address, scheme="https", allowed=[])
    assert not is_allowed_address(address, scheme="http", allowed=[])


def test_the_operator_allows_a_network_and_no_more():
    allowed = [ip_network("10.1.0.0/16")]
    assert is_allowed_address("10.1.2.3", scheme="http", allowed=allowed)
    assert is_allowed_address("::ffff:10.1.2.3", scheme="http", allowed=allowed)
    assert not is_allowed_address("10.2.2.3", scheme="https", allowed=allowed)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("example.com/hook", "such as https"),
        ("ftp://example.com", "such as https"),
        ("https://", "such as https"),
        ("https://example.com:99999", "such as https"),
        ("https://example.com:0", "such as https"),
        ("https://a..example.com", "such as https"),
        ("https://example.com/a\r\nHost: b", "such as https"),
        ("https://ada:secret@example.com", "password"),
        ("http://example.com", "MEMGOV_WEBHOOK_NETWORKS"),
        ("https://localhost", "MEMGOV_WEBHOOK_NETWORKS"),
        ("https://[::1]/", "MEMGOV_WEBHOOK_NETWORKS"),
    ],
)
def test_an_address_that_cannot_work_is_refused_with_the_cause(url, cause):
    with pytest.raises(InvalidError, match=cause):
        check_url(url, allowed=[])
