from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.insights import CandidateField
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import Share, StrictSerializer, Time
from memgov.insights.experiments import (
    get_experiment,
    results_of,
    start_experiment,
    stop_experiment,
)
from memgov.retention.models import Experiment


class StartExperimentSerializer(StrictSerializer):
    policy = CandidateField(source="*")
    share = Share(default=0.5, help_text="Of the subjects, that gets these changes.")


class StopExperimentSerializer(StrictSerializer):
    adopt = serializers.BooleanField(default=False, help_text="Apply its changes to all.")


class EstimateSerializer(Shape):
    """With its 95% interval."""

    value = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class ComparisonSerializer(Shape):
    control = EstimateSerializer(allow_null=True, help_text="Null below ten subjects.")
    trial = EstimateSerializer(allow_null=True)
    difference = EstimateSerializer(allow_null=True, help_text="The trial less the control.")
    clear = serializers.BooleanField(help_text="The difference's interval leaves out 0.")


class ExperimentResultsSerializer(Shape):
    subjects = serializers.DictField(child=serializers.IntegerField())
    recalls = serializers.DictField(child=serializers.IntegerField())
    hit_rate = ComparisonSerializer()
    regret = ComparisonSerializer(help_text="Share of searches that missed a memory.")
    storage = ComparisonSerializer(help_text="Memories for each subject.")


class ExperimentSerializer(Shape):
    id = serializers.UUIDField()
    changes = serializers.DictField()
    share = serializers.FloatField()
    requested_by = serializers.CharField()
    created_at = Time()
    ended_at = Time(allow_null=True)
    adopted_version = serializers.IntegerField(allow_null=True)
    results = serializers.SerializerMethodField()

    @extend_schema_field(ExperimentResultsSerializer)
    def get_results(self, experiment: Experiment) -> dict[str, Any]:
        return results_of(experiment)


@extend_schema_view(get=extend_schema(summary="List experiments, newest first"))
class Experiments(ListView):
    scopes = {"GET": ADMIN, "POST": ADMIN}
    item_serializer = ExperimentSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Experiment]:
        return Experiment.objects.all()

    @extend_schema(
        summary="Split the subjects between two policies",
        request=StartExperimentSerializer,
        responses={201: ExperimentSerializer},
    )
    def post(self, request: Request) -> Response:
        """From now on, sweeps really treat that share of the subjects by the changed policy."""
        experiment = start_experiment(actor=self.actor, **self.body(StartExperimentSerializer))
        return Response(ExperimentSerializer(experiment).data, 201)


class OneExperiment(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Compare an experiment's two sides", responses=ExperimentSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(ExperimentSerializer(get_experiment(id)).data)


class StopExperiment(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Stop an experiment",
        request=StopExperimentSerializer,
        responses=ExperimentSerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        asked = self.body(StopExperimentSerializer)
        experiment = stop_experiment(actor=self.actor, experiment_id=id, **asked)
        return Response(ExperimentSerializer(experiment).data)
