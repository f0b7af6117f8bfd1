"""The value as lists sort by it, and as it will be if nobody uses a memory again."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import FloatField
from django.db.models.expressions import RawSQL

from memgov.memories.models import Memory
from memgov.memories.policy.models import Policy
from memgov.memories.value import JOIN_SCORE, score_params, scores
from tenants.scope import current_tenant

DAYS_AHEAD = range(0, 181, 15)

_VALUE = f"""
SELECT score.value FROM (
    SELECT memories_memory.id, memories_memory.importance, memories_memory.tasks_served,
        memories_memory.reference_count
) m {JOIN_SCORE}
"""


def value_expression(policy: Policy, now: datetime) -> RawSQL:
    """For a query of `Memory`. RawSQL takes no named parameters; these are all numbers."""
    numbers = {"tenant": current_tenant().pk, **score_params(policy, now)}
    return RawSQL(_VALUE % numbers, [], FloatField())


class Point(NamedTuple):
    at: datetime
    value: float
    confidence: float


def decay_curve(memory: Memory, policy: Policy, now: datetime) -> list[Point]:
    times = [now + timedelta(days) for days in DAYS_AHEAD]
    return [
        Point(at, score.value, memory.current_confidence(policy, at))
        for at in times
        for score in scores([memory.pk], policy, at).values()
    ]
