"""Background work for sweeps, idle conversations and the expiry of audit events."""

from datetime import timedelta

from celery.schedules import crontab

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, for_each_tenant, register, repeat
from memgov.retention.audit_expiry import expire_events
from memgov.retention.conversations import end_idle_conversations
from memgov.retention.sweep.runner import sweep_failed, sweep_step
from memgov.retention.sweep.schedule import SWEEP_JOB, start_scheduled_sweep
from tenants.models import Tenant


def start_scheduled_sweeps() -> None:
    for_due_tenants(start_scheduled_sweep)


def end_all_idle_conversations() -> None:
    for_due_tenants(end_idle_conversations)


def expire_audit_events() -> None:
    for_each_tenant(expire_events, Tenant.Status.values)


register(JobKind(SWEEP_JOB, sweep_step, on_failure=sweep_failed))
repeat(start_scheduled_sweeps, timedelta(seconds=30))
repeat(end_all_idle_conversations, timedelta(minutes=2))
repeat(expire_audit_events, crontab(hour=1, minute=17))
