"""Add, replace and remove index entries. All but the preparation needs the tenant's lock.

Each owner's index has a version. A new entry advances it by a random step and takes the result as
its own version. Any other change sets it to a new random number. So a version slightly above a
known one means that entries were only added, and tells which. The steps are random because a
rollback or a restore frees versions, and other entries must not reuse them.
"""

import secrets
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from memgov.core import binary_sql
from memgov.core.jobs.runner import start_unless_waiting
from memgov.memories.models import Memory
from memgov.search.embedding import Vectors, ensure_model
from memgov.search.embedding.vectors import (
    describe_model,
    encode,
    ensure_serving_model,
    expected_model,
)
from memgov.search.index.keywords import HASH_BYTES, TermHashes
from memgov.search.index.nearest import sign_bits
from memgov.search.models import INDEX_VERSION, EmbeddingModel, Tier, tier_of
from memgov.search.passages import MAX_SHORT_BYTES, is_long, passages_of
from memgov.search.vector_keys import encrypt_bits, rotate_for_index
from memgov.text import tokens
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

TURN_BITS = 24
REBUILD_JOB = "reindex"
# One call embeds the passages of about this many characters. The job does the rest, so that a
# batch of documents does not hold a request for minutes.
MAX_PASSAGE_CHARACTERS = 64_000

_COLUMNS = (
    *("stamp", "memory_id", "owner", "space", "place", "stated_at"),
    *("asks", "familiarity", "bits", "signature", "speaker", "passages", "version", "nonce"),
)
_ENTRY = ", ".join(["tenant_id", *_COLUMNS])
_ENTRY_VALUES = ", ".join(["%(tenant)s", *(f"%({name})b" for name in _COLUMNS)])
_INSERT = {
    Tier.FULL: f"""
        INSERT INTO search_entry ({_ENTRY}, vector) VALUES ({_ENTRY_VALUES}, %(vector)b)""",
    Tier.COMPACT: f"INSERT INTO search_compactentry ({_ENTRY}) VALUES ({_ENTRY_VALUES})",
}
_OF_MEMORIES = "tenant_id = %(tenant)s AND memory_id = ANY(%(ids)b::uuid[])"
_COMPACT = f"""
WITH taken AS (DELETE FROM search_entry WHERE {_OF_MEMORIES} RETURNING {_ENTRY}),
kept AS (INSERT INTO search_compactentry ({_ENTRY}) SELECT * FROM taken)
SELECT DISTINCT owner, 0 FROM taken
"""
# A memory has two entries while its tenant moves to another model.
_REMOVE = f"""
WITH taken AS (
    DELETE FROM {{table}} WHERE {_OF_MEMORIES} AND space = coalesce(%(space)s::int, space)
    RETURNING owner
)
SELECT owner, -count(*) FROM taken GROUP BY owner
"""


@dataclass(frozen=True, slots=True)
class Prepared:
    """A text's terms and vector, which are the slow part of indexing it."""

    text: str = field(repr=False)
    terms: list[str] = field(repr=False)
    model_name: str
    vector: Vectors = field(repr=False)
    # The sign bits of its passages, or None if they are left to the job.
    passages: bytes | None = field(repr=False)


def prepare(
    *, tenant: Tenant, texts: Sequence[str], defer_passages: bool = False
) -> list[Prepared]:
    """Embed and tokenise texts. Call it before taking any lock."""
    return prepare_for(model_for(tenant), texts, defer_passages=defer_passages) if texts else []


def model_for(tenant: Tenant) -> EmbeddingModel:
    """Return the embedding model that a write would use now."""
    with tenant_scope(tenant):
        model = expected_model()
    return model or describe_model(ensure_model())


def prepare_for(
    model: EmbeddingModel, texts: Sequence[str], *, defer_passages: bool = False
) -> list[Prepared]:
    """Embed and tokenise texts with this model. It needs no database, so any thread can call it."""
    distinct = list(dict.fromkeys(texts))
    bits = _passage_bits(model, distinct, 0 if defer_passages else MAX_PASSAGE_CHARACTERS)
    # The job that embeds a text's passages embeds it again, so its start will do until then.
    read = [text if text in bits else text[:MAX_SHORT_BYTES] for text in distinct]
    prepared = {
        text: Prepared(text, tokens.indexed_terms(text), model.name, vector, bits.get(text))
        for text, vector in zip(distinct, encode(model, read), strict=True)
    }
    return [prepared[text] for text in texts]


def _passage_bits(model: EmbeddingModel, texts: Sequence[str], room: int) -> dict[str, bytes]:
    passages = {}
    for text in texts:
        if room > 0 or not is_long(text):
            passages[text] = passages_of(text)
            room -= sum(map(len, passages[text]))
    vectors = iter(encode(model, list(chain.from_iterable(passages.values()))))
    return {
        text: b"".join(sign_bits(next(vectors)).tobytes() for _ in each)
        for text, each in passages.items()
    }


def start_rebuild() -> None:
    """Start the job that replaces outdated entries, unless one is waiting to start."""
    start_unless_waiting(current_tenant(), REBUILD_JOB)


