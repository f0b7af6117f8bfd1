from ipaddress import ip_network

import pytest

from memgov.notifications.webhooks import delivery
from tests.notifications.webhooks.receiver import Receiver


@pytest.fixture
def receiver(settings, monkeypatch):
    # No worker is there to take the next slice.
    monkeypatch.setattr(delivery, "SLICE_SECONDS", 600)
    settings.MEMGOV_WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    with Receiver() as running:
        yield running


@pytest.fixture
def hook(acme, receiver):
    return acme.post("/webhooks", 201, url=receiver.url)
