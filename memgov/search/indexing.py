"""Keeping the index in step with the memories. All but `prepare` needs the tenant's lock."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from uuid import UUID

import numpy as np

from memgov.memories.models import DORMANT, Memory
from memgov.search import tokens
from memgov.search.embedding import Vectors, ensure_model
from memgov.search.hashing import TermHashes
from memgov.search.models import Space
from memgov.search.spaces import draft_space, encode, ensure_serving_space, serving_space
from memgov.search.vectors import halfvec, sign_bits
from tenants import binary
from tenants.models import Tenant
from tenants.scope import tenant_scope
from tenants.sql import execute

SMALLINT_MAX = 32_767

_SKETCH = "tenant_id, memory_id, owner, space, length, bits, signature, speaker, asks"
_SKETCH_VALUES = """%(tenant)s, %(memory)s, %(owner)s, %(space)s, %(length)s, %(bits)b,
    %(signature)s, %(speaker)s, %(asks)s"""
_INSERT_ENTRY = f"""
INSERT INTO search_entry ({_SKETCH}, vector) VALUES ({_SKETCH_VALUES}, %(vector)b)
"""
_INSERT_COMPACT = f"""
INSERT INTO search_compactentry ({_SKETCH}, familiarity) VALUES ({_SKETCH_VALUES}, %(familiarity)s)
"""
_INSERT_POSTINGS = """
WITH posted AS (
    INSERT INTO search_posting (tenant_id, term, memory_id, frequency, length)
    SELECT %(tenant)s, term, (%(ids)b::uuid[])[place], frequency, (%(lengths)b::bigint[])[place]
    FROM unnest(%(terms)b::bigint[], %(places)b::bigint[], %(frequencies)b::bigint[])
        AS posting (term, place, frequency)
)
INSERT INTO search_corpus AS corpus (tenant_id, owner, size, length)
SELECT %(tenant)s, owner, count(*), sum(length)
FROM unnest(%(owners)b::bigint[], %(lengths)b::bigint[]) AS added (owner, length) GROUP BY owner
ON CONFLICT (owner, tenant_id) DO UPDATE
SET size = corpus.size + excluded.size, length = corpus.length + excluded.length
"""
_OF_MEMORIES = "tenant_id = %(tenant)s AND memory_id = ANY(%(ids)b::uuid[])"
# A memory has an entry in two spaces while its tenant moves to another model.
_TAKE_ENTRIES = f"""
WITH taken AS (
    DELETE FROM search_entry WHERE {_OF_MEMORIES}
    RETURNING {_SKETCH}, l2_norm(vector) AS familiarity
), kept AS (
    INSERT INTO search_compactentry ({_SKETCH}, familiarity) SELECT * FROM taken WHERE %(keep)s
), counted AS (
    UPDATE search_corpus corpus
    SET size = corpus.size - gone.size, length = corpus.length - gone.length
    FROM (
        SELECT owner, count(*) AS size, sum(length) AS length
        FROM (SELECT DISTINCT memory_id, owner, length FROM taken) memories GROUP BY owner
    ) gone
    WHERE corpus.tenant_id = %(tenant)s AND corpus.owner = gone.owner
    RETURNING corpus.owner, corpus.size
)
SELECT (SELECT count(*) FROM taken), ARRAY(SELECT owner FROM counted WHERE size = 0)
"""
_FORGET_OWNERS = (
    "DELETE FROM search_corpus WHERE tenant_id = %(tenant)s AND owner = ANY(%(owners)s)"
)


@dataclass(frozen=True, slots=True)
class Prepared:
    """The slow part of indexing a text."""

    text: str = field(repr=False)
    terms: Counter[str] = field(repr=False)
    model: str
    vector: Vectors = field(repr=False)

    @property
    def length(self) -> int:
        return min(self.terms.total(), SMALLINT_MAX)


def prepare(*, tenant: Tenant, texts: Sequence[str]) -> list[Prepared]:
    """Embed and tokenise. Call it before taking any lock."""
    if not texts:
        return []
    with tenant_scope(tenant):
        space = serving_space()
    return prepare_for(space or draft_space(ensure_model()), texts)


def prepare_for(space: Space, texts: Sequence[str]) -> list[Prepared]:
    distinct = list(dict.fromkeys(texts))
    prepared = {
        text: Prepared(text, Counter(tokens.terms(text)), space.model, vector)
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
    pairs = zip(memories, prepared, strict=True)
    _add_postings([(memory, item) for memory, item in pairs if memory.state not in DORMANT])


def replace(memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    """After an edit, a restore or a return from the archive."""
    if ids := [memory.pk for memory in memories]:
        remove_postings(ids)
        remove_entries(ids)
        remove_compact_entries(ids)
        add(memories, prepared)


def compact(memory_ids: Collection[UUID]) -> None:
    """Keep only the compact entries of memories that were archived or deleted."""
    if memory_ids:
        remove_postings(memory_ids)
        _take_entries(memory_ids, keep_compact=True)


def add_entries(space: Space, memories: Sequence[Memory], prepared: Sequence[Prepared]) -> None:
    hashes_of = cache(TermHashes)
    rows: dict[str, list[dict[str, Any]]] = {}
    for memory, item in zip(memories, prepared, strict=True):
        hashes, speaker = hashes_of(memory.owner), tokens.speaker(item.text)
        rows.setdefault(_INSERT_COMPACT if memory.state in DORMANT else _INSERT_ENTRY, []).append(
            {
                "memory": memory.pk,
                "owner": memory.owner,
                "space": space.pk,
                "length": item.length,
                "bits": sign_bits(item.vector),
                "signature": hashes.signature(item.terms),
                "speaker": hashes.short(speaker) if speaker else b"",
                "asks": tokens.asks(item.text),
                "vector": halfvec(item.vector),
                "familiarity": float(np.linalg.norm(item.vector)),
            }
        )
    for statement, params in rows.items():
        binary.execute_many(statement, params)


def _add_postings(pairs: Sequence[tuple[Memory, Prepared]]) -> None:
    if not pairs:
        return
    hashes_of = cache(TermHashes)
    postings = [
        (hashes_of(memory.owner)[term], place, min(frequency, SMALLINT_MAX))
        for place, (memory, item) in enumerate(pairs, 1)
        for term, frequency in item.terms.items()
    ]
    terms, places, frequencies = np.array(postings, np.int64).reshape(-1, 3).T
    binary.execute(
        _INSERT_POSTINGS,
        {
            "ids": binary.uuids(memory.pk for memory, _ in pairs),
            "owners": binary.bigints([memory.owner for memory, _ in pairs]),
            "lengths": binary.bigints([item.length for _, item in pairs]),
            "terms": binary.bigints(terms),
            "places": binary.bigints(places),
            "frequencies": binary.bigints(frequencies),
        },
    )


def _take_entries(ids: Collection[UUID], *, keep_compact: bool) -> int:
    params = {"ids": binary.uuids(ids), "keep": keep_compact}
    [(count, emptied)] = binary.fetch(_TAKE_ENTRIES, params, prepare=False)
    if emptied:
        execute(_FORGET_OWNERS, {"owners": emptied})
    return int(count)


def _delete(table: str, ids: Collection[UUID]) -> int:
    return binary.execute(f"DELETE FROM {table} WHERE {_OF_MEMORIES}", {"ids": binary.uuids(ids)})


def remove_entries(ids: Collection[UUID]) -> int:
    return _take_entries(ids, keep_compact=False)


def remove_postings(ids: Collection[UUID]) -> int:
    return _delete("search_posting", ids)


def remove_compact_entries(ids: Collection[UUID]) -> int:
    return _delete("search_compactentry", ids)
