"""The way back from demotion and from the queue."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, renew
from memgov.memories.models import Memory, Reason, State
from memgov.memories.policy.current import current_policy
from memgov.memories.transitions import move
from tenants.actors import Actor

FADING = (State.DEMOTED, State.QUEUED)


def reactivate(
    *,
    actor: Actor,
    memories: Sequence[Memory],
    spare: bool = False,
    note: UUID | None = None,
    **data: Any,
) -> None:
    """Make them active with a fresh time to live; `spare` keeps sweeps off for `observe_days`."""
    policy, now = current_policy(), timezone.now()
    for memory in memories:
        renew(memory, policy, now)
        memory.ignored_streak = 0
        if spare:
            memory.spared_until = now + timedelta(policy.observe_days)
    save_fields(memories, [*EXPIRY_FIELDS, "ignored_streak", "spared_until"])
    inactive = [memory.pk for memory in memories if memory.state != State.ACTIVE]
    move(actor=actor, ids=inactive, to=State.ACTIVE, note=note, **data)
    for memory in memories:
        memory.state, memory.reason = State.ACTIVE, ""


def rescue(*, actor: Actor, memories: Sequence[Memory], cause: str) -> None:
    """Something showed that these still matter: those that were on their way out come back.

    One that is superseded, or whose task is complete, only starts its observation again.
    """
    now = timezone.now()
    fading = [memory for memory in memories if memory.standing(now)[0] in FADING]
    obsolete = {
        memory.pk: memory
        for memory in fading
        if not memory.protected
        and (memory.reason in (Reason.SUPERSEDED, Reason.TASK_COMPLETED) or memory.task_is_done)
    }
    for memory in obsolete.values():
        superseded = memory.reason == Reason.SUPERSEDED
        memory.state = State.DEMOTED
        memory.reason = Reason.SUPERSEDED if superseded else Reason.TASK_COMPLETED
        move(actor=actor, ids=[memory.pk], to=State.DEMOTED, reason=memory.reason, cause=cause)
    reactivate(actor=actor, memories=[m for m in fading if m.pk not in obsolete], cause=cause)
