"""Routes for a tenant's keys, members, usage, notices and closing."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.accounts.keys import MAX_RATE, create_key, revoke_key
from memgov.api.v1.audit import JSON_LINES, download
from memgov.api.v1.serializers import ADMIN, READ_OR_ADMIN, ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.compliance.closing import close
from memgov.compliance.export import export_tenant
from memgov.core.errors import ForbiddenError, InvalidError, NotFoundError
from memgov.core.inputs import CanonicalName, Choice, Items, Name, StrictSerializer, Time
from memgov.insights.notices import standing_notices
from memgov.media.files import bytes_used
from memgov.memories.usage import usage_seen_by
from memgov.notifications.notices.models import Notice
from memgov.notifications.notices.notify import dismiss_notices
from tenants.models import ApiKey, Membership, Tenant
from tenants.roles import Role, Scope

OPEN_OR_CLOSING = (Tenant.Status.ACTIVE, Tenant.Status.CLOSING)


class NewKeySerializer(StrictSerializer):
    name = Name(max_length=100)
    scopes = Items(child=Choice(Scope.choices), max_length=20, allow_empty=False)
    agent = CanonicalName(required=False, help_text="Bind the key to this agent.")
    subject = CanonicalName(required=False, help_text="Bind the key to this subject.")
    expires_at = Time(required=False, allow_null=True)
    redact = serializers.BooleanField(required=False, help_text="Mask sensitive text for this key.")
    requests_per_minute = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=1,
        max_value=MAX_RATE,
        help_text="Its own limit, beside the plan's. Never more than the calling key's.",
    )


class KeySerializer(ResponseSerializer):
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


class MemberSerializer(ResponseSerializer):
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

    def body_to_store(self, body: Any) -> Any:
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


class UsageSerializer(ResponseSerializer):
    memories = serializers.IntegerField(help_text="Those that count toward the quota.")
    max_memories = serializers.IntegerField()
    max_archived = serializers.IntegerField()
    by_state = serializers.DictField(child=serializers.IntegerField())
    backups = serializers.IntegerField()
    bytes = serializers.IntegerField(help_text="Content and metadata, backups and indexes aside.")
    media_bytes = serializers.IntegerField(help_text="Files, also those that only backups keep.")
    max_media_bytes = serializers.IntegerField()


class Usage(ApiView):
    scopes = {"GET": READ_OR_ADMIN}

    @extend_schema(summary="See usage against the quota", responses=UsageSerializer)
    def get(self, request: Request) -> Response:
        quota = self.actor.tenant.plan.max_media_bytes
        files = {"media_bytes": bytes_used(self.actor), "max_media_bytes": quota}
        return Response(UsageSerializer(vars(usage_seen_by(self.actor)) | files).data)


class NoticeSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    kind = serializers.CharField()
    level = serializers.CharField()
    title = serializers.CharField()
    message = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]
    created_at = Time()
    dismissed_at = Time(allow_null=True)


@extend_schema_view(get=extend_schema(summary="List the notices that stand, newest first"))
class Notices(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = NoticeSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Notice]:
        return standing_notices()


class Dismiss(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Dismiss a notice", request=None, responses=NoticeSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        dismiss_notices(actor=self.actor, ids=[id])
        if notice := Notice.objects.filter(pk=id).first():
            return Response(NoticeSerializer(notice).data)
        raise NotFoundError(f"There is no notice {id}.")


class BeginClosingSerializer(StrictSerializer):
    confirm = Name(help_text="The tenant's slug.")
    days = serializers.IntegerField(
        min_value=close.MIN_DAYS, max_value=close.MAX_DAYS, default=close.WAITING_DAYS
    )


class ClosingSerializer(ResponseSerializer):
    status = serializers.ChoiceField(Tenant.Status.choices)
    destroy_at = Time(allow_null=True)
    held = serializers.BooleanField(help_text="A legal hold keeps the tenant from closing.")


class Closing(ApiView):
    scopes = {"GET": ADMIN, "POST": ADMIN, "DELETE": ADMIN}
    tenant_statuses = OPEN_OR_CLOSING

    @extend_schema(summary="Is the tenant closing?", responses=ClosingSerializer)
    def get(self, request: Request) -> Response:
        return self._status_response()

    @extend_schema(
        summary="Begin to close the tenant",
        request=BeginClosingSerializer,
        responses=ClosingSerializer,
    )
    def post(self, request: Request) -> Response:
        """After `days`, its data and its key are destroyed. Its audit trail and receipts stay."""
        body = self.body(BeginClosingSerializer)
        if body["confirm"] != self.actor.tenant.slug:
            raise InvalidError.of("confirm", "Give this tenant's slug.")
        close.begin_closing(actor=self.actor, days=body["days"])
        return self._status_response()

    @extend_schema(summary="Cancel the closing", responses={200: ClosingSerializer})
    def delete(self, request: Request) -> Response:
        close.cancel_closing(actor=self.actor)
        return self._status_response()

    def _status_response(self) -> Response:
        tenant = self.actor.tenant
        closure = close.closure_of(tenant)
        data = {"status": tenant.status, "destroy_at": closure and closure.destroy_at}
        return Response(ClosingSerializer({**data, "held": close.is_held(tenant)}).data)


class TenantExport(ApiView):
    scopes = {"GET": ADMIN}
    tenant_statuses = OPEN_OR_CLOSING

    @extend_schema(summary="Export every memory", responses={(200, JSON_LINES): OpenApiTypes.STR})
    def get(self, request: Request) -> StreamingHttpResponse:
        """JSON Lines that import again, never redacted. The key needs the scope `read` too."""
        if self.actor.key and Scope.READ not in self.actor.key.scopes:
            raise ForbiddenError("This also needs the scope read.", code="missing_scope")
        return download(export_tenant(actor=self.actor), f"{self.actor.tenant.slug}.jsonl")
