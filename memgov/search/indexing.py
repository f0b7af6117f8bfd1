"""Keeping the index in step with the memories. All but `prepare` needs the tenant's lock."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from memgov.memories.models import Memory
from memgov.search import stamps, tokens
from memgov.search.embedding import Vectors, ensure_model
from memgov.search.hashing import HASH_BYTES, TermHashes
from memgov.search.models import Space
from memgov.search.spaces import draft_space, encode, ensure_serving_space, serving_space
from memgov.search.tiers import Tier, tier_of
from memgov.search.vectors import sign_bits
from tenants import binary
from tenants.models import Tenant
from tenants.scope import tenant_scope

TURN_BITS = 24

_COLUMNS = (
    *("stamp", "memory_id", "owner", "space", "place", "stated_at"),
    *("asks", "familiarity", "bits", "signature", "speaker"),
)
_SKETCH = ", ".join(["tenant_id", *_COLUMNS])
_SKETCH_VALUES = ", ".join(["%(tenant)s", *(f"%({name})b" for name in _COLUMNS)])
_INSERT = {
    Tier.FULL: f"""
        INSERT INTO search_entry ({_SKETCH}, vector) VALUES ({_SKETCH_VALUES}, %(vector)b)""",
    Tier.COMPACT: f"INSERT INTO search_compactentry ({_SKETCH}) VALUES ({_SKETCH_VALUES})",
}
_OF_MEMORIES = "tenant_id = %(tenant)s AND memory_id = ANY(%(ids)b::uuid[])"
_COMPACT = f"""
WITH taken AS (DELETE FROM search_entry WHERE {_OF_MEMORIES} RETURNING {_SKETCH}),
kept AS (INSERT INTO search_compactentry ({_SKETCH}) SELECT * FROM taken)
SELECT DISTINCT owner, 0 FROM taken
"""
# A memory has an entry in two spaces while its tenant moves to another model.
_REMOVE = f"""
WITH taken AS (
    DELETE FROM {{table}} WHERE {_OF_MEMORIES} AND space = coalesce(%(space)s::int, space)
    RETURNING owner
)
SELECT owner, -count(*) FROM taken GROUP BY owner
"""


@dataclass(frozen=True, slots=True)
class Prepared:
    """The slow part of indexing a text."""

    text: str = field(repr=False)
    terms: list[str] = field(repr=False)
    model: str
    vector: Vectors = field(repr=False)


def prepare(*, tenant: Tenant, texts: Sequence[str]) -> list[Prepared]:
    """Embed and tokenise. Call it before taking any lock."""
    return prepare_for(space_for(tenant), texts) if texts else []


def space_for(tenant: Tenant) -> Space:
    """The space that a write would go to now."""
    with tenant_scope(tenant):
        space = serving_space()
    return space or draft_space(ensure_model())


def prepare_for(space: Space, texts: Sequence[str]) -> list[Prepared]:
    """It needs no database, so any thread can do it."""
    distinct = list(dict.fromkeys(texts))
    prepared = {
        text: Prepared(text, tokens.indexed_terms(text), space.model, vector)
        for text, vector in zip(distinct, encode(space, distinct), strict=True)
    }
    return [prepared[text] for text in texts]


def add(memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    """Index new memories. One that is archived or deleted gets only its compact entry."""
    if not memories:
        return
    space = ensure_serving_space()
    if any(item.model != space.model for item in prepared):
        # The tenant changed its model between `prepare` and the lock.
        prepared = prepare_for(space, [item.text for item in prepared])
    add_entries(space, memories, prepared)


def replace(memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    """After an edit, a restore or a return from the archive."""
    if ids := [memory.pk for memory in memories]:
        for tier in Tier:
            remove(tier, ids)
        add(memories, prepared)


def compact(memory_ids: Collection[UUID]) -> None:
    """Keep only the compact entries of memories that were archived or deleted."""
    if memory_ids:
        stamps.note_departures(
            dict(binary.fetch(_COMPACT, {"ids": list(memory_ids)}, prepare=False))
        )


def remove(tier: Tier, ids: Collection[UUID], space: int | None = None) -> int:
    params = {"ids": list(ids), "space": space}
    growths: dict[int, int] = dict(
        binary.fetch(_REMOVE.format(table=tier.value), params, prepare=False)
    )
    stamps.note_departures(growths)
    return -sum(growths.values())


def add_entries(space: Space, memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    hashes_of = cache(TermHashes)
    rows: dict[Tier, list[dict[str, Any]]] = {}
    stamped = stamps.for_new_entries([memory.owner for memory in memories])
    for memory, item, stamp in zip(memories, prepared, stamped, strict=True):
        hashes, speaker = hashes_of(memory.owner), tokens.speaker(item.text)
        rows.setdefault(tier_of(memory.state), []).append(
            {
                "stamp": stamp,
                "memory_id": memory.pk,
                "owner": memory.owner,
                "space": space.pk,
                "place": ((memory.conversation_id or 0) << TURN_BITS) + (memory.turn or 0),
                "stated_at": memory.created_at,
                "asks": tokens.asks(item.text),
                "familiarity": float(np.linalg.norm(item.vector)),
                "bits": sign_bits(item.vector).tobytes(),
                "signature": hashes.signature(item.terms),
                "speaker": hashes[speaker] if speaker else bytes(HASH_BYTES),
                "vector": HalfVector(item.vector),
            }
        )
    for tier, params in rows.items():
        binary.execute_many(_INSERT[tier], params)
