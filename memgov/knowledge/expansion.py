"""Expand search results through the knowledge graph: follow relations, put newer facts first."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from memgov.core.binary_sql import fetch
from memgov.knowledge.facts import entity_id
from memgov.knowledge.graph import facts_about
from memgov.memories.models import SEARCHED, Memory
from memgov.search.filters import Filter, Owners
from memgov.search.query import Explanation, Hit, SearchQuery, SearchResult
from memgov.text import tokens
from tenants.actors import Actor

# Relations are followed from this many of the top hits.
SEEDS = 3
MAX_FACTS_PER_ENTITY = 30
MAX_RELATED_HITS = 3
# The share of a hit's score that a related memory gets.
RELATION_SHARE = 0.9

# The entities in the top hits' relations, and the open conflicts of all hits.
_LINKS = """
SELECT memory_id, entity, NULL::uuid FROM knowledge_fact
WHERE memory_id = ANY(%(seeds)b::uuid[]) AND target IS NOT NULL
UNION ALL
SELECT older_id, NULL, newer_id FROM knowledge_conflict
WHERE older_id = ANY(%(ids)b::uuid[]) AND outcome = ''
UNION ALL
SELECT older_id, NULL, newer_id FROM knowledge_conflict
WHERE newer_id = ANY(%(ids)b::uuid[]) AND outcome = ''
"""


def expand_hits(
    actor: Actor, query: SearchQuery, owners: Owners, hits: Sequence[Hit]
) -> SearchResult:
    """Add the memories that the top hits are related to, and the newer side of open conflicts.

    Pass it to `search.pipeline.search`. What it adds passes the same filters as any other result.
    """
    ids = [hit.memory.pk for hit in hits]
    entities: dict[UUID, list[UUID]] = defaultdict(list)
    newer: dict[UUID, list[UUID]] = defaultdict(list)
    for pk, entity, newer_id in fetch(_LINKS, {"ids": ids, "seeds": ids[:SEEDS]}) if ids else ():
        (entities if entity else newer)[pk].append(entity or newer_id)
    if entities:
        hits = _follow_relations(Filter.of(actor, query, owners, SEARCHED), query, hits, entities)
    if newer:
        # A memory that was superseded meanwhile has left the conflict, even if the query wants it.
        current = Filter.of(actor, replace(query, include_superseded=False), owners, SEARCHED)
        hits = list(_newer_first(current, hits, newer))
    return SearchResult(hits[: query.limit], disputed=bool(newer))


def _derived_hit(memory: Memory, origin: Hit, factor: str, share: float) -> Hit:
    """Make a hit that scores a share of the hit through which it was found."""
    score = origin.explanation.score
    explanation = Explanation(0, 0, 0, score, {factor: share}, score * share)
    return Hit(memory, 1 - math.pow(1 - origin.relevance, share), explanation)


def _follow_relations(
    allowed: Filter,
    query: SearchQuery,
    hits: Sequence[Hit],
    entities: Mapping[UUID, Sequence[UUID]],
) -> list[Hit]:
    """Add facts about a top hit's entities, if they have query terms that the hit lacks."""
    terms = set(tokens.terms(query.text))
    origins: dict[UUID, tuple[Hit, set[str]]] = {}
    for hit in hits[:SEEDS]:
        if hit.memory.pk in entities and (missing := terms - set(tokens.terms(hit.memory.content))):
            # Skip the subject's own entity, which nearly all of the subject's facts are about.
            for entity in set(entities[hit.memory.pk]) - {entity_id(hit.memory.owner)}:
                origins.setdefault(entity, (hit, missing))
    facts = facts_about(allowed.actor, origins, each=MAX_FACTS_PER_ENTITY) if origins else []
    memories = allowed.load({fact.memory_id for fact in facts})
    found: dict[UUID, Hit] = {}
    for fact in sorted(facts, key=lambda fact: -origins[fact.entity][0].relevance):
        (origin, missing), memory = origins[fact.entity], memories.get(fact.memory_id)
        if not memory or memory == origin.memory or len(found) == MAX_RELATED_HITS:
            continue
        if missing.intersection(tokens.terms(f"{fact.claim['attribute']} {memory.content}")):
            found.setdefault(memory.pk, _derived_hit(memory, origin, "relation", RELATION_SHARE))
    related = [hit for hit in found.values() if hit.relevance >= query.min_relevance]
    best: dict[UUID, Hit] = {}
    for hit in sorted([*hits, *related], key=lambda hit: -hit.relevance):
        best.setdefault(hit.memory.pk, hit)
    return list(best.values())


def _newer_first(
    allowed: Filter, hits: Sequence[Hit], newer: Mapping[UUID, Sequence[UUID]]
) -> Iterator[Hit]:
    """Yield the hits, each after the newer memories that contradict it."""
    memories = allowed.load({pk for each in newer.values() for pk in each})
    placed: set[UUID] = set()

    def place(memory: Memory, origin: Hit) -> Iterator[Hit]:
        if memory.pk not in placed:
            placed.add(memory.pk)
            others = [memories[pk] for pk in newer.get(memory.pk, ()) if pk in memories]
            for other in sorted(others, key=lambda m: (m.created_at, m.pk), reverse=True):
                yield from place(other, origin)
            yield origin if memory == origin.memory else _derived_hit(memory, origin, "newer", 1)

    for hit in hits:
        yield from place(hit.memory, hit)
