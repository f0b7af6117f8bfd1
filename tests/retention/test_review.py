from datetime import timedelta

import pytest

from memgov.accounts.keys import create_key
from memgov.memories.models import Memory
from tenants.actors import Actor
from tests.customer import Customer, ago

WORDS = ["walnut", "harbour", "violin", "glacier"]


@pytest.fixture
def queue(clock, acme):
    """Queue four items that are too valuable for the rule to approve."""
    acme.set_policy(trigger_at=0.04, target_at=0)
    for number, word in enumerate(WORDS):
        acme.remember(word, importance=0.8 + number / 100, created_at=ago(days=30), subject="u")
    acme.sweep()
    return acme.all("/queue")


def decide(customer, items, decision, **body):
    ids = [item["id"] for item in items]
    return customer.post("/queue/decisions", items=ids, decision=decision, **body)


def memory_of(customer, item, status=None):
    return customer.get(f"/memories/{item['memory']}", status)


def test_an_item_has_its_reason_and_score_and_its_memory_is_still_found(acme, queue):
    assert [(item["reason"], item["score"]["value"]) for item in queue[:2]] == [
        ("quota", 0.32), ("quota", 0.324)
    ]  # fmt: skip
    assert acme.found("walnut", subject="u")[0] == queue[0]["memory"]


def test_each_decision_is_carried_out_at_once(acme, queue):
    for item, decision in zip(queue, ["approve", "keep", "protect", "archive"], strict=True):
        assert decide(acme, [item], decision, note="seen")["applied"] == [item["id"]]

    memory_of(acme, queue[0], 404)
    assert acme.all("/backups")[0]["approved_by"].startswith("key:")
    after = [memory_of(acme, item) for item in queue[1:]]
    assert [(m["state"], m["protected"]) for m in after] == [
        ("active", False), ("active", True), ("archived", False)
    ]  # fmt: skip
    assert acme.all("/queue") == []
    assert "reviews_waiting" not in [notice["kind"] for notice in acme.all("/notices")]
    history = acme.get(f"/memories/{queue[0]['memory']}/explanation")["history"]
    assert [event["note"] for event in history if event["action"] == "review.decided"] == ["seen"]


def test_what_is_kept_is_spared_for_the_days_of_observation(clock, acme, queue):
    decide(acme, queue, "keep")
    clock.shift(timedelta(days=20))
    assert acme.sweep()["counts"]["queued"] == 0
    clock.shift(timedelta(days=1))
    assert acme.sweep()["counts"]["queued"] == 4


def test_a_reviewer_can_change_the_class(acme, queue):
    decide(acme, queue[:1], "reclassify", status=400)
    decide(acme, queue[:1], "reclassify", ttl_class="task")
    memory = memory_of(acme, queue[0])
    assert (memory["state"], memory["expires_at"]) == ("active", "2027-03-31T12:00:00Z")


def test_what_was_used_edited_protected_or_held_since_is_reported_and_not_deleted(acme, queue):
    used, edited, protected, held = (item["memory"] for item in queue)
    recall = acme.search("walnut", subject="u", limit=1)
    acme.post("/feedback", recall_id=recall["recall_id"], used=[used])
    acme.patch(f"/memories/{edited}", tags=["looked at"])
    acme.patch(f"/memories/{protected}", protected=True)
    with acme.scope():
        Memory.objects.filter(pk=held).update(held=True)

    outcome = decide(acme, queue, "approve")

    assert (outcome["applied"], outcome["stale"]) == ([], [item["id"] for item in queue])
    assert list(outcome["stale_reasons"].values()) == ["closed", "closed", "closed", "held"]
    assert acme.all("/backups") == []


def test_an_old_item_does_not_apply_to_a_memory_that_was_queued_again(clock, acme, queue):
    decide(acme, queue, "keep")
    clock.shift(timedelta(days=21))
    acme.sweep()
    assert decide(acme, queue, "approve")["applied"] == []


def test_a_filter_reaches_only_what_was_queued_when_the_reviewer_looked(clock, acme, queue):
    looked = ago(seconds=0)
    clock.shift(timedelta(hours=1))
    acme.remember("later", importance=0.8, created_at=ago(days=30), subject="u")
    acme.sweep()
    matching = {"queued_before": looked, "subject": "u", "max_value": 0.325}
    outcome = acme.post("/queue/decisions", matching=matching, decision="approve")
    assert outcome["applied"] == [item["id"] for item in queue[:2]]


def test_items_are_assigned_only_to_members_who_may_review(acme, outsider, queue):
    acme.member("rev@example.com", "reviewer")
    acme.member("aud@example.com", "auditor")
    outsider.member("other@example.com", "reviewer")
    ids = [queue[0]["id"]]
    for address in ("aud@example.com", "other@example.com", "nobody@example.com"):
        acme.post("/queue/assignments", 400, items=ids, reviewer=address)
    acme.post("/queue/assignments", items=ids, reviewer="Rev@example.com")
    assert [item["id"] for item in acme.all("/queue", assignee="rev@example.com")] == ids
    assert len(acme.all("/queue", unassigned="true")) == 3


def test_the_second_approver_must_be_another_person(acme, queue):
    acme.set_policy(second_approver=True)
    item = queue[0]["id"]
    own_key = Customer("acme", acme.post("/keys", name="mine", scopes=["admin"])["api_key"])
    colleague = Actor.of_user(acme.tenant, acme.member("b@example.com", "admin"))
    their_key = Customer("acme", create_key(actor=colleague, name="b", scopes=["admin"])[1])

    assert decide(acme, queue[:1], "approve")["awaiting_second"] == [item]
    for same_person in (acme, own_key):
        assert decide(same_person, queue[:1], "approve")["stale_reasons"] == {item: "same_approver"}
    assert acme.all("/backups") == []
    assert decide(their_key, queue[:1], "approve")["applied"] == [item]
    assert len(acme.all("/backups")) == 1


def test_an_undecided_item_waits_for_ever_unless_there_is_a_time_out(clock, acme, queue):
    clock.shift(timedelta(days=400))
    assert acme.sweep()["counts"]["deleted"] == 0
    acme.set_policy(review_timeout_days=401)
    assert acme.sweep()["counts"]["deleted"] == 0
    clock.shift(timedelta(days=1))
    assert acme.sweep()["counts"]["deleted"] == 4
    assert acme.all("/backups")[0]["approved_by"] == "rule:review_timeout"


def test_another_tenant_decides_nothing(acme, outsider, queue):
    assert (outsider.all("/queue"), decide(outsider, queue, "approve")["applied"]) == ([], [])
    assert len(acme.all("/queue")) == 4