def add(memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    """Index new memories. An archived or deleted one gets only a compact entry."""
    if not memories:
        return
    model = ensure_serving_model()
    if any(item.model_name != model.name for item in prepared):
        # The tenant changed its model between `prepare` and the lock.
        prepared = prepare_for(model, [item.text for item in prepared])
    add_entries(model, memories, prepared)


def replace(memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    """Index memories again after an edit, a restore or a return from the archive."""
    if ids := [memory.pk for memory in memories]:
        for tier in Tier:
            remove(tier, ids)
        add(memories, prepared)


def compact(memory_ids: Collection[UUID]) -> None:
    """Replace the entries of archived or deleted memories with compact ones."""
    if memory_ids:
        _reset_versions(dict(binary_sql.fetch(_COMPACT, {"ids": list(memory_ids)}, prepare=False)))


def remove(tier: Tier, ids: Collection[UUID], model_id: int | None = None) -> int:
    """Delete memories' entries from one table, for one model or all. Returns how many."""
    params = {"ids": list(ids), "space": model_id}
    growths: dict[int, int] = dict(
        binary_sql.fetch(_REMOVE.format(table=tier.value), params, prepare=False)
    )
    _reset_versions(growths)
    return -sum(growths.values())


def add_entries(
    model: EmbeddingModel, memories: Sequence[Memory], prepared: Sequence[Prepared]
) -> None:
    """Insert an entry for each memory, for this model."""
    hashes_of = cache(TermHashes)
    rows: dict[Tier, list[dict[str, Any]]] = {}
    versions = _new_versions([memory.owner for memory in memories])
    for memory, item, version in zip(memories, prepared, versions, strict=True):
        hashes, speaker = hashes_of(memory.owner), tokens.speaker(item.text)
        rows.setdefault(tier_of(memory.state), []).append(
            {
                "stamp": version,
                "memory_id": memory.pk,
                "owner": memory.owner,
                "space": model.pk,
                "place": place_of(memory),
                "stated_at": memory.created_at,
                "asks": tokens.is_question(item.text),
                "familiarity": float(np.linalg.norm(item.vector)),
                **encrypt_bits(
                    memory.owner, sign_bits(item.vector).tobytes(), item.passages or b""
                ),
                "signature": hashes.signature(item.terms),
                "speaker": hashes[speaker] if speaker else bytes(HASH_BYTES),
                "vector": HalfVector(rotate_for_index(item.vector, memory.owner, model.pk)),
                "version": 0 if item.passages is None else INDEX_VERSION,
            }
        )
    for tier, params in rows.items():
        binary_sql.execute_many(_INSERT[tier], params)
    if any(item.passages is None for item in prepared):
        start_rebuild()


MAX_VERSION_STEP = 2**22
# A new random version lands this close to the last one only once in 2²⁸ times.
MAX_APPEND_DISTANCE = 2**34

_RANDOM_VERSION = "(random() * 2 ^ 62)::bigint"
_ADVANCE_VERSIONS = f"""
WITH added (owner, growth, span) AS (
    SELECT * FROM unnest(%(owners)b::bigint[], %(growths)b::bigint[], %(spans)b::bigint[])
)
INSERT INTO search_corpus AS corpus (tenant_id, owner, size, stamp)
SELECT %(tenant)s, owner, growth, {_RANDOM_VERSION} FROM added
ON CONFLICT (owner, tenant_id) DO UPDATE SET size = corpus.size + excluded.size,
    stamp = corpus.stamp + (SELECT span FROM added WHERE added.owner = excluded.owner)
RETURNING owner, stamp
"""
_RESET_VERSIONS = f"""
MERGE INTO search_corpus corpus
USING unnest(%(owners)b::bigint[], %(growths)b::bigint[]) changed (owner, growth)
ON corpus.owner = changed.owner AND corpus.tenant_id = %(tenant)s
WHEN MATCHED AND size + growth = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET size = size + growth, stamp = {_RANDOM_VERSION}
"""


def _by_owner(growths: Mapping[int, int]) -> dict[str, list[int]]:
    return {
        "owners": list(growths),
        "growths": list(growths.values()),
    }


def _new_versions(owners: Sequence[int]) -> list[int]:
    """Advance the owners' versions, and return a version for each new entry."""
    growths, spans, offsets = Counter(owners), Counter[int](), []
    for owner in owners:
        spans[owner] += 1 + secrets.randbelow(MAX_VERSION_STEP)
        offsets.append(spans[owner])
    params = {**_by_owner(growths), "spans": [spans[owner] for owner in growths]}
    last = dict(binary_sql.fetch(_ADVANCE_VERSIONS, params, prepare=False))
    return [last[o] - spans[o] + offset for o, offset in zip(owners, offsets, strict=True)]


def _reset_versions(growths: Mapping[int, int]) -> None:
    """Give new random versions to owners that had entries moved or removed.

    `growths` has the change in each owner's number of entries: 0 or less.
    """
    if growths:
        binary_sql.execute(_RESET_VERSIONS, _by_owner(growths))


def place_of(memory: Memory) -> int:
    """Number a memory by its conversation and turn, so that neighbouring turns differ by one."""
    return ((memory.conversation_id or 0) << TURN_BITS) + (memory.turn or 0)
