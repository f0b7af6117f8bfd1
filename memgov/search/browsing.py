"""Which memories hold some words, whoever their subject is: a filter for lists, with no ranking."""

from django.db.models import Q
from django.db.models.expressions import RawSQL

from memgov.search import tokens
from memgov.search.hashing import HASH_BYTES, TermHashes
from memgov.search.tiers import Tier
from tenants import binary

MOST_TERMS = 12

_OWNERS = "SELECT owner FROM search_corpus WHERE tenant_id = %(tenant)s"
_HOLDING = """
SELECT memory_id FROM {table}
JOIN unnest(%(owners)b::bigint[], %(hashes)s::bytea[]) wanted (owner, hashes) USING (owner)
WHERE tenant_id = %(tenant)s AND {has_each}
"""


def holding_words(text: str, field: str = "pk") -> Q:
    """Memories in any state that hold each of the words. `field` leads to the memory's id."""
    terms = list(dict.fromkeys(tokens.terms(text)))[:MOST_TERMS]
    if not terms:
        return Q(**{f"{field}__in": []})
    has_each = " AND ".join(
        f"position(substr(hashes, {1 + place * HASH_BYTES}, {HASH_BYTES}) IN signature) > 0"
        for place in range(len(terms))
    )
    holding = "UNION ALL".join(_HOLDING.format(table=t.value, has_each=has_each) for t in Tier)
    owners = [owner for (owner,) in binary.fetch(_OWNERS, {})]
    # Read here, once: a list asks for its count and its page, and each would scan the index.
    [(ids,)] = binary.fetch(
        f"SELECT ARRAY({holding})::text",
        {
            "owners": owners,
            "hashes": [TermHashes(owner).signature(terms) for owner in owners],
        },
        prepare=False,
    )
    return Q(**{f"{field}__in": RawSQL("SELECT unnest(%s::uuid[])", [ids])})
