"""The value of a memory, V = α·S + β·D + γ·F. It is computed as it is read and never stored."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from memgov.core.binary_sql import MAX_PREPARED_IDS, fetch
from memgov.memories.policy.models import Policy

ACCESSES_COUNTED = 100
SATURATING_ACCESSES = 30
SATURATING_USES = 100

# Follows `FROM memories_memory m`, and gives `score.value`, `.dynamic`, `.frequency` and
# `.accessed_at`. date_part is far quicker than extract, and exp() fails on underflow. The value is
# rounded so that 0.4 * 0.75 compares as the 0.3 that it is.
JOIN_SCORE = f"""
CROSS JOIN LATERAL (
    SELECT max(at) AS accessed_at, least(1, coalesce(sum(exp(
        least(0, greatest(-700, %(decay)s::float8 * (date_part('epoch', at) - %(epoch)s::float8)))
    )), 0) / {SATURATING_ACCESSES}) AS frequency
    FROM (
        SELECT at FROM memories_access a
        WHERE a.memory_id = m.id AND a.tenant_id = %(tenant)s AND NOT a.ignored
        ORDER BY at DESC LIMIT {ACCESSES_COUNTED}
    ) recent
) accesses
CROSS JOIN LATERAL (
    SELECT (
        ln(least(m.tasks_served + 1.0::float8, {SATURATING_USES}))
        + ln(least(m.reference_count + 1.0::float8, {SATURATING_USES}))
    ) / (2 * ln({SATURATING_USES}::float8)) AS dynamic
) uses
CROSS JOIN LATERAL (
    SELECT uses.dynamic, accesses.frequency, accesses.accessed_at, round(1e12::float8 * (
        %(alpha)s::float8 * m.importance
        + %(beta)s::float8 * uses.dynamic
        + %(gamma)s::float8 * accesses.frequency
    )) / 1e12::float8 AS value
) score
"""


class Score(NamedTuple):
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
