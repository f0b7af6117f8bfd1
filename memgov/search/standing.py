"""What only the database knows of a candidate: whether it is within reach, and how it is valued."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memgov.search.reach import Reach
from memgov.search.shelf import Array
from memgov.search.tiers import Key
from tenants import binary

# OFFSET 0 keeps it a lookup by key, whatever the planner believes of the tenant's size.
_STANDINGS = """
SELECT uuid_send(memory.id), is_demoted, importance, tasks_served, reference_count,
    current_confidence
FROM unnest(%(ids)b::uuid[]) wanted (id)
CROSS JOIN LATERAL ({reach} AND id = wanted.id OFFSET 0) memory
"""
_WITHIN_REACH = "SELECT string_agg(uuid_send(id), '') FROM ({reach}) memory"


class Standing(NamedTuple):
    is_demoted: bool
    importance: float
    tasks_served: int
    reference_count: int
    confidence: float


def standings(reach: Reach, keys: Iterable[Key]) -> dict[Key, Standing]:
    """Of those that are within reach."""
    params = {**reach.params, "ids": [UUID(bytes=key) for key in keys]}
    rows = binary.fetch(_STANDINGS.format(reach=reach.sql), params)
    return {key: Standing(*values) for key, *values in rows}


def keys_within(reach: Reach) -> Array:
    # How best to find the memories that pass a filter depends on the filter's values.
    [(keys,)] = binary.fetch(_WITHIN_REACH.format(reach=reach.sql), reach.params, prepare=False)
    return np.frombuffer(keys or b"", "V16")


def likely_among(keys: Array, others: Array) -> Array:
    """Compared by halves folded into one number, which is far quicker and very seldom too kind."""
    folded = [np.bitwise_xor(*each.view(np.uint64).reshape(-1, 2).T) for each in (keys, others)]
    return np.isin(*folded)
