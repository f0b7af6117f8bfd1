"""Routes for the policy, sweeps, the review queue and backups."""

from typing import Any
from uuid import UUID

from django.db import models
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.memories import RollbackSerializer
from memgov.api.v1.serializers import (
    ADMIN,
    READ,
    READ_OR_ADMIN,
    WRITE_OR_ADMIN,
    MemorySerializer,
    NoteSerializer,
    ResponseSerializer,
    ScoreField,
    serialize_memories,
)
from memgov.api.views import ApiView, ListView, filtered
from memgov.core.errors import NotFoundError
from memgov.core.formats import iso
from memgov.core.inputs import (
    CanonicalName,
    Choice,
    Id,
    Items,
    Name,
    Share,
    StrictSerializer,
    Text,
    Time,
)
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import MAX_BATCH
from memgov.memories.models import Reason, State, TtlClass
from memgov.memories.policy.models import (
    MAX_INSTRUCTIONS,
    MAX_PATTERN_LENGTH,
    MAX_PATTERNS,
    PRESETS,
    SETTINGS,
    Policy,
    Sensitive,
    current_policy,
)
from memgov.memories.visibility import get_memory
from memgov.retention.disposal import backups_of, purge_at
from memgov.retention.filters import BackupFilter, QueueFilter
from memgov.retention.models import (
    Backup,
    Decision,
    PlannedChange,
    QueueItem,
    Stage,
    Sweep,
    Trigger,
)
from memgov.retention.policies import change_policy, roll_back_policy
from memgov.retention.restore import restore_memories
from memgov.retention.review import MAX_ITEMS, Outcome, assign, decide, open_items
from memgov.retention.sweep.schedule import start_sweep

WEIGHTS = ("alpha", "beta", "gamma")
_FLAT = tuple(name for name in SETTINGS if name not in WEIGHTS)


class WeightsSerializer(StrictSerializer):
    """They sum to 1."""

    alpha = Share(required=False, help_text="Of importance.")
    beta = Share(required=False, help_text="Of tasks served and references.")
    gamma = Share(required=False, help_text="Of frequency.")


class PolicySerializer(StrictSerializer, serializers.ModelSerializer[Policy]):
    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.DateTimeField: Time,
    }

    weights = WeightsSerializer(source="*", required=False)
    redact_patterns = Items(
        child=Text(max_length=MAX_PATTERN_LENGTH), max_length=MAX_PATTERNS, required=False
    )
    never_store = Items(child=Choice(Sensitive.choices), max_length=100, required=False)
    instructions = Text(max_length=MAX_INSTRUCTIONS, allow_blank=True, required=False)

    class Meta:
        model = Policy
        fields: tuple[str, ...] = ("version", "created_at", "created_by", "weights", *_FLAT)


class PolicyChangesSerializer(PolicySerializer):
    preset = Choice(list(PRESETS), required=False, help_text="Applied before the other fields.")
    version = serializers.IntegerField(
        required=False, help_text="Refuse the change unless this is the version in force."
    )

    class Meta(PolicySerializer.Meta):
        fields = ("preset", "version", "weights", *_FLAT)
        validators: list[Any] = []

    def to_internal_value(self, data: Any) -> Any:
        # So that a policy which was read can be changed and sent back.
        sent = {name: data[name] for name in data if name not in ("created_at", "created_by")}
        return super().to_internal_value(sent)


class CurrentPolicy(ApiView):
    scopes = {"GET": READ_OR_ADMIN, "PATCH": ADMIN}

    @extend_schema(summary="Read the policy", responses=PolicySerializer)
    def get(self, request: Request) -> Response:
        return Response(PolicySerializer(current_policy()).data)

    @extend_schema(
        summary="Change the policy, or apply a preset",
        request=PolicyChangesSerializer,
        responses=PolicySerializer,
    )
    def patch(self, request: Request) -> Response:
        changes = self.body(PolicyChangesSerializer)
        preset, version = changes.pop("preset", None), changes.pop("version", None)
        policy = change_policy(actor=self.actor, changes=changes, preset=preset, based_on=version)
        return Response(PolicySerializer(policy).data)


