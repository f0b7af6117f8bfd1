"""Working through the outbox. No transaction is open while a receiver is waited for."""

import random
import time
from datetime import timedelta
from http import HTTPStatus

from django.db.models import QuerySet
from django.utils import timezone

from memgov.notifications.webhooks.endpoints import change_endpoint
from memgov.notifications.webhooks.models import Delivery, DeliveryState, Endpoint, Failure
from memgov.notifications.webhooks.outbox import wake_sender
from memgov.notifications.webhooks.sending import Answer, send
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope

PAUSES = [timedelta(minutes=m) for m in (1, 5, 30)] + [
    timedelta(hours=h) for h in (2, 5, 10, 14, 20, 24)
]
JITTER = 0.1
# How long an endpoint is left alone after its sender died, or its receiver gave no answer.
REST = timedelta(minutes=1)
SLICE_SECONDS = 2.0

GIVEN_UP_AFTER = timedelta(days=5)
LOG_KEPT = timedelta(days=30)
LOG_LENGTH = 10_000

_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


def _due() -> QuerySet[Delivery]:
    now = timezone.now()
    return Delivery.objects.filter(
        next_attempt_at__lte=now, endpoint__enabled=True, endpoint__busy_until__lte=now
    )


def _claim(tenant: Tenant) -> Delivery | None:
    """The endpoint is claimed, so that a receiver gets one request at a time."""
    with tenant_scope(tenant):
        free = _due().select_related("endpoint")
        free = free.select_for_update(skip_locked=True, no_key=True, of=["self", "endpoint"])
        if delivery := free.order_by("next_attempt_at", "id").first():
            Endpoint.objects.filter(pk=delivery.endpoint_id).update(
                busy_until=timezone.now() + REST
            )
        return delivery


def _note(tenant: Tenant, delivery: Delivery, answer: Answer) -> None:
    now, next_attempt_at = timezone.now(), None
    state = DeliveryState.FAILED if answer.failure else DeliveryState.DELIVERED
    if answer.failure and delivery.attempts < len(PAUSES):
        pause = PAUSES[delivery.attempts] * random.uniform(1 - JITTER, 1)
        state, next_attempt_at = DeliveryState.PENDING, now + pause
    needs_rest = answer.status is None or answer.status in _OVERLOADED
    with tenant_scope(tenant):
        Delivery.objects.filter(pk=delivery.pk).update(
            state=state,
            attempts=delivery.attempts + 1,
            attempted_at=now,
            next_attempt_at=next_attempt_at,
            **answer._asdict(),
        )
        endpoint = Endpoint.objects.filter(pk=delivery.endpoint_id)
        is_there = endpoint.update(busy_until=now + REST if needs_rest else now)
    if is_there and answer.status == HTTPStatus.GONE:
        actor = Actor.system(tenant, "webhooks")
        change_endpoint(actor=actor, endpoint_id=delivery.endpoint_id, enabled=False)


def deliver(tenant: Tenant) -> None:
    """After a slice of time it goes to the back of the queue, so no tenant holds a worker."""
    deadline = time.monotonic() + SLICE_SECONDS
    while delivery := _claim(tenant):
        _note(tenant, delivery, send(delivery.endpoint, delivery))
        if time.monotonic() >= deadline:
            wake_sender(tenant)
            return


def wake_if_due(tenant: Tenant) -> None:
    """Starts the retries, and makes up for a lost message or a dead worker."""
    with tenant_scope(tenant):
        if _due().exists():
            wake_sender(tenant)


def trim_log(tenant: Tenant) -> None:
    now = timezone.now()
    with tenant_scope(tenant):
        for endpoint in Endpoint.objects.values_list("pk", flat=True):
            deliveries = Delivery.objects.filter(endpoint=endpoint)
            deliveries.filter(
                state=DeliveryState.PENDING, queued_at__lt=now - GIVEN_UP_AFTER
            ).update(state=DeliveryState.FAILED, failure=Failure.EXPIRED, next_attempt_at=None)
            log = deliveries.exclude(state=DeliveryState.PENDING)
            log.filter(queued_at__lt=now - LOG_KEPT).delete()
            log.filter(pk__in=log.order_by("-created_at", "-id").values("pk")[LOG_LENGTH:]).delete()
