"""Usage from day to day, and the day on which the quota would fill."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

from memgov.insights.trends.models import DailyUsage
from memgov.retention.sweep.alerts import local_today
from tenants.models import Tenant
from tenants.scope import tenant_scope

DAYS_SHOWN = 90
DAYS_OF_RATE = 14
HORIZON_DAYS = 3650


def note_usage(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        count = Tenant.objects.values_list("memory_count", flat=True).get(pk=tenant.pk)
        DailyUsage.objects.update_or_create(day=local_today(), defaults={"memories": count})


@dataclass(frozen=True)
class Trend:
    # Oldest first, ending with now.
    readings: list[tuple[date, int]]
    # Memories a day. Days on which usage fell are left out: a sweep hides what was written.
    growth: float
    # If nothing were removed. None when usage is not growing.
    full_on: date | None


def trend_of(tenant: Tenant) -> Trend:
    with tenant_scope(tenant):
        today = local_today()
        past = DailyUsage.objects.filter(day__gt=today - timedelta(DAYS_SHOWN), day__lt=today)
        readings = [*past.order_by("day").values_list("day", "memories")]
    readings.append((today, tenant.memory_count))
    rises = [
        ((day - day_before).days, count - count_before)
        for (day_before, count_before), (day, count) in pairwise(readings)
        if count >= count_before and (today - day).days < DAYS_OF_RATE
    ]
    growth = sum(rise for _, rise in rises) / sum(days for days, _ in rises) if rises else 0.0
    room = tenant.max_memories - tenant.memory_count
    if room <= 0:
        return Trend(readings, growth, today)
    fills = room <= growth * HORIZON_DAYS
    return Trend(readings, growth, today + timedelta(math.ceil(room / growth)) if fills else None)
