"""A tenant's keys and members."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.accounts.keys import HIGHEST_RATE, create_key, revoke_key
from memgov.api.lists import ListView
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.core.inputs import Choice, Items, Name, StrictSerializer, Time
from tenants.models import ApiKey, Membership
from tenants.roles import Role, Scope


class NewKeySerializer(StrictSerializer):
    name = Name(max_length=100)
    scopes = Items(child=Choice(Scope.choices), max_length=20, allow_empty=False)
    agent = Name(required=False, help_text="Bind the key to this agent.")
    subject = Name(required=False, help_text="Bind the key to this subject.")
    expires_at = Time(required=False, allow_null=True)
    redact = serializers.BooleanField(required=False, help_text="Mask sensitive text for this key.")
    requests_per_minute = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=1,
        max_value=HIGHEST_RATE,
        help_text="Its own limit, beside the plan's. Never more than the calling key's.",
    )


class KeySerializer(Shape):
    id = serializers.UUIDField()
    name = serializers.CharField()
    prefix = serializers.CharField()
    scopes = serializers.ListField(child=serializers.ChoiceField(Scope.choices))
    agent = serializers.CharField(allow_blank=True)
    bound_to_subject = serializers.BooleanField(source="is_bound_to_subject")
    redact = serializers.BooleanField()
    requests_per_minute = serializers.IntegerField(allow_null=True)
    created_at = Time()
    expires_at = Time(allow_null=True)
    revoked_at = Time(allow_null=True)
    last_used_at = Time(allow_null=True)


class CreatedKeySerializer(KeySerializer):
    api_key = serializers.CharField(allow_null=True, help_text="Shown once; null on a retry.")


class MemberSerializer(Shape):
    id = serializers.IntegerField(source="user_id", help_text="The audit trail's `user:ID`.")
    email = serializers.EmailField(source="user.email")
    role = serializers.ChoiceField(Role.choices)
    created_at = Time()


@extend_schema_view(get=extend_schema(summary="List keys, newest first"))
class Keys(ListView):
    scopes = {"GET": ADMIN, "POST": ADMIN}
    item_serializer = KeySerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[ApiKey]:
        return self.actor.tenant.api_keys.all()

    def remembered(self, body: Any) -> Any:
        return {**body, "api_key": None}

    @extend_schema(
        summary="Create a key", request=NewKeySerializer, responses={201: CreatedKeySerializer}
    )
    def post(self, request: Request) -> Response:
        """It can have no scope that the calling key lacks."""
        key, secret = create_key(actor=self.actor, **self.body(NewKeySerializer))
        return Response({**KeySerializer(key).data, "api_key": secret}, 201)


class Revoke(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Revoke a key", request=None, responses=KeySerializer)
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        return Response(KeySerializer(revoke_key(actor=self.actor, key_id=id)).data)


@extend_schema_view(get=extend_schema(summary="List members"))
class Members(ListView):
    """They are invited, and their roles changed, in the console."""

    scopes = {"GET": ADMIN}
    item_serializer = MemberSerializer
    ordering = ("id",)

    def rows(self) -> QuerySet[Membership]:
        return self.actor.tenant.memberships.select_related("user")
