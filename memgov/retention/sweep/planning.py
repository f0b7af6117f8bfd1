"""The sweep's rules. They run inside PostgreSQL, so a worker's memory does not grow with a tenant.

Every memory is scored once into a temporary table. Each rule is then one statement that moves
`next`, the state for which a memory is heading. Planning changes no memory and takes no lock, which
is why a dry run, a preview and a real sweep can all share it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from memgov.memories.guards import SCORED_MEMORIES, STRONGEST_GUARD, guard_params
from memgov.policy.models import Disposal, Policy, allowance, threshold
from memgov.retention import backups
from memgov.retention.models import Rule
from tenants.models import Tenant
from tenants.sql import execute, fetch

SPREAD_BUCKETS = 20

_COUNTED = "next IN ('active', 'demoted', 'queued', 'quarantined')"
_MOVABLE = "next IN ('active', 'demoted') AND guard IS NULL"
_WAITING = "next = 'queued' AND guard IS NULL"
_NOT_FROZEN = "coalesce(guard, '') NOT IN ('restricted', 'held')"
_LOWEST_FIRST = "value, next <> 'demoted', created_at, id"
# A memory that lost a conflict must never look like a current one again.
_UNLESS_SUPERSEDED = "CASE WHEN reason = 'superseded' THEN reason ELSE {} END"

_SCORE = f"""
CREATE TEMPORARY TABLE plan ON COMMIT DROP AS
SELECT m.id, m.subject_id, m.revision, m.created_at, m.state, m.state_changed_at AS since,
    score.value, m.importance, score.dynamic, score.frequency, score.accessed_at,
    {STRONGEST_GUARD} AS guard,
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

_RELEASE_GUARDED = f"""
UPDATE plan SET since = %(now)s, settle_reason = reason, (next, settle) = (
    SELECT state, state FROM (
        SELECT CASE WHEN reason = 'quota' OR guard = 'protected' THEN 'active' ELSE 'demoted' END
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
_QUEUE_OBSERVED = f"""
{_QUEUE} WHERE next = 'demoted' AND guard IS NULL AND greatest(since, accessed_at) <= %(before)s
"""
_QUEUE_FOR_QUOTA = f"{_QUEUE}, reason = {_UNLESS_SUPERSEDED.format(repr('quota'))}"

_RELIEVE_SUBJECTS = f"""
{_QUEUE_FOR_QUOTA} WHERE ctid = ANY(ARRAY(
    SELECT row FROM (
        SELECT plan.ctid AS row, excess,
            row_number() OVER (PARTITION BY subject_id ORDER BY {_LOWEST_FIRST}) AS place
        FROM plan JOIN (
            SELECT subject_id, count(*) FILTER (WHERE next <> 'queued') - %(target)s AS excess
            FROM plan WHERE {_COUNTED} GROUP BY subject_id HAVING count(*) >= %(trigger)s
        ) crowded USING (subject_id)
        WHERE {_MOVABLE}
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


class _Planner:
    def __init__(self, tenant: Tenant, policy: Policy, now: datetime) -> None:
        self.tenant, self.policy, self.now = tenant, policy, now
        self.target: int | None = None
        self.archive_is_full = False

    def before(self, days: int) -> dict[str, Any]:
        return {"now": self.now, "before": self.now - timedelta(days)}

    def decay(self) -> None:
        if self.policy.max_age_days is not None:
            execute(_ENFORCE_AGE, self.before(self.policy.max_age_days))
        execute(_RELEASE_GUARDED, {"now": self.now})
        execute(_DEMOTE_EXPIRED, {"now": self.now})
        execute(_QUEUE_OBSERVED, self.before(self.policy.observe_days))

    def relieve_quota(self) -> None:
        policy, quota = self.policy, self.tenant.max_memories
        if policy.max_per_subject is not None:
            limits = {
                "trigger": threshold(policy.trigger_at, policy.max_per_subject),
                "target": allowance(policy.target_at, policy.max_per_subject),
            }
            execute(_RELIEVE_SUBJECTS, {"now": self.now, **limits})
        if _count(_COUNTED) >= threshold(policy.trigger_at, quota):
            self.target = allowance(policy.target_at, quota)
            excess = _count(f"{_COUNTED} AND next <> 'queued'") - self.target
            _lowest(_QUEUE_FOR_QUOTA, _MOVABLE, excess, {"now": self.now})

    def archive(self, rule: Rule, condition: str, reason: str = "", **params: Any) -> None:
        room = self.tenant.max_archived - _count("next = 'archived'")
        renamed = f", reason = {_UNLESS_SUPERSEDED.format(repr(reason))}" if reason else ""
        update = f"UPDATE plan SET next = 'archived', rule = '{rule}' {renamed}"
        self.archive_is_full = _lowest(update, condition, room, params) >= room

    def approve(self, rule: Rule, condition: str, **params: Any) -> None:
        condition = f"{_WAITING} AND {condition}"
        if self.policy.disposal == Disposal.ARCHIVE:
            self.archive(rule, condition, **params)
        else:
            execute(f"UPDATE plan SET next = 'deleted', rule = '{rule}' WHERE {condition}", params)

    def review_by_rule(self) -> None:
        policy = self.policy
        self.approve(Rule.AUTO_APPROVE, "value < %(below)s", below=policy.auto_approve_below)
        if policy.review_timeout_days is not None:
            overdue = self.before(policy.review_timeout_days)
            self.approve(Rule.REVIEW_TIMEOUT, "since <= %(before)s", **overdue)
        urgent = policy.urgent_at
        if urgent is not None and _count(_COUNTED) >= threshold(urgent, self.tenant.max_memories):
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
            counts={**counts, "purged": backups.due(self.policy, self.now).count()},
            usage_before=_count("state <> 'archived'"),
            usage_after=usage,
            target=self.target,
            shortfall_reasons=reasons if missed else {},
            value_spread=spread,
        )


@contextmanager
def planned(tenant: Tenant, policy: Policy, now: datetime, *, audit_use: bool) -> Iterator[Plan]:
    """What a sweep under `policy` would do now. Inside the block, `save_changes` can keep it."""
    # Sorting a large tenant by value should not spill to disk.
    execute("SET LOCAL work_mem = '64MB'")
    execute(_SCORE, guard_params(policy, now))
    planner = _Planner(tenant, policy, now)
    planner.decay()
    planner.relieve_quota()
    planner.review_by_rule()
    planner.archive_the_idle(audit_use)
    yield planner.summary()
    execute("DROP TABLE plan")


def save_changes(sweep_id: UUID) -> int:
    return execute(_SAVE, {"sweep": sweep_id})
