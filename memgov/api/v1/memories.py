"""Routes that write, read and edit memories, and change their state."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import with_conflict_flags
from memgov.api.v1.erasures import ERASE, ErasureSerializer, erasure_response
from memgov.api.v1.serializers import (
    READ,
    READ_OR_ADMIN,
    WRITE,
    WRITE_OR_ADMIN,
    MemorySerializer,
    NoteSerializer,
    ResponseSerializer,
    ScoreField,
    serialize_memories,
)
from memgov.api.views import ApiView, ListView
from memgov.compliance.requests import erase_memory
from memgov.core.errors import ServiceError
from memgov.core.inputs import CanonicalName, Items, StrictSerializer, Time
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
from memgov.memories.guards import Guard
from memgov.memories.models import Memory, Reason, State
from memgov.memories.serialize import Document, masked, redacted
from memgov.memories.transitions import complete_task, confirm_memory, quarantine_memories
from memgov.memories.visibility import (
    get_memories,
    get_memory,
    visible_history,
    visible_to,
    with_names,
)
from memgov.retention.conversations import end_conversation
from memgov.retention.disposal import archive_memories, discard_memories
from memgov.retention.explanation import explain
from memgov.retention.forecast.next_step import Step
from memgov.retention.models import Rule
from memgov.retention.restore import restore_memories
from tenants.actors import Actor


class BatchSerializer(StrictSerializer):
    memories = Items(child=DraftSerializer(), max_length=MAX_BATCH, allow_empty=False)


class MemoriesSerializer(ResponseSerializer):
    results = MemorySerializer(many=True)


class VersionSerializer(ResponseSerializer):
    version = serializers.IntegerField()
    created_at = Time()
    content = serializers.CharField()
    tags = serializers.ListField(child=serializers.CharField())
    metadata = Metadata()
    event = serializers.CharField()
    entity = serializers.CharField()
    attribute = serializers.CharField()
    relations = RelationSerializer(many=True)


class VersionsSerializer(ResponseSerializer):
    results = VersionSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class RollbackSerializer(StrictSerializer):
    version = serializers.IntegerField(min_value=1)


def _documents(actor: Actor, written: Sequence[Written]) -> list[Document]:
    ids = [each.memory_id for each in written]
    # A batch can push its own first memories out of their conversation's buffer.
    memories = get_memories(actor, ids, backups=True)
    by_id = {document["id"]: document for document in serialize_memories(actor, memories)}
    return [by_id[str(memory_id)] for memory_id in ids]


def _document(actor: Actor, memory: Memory) -> Document:
    return with_conflict_flags(actor, serialize_memories(actor, [memory]))[0]


class MemoryListView(ListView):
    """A list of memories. Reading one is no access."""

    item_serializer = MemorySerializer
    filterset_class = DisputeAwareFilter
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Memory]:
        return with_names(visible_to(self.actor))

    def serialize_page(self, page: list[Any]) -> Any:
        return with_conflict_flags(self.actor, serialize_memories(self.actor, page))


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
        return erasure_response(erase_memory(actor=self.actor, memory_id=id))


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


class MemoryAction(ApiView):
    scopes = {"POST": WRITE_OR_ADMIN}

    def act(self, memory_id: UUID, note: str) -> None:
        raise NotImplementedError

    def post(self, request: Request, id: UUID) -> Response:
        self.act(id, self.body(NoteSerializer)["note"])
        return Response(
            serialize_memories(self.actor, [get_memory(self.actor, id, backups=True)])[0]
        )


def _with_summary(summary: str) -> Any:
    schema = extend_schema(summary=summary, request=NoteSerializer, responses=MemorySerializer)
    return extend_schema_view(post=schema)


@_with_summary("Delete a memory, with a backup")
class Discard(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        discard_memories(actor=self.actor, ids=[memory_id], note=note)


@_with_summary("Make a memory active again, from its backup or from any other state")
class Restore(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        restore_memories(actor=self.actor, ids=[memory_id], note=note)


@_with_summary("Move a memory to the archive")
class Archive(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        archive_memories(actor=self.actor, ids=[memory_id], note=note)


@_with_summary("Keep a memory out of every search until it is restored")
class Quarantine(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        quarantine_memories(actor=self.actor, ids=[memory_id], note=note)


@_with_summary("Say that a memory still holds")
class Confirm(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        confirm_memory(actor=self.actor, memory_id=memory_id, note=note)


class NextStepSerializer(ResponseSerializer):
    step = serializers.ChoiceField(Step.choices)
    at = Time(allow_null=True)
    reason = serializers.ChoiceField(Reason.choices, allow_null=True)
    rule = serializers.ChoiceField(
        Rule.choices, allow_null=True, help_text="The rule that approves it without a reviewer."
    )
    reversible = serializers.BooleanField(help_text="Whether it can be undone afterwards.")
    may_be_sooner = serializers.BooleanField(
        help_text="The quota stays nearly full, so a sweep may take the memory before then."
    )
    detail = serializers.CharField()


class HistorySerializer(ResponseSerializer):
    at = Time()
    action = serializers.CharField()
    actor = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]
    note = serializers.CharField(allow_blank=True)


class ForecastSerializer(ResponseSerializer):
    memory = serializers.UUIDField()
    state = serializers.ChoiceField(State.choices)
    reason = serializers.ChoiceField(Reason.choices, allow_null=True)
    score = ScoreField()
    weights = serializers.DictField(child=serializers.FloatField())
    importance_reasons = serializers.ListField(
        child=serializers.CharField(), help_text="Empty if the caller gave the importance."
    )
    tasks = serializers.IntegerField()
    references = serializers.IntegerField()
    last_accessed_at = Time(allow_null=True)
    guards = serializers.ListField(child=serializers.ChoiceField(Guard.choices))
    policy_version = serializers.IntegerField()
    next = NextStepSerializer(help_text="If nobody uses it and the policy stays as it is.")
    history = HistorySerializer(many=True, help_text="Its latest events, oldest first.")


class Explain(ApiView):
    scopes = {"GET": READ_OR_ADMIN}

    @extend_schema(
        summary="Why is this memory here, and what happens to it next?",
        responses=ForecastSerializer,
    )
    def get(self, request: Request, id: UUID) -> Response:
        """It also answers for a deleted memory, for as long as its backup lasts."""
        explanation = explain(actor=self.actor, memory_id=id)
        memory, policy = explanation.memory, explanation.policy
        state, reason = memory.effective_state(explanation.at)
        data = {
            "memory": memory.pk,
            "state": state,
            "reason": reason or None,
            "score": explanation.assessment.score,
            "weights": {"alpha": policy.alpha, "beta": policy.beta, "gamma": policy.gamma},
            "importance_reasons": memory.importance_reasons,
            "tasks": memory.tasks_served,
            "references": memory.reference_count,
            "last_accessed_at": explanation.assessment.accessed_at,
            "guards": explanation.assessment.guards,
            "policy_version": policy.version,
            "next": explanation.next,
            "history": [
                {**vars(event), "note": note and masked(self.actor, note)}
                for event, note in visible_history(self.actor, memory, explanation.history)
            ],
        }
        return Response(ForecastSerializer(data).data)


class WhosePartSerializer(StrictSerializer):
    subject = CanonicalName(
        allow_null=True, default=None, help_text="Only this subject's part of it."
    )


class EndedSerializer(ResponseSerializer):
    kept = serializers.IntegerField(help_text="Ephemeral memories that became general.")
    deleted = serializers.IntegerField(help_text="Those that were deleted, with a backup.")


class EndConversation(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="End a conversation", request=WhosePartSerializer, responses=EndedSerializer
    )
    def post(self, request: Request, name: str) -> Response:
        part = self.body(WhosePartSerializer)
        return Response(asdict(end_conversation(actor=self.actor, name=name, **part)))


class CompletedSerializer(ResponseSerializer):
    demoted = serializers.IntegerField()


class CompleteTask(ApiView):
    scopes = {"POST": WRITE}

    @extend_schema(
        summary="Complete a task", request=WhosePartSerializer, responses=CompletedSerializer
    )
    def post(self, request: Request, name: str) -> Response:
        """Its memories of class `task` expire, and those that served it gain in value."""
        part = self.body(WhosePartSerializer)
        return Response({"demoted": complete_task(actor=self.actor, name=name, **part)})
