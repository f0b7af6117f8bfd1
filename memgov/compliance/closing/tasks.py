from datetime import timedelta

from celery.schedules import crontab

from memgov.compliance.closing.destroying import close_if_due
from memgov.compliance.closing.evidence import expire_closed_receipts
from memgov.core.jobs.periodic import for_each_tenant, repeat
from tenants.models import Tenant


def close_due_tenants() -> None:
    for_each_tenant(close_if_due, [Tenant.Status.CLOSING])


def expire_closed_tenants_receipts() -> None:
    for_each_tenant(expire_closed_receipts, [Tenant.Status.CLOSED])


repeat(close_due_tenants, timedelta(minutes=10))
repeat(expire_closed_tenants_receipts, crontab(hour=1, minute=27))
