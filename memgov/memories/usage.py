"""Records recalls, and counts how often each memory was used."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Count, Func, IntegerField, Q, Sum
from django.utils import timezone

from memgov.core.binary_sql import execute
from memgov.core.sql import fetch
from memgov.memories.lookups import find_subject
from memgov.memories.models import COUNTED, Memory, State
from memgov.memories.visibility import accessible_to, in_state
from tenants.actors import Actor
from tenants.ids import new_id
from tenants.models import Tenant
from tenants.scope import tenant_scope

# octet_length reads a large value's size from its pointer, without fetching the value.
_BY_STATE = """
SELECT CASE WHEN state = 'active' AND expires_at <= %(now)s AND NOT protected
            THEN 'demoted' ELSE state END,
       count(*), sum(octet_length(content) + coalesce(octet_length(metadata), 0))
FROM memories_memory m
WHERE tenant_id = %(tenant)s
  AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
GROUP BY 1
"""

_RECORD = """
WITH recall AS (
    INSERT INTO memories_recall (id, tenant_id, subject_id, actor, at, result_count, background)
    VALUES (%(id)s, %(tenant)s, %(subject)s, %(actor)s, %(at)s, %(count)s, %(background)b::uuid[])
)
INSERT INTO memories_access (tenant_id, memory_id, recall_id, at)
SELECT %(tenant)s, unnest(%(memories)b::uuid[]), %(id)s, %(at)s
"""


@dataclass(frozen=True)
class Usage:
    """A tenant's memory counts and storage, with its quotas."""

    memories: int
    max_memories: int
    max_archived: int
    by_state: dict[str, int]
    backups: int
    # Stored content and metadata, without backups and indexes.
    bytes: int


def usage_of(tenant: Tenant) -> Usage:
    with tenant_scope(tenant):
        rows = fetch(_BY_STATE, {"now": timezone.now()})
        tenant = Tenant.objects.select_related("plan").get(pk=tenant.pk)
    by_state = dict.fromkeys(State.values, 0) | {state: count for state, count, _ in rows}
    return Usage(
        memories=tenant.memory_count,
        max_memories=tenant.max_memories,
        max_archived=tenant.max_archived,
        backups=by_state.pop(State.DELETED),
        by_state=by_state,
        bytes=sum(size for state, _, size in rows if state != State.DELETED),
    )


def usage_seen_by(actor: Actor) -> Usage:
    """Return the tenant's usage, counting for a bound key only the memories that it may see."""
    if not actor.is_bound:
        return usage_of(actor.tenant)
    now = timezone.now()
    stored = ~Q(state=State.DELETED)
    content, metadata = (
        Sum(Func(name, function="octet_length", output_field=IntegerField()), filter=stored)
        for name in ("content", "metadata")
    )
    with tenant_scope(actor.tenant):
        counts = accessible_to(actor).aggregate(
            content_bytes=content,
            metadata_bytes=metadata,
            **{state: Count("pk", filter=in_state(state, now)) for state in State.values},
        )
    return Usage(
        memories=sum(counts[state] for state in COUNTED),
        max_memories=actor.tenant.max_memories,
        max_archived=actor.tenant.max_archived,
        bytes=(counts.pop("content_bytes") or 0) + (counts.pop("metadata_bytes") or 0),
        backups=counts.pop(State.DELETED),
        by_state=counts,
    )


def record_recall(
    *,
    actor: Actor,
    subject_id: int | None,
    memory_ids: Sequence[UUID],
    at: datetime,
    background: Sequence[UUID] = (),
) -> UUID:
    """Record a search and its results. It takes no lock, so searches never wait for each other.

    Feedback may also name the memories in `background`, but they count as no access.
    """
    recall_id = new_id()
    execute(
        _RECORD,
        {
            "id": recall_id,
            "subject": subject_id,
            "actor": actor.id,
            "at": at,
            "count": len(memory_ids) + len(background),
            "background": list(background),
            "memories": list(memory_ids),
        },
        prepare=True,
    )
    return recall_id


def record_recall_by_name(actor: Actor, subject: str | None, memories: Sequence[Memory]) -> UUID:
    """Record a recall for a caller that knows its subject only by name."""
    known = next((m.subject for m in memories if m.subject and m.subject.name == subject), None)
    owner = known or (find_subject(subject) if subject else None)
    return record_recall(
        actor=actor,
        subject_id=owner.pk if owner else None,
        memory_ids=[memory.pk for memory in memories],
        at=timezone.now(),
    )
