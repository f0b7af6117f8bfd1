from ipaddress import ip_network

import pytest

from tests.webhooks.receiver import Receiver


@pytest.fixture
def receiver(settings):
    settings.MEMGOV_WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    with Receiver() as running:
        yield running


@pytest.fixture
def hook(acme, receiver):
    return acme.post("/webhooks", 201, url=receiver.url)
