"""Compares new texts with their owner's earlier memories, by the multilingual encoder's vectors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from memgov.client.field_mapping import app_of, is_run_or_app
from memgov.core import binary_sql
from memgov.knowledge.models import SentenceVector
from memgov.memories.lookups import with_speaker
from memgov.memories.models import Memory, TtlClass
from memgov.memories.visibility import load_memories
from memgov.search.embedding import Vectors
from memgov.search.vector_keys import rotate
from memgov.text.analysis import CHANGE_FROM, Analysis, read_all
from memgov.text.heads import ATTRIBUTES
from memgov.text.pairs import Verdict, compare, may_be_related
from tenants.scope import brief_read, current_keyring

# A text is compared with this many of its owner's latest, so that a write takes bounded time.
MAX_SCANNED = 2000
# The pair head reads this many of the closest statements, from this closeness.
MAX_COMPARED = 3
MIN_CLOSENESS = 0.5
# "We broke up" is far from "I have a girlfriend", so a text that tells of a change looks further.
MIN_CLOSENESS_OF_CHANGE = 0.2
# Closeness is cosine similarity plus these: two values of one attribute may share few words.
SAME_ATTRIBUTE = 0.3
SAME_CATEGORY = 0.15
MIN_ATTRIBUTE_CHANCE = 0.25

_CLOSEST = f"""
WITH scanned AS MATERIALIZED (
    SELECT memory_id, agent, scope, -(vector <#> %(vector)b::halfvec) AS similarity,
        CASE WHEN attribute = %(attribute)s THEN {SAME_ATTRIBUTE} ELSE 0 END
        + CASE WHEN category = %(category)s THEN {SAME_CATEGORY} ELSE 0 END AS bonus
    FROM knowledge_sentencevector
    WHERE tenant_id = %(tenant)s AND owner = %(owner)s AND memory_id <> %(id)s AND is_rotated
    ORDER BY memory_id DESC LIMIT {MAX_SCANNED}
)
SELECT NULL::uuid, max(similarity) FROM scanned WHERE agent = %(agent)s
UNION ALL (
    SELECT memory_id, similarity + bonus FROM scanned
    WHERE scope = %(scope)s AND similarity + bonus >= %(closeness)s AND EXISTS (
        SELECT FROM memories_memory WHERE id = memory_id
            AND state IN ('active', 'demoted', 'queued') AND reason <> 'superseded'
    )
    ORDER BY 2 DESC LIMIT {MAX_COMPARED}
)
"""


def rotated(vector: Vectors, owner: int) -> Vectors:
    return rotate(vector, f"sentences {owner}")


@dataclass(frozen=True)
class Text:
    """A memory's text and names, whether or not it is stored yet."""

    id: UUID
    analysis: Analysis
    stated_at: datetime
    subject: str | None = None
    agent: str | None = None
    conversation: str | None = None
    task: str | None = None
    tags: Sequence[str] = ()
    speaker: str | None = None
    # False for a turn in a buffer, an event, and what another system keeps under an external id.
    is_comparable: bool = True

    @classmethod
    def of(cls, memory: Memory, analysis: Analysis) -> "Text":
        """Describe a memory that was loaded `with_names`."""
        owners = (memory.subject, memory.agent, memory.conversation, memory.task)
        subject, agent, conversation, task = (each.name if each else None for each in owners)
        is_comparable = memory.ttl_class != TtlClass.EPHEMERAL and memory.is_mergeable
        return cls(
            *(memory.pk, analysis, memory.stated_at, subject, agent, conversation, task),
            tags=memory.tags,
            speaker=memory.speaker,
            is_comparable=is_comparable,
        )

    @property
    def min_closeness(self) -> float:
        statement = self.analysis.statement
        is_change = statement and statement.change >= CHANGE_FROM
        return MIN_CLOSENESS_OF_CHANGE if is_change else MIN_CLOSENESS

    def row(self) -> SentenceVector:
        token = current_keyring().token
        owner = repr((self.subject, None if self.subject else self.conversation))
        row = SentenceVector(
            memory_id=self.id,
            owner=token("vector owner", owner),
            agent=token("vector agent", repr((owner, self.agent))),
        )
        row.vector = rotated(self.analysis.vector, row.owner)
        if statement := self.is_comparable and self.analysis.statement:
            # What holds within a task says nothing outside it, but a mem0 run is only a chat.
            is_run = is_run_or_app(self.task, self.conversation, self.tags)
            scope = repr((owner, app_of(self.tags), None if is_run else self.task))
            scope = with_speaker(scope, self.speaker)
            row.scope = token("vector scope", scope)
            row.category = token("vector category", f"{scope}/{statement.category}")
            attribute = max(ATTRIBUTES[1:], key=statement.attributes.__getitem__)
            if statement.attributes[attribute] >= MIN_ATTRIBUTE_CHANCE:
                row.attribute = token("vector attribute", f"{scope}/{attribute}")
        return row


class Match(NamedTuple):
    """Another memory that a text repeats or contradicts, with the content that was compared."""

    id: UUID
    content: str
    verdict: Verdict


@dataclass
class Comparison:
    row: SentenceVector
    # One minus the similarity of the closest memory of the same owner and agent.
    novelty: float = 1.0
    matches: list[Match] = field(default_factory=list)


def compare_with_earlier(texts: Sequence[Text]) -> list[Comparison]:
    """Compare each text with stored memories, and with those before it in `texts`.

    It runs the encoder, so call it before taking the tenant's lock, and check the matches after.
    """
    comparisons = [Comparison(text.row()) for text in texts]
    batch: dict[int, list[SentenceVector]] = defaultdict(list)
    closest = []
    known = {text.id: text for text in texts}
    with brief_read():
        for text, comparison in zip(texts, comparisons, strict=True):
            row, earlier, least = comparison.row, batch[comparison.row.owner], text.min_closeness
            found = [*_closest_stored(row, least), *_closest_among(row, least, earlier)]
            similarity = max(score or 0.0 for pk, score in found if pk is None)
            comparison.novelty = 1 - min(1.0, max(0.0, similarity))
            ranked = sorted(((score, pk) for pk, score in found if pk), reverse=True)
            closest.append([pk for _, pk in ranked[:MAX_COMPARED]])
            earlier.append(row)
        stored = load_memories(None, {pk for ids in closest for pk in ids} - known.keys())

    known |= {pk: Text.of(memory, Analysis(memory.content)) for pk, memory in stored.items()}
    related = [
        [other for other in filter(None, map(known.get, ids)) if _is_worth_reading(other, text)]
        for text, ids in zip(texts, closest, strict=True)
    ]
    read_all({other.analysis for others in related for other in others})
    for text, comparison, others in zip(texts, comparisons, related, strict=True):
        for other in others:
            earlier_text, later_text = sorted((other, text), key=lambda each: each.stated_at)
            verdict = compare(earlier_text.analysis, later_text.analysis)
            if verdict != Verdict.BOTH:
                comparison.matches.append(Match(other.id, other.analysis.text, verdict))
        # Several earlier values that may all be out of date are a series of readings.
        unsure = {match.content for match in comparison.matches if match.verdict == Verdict.UNSURE}
        if len(unsure) == MAX_COMPARED:
            comparison.matches.clear()
    return comparisons


def _is_worth_reading(other: Text, text: Text) -> bool:
    return other.stated_at > text.stated_at or may_be_related(other.analysis, text.analysis)


def _closest_stored(row: SentenceVector, min_closeness: float) -> list[tuple[UUID | None, float]]:
    """Return the highest similarity with no id, and the closest statements with their closeness."""
    names = ("owner", "agent", "scope", "category", "attribute")
    params = {name: getattr(row, name) for name in names} | {"closeness": min_closeness}
    rows = binary_sql.fetch(_CLOSEST, params | {"id": row.pk, "vector": HalfVector(row.vector)})
    return [(pk, score) for pk, score in rows]


def _closest_among(
    row: SentenceVector, min_closeness: float, others: Sequence[SentenceVector]
) -> Iterable[tuple[UUID | None, float]]:
    """Do as `_closest_stored` does, for rows that are not saved yet."""
    if not others:
        return
    similarities = np.array([other.vector for other in others]) @ row.vector
    for other, similarity in zip(others, similarities.tolist(), strict=True):
        if other.agent == row.agent:
            yield None, similarity
        if row.scope is not None and other.scope == row.scope:
            similarity += SAME_CATEGORY * (other.category == row.category)
            similarity += SAME_ATTRIBUTE * (
                row.attribute is not None and other.attribute == row.attribute
            )
            if similarity >= min_closeness:
                yield other.pk, similarity


def save_vectors(rows: Iterable[SentenceVector]) -> None:
    """Store these rows, in place of any that their memories have."""
    SentenceVector.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["memory"],
        update_fields=["owner", "agent", "scope", "category", "attribute", "vector", "is_rotated"],
    )
