"""A deletion that can be undone while its backup lasts, and then becomes an erasure.

For a request to forget that may be a slip, such as a client's "delete all".
"""

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.trail import record
from memgov.compliance.requests import request_erasure
from memgov.memories.models import Memory
from memgov.memories.policy.current import current_policy
from memgov.retention.backups import due
from memgov.retention.disposal import discard_memories
from memgov.retention.models import Backup
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 1000
MOST_IN_AN_ERASURE = 10_000


def discard_then_erase(*, actor: Actor, memories: QuerySet[Memory]) -> int:
    """All or none; says how many. A restore removes the backup, which calls the erasure off."""
    with locked(actor.tenant):
        ids = list(memories.values_list("pk", flat=True))
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            discard_memories(actor=actor, ids=chunk)
            Backup.objects.filter(memory__in=chunk).update(to_erase=True)
        if ids:
            record(actor, "erasure.deferred", count=len(ids))
        return len(ids)


def erase_expired_backups(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        expired = due(current_policy(), timezone.now(), to_erase=True)
        waiting = expired.exists()
    while waiting:
        with locked(tenant):
            ids = list(expired.values_list("memory", flat=True)[:MOST_IN_AN_ERASURE])
            if ids:
                request_erasure(actor=Actor.system(tenant, "backups"), memories=ids)
            waiting = len(ids) == MOST_IN_AN_ERASURE
