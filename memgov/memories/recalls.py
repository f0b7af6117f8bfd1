from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from tenants.actors import Actor
from tenants.binary import execute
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
    """Inserts only and takes no lock, so that searches of one hot memory never wait."""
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
