"""A conversation's buffer of ephemeral memories, and what becomes of those that leave it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from memgov.audit.trail import Entry, record, record_all
from memgov.memories.expiry import CONVERSATION_IDLE, EXPIRY_FIELDS, change_class
from memgov.memories.guards import frozen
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
from memgov.memories.rescue import rescue
from memgov.memories.saving import save_fields
from memgov.memories.value import scores
from memgov.memories.visibility import owned_by, unconcealed, with_names
from memgov.policy.current import current_policy
from memgov.retention.disposal import dispose
from memgov.retention.models import Rule
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

CHUNK = 1000


@dataclass(frozen=True)
class Emptied:
    kept: int = 0
    deleted: int = 0


def _buffered() -> QuerySet[Memory]:
    """What is frozen stays put, and leaves when the hold or the restriction ends."""
    return unconcealed().filter(ttl_class=TtlClass.EPHEMERAL, state__in=SEARCHED).exclude(frozen())


def _let_go(actor: Actor, memories: Sequence[Memory]) -> Emptied:
    policy, now = current_policy(), timezone.now()
    kept = {m.pk: m for m in memories if m.importance >= IMPORTANT or m.protected}
    for memory in kept.values():
        change_class(memory, TtlClass.GENERAL, policy, now)
        refresh_lookups(memory)
    save_fields(list(kept.values()), ["ttl_class", "fingerprint", *EXPIRY_FIELDS])
    data = {"ttl_class": TtlClass.GENERAL}
    entries = (
        Entry("memory.reclassified", m.pk, m.subject_digest, data=data) for m in kept.values()
    )
    record_all(actor, entries)
    rescue(actor=actor, memories=list(kept.values()), cause="conversation")
    dropped = [memory.pk for memory in memories if memory.pk not in kept]
    dispose(
        actor=actor,
        scored=scores(dropped, policy, now),
        to=State.DELETED,
        reason=Reason.EXPIRED,
        approved_by=Rule.CONVERSATION.approver,
    )
    return Emptied(len(kept), len(dropped))


def tend_buffers(*, actor: Actor, conversations: Collection[Conversation]) -> None:
    """After a write to them: push out what no longer fits, and put off the rest's expiry."""
    buffered = _buffered().filter(conversation__in=conversations)
    place = Window(RowNumber(), partition_by="conversation", order_by=F("turn").desc())
    places = list(buffered.annotate(place=place).values_list("pk", "place", "conversation"))
    size = current_policy().buffer_size
    if overflow := [memory_id for memory_id, place, _ in places if place > size]:
        _let_go(actor, list(with_names(buffered.filter(pk__in=overflow))))
    in_use = {conversation_id for *_, conversation_id in places}
    for conversation in conversations:
        if conversation.pk in in_use and conversation.active_at:
            following = buffered.filter(conversation=conversation, expiry_given=False)
            following.update(expires_at=conversation.active_at + CONVERSATION_IDLE)


def end_conversation(*, actor: Actor, name: str) -> Emptied:
    with locked(actor.tenant):
        conversation = find_named(Conversation, name)
        if conversation is None:
            return Emptied()
        buffered = _buffered().filter(conversation=conversation)
        emptied = _let_go(actor, list(with_names(buffered.filter(owned_by(actor)))))
        # A bound key ends only its own part of a conversation that others share.
        if conversation.active_at and not buffered.exists():
            conversation.active_at = None
            conversation.save(update_fields=["active_at"])
            record(actor, "conversation.ended", conversation=conversation.pk)
        return emptied


def end_idle_conversations(tenant: Tenant) -> None:
    while True:
        with tenant_scope(tenant):
            busy_since = timezone.now() - CONVERSATION_IDLE
            idle = _buffered().exclude(conversation__active_at__gt=busy_since)
            if not idle.exists():
                return
            with locked(tenant):
                _let_go(Actor.system(tenant, "idle"), list(with_names(idle)[:CHUNK]))
