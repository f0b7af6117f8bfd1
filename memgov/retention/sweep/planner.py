"""Picks the memories that a sweep demotes, queues or deletes.

The rules run in PostgreSQL, so a worker's memory use does not grow with the tenant. Every memory is
scored once into a temporary table. Each rule is then one statement that sets `next`, the state that
a memory will get. Planning changes no memory and takes no lock, so a real sweep, a replay and every
forecast share it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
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
from memgov.memories.models import TtlClass
from memgov.memories.policy.models import (
    SETTINGS,
    Disposal,
    Policy,
    allowance,
    current_policy,
    threshold,
)
from memgov.memories.value import JOIN_ACCESSES
from memgov.retention import disposal
from memgov.retention.models import Experiment, Rule
from tenants.models import Tenant

SPREAD_BUCKETS = 20

_COUNTED = "next IN ('active', 'demoted', 'queued', 'quarantined')"
_MOVABLE = "next IN ('active', 'demoted') AND guard IS NULL"
_WAITING = "next = 'queued' AND guard IS NULL"
_NOT_FROZEN = "coalesce(guard, '') NOT IN ('restricted', 'held')"
_RANK = ("value", "queued_at IS NULL", "next <> 'demoted'", "created_at", "id")
_LOWEST_FIRST = ", ".join(_RANK)
# A memory that lost a conflict must never look like a current one again.
_UNLESS_SUPERSEDED = "CASE WHEN reason = 'superseded' THEN reason ELSE {} END"

_CREATE = "CREATE TEMPORARY TABLE plan ON COMMIT DROP AS"
_SCORE = f"""
SELECT m.id, m.subject_id, m.revision, m.created_at, m.state, m.state_changed_at AS since,
    score.value, m.importance, score.dynamic, score.frequency, score.accessed_at,
    {STRONGEST_GUARD} AS guard, {DELETABLE_BY_RULE} AS deletable,
    %(now)s::timestamptz AS swept_at, {{expires_at}} > %(now)s AS unexpired,
    CASE WHEN m.state = 'queued' AND m.reason = 'quota' THEN m.state_changed_at END AS queued_at,
    -- An ephemeral memory leaves with its conversation instead.
    {{expires_at}} <= %(now)s AND (m.expiry_given OR m.ttl_class <> 'ephemeral') AS expired,
    CASE WHEN m.ttl_class = 'task' THEN m.task_id END AS task_id,
    m.state::text AS next, m.reason::text, ''::text AS settle, ''::text AS settle_reason,
    false AS queue, ''::text AS rule
FROM {{sweeps}} {SCORED_MEMORIES} AND m.state <> 'deleted'
-- In the order of the accesses' index, each memory's are next to the last one's.
ORDER BY m.id
"""

# Scores each memory once for each of several sweeps.
_EACH_SWEEP = "unnest(%(sweeps)s::timestamptz[]) sweep (at) CROSS JOIN"
_AT_EACH_SWEEP = {
    "%(now)s": "sweep.at",
    "%(epoch)s": "date_part('epoch', sweep.at)",
    "%(grace_from)s": "(sweep.at - %(grace)s)",
}

_ENFORCE_AGE = f"""
UPDATE plan SET next = 'deleted', reason = 'max_age', rule = 'max_age'
WHERE created_at < swept_at - %(span)s AND {_NOT_FROZEN}
"""

# Each sweep decides again what the quota needs. An expiry can move when the policy changes.
_RELEASE_LAPSED = f"""
UPDATE plan SET next = 'active', settle = 'active', since = swept_at, reason = ''
WHERE next IN ('demoted', 'queued') AND {_NOT_FROZEN}
  AND (reason IN ('quota', 'ignored') AND next = 'queued' OR reason = 'expired' AND unexpired)
