"""Work that beat repeats. Each run must be safe to repeat, to skip and to overlap."""

import logging
from collections.abc import Callable, Iterable
from datetime import timedelta

from celery.schedules import crontab
from django.utils import timezone

from memgov.celery import app
from memgov.jobs.models import Pulse
from tenants.models import Tenant

logger = logging.getLogger(__name__)


def repeat(work: Callable[[], object], every: timedelta | crontab, queue: str = "default") -> None:
    name = f"memgov.{work.__name__}"

    def run() -> None:
        work()
        Pulse.objects.update_or_create(name=name, defaults={"at": timezone.now()})

    app.task(name=name)(run)
    app.conf.beat_schedule[name] = {"task": name, "schedule": every, "options": {"queue": queue}}


def for_each_tenant(
    work: Callable[[Tenant], object], statuses: Iterable[str] = (Tenant.Status.ACTIVE,)
) -> None:
    """One tenant's failure does not keep the others from their turn."""
    for tenant in Tenant.objects.filter(status__in=statuses).select_related("plan").order_by("pk"):
        try:
            work(tenant)
        except Exception:
            logger.exception("%s failed for %s.", work.__name__, tenant.slug)
