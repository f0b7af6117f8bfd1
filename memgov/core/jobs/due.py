"""Runs periodic work only for the tenants that may have some, so that idle ones cost nothing.

Work arises from a change, which always advances the tenant's audit trail, from the use of a key,
or with time. Each run says when time will next bring some.
"""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from memgov.core.jobs.models import LastRun
from tenants.models import LAST_USED_RESOLUTION, ApiKey, Tenant

logger = logging.getLogger(__name__)

# Over a day, so that a tenant's daily sweep, which is a change, comes first.
MAX_REST = timedelta(hours=25)
# A request records its key's use before it does its work.
_KEY_USE_LAG = LAST_USED_RESOLUTION + timedelta(minutes=1)

# Returns when it is next due if the tenant does nothing, or None if it waits for nothing.
Work = Callable[[Tenant], datetime | None]


def resting(work: Work, *, after_reads: bool = False) -> QuerySet[LastRun]:
    """Return the last runs of this work for the tenants to which nothing has happened since."""
    runs = LastRun.objects.filter(
        name=work.__name__, due_at__gt=timezone.now(), audit_sequence=F("tenant__audit_sequence")
    )
    used = ApiKey.objects.filter(
        tenant=OuterRef("tenant"), last_used_at__gt=OuterRef("at") - _KEY_USE_LAG
    )
    return runs.filter(~Exists(used)) if after_reads else runs


def for_due_tenants(
    work: Work, statuses: Iterable[str] = (Tenant.Status.ACTIVE,), *, after_reads: bool = False
) -> None:
    """Call `work` for each tenant that has changed, or with `after_reads` been used, or is due.

    A failure is logged, and that tenant stays due. The function's name is stored.
    """
    rests = resting(work, after_reads=after_reads).values("tenant")
    # EXCEPT, because it takes linear time whatever the planner believes of these tables.
    due = Tenant.objects.filter(status__in=statuses).values("pk").difference(rests)
    runs: list[LastRun] = []
    for tenant in Tenant.objects.filter(pk__in=due).select_related("plan").order_by("pk"):
        # As they are before the work, so that what happens during it is not missed.
        at, sequence = timezone.now(), tenant.audit_sequence
        try:
            due_at = min(work(tenant) or at + MAX_REST, at + MAX_REST)
        except Exception:
            logger.exception("%s failed for %s.", work.__name__, tenant.slug)
            continue
        runs.append(
            LastRun(
                tenant=tenant, name=work.__name__, at=at, audit_sequence=sequence, due_at=due_at
            )
        )
    LastRun.objects.bulk_create(
        runs,
        update_conflicts=True,
        unique_fields=["name", "tenant"],
        update_fields=["at", "audit_sequence", "due_at"],
    )


def again_if(is_waiting: bool) -> datetime | None:
    """Return what a `Work` returns to be called again the next time, or to rest."""
    return timezone.now() if is_waiting else None