"""
# A memory that is chosen again keeps its queue item, with its reviewer and its waiting time.
_KEEP_QUEUED = """
UPDATE plan SET settle = '', settle_reason = '', queue = false, since = queued_at
WHERE queued_at IS NOT NULL AND next = 'queued'
"""

_RELEASE_GUARDED = f"""
UPDATE plan SET since = swept_at, settle_reason = reason, (next, settle) = (
    SELECT state, state FROM (
        SELECT CASE WHEN guard = 'protected' THEN 'active' ELSE 'demoted' END
    ) released (state)
)
WHERE next = 'queued' AND guard IS NOT NULL AND {_NOT_FROZEN}
"""

_DEMOTE_EXPIRED = f"""
UPDATE plan SET next = 'demoted', settle = 'demoted', since = swept_at, (reason, settle_reason) = (
    SELECT reason, reason FROM (
        SELECT CASE WHEN EXISTS (
            SELECT FROM memories_task WHERE id = task_id AND completed_at IS NOT NULL
        ) THEN 'task_completed' ELSE 'expired' END
    ) demoted (reason)
)
WHERE next = 'active' AND expired AND {_NOT_FROZEN} AND guard IS DISTINCT FROM 'protected'
"""

_QUEUE = "UPDATE plan SET next = 'queued', queue = true, since = swept_at"
# Being ignored does not lead to the queue: a memory that covers many topics is often returned, and
# often ignored.
_QUEUE_OBSERVED = f"""
{_QUEUE} WHERE next = 'demoted' AND guard IS NULL AND reason <> 'ignored'
  AND greatest(since, accessed_at) <= swept_at - %(span)s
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

_UPDATE_LOWEST = f"""
WITH lowest (row, a, b, c, d, e) AS MATERIALIZED (
    SELECT ctid, {_LOWEST_FIRST} FROM plan WHERE {{condition}}
    ORDER BY {_LOWEST_FIRST} LIMIT %(limit)s
), updated AS (
    {{update}} WHERE ctid = ANY(ARRAY(SELECT row FROM lowest))
)
SELECT (SELECT count(*) FROM lowest), a, b, c, d, e FROM lowest
ORDER BY a DESC, b DESC, c DESC, d DESC, e DESC LIMIT 1
"""

# What is too old goes first, since the plan counts on the room that it leaves in the archive.
_SAVE = """
INSERT INTO retention_plannedchange (
    tenant_id, sweep_id, position, memory_id, revision, value, importance, dynamic, frequency,
    settle, settle_reason, queue, dispose, reason, rule
)
SELECT %(tenant)s, %(sweep)s, row_number() OVER (ORDER BY rule <> 'max_age', id), id, revision,
    value, importance, dynamic, frequency,
    settle, settle_reason, queue, CASE WHEN rule = '' THEN '' ELSE next END, reason, rule
FROM plan WHERE settle <> '' OR queue OR rule <> ''
"""

_SUMMARY = f"""
SELECT least(floor(value * {SPREAD_BUCKETS})::int, {SPREAD_BUCKETS - 1}), next, guard,
    settle = 'demoted' AND state = 'active', queue, rule, state <> 'archived', count(*)
FROM plan GROUP BY 1, 2, 3, 4, 5, 6, 7
"""

_USAGE = f"""
SELECT count(*) FILTER (WHERE {_COUNTED}), count(*) FILTER (WHERE next = 'queued'),
    count(*) FILTER (WHERE next = 'archived')
FROM plan
"""

