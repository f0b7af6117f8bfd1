"""Replays a tenant's history under a policy and under the usual eviction rules.

The history of writes and searches is held in arrays and in temporary tables. The rules are the
sweep planner's, run on tables that show the past.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from django.db import models
from django.db.models import IntegerField, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from memgov.core.sql import execute, fetch
from memgov.memories.models import DORMANT, IMPORTANCE_STEP, Memory
from memgov.memories.policy.models import SETTINGS, Policy, current_policy
from memgov.retention.models import Sweep
from memgov.retention.sweep.planner import Limits, decide

DAY = 86_400
MAX_PERIOD = timedelta(days=365)
MIN_DAYS = 7
MIN_NEEDED = 20
# A replayed sweep scores every memory, so the larger a tenant is, the fewer it gets.
MAX_SCORINGS = 800_000
MIN_SWEEPS = 8

Times = NDArray[np.float64]
Rows = NDArray[Any]

_MEMORY = np.dtype([("created", ">f8"), ("importance", ">f8"), ("bytes", ">i4")])
_EVENT = np.dtype([("place", ">i4"), ("at", ">f8"), ("used", "?"), ("wrong", "?")])

# Being missed raised a memory's importance and protected it, which a replay must not apply earlier.
# Ephemeral memories are left out: they end with their conversation under any policy.
_RECORD = f"""
CREATE TEMPORARY TABLE recorded ON COMMIT DROP AS
SELECT (row_number() OVER (ORDER BY id))::int - 1 AS place, id, subject_id, created_at, ttl_class,
    first.importance, CASE WHEN expiry_given THEN expires_at END AS given_expiry,
    expiry_given AND expires_at IS NULL AS ends_with_task,
    octet_length(content) + coalesce(octet_length(metadata), 0) AS bytes,
    NOT protected AND first.importance >= %(protect_at)s AS unprotected,
    CASE WHEN protected THEN (
        SELECT min(CASE WHEN action = 'memory.created' THEN m.created_at ELSE at END)
        FROM audit_event WHERE memory = m.id AND data -> 'protected' = 'true'
            AND (action <> 'memory.created' OR first.importance < %(protect_at)s)
    ) END AS protected_at
FROM memories_memory m
LEFT JOIN (
    SELECT memory_id AS id, count(*) AS times FROM retention_regret
    WHERE tenant_id = %(tenant)s GROUP BY 1
) missed USING (id)
CROSS JOIN LATERAL (
    SELECT greatest(0, m.importance - {IMPORTANCE_STEP} * coalesce(times, 0)) AS importance
) first
WHERE tenant_id = %(tenant)s AND created_at <= %(until)s AND ttl_class <> 'ephemeral'
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
# Packed, because a million rows take seconds to become Python objects. OFFSET 0 makes PostgreSQL
# read the events in storage order, which is nearly chronological, and not memory by memory.
_MEMORIES = """
SELECT string_agg(
    float8send(date_part('epoch', created_at)) || float8send(importance) || int4send(bytes), ''
    ORDER BY place
) FROM recorded
"""
_EVENTS = """
SELECT string_agg(int4send(place) || float8send(date_part('epoch', at)) || {flags}, '')
FROM (
    SELECT * FROM {table} WHERE tenant_id = %(tenant)s AND at <= %(until)s AND {condition} OFFSET 0
) event JOIN recorded ON recorded.id = memory_id
"""
_ACCESSES = _EVENTS.format(
    table="memories_access", flags="boolsend(used) || boolsend(wrong)", condition="NOT ignored"
)
_REGRETS = _EVENTS.format(
    table="retention_regret", flags="boolsend(true) || boolsend(false)", condition="true"
)
# The feedback on each memory between two sweeps. A use ends a streak of being ignored.
_FEEDBACK = """
CREATE TEMPORARY TABLE recorded_feedback ON COMMIT DROP AS
SELECT sweep, memory_id, count(*) FILTER (WHERE used)::int AS uses, max(used_at) AS used_at,
    count(*) FILTER (WHERE NOT used AND at > coalesce(used_at, '-infinity'))::int AS ignored,
    max(at) AS last_at
FROM (
    SELECT *, max(at) FILTER (WHERE used) OVER (PARTITION BY sweep, memory_id) AS used_at FROM (
        SELECT width_bucket(at, %(sweeps)s::timestamptz[]) AS sweep, memory_id, at, used
        FROM memories_access
        WHERE tenant_id = %(tenant)s AND at <= %(until)s AND (used OR ignored)
    ) judged
) judged GROUP BY sweep, memory_id ORDER BY sweep, memory_id
"""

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
_APPLY_FEEDBACK = """
CREATE TEMPORARY TABLE with_feedback ON COMMIT DROP AS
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
ALTER TABLE with_feedback RENAME TO replayed
"""

