"""Changes a memory's state: the table of legal moves, and rescue, quarantine and completion."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import Entry, record, save_note
from memgov.core.binary_sql import fetch
from memgov.core.errors import ConflictError
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, give_grace, renew
from memgov.memories.guards import frozen
from memgov.memories.lookups import ensure_named, find_named
from memgov.memories.models import STATED_CONFIDENCE, Memory, Reason, State, Task, TaskUse, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.quota import adjust_counts
from memgov.memories.visibility import get_changeable, get_memory, not_hidden, owned_by
from memgov.notifications.webhooks.outbox import record_and_publish
from tenants.actors import Actor
from tenants.scope import locked, locked_tenant

_ARCHIVE_OR_QUARANTINE = {State.ARCHIVED: "archived", State.QUARANTINED: "quarantined"}
_DELETE = {State.DELETED: "deleted"}

# From each state, the states that may follow, and what the audit trail calls the move.
TRANSITIONS: dict[str, dict[State, str]] = {
    State.ACTIVE: {
        State.DEMOTED: "demoted",
        State.QUEUED: "queued",
        **_ARCHIVE_OR_QUARANTINE,
        **_DELETE,
    },
    State.DEMOTED: {
        State.ACTIVE: "reactivated",
        State.DEMOTED: "observed_again",
        State.QUEUED: "queued",
        **_ARCHIVE_OR_QUARANTINE,
        **_DELETE,
    },
    State.QUEUED: {
        State.ACTIVE: "reactivated",
        State.DEMOTED: "observed_again",
        **_ARCHIVE_OR_QUARANTINE,
        **_DELETE,
    },
    State.ARCHIVED: {State.ACTIVE: "restored", **_DELETE},
    State.QUARANTINED: {State.ACTIVE: "restored", **_DELETE},
    State.DELETED: {State.ACTIVE: "restored"},
}

_MOVE = """
UPDATE memories_memory m
SET state = %(to)s, reason = coalesce(%(reason)s, m.reason), state_changed_at = %(now)s,
    revision = m.revision + 1,
    superseded_at = CASE WHEN NOT %(holds)s THEN m.superseded_at END
FROM memories_memory earlier
WHERE m.id = ANY(%(ids)b::uuid[]) AND earlier.id = m.id
RETURNING m.id, earlier.state, m.reason,
    (SELECT digest FROM memories_subject WHERE id = m.subject_id)
"""

FADING = (State.DEMOTED, State.QUEUED)


def move(
    *,
    actor: Actor,
    ids: Collection[UUID],
    to: State,
    reason: str | None = None,
    note: UUID | None = None,
    details: Mapping[UUID, Mapping[str, Any]] | None = None,
    **data: Any,
) -> None:
    """Change the memories' state, update the counts, and record an audit event for each.

    Every change of state goes through here. An event holds `data` and the memory's `details`.
    Without a `reason` each memory keeps its own. Moves into and out of the queue, the archive and
    the backups need more work, and belong to `retention`.
    """
    if not ids:
        return
    locked_tenant()
    holds = to == State.ACTIVE
    reason = "" if holds else reason
    params = {"ids": list(ids), "to": to, "reason": reason, "holds": holds, "now": timezone.now()}
    moved = fetch(_MOVE, params, prepare=False)
    changes: Counter[str] = Counter({to: len(moved)})
    entries = []
    for memory_id, before, its_reason, subject_digest in moved:
        if to not in TRANSITIONS[before]:
            raise ConflictError(
                _("Memory %(id)s is %(before)s, so it cannot become %(to)s.")
                % {
                    "id": memory_id,
                    "before": State(before).label.lower(),
                    "to": State(to).label.lower(),
                },
                code="wrong_state",
            )
        changes[before] -= 1
        event_data = {"from": before, "reason": its_reason or None, **data}
        if details:
            event_data.update(details[memory_id])
        entries.append(
            Entry(f"memory.{TRANSITIONS[before][to]}", memory_id, subject_digest, note, event_data)
        )
    adjust_counts(changes)
    record_and_publish(actor, entries)


def reactivate(
    *,
    actor: Actor,
    memories: Sequence[Memory],
    spare: bool = False,
    note: UUID | None = None,
    **data: Any,
) -> None:
    """Make memories active with a new time to live.

    `spare` exempts them from sweeps for the policy's `observe_days`.
    """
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
        memory.state, memory.reason, memory.superseded_at = State.ACTIVE, "", None


def rescue(*, actor: Actor, memories: Sequence[Memory], cause: str) -> None:
    """Reactivate the demoted and queued ones among memories that were just used or edited.

    One that is superseded, or whose task is complete, only restarts its observation period.
    """
    now = timezone.now()
    fading = [memory for memory in memories if memory.effective_state(now)[0] in FADING]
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


def confirm_memory(*, actor: Actor, memory_id: UUID, note: str = "") -> Memory:
    """Confirm that a memory is true: clear its errors, and reset its confidence and expiry."""
    with locked(actor.tenant):
        (memory,) = get_changeable(actor, [memory_id])
        now = timezone.now()
        record(
            actor,
            "memory.confirmed",
            memory=memory.pk,
            subject_digest=memory.subject_digest,
            note=save_note(note),
        )
        memory.clear_error_reports()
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
    """Quarantine memories, so that no search finds them until they are restored."""
    with locked(actor.tenant):
        to_move = [m.pk for m in get_changeable(actor, ids) if m.state != State.QUARANTINED]
        move(
            actor=actor,
            ids=to_move,
            to=State.QUARANTINED,
            reason=Reason.MANUAL,
            note=save_note(note if to_move else ""),
        )


def complete_task(*, actor: Actor, name: str, subject: str | None = None) -> int:
    """Expire a task's memories and credit those used for it. Return the number demoted.

    A bound key, or a `subject`, completes only its own part. The task then stays open, because
    others may use the same name, now or later.
    """
    with locked(actor.tenant):
        now, part = timezone.now(), not_hidden().filter(owned_by(actor, subject))
        is_whole = not (actor.is_bound or subject)
        task = ensure_named(Task, [name])[name] if is_whole else find_named(Task, name)
        if task is None or task.completed_at:
            return 0
        part.filter(task_uses__task=task).update(tasks_served=F("tasks_served") + 1)
        if is_whole:
            task.completed_at = now
            task.save(update_fields=["completed_at"])
        else:
            # These uses have had their credit, and must not get it again.
            TaskUse.objects.filter(task=task, memory__in=part).delete()
        own = part.filter(task=task, ttl_class=TtlClass.TASK)
        own.exclude(expires_at__lte=now).update(expires_at=now, expiry_given=True)
        unguarded = own.filter(protected=False).exclude(frozen())
        ids = list(unguarded.filter(state=State.ACTIVE).values_list("pk", flat=True))
        record(actor, "task.completed", task=task.pk, demoted=len(ids))
        move(actor=actor, ids=ids, to=State.DEMOTED, reason=Reason.TASK_COMPLETED)
        return len(ids)