_ARM_SIZES = """
SELECT count(*) FILTER (WHERE state <> 'archived'),
    count(*) FILTER (WHERE state <> 'archived' AND {covered}),
    count(*) FILTER (WHERE state = 'archived' AND {covered})
FROM {table} m WHERE tenant_id = %(tenant)s AND state <> 'deleted'
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
_SOME_MEMORIES = "WITH memories_memory AS (SELECT * FROM {table} WHERE {condition})"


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


def _count(condition: str) -> int:
    return int(fetch(f"SELECT count(*) FROM plan WHERE {condition}")[0][0])


@dataclass
class Cutoffs:
    """What a plan found out about the whole tenant. With it, one memory can be planned alone."""

    is_full: bool = False
    is_urgent: bool = False
    archive_is_full: bool = False
    # For the quota and each rule that archives: the rank of the last memory that it took, or
    # whether it took all of its candidates or none.
    last_taken: dict[str, Sequence[Any] | bool] = field(default_factory=dict)


class Source(NamedTuple):
    """The table of memories to plan for, and the join that gives their accesses."""

    table: str = "memories_memory"
    accesses: str = JOIN_ACCESSES

    def only(self, condition: str) -> str:
        return _SOME_MEMORIES.format(table=self.table, condition=condition)


STORED = Source()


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
    # Of the deleted ones, those that cannot be restored.
    deleted_for_good: int
    # The control's, then those of an experiment's second arm.
    cutoffs: list[Cutoffs]


class Limits(NamedTuple):
    max_memories: int
    max_archived: int

    @classmethod
    def of(cls, tenant: Tenant) -> "Limits":
        return cls(tenant.max_memories, tenant.max_archived)


class Planner:
    """Applies the sweep's rules to the temporary table `plan`.

    Given `cutoffs`, the table may hold any part of the tenant. Otherwise it holds all of it, and
    the planner finds them.
    """

    def __init__(
        self, limits: Limits, policy: Policy, now: datetime, cutoffs: Cutoffs | None = None
    ) -> None:
        self.limits, self.policy, self.now = limits, policy, now
        self.is_whole, self.cutoffs = cutoffs is None, cutoffs or Cutoffs()
        self.other_arms: list[Cutoffs] = []
        self.target: int | None = None
        self.archive_room = 0

    def apply_rules(self, audits_use: str) -> None:
        """Apply all rules. `audits_use` is the SQL condition for checking for unused memories."""
        self.decay()
        self.relieve_subjects()
        self.relieve_quota()
        self.review_by_rule()
        self.archive_low_and_unused(audits_use)

    def update_lowest(
        self, step: str, update: str, condition: str, limit: int, params: dict[str, Any]
    ) -> int:
        """Update up to `limit` rows, the lowest in value first, and return how many."""
        last_taken = self.cutoffs.last_taken
        if not self.is_whole:
            last = last_taken.get(step, step != "quota" and not self.cutoffs.archive_is_full)
            if not isinstance(last, bool):
                condition += (
                    f" AND ({_LOWEST_FIRST}) <= (%(a)s::float8, %(b)s, %(c)s, %(d)s, %(e)s)"
                )
                params = params | dict(zip("abcde", last, strict=True))
            return execute(f"{update} WHERE {condition}", params) if last else 0
        if limit <= 0:
            last_taken[step] = False
            return 0
        sql = _UPDATE_LOWEST.format(update=update, condition=condition)
        [(count, *rank)] = fetch(sql, {**params, "limit": limit}) or [(0,)]
        last_taken[step] = rank if count == limit else True
        return int(count)

    def decay(self) -> None:
        if self.policy.max_age_days is not None:
            execute(_ENFORCE_AGE, {"span": timedelta(self.policy.max_age_days)})
        rules = (_RELEASE_LAPSED, _RELEASE_GUARDED, _DEMOTE_EXPIRED, _QUEUE_OBSERVED)
        execute(";".join(rules), {"span": timedelta(self.policy.observe_days)})

    def relieve_subjects(self) -> None:
        policy = self.policy
        if policy.max_per_subject is not None:
            thresholds = {
                "trigger": threshold(policy.trigger_at, policy.max_per_subject),
                "target": allowance(policy.target_at, policy.max_per_subject),
            }
            execute(_RELIEVE_SUBJECTS, thresholds)

    def relieve_quota(self) -> None:
        policy, quota, excess = self.policy, self.limits.max_memories, 0
        if self.is_whole:
            [(used, queued, archived)] = fetch(_USAGE)
            target = allowance(policy.target_at, quota)
            excess, self.archive_room = used - queued - target, self.limits.max_archived - archived
            self.cutoffs.is_full = used > target and used >= threshold(policy.trigger_at, quota)
            self.target = target if self.cutoffs.is_full else None
        # Below the trigger nothing new is queued, but the target is still to be reached.
        candidates = _MOVABLE if self.cutoffs.is_full else f"{_MOVABLE} AND queued_at IS NOT NULL"
        self.update_lowest("quota", _QUEUE_FOR_QUOTA, candidates, excess, {})
        execute(_KEEP_QUEUED)

    def archive(self, rule: Rule, condition: str, reason: str = "", **params: Any) -> None:
        renamed = f", reason = {_UNLESS_SUPERSEDED.format(repr(reason))}" if reason else ""
        update = f"UPDATE plan SET next = 'archived', rule = '{rule}' {renamed}"
        self.archive_room -= self.update_lowest(rule, update, condition, self.archive_room, params)
        if self.is_whole:
            self.cutoffs.archive_is_full = self.archive_room <= 0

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
            span = timedelta(policy.review_timeout_days)
            self.approve(Rule.REVIEW_TIMEOUT, "since <= swept_at - %(span)s", span=span)
        if self.is_whole and policy.urgent_at is not None:
            urgent_from = threshold(policy.urgent_at, self.limits.max_memories)
            self.cutoffs.is_urgent = _count(_COUNTED) >= urgent_from
        if self.cutoffs.is_urgent:
            self.archive(Rule.URGENT, _WAITING)

    def archive_low_and_unused(self, audits_use: str) -> None:
        policy = self.policy
        if policy.archive_below > 0:
            low = f"{_MOVABLE} AND value < %(below)s"
            self.archive(Rule.ARCHIVE_BELOW, low, "low_value", below=policy.archive_below)
        if policy.archive_unused_days is not None:
            idle = "greatest(created_at, accessed_at) <= swept_at - %(span)s"
            unused, span = (
                f"{audits_use} AND {_MOVABLE} AND {idle}",
                timedelta(policy.archive_unused_days),
            )
            self.archive(Rule.ARCHIVE_UNUSED, unused, "unused", span=span)

    def shortfall_reason(self, state: str, guard: str | None) -> str | None:
        if state == "queued" and guard is None:
            is_full = any(arm.archive_is_full for arm in (self.cutoffs, *self.other_arms))
            return "archive_full" if is_full else "awaiting_review"
        return "quarantined" if state == "quarantined" else guard

    def summary(self) -> Plan:
        counts = dict.fromkeys(["scored", "demoted", "queued", "deleted", "archived"], 0)
        spread, usage, reasons = [0] * SPREAD_BUCKETS, 0, dict[str, int]()
        by_rule, usage_before = Counter[str](), 0
        for bucket, state, guard, demoted, queued, rule, was_counted, count in fetch(_SUMMARY):
            spread[bucket] += count
            usage_before += count * was_counted
            counts["scored"] += count
            counts["demoted"] += count * demoted
            counts["queued"] += count * queued
            if rule:
                by_rule[rule] += count
                counts[state] += count
            elif state != "archived":
                usage += count
                if cause := self.shortfall_reason(state, guard):
                    reasons[cause] = reasons.get(cause, 0) + count
        missed = self.target is not None and usage > self.target
        return Plan(
            counts={**counts, "purged": disposal.due(self.policy, self.now).count()},
            usage_before=usage_before,
            usage_after=usage,
            target=self.target,
            shortfall_reasons=reasons if missed else {},
            value_spread=spread,
            deleted_for_good=by_rule[Rule.MAX_AGE],
            cutoffs=[self.cutoffs, *self.other_arms],
        )


def _expiry_under(policy: Policy) -> str:
    """Return the SQL for a memory's expiry, as `change_policy` would set it on saving `policy`."""
    changed = [
        f"WHEN m.ttl_class = '{name}' AND NOT m.expiry_given"
        f" THEN m.renewed_at + interval '{lifetime.days} days'"
        for name in TtlClass
        if (lifetime := policy.time_to_live(name))
        and lifetime != current_policy().time_to_live(name)
    ]
    return f"CASE {' '.join(changed)} ELSE m.expires_at END" if changed else "m.expires_at"


