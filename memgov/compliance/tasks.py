"""Background work for erasures, the scrub and the closing of tenants."""

from datetime import timedelta

from celery.schedules import crontab

from memgov.compliance.closing.close import close_if_due, expire_closed_receipts
from memgov.compliance.erase import ERASURE_JOB, SCAN_JOB, erasure_step, resume_waiting
from memgov.compliance.receipts import expire_receipts
from memgov.compliance.requests import erase_expired_backups, remind_of_deadlines
from memgov.compliance.scrub import scrub
from memgov.compliance.text_matches import scan_step
from memgov.core.jobs.runner import JobKind, for_each_tenant, register, repeat
from tenants.models import NOT_CLOSED, Tenant

QUEUE = "erasure"
# The duty to erase does not pause while a tenant is suspended or closing.


def follow_up_erasures() -> None:
    for_each_tenant(resume_waiting, NOT_CLOSED)
    for_each_tenant(remind_of_deadlines, NOT_CLOSED)
    for_each_tenant(erase_expired_backups, NOT_CLOSED)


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
