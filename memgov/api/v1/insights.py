from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.policy import PolicyChangesSerializer
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.v1.sweeps import SweepCountsSerializer
from memgov.api.views import ApiView
from memgov.core.inputs import StrictSerializer, Time
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import MAX_COUNT
from memgov.insights.models import Simulation
from memgov.insights.replay import Basis
from memgov.insights.simulations import get_simulation, start_simulation


class CandidateField(PolicyChangesSerializer):
    """Changes to the policy in force, as PATCH /policy takes them."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Give an object.")
        changes = super().to_internal_value(data)
        changes.pop("version", None)
        return {"preset": changes.pop("preset", None), "changes": changes}


class SimulateSerializer(StrictSerializer):
    policy = CandidateField(source="*", required=False)
    max_memories = serializers.IntegerField(
        min_value=1, max_value=MAX_COUNT, required=False, help_text="Replay under another quota."
    )


class SimulatedPlanSerializer(Shape):
    counts = SweepCountsSerializer()
    usage_before = serializers.IntegerField()
    usage_after = serializers.IntegerField()
    target = serializers.IntegerField(allow_null=True)
    shortfall = serializers.IntegerField()
    shortfall_reasons = serializers.DictField(child=serializers.IntegerField())


class ReplayedPolicySerializer(Shape):
    name = serializers.CharField(help_text="`candidate`, `current`, or a baseline.")
    kept = serializers.IntegerField()
    storage_saved = serializers.FloatField(help_text="Share of memories deleted or archived.")
    bytes_saved = serializers.IntegerField(help_text="Their content and metadata.")
    lost = serializers.IntegerField(help_text="Memories that were needed after they had gone.")
    regret = serializers.FloatField(help_text="`lost` as a share of `needed`.")
    missed_accesses = serializers.IntegerField()
    kept_by_sweep = serializers.ListField(child=serializers.IntegerField())
    lost_by_sweep = serializers.ListField(child=serializers.IntegerField())


class FindingSerializer(Shape):
    enough_history = serializers.BooleanField()
    needed = serializers.IntegerField(help_text="Memories that agents needed.")
    message = serializers.CharField(required=False, help_text="What history is lacking.")


class ReplaySerializer(FindingSerializer):
    basis = serializers.ChoiceField(Basis.choices, required=False)
    memories = serializers.IntegerField(required=False)
    sweeps = serializers.ListField(child=serializers.CharField(), required=False)
    policies = ReplayedPolicySerializer(many=True, required=False)
    unseen = serializers.DictField(
        child=serializers.IntegerField(),
        required=False,
        help_text="`purged` memories left no history; `removed` ones have had no searches since.",
    )


class StudySerializer(Shape):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(JobState.choices, source="job.state")
    error = serializers.CharField(source="job.error", allow_blank=True)
    requested_by = serializers.CharField()
    created_at = Time()
    policy_version = serializers.IntegerField(help_text="The version that it starts from.")
    max_memories = serializers.IntegerField(help_text="The quota in the replay.")


class SimulationSerializer(StudySerializer):
    changes = serializers.DictField()
    plan = SimulatedPlanSerializer(allow_null=True, help_text="What a sweep would do now.")
    replay = ReplaySerializer(allow_null=True)


class Simulate(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Try a policy on the tenant's history",
        request=SimulateSerializer,
        responses={202: SimulationSerializer},
    )
    def post(self, request: Request) -> Response:
        """It changes no memory and no policy. Poll /simulations/{id}."""
        asked = {"changes": {}, **self.body(SimulateSerializer)}
        return Response(SimulationSerializer(start_simulation(actor=self.actor, **asked)).data, 202)


@extend_schema_view(get=extend_schema(summary="List simulations, newest first"))
class Simulations(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = SimulationSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Simulation]:
        return Simulation.objects.select_related("job")


class OneSimulation(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Follow a simulation", responses=SimulationSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(SimulationSerializer(get_simulation(id)).data)
