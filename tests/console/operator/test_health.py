from datetime import timedelta

from django.utils import timezone

from memgov.celery import app
from memgov.core.jobs import status
from memgov.core.jobs.models import Job, Pulse


def test_a_schedule_is_late_when_its_task_stops_running(clock, operator):
    assert "Silent" in operator.text("health")
    app.tasks["memgov.rescue_stalled_jobs"]()
    page = operator.text("health")
    assert "On time" in page
    assert "Silent" not in page

    clock.shift(timedelta(minutes=3))

    assert [s.name for s in status.schedules() if s.is_late] == ["rescue_stalled_jobs"]
    assert "No scheduled task has finished" in operator.text("health")


def test_waiting_work_and_missing_workers_show(acme, operator):
    before = status.queue_lengths()["default"]
    acme.post("/sweeps", 202)
    assert f"Messages waiting: {before + 1}" in operator.text("health")
    assert "No worker answered" in operator.post("health").text


def test_a_failed_job_shows_with_its_error(acme, operator):
    failure = {"state": "failed", "error": "WorkerLost", "finished_at": timezone.now()}
    Job.objects.create(tenant=acme.tenant, kind="sweep", **failure)
    assert "See them" in operator.text("health")
    assert "WorkerLost" in operator.text("jobs", state="failed")
    assert "WorkerLost" not in operator.text("jobs", tenant="outsider")


def test_the_page_says_so_when_the_broker_is_down(operator, settings, tmp_path):
    Pulse.objects.create(name="memgov.rescue_stalled_jobs", at=timezone.now())
    settings.REDIS_URL = f"unix://{tmp_path}/gone"
    assert "Redis does not answer" in operator.post("health").text
