"""What was written and what was asked for, as arrays here and as temporary tables in PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from django.db import models
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from memgov.core.sql import execute, fetch
from memgov.memories.models import IMPORTANCE_STEP
from memgov.memories.policy.current import current_policy

DAY = 86_400
LONGEST = timedelta(days=365)
LEAST_DAYS = 7
LEAST_NEEDED = 20
# A replayed sweep scores every memory, so the larger a tenant is, the fewer it gets.
SCORINGS = 800_000
FEWEST_SWEEPS = 8

Times = NDArray[np.float64]
Rows = NDArray[Any]

_MEMORY = np.dtype([("created", ">f8"), ("importance", ">f8"), ("bytes", ">i4")])
_EVENT = np.dtype([("place", ">i4"), ("at", ">f8"), ("used", "?"), ("wrong", "?")])

# Being missed raised a memory's importance and protected it, which a replay must not know sooner.
# An ephemeral memory leaves with its conversation, under any policy.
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
# Packed, because a million rows take seconds to become Python objects. OFFSET 0 has the events read
# as they are stored, which is nearly the order of time, and not memory by memory.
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
# What feedback said of each memory between two sweeps. A use ends a streak of being ignored.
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
            "least_days": LEAST_DAYS,
            "least_needed": LEAST_NEEDED,
            "message": f"Too little history: it takes searches that needed {LEAST_NEEDED} "
            f"memories over {LEAST_DAYS} days, and there are {needed} over {int(days)}.",
        }


@dataclass(frozen=True)
class History:
    """Times are seconds since the epoch. A memory's place is its row in `memories`."""

    memories: Rows
    # These two are in the order of time.
    accesses: Rows
    needs: Rows
    basis: Basis
    sweeps: Times

    @property
    def written(self) -> list[int]:
        """How many memories there had been by each sweep."""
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


def _read(until: datetime, most_sweeps: int, basis: Basis | None) -> History:
    memories, regrets = _rows(_MEMORIES, _MEMORY, until), _rows(_REGRETS, _EVENT, until)
    accesses = _in_order(_rows(_ACCESSES, _EVENT, until))
    recent = _in_order(accesses[~accesses["wrong"]], regrets)
    recent = recent[recent["at"] >= (until - LONGEST).timestamp()]
    used = recent[recent["used"]]
    basis = basis or (Basis.USED if _distinct(used) >= LEAST_NEEDED else Basis.RETURNED)
    needs, end = used if basis == Basis.USED else recent, until.timestamp()
    days = (end - needs["at"][0]) / DAY if len(needs) else 0
    if days < LEAST_DAYS or _distinct(needs) < LEAST_NEEDED:
        raise TooLittleHistoryError(days=days, needed=_distinct(needs))
    count = min(round(days) + 1, most_sweeps, max(FEWEST_SWEEPS, SCORINGS // len(memories)))
    return History(memories, accesses, needs, basis, np.linspace(needs["at"][0] - 1, end, count))


@contextmanager
def recorded_history(
    until: datetime, *, most_sweeps: int, basis: Basis | None = None
) -> Iterator[History]:
    """The current tenant's. It can be replayed inside the block."""
    # Compiling each of the many short statements would take longer than running it.
    execute("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
    execute(_RECORD, {"until": until, "protect_at": current_policy().protect_at})
    execute("ANALYZE recorded (place, created_at)")
    try:
        history = _read(until, most_sweeps, basis)
    except TooLittleHistoryError:
        execute("DROP TABLE recorded")
        raise
    execute(_FEEDBACK, {"until": until, "sweeps": list(map(moment, history.sweeps))})
    execute("CREATE INDEX ON recorded_feedback (sweep); ANALYZE recorded_feedback (sweep)")
    yield history
    execute("DROP TABLE recorded, recorded_feedback")
