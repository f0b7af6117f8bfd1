"""Background work for sweeps, forecasts, idle conversations and the expiry of audit events."""

from datetime import timedelta

from celery.schedules import crontab

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, for_each_tenant, register, repeat
from memgov.retention.audit_expiry import expire_events
from memgov.retention.conversations import end_idle_conversations
from memgov.retention.forecast.outlook import OUTLOOK_JOB, forget_old_outlook, outlook_step
from memgov.retention.forecast.sweeps import refresh_next_plan
from memgov.retention.sweep.runner import sweep_failed, sweep_step
from memgov.retention.sweep.schedule import SWEEP_JOB, start_scheduled_sweep
from tenants.models import Tenant


def start_scheduled_sweeps() -> None:
    for_due_tenants(start_scheduled_sweep)


def end_all_idle_conversations() -> None:
    for_due_tenants(end_idle_conversations)


def expire_audit_events() -> None:
    for_each_tenant(expire_events, Tenant.Status.values)


def refresh_forecasts() -> None:
    for_due_tenants(refresh_next_plan)


def forget_old_outlooks() -> None:
    for_due_tenants(forget_old_outlook, (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED))


register(JobKind(SWEEP_JOB, sweep_step, on_failure=sweep_failed))
register(JobKind(OUTLOOK_JOB, outlook_step))
repeat(refresh_forecasts, timedelta(minutes=1))
repeat(forget_old_outlooks, timedelta(hours=1))
repeat(start_scheduled_sweeps, timedelta(seconds=30))
repeat(end_all_idle_conversations, timedelta(minutes=2))
repeat(expire_audit_events, crontab(hour=1, minute=17))
