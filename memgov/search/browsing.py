"""Which memories hold some words, whoever their subject is: a filter for lists, with no ranking."""

from django.db.models import Q
from django.db.models.expressions import RawSQL

from memgov.search import tokens
from memgov.search.hashing import SHORT_BYTES, TermHashes
from tenants.scope import current_tenant
from tenants.sql import fetch

MOST_TERMS = 12

_OWNERS = """
SELECT owner FROM search_corpus WHERE tenant_id = %(tenant)s
UNION SELECT owner FROM search_compactentry WHERE tenant_id = %(tenant)s
"""
_HOLDING = f"""(
    SELECT memory_id FROM search_posting WHERE tenant_id = %s AND term = ANY(%s::bigint[])
    UNION ALL
    SELECT memory_id FROM search_compactentry
    JOIN unnest(%s::bigint[], %s::bigint[]) wanted (owner, term) USING (owner)
    WHERE tenant_id = %s AND position(substring(int8send(term) FOR {SHORT_BYTES}) IN signature) > 0
)"""


def holding_words(text: str, field: str = "pk") -> Q:
    """Memories in any state that hold each of the words. `field` leads to the memory's id."""
    terms = list(dict.fromkeys(tokens.terms(text)))[:MOST_TERMS]
    if not terms:
        return Q(**{f"{field}__in": []})
    tenant, owners = current_tenant().pk, [owner for (owner,) in fetch(_OWNERS)]
    hashes = [TermHashes(owner) for owner in owners]
    params: list[object] = []
    for term in terms:
        hashed = [of_owner[term] for of_owner in hashes]
        params += [tenant, hashed, owners, hashed, tenant]
    return Q(**{f"{field}__in": RawSQL(" INTERSECT ".join([_HOLDING] * len(terms)), params)})
