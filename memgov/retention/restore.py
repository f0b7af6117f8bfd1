"""Restores memories from backups, the archive or quarantine."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.audit.trail import Entry, record_all, save_note
from memgov.core.errors import ConflictError
from memgov.knowledge.conflicts import check_restored
from memgov.knowledge.models import Unread
from memgov.knowledge.unread import queue_reading, start_reading
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import change_class
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import DORMANT, SEARCHED, Memory, Reason, State, TtlClass
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.transitions import move, reactivate
from memgov.memories.visibility import get_changeable, get_memories, not_hidden
from memgov.retention.models import Backup
from memgov.search.index import indexing
from memgov.search.index.embedded import Embedded
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope


def is_too_old(memory: Memory, policy: Policy, now: datetime) -> bool:
    limit = policy.max_age_days
    return limit is not None and memory.created_at < now - timedelta(limit)


def restorable_backups() -> QuerySet[Backup]:
    backups, limit = Backup.objects.filter(memory__concealment=None), current_policy().max_age_days
    if limit is None:
        return backups
    return backups.filter(memory__created_at__gte=timezone.now() - timedelta(limit))


def embed_dormant(memories: Sequence[Memory]) -> Embedded:
    """Embed the archived and deleted memories, which a restore must index again."""
    return Embedded.of([memory.content for memory in memories if memory.state in DORMANT])


def obstacles_to_restoring(memories: Sequence[Memory]) -> dict[UUID, ConflictError]:
    """Return why each of the memories that cannot be restored cannot."""
    obstacles = {}
    policy, now = current_policy(), timezone.now()
    deleted = [memory for memory in memories if memory.state == State.DELETED]
    digests = [memory.external_digest for memory in deleted if memory.external_digest]
    live = not_hidden().exclude(state=State.DELETED).filter(external_digest__in=digests)
    taken = set(live.values_list("external_digest", flat=True))
    for memory in memories:
        if memory.state in DORMANT and is_too_old(memory, policy, now):
            obstacles[memory.pk] = ConflictError(
                _("Memory %(id)s is past the legal limit of %(days)s days.")
                % {"id": memory.pk, "days": policy.max_age_days},
                code="max_age",
            )
        elif memory.state == State.DELETED and memory.external_digest:
            if memory.external_digest in taken:
                obstacles[memory.pk] = ConflictError(
                    _("Another memory now has the external_id of memory %(id)s.")
                    % {"id": memory.pk},
                    code="external_id_taken",
                )
            taken.add(memory.external_digest)
    return obstacles


def deleted_from_quarantine(memories: Sequence[Memory]) -> set[UUID]:
    """Return the ids of the deleted memories that were in quarantine when they were deleted."""
    deleted = [memory.pk for memory in memories if memory.state == State.DELETED]
    deletions = Event.objects.filter(memory__in=deleted, action="memory.deleted")
    earlier_states = dict(deletions.order_by("sequence").values_list("memory", "data__from"))
    return {pk for pk in deleted if earlier_states.get(pk) == State.QUARANTINED}


def restore_locked(
    *,
    actor: Actor,
    memories: Sequence[Memory],
    embedded: Embedded,
    note: UUID | None = None,
    **data: Any,
) -> None:
    """Make memories active and searchable, and spare them from sweeps. The caller holds the lock.

    One that was deleted from quarantine returns there, and needs a second restore to leave it.
    """
    for error in obstacles_to_restoring(memories).values():
        raise error
    dormant = [memory for memory in memories if memory.state in DORMANT]
    quarantined = deleted_from_quarantine(memories)
    to_check = [m.pk for m in memories if m.state not in SEARCHED or m.reason == Reason.SUPERSEDED]
    # Their conversation is over, so as ephemeral memories they would be evicted again.
    ephemeral = [memory for memory in dormant if memory.ttl_class == TtlClass.EPHEMERAL]
    for memory in ephemeral:
        change_class(memory, TtlClass.GENERAL, current_policy(), timezone.now())
        refresh_lookups(memory)
    save_fields(ephemeral, ["ttl_class", "fingerprint"])
    reactivate(actor=actor, memories=memories, spare=True, note=note, **data)
    if dormant:
        Backup.objects.filter(memory__in=dormant).delete()
        indexing.replace(dormant, embedded.for_memories(dormant))
        queue_reading([Unread(memory=m, may_classify=False, may_protect=False) for m in dormant])
        start_reading()
    move(actor=actor, ids=quarantined, to=State.QUARANTINED, reason=Reason.MANUAL, note=note)
    check_restored(actor=actor, ids=[pk for pk in to_check if pk not in quarantined])


def restore_memories(*, actor: Actor, ids: Sequence[UUID], note: str = "") -> list[Memory]:
    """Restore memories atomically. Restoring an active memory changes nothing."""
    with tenant_scope(actor.tenant):
        embedded = embed_dormant(get_changeable(actor, ids, backups=True))
        with locked(actor.tenant):
            now, memories = timezone.now(), get_changeable(actor, ids, backups=True)
            if inactive := [m for m in memories if m.effective_state(now)[0] != State.ACTIVE]:
                restore_locked(
                    actor=actor, memories=inactive, embedded=embedded, note=save_note(note)
                )
            return get_memories(actor, ids)


def keep_memories(*, actor: Actor, ids: Sequence[UUID], note: str = "") -> None:
    """Keep memories as a reviewer does: active, with a new time to live, and spared for a while."""
    with tenant_scope(actor.tenant):
        embedded = embed_dormant(get_changeable(actor, ids, backups=True))
        with locked(actor.tenant):
            memories, note_id = get_changeable(actor, ids, backups=True), save_note(note)
            record_all(
                actor, (Entry("memory.kept", m.pk, m.subject_digest, note_id) for m in memories)
            )
            restore_locked(actor=actor, memories=memories, embedded=embedded, cause="keep")
