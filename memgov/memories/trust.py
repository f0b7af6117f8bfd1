"""Saying that a memory is true, or setting it aside as suspect."""

from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import keep_note, record
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, give_grace, renew
from memgov.memories.models import STATED_CONFIDENCE, Memory, Reason, State
from memgov.memories.policy.current import current_policy
from memgov.memories.rescue import rescue
from memgov.memories.transitions import move
from memgov.memories.visibility import get_changeable, get_memory
from tenants.actors import Actor
from tenants.scope import locked


def confirm_memory(*, actor: Actor, memory_id: UUID, note: str = "") -> Memory:
    """It still holds: its errors are forgiven, and its confidence and time to live start afresh."""
    with locked(actor.tenant):
        (memory,) = get_changeable(actor, [memory_id])
        now = timezone.now()
        record(
            actor,
            "memory.confirmed",
            memory=memory.pk,
            subject_digest=memory.subject_digest,
            note=keep_note(note),
        )
        memory.forgive_errors()
        memory.confidence, memory.confirmed_at = max(memory.confidence, STATED_CONFIDENCE), now
        give_grace(memory, current_policy(), now)
        if not memory.task_is_done:
            renew(memory, current_policy(), now)
        save_fields(
            [memory], ["confidence", "errors", "confirmed_at", "spared_until", *EXPIRY_FIELDS]
        )
        rescue(actor=actor, memories=[memory], cause="confirmed")
        return get_memory(actor, memory_id)


def quarantine_memories(*, actor: Actor, ids: list[UUID], note: str = "") -> None:
    """No search finds them until they are restored."""
    with locked(actor.tenant):
        suspects = [m.pk for m in get_changeable(actor, ids) if m.state != State.QUARANTINED]
        move(
            actor=actor,
            ids=suspects,
            to=State.QUARANTINED,
            reason=Reason.MANUAL,
            note=keep_note(note if suspects else ""),
        )
