"""Creates, changes and tests webhook endpoints, and filters their deliveries."""

import base64
import secrets
from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter, FilterSet

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, NotFoundError
from memgov.notifications.webhooks.addresses import check_url
from memgov.notifications.webhooks.models import Delivery, DeliveryState, Endpoint, EventType
from memgov.notifications.webhooks.outbox import new_delivery, wake_sender
from tenants.actors import Actor
from tenants.scope import locked

MAX_ENDPOINTS = 10
TEST_EVENT = "webhook.test"


def get_endpoint(endpoint_id: UUID) -> Endpoint:
    if endpoint := Endpoint.objects.filter(pk=endpoint_id).first():
        return endpoint
    raise NotFoundError(gettext("There is no such webhook."))


def _enabled_endpoint(endpoint_id: UUID) -> Endpoint:
    endpoint = get_endpoint(endpoint_id)
    if not endpoint.enabled:
        raise ConflictError(gettext("This webhook is switched off."), code="wrong_state")
    return endpoint


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def _record_settings(actor: Actor, action: str, endpoint: Endpoint, **data: Any) -> None:
    data |= {"events": endpoint.events, "enabled": endpoint.enabled}
    record(actor, action, webhook=str(endpoint.pk), **data)


def create_endpoint(
    *, actor: Actor, url: str, events: Collection[str] = (), enabled: bool = True
) -> Endpoint:
    check_url(url, allowed=settings.MEMGOV_WEBHOOK_NETWORKS)
    with locked(actor.tenant):
        if Endpoint.objects.count() >= MAX_ENDPOINTS:
            raise ConflictError(gettext("A tenant can have at most %d webhooks.") % MAX_ENDPOINTS)
        endpoint = Endpoint.objects.create(
            url=url, events=sorted(set(events)), enabled=enabled, secret=_new_secret()
        )
        _record_settings(actor, "webhook.created", endpoint)
        return endpoint


def change_endpoint(
    *,
    actor: Actor,
    endpoint_id: UUID,
    url: str | None = None,
    events: Collection[str] | None = None,
    enabled: bool | None = None,
) -> Endpoint:
    with locked(actor.tenant) as tenant:
        endpoint = get_endpoint(endpoint_id)
        moved = url not in (None, endpoint.url)
        if url is not None and moved:
            check_url(url, allowed=settings.MEMGOV_WEBHOOK_NETWORKS)
            endpoint.url = url
        endpoint.events = endpoint.events if events is None else sorted(set(events))
        endpoint.enabled = endpoint.enabled if enabled is None else enabled
        endpoint.save(update_fields=["url", "events", "enabled"])
        _record_settings(actor, "webhook.changed", endpoint, moved=moved)
        wake_sender(tenant)
        return endpoint


def rotate_secret(*, actor: Actor, endpoint_id: UUID) -> Endpoint:
    """Replace the endpoint's secret. For a day, messages are signed with the earlier one too."""
    with locked(actor.tenant):
        endpoint = get_endpoint(endpoint_id)
        endpoint.earlier_secret, endpoint.secret = endpoint.secret, _new_secret()
        endpoint.rotated_at = timezone.now()
        endpoint.save(update_fields=["earlier_secret", "secret", "rotated_at"])
        record(actor, "webhook.secret_rotated", webhook=str(endpoint.pk))
        return endpoint


def delete_endpoint(*, actor: Actor, endpoint_id: UUID) -> Endpoint:
    with locked(actor.tenant):
        endpoint = get_endpoint(endpoint_id)
        Delivery.objects.filter(endpoint=endpoint).delete()
        Endpoint.objects.filter(pk=endpoint.pk).delete()
        record(actor, "webhook.deleted", webhook=str(endpoint.pk))
        return endpoint


def send_test(*, actor: Actor, endpoint_id: UUID) -> Delivery:
    with locked(actor.tenant) as tenant:
        delivery = new_delivery(_enabled_endpoint(endpoint_id), TEST_EVENT, {})
        delivery.save()
        record(actor, "webhook.tested", webhook=str(endpoint_id))
        wake_sender(tenant)
        return delivery


def send_again(*, actor: Actor, endpoint_id: UUID, delivery_ids: Collection[UUID]) -> int:
    """Queue these deliveries again, and return their number.

    Each keeps its id and starts its retries over.
    """
    with locked(actor.tenant) as tenant:
        now, endpoint = timezone.now(), _enabled_endpoint(endpoint_id)
        count = Delivery.objects.filter(endpoint=endpoint, pk__in=delivery_ids).update(
            state=DeliveryState.PENDING, attempts=0, queued_at=now, next_attempt_at=now
        )
        if not count:
            raise NotFoundError(gettext("There is no such delivery."))
        record(actor, "webhook.resent", webhook=str(endpoint_id), count=count)
        wake_sender(tenant)
        return count


class DeliveryFilter(FilterSet):
    state = ChoiceFilter(choices=DeliveryState.choices, label=_("State"))
    type = ChoiceFilter(choices=[(name, name) for name in EventType.values], label=_("Event"))
