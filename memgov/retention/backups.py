"""How long a deletion can be undone, and the purge that ends it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.audit.trail import Entry, record_all
from memgov.core.personal_data import stores
from memgov.memories.guards import frozen
from memgov.memories.models import Reason
from memgov.memories.policy.models import Policy
from memgov.memories.visibility import reachable_by
from memgov.retention.models import Backup
from tenants.actors import Actor
from tenants.scope import locked


def backups_of(actor: Actor) -> QuerySet[Backup]:
    return Backup.objects.filter(memory__in=reachable_by(actor)).select_related("memory__subject")


def purge_at(backup: Backup, policy: Policy) -> datetime:
    """The first sweep after this time purges it, unless it is held. `due` says the same in SQL."""
    soonest = backup.deleted_at + timedelta(policy.backup_days)
    if not backup.important:
        return soonest
    latest = backup.deleted_at + timedelta(policy.important_backup_days)
    if policy.max_age_days is None:
        return latest
    return max(soonest, min(latest, backup.memory.created_at + timedelta(policy.max_age_days)))


def due(policy: Policy, now: datetime, *, to_erase: bool = False) -> QuerySet[Backup]:
    over = Q(important=False) | Q(deleted_at__lt=now - timedelta(policy.important_backup_days))
    if policy.max_age_days is not None:
        over |= Q(memory__created_at__lt=now - timedelta(policy.max_age_days))
    old = Backup.objects.filter(over, deleted_at__lt=now - timedelta(policy.backup_days))
    # The upgrade may have to bring these back, and has not had the room yet.
    old = old.exclude(memory__importance_trusted=None, memory__reason=Reason.EXPIRED)
    return old.filter(memory__concealment=None, to_erase=to_erase).exclude(frozen("memory__"))


def purge(*, actor: Actor, backups: QuerySet[Backup], limit: int, sweep: UUID) -> int:
    """Remove up to `limit` of them for good, from every store."""
    with locked(actor.tenant):
        rows = list(backups.values_list("memory_id", "memory__subject__digest")[:limit])
        ids: Sequence[UUID] = [memory_id for memory_id, _ in rows]
        for store in stores():
            if ids and store.purged:
                store.remove_memories(ids)
        data = {"sweep": str(sweep)}
        record_all(actor, (Entry("memory.purged", *row, data=data) for row in rows))
        return len(ids)
