"""Picks the memories that a sweep demotes, queues or deletes.

The rules run in PostgreSQL, so a worker's memory use does not grow with the tenant. Every memory is
scored once into a temporary table. Each rule is then one statement that sets `next`, the state that
a memory will get. Planning changes no memory and takes no lock, so a dry run, a preview, a replay
and a real sweep all share it.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from memgov.core.sql import execute, fetch
from memgov.memories.guards import (
    DELETABLE_BY_RULE,
    SCORED_MEMORIES,
    STRONGEST_GUARD,
    Assessment,
    assess,
    guard_params,
)
from memgov.memories.policy.models import SETTINGS, Disposal, Policy, allowance, threshold
from memgov.retention import disposal
from memgov.retention.models import Experiment, Rule
from tenants.models import Tenant

SPREAD_BUCKETS = 20

_COUNTED = "next IN ('active', 'demoted', 'queued', 'quarantined')"
_MOVABLE = "next IN ('active', 'demoted') AND guard IS NULL"
_WAITING = "next = 'queued' AND guard IS NULL"
_NOT_FROZEN = "coalesce(guard, '') NOT IN ('restricted', 'held')"
_LOWEST_FIRST = "value, queued_at IS NULL, next <> 'demoted', created_at, id"
# A memory that lost a conflict must never look like a current one again.
_UNLESS_SUPERSEDED = "CASE WHEN reason = 'superseded' THEN reason ELSE {} END"

_CREATE = "CREATE TEMPORARY TABLE plan ON COMMIT DROP AS"
_SCORE = f"""
SELECT m.id, m.subject_id, m.revision, m.created_at, m.state, m.state_changed_at AS since,
    score.value, m.importance, score.dynamic, score.frequency, score.accessed_at,
    {STRONGEST_GUARD} AS guard, {DELETABLE_BY_RULE} AS deletable,
    m.expires_at > %(now)s AS unexpired,
    CASE WHEN m.state = 'queued' AND m.reason = 'quota' THEN m.state_changed_at END AS queued_at,
    -- An ephemeral memory leaves with its conversation instead.
    m.expires_at <= %(now)s AND (m.expiry_given OR m.ttl_class <> 'ephemeral') AS expired,
    CASE WHEN m.ttl_class = 'task' THEN m.task_id END AS task_id,
    m.state::text AS next, m.reason::text, ''::text AS settle, ''::text AS settle_reason,
    false AS queue, ''::text AS rule
FROM {SCORED_MEMORIES} AND m.state <> 'deleted'
-- In the order of the accesses' index, each memory's are next to the last one's.
ORDER BY m.id
"""

_ENFORCE_AGE = f"""
UPDATE plan SET next = 'deleted', reason = 'max_age', rule = 'max_age'
WHERE created_at < %(before)s AND {_NOT_FROZEN}
"""

# Each sweep decides again what the quota needs. An expiry can move when the policy changes.
_RELEASE_LAPSED = f"""
UPDATE plan SET next = 'active', settle = 'active', since = %(now)s, reason = ''
WHERE next IN ('demoted', 'queued') AND {_NOT_FROZEN}
  AND (reason IN ('quota', 'ignored') AND next = 'queued' OR reason = 'expired' AND unexpired)
"""
# A memory that is chosen again keeps its queue item, with its reviewer and its waiting time.
_KEEP_QUEUED = """
UPDATE plan SET settle = '', settle_reason = '', queue = false, since = queued_at
WHERE queued_at IS NOT NULL AND next = 'queued'
"""

_RELEASE_GUARDED = f"""
UPDATE plan SET since = %(now)s, settle_reason = reason, (next, settle) = (
    SELECT state, state FROM (
        SELECT CASE WHEN guard = 'protected' THEN 'active' ELSE 'demoted' END
    ) released (state)
)
WHERE next = 'queued' AND guard IS NOT NULL AND {_NOT_FROZEN}
"""

_DEMOTE_EXPIRED = f"""
UPDATE plan SET next = 'demoted', settle = 'demoted', since = %(now)s, (reason, settle_reason) = (
    SELECT reason, reason FROM (
        SELECT CASE WHEN EXISTS (
            SELECT FROM memories_task WHERE id = task_id AND completed_at IS NOT NULL
        ) THEN 'task_completed' ELSE 'expired' END
    ) demoted (reason)
)
WHERE next = 'active' AND expired AND {_NOT_FROZEN} AND guard IS DISTINCT FROM 'protected'
"""

_QUEUE = "UPDATE plan SET next = 'queued', queue = true, since = %(now)s"
# Being ignored does not lead to the queue: a memory that covers many topics is often returned, and
# often ignored.
_QUEUE_OBSERVED = f"""
{_QUEUE} WHERE next = 'demoted' AND guard IS NULL AND reason <> 'ignored'
  AND greatest(since, accessed_at) <= %(before)s