# The tables that the planner reads, as they would have been at its `now`. A task's use has no time
# of its own, so it counts from the task's completion, and never beyond the uses until then.
_PAST_TABLES = """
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

_APPLY_PLAN = """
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

MAX_SWEEPS = 60


class Basis(models.TextChoices):
    """What shows that a memory was needed."""

    USED = "used", _("Feedback said that it was used, or missed")
    RETURNED = "returned", _("A search returned it")


class TooLittleHistoryError(Exception):
    def __init__(self, *, days: float, needed: int) -> None:
        self.report = {
            "enough_history": False,
            "days": int(days),
            "needed": needed,
            "least_days": MIN_DAYS,
            "least_needed": MIN_NEEDED,
            "message": f"Too little history: it takes searches that needed {MIN_NEEDED} "
            f"memories over {MIN_DAYS} days, and there are {needed} over {int(days)}.",
        }


@dataclass(frozen=True)
class History:
    """A tenant's writes and accesses, as arrays.

    Times are seconds since the epoch. An event's `place` is its memory's row in `memories`.
    """

    memories: Rows
    # Both are in chronological order.
    accesses: Rows
    needs: Rows
    basis: Basis
    sweeps: Times

    @property
    def written(self) -> list[int]:
        """Return how many memories had been written by each sweep."""
        counts = np.searchsorted(np.sort(self.memories["created"]), self.sweeps, "right")
        return list(map(int, counts))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _rows(sql: str, shape: np.dtype[Any], until: datetime) -> Rows:
    [(packed,)] = fetch(sql, {"until": until})
    return np.frombuffer(packed or b"", shape).astype(shape.newbyteorder("="))


def _in_order(*events: Rows) -> Rows:
    joined = np.concatenate(events)
    return joined[np.argsort(joined["at"], kind="stable")]


def _distinct(events: Rows) -> int:
    return len(np.unique(events["place"]))


