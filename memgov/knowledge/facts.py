"""The facts of a memory: what its caller named, and what its text says."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.core.sql import fetch
from memgov.knowledge.models import Fact
from memgov.memories.models import SEARCHED, Memory, Reason, TtlClass
from memgov.memories.visibility import visible_to
from memgov.text.claims.claim import SPEAKER, Cardinality, Claim, canonical_name, cardinality_of
from memgov.text.claims.parser import Claims
from tenants.actors import Actor
from tenants.scope import current_keyring

SPEAKER_NAME = "user"
VALUE_LENGTH = 300

_RESTATE = """
UPDATE knowledge_fact fact SET stated_at = greatest(stated_at, said.at)
FROM (
    SELECT id, max(at) AS at FROM unnest(%(ids)s::uuid[], %(times)s::timestamptz[]) sent (id, at)
    GROUP BY id
) said
WHERE fact.memory_id = said.id RETURNING fact.memory_id
"""


def current_facts(path: str = "") -> Q:
    """Memories that a plain search can return. `path` leads to the memory, as in "memory__"."""
    return Q(**{f"{path}state__in": SEARCHED}) & ~Q(**{f"{path}reason": Reason.SUPERSEDED})


def current_memories(actor: Actor) -> QuerySet[Memory]:
    return visible_to(actor).filter(current_facts())


def _plain(name: str) -> str:
    return " ".join(name.casefold().split()).removeprefix("the ")


def name_label(name: str) -> int:
    return current_keyring().token("entity name", _plain(name))


def entity_id(owner: int, name: str = SPEAKER) -> UUID:
    return UUID(bytes=current_keyring().digest("entity", f"{owner}/{_plain(name)}"))


def _entity_of(memory: Memory, name: str) -> UUID:
    own_names = (SPEAKER_NAME, "me", _plain(memory.subject.name) if memory.subject else "")
    return entity_id(memory.owner, SPEAKER if _plain(name) in own_names else name)


def _given_claim(memory: Memory, reading: Claims) -> Claim:
    attribute = canonical_name(memory.attribute)
    holds = Cardinality.MANY if cardinality_of(attribute) == Cardinality.MANY else Cardinality.ONE
    if reading.whole:
        said = reading.claims[0]
        return replace(said, entity=memory.entity, attribute=attribute, holds=holds, given=True)
    value = " ".join(memory.content.split()).rstrip(".。")
    if len(value) > VALUE_LENGTH:
        value = current_keyring().digest("value", value).hex()
    return Claim(memory.entity, attribute, value, holds, given=True)


def _claims(memory: Memory, reading: Claims) -> list[Claim]:
    relations = [
        Claim(memory.entity, relation["type"], relation["entity"], target=relation["entity"])
        for relation in memory.relations
    ]
    if memory.attribute:
        given = _given_claim(memory, reading)
        return [replace(given, target="") if relations else given, *relations]
    if not memory.entity:
        return [*reading.claims, *relations]
    # "Uses Go 1.22" is then about that entity, and not about the user.
    said = [
        replace(claim, entity=claim.entity or memory.entity, target=claim.target * (not relations))
        for claim in reading.claims
        if not memory.content.startswith(("I ", "I'", "My ", "我")) or claim.entity
    ]
    about = any(_plain(claim.entity) == _plain(memory.entity) for claim in (*said, *relations))
    return [*said, *relations, *([] if about else [Claim(memory.entity, "", "")])]


def _buffer(memory: Memory) -> int | None:
    return memory.conversation_id if memory.ttl_class == TtlClass.EPHEMERAL else None


def statement_key_of(memory: Memory, reading: Claims) -> int | None:
    """Like its fingerprint, but equal for other wordings too."""
    if not reading.gist or memory.external_id:
        return None
    place = f"{memory.owner}/{memory.agent_id}/{memory.task_id}/{_buffer(memory)}"
    return current_keyring().token("gist", f"{place}/{reading.gist}")


def memories_by_statement_key(gists: Collection[int]) -> dict[UUID, int]:
    if not gists:
        return {}
    facts = Fact.objects.filter(current_facts("memory__"), gist__in=gists)
    return {pk: gist for pk, gist in facts.values_list("memory", "gist") if gist}


def about_the_same(first: Memory, second: Memory) -> bool:
    """The words "Owned by Dana" are no repeat when they are said of another entity."""
    pairs = ((first.entity, second.entity), (first.attribute, second.attribute))
    return all(_plain(one) == _plain(other) for one, other in pairs if one and other)


def facts_of(memory: Memory, reading: Claims, stated_at: datetime) -> list[Fact]:
    facts, gist = [], statement_key_of(memory, reading)
    for place, claim in enumerate(_claims(memory, reading)):
        entity = _entity_of(memory, claim.entity)
        # What holds within one task or one conversation contradicts nothing outside it.
        task = None if claim.given else memory.task_id
        topic = f"{entity}/{task}/{_buffer(memory)}/{claim.topic}"
        shared = {"memory_id": memory.pk, "claim": asdict(claim), "stated_at": stated_at}
        fact = Fact(
            entity=entity,
            name=claim.entity or SPEAKER_NAME,
            topic=current_keyring().token("topic", topic) if claim.value else None,
            gist=None if place else gist,
            whole=reading.whole or claim.given,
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


def add_facts(readings: Iterable[tuple[Memory, Claims]]) -> set[UUID]:
    """For new memories. Returns those that have any."""
    facts = [f for memory, said in readings for f in facts_of(memory, said, memory.created_at)]
    return {fact.memory_id for fact in Fact.objects.bulk_create(facts, batch_size=2000)}


def restate(repeats: Sequence[tuple[UUID, datetime]]) -> set[UUID]:
    """For memories that were said again at these times. Returns those that have facts."""
    if not repeats:
        return set()
    ids, times = map(list, zip(*repeats, strict=True))
    return {memory_id for (memory_id,) in fetch(_RESTATE, {"ids": ids, "times": times})}
