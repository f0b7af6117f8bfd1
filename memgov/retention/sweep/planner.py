"""Picks the memories that a sweep demotes, queues or deletes. The rules run in PostgreSQL."""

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

# A second policy for a share of the subjects. `insights` runs the experiments that ask for one.


@dataclass(frozen=True)
class ExperimentArm:
    id: UUID
    share: float
    changes: Mapping[str, Any]

    def policy(self, control: Policy) -> Policy:
        return Policy(**{**{name: getattr(control, name) for name in SETTINGS}, **self.changes})

    def covers(self, subject_column: str) -> str:
        """SQL. A subject keeps its side for the whole trial; what has no subject is never in it."""
        drawn = f"substring(sha256('\\x{self.id.hex}'::bytea || int8send({subject_column})) FOR 2)"
        return f"({drawn} < '\\x{round(self.share * 0xFFFF):04x}'::bytea) IS TRUE"


def arm_of(experiment: Experiment) -> ExperimentArm:
    return ExperimentArm(experiment.pk, experiment.share, experiment.changes)


def current_arm() -> ExperimentArm | None:
    experiment = Experiment.objects.filter(ended_at=None).first()
    return arm_of(experiment) if experiment else None


def assess_by_arm(
    ids: Collection[UUID], policy: Policy, now: datetime
) -> tuple[dict[UUID, Assessment], dict[UUID, Policy]]:
    """Each memory's assessment under the policy of its subject's side, and that policy."""
    policies = dict.fromkeys(ids, policy)
    if not (trial := current_arm()):
        return assess(ids, policy, now), policies
    chosen = (
        f"SELECT id FROM memories_memory WHERE id = ANY(%(ids)s) AND {trial.covers('subject_id')}"
    )
    tried, other = {row[0] for row in fetch(chosen, {"ids": list(ids)})}, trial.policy(policy)
    assessed = assess(policies.keys() - tried, policy, now) | assess(tried, other, now)
    return assessed, policies | dict.fromkeys(tried, other)


# The sweep's rules. They run inside PostgreSQL, so a worker's memory does not grow with a tenant.
#
# Every memory is scored once into a temporary table. Each rule is then one statement that moves
# `next`, the state for which a memory is heading. Planning changes no memory and takes no lock,
# which is why a dry run, a preview, a replay and a real sweep can all share it.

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

# Each sweep chooses anew what the quota needs. An expiry can move when the policy changes.
_RELEASE_GROUNDLESS = f"""
UPDATE plan SET next = 'active', settle = 'active', since = %(now)s, reason = ''
WHERE next IN ('demoted', 'queued') AND {_NOT_FROZEN}
  AND (reason IN ('quota', 'ignored') AND next = 'queued' OR reason = 'expired' AND unexpired)
"""
# What is chosen again keeps its item in the queue, with its reviewer and its waiting time.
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
# Being ignored is no time to live: a memory that says much is often returned, and often ignored.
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

_TALLY = f"""
SELECT least(floor(value * {SPREAD_BUCKETS})::int, {SPREAD_BUCKETS - 1}), next, guard,
    settle = 'demoted' AND state = 'active', queue, rule <> '', count(*)
FROM plan GROUP BY 1, 2, 3, 4, 5, 6
"""

