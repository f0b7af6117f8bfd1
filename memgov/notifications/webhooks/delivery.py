"""Signs and sends the deliveries in the outbox. No transaction is open during a request."""

import asyncio
import json
import random
import socket
import time
from datetime import datetime, timedelta
from functools import cache
from http import HTTPStatus
from typing import NamedTuple

import httpx
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from standardwebhooks import Webhook

from memgov.core.endpoints import retry_after_seconds
from memgov.core.formats import iso
from memgov.core.jobs.due import again_if
from memgov.notifications.webhooks.addresses import is_allowed_address
from memgov.notifications.webhooks.endpoints import change_endpoint
from memgov.notifications.webhooks.models import Delivery, DeliveryState, Endpoint, Failure
from memgov.notifications.webhooks.outbox import wake_sender
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope

# For the whole exchange, so that a slow response cannot hold a worker.
TIMEOUT_SECONDS = 10.0
CONNECT_SECONDS = 4.0
SECRETS_OVERLAP = timedelta(days=1)

_ssl_context = cache(httpx.create_ssl_context)

RETRY_DELAYS = [timedelta(minutes=m) for m in (1, 5, 30)] + [
    timedelta(hours=h) for h in (2, 5, 10, 14, 20, 24)
]
JITTER = 0.1
# How long an endpoint is skipped after its worker crashed or its receiver did not respond.
COOLDOWN = timedelta(minutes=1)
SLICE_SECONDS = 2.0
MAX_PENDING_AGE = timedelta(days=5)
MAX_LOG_AGE = timedelta(days=30)
MAX_LOG_LENGTH = 10_000
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class SendResult(NamedTuple):
    status: int | None = None
    failure: str = ""
    # How long the receiver asked to be left alone.
    retry_after: timedelta = timedelta()


def _signed(endpoint: Endpoint, delivery: Delivery) -> tuple[dict[str, str], str]:
    now, secrets = timezone.now(), [endpoint.secret]
    if endpoint.rotated_at and now < endpoint.rotated_at + SECRETS_OVERLAP:
        secrets.append(endpoint.earlier_secret)
    event = {"type": delivery.type, "timestamp": iso(delivery.created_at), "data": delivery.data}
    body, message_id = json.dumps(event, separators=(",", ":")), str(delivery.pk)
    return {
        "content-type": "application/json",
        "user-agent": "memgov",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(s).sign(message_id, now, body) for s in secrets),
    }, body


async def _post_to(address: str, url: httpx.URL, headers: dict[str, str], body: str) -> SendResult:
    """POST to the IP address that was checked. A second DNS lookup could return another."""
    request = httpx.Request(
        "POST",
        url.copy_with(host=address),
        headers={**headers, "host": url.netloc.decode()},
        content=body,
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
    )
    # A bare transport follows no redirect, uses no proxy and logs no address. No body is read.
    async with httpx.AsyncHTTPTransport(verify=_ssl_context()) as transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
    if response.is_success:
        return SendResult(response.status_code)
    failure = Failure.REDIRECT if response.is_redirect else Failure.STATUS
    seconds = retry_after_seconds(response.headers.get("Retry-After", ""))
    retry_after = timedelta(seconds=min(seconds, RETRY_DELAYS[-1].total_seconds()))
    return SendResult(response.status_code, failure, retry_after)


async def _post(url: httpx.URL, headers: dict[str, str], body: str) -> SendResult:
    try:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        return SendResult(failure=Failure.UNKNOWN_HOST)
    failure = Failure.FORBIDDEN
    for address in dict.fromkeys(str(each[4][0]) for each in found):
        if is_allowed_address(address, scheme=url.scheme, allowed=settings.MEMGOV_WEBHOOK_NETWORKS):
            try:
                return await _post_to(address, url, headers, body)
            except (httpx.TransportError, OSError):
                failure = Failure.UNREACHABLE
    return SendResult(failure=failure)


