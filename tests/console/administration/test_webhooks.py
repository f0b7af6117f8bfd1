from datetime import datetime
from ipaddress import ip_network

from memgov.notifications.webhooks.delivery import deliver
from tests.notifications.webhooks.receiver import Receiver


def test_an_admin_adds_tests_and_deletes_a_webhook(acme, admin, settings):
    with Receiver() as receiver:
        assert "MEMGOV_WEBHOOK_NETWORKS" in admin.post("webhook-new", url=receiver.url).text
        settings.MEMGOV_WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
        made = admin.post("webhook-new", url=receiver.url, enabled="on").context
        pk, receiver.status = made["endpoint"].pk, 503
        admin.post("webhook-test", pk)
        deliver(acme.tenant)
        page = admin.text("webhook", pk)
        assert "503 · The answer was no success" in page
        assert made["secret"] not in page
        assert datetime.fromisoformat(admin.csv("webhook", pk)[0]["Next attempt"]).tzinfo

        receiver.status = 200
        admin.post("webhook", pk, action="again", id=admin.csv("webhook", pk)[0]["webhook-id"])
        deliver(acme.tenant)
        assert [row["State"] for row in admin.csv("webhook", pk)] == ["Delivered"]
        assert len(receiver.events(made["secret"])) == 2
    assert "No webhooks yet" in admin.post("webhook-delete", pk).text
