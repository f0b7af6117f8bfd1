"""Runs jobs and periodic work. Any message may be lost or delivered twice, and any run skipped."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from uuid import UUID

from celery.beat import BeatLazyFunc
from celery.schedules import crontab
from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules
from kombu.exceptions import OperationalError as BrokerError
from psycopg.errors import DiskFull, LockNotAvailable
from redis import RedisError

from memgov.celery import app
from memgov.core.jobs.models import UNFINISHED, Job, JobState, Pulse
from tenants.models import Tenant
from tenants.scope import tenant_scope, time_limits

logger = logging.getLogger(__name__)
RUN_TASK = "memgov.jobs.run"
# After this long a job goes to the back of its queue, so that one tenant cannot hold a worker.
SLICE_SECONDS = 2.0
STALLED_AFTER = timedelta(seconds=30)


@dataclass(frozen=True)
class JobKind:
    """A type of job. Each app registers its own in its `tasks.py`."""

    name: str
    # Does a short piece of the work and returns True when the job is finished. Each call is one
    # transaction in the tenant's scope, so after a crash the job resumes from its last step.
    step: Callable[[Job], bool]
    on_failure: Callable[[Job], None] | None = None
    queue: str = "default"
    # None retries indefinitely.
    max_attempts: int | None = 3


_kinds: dict[str, JobKind] = {}


def register(kind: JobKind) -> None:
    _kinds[kind.name] = kind


@cache
def load_kinds() -> None:
    autodiscover_modules("tasks")


def kinds_in(queue: str) -> list[str]:
    load_kinds()
    return [kind.name for kind in _kinds.values() if kind.queue == queue]


def kind_of(job: Job) -> JobKind:
    if job.kind not in _kinds:
        load_kinds()
    return _kinds[job.kind]


def start_job(tenant: Tenant, kind: str) -> Job:
    """Create a job, and send it to the broker when the transaction commits."""
    job = Job.objects.create(tenant=tenant, kind=kind)
    transaction.on_commit(lambda: _send(job))
    return job


def start_unless_waiting(tenant: Tenant, kind: str) -> None:
    """Start a job that finds its own work, unless one of its kind has yet to begin."""
    if not Job.objects.filter(tenant=tenant, kind=kind, state=JobState.PENDING).exists():
        start_job(tenant, kind)


def _send(job: Job) -> None:
    try:
        app.send_task(RUN_TASK, [str(job.pk)], queue=kind_of(job).queue, retry=False)
    except (BrokerError, RedisError):
        logger.warning("The broker is down; job %s waits until it is back.", job.pk)


def _unclaimed() -> QuerySet[Job]:
    """Return and lock the unfinished jobs that no worker is running.

    A crashed worker releases its row lock.
    """
    return Job.objects.filter(state__in=UNFINISHED).select_for_update(skip_locked=True, no_key=True)


def _touch(job_id: UUID, **changes: object) -> None:
    Job.objects.filter(pk=job_id).update(heartbeat_at=timezone.now(), **changes)


def _take_turn(job: Job) -> bool:
    """Return whether no other worker of this queue serves the tenant, and keep it so.

    That lasts until the transaction ends. A job that is refused is sent again by `_send_next`.
    """
    with connection.cursor() as cursor:
        name = f"jobs {kind_of(job).queue} {job.tenant_id}"
        cursor.execute("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        return bool(cursor.fetchone()[0])


def _send_next(last: Job) -> None:
    """Send the tenant's job that has waited longest, which may be the one that just ran."""
    waiting = Job.objects.filter(
        tenant=last.tenant_id, kind__in=kinds_in(kind_of(last).queue), state__in=UNFINISHED
    )
    if job := waiting.filter(error="").order_by("heartbeat_at").first():
        _send(job)


def run_job(job_id: UUID) -> None:
    """Work on the job for one slice of time."""
    with transaction.atomic():
        job = _unclaimed().filter(pk=job_id).first()
        if job is None or not _take_turn(job):
            return
        _touch(job_id, state=JobState.RUNNING, attempts=F("attempts") + 1)
    kind = kind_of(job)
    if kind.max_attempts is not None and job.attempts >= kind.max_attempts:
        _fail(job, kind, job.error or "WorkerLost")
        return
    deadline = time.monotonic() + SLICE_SECONDS
    try:
        while (has_more := _run_step(job, kind)) and time.monotonic() < deadline:
            pass
    except Exception as error:
        _record_error(job, error)
    else:
        if has_more is not None:
            _send_next(job)


