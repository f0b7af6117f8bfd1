"""Routes that list and resolve conflicts, and the serialization that other routes share."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import (
    READ_OR_ADMIN,
    WRITE_OR_ADMIN,
    NoteSerializer,
    ResponseSerializer,
)
from memgov.api.views import ApiView, ListView
from memgov.core.formats import iso
from memgov.core.inputs import Id, Items, Time
from memgov.knowledge.conflicts import (
    open_among,
    open_conflicts,
    question_for,
    resolve_conflict,
    with_memories,
)
from memgov.knowledge.context_lines import LineWriter
from memgov.knowledge.filters import ConflictFilter
from memgov.knowledge.models import Cause, Conflict, Outcome
from memgov.memories.models import Memory
from memgov.memories.serialize import Document, masker_for
from memgov.text.confidential import KINDS
from tenants.actors import Actor


class SideSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    content = serializers.CharField()
    created_at = Time()


class ConflictSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    memories = serializers.ListField(child=serializers.UUIDField(), help_text="Earlier, later.")
    subject = serializers.CharField(allow_null=True)
    sides = SideSerializer(many=True)
    question = serializers.CharField(help_text="For the agent to put to its user.")
    cause = serializers.ChoiceField(Cause.choices, allow_null=True, help_text="Why it waited.")
    outcome = serializers.ChoiceField(Outcome.choices, allow_null=True)
    created_at = Time()


class ResolutionSerializer(NoteSerializer):
    keep = Items(child=Id(), max_length=2, allow_empty=False, help_text="One side, or both.")


def mask_for(actor: Actor) -> Callable[[str], str]:
    masker = masker_for(actor)
    return masker.text if masker else str


def _text_beside(context: str, actor: Actor) -> Callable[[Memory], str]:
    """Return a function that masks a memory as a context does, and shows no more than this one."""
    writer = LineWriter(actor)

    def text_of(memory: Memory) -> str:
        asked_for = writer.text(memory, shown=KINDS)
        return asked_for if asked_for in context else writer.text(memory)

    return cache(text_of)


def serialize_conflicts(
    actor: Actor, conflicts: Sequence[Conflict], *, context: str | None = None
) -> list[Document]:
    """Serialize conflicts for the actor. `context` is the text that they go into a prompt with."""
    if not conflicts:
        return []
    mask = mask_for(actor)
    text_of = (lambda m: mask(m.content)) if context is None else _text_beside(context, actor)
    return [
        {
            "id": str(conflict.pk),
            "memories": [str(conflict.older_id), str(conflict.newer_id)],
            "subject": conflict.newer.subject and mask(conflict.newer.subject.name),
            "sides": [
                {"id": str(m.pk), "content": text_of(m), "created_at": iso(m.created_at)}
                for m in (conflict.older, conflict.newer)
            ],
            "question": question_for(conflict, text_of),
            "cause": conflict.cause or None,
            "outcome": conflict.outcome or None,
            "created_at": iso(conflict.created_at),
        }
        for conflict in conflicts
    ]


def flag_conflicts(actor: Actor, documents: Sequence[Document]) -> list[Document]:
    """Mark the memories that are in an open conflict as uncertain, and return those conflicts."""
    conflicts = serialize_conflicts(actor, open_among(actor, [UUID(d["id"]) for d in documents]))
    disputed = {side for conflict in conflicts for side in conflict["memories"]}
    for document in documents:
        document["uncertain"] |= document["id"] in disputed
    return conflicts


def with_conflict_flags(actor: Actor, documents: list[Document]) -> list[Document]:
    flag_conflicts(actor, documents)
    return documents


@extend_schema_view(get=extend_schema(summary="List open conflicts, newest first"))
class Conflicts(ListView):
    scopes = {"GET": READ_OR_ADMIN}
    item_serializer = ConflictSerializer
    filterset_class = ConflictFilter
    ordering = ("-id",)

    def rows(self) -> QuerySet[Conflict]:
        return with_memories(open_conflicts(self.actor))

    def serialize_page(self, page: list[Any]) -> Any:
        return serialize_conflicts(self.actor, page)


class Resolve(ApiView):
    scopes = {"POST": WRITE_OR_ADMIN}

    @extend_schema(
        summary="Decide a conflict", request=ResolutionSerializer, responses=ConflictSerializer
    )
    def post(self, request: Request, id: UUID) -> Response:
        """A side that is not kept is demoted as `superseded`, and loses its protection."""
        decision = self.body(ResolutionSerializer)
        conflict = resolve_conflict(actor=self.actor, conflict_id=id, **decision)
        return Response(serialize_conflicts(self.actor, [conflict])[0])