def score(
    policy: Policy,
    sweeps: Sequence[datetime],
    with_clause: str,
    *,
    accesses: str = JOIN_ACCESSES,
    expires_at: str = "m.expires_at",
) -> None:
    """Create the temporary table `plan`, with a row for each memory at each of these sweeps.

    The queries in `with_clause` replace the tables of the same names. This lets the same rules run
    on one memory, on one arm of an experiment, or on a day in the past. The caller drops the table.
    """
    query = _SCORE.format(expires_at=expires_at, sweeps=_EACH_SWEEP if sweeps[1:] else "")
    query = query.replace(JOIN_ACCESSES, accesses)
    for parameter, expression in _AT_EACH_SWEEP.items() if sweeps[1:] else ():
        query = query.replace(parameter, expression)
    params = {"sweeps": list(sweeps), "grace": timedelta(policy.grace_days)}
    # Sorting a large tenant should not spill to disk, and compiling costs more than it saves.
    settings = "SET LOCAL work_mem = '64MB'; SET LOCAL jit = off"
    execute(
        f"{settings}; {_CREATE} {with_clause} {query}", guard_params(policy, sweeps[0]) | params
    )


def decide(
    limits: Limits, policy: Policy, now: datetime, *, audit_use: bool, with_clause: str, **sql: str
) -> Planner:
    """Score the memories, and apply the rules to them as to a whole tenant."""
    score(policy, [now], with_clause, **sql)
    planner = Planner(limits, policy, now)
    planner.apply_rules(str(audit_use))
    return planner


