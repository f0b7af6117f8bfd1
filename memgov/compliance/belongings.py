"""What belongs to a person. Holds, restrictions, erasures, previews and exports all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from memgov.audit.models import Event, Note
from memgov.compliance import erasure_scope
from memgov.compliance.models import FormerLink
from memgov.core.personal_data import among
from memgov.memories.models import Derivation, Memory, Subject


class Reached(NamedTuple):
    id: UUID
    state: str
    # It is written under one of the person's names.
    own: bool
    held: bool


@dataclass(frozen=True)
class Belongings:
    digests: Sequence[str]
    # The person's `Subject` rows, also those that await erasure.
    subjects: Sequence[int]
    # Their own memories, those that mention them, and all that derive from these.
    reached: Sequence[Reached]

    @property
    def ids(self) -> list[UUID]:
        return [memory.id for memory in self.reached]

    @property
    def linked(self) -> list[UUID]:
        return [memory.id for memory in self.reached if not memory.own]

    def memories(self) -> QuerySet[Memory]:
        """Query the reached memories. It includes those that await erasure."""
        # A list: with a subquery beside OR, PostgreSQL would scan every memory.
        return Memory.objects.filter(Q(subject__in=self.subjects) | Q(pk__in=self.linked))

    @cached_property
    def former_links(self) -> list[FormerLink]:
        """The links to the person that edits removed from memories that are not reached."""
        theirs = Q(subject__in=self.subjects) | Q(source__in=among(self.ids))
        return list(FormerLink.objects.filter(theirs).exclude(memory__in=among(self.ids)))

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
        return (
            {row[0] for row in erasure_scope.memories_in_scope([], children)} - set(self.ids)
            if children
            else set()
        )

    @property
    def formerly_linked(self) -> set[UUID]:
        """The memories that may have the person's data, in their text or in an earlier version."""
        return {link.memory_id for link in self.former_links} | self.derived_before_edit

    def notes(self) -> QuerySet[Note]:
        return notes_about(self.ids, self.digests)


def notes_about(memories: Sequence[UUID], digests: Sequence[str]) -> QuerySet[Note]:
    """Query what people typed when they acted on these memories or subjects."""
    noted = Event.objects.filter(note__isnull=False)
    ids = {
        *noted.filter(memory__in=among(memories)).values_list("note", flat=True),
        *noted.filter(subject_digest__in=digests).values_list("note", flat=True),
    }
    return Note.objects.filter(pk__in=ids).order_by("pk")


def belongings_of(digests: Sequence[str], memories: Sequence[UUID] = ()) -> Belongings:
    """Find what belongs to the person with these digests, from `identify`, or to these memories."""
    subjects = list(Subject.objects.filter(digest__in=digests).values_list("pk", flat=True))
    return Belongings(
        digests,
        subjects,
        [Reached(*row) for row in erasure_scope.memories_in_scope(subjects, memories)],
    )
