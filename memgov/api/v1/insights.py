"""Routes for simulations, tuning, experiments and the health of a tenant's memory."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.retention import PolicyChangesSerializer, SweepCountsSerializer
from memgov.api.v1.serializers import ADMIN, ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.core.inputs import Share, StrictSerializer, Time
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import MAX_COUNT
from memgov.insights.experiments import (
    get_experiment,
    results_of,
    start_experiment,
    stop_experiment,
)
from memgov.insights.health import TARGETS, health_of
from memgov.insights.metrics import latency_of
from memgov.insights.models import Simulation, Tuning
from memgov.insights.replay import Basis
from memgov.insights.simulations import get_simulation, start_simulation
from memgov.insights.tuning import adopt_tuning, get_tuning, start_tuning
from memgov.retention.models import Experiment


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


class SimulatedPlanSerializer(ResponseSerializer):
    counts = SweepCountsSerializer()
    usage_before = serializers.IntegerField()
    usage_after = serializers.IntegerField()
    target = serializers.IntegerField(allow_null=True)
    shortfall = serializers.IntegerField()
    shortfall_reasons = serializers.DictField(child=serializers.IntegerField())


class ReplayedPolicySerializer(ResponseSerializer):
    name = serializers.CharField(help_text="`candidate`, `current`, or a baseline.")
    kept = serializers.IntegerField()
    storage_saved = serializers.FloatField(help_text="Share of memories deleted or archived.")
    bytes_saved = serializers.IntegerField(help_text="Their content and metadata.")
    lost = serializers.IntegerField(help_text="Memories that were needed after they had gone.")
    regret = serializers.FloatField(help_text="`lost` as a share of `needed`.")
    missed_accesses = serializers.IntegerField()
    kept_by_sweep = serializers.ListField(child=serializers.IntegerField())
    lost_by_sweep = serializers.ListField(child=serializers.IntegerField())


class FindingSerializer(ResponseSerializer):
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


class StudySerializer(ResponseSerializer):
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
        data = {"changes": {}, **self.body(SimulateSerializer)}
        return Response(SimulationSerializer(start_simulation(actor=self.actor, **data)).data, 202)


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


class CostSerializer(ResponseSerializer):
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


class StartExperimentSerializer(StrictSerializer):
    policy = CandidateField(source="*")
    share = Share(default=0.5, help_text="Of the subjects, that gets these changes.")


class StopExperimentSerializer(StrictSerializer):
    adopt = serializers.BooleanField(default=False, help_text="Apply its changes to all.")


class EstimateSerializer(ResponseSerializer):
    """With its 95% interval."""

    value = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class ComparisonSerializer(ResponseSerializer):
    control = EstimateSerializer(allow_null=True, help_text="Null below ten subjects.")
    trial = EstimateSerializer(allow_null=True)
    difference = EstimateSerializer(allow_null=True, help_text="The trial less the control.")
    clear = serializers.BooleanField(help_text="The difference's interval leaves out 0.")


class ExperimentResultsSerializer(ResponseSerializer):
    subjects = serializers.DictField(child=serializers.IntegerField())
    recalls = serializers.DictField(child=serializers.IntegerField())
    hit_rate = ComparisonSerializer()
    regret = ComparisonSerializer(help_text="Share of searches that missed a memory.")
    storage = ComparisonSerializer(help_text="Memories for each subject.")


class ExperimentSerializer(ResponseSerializer):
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
        data = self.body(StopExperimentSerializer)
        experiment = stop_experiment(actor=self.actor, experiment_id=id, **data)
        return Response(ExperimentSerializer(experiment).data)


class LatencySerializer(ResponseSerializer):
    requests = serializers.IntegerField()
    p50_seconds = serializers.FloatField()
    p95_seconds = serializers.FloatField()


class HealthSerializer(ResponseSerializer):
    """A figure is null when there is nothing to measure it on."""

    measured_at = serializers.CharField()
    memories = serializers.IntegerField()
    max_memories = serializers.IntegerField()
    recalls = serializers.IntegerField(help_text="In the last 30 days, as are hits and regrets.")
    recalls_with_feedback = serializers.IntegerField()
    hit_rate = serializers.FloatField(allow_null=True)
    freshness = serializers.FloatField(allow_null=True, help_text="The mean of 1 - age/TTL.")
    contribution = serializers.FloatField(allow_null=True, help_text="Share that was ever used.")
    bytes_per_10k = serializers.IntegerField(allow_null=True, help_text="Content and metadata.")
    regrets = serializers.IntegerField()
    regret_rate = serializers.FloatField(allow_null=True)
    queue_size = serializers.IntegerField()
    queue_age_seconds = serializers.IntegerField()
    sweep_lag_seconds = serializers.IntegerField()
    erasure_lag_seconds = serializers.IntegerField()
    overdue_requests = serializers.IntegerField(required=False)
    latency = LatencySerializer(allow_null=True, help_text="Since this server started, rounded up.")
    targets = serializers.DictField(child=serializers.FloatField())


class Health(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Read the health of the tenant's memory", responses=HealthSerializer)
    def get(self, request: Request) -> Response:
        tenant = self.actor.tenant
        figures = {**health_of(tenant), "latency": latency_of(tenant), "targets": TARGETS}
        return Response(HealthSerializer(figures).data)
