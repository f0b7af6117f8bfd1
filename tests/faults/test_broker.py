import signal
import subprocess
from collections import Counter

import psycopg
import pytest
from celery import Celery

from memgov.core.jobs.runner import RUN_TASK
from memgov.home import celery_broker_url
from memgov.operations.local.processes import CELERY, spawn_options
from tests.faults.gates import Point, closed
from tests.faults.support import Writer, drafts, frozen
from tests.operations.local.support import child, eventually

pytestmark = pytest.mark.slow

PER_MINUTE = 3


def limited_tenant(site):
    tenant = site.new_tenant()
    site.sql(
        """WITH plan AS (
            INSERT INTO tenants_plan (name, max_memories, requests_per_minute)
            VALUES ('limited', 100, %s) RETURNING id
        ) UPDATE tenants_tenant SET plan_id = (SELECT id FROM plan) WHERE id = %s""",
        PER_MINUTE,
        tenant.id,
    )
    return tenant


def test_without_redis_requests_go_on_and_jobs_wait_until_it_is_back(site):
    swept, erased, limited = site.new_tenant().crowd(), site.new_tenant(), limited_tenant(site)
    erased.remember(drafts(20, subject="leaver") + drafts(5, "kept"))

    with Writer(site.new_tenant()).throughout() as writer, site.without_restarts():
        site.kill("redis")
        assert site.health() == "degraded"
        writer.wait_for_more()
        swept.post("sweeps")
        erasure = erased.post("erasures", subject="leaver")["id"]
        assert erased.post("search", query="parcel", subject="leaver")["results"] == []
        assert erased.post("search", query="parcel", subject="u-1")["results"]

        answers = Counter(limited.send("GET", "usage").status_code for _ in range(12))
        assert answers.keys() == {200, 429}
        assert PER_MINUTE <= answers[200] <= PER_MINUTE * len(site.process_tree("web")[1:])
        for tenant in (swept, erased):
            assert tenant.count("jobs_job", "state = 'pending'") == 1

    assert writer.error_statuses == []
    swept.check_swept_once()
    erased.check_invariants()
    assert erased.get(f"erasures/{erasure}")["outcome"] == "erased"


def test_a_hanging_redis_blocks_no_request(site):
    tenant = site.new_tenant()
    with frozen(child(site.instance, "redis")):
        assert site.health() == "degraded"
        tenant.remember(drafts(5))
        assert tenant.post("sweeps")["state"] == "pending"
    site.skip_stall_timeout()
    tenant.check_invariants()
    assert tenant.events("sweep.finished") == 1


def test_jobs_whose_messages_are_flushed_still_finish(site):
    tenant = site.new_tenant().crowd()
    with frozen(child(site.instance, "worker")):
        # Redis hands one message to the worker's open request, even now.
        tenant.post("sweeps", dry_run=True)
        sweep = tenant.post("sweeps")["id"]
        [(job,)] = site.sql("SELECT job_id::text FROM retention_sweep WHERE id = %s", sweep)
        assert any(job in message["argsrepr"] for message in site.queued())
        site.broker.flushall()
    site.skip_stall_timeout()
    tenant.check_swept_once()


def test_a_task_that_is_delivered_many_times_does_its_work_once(site):
    tenant, tenant_behind = site.new_tenant().crowd(), site.new_tenant()
    sender = Celery(
        broker=celery_broker_url(site.instance.configuration["REDIS_URL"]), set_as_current=False
    )

    def deliver_again():
        for _ in range(5):
            sender.send_task(RUN_TASK, [job], queue="default")
        # The queue keeps its order, so the copies have been run when this has.
        behind = tenant_behind.post("sweeps", dry_run=True)["id"]
        eventually(lambda: tenant_behind.get(f"sweeps/{behind}")["state"] == "done")

    with sender:
        with closed(Point.BACKING_UP, tenant) as gate:
            sweep = tenant.post("sweeps")["id"]
            [(job,)] = site.sql("SELECT job_id::text FROM retention_sweep WHERE id = %s", sweep)
            gate.wait_until_reached()
            deliver_again()
            assert tenant.count("retention_backup") == 1000
        deliver_again()
        tenant.check_swept_once()
        deliver_again()
    tenant.check_swept_once()


@pytest.fixture
def second_beat(site, tmp_path):
    command = [*CELERY, "beat", f"--schedule={tmp_path / 'schedule'}"]
    options = spawn_options(signal.SIGTERM)
    with subprocess.Popen(command, env=site.instance.environment, **options) as beat:
        yield beat
        beat.kill()


def test_two_beats_that_race_start_one_sweep(site, second_beat):
    tenant = site.new_tenant().crowd()

    def senders():
        asking = (m for m in site.queued() if m["task"] == "memgov.start_scheduled_sweeps")
        return {message["origin"] for message in asking}

    def waiting():
        return site.sql("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]

    with psycopg.connect(site.database_url) as holder:
        with frozen(child(site.instance, "worker")):
            eventually(lambda: len(senders()) == 2)
            tenant.make_its_sweep_due()
            holder.execute("SELECT FROM tenants_tenant WHERE id = %s FOR UPDATE", [tenant.id])
        # Both of the worker's processes have found the sweep due, and want the tenant's lock.
        eventually(lambda: waiting() == 2)

    eventually(lambda: tenant.count("retention_sweep"))
    tenant.check_swept_once()
    assert "start_scheduled_sweep failed" not in site.log("worker")
