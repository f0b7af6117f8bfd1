"""Tunes weights and decay: searches on earlier history, checks on later, and only proposes."""

import math
from typing import Any
from uuid import UUID

import numpy as np
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, NotFoundError
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import start_job
from memgov.insights.models import Tuning
from memgov.insights.replay import (
    Basis,
    History,
    TooLittleHistoryError,
    kept_counts,
    moment,
    recorded_history,
    replay,
    unmet,
)
from memgov.insights.simulations import limits_of, with_changes
from memgov.memories.policy.models import current_policy
from memgov.retention.policies import change_policy
from tenants.actors import Actor
from tenants.scope import locked

TUNING_JOB = "tuning"
TUNED = ("alpha", "beta", "gamma", "decay_lambda")
WEIGHTS = [
    (0.2, 0.3, 0.5),
    (0.2, 0.7, 0.1),
    (0.3, 0.5, 0.2),
    (0.4, 0.1, 0.5),
    (0.4, 0.3, 0.3),
    (0.4, 0.55, 0.05),
    (0.6, 0.2, 0.2),
    (0.6, 0.35, 0.05),
    (0.8, 0.15, 0.05),
]
DECAYS = (0.002, 0.01, 0.03, 0.1)
MAX_SWEEPS = 16
EARLIER_SHARE = 0.6
# Settings must not win by keeping more.
STORAGE_MARGIN = 1.01
MAX_P_VALUE = 0.1

Settings = dict[str, float]


def start_tuning(*, actor: Actor) -> Tuning:
    """Start a tuning job, or return the one that is running."""
    with locked(actor.tenant) as tenant:
        tuning: Tuning | None = Tuning.objects.filter(job__state__in=UNFINISHED).first()
        if tuning:
            return tuning
        started: Tuning = Tuning.objects.create(
            job=start_job(tenant, TUNING_JOB),
            requested_by=actor.id,
            policy_version=current_policy().version,
            max_memories=tenant.max_memories,
        )
        record(actor, "tuning.started", tuning=str(started.pk))
        return started


def get_tuning(tuning_id: UUID) -> Tuning:
    found: Tuning | None = Tuning.objects.select_related("job").filter(pk=tuning_id).first()
    if found is None:
        raise NotFoundError(f"There is no tuning {tuning_id}.")
    return found


def adopt_tuning(*, actor: Actor, tuning_id: UUID) -> Tuning:
    """Apply a tuning's proposal, unless the policy has changed since it was checked."""
    with locked(actor.tenant):
        tuning = get_tuning(tuning_id)
        if tuning.proposal is None:
            raise ConflictError(_("This tuning has no proposal."), code="no_proposal")
        if tuning.adopted_version is None:
            policy = change_policy(
                actor=actor, changes=tuning.proposal, based_on=tuning.policy_version
            )
            tuning.adopted_version = policy.version
            tuning.save()
            record(actor, "tuning.adopted", tuning=str(tuning.pk), version=policy.version)
        return tuning


def _split(tuning: Tuning) -> None:
    with recorded_history(tuning.created_at, max_sweeps=MAX_SWEEPS) as history:
        split = history.needs["at"][int(len(history.needs) * EARLIER_SHARE)]
    tuning.split_at, tuning.basis = moment(split), history.basis
    # Weights have no effect until something must be removed, so treat a larger quota as just
    # filled.
    written = int((history.memories["created"] <= split).sum())
    tuning.max_memories = min(tuning.max_memories, written)


def _cost(
    tuning: Tuning, history: History, settings: Settings, after: float = -math.inf
) -> tuple[set[int], float]:
    """Return the memories that were needed after their removal, and the mean number kept."""
    gone_at = replay(history, with_changes(tuning.base, settings), limits_of(tuning.max_memories))
    missed = unmet(history.needs[history.needs["at"] > after], gone_at)
    kept = np.array(kept_counts(history, gone_at))[history.sweeps > after]
    return set(missed["place"].tolist()), round(float(kept.mean()), 1)


def _best(tuning: Tuning) -> Settings:
    """Return the best settings so far. The current policy was tried first, and wins a tie."""
    max_kept = tuning.tried[0]["kept"] * STORAGE_MARGIN
    fitting = (trial for trial in tuning.tried if trial["kept"] <= max_kept)
    return dict(min(fitting, key=lambda trial: trial["lost"])["settings"])


def _next_to_try(tuning: Tuning) -> Settings | None:
    """Return the next settings: weights at the current decay, then decays at the best weights."""
    base = tuning.base
    current = {name: getattr(base, name) for name in TUNED}
    wanted = [current, *(current | dict(zip(TUNED, each, strict=False)) for each in WEIGHTS)]
    if tuning.tried:
        wanted += [_best(tuning) | {"decay_lambda": decay} for decay in DECAYS]
    done = [trial["settings"] for trial in tuning.tried]
    return next((settings for settings in wanted if settings not in done), None)


def by_chance(saved: int, newly_lost: int) -> float:
    """Return the p-value of a one-sided sign test, by normal approximation.

    It includes a continuity correction.
    """
    if saved <= newly_lost:
        return 1.0
    return math.erfc((saved - newly_lost - 1) / math.sqrt(2 * (saved + newly_lost))) / 2


def _check(tuning: Tuning, history: History, split: float) -> dict[str, Any]:
    best = _best(tuning)
    lost, kept = _cost(tuning, history, {}, split)
    best_lost, best_kept = _cost(tuning, history, best, split)
    chance = by_chance(len(lost - best_lost), len(best_lost - lost))
    if chance <= MAX_P_VALUE and best_kept <= kept * STORAGE_MARGIN:
        tuning.proposal = best
    return {
        "enough_history": True,
        "needed": len(np.unique(history.needs["place"][history.needs["at"] > split])),
        "current": {"settings": tuning.tried[0]["settings"], "lost": len(lost), "kept": kept},
        "best": {"settings": best, "lost": len(best_lost), "kept": best_kept},
        "by_chance": round(chance, 4),
    }


def _advance(tuning: Tuning) -> None:
    if tuning.split_at is None:
        _split(tuning)
        return
    settings = _next_to_try(tuning)
    until = tuning.split_at if settings else tuning.created_at
    with recorded_history(until, max_sweeps=MAX_SWEEPS, basis=Basis(tuning.basis)) as history:
        if settings:
            lost, kept = _cost(tuning, history, settings)
            tuning.tried.append({"settings": settings, "lost": len(lost), "kept": kept})
        else:
            tuning.result = _check(tuning, history, tuning.split_at.timestamp())


def tuning_step(job: Job) -> bool:
    tuning = Tuning.objects.get(job=job)
    try:
        _advance(tuning)
    except TooLittleHistoryError as error:
        part = " Tuning counts only the earlier part, until `split_at`." if tuning.split_at else ""
        tuning.result = {**error.report, "message": f"{error.report['message']}{part}"}
    tuning.save()
    return tuning.result is not None
