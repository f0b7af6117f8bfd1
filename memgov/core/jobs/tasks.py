"""The Celery tasks that run jobs and resend stalled ones."""

from datetime import timedelta
from functools import partial
from uuid import UUID

from memgov.celery import app
from memgov.core.jobs.runner import RUN_TASK, repeat_as_of, rescue_stalled_jobs, run_job


@app.task(name=RUN_TASK)
def run(job_id: str) -> None:
    run_job(UUID(job_id))


for name, queue in (("rescue_stalled_jobs", "default"), ("rescue_stalled_erasures", "erasure")):
    repeat_as_of(name, partial(rescue_stalled_jobs, queue=queue), timedelta(seconds=10), queue)
