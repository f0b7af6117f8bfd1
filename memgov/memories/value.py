"""A memory's value, V = α·S + β·D + γ·F, and its decay. It is computed when read, never stored."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import FloatField
from django.db.models.expressions import RawSQL

from memgov.core.binary_sql import MAX_PREPARED_IDS, fetch
from memgov.memories.models import Memory
from memgov.memories.policy.models import Policy
from tenants.scope import current_tenant

ACCESSES_COUNTED = 100
SATURATING_ACCESSES = 30
SATURATING_USES = 100

# Follows `FROM memories_memory m`, and gives `accesses.accessed_at` and `.weight`, their decayed
# sum. tstzrange_subdiff gives the seconds between two times far quicker than date_part or extract
# does, and exp() fails on underflow.
JOIN_ACCESSES = f"""
CROSS JOIN LATERAL (
    SELECT max(at) AS accessed_at, coalesce(sum(exp(
        least(0, greatest(
            -700, %(decay)s::float8 * tstzrange_subdiff(at, to_timestamp(%(epoch)s::float8))
        ))
    )), 0) AS weight
    FROM (
        SELECT at FROM memories_access a
        WHERE a.memory_id = m.id AND a.tenant_id = %(tenant)s AND NOT a.ignored
        ORDER BY at DESC LIMIT {ACCESSES_COUNTED}
    ) recent
) accesses
"""
# Follows that, and gives `score.value`, `.dynamic`, `.frequency` and `.accessed_at`. The value is
# rounded so that 0.4 * 0.75 compares as the 0.3 that it is.
JOIN_VALUE = f"""
CROSS JOIN LATERAL (
    SELECT least(1, accesses.weight / {SATURATING_ACCESSES}) AS frequency, (
        ln(least(m.tasks_served + 1.0::float8, {SATURATING_USES}))
        + ln(least(m.reference_count + 1.0::float8, {SATURATING_USES}))
    ) / (2 * ln({SATURATING_USES}::float8)) AS dynamic
) uses
CROSS JOIN LATERAL (
    SELECT uses.dynamic, uses.frequency, accesses.accessed_at, round(1e12::float8 * (
        %(alpha)s::float8 * m.importance
        + %(beta)s::float8 * uses.dynamic
        + %(gamma)s::float8 * uses.frequency
    )) / 1e12::float8 AS value
) score
"""
JOIN_SCORE = JOIN_ACCESSES + JOIN_VALUE

DAYS_AHEAD = range(0, 181, 15)

_VALUE = f"""
SELECT score.value FROM (
    SELECT memories_memory.id, memories_memory.importance, memories_memory.tasks_served,
        memories_memory.reference_count
) m {JOIN_SCORE}
"""


class Score(NamedTuple):
    """A memory's value and the three parts that it is computed from."""

    value: float
    importance: float
    dynamic: float
    frequency: float

    def rounded(self) -> dict[str, float]:
        return {name: round(part, 4) for name, part in zip(self._fields, self, strict=True)}


def score_params(policy: Policy, now: datetime) -> dict[str, Any]:
    return {
        "alpha": policy.alpha,
        "beta": policy.beta,
        "gamma": policy.gamma,
        "decay": policy.decay_lambda / 86_400,
        "epoch": now.timestamp(),
    }


def scores(ids: Collection[UUID], policy: Policy, now: datetime) -> dict[UUID, Score]:
    if not ids:
        return {}
    rows = fetch(
        f"""SELECT m.id, score.value, m.importance, score.dynamic, score.frequency
        FROM memories_memory m {JOIN_SCORE}
        WHERE m.id = ANY(%(ids)b::uuid[])""",
        {**score_params(policy, now), "ids": list(ids)},
        prepare=len(ids) <= MAX_PREPARED_IDS,
    )
    return {memory_id: Score(*parts) for memory_id, *parts in rows}


def value_expression(policy: Policy, now: datetime) -> RawSQL:
    """Return the value as an expression for a query of `Memory`, so that lists can sort by it.

    RawSQL takes no named parameters, so they are formatted in. All of them are numbers.
    """
    numbers = {"tenant": current_tenant().pk, **score_params(policy, now)}
    return RawSQL(_VALUE % numbers, [], FloatField())


class Point(NamedTuple):
    at: datetime
    value: float
    confidence: float


def decay_curve(memory: Memory, policy: Policy, now: datetime) -> list[Point]:
    """Project the memory's value and confidence, assuming that nobody uses it again."""
    times = [now + timedelta(days) for days in DAYS_AHEAD]
    return [
        Point(at, score.value, memory.current_confidence(policy, at))
        for at in times
        for score in scores([memory.pk], policy, at).values()
    ]
