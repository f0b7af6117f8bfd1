"""The memories whose vectors are nearest to a query's.

There is no approximate index that tenants share: one owner's rows are scanned, so what a tenant
finds never depends on its neighbours.
"""

import math
from collections.abc import Sequence

from memgov.search.question import Question
from memgov.search.reach import Reach
from memgov.search.tiers import Key, Tier
from memgov.search.vectors import halfvec, sign_bits
from tenants import binary

# Up to this many memories, every vector is compared.
EXACT_UP_TO = 2000
# Of a named period, this many memories are compared, the latest first.
PERIOD_SAMPLE = 1000

_SIMILARITY = {
    Tier.FULL: "-(vector <#> %(vector)b::halfvec)",
    Tier.COMPACT: "familiarity * cos(pi() * (bits <~> %(bits)b::varbit) / length(bits))",
}
_NEAREST = """
SELECT uuid_send(memory_id), {similarity} AS similarity FROM {table}
WHERE tenant_id = %(tenant)s AND space = %(space)s::int AND {chosen}
ORDER BY similarity DESC, memory_id DESC LIMIT {count}
"""
_OF_OWNERS = "owner = ANY(%(owners)b::bigint[])"
# Reads the index alone, which holds the bits.
_NEAREST_BY_BITS = f"""
SELECT memory_id FROM search_entry
WHERE tenant_id = %(tenant)s AND space = %(space)s::int AND {_OF_OWNERS}
ORDER BY bits <~> %(bits)b::varbit LIMIT {{count}}
"""
_IN_PERIOD = f"""
SELECT id FROM ({{reach}}) memory WHERE created_at >= %(start)s AND created_at < %(end)s
ORDER BY created_at DESC, id DESC LIMIT {PERIOD_SAMPLE}
"""


def shortlist_size(size: int, count: int) -> int:
    """How many of the nearest by bits are compared exactly. More memories crowd the list more."""
    return max(4 * count, round(2 * math.sqrt(size)))


def nearest(
    question: Question, *, tier: Tier, owners: Sequence[int], size: int, count: int
) -> dict[Key, float]:
    params = {"owners": binary.bigints(owners)}
    if tier is Tier.COMPACT or size <= EXACT_UP_TO:
        return _nearest(question, tier, _OF_OWNERS, params, count)
    shortlist = _NEAREST_BY_BITS.format(count=shortlist_size(size, count))
    return _nearest(question, tier, _among(shortlist), params, count)


def nearest_within(question: Question, reach: Reach, *, tier: Tier, count: int) -> dict[Key, float]:
    """Starts from the memories and not from the index, for a filter that few of them pass."""
    chosen = _among(f"SELECT id FROM ({reach.sql}) memory")
    return _nearest(question, tier, chosen, reach.params, count)


def nearest_in_period(
    question: Question, reach: Reach, *, tier: Tier, count: int
) -> dict[Key, float]:
    if question.period is None:
        return {}
    chosen = _among(_IN_PERIOD.format(reach=reach.sql))
    return _nearest(question, tier, chosen, {**reach.params, **question.period._asdict()}, count)


def _among(ids: str) -> str:
    # Not a join, for which a tenant too new to have statistics can get a quadratic plan.
    return f"memory_id = ANY(ARRAY({ids}))"


def vector_params(question: Question) -> binary.Params:
    return {
        "space": question.space.pk,
        "vector": halfvec(question.vector),
        "bits": sign_bits(question.vector),
    }


def _nearest(
    question: Question, tier: Tier, chosen: str, params: binary.Params, count: int
) -> dict[Key, float]:
    sql = _NEAREST.format(
        similarity=_SIMILARITY[tier], table=tier.value, chosen=chosen, count=count
    )
    # How best to find the memories that pass a filter depends on the filter's values.
    prepare = "owners" in params
    return dict(binary.fetch(sql, {**params, **vector_params(question)}, prepare=prepare))
