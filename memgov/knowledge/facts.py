"""Builds a memory's facts from the fields that its caller gave and the claims in its text."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.core.sql import fetch
from memgov.knowledge.models import Fact
from memgov.memories.lookups import with_speaker
from memgov.memories.models import SEARCHED, Memory, Reason, TtlClass
from memgov.memories.visibility import visible_to
from memgov.text.claims.claim import SPEAKER, Cardinality, Claim, canonical_name, cardinality_of
from memgov.text.claims.parser import Claims
from tenants.actors import Actor
from tenants.scope import current_keyring

SPEAKER_NAME = "user"
MAX_VALUE_LENGTH = 300

_RESTATE = """
UPDATE knowledge_fact fact SET stated_at = greatest(stated_at, latest.at)
FROM (
    SELECT id, max(at) AS at FROM unnest(%(ids)s::uuid[], %(times)s::timestamptz[]) sent (id, at)
    GROUP BY id
) latest
WHERE fact.memory_id = latest.id RETURNING fact.memory_id
"""


def current_facts(path: str = "") -> Q:
    """Return a filter for the memories that a plain search can return.

    `path` is the lookup prefix that leads to the memory, such as "memory__".
    """
    return Q(**{f"{path}state__in": SEARCHED}) & ~Q(**{f"{path}reason": Reason.SUPERSEDED})


def current_memories(actor: Actor) -> QuerySet[Memory]:
    return visible_to(actor).filter(current_facts())


def _normalize(name: str) -> str:
    return " ".join(name.casefold().split()).removeprefix("the ")


def name_label(name: str) -> int:
    """Return the keyed hash by which an entity's name is looked up."""
    return current_keyring().token("entity name", _normalize(name))


def entity_id(owner: int, name: str = SPEAKER) -> UUID:
    """Return the id of an owner's entity: a keyed hash of the owner and the name."""
    return UUID(bytes=current_keyring().digest("entity", f"{owner}/{_normalize(name)}"))


def _entity_of(memory: Memory, name: str) -> UUID:
    own_names = (SPEAKER_NAME, "me", _normalize(memory.subject.name) if memory.subject else "")
    return entity_id(memory.owner, SPEAKER if _normalize(name) in own_names else name)


def _given_claim(memory: Memory, parsed: Claims) -> Claim:
    """Build the claim for the entity and attribute that the caller gave."""
    attribute = canonical_name(memory.attribute)
    cardinality = (
        Cardinality.MANY if cardinality_of(attribute) == Cardinality.MANY else Cardinality.ONE
    )
    if parsed.whole:
        claim = parsed.claims[0]
        return replace(
            claim, entity=memory.entity, attribute=attribute, holds=cardinality, given=True
        )
    value = " ".join(memory.content.split()).rstrip(".。")
    if len(value) > MAX_VALUE_LENGTH:
        value = current_keyring().digest("value", value).hex()
    return Claim(memory.entity, attribute, value, cardinality, given=True)


def _claims(memory: Memory, parsed: Claims) -> list[Claim]:
    relations = [
        Claim(memory.entity, relation["type"], relation["entity"], target=relation["entity"])
        for relation in memory.relations
    ]
    if memory.attribute:
        given = _given_claim(memory, parsed)
        return [replace(given, target="") if relations else given, *relations]
    if not memory.entity:
        return [*parsed.claims, *relations]
    # "Uses Go 1.22" is then about that entity, and not about the user.
    from_text = [
        replace(claim, entity=claim.entity or memory.entity, target=claim.target * (not relations))
        for claim in parsed.claims
        if not memory.content.startswith(("I ", "I'", "My ", "我")) or claim.entity
    ]
    names_entity = any(
        _normalize(claim.entity) == _normalize(memory.entity) for claim in (*from_text, *relations)
    )
    return [*from_text, *relations, *([] if names_entity else [Claim(memory.entity, "", "")])]


def _buffer_id(memory: Memory) -> int | None:
    return memory.conversation_id if memory.ttl_class == TtlClass.EPHEMERAL else None


def statement_key_of(memory: Memory, parsed: Claims) -> int | None:
    """Return a keyed hash like the memory's fingerprint, but equal for other wordings too."""
    if not (parsed.gist and memory.is_mergeable):
        return None
    scope = f"{memory.owner}/{memory.agent_id}/{memory.task_id}/{_buffer_id(memory)}"
    return current_keyring().token("gist", f"{with_speaker(scope, memory.speaker)}/{parsed.gist}")


def memories_by_statement_key(keys: Collection[int]) -> dict[UUID, int]:
    """Map the id of each current memory that has one of these statement keys to its key."""
    if not keys:
        return {}
    facts = Fact.objects.filter(current_facts("memory__"), gist__in=keys)
    return {pk: key for pk, key in facts.values_list("memory", "gist") if key}


def about_the_same(first: Memory, second: Memory) -> bool:
    """Return whether the entities and attributes match, where both memories have them.

    "Owned by Dana" is not a duplicate when it is about another entity.
    """
    pairs = ((first.entity, second.entity), (first.attribute, second.attribute))
    return all(_normalize(one) == _normalize(other) for one, other in pairs if one and other)


def _topic(entity: UUID, topic: str, task: int | None, buffer: int | None, speaker: str) -> int:
    scope = f"{entity}/{task}/{buffer}/{topic}"
    return current_keyring().token("topic", with_speaker(scope, speaker))


def name_topic(entity: UUID) -> int:
    """Return the topic of the facts in which an entity gives its own name."""
    return _topic(entity, "name", None, None, "")


def facts_of(memory: Memory, parsed: Claims, stated_at: datetime) -> list[Fact]:
    """Build a memory's unsaved facts: one for each claim, and an inverse for each relation."""
    facts, statement_key = [], statement_key_of(memory, parsed)
    for position, claim in enumerate(_claims(memory, parsed)):
        if memory.speaker and not claim.entity:
            claim = replace(claim, entity=memory.speaker)
        entity = _entity_of(memory, claim.entity)
        # A claim within one task or one conversation contradicts nothing outside it.
        task = None if claim.given else memory.task_id
        topic = _topic(entity, claim.topic, task, _buffer_id(memory), memory.speaker)
        shared = {"memory_id": memory.pk, "claim": asdict(claim), "stated_at": stated_at}
        fact = Fact(
            entity=entity,
            name=claim.entity or SPEAKER_NAME,
            topic=topic if claim.value else None,
            gist=None if position else statement_key,
            whole=parsed.whole or claim.given,
            **shared,
        )
        facts.append(fact)
        if claim.target and (target := _entity_of(memory, claim.target)) != entity:
            fact.target = target
            facts.append(
                Fact(entity=target, name=claim.target, target=entity, inverse=True, **shared)
            )
    for fact in facts:
        fact.label = name_label(fact.name)
    return facts


def add_facts(parsed_memories: Iterable[tuple[Memory, Claims]]) -> set[UUID]:
    """Save the facts of new memories. Return the ids of the memories that have any."""
    facts = [
        f for memory, parsed in parsed_memories for f in facts_of(memory, parsed, memory.created_at)
    ]
    return {fact.memory_id for fact in Fact.objects.bulk_create(facts, batch_size=2000)}


def restate(repeats: Sequence[tuple[UUID, datetime]]) -> set[UUID]:
    """Advance `stated_at` on the facts of repeated memories. Return the ids that have facts."""
    if not repeats:
        return set()
    ids, times = map(list, zip(*repeats, strict=True))
    return {memory_id for (memory_id,) in fetch(_RESTATE, {"ids": ids, "times": times})}
