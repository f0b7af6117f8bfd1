"""Entity cards and the graph between them, as views of the facts that an actor may see."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from memgov.core.errors import NotFoundError
from memgov.core.personal_data import among
from memgov.knowledge.facts import SPEAKER_NAME, current_memories
from memgov.knowledge.models import Fact
from memgov.memories.models import Memory
from tenants.actors import Actor
from tenants.scope import current_keyring

MAX_FACTS = 100
MAX_EDGES = 200
MAX_HOPS = 2

# Lateral joins limit each entity to `each` rows, however many facts it or the tenant has.
_FACTS_ABOUT = """
SELECT fact.* FROM unnest(%s::uuid[]) wanted (id) CROSS JOIN LATERAL (
    SELECT fact.entity, fact.memory_id, fact.target, fact.inverse, fact.claim
    FROM knowledge_fact fact
    CROSS JOIN LATERAL (SELECT FROM ({current}) m (id) WHERE m.id = fact.memory_id OFFSET 0) memory
    WHERE fact.tenant_id = %s AND fact.entity = wanted.id {condition}
    ORDER BY fact.stated_at DESC LIMIT %s
) fact
"""


class CardFact(NamedTuple):
    """The columns of a fact that a card needs. Model instances would take twice as long to load."""

    entity: UUID
    memory_id: UUID
    target: UUID | None
    inverse: bool
    claim: dict[str, Any]

    def name_at(self, *, far_end: bool) -> str:
        return self.claim["entity" if self.inverse == far_end else "target"] or SPEAKER_NAME


class Edge(NamedTuple):
    source: UUID
    type: str
    target: UUID
    memory_id: UUID


class Neighbour(NamedTuple):
    id: UUID
    name: str
    hops: int
    # One of the memories that name this entity.
    memory_id: UUID


@dataclass(frozen=True)
class Card:
    """An entity with its facts and its surrounding graph."""

    id: UUID
    name: str
    # Each memory once, the latest first, with the attribute that it gives, if any.
    facts: Sequence[tuple[str, Memory]]
    neighbours: Sequence[Neighbour]
    edges: Sequence[Edge]
    truncated: bool


def facts_seen_by(actor: Actor) -> QuerySet[Fact]:
    return Fact.objects.filter(memory__in=current_memories(actor))


def facts_about(
    actor: Actor, entities: Collection[UUID], *, each: int, relations: bool = False
) -> list[CardFact]:
    """Return the latest `each` facts of each entity, or only its relations if `relations`."""
    current_sql, values = current_memories(actor).values("pk").query.sql_with_params()
    condition = "AND fact.target IS NOT NULL" if relations else ""
    sql = _FACTS_ABOUT.format(current=current_sql, condition=condition)
    decrypt = current_keyring().decrypt
    with connection.cursor() as cursor:
        cursor.execute(sql, [list(entities), *values, actor.tenant.pk, each])
        return [
            CardFact._make((*row, json.loads(decrypt(claim)))) for *row, claim in cursor.fetchall()
        ]


def attribute_of(fact: CardFact) -> str:
    """Return the fact's attribute, or "" if the parser only matched a generic sentence pattern."""
    attribute = str(fact.claim["attribute"])
    is_named = fact.claim["given"] or ("[" not in attribute and attribute != "be")
    return attribute if is_named and not fact.inverse else ""


def _attribute_of_each_memory(facts: Sequence[CardFact]) -> dict[UUID, str]:
    """Choose one attribute for each memory, preferring one that its writer gave to a parsed one.

    A memory's facts come in no fixed order, so they are ranked.
    """

    def rank(fact: CardFact) -> tuple[bool, bool, bool, str]:
        return fact.inverse, not fact.claim["given"], not fact.target, fact.claim["attribute"]

    best = {fact.memory_id: fact for fact in sorted(facts, key=rank, reverse=True)}
    return {fact.memory_id: attribute_of(best[fact.memory_id]) for fact in facts}


def _walk(
    actor: Actor, start: UUID, hops: int, latest: list[CardFact]
) -> tuple[list[Neighbour], list[Edge], bool]:
    """Walk the graph breadth first. Return the neighbours, the edges and whether it was cut short.

    `latest` holds up to MAX_EDGES + 1 of the latest facts about `start`.
    """
    related = [fact for fact in latest if fact.target]
    has_first_hop = len(latest) <= MAX_EDGES or len(related) == len(latest)
    neighbours: dict[UUID, Neighbour] = {}
    edges: dict[tuple[UUID, str, UUID], Edge] = {}
    frontier, truncated = [start], False
    for hop in range(1, hops + 1):
        if not frontier:
            break
        if len(edges) == MAX_EDGES:
            truncated = True
            break
        each = max(1, (MAX_EDGES - len(edges)) // len(frontier))
        if hop > 1 or not has_first_hop:
            related = facts_about(actor, frontier, each=each + 1, relations=True)
        taken, frontier = dict.fromkeys(frontier, 0), []
        for fact in related:
            assert fact.target
            taken[fact.entity] += 1
            if taken[fact.entity] > each or len(edges) == MAX_EDGES:
                truncated = True
                continue
            source, target = (fact.entity, fact.target)[:: -1 if fact.inverse else 1]
            edge = Edge(source, fact.claim["attribute"], target, fact.memory_id)
            edges.setdefault(edge[:3], edge)
            if fact.target != start and fact.target not in neighbours:
                name = fact.name_at(far_end=True)
                neighbours[fact.target] = Neighbour(fact.target, name, hop, fact.memory_id)
                frontier.append(fact.target)
    return list(neighbours.values()), list(edges.values()), truncated


def card_of(actor: Actor, entity: UUID, *, hops: int = 1) -> Card:
    """Build an entity's card, or raise NotFoundError if the actor sees no fact about it."""
    facts = facts_about(actor, [entity], each=MAX_EDGES + 1)
    attributes = _attribute_of_each_memory(facts[:MAX_FACTS])
    needed = ("content", "confidence", "created_at", "subject", "conversation")
    visible = current_memories(actor).only(*needed)
    memories = {
        m.pk: m for m in visible.select_related("subject").filter(pk__in=among(list(attributes)))
    }
    if not memories:
        raise NotFoundError(f"There is no entity {entity}.")
    neighbours, edges, truncated = _walk(actor, entity, hops, facts)
    card_facts = [
        (attribute, memories[pk]) for pk, attribute in attributes.items() if pk in memories
    ]
    truncated |= len(facts) > MAX_FACTS
    return Card(entity, facts[0].name_at(far_end=False), card_facts, neighbours, edges, truncated)
