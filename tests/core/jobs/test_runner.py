"""Long queues and failing steps. tests/faults has the same against real processes."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memgov.celery import app
from memgov.core.jobs import runner
from memgov.core.jobs.models import Job, Pulse
from memgov.core.sql import execute


def test_a_job_that_waits_behind_the_rescue_is_not_sent_twice(clock, acme):
    asked_at = timezone.now()
    acme.post("/sweeps")
    clock.shift(timedelta(minutes=10))
    assert runner.rescue_stalled_jobs(asked_at) == 0
    assert runner.rescue_stalled_jobs(timezone.now()) == 1


def test_each_queue_rescues_its_own_jobs(clock, acme):
    acme.post("/erasures", subject="u-1")
    clock.shift(timedelta(minutes=1))
    assert runner.rescue_stalled_jobs(queue="default") == 0
    assert runner.rescue_stalled_jobs(queue="erasure") == 1


def test_one_run_covers_all_of_beats_messages_that_piled_up_before_it(clock, acme):
    runner.load_kinds()
    task, sent_at = app.tasks["memgov.rescue_stalled_jobs"], timezone.now()
    clock.shift(timedelta(minutes=1))
    task(sent_at)
    ran_at = Pulse.objects.get().at

    clock.shift(timedelta(minutes=1))
    task(sent_at + timedelta(seconds=10))
    assert Pulse.objects.get().at == ran_at
    task(timezone.now())
    assert Pulse.objects.get().at > ran_at


@pytest.mark.parametrize(
    ("cause", "state"), [("disk_full", "running"), ("data_exception", "failed")]
)
def test_a_job_fails_on_its_own_errors_but_not_on_a_full_disk(acme, monkeypatch, cause, state):
    def step(job):
        execute(f"DO $$ BEGIN RAISE {cause}; END $$", {})

    monkeypatch.setitem(runner._kinds, "failing", runner.JobKind("failing", step))
    job = Job.objects.create(tenant=acme.tenant, kind="failing")
    for _ in range(5):
        runner.run_job(job.pk)
    job.refresh_from_db()
    assert job.state == state
