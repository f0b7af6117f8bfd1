"""A sweep as a job: it plans, applies and purges in steps, and survives a crash between any two."""

from collections import Counter
from datetime import timedelta

from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.memories.models import Reason
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy, threshold
from memgov.notifications.notices.notify import notify, withdraw
from memgov.retention import backups
from memgov.retention.models import Backup, PlannedChange, Stage, Sweep
from memgov.retention.queue import open_items
from memgov.retention.sweep.alerts import local_today, warn_of_age
from memgov.retention.sweep.applying import CHUNK, apply_chunk
from memgov.retention.sweep.calendar import audits_use
from memgov.retention.sweep.planner import Plan, planned, save_changes
from tenants.actors import Actor
from tenants.scope import current_tenant, locked

# A sweep that resumes after an outage or a restore plans again.
PLAN_LIFETIME = timedelta(hours=1)


def preview(policy: Policy) -> Plan:
    """What a sweep would do now under this policy, which need not be saved. It stores nothing."""
    now = timezone.now()
    with planned(current_tenant(), policy, now, audit_use=audits_use(policy, now)) as plan:
        return plan


def _plan(sweep: Sweep) -> None:
    policy, now = current_policy(), timezone.now()
    # Only the latest plan of each kind is kept: the audit trail has what earlier sweeps did.
    earlier = Sweep.objects.filter(dry_run=sweep.dry_run, changes_planned__gt=0)
    unneeded = earlier.exclude(job__state__in=UNFINISHED) | earlier.filter(pk=sweep.pk)
    PlannedChange.objects.filter(sweep__in=unneeded.values("pk")).delete()

    sweep.audited_use = audits_use(policy, now)
    with planned(current_tenant(), policy, now, audit_use=sweep.audited_use) as plan:
        sweep.changes_planned, sweep.changes_applied = save_changes(sweep.pk), 0
    sweep.planned_at, sweep.policy_version = now, policy.version
    sweep.target, sweep.shortfall_reasons = plan.target, plan.shortfall_reasons
    sweep.value_spread = plan.value_spread
    if sweep.usage_before is None:
        sweep.usage_before = plan.usage_before
    if sweep.dry_run:
        sweep.counts, sweep.usage_after, sweep.stage = plan.counts, plan.usage_after, Stage.FINISHED
    else:
        done = dict.fromkeys(plan.counts, 0) | sweep.counts
        sweep.counts, sweep.stage = done | {"scored": plan.counts["scored"]}, Stage.APPLY


def _add(sweep: Sweep, done: Counter[str]) -> None:
    sweep.counts = {name: count + done[name] for name, count in sweep.counts.items()}


def _apply(actor: Actor, sweep: Sweep) -> None:
    is_stale = sweep.planned_at is None or sweep.planned_at < timezone.now() - PLAN_LIFETIME
    if is_stale or sweep.policy_version != current_policy().version:
        sweep.stage = Stage.PLAN
        return
    _add(sweep, apply_chunk(actor=actor, sweep=sweep))
    if sweep.changes_applied == sweep.changes_planned:
        sweep.stage = Stage.PURGE


def _purge(actor: Actor, sweep: Sweep) -> None:
    # As of the sweep's start, so that it never purges what it deleted itself.
    due = backups.due(current_policy(), sweep.created_at).exclude(sweep=sweep.pk)
    purged = backups.purge(actor=actor, backups=due, limit=CHUNK, sweep=sweep.pk)
    _add(sweep, Counter(purged=purged))
    if purged < CHUNK:
        sweep.stage, sweep.usage_after = Stage.FINISHED, current_tenant().memory_count
        report = {"counts": sweep.counts, "shortfall": sweep.shortfall}
        record(actor, "sweep.finished", sweep=str(sweep.pk), **report)
        _tell_of_deletions(sweep)
        _tell_of_conditions(sweep)


def _tell_of_deletions(sweep: Sweep) -> None:
    policy, deleted = current_policy(), Backup.objects.filter(sweep=sweep.pk)
    if count := deleted.filter(memory__reason=Reason.MAX_AGE).count():
        notify("deleted_by_age", sweep.pk, count=count, days=policy.max_age_days)
    restorable = deleted.exclude(memory__reason=Reason.MAX_AGE)
    if first := restorable.order_by("important", "memory__created_at").first():
        until = f"{backups.purge_at(first, policy).astimezone(policy.zone):%Y-%m-%d %H:%M %Z}"
        notify("deleted", sweep.pk, count=restorable.count(), until=until)
    if count := sweep.counts.get("archived"):
        notify("archived", sweep.pk, count=count)


def _tell_of_conditions(sweep: Sweep) -> None:
    tenant, today = current_tenant(), local_today()
    withdraw("sweep_failed")
    if sweep.shortfall:
        notify("shortfall", sweep.pk, shortfall=sweep.shortfall, target=sweep.target)
    else:
        withdraw("shortfall")
    if waiting := open_items().count():
        notify("reviews_waiting", f"{today}/{waiting}", count=waiting)
    else:
        withdraw("reviews_waiting")
    if tenant.memory_count < threshold(current_policy().trigger_at, tenant.max_memories):
        withdraw("quota_near")
    warn_of_age(occasion=today)


def sweep_step(job: Job) -> bool:
    sweep, actor = Sweep.objects.get(job=job), Actor.system(job.tenant, "sweep")
    if sweep.stage == Stage.PLAN:
        _plan(sweep)
    else:
        with locked(job.tenant):
            (_apply if sweep.stage == Stage.APPLY else _purge)(actor, sweep)
    sweep.save()
    return bool(sweep.stage == Stage.FINISHED)


def sweep_failed(job: Job) -> None:
    sweep = Sweep.objects.get(job=job)
    with locked(job.tenant):
        actor = Actor.system(job.tenant, "sweep")
        record(actor, "sweep.failed", sweep=str(sweep.pk), error=job.error, counts=sweep.counts)
        if not sweep.dry_run:
            notify("sweep_failed", sweep.pk, error=job.error)
            _tell_of_deletions(sweep)
