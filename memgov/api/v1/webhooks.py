"""Routes that manage webhooks and their deliveries."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ADMIN, ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.core.inputs import Choice, Items, StrictSerializer, Text, Time
from memgov.notifications.webhooks import endpoints
from memgov.notifications.webhooks.addresses import MAX_URL
from memgov.notifications.webhooks.endpoints import DeliveryFilter
from memgov.notifications.webhooks.models import (
    Delivery,
    DeliveryState,
    Endpoint,
    EventType,
    Failure,
)


class WebhookChangesSerializer(StrictSerializer):
    url = Text(max_length=MAX_URL, required=False)
    events = Items(
        child=Choice(EventType.choices), max_length=50, required=False, help_text="Empty for all."
    )
    enabled = serializers.BooleanField(required=False)


class NewWebhookSerializer(WebhookChangesSerializer):
    url = Text(max_length=MAX_URL, help_text="Public and HTTPS, unless the operator allows it.")


class WebhookSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    url = serializers.CharField()
    events = serializers.ListField(child=serializers.ChoiceField(EventType.choices))
    enabled = serializers.BooleanField()
    created_at = Time()


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.CharField(allow_null=True, help_text="Shown once; null on a retry.")


class DeliverySerializer(ResponseSerializer):
    id = serializers.UUIDField(help_text="The message's `webhook-id`.")
    type = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]
    state = serializers.ChoiceField(DeliveryState.choices)
    attempts = serializers.IntegerField()
    status = serializers.IntegerField(allow_null=True, help_text="Of the latest answer.")
    failure = serializers.ChoiceField(Failure.choices, allow_blank=True)
    created_at = Time()
    attempted_at = Time(allow_null=True)
    next_attempt_at = Time(allow_null=True)


class ShowsSecret(ApiView):
    def body_to_store(self, body: Any) -> Any:
        return {**body, "secret": None}


@extend_schema_view(get=extend_schema(summary="List webhooks, newest first"))
class Webhooks(ShowsSecret, ListView):
    scopes = {"GET": ADMIN, "POST": ADMIN}
    item_serializer = WebhookSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Endpoint]:
        return Endpoint.objects.all()

    @extend_schema(
        summary="Add a webhook",
        request=NewWebhookSerializer,
        responses={201: WebhookWithSecretSerializer},
    )
    def post(self, request: Request) -> Response:
        endpoint = endpoints.create_endpoint(actor=self.actor, **self.body(NewWebhookSerializer))
        return Response(WebhookWithSecretSerializer(endpoint).data, 201)


class OneWebhook(ApiView):
    scopes = {"GET": ADMIN, "PATCH": ADMIN, "DELETE": ADMIN}

    @extend_schema(summary="Read a webhook", responses=WebhookSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(WebhookSerializer(endpoints.get_endpoint(id)).data)

    @extend_schema(
        summary="Change a webhook", request=WebhookChangesSerializer, responses=WebhookSerializer
    )
    def patch(self, request: Request, id: UUID) -> Response:
        changes = self.body(WebhookChangesSerializer)
        endpoint = endpoints.change_endpoint(actor=self.actor, endpoint_id=id, **changes)
        return Response(WebhookSerializer(endpoint).data)

    @extend_schema(summary="Delete a webhook and its log", responses={200: WebhookSerializer})
    def delete(self, request: Request, id: UUID) -> Response:
        endpoint = endpoints.delete_endpoint(actor=self.actor, endpoint_id=id)
        return Response(WebhookSerializer(endpoint).data)


class RotateSecret(ShowsSecret):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Replace its secret", request=None, responses=WebhookWithSecretSerializer
    )
    def post(self, request: Request, id: UUID) -> Response:
        """For a day, messages are signed with the earlier secret too."""
        self.body(StrictSerializer)
        endpoint = endpoints.rotate_secret(actor=self.actor, endpoint_id=id)
        return Response(WebhookWithSecretSerializer(endpoint).data)


class SendTest(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Send a test event", request=None, responses={201: DeliverySerializer})
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        delivery = endpoints.send_test(actor=self.actor, endpoint_id=id)
        return Response(DeliverySerializer(delivery).data, 201)


@extend_schema_view(get=extend_schema(summary="List a webhook's deliveries, newest first"))
class Deliveries(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = DeliverySerializer
    filterset_class = DeliveryFilter
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Delivery]:
        endpoint = endpoints.get_endpoint(self.kwargs["id"])
        return Delivery.objects.filter(endpoint=endpoint)


class SendAgain(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Send a delivery again", request=None, responses=DeliverySerializer)
    def post(self, request: Request, id: UUID, delivery: UUID) -> Response:
        self.body(StrictSerializer)
        endpoints.send_again(actor=self.actor, endpoint_id=id, delivery_ids=[delivery])
        return Response(DeliverySerializer(Delivery.objects.get(pk=delivery)).data)
