from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.deciding import DecidedSerializer, DecisionsView
from memgov.api.v1.serializers import ADMIN, NoteSerializer, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import Choice, Id, Items, Name, StrictSerializer, Time
from memgov.ingest.drafts import MAX_BATCH, OPTIONAL
from memgov.ingest.repair.flags import decide_flags, open_flags
from memgov.ingest.repair.models import Flag, Sign
from memgov.ingest.repair.undo import Suspect, plan_undo, undo_writes


class FlagSerializer(Shape):
    id = serializers.UUIDField()
    memory = serializers.UUIDField(source="memory_id")
    sign = serializers.ChoiceField(Sign.choices)
    count = serializers.IntegerField(help_text="Accesses, complaints, or memories of the writer.")
    raised_at = Time()


@extend_schema_view(get=extend_schema(summary="List memories that look polluted, newest first"))
class Flags(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = FlagSerializer
    ordering = ("-id",)

    def rows(self) -> QuerySet[Flag]:
        return open_flags(self.actor)


class FlagDecisionSerializer(NoteSerializer):
    flags = Items(child=Id(), max_length=MAX_BATCH, allow_empty=False, source="ids")
    decision = Choice(["quarantine", "dismiss"])


@extend_schema_view(
    post=extend_schema(
        summary="Quarantine flagged memories, or dismiss their flags",
        request=FlagDecisionSerializer,
        responses=DecidedSerializer,
    )
)
class FlagDecisions(DecisionsView):
    decision_serializer = FlagDecisionSerializer

    def decide(self, ids: set[UUID], decision: str, note: str) -> int:
        return decide_flags(
            actor=self.actor, ids=ids, quarantine=decision == "quarantine", note=note
        )


class SuspectSerializer(StrictSerializer):
    key = Id(help_text="The id of a key. Give this or `agent`.", **OPTIONAL)
    agent = Name(**OPTIONAL)
    since = Time(help_text="Inclusive, by the time of arrival.")
    until = Time(help_text="Exclusive.")


class UndoSerializer(SuspectSerializer, NoteSerializer):
    preview = Name(help_text="From the preview. If the plan has changed since, nothing is done.")


def _ids(help_text: str) -> Any:
    return serializers.ListField(child=serializers.UUIDField(), help_text=help_text)


class PlanSerializer(Shape):
    preview = serializers.CharField(source="digest")
    quarantine = _ids("What it wrote.")
    roll_back = serializers.DictField(
        child=serializers.IntegerField(), help_text="What it edited, with the version to return to."
    )
    reinstate = _ids("What its memories had superseded.")
    skipped = _ids("Archived, edited by others since, or without the earlier version.")


class UndoPreview(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Preview the undoing of what a key or agent wrote",
        request=SuspectSerializer,
        responses=PlanSerializer,
    )
    def post(self, request: Request) -> Response:
        suspect = Suspect(**self.body(SuspectSerializer))
        return Response(PlanSerializer(plan_undo(actor=self.actor, suspect=suspect)).data)


class Undo(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Undo what a key or agent wrote", request=UndoSerializer, responses=PlanSerializer
    )
    def post(self, request: Request) -> Response:
        given = self.body(UndoSerializer)
        previewed, note = given.pop("preview"), given.pop("note")
        done = undo_writes(
            actor=self.actor, suspect=Suspect(**given), previewed=previewed, note=note
        )
        return Response(PlanSerializer(done).data)
