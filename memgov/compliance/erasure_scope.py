"""Which memories an erasure reaches, and hiding them."""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from memgov.compliance.models import Erasure
from memgov.core.sql import fetch
from memgov.memories.quota import adjust_counts

# The subjects' own memories are nearly all of it, so they stay out of the recursion.
_REACHED = """
RECURSIVE own AS (
    SELECT id, state FROM memories_memory WHERE subject_id = ANY(%(subjects)s::bigint[])
), linked (id) AS (
    SELECT unnest(%(ids)s::uuid[])
    UNION SELECT memory_id FROM memories_mention WHERE subject_id = ANY(%(subjects)s::bigint[])
    UNION SELECT memory_id FROM memories_derivation
        WHERE source_subject_id = ANY(%(subjects)s::bigint[])
    UNION SELECT memory_id FROM memories_derivation JOIN own ON own.id = source_id
    UNION SELECT memory_id FROM memories_derivation JOIN linked ON linked.id = source_id
), reached AS (
    SELECT id, state, true AS own FROM own
    UNION ALL
    SELECT id, state, false FROM memories_memory
    WHERE id = ANY(ARRAY(SELECT id FROM linked))
      AND coalesce(subject_id <> ALL(%(subjects)s::bigint[]), true)
)
"""

_SURVEY = f"""
WITH {_REACHED}
SELECT m.id, m.state, reached.own, m.held OR coalesce(s.held, false)
FROM reached JOIN memories_memory m USING (id) LEFT JOIN memories_subject s ON s.id = m.subject_id
"""

_CONCEAL = f"""
WITH {_REACHED}, sorted AS (
    SELECT id, state, c.erasure FROM reached LEFT JOIN memories_concealment c ON c.memory_id = id
), concealed AS (
    INSERT INTO memories_concealment (tenant_id, memory_id, erasure)
    SELECT %(tenant)s, id, %(erasure)s FROM sorted WHERE erasure IS NULL
), overlapping AS (
    INSERT INTO compliance_overlap (tenant_id, memory_id, erasure_id)
    SELECT %(tenant)s, id, %(erasure)s FROM sorted WHERE erasure <> %(erasure)s
    ON CONFLICT DO NOTHING
)
SELECT state, erasure IS NULL, count(*) FROM sorted
WHERE erasure IS DISTINCT FROM %(erasure)s GROUP BY 1, 2
"""

_CLAIMED = """
SELECT memory_id FROM memories_concealment WHERE erasure = %(erasure)s
UNION ALL SELECT memory_id FROM compliance_overlap WHERE erasure_id = %(erasure)s
"""
_HELD = """
SELECT id FROM memories_memory WHERE tenant_id = %(tenant)s AND held
UNION SELECT m.id FROM memories_subject s JOIN memories_memory m ON m.subject_id = s.id
WHERE s.tenant_id = %(tenant)s AND s.held
"""
_ANY_HOLD = (
    "EXISTS (SELECT FROM compliance_hold WHERE tenant_id = %(tenant)s AND released_at IS NULL)"
)

_SUBJECTS_BEHIND = """
WITH RECURSIVE ancestor (memory_id, id) AS (
    SELECT id, id FROM unnest(%(ids)s::uuid[]) id
    UNION SELECT ancestor.memory_id, link.source_id
    FROM ancestor JOIN memories_derivation link ON link.memory_id = ancestor.id
)
SELECT DISTINCT ancestor.memory_id, subject_id FROM ancestor, LATERAL (
    SELECT subject_id FROM memories_memory WHERE id = ancestor.id
    UNION ALL SELECT subject_id FROM memories_mention WHERE memory_id = ancestor.id
    UNION ALL SELECT source_subject_id FROM memories_derivation WHERE memory_id = ancestor.id
    UNION ALL SELECT subject_id FROM compliance_formerlink WHERE memory_id = ancestor.id
) subjects WHERE subject_id IS NOT NULL
"""


def subjects_of_memories(ids: Sequence[UUID]) -> list[tuple[UUID, int]]:
    """Pair each memory with every subject that it tells of. This is `survey` in reverse."""
    return fetch(_SUBJECTS_BEHIND, {"ids": list(ids)})


def memories_in_scope(
    subjects: Sequence[int], ids: Sequence[UUID]
) -> list[tuple[UUID, str, bool, bool]]:
    """Each memory reached: its id, its state, whether it is a subject's own, and whether held."""
    return fetch(_SURVEY, {"subjects": list(subjects), "ids": list(ids)})


def hide_memories(erasure: Erasure, subjects: Sequence[int], ids: Sequence[UUID]) -> None:
    """Take them, and all that derives from them, out of every read and out of the counts."""
    lost: Counter[str] = Counter()
    given = {"subjects": list(subjects), "ids": list(ids), "erasure": erasure.pk}
    for state, was_visible, count in fetch(_CONCEAL, given):
        erasure.found += count
        lost[state] -= count if was_visible else 0
    adjust_counts(lost)


def held_memory_ids(erasure: Erasure) -> list[UUID]:
    """What it has hidden and may not remove."""
    query = f"SELECT * FROM ({_CLAIMED}) claimed WHERE {_ANY_HOLD} AND memory_id IN ({_HELD})"
    return [memory_id for (memory_id,) in fetch(query, {"erasure": erasure.pk})]


def removable_memory_ids(erasure: Erasure, limit: int) -> list[UUID]:
    query = f"""
    SELECT * FROM ({_CLAIMED}) claimed WHERE NOT {_ANY_HOLD} OR NOT EXISTS (
        SELECT FROM memories_memory m LEFT JOIN memories_subject s ON s.id = m.subject_id
        WHERE m.id = claimed.memory_id AND (m.held OR s.held)
    ) LIMIT {limit}"""
    return [memory_id for (memory_id,) in fetch(query, {"erasure": erasure.pk})]