@extend_schema_view(get=extend_schema(summary="List the policy's versions, newest first"))
class PolicyVersions(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = PolicySerializer
    ordering = ("-version",)

    def rows(self) -> QuerySet[Policy]:
        return Policy.objects.all()


class PolicyRollback(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Go back to an earlier version's settings",
        request=RollbackSerializer,
        responses=PolicySerializer,
    )
    def post(self, request: Request) -> Response:
        policy = roll_back_policy(actor=self.actor, **self.body(RollbackSerializer))
        return Response(PolicySerializer(policy).data)


class StartSweepSerializer(StrictSerializer):
    dry_run = serializers.BooleanField(default=False, help_text="Plan, and change nothing.")


class SweepCountsSerializer(ResponseSerializer):
    scored = serializers.IntegerField(default=0)
    demoted = serializers.IntegerField(default=0)
    queued = serializers.IntegerField(default=0)
    deleted = serializers.IntegerField(default=0)
    archived = serializers.IntegerField(default=0)
    purged = serializers.IntegerField(default=0)


class SweepSerializer(ResponseSerializer):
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


class PlannedChangeSerializer(ResponseSerializer):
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


class QueueItemSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    memory = serializers.UUIDField(source="memory_id")
    reason = serializers.ChoiceField(Reason.choices)
    score = ScoreField(help_text="When it was queued.")
    queued_at = Time()
    assignee = serializers.EmailField(source="assignee.email", allow_null=True)
    first_approver = serializers.CharField(allow_blank=True)


class MatchingSerializer(StrictSerializer):
    """The filters of `GET /queue`."""

    queued_before = Time(help_text="Required, so that nothing queued since you looked is included.")
    subject = CanonicalName(required=False)
    reason = Choice(Reason.choices, required=False)
    ttl_class = Choice(TtlClass.choices, required=False)
    assignee = Name(required=False)
    unassigned = serializers.BooleanField(required=False)
    min_value = Share(required=False)
    max_value = Share(required=False)


class SelectionSerializer(StrictSerializer):
    items = Items(child=Id(), max_length=MAX_ITEMS, required=False)
    matching = MatchingSerializer(required=False, help_text="Instead of `items`; up to 10,000.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("items" in attrs) == ("matching" in attrs):
            raise serializers.ValidationError({"items": "Give either `items` or `matching`."})
        return attrs


class DecisionSerializer(SelectionSerializer, NoteSerializer):
    decision = Choice(Decision.choices)
    ttl_class = Choice(TtlClass.choices, required=False, help_text="For `reclassify`.")


class AssignmentSerializer(SelectionSerializer):
    reviewer = serializers.EmailField(allow_null=True, help_text="A member's address, or null.")


class OutcomeSerializer(ResponseSerializer):
    applied = serializers.ListField(child=serializers.UUIDField())
    awaiting_second = serializers.ListField(child=serializers.UUIDField())
    stale = serializers.ListField(child=serializers.UUIDField(), help_text="Left as they are.")
    stale_reasons = serializers.DictField(child=serializers.CharField(), source="stale")


def _selected(body: dict[str, Any]) -> list[UUID]:
    if "items" in body:
        return list(body.pop("items"))
    matching = filtered(QueueFilter, body.pop("matching"), open_items())
    return list(matching.order_by("value", "id").values_list("pk", flat=True)[:MAX_ITEMS])


def _outcome_response(outcome: Outcome) -> Response:
    return Response(OutcomeSerializer(outcome).data)


@extend_schema_view(get=extend_schema(summary="List what awaits review, lowest value first"))
class Queue(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = QueueItemSerializer
    filterset_class = QueueFilter
    ordering = ("value", "id")

    def rows(self) -> QuerySet[QueueItem]:
        return open_items().select_related("assignee")


class Decisions(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Decide on items", request=DecisionSerializer, responses=OutcomeSerializer
    )
    def post(self, request: Request) -> Response:
        """Carried out at once. An item that was used, edited, protected or held since is stale."""
        body = self.body(DecisionSerializer)
        item_ids = _selected(body)
        return _outcome_response(decide(actor=self.actor, item_ids=item_ids, **body))


class Assignments(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Assign items to a reviewer",
        request=AssignmentSerializer,
        responses=OutcomeSerializer,
    )
    def post(self, request: Request) -> Response:
        body = self.body(AssignmentSerializer)
        return _outcome_response(
            assign(actor=self.actor, item_ids=_selected(body), email=body["reviewer"])
        )


class BackupSerializer(ResponseSerializer):
    memory = serializers.UUIDField(source="memory_id")
    deleted_at = Time()
    purge_at = serializers.SerializerMethodField(help_text="It can be restored until then.")
    reason = serializers.ChoiceField(Reason.choices, source="memory.reason")
    score = ScoreField(help_text="When it was deleted.")
    approved_by = serializers.CharField()
    policy_version = serializers.IntegerField()
    sweep = serializers.UUIDField(allow_null=True)

    @extend_schema_field(Time)
    def get_purge_at(self, backup: Backup) -> str | None:
        return iso(purge_at(backup, current_policy()))


class RestoreSerializer(NoteSerializer):
    memories = Items(child=Id(), max_length=MAX_BATCH, allow_empty=False)


class RestoredSerializer(ResponseSerializer):
    restored = serializers.ListField(child=serializers.UUIDField())


@extend_schema_view(
    get=extend_schema(summary="List the deletions that can be undone, newest first")
)
class Backups(ListView):
    scopes = {"GET": READ_OR_ADMIN}
    item_serializer = BackupSerializer
    filterset_class = BackupFilter
    ordering = ("-deleted_at", "-memory_id")

    def rows(self) -> QuerySet[Backup]:
        return backups_of(self.actor)


class OneBackup(ApiView):
    scopes = {"GET": READ}

    @extend_schema(summary="Read a deleted memory in its backup", responses=MemorySerializer)
    def get(self, request: Request, id: UUID) -> Response:
        memory = get_memory(self.actor, id, backups=True)
        if memory.state != State.DELETED:
            raise NotFoundError(f"Memory {id} is not in backup.")
        return Response(serialize_memories(self.actor, [memory])[0])


class RestoreMany(ApiView):
    scopes = {"POST": WRITE_OR_ADMIN}

    @extend_schema(
        summary="Restore up to 1,000 memories, all or none",
        request=RestoreSerializer,
        responses=RestoredSerializer,
    )
    def post(self, request: Request) -> Response:
        body = self.body(RestoreSerializer)
        memories = restore_memories(actor=self.actor, ids=body["memories"], note=body["note"])
        return Response({"restored": [str(memory.pk) for memory in memories]})