def _run_step(job: Job, kind: JobKind) -> bool | None:
    """Run one step, and return whether there are more. Return None if it is another's turn."""
    job.tenant = Tenant.objects.select_related("plan").get(pk=job.tenant_id)
    with time_limits(lock=settings.MEMGOV_LOCK_TIMEOUT), tenant_scope(job.tenant):
        if not _unclaimed().filter(pk=job.pk).exists():
            return None
        if not _take_turn(job):
            _touch(job.pk, attempts=Greatest(F("attempts") - 1, 0))
            return None
        finished = kind.step(job)
        ending = {"state": JobState.DONE, "finished_at": timezone.now()} if finished else {}
        _touch(job.pk, attempts=0, error="", **ending)
    return not finished


def _record_error(job: Job, error: Exception) -> None:
    """Record a failed step.

    The job stays unfinished, so `rescue_stalled_jobs` sends it again after a pause.
    """
    logger.error("Job %s (%s) failed a step.", job.pk, job.kind, exc_info=error)
    # A full disk or a busy tenant does not count as an attempt: the job waits until that is over.
    reset = {"attempts": 0} if isinstance(error.__cause__, DiskFull | LockNotAvailable) else {}
    _touch(job.pk, error=type(error).__name__, **reset)


def _fail(job: Job, kind: JobKind, error: str) -> None:
    with tenant_scope(job.tenant):
        # Another delivery may have made progress since the attempts were counted.
        if _unclaimed().filter(pk=job.pk, attempts__gte=job.attempts).exists():
            _touch(job.pk, state=JobState.FAILED, error=error, finished_at=timezone.now())
            job.error = error
            if kind.on_failure:
                kind.on_failure(job)


def rescue_stalled_jobs(as_of: datetime | None = None, queue: str = "default") -> int:
    """Resend the jobs of this queue whose worker died or whose message was lost.

    This task came through the same queue, behind every message sent before `as_of`. So a job that
    is only waiting in the queue is not sent twice, however long the queue is.
    """
    stalled_before = (as_of or timezone.now()) - STALLED_AFTER
    with transaction.atomic():
        stalled = list(
            _unclaimed().filter(kind__in=kinds_in(queue), heartbeat_at__lt=stalled_before)
        )
        Job.objects.filter(pk__in=[job.pk for job in stalled]).update(heartbeat_at=timezone.now())
    for job in stalled:
        _send(job)
    return len(stalled)


def repeat(work: Callable[[], object], every: timedelta | crontab, queue: str = "default") -> None:
    """Schedule `work` as a periodic task.

    Each run must be safe to repeat, to skip and to overlap. The function's name is stored.
    """
    repeat_as_of(work.__name__, lambda _sent_at: work(), every, queue)


def repeat_as_of(
    name: str, work: Callable[[datetime], object], every: timedelta | crontab, queue: str
) -> None:
    """Schedule a periodic task that is passed the time at which beat sent it.

    That can be long before it runs.
    """
    name = f"memgov.{name}"

    def run(sent_at: datetime | None = None) -> None:
        # Messages pile up behind a long queue. One run covers all that were sent before it.
        if sent_at and Pulse.objects.filter(name=name, at__gt=sent_at).exists():
            return
        work(sent_at or timezone.now())
        Pulse.objects.update_or_create(name=name, defaults={"at": timezone.now()})

    app.task(name=name)(run)
    app.conf.beat_schedule[name] = {
        "task": name,
        "schedule": every,
        "args": [BeatLazyFunc(timezone.now)],
        "options": {"queue": queue},
    }


def for_each_tenant(
    work: Callable[[Tenant], object], statuses: Iterable[str] = (Tenant.Status.ACTIVE,)
) -> None:
    """Call `work` for each tenant. A failure is logged, and the other tenants still run.

    For work that repeats more often than daily, use `due.for_due_tenants`.
    """
    for tenant in Tenant.objects.filter(status__in=statuses).select_related("plan").order_by("pk"):
        try:
            work(tenant)
        except Exception:
            logger.exception("%s failed for %s.", work.__name__, tenant.slug)
