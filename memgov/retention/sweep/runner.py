"""Runs a sweep as a job: it plans, applies the plan in chunks, and purges.

The job can resume after a crash between any two steps. Each change is checked again under the lock
before it is applied.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.knowledge.unread import read_before_sweep
from memgov.memories.guards import FREEZING, Assessment
from memgov.memories.models import Reason, State
from memgov.memories.policy.models import Policy, current_policy, threshold
from memgov.memories.transitions import move
from memgov.memories.value import Score
from memgov.notifications.notices.notify import notify, withdraw
from memgov.retention import disposal
from memgov.retention.disposal import dispose
from memgov.retention.models import Backup, PlannedChange, Rule, Stage, Sweep
from memgov.retention.review import enqueue, open_items
from memgov.retention.sweep.planner import Limits, assess_by_arm, planned, save_changes
from memgov.retention.sweep.schedule import audits_use, local_today, warn_of_age
from tenants.actors import Actor
from tenants.scope import current_tenant, locked, locked_tenant

CHUNK = 1000

Key = TypeVar("Key", bound=Hashable)

# A sweep that resumes after an outage or a restore plans again.
PLAN_LIFETIME = timedelta(hours=1)


class Change(NamedTuple):
    """The columns of a `PlannedChange` that say what to do."""

    memory_id: UUID
    revision: int
    settle: str
    settle_reason: str
    queue: bool
    dispose: str
    reason: str
    rule: str


def _recheck(change: Change, now: Assessment | None, policy: Policy) -> Change | None:
    """Return as much of the change as the memory's current state allows."""
    if now is None or now.state == State.DELETED or now.has(FREEZING):
        return None
    if change.rule == Rule.MAX_AGE:
        return change
    if now.revision != change.revision:
        return None
    if now.guards:
        return change._replace(queue=False, dispose="")
    if change.dispose == State.DELETED and not now.deletable_by_rule:
        return change._replace(dispose="")
    limits = {
        Rule.AUTO_APPROVE: policy.auto_approve_below,
        Rule.ARCHIVE_BELOW: policy.archive_below,
    }
    if change.rule in limits and now.score.value >= limits[Rule(change.rule)]:
        return change._replace(dispose="")
    return change


def _within_archive(changes: Iterable[Change], assessed: Mapping[UUID, Assessment]) -> list[Change]:
    """Return the changes, deletions first, without the archiving that does not fit."""
    changes = sorted(changes, key=lambda change: change.dispose != State.DELETED)
    freed = sum(assessed[change.memory_id].state == State.ARCHIVED for change in changes)
    tenant, fitting = locked_tenant(), []
    capacity = tenant.max_archived - tenant.archived_count + freed
    for change in changes:
        capacity -= change.dispose == State.ARCHIVED
        full = capacity < 0 and change.dispose == State.ARCHIVED
        fitting.append(change._replace(dispose="") if full else change)
    return fitting


def _grouped(
    changes: Iterable[Change], assessed: Mapping[UUID, Assessment], key: Callable[[Change], Key]
) -> Iterable[tuple[Key, dict[UUID, Score]]]:
    groups: dict[Key, dict[UUID, Score]] = defaultdict(dict)
    for change in changes:
        groups[key(change)][change.memory_id] = assessed[change.memory_id].score
    return groups.items()


