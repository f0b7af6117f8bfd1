from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.insights import FindingSerializer, StudySerializer
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import StrictSerializer, Time
from memgov.insights.models import Tuning
from memgov.insights.tuning import adopt_tuning, get_tuning, start_tuning


class CostSerializer(Shape):
    settings = serializers.DictField(child=serializers.FloatField())
    lost = serializers.IntegerField(help_text="Memories that were needed after they had gone.")
    kept = serializers.FloatField(help_text="Memories after a sweep, on average.")


class CheckSerializer(FindingSerializer):
    current = CostSerializer(required=False)
    best = CostSerializer(required=False)
    by_chance = serializers.FloatField(required=False, help_text="The p of a sign test.")


class TuningSerializer(StudySerializer):
    split_at = Time(allow_null=True)
    tried = CostSerializer(many=True, help_text="On the history until `split_at`.")
    result = CheckSerializer(allow_null=True, help_text="On the history after it.")
    proposal = serializers.DictField(child=serializers.FloatField(), allow_null=True)
    adopted_version = serializers.IntegerField(allow_null=True)


@extend_schema_view(get=extend_schema(summary="List tunings, newest first"))
class Tunings(ListView):
    scopes = {"GET": ADMIN, "POST": ADMIN}
    item_serializer = TuningSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Tuning]:
        return Tuning.objects.select_related("job")

    @extend_schema(
        summary="Search for better weights and decay",
        request=None,
        responses={202: TuningSerializer},
    )
    def post(self, request: Request) -> Response:
        """It only proposes. If one is under way, that one is the answer."""
        self.body(StrictSerializer)
        return Response(TuningSerializer(start_tuning(actor=self.actor)).data, 202)


class OneTuning(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Follow a tuning", responses=TuningSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(TuningSerializer(get_tuning(id)).data)


class AdoptTuning(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Adopt a tuning's proposal", request=None, responses=TuningSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        return Response(TuningSerializer(adopt_tuning(actor=self.actor, tuning_id=id)).data)
