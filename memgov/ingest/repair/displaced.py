"""Brings back the memories that a bad memory had superseded."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.audit.models import Event
from memgov.audit.trail import Entry, record_all, save_note
from memgov.knowledge.conflicts import check_conflicts
from memgov.knowledge.facts import current_facts
from memgov.knowledge.models import Conflict, Outcome
from memgov.memories.bulk import save_fields
from memgov.memories.models import DORMANT, Memory, Reason, State
from memgov.memories.transitions import reactivate
from memgov.memories.visibility import accessible_to, get_changeable
from memgov.retention.restore import embed_dormant, restore_locked
from memgov.search.index.embedded import Embedded
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope


def displaced(actor: Actor, by: Collection[UUID] | None = None) -> QuerySet[Memory]:
    """Return what is still superseded by a memory that was since quarantined or discarded."""
    withdrawn = accessible_to(actor).filter(
        state__in=(State.QUARANTINED, State.DELETED), reason=Reason.MANUAL
    )
    winners = withdrawn if by is None else withdrawn.filter(pk__in=by)
    older = Conflict.objects.filter(outcome=Outcome.NEWER, newer__in=winners).values("older")
    newer = Conflict.objects.filter(outcome=Outcome.OLDER, older__in=winners).values("newer")
    return accessible_to(actor).filter(pk__in=older.union(newer), reason=Reason.SUPERSEDED)


def set_protection(actor: Actor, memories: Sequence[Memory], protected: bool) -> None:
    """Put protection back as it was, without counting as a use. The caller holds the lock."""
    changed = [memory for memory in memories if memory.protected != protected]
    for memory in changed:
        memory.protected = protected
    save_fields(changed, ["protected"])
    data = {"fields": ["protected"], "protected": protected, "cause": "undone"}
    record_all(actor, (Entry("memory.edited", m.pk, m.subject_digest, data=data) for m in changed))


def _protected_until_superseded(ids: Collection[UUID]) -> set[UUID | None]:
    losses = Event.objects.filter(memory__in=ids, data__has_key="was_protected")
    latest = dict(losses.order_by("sequence").values_list("memory", "data__was_protected"))
    return {pk for pk, was_protected in latest.items() if was_protected}


def reinstate_locked(
    *, actor: Actor, memories: Sequence[Memory], embedded: Embedded, **data: Any
) -> None:
    """Make superseded memories active, and protected if they were. The caller holds the lock.

    If what superseded one is still current, the conflict between them goes to a person.
    """
    ids = [memory.pk for memory in memories]
    was_protected = _protected_until_superseded(ids)
    set_protection(actor, [memory for memory in memories if memory.pk in was_protected], True)
    dormant = [memory for memory in memories if memory.state in DORMANT]
    reactivate(actor=actor, memories=[m for m in memories if m.state not in DORMANT], **data)
    if dormant:
        restore_locked(actor=actor, memories=dormant, embedded=embedded, **data)
    lost = Q(older__in=ids, outcome=Outcome.NEWER) | Q(newer__in=ids, outcome=Outcome.OLDER)
    reopened = Conflict.objects.filter(lost, current_facts("older__"), current_facts("newer__"))
    sides = {side for pair in reopened.values_list("older", "newer") for side in pair}
    reopened.delete()
    # This also checks them against what was stated while they were superseded.
    check_conflicts(actor=actor, ids=ids, revised=sides)


def reinstate_memories(*, actor: Actor, ids: Sequence[UUID], note: str = "") -> None:
    """Bring back superseded memories. Any other memory is left as it is."""
    with tenant_scope(actor.tenant):
        embedded = embed_dormant(get_changeable(actor, ids, backups=True))
        with locked(actor.tenant):
            found = get_changeable(actor, ids, backups=True)
            if memories := [memory for memory in found if memory.reason == Reason.SUPERSEDED]:
                data = {"note": save_note(note), "cause": "reinstated"}
                reinstate_locked(actor=actor, memories=memories, embedded=embedded, **data)
