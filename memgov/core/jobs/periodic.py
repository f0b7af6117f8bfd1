"""Work that beat repeats. Each run must be safe to repeat, to skip and to overlap."""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from celery.beat import BeatLazyFunc
from celery.schedules import crontab
from django.utils import timezone

from memgov.celery import app
from memgov.core.jobs.models import Pulse
from tenants.models import Tenant

logger = logging.getLogger(__name__)


def repeat(work: Callable[[], object], every: timedelta | crontab, queue: str = "default") -> None:
    repeat_as_of(work.__name__, lambda _sent_at: work(), every, queue)


def repeat_as_of(
    name: str, work: Callable[[datetime], object], every: timedelta | crontab, queue: str
) -> None:
    """For work that needs to know when beat asked for it, which can be long before its turn."""
    name = f"memgov.{name}"

    def run(sent_at: datetime | None = None) -> None:
        # Requests pile up behind a long queue. One run answers all that were sent before it.
        if sent_at and Pulse.objects.filter(name=name, at__gt=sent_at).exists():
            return
        work(sent_at or timezone.now())
        Pulse.objects.update_or_create(name=name, defaults={"at": timezone.now()})

    app.task(name=name)(run)
    app.conf.beat_schedule[name] = {
        "task": name,
        "schedule": every,
        "args": [BeatLazyFunc(timezone.now)],
        "options": {"queue": queue},
    }


def for_each_tenant(
    work: Callable[[Tenant], object], statuses: Iterable[str] = (Tenant.Status.ACTIVE,)
) -> None:
    """One tenant's failure does not keep the others from their turn."""
    for tenant in Tenant.objects.filter(status__in=statuses).select_related("plan").order_by("pk"):
        try:
            work(tenant)
        except Exception:
            logger.exception("%s failed for %s.", work.__name__, tenant.slug)
