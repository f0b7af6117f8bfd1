"""Reading a shelf from the database: whole, or only what has changed."""

from typing import Any

import numpy as np

from memgov.search.hashing import HASH_BYTES
from memgov.search.shelf import Array, Label, Shelf, joined, only
from memgov.search.stamps import NEAR
from memgov.search.tiers import Tier
from memgov.search.vectors import words_of_bits
from tenants import binary

# A shelf whose vectors would take more leaves them in the database.
MOST_VECTOR_BYTES = 24_000_000
READ_AT_ONCE = 4000

_OF_SHELF = "tenant_id = %(tenant)s AND owner = %(owner)s::bigint AND space = %(space)s::int"
_STAMPS = f"""
SELECT string_agg(int8send(stamp), '') FROM {{table}}
WHERE {_OF_SHELF} AND stamp BETWEEN %(least)s::bigint AND %(most)s::bigint
"""
_ENTRIES = f"""
SELECT string_agg(
    int8send(stamp) || uuid_send(memory_id) || int8send(place)
    || float8send(date_part('epoch', stated_at)) || boolsend(asks) || float4send(familiarity::real)
    || speaker || int4send(length(signature) / {HASH_BYTES}) || bits, ''
), string_agg(signature, ''), {{vectors}}
FROM {{table}} WHERE {_OF_SHELF} AND stamp = ANY(%(stamps)b::bigint[])
"""


def _in_bytes(halves: bytes, count: int, dimensions: int) -> tuple[Array, Array]:
    # Two halves of header lead each vector.
    vectors = np.frombuffer(halves, ">f2").reshape(count, dimensions + 2)[:, 2:].astype(np.float32)
    step = np.maximum(np.abs(vectors).max(axis=1), np.float32(1e-9)) / np.float32(127)
    return np.rint(vectors / step[:, None]).astype(np.int8), step


def _read(label: Label, stamps: Array, *, vectors: bool) -> Shelf:
    selected = "string_agg(halfvec_send(vector), '')" if vectors else "NULL"
    [(sketches, signatures, halves)] = binary.fetch(
        _ENTRIES.format(table=label.tier.value, vectors=selected),
        {"owner": label.owner, "space": label.space, "stamps": stamps.tolist()},
        prepare=False,
    )
    layout: list[Any] = [
        *(("stamp", ">i8"), ("key", "V16"), ("place", ">i8"), ("stated_at", ">f8")),
        *(("asks", "?"), ("familiarity", ">f4"), ("speaker", "u4"), ("length", ">i4")),
        ("bits", "u8", (words_of_bits(label.dimensions),)),
    ]
    records = np.frombuffer(sketches or b"", layout)
    count, columns = len(records), {name: records[name] for name, *_ in layout}
    vector, step = (
        _in_bytes(halves or b"", count, label.dimensions)
        if vectors
        else (np.empty((count, 0), np.int8), np.zeros(count, np.float32))
    )
    return Shelf(
        **{name: array.astype(array.dtype.newbyteorder("=")) for name, array in columns.items()},
        vector=vector,
        step=step,
        terms=np.frombuffer(signatures or b"", np.uint32),
        rooms={},
    )


def _listed(label: Label, least: int = 0, most: int = 2**63 - 1) -> Array:
    params = {"owner": label.owner, "space": label.space, "least": least, "most": most}
    [(listed,)] = binary.fetch(_STAMPS.format(table=label.tier.value), params, prepare=False)
    return np.frombuffer(listed or b"", ">i8").astype(np.int64)


def _has_room_for_vectors(label: Label, size: int) -> bool:
    return label.tier is Tier.FULL and size * label.dimensions <= MOST_VECTOR_BYTES


def _with_entries(label: Label, parts: list[Shelf], stamps: Array, *, vectors: bool) -> Shelf:
    if len(stamps) or not parts:
        chunks = np.array_split(stamps, len(stamps) // READ_AT_ONCE + 1)
        parts = parts + [_read(label, chunk, vectors=vectors) for chunk in chunks]
    return joined(parts)


def read_shelf(label: Label, earlier: Shelf | None) -> Shelf:
    """What the database holds now. Only the entries that `earlier` lacks are read."""
    stamps, parts = _listed(label), []
    vectors = _has_room_for_vectors(label, len(stamps))
    if earlier and earlier.has_vectors == vectors:
        parts.append(only(earlier, np.isin(earlier.stamp, stamps, assume_unique=True)))
        stamps = stamps[np.isin(stamps, earlier.stamp, assume_unique=True, invert=True)]
    return _with_entries(label, parts, stamps, vectors=vectors)


def follow_shelf(label: Label, earlier: Shelf, was: int, now: int) -> Shelf:
    """`read_shelf`, given its owner's stamps. After mere additions it lists only those."""
    # If the entry that `earlier` ended on is gone, so may others be.
    if not (0 < now - was <= NEAR and was in (stamps := _listed(label, was, now))):
        return read_shelf(label, earlier)
    held = earlier.stamp[(was <= earlier.stamp) & (earlier.stamp <= now)]
    new = stamps[np.isin(stamps, held, invert=True)]
    if earlier.has_vectors != _has_room_for_vectors(label, len(earlier) + len(new)):
        return read_shelf(label, None)
    return _with_entries(label, [earlier], new, vectors=earlier.has_vectors)