"""
_QUEUE_FOR_QUOTA = f"{_QUEUE}, reason = {_UNLESS_SUPERSEDED.format(repr('quota'))}"

_RELIEVE_SUBJECTS = f"""
{_QUEUE_FOR_QUOTA} WHERE ctid = ANY(ARRAY(
    SELECT row FROM (
        SELECT plan.ctid AS row, excess,
            row_number() OVER (PARTITION BY subject_id ORDER BY {_LOWEST_FIRST}) AS place
        FROM plan JOIN (
            SELECT subject_id, count(*) FILTER (WHERE next <> 'queued') - %(target)s AS excess,
                count(*) >= %(trigger)s AS is_full
            FROM plan WHERE {_COUNTED} GROUP BY subject_id HAVING count(*) > %(target)s
        ) crowded USING (subject_id)
        WHERE {_MOVABLE} AND (is_full OR queued_at IS NOT NULL)
    ) ranked WHERE place <= excess
))
"""

_SAVE = """
INSERT INTO retention_plannedchange (
    tenant_id, sweep_id, position, memory_id, revision, value, importance, dynamic, frequency,
    settle, settle_reason, queue, dispose, reason, rule
)
SELECT %(tenant)s, %(sweep)s, row_number() OVER (ORDER BY id), id, revision,
    value, importance, dynamic, frequency,
    settle, settle_reason, queue, CASE WHEN rule = '' THEN '' ELSE next END, reason, rule
FROM plan WHERE settle <> '' OR queue OR rule <> ''
"""

_SUMMARY = f"""
SELECT least(floor(value * {SPREAD_BUCKETS})::int, {SPREAD_BUCKETS - 1}), next, guard,
    settle = 'demoted' AND state = 'active', queue, rule <> '', count(*)
FROM plan GROUP BY 1, 2, 3, 4, 5, 6
"""

_ARM_SIZES = """
SELECT count(*) FILTER (WHERE state <> 'archived'),
    count(*) FILTER (WHERE state <> 'archived' AND {covered}),
    count(*) FILTER (WHERE state = 'archived' AND {covered})
FROM memories_memory m WHERE tenant_id = %(tenant)s AND state <> 'deleted'
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
_ONE_ARM = "WITH memories_memory AS (SELECT * FROM memories_memory WHERE {condition})"


@dataclass(frozen=True)
class ExperimentArm:
    """The second policy of an experiment, and the share of the subjects that gets it."""

    id: UUID
    share: float
    changes: Mapping[str, Any]

    def policy(self, control: Policy) -> Policy:
        return Policy(**{**{name: getattr(control, name) for name in SETTINGS}, **self.changes})

    def covers(self, subject_column: str) -> str:
        """Return an SQL condition that selects the subjects in this arm.

        A subject stays in one arm for the whole experiment. Memories without a subject are never in
        this one.
        """
        hashed = f"substring(sha256('\\x{self.id.hex}'::bytea || int8send({subject_column})) FOR 2)"
        return f"({hashed} < '\\x{round(self.share * 0xFFFF):04x}'::bytea) IS TRUE"


def arm_of(experiment: Experiment) -> ExperimentArm:
    return ExperimentArm(experiment.pk, experiment.share, experiment.changes)


def current_arm() -> ExperimentArm | None:
    experiment = Experiment.objects.filter(ended_at=None).first()
    return arm_of(experiment) if experiment else None


def assess_by_arm(
    ids: Collection[UUID], policy: Policy, now: datetime
) -> tuple[dict[UUID, Assessment], dict[UUID, Policy]]:
    """Return each memory's assessment under the policy of its subject's arm, and that policy."""
    policies = dict.fromkeys(ids, policy)
    if not (arm := current_arm()):
        return assess(ids, policy, now), policies
    chosen = (
        f"SELECT id FROM memories_memory WHERE id = ANY(%(ids)s) AND {arm.covers('subject_id')}"
    )
    in_arm, other = {row[0] for row in fetch(chosen, {"ids": list(ids)})}, arm.policy(policy)
    assessed = assess(policies.keys() - in_arm, policy, now) | assess(in_arm, other, now)
    return assessed, policies | dict.fromkeys(in_arm, other)


