"""A search that also knows the facts: it follows a relation, and puts a newer statement first."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from django.utils import timezone

from memgov.knowledge.facts import entity_id
from memgov.knowledge.graph import facts_about
from memgov.memories.lookups import find_subject
from memgov.memories.models import SEARCHED, Memory
from memgov.memories.recalls import record_recall
from memgov.memories.visibility import visible_to, with_names
from memgov.search import pipeline, tokens
from memgov.search.filters import Owners, reach_of
from memgov.search.query import Explanation, Hit, SearchQuery, SearchResult
from tenants.actors import Actor
from tenants.binary import fetch
from tenants.scope import tenant_scope

SEEDS = 3
FACTS_FOLLOWED = 30
MOST_FOLLOWED = 3
# The share of its score that a result lends along a relation.
LENT = 0.9

_LEADS = """
SELECT memory_id, entity, NULL::uuid FROM knowledge_fact
WHERE memory_id = ANY(%(seeds)b::uuid[]) AND target IS NOT NULL
UNION ALL
SELECT older_id, NULL, newer_id FROM knowledge_conflict
WHERE older_id = ANY(%(ids)b::uuid[]) AND outcome = ''
UNION ALL
SELECT older_id, NULL, newer_id FROM knowledge_conflict
WHERE newer_id = ANY(%(ids)b::uuid[]) AND outcome = ''
"""


@dataclass(frozen=True)
class Answer(SearchResult):
    # False if no hit is in an open conflict, which saves asking for them.
    disputed: bool = False


def _within_reach(actor: Actor, query: SearchQuery, ids: Collection[UUID]) -> dict[UUID, Memory]:
    """What a lead points to must pass the same filters as any other result."""
    if not ids:
        return {}
    visible, owners = visible_to(actor).filter(pk__in=ids), Owners.named_in(query)
    reach = reach_of(query, visible=visible, owners=owners, states=SEARCHED, now=timezone.now())
    allowed = fetch(f"SELECT id FROM ({reach.sql}) reached", reach.params, prepare=False)
    return with_names(Memory.objects.all()).in_bulk([row[0] for row in allowed])


def _borrowed(memory: Memory, lender: Hit, factor: str, share: float) -> Hit:
    score = lender.explanation.score
    explanation = Explanation(0, 0, 0, score, {factor: share}, score * share)
    return Hit(memory, 1 - math.pow(1 - lender.relevance, share), explanation)


def _follow(
    actor: Actor, query: SearchQuery, hits: Sequence[Hit], ends: Mapping[UUID, Sequence[UUID]]
) -> list[Hit]:
    """Add facts about the ends of a result's relations that answer what the result leaves open."""
    asked = set(tokens.terms(query.text))
    leads: dict[UUID, tuple[Hit, set[str]]] = {}
    for hit in hits[:SEEDS]:
        if hit.memory.pk in ends and (left := asked - set(tokens.terms(hit.memory.content))):
            # Nearly all of a subject's facts are about the subject, so that end leads nowhere.
            for entity in set(ends[hit.memory.pk]) - {entity_id(hit.memory.owner)}:
                leads.setdefault(entity, (hit, left))
    facts = facts_about(actor, leads, each=FACTS_FOLLOWED) if leads else []
    memories = _within_reach(actor, query, {fact.memory_id for fact in facts})
    found: dict[UUID, Hit] = {}
    for fact in sorted(facts, key=lambda fact: -leads[fact.entity][0].relevance):
        (lender, left), memory = leads[fact.entity], memories.get(fact.memory_id)
        if not memory or memory == lender.memory or len(found) == MOST_FOLLOWED:
            continue
        if left.intersection(tokens.terms(f"{fact.claim['attribute']} {memory.content}")):
            found.setdefault(memory.pk, _borrowed(memory, lender, "relation", LENT))
    followed = [hit for hit in found.values() if hit.relevance >= query.min_relevance]
    best: dict[UUID, Hit] = {}
    for hit in sorted([*hits, *followed], key=lambda hit: -hit.relevance):
        best.setdefault(hit.memory.pk, hit)
    return list(best.values())


def _newer_first(
    actor: Actor, query: SearchQuery, hits: Sequence[Hit], newer: Mapping[UUID, Sequence[UUID]]
) -> Iterator[Hit]:
    # One that was superseded meanwhile is no longer a side, even where the query includes it.
    rivals_of_hits = {pk for each in newer.values() for pk in each}
    memories = _within_reach(actor, replace(query, include_superseded=False), rivals_of_hits)
    placed: set[UUID] = set()

    def place(memory: Memory, best: Hit) -> Iterator[Hit]:
        if memory.pk not in placed:
            placed.add(memory.pk)
            rivals = [memories[pk] for pk in newer.get(memory.pk, ()) if pk in memories]
            for rival in sorted(rivals, key=lambda m: (m.created_at, m.pk), reverse=True):
                yield from place(rival, best)
            yield best if memory == best.memory else _borrowed(memory, best, "newer", 1)

    for hit in hits:
        yield from place(hit.memory, hit)


def search(*, actor: Actor, query: SearchQuery, record: bool = True) -> Answer:
    """With `record` false, nothing counts as an access."""
    with tenant_scope(actor.tenant):
        found = pipeline.search(actor=actor, query=query, record=False)
        hits, ids = list(found.hits), [hit.memory.pk for hit in found.hits]
        ends: dict[UUID, list[UUID]] = defaultdict(list)
        newer: dict[UUID, list[UUID]] = defaultdict(list)
        params = {"ids": ids, "seeds": ids[:SEEDS]}
        for pk, entity, rival in fetch(_LEADS, params) if ids else ():
            (ends if entity else newer)[pk].append(entity or rival)
        if ends:
            hits = _follow(actor, query, hits, ends)
        if newer:
            hits = list(_newer_first(actor, query, hits, newer))
        hits = hits[: query.limit]
        recall_id = note_recall(actor, query.subject, [h.memory for h in hits]) if record else None
        return Answer(recall_id, hits, disputed=bool(newer))


def note_recall(actor: Actor, subject: str | None, memories: Sequence[Memory]) -> UUID:
    known = next((m.subject for m in memories if m.subject and m.subject.name == subject), None)
    owner = known or (find_subject(subject) if subject else None)
    return record_recall(
        actor=actor,
        subject_id=owner.pk if owner else None,
        memory_ids=[memory.pk for memory in memories],
        at=timezone.now(),
    )
