"""Finds all that belongs to a person, for erasures, holds and exports, and hides it for erasure."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from memgov.audit.models import Event, Note
from memgov.compliance.models import Erasure, FormerLink, Place, TextMatch
from memgov.core.personal_data import among, stores
from memgov.core.sql import fetch
from memgov.memories.lookups import speaker_label
from memgov.memories.models import Derivation, Memory, State, Subject, Version
from memgov.memories.quota import adjust_counts
from memgov.memories.visibility import not_hidden

# The subjects' own memories are nearly all of it, so they stay out of the recursion.
_SCOPE = """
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

_LIST_SCOPE = f"""
WITH {_SCOPE}
SELECT m.id, m.state, reached.own, m.held OR coalesce(s.held, false)
FROM reached JOIN memories_memory m USING (id) LEFT JOIN memories_subject s ON s.id = m.subject_id
"""

_LIST_LINKED = f"WITH {_SCOPE} SELECT id FROM reached WHERE NOT own"

_HIDE = f"""
WITH {_SCOPE}, sorted AS (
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

_HIDDEN_BY_ERASURE = """
SELECT memory_id FROM memories_concealment WHERE erasure = %(erasure)s
UNION ALL SELECT memory_id FROM compliance_overlap WHERE erasure_id = %(erasure)s
"""
_HELD = """
SELECT id FROM memories_memory WHERE tenant_id = %(tenant)s AND held
UNION SELECT m.id FROM memories_subject s JOIN memories_memory m ON m.subject_id = s.id
WHERE s.tenant_id = %(tenant)s AND s.held
UNION SELECT unnest(%(also_held)s::uuid[])
"""
_ANY_HOLD = (
    "EXISTS (SELECT FROM compliance_hold WHERE tenant_id = %(tenant)s AND released_at IS NULL)"
)

_WITH_ANCESTORS = """
WITH RECURSIVE ancestor (memory_id, id) AS (
    SELECT id, id FROM unnest(%(ids)s::uuid[]) id
    UNION SELECT ancestor.memory_id, link.source_id
    FROM ancestor JOIN memories_derivation link ON link.memory_id = ancestor.id
)
"""
_SUBJECTS_OF_MEMORIES = f"""{_WITH_ANCESTORS}
SELECT DISTINCT ancestor.memory_id, subject_id FROM ancestor, LATERAL (
    SELECT subject_id FROM memories_memory WHERE id = ancestor.id
    UNION ALL SELECT subject_id FROM memories_mention WHERE memory_id = ancestor.id
    UNION ALL SELECT source_subject_id FROM memories_derivation WHERE memory_id = ancestor.id
    UNION ALL SELECT subject_id FROM compliance_formerlink WHERE memory_id = ancestor.id
) subjects WHERE subject_id IS NOT NULL
"""


def subjects_of_memories(ids: Sequence[UUID]) -> list[tuple[UUID, int]]:
    """Pair each memory with every subject that it concerns: `memories_in_scope` in reverse."""
    return fetch(_SUBJECTS_OF_MEMORIES, {"ids": list(ids)})


def speakers_of_memories(ids: Sequence[UUID]) -> set[str]:
    """Return the speakers of these memories, and of all that they derive from."""
    ancestors = [pk for (pk,) in fetch(f"{_WITH_ANCESTORS} SELECT id FROM ancestor", {"ids": ids})]
    speakers = Memory.objects.filter(pk__in=among(ancestors)).values_list("speaker", flat=True)
    return set(filter(None, speakers))


class MemoryInScope(NamedTuple):
    id: UUID
    state: str
    # True if it is written under one of the person's names.
    own: bool
    held: bool


def memories_in_scope(subjects: Sequence[int], ids: Sequence[UUID]) -> list[MemoryInScope]:
    rows = fetch(_LIST_SCOPE, {"subjects": list(subjects), "ids": list(ids)})
    return [MemoryInScope(*row) for row in rows]


def _linked_to(subjects: Sequence[int], ids: Sequence[UUID]) -> list[UUID]:
    """Return the memories in scope, without the subjects' own."""
    return [pk for (pk,) in fetch(_LIST_LINKED, {"subjects": list(subjects), "ids": list(ids)})]