_SIDES = """
SELECT count(*) FILTER (WHERE state <> 'archived'),
    count(*) FILTER (WHERE state <> 'archived' AND {covered}),
    count(*) FILTER (WHERE state = 'archived' AND {covered})
FROM memories_memory m WHERE tenant_id = %(tenant)s AND state <> 'deleted'
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
_ONE_SIDE = "WITH memories_memory AS (SELECT * FROM memories_memory WHERE {condition})"


def _lowest(update: str, condition: str, limit: int, params: dict[str, Any]) -> int:
    lowest = f"SELECT ctid FROM plan WHERE {condition} ORDER BY {_LOWEST_FIRST} LIMIT {limit:d}"
    return execute(f"{update} WHERE ctid = ANY(ARRAY({lowest}))", params) if limit > 0 else 0


def _count(condition: str) -> int:
    return int(fetch(f"SELECT count(*) FROM plan WHERE {condition}")[0][0])


@dataclass(frozen=True)
class Plan:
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
    def __init__(self, room: Limits, policy: Policy, now: datetime) -> None:
        self.room, self.policy, self.now = room, policy, now
        self.target: int | None = None
        self.archive_is_full = False

    def before(self, days: int) -> dict[str, Any]:
        return {"now": self.now, "before": self.now - timedelta(days)}

    def decay(self) -> None:
        if self.policy.max_age_days is not None:
            execute(_ENFORCE_AGE, self.before(self.policy.max_age_days))
        execute(_RELEASE_GROUNDLESS, {"now": self.now})
        execute(_RELEASE_GUARDED, {"now": self.now})
        execute(_DEMOTE_EXPIRED, {"now": self.now})
        execute(_QUEUE_OBSERVED, self.before(self.policy.observe_days))

    def relieve_quota(self) -> None:
        policy, quota = self.policy, self.room.max_memories
        if policy.max_per_subject is not None:
            limits = {
                "trigger": threshold(policy.trigger_at, policy.max_per_subject),
                "target": allowance(policy.target_at, policy.max_per_subject),
            }
            execute(_RELIEVE_SUBJECTS, {"now": self.now, **limits})
        target = allowance(policy.target_at, quota)
        if (used := _count(_COUNTED)) > target:
            is_full = used >= threshold(policy.trigger_at, quota)
            self.target = target if is_full else None
            # Below the trigger nothing new is queued, but the target is still to be reached.
            candidates = _MOVABLE if is_full else f"{_MOVABLE} AND queued_at IS NOT NULL"
            excess = _count(f"{_COUNTED} AND next <> 'queued'") - target
            _lowest(_QUEUE_FOR_QUOTA, candidates, excess, {"now": self.now})
        execute(_KEEP_QUEUED)

    def archive(self, rule: Rule, condition: str, reason: str = "", **params: Any) -> None:
        room = self.room.max_archived - _count("next = 'archived'")
        renamed = f", reason = {_UNLESS_SUPERSEDED.format(repr(reason))}" if reason else ""
        update = f"UPDATE plan SET next = 'archived', rule = '{rule}' {renamed}"
        self.archive_is_full = _lowest(update, condition, room, params) >= room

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
        if urgent is not None and _count(_COUNTED) >= threshold(urgent, self.room.max_memories):
            self.archive(Rule.URGENT, _WAITING)

    def archive_the_idle(self, audit_use: bool) -> None:
        policy = self.policy
        if policy.archive_below > 0:
            low = f"{_MOVABLE} AND value < %(below)s"
            self.archive(Rule.ARCHIVE_BELOW, low, "low_value", below=policy.archive_below)
        if audit_use and policy.archive_unused_days is not None:
            unused = f"{_MOVABLE} AND greatest(created_at, accessed_at) <= %(before)s"
            since = self.before(policy.archive_unused_days)
            self.archive(Rule.ARCHIVE_UNUSED, unused, "unused", **since)

    def why_it_stays(self, state: str, guard: str | None) -> str | None:
        if state == "queued" and guard is None:
            return "archive_full" if self.archive_is_full else "awaiting_review"
        return "quarantined" if state == "quarantined" else guard

    def summary(self) -> Plan:
        counts = dict.fromkeys(["scored", "demoted", "queued", "deleted", "archived"], 0)
        spread, usage, reasons = [0] * SPREAD_BUCKETS, 0, dict[str, int]()
        for bucket, state, guard, demoted, queued, disposed, count in fetch(_TALLY):
            spread[bucket] += count
            counts["scored"] += count
            counts["demoted"] += count * demoted
            counts["queued"] += count * queued
            if disposed:
                counts[state] += count
            elif state != "archived":
                usage += count
                if cause := self.why_it_stays(state, guard):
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
    room: Limits, policy: Policy, now: datetime, *, audit_use: bool, world: str = ""
) -> Planner:
    """Fill the table `plan`, which the caller drops.

    `world` is a WITH clause whose queries take the place of tables, by their names. It is how the
    same rules see only one side of an experiment, or a day in the past.
    """
    # Sorting a large tenant by value should not spill to disk.
    execute("SET LOCAL work_mem = '64MB'")
    execute(f"{_CREATE} {world} {_SCORE}", guard_params(policy, now))
    planner = Planner(room, policy, now)
    planner.decay()
    planner.relieve_quota()
    planner.review_by_rule()
    planner.archive_the_idle(audit_use)
    return planner


def _decide_by_side(
    room: Limits, policy: Policy, trial: ExperimentArm, now: datetime, audit_use: bool
) -> Planner:
    """Each side gets the share of the quota that it fills, so neither is fuller than the tenant."""
    covered = trial.covers("subject_id")
    [(counted, tried, tried_archived)] = fetch(_SIDES.format(covered=covered))
    quota = room.max_memories * tried // max(counted, 1)

    def side(condition: str, its_room: Limits, its_policy: Policy) -> tuple[Planner, int]:
        world = _ONE_SIDE.format(condition=condition)
        planner = decide(its_room, its_policy, now, audit_use=audit_use, world=world)
        return planner, _count(_COUNTED) if planner.target is None else planner.target

    control_room = Limits(room.max_memories - quota, room.max_archived - tried_archived)
    control, control_target = side(f"NOT {covered}", control_room, policy)
    trial_room = Limits(quota, room.max_archived - _count("next = 'archived'"))
    execute("ALTER TABLE plan RENAME TO control_plan")
    other, other_target = side(covered, trial_room, trial.policy(policy))
    execute("INSERT INTO plan SELECT * FROM control_plan")
    execute("DROP TABLE control_plan")
    if control.target is not None or other.target is not None:
        control.target = control_target + other_target
    control.archive_is_full |= other.archive_is_full
    return control


@contextmanager
def planned(tenant: Tenant, policy: Policy, now: datetime, *, audit_use: bool) -> Iterator[Plan]:
    """What a sweep under `policy` would do now. Inside the block, `save_changes` can keep it."""
    room = Limits(tenant.max_memories, tenant.max_archived)
    if trial := current_arm():
        yield _decide_by_side(room, policy, trial, now, audit_use).summary()
    else:
        yield decide(room, policy, now, audit_use=audit_use).summary()
    execute("DROP TABLE plan")


def save_changes(sweep_id: UUID) -> int:
    return execute(_SAVE, {"sweep": sweep_id})