def apply_chunk(*, actor: Actor, sweep: Sweep) -> Counter[str]:
    """Apply the next chunk of the sweep's plan, and count what was done."""
    planned = PlannedChange.objects.filter(
        sweep=sweep, position__range=(sweep.changes_applied + 1, sweep.changes_applied + CHUNK)
    )
    wanted = [Change(*row) for row in planned.values_list(*Change._fields)]
    ids = [change.memory_id for change in wanted]
    assessed, policies = assess_by_arm(ids, current_policy(), timezone.now())
    checked = (_recheck(c, assessed.get(c.memory_id), policies[c.memory_id]) for c in wanted)
    changes = _within_archive(filter(None, checked), assessed)
    origin: dict[str, Any] = {"sweep": str(sweep.pk), "policy_version": sweep.policy_version}

    first_moves = [change for change in changes if change.settle]
    for (state, reason), group in _grouped(
        first_moves, assessed, lambda c: (c.settle, c.settle_reason)
    ):
        move(actor=actor, ids=group, to=State(state), reason=reason, **origin)

    # What a rule approves as it is queued leaves in one move, below.
    queueing = [change for change in changes if change.queue and not change.dispose]
    for reason, group in _grouped(queueing, assessed, lambda c: c.reason):
        enqueue(actor=actor, scored=group, reason=reason, **origin)

    leaving = [change for change in changes if change.dispose]
    for (state, reason, rule), group in _grouped(
        leaving, assessed, lambda c: (c.dispose, c.reason, c.rule)
    ):
        approver = Rule(rule).approver
        dispose(
            actor=actor,
            scored=group,
            to=State(state),
            reason=reason,
            approved_by=approver,
            sweep=sweep.pk,
        )

    sweep.changes_applied = min(sweep.changes_planned, sweep.changes_applied + CHUNK)
    done = Counter(change.dispose for change in leaving)
    done["queued"] = sum(change.queue for change in changes)
    done["demoted"] = sum(assessed[c.memory_id].state == State.ACTIVE for c in first_moves)
    return done


def _plan(sweep: Sweep) -> None:
    policy, now = current_policy(), timezone.now()
    # Only the latest plan of each kind is kept: the audit trail has what earlier sweeps did.
    earlier = Sweep.objects.filter(dry_run=sweep.dry_run, changes_planned__gt=0)
    unneeded = earlier.exclude(job__state__in=UNFINISHED) | earlier.filter(pk=sweep.pk)
    PlannedChange.objects.filter(sweep__in=unneeded.values("pk")).delete()

    sweep.audited_use = audits_use(policy, now)
    with planned(Limits.of(current_tenant()), policy, now, audit_use=sweep.audited_use) as planner:
        plan = planner.summary()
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


def _add_counts(sweep: Sweep, done: Counter[str]) -> None:
    sweep.counts = {name: count + done[name] for name, count in sweep.counts.items()}


def _apply(actor: Actor, sweep: Sweep) -> None:
    is_stale = sweep.planned_at is None or sweep.planned_at < timezone.now() - PLAN_LIFETIME
    if is_stale or sweep.policy_version != current_policy().version:
        sweep.stage = Stage.PLAN
        return
    _add_counts(sweep, apply_chunk(actor=actor, sweep=sweep))
    if sweep.changes_applied == sweep.changes_planned:
        sweep.stage = Stage.PURGE


def _purge(actor: Actor, sweep: Sweep) -> None:
    # As of the sweep's start, so that it never purges what it deleted itself.
    due = disposal.due(current_policy(), sweep.created_at).exclude(sweep=sweep.pk)
    purged = disposal.purge(actor=actor, backups=due, limit=CHUNK, sweep=sweep.pk)
    _add_counts(sweep, Counter(purged=purged))
    if purged < CHUNK:
        sweep.stage, sweep.usage_after = Stage.FINISHED, current_tenant().memory_count
        report = {"counts": sweep.counts, "shortfall": sweep.shortfall}
        record(actor, "sweep.finished", sweep=str(sweep.pk), **report)
        _notify_deletions(sweep)
        _update_notices(sweep)


def _notify_deletions(sweep: Sweep) -> None:
    policy, deleted = current_policy(), Backup.objects.filter(sweep=sweep.pk)
    if count := deleted.filter(memory__reason=Reason.MAX_AGE).count():
        notify("deleted_by_age", sweep.pk, count=count, days=policy.max_age_days)
    restorable = deleted.exclude(memory__reason=Reason.MAX_AGE)
    if first := restorable.order_by("important", "memory__created_at").first():
        until = f"{disposal.purge_at(first, policy).astimezone(policy.zone):%Y-%m-%d %H:%M %Z}"
        notify("deleted", sweep.pk, count=restorable.count(), until=until)
    if count := sweep.counts.get("archived"):
        notify("archived", sweep.pk, count=count)


def _update_notices(sweep: Sweep) -> None:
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
        if read_before_sweep():
            return False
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
            _notify_deletions(sweep)
