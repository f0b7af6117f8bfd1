"""When a sweep starts: on request, each day, and early when the quota is nearly full."""

from datetime import date, timedelta
from uuid import UUID

from django.db.models import Max
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.jobs.models import UNFINISHED
from memgov.core.jobs.runner import start_job
from memgov.memories.policy.current import current_policy, policy_of
from memgov.memories.policy.models import threshold
from memgov.notifications.notices.notify import notify
from memgov.retention.models import Sweep, Trigger
from memgov.retention.sweep.alerts import local_today
from memgov.retention.sweep.calendar import latest_day, sweep_time
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, locked_tenant, tenant_scope

SWEEP_JOB = "sweep"
HOUR = timedelta(hours=1)

# For each tenant, a day whose sweep this process has seen. It saves nearly all of beat's queries.
_started: dict[UUID, date] = {}


def _under_way() -> Sweep | None:
    real = Sweep.objects.filter(dry_run=False, job__state__in=UNFINISHED)
    return real.select_related("job").first()


def start_sweep(
    *, actor: Actor, dry_run: bool = False, trigger: str = Trigger.REQUEST, day: date | None = None
) -> Sweep:
    """Two never overlap: while one is under way, that one is the answer. A dry run may overlap."""
    with locked(actor.tenant) as tenant:
        if not dry_run and (sweep := _under_way()):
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


def _is_owed(day: date) -> bool:
    last = Sweep.objects.aggregate(day=Max("day"))["day"]
    return last is None or last < day


def start_scheduled_sweep(tenant: Tenant) -> None:
    """Start the latest daily sweep if it has not run, which also makes up for an outage."""
    policy = policy_of(tenant)
    day = latest_day(policy, timezone.now())
    if _started.get(tenant.uid) == day or sweep_time(policy, day) + HOUR <= tenant.created_at:
        return
    with tenant_scope(tenant):
        if not _is_owed(day):
            _started[tenant.uid] = day
            return
        with locked(tenant):
            if _is_owed(day):
                actor = Actor.system(tenant, "schedule")
                start_sweep(actor=actor, trigger=Trigger.SCHEDULE, day=day)


def watch_quota(*, may_sweep: bool) -> None:
    """After usage has grown: warn when the quota is near, and sweep early when it is urgent."""
    tenant, policy = locked_tenant(), current_policy()
    used, quota = tenant.memory_count, tenant.max_memories
    if used >= threshold(policy.trigger_at, quota):
        notify("quota_near", local_today(), memories=used, max_memories=quota)
    if may_sweep and policy.urgent_at is not None and used >= threshold(policy.urgent_at, quota):
        recent = Sweep.objects.filter(trigger=Trigger.URGENT, created_at__gt=timezone.now() - HOUR)
        if not recent.exists():
            start_sweep(actor=Actor.system(tenant, "quota"), trigger=Trigger.URGENT)
