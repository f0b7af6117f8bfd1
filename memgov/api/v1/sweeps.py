from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.serializers import ADMIN, ScoreField, Shape
from memgov.api.views import ApiView
from memgov.core.errors import NotFoundError
from memgov.core.inputs import StrictSerializer, Time
from memgov.core.jobs.models import JobState
from memgov.memories.models import State
from memgov.retention.models import PlannedChange, Stage, Sweep, Trigger
from memgov.retention.sweep.schedule import start_sweep


class StartSweepSerializer(StrictSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Plan, and change nothing.")


class SweepCountsSerializer(Shape):
    scored = serializers.IntegerField(default=0)
    demoted = serializers.IntegerField(default=0)
    queued = serializers.IntegerField(default=0)
    deleted = serializers.IntegerField(default=0)
    archived = serializers.IntegerField(default=0)
    purged = serializers.IntegerField(default=0)


class SweepSerializer(Shape):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(JobState.choices, source="job.state")
    stage = serializers.ChoiceField(Stage.choices)
    error = serializers.CharField(source="job.error", allow_blank=True)
    dry_run = serializers.BooleanField()
    trigger = serializers.ChoiceField(Trigger.choices)
    requested_by = serializers.CharField()
    policy_version = serializers.IntegerField(allow_null=True)
    created_at = Time()
    finished_at = Time(source="job.finished_at", allow_null=True)
    changes_planned = serializers.IntegerField()
    changes_applied = serializers.IntegerField()
    counts = SweepCountsSerializer()
    usage_before = serializers.IntegerField(allow_null=True)
    usage_after = serializers.IntegerField(allow_null=True)
    target = serializers.IntegerField(allow_null=True, help_text="Set if the quota needed relief.")
    shortfall = serializers.IntegerField(help_text="How far usage ended above the target.")
    shortfall_reasons = serializers.DictField(
        child=serializers.IntegerField(), help_text="How many memories each cause held back."
    )


class PlannedChangeSerializer(Shape):
    memory = serializers.UUIDField(source="memory_id")
    outcome = serializers.ChoiceField(State.choices)
    reason = serializers.CharField(allow_blank=True)
    rule = serializers.CharField(allow_blank=True, help_text="The rule that approves a disposal.")
    score = ScoreField()


def _sweep(sweep_id: UUID) -> Sweep:
    sweep = Sweep.objects.select_related("job").filter(pk=sweep_id).first()
    if sweep is None:
        raise NotFoundError(f"There is no sweep {sweep_id}.")
    return sweep


@extend_schema_view(get=extend_schema(summary="List sweeps, newest first"))
class Sweeps(ListView):
    scopes = {"GET": ADMIN, "POST": ADMIN}
    item_serializer = SweepSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Sweep]:
        return Sweep.objects.select_related("job")

    @extend_schema(
        summary="Start a sweep", request=StartSweepSerializer, responses={202: SweepSerializer}
    )
    def post(self, request: Request) -> Response:
        """If one is under way, that one is the answer. Poll it until it is `done` or `failed`."""
        sweep = start_sweep(actor=self.actor, **self.body(StartSweepSerializer))
        return Response(SweepSerializer(sweep).data, 202)


class OneSweep(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Follow a sweep", responses=SweepSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(SweepSerializer(_sweep(id)).data)


@extend_schema_view(get=extend_schema(summary="List what a sweep planned for each memory"))
class SweepPlan(ListView):
    """Kept for the latest sweep and the latest dry run."""

    scopes = {"GET": ADMIN}
    item_serializer = PlannedChangeSerializer
    ordering = ("position",)

    def rows(self) -> QuerySet[PlannedChange]:
        return PlannedChange.objects.filter(
            sweep=_sweep(self.kwargs["id"]), memory__concealment=None
        )
