from typing import Any

from django.db import models
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.memories import RollbackSerializer
from memgov.api.v1.serializers import ADMIN, READ_OR_ADMIN
from memgov.api.views import ApiView
from memgov.core.inputs import Choice, Items, Share, StrictSerializer, Text, Time
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import SETTINGS, Policy
from memgov.memories.policy.presets import PRESETS
from memgov.memories.policy.validators import MAX_PATTERN_LENGTH, MAX_PATTERNS
from memgov.retention.policies import change_policy, roll_back_policy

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
