from dataclasses import dataclass

from django.db.models import Count, Func, IntegerField, Q, Sum
from django.utils import timezone

from memgov.core.sql import fetch
from memgov.memories.models import COUNTED, State
from memgov.memories.visibility import in_state, reachable_by
from tenants.actors import Actor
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


@dataclass(frozen=True)
class Usage:
    memories: int
    max_memories: int
    max_archived: int
    by_state: dict[str, int]
    backups: int
    # Stored content and metadata, backups and indexes aside.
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
    """Like `usage_of`, but a bound key counts only the memories that it may see."""
    if not actor.is_bound:
        return usage_of(actor.tenant)
    now = timezone.now()
    stored = ~Q(state=State.DELETED)
    content, metadata = (
        Sum(Func(name, function="octet_length", output_field=IntegerField()), filter=stored)
        for name in ("content", "metadata")
    )
    with tenant_scope(actor.tenant):
        counts = reachable_by(actor).aggregate(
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
