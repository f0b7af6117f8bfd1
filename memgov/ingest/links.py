"""Stores a memory's mentions and sources, the links that an erasure follows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from memgov.compliance.hold_flags import refresh_flags_for_memories
from memgov.compliance.models import FormerLink
from memgov.core.sql import execute
from memgov.memories.lookups import ensure_subjects
from memgov.memories.models import Derivation, Memory, Mention
from memgov.memories.visibility import hidden_sources, visible_mentions
from tenants.actors import Actor

# This starts no new revision: a citation raises the value, which a sweep checks again anyway.
_CITE = """
UPDATE memories_memory m SET reference_count = m.reference_count + cited.times
FROM unnest(%(ids)s::uuid[], %(times)s::int[]) cited (id, times) WHERE m.id = cited.id
"""


def add_mentions(names: Mapping[UUID, Collection[str]]) -> None:
    if subjects := ensure_subjects({name for each in names.values() for name in each}):
        Mention.objects.bulk_create(
            Mention(memory_id=memory_id, subject=subjects[name])
            for memory_id, each in names.items()
            for name in dict.fromkeys(each)
        )


def add_sources(sources: Mapping[UUID, Collection[UUID]], *, cite: bool = True) -> None:
    """Link memories to their sources.

    With `cite`, each link counts as a reference to its source.
    """
    cited = Counter(source for each in sources.values() for source in set(each))
    if not cited:
        return
    subjects = dict(Memory.objects.filter(pk__in=cited).values_list("pk", "subject"))
    Derivation.objects.bulk_create(
        Derivation(memory_id=memory_id, source_id=source, source_subject_id=subjects.get(source))
        for memory_id, each in sources.items()
        for source in dict.fromkeys(each)
    )
    if cite:
        execute(_CITE, {"ids": list(cited), "times": list(cited.values())})


def mentions_of(memory: Memory) -> list[str]:
    mentions = Mention.objects.filter(memory=memory).order_by("pk")
    return list(mentions.values_list("subject__name", flat=True))


def sources_of(memory: Memory) -> list[UUID]:
    links = Derivation.objects.filter(memory=memory).order_by("pk")
    return list(links.values_list("source_id", flat=True))


def _keep_former_links(memory: Memory, links: Sequence[tuple[int | None, UUID | None]]) -> None:
    """Record each (subject, source) that is being unlinked: earlier versions may quote it."""
    if links:
        # The stored number: an edit of the text has raised `memory.version` already.
        version = Memory.objects.values_list("version", flat=True).get(pk=memory.pk)
        FormerLink.objects.bulk_create(
            FormerLink(memory=memory, subject_id=subject, source_id=source, version=version)
            for subject, source in links
        )


def set_mentions(actor: Actor, memory: Memory, names: Collection[str]) -> bool:
    """Replace the mentions that the actor can see. Return whether anything changed."""
    mentions = Mention.objects.filter(memory=memory)
    before = dict(mentions.values_list("subject__name", "subject"))
    visible = visible_mentions(actor, memory, list(before))
    names = [*(name for name in before if name not in visible), *names]
    if set(names) == before.keys():
        return False
    _keep_former_links(memory, [(pk, None) for name, pk in before.items() if name not in names])
    mentions.delete()
    add_mentions({memory.pk: names})
    refresh_flags_for_memories([memory.pk])
    return True


def set_sources(actor: Actor, memory: Memory, sources: Collection[UUID]) -> bool:
    """Replace the sources that the actor can see. Return whether anything changed."""
    before = set(sources_of(memory))
    sources = [*hidden_sources(actor, before), *sources]
    if before == set(sources):
        return False
    removed = Derivation.objects.filter(memory=memory, source__in=before.difference(sources))
    _keep_former_links(memory, list(removed.values_list("source_subject", "source")))
    removed.delete()
    add_sources({memory.pk: [source for source in sources if source not in before]})
    refresh_flags_for_memories([memory.pk])
    return True


def sources_after_repeat(memory: Memory, repeated_from: Collection[UUID]) -> list[UUID]:
    """Choose the sources that a memory keeps when a duplicate names `repeated_from`.

    A duplicate adds none: the text existed without them, so erasing one must not erase the memory.
    For the same reason, a subject's duplicate unlinks another subject's memory that it does not
    name.
    """
    links = Derivation.objects.filter(memory=memory).order_by("pk")
    return [
        source
        for source, subject in links.values_list("source", "source_subject")
        if source in repeated_from or not memory.subject_id or subject in (None, memory.subject_id)
    ]
