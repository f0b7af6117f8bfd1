from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.erasures import (
    ERASE,
    ComplianceView,
    ReasonSerializer,
    TargetSerializer,
)
from memgov.api.v1.serializers import MemorySerializer, NoteSerializer, Shape
from memgov.compliance.export import MEDIA_TYPE, export_hold
from memgov.compliance.filters import HoldFilter
from memgov.compliance.holds import get_hold, hold_warnings, place_hold, release_hold
from memgov.compliance.identity import require_unbound
from memgov.compliance.models import Hold
from memgov.core.inputs import Time
from memgov.memories.output import masked


class PlaceHoldSerializer(TargetSerializer, ReasonSerializer):
    """Either `subject` or `memories`."""


class HoldSerializer(Shape):
    id = serializers.UUIDField()
    subject = serializers.CharField(source="subject.name", allow_null=True)
    memory_count = serializers.IntegerField(help_text="For a hold on a list of memories.")
    reason = serializers.CharField(allow_blank=True)
    placed_by = serializers.CharField()
    placed_at = Time()
    released_by = serializers.CharField(allow_blank=True)
    released_at = Time(allow_null=True)


class PlacedHoldSerializer(HoldSerializer):
    warnings = serializers.SerializerMethodField(
        help_text="Says so if it covers nothing, and names similar subjects."
    )

    def get_warnings(self, hold: Hold) -> list[str]:
        return list(masked(self.context["actor"], hold_warnings(hold)))


@extend_schema_view(get=extend_schema(summary="List legal holds, newest first"))
class Holds(ComplianceView, ListView):
    scopes = {"GET": ERASE, "POST": ERASE}
    item_serializer = HoldSerializer
    filterset_class = HoldFilter
    ordering = ("-placed_at", "-id")

    def rows(self) -> QuerySet[Hold]:
        require_unbound(self.actor)
        return Hold.objects.select_related("subject")

    @extend_schema(
        summary="Place a legal hold",
        request=PlaceHoldSerializer,
        responses={201: PlacedHoldSerializer},
    )
    def post(self, request: Request) -> Response:
        hold = place_hold(actor=self.actor, **self.body(PlaceHoldSerializer))
        return Response(PlacedHoldSerializer(hold, context={"actor": self.actor}).data, 201)

    def remembered(self, body: Any) -> Any:
        """Leave out the similar names, which belong to other people."""
        return {**body, "warnings": body["warnings"][:1]}


class OneHold(ComplianceView):
    scopes = {"GET": ERASE}

    @extend_schema(summary="Read a legal hold", responses=HoldSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        require_unbound(self.actor)
        return Response(HoldSerializer(get_hold(id)).data)


class HoldExport(ComplianceView):
    scopes = {"GET": ERASE}

    @extend_schema(
        summary="Export all that a legal hold preserves",
        responses={(200, MEDIA_TYPE): MemorySerializer},
    )
    def get(self, request: Request, id: UUID) -> StreamingHttpResponse:
        """One memory on each line, in every state, also while an erasure waits for the hold."""
        return StreamingHttpResponse(
            export_hold(actor=self.actor, hold_id=id),
            content_type=MEDIA_TYPE,
            headers={"Content-Disposition": 'attachment; filename="hold.jsonl"'},
        )


class ReleaseHold(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(summary="Release a legal hold", request=NoteSerializer, responses=HoldSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """An erasure that waited for it then finishes by itself."""
        hold = release_hold(actor=self.actor, hold_id=id, **self.body(NoteSerializer))
        return Response(HoldSerializer(hold).data)
