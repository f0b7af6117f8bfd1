"""Find the vectors in an index that are nearest to a query's.

Tenants share no approximate index. One owner's rows are scanned, so a tenant's results never depend
on other tenants.
"""

import math
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from pgvector import HalfVector

from memgov.core import binary_sql
from memgov.search.embedding import Vectors
from memgov.search.index.arrays import Array, CacheKey, Index, Rows
from memgov.search.models import Tier
from memgov.search.vector_keys import rotate_for_index

# Up to this many memories, every vector is compared.
MAX_EXACT_ROWS = 2000
# About the standard error of a similarity that is estimated from bits.
ESTIMATE_MARGIN = 0.04

# OFFSET 0 keeps it a lookup by key, whatever the planner believes of the tenant's size.
_SIMILARITIES = """
SELECT string_agg(float8send(coalesce(similarity, 0)), '' ORDER BY wanted.place)
FROM unnest(%(ids)b::uuid[]) WITH ORDINALITY wanted (id, place) LEFT JOIN LATERAL (
    SELECT -(vector <#> CASE nonce WHEN 0 THEN %(vector)b::halfvec ELSE %(rotated)b::halfvec END)
        AS similarity
    FROM search_entry
    WHERE memory_id = wanted.id AND space = %(space)s::int AND tenant_id = %(tenant)s OFFSET 0
) entry ON true
"""


def similarities(vectors: Vectors, cache_key: CacheKey, index: Index, rows: Rows) -> Array:
    """Return each row's highest similarity to any of the vectors, whole or in a passage.

    For compact entries and passages they are estimates.
    """
    found: Array
    if index.has_vectors:
        rotated = rotate_for_index(vectors, cache_key.owner, cache_key.model_id)
        found = (index.vector[rows].astype(np.float32) @ rotated.T).max(axis=1) * index.step[rows]
    elif cache_key.tier is Tier.FULL:
        found = np.max([stored_similarities(v, cache_key, index.key[rows]) for v in vectors], 0)
    else:
        found = index.reliability[rows] * _estimates(vectors, index.bits[rows])
    for place in index.passage_count[rows].nonzero()[0].tolist():
        found[place] = max(found[place], passage_similarities(vectors, index, rows[place]).max())
    # The last digits depend on a row's position in the product, and must not break a tie.
    return found.astype(np.float64).round(5)


def vectors_of(index: Index, rows: Rows) -> Vectors:
    """Return vectors to compare these rows with each other. Of a large index they are estimates."""
    if index.has_vectors:
        vectors: Vectors = index.vector[rows] * index.step[rows, None]
        return vectors
    signs = np.unpackbits(np.ascontiguousarray(index.bits[rows]).view(np.uint8), axis=1)
    # Signs on both sides scale a small cosine by 2/π.
    scale = index.reliability[rows, None] * math.sqrt(math.pi / 2 / signs.shape[1])
    return np.asarray((signs * np.float32(2) - 1) * scale, np.float32)


def passage_similarities(vectors: Vectors, index: Index, row: int) -> Array:
    found: Array = index.reliability[row] * _estimates(vectors, index.passages_of(row))
    return found


def _estimates(vectors: Vectors, bits: Array) -> Array:
    """Compare vectors with the signs of others, which scales a cosine by sqrt(2/π)."""
    size = vectors.shape[1]
    signs = np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=1, count=size)
    cosines = ((signs * np.float32(2) - 1) @ vectors.T).max(axis=1) * math.sqrt(math.pi / 2 / size)
    found: Array = np.minimum(1, cosines - ESTIMATE_MARGIN)
    return found


def stored_similarities(vector: Vectors, cache_key: CacheKey, keys: Array) -> Array:
    """Compute similarities in PostgreSQL, for an index too large to cache its vectors."""
    ids = [UUID(bytes=key) for key in keys.tolist()]
    rotated = HalfVector(rotate_for_index(vector, cache_key.owner, cache_key.model_id))
    both = {"vector": HalfVector(vector), "rotated": rotated}
    params = {"ids": ids, "space": cache_key.model_id, **both}
    [(found,)] = binary_sql.fetch(_SIMILARITIES, params, prepare=False)
    return np.frombuffer(found or b"", ">f8")


def shortlist(vectors: Vectors, index: Index, among: Array | None, count: int) -> Rows:
    """Narrow the rows in `among` by Hamming distance, to those worth comparing exactly."""
    rows: Rows = np.arange(len(index)) if among is None else among.nonzero()[0]
    # A larger index has more near misses, so it needs a longer shortlist.
    size = max(4 * count, round(2 * math.sqrt(len(rows))))
    if len(rows) <= size or (
        index.has_vectors and len(rows) + len(index.passages) <= MAX_EXACT_ROWS
    ):
        return rows
    distances = _distances(vectors, index.bits)
    if len(index.passages):
        np.minimum.at(distances, index.row_of_passage, _distances(vectors, index.passages))
    if among is not None:
        distances = distances[rows]
    farthest = np.partition(distances, size)[size]
    near: Rows = (distances <= farthest).nonzero()[0]
    # Keep all that tie for the last place, unless there are very many, such as duplicates.
    if len(near) > 2 * size:
        near = near[best(-distances[near].astype(np.float64), index.key[rows[near]], 2 * size)]
    return rows[near]


def _distances(vectors: Vectors, bits: Array) -> Array:
    """Return each row's Hamming distance from the nearest of the vectors."""
    distances = np.zeros((len(vectors), len(bits)), np.uint16)
    for its_distances, vector in zip(distances, vectors, strict=True):
        for column, word in zip(bits.T, sign_bits(vector), strict=True):
            its_distances += np.bitwise_count(column ^ word)
    nearest: Array = distances.min(axis=0)
    return nearest


def best(scores: Array, keys: Array, count: int) -> Rows:
    """Return the positions of the highest scores. Keys break ties, since row order is arbitrary."""
    if len(scores) <= count:
        return np.arange(len(scores))
    high: Rows = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
    if len(high) > count:
        return high.take(np.lexsort((keys[high].view("S16"), scores[high]))[-count:])
    return high


WORD_BITS = 64


def words_of_bits(dimensions: int) -> int:
    """Return how many 64-bit words hold a vector's sign bits."""
    return -(-dimensions // WORD_BITS)


def sign_bits(vector: Vectors) -> NDArray[np.uint64]:
    """Pack the signs of a vector's components into 64-bit words."""
    signs = np.zeros(words_of_bits(len(vector)) * WORD_BITS, bool)
    signs[: len(vector)] = vector > 0
    return np.packbits(signs).view(np.uint64)
