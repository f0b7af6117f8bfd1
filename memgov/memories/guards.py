"""Guards: the conditions that keep a sweep from changing a memory."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db import models
from django.utils.translation import gettext_lazy as _

from memgov.core.binary_sql import fetch
from memgov.memories.policy.models import Policy
from memgov.memories.value import JOIN_SCORE, Score, score_params

# What a rule other than the legal limit of age may delete. Superseded memories are kept as history.
DELETABLE_BY_RULE = "(m.importance_trusted IS TRUE AND m.reason <> 'superseded')"

SCORED_MEMORIES = f"""
memories_memory m LEFT JOIN memories_subject s ON s.id = m.subject_id {JOIN_SCORE}
WHERE m.tenant_id = %(tenant)s
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""


class Guard(models.TextChoices):
    """The guards, strongest first.

    The first three block all automatic moves; the rest allow demotion.
    """

    RESTRICTED = "restricted", _("Its subject is restricted")
    HELD = "held", _("Under a legal hold")
    PROTECTED = "protected", _("Protected")
    HIGH_VALUE = "high_value", _("Of high value")
    GRACE = "grace", _("Still in its days of grace")
    SPARED = "spared", _("Kept or restored recently")


# These guards override even the legal limit of age.
FREEZING = (Guard.RESTRICTED, Guard.HELD)

_CONDITIONS = {
    Guard.RESTRICTED: "m.restricted OR s.restricted",
    Guard.HELD: "m.held OR s.held",
    Guard.PROTECTED: "m.protected",
    Guard.HIGH_VALUE: "score.value >= %(keep_above)s",
    Guard.GRACE: "m.created_at > %(grace_from)s",
    Guard.SPARED: "m.spared_until > %(now)s",
}
STRONGEST_GUARD = "CASE {} END".format(
    " ".join(f"WHEN {condition} THEN '{guard}'" for guard, condition in _CONDITIONS.items())
)
_EACH_GUARD = ", ".join(
    f"CASE WHEN {test} THEN '{guard}' END" for guard, test in _CONDITIONS.items()
)


class Assessment(NamedTuple):
    """A memory's state, score and guards, as a sweep needs them."""

    state: str
    revision: int
    score: Score
    guards: list[str]
    accessed_at: datetime | None
    deletable_by_rule: bool

    def has(self, guards: Collection[Guard]) -> bool:
        return any(guard in guards for guard in self.guards)


def frozen(path: str = "") -> models.Q:
    """Return a filter for memories under a legal hold or a restriction.

    `path` is the lookup prefix that leads to the memory, such as "memory__".
    """
    flags = ("held", "restricted", "subject__held", "subject__restricted")
    return models.Q(*((f"{path}{flag}", True) for flag in flags), _connector=models.Q.OR)


def guard_params(policy: Policy, now: datetime) -> dict[str, Any]:
    return {
        **score_params(policy, now),
        "now": now,
        "keep_above": policy.keep_above,
        "grace_from": now - timedelta(policy.grace_days),
    }


def assess(ids: Collection[UUID], policy: Policy, now: datetime) -> dict[UUID, Assessment]:
    """Return the score and the guards of each memory that is not being erased."""
    rows = fetch(
        f"""SELECT m.id, m.state, m.revision, array_remove(ARRAY[{_EACH_GUARD}], NULL),
            score.accessed_at, {DELETABLE_BY_RULE},
            score.value, m.importance, score.dynamic, score.frequency
        FROM {SCORED_MEMORIES} AND m.id = ANY(%(ids)b::uuid[])""",
        {**guard_params(policy, now), "ids": list(ids)},
        prepare=False,
    )
    return {
        memory_id: Assessment(state, revision, Score(*parts), guards, accessed_at, deletable)
        for memory_id, state, revision, guards, accessed_at, deletable, *parts in rows
    }