def hide_memories(erasure: Erasure, subjects: Sequence[int], ids: Sequence[UUID]) -> None:
    """Hide the memories in scope from all reads, and subtract them from the tenant's counts."""
    changes: Counter[str] = Counter()
    params = {"subjects": list(subjects), "ids": list(ids), "erasure": erasure.pk}
    for state, was_visible, count in fetch(_HIDE, params):
        erasure.found += count
        changes[state] -= count if was_visible else 0
    adjust_counts(changes)


def also_held() -> list[UUID]:
    """Return the memories whose erasure would destroy a held memory's data, such as its file."""
    return [pk for store in stores() for pk in store.also_held()]


def _hidden_ids(query: str, erasure: Erasure) -> list[UUID]:
    return [pk for (pk,) in fetch(query, {"erasure": erasure.pk, "also_held": also_held()})]


def held_memory_ids(erasure: Erasure) -> list[UUID]:
    """Return the memories that the erasure has hidden and that a hold keeps."""
    query = (
        f"SELECT * FROM ({_HIDDEN_BY_ERASURE}) claimed WHERE {_ANY_HOLD} AND memory_id IN ({_HELD})"
    )
    return _hidden_ids(query, erasure)


def removable_memory_ids(erasure: Erasure, limit: int) -> list[UUID]:
    """Return up to `limit` memories that the erasure has hidden and that no hold keeps."""
    query = f"""
    SELECT * FROM ({_HIDDEN_BY_ERASURE}) claimed WHERE NOT {_ANY_HOLD} OR NOT EXISTS (
        SELECT FROM memories_memory m LEFT JOIN memories_subject s ON s.id = m.subject_id
        WHERE m.id = claimed.memory_id AND (m.held OR s.held OR m.id = ANY(%(also_held)s::uuid[]))
    ) LIMIT {limit}"""
    return _hidden_ids(query, erasure)


@dataclass(frozen=True)
class ErasureScope:
    """All that belongs to a person. Holds, restrictions, erasures, previews and exports use it."""

    digests: Sequence[str]
    # The person's `Subject` rows, also those that await erasure.
    subjects: Sequence[int]
    # Others' memories that mention them, or derive from those or from their own. Their own can be
    # very many, so they are only queried.
    linked: Sequence[UUID]

    def memories(self) -> QuerySet[Memory]:
        """Query the memories in scope, including those that await erasure."""
        # A list: with a subquery beside OR, PostgreSQL would scan every memory.
        return Memory.objects.filter(Q(subject__in=self.subjects) | Q(pk__in=self.linked))

    def outside(self, ids: Collection[UUID]) -> set[UUID]:
        """Return those of these memories that are not in scope."""
        inside = self.memories().filter(pk__in=among(list(ids))).values_list("pk", flat=True)
        return set(ids).difference(inside) if ids else set()

    @cached_property
    def former_links(self) -> list[FormerLink]:
        """The links to the person that edits removed from memories outside the scope."""
        theirs = Q(subject__in=self.subjects) | Q(source__in=self.memories())
        return list(FormerLink.objects.filter(theirs).exclude(memory__in=self.memories()))

    @cached_property
    def derived_before_edit(self) -> set[UUID]:
        """The memories that were derived from another while it still had a link to the person."""
        ended = {
            link.memory_id: link.ended_at
            for link in sorted(self.former_links, key=lambda f: f.ended_at)
        }
        links = Derivation.objects.filter(source__in=ended)
        children = [
            child
            for child, source, at in links.values_list("memory", "source", "memory__written_at")
            if at <= ended[source]
        ]
        return self.outside(_linked_to([], children)) if children else set()

    @property
    def formerly_linked(self) -> set[UUID]:
        """The memories that may have the person's data, in their text or in an earlier version."""
        return {link.memory_id for link in self.former_links} | self.derived_before_edit

    @property
    def spoken(self) -> set[UUID]:
        """The memories whose speaker has one of the person's names, and all that derive from these.

        The speaker may be a namesake, so an erasure and an export leave them to an officer.
        """
        said = Memory.objects.filter(labels__overlap=list(map(speaker_label, self.digests)))
        ids = list(said.values_list("pk", flat=True)) if self.digests else []
        return set(_linked_to([], ids)) if ids else set()

    def notes(self) -> QuerySet[Note]:
        return notes_about(self.memories(), self.digests)


