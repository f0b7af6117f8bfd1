"""Counts a tenant's memories now and day by day, and projects when its quota fills."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise

from django.db.models import BooleanField, Count, ExpressionWrapper
from django.utils import timezone

from memgov.core.sql import fetch
from memgov.insights.trends.models import DailyUsage
from memgov.memories.guards import SCORED_MEMORIES
from memgov.memories.models import State
from memgov.memories.policy.models import current_policy
from memgov.memories.value import score_params
from memgov.memories.visibility import lapsed, not_hidden, uncertain
from memgov.retention.sweep.planner import SPREAD_BUCKETS
from memgov.retention.sweep.schedule import local_today
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

SAMPLE_SIZE = 2000

# An id's last two bytes are random, so they draw a fair sample that stays the same between visits.
_SPREAD = f"""
SELECT least(floor(score.value * {SPREAD_BUCKETS})::int, {SPREAD_BUCKETS - 1}), count(*)
FROM {SCORED_MEMORIES} AND m.state <> 'deleted'
    AND substring(uuid_send(m.id) FROM 15) <= %(last)s
GROUP BY 1
"""

TREND_DAYS = 90
GROWTH_DAYS = 14
HORIZON_DAYS = 3650


@dataclass
class MemoryCounts:
    by_state: Counter[str] = field(default_factory=Counter)
    # These leave the backups out.
    by_class: Counter[str] = field(default_factory=Counter)
    protected: int = 0
    uncertain: int = 0


def count_memories() -> MemoryCounts:
    """Count the current tenant's memories by state and class."""
    now, counts = timezone.now(), MemoryCounts()
    groups = not_hidden().values_list(
        "state",
        "ttl_class",
        "protected",
        ExpressionWrapper(lapsed(now), BooleanField()),
        ExpressionWrapper(uncertain(current_policy(), now), BooleanField()),
    )
    for state, ttl_class, protected, has_lapsed, is_uncertain, count in groups.annotate(
        Count("pk")
    ):
        counts.by_state[State.DEMOTED if has_lapsed else state] += count
        if state != State.DELETED:
            counts.by_class[ttl_class] += count
            counts.protected += count if protected else 0
            counts.uncertain += count if is_uncertain else 0
    return counts


@dataclass(frozen=True)
class ValueHistogram:
    # How many memories have a value in each twentieth of the range.
    counts: list[int]
    is_estimate: bool


def value_histogram() -> ValueHistogram:
    """Count the current tenant's memories by value, from a sample if scoring all would be slow."""
    tenant = current_tenant()
    size = tenant.memory_count + tenant.archived_count
    tails = max(1, 2**16 * SAMPLE_SIZE // max(size, SAMPLE_SIZE))
    params = {**score_params(current_policy(), timezone.now()), "last": (tails - 1).to_bytes(2)}
    found = dict(fetch(_SPREAD, params))
    scale = size / (sum(found.values()) or 1) if size > SAMPLE_SIZE else 1
    counts = [round(found.get(bucket, 0) * scale) for bucket in range(SPREAD_BUCKETS)]
    return ValueHistogram(counts, is_estimate=size > SAMPLE_SIZE)


def record_usage(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        count = Tenant.objects.values_list("memory_count", flat=True).get(pk=tenant.pk)
        DailyUsage.objects.update_or_create(day=local_today(), defaults={"memories": count})


@dataclass(frozen=True)
class Trend:
    # Oldest first, ending with now.
    readings: list[tuple[date, int]]
    # Memories per day. Days on which usage fell are left out: a sweep hides what was written.
    growth: float
    # The day on which the quota fills if nothing is removed. None when usage is not growing.
    full_on: date | None


def trend_of(tenant: Tenant) -> Trend:
    with tenant_scope(tenant):
        today = local_today()
        past = DailyUsage.objects.filter(day__gt=today - timedelta(TREND_DAYS), day__lt=today)
        readings = [*past.order_by("day").values_list("day", "memories")]
    readings.append((today, tenant.memory_count))
    rises = [
        ((day - day_before).days, count - count_before)
        for (day_before, count_before), (day, count) in pairwise(readings)
        if count >= count_before and (today - day).days < GROWTH_DAYS
    ]
    growth = sum(rise for _, rise in rises) / sum(days for days, _ in rises) if rises else 0.0
    capacity = tenant.max_memories - tenant.memory_count
    if capacity <= 0:
        return Trend(readings, growth, today)
    fills = capacity <= growth * HORIZON_DAYS
    return Trend(
        readings, growth, today + timedelta(math.ceil(capacity / growth)) if fills else None
    )