def _update_lowest(update: str, condition: str, limit: int, params: dict[str, Any]) -> int:
    lowest = f"SELECT ctid FROM plan WHERE {condition} ORDER BY {_LOWEST_FIRST} LIMIT {limit:d}"
    return execute(f"{update} WHERE ctid = ANY(ARRAY({lowest}))", params) if limit > 0 else 0


def _count(condition: str) -> int:
    return int(fetch(f"SELECT count(*) FROM plan WHERE {condition}")[0][0])


@dataclass(frozen=True)
class Plan:
    """The totals of a sweep's plan."""

    counts: dict[str, int]
    usage_before: int
    usage_after: int
    # Set when the quota has to be relieved.
    target: int | None
    # How many of the memories that stay are held back by each cause, if the target is missed.
    shortfall_reasons: dict[str, int]
    value_spread: list[int]


class Limits(NamedTuple):
    max_memories: int
    max_archived: int


class Planner:
    """Applies the sweep's rules to the temporary table `plan`."""

    def __init__(self, limits: Limits, policy: Policy, now: datetime) -> None:
        self.limits, self.policy, self.now = limits, policy, now
        self.target: int | None = None
        self.archive_is_full = False

    def before(self, days: int) -> dict[str, Any]:
        return {"now": self.now, "before": self.now - timedelta(days)}

    def decay(self) -> None:
        if self.policy.max_age_days is not None:
            execute(_ENFORCE_AGE, self.before(self.policy.max_age_days))
        execute(_RELEASE_LAPSED, {"now": self.now})
        execute(_RELEASE_GUARDED, {"now": self.now})
        execute(_DEMOTE_EXPIRED, {"now": self.now})
        execute(_QUEUE_OBSERVED, self.before(self.policy.observe_days))

    def relieve_quota(self) -> None:
        policy, quota = self.policy, self.limits.max_memories
        if policy.max_per_subject is not None:
            thresholds = {
                "trigger": threshold(policy.trigger_at, policy.max_per_subject),
                "target": allowance(policy.target_at, policy.max_per_subject),
            }
            execute(_RELIEVE_SUBJECTS, {"now": self.now, **thresholds})
        target = allowance(policy.target_at, quota)
        if (used := _count(_COUNTED)) > target:
            is_full = used >= threshold(policy.trigger_at, quota)
            self.target = target if is_full else None
            # Below the trigger nothing new is queued, but the target is still to be reached.
            candidates = _MOVABLE if is_full else f"{_MOVABLE} AND queued_at IS NOT NULL"
            excess = _count(f"{_COUNTED} AND next <> 'queued'") - target
            _update_lowest(_QUEUE_FOR_QUOTA, candidates, excess, {"now": self.now})
        execute(_KEEP_QUEUED)

    def archive(self, rule: Rule, condition: str, reason: str = "", **params: Any) -> None:
        capacity = self.limits.max_archived - _count("next = 'archived'")
        renamed = f", reason = {_UNLESS_SUPERSEDED.format(repr(reason))}" if reason else ""
        update = f"UPDATE plan SET next = 'archived', rule = '{rule}' {renamed}"
        self.archive_is_full = _update_lowest(update, condition, capacity, params) >= capacity

    def approve(self, rule: Rule, condition: str, **params: Any) -> None:
        condition = f"{_WAITING} AND {condition}"
        if self.policy.disposal == Disposal.ARCHIVE:
            self.archive(rule, condition, **params)
        else:
            delete = f"UPDATE plan SET next = 'deleted', rule = '{rule}'"
            execute(f"{delete} WHERE {condition} AND deletable", params)

    def review_by_rule(self) -> None:
        policy = self.policy
        self.archive(Rule.SUPERSEDED, f"{_WAITING} AND reason = 'superseded'")
        self.approve(Rule.AUTO_APPROVE, "value < %(below)s", below=policy.auto_approve_below)
        if policy.review_timeout_days is not None:
            overdue = self.before(policy.review_timeout_days)
            self.approve(Rule.REVIEW_TIMEOUT, "since <= %(before)s", **overdue)
        urgent = policy.urgent_at
        if urgent is not None and _count(_COUNTED) >= threshold(urgent, self.limits.max_memories):
            self.archive(Rule.URGENT, _WAITING)

    def archive_low_and_unused(self, audit_use: bool) -> None:
        policy = self.policy
        if policy.archive_below > 0:
            low = f"{_MOVABLE} AND value < %(below)s"
            self.archive(Rule.ARCHIVE_BELOW, low, "low_value", below=policy.archive_below)
        if audit_use and policy.archive_unused_days is not None:
            unused = f"{_MOVABLE} AND greatest(created_at, accessed_at) <= %(before)s"
            since = self.before(policy.archive_unused_days)
            self.archive(Rule.ARCHIVE_UNUSED, unused, "unused", **since)

    def shortfall_reason(self, state: str, guard: str | None) -> str | None:
        if state == "queued" and guard is None:
            return "archive_full" if self.archive_is_full else "awaiting_review"
        return "quarantined" if state == "quarantined" else guard

    def summary(self) -> Plan:
        counts = dict.fromkeys(["scored", "demoted", "queued", "deleted", "archived"], 0)
        spread, usage, reasons = [0] * SPREAD_BUCKETS, 0, dict[str, int]()
        for bucket, state, guard, demoted, queued, disposed, count in fetch(_SUMMARY):
            spread[bucket] += count
            counts["scored"] += count
            counts["demoted"] += count * demoted
            counts["queued"] += count * queued
            if disposed:
                counts[state] += count
            elif state != "archived":
                usage += count
                if cause := self.shortfall_reason(state, guard):
                    reasons[cause] = reasons.get(cause, 0) + count
        missed = self.target is not None and usage > self.target
        return Plan(
            counts={**counts, "purged": disposal.due(self.policy, self.now).count()},
            usage_before=_count("state <> 'archived'"),
            usage_after=usage,
            target=self.target,
            shortfall_reasons=reasons if missed else {},
            value_spread=spread,
        )


