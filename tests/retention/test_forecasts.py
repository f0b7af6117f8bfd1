"""Each forecast equals what the sweeps then do."""

import random
from collections import Counter
from datetime import timedelta
from uuid import UUID

import pytest
from django.utils import timezone

from memgov.accounts.tenants import set_quota
from memgov.memories.models import Memory
from memgov.memories.policy.models import current_policy
from memgov.retention.explanation import explain
from memgov.retention.forecast import sweeps
from memgov.retention.forecast.outlook import forecast_changes
from memgov.retention.forecast.sweeps import SWEEP_DELAY, preview
from memgov.retention.policies import candidate_policy
from memgov.retention.sweep.planner import Limits
from memgov.retention.sweep.schedule import next_sweep_after
from tests.console.support import Member
from tests.customer import ago, run_jobs

SETTINGS = {
    "task_ttl_days": [1, 5, 30, 60],
    "environment_ttl_days": [2, 30, 60],
    "observe_days": [0, 2, 21],
    "grace_days": [0, 3, 7],
    "keep_above": [0.35, 0.7],
    "auto_approve_below": [0, 0.15, 0.3],
    "review_timeout_days": [None, 0, 2],
    "disposal": ["delete", "delete", "archive"],
    "archive_below": [0, 0, 0.1],
    "archive_unused_days": [None, None, 15],
    "max_age_days": [None, None, 40],
    "max_per_subject": [None, None, 8],
    "urgent_at": [None, 0.85, 0.95],
    "backup_days": [0, 2, 7],
    "decay_lambda": [0.01, 0.3],
}
STATE_AFTER = {
    "demote": {"demoted"},
    "queue": {"queued"},
    "archive": {"archived"},
    "delete": {"deleted"},
    "purge": {"purged"},
    "release": {"active", "demoted"},
    "reprieve": {"active", "demoted"},
}


def random_policy(rng):
    return {name: rng.choice(values) for name, values in SETTINGS.items() if rng.random() < 0.7}


def random_limits(rng):
    return Limits(rng.choice([20, 30, 33, 36, 45, 100]), rng.choice([3, 10, 1000]))


def set_limits(customer, limits):
    set_quota(actor=customer.actor, plan=customer.tenant.plan, **limits._asdict())


def populate(customer, rng):
    memories = [
        {
            "content": f"note {number}",
            "subject": rng.choice(["ada", "ada", "bo", "cy", None]),
            "ttl_class": rng.choice(["task", "task", "environment", "general", "preference"]),
            "importance": rng.choice([0.1, 0.1, 0.3, 0.5, 0.8]),
            "protected": rng.random() < 0.1,
            "created_at": ago(days=rng.choice([1, 5, 19, 29.7, 38, 70])),
            "usage": {"accessed_at": [ago(hours=rng.randrange(20))] * rng.choice([0, 0, 5, 40])},
        }
        for number in range(32)
    ]
    written = customer.post("/memories/batch", memories=memories)["results"]
    for memory, action in zip(written, ("discard", "quarantine", "archive"), strict=False):
        customer.act(memory, action)
    customer.set_policy(**random_policy(rng))
    set_limits(customer, random_limits(rng))
    if rng.random() < 0.3:
        trial = {"auto_approve_below": 0.22, "observe_days": 1}
        customer.post("/experiments", policy=trial, share=0.5)
    return [UUID(memory["id"]) for memory in written]


def states(customer, ids, *, effective=True):
    with customer.scope():
        now = timezone.now()
        found = {
            m.pk: m.effective_state(now)[0] if effective else m.state for m in Memory.objects.all()
        }
    return {pk: found.get(pk, "purged") for pk in ids}


def go_to_next_sweep(clock, customer):
    """Move to the next sweep's hour, and a little more each day, as real sweeps start late."""
    with customer.scope():
        at = next_sweep_after(current_policy(), timezone.now())
    clock.move_to(at + SWEEP_DELAY - timedelta(seconds=40 - at.day))
    return at


@pytest.mark.parametrize("seed", range(12))
def test_a_preview_equals_the_sweep_after_saving(clock, acme, seed):
    rng = random.Random(seed)
    populate(acme, rng)
    for _ in range(4):
        changes, limits = random_policy(rng), random_limits(rng)
        with acme.scope():
            plan = preview(candidate_policy(changes), limits=limits)
        acme.set_policy(**changes)
        set_limits(acme, limits)
        sweep = acme.sweep()
        assert (plan.counts, plan.usage_after) == (sweep["counts"], sweep["usage_after"])
        clock.shift(timedelta(days=rng.choice([1, 3, 10])))


