from celery.schedules import crontab

from memgov.audit.checkpoints import write_checkpoint
from memgov.audit.expiry import expire_events
from memgov.jobs.periodic import for_each_tenant, repeat
from tenants.models import Tenant


def write_checkpoints() -> None:
    for_each_tenant(write_checkpoint, Tenant.Status.values)


def expire_audit_events() -> None:
    for_each_tenant(expire_events, Tenant.Status.values)


repeat(write_checkpoints, crontab(minute=7))
repeat(expire_audit_events, crontab(hour=1, minute=17))
