"""Tests of changes, delays and crashes between the steps of a sweep."""

import json
from datetime import timedelta

import pytest
import redis
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memgov.core.jobs import runner
from memgov.core.jobs.models import Job
from memgov.memories.models import Memory
from memgov.retention.models import Sweep
from memgov.retention.sweep import runner as sweep_runner
from tests.customer import Customer, ago, run_jobs


@pytest.fixture
def stepwise(monkeypatch):
    """Make each run of a job one step, and each step apply five changes."""
    monkeypatch.setattr(runner, "SLICE_SECONDS", 0)
    monkeypatch.setattr(sweep_runner, "CHUNK", 5)


def crowded(customer):
    memories = customer.remember_many(80, importance=0.1, created_at=ago(days=30))
    sweep = customer.post("/sweeps")
    with customer.scope():
        return memories, sweep["id"], Sweep.objects.get(pk=sweep["id"]).job_id


def sent_jobs():
    with redis.Redis.from_url(settings.REDIS_URL) as broker:
        messages = [json.loads(message) for message in broker.lrange("default", 0, -1)]
        broker.delete("default")
    return [message["headers"]["argsrepr"].strip("[]'") for message in reversed(messages)]


def test_what_changes_after_the_plan_was_made_is_not_deleted(stepwise, acme):
    memories, sweep, job = crowded(acme)
    runner.run_job(job)
    protected, edited, held, discarded = memories[:4]
    acme.patch(f"/memories/{protected['id']}", protected=True)
    acme.patch(f"/memories/{edited['id']}", content="now it matters")
    acme.act(discarded, "discard")
    with acme.scope():
        Memory.objects.filter(pk=held["id"]).update(held=True)

    run_jobs()

    assert acme.get(f"/sweeps/{sweep}")["counts"]["deleted"] == 16
    assert {acme.read(memory)["state"] for memory in (protected, edited, held)} == {"active"}


def test_a_new_policy_takes_over_in_mid_sweep(stepwise, acme):
    _, sweep, job = crowded(acme)
    runner.run_job(job)
    runner.run_job(job)
    acme.set_policy(grace_days=60)
    run_jobs()
    assert acme.get(f"/sweeps/{sweep}")["counts"]["deleted"] == len(acme.all("/backups")) == 5


def test_a_stalled_sweep_is_sent_again_and_goes_on_where_it_stopped(clock, stepwise, acme):
    _, sweep, job = crowded(acme)
    runner.run_job(job)
    runner.run_job(job)
    sent_jobs()
    assert runner.rescue_stalled_jobs() == 0

    clock.shift(timedelta(minutes=1))
    runner.rescue_stalled_jobs()

    assert sent_jobs() == [str(job)]
    run_jobs()
    runner.run_job(job)
    assert acme.get(f"/sweeps/{sweep}")["counts"]["deleted"] == len(acme.all("/backups")) == 20


def test_a_long_sweep_yields_to_another_tenant(stepwise, acme, outsider):
    _, _, long_job = crowded(acme)
    short = outsider.post("/sweeps")["id"]
    while outsider.get(f"/sweeps/{short}")["state"] != "done":
        for job in sent_jobs():
            runner.run_job(job)
    assert Job.objects.get(pk=long_job).state == "running"


def test_a_failing_sweep_loses_nothing_notifies_the_admins_and_spares_other_tenants(
    acme, outsider, superuser_connection, caplog
):
    memories, sweep, _ = crowded(acme)
    other = outsider.post("/sweeps")["id"]
    superuser_connection.execute("ALTER TABLE retention_backup ADD CONSTRAINT broken CHECK (false)")
    try:
        run_jobs()
    finally:
        superuser_connection.execute("ALTER TABLE retention_backup DROP CONSTRAINT broken")

    failed = acme.get(f"/sweeps/{sweep}")
    assert (failed["state"], failed["error"]) == ("failed", "IntegrityError")
    assert len(acme.all("/memories", state="active")) == len(memories)
    assert "sweep_failed" in [notice["kind"] for notice in acme.all("/notices")]
    assert outsider.get(f"/sweeps/{other}")["state"] == "done"
    assert acme.sweep()["counts"]["deleted"] == 20
    assert "sweep_failed" not in [notice["kind"] for notice in acme.all("/notices")]


def test_the_number_of_queries_does_not_grow_with_the_memories(outsider):
    def queries(slug, size):
        customer = Customer.create(slug, max_memories=size)
        customer.remember_many(size * 9 // 10, importance=0.1, created_at=ago(days=30))
        customer.post("/sweeps")
        with CaptureQueriesContext(connection) as captured:
            run_jobs()
        assert customer.get("/usage")["memories"] == size * 6 // 10
        return len(captured)

    assert queries("small", 10) == queries("large", 300)