def _read(until: datetime, max_sweeps: int, basis: Basis | None) -> History:
    memories, regrets = _rows(_MEMORIES, _MEMORY, until), _rows(_REGRETS, _EVENT, until)
    accesses = _in_order(_rows(_ACCESSES, _EVENT, until))
    recent = _in_order(accesses[~accesses["wrong"]], regrets)
    recent = recent[recent["at"] >= (until - MAX_PERIOD).timestamp()]
    used = recent[recent["used"]]
    basis = basis or (Basis.USED if _distinct(used) >= MIN_NEEDED else Basis.RETURNED)
    needs, end = used if basis == Basis.USED else recent, until.timestamp()
    days = (end - needs["at"][0]) / DAY if len(needs) else 0
    if days < MIN_DAYS or _distinct(needs) < MIN_NEEDED:
        raise TooLittleHistoryError(days=days, needed=_distinct(needs))
    count = min(round(days) + 1, max_sweeps, max(MIN_SWEEPS, MAX_SCORINGS // len(memories)))
    return History(memories, accesses, needs, basis, np.linspace(needs["at"][0] - 1, end, count))


@contextmanager
def recorded_history(
    until: datetime, *, max_sweeps: int, basis: Basis | None = None
) -> Iterator[History]:
    """Yield the current tenant's history, which can be replayed inside the block."""
    # Compiling each of the many short statements would take longer than running it.
    execute("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
    execute(_RECORD, {"until": until, "protect_at": current_policy().protect_at})
    execute("ANALYZE recorded (place, created_at)")
    try:
        history = _read(until, max_sweeps, basis)
    except TooLittleHistoryError:
        execute("DROP TABLE recorded")
        raise
    execute(_FEEDBACK, {"until": until, "sweeps": list(map(moment, history.sweeps))})
    execute("CREATE INDEX ON recorded_feedback (sweep); ANALYZE recorded_feedback (sweep)")
    yield history
    execute("DROP TABLE recorded, recorded_feedback")


def replay(history: History, policy: Policy, limits: Limits) -> Times:
    """Return when each memory would have been deleted or archived, or infinity if never.

    Reviewers are assumed to approve everything, at once unless the policy has a timeout.
    """
    policy = copy(policy)
    policy.review_timeout_days = policy.review_timeout_days or 0
    lifetimes = {name: policy.time_to_live(name) for name in ("task", "environment")}
    execute(_BEGIN, {"protect_at": policy.protect_at, **lifetimes})
    gone_at, month = np.full(len(history.memories), np.inf), ""
    for sweep, seconds in enumerate(history.sweeps):
        now = moment(seconds)
        month, month_before = f"{now.astimezone(policy.zone):%Y-%m}", month
        execute(_APPLY_FEEDBACK, {"sweep": sweep, "limit": policy.ignored_limit})
        decide(limits, policy, now, audit_use=month != month_before, with_clause=_PAST_TABLES)
        [(places,)] = fetch(_APPLY_PLAN)
        gone_at[places] = np.minimum(gone_at[places], seconds)
        execute("DROP TABLE plan")
    execute("DROP TABLE replayed")
    return gone_at


class MemoryStats(NamedTuple):
    """What the baselines know of each memory at one sweep."""

    created: Times
    importance: Times
    accesses: Times
    touched: Times
    recency: Times


# The sort key of each baseline. The lowest is evicted first; of equals, the oldest.
BASELINES: dict[str, Callable[[MemoryStats], Times]] = {
    "fifo": lambda stats: stats.created,
    "lru": lambda stats: stats.touched,
    "lfu": lambda stats: stats.accesses,
    "importance": lambda stats: stats.importance,
    "frequency_recency_utility": lambda k: (1 + k.accesses) * k.recency * k.importance,
}


def replay_baselines(history: History, policy: Policy, kept: Sequence[int]) -> dict[str, Times]:
    """Return when each baseline would have evicted each memory.

    Each has the policy's grace period, and keeps as many memories as `kept` at every sweep.
    """
    created, importance = history.memories["created"], history.memories["importance"]
    gone_at = {name: np.full(len(created), np.inf) for name in BASELINES}
    counts, touched, oldest_first = np.zeros(len(created)), created.copy(), np.argsort(created)
    periods = np.split(history.accesses, np.searchsorted(history.accesses["at"], history.sweeps))
    for now, capacity, accesses in zip(history.sweeps, kept, periods, strict=False):
        counts += np.bincount(accesses["place"], minlength=len(created))
        np.maximum.at(touched, accesses["place"], accesses["at"])
        recency = np.exp(-policy.decay_lambda * np.maximum(0, now - touched) / DAY)
        stats = MemoryStats(created, importance, counts, touched, recency)
        past_grace = created <= now - policy.grace_days * DAY
        for name, sort_key in BASELINES.items():
            present = (created <= now) & (gone_at[name] > now)
            movable = oldest_first[(present & past_grace)[oldest_first]]
            lowest = movable[np.argsort(sort_key(stats)[movable], kind="stable")]
            gone_at[name][lowest[: max(0, present.sum() - capacity)]] = now
    return gone_at


def kept_counts(history: History, gone_at: Times) -> list[int]:
    gone = np.searchsorted(np.sort(gone_at), history.sweeps, "right")
    return [written - int(count) for written, count in zip(history.written, gone, strict=True)]


def unmet(needs: Rows, gone_at: Times) -> Rows:
    """Return the needs that came after their memory had been removed."""
    return np.compress(needs["at"] > gone_at[needs["place"]], needs)


def _outcome(name: str, history: History, gone_at: Times, needed: int) -> dict[str, Any]:
    missed, sizes = unmet(history.needs, gone_at), history.memories["bytes"]
    first_missed_at = missed["at"][np.unique(missed["place"], return_index=True)[1]]
    freed, kept = int(sizes[gone_at < np.inf].sum()), kept_counts(history, gone_at)
    return {
        "name": name,
        "kept": kept[-1],
        "bytes_saved": freed,
        "storage_saved": round(1 - kept[-1] / len(sizes), 4),
        "lost": len(first_missed_at),
        "regret": round(len(first_missed_at) / needed, 4),
        "missed_accesses": len(missed),
        "kept_by_sweep": kept,
        "lost_by_sweep": np.searchsorted(
            np.sort(first_missed_at), history.sweeps, "right"
        ).tolist(),
    }


def _unseen() -> dict[str, int]:
    purged = Sweep.objects.filter(dry_run=False).aggregate(
        count=Sum(Cast(KT("counts__purged"), IntegerField()), default=0)
    )
    return {"purged": purged["count"], "removed": Memory.objects.filter(state__in=DORMANT).count()}


def compare(candidate: Policy, current: Policy, limits: Limits, until: datetime) -> dict[str, Any]:
    """Compare the candidate with the current policy and the baselines, or report too little
    history.
    """
    try:
        with recorded_history(until, max_sweeps=MAX_SWEEPS) as history:
            removal_times = {"candidate": replay(history, candidate, limits)}
            same = all(getattr(candidate, name) == getattr(current, name) for name in SETTINGS)
            removal_times["current"] = (
                removal_times["candidate"] if same else replay(history, current, limits)
            )
    except TooLittleHistoryError as error:
        return error.report
    removal_times["keep_everything"] = np.full(len(history.memories), np.inf)
    removal_times |= replay_baselines(
        history, candidate, kept_counts(history, removal_times["candidate"])
    )
    needed = len(np.unique(history.needs["place"]))
    return {
        "enough_history": True,
        "basis": history.basis.value,
        "memories": len(history.memories),
        "needed": needed,
        "max_memories": limits.max_memories,
        "sweeps": [moment(at).isoformat(timespec="seconds") for at in history.sweeps],
        "policies": [
            _outcome(name, history, gone_at, needed) for name, gone_at in removal_times.items()
        ],
        "unseen": _unseen(),
    }
