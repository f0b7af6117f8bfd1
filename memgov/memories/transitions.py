"""The one way in which a memory changes state."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import Entry
from memgov.core.binary_sql import fetch
from memgov.core.errors import ConflictError
from memgov.memories.models import State
from memgov.memories.quota import adjust_counts
from memgov.notifications.webhooks.outbox import record_and_publish
from tenants.actors import Actor
from tenants.scope import locked_tenant

_SET_ASIDE = {State.ARCHIVED: "archived", State.QUARANTINED: "quarantined"}
_DELETE = {State.DELETED: "deleted"}

# From each state, the states that may follow, and what the audit trail calls the move.
TRANSITIONS: dict[str, dict[State, str]] = {
    State.ACTIVE: {State.DEMOTED: "demoted", State.QUEUED: "queued", **_SET_ASIDE, **_DELETE},
    State.DEMOTED: {
        State.ACTIVE: "reactivated",
        State.DEMOTED: "observed_again",
        State.QUEUED: "queued",
        **_SET_ASIDE,
        **_DELETE,
    },
    State.QUEUED: {
        State.ACTIVE: "reactivated",
        State.DEMOTED: "observed_again",
        **_SET_ASIDE,
        **_DELETE,
    },
    State.ARCHIVED: {State.ACTIVE: "restored", **_DELETE},
    State.QUARANTINED: {State.ACTIVE: "restored", **_DELETE},
    State.DELETED: {State.ACTIVE: "restored"},
}

_MOVE = """
UPDATE memories_memory m
SET state = %(to)s, reason = coalesce(%(reason)s, m.reason), state_changed_at = %(now)s,
    revision = m.revision + 1
FROM memories_memory earlier
WHERE m.id = ANY(%(ids)b::uuid[]) AND earlier.id = m.id
RETURNING m.id, earlier.state, m.reason,
    (SELECT digest FROM memories_subject WHERE id = m.subject_id)
"""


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
    """Move them, keep the counts, and write each an event with `data` and its `details`.

    Without a `reason` each keeps its own. Moves into and out of the queue, the archive and the
    backups have more to do, and belong to `retention`.
    """
    if not ids:
        return
    locked_tenant()
    reason = "" if to == State.ACTIVE else reason
    params = {"ids": list(ids), "to": to, "reason": reason, "now": timezone.now()}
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
        facts = {"from": before, "reason": its_reason or None, **data}
        if details:
            facts.update(details[memory_id])
        entries.append(
            Entry(f"memory.{TRANSITIONS[before][to]}", memory_id, subject_digest, note, facts)
        )
    adjust_counts(changes)
    record_and_publish(actor, entries)
