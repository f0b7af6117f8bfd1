"""Promotes memories to knowledge: frequently used ones are proposed, and a reviewer decides."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.trail import Entry, record_all, save_note
from memgov.knowledge.conflicts import open_conflicts
from memgov.knowledge.facts import current_memories
from memgov.knowledge.models import Promotion
from memgov.memories.bulk import save_fields
from memgov.memories.models import Memory, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import get_changeable, in_state
from tenants.actors import Actor
from tenants.scope import locked


def proposals(actor: Actor) -> QuerySet[Memory]:
    """Return the undisputed memories with enough confidence and uses to become knowledge."""
    policy, disputed = current_policy(), open_conflicts(actor)
    qualified = current_memories(actor).filter(
        in_state(State.ACTIVE, timezone.now()),
        confidence__gte=policy.propose_confidence,
        reference_count__gte=policy.propose_references,
        promotion=None,
    )
    permanent = qualified.exclude(ttl_class__in=(TtlClass.EPHEMERAL, TtlClass.TASK))
    return permanent.exclude(pk__in=disputed.values("older")).exclude(
        pk__in=disputed.values("newer")
    )


def knowledge(actor: Actor) -> QuerySet[Memory]:
    """Return the current memories that a reviewer approved as knowledge."""
    return current_memories(actor).filter(promotion__approved=True)


def decide_proposals(*, actor: Actor, ids: Collection[UUID], approve: bool, note: str = "") -> int:
    """Approve or reject proposals, and return how many were decided.

    Rejecting an approved memory withdraws it from knowledge, but it stays protected.
    """
    with locked(actor.tenant):
        memories = get_changeable(actor, ids)
        undecided = proposals(actor) if approve else proposals(actor) | knowledge(actor)
        due = set(undecided.filter(pk__in=ids).values_list("pk", flat=True))
        memories = [memory for memory in memories if memory.pk in due]
        Promotion.objects.filter(memory__in=due).delete()
        Promotion.objects.bulk_create(
            Promotion(memory=memory, approved=approve, decided_by=actor.id) for memory in memories
        )
        if approve:
            for memory in memories:
                memory.protected = True
            save_fields(memories, ["protected"])
        action = "knowledge.approved" if approve else "knowledge.rejected"
        note_id = save_note(note if memories else "")
        record_all(actor, (Entry(action, m.pk, m.subject_digest, note_id) for m in memories))
        return len(memories)
