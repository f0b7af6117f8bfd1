"""What ranking needs to know of the memories that the index offers, and their neighbours."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from memgov.search.hashing import SHORT_BYTES
from memgov.search.nearest import vector_params
from memgov.search.question import Question
from memgov.search.reach import Reach
from memgov.search.tiers import Key, Tier
from tenants import binary

NEIGHBOURING_TURNS = 2
SAMPLED_TERMS = 256
# About the standard error of a similarity that is estimated from bits.
ESTIMATE_MARGIN = 0.04

_ENTRY = f"""
SELECT {{familiarity}} AS familiarity, {{similarity}} AS similarity, {{bits}} AS bits,
    speaker, asks, length, substring(signature FOR {SAMPLED_TERMS * SHORT_BYTES}) AS signature
FROM {{table}}
WHERE memory_id = memory.id AND space = %(space)s::int AND tenant_id = %(tenant)s
"""
_ENTRIES = {
    Tier.FULL: _ENTRY.format(
        table=Tier.FULL.value,
        familiarity="l2_norm(vector)",
        similarity="-(vector <#> %(vector)b::halfvec)",
        bits="NULL::bytea",
    ),
    Tier.COMPACT: _ENTRY.format(
        table=Tier.COMPACT.value,
        familiarity="familiarity",
        similarity="NULL::float8",
        bits="varbit_send(bits)",
    ),
}
# OFFSET 0 keeps each step a lookup by key, whatever the planner believes of the tenant's size.
_CANDIDATES = f"""
SELECT uuid_send(memory.id), owner, conversation_id, turn, date_part('epoch', created_at),
    is_demoted, importance, tasks_served, reference_count, current_confidence,
    speaker, asks, length, signature, familiarity, similarity, bits
FROM (
    SELECT unnest(%(ids)b::uuid[]) AS id
    UNION
    SELECT near.id FROM unnest(%(seeds)b::uuid[]) seed (id)
    CROSS JOIN LATERAL (
        SELECT conversation_id, turn FROM memories_memory WHERE id = seed.id OFFSET 0
    ) place
    CROSS JOIN LATERAL (
        SELECT id FROM memories_memory WHERE conversation_id = place.conversation_id
            AND turn BETWEEN place.turn - {NEIGHBOURING_TURNS} AND place.turn + {NEIGHBOURING_TURNS}
        OFFSET 0
    ) near
) wanted
CROSS JOIN LATERAL ({{reach}} AND id = wanted.id OFFSET 0) memory
CROSS JOIN LATERAL ({{entries}} LIMIT 1) entry
"""


class Candidate(NamedTuple):
    key: Key
    owner: int
    conversation: int | None
    turn: int | None
    created_at: float
    is_demoted: bool
    importance: float
    tasks_served: int
    reference_count: int
    confidence: float
    speaker: bytes
    asks: bool
    length: int
    signature: bytes
    familiarity: float
    similarity: float

    @property
    def id(self) -> UUID:
        return UUID(bytes=self.key)


def load_candidates(
    question: Question,
    reach: Reach,
    *,
    tiers: Sequence[Tier],
    ids: Iterable[Key],
    seeds: Iterable[Key],
) -> dict[Key, Candidate]:
    """Those of `ids`, and of the turns around `seeds`, that are within reach."""
    entries = " UNION ALL ".join(_ENTRIES[tier] for tier in tiers)
    params = {"ids": binary.raw_uuids(ids), "seeds": binary.raw_uuids(seeds)}
    rows = binary.fetch(
        _CANDIDATES.format(reach=reach.sql, entries=entries),
        {**reach.params, **vector_params(question), **params},
    )
    return {row[0]: _candidate(question, row) for row in rows}


def _candidate(question: Question, row: tuple[Any, ...]) -> Candidate:
    candidate, bits = Candidate._make(row[:-1]), row[-1]
    if bits is None:
        return candidate
    # The query's full vector against the memory's signs, which keep sqrt(2/π) of a direction.
    dimensions = len(question.vector)
    signs = np.unpackbits(np.frombuffer(bits, np.uint8, offset=4), count=dimensions) * 2.0 - 1
    estimate = float(question.vector @ signs) * math.sqrt(math.pi / 2 / dimensions)
    return candidate._replace(similarity=candidate.familiarity * min(1, estimate - ESTIMATE_MARGIN))
