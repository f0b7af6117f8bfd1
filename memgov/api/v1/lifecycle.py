"""Moving one memory through its life, and asking where it stands."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import (
    READ_OR_ADMIN,
    WRITE,
    WRITE_OR_ADMIN,
    MemorySerializer,
    NoteSerializer,
    ScoreField,
    Shape,
    shown,
)
from memgov.api.views import ApiView
from memgov.core.inputs import Name, StrictSerializer, Time
from memgov.memories.completion import complete_task
from memgov.memories.guards import Guard
from memgov.memories.models import Reason, State
from memgov.memories.output import masked
from memgov.memories.trust import confirm_memory, quarantine_memories
from memgov.memories.visibility import get_memory, visible_history
from memgov.retention.conversations import end_conversation
from memgov.retention.disposal import archive_memories, discard_memories
from memgov.retention.explanation import Step, explain
from memgov.retention.restore import restore_memories


class MemoryAction(ApiView):
    scopes = {"POST": WRITE_OR_ADMIN}

    def act(self, memory_id: UUID, note: str) -> None:
        raise NotImplementedError

    def post(self, request: Request, id: UUID) -> Response:
        self.act(id, self.body(NoteSerializer)["note"])
        return Response(shown(self.actor, [get_memory(self.actor, id, backups=True)])[0])


def _described(summary: str) -> Any:
    schema = extend_schema(summary=summary, request=NoteSerializer, responses=MemorySerializer)
    return extend_schema_view(post=schema)


@_described("Delete a memory, with a backup")
class Discard(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        discard_memories(actor=self.actor, ids=[memory_id], note=note)


@_described("Make a memory active again, from its backup or from any other state")
class Restore(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        restore_memories(actor=self.actor, ids=[memory_id], note=note)


@_described("Move a memory to the archive")
class Archive(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        archive_memories(actor=self.actor, ids=[memory_id], note=note)


@_described("Keep a memory out of every search until it is restored")
class Quarantine(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        quarantine_memories(actor=self.actor, ids=[memory_id], note=note)


@_described("Say that a memory still holds")
class Confirm(MemoryAction):
    def act(self, memory_id: UUID, note: str) -> None:
        confirm_memory(actor=self.actor, memory_id=memory_id, note=note)


class NextStepSerializer(Shape):
    step = serializers.ChoiceField(Step.choices)
    at = Time(allow_null=True)
    reason = serializers.ChoiceField(Reason.choices, allow_null=True)
    detail = serializers.CharField(source="step.label")


class HistorySerializer(Shape):
    at = Time()
    action = serializers.CharField()
    actor = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]
    note = serializers.CharField(allow_blank=True)


class ForecastSerializer(Shape):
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
        told = explain(actor=self.actor, memory_id=id)
        memory, policy = told.memory, told.policy
        state, reason = memory.standing(told.at)
        answer = {
            "memory": memory.pk,
            "state": state,
            "reason": reason or None,
            "score": told.assessment.score,
            "weights": {"alpha": policy.alpha, "beta": policy.beta, "gamma": policy.gamma},
            "importance_reasons": memory.importance_reasons,
            "tasks": memory.tasks_served,
            "references": memory.reference_count,
            "last_accessed_at": told.assessment.accessed_at,
            "guards": told.assessment.guards,
            "policy_version": policy.version,
            "next": told.next,
            "history": [
                {**vars(event), "note": note and masked(self.actor, note)}
                for event, note in visible_history(self.actor, memory, told.history)
            ],
        }
        return Response(ForecastSerializer(answer).data)


class WhosePartSerializer(StrictSerializer):
    subject = Name(allow_null=True, default=None, help_text="Only this subject's part of it.")


class EndedSerializer(Shape):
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


class CompletedSerializer(Shape):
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
