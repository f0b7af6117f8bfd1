"""Creates, dismisses and mails notices."""

import logging
from collections.abc import Collection
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.mail import get_connection, send_mail
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.notifications.notices.models import KINDS, Notice
from memgov.notifications.webhooks.outbox import publish_notice
from tenants.actors import Actor
from tenants.roles import ROLE_PERMISSIONS
from tenants.scope import locked, locked_tenant

logger = logging.getLogger(__name__)

MAIL_JOB = "notice_mail"


def notify(kind: str, occasion: object, /, **data: Any) -> None:
    """Create a notice, once for each kind and occasion. The caller holds the tenant's lock."""
    tenant = locked_tenant()
    if Notice.objects.filter(kind=kind, occasion=str(occasion)).exists():
        return
    if KINDS[kind].persistent:
        withdraw(kind)
    job = start_job(tenant, MAIL_JOB) if settings.EMAIL_HOST else None
    Notice.objects.create(kind=kind, occasion=str(occasion), data=data, mail_job=job)
    publish_notice(kind, data)


def withdraw(kind: str) -> None:
    """Dismiss the open notices of this kind, because their condition has ended."""
    Notice.objects.filter(kind=kind, dismissed_at=None).update(dismissed_at=timezone.now())


def dismiss_notices(*, actor: Actor, ids: Collection[UUID]) -> None:
    with locked(actor.tenant):
        open_notices = Notice.objects.filter(pk__in=ids, dismissed_at=None)
        if count := open_notices.update(dismissed_at=timezone.now()):
            record(actor, "notices.dismissed", count=count)


def mail_notice(job: Job) -> bool:
    notice, tenant = Notice.objects.get(mail_job=job), job.tenant
    roles = [
        role
        for role, permissions in ROLE_PERMISSIONS.items()
        if KINDS[notice.kind].audience in permissions
    ]
    members = tenant.memberships.filter(role__in=roles, user__is_active=True)
    subject = f"[memgov] {tenant.slug}: {notice.title}"
    body = f"{notice.message}\n\n{settings.MEMGOV_URL}/\n"
    addresses = members.values_list("user__email", flat=True)
    refusals = []
    with get_connection() as connection:
        for address in addresses:
            try:
                send_mail(subject, body, None, [address], connection=connection)
            except (SMTPRecipientsRefused, SMTPDataError) as error:
                refusals.append(error)
    # A retry would mail everybody again, so there is one only if nobody got the notice.
    if refusals and len(refusals) == len(addresses):
        raise refusals[0]
    if refusals:
        logger.warning("The mail server refused %s recipients of a notice.", len(refusals))
    return True
