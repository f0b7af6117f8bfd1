from uuid import UUID

from django.db.models import QuerySet
from django.urls import path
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
from memgov.api.v1.shapes import NoteSerializer, Shape
from memgov.compliance.filters import HoldFilter
from memgov.compliance.holds import get_hold, place_hold, release_hold
from memgov.compliance.identity import require_unbound
from memgov.compliance.models import Hold
from tenants.inputs import Time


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
        summary="Place a legal hold", request=PlaceHoldSerializer, responses={201: HoldSerializer}
    )
    def post(self, request: Request) -> Response:
        hold = place_hold(actor=self.actor, **self.body(PlaceHoldSerializer))
        return Response(HoldSerializer(hold).data, 201)


class OneHold(ComplianceView):
    scopes = {"GET": ERASE}

    @extend_schema(summary="Read a legal hold", responses=HoldSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        require_unbound(self.actor)
        return Response(HoldSerializer(get_hold(id)).data)


class ReleaseHold(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(summary="Release a legal hold", request=NoteSerializer, responses=HoldSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """An erasure that waited for it then finishes by itself."""
        hold = release_hold(actor=self.actor, hold_id=id, **self.body(NoteSerializer))
        return Response(HoldSerializer(hold).data)


urlpatterns = [
    path("holds", Holds.as_view()),
    path("holds/<uuid:id>", OneHold.as_view()),
    path("holds/<uuid:id>/release", ReleaseHold.as_view()),
]
