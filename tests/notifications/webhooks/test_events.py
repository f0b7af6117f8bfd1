import json
from uuid import UUID

import pytest
from django.db import transaction

from memgov.notifications.webhooks import outbox
from memgov.notifications.webhooks.delivery import deliver
from memgov.retention.disposal import discard_memories
from tests.customer import ago, run_jobs


@pytest.fixture
def received(acme, hook, receiver):
    def data_of(event_type):
        deliver(acme.tenant)
        return [e["data"] for e in receiver.events(hook["secret"]) if e["type"] == event_type]

    return data_of


def test_an_erasure_event_has_the_ids_and_no_personal_data(acme, receiver, received, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_IDS_PER_MESSAGE", 2)
    hers = acme.remember_many(3, "Allergic to peanuts", subject="marisol", tags=["health"])
    acme.remember("Stays", subject="bo")
    erasure = acme.post("/erasures", subject="marisol", reference="ticket-77")
    run_jobs()

    messages = received("memory.erased")
    assert [len(data["memories"]) for data in messages] == [2, 1]
    assert {pk for data in messages for pk in data["memories"]} == {m["id"] for m in hers}
    closed = {"tenant": "acme", "erasure": erasure["id"], "outcome": "erased"}
    assert received("erasure.closed") == [closed]
    sent = str(receiver.requests)
    assert not [word for word in ("peanuts", "marisol", "health", "ticket") if word in sent]


def test_a_full_quota_sends_an_event(acme, received):
    acme.remember_many(100)
    usage = {"tenant": "acme", "usage": 100, "max_memories": 100}
    assert received("quota.near") == received("quota.full") == [usage]
    acme.sweep()
    assert received("quota.shortfall")[0]["shortfall"] > 0


def test_a_review_sends_events_from_the_queue_to_the_restore(acme, received):
    acme.set_policy(trigger_at=0.01, target_at=0)
    acme.remember("Worth a look", importance=0.8, created_at=ago(days=90))
    acme.sweep()
    queue = acme.all("/queue")
    queued = {pk for data in received("review.queued") for pk in data["memories"]}
    assert queued == {item["memory"] for item in queue} != set()
    acme.post("/queue/decisions", items=[queue[0]["id"]], decision="approve")
    ids = [queue[0]["memory"]]
    assert received("review.decided") == [
        {"tenant": "acme", "decision": "approve", "memories": ids}
    ]
    assert received("memory.deleted")[-1]["memories"] == ids
    acme.post(f"/memories/{ids[0]}/restore")
    assert received("memory.restored") == [{"tenant": "acme", "memories": ids}]


def test_a_conflict_event_has_both_of_its_sides(acme, received):
    older, newer = (acme.remember(f"I work at {n}", subject="u")["id"] for n in ("Alder", "Birch"))
    (found,) = received("conflict.found")
    assert (found["older"], found["newer"], found["memories"]) == (older, newer, [older, newer])
    acme.post(f"/conflicts/{found['conflict']}/resolve", keep=[newer])
    assert [data["outcome"] for data in received("conflict.resolved")] == ["newer"]


def test_a_change_that_is_rolled_back_sends_nothing(acme, hook):
    memory = acme.remember("Stays")
    with acme.scope(), transaction.atomic():
        discard_memories(actor=acme.actor, ids=[UUID(memory["id"])])
        assert outbox.Delivery.objects.count() == 1
        transaction.set_rollback(True)
    assert acme.all(f"/webhooks/{hook['id']}/deliveries") == []


def test_a_webhook_receives_only_its_own_tenant_and_its_own_events(acme, outsider, receiver):
    acme.post("/webhooks", url=receiver.url, events=["memory.restored"])
    acme.post("/webhooks", url=receiver.url, enabled=False)
    for customer in (acme, outsider):
        customer.act(customer.act(customer.remember("Comes back"), "discard"), "restore")
        deliver(customer.tenant)
    assert [(e["type"], e["data"]["tenant"]) for e in receiver.events()] == [
        ("memory.restored", "acme")
    ]


def test_only_an_admin_key_of_the_tenant_can_access_a_webhook(acme, outsider, hook):
    path = f"/webhooks/{hook['id']}"
    outsider.get(path, 404)
    outsider.get(f"{path}/deliveries", 404)
    acme.with_key().get(path, 403)
    assert "secret" not in acme.get(path)
    assert hook["url"] not in json.dumps([event.data for event in acme.events()])
    acme.post(f"{path}/test")
    acme.call("DELETE", path)
    assert acme.all("/webhooks") == []
