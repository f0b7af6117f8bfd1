"""What a conflict's outcome does to its memories. All of it needs the tenant's lock."""

from collections.abc import Sequence
from datetime import UTC
from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import Entry, record_all
from memgov.knowledge.models import Conflict, Outcome, Promotion
from memgov.memories.bulk import save_fields
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import Memory, Reason, State
from memgov.memories.transitions import move
from memgov.notifications.webhooks.outbox import record_and_publish
from tenants.actors import Actor

RULE = "system:conflict_strategy"


def losers(conflict: Conflict) -> list[Memory]:
    lost: dict[str, list[Memory]] = {
        Outcome.OLDER: [conflict.newer],
        Outcome.NEWER: [conflict.older],
        Outcome.NEITHER: [conflict.older, conflict.newer],
    }
    return lost.get(conflict.outcome, [])


def _entry(conflict: Conflict, note: UUID | None) -> Entry:
    facts = {
        "conflict": str(conflict.pk),
        "older": str(conflict.older_id),
        "cause": conflict.cause or None,
        "outcome": conflict.outcome or None,
    }
    action = "conflict.resolved" if conflict.outcome else "conflict.found"
    return Entry(action, conflict.newer_id, conflict.newer.subject_digest, note, facts)


def carry_out(
    *, actor: Actor, conflicts: Sequence[Conflict], decided_by: str, note: UUID | None = None
) -> None:
    """Save them, and demote the losers of those that have an outcome."""
    for conflict in conflicts:
        if conflict.outcome:
            conflict.decided_at, conflict.decided_by = timezone.now(), decided_by
    Conflict.objects.bulk_create(
        conflicts,
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["older", "newer", "cause", "outcome", "decided_at", "decided_by"],
    )
    record_and_publish(actor, (_entry(conflict, note) for conflict in conflicts))
    lost = {m: conflict for conflict in conflicts for m in losers(conflict)}
    details = {m.pk: {"conflict": str(c.pk), "was_protected": m.protected} for m, c in lost.items()}
    if protected := [memory for memory in lost if memory.protected]:
        # Only a person's decision gets here. Protection would bring the loser back at its next use.
        for memory in protected:
            memory.protected = False
        save_fields(protected, ["protected"])
        Promotion.objects.filter(memory__in=protected).delete()
    move(actor=actor, ids=details, to=State.DEMOTED, reason=Reason.SUPERSEDED, details=details)


def _tell_apart(actor: Actor, conflicts: Sequence[Conflict]) -> None:
    tagged: dict[Memory, str] = {}
    for conflict in conflicts:
        if set(conflict.older.tags) == set(conflict.newer.tags):
            for memory in (conflict.older, conflict.newer):
                at = memory.created_at.astimezone(UTC).isoformat(timespec="milliseconds")
                tagged[memory] = f"stated:{at.replace('+00:00', 'Z')}"
    for memory, tag in tagged.items():
        memory.tags = list(dict.fromkeys([*memory.tags, tag]))
        refresh_lookups(memory)
    save_fields(list(tagged), ["tags", "labels"])
    record_all(actor, (Entry("memory.told_apart", m.pk, m.subject_digest) for m in tagged))


def apply_rule(*, actor: Actor, conflicts: Sequence[Conflict]) -> None:
    carry_out(actor=actor, conflicts=conflicts, decided_by=RULE)
    _tell_apart(actor, [conflict for conflict in conflicts if conflict.outcome == Outcome.BOTH])
