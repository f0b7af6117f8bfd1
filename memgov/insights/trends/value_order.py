"""Sorts a large tenant's memories by value.

Summing a million accesses takes a second, too long for a page. So each memory's sum is cached every
hour, and a sort recomputes it only for memories that were accessed since. The other parts of the
value are always current.
"""

from datetime import datetime, timedelta
from math import log
from typing import Any

from django.db.models import Case, F, FloatField, Max, QuerySet, When
from django.db.models.functions import Cast, Exp, Greatest, Least, Ln
from django.utils import timezone

from memgov.core.personal_data import among
from memgov.core.sql import fetch
from memgov.insights.trends.models import Frequency, FrequencyReading
from memgov.memories.models import Access, Memory
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.value import (
    ACCESSES_COUNTED,
    SATURATING_ACCESSES,
    SATURATING_USES,
    score_params,
    value_expression,
)
from memgov.memories.visibility import not_hidden
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

# A smaller tenant is quick to score in full.
MIN_MEMORIES = 5000
CHUNK = 1000
# A more recent access may be uncommitted, or still get feedback that it was ignored.
ACCESS_DELAY = timedelta(minutes=10)

_OUT_OF_DATE = f"""
SELECT m.id, fresh.level FROM memories_memory m
CROSS JOIN LATERAL (
    SELECT ln(sum(exp(least(0, greatest(-700,
        %(decay)s::float8 * (date_part('epoch', at) - %(epoch)s::float8)
    ))))) + %(decay)s::float8 * %(epoch)s::float8 AS level
    FROM (
        SELECT at FROM memories_access a
        WHERE a.memory_id = m.id AND a.tenant_id = %(tenant)s AND NOT a.ignored
        ORDER BY at DESC LIMIT {ACCESSES_COUNTED}
    ) recent
) fresh
LEFT JOIN trends_frequency noted ON noted.memory_id = m.id
WHERE m.tenant_id = %(tenant)s
    AND ((fresh.level IS NULL) <> (noted.level IS NULL) OR abs(fresh.level - noted.level) > 1e-9)
"""


def record_frequencies(tenant: Tenant) -> None:
    """Update the cached sums of accesses, writing only those that have changed."""
    with tenant_scope(tenant):
        if tenant.memory_count + tenant.archived_count < MIN_MEMORIES:
            FrequencyReading.objects.all().delete()
            return
        policy, now = current_policy(), timezone.now()
        last_access = Access.objects.filter(at__lt=now - ACCESS_DELAY).aggregate(last=Max("pk"))[
            "last"
        ]
        changed = fetch(_OUT_OF_DATE, score_params(policy, now))
        FrequencyReading.objects.exclude(decay_lambda=policy.decay_lambda).delete()
    for start in range(0, len(changed), CHUNK):
        levels = dict(changed[start : start + CHUNK])
        ids = among(list(levels))
        # Under the lock, so that no row is written for a memory that was erased meanwhile.
        with locked(tenant):
            Frequency.objects.filter(memory__in=ids).delete()
            Frequency.objects.bulk_create(
                Frequency(memory_id=pk, level=levels[pk])
                for pk in not_hidden().filter(pk__in=ids).values_list("pk", flat=True)
                if levels[pk] is not None
            )
    with tenant_scope(tenant):
        reading = {"decay_lambda": policy.decay_lambda, "last_access": last_access or 0}
        FrequencyReading.objects.update_or_create(defaults=reading)


def _cached_value(policy: Policy, now: datetime) -> Any:
    params, max_uses = score_params(policy, now), float(SATURATING_USES)
    # `Greatest` passes over the null of a memory that has no sum.
    accesses = Exp(Greatest(F("noted__level") - params["decay"] * params["epoch"], -100.0))
    tasks, references = (
        Least(Cast(name, FloatField()) + 1.0, max_uses)
        for name in ("tasks_served", "reference_count")
    )
    return (
        policy.alpha * F("importance")
        + policy.beta / log(max_uses * max_uses) * Ln(tasks * references)
        + policy.gamma * Least(accesses / float(SATURATING_ACCESSES), 1.0)
    )


def by_value(memories: QuerySet[Memory], *, descending: bool) -> QuerySet[Memory]:
    policy, now = current_policy(), timezone.now()
    rank: Any = value_expression(policy, now)
    if reading := FrequencyReading.objects.filter(decay_lambda=policy.decay_lambda).first():
        since = Access.objects.filter(pk__gt=reading.last_access).values("memory")
        rank = Case(
            When(pk__in=since, then=rank),
            default=_cached_value(policy, now),
            output_field=FloatField(),
        )
    return memories.alias(rank=rank).order_by("-rank" if descending else "rank")
