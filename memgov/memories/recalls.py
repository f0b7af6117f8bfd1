from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memgov.core.binary_sql import execute
from memgov.memories.lookups import find_subject
from memgov.memories.models import Memory
from tenants.actors import Actor
from tenants.ids import new_id

_RECORD = """
WITH recall AS (
    INSERT INTO memories_recall (id, tenant_id, subject_id, actor, at, result_count)
    VALUES (%(id)s, %(tenant)s, %(subject)s, %(actor)s, %(at)s, %(count)s)
)
INSERT INTO memories_access (tenant_id, memory_id, recall_id, at)
SELECT %(tenant)s, unnest(%(memories)b::uuid[]), %(id)s, %(at)s
"""


def record_recall(
    *, actor: Actor, subject_id: int | None, memory_ids: Sequence[UUID], at: datetime
) -> UUID:
    """Record a search and its results. It takes no lock, so searches never wait for each other."""
    recall_id = new_id()
    execute(
        _RECORD,
        {
            "id": recall_id,
            "subject": subject_id,
            "actor": actor.id,
            "at": at,
            "count": len(memory_ids),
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
