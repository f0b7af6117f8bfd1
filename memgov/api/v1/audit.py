"""Routes that list, export and verify the audit trail."""

from collections.abc import Collection, Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.audit.checkpoints import check_chain, write_checkpoint
from memgov.audit.export import export_events
from memgov.audit.filters import EventFilter
from memgov.audit.models import Event
from memgov.audit.signing import public_keys
from memgov.core.inputs import StrictSerializer, Time
from tenants.models import Tenant
from tenants.roles import Scope

AUDIT = (Scope.AUDIT,)
JSON_LINES = "application/x-ndjson"
NOT_CLOSED = (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED, Tenant.Status.CLOSING)


def download(lines: Iterator[str], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(lines, content_type=JSON_LINES, headers=headers)


@require_safe
def jwks(request: HttpRequest) -> JsonResponse:
    return JsonResponse(public_keys())


class EventSerializer(ResponseSerializer):
    sequence = serializers.IntegerField()
    at = Time()
    action = serializers.CharField()
    actor = serializers.CharField()
    memory = serializers.UUIDField(allow_null=True)
    subject = serializers.CharField(allow_null=True, help_text="A keyed hash of the name.")
    note = serializers.UUIDField(allow_null=True, help_text="Points to what a person typed.")
    data = serializers.DictField()  # type: ignore[assignment]
    previous = serializers.CharField()
    hash = serializers.CharField()


@extend_schema_view(get=extend_schema(summary="List audit events, oldest first"))
class Events(ListView):
    scopes = {"GET": AUDIT}
    tenant_statuses = NOT_CLOSED
    item_serializer = EventSerializer
    filterset_class = EventFilter
    ordering = ("sequence",)

    def rows(self) -> QuerySet[Event]:
        return Event.objects.all()

    def serialize_page(self, page: list[Event]) -> Any:
        return [event.document() for event in page]


class Export(ApiView):
    scopes = {"GET": AUDIT}
    tenant_statuses = NOT_CLOSED

    def query_names(self) -> Collection[str]:
        return tuple(EventFilter.base_filters)

    @extend_schema(
        summary="Export the audit trail",
        parameters=[OpenApiParameter(name) for name in EventFilter.base_filters],
        responses={(200, JSON_LINES): OpenApiTypes.STR},
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """An event on each line, then a signed statement. `memgov verify_audit` checks it."""
        lines = export_events(actor=self.actor, filters=request.query_params)
        return download(lines, f"{self.actor.tenant.slug}-audit.jsonl")


class CheckpointSerializer(ResponseSerializer):
    checkpoint = serializers.DictField(help_text="`tenant`, `sequence`, `head` and `issued_at`.")
    jws = serializers.CharField()


class LatestCheckpoint(ApiView):
    scopes = {"GET": AUDIT}
    tenant_statuses = NOT_CLOSED

    @extend_schema(summary="A signed checkpoint of the chain", responses=CheckpointSerializer)
    def get(self, request: Request) -> Response:
        """Keep it: given to `memgov verify_audit`, it shows a later rewriting of the chain."""
        checkpoint = write_checkpoint(self.actor.tenant)
        return Response({"checkpoint": checkpoint.verified(), "jws": checkpoint.jws})


class CheckFromSerializer(StrictSerializer):
    after = serializers.IntegerField(min_value=0, max_value=2**62, default=0)


class ChainCheckSerializer(ResponseSerializer):
    ok = serializers.BooleanField()
    complete = serializers.BooleanField(help_text="If `ok` but not this, go on `after` `last`.")
    first = serializers.IntegerField(allow_null=True)
    last = serializers.IntegerField(allow_null=True)
    count = serializers.IntegerField()
    checkpoints = serializers.IntegerField(help_text="How many agreed with the chain.")
    fault = serializers.CharField(allow_null=True)
    fault_at = serializers.IntegerField(allow_null=True)
    detail = serializers.CharField(allow_blank=True)


class Check(ApiView):
    scopes = {"POST": AUDIT}
    tenant_statuses = NOT_CLOSED

    @extend_schema(
        summary="Check the chain in the database",
        request=CheckFromSerializer,
        responses=ChainCheckSerializer,
    )
    def post(self, request: Request) -> Response:
        result = check_chain(self.actor.tenant, **self.body(CheckFromSerializer))
        return Response(ChainCheckSerializer(result).data)