def decide(
    limits: Limits, policy: Policy, now: datetime, *, audit_use: bool, with_clause: str = ""
) -> Planner:
    """Create and fill the temporary table `plan`, which the caller drops.

    The queries in `with_clause` replace the tables of the same names. This lets the same rules run
    on one arm of an experiment, or on a day in the past.
    """
    # Sorting a large tenant by value should not spill to disk.
    execute("SET LOCAL work_mem = '64MB'")
    execute(f"{_CREATE} {with_clause} {_SCORE}", guard_params(policy, now))
    planner = Planner(limits, policy, now)
    planner.decay()
    planner.relieve_quota()
    planner.review_by_rule()
    planner.archive_low_and_unused(audit_use)
    return planner


def _decide_by_arm(
    limits: Limits, policy: Policy, arm: ExperimentArm, now: datetime, audit_use: bool
) -> Planner:
    """Plan each arm with a share of the quota that matches its size, so both are equally full."""
    covered = arm.covers("subject_id")
    [(counted, in_arm, archived_in_arm)] = fetch(_ARM_SIZES.format(covered=covered))
    quota = limits.max_memories * in_arm // max(counted, 1)

    def decide_arm(condition: str, arm_limits: Limits, arm_policy: Policy) -> tuple[Planner, int]:
        with_clause = _ONE_ARM.format(condition=condition)
        planner = decide(arm_limits, arm_policy, now, audit_use=audit_use, with_clause=with_clause)
        return planner, _count(_COUNTED) if planner.target is None else planner.target

    control_limits = Limits(limits.max_memories - quota, limits.max_archived - archived_in_arm)
    control, control_target = decide_arm(f"NOT {covered}", control_limits, policy)
    trial_limits = Limits(quota, limits.max_archived - _count("next = 'archived'"))
    execute("ALTER TABLE plan RENAME TO control_plan")
    other, other_target = decide_arm(covered, trial_limits, arm.policy(policy))
    execute("INSERT INTO plan SELECT * FROM control_plan")
    execute("DROP TABLE control_plan")
    if control.target is not None or other.target is not None:
        control.target = control_target + other_target
    control.archive_is_full |= other.archive_is_full
    return control


@contextmanager
def planned(tenant: Tenant, policy: Policy, now: datetime, *, audit_use: bool) -> Iterator[Plan]:
    """Yield what a sweep under `policy` would do now. Inside the block, `save_changes` keeps it."""
    limits = Limits(tenant.max_memories, tenant.max_archived)
    if arm := current_arm():
        yield _decide_by_arm(limits, policy, arm, now, audit_use).summary()
    else:
        yield decide(limits, policy, now, audit_use=audit_use).summary()
    execute("DROP TABLE plan")


def save_changes(sweep_id: UUID) -> int:
    return execute(_SAVE, {"sweep": sweep_id})
