from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.conflicts import with_disputes
from memgov.api.v1.erasures import ERASE, ErasureSerializer, shown_erasure
from memgov.api.v1.serializers import READ, WRITE, MemorySerializer, Shape, shown
from memgov.api.views import ApiView
from memgov.compliance.requests import erase_memory
from memgov.core.errors import ServiceError
from memgov.core.inputs import Items, StrictSerializer, Time
from memgov.ingest.drafts import (
    MAX_BATCH,
    Draft,
    DraftSerializer,
    Effect,
    MemoryChangesSerializer,
    Metadata,
    RelationSerializer,
    Written,
)
from memgov.ingest.edit import edit_memory, roll_back_memory, versions_of
from memgov.ingest.write import write_memories
from memgov.knowledge.filters import DisputeAwareFilter
from memgov.memories.models import Memory
from memgov.memories.output import redacted
from memgov.memories.serialize import Document
from memgov.memories.visibility import get_memories, get_memory, visible_to, with_names
from tenants.actors import Actor


class BatchSerializer(StrictSerializer):
    memories = Items(child=DraftSerializer(), max_length=MAX_BATCH, allow_empty=False)


class MemoriesSerializer(Shape):
    results = MemorySerializer(many=True)


class VersionSerializer(Shape):
    version = serializers.IntegerField()
    created_at = Time()
    content = serializers.CharField()
    tags = serializers.ListField(child=serializers.CharField())
    metadata = Metadata()
    entity = serializers.CharField()
    attribute = serializers.CharField()
    relations = RelationSerializer(many=True)


class VersionsSerializer(Shape):
    results = VersionSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class RollbackSerializer(StrictSerializer):
    version = serializers.IntegerField(min_value=1)


def _documents(actor: Actor, written: Sequence[Written]) -> list[Document]:
    ids = [each.memory_id for each in written]
    # A batch can push its own first memories out of their conversation's buffer.
    memories = get_memories(actor, ids, backups=True)
    by_id = {document["id"]: document for document in shown(actor, memories)}
    return [by_id[str(memory_id)] for memory_id in ids]


def _document(actor: Actor, memory: Memory) -> Document:
    return with_disputes(actor, shown(actor, [memory]))[0]


class MemoryListView(ListView):
    """A list of memories. Reading one is no access."""

    item_serializer = MemorySerializer
    filterset_class = DisputeAwareFilter
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Memory]:
        return with_names(visible_to(self.actor))

    def show(self, page: list[Any]) -> Any:
        return with_disputes(self.actor, shown(self.actor, page))


@extend_schema_view(get=extend_schema(summary="List memories, newest first"))
class Memories(MemoryListView):
    scopes = {"GET": READ, "POST": WRITE}

    @extend_schema(
        summary="Remember something",
        request=DraftSerializer,
        responses={201: MemorySerializer, 200: MemorySerializer},
    )
    def post(self, request: Request) -> Response:
        """200 means that it reinforced a repeat, or updated the memory with that `external_id`."""
        written = write_memories(actor=self.actor, drafts=[cast(Draft, self.body(DraftSerializer))])
        status = 201 if written[0].effect == Effect.CREATED else 200
        return Response(_documents(self.actor, written)[0], status)


class Batch(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Remember up to 1,000 things, all or none",
        request=BatchSerializer,
        responses={201: MemoriesSerializer},
    )
    def post(self, request: Request) -> Response:
        try:
            written = write_memories(
                actor=self.actor, drafts=self.body(BatchSerializer)["memories"]
            )
        except ServiceError as error:
            if error.index is not None:
                error.errors = {f"memories.{error.index}": [error.detail]}
            raise
        return Response({"results": _documents(self.actor, written)}, 201)


class OneMemory(ApiView):
    scopes = {"GET": READ, "PATCH": WRITE, "DELETE": ERASE}

    @extend_schema(summary="Read a memory", responses=MemorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(_document(self.actor, get_memory(self.actor, id)))

    @extend_schema(
        summary="Edit a memory", request=MemoryChangesSerializer, responses=MemorySerializer
    )
    def patch(self, request: Request, id: UUID) -> Response:
        changes = self.body(MemoryChangesSerializer)
        memory = edit_memory(actor=self.actor, memory_id=id, changes=changes)
        return Response(_document(self.actor, memory))

    @extend_schema(summary="Erase a memory for good", responses={200: ErasureSerializer})
    def delete(self, request: Request, id: UUID) -> Response:
        """With all that derives from it, and no backup. `discard` is the one that can be undone."""
        return shown_erasure(erase_memory(actor=self.actor, memory_id=id))


class Versions(ApiView):
    scopes = {"GET": READ}

    @extend_schema(
        summary="List what a memory has said, oldest first", responses=VersionsSerializer
    )
    def get(self, request: Request, id: UUID) -> Response:
        versions = versions_of(get_memory(self.actor, id))
        results = redacted(self.actor, list(VersionSerializer(versions, many=True).data))
        return Response({"results": results, "next": None})


class Rollback(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Go back to an earlier version",
        request=RollbackSerializer,
        responses=MemorySerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        memory = roll_back_memory(actor=self.actor, memory_id=id, **self.body(RollbackSerializer))
        return Response(_document(self.actor, memory))
