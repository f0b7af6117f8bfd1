"""A policy's sweeps over the history. The rules are the planner's; this only shows it the past."""

from copy import copy

import numpy as np

from memgov.core.sql import execute, fetch
from memgov.insights.replay import History, Times, moment
from memgov.memories.policy.models import Policy
from memgov.retention.sweep.planner import Room, decide

_BEGIN = """
CREATE TEMPORARY TABLE replayed ON COMMIT DROP AS
SELECT place, id, subject_id, created_at, ttl_class, importance,
    given_expiry IS NOT NULL AS expiry_given, expires_at,
    coalesce(lifetime, expires_at - created_at) AS lifetime,
    CASE WHEN importance >= %(protect_at)s AND expires_at IS NULL AND NOT unprotected
        THEN created_at ELSE protected_at END AS protected_at,
    'active' AS state, '' AS reason, created_at AS state_changed_at,
    0 AS reference_count, 0 AS ignored_streak
FROM recorded
CROSS JOIN LATERAL (
    SELECT CASE WHEN ttl_class = 'task' AND NOT ends_with_task THEN %(task)s
        WHEN ttl_class = 'environment' THEN %(environment)s END
) class (lifetime)
CROSS JOIN LATERAL (SELECT coalesce(given_expiry, created_at + lifetime)) first (expires_at)
"""

# What `ingest.feedback` does: a use rescues, and being ignored too often demotes. Writing the table
# anew is quicker than updating it, leaves no dead rows, and keeps the order that the planner reads.
_HEAR_FEEDBACK = """
CREATE TEMPORARY TABLE heard ON COMMIT DROP AS
SELECT place, id, subject_id, created_at, ttl_class, importance, expiry_given, lifetime,
    protected_at, streak AS ignored_streak,
    CASE WHEN unwanted THEN 'ignored' WHEN rescued THEN '' ELSE reason END AS reason,
    reference_count + coalesce(uses, 0) AS reference_count,
    CASE WHEN unwanted THEN 'demoted' WHEN rescued THEN 'active' ELSE state END AS state,
    CASE WHEN unwanted THEN last_at WHEN rescued THEN used_at ELSE state_changed_at END
        AS state_changed_at,
    CASE WHEN rescued AND NOT (expiry_given AND expires_at > used_at)
        THEN used_at + lifetime ELSE expires_at END AS expires_at
FROM replayed
LEFT JOIN recorded_feedback ON sweep = %(sweep)s AND memory_id = id AND state <> 'archived'
CROSS JOIN LATERAL (
    SELECT coalesce(ignored, 0) + CASE WHEN uses > 0 THEN 0 ELSE ignored_streak END AS streak,
        uses > 0 AND (state <> 'active' OR expires_at <= used_at) AS rescued
) counted
CROSS JOIN LATERAL (
    SELECT last_at IS NOT NULL AND streak >= %(limit)s AND (state = 'active' OR uses > 0)
        AND (protected_at <= last_at) IS NOT TRUE AS unwanted
) judged
ORDER BY id;
DROP TABLE replayed;
ALTER TABLE heard RENAME TO replayed
"""

# The tables that the planner reads, as they would have been at its `now`. A task's use has no time
# of its own, so it counts from the task's completion, and never beyond the uses until then.
_THE_PAST = """
WITH memories_memory AS (
    SELECT replayed.*, %(tenant)s::bigint AS tenant_id, 0 AS revision, NULL::bigint AS task_id,
        false AS held, false AS restricted,
        NULL::timestamptz AS spared_until, protected_at <= %(now)s AS protected,
        -- What no rule may delete goes to the reviewers, who are taken to approve it.
        true AS importance_trusted,
        least(coalesce(served, 0), reference_count) AS tasks_served
    FROM replayed LEFT JOIN (
        SELECT memory_id AS id, count(*) AS served
        FROM memories_taskuse use JOIN memories_task task ON task.id = use.task_id
        WHERE use.tenant_id = %(tenant)s AND completed_at <= %(now)s GROUP BY 1
    ) tasks USING (id)
    WHERE created_at <= %(now)s
), memories_access AS (
    SELECT * FROM memories_access WHERE at <= %(now)s
), memories_subject AS (
    SELECT * FROM memories_subject WHERE false
)
"""

_CARRY_OUT = """
WITH deleted AS (
    DELETE FROM replayed r USING plan WHERE plan.id = r.id AND next = 'deleted'
    RETURNING place, next
), moved AS (
    UPDATE replayed r SET state = next, reason = plan.reason, state_changed_at = since
    FROM plan WHERE plan.id = r.id AND next <> 'deleted'
        AND (next, plan.reason) <> (plan.state, r.reason)
    RETURNING place, next
)
SELECT ARRAY(SELECT place FROM deleted UNION ALL SELECT place FROM moved WHERE next = 'archived')
"""


def replay(history: History, policy: Policy, room: Room) -> Times:
    """When each memory would have been deleted or archived: infinity for one that stays.

    Reviewers are taken to approve all that they are asked, at once unless the policy has a timeout.
    """
    policy = copy(policy)
    policy.review_timeout_days = policy.review_timeout_days or 0
    lifetimes = {name: policy.time_to_live(name) for name in ("task", "environment")}
    execute(_BEGIN, {"protect_at": policy.protect_at, **lifetimes})
    gone_at, month = np.full(len(history.memories), np.inf), ""
    for sweep, seconds in enumerate(history.sweeps):
        now = moment(seconds)
        month, month_before = f"{now.astimezone(policy.zone):%Y-%m}", month
        execute(_HEAR_FEEDBACK, {"sweep": sweep, "limit": policy.ignored_limit})
        decide(room, policy, now, audit_use=month != month_before, world=_THE_PAST)
        [(places,)] = fetch(_CARRY_OUT)
        gone_at[places] = np.minimum(gone_at[places], seconds)
        execute("DROP TABLE plan")
    execute("DROP TABLE replayed")
    return gone_at
