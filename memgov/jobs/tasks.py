from datetime import timedelta
from uuid import UUID

from memgov.celery import app
from memgov.jobs.periodic import repeat
from memgov.jobs.runner import RUN_TASK, rescue_stalled_jobs, run_job


@app.task(name=RUN_TASK)
def run(job_id: str) -> None:
    run_job(UUID(job_id))


repeat(rescue_stalled_jobs, timedelta(seconds=10))