def _decide_by_arm(
    limits: Limits,
    policy: Policy,
    arm: ExperimentArm,
    source: Source,
    decide_part: Callable[[str, Limits, Policy], Planner],
) -> Planner:
    """Plan each arm with a share of the quota that matches its size, so both are equally full."""
    covered = arm.covers("subject_id")
    sizes = _ARM_SIZES.format(covered=covered, table=source.table)
    [(counted, in_arm, archived_in_arm)] = fetch(sizes)
    quota = limits.max_memories * in_arm // max(counted, 1)

    def decide_arm(condition: str, arm_limits: Limits, arm_policy: Policy) -> tuple[Planner, int]:
        planner = decide_part(condition, arm_limits, arm_policy)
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
    control.other_arms = [other.cutoffs]
    return control


@contextmanager
def planned(
    limits: Limits, policy: Policy, now: datetime, *, audit_use: bool, source: Source = STORED
) -> Iterator[Planner]:
    """Plan a sweep at `now`, under limits and a policy that need not be saved.

    Inside the block the table `plan` exists, and `save_changes` keeps it.
    """
    sql = {"accesses": source.accesses, "expires_at": _expiry_under(policy)}

    def decide_part(condition: str, its_limits: Limits, its_policy: Policy) -> Planner:
        part = source.only(condition)
        return decide(its_limits, its_policy, now, audit_use=audit_use, with_clause=part, **sql)

    if arm := current_arm():
        yield _decide_by_arm(limits, policy, arm, source, decide_part)
    else:
        yield decide_part("true", limits, policy)
    execute("DROP TABLE plan")


def count_too_old(policy: Policy, at: datetime) -> int:
    """Count the memories that a sweep at this time would delete for their age."""
    if policy.max_age_days is None:
        return 0
    span = timedelta(policy.max_age_days)
    # Only to save time: the rule cannot concern a younger one.
    score(policy, [at], STORED.only(f"created_at < '{at - span}'"))
    count = execute(_ENFORCE_AGE, {"span": span})
    execute("DROP TABLE plan")
    return count


def save_changes(sweep_id: UUID) -> int:
    return execute(_SAVE, {"sweep": sweep_id})
