"""A second policy for a share of the subjects. `insights` runs the experiments that ask for one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from memgov.core.sql import fetch
from memgov.memories.guards import Assessment, assess
from memgov.memories.policy.models import SETTINGS, Policy
from memgov.retention.models import Experiment


@dataclass(frozen=True)
class Trial:
    id: UUID
    share: float
    changes: Mapping[str, Any]

    def policy(self, control: Policy) -> Policy:
        return Policy(**{**{name: getattr(control, name) for name in SETTINGS}, **self.changes})

    def covers(self, subject_column: str) -> str:
        """SQL. A subject keeps its side for the whole trial; what has no subject is never in it."""
        drawn = f"substring(sha256('\\x{self.id.hex}'::bytea || int8send({subject_column})) FOR 2)"
        return f"({drawn} < '\\x{round(self.share * 0xFFFF):04x}'::bytea) IS TRUE"


def trial_of(experiment: Experiment) -> Trial:
    return Trial(experiment.pk, experiment.share, experiment.changes)


def current_trial() -> Trial | None:
    experiment = Experiment.objects.filter(ended_at=None).first()
    return trial_of(experiment) if experiment else None


def assess_by_side(
    ids: Collection[UUID], policy: Policy, now: datetime
) -> tuple[dict[UUID, Assessment], dict[UUID, Policy]]:
    """Each memory's assessment under the policy of its subject's side, and that policy."""
    policies = dict.fromkeys(ids, policy)
    if not (trial := current_trial()):
        return assess(ids, policy, now), policies
    chosen = (
        f"SELECT id FROM memories_memory WHERE id = ANY(%(ids)s) AND {trial.covers('subject_id')}"
    )
    tried, other = {row[0] for row in fetch(chosen, {"ids": list(ids)})}, trial.policy(policy)
    assessed = assess(policies.keys() - tried, policy, now) | assess(tried, other, now)
    return assessed, policies | dict.fromkeys(tried, other)
