"""Forecasts the next 30 daily sweeps, by planning each on the result of the one before."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from uuid import UUID

from django.db.models import Max
from django.utils import timezone

from memgov.audit.models import Event
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.core.sql import execute, fetch
from memgov.memories.models import Memory, Reason, Recall
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.value import JOIN_ACCESSES, score_params
from memgov.retention.disposal import IS_IMPORTANT, due, purge_at
from memgov.retention.forecast.sweeps import SWEEP_DELAY, basis_of_forecasts, is_small, sweep_from
from memgov.retention.models import Backup, Outcome, Outlook, UpcomingChange
from memgov.retention.sweep.planner import Limits, Source, current_arm, planned
from memgov.retention.sweep.schedule import audits_use, latest_day, sweep_time
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

OUTLOOK_JOB = "outlook"
DAYS = 30
# A large tenant's outlook follows writes and searches this often at most.
REFRESH_AFTER = timedelta(minutes=15)
KEPT = timedelta(days=1)

_COPY = f"""
SELECT m.id, m.tenant_id, subject_id, task_id, revision, created_at, state, reason, ttl_class,
    state_changed_at, expires_at, expiry_given, spared_until, protected, held, restricted,
    importance, importance_trusted, tasks_served, reference_count, accessed_at, weight,
    %(epoch)s::float8 AS weighed_at
FROM memories_memory m {JOIN_ACCESSES}
WHERE m.tenant_id = %(tenant)s AND state <> 'deleted' AND {{condition}} ORDER BY m.id
"""
# With no new access, the sum of them all decays as each of them does.
_PROJECTED = Source(
    "projected",
    """CROSS JOIN LATERAL (
        SELECT m.accessed_at, CASE WHEN m.weight < 1e-200 THEN 0
            ELSE m.weight * exp(%(decay)s::float8 * (m.weighed_at - %(epoch)s::float8))
        END AS weight
    ) accesses""",
)
_APPLY = f"""
UPDATE projected m SET state = next, reason = plan.reason, state_changed_at = since
FROM plan WHERE plan.id = m.id AND (settle <> '' OR queue OR rule <> '')
RETURNING m.id, next, plan.reason, next <> plan.state, m.created_at, {IS_IMPORTANT}
"""

Changes = dict[tuple[date, str, str], list[UUID]]


def days_ahead(policy: Policy, now: datetime) -> list[date]:
    return [latest_day(policy, now) + timedelta(ahead) for ahead in range(1, DAYS + 1)]


def _copy_memories(policy: Policy, at: datetime) -> None:
    arm = current_arm()
    covered = arm.covers("subject_id") if arm else "false"
    control = _COPY.format(condition=f"NOT {covered}")
    execute(f"CREATE TEMPORARY TABLE projected AS {control}", score_params(policy, at))
    if arm:
        trial = _COPY.format(condition=covered)
        execute(f"INSERT INTO projected {trial}", score_params(arm.policy(policy), at))
    execute("ANALYZE projected (id, tenant_id, subject_id)")


def _sweep(policy: Policy, days: list[date], changes: Changes) -> Iterator[Backup]:
    """Add each day's changes to `changes`, and yield the unsaved backups of what is deleted."""
    _copy_memories(policy, sweep_time(policy, days[0]) + SWEEP_DELAY)
    limits = Limits.of(current_tenant())
    for day in days:
        at = sweep_time(policy, day)
        audit_use = audits_use(policy, at) if day == days[0] else day.day == 1
        with planned(limits, policy, at + SWEEP_DELAY, audit_use=audit_use, source=_PROJECTED):
            rows = fetch(_APPLY)
        for pk, state, reason, has_moved, created_at, important in rows:
            if has_moved and state in Outcome.values:
                changes[day, state, reason].append(pk)
            if state == Outcome.DELETED:
                memory = Memory(pk=pk, created_at=created_at, reason=reason)
                yield Backup(memory=memory, deleted_at=at, important=important)
    execute("DROP TABLE projected")


def forecast_changes() -> Changes:
    """Return the memories that each day's sweep will change, by day, outcome and reason."""
    policy, changes = current_policy(), defaultdict[tuple[date, str, str], list[UUID]](list)
    days = days_ahead(policy, timezone.now())
    stored = due(policy, sweep_time(policy, days[-1]) + SWEEP_DELAY).select_related("memory")
    needed = ("deleted_at", "important", "memory__created_at", "memory__reason")
    for backup in (*stored.only(*needed), *_sweep(policy, days, changes)):
        # A sweep never purges what it has deleted itself.
        purgeable = max(purge_at(backup, policy), backup.deleted_at + SWEEP_DELAY)
        if (day := latest_day(policy, sweep_from(policy, purgeable))) <= days[-1]:
            changes[day, Outcome.PURGED, backup.memory.reason or Reason.MANUAL].append(backup.pk)
    return changes


def _activity() -> str:
    """Return a text that changes with each change to a memory and each search."""
    changes = Event.objects.exclude(action__in=("content.viewed", "list.exported"))
    last = changes.order_by("-sequence").values_list("sequence", flat=True).first()
    return f"{last} {Recall.objects.aggregate(at=Max('at'))['at']}"


def _compute(outlook: Outlook) -> None:
    outlook.basis, outlook.activity = basis_of_forecasts(), _activity()
    outlook.computed_at = timezone.now()
    changes = forecast_changes()
    UpcomingChange.objects.all().delete()
    UpcomingChange.objects.bulk_create(
        UpcomingChange(day=day, outcome=outcome, reason=reason, count=len(ids), memories=ids)
        for (day, outcome, reason), ids in changes.items()
    )
    outlook.save()


def _is_due(outlook: Outlook, *, at_once: bool) -> bool:
    if outlook.computed_at is None or outlook.basis != basis_of_forecasts():
        return True
    is_old = outlook.computed_at < timezone.now() - REFRESH_AFTER
    return (at_once or is_old) and outlook.activity != _activity()


def current_outlook(*, refresh: bool = False) -> Outlook:
    """Return the outlook, updating a small tenant's at once and a large one's in a job."""
    tenant = current_tenant()
    outlook: Outlook = Outlook.objects.select_related("job").get_or_create()[0]
    if outlook.is_updating or not _is_due(outlook, at_once=refresh or is_small(tenant)):
        return outlook
    outlook = Outlook.objects.select_for_update().get()
    if is_small(tenant):
        _compute(outlook)
    elif not outlook.is_updating:
        outlook.job = start_job(tenant, OUTLOOK_JOB)
        outlook.save(update_fields=["job"])
    return outlook


def outlook_step(job: Job) -> bool:
    if outlook := Outlook.objects.filter(job=job).first():
        _compute(outlook)
    return True


def forget_old_outlook(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        if Outlook.objects.filter(computed_at__lt=timezone.now() - KEPT).delete()[0]:
            UpcomingChange.objects.all().delete()
