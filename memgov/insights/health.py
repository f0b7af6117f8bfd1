"""Measures how well a tenant's memory serves its agents, and whether background work keeps up."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Max, Min
from django.utils import timezone

from memgov.compliance.models import Erasure
from memgov.core.jobs.due import resting
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.sql import fetch
from memgov.insights.models import HealthReading
from memgov.memories.policy.models import current_policy
from memgov.memories.usage import usage_of
from memgov.retention.models import Regret, Stage, Sweep
from memgov.retention.review import open_items
from memgov.retention.sweep.schedule import next_sweep_after
from tenants.models import Tenant
from tenants.scope import tenant_scope

WINDOW = timedelta(days=30)
READ_EVERY = timedelta(minutes=5)
TARGETS = {"hit_rate": 0.85, "freshness": 0.7}
# Up to this many memories, health is quick enough to measure on every request.
SMALL_TENANT = 5000
ERASURE_JOB = "erasure"

# Conditions on `memories_recall r`.
IS_REGRETTED = """r.id IN (
    SELECT recall_id FROM retention_regret WHERE tenant_id = %(tenant)s AND recall_id IS NOT NULL
)"""
IS_HIT = f"""result_count > 0 AND NOT {IS_REGRETTED} AND (
    feedback_at IS NULL OR EXISTS (SELECT FROM memories_access WHERE recall_id = r.id AND used)
)"""

_RECALLS = f"""
SELECT count(*), count(feedback_at), count(*) FILTER (WHERE {IS_HIT})
FROM memories_recall r WHERE tenant_id = %(tenant)s AND at >= %(since)s
"""
_MEMORIES = """
SELECT avg((reference_count > 0)::int), avg(least(1, greatest(0,
    date_part('epoch', expires_at - %(now)s)
    / greatest(1, date_part('epoch', expires_at - renewed_at))
))) FILTER (WHERE expires_at IS NOT NULL)
FROM memories_memory m
WHERE tenant_id = %(tenant)s AND state IN ('active', 'demoted', 'queued')
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""


def _share(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4)


def _seconds_since(then: datetime | None, now: datetime) -> int:
    return max(0, int((now - then).total_seconds())) if then else 0


def _sweep_due(tenant: Tenant) -> datetime:
    finished = Sweep.objects.filter(dry_run=False, stage=Stage.FINISHED)
    last = finished.aggregate(at=Max("planned_at"))["at"]
    return next_sweep_after(current_policy(), last or tenant.created_at)


def measure_health(tenant: Tenant) -> dict[str, Any]:
    """Measure a tenant's health now. A figure is None when there is no data for it."""
    with tenant_scope(tenant):
        now, usage = timezone.now(), usage_of(tenant)
        [(recalls, with_feedback, hits)] = fetch(_RECALLS, {"since": now - WINDOW})
        [(contribution, freshness)] = fetch(_MEMORIES, {"now": now})
        regrets = Regret.objects.filter(at__gte=now - WINDOW).count()
        queue = open_items().aggregate(size=Count("pk"), oldest=Min("queued_at"))
        erasing = Job.objects.filter(tenant=tenant, kind=ERASURE_JOB, state__in=UNFINISHED)
        stored = sum(usage.by_state.values())
        return {
            "measured_at": now.isoformat(),
            "memories": usage.memories,
            "max_memories": usage.max_memories,
            "recalls": recalls,
            "recalls_with_feedback": with_feedback,
            "hit_rate": _share(hits / recalls if recalls else None),
            "freshness": _share(freshness),
            "contribution": _share(contribution),
            "bytes_per_10k": round(10_000 * usage.bytes / stored) if stored else None,
            "regrets": regrets,
            "regret_rate": _share(regrets / recalls if recalls else None),
            "overdue_requests": Erasure.objects.filter(closed_at=None, due_at__lt=now).count(),
            "queue_size": queue["size"],
            "queue_age_seconds": _seconds_since(queue["oldest"], now),
            "sweep_lag_seconds": _seconds_since(_sweep_due(tenant), now),
            "erasure_lag_seconds": _seconds_since(
                erasing.aggregate(at=Min("created_at"))["at"], now
            ),
        }


def record_health(tenant: Tenant) -> dict[str, Any]:
    with tenant_scope(tenant):
        reading = HealthReading(at=timezone.now(), figures=measure_health(tenant))
        HealthReading.objects.bulk_create(
            [reading],
            update_conflicts=True,
            unique_fields=["tenant"],
            update_fields=["at", "figures"],
        )
        return dict(reading.figures)


def refresh_health(tenant: Tenant) -> datetime | None:
    """Record a tenant's health, and return when time alone may change it."""
    with tenant_scope(tenant):
        now = timezone.now()
        if record_health(tenant)["erasure_lag_seconds"]:
            return now
        open_requests = Erasure.objects.filter(closed_at=None, due_at__gte=now)
        return min([_sweep_due(tenant), *open_requests.values_list("due_at", flat=True)])


# For each idle tenant, when the scheduler last measured it, and the figures.
_of_idle: dict[UUID, tuple[datetime, dict[str, Any]]] = {}


def health_of_all(tenants: Iterable[Tenant]) -> Iterator[dict[str, Any]]:
    """Yield each tenant's recent health. An idle tenant's is read once, and not measured again."""
    idle_since = dict(resting(refresh_health, after_reads=True).values_list("tenant", "at"))
    for tenant in tenants:
        if (since := idle_since.get(tenant.pk)) is None:
            yield recent_health(tenant)
            continue
        if tenant.uid not in _of_idle or _of_idle[tenant.uid][0] != since:
            with tenant_scope(tenant):
                _of_idle[tenant.uid] = since, HealthReading.objects.get().figures
        # Only the queue's age changes while nothing happens. The plan is not the tenant's change.
        figures = _of_idle[tenant.uid][1] | {"max_memories": tenant.max_memories}
        if figures["queue_size"]:
            measured_at = datetime.fromisoformat(figures["measured_at"])
            figures["queue_age_seconds"] += _seconds_since(measured_at, timezone.now())
        yield figures


def recent_health(tenant: Tenant) -> dict[str, Any]:
    """Return the scheduler's latest measurement, or measure now if that is stale.

    The lags must keep growing when the scheduler has stopped.
    """
    with tenant_scope(tenant):
        reading = HealthReading.objects.filter(at__gt=timezone.now() - 2 * READ_EVERY).first()
        return dict(reading.figures) if reading else record_health(tenant)


def health_of(tenant: Tenant) -> dict[str, Any]:
    small = tenant.memory_count + tenant.archived_count <= SMALL_TENANT
    return measure_health(tenant) if small else recent_health(tenant)
