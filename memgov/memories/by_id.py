"""Reads memories by id with SQL that is written once, for the paths that every request takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL

from memgov.core import binary_sql
from memgov.core.binary_sql import Compiled, Parameter
from memgov.memories.models import Agent, Conversation, Memory, Subject, Task

# The subquery hides the number of ids from the planner, which would otherwise scan all rows of a
# tenant that it believes to be small.
AMONG = "memories_memory.id = ANY(ARRAY(SELECT unnest(%s::uuid[])))"

_NAMES = (Subject, Agent, Conversation, Task)
_LOAD = f"""
SELECT {binary_sql.columns(Memory, *_NAMES)} FROM memories_memory
LEFT JOIN memories_subject ON memories_subject.id = memories_memory.subject_id
LEFT JOIN memories_agent ON memories_agent.id = memories_memory.agent_id
LEFT JOIN memories_conversation ON memories_conversation.id = memories_memory.conversation_id
LEFT JOIN memories_task ON memories_task.id = memories_memory.task_id
"""


def id_array(hex_ids: Iterable[str]) -> str:
    return "{" + ",".join(hex_ids) + "}"


@lru_cache(maxsize=1024)
def _compile(base: QuerySet[Memory], condition: Q, columns: tuple[Any, ...]) -> Compiled:
    among = RawSQL(AMONG, [Parameter("ids")], output_field=BooleanField())
    return Compiled.of(base.filter(among, condition).values_list(*columns))


@dataclass(frozen=True)
class Lookup:
    """Reads those memories of `base` that meet a condition and have some ids.

    The SQL is cached for each condition, so use it only for conditions that recur.
    """

    # From `visibility.base_query_for`.
    base: QuerySet[Memory]
    condition: Q
    # The values of the condition's `Parameter`s.
    params: Mapping[str, Any] = field(default_factory=dict)

    def _statement(self, ids: str, columns: tuple[Any, ...]) -> tuple[str, dict[str, Any]]:
        query = _compile(self.base, self.condition, columns)
        return query.sql, {**query.params, **self.params, "ids": ids}

    def values(self, hex_ids: Iterable[str], columns: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        """Return these columns as the database has them: none is decrypted."""
        return binary_sql.fetch(*self._statement(id_array(hex_ids), columns))

    def memories(self, ids: Iterable[UUID]) -> dict[UUID, Memory]:
        """Load the memories with their subjects, agents, conversations and tasks."""
        if not (hex_ids := [memory_id.hex for memory_id in ids]):
            return {}
        sql, params = self._statement(id_array(hex_ids), ("pk",))
        sql = f"{_LOAD} WHERE memories_memory.id = ANY(ARRAY({sql}))"
        rows = binary_sql.fetch_instances(sql, params, Memory, *_NAMES)
        for memory, *names in rows:
            memory.subject, memory.agent, memory.conversation, memory.task = names
        return {memory.pk: memory for memory, *_ in rows}
