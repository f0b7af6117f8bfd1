"""Forecasts what a whole sweep will do, under the saved or another policy, quota or time."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.cache import cache
from django.utils import timezone

from memgov.core.jobs.due import again_if
from memgov.core.jobs.models import UNFINISHED
from memgov.memories.policy.models import Policy, allowance, current_policy, policy_of
from memgov.retention.models import Stage, Sweep
from memgov.retention.sweep.planner import Limits, Plan, current_arm, planned
from memgov.retention.sweep.schedule import audits_use, next_sweep_after
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

# A sweep starts a little after its hour, so a forecast includes what falls due until then.
SWEEP_DELAY = timedelta(minutes=5)

# A tenant of up to this many memories is planned afresh for each forecast.
SMALL_TENANT = 3000
# A larger one's plan is used again for this long, unless its usage has moved by this share.
PLAN_KEPT = timedelta(minutes=15)
MAX_DRIFT = 0.01


def preview(policy: Policy, *, limits: Limits | None = None, at: datetime | None = None) -> Plan:
    """Return what a sweep would do under this policy, which may be unsaved. It stores nothing.

    By default it runs now, under the tenant's quotas.
    """
    at, limits = at or timezone.now(), limits or Limits.of(current_tenant())
    with planned(limits, policy, at, audit_use=audits_use(policy, at)) as planner:
        return planner.summary()


def next_sweep_time(policy: Policy) -> datetime:
    """Return when the next sweep starts: now if one waits for a worker, else at the daily hour."""
    now = timezone.now()
    waiting = Sweep.objects.filter(dry_run=False, stage=Stage.PLAN, job__state__in=UNFINISHED)
    return now if waiting.exists() else next_sweep_after(policy, now)


def sweep_from(policy: Policy, due: datetime) -> datetime:
    """Return the first daily sweep that sees what falls due at this time."""
    return next_sweep_after(policy, max(timezone.now(), due - SWEEP_DELAY))


def preview_next(policy: Policy, limits: Limits | None = None) -> Plan:
    """Return what the next sweep would do under this policy and these quotas."""
    return preview(policy, limits=limits, at=next_sweep_time(policy) + SWEEP_DELAY)


def is_small(tenant: Tenant) -> bool:
    return tenant.memory_count + tenant.archived_count <= SMALL_TENANT


def has_room(tenant: Tenant, policy: Policy) -> bool:
    """Return whether neither quota can affect a sweep, so that no memory competes with another."""
    used = tenant.memory_count
    fits_archive = used + tenant.archived_count <= tenant.max_archived
    return fits_archive and used <= allowance(policy.target_at, tenant.max_memories)


def basis_of_forecasts() -> str:
    """Return a text that changes with the policy, the quotas, the experiment and each sweep."""
    tenant, arm = current_tenant(), current_arm()
    finished = Sweep.objects.filter(dry_run=False, stage=Stage.FINISHED).order_by("-created_at")
    last = finished.values_list("pk", flat=True).first()
    upcoming = next_sweep_after(current_policy(), timezone.now())
    parts = (tenant.policy_id, *Limits.of(tenant), arm and arm.id, last, upcoming.isoformat())
    return " ".join(map(str, parts))


class _Kept(NamedTuple):
    basis: str
    at: datetime
    plan: Plan


def _cache_key() -> str:
    return f"next-plan:{current_tenant().uid}"


def _kept_plan(basis: str, max_age: timedelta) -> Plan | None:
    kept: _Kept | None = cache.get(_cache_key())
    if not (kept and kept.basis == basis and timezone.now() - kept.at < max_age):
        return None
    used = kept.plan.usage_before
    return kept.plan if abs(current_tenant().memory_count - used) <= MAX_DRIFT * used else None


def needs_plan() -> bool:
    """Return whether one memory's forecast depends on the plan for the whole tenant."""
    return not has_room(current_tenant(), current_policy()) or current_arm() is not None


def is_slow_to_forecast() -> bool:
    """Return whether a forecast would first have to plan a large tenant's sweep."""
    if is_small(current_tenant()) or not needs_plan():
        return False
    return _kept_plan(basis_of_forecasts(), PLAN_KEPT) is None


def next_plan(max_age: timedelta = PLAN_KEPT) -> Plan:
    """Return what the next sweep will do. For a large tenant it can be `max_age` old."""
    tenant, policy = current_tenant(), current_policy()
    if is_small(tenant):
        return preview_next(policy)
    if plan := _kept_plan(basis := basis_of_forecasts(), max_age):
        return plan
    kept = _Kept(basis, timezone.now(), preview_next(policy))
    cache.set(_cache_key(), kept, PLAN_KEPT.total_seconds())
    return kept.plan


def refresh_next_plan(tenant: Tenant) -> datetime | None:
    """Plan a large, crowded tenant's next sweep, so that no page has to wait for that."""
    is_needed = not (is_small(tenant) or has_room(tenant, policy_of(tenant)))
    if is_needed:
        with tenant_scope(tenant):
            next_plan(PLAN_KEPT - timedelta(minutes=3))
    return again_if(is_needed)
