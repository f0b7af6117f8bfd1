"""Shows what a candidate policy would do and would have done. It changes no memory."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, NotFoundError
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import start_job
from memgov.insights.models import Simulation
from memgov.insights.replay import compare
from memgov.memories.policy.models import Policy, current_policy
from memgov.retention.forecast.sweeps import preview
from memgov.retention.policies import candidate_policy, settings_of
from memgov.retention.sweep.planner import Limits
from tenants.actors import Actor
from tenants.scope import current_tenant, locked

SIMULATION_JOB = "simulation"
MAX_RUNNING = 10


def differences(changes: Mapping[str, Any], preset: str | None) -> dict[str, Any]:
    """Return the settings that differ from the current policy. Raise if they are invalid."""
    wanted, current = settings_of(candidate_policy(changes, preset)), current_policy()
    return {name: value for name, value in wanted.items() if value != getattr(current, name)}


def with_changes(policy: Policy, changes: Mapping[str, Any]) -> Policy:
    return Policy(**{**settings_of(policy), **changes})


def limits_of(max_memories: int) -> Limits:
    return Limits(max_memories, current_tenant().max_archived)


def start_simulation(
    *,
    actor: Actor,
    changes: Mapping[str, Any],
    preset: str | None = None,
    max_memories: int | None = None,
) -> Simulation:
    """Start a simulation job. `max_memories` sets the quota of the replay, but not of the plan."""
    with locked(actor.tenant) as tenant:
        if Simulation.objects.filter(job__state__in=UNFINISHED).count() >= MAX_RUNNING:
            raise ConflictError(
                f"{MAX_RUNNING} simulations are under way. Wait for one to end.", code="busy"
            )
        simulation: Simulation = Simulation.objects.create(
            changes=differences(changes, preset),
            job=start_job(tenant, SIMULATION_JOB),
            requested_by=actor.id,
            policy_version=current_policy().version,
            max_memories=max_memories or tenant.max_memories,
        )
        record(actor, "simulation.started", simulation=str(simulation.pk))
        return simulation


def get_simulation(simulation_id: UUID) -> Simulation:
    found: Simulation | None = (
        Simulation.objects.select_related("job").filter(pk=simulation_id).first()
    )
    if found is None:
        raise NotFoundError(f"There is no simulation {simulation_id}.")
    return found


def simulation_step(job: Job) -> bool:
    simulation = Simulation.objects.get(job=job)
    base = simulation.base
    candidate = with_changes(base, simulation.changes)
    if simulation.plan is None:
        plan = preview(candidate)
        simulation.plan = {
            "counts": plan.counts,
            "usage_before": plan.usage_before,
            "usage_after": plan.usage_after,
            "target": plan.target,
            "shortfall": 0 if plan.target is None else max(0, plan.usage_after - plan.target),
            "shortfall_reasons": plan.shortfall_reasons,
        }
    else:
        limits = limits_of(simulation.max_memories)
        simulation.replay = compare(candidate, base, limits, simulation.created_at)
    simulation.save()
    return simulation.replay is not None
