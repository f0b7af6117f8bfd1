"""Starts sweeps on request, daily, or when the quota is nearly full, and warns admins ahead."""

from datetime import UTC, date, datetime, time, timedelta
from uuid import UUID

from django.db.models import Max
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.jobs.models import UNFINISHED
from memgov.core.jobs.runner import start_job
from memgov.memories.policy.models import Policy, current_policy, policy_of, threshold
from memgov.notifications.notices.notify import notify, withdraw
from memgov.retention.models import Stage, Sweep, Trigger
from memgov.retention.sweep.planner import count_too_old
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, locked_tenant, tenant_scope

AGE_WARNING = timedelta(weeks=2)

SWEEP_JOB = "sweep"
HOUR = timedelta(hours=1)

# For each tenant, a day whose sweep this process has seen. It saves nearly all of beat's queries.
_started: dict[UUID, date] = {}


def sweep_time(policy: Policy, day: date) -> datetime:
    """Return the time of a day's sweep, which the policy gives in its own time zone.

    An hour that a clock change skips counts as the next; one that it repeats, as the first.
    """
    return datetime.combine(day, time(policy.sweep_hour), policy.zone).astimezone(UTC)


def latest_day(policy: Policy, now: datetime) -> date:
    """Return the latest day whose sweep time has passed."""
    today = now.astimezone(policy.zone).date()
    return today if sweep_time(policy, today) <= now else today - timedelta(days=1)


def next_sweep_after(policy: Policy, at: datetime) -> datetime:
    return sweep_time(policy, latest_day(policy, at) + timedelta(days=1))


def _month_of(policy: Policy, at: datetime) -> datetime:
    return datetime.combine(at.astimezone(policy.zone).date().replace(day=1), time(), policy.zone)


def audits_use(policy: Policy, now: datetime) -> bool:
    """Return whether this sweep checks for unused memories, as the first of each month does."""
    if policy.archive_unused_days is None:
        return False
    audits = Sweep.objects.filter(dry_run=False, audited_use=True, stage=Stage.FINISHED)
    return not audits.filter(planned_at__gte=_month_of(policy, now)).exists()


def local_today() -> date:
    return timezone.localdate(timezone=current_policy().zone)


def _age_horizon() -> datetime:
    # A day more, because the next warning comes with tomorrow's sweep.
    return timezone.now() + AGE_WARNING + timedelta(days=1)


def count_near_age_limit() -> int:
    return count_too_old(current_policy(), _age_horizon())


def warn_of_age(occasion: object) -> None:
    """Notify admins of memories that will soon reach the legal limit of age."""
    if count := count_near_age_limit():
        by = timezone.localdate(_age_horizon(), current_policy().zone) + timedelta(days=1)
        notify("max_age_ahead", occasion, count=count, by=by.isoformat())
    else:
        withdraw("max_age_ahead")


def _running_sweep() -> Sweep | None:
    real = Sweep.objects.filter(dry_run=False, job__state__in=UNFINISHED)
    return real.select_related("job").first()


def start_sweep(
    *, actor: Actor, dry_run: bool = False, trigger: str = Trigger.REQUEST, day: date | None = None
) -> Sweep:
    """Start a sweep, or return the one that is running. A dry run may overlap with others."""
    with locked(actor.tenant) as tenant:
        if not dry_run and (sweep := _running_sweep()):
            return sweep
        started = Sweep.objects.create(
            job=start_job(tenant, SWEEP_JOB),
            trigger=trigger,
            requested_by=actor.id,
            dry_run=dry_run,
            day=day,
        )
        if not dry_run:
            record(actor, "sweep.started", sweep=str(started.pk), trigger=trigger)
        return started


def _is_due(day: date) -> bool:
    last = Sweep.objects.aggregate(day=Max("day"))["day"]
    return last is None or last < day


def start_scheduled_sweep(tenant: Tenant) -> datetime:
    """Start the latest daily sweep if it has not run, which also makes up for an outage.

    Return when to look again.
    """
    policy, now = policy_of(tenant), timezone.now()
    day, next_time = latest_day(policy, now), next_sweep_after(policy, now)
    if _started.get(tenant.uid) == day or sweep_time(policy, day) + HOUR <= tenant.created_at:
        return next_time
    with tenant_scope(tenant):
        if not _is_due(day):
            _started[tenant.uid] = day
            return next_time
        with locked(tenant):
            if _is_due(day):
                actor = Actor.system(tenant, "schedule")
                start_sweep(actor=actor, trigger=Trigger.SCHEDULE, day=day)
    # Another sweep may have been in the way.
    return now


def check_quota_pressure(*, may_sweep: bool) -> None:
    """Warn when the quota is nearly full, and start an early sweep when that is urgent."""
    tenant, policy = locked_tenant(), current_policy()
    used, quota = tenant.memory_count, tenant.max_memories
    if used >= threshold(policy.trigger_at, quota):
        notify("quota_near", local_today(), memories=used, max_memories=quota)
    if may_sweep and policy.urgent_at is not None and used >= threshold(policy.urgent_at, quota):
        recent = Sweep.objects.filter(trigger=Trigger.URGENT, created_at__gt=timezone.now() - HOUR)
        if not recent.exists():
            start_sweep(actor=Actor.system(tenant, "quota"), trigger=Trigger.URGENT)
