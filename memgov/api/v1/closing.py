from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.audit import JSON_LINES, download
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.compliance.closing import close
from memgov.compliance.export import export_tenant
from memgov.core.errors import ForbiddenError, InvalidError
from memgov.core.inputs import Name, StrictSerializer, Time
from tenants.models import Tenant
from tenants.roles import Scope

OPEN_OR_CLOSING = (Tenant.Status.ACTIVE, Tenant.Status.CLOSING)


class BeginClosingSerializer(StrictSerializer):
    confirm = Name(help_text="The tenant's slug.")
    days = serializers.IntegerField(
        min_value=close.LEAST_DAYS, max_value=close.MOST_DAYS, default=close.WAITING_DAYS
    )


class ClosingSerializer(Shape):
    status = serializers.ChoiceField(Tenant.Status.choices)
    destroy_at = Time(allow_null=True)
    held = serializers.BooleanField(help_text="A legal hold keeps the tenant from closing.")


class Closing(ApiView):
    scopes = {"GET": ADMIN, "POST": ADMIN, "DELETE": ADMIN}
    tenant_statuses = OPEN_OR_CLOSING

    @extend_schema(summary="Is the tenant closing?", responses=ClosingSerializer)
    def get(self, request: Request) -> Response:
        return self._standing()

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
        return self._standing()

    @extend_schema(summary="Cancel the closing", responses={200: ClosingSerializer})
    def delete(self, request: Request) -> Response:
        close.cancel_closing(actor=self.actor)
        return self._standing()

    def _standing(self) -> Response:
        tenant = self.actor.tenant
        closure = close.closure_of(tenant)
        answer = {"status": tenant.status, "destroy_at": closure and closure.destroy_at}
        return Response(ClosingSerializer({**answer, "held": close.is_held(tenant)}).data)


class TenantExport(ApiView):
    scopes = {"GET": ADMIN}
    tenant_statuses = OPEN_OR_CLOSING

    @extend_schema(summary="Export every memory", responses={(200, JSON_LINES): OpenApiTypes.STR})
    def get(self, request: Request) -> StreamingHttpResponse:
        """JSON Lines that import again, never redacted. The key needs the scope `read` too."""
        if self.actor.key and Scope.READ not in self.actor.key.scopes:
            raise ForbiddenError("This also needs the scope read.", code="missing_scope")
        return download(export_tenant(actor=self.actor), f"{self.actor.tenant.slug}.jsonl")
