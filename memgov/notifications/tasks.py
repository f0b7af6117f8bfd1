"""Background work that mails notices and delivers webhooks."""

from datetime import timedelta

from memgov.celery import app
from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, register, repeat
from memgov.notifications.notices.notify import MAIL_JOB, mail_notice
from memgov.notifications.webhooks.delivery import deliver, trim_log, wake_if_due
from memgov.notifications.webhooks.outbox import DELIVER_TASK
from tenants.models import NOT_CLOSED, Tenant


# Erasures continue in a suspended or closing tenant, and so must their webhooks.
@app.task(name=DELIVER_TASK)
def deliver_webhooks(tenant_id: int) -> None:
    for tenant in Tenant.objects.filter(pk=tenant_id, status__in=NOT_CLOSED):
        deliver(tenant)


def retry_webhooks() -> None:
    for_due_tenants(wake_if_due, NOT_CLOSED)


def trim_webhook_logs() -> None:
    for_due_tenants(trim_log, NOT_CLOSED)


register(JobKind(MAIL_JOB, mail_notice, max_attempts=20))
repeat(retry_webhooks, timedelta(minutes=1))
repeat(trim_webhook_logs, timedelta(hours=1))
