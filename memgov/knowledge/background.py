"""Selects what a context holds besides matches: standing facts, the buffer and lasting facts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS
from django.utils import timezone
from psycopg.types.numeric import Int4

from memgov.core import binary_sql
from memgov.knowledge.profiles.current import current_interests
from memgov.knowledge.topics import Topic
from memgov.memories.models import SEARCHED, Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import get_memories
from memgov.search.filters import Filter, Owners
from memgov.search.index import nearest
from memgov.search.index.cache import load_indexes
from memgov.search.models import Tier
from memgov.search.query import ParsedQuery, SearchQuery
from tenants.actors import Actor
from tenants.fields import Encrypted

# Lasting facts are sought among this many of the memories that are closest to the query.
MAX_NEAREST = 200
# Added to the similarity of a plain preference or fact, so that it outranks chat on its subject.
SURELY_LASTING_BONUS = 0.15
# Taken off for each doubling of a line's length, since it then takes the place of two others.
LENGTH_PENALTY = 0.1
DATE_LENGTH = 40
MIN_USES_FOR_OFTEN = 2
MAX_LISTED = 200
MAX_SECRETS = 100


class Reason(StrEnum):
    """Why a memory is in a context. The first four are standing facts, by their importance."""

    SAFETY = "safety"
    RULE = "rule"
    KNOWLEDGE = "knowledge"
    PROTECTED = "protected"
    BUFFER = "buffer"
    LASTING = "lasting"
    MATCH = "match"


_STANDING = (Reason.SAFETY, Reason.RULE, Reason.KNOWLEDGE, Reason.PROTECTED)

# What a line needs. Loading whole memories would take several times as long.
_NEEDED = {
    *("id", "content", "speaker", "attribute", "topics", "duplicate_group", "ttl_class"),
    *("spans", "entity"),
    *("protected", "confidence", "created_at", "restated_at", "first_stated_at", "expires_at"),
}
_FIELDS: list[Any] = [each for each in Memory._meta.concrete_fields if each.name in _NEEDED]
_NAMES = [each.name for each in _FIELDS]
_COLUMNS = ", ".join(f"m.{name}" for name in _NAMES)
_COMPARED = ("subject_id", "conversation_id", "turn", "importance", "reference_count", "state")

# A doubted text may be pasted, so it comes only to a query that it matches.
_IS_LASTING = f"""
m.ttl_class <> 'ephemeral' AND (m.state = 'active' OR %(is_past)s)
AND m.confidence >= %(verify_below)s
AND NOT %(confidential)s = ANY(m.topics)
AND (m.protected OR coalesce(m.expires_at > %(now)s, true)) AND (
    %(lasting)s = ANY(m.topics) OR m.reference_count >= {MIN_USES_FOR_OFTEN}
)"""
_IS_OWN = "(m.subject_id IS NOT NULL OR m.conversation_id IS NOT NULL)"
# Each row has its part, its place there, and for a standing fact its rank and their total number.
# The order of standing facts depends on nothing that reading or feedback changes.
_BACKGROUND = f"""
WITH allowed AS NOT MATERIALIZED ({{allowed}}), standing AS (
    SELECT DISTINCT ON (coalesce(duplicate_group, id)) id, importance, created_at,
        NOT {_IS_OWN} AS is_shared,
        CASE WHEN %(safety)s = ANY(topics) THEN 0 WHEN %(rule)s = ANY(topics) THEN 1
            WHEN (SELECT approved FROM knowledge_promotion WHERE memory_id = m.id) THEN 2
            ELSE 3 END AS rank
    FROM allowed m WHERE protected AND NOT %(only_confidential)s = ANY(topics)
    AND ({_IS_OWN} OR coalesce((
        -- A shared memory about certain people does not belong in everybody's prompt.
        SELECT bool_or(subject_id IS NOT DISTINCT FROM %(subject)s) FROM memories_mention
        WHERE memory_id = m.id
    ), true))
    ORDER BY coalesce(duplicate_group, id), id
), ranked AS (
    SELECT id, rank, count(*) OVER () AS total,
        row_number() OVER (ORDER BY rank, is_shared, importance DESC, created_at, id) AS place
    FROM standing ORDER BY place LIMIT %(limit)s
), near AS (
    SELECT place, m.*
    FROM unnest(%(near)b::uuid[]) WITH ORDINALITY near (id, place) CROSS JOIN LATERAL (
        SELECT {_COLUMNS} FROM allowed m WHERE m.id = near.id AND {_IS_LASTING} OFFSET 0
    ) m
    ORDER BY place LIMIT %(limit)s
)
SELECT 'standing', place, rank, total, m.* FROM ranked CROSS JOIN LATERAL (
    SELECT {_COLUMNS} FROM memories_memory m WHERE m.id = ranked.id OFFSET 0
) m
UNION ALL (
    SELECT 'buffer', -turn, 0, 0, {_COLUMNS} FROM allowed m
    WHERE ttl_class = 'ephemeral' AND (state = 'active' OR %(is_past)s)
        AND conversation_id = %(conversation)s
        AND (protected OR coalesce(expires_at > %(now)s, true))
    ORDER BY turn DESC LIMIT %(buffer_size)s
) UNION ALL (
    SELECT 'secret', 0, 0, 0, {_COLUMNS} FROM allowed m
    WHERE protected AND %(confidential)s = ANY(topics) ORDER BY id DESC LIMIT {MAX_SECRETS}
) UNION ALL (
    SELECT 'near', place, 0, 0, {_COLUMNS} FROM near m
) UNION ALL (
    SELECT 'other', row_number() OVER (ORDER BY importance DESC, id DESC), 0, 0, {_COLUMNS}
    FROM allowed m WHERE subject_id = %(subject)s AND NOT protected AND {_IS_LASTING} {{narrowed}}
        AND id <> ALL(ARRAY(SELECT id FROM near))
    ORDER BY importance DESC, id DESC LIMIT %(limit)s - (SELECT count(*) FROM near)
)
ORDER BY 1, 2
"""
# With a query, the other lasting facts are found by their meaning, and an index holds these.
_ONLY_PREFERENCES = "AND ttl_class = 'preference'"


@dataclass
class Background:
    """The memories that a context may hold whether or not they match. Each list is best first."""

    standing: list[tuple[Memory, Reason]] = field(default_factory=list)
    # How many standing facts there are, including those beyond the limit.
    standing_count: int = 0
    buffer: list[Memory] = field(default_factory=list)
    lasting: list[Memory] = field(default_factory=list)
    # The latest protected memories that hold a secret.
    secrets: list[Memory] = field(default_factory=list)
    # The labels of the subject's current interests.
    interests: Sequence[str] = ()
    # Of the memories that are closest to the query.
    similarities: Mapping[UUID, float] = field(default_factory=dict)


def waits_to_be_asked(memory: Memory) -> bool:
    """Tell whether a memory is protected and yet no standing fact. `_BACKGROUND` has it in SQL."""
    return memory.protected and Topic.ONLY_CONFIDENTIAL.label in memory.topics


def _nearest(parsed: ParsedQuery | None, owners: Owners) -> dict[UUID, float]:
    """Return the similarities of the owners' closest memories, best first and with no floor."""
    own = owners.ids[1:]
    if not (parsed and parsed.reliability and own):
        return {}
    found: list[tuple[float, bytes]] = []
    for cache_key, index in load_indexes(own, parsed.model, [Tier.FULL]).items():
        rows = nearest.shortlist(parsed.vectors, index, None, MAX_NEAREST)
        scores = nearest.similarities(parsed.vectors, cache_key, index, rows)
        best = nearest.best(scores, index.key[rows], MAX_NEAREST)
        found += zip(scores[best].tolist(), index.key[rows[best]].tolist(), strict=True)
    return {UUID(bytes=key): score for score, key in sorted(found, reverse=True)}