def notes_about(memories: QuerySet[Memory], digests: Sequence[str]) -> QuerySet[Note]:
    """Query what people typed when they acted on these memories or subjects."""
    noted = Event.objects.filter(note__isnull=False)
    ids = {
        *noted.filter(memory__in=memories.values("pk")).values_list("note", flat=True),
        *noted.filter(subject_digest__in=digests).values_list("note", flat=True),
    }
    return Note.objects.filter(pk__in=ids).order_by("pk")


def erasure_scope_of(digests: Sequence[str], memories: Sequence[UUID] = ()) -> ErasureScope:
    """Find what belongs to the person with these digests, from `identify`, or to these memories."""
    subjects = list(Subject.objects.filter(digest__in=digests).values_list("pk", flat=True))
    return ErasureScope(digests, subjects, _linked_to(subjects, memories))


# Earlier versions of a memory that an edit has since unlinked from a person


def readable_versions() -> QuerySet[Version]:
    """Query the earlier versions that no erasure has hidden."""
    hiding = FormerLink.objects.filter(
        memory=OuterRef("memory"), version__gte=OuterRef("number"), erasure__isnull=False
    )
    return Version.objects.filter(~Exists(hiding))


def _linked_texts(link: FormerLink) -> set[str]:
    versions = Version.objects.filter(memory=link.memory_id, number__lte=link.version)
    return {fields["content"] for fields in versions.values_list("fields", flat=True)}


def linked_versions(links: Iterable[FormerLink]) -> QuerySet[Version]:
    """Query the versions that had these links, and later ones with the same text (a rollback)."""
    ids: list[int] = []
    for link in links:
        texts = _linked_texts(link)
        versions = Version.objects.filter(memory=link.memory_id).values_list("pk", "fields")
        ids += [pk for pk, fields in versions if fields["content"] in texts]
    return Version.objects.filter(pk__in=ids)


def _still_has_linked_text(link: FormerLink) -> bool:
    return link.memory.version <= link.version or link.memory.content in _linked_texts(link)


def hide_linked_versions(erasure: Erasure, in_scope: ErasureScope) -> None:
    """Hide the versions that had a link to the person.

    A memory whose current text may be from that time is offered to an officer as a match.
    """
    links = [link for link in in_scope.former_links if link.erasure is None]
    to_review = {link.memory_id for link in links if _still_has_linked_text(link)}
    matched = TextMatch.objects.filter(erasure=erasure).values("memory")
    memories = not_hidden().filter(pk__in=to_review | in_scope.derived_before_edit)
    TextMatch.objects.bulk_create(
        TextMatch(
            erasure=erasure,
            memory_id=pk,
            place=Place.BACKUP if state == State.DELETED else Place.MEMORY,
        )
        for pk, state in memories.exclude(pk__in=matched).values_list("pk", "state")
    )
    claimed = FormerLink.objects.filter(pk__in=[link.pk for link in links])
    claimed.update(erasure=erasure.pk, subject=None)


def hidden_links(erasure: Erasure, *, held: bool) -> QuerySet[FormerLink]:
    """Query the links whose versions this erasure has hidden, with a hold on them or without."""
    links = FormerLink.objects.filter(erasure=erasure.pk)
    on_hold = Q(memory__held=True) | Q(memory__subject__held=True)
    return links.filter(on_hold) if held else links.exclude(on_hold)
