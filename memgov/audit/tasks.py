"""Periodic tasks that write checkpoints and retry the access journal."""

from datetime import datetime

from celery.schedules import crontab

from memgov.audit import journal
from memgov.audit.checkpoints import write_checkpoint
from memgov.audit.models import JournalFile
from memgov.core.jobs.due import again_if, for_due_tenants
from memgov.core.jobs.runner import repeat
from tenants.models import NOT_CLOSED, Tenant
from tenants.scope import tenant_scope


def checkpoint(tenant: Tenant) -> None:
    write_checkpoint(tenant)


def save_journal(tenant: Tenant) -> datetime | None:
    with tenant_scope(tenant):
        unsaved = JournalFile.objects.filter(saved=False).exists()
    if unsaved:
        journal.save_pending(tenant)
    return again_if(unsaved)


def write_checkpoints() -> None:
    for_due_tenants(checkpoint, Tenant.Status.values)


def retry_journal() -> None:
    for_due_tenants(save_journal, NOT_CLOSED)


repeat(write_checkpoints, crontab(minute=7))
repeat(retry_journal, crontab(minute=37))
