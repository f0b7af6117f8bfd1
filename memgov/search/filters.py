"""The memories that one search may return, as SQL for the index's statements to join."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import Q, QuerySet
from psycopg.types.numeric import Int4

from memgov.memories import lookups
from memgov.memories.models import TENANT_WIDE, Conversation, Memory, Reason, Subject
from memgov.memories.visibility import visible_to
from memgov.policy.current import current_policy
from memgov.search.index.arrays import Array
from memgov.search.models import Key
from memgov.search.query import SearchQuery
from tenants import binary
from tenants.actors import Actor

_COLUMNS = [
    "id",
    "subject_id",
    "conversation_id",
    "state",
    "reason",
    "protected",
    "importance",
    "confidence",
    "tasks_served",
    "reference_count",
    "confirmed_at",
    "expires_at",
]

# `Memory.current_confidence`, `.owner` and `.standing` in SQL. exp() fails on underflow.
_WITHIN_REACH = """
SELECT * FROM (
    SELECT *, coalesce(subject_id, -conversation_id, 0) AS owner,
        confidence * exp(least(0, greatest(-500,
            %(fading)s::float8 * (date_part('epoch', confirmed_at) - %(now)s::float8)
        ))) AS current_confidence,
        state <> 'active' OR (
            date_part('epoch', expires_at) <= %(now)s::float8 AND NOT protected
        ) IS TRUE AS is_demoted
    FROM ({visible}) visible ({columns})
) memory
WHERE (subject_id = %(subject)s::bigint OR subject_id IS NULL)
    AND owner IN (0, %(subject)s::bigint, %(conversation)s::bigint)
    AND state = ANY(string_to_array(%(states)s, ' ')) AND reason <> %(unwanted_reason)s
    AND confidence >= %(min_confidence)s::float8
"""
_LN_2 = 0.6931471805599453


@dataclass(frozen=True)
class Owners:
    subject: Subject | None
    conversation: Conversation | None

    @classmethod
    def named_in(cls, query: SearchQuery) -> "Owners":
        subject, conversation = query.subject, query.conversation
        return cls(
            lookups.find_subject(subject) if subject else None,
            lookups.find_named(Conversation, conversation) if conversation else None,
        )

    @property
    def ids(self) -> Sequence[int]:
        subject = [self.subject.pk] if self.subject else []
        return [TENANT_WIDE, *subject, *([-self.conversation.pk] if self.conversation else [])]


@dataclass(frozen=True)
class Reach:
    owners: Sequence[int]
    sql: str
    params: dict[str, Any]


def _conditions(query: SearchQuery) -> Q:
    wanted = {
        "labels__contains": lookups.labels(query.tags, query.metadata),
        "ttl_class": query.ttl_class,
        "agent__name": query.agent,
        "created_at__gte": query.created_after,
        "created_at__lt": query.created_before,
    }
    return Q(**{name: value for name, value in wanted.items() if value}) & (query.where or Q())


def _compiled(memories: QuerySet[Memory]) -> tuple[str, dict[str, Any]]:
    sql, values = memories.values_list(*_COLUMNS).query.sql_with_params()
    # Django marks any number in an array as four bytes long, which a label is not.
    plain = [int(value) if isinstance(value, Int4) else value for value in values]
    params = {f"visible{place}": value for place, value in enumerate(plain)}
    # Escaped twice, since filling in the names takes one level off.
    named = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in params)
    return _WITHIN_REACH.format(visible=named, columns=", ".join(_COLUMNS)), params


@lru_cache(maxsize=1024)
def _compiled_for(actor: Actor, agent: str, subject_digest: str) -> tuple[str, dict[str, Any]]:
    """The statement, not its answer: a consent or a restriction is still read by each search."""
    return _compiled(visible_to(actor))


def reach_of(
    query: SearchQuery,
    *,
    visible: Actor | QuerySet[Memory],
    owners: Owners,
    states: Collection[str],
    now: datetime,
) -> Reach:
    """An actor stands for all that is visible to it.

    Raises EmptyResultSet if Django can tell that the conditions leave nothing.
    """
    policy = current_policy()
    conditions = _conditions(query)
    if isinstance(visible, Actor) and not conditions:
        sql, params = _compiled_for(visible, visible.agent, visible.subject_digest)
    else:
        memories = visible_to(visible) if isinstance(visible, Actor) else visible
        sql, params = _compiled(memories.filter(conditions))
    least = policy.min_confidence if query.min_confidence is None else query.min_confidence
    return Reach(
        owners.ids,
        sql,
        {
            **params,
            "subject": owners.subject.pk if owners.subject else TENANT_WIDE,
            "conversation": -owners.conversation.pk if owners.conversation else TENANT_WIDE,
            "states": " ".join(states),
            "unwanted_reason": "none" if query.include_superseded else Reason.SUPERSEDED.value,
            "min_confidence": least,
            "fading": _LN_2 / (policy.confidence_half_life_days * 86_400),
            "now": now.timestamp(),
        },
    )


# OFFSET 0 keeps it a lookup by key, whatever the planner believes of the tenant's size.
_STANDINGS = """
SELECT uuid_send(memory.id), is_demoted, importance, tasks_served, reference_count,
    current_confidence
FROM unnest(%(ids)b::uuid[]) wanted (id)
CROSS JOIN LATERAL ({reach} AND id = wanted.id OFFSET 0) memory
"""
_ALL_KEYS = "SELECT string_agg(uuid_send(id), '') FROM ({reach}) memory"


class RankInputs(NamedTuple):
    is_demoted: bool
    importance: float
    tasks_served: int
    reference_count: int
    confidence: float


def rank_inputs(reach: Reach, keys: Iterable[Key]) -> dict[Key, RankInputs]:
    """Of those that are within reach."""
    params = {**reach.params, "ids": [UUID(bytes=key) for key in keys]}
    rows = binary.fetch(_STANDINGS.format(reach=reach.sql), params)
    return {key: RankInputs(*values) for key, *values in rows}


def keys_within(reach: Reach) -> Array:
    # How best to find the memories that pass a filter depends on the filter's values.
    [(keys,)] = binary.fetch(_ALL_KEYS.format(reach=reach.sql), reach.params, prepare=False)
    return np.frombuffer(keys or b"", "V16")


def likely_among(keys: Array, others: Array) -> Array:
    """Compared by halves folded into one number, which is far quicker and very seldom too kind."""
    folded = [np.bitwise_xor(*each.view(np.uint64).reshape(-1, 2).T) for each in (keys, others)]
    return np.isin(*folded)
