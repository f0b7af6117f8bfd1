"""Compares two policies on random shares of the subjects, with confidence intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.core.sql import fetch
from memgov.insights.health import IS_HIT, IS_REGRETTED
from memgov.insights.simulations import differences
from memgov.memories.policy.models import current_policy
from memgov.retention.models import Experiment, Sweep
from memgov.retention.policies import change_policy
from memgov.retention.sweep.planner import arm_of, current_arm
from tenants.actors import Actor
from tenants.scope import locked

# For 95% intervals. The subject is the unit, because one subject's searches are not independent.

Z = 1.96
MIN_SUBJECTS = 10

MIN_SHARE = 0.01
# The settings that only a sweep uses. The fields of a group are kept together, so that they stay
# consistent with each other if the tenant's policy changes meanwhile.
_GROUPS = (("alpha", "beta", "gamma"), ("trigger_at", "target_at"))
VARIABLE = (
    *(name for group in _GROUPS for name in group),
    *("decay_lambda", "observe_days", "grace_days", "keep_above", "max_per_subject"),
    *("auto_approve_below", "review_timeout_days", "disposal", "archive_below"),
)

_BY_SUBJECT = f"""
SELECT {{covered}}, coalesce(recalls, 0), coalesce(hits, 0), coalesce(regretted, 0),
    coalesce(memories, 0)
FROM memories_subject s
LEFT JOIN (
    SELECT subject_id AS id, count(*) AS recalls, count(*) FILTER (WHERE {IS_HIT}) AS hits,
        count(*) FILTER (WHERE {IS_REGRETTED}) AS regretted
    FROM memories_recall r WHERE tenant_id = %(tenant)s AND at >= %(since)s GROUP BY 1
) asked USING (id)
LEFT JOIN (
    SELECT subject_id AS id, count(*) AS memories FROM memories_memory
    WHERE tenant_id = %(tenant)s AND state NOT IN ('archived', 'deleted') GROUP BY 1
) held USING (id)
WHERE s.tenant_id = %(tenant)s AND erased_at IS NULL
"""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def _wilson(share: float, count: float) -> tuple[float, float]:
    centre = share + Z**2 / (2 * count)
    spread = Z * math.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2)
    return (centre - spread) / (1 + Z**2 / count), (centre + spread) / (1 + Z**2 / count)


def ratio(pairs: Sequence[tuple[int, int]], *, is_share: bool) -> Estimate | None:
    """Estimate the ratio of two counts summed over subjects, or return None if there are too few.

    A share's interval is at least as wide as Wilson's, so that an event that was never observed is
    not ruled out.
    """
    counted = [pair for pair in pairs if pair[1]]
    if (size := len(counted)) < MIN_SUBJECTS:
        return None
    numerators, denominators = np.array(counted, float).T
    value, total = float(numerators.sum() / denominators.sum()), float(denominators.sum())
    error = math.sqrt(size / (size - 1) * ((numerators - value * denominators) ** 2).sum()) / total
    # Student's t, to within 2% from ten subjects on.
    margin = (Z + (Z**3 + Z) / (4 * (size - 1))) * error
    if not is_share:
        return Estimate(value, max(0, value - margin), value + margin)
    low, high = _wilson(value, total)
    return Estimate(value, max(0, min(low, value - margin)), min(1, max(high, value + margin)))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Estimate the second minus the first, combining their intervals by Newcombe's method."""
    value = second.value - first.value
    return Estimate(
        value,
        value - math.hypot(second.value - second.low, first.high - first.value),
        value + math.hypot(second.high - second.value, first.value - first.low),
    )


def start_experiment(
    *, actor: Actor, changes: Mapping[str, Any], preset: str | None = None, share: float = 0.5
) -> Experiment:
    with locked(actor.tenant):
        if current_arm():
            raise ConflictError(_("An experiment is running. Stop it first."), code="busy")
        if not MIN_SHARE <= share <= 1 - MIN_SHARE:
            raise InvalidError.of("share", f"Each side needs {MIN_SHARE} of the subjects.")
        different = differences(changes, preset)
        if not different:
            raise InvalidError.of("policy", _("This is the same as the policy in force."))
        if fixed := different.keys() - set(VARIABLE):
            raise InvalidError.of(min(fixed), f"An experiment can vary {', '.join(VARIABLE)}.")
        for group in _GROUPS:
            if different.keys() & set(group):
                different = {name: getattr(current_policy(), name) for name in group} | different
        experiment: Experiment = Experiment.objects.create(
            requested_by=actor.id, changes=different, share=share
        )
        data: dict[str, Any] = {
            "experiment": str(experiment.pk),
            "changes": different,
            "share": share,
        }
        record(actor, "experiment.started", **data)
        return experiment


def get_experiment(experiment_id: UUID) -> Experiment:
    found: Experiment | None = Experiment.objects.filter(pk=experiment_id).first()
    if found is None:
        raise NotFoundError(f"There is no experiment {experiment_id}.")
    return found


def stop_experiment(*, actor: Actor, experiment_id: UUID, adopt: bool = False) -> Experiment:
    """Stop an experiment, and with `adopt` apply its changes to the policy. It is idempotent."""
    with locked(actor.tenant):
        experiment = get_experiment(experiment_id)
        if experiment.ended_at is None:
            experiment.results, experiment.ended_at = results_of(experiment), timezone.now()
            record(actor, "experiment.stopped", experiment=str(experiment.pk))
        if adopt and experiment.adopted_version is None:
            version = change_policy(actor=actor, changes=experiment.changes).version
            experiment.adopted_version = version
            record(actor, "experiment.adopted", experiment=str(experiment.pk), version=version)
        experiment.save()
        return experiment


def _serialize(estimate: Estimate | None) -> dict[str, float] | None:
    return {name: round(v, 4) for name, v in estimate._asdict().items()} if estimate else None


def _measure(rows: list[tuple[int, ...]]) -> dict[str, Estimate | None]:
    return {
        "hit_rate": ratio([(hits, recalls) for recalls, hits, _, _ in rows], is_share=True),
        "regret": ratio([(missed, recalls) for recalls, _, missed, _ in rows], is_share=True),
        "storage": ratio([(memories, 1) for *_, memories in rows], is_share=False),
    }


def results_of(experiment: Experiment) -> dict[str, Any]:
    if experiment.results is not None:
        return dict(experiment.results)
    sql = _BY_SUBJECT.format(covered=arm_of(experiment).covers("s.id"))
    rows = fetch(sql, {"since": experiment.created_at})
    arms = {
        name: [row[1:] for row in rows if row[0] == is_trial]
        for name, is_trial in (("control", False), ("trial", True))
    }
    control, trial = map(_measure, arms.values())
    results: dict[str, Any] = {
        "subjects": {name: len(arm) for name, arm in arms.items()},
        "recalls": {name: sum(row[0] for row in arm) for name, arm in arms.items()},
    }
    # Until a sweep has treated the arms differently, any gap between them is due to chance.
    swept = Sweep.objects.filter(dry_run=False, planned_at__gte=experiment.created_at).exists()
    for name, first in control.items():
        second = trial[name]
        gap = difference(first, second) if first and second else None
        results[name] = {
            "control": _serialize(first),
            "trial": _serialize(second),
            "difference": _serialize(gap),
            "clear": bool(swept and gap and (gap.low > 0 or gap.high < 0)),
        }
    return results
