"""The review queue: putting memories on it, and reading it. `review` decides."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from memgov.core.binary_sql import execute
from memgov.memories.models import State
from memgov.memories.transitions import move
from memgov.memories.value import Score
from memgov.retention.disposal import GIVEN_SCORES, score_arrays
from memgov.retention.models import QueueItem
from tenants.actors import Actor
from tenants.ids import new_id

_OPEN = f"""
INSERT INTO retention_queueitem (
    id, tenant_id, memory_id, value, importance, dynamic, frequency, revision, reason, queued_at,
    first_approver, decision, decided_by
)
SELECT item.id, m.tenant_id, score.*, m.revision, m.reason, m.state_changed_at, '', '', ''
FROM {GIVEN_SCORES}
JOIN unnest(%(items)b::uuid[], %(ids)b::uuid[]) item (id, memory) ON item.memory = m.id
"""


def open_items() -> QuerySet[QueueItem]:
    return QueueItem.objects.filter(
        memory__state=State.QUEUED, memory__revision=F("revision"), memory__concealment=None
    )


def add_items(scored: Mapping[UUID, Score]) -> None:
    """Put memories that are in state `queued` before the reviewers."""
    if scored:
        execute(_OPEN, {**score_arrays(scored), "items": [new_id() for _ in scored]})


def enqueue(*, actor: Actor, scored: Mapping[UUID, Score], reason: str | None, **data: Any) -> None:
    details = {memory_id: {"score": score.rounded()} for memory_id, score in scored.items()}
    move(actor=actor, ids=scored, to=State.QUEUED, reason=reason, details=details, **data)
    add_items(scored)
