"""Background work for erasures, the scrub and the closing of tenants."""

from contextlib import ExitStack
from datetime import datetime, timedelta

from celery.schedules import crontab

from memgov.compliance.closing.close import close_if_due, expire_closed_receipts
from memgov.compliance.erase import ERASURE_JOB, SCAN_JOB, erasure_step, resume_waiting
from memgov.compliance.models import Erasure
from memgov.compliance.receipts import expire_receipts
from memgov.compliance.requests import erase_expired_backups, remind_of_deadlines
from memgov.compliance.scrub import scrub
from memgov.compliance.text_matches import scan_step
from memgov.core.jobs.due import again_if, for_due_tenants
from memgov.core.jobs.runner import JobKind, for_each_tenant, register, repeat
from memgov.retention.models import Backup
from tenants.models import NOT_CLOSED, Tenant
from tenants.scope import tenant_scope

QUEUE = "erasure"
# The duty to erase does not pause while a tenant is suspended or closing.


def follow_up(tenant: Tenant) -> datetime | None:
    with tenant_scope(tenant):
        is_open = Erasure.objects.filter(closed_at=None).exists()
        has_backups = Backup.objects.filter(to_erase=True).exists()
    # Each is tried, whatever happens to the others.
    with ExitStack() as steps:
        if has_backups:
            steps.callback(erase_expired_backups, tenant)
        if is_open:
            steps.callback(remind_of_deadlines, tenant)
            steps.callback(resume_waiting, tenant)
    return again_if(is_open or has_backups)


def follow_up_erasures() -> None:
    for_due_tenants(follow_up, NOT_CLOSED)


def expire_old_receipts() -> None:
    for_each_tenant(expire_receipts, NOT_CLOSED)


def close_due_tenants() -> None:
    for_each_tenant(close_if_due, [Tenant.Status.CLOSING])


def expire_closed_tenants_receipts() -> None:
    for_each_tenant(expire_closed_receipts, [Tenant.Status.CLOSED])


register(JobKind(ERASURE_JOB, erasure_step, queue=QUEUE, max_attempts=None))
register(JobKind(SCAN_JOB, scan_step, queue=QUEUE, max_attempts=None))
repeat(follow_up_erasures, timedelta(minutes=5))
repeat(expire_old_receipts, crontab(hour=3, minute=10))
# On the default queue, so that no erasure waits behind it.
repeat(scrub, crontab(hour=3, minute=30))
repeat(close_due_tenants, timedelta(minutes=10))
repeat(expire_closed_tenants_receipts, crontab(hour=1, minute=27))