def _memory(values: Sequence[Any]) -> Memory:
    converted = [
        each.from_db_value(value, None, None) if isinstance(each, Encrypted) else value
        for each, value in zip(_FIELDS, values, strict=True)
    ]
    return Memory.from_db(DEFAULT_DB_ALIAS, _NAMES, converted)


def _bindable(value: Any) -> Any:
    """Unwrap an integer, since the ORM declares even a keyed hash as one of four bytes."""
    return int(value) if isinstance(value, Int4) else value


def load_background(
    actor: Actor, query: SearchQuery, parsed: ParsedQuery | None, owners: Owners, limit: int
) -> Background:
    """Load up to `limit` memories of each kind, from those that the query's filter allows."""
    allowed = Filter.of(actor, query, owners, query.states or SEARCHED)
    selection, policy = allowed.compiled((*_NAMES, *_COMPARED)), current_policy()
    found = Background(similarities=_nearest(parsed, owners), interests=current_interests(allowed))
    rows = binary_sql.fetch(
        _BACKGROUND.format(
            allowed=selection.sql,
            narrowed=_ONLY_PREFERENCES if found.similarities else "",
        ),
        {
            **{name: _bindable(value) for name, value in selection.params.items()},
            **{topic.value: topic.label for topic in Topic},
            "subject": owners.subject_id,
            "conversation": owners.conversation_id,
            "near": list(found.similarities),
            "now": query.as_of or timezone.now(),
            "is_past": bool(query.as_of),
            "limit": limit,
            "buffer_size": policy.buffer_size,
            "verify_below": policy.verify_below,
        },
    )
    for part, _, rank, total, *columns in rows:
        if part == "standing":
            found.standing.append((_memory(columns), _STANDING[rank]))
            found.standing_count = total
        elif part == "buffer":
            found.buffer.append(_memory(columns))
        elif part == "secret":
            found.secrets.append(_memory(columns))
        else:
            found.lasting.append(_memory(columns))
    sure = Topic.SURELY_LASTING.label

    def closeness(memory: Memory) -> float:
        bonus = SURELY_LASTING_BONUS * (sure in memory.topics)
        cost = LENGTH_PENALTY * math.log2(len(memory.content) + DATE_LENGTH)
        return found.similarities.get(memory.pk, -1) + bonus - cost

    found.lasting = sorted(found.lasting, key=closeness, reverse=True)
    return found


def standing_facts(actor: Actor, subject: str) -> list[Memory]:
    """Return the standing facts of a subject's contexts, whole and in their order."""
    query = SearchQuery(text="", subject=subject)
    background = load_background(actor, query, None, Owners.named_in(query), MAX_LISTED)
    return get_memories(actor, [memory.pk for memory, _ in background.standing])
