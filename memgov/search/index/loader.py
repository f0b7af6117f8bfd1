"""Load an owner's index from the database: all of it, or only what has changed."""

from typing import Any

import numpy as np

from memgov.core import binary_sql
from memgov.search.index.arrays import Array, CacheKey, Index, concatenate, only
from memgov.search.index.indexing import MAX_APPEND_DISTANCE
from memgov.search.index.keywords import HASH_BYTES
from memgov.search.index.nearest import words_of_bits
from memgov.search.models import Tier
from memgov.search.vector_keys import key_stream, rotate_for_index

# An index whose vectors would take more leaves them in the database.
MAX_VECTOR_BYTES = 24_000_000
READ_BATCH = 4000

_OF_INDEX = "tenant_id = %(tenant)s AND owner = %(owner)s::bigint AND space = %(space)s::int"
_VERSIONS = f"""
SELECT string_agg(int8send(stamp), '') FROM {{table}}
WHERE {_OF_INDEX} AND stamp BETWEEN %(first)s::bigint AND %(last)s::bigint
"""
_ENTRIES = f"""
SELECT string_agg(
    int8send(stamp) || uuid_send(memory_id) || int8send(place)
    || float8send(date_part('epoch', stated_at)) || boolsend(asks) || float4send(familiarity::real)
    || speaker || int4send(length(signature) / {HASH_BYTES}) || bits
    || int4send(length(passages) / length(bits)) || int8send(nonce), ''
), string_agg(signature, ''), string_agg(passages, ''), {{vectors}}
FROM {{table}} WHERE {_OF_INDEX} AND stamp = ANY(%(stamps)b::bigint[])
"""


def _quantize(cache_key: CacheKey, halves: bytes, nonces: Array) -> tuple[Array, Array]:
    """Convert half-precision vectors to int8, with a scale for each. All come out rotated."""
    # Each vector starts with a four-byte header.
    rows = np.frombuffer(halves, ">f2").reshape(len(nonces), cache_key.dimensions + 2)
    vectors = rows[:, 2:].astype(np.float32)
    if (clear := nonces == 0).any():
        vectors[clear] = rotate_for_index(vectors[clear], cache_key.owner, cache_key.model_id)
    step = np.maximum(np.abs(vectors).max(axis=1), np.float32(1e-9)) / np.float32(127)
    return np.rint(vectors / step[:, None]).astype(np.int8), step


def _read_entries(cache_key: CacheKey, versions: Array, *, vectors: bool) -> Index:
    """Read the entries with these versions. They arrive as packed bytes for numpy."""
    selected = "string_agg(halfvec_send(vector), '')" if vectors else "NULL"
    [(entries, signatures, passages, halves)] = binary_sql.fetch(
        _ENTRIES.format(table=cache_key.tier.value, vectors=selected),
        {"owner": cache_key.owner, "space": cache_key.model_id, "stamps": versions.tolist()},
        prepare=False,
    )
    layout: list[Any] = [
        *(("version", ">i8"), ("key", "V16"), ("place", ">i8"), ("stated_at", ">f8")),
        *(("is_question", "?"), ("reliability", ">f4"), ("speaker", "u4"), ("length", ">i4")),
        ("bits", "u8", (words := words_of_bits(cache_key.dimensions),)),
        *(("passage_count", ">i4"), ("nonce", ">i8")),
    ]
    records = np.frombuffer(entries or b"", layout)
    count, columns = len(records), {name: records[name] for name, *_ in layout}
    owner, nonces, counts = cache_key.owner, columns.pop("nonce"), columns["passage_count"]
    columns["bits"] = columns["bits"] ^ key_stream(owner, nonces, np.zeros(count, int), words)
    numbers = 1 + np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    passage_bits = np.frombuffer(passages or b"", np.uint64).reshape(-1, words)
    vector, step = (
        _quantize(cache_key, halves or b"", nonces)
        if vectors
        else (np.empty((count, 0), np.int8), np.zeros(count, np.float32))
    )
    return Index(
        **{name: array.astype(array.dtype.newbyteorder("=")) for name, array in columns.items()},
        vector=vector,
        step=step,
        terms=np.frombuffer(signatures or b"", np.uint32),
        passages=passage_bits ^ key_stream(owner, nonces.repeat(counts), numbers, words),
        buffers={},
    )


def _list_versions(cache_key: CacheKey, first: int = 0, last: int = 2**63 - 1) -> Array:
    """Return the versions of the stored entries within a range."""
    params = {"owner": cache_key.owner, "space": cache_key.model_id, "first": first, "last": last}
    [(listed,)] = binary_sql.fetch(
        _VERSIONS.format(table=cache_key.tier.value), params, prepare=False
    )
    return np.frombuffer(listed or b"", ">i8").astype(np.int64)


def _vectors_fit(cache_key: CacheKey, size: int) -> bool:
    return cache_key.tier is Tier.FULL and size * cache_key.dimensions <= MAX_VECTOR_BYTES


def _with_entries(
    cache_key: CacheKey, parts: list[Index], versions: Array, *, vectors: bool
) -> Index:
    if len(versions) or not parts:
        chunks = np.array_split(versions, len(versions) // READ_BATCH + 1)
        parts = parts + [_read_entries(cache_key, chunk, vectors=vectors) for chunk in chunks]
    return concatenate(parts)


def load_index(cache_key: CacheKey, earlier: Index | None) -> Index:
    """Load the current index, reading only the entries that `earlier` lacks."""
    versions, parts = _list_versions(cache_key), []
    vectors = _vectors_fit(cache_key, len(versions))
    if earlier and earlier.has_vectors == vectors:
        parts.append(only(earlier, np.isin(earlier.version, versions, assume_unique=True)))
        versions = versions[np.isin(versions, earlier.version, assume_unique=True, invert=True)]
    return _with_entries(cache_key, parts, versions, vectors=vectors)


def update_index(cache_key: CacheKey, earlier: Index, was: int, now: int) -> Index:
    """Bring an index from version `was` to `now`. After only additions, it lists just those."""
    # If the last entry of `earlier` is gone, others may be too, so list them all.
    if not (
        0 < now - was <= MAX_APPEND_DISTANCE
        and was in (versions := _list_versions(cache_key, was, now))
    ):
        return load_index(cache_key, earlier)
    held = earlier.version[(was <= earlier.version) & (earlier.version <= now)]
    new = versions[np.isin(versions, held, invert=True)]
    if earlier.has_vectors != _vectors_fit(cache_key, len(earlier) + len(new)):
        return load_index(cache_key, None)
    return _with_entries(cache_key, [earlier], new, vectors=earlier.has_vectors)
