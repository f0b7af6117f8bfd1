"""Deletes and archives memories, and purges their backups when these expire."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import Entry, record_all, save_note
from memgov.core.binary_sql import execute
from memgov.core.errors import ConflictError
from memgov.core.personal_data import among, stores
from memgov.knowledge.models import SentenceVector
from memgov.memories.guards import frozen
from memgov.memories.models import IMPORTANT, Memory, Reason, State
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.transitions import move
from memgov.memories.value import Score, scores
from memgov.memories.visibility import accessible_to, get_changeable
from memgov.retention.models import Backup
from memgov.search.index import indexing
from tenants.actors import Actor
from tenants.scope import locked

# Joins `memories_memory m` to the scores in `score_arrays`.
GIVEN_SCORES = """
unnest(
    %(ids)b::uuid[], %(value)b::float8[], %(importance)b::float8[], %(dynamic)b::float8[],
    %(frequency)b::float8[]
) score (id, value, importance, dynamic, frequency) JOIN memories_memory m USING (id)
"""

# Whether the backup of `memories_memory m` is kept for `important_backup_days`.
IS_IMPORTANT = f"(m.ttl_class = 'preference' OR m.importance >= {IMPORTANT})"

_BACK_UP = f"""
INSERT INTO retention_backup (
    tenant_id, memory_id, value, importance, dynamic, frequency, deleted_at, important,
    policy_version, approved_by, sweep
)
SELECT m.tenant_id, score.*, m.state_changed_at, {IS_IMPORTANT}, %(version)s, %(approver)s,
    %(sweep)s
FROM {GIVEN_SCORES}
"""


def backups_of(actor: Actor) -> QuerySet[Backup]:
    return Backup.objects.filter(memory__in=accessible_to(actor)).select_related("memory__subject")


def purge_at(backup: Backup, policy: Policy) -> datetime:
    """Return the time after which a sweep purges the backup, unless it is held.

    `due` has the same rule in SQL.
    """
    soonest = backup.deleted_at + timedelta(policy.backup_days)
    if not backup.important:
        return soonest
    latest = backup.deleted_at + timedelta(policy.important_backup_days)
    if policy.max_age_days is None:
        return latest
    return max(soonest, min(latest, backup.memory.created_at + timedelta(policy.max_age_days)))


def due(policy: Policy, now: datetime, *, to_erase: bool = False) -> QuerySet[Backup]:
    """Return the backups whose retention period is over."""
    over = Q(important=False) | Q(deleted_at__lt=now - timedelta(policy.important_backup_days))
    if policy.max_age_days is not None:
        over |= Q(memory__created_at__lt=now - timedelta(policy.max_age_days))
    old = Backup.objects.filter(over, deleted_at__lt=now - timedelta(policy.backup_days))
    # The upgrade may still have to restore these, once the quota allows it.
    old = old.exclude(memory__importance_trusted=None, memory__reason=Reason.EXPIRED)
    return old.filter(memory__concealment=None, to_erase=to_erase).exclude(frozen("memory__"))


def purge(*, actor: Actor, backups: QuerySet[Backup], limit: int, sweep: UUID) -> int:
    """Permanently remove up to `limit` backups from every store, and return the count."""
    with locked(actor.tenant):
        rows = list(backups.values_list("memory_id", "memory__subject__digest")[:limit])
        ids: Sequence[UUID] = [memory_id for memory_id, _ in rows]
        for store in stores():
            if ids and store.purged:
                store.remove_memories(ids)
        data = {"sweep": str(sweep)}
        record_all(actor, (Entry("memory.purged", *row, data=data) for row in rows))
        return len(ids)


def score_arrays(scored: Mapping[UUID, Score]) -> dict[str, list[Any]]:
    """Return the query parameters for GIVEN_SCORES."""
    parts = (list(map(float, part)) for part in zip(*scored.values(), strict=True))
    return {"ids": list(scored), **dict(zip(Score._fields, parts, strict=True))}


def back_up(scored: Mapping[UUID, Score], *, approved_by: str, sweep: UUID | None = None) -> None:
    params = {"version": current_policy().version, "approver": approved_by, "sweep": sweep}
    execute(_BACK_UP, {**score_arrays(scored), **params})


def dispose(
    *,
    actor: Actor,
    scored: Mapping[UUID, Score],
    to: State,
    approved_by: str,
    reason: str | None = None,
    sweep: UUID | None = None,
    note: UUID | None = None,
) -> None:
    """Archive, or back up and delete, in the caller's transaction. The caller checks the guards."""
    if not scored:
        return
    move(
        actor=actor,
        ids=scored,
        to=to,
        reason=reason,
        note=note,
        details={memory_id: {"score": score.rounded()} for memory_id, score in scored.items()},
        approved_by=approved_by,
        policy_version=current_policy().version,
        sweep=sweep and str(sweep),
    )
    if to == State.DELETED:
        back_up(scored, approved_by=approved_by, sweep=sweep)
    indexing.compact(list(scored))
    SentenceVector.objects.filter(pk__in=among(list(scored))).delete()


def _dispose_by_hand(actor: Actor, memories: Sequence[Memory], to: State, note: str) -> None:
    ids = [memory.pk for memory in memories if memory.state != to]
    dispose(
        actor=actor,
        scored=scores(ids, current_policy(), timezone.now()),
        to=to,
        approved_by=actor.id,
        reason=Reason.MANUAL,
        note=save_note(note if ids else ""),
    )


def discard_memories(*, actor: Actor, ids: Sequence[UUID], note: str = "") -> None:
    """Delete memories with a backup. A legal hold prevents this; protection does not."""
    with locked(actor.tenant):
        memories = get_changeable(actor, ids)
        for memory in memories:
            if memory.frozen:
                raise ConflictError(
                    _("Memory %(id)s is under a legal hold.") % {"id": memory.pk}, code="legal_hold"
                )
        _dispose_by_hand(actor, memories, State.DELETED, note)


def archive_memories(*, actor: Actor, ids: Sequence[UUID], note: str = "") -> None:
    with locked(actor.tenant):
        _dispose_by_hand(actor, get_changeable(actor, ids), State.ARCHIVED, note)
