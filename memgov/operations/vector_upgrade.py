"""Protects, in a job, the vectors that an earlier release stored in the clear.

Search works throughout, and no model runs. A scrub then removes the clear copies from the files.
"""

import numpy as np
from pgvector import HalfVector

from memgov.audit.trail import record
from memgov.compliance.scrub import request_scrub
from memgov.core import binary_sql
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_unless_waiting
from memgov.knowledge.models import SentenceVector
from memgov.knowledge.similar import rotated
from memgov.search.models import TABLES, Tier
from memgov.search.vector_keys import encrypt_bits, rotate_for_index
from tenants.actors import Actor
from tenants.models import NOT_CLOSED, Tenant
from tenants.scope import current_tenant, locked, tenant_scope

VECTOR_JOB = "protect_vectors"
CHUNK = 500

_CLEAR = """
SELECT memory_id, space, owner, bits, passages, {vector} FROM {table}
WHERE tenant_id = %(tenant)s AND nonce = 0 LIMIT %(count)s
"""
_PROTECT = """
UPDATE {table} SET nonce = %(nonce)b, bits = %(bits)b, passages = %(passages)b {vector}
WHERE memory_id = %(id)b AND space = %(space)b AND tenant_id = %(tenant)s
"""


def _protect_entries(tier: Tier) -> bool:
    """Protect some entries, and return whether there were any. A cached index stays as it is."""
    is_full, changes = tier is Tier.FULL, []
    clear = _CLEAR.format(table=tier.value, vector="vector::real[]" if is_full else "NULL")
    rows = binary_sql.fetch(clear, {"count": CHUNK}, prepare=False)
    for pk, space, owner, bits, passages, vector in rows:
        change = {"id": pk, "space": space, **encrypt_bits(owner, bits, passages)}
        if is_full:
            change["vector"] = HalfVector(rotate_for_index(np.array(vector), owner, space))
        changes.append(change)
    vector = ", vector = %(vector)b" if is_full else ""
    binary_sql.execute_many(_PROTECT.format(table=tier.value, vector=vector), changes)
    return bool(changes)


def _protect_sentence_vectors() -> bool:
    rows = list(SentenceVector.objects.filter(is_rotated=False)[:CHUNK])
    for row in rows:
        row.vector, row.is_rotated = rotated(np.array(row.vector), row.owner), True
    SentenceVector.objects.bulk_update(rows, ["vector", "is_rotated"])
    return bool(rows)


def protect_step(job: Job) -> bool:
    with locked(current_tenant()) as tenant:
        if any(map(_protect_entries, Tier)) or _protect_sentence_vectors():
            return False
        record(Actor.system(tenant, "upgrade"), "search.vectors_protected")
        request_scrub(tenant)
        return True


def start_protecting_vectors() -> None:
    """Start the job for each tenant that has vectors in the clear.

    Call it before a rebuild can replace them, or nothing would ask for the scrub.
    """
    for tenant in Tenant.objects.filter(status__in=NOT_CLOSED).select_related("plan"):
        with tenant_scope(tenant):
            clear = [table.objects.filter(nonce=0) for table in TABLES.values()]
            if any(r.exists() for r in (*clear, SentenceVector.objects.filter(is_rotated=False))):
                start_unless_waiting(tenant, VECTOR_JOB)
