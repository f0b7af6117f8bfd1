"""Entity cards and the graph between them, as views of the facts that an actor may see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from memgov.knowledge.facts import SPEAKER_NAME, memories_in_force
from memgov.knowledge.models import Fact
from memgov.memories.models import Memory
from memgov.memories.visibility import with_names
from tenants.actors import Actor
from tenants.errors import NotFoundError

MOST_FACTS = 100
MOST_EDGES = 200
MOST_HOPS = 2

# Lateral joins, so that a hub costs no more than `each` rows, whatever the tenant's size.
_FACTS_ABOUT = """
SELECT fact.* FROM unnest(%s::uuid[]) wanted (id) CROSS JOIN LATERAL (
    SELECT fact.* FROM knowledge_fact fact
    CROSS JOIN LATERAL (SELECT FROM ({standing}) m (id) WHERE m.id = fact.memory_id OFFSET 0) memory
    WHERE fact.tenant_id = %s AND fact.entity = wanted.id {condition}
    ORDER BY fact.stated_at DESC LIMIT %s
) fact
"""


class Edge(NamedTuple):
    source: UUID
    type: str
    target: UUID
    memory_id: UUID


class Neighbour(NamedTuple):
    id: UUID
    name: str
    hops: int
    # One of the memories that name it.
    memory_id: UUID


@dataclass(frozen=True)
class Card:
    id: UUID
    name: str
    # Each memory once, the latest first, with the attribute that it gives, if any.
    facts: Sequence[tuple[str, Memory]]
    neighbours: Sequence[Neighbour]
    edges: Sequence[Edge]
    truncated: bool


def facts_seen_by(actor: Actor) -> QuerySet[Fact]:
    return Fact.objects.filter(memory__in=memories_in_force(actor))


def facts_about(
    actor: Actor, entities: Collection[UUID], *, each: int, relations: bool = False
) -> list[Fact]:
    """The latest `each` facts, or only relations, of each entity."""
    standing, values = memories_in_force(actor).values("pk").query.sql_with_params()
    condition = "AND fact.target IS NOT NULL" if relations else ""
    sql = _FACTS_ABOUT.format(standing=standing, condition=condition)
    return list(Fact.objects.raw(sql, [list(entities), *values, actor.tenant.pk, each]))


def attribute_of(fact: Fact) -> str:
    """Empty where the reader only matched a sentence's shape."""
    attribute = str(fact.claim["attribute"])
    is_named = fact.claim["given"] or ("[" not in attribute and attribute != "be")
    return attribute if is_named and not fact.inverse else ""


def _walk(actor: Actor, start: UUID, hops: int) -> tuple[list[Neighbour], list[Edge], bool]:
    neighbours: dict[UUID, Neighbour] = {}
    edges: dict[tuple[UUID, str, UUID], Edge] = {}
    frontier, truncated = [start], False
    for hop in range(1, hops + 1):
        if not frontier:
            break
        each = max(1, (MOST_EDGES - len(edges)) // len(frontier))
        found = facts_about(actor, frontier, each=each + 1, relations=True)
        taken, frontier = dict.fromkeys(frontier, 0), []
        for fact in found:
            assert fact.target
            taken[fact.entity] += 1
            if taken[fact.entity] > each or len(edges) == MOST_EDGES:
                truncated = True
                continue
            source, target = (fact.entity, fact.target)[:: -1 if fact.inverse else 1]
            edge = Edge(source, fact.claim["attribute"], target, fact.memory_id)
            edges.setdefault(edge[:3], edge)
            if fact.target != start and fact.target not in neighbours:
                name = fact.claim["entity" if fact.inverse else "target"] or SPEAKER_NAME
                neighbours[fact.target] = Neighbour(fact.target, name, hop, fact.memory_id)
                frontier.append(fact.target)
    return list(neighbours.values()), list(edges.values()), truncated


def card_of(actor: Actor, entity: UUID, *, hops: int = 1) -> Card:
    facts = facts_about(actor, [entity], each=MOST_FACTS + 1)
    attributes: dict[UUID, str] = {}
    for fact in facts[:MOST_FACTS]:
        attributes.setdefault(fact.memory_id, attribute_of(fact))
    memories = with_names(memories_in_force(actor)).in_bulk(attributes)
    if not memories:
        raise NotFoundError(f"There is no entity {entity}.")
    neighbours, edges, truncated = _walk(actor, entity, hops)
    told = [(attribute, memories[pk]) for pk, attribute in attributes.items() if pk in memories]
    truncated |= len(facts) > MOST_FACTS
    return Card(entity, facts[0].name, told, neighbours, edges, truncated)
