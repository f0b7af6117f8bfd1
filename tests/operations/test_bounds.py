from datetime import timedelta

from django.apps import apps
from django.db import connection
from django.utils import timezone

from memgov.accounts.invitations import invite
from memgov.insights.trends.usage import record_usage
from memgov.memories.models import Access, Memory, Recall, Subject, Task, TaskUse
from memgov.notifications.notices.notify import notify
from memgov.operations import bounds
from memgov.operations.bounds import BOUNDS, prune_tenant
from memgov.operations.key_rotation import rotate_tenant_key
from tenants.scope import locked
from tests.compliance.support import erase
from tests.customer import ago, run_jobs


def test_every_table_has_a_stated_bound():
    """A new table needs a line in memgov/operations/bounds.py."""
    models = apps.get_models(include_auto_created=True)
    assert {model._meta.label for model in models if not model._meta.proxy} == BOUNDS.keys()


def test_the_database_has_no_table_without_a_model(servers):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
            " AND relkind IN ('r', 'p') AND NOT relispartition"
        )
        tables = {name for (name,) in cursor.fetchall()}
    known = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    assert tables - known == {"django_migrations"}


def leave_traces(customer):
    customer.set_policy(grace_days=0, observe_days=0, auto_approve_below=0)
    kept = customer.remember("Is allergic to peanuts", subject="ines")
    recall = customer.search("peanuts", subject="ines")
    customer.post("/feedback", recall_id=recall["recall_id"], used=[kept["id"]], task="t-1")
    customer.post("/tasks/t-1/complete")
    customer.post("/feedback", missing=[kept["id"]], subject="ines")
    body = {"content": "Likes tea", "subject": "rui", "agent": "passing"}
    customer.call("POST", "/memories", body, headers={"Idempotency-Key": "once"})
    erase(customer, subject="rui")
    hold = customer.post("/holds", memories=[kept["id"]], reason="A claim")
    customer.post(f"/holds/{hold['id']}/release")
    key = customer.post("/keys", name="old", scopes=["read"], subject="never-wrote")
    customer.post(f"/keys/{key['id']}/revoke")
    customer.remember("Stale", created_at=ago(days=60), expires_at=ago(days=30))
    for dry_run in (True, False, False):
        customer.sweep(dry_run=dry_run)
    items = [item["id"] for item in customer.all("/queue")]
    customer.post("/queue/decisions", items=items, decision="keep")
    customer.post("/policy/simulate", policy={"grace_days": 1})
    invite(actor=customer.actor, email="new@example.com", role="auditor")
    rotate_tenant_key(actor=customer.actor)
    record_usage(customer.tenant)
    with locked(customer.tenant):
        notify("quota_near", "once", memories=1, max_memories=2)
    run_jobs()
    return kept


def test_expired_rows_are_pruned_and_nothing_sooner(clock, acme, outsider, monkeypatch):
    monkeypatch.setattr(bounds, "SCAN_BATCH", 2)
    kept = leave_traces(acme)
    outsider.sweep()
    clock.shift(timedelta(days=29))
    assert prune_tenant(acme.tenant) == {}

    clock.shift(timedelta(days=731))
    score = acme.read(kept)["score"]
    removed = prune_tenant(acme.tenant)

    assert {label.partition(".")[2] for label in removed} == {
        *("Recall", "Regret", "TaskUse", "Task", "QueueItem", "StoredResponse", "Sweep", "Hold"),
        *("ApiKey", "Invitation", "Notice", "DailyUsage", "Simulation", "Rekeying", "Job"),
        *("Subject", "Agent"),
    }
    assert prune_tenant(acme.tenant) == {}
    assert acme.read(kept)["score"] == score
    assert acme.found("peanuts", subject="ines")[0] == kept["id"]
    assert acme.sweep()["counts"]["scored"] == 2
    assert len(outsider.all("/sweeps")) == 1


def add_accesses(customer, memory, ages, **flags):
    with customer.scope():
        times = [timezone.now() - timedelta(days=age) for age in ages]
        Access.objects.bulk_create(Access(memory_id=memory["id"], at=at, **flags) for at in times)


def test_a_memory_keeps_the_accesses_that_its_value_counts_however_old(clock, acme):
    acme.set_policy(decay_lambda=0.004)
    old, hot, held = acme.remember_many(3)
    for memory in (old, held):
        add_accesses(acme, memory, range(400, 530))
        add_accesses(acme, memory, [1, 401], ignored=True)
    add_accesses(acme, hot, range(300, 420))
    add_accesses(acme, hot, range(100))
    acme.post("/holds", memories=[held["id"]], reason="A claim")
    scores = [acme.read(memory)["score"] for memory in (old, hot)]

    prune_tenant(acme.tenant)

    with acme.scope():
        left = [Access.objects.filter(memory=memory["id"]).count() for memory in (old, hot, held)]
    assert left == [100 + 1, 100 + 66, 132]
    assert [acme.read(memory)["score"] for memory in (old, hot)] == scores


def test_a_hold_or_a_restriction_keeps_a_subject_and_its_recalls(clock, acme):
    for name in ("held", "restricted", "plain"):
        acme.remember("Likes tea", subject=name)
        acme.search("tea", subject=name)
    acme.post("/holds", subject="held", reason="A claim")
    acme.patch("/subjects/restricted", restricted=True)
    clock.shift(timedelta(days=366))
    assert prune_tenant(acme.tenant) == {"memories.Recall": 1}
    with acme.scope():
        assert {recall.subject.name for recall in Recall.objects.all()} == {"held", "restricted"}
        assert Subject.objects.count() == Memory.objects.count() == 3


def test_tasks_that_are_never_completed_do_not_pile_up(acme, monkeypatch):
    monkeypatch.setattr(bounds, "TASK_USES_KEPT", 2)
    memory = acme.remember("Likes tea")
    for task in "abcd":
        recall = acme.search("tea")["recall_id"]
        acme.post("/feedback", recall_id=recall, used=[memory["id"]], task=task)
    prune_tenant(acme.tenant)
    with acme.scope():
        assert sorted(use.task.name for use in TaskUse.objects.all()) == ["c", "d"]
        assert Task.objects.count() == 2
