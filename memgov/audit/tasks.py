"""Periodic tasks that write checkpoints and retry the access journal."""

from celery.schedules import crontab

from memgov.audit import journal
from memgov.audit.checkpoints import write_checkpoint
from memgov.core.jobs.runner import for_each_tenant, repeat
from tenants.models import Tenant


def write_checkpoints() -> None:
    for_each_tenant(write_checkpoint, Tenant.Status.values)


def retry_journal() -> None:
    statuses = [status for status in Tenant.Status.values if status != Tenant.Status.CLOSED]
    for_each_tenant(journal.save_pending, statuses)


repeat(write_checkpoints, crontab(minute=7))
repeat(retry_journal, crontab(minute=37))
