"""Trims and empties conversation buffers, which hold ephemeral memories."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Max, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from memgov.audit.trail import Entry, record, record_all
from memgov.core.jobs.due import again_if
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import CONVERSATION_IDLE, EXPIRY_FIELDS, change_class
from memgov.memories.guards import assess, frozen
from memgov.memories.lookups import find_named, refresh_lookups
from memgov.memories.models import (
    IMPORTANT,
    SEARCHED,
    Conversation,
    Memory,
    Reason,
    State,
    TtlClass,
)
from memgov.memories.policy.models import current_policy
from memgov.memories.transitions import move, rescue
from memgov.memories.visibility import not_hidden, owned_by, with_names
from memgov.retention.disposal import dispose
from memgov.retention.models import Rule
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 1000


@dataclass(frozen=True)
class Evicted:
    """How many memories that left a buffer were kept, and how many were deleted."""

    kept: int = 0
    deleted: int = 0


def _buffered() -> QuerySet[Memory]:
    """Return the buffered memories, except those under a hold or restriction, which stay put."""
    return not_hidden().filter(ttl_class=TtlClass.EPHEMERAL, state__in=SEARCHED).exclude(frozen())


def outlives_conversation(memory: Memory) -> bool:
    return memory.importance >= IMPORTANT or memory.protected


def _evict(actor: Actor, memories: Sequence[Memory]) -> Evicted:
    """Remove memories from their buffer: keep the important ones as general, delete the rest."""
    policy, now = current_policy(), timezone.now()
    assessed = assess([memory.pk for memory in memories], policy, now)
    important = list(filter(outlives_conversation, memories))
    # Memories that no rule may delete leave the buffer too, and a sweep handles them later.
    spared = [
        memory
        for memory in memories
        if not (outlives_conversation(memory) or assessed[memory.pk].deletable_by_rule)
    ]
    kept = {memory.pk: memory for memory in (*important, *spared)}
    for memory in kept.values():
        change_class(memory, TtlClass.GENERAL, policy, now)
        refresh_lookups(memory)
    save_fields(list(kept.values()), ["ttl_class", "fingerprint", *EXPIRY_FIELDS])
    data = {"ttl_class": TtlClass.GENERAL}
    entries = (
        Entry("memory.reclassified", m.pk, m.subject_digest, data=data) for m in kept.values()
    )
    record_all(actor, entries)
    rescue(actor=actor, memories=important, cause="conversation")
    active = [memory.pk for memory in spared if memory.state == State.ACTIVE]
    move(actor=actor, ids=active, to=State.DEMOTED, reason=Reason.EXPIRED, cause="conversation")
    dropped = [memory.pk for memory in memories if memory.pk not in kept]
    dispose(
        actor=actor,
        scored={memory_id: assessed[memory_id].score for memory_id in dropped},
        to=State.DELETED,
        reason=Reason.EXPIRED,
        approved_by=Rule.CONVERSATION.approver,
    )
    return Evicted(len(kept), len(dropped))


def _last_write(writes: Sequence[Memory], part: QuerySet[Memory]) -> datetime:
    """Return the time of the last write to this part of a conversation.

    A duplicate write shows only in the memory's expiry.
    """
    derived = Q(ttl_class=TtlClass.EPHEMERAL, expiry_given=False)
    latest = part.aggregate(
        created=Max("created_at"), repeated=Max(F("expires_at") - CONVERSATION_IDLE, filter=derived)
    )
    stored: list[datetime] = [at for at in latest.values() if at]
    return max([*(memory.created_at for memory in writes), *stored])


def trim_buffers(*, actor: Actor, writes: Sequence[Memory]) -> None:
    """Evict the memories that no longer fit their buffers, and extend the expiry of the rest.

    Each subject and agent has its own buffer, since unrelated callers may give their conversations
    the same name.
    """
    by_part = defaultdict(list)
    for memory in writes:
        if memory.conversation_id:
            by_part[memory.conversation_id, memory.subject_id].append(memory)
    if not by_part:
        return
    conversations, subjects = zip(*by_part, strict=True)
    of_subjects = Q(subject__in=subjects) | Q(subject=None)
    buffered = _buffered().filter(of_subjects, owned_by(actor), conversation__in=conversations)
    place = Window(
        RowNumber(),
        partition_by=[F("conversation"), F("subject"), F("agent")],
        order_by=F("turn").desc(),
    )
    places = buffered.annotate(place=place).values_list("pk", "place", "conversation", "subject")
    rows = [row for row in places if row[2:] in by_part]
    size = current_policy().buffer_size
    if overflow := [memory_id for memory_id, place, *_ in rows if place > size]:
        _evict(actor, list(with_names(buffered.filter(pk__in=overflow))))
    for conversation, subject in {row[2:] for row in rows}:
        part = Q(conversation=conversation, subject=subject)
        last = _last_write(by_part[conversation, subject], Memory.objects.filter(part))
        buffered.filter(part, expiry_given=False).update(expires_at=last + CONVERSATION_IDLE)


def end_conversation(*, actor: Actor, name: str, subject: str | None = None) -> Evicted:
    """Empty a conversation's buffers. A bound key, or a `subject`, ends only its own part."""
    with locked(actor.tenant):
        own, conversation = owned_by(actor, subject), find_named(Conversation, name)
        if conversation is None:
            return Evicted()
        memories = not_hidden().filter(conversation=conversation)
        buffered = _buffered().filter(own, conversation=conversation)
        evicted = _evict(actor, list(with_names(buffered)))
        if conversation.active_at and memories.filter(own).count() == memories.count():
            conversation.active_at = None
            conversation.save(update_fields=["active_at"])
            record(actor, "conversation.ended", conversation=conversation.pk)
        return evicted


def end_idle_conversations(tenant: Tenant) -> datetime | None:
    while True:
        with tenant_scope(tenant):
            now = timezone.now()
            # One subject's part can be idle while others keep the conversation busy.
            part_idle = Q(expiry_given=False, expires_at__lte=now)
            busy = Q(conversation__active_at__gt=now - CONVERSATION_IDLE)
            idle = _buffered().filter(part_idle | ~busy)
            if not (is_buffering := _buffered().exists()) or not idle.exists():
                return again_if(is_buffering)
            with locked(tenant):
                _evict(Actor.system(tenant, "idle"), list(with_names(idle)[:CHUNK]))
