"""Starting, running and rescuing jobs. Any message may be lost or delivered twice."""

import logging
import time
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError
from psycopg.errors import DiskFull
from redis import RedisError

from memgov.celery import app
from memgov.core.jobs.kinds import JobKind, kind_of, kinds_in
from memgov.core.jobs.models import UNFINISHED, Job, JobState
from tenants.models import Tenant
from tenants.scope import tenant_scope

logger = logging.getLogger(__name__)

RUN_TASK = "memgov.jobs.run"
# After this long a job goes to the back of its queue, so that one tenant cannot hold a worker.
SLICE_SECONDS = 2.0
STALLED_AFTER = timedelta(seconds=30)


def start_job(tenant: Tenant, kind: str) -> Job:
    job = Job.objects.create(tenant=tenant, kind=kind)
    transaction.on_commit(lambda: _send(job))
    return job


def _send(job: Job) -> None:
    try:
        app.send_task(RUN_TASK, [str(job.pk)], queue=kind_of(job).queue, retry=False)
    except (BrokerError, RedisError):
        logger.warning("The broker is down; job %s waits until it is back.", job.pk)


def _unclaimed() -> QuerySet[Job]:
    """Unfinished jobs in which no worker is in mid-step. A crash frees the row's lock."""
    return Job.objects.filter(state__in=UNFINISHED).select_for_update(skip_locked=True, no_key=True)


def _touch(job_id: UUID, **changes: object) -> None:
    Job.objects.filter(pk=job_id).update(heartbeat_at=timezone.now(), **changes)


def run_job(job_id: UUID) -> None:
    """Work on the job for one slice of time."""
    with transaction.atomic():
        job = _unclaimed().filter(pk=job_id).first()
        if job is None:
            return
        _touch(job_id, state=JobState.RUNNING, attempts=F("attempts") + 1)
    kind = kind_of(job)
    if kind.max_attempts is not None and job.attempts >= kind.max_attempts:
        _fail(job, kind, job.error or "WorkerLost")
        return
    deadline = time.monotonic() + SLICE_SECONDS
    try:
        while _take_step(job, kind):
            if time.monotonic() >= deadline:
                _send(job)
                return
    except Exception as error:
        _note_error(job, error)


def _take_step(job: Job, kind: JobKind) -> bool:
    """Say whether there is more for this worker to do."""
    job.tenant = Tenant.objects.select_related("plan").get(pk=job.tenant_id)
    with tenant_scope(job.tenant):
        if not _unclaimed().filter(pk=job.pk).exists():
            return False
        finished = kind.step(job)
        ending = {"state": JobState.DONE, "finished_at": timezone.now()} if finished else {}
        _touch(job.pk, attempts=0, error="", **ending)
    return not finished


def _note_error(job: Job, error: Exception) -> None:
    """The job stays unfinished, so the rescue sends it again after a pause."""
    logger.error("Job %s (%s) failed a step.", job.pk, job.kind, exc_info=error)
    # A full disk is no fault of the job's, which waits for room however long that takes.
    pardon = {"attempts": 0} if isinstance(error.__cause__, DiskFull) else {}
    _touch(job.pk, error=type(error).__name__, **pardon)


def _fail(job: Job, kind: JobKind, error: str) -> None:
    with tenant_scope(job.tenant):
        # Another delivery may have made progress since the tries were counted.
        if _unclaimed().filter(pk=job.pk, attempts__gte=job.attempts).exists():
            _touch(job.pk, state=JobState.FAILED, error=error, finished_at=timezone.now())
            job.error = error
            if kind.on_failure:
                kind.on_failure(job)


def rescue_stalled_jobs(as_of: datetime | None = None, queue: str = "default") -> int:
    """Send again each job of this queue whose worker died or whose message was lost.

    The request for this came through the same queue, behind every message from before `as_of`.
    So a job that is only waiting for its turn is not sent twice, however long the queue is.
    """
    quiet_since = (as_of or timezone.now()) - STALLED_AFTER
    with transaction.atomic():
        stalled = list(_unclaimed().filter(kind__in=kinds_in(queue), heartbeat_at__lt=quiet_since))
        Job.objects.filter(pk__in=[job.pk for job in stalled]).update(heartbeat_at=timezone.now())
    for job in stalled:
        _send(job)
    return len(stalled)