@pytest.mark.parametrize("seed", range(100, 110))
def test_each_memorys_forecast_equals_what_the_next_sweep_does(clock, acme, seed):
    rng = random.Random(seed)
    ids = populate(acme, rng)
    for _ in range(3):
        before = states(acme, ids)
        ids = [pk for pk in ids if before[pk] != "purged"]
        foretold = {pk: explain(actor=acme.actor, memory_id=pk).next for pk in ids}
        at = go_to_next_sweep(clock, acme)
        acme.sweep()
        for pk, state in states(acme, ids).items():
            step = foretold[pk]
            is_due = step.at is not None and step.at <= at
            assert state in (STATE_AFTER[step.step] if is_due else {before[pk]}), (step, before[pk])
        clock.shift(timedelta(hours=rng.choice([5, 60])))
        acme.set_policy(**random_policy(rng))
        set_limits(acme, random_limits(rng))


@pytest.mark.parametrize("seed", range(200, 204))
def test_the_outlook_equals_thirty_daily_sweeps(clock, acme, seed):
    ids = populate(acme, random.Random(seed))
    with acme.scope():
        changes = forecast_changes()
    foretold = {(day, state, pk) for (day, state, _), each in changes.items() for pk in each}
    happened = set()
    for _ in range(30):
        before = states(acme, ids, effective=False)
        day = go_to_next_sweep(clock, acme).date()
        acme.sweep()
        after = states(acme, ids, effective=False)
        happened |= {(day, after[pk], pk) for pk in ids if after[pk] not in (before[pk], "active")}
    assert happened
    assert foretold == happened


def test_a_shorter_time_to_live_shows_in_the_preview(acme):
    acme.remember_many(10, ttl_class="task", importance=0.2, created_at=ago(days=19))
    with acme.scope():
        plan = preview(candidate_policy({"task_ttl_days": 5, "observe_days": 0}))
    assert plan.counts["deleted"] == 10


def next_of(customer, memory):
    return customer.get(f"/memories/{memory['id']}/explanation")["next"]


def test_a_memory_that_the_quota_takes_tonight_says_so_and_why(clock, acme):
    acme.remember_many(84, importance=0.8, ttl_class="general", created_at=ago(days=16))
    low = acme.remember("Errand", importance=0.1, ttl_class="task", created_at=ago(days=16))
    step = next_of(acme, low)
    assert [step[name] for name in ("step", "at", "reason", "rule", "reversible")] == [
        "delete",
        "2027-03-02T02:00:00Z",
        "quota",
        "auto_approve",
        True,
    ]


def test_a_queued_memory_of_a_nearly_full_tenant_is_foretold_to_be_archived(clock, acme):
    acme.remember_many(90, importance=0.8, ttl_class="general", created_at=ago(days=30))
    acme.sweep()
    queued = acme.all("/memories", state="queued")[0]
    assert next_of(acme, queued)["step"] == "review"
    acme.remember_many(7, "more")
    step = next_of(acme, queued)
    assert (step["step"], step["rule"], step["at"]) == ("archive", "urgent", "2027-03-01T12:00:00Z")
    run_jobs()
    assert acme.read(queued)["state"] == "archived"


def test_the_limit_of_age_promises_no_backup(acme):
    memory = acme.remember("Old", created_at=ago(days=40))
    acme.set_policy(max_age_days=30)
    step = next_of(acme, memory)
    assert (step["step"], step["reversible"]) == ("delete", False)
    assert step["detail"] == "It is deleted for good."


def test_a_large_tenant_is_planned_again_only_when_something_has_changed(acme, monkeypatch):
    calls, plan = Counter(), sweeps.preview_next
    monkeypatch.setattr(sweeps, "SMALL_TENANT", 10)
    monkeypatch.setattr(sweeps, "preview_next", lambda p: calls.update(["plan"]) or plan(p))
    memories = acme.remember_many(85, importance=0.1, ttl_class="general", created_at=ago(days=30))
    steps = Counter(next_of(acme, memory)["step"] for memory in memories[::5])
    assert (steps, calls["plan"]) == ({"delete": 5, "compete": 12}, 1)
    acme.set_policy(disposal="archive")
    assert (next_of(acme, memories[0])["step"], calls["plan"]) == ("archive", 2)


def test_a_memorys_page_does_not_wait_for_a_large_tenants_plan(acme, monkeypatch):
    monkeypatch.setattr(sweeps, "SMALL_TENANT", 10)
    memories = acme.remember_many(85, importance=0.1, ttl_class="general", created_at=ago(days=30))
    admin = Member(acme, "admin")

    def page(**query):
        return admin.text("memory", memories[0]["id"], **query)

    assert "Planning the next sweep" in page()
    assert "It is deleted, with a backup." in page(forecast="")
    assert "It is deleted, with a backup." in page()
