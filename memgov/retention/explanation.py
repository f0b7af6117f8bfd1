"""Explains a memory's state, and predicts what happens to it next if nobody uses it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memgov.audit.models import Event, Note
from memgov.memories.guards import Assessment, assess
from memgov.memories.models import Memory
from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.visibility import get_memory
from memgov.retention.forecast.next_step import NextStep, next_step
from memgov.retention.forecast.sweeps import is_slow_to_forecast
from tenants.actors import Actor
from tenants.scope import tenant_scope

MAX_HISTORY = 200


@dataclass(frozen=True)
class Explanation:
    memory: Memory
    policy: Policy
    at: datetime
    assessment: Assessment
    # None if it was slow to work out, and the caller would not wait.
    next: NextStep | None
    # Oldest first, each with the note that was typed for it.
    history: list[tuple[Event, str]]


def explain(*, actor: Actor, memory_id: UUID, wait: bool = True) -> Explanation:
    with tenant_scope(actor.tenant):
        memory, policy = get_memory(actor, memory_id, backups=True), current_policy()
        now = timezone.now()
        assessment = assess([memory_id], policy, now)[memory_id]
        changes = Event.objects.filter(memory=memory_id).exclude(action="content.viewed")
        events = list(changes.order_by("-sequence")[:MAX_HISTORY])
        notes = Note.objects.in_bulk([event.note for event in events if event.note])
        history = [(e, notes[e.note].text if e.note in notes else "") for e in reversed(events)]
        step = next_step(memory, assessment, now) if wait or not is_slow_to_forecast() else None
        return Explanation(memory, policy, now, assessment, step, history)