def send(endpoint: Endpoint, delivery: Delivery) -> SendResult:
    exchange = _post(httpx.URL(endpoint.url), *_signed(endpoint, delivery))
    try:
        return asyncio.run(asyncio.wait_for(exchange, TIMEOUT_SECONDS))
    except TimeoutError:
        return SendResult(failure=Failure.TIMEOUT)


def _due() -> QuerySet[Delivery]:
    now = timezone.now()
    return Delivery.objects.filter(
        next_attempt_at__lte=now, endpoint__enabled=True, endpoint__busy_until__lte=now
    )


def _claim(tenant: Tenant) -> Delivery | None:
    """Claim a due delivery and its endpoint, so a receiver gets one request at a time."""
    with tenant_scope(tenant):
        free = _due().select_related("endpoint")
        free = free.select_for_update(skip_locked=True, no_key=True, of=["self", "endpoint"])
        if delivery := free.order_by("next_attempt_at", "id").first():
            Endpoint.objects.filter(pk=delivery.endpoint_id).update(
                busy_until=timezone.now() + COOLDOWN
            )
        return delivery


def _record_attempt(tenant: Tenant, delivery: Delivery, result: SendResult) -> None:
    now, next_attempt_at = timezone.now(), None
    state = DeliveryState.FAILED if result.failure else DeliveryState.DELIVERED
    if result.failure and delivery.attempts < len(RETRY_DELAYS):
        delay = RETRY_DELAYS[delivery.attempts] * random.uniform(1 - JITTER, 1)
        state, next_attempt_at = DeliveryState.PENDING, now + max(delay, result.retry_after)
    needs_cooldown = result.status is None or result.status in _OVERLOADED
    with tenant_scope(tenant):
        Delivery.objects.filter(pk=delivery.pk).update(
            state=state,
            attempts=delivery.attempts + 1,
            attempted_at=now,
            next_attempt_at=next_attempt_at,
            status=result.status,
            failure=result.failure,
        )
        endpoint = Endpoint.objects.filter(pk=delivery.endpoint_id)
        pause = max(COOLDOWN if needs_cooldown else timedelta(), result.retry_after)
        still_exists = endpoint.update(busy_until=now + pause)
    if still_exists and result.status == HTTPStatus.GONE:
        actor = Actor.system(tenant, "webhooks")
        change_endpoint(actor=actor, endpoint_id=delivery.endpoint_id, enabled=False)


def deliver(tenant: Tenant) -> None:
    """Send the tenant's due deliveries.

    After a time slice, requeue the task, so that no tenant holds a worker.
    """
    deadline = time.monotonic() + SLICE_SECONDS
    while delivery := _claim(tenant):
        _record_attempt(tenant, delivery, send(delivery.endpoint, delivery))
        if time.monotonic() >= deadline:
            wake_sender(tenant)
            return


def wake_if_due(tenant: Tenant) -> datetime | None:
    """Start the sender if deliveries are due: retries, or after a lost message or a crash."""
    with tenant_scope(tenant):
        waiting = Delivery.objects.filter(next_attempt_at__isnull=False, endpoint__enabled=True)
        if (is_waiting := waiting.exists()) and _due().exists():
            wake_sender(tenant)
    return again_if(is_waiting)


def trim_log(tenant: Tenant) -> None:
    """Fail the deliveries that waited too long, and delete old ones."""
    now = timezone.now()
    with tenant_scope(tenant):
        for endpoint in Endpoint.objects.values_list("pk", flat=True):
            deliveries = Delivery.objects.filter(endpoint=endpoint)
            deliveries.filter(
                state=DeliveryState.PENDING, queued_at__lt=now - MAX_PENDING_AGE
            ).update(state=DeliveryState.FAILED, failure=Failure.EXPIRED, next_attempt_at=None)
            log = deliveries.exclude(state=DeliveryState.PENDING)
            log.filter(queued_at__lt=now - MAX_LOG_AGE).delete()
            log.filter(
                pk__in=log.order_by("-created_at", "-id").values("pk")[MAX_LOG_LENGTH:]
            ).delete()
